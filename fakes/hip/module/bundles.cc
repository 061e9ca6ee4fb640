#include "fakes/hip/module/bundles.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <span>

#include "abi/code_object.h"

namespace quotarig::fake_hip {
namespace {

constexpr uint16_t kZlibMethod = 0;
constexpr uint16_t kZstdMethod = 1;
constexpr uint16_t kLatestBundleVersion = 3;
// Larger than any real bundle.
constexpr uint64_t kMaxBundleBytes = uint64_t{8} << 30;

// Clang's compressed bundle header: "CCOB", version, method, total size, uncompressed size and an
// 8-byte hash. Version 1 has no total size; version 3 widens both sizes to 64 bits.
struct CompressedHeader {
  uint16_t version = 0;
  uint16_t method = 0;
  uint64_t total_size = kMaxBundleBytes;
  uint64_t uncompressed_size = 0;
  size_t header_size = 4;
};

// Returns nullopt if the header is truncated or has an unknown version.
std::optional<CompressedHeader> ReadCompressedHeader(std::string_view image) {
  CompressedHeader header;
  const auto read = [&](auto& field, size_t bytes) {
    field = 0;
    if (header.header_size + bytes <= image.size())
      std::memcpy(&field, &image[header.header_size], bytes);
    header.header_size += bytes;
  };
  read(header.version, 2);
  read(header.method, 2);
  const size_t width = header.version < 3 ? 4 : 8;
  if (header.version > 1) read(header.total_size, width);
  read(header.uncompressed_size, width);
  header.header_size += 8;
  if (header.version == 0 || header.version > kLatestBundleVersion ||
      header.header_size > std::min<uint64_t>(image.size(), header.total_size)) {
    return std::nullopt;
  }
  return header;
}

// Loads zlib or zstd on demand. Linking to them could conflict with a program's own copy.
template <typename Signature>
Signature* LoadSystemFunction(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  return handle == nullptr ? nullptr : reinterpret_cast<Signature*>(dlsym(handle, name));
}

Status DecompressZstd(std::string_view compressed, std::span<char> out) {
  constexpr const char* kLibrary = "libzstd.so.1";
  auto* find_frame_size =
      LoadSystemFunction<size_t(const void*, size_t)>(kLibrary, "ZSTD_findFrameCompressedSize");
  auto* decompress =
      LoadSystemFunction<size_t(void*, size_t, const void*, size_t)>(kLibrary, "ZSTD_decompress");
  if (!find_frame_size || !decompress)
    return ReportUnsupported("compressed offload bundles without libzstd.so.1");
  const size_t size = find_frame_size(compressed.data(), compressed.size());
  return size <= compressed.size() &&
                 decompress(out.data(), out.size(), compressed.data(), size) == out.size()
             ? kSuccess
             : kErrorInvalidImage;
}

Status DecompressZlib(std::string_view compressed, std::span<char> out) {
  auto* decompress =
      LoadSystemFunction<int(void*, size_t*, const void*, size_t)>("libz.so.1", "uncompress");
  if (decompress == nullptr)
    return ReportUnsupported("compressed offload bundles without libz.so.1");
  size_t size = out.size();
  return decompress(out.data(), &size, compressed.data(), compressed.size()) == 0 &&
                 size == out.size()
             ? kSuccess
             : kErrorInvalidImage;
}

Status DecompressBundle(std::string_view& image, std::unique_ptr<char[]>& storage) {
  const std::optional<CompressedHeader> header = ReadCompressedHeader(image);
  if (!header || header->uncompressed_size > kMaxBundleBytes) return kErrorInvalidImage;
  // Left uninitialized, so that a corrupt size commits no memory.
  storage.reset(new (std::nothrow) char[header->uncompressed_size]);
  if (storage == nullptr) return kErrorOutOfMemory;
  const std::span out(storage.get(), header->uncompressed_size);
  const std::string_view compressed =
      image.substr(0, header->total_size).substr(header->header_size);
  image = {out.data(), out.size()};
  if (header->method == kZstdMethod) return DecompressZstd(compressed, out);
  return header->method == kZlibMethod ? DecompressZlib(compressed, out) : kErrorInvalidImage;
}

// Generic targets are e.g. "gfx9-4-generic" (gfx942 and gfx950) and "gfx11-generic".
bool IsGenericTargetFor(std::string_view target, const Device& device) {
  const std::string family = "gfx" + std::to_string(device.major);
  if (device.major == 9 && device.minor >= 4) return target == "gfx9-4-generic";
  if (device.major == 10) return target == family + "-" + std::to_string(device.minor) + "-generic";
  return target == family + "-generic" && device.gfx != "gfx908" && device.gfx != "gfx90a";
}

}  // namespace

std::string_view GetImageBytes(const void* start) {
  const std::string_view image = abi::GetImageAt(start);
  if (!abi::IsCompressedBundle(image)) return image;
  const std::string_view unbounded(image.data(), kMaxBundleBytes);
  const std::optional<CompressedHeader> header = ReadCompressedHeader(unbounded);
  return header ? unbounded.substr(0, header->total_size) : image;
}

Status ExtractCodeObject(const Device& device, std::string_view& image,
                         std::unique_ptr<char[]>& storage) {
  if (abi::IsCompressedBundle(image)) HIP_TRY(DecompressBundle(image, storage));
  const auto entries = abi::ReadBundle(image);
  if (!entries) return kSuccess;
  auto entry = std::ranges::find(*entries, device.gfx, &abi::BundleEntry::gfx);
  if (entry == entries->end()) {
    entry = std::ranges::find_if(*entries, [&](const abi::BundleEntry& candidate) {
      return IsGenericTargetFor(candidate.gfx(), device);
    });
  }
  if (entry == entries->end()) return kErrorNoBinaryForGpu;
  image = entry->image;
  return kSuccess;
}

}  // namespace quotarig::fake_hip
