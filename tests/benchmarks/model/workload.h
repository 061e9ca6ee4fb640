// The workload for both simulators: queues whose kernels each occupy all CUs of one GPU.
#pragma once

#include <benchmark/benchmark.h>

#include <cstdint>

namespace quotarig::sim {

inline constexpr int kQueueCount = 8;

// From 50 us for the first queue to 57 us for the last.
constexpr int GetKernelTimeUs(int queue) { return 50 + queue; }

// The small size is for instruction counts.
inline void ConfigureSizes(benchmark::internal::Benchmark* run) {
  run->ArgName("kernels_each")->Arg(200'000)->Arg(20'000);
  run->Iterations(1)->Unit(benchmark::kMillisecond);
}

// Both simulators must report the same `simulated_s`.
inline void ReportCounters(benchmark::State& state, int64_t kernel_count, double simulated_s) {
  state.SetItemsProcessed(kernel_count);
  state.counters["simulated_s"] = simulated_s;
}

}  // namespace quotarig::sim
