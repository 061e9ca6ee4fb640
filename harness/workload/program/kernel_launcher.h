#pragma once

#include <atomic>
#include <string_view>
#include <vector>

#include "abi/work_kernels.h"
#include "base/bytes.h"
#include "harness/workload/program/hip_api.h"
#include "harness/workload/protocol/real_kernels.h"

namespace quotarig::workload {

// Launches a kernel whose one parameter is the `size` bytes at `arguments`. Throws HipFailure.
void LaunchFunction(const HipApi& api, hip::Function function, uint32_t workgroups,
                    uint32_t workgroup_size, hip::Stream stream, void* arguments, size_t size);

// Launches the kernels of kernels.hip. The same GPU must be current at construction and at each
// call. Failed HIP calls throw HipFailure. Resources are not freed before the process exits.
class KernelLauncher {
 public:
  // `api` and `code` must outlive this object.
  KernelLauncher(const HipApi& api, std::string_view code);

  Bytes buffer_size() const { return buffer_size_; }
  // Allocates `requested` bytes (a power of two), reduced to the largest power of two within half
  // of the free memory. Throws std::runtime_error if that is less than 1 MiB.
  void AllocateBuffer(Bytes requested);

  // Thread-safe. REQUIRES: AllocateBuffer has been called if rounds.memory > 0.
  void LaunchWork(hip::Stream stream, uint32_t workgroups, abi::Rounds rounds);

  // The next two functions synchronize `stream` and are not thread-safe.
  // Returns the sorted ids of the CUs that run kernels of `stream`. `cu_count` is the GPU's total.
  std::vector<uint32_t> ProbeCuIds(hip::Stream stream, uint32_t cu_count);
  // Returns true if the device really executes kernel code.
  bool ExecutesKernelCode(hip::Stream stream);

 private:
  const HipApi& api_;
  hip::Function work_kernel_;
  hip::Function probe_kernel_;
  void* host_block_;  // kCuIdCount words of GPU-writable host memory
  void* buffer_ = nullptr;
  Bytes buffer_size_;
  std::atomic<uint32_t> rounds_read_ = 0;
};

}  // namespace quotarig::workload
