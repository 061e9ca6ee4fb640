#include "fakes/hsa/memory/images.h"

#include <algorithm>
#include <array>

#include "fakes/hsa/memory/copies.h"

namespace quotarig::fake_hsa {
namespace {

using hsa::Geometry;
using hsa::ImageLayout;

constexpr uint32_t kMaxImageDimension = 16384;
constexpr uint32_t kMaxLayers = 8192;
constexpr uint32_t kRowAlignment = 256;

// HIP copies the first words of these objects as if they were hardware descriptors.
struct alignas(64) Image {
  Surface surface;
};
struct alignas(64) Sampler {
  hsa::SamplerDescriptor descriptor;
};

auto& GetImages() { return fakes::GetForkInherited<fakes::HandleTable<Image>>(); }
auto& GetSamplers() { return fakes::GetForkInherited<fakes::HandleTable<Sampler>>(); }

// Returns 0 for an unknown `format`.
size_t GetTexelSize(const hsa::ImageFormat& format) {
  constexpr uint8_t kChannelSizes[] = {1, 2, 1, 2, 4, 2, 2, 4, 1, 2, 4, 1, 2, 4, 2, 4};
  constexpr uint8_t kChannels[] = {1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 3, 3, 4, 4, 1, 1, 1, 1};
  if (format.channel_type >= std::size(kChannelSizes) ||
      format.channel_order >= std::size(kChannels)) {
    return 0;
  }
  const bool packed = format.channel_type >= 5 && format.channel_type <= 7;
  return size_t{kChannelSizes[format.channel_type]} *
         (packed ? 1 : kChannels[format.channel_order]);
}

struct Layout {
  Status status;
  Surface surface;  // `start` is null
  size_t size = 0;
};

// A pitch of 0 selects the smallest valid pitch.
Layout ComputeLayout(hsa::Agent agent, const hsa::ImageDescriptor* image, Pitches pitches) {
  const Agent* gpu = FindGpu(agent.handle);
  if (gpu == nullptr) return {Status::kInvalidAgent};
  if (image == nullptr || image->geometry > Geometry::k2dArrayDepth) {
    return {Status::kInvalidArgument};
  }
  const size_t texel_size = GetTexelSize(image->format);
  if (texel_size == 0 || !gpu->has_images()) return {Status::kImageFormatUnsupported};
  const Geometry geometry = image->geometry;
  const bool is_1d = geometry == Geometry::k1d || geometry == Geometry::k1dArray ||
                     geometry == Geometry::k1dBuffer;
  const size_t rows = is_1d ? 1 : std::max<size_t>(image->height, 1);
  const size_t slices =
      std::max<size_t>(geometry == Geometry::k3d ? image->depth : image->array_size, 1);
  if (image->width > (geometry == Geometry::k1dBuffer ? UINT32_MAX : kMaxImageDimension) ||
      rows > kMaxImageDimension || slices > kMaxLayers) {
    return {Status::kImageSizeUnsupported};
  }
  const size_t width = std::max<size_t>(image->width, 1) * texel_size;
  if (pitches.row == 0) pitches.row = (width + kRowAlignment - 1) / kRowAlignment * kRowAlignment;
  if (pitches.slice == 0) pitches.slice = pitches.row * rows;
  if (pitches.row < width || pitches.slice / rows < pitches.row) {
    return {Status::kImagePitchUnsupported};
  }
  // HIP passes the layer of a 1D array as y on some GPUs and as z on others.
  if (is_1d) pitches.row = pitches.slice;
  return {Status::kSuccess, {nullptr, pitches, texel_size}, pitches.slice * slices};
}

Status WriteDataInfo(const Layout& layout, hsa::ImageDataInfo* info) {
  if (info == nullptr) return Status::kInvalidArgument;
  if (layout.status == Status::kSuccess) *info = {layout.size, kRowAlignment};
  return layout.status;
}

Status CreateImage(Layout layout, const void* data, hsa::Image* handle) {
  if (data == nullptr || handle == nullptr) return Status::kInvalidArgument;
  if (layout.status != Status::kSuccess) return layout.status;
  layout.surface.start = static_cast<char*>(const_cast<void*>(data));
  *handle = {ToAddress(GetImages().Add(std::make_shared<Image>(Image{layout.surface})))};
  return Status::kSuccess;
}

Status WriteCapability(hsa::Agent agent, Geometry geometry, const hsa::ImageFormat* format,
                       uint32_t* capability) {
  constexpr uint32_t kReadAndWrite = 0x7;
  const Agent* gpu = FindGpu(agent.handle);
  if (gpu == nullptr) return Status::kInvalidAgent;
  if (format == nullptr || capability == nullptr || geometry > Geometry::k2dArrayDepth) {
    return Status::kInvalidArgument;
  }
  *capability = gpu->has_images() && GetTexelSize(*format) != 0 ? kReadAndWrite : 0;
  return Status::kSuccess;
}

Surface MakeHostSurface(const void* memory, Pitches pitches, size_t texel_size,
                        const hsa::Dim3& range) {
  pitches.row = std::max(pitches.row, range.x * texel_size);
  pitches.slice = std::max(pitches.slice, pitches.row * range.y);
  return {static_cast<char*>(const_cast<void*>(memory)), pitches, texel_size};
}

}  // namespace

bool WriteImageLimit(const Agent& agent, hsa::AgentInfo attribute, void* value) {
  // Indexed by attribute. Only the leading nonzero values of a row are written.
  constexpr std::array<uint32_t, 3> kLimits[] = {
      {kMaxImageDimension},
      {kMaxImageDimension},
      {UINT32_MAX},
      {kMaxImageDimension, kMaxImageDimension},
      {kMaxImageDimension, kMaxImageDimension},
      {kMaxImageDimension, kMaxImageDimension},
      {kMaxImageDimension, kMaxImageDimension},
      {kMaxImageDimension, kMaxImageDimension, kMaxLayers},
      {kMaxLayers},
      {128},  // images that a kernel may read
      {64},   // and write
      {16},   // samplers
      {kRowAlignment}};
  const uint32_t index = static_cast<uint32_t>(attribute) - hsa::kFirstImageAttribute;
  if (index >= std::size(kLimits)) return false;
  const auto& limit = kLimits[index];
  const size_t size = (std::ranges::find(limit, 0) - limit.begin()) * sizeof(uint32_t);
  std::memset(value, 0, size);
  if (agent.has_images()) std::memcpy(value, limit.data(), size);
  return true;
}

Surface GetImageSurface(hsa::Image image, const hsa::Dim3& origin) {
  const auto found = GetImages().Find(image.handle);
  if (found == nullptr) return {};
  Surface surface = found->surface;
  surface.start += origin.x * surface.texel_size + origin.y * surface.pitches.row +
                   origin.z * surface.pitches.slice;
  return surface;
}

TransferDescriptor MakeSurfaceCopy(const Surface& destination, const Surface& source,
                                   const hsa::Dim3& range) {
  if (source.start == nullptr || source.texel_size != destination.texel_size) return {};
  return {.destination = destination.start,
          .source = source.start,
          .size = range.x * source.texel_size,
          .rows = range.y,
          .slices = range.z,
          .destination_pitches = destination.pitches,
          .source_pitches = source.pitches};
}

extern "C" {

#define QUOTARIG_DECLARE_IMAGE_FUNCTION(name, ...) hsa::fn::name name;
QUOTARIG_HSA_IMAGE_FUNCTIONS(QUOTARIG_DECLARE_IMAGE_FUNCTION)

Status hsa_ext_image_get_capability(hsa::Agent agent, Geometry geometry,
                                    const hsa::ImageFormat* format, uint32_t* capability) {
  QUOTARIG_ENTER();
  return WriteCapability(agent, geometry, format, capability);
}

Status hsa_ext_image_get_capability_with_layout(hsa::Agent agent, Geometry geometry,
                                                const hsa::ImageFormat* format, ImageLayout layout,
                                                uint32_t* capability) {
  QUOTARIG_ENTER();
  if (layout != ImageLayout::kLinear) return Status::kInvalidArgument;
  return WriteCapability(agent, geometry, format, capability);
}

Status hsa_ext_image_data_get_info(hsa::Agent agent, const hsa::ImageDescriptor* image,
                                   hsa::Permission /*access*/, hsa::ImageDataInfo* info) {
  QUOTARIG_ENTER();
  return WriteDataInfo(ComputeLayout(agent, image, {}), info);
}

Status hsa_ext_image_data_get_info_with_layout(hsa::Agent agent, const hsa::ImageDescriptor* image,
                                               hsa::Permission /*access*/, ImageLayout layout,
                                               size_t row_pitch, size_t slice_pitch,
                                               hsa::ImageDataInfo* info) {
  QUOTARIG_ENTER();
  if (layout != ImageLayout::kLinear) return Status::kInvalidArgument;
  return WriteDataInfo(ComputeLayout(agent, image, {row_pitch, slice_pitch}), info);
}

Status hsa_ext_image_create(hsa::Agent agent, const hsa::ImageDescriptor* image, const void* data,
                            hsa::Permission /*access*/, hsa::Image* handle) {
  QUOTARIG_ENTER();
  return CreateImage(ComputeLayout(agent, image, {}), data, handle);
}

Status hsa_ext_image_create_with_layout(hsa::Agent agent, const hsa::ImageDescriptor* image,
                                        const void* data, hsa::Permission /*access*/,
                                        ImageLayout layout, size_t row_pitch, size_t slice_pitch,
                                        hsa::Image* handle) {
  QUOTARIG_ENTER();
  if (layout != ImageLayout::kLinear) return Status::kInvalidArgument;
  return CreateImage(ComputeLayout(agent, image, {row_pitch, slice_pitch}), data, handle);
}

Status hsa_ext_image_destroy(hsa::Agent /*agent*/, hsa::Image image) {
  QUOTARIG_ENTER();
  return GetImages().Remove(image.handle) ? Status::kSuccess : Status::kInvalidArgument;
}

Status hsa_ext_image_copy(hsa::Agent /*agent*/, hsa::Image source, const hsa::Dim3* from,
                          hsa::Image destination, const hsa::Dim3* to, const hsa::Dim3* range) {
  QUOTARIG_ENTER();
  if (from == nullptr || to == nullptr || range == nullptr) return Status::kInvalidArgument;
  return TransferAndWait(
      MakeSurfaceCopy(GetImageSurface(destination, *to), GetImageSurface(source, *from), *range));
}

Status hsa_ext_image_import(hsa::Agent /*agent*/, const void* memory, size_t row_pitch,
                            size_t slice_pitch, hsa::Image image, const hsa::ImageRegion* state) {
  QUOTARIG_ENTER();
  if (state == nullptr) return Status::kInvalidArgument;
  const Surface to = GetImageSurface(image, state->offset);
  const Surface from =
      MakeHostSurface(memory, {row_pitch, slice_pitch}, to.texel_size, state->range);
  return TransferAndWait(MakeSurfaceCopy(to, from, state->range));
}

Status hsa_ext_image_export(hsa::Agent /*agent*/, hsa::Image image, void* memory, size_t row_pitch,
                            size_t slice_pitch, const hsa::ImageRegion* state) {
  QUOTARIG_ENTER();
  if (state == nullptr) return Status::kInvalidArgument;
  const Surface from = GetImageSurface(image, state->offset);
  const Surface to =
      MakeHostSurface(memory, {row_pitch, slice_pitch}, from.texel_size, state->range);
  return TransferAndWait(MakeSurfaceCopy(to, from, state->range));
}

Status hsa_ext_sampler_create(hsa::Agent agent, const hsa::SamplerDescriptor* descriptor,
                              hsa::Sampler* handle) {
  QUOTARIG_ENTER();
  if (FindGpu(agent.handle) == nullptr) return Status::kInvalidAgent;
  if (descriptor == nullptr || handle == nullptr) return Status::kInvalidArgument;
  *handle = {ToAddress(GetSamplers().Add(std::make_shared<Sampler>(Sampler{*descriptor})))};
  return Status::kSuccess;
}

Status hsa_ext_sampler_destroy(hsa::Agent /*agent*/, hsa::Sampler sampler) {
  QUOTARIG_ENTER();
  return GetSamplers().Remove(sampler.handle) ? Status::kSuccess : Status::kInvalidArgument;
}

}  // extern "C"

#define QUOTARIG_IMAGE_TABLE_ENTRY(name, ...) name,
constinit const hsa::ImageTable kImageTable = {
    QUOTARIG_HSA_IMAGE_FUNCTIONS(QUOTARIG_IMAGE_TABLE_ENTRY)};

}  // namespace quotarig::fake_hsa
