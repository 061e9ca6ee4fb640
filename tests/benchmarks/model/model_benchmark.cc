#include <deque>

#include "harness/scenario/schema/profiles.h"
#include "sim/queue.h"
#include "workload.h"

namespace quotarig::sim {
namespace {

enum class KernelMix {
  kUniform,
  kVaried,  // each kernel differs from the one before it, so that speeds keep changing
};

// Keeps a few kernels in flight, as a program does.
class KernelSubmitter final : Queue::Listener {
 public:
  KernelSubmitter(Gpu& gpu, int queue_index, int64_t kernel_count, KernelMix mix)
      : engine_(gpu.engine()),
        queue_(gpu, *this,
               {.process = static_cast<uint32_t>(queue_index), .random = Random(queue_index)}),
        time_(std::chrono::microseconds(GetKernelTimeUs(queue_index))),
        mix_(mix),
        remaining_count_(kernel_count) {
    for (int i = 0; i < 4; ++i) LaunchKernel();
  }

  int64_t completed_count() const { return completed_count_; }

 private:
  bool IsBarrierSatisfied() override { return true; }
  void OnCommandCompleted(Instant /*start*/) override {
    ++completed_count_;
    LaunchKernel();
  }

  void LaunchKernel() {
    if (remaining_count_ == 0) return;
    --remaining_count_;
    const double memory_bound =
        mix_ == KernelMix::kVaried ? static_cast<double>(remaining_count_ % 5) / 4 : 0;
    queue_.Push({engine_.now(), Kernel{time_, memory_bound}});
  }

  Engine& engine_;
  Queue queue_;
  Duration time_;
  KernelMix mix_;
  int64_t remaining_count_;
  int64_t completed_count_ = 0;
};

// The total kernel count is independent of `gpu_count`.
void RunModel(benchmark::State& state, int gpu_count, KernelMix mix) {
  Engine engine;
  std::deque<Gpu> gpus;
  std::deque<KernelSubmitter> submitters;
  for (int i = 0; i < gpu_count; ++i) {
    Gpu& gpu = gpus.emplace_back(engine, *scenario::GetBundledProfile("mi300x"));
    for (int queue = 0; queue < kQueueCount; ++queue) {
      submitters.emplace_back(gpu, queue, state.range(0) / gpu_count, mix);
    }
  }
  while (state.KeepRunning()) {
    while (engine.next_deadline() != kInfiniteTime) engine.Step();
  }
  int64_t kernel_count = 0;
  for (const KernelSubmitter& submitter : submitters) kernel_count += submitter.completed_count();
  ReportCounters(state, kernel_count, ToSeconds(engine.now()));
}

BENCHMARK_CAPTURE(RunModel, one_gpu, 1, KernelMix::kUniform)->Apply(ConfigureSizes);
BENCHMARK_CAPTURE(RunModel, eight_gpus, 8, KernelMix::kUniform)->Apply(ConfigureSizes);
BENCHMARK_CAPTURE(RunModel, hundred_gpus, 100, KernelMix::kUniform)->Apply(ConfigureSizes);
BENCHMARK_CAPTURE(RunModel, varied_kernels, 1, KernelMix::kVaried)->Apply(ConfigureSizes);

}  // namespace
}  // namespace quotarig::sim
