#include "harness/support/json/fields.h"

#include <gtest/gtest.h>

#include <array>

#include "harness/support/serialization/fields.h"

namespace quotarig {
namespace {

enum class Color : uint8_t { kRed, kBlue };

struct Item {
  std::string name;
  std::optional<uint8_t> count;
};

struct Inventory {
  std::vector<Item> items;
  std::map<Color, std::vector<double>> weights;
};

static_assert(serialization::CountFields<Item>() == 2 &&
              serialization::CountFields<Inventory>() == 2);

struct InventoryFormat {
  static std::array<std::string_view, 2> GetNames(Color /*color*/) { return {"red", "blue"}; }
  static auto& GetKey(MaybeConst<Item> auto& item) { return item.name; }
  static void VisitFields(MaybeConst<Item> auto& item, auto field) { field("count", item.count); }
  static void VisitFields(MaybeConst<Inventory> auto& inventory, auto field) {
    field("items", inventory.items);
    field("weights", inventory.weights);
  }
};

// Returns `text` as it is written after being read, or the error.
std::string Rewrite(std::string_view text) {
  try {
    Inventory inventory;
    JsonFieldReader<InventoryFormat>::Read(ParseJson(text), inventory);
    return JsonFieldWriter<InventoryFormat>::ToJson(inventory);
  } catch (const JsonFieldError& error) {
    return error.pointer + " " + error.cause;
  }
}

TEST(JsonFields, RoundTripPreservesValuesAndOrder) {
  const std::string text =
      R"({"items":{"z":{"count":255},"a":{"count":null}},"weights":{"blue":[1,0.5]}})";
  EXPECT_EQ(Rewrite(text), text);
  EXPECT_EQ(Rewrite(R"({"unknown":1,)" + text.substr(1)), text);
}

TEST(JsonFields, ReportsPointerAndCause) {
  EXPECT_EQ(Rewrite(R"({"items":{}})"), "/weights is missing");
  EXPECT_EQ(Rewrite(R"({"items":[]})"), "/items is not an object");
  for (const std::string count : {"256", "-1", "1.5", "\"1\""}) {
    EXPECT_EQ(Rewrite(R"({"items":{"a":{"count":)" + count + "}}}"),
              "/items/a/count is not a whole number in range");
  }
  EXPECT_EQ(Rewrite(R"({"items":{},"weights":{"red":[1,""]}})"), "/weights/red/1 is not a number");
  EXPECT_EQ(Rewrite(R"({"items":{},"weights":{"x":[]}})"), "/weights/x has the unknown name x");
}

}  // namespace
}  // namespace quotarig
