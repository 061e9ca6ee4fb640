#include "harness/support/serialization/binary.h"

#include <gtest/gtest.h>

#include "base/time.h"

namespace quotarig::serialization {
namespace {

using namespace std::chrono_literals;

enum class Color : uint8_t { kRed, kGreen };

// Neither struct has serialization code or a field list.
struct Leaf {
  bool flag = false;
  double number = 0;

  bool operator==(const Leaf&) const = default;
};
struct Tree {
  Color color = Color::kRed;
  Leaf leaf;
  std::optional<Leaf> optional_leaf;
  std::variant<int, std::string> choice;
  std::map<std::string, std::optional<Duration>> timeouts;
  Instant start;
  Bytes size;
  CuMask mask;
  std::vector<Tree> children;

  bool operator==(const Tree&) const = default;
};

Tree MakeTree() {
  return {Color::kGreen,           {true, 0.1},     Leaf{false, -2}, "text",
          {{"a", 3ms}, {"b", {}}}, kStartTime + 1s, GiB(5),          CuMask::FirstN(70),
          {Tree{.choice = 7}}};
}

TEST(SerializationTest, RoundTripsEveryFieldOfUndeclaredAggregate) {
  EXPECT_EQ(Deserialize<Tree>(Serialize(MakeTree())), MakeTree());
}

TEST(SerializationTest, EncodesNoPadding) {
  EXPECT_EQ(Serialize(Leaf()).size(), sizeof(bool) + sizeof(double));
}

TEST(SerializationTest, RejectsTruncatedOrTrailingBytes) {
  const std::string bytes = Serialize(MakeTree());
  EXPECT_FALSE(Deserialize<Tree>(bytes + '\0'));
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(Deserialize<Tree>(bytes.substr(0, size))) << size;
}

TEST(SerializationTest, RejectsOversizedContainerBeforeAllocating) {
  for (const uint64_t size : {uint64_t{1} << 50, UINT64_MAX}) {
    EXPECT_FALSE(Deserialize<std::string>(Serialize(size)));
    EXPECT_FALSE(Deserialize<std::vector<Tree>>(Serialize(size)));
  }
}

TEST(SerializationTest, RejectsInvalidBoolAndVariantIndex) {
  EXPECT_FALSE(Deserialize<bool>("\2").has_value());
  for (const int32_t index : {-1, 2})
    EXPECT_FALSE((Deserialize<std::variant<int, std::string>>(Serialize(index, 0)))) << index;
}

}  // namespace
}  // namespace quotarig::serialization
