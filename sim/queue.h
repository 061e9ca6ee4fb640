// An in-order queue of commands on one GPU.
#pragma once

#include <variant>

#include "base/random.h"
#include "sim/fifo.h"
#include "sim/gpu.h"

namespace quotarig::sim {

// A transfer on a copy engine.
struct Copy {
  Link* link;
  Duration time{};  // without link contention
};

// Blocks the queue until Listener::IsBarrierSatisfied returns true, then takes the profile's
// barrier_time.
struct Barrier {};

struct Command {
  // The command can start dispatch_latency after this time, which may be in the future because
  // thread clocks run ahead of the engine.
  Instant submitted;
  std::variant<Kernel, Copy, Barrier> work;
};

class Queue final : private CompletionListener, private RunList::Member {
 public:
  // Receives callbacks for the commands in submission order. Is called only from the engine's
  // timers, and must not destroy a queue.
  class Listener {
   public:
    virtual bool IsBarrierSatisfied() = 0;
    virtual void OnCommandCompleted(Instant start) = 0;

   protected:
    ~Listener() = default;
  };

  struct Options {
    uint32_t process = 0;
    bool uses_hardware_slot = true;  // false for copy queues, which are never time-sliced
    Random random{0};                // the source of jitter
  };

  Queue(Gpu& gpu, Listener& listener, const Options& options);
  ~Queue();  // discards unfinished commands

  void Push(const Command& command);

  // Both apply to kernels that start later. If `mask` enables no CU, kernels stay queued, as on
  // real hardware.
  void SetMask(const CuMask& mask);
  void SetPriority(Priority priority) { placement_.priority = priority; }

  // The CUs on which the next kernel will run.
  const CuMask& cus() const { return placement_.occupancy->cus(); }
  bool is_running_kernel() const { return state_ == State::kKernel; }

  // Makes the first unfinished kernel run forever. Returns false if there is none.
  bool HangKernel();
  // Discards unfinished commands without notifying the listener.
  void Clear();

  // Schedules another attempt to start the first command. Call when a barrier may have become
  // satisfied.
  void ScheduleDispatch();

  // Returns the GPU timestamp for `time`: up to timestamp_noise earlier, but never before the
  // previous timestamp.
  Instant MakeTimestamp(Instant time);

 private:
  enum class State { kWaiting, kKernel, kCopy, kBarrier };

  Duration ApplyJitter(Duration time, double jitter);
  void OnTimer();
  void DispatchNextCommand();
  void SuspendKernel();
  void CompleteFirstCommand();
  void OnWorkCompleted() override;
  void OnScheduleChanged() override;

  Gpu& gpu_;
  Listener& listener_;
  Random random_;
  Placement placement_;
  RunList::TimeSlice time_slice_;
  Fifo<Command> commands_;
  State state_ = State::kWaiting;
  Instant start_time_ = kInfiniteTime;  // of the first command, even if later suspended
  Instant last_timestamp_;
  Timer timer_;
};

}  // namespace quotarig::sim
