// The run log: the raw data of one run of a scenario. Metrics, checks and reports are computed from
// it and the scenario. None of it comes from the interposer's own accounting.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/cu_mask.h"
#include "base/time.h"
#include "harness/results/run_log/gpu_activity.h"
#include "harness/results/run_log/pending_call.h"
#include "harness/scenario/model/calls.h"
#include "harness/scenario/model/node.h"

namespace quotarig::run_log {

using GpuId = scenario::GpuId;

// An index into RunLog::processes: the pods' processes in scenario order, then the daemons.
using ProcessId = int;

struct Allocation {
  int container = 0;
  GpuId gpu;
  int memory_mib = 0;
  int cus = 0;
  CuMask cu_mask;
  std::optional<Instant> released;  // set for an init container, which ends before its pod
};

enum class Phase : uint8_t { kPending, kRunning, kSucceeded, kFailed, kDeleted };

struct SchedulingFailure {
  Instant time;
  std::vector<std::string> reasons;  // HAMi's names, sorted
  std::string admission_error;       // empty unless admission rejected the pod
};

struct Pod {
  // The phase at the end of the run. A pod that `duration` interrupted is still Running; one that
  // was never scheduled is Pending, even if it was deleted.
  Phase phase = Phase::kPending;
  std::optional<Instant> created;
  std::optional<Instant> started;
  std::optional<Instant> ended;  // end or deletion; unset if the run ended first
  std::optional<int> node;
  std::vector<SchedulingFailure> scheduling_failures;  // one per change of `reasons`
  std::vector<Allocation> allocations;                 // by container, then in allocation order
};

struct Range {
  uint64_t min = 0;
  uint64_t max = 0;
};

// An unfinished execution of a `play` step, with the state needed to recompute its queued requests.
struct UnfinishedSequence {
  Instant start;
  uint64_t seed = 0;             // of the arrival process
  uint64_t completed_count = 0;  // requests
  Instant last_completion;       // `start` if no request completed
};

// Aggregates all executions of one step by one process, its threads and its forked children.
struct StepOutcome {
  uint64_t start_count = 0;
  std::map<int, uint64_t> status_counts;               // by hipError_t; 0 for a non-HIP step
  std::map<scenario::ReturnKey, Range> return_values;  // of successful executions
  std::string error;                                   // a failure that no status describes
  std::vector<UnfinishedSequence> unfinished_sequences;
  std::vector<PendingCall> pending_calls;  // `exit` belongs to the last step before it
};

struct Request {
  int sequence = 0;
  Instant arrived;  // the scheduled time, even if processing began later
  Instant completed;
  uint64_t count = 1;  // requests merged into this one by RetentionPolicy
};

enum class TerminationReason : uint8_t {
  kNeverStarted,
  kCannotExecute,  // `code` is the errno
  kExited,         // `code` is the exit status
  kCrashed,        // `code` is a signal that the scenario did not send
  kKilled,         // by an [[event]]
  kStopped,        // by the pod's `stop`, the scenario's `duration`, or a RunAbort
};

struct GpuUsage {
  uint64_t kernel_count = 0;
  Duration gpu_time{};
  CuMask cus;  // the effective CUs of its queues, which may differ from their masks
};

// One process's use of one GPU. Available only for simulated GPUs.
struct DeviceSummary {
  GpuActivity activity;
  // The container's peak usage, sampled after each allocation or import by this process. Excludes
  // blocks that only other containers still reference.
  Bytes container_memory_peak;
};

// Which data of a process a backend with real GPUs could not observe.
struct MissingData {
  bool gpu_usage = false;
  bool memory = false;
  bool cus = false;
};

// A process of the scenario, including its forked descendants.
struct Process {
  std::string address;     // "pod/process", "pod/container/process" or "node/daemon"
  std::optional<int> pod;  // unset for a node's daemon
  int container = 0;       // for a daemon, its node
  int index = 0;           // in the container's processes or the node's daemons

  std::optional<Instant> started;
  std::optional<Instant> ended;
  TerminationReason termination_reason = TerminationReason::kNeverStarted;
  int code = 0;
  std::optional<bool> interposer_loaded;  // unset if no interposer was configured
  std::string output;                     // only the tail, if long; arbitrary bytes

  std::map<int, StepOutcome> steps;  // by Step::id; only steps that started
  std::vector<Request> requests;     // completed requests only
  std::map<GpuId, GpuUsage> gpu_usage;
  MissingData missing_data;
  std::map<GpuId, DeviceSummary> device_traces;
  bool uses_virtual_clock = false;  // known only for a process that executes steps
};

struct MemoryChange {
  Instant time;
  ProcessId process = 0;
  GpuId gpu;
  Bytes allocated;  // the process's total on `gpu` after the change
};

struct KernelExecution {
  ProcessId process = 0;
  GpuId gpu;
  Instant start;
  Instant end;
  Duration gpu_time{};      // its duration if alone on the whole GPU; not `end - start`
  uint32_t name_index = 0;  // into RunLog::kernel_names; unknown if out of range
  uint32_t queue = 0;       // per-process number; a forked child may reuse it
  uint64_t count = 1;       // kernels merged into this one: see RetentionPolicy
};

struct HealthChange {
  Instant time;
  GpuId gpu;
  bool has_no_fault = true;
};

// An action of a thread that other threads can observe. kSynchronizes is an atomic operation, a
// system call or a call into the runtime.
enum class InstructionEffect : uint8_t { kNone, kReads, kWrites, kSynchronizes };

// The instruction at which an event with an `instruction` key was injected into a process.
struct InjectionPoint {
  size_t event_index = 0;
  ProcessId process = 0;
  std::string code_location;  // "libc.so.6+0x8f2a0"; empty if the call had fewer instructions
  // For each instruction of the call up to that one, the effect since the previous instruction.
  std::vector<InstructionEffect> effects;
};

// Why a run was aborted.
struct RunAbort {
  enum class Kind : uint8_t { kDeadlock, kSpin, kFlood, kTimeout, kContainer, kAllocator };
  Kind kind = Kind::kDeadlock;
  std::optional<ProcessId> process;
  std::string message;  // a sentence that names the process and the cause
};

struct RunLog {
  std::string backend;
  bool real_device = false;  // the GPU was observed to execute kernel code
  uint64_t seed = 0;
  Instant end;

  std::vector<Pod> pods;                     // as in the scenario
  std::vector<Process> processes;            // all of the scenario's, started or not
  std::vector<bool> event_applied;           // for each event, whether it had an effect
  std::vector<HealthChange> health_changes;  // in order of time
  std::optional<RunAbort> abort;
  std::vector<InjectionPoint> injection_points;  // for `explore`; no check depends on them

  // Complete and sorted by time (kernels by `end`) if the RetentionPolicy keeps all entries.
  // Otherwise these and Process::requests are compacted.
  std::vector<MemoryChange> memory_changes;
  std::vector<KernelExecution> kernels;
  std::vector<std::string> kernel_names;  // retained with `kernels`; arbitrary bytes
  uint64_t kernels_digest = 0;            // of all kernels and memory changes, retained or not

  std::vector<std::string> unsupported;      // calls that the fakes do not model; sorted
  std::vector<std::string> untimed_kernels;  // no [kernel] matched them; sorted
  std::vector<std::string> warnings;
  std::vector<std::string> unrepeatable;  // sources of nondeterminism
};

}  // namespace quotarig::run_log
