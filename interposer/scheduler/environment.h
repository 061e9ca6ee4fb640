// The environment variables with which the device plugin limits a container.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/cu_mask.h"

namespace quotarig::scheduler {

// How gpucores is enforced.
enum class Enforcement : uint8_t {
  kMask,
  kGlobalMask,  // the first GPU's mask for all of them, in HIP alone: HAMi's first proposal
  kTime,
  kNone,
};

// Followed by the GPU's index in the container's list.
inline constexpr std::string_view kSharedDirPrefix = "HIP_DEVICE_SHARED_DIR_";

struct AssignedGpu {
  uint64_t unique_id = 0;  // KFD's, not the registered id
  Bytes memory;            // whole MiB
  CuMask mask;             // empty for none
  std::string shared_dir;  // for kTime: a directory that all containers on this GPU see
  int cus_per_wgp = 1;     // for kGlobalMask
};

struct ComputeLimit {
  Enforcement enforcement = Enforcement::kMask;
  int core_percent = 100;             // for kTime
  std::optional<CuMask> forced_mask;  // applied to every GPU, regardless of `enforcement`
};

// `gpus` is in allocation order; with none there are no variables. The caller adds LD_AUDIT.
std::map<std::string, std::string> BuildContainerEnvironment(std::span<const AssignedGpu> gpus,
                                                             const ComputeLimit& compute);

}  // namespace quotarig::scheduler
