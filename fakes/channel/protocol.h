// The protocol between the fakes in a pod's process and the device model in the harness.
//
// Each process shares one SharedState with the device. A one-way operation is an AsyncCommand: it
// is timestamped with the thread's clock and appended to SharedState::ring. An operation that
// returns a result or blocks is a Request. The device consumes all earlier commands before it
// handles a request.
//
// The device validates everything that it reads, because a pod can write anything into its
// SharedState.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "base/cu_mask.h"
#include "base/time.h"
#include "fakes/channel/gpu.h"

namespace quotarig::channel {

inline constexpr uint32_t kProtocolVersion = 4;

// Under the supervisor a request is ioctl(-1, kRequestIoctl, Request*). An unused system call
// number cannot be used: container runtimes' seccomp filters reject it before a tracer sees it. A
// null Request* means kSyncClock, and saves the supervisor one read and one write of tracee memory.
inline constexpr uint32_t kRequestIoctl = 0x51524947;
// Without the supervisor, requests go to the abstract SOCK_SEQPACKET socket that this environment
// variable names.
inline constexpr char kSocketVariable[] = "QUOTARIG_DEVICE_SOCKET";

inline constexpr uint32_t kMaxQueues = 1024;
inline constexpr uint32_t kMaxSignals = 65536;
inline constexpr uint32_t kMaxDependencies = 5;
inline constexpr uint32_t kMaxNameLength = 1023;
inline constexpr uint32_t kMaxFailingFunctions = 16;
inline constexpr uint32_t kRingSize = 2048;

// An index into SharedState::signals, allocated by the process. Index 0 means no signal.
using SignalId = uint32_t;
inline constexpr SignalId kNoSignal = 0;
// The value of slot 0 is a wakeup counter, with which a thread can wait for any number of signals.
// The device increments it after changing a signal that has `notifies_wakeup` set, and after a
// fault.
inline constexpr SignalId kWakeupSignal = 0;

// Laid out as AMD's amd_signal_t, which clients read directly.
struct alignas(64) Signal {
  int64_t kind;
  std::atomic<int64_t> value;
  uint64_t unused[2];
  Instant start;  // of the last command that this signal completed; written before `value`
  Instant end;
  uint64_t owner;                         // reserved for the process
  std::atomic<uint32_t> has_waiter;       // set by the device while it waits for a change
  std::atomic<uint32_t> notifies_wakeup;  // set by the process
};
static_assert(sizeof(Signal) == 64 && offsetof(Signal, start) == 32);

// The values of hsa_signal_condition_t.
enum class Comparison : uint32_t { kEqual, kNotEqual, kLess, kGreaterOrEqual };

// Satisfied when `(signal value & mask) <comparison> value` is true.
struct Condition {
  SignalId signal = kNoSignal;
  Comparison comparison = Comparison::kEqual;
  int64_t value = 0;
  int64_t mask = -1;

  constexpr bool IsSatisfiedBy(int64_t current) const {
    current &= mask;
    switch (comparison) {
      case Comparison::kEqual:
        return current == value;
      case Comparison::kNotEqual:
        return current != value;
      case Comparison::kLess:
        return current < value;
      case Comparison::kGreaterOrEqual:
        return current >= value;
    }
    return true;
  }
};

// Satisfied when all conditions are, or at least one if `wait_any` is nonzero. An empty list is
// always satisfied.
struct Dependencies {
  uint32_t count;
  uint32_t wait_any;
  Condition conditions[kMaxDependencies];

  bool AreSatisfied(const Signal* signals) const {
    uint32_t satisfied_count = 0;
    for (uint32_t i = 0; i < count; ++i) {
      satisfied_count += conditions[i].IsSatisfiedBy(signals[conditions[i].signal].value) ? 1 : 0;
    }
    return satisfied_count == count || (wait_any != 0 && satisfied_count > 0);
  }
};

enum class CommandKind : uint32_t { kKernel, kBarrier, kTransfer, kSignalChanged };
enum class TransferKind : uint32_t { kHostToDevice, kDeviceToHost, kWithinDevice, kPeer, kFill };

struct KernelLaunch {
  uint32_t kernel;  // the ID returned by kRegisterKernel
  uint64_t workgroups;
  uint64_t first_argument;  // the first eight bytes of its arguments, or 0
};

// The device models only the duration. The process copies the data once `transfer_done` is nonzero.
struct Transfer {
  TransferKind kind;
  uint32_t peer;  // for kPeer, the GPU other than the queue's
  Bytes size;
  // Just before it decrements `completion`, the device stores the transfer's sequence number (its
  // 1-based completion order within the process) in this signal and in SharedState::transfers_done.
  SignalId transfer_done;
};

// Kernels, barriers and transfers execute in order on their queue. When one completes, the device
// increments SharedState::commands_done[queue], writes the timestamps of `completion` and
// decrements its value.
struct AsyncCommand {
  CommandKind kind;
  uint32_t queue;
  Instant time;         // filled in by the client
  SignalId completion;  // for kSignalChanged, the signal that changed
  union {
    KernelLaunch launch;
    Dependencies dependencies;
    Transfer transfer;
  };
};

// Host CPU time of each runtime operation. The fakes add it to the calling thread's clock.
struct HostCosts {
  Duration init;
  Duration create_queue;
  Duration allocate;
  Duration free;
  Duration submit;  // a kernel or a transfer
  Duration submit_barrier;
  Duration poll;  // one read of a signal, a queue's progress or the clock
};

struct SharedState {
  // Written by the device during kAttach. `gpus` lists the container's GPUs in the driver's order,
  // excluding lost or resetting ones; requests refer to a GPU by its index in this array.
  HostCosts costs;
  NodeDescription node;
  uint32_t gpu_count;
  GpuDescription gpus[kMaxGpus];
  int64_t monotonic_origin_ns;  // CLOCK_MONOTONIC at kStartTime

