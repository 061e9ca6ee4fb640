// The only file that includes HIP-CPU.
#include <hip/hip_runtime.h>

#include "harness/backend/cpu/device/kernels.h"

// HIP-CPU's definition asks GCC for a SIMD clone, which a function with a struct parameter cannot
// have.
#undef __global__
#define __global__ [[gnu::flatten]]
#include "harness/workload/protocol/kernels.hip"

namespace quotarig::cpu {

// HIP-CPU's worker thread spins while idle, which would take the core from other pods. It starts
// when HIP-CPU creates its first stream, so the stream is constructed and drained here instead.
void RunKernel(Kernel kernel, uint32_t workgroups, const void* arguments) {
  thread_local std::remove_pointer_t<hipStream_t> stream;
  const dim3 grid(workgroups);
  const dim3 lanes(abi::kThreadsPerWorkgroup);
  if (kernel == Kernel::kWork) {
    hipLaunchKernelGGL(workload::quotarig_work, grid, lanes, 0, &stream,
                       *static_cast<const abi::WorkArguments*>(arguments));
  } else {
    hipLaunchKernelGGL(workload::quotarig_probe, grid, lanes, 0, &stream,
                       *static_cast<const abi::ProbeArguments*>(arguments));
  }
  stream.apply([](auto& tasks) {
    bool unused = false;
    for (auto& task : tasks) task(unused);
    tasks.clear();
  });
}

}  // namespace quotarig::cpu
