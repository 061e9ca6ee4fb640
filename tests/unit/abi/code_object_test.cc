#include "abi/code_object.h"

#include <gtest/gtest.h>

#include "abi/message_pack.h"

namespace quotarig::abi {
namespace {

using namespace std::string_view_literals;

std::string MakeSampleCodeObject() { return WriteCodeObject("gfx942", {{"gemm", 24}, {"idle"}}); }

std::string MakeBundle(const std::vector<std::pair<std::string, std::string>>& entries) {
  std::string header = "__CLANG_OFFLOAD_BUNDLE__";
  const auto add = [&](uint64_t number) { header.append(reinterpret_cast<char*>(&number), 8); };
  constexpr size_t kHeaderSize = 4096;
  std::string images;
  add(entries.size());
  for (const auto& [target, image] : entries) {
    add(kHeaderSize + images.size());
    add(image.size());
    add(target.size());
    header += target;
    images += image;
  }
  header.resize(kHeaderSize);
  return header + images;
}

TEST(CodeObject, RoundTripsKernelMetadata) {
  const CodeObject object = ReadCodeObject(MakeSampleCodeObject()).value_or(CodeObject());
  ASSERT_EQ(object.kernels.size(), 2);
  EXPECT_EQ(object.kernels[0].name, "gemm");
  EXPECT_EQ(object.kernels[0].kernarg_size, 24);
  EXPECT_EQ(object.kernels[0].arguments, (std::vector<KernelArgument>{{0, 24}}));
  EXPECT_EQ(object.kernels[1].name, "idle");
  EXPECT_TRUE(object.kernels[1].arguments.empty());
  EXPECT_TRUE(object.IsCompatibleWith("gfx942"));
  EXPECT_FALSE(object.IsCompatibleWith("gfx90a"));
}

TEST(CodeObject, UnknownProcessorIsCompatibleWithAnyGpu) {
  const CodeObject object = ReadCodeObject(WriteCodeObject("", {})).value_or(CodeObject{0x4c});
  EXPECT_TRUE(object.IsCompatibleWith("gfx90a"));
}

TEST(CodeObject, RejectsTruncatedImage) {
  const std::string image = MakeSampleCodeObject();
  for (size_t size = 0; size < image.size(); ++size) {
    EXPECT_FALSE(ReadCodeObject(image.substr(0, size))) << size;
  }
}

// The sanitizers detect any out-of-bounds read.
TEST(CodeObject, KeepsArgumentsInBoundsUnderSingleByteCorruption) {
  const std::string image = MakeSampleCodeObject();
  for (size_t index = 0; index < image.size(); ++index) {
    for (char byte : {'\x01', '\x7f', '\xff'}) {
      std::string corrupted = image;
      corrupted[index] = byte;
      const CodeObject object = ReadCodeObject(corrupted).value_or(CodeObject());
      for (const Kernel& kernel : object.kernels) {
        for (const auto [offset, size] : kernel.arguments) {
          ASSERT_LE(uint64_t{offset} + size, kernel.kernarg_size) << index;
        }
      }
    }
  }
}

TEST(OffloadBundle, ListsTargetsAndRejectsMalformedInput) {
  const std::string bundle =
      MakeBundle({{"host-x86_64-unknown-linux", ""},
                  {"hipv4-amdgcn-amd-amdhsa--gfx942:xnack-", MakeSampleCodeObject()}});
  const auto entries = ReadBundle(bundle).value_or(std::vector<BundleEntry>());
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].gfx(), "");
  EXPECT_EQ(entries[1].gfx(), "gfx942");
  EXPECT_EQ(entries[1].image, MakeSampleCodeObject());
  EXPECT_FALSE(ReadBundle(bundle.substr(0, bundle.size() - 1)));
  EXPECT_FALSE(ReadBundle(MakeSampleCodeObject()));
  EXPECT_FALSE(ReadBundle("__CLANG_OFFLOAD_BUNDLE__\xff\xff\xff\xff\xff\xff\xff\xff"));
}

TEST(ImageSize, IsDerivedFromHeaders) {
  for (const std::string& image :
       {MakeSampleCodeObject(), MakeBundle({{"hip--gfx942", MakeSampleCodeObject()}})}) {
    const std::string with_trailer = image + "more";
    EXPECT_EQ(GetImageAt(with_trailer.data()), image);
  }
  EXPECT_EQ(GetImageAt("no"), "no");
  EXPECT_TRUE(IsCompressedBundle(GetImageAt("CCOB and so on")));
}

TEST(MessagePack, ParsesCompactEncodings) {
  const MsgPackValue map =
      ParseMsgPack("\x83\xa1x\xcd\x01\x02\xa1y\x93\xc3\x07\xcc\xf0\xd9\x01z\xa2hi"sv)
          .value_or(MsgPackValue());
  EXPECT_EQ(map["x"].number, 0x102);
  ASSERT_EQ(map["y"].items.size(), 3);
  EXPECT_EQ(map["y"].items[1].number, 7);
  EXPECT_EQ(map["y"].items[2].number, 0xf0);
  EXPECT_EQ(map["z"].text, "hi");
  EXPECT_EQ(map["absent"].text, "");
}

TEST(MessagePack, RejectsExcessiveNestingAndCounts) {
  EXPECT_FALSE(ParseMsgPack(std::string(1'000'000, '\x91') + '\x01'));
  EXPECT_FALSE(ParseMsgPack("\xdd\xff\xff\xff\xff\x01"));
}

}  // namespace
}  // namespace quotarig::abi