  // Under the supervisor: the running thread's clock, which the thread advances itself, and the
  // time of the next event. Once `now` reaches `next_event_time`, the thread must yield before it
  // reads device state.
  Instant now;
  Instant next_event_time;
  // Also the running thread's: the time that its current polling loop has spent in clock reads and
  // in polls of unfinished GPU work, and its count of vDSO clock reads since it was resumed.
  Duration clock_poll_time;
  Duration gpu_poll_time;
  uint64_t clock_reads;

  // A GPU's first fault is latched for the lifetime of this process. Its pending and future
  // commands complete immediately without executing, and allocations on it are rejected. The device
  // stores `faults[gpu]` before it makes `any_fault` nonzero.
  std::atomic<uint32_t> any_fault;
  std::atomic<GpuFault> faults[kMaxGpus];

  // Names of the functions that must send a kGetInjectedStatus request on every call.
  std::atomic<uint32_t> failing_function_count;
  char failing_functions[kMaxFailingFunctions][64];

  std::atomic<uint64_t> write_index;
  std::atomic<uint64_t> read_index;
  std::atomic<uint64_t> transfers_done;
  std::atomic<uint64_t> commands_done[kMaxQueues];
  AsyncCommand ring[kRingSize];
  Signal signals[kMaxSignals];
};

// Each comment lists the Request fields that are read, then "->" and the Response fields that are
// written.
enum class RequestKind : uint32_t {
  kAttach,       // value: a memfd with the SharedState; address: its mapping
  kSyncClock,    // returns once all events up to the caller's clock are processed
  kWait,         // dependencies, deadline. May return spuriously
  kAllocate,     // gpu, size -> value: block ID. kRejected if VRAM is insufficient
  kFree,         // value: block ID
  kExportBlock,  // value: block ID -> value: a node-wide export ID
  // value: export ID -> value: block ID, size, gpu. kRejected if all holders have freed the block
  // or the container lacks its GPU. The block stays charged to the process that allocated it.
  kImportBlock,
  kGetFreeMemory,      // gpu -> size: VRAM that no process has allocated
  kCreateQueue,        // gpu, value: QueueKind -> value: queue ID (unmasked, commands_done 0)
  kDestroyQueue,       // value: queue ID. Discards its unfinished commands
  kSetCuMask,          // value: queue ID; mask. Applies to kernels that start later
  kSetPriority,        // value: queue ID; priority. Applies to kernels that start later
  kGetInjectedStatus,  // text: function name -> value: injected error status, or 0
  kRegisterKernel,     // text: symbol name without ".kd" -> value: kernel ID
  kReportUnsupported,  // text: a function or feature that the fakes do not model
  kReportWarning,      // text: a misuse that the real stack accepts silently
};

// Only compute queues occupy a hardware queue slot.
enum class QueueKind : uint32_t { kCompute, kCopy };
enum class Priority : int32_t { kLow = -1, kNormal, kHigh };

enum class ResponseStatus : uint32_t { kNoResponse, kOk, kRejected, kVersionMismatch };

// The only part of a Request that the device writes.
struct Response {
  ResponseStatus status = ResponseStatus::kNoResponse;
  uint64_t value = 0;
  Bytes size;
  uint32_t gpu = 0;
};

struct Request {
  uint32_t version = kProtocolVersion;
  RequestKind kind = RequestKind::kSyncClock;
  Response response;
  uint32_t gpu = 0;
  uint64_t value = 0;
  uint64_t address = 0;
  Bytes size;
  Dependencies dependencies{};
  Instant deadline = kInfiniteTime;
  CuMask mask;
  Priority priority = Priority::kNormal;
  char text[kMaxNameLength + 1] = {};
};

}  // namespace quotarig::channel
