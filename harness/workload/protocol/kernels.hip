// The kernels that the workload program launches on devices that execute code. HIP-CPU compiles
// this source, and quotarig embeds it for hipRTC, so it can include no other header.
#include "abi/work_kernels.h"

namespace quotarig::workload {

// Each thread's part of a round.
constexpr unsigned kChainCount = 8;
constexpr unsigned kStepsPerChain =
    abi::kMultiplyAddsPerRound / abi::kThreadsPerWorkgroup / kChainCount;
constexpr unsigned kBytesPerLoad = 16;
constexpr unsigned kLoadsPerThread =
    abi::kBytesPerRound / abi::kThreadsPerWorkgroup / kBytesPerLoad;

// x * x - 1.9 stays within [-2, 2] and never converges, so the multipliers draw full power.
__device__ inline float RunComputeRounds(unsigned long long rounds) {
  float x[kChainCount];
  for (unsigned chain = 0; chain < kChainCount; ++chain) {
    x[chain] = static_cast<float>(threadIdx.x * kChainCount + chain) /
               (abi::kThreadsPerWorkgroup * kChainCount);
  }
  for (unsigned long long round = 0; round < rounds; ++round) {
    for (unsigned step = 0; step < kStepsPerChain; ++step) {
      for (float& value : x) value = value * value - 1.9F;
    }
  }
  float sum = 0;
  for (const float value : x) sum += value;
  return sum;
}

__device__ inline unsigned RunMemoryRounds(const abi::WorkArguments& work, unsigned long long first,
                                           unsigned long long end) {
  struct alignas(kBytesPerLoad) Load {
    unsigned a, b, c, d;
  };
  unsigned bits = 0;
  for (unsigned long long round = first; round < end; ++round) {
    const unsigned position = (work.ring_start + static_cast<unsigned>(round)) & work.ring_mask;
    const Load* loads = static_cast<const Load*>(work.buffer) +
                        position * abi::kThreadsPerWorkgroup * kLoadsPerThread;
    for (unsigned i = 0; i < kLoadsPerThread; ++i) {
      const Load load = loads[i * abi::kThreadsPerWorkgroup + threadIdx.x];
      bits ^= load.a ^ load.b ^ load.c ^ load.d;
    }
  }
  return bits;
}

// Returns the total rounds of all workgroups before `workgroup`.
__device__ inline unsigned long long CountRoundsBefore(unsigned workgroup, float per_group) {
  return static_cast<unsigned long long>(static_cast<double>(workgroup) * per_group);
}

// Returns kCuIdCount on unknown hardware. Reads the same registers as HIP's __smid.
__device__ inline unsigned ReadCuId() {
#define QUOTARIG_BITS(id, first, count) \
  __builtin_amdgcn_s_getreg(((count)-1) << 11 | (first) << 6 | (id))
#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || defined(__gfx950__)
  return QUOTARIG_BITS(20, 0, 4) << abi::kXcdShift | QUOTARIG_BITS(4, 8, 7);
#elif defined(__gfx908__) || defined(__gfx90a__)
  return QUOTARIG_BITS(4, 8, 8);
#elif defined(__GFX9__)
  return QUOTARIG_BITS(4, 8, 7);
#elif defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
  return QUOTARIG_BITS(23, 18, 3) << abi::kEngineShift |
         QUOTARIG_BITS(23, 16, 1) << abi::kArrayShift | QUOTARIG_BITS(23, 10, 4);
#else
  return abi::kCuIdCount;
#endif
#undef QUOTARIG_BITS
}

extern "C" __global__ void quotarig_work(abi::WorkArguments work) {
  const unsigned group = blockIdx.x;
  const abi::Rounds per_group = work.rounds;
  const float result =
      RunComputeRounds(CountRoundsBefore(group + 1, per_group.compute) -
                       CountRoundsBefore(group, per_group.compute)) +
      static_cast<float>(RunMemoryRounds(work, CountRoundsBefore(group, per_group.memory),
                                         CountRoundsBefore(group + 1, per_group.memory)));
  if (result == work.expected_result) *work.result = result;
}

extern "C" __global__ void quotarig_probe(abi::ProbeArguments probe) {
  const unsigned mark = RunComputeRounds(abi::kProbeRounds) > 0 ? 1 : 2;
  const unsigned cu_id = ReadCuId();
  if (threadIdx.x == 0 && cu_id < abi::kCuIdCount) probe.visited[cu_id] = mark;
}

}  // namespace quotarig::workload
