// Resolves ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES to GPU indices.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "interposer/support/gpus.h"

namespace quotarig::settings {

// "GPU-" and 16 hex digits, or "GPU-XX" for a GPU that has no unique id.
using Uuid = std::array<char, 64>;

// An ordered set of indices into a list of GPUs.
class GpuSelection {
 public:
  // Selects indices 0 to `count` - 1. REQUIRES: count <= kMaxGpus.
  static GpuSelection SelectFirst(size_t count);

  // Returns false if `index` is already selected. REQUIRES: index < kMaxGpus.
  bool Add(size_t index);

  std::span<const uint8_t> indices() const { return {indices_.data(), count_}; }
  bool operator==(const GpuSelection&) const = default;

 private:
  std::array<uint8_t, support::kMaxGpus> indices_{};
  size_t count_ = 0;
};

// Parses `list` as ROCr does: indices or UUIDs, up to the first invalid or duplicate entry. A null
// `list` selects all. REQUIRES, here and below: gpus.size() <= kMaxGpus.
GpuSelection SelectGpus(const char* list, std::span<const Uuid> gpus);

// Returns the subset of the container's `gpus`, which are in the order of `container_list`, that
// `process_list` selects. Its indices are relative to `container_list`, unless that consists of
// indices itself. A `process_list` that matches no GPU selects all, except "" and "-1", which
// select none.
GpuSelection SelectProcessGpus(const char* process_list, const char* container_list,
                               std::span<const Uuid> gpus);

// Whether `hip_list`, a HIP_VISIBLE_DEVICES, is "0,1,..." with at least `gpu_count` indices, as the
// device plugin sets it. Such a list selects every GPU in order.
bool IsIdentityList(std::string_view hip_list, size_t gpu_count);

// Of the `candidates` among `gpus`, those that HIP selects for `hip_list`, which has indices into
// `candidates` or parts of UUIDs. It skips repeats and stops at the first invalid entry.
GpuSelection SelectHipGpus(std::string_view hip_list, const GpuSelection& candidates,
                           std::span<const Uuid> gpus);

}  // namespace quotarig::settings
