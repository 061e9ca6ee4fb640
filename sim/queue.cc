#include "sim/queue.h"

#include <algorithm>
#include <utility>

namespace quotarig::sim {

Queue::Queue(Gpu& gpu, Listener& listener, const Options& options)
    : gpu_(gpu),
      listener_(listener),
      random_(options.random),
      placement_{gpu.package().GetOccupancy(CuMask::FirstN(gpu.profile().cu_count)),
                 gpu.partition()},
      timer_(gpu.engine(), [this] { OnTimer(); }) {
  if (options.uses_hardware_slot) gpu.run_list().AddMember(*this, options.process);
}

Queue::~Queue() {
  Clear();
  gpu_.run_list().RemoveMember(*this);
}

void Queue::Push(const Command& command) {
  const DeviceProfile& profile = gpu_.profile();
  Command& queued = commands_.Append();
  queued.submitted = SaturatingAdd(std::max(command.submitted, kStartTime),
                                   ApplyJitter(profile.dispatch_latency, profile.latency_jitter));
  if (const auto* kernel = std::get_if<Kernel>(&command.work)) {
    // Copied field by field, as the caller just stored them: wider loads would cause a
    // store-forwarding stall.
    Kernel& copy = queued.work.emplace<Kernel>();
    copy.time = ApplyJitter(kernel->time, profile.kernel_jitter);
    copy.memory_bound = kernel->memory_bound;
    copy.workgroups = kernel->workgroups;
    copy.watts = kernel->watts;
  } else {
    queued.work = command.work;
  }
  if (commands_.size() == 1) ScheduleDispatch();
}

void Queue::SetMask(const CuMask& mask) {
  placement_.occupancy = gpu_.package().GetOccupancy(mask);
  ScheduleDispatch();
}

bool Queue::HangKernel() {
  if (is_running_kernel()) {
    SuspendKernel();
    ScheduleDispatch();
  }
  for (size_t index = 0; index < commands_.size(); ++index) {
    if (auto* kernel = std::get_if<Kernel>(&commands_[index].work)) {
      kernel->time = Duration::max();
      return true;
    }
  }
  return false;
}

void Queue::Clear() {
  if (state_ == State::kKernel) gpu_.package().StopKernel(*this);
  if (state_ == State::kCopy) std::get<Copy>(commands_.front().work).link->AbortCopy(*this);
  timer_.Cancel();
  commands_.Clear();
  state_ = State::kWaiting;
  start_time_ = kInfiniteTime;
}

void Queue::ScheduleDispatch() {
  if (state_ == State::kWaiting && !commands_.empty()) timer_.Set(commands_.front().submitted);
}

Instant Queue::MakeTimestamp(Instant time) {
  const auto noise = static_cast<double>(gpu_.profile().timestamp_noise.count());
  last_timestamp_ = std::max(last_timestamp_, time - RoundToDuration(noise * random_.NextDouble()));
  return last_timestamp_;
}

// The distribution is uniform, with mean `time`.
inline Duration Queue::ApplyJitter(Duration time, double jitter) {
  if (jitter == 0 || time == Duration::max()) return time;
  const double factor = 1 + jitter * (2 * random_.NextDouble() - 1);
  return RoundToDuration(static_cast<double>(time.count()) * factor);
}

void Queue::OnTimer() {
  if (state_ == State::kBarrier) CompleteFirstCommand();
  if (state_ == State::kKernel) SuspendKernel();  // its time slice may have expired
  DispatchNextCommand();
}

void Queue::DispatchNextCommand() {
  if (state_ != State::kWaiting || commands_.empty()) return timer_.Cancel();
  const Instant now = gpu_.engine().now();
  const Command& first = commands_.front();
  if (first.submitted > now) return timer_.Set(first.submitted);
  if (time_slice_.end <= now) time_slice_ = gpu_.run_list().GetTimeSlice(*this, now);
  if (time_slice_.start > now) return timer_.Set(time_slice_.start);

  if (const auto* kernel = std::get_if<Kernel>(&first.work)) {
    if (placement_.occupancy->effective_cus() == 0) return timer_.Cancel();
    state_ = State::kKernel;
    gpu_.package().StartKernel(*this, *kernel, placement_);
    // A hung kernel is never preempted: it keeps its CUs and leaves no timer pending.
    timer_.Set(kernel->time == Duration::max() ? kInfiniteTime : time_slice_.end);
  } else if (const auto* copy = std::get_if<Copy>(&first.work)) {
    state_ = State::kCopy;
    copy->link->StartCopy(*this, copy->time);
    timer_.Cancel();
  } else if (listener_.IsBarrierSatisfied()) {
    state_ = State::kBarrier;
    timer_.Set(SaturatingAdd(
        now, ApplyJitter(gpu_.profile().barrier_time, gpu_.profile().latency_jitter)));
  } else {
    return timer_.Cancel();
  }
  start_time_ = std::min(start_time_, now);
}

void Queue::SuspendKernel() {
  std::get<Kernel>(commands_.front().work).time = gpu_.package().StopKernel(*this);
  state_ = State::kWaiting;
}

void Queue::CompleteFirstCommand() {
  state_ = State::kWaiting;
  commands_.PopFront();
  listener_.OnCommandCompleted(std::exchange(start_time_, kInfiniteTime));
}

void Queue::OnWorkCompleted() {
  CompleteFirstCommand();
  DispatchNextCommand();
}

void Queue::OnScheduleChanged() {
  time_slice_.end = kStartTime;
  if (is_running_kernel()) timer_.Set(gpu_.engine().now());
  ScheduleDispatch();
}

}  // namespace quotarig::sim
