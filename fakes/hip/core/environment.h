// Parses HIP's environment variables as ROCm does, which silently ignores invalid values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace quotarig::fake_hip {

// HIP's variables. It copies them from `environ` once, before it calls hsa_init, and never through
// getenv, so a library that hooks getenv cannot change them.
struct EnvironmentFlags {
  std::string visible_devices;  // HIP_VISIBLE_DEVICES, or else CUDA_VISIBLE_DEVICES; empty for all
  std::string global_cu_mask;   // ROC_GLOBAL_CU_MASK; empty for none
  std::optional<uint32_t> max_hardware_queues;  // GPU_MAX_HW_QUEUES
};

// `environment` is null, or an array like `environ`.
EnvironmentFlags ReadEnvironmentFlags(const char* const* environment);

// A CU mask in HIP's format, least significant word first. Empty means no mask.
using MaskWords = std::vector<uint32_t>;

uint32_t CountBits(const MaskWords& mask);

// Parses HIP_VISIBLE_DEVICES into indices of `uuids`. Stops at the first invalid entry and skips
// duplicates.
std::vector<size_t> ParseVisibleDevices(std::string_view text,
                                        const std::vector<std::string>& uuids);

// Parses ROC_GLOBAL_CU_MASK. Returns an empty mask if `text` is malformed or all zeros.
MaskWords ParseGlobalMask(std::string_view text, uint32_t multiprocessor_count);

// Returns false if ParseGlobalMask ignores part of `text`: it is too long or not all hexadecimal.
bool IsMaskFullyParsed(std::string_view text, uint32_t multiprocessor_count);

bool MasksOverlap(const MaskWords& a, const MaskWords& b);

// Returns a stream's effective mask: `requested` intersected with `global`, or `global` if they are
// disjoint.
MaskWords CombineMasks(const MaskWords& global, const MaskWords& requested);

// Converts a HIP mask on RDNA (one bit per workgroup processor) to HSA's (one bit per CU).
MaskWords ExpandWgpMask(const MaskWords& mask);

}  // namespace quotarig::fake_hip
