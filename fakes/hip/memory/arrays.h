// HIP arrays, for GPUs that have image hardware. Elements are stored in pitched linear layout.
#pragma once

#include <memory>

#include "fakes/hip/core/api.h"

namespace quotarig::fake_hip {

struct Array : hip::Array {
  size_t element_bytes() const { return (desc.x + desc.y + desc.z + desc.w) / 8; }
  size_t pitch() const;
  // An absent dimension counts as 1.
  hip::Extent extent_in_bytes() const;

  unsigned flags;
};

// Returns null if `handle` is unknown.
std::shared_ptr<const Array> FindArray(const hip::Array* handle);

// Maximum image dimensions, in elements. All are 0 without image hardware.
struct ImageLimits {
  bool supported() const { return width_1d != 0; }

  uint32_t width_1d, width_1d_layered, buffer_width, size_2d[2], size_2d_layered[2], size_3d[3],
      layer_count;
};

ImageLimits GetImageLimits(const Device& device);

}  // namespace quotarig::fake_hip
