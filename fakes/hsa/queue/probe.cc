#include "fakes/hsa/queue/probe.h"

#include "base/cu_layout.h"
#include "fakes/hsa/memory/memory.h"

namespace quotarig::fake_hsa {

bool EmulateProbeKernel(const DeviceQueue& queue, const LoadedKernel& kernel,
                        const void* arguments) {
  unsigned* const visited = kernel.ReadArguments<abi::ProbeArguments>(arguments).visited;
  const std::optional<Block> block = FindBlock(visited);
  if (!block || !block->pages().Contains(visited, abi::kCuIdCount * sizeof *visited)) return false;

  const channel::GpuDescription& gpu = queue.gpu->gpu;
  const CuLayout layout{static_cast<int>(gpu.cu_count), static_cast<int>(gpu.cus_per_wgp),
                        static_cast<int>(gpu.xcd_count),
                        static_cast<int>(gpu.shader_engine_count / gpu.xcd_count)};
  const CuMask occupied = layout.ComputeOccupiedCus(*queue.mask);
  for (int cu = 0; cu < layout.cu_count; ++cu) {
    // A queue with an empty mask runs unmasked.
    if (!occupied.empty() && !occupied.Has(cu)) continue;
    const unsigned cu_id = layout.GetXcdIndex(cu) << abi::kXcdShift |
                           layout.GetEngineIndex(cu) << abi::kEngineShift | layout.GetWgpIndex(cu);
    visited[cu_id % abi::kCuIdCount] = 1;
  }
  return true;
}

}  // namespace quotarig::fake_hsa
