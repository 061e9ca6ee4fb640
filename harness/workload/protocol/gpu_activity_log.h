// The GPU activity log: a third file shared with the workload program, used only with real GPUs. It
// passes the KernelConfig to the program and returns what only the program can observe there:
// kernel executions and allocations.
//
// Layout: an ActivityLogHeader, the four lists of the KernelConfig, then space for
// kMaxActivityEntries. As with the other shared files, writers are lock-free and may be killed at
// any instruction.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/time.h"
#include "harness/support/os/file.h"
#include "harness/workload/protocol/real_kernels.h"

namespace quotarig::workload {

inline constexpr int kActivityLogFd = 5;
inline constexpr uint64_t kMaxActivityEntries = 20'000'000;

struct GpuKernelConfig {
  uint64_t unique_id = 0;  // 0 if the id does not distinguish this GPU
  GridPolicy grid;
  uint32_t first_calibration = 0;  // this GPU's calibrations are sorted by shape
  uint32_t calibration_count = 0;
};

// The input for one process. GpuActivityEntry::gpu is an index into `gpus`.
struct KernelConfig {
  std::span<const GpuKernelConfig> gpus;  // the container's GPUs come first, in its order
  std::span<const KernelCalibration> calibrations;
  std::span<const float> memory_bounds;  // indexed like Scenario::kernels
  std::string_view code_object;          // for hipModuleLoadData
  Bytes buffer_size;                     // of the buffer that kernels read; a power of two
};

struct GpuActivityEntry {
  enum class Kind : uint32_t {
    kUnwritten,
    kKernels,          // `count` kernels of duration `time` ran between `from` and `to`
    kCuVisited,        // the probe kernel ran on the CU with id `count`
    kAllocated,        // `count` bytes, at time `to`
    kFreed,            // `count` bytes, at time `to`
    kUntrackedMemory,  // an allocation whose size or lifetime only the runtime knows
    kBufferReduced,    // free memory allowed a buffer of only `count` bytes
  };
  Kind kind = Kind::kUnwritten;
  uint32_t gpu = 0;
  uint64_t count = 0;
  Instant from;
  Instant to;
  Duration time{};
  int32_t kernel = 0;   // index into Scenario::kernels
  uint32_t stream = 0;  // numbered in order of first use
};

// The harness's end of the log. Holds one file descriptor and no mapping.
class GpuActivityLogFile {
 public:
  // Throws std::system_error.
  explicit GpuActivityLogFile(const KernelConfig& kernel_config);

  // Pass this to the program as kActivityLogFd. It is close-on-exec and remains owned by this
  // object.
  int fd() const { return file_.get(); }

  // Returns the fully written entries in order, or nullopt if the log overflowed.
  std::optional<std::vector<GpuActivityEntry>> ReadEntries() const;

 private:
  os::Fd file_;
  size_t entries_offset_;
};

// The workload program's end of the log.
class GpuActivityLog {
 public:
  // Returns nullopt if `fd` is not a GpuActivityLogFile.
  static std::optional<GpuActivityLog> Open(int fd);

  const KernelConfig& kernel_config() const { return kernel_config_; }

  // Safe in any thread or forked child. Makes no system call.
  void Append(const GpuActivityEntry& entry) const;

 private:
  os::Mapping mapping_;
  KernelConfig kernel_config_;
  GpuActivityEntry* entries_ = nullptr;
};

}  // namespace quotarig::workload
