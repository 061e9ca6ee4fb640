#include "fakes/hsa/queue/blits.h"

#include "fakes/common/blit.h"
#include "fakes/hsa/memory/images.h"

namespace quotarig::fake_hsa {
namespace {

constexpr std::string_view kBlitPrefix = "__amd_rocclr_";

// OpenCL's vectors, aligned as in a kernel's arguments.
struct alignas(32) Long4 {
  uint64_t x, y, z, w;
};
struct alignas(16) Int4 {
  uint32_t x, y, z, w;

  hsa::Dim3 xyz() const { return {x, y, z}; }
};

Blit ReportUnsupportedBlit(const std::string& feature) {
  quotarig_report_unsupported(feature.c_str());
  return {};
}

// A null source would denote a fill, so it yields a descriptor that fails IsInBounds.
Blit MakeCopyBlit(const TransferDescriptor& transfer) {
  return transfer.source == nullptr ? TransferDescriptor() : transfer;
}

Blit MakeFillBlit(TransferDescriptor transfer, const void* unit, size_t unit_size) {
  const std::optional<Pattern> pattern =
      unit == nullptr ? std::nullopt : MakePattern(transfer.destination, unit, unit_size);
  if (!pattern || transfer.destination_pitches.row % unit_size != 0) {
    return ReportUnsupportedBlit(
        "a fill whose pattern size is not 1, 2, 4, 8 or 16 bytes, or does not divide the row "
        "pitch");
  }
  transfer.pattern = *pattern;
  return transfer;
}

Blit DecodeCopyBuffer(const fakes::CopyArguments& copy) {
  return MakeCopyBlit({copy.destination, copy.source, copy.size});
}

Blit DecodeFillBuffer(const fakes::FillArguments& fill) {
  return MakeFillBlit({fill.destination, nullptr, fill.end - ToAddress(fill.destination)},
                      fill.pattern, size_t{fill.pattern_elements} * fill.element_size);
}

// `origin`, `width` and `pitch` are in elements.
struct FillRowsArguments {
  char* destination[4];  // for elements of 1, 2, 4 and 8 bytes; the others are null
  const void* pattern;
  uint32_t pattern_elements;
  uint64_t origin, width, height, pitch;
};

Blit DecodeFillRows(const FillRowsArguments& fill) {
  size_t size_log2 = 0;
  while (size_log2 < 3 && fill.destination[size_log2] == nullptr) ++size_log2;
  const size_t element_size = size_t{1} << size_log2;
  if (fill.destination[size_log2] == nullptr) return TransferDescriptor();
  return MakeFillBlit({.destination = fill.destination[size_log2] + fill.origin * element_size,
                       .size = fill.width * element_size,
                       .rows = fill.height,
                       .destination_pitches = {fill.pitch * element_size}},
                      fill.pattern, fill.pattern_elements * element_size);
}

// `from` and `to` each hold the row pitch, slice pitch and origin, in elements of size.w bytes.
struct CopyRectArguments {
  const char* source;
  char* destination;
  Long4 from, to, size;
};

Blit DecodeCopyRect(const CopyRectArguments& copy) {
  if (copy.source == nullptr || copy.destination == nullptr) return TransferDescriptor();
  const uint64_t element_size = copy.size.w;
  return TransferDescriptor{
      .destination = copy.destination + copy.to.z * element_size,
      .source = copy.source + copy.from.z * element_size,
      .size = copy.size.x * element_size,
      .rows = copy.size.y,
      .slices = copy.size.z,
      .destination_pitches = {copy.to.x * element_size, copy.to.y * element_size},
      .source_pitches = {copy.from.x * element_size, copy.from.y * element_size}};
}

// A buffer's origin is counted in words of up to four bytes, and its pitches in texels.
Surface MakeBufferSurface(char* buffer, const Long4& origin, const Int4& format,
                          const Long4& pitch) {
  const size_t texel_size = size_t{format.x} * format.y;
  return {buffer + origin.x * std::min<size_t>(texel_size, 4),
          {pitch.x * texel_size, pitch.y * texel_size},
          texel_size};
}

struct BufferToImageArguments {
  char* buffer;
  hsa::Image image;
  Long4 buffer_origin;
  Int4 image_origin, size, format;
  Long4 pitch;
};

Blit DecodeBufferToImage(const BufferToImageArguments& copy) {
  return MakeSurfaceCopy(
      GetImageSurface(copy.image, copy.image_origin.xyz()),
      MakeBufferSurface(copy.buffer, copy.buffer_origin, copy.format, copy.pitch), copy.size.xyz());
}

struct ImageToBufferArguments {
  hsa::Image image;
  char* buffer[3];  // all the same
  Int4 image_origin;
  Long4 buffer_origin;
  Int4 size, format;
  Long4 pitch;
};

Blit DecodeImageToBuffer(const ImageToBufferArguments& copy) {
  return MakeSurfaceCopy(
      MakeBufferSurface(copy.buffer[0], copy.buffer_origin, copy.format, copy.pitch),
      GetImageSurface(copy.image, copy.image_origin.xyz()), copy.size.xyz());
}

struct CopyImageArguments {
  hsa::Image source, destination;
  Int4 from, to, size;
};

Blit DecodeCopyImage(const CopyImageArguments& copy) {
  return MakeSurfaceCopy(GetImageSurface(copy.destination, copy.to.xyz()),
                         GetImageSurface(copy.source, copy.from.xyz()), copy.size.xyz());
}

// Exactly one address is non-null. With `address32`, only the low 32 bits of the other fields are
// valid.
struct StreamOpArguments {
  void* address32;
  void* address64;
  uint64_t value, comparison, mask;

