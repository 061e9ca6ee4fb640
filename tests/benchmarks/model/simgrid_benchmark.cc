#include <simgrid/s4u.hpp>

#include "workload.h"

namespace quotarig::sim {
namespace {

namespace s4u = simgrid::s4u;

// SimGrid allows one engine per process. The GPU is a host that executes one work unit per
// microsecond.
s4u::Host* GetSimGridGpu() {
  static s4u::Host* const kHost = [] {
    static const s4u::Engine kEngine("model_benchmark");
    s4u::NetZone* zone = s4u::create_full_zone("node");
    s4u::Host* host = zone->create_host("gpu", 1e6)->seal();
    zone->seal();
    return host;
  }();
  return kHost;
}

void SimGrid(benchmark::State& state) {
  s4u::Host* gpu = GetSimGridGpu();
  const double start = s4u::Engine::get_clock();
  const int64_t kernels_per_queue = state.range(0);
  int64_t kernel_count = 0;
  for (int queue = 0; queue < kQueueCount; ++queue) {
    s4u::Actor::create("queue", gpu, [&kernel_count, kernels_per_queue, queue] {
      for (int64_t i = 0; i < kernels_per_queue; ++i, ++kernel_count)
        s4u::this_actor::execute(GetKernelTimeUs(queue));
    });
  }
  while (state.KeepRunning()) s4u::Engine::get_instance()->run();
  ReportCounters(state, kernel_count, s4u::Engine::get_clock() - start);
}

BENCHMARK(SimGrid)->Apply(ConfigureSizes);

}  // namespace
}  // namespace quotarig::sim
