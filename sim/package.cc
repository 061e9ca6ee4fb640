#include "sim/package.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/check.h"

namespace quotarig::sim {

Package::Package(Engine& engine, std::shared_ptr<RateCache> rate_cache)
    : engine_(engine),
      rate_cache_(std::move(rate_cache)),
      profile_(rate_cache_->profile()),
      partitions_(profile_.partition_count,
                  {{profile_.sensor_period, 0}, {profile_.sensor_period, 0}}),
      watts_(profile_.sensor_period, profile_.idle_watts),
      to_host_(engine),
      from_host_(engine),
      timer_(engine, [this] { CompleteDueKernels(); }) {}

void Package::StartKernel(CompletionListener& listener, const Kernel& kernel,
                          const Placement& placement) {
  const size_t index = FindKernelIndex(listener);
  if (index == running_.size()) running_.push_back({&listener});
  RunningKernel& running = running_[index];
  if (std::exchange(running.has_ended, false)) --ended_count_;
  running.remaining_ns =
      kernel.time == Duration::max() ? HUGE_VAL : static_cast<double>(kernel.time.count());
  running.last_update_time = engine_.now();

  const RateCache::KernelClassPtr& kernel_class = rate_cache_->GetKernelClass(kernel, placement);
  if (kernel_class != running.kernel_class) {
    if (running.kernel_class) running_set_.Remove(*running.kernel_class);
    running_set_.Add(*kernel_class);
    running.kernel_class = kernel_class;
    running.speed = 0;
    running.end_time = kInfiniteTime;
    running_set_changed_ = true;
  } else if (running.speed > 0) {
    SetSpeed(running, running.speed, running.last_update_time);
  }
  if (completing_index_ == kNoIndex) Reschedule();
}

Duration Package::StopKernel(CompletionListener& listener) {
  const size_t index = FindKernelIndex(listener);
  QR_CHECK(index < running_.size());
  RunningKernel& running = running_[index];
  if (running.speed > 0) SetSpeed(running, running.speed, engine_.now());
  MarkEnded(running);
  const Duration remaining = RoundToDuration(running.remaining_ns);
  if (completing_index_ == kNoIndex) Reschedule();
  return remaining;
}

void Package::LimitClock(int partition, int mhz) {
  partitions_[partition].clock_limit =
      std::min(1.0, static_cast<double>(std::max(mhz, 1)) / profile_.clock_mhz);
  running_set_.LimitClock(std::ranges::min(partitions_, {}, &Partition::clock_limit).clock_limit);
  running_set_changed_ = true;
  if (completing_index_ == kNoIndex) Reschedule();
}

SensorReadings Package::ReadSensors(int partition) {
  const Instant now = engine_.now();
  Partition& state = partitions_[partition];
  return {state.busy.GetMean(now),           state.memory_busy.GetMean(now),
          clock_ * profile_.clock_mhz,       watts_.GetMean(now),
          watts_.GetIntegral(now),           state.busy.GetIntegral(now),
          state.memory_busy.GetIntegral(now)};
}

size_t Package::FindKernelIndex(const CompletionListener& listener) const {
  if (completing_index_ != kNoIndex && running_[completing_index_].listener == &listener)
    return completing_index_;
  return std::ranges::find(running_, &listener, &RunningKernel::listener) - running_.begin();
}

inline void Package::SetSpeed(RunningKernel& kernel, double speed, Instant now) {
  kernel.remaining_ns -=
      static_cast<double>((now - kernel.last_update_time).count()) * kernel.speed;
  kernel.last_update_time = now;
  kernel.speed = speed;
  kernel.end_time = SaturatingAdd(now, RoundToDuration(kernel.remaining_ns / speed));
}

void Package::MarkEnded(RunningKernel& kernel) {
  if (!std::exchange(kernel.has_ended, true)) ++ended_count_;
}

void Package::Reschedule() {
  if (std::exchange(ended_count_, 0) > 0) {
    for (const RunningKernel& kernel : running_) {
      if (kernel.has_ended) running_set_.Remove(*kernel.kernel_class);
    }
    std::erase_if(running_, [](const RunningKernel& kernel) { return kernel.has_ended; });
    running_set_changed_ = true;
  }
  if (std::exchange(running_set_changed_, false)) UpdateRates();

  // Branchless, because which kernel ends first is unpredictable.
  Instant first = kInfiniteTime;
  Instant second = kInfiniteTime;
  size_t earliest_index = 0;
  size_t index = 0;
  for (const RunningKernel& kernel : running_) {
    const Instant end_time = kernel.end_time;
    earliest_index += (index++ - earliest_index) * static_cast<size_t>(end_time < first);
    second = std::min(second, std::max(first, end_time));
    first = std::min(first, end_time);
  }
  earliest_index_ = earliest_index;
  second_end_time_ = second;
  timer_.Set(first);
}

void Package::UpdateRates() {
  const RateCache::PackageLoad& package_load = rate_cache_->UpdateRates(running_set_, [this] {
    std::vector<RateCache::KernelClassPtr> kernel_classes;
    kernel_classes.reserve(running_.size());
    for (const RunningKernel& kernel : running_) kernel_classes.push_back(kernel.kernel_class);
    return kernel_classes;
  });
  const Instant now = engine_.now();
  for (RunningKernel& kernel : running_) {
    if (kernel.kernel_class->speed() != kernel.speed)
      SetSpeed(kernel, kernel.kernel_class->speed(), now);
  }
  for (int partition = 0; partition < profile_.partition_count; ++partition) {
    partitions_[partition].busy.Set(now, package_load.partitions[partition].busy);
    partitions_[partition].memory_busy.Set(now, package_load.partitions[partition].bandwidth);
  }
  clock_ = package_load.clock;
  watts_.Set(now, package_load.watts);
}

// Iterates by index, because OnWorkCompleted may append to running_.
void Package::CompleteDueKernels() {
  const Instant now = engine_.now();
  const size_t last = second_end_time_ > now ? earliest_index_ : running_.size() - 1;
  for (completing_index_ = earliest_index_; completing_index_ <= last; ++completing_index_) {
    RunningKernel& kernel = running_[completing_index_];
    if (kernel.end_time > now || kernel.has_ended) continue;
    MarkEnded(kernel);
    kernel.listener->OnWorkCompleted();
  }
  completing_index_ = kNoIndex;
  Reschedule();
}

}  // namespace quotarig::sim
