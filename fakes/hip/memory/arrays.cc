#include "fakes/hip/memory/arrays.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "abi/hsa_extensions.h"
#include "fakes/hip/device/device_limits.h"
#include "fakes/hip/graph/capture.h"
#include "fakes/hip/memory/memory.h"

namespace quotarig::fake_hip {
namespace {

using hip::ArrayFormat;

struct FormatInfo {
  ArrayFormat format;
  int kind;
  int bits;
};

constexpr FormatInfo kFormats[] = {
    {ArrayFormat::kUnsigned8, hip::kChannelUnsigned, 8},
    {ArrayFormat::kUnsigned16, hip::kChannelUnsigned, 16},
    {ArrayFormat::kUnsigned32, hip::kChannelUnsigned, 32},
    {ArrayFormat::kSigned8, hip::kChannelSigned, 8},
    {ArrayFormat::kSigned16, hip::kChannelSigned, 16},
    {ArrayFormat::kSigned32, hip::kChannelSigned, 32},
    {ArrayFormat::kHalf, hip::kChannelFloat, 16},
    {ArrayFormat::kFloat, hip::kChannelFloat, 32},
};

auto& GetArrayTable() { return fakes::GetForkInherited<fakes::HandleTable<Array>>(); }

hip::ChannelFormat MakeChannelFormat(const FormatInfo& row, unsigned count) {
  const auto bits = [&](unsigned channel) { return channel < count ? row.bits : 0; };
  return {bits(0), bits(1), bits(2), bits(3), row.kind};
}

// Returns a descriptor with zero channels if `format` is invalid.
hip::Array3DDescriptor MakeArrayDescriptor(const hip::ChannelFormat* format,
                                           const hip::Extent& extent, unsigned flags) {
  for (const FormatInfo& row : kFormats) {
    for (const unsigned count : {1, 2, 4}) {
      const auto [x, y, z, w, kind] = MakeChannelFormat(row, count);
      if (format != nullptr &&
          std::tie(x, y, z, w, kind) ==
              std::tie(format->x, format->y, format->z, format->w, format->kind)) {
        return {extent.width, extent.height, extent.depth, row.format, count, flags};
      }
    }
  }
  return {};
}

bool IsWithinImageLimits(const hip::Array3DDescriptor& requested, const ImageLimits& limits) {
  const auto& [width, height, depth, format, channels, flags] = requested;
  if (width == 0) return false;
  if ((flags & hip::kArrayLayered) != 0) {
    return depth != 0 && depth <= limits.layer_count &&
           (height == 0
                ? width <= limits.width_1d_layered
                : width <= limits.size_2d_layered[0] && height <= limits.size_2d_layered[1]);
  }
  if (depth == 0) {
    return height == 0 ? width <= limits.width_1d
                       : width <= limits.size_2d[0] && height <= limits.size_2d[1];
  }
  return height != 0 && width <= limits.size_3d[0] && height <= limits.size_3d[1] &&
         depth <= limits.size_3d[2];
}

Status CreateArray(hip::Array** handle, const hip::Array3DDescriptor& requested) {
  constexpr unsigned kFlags =
      hip::kArrayLayered | hip::kArraySurfaceLoadStore | hip::kArrayTextureGather;
  HIP_TRY(RejectUnsafeCallDuringCapture());
  const auto& [width, height, depth, format, channels, flags] = requested;
  const auto* row = std::ranges::find(kFormats, format, &FormatInfo::format);
  HIP_TRY(CheckArgument(handle != nullptr && row != std::end(kFormats) && (flags & ~kFlags) == 0 &&
                        (channels == 1 || channels == 2 || channels == 4) &&
                        ((flags & hip::kArrayTextureGather) == 0 || (height != 0 && depth == 0))));
  const ImageLimits limits = GetImageLimits(GetCurrentDevice());
  if (!limits.supported()) return kErrorNotSupported;
  HIP_TRY(CheckArgument(IsWithinImageLimits(requested, limits)));
  const auto array = std::make_shared<Array>(Array{{.desc = MakeChannelFormat(*row, channels),
                                                    .width = static_cast<unsigned>(width),
                                                    .height = static_cast<unsigned>(height),
                                                    .depth = static_cast<unsigned>(depth),
                                                    .Format = format,
                                                    .NumChannels = channels},
                                                   flags});
  const hip::Extent bytes = array->extent_in_bytes();
  HIP_TRY(AllocateBlock(&array->data, {{nullptr, array->pitch() * bytes.height * bytes.depth},
                                       MemoryKind::kDevice,
                                       Origin::kArray,
                                       &GetCurrentDevice()}));
  return WriteOutput(handle, GetArrayTable().Add(array));
}

Status DestroyArray(const hip::Array* handle) {
  HIP_TRY(RejectUnsafeCallDuringCapture());
  if (handle == nullptr) return kErrorInvalidValue;
  const auto array = GetArrayTable().Remove(ToAddress(handle));
  const std::optional<Block> block = array == nullptr ? std::nullopt : FindBlock(array->data);
  if (!block) return kErrorContextIsDestroyed;
  HIP_TRY(Synchronize(*block->device));
  return ReleaseBlock(*block);
}

template <typename Body>
Status RunArrayApi(const hip::Array* handle, Body body,
                   const char* function = __builtin_FUNCTION()) {
  return RunApi(
      [&] {
        const auto array = FindArray(handle);
        return array == nullptr ? kErrorInvalidHandle : body(*array);
      },
      function);
}

}  // namespace

size_t Array::pitch() const { return RoundUp(width * element_bytes(), kPitchAlignment); }

hip::Extent Array::extent_in_bytes() const {
  return {width * element_bytes(), std::max(height, 1U), std::max(depth, 1U)};
}

std::shared_ptr<const Array> FindArray(const hip::Array* handle) {
  return GetArrayTable().Find(ToAddress(handle));
}

ImageLimits GetImageLimits(const Device& device) {
  // `attribute_index` is relative to the first attribute of the HSA image extension.
  const auto read = [&](uint32_t attribute_index) {
    return GetAgentInfo<std::array<uint32_t, 3>>(
        device.agent, static_cast<hsa::AgentInfo>(hsa::kFirstImageAttribute + attribute_index));
  };
  return {.width_1d = read(0)[0],
          .width_1d_layered = read(1)[0],
          .buffer_width = read(2)[0],
          .size_2d = {read(3)[0], read(3)[1]},
          .size_2d_layered = {read(4)[0], read(4)[1]},
          .size_3d = {read(7)[0], read(7)[1], read(7)[2]},
          .layer_count = read(8)[0]};
}

extern "C" {

hip::ChannelFormat hipCreateChannelDesc(int x, int y, int z, int w, int kind) {
  return {x, y, z, w, kind};
}

Status hipMallocArray(hip::Array** handle, const hip::ChannelFormat* format, size_t width,
                      size_t height, unsigned flags) {
  return RunApi([&] {
    return CreateArray(handle, MakeArrayDescriptor(format, {width, height, 0}, flags));
  });
}

Status hipMalloc3DArray(hip::Array** handle, const hip::ChannelFormat* format, hip::Extent extent,
                        unsigned flags) {
  return RunApi([&] { return CreateArray(handle, MakeArrayDescriptor(format, extent, flags)); });
}

Status hipArrayCreate(hip::Array** handle, const hip::ArrayDescriptor* requested) {
  return RunApi([&] {
    if (requested == nullptr) return kErrorInvalidValue;
    return CreateArray(handle, {requested->Width, requested->Height, 0, requested->Format,
                                requested->NumChannels});
  });
}

Status hipArray3DCreate(hip::Array** handle, const hip::Array3DDescriptor* requested) {
  return RunApi(
      [&] { return requested == nullptr ? kErrorInvalidValue : CreateArray(handle, *requested); });
}

Status hipFreeArray(hip::Array* handle) {
  return RunApi([&] { return DestroyArray(handle); });
}

Status hipArrayDestroy(hip::Array* handle) {
  return RunApi([&] { return DestroyArray(handle); });
}

Status hipGetChannelDesc(hip::ChannelFormat* format, const hip::Array* handle) {
  return RunArrayApi(handle, [&](const Array& array) { return WriteOutput(format, array.desc); });
}

Status hipArrayGetInfo(hip::ChannelFormat* format, hip::Extent* extent, unsigned* flags,
                       hip::Array* handle) {
  return RunArrayApi(handle, [&](const Array& array) {
    WriteOptionalOutput(format, array.desc);
    WriteOptionalOutput(extent, {array.width, array.height, array.depth});
    WriteOptionalOutput(flags, array.flags);
    return kSuccess;
  });
}

Status hipArrayGetDescriptor(hip::ArrayDescriptor* out, hip::Array* handle) {
  return RunArrayApi(handle, [&](const Array& array) {
    return WriteOutput(out, {array.width, array.height, array.Format, array.NumChannels});
  });
}

Status hipArray3DGetDescriptor(hip::Array3DDescriptor* out, hip::Array* handle) {
  return RunArrayApi(handle, [&](const Array& array) {
    return WriteOutput(out, {array.width, array.height, array.depth, array.Format,
                             array.NumChannels, array.flags});
  });
}

// ROCm 6.3 supports mipmaps on no GPU under Linux. This error matches ROCm's, so it is not reported
// as a missing feature.
Status hipMallocMipmappedArray(void** handle, const hip::ChannelFormat* format, hip::Extent extent,
                               unsigned /*levels*/, unsigned flags) {
  return RunApi([&] {
    HIP_TRY(CheckArgument(handle != nullptr &&
                          MakeArrayDescriptor(format, extent, flags).NumChannels != 0));
    return kErrorNotSupported;
  });
}

Status hipMipmappedArrayCreate(void** /*handle*/, hip::Array3DDescriptor* /*descriptor*/,
                               unsigned /*levels*/) {
  return RunApi([] { return kErrorNotSupported; });
}

Status hipFreeMipmappedArray(void* /*handle*/) {
  return RunApi([] { return kErrorInvalidValue; });
}

Status hipMipmappedArrayDestroy(void* /*handle*/) {
  return RunApi([] { return kErrorInvalidValue; });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
