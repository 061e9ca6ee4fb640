// Runs real processes in virtual time, one thread at a time. docs/design/virtual-time.md has the
// design.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/backend/host/blocked_thread.h"
#include "harness/backend/sim/supervisor/container_delegate.h"
#include "harness/scenario/model/event.h"
#include "sim/engine.h"

namespace quotarig::supervisor {

struct Options {
  uint64_t seed = 0;
  Duration cpu_budget{};  // see SpinDetector
  // Tracees share the harness's standard streams and terminal, so they may block on external input.
  bool has_external_io = false;
  std::string interposer{};           // path, for faults at an instruction
  Duration sleep_overshoot{};         // mean wakeup latency
  Instant* published_time = nullptr;  // if set, receives the virtual time before a thread runs
};

// Why Run returned.
struct StopReason {
  enum class Kind {
    kDeadline,
    kHostEvent,      // the PollCallback returned true
    kTick,           // the real-time ticker fired
    kDeadlock,       // no thread can run and no event is pending
    kSpin,           // `process` has used up its CPU budget
    kProtocolError,  // `process` violated the device protocol; see `detail`
  };
  Kind kind;
  std::optional<run_log::ProcessId> process{};
  std::string detail{};
};

using ContainerDelegates = std::vector<const ContainerDelegate*>;

// At most one per process, which must be single-threaded and have no other children.
class Supervisor {
 public:
  // Called whenever tracees may have written output or exited. Does the pending I/O, calls
  // MarkMaybeWoken for the containers that it may have unblocked, and returns true if Run should
  // return.
  using PollCallback = std::function<bool()>;

  Supervisor(sim::Engine& engine, const Options& options, PollCallback poll_callback);
  ~Supervisor();

  // For a container's PID 1: call Attach in the parent before the child proceeds, and PrepareChild
  // in the child just before exec. `delegate` must stay valid until KillContainer. Both throw
  // std::system_error.
  void Attach(pid_t init, ContainerDelegate& delegate);
  static void PrepareChild();

  // Returns when all of the container's processes have been reaped.
  void KillContainer(const ContainerDelegate& delegate);

  // Call MarkMaybeWoken after harness I/O that may unblock a thread in the container.
  enum class WakeCause { kInitRequest, kOutputRead };
  void MarkMaybeWoken(const ContainerDelegate& delegate, WakeCause cause);
  void OnExternalSignal();

  // Arms an event for which needs_tracer() holds; see Backend::ArmFault. CollectResults adds the
  // outcomes.
  void ArmFault(size_t event_index, const scenario::Event& event, run_log::ProcessId process);
  void CollectResults(run_log::RunLog& run_log) const;

  // Runs tracees until `deadline` or another StopReason. Does not reach `deadline` while a thread
  // of a `terminating` container is spinning, since stopping the container would hide the spin.
  StopReason Run(Instant deadline, const ContainerDelegates& terminating);

  // Returns nothing until the tracer is quiescent.
  std::vector<backend::BlockedThread> ListBlockedThreads() const;
  std::vector<std::string> ListNondeterminismSources() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace quotarig::supervisor