  void* address() const { return address32 != nullptr ? address32 : address64; }
  size_t size() const { return address32 != nullptr ? 4 : 8; }
};

Blit DecodeStreamWrite(const StreamOpArguments& word) {
  return MakeFillBlit({word.address(), nullptr, word.size()}, &word.value, word.size());
}

Blit DecodeStreamWait(const StreamOpArguments& word) {
  const uint64_t bits = word.address32 != nullptr ? UINT32_MAX : UINT64_MAX;
  return MemoryWait{word.address(), word.size(), word.value & bits, word.comparison & bits,
                    word.mask & bits};
}

template <typename Arguments, Blit (*kDecode)(const Arguments&)>
Blit DecodeArguments(const LoadedKernel& kernel, const void* arguments) {
  return kDecode(kernel.ReadArguments<Arguments>(arguments));
}

// For kernels that only initialize GPU state, which is not needed because kernels do not execute.
Blit DecodeNoOp(const LoadedKernel& /*kernel*/, const void* /*arguments*/) { return {}; }

// The kernels of ROCm 6.3. The argument count distinguishes a kernel of the same name from another
// release.
constexpr struct {
  std::string_view name;
  size_t arguments;
  Blit (*decode)(const LoadedKernel&, const void*);
} kBlits[] = {
    {"copyBuffer", 7, DecodeArguments<fakes::CopyArguments, DecodeCopyBuffer>},
    {"fillBufferAligned", 6, DecodeArguments<fakes::FillArguments, DecodeFillBuffer>},
    {"fillBufferAligned2D", 10, DecodeArguments<FillRowsArguments, DecodeFillRows>},
    {"copyBufferRect", 5, DecodeArguments<CopyRectArguments, DecodeCopyRect>},
    {"copyBufferRectAligned", 5, DecodeArguments<CopyRectArguments, DecodeCopyRect>},
    {"copyBufferToImage", 7, DecodeArguments<BufferToImageArguments, DecodeBufferToImage>},
    {"copyImageToBuffer", 9, DecodeArguments<ImageToBufferArguments, DecodeImageToBuffer>},
    {"copyImage", 5, DecodeArguments<CopyImageArguments, DecodeCopyImage>},
    {"copyImage1DA", 5, DecodeArguments<CopyImageArguments, DecodeCopyImage>},
    {"streamOpsWrite", 3, DecodeArguments<StreamOpArguments, DecodeStreamWrite>},
    {"streamOpsWait", 5, DecodeArguments<StreamOpArguments, DecodeStreamWait>},
    {"initHeap", 4, DecodeNoOp},
    {"gwsInit", 1, DecodeNoOp},
};

}  // namespace

bool MemoryWait::IsSatisfied() const {
  uint64_t word = 0;
  std::memcpy(&word, address, size);
  switch (comparison) {
    case 0:
      return (word & mask) >= value;
    case 1:
      return (word & mask) == value;
    case 2:
      return (word & mask & value) != 0;
    default:
      return (~(word | value) & mask) != 0;
  }
}

bool IsBlit(const LoadedKernel& kernel) { return kernel.name.starts_with(kBlitPrefix); }

Blit DecodeBlit(const LoadedKernel& kernel, const void* arguments) {
  const std::string_view name = std::string_view{kernel.name}.substr(kBlitPrefix.size());
  for (const auto& blit : kBlits) {
    // The fake HIP declares each kernel's arguments as a single struct.
    if (blit.name == name &&
        (kernel.argument_count == blit.arguments || kernel.argument_count == 1)) {
      return blit.decode(kernel, arguments);
    }
  }
  return ReportUnsupportedBlit("the blit kernel " + kernel.name + " of this HIP release (skipped)");
}

}  // namespace quotarig::fake_hsa
