// Emulates the only kernel whose output the hardware backend needs: the probe, which marks the
// hardware ID of each CU on which one of its workgroups ran.
#pragma once

#include "abi/work_kernels.h"
#include "fakes/hsa/loader/executables.h"
#include "fakes/hsa/queue/queues.h"

namespace quotarig::fake_hsa {

inline bool IsProbe(const LoadedKernel& kernel) { return kernel.name == abi::kProbeSymbol; }

// Marks every CU that the queue's mask enables. Returns false if the kernel's argument does not
// point into a block large enough for the output array.
bool EmulateProbeKernel(const DeviceQueue& queue, const LoadedKernel& kernel,
                        const void* arguments);

}  // namespace quotarig::fake_hsa
