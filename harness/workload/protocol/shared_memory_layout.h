// The layout of the two memory files that the harness shares with the workload program.
//
// The per-process file holds a ProcessMemoryHeader, one StepSlot per step, arrays of RequestEntry,
// SequenceEntry and ThreadEntry, and the encoded StepProgram. The per-run file holds an array of
// ExportEntry, a ClockState, and one BarrierState per barrier. Both are sparse, with a sealed size.
// Everything but the header and the program is initially zero.
//
// Threads and forked children write concurrently and may be killed at any instruction. So there are
// no locks, and an update of several stores is published by its last store.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.h"
#include "harness/results/run_log/pending_call.h"
#include "harness/scenario/model/calls.h"

namespace quotarig::workload {

inline constexpr int kProcessMemoryFd = 3;
inline constexpr int kRunMemoryFd = 4;

// "QRWORK", then a version to increment whenever this layout or the StepProgram encoding changes.
inline constexpr uint64_t kProcessMemoryMagic = 0x5152'574f'524b'0005;

inline constexpr size_t kMaxStatuses = 8;  // distinct statuses per step
inline constexpr size_t kMaxErrorLength = 276;
inline constexpr uint64_t kMaxRequests = 10'000'000;
inline constexpr uint64_t kMaxActiveSequences = 1 << 17;  // above max threads * max nesting depth
inline constexpr uint64_t kMaxThreads = 1 << 17;          // concurrent, including forked children
inline constexpr size_t kMaxExports = 4096;               // distinct names per scenario

struct ProcessMemoryHeader {
  uint64_t magic;
  uint64_t slot_count;
  uint64_t program_size;
  uint64_t requests_claimed;       // may exceed kMaxRequests
  uint64_t sequence_entries_used;  // high-water mark of claimed SequenceEntry indices
  uint64_t marks_calls;            // nonzero to emit kCallMarkerRequest markers
  uint64_t thread_entries_used;    // high-water mark of claimed ThreadEntry indices
  uint64_t max_call_ns[run_log::kWaitScopeCount];  // of the calls that have returned
};

struct StatusCounter {
  static constexpr uint64_t MakeKey(int status) {
    return (uint64_t{1} << 32) | static_cast<uint32_t>(status);
  }
  constexpr int status() const { return static_cast<int>(key); }

  uint64_t key;  // 0 while free
  uint64_t count;
};

// The minimum is stored inverted, so that both fields only increase from zero.
struct MinMax {
  uint64_t inverted_min;
  uint64_t max;
  uint64_t has_value;
};

enum class ErrorTextState : uint32_t { kEmpty, kClaimed, kWritten };

struct StepSlot {
  uint64_t start_count;
  StatusCounter statuses[kMaxStatuses];
  MinMax returned[scenario::kReturnKeys.size()];
  ErrorTextState error_state;
  char error[kMaxErrorLength];  // not NUL-terminated when full
};

struct RequestEntry {
  Instant arrived;
  Instant completed;
  uint64_t sequence_plus_one;
};

// A `play` step in progress. The entry is freed when the step has completed all its requests.
struct SequenceEntry {
  uint64_t claimed;
  Instant start;
  uint64_t seed;
  uint64_t completed_count;
  Instant last_completion;
  uint64_t slot_plus_one;
};

// One thread's most recent runtime call.
struct ThreadEntry {
  uint64_t claimed;
  uint64_t pid;  // 0 while free
  uint64_t is_in_call;
  uint64_t slot;  // of the thread's most recently started step
  Instant call_start;
  char function[48];
};

constexpr size_t GetRequestsOffset(size_t slot_count) {
  return sizeof(ProcessMemoryHeader) + slot_count * sizeof(StepSlot);
}
constexpr size_t GetSequencesOffset(size_t slot_count) {
  return GetRequestsOffset(slot_count) + kMaxRequests * sizeof(RequestEntry);
}
constexpr size_t GetThreadsOffset(size_t slot_count) {
  return GetSequencesOffset(slot_count) + kMaxActiveSequences * sizeof(SequenceEntry);
}
constexpr size_t GetProgramOffset(size_t slot_count) {
  return GetThreadsOffset(slot_count) + kMaxThreads * sizeof(ThreadEntry);
}

// A block exported for other processes. `key` is a hash of its name.
struct ExportEntry {
  uint64_t key;  // 0 while free
  uint64_t size;
  char handle[64];
  uint64_t written;
};

struct BarrierState {
  uint64_t arrival_count;  // cumulative; the low 32 bits are the futex word
};

// Reading a clock takes virtual time, so the harness publishes the time here for the call log.
struct ClockState {
  uint64_t is_virtual;
  Instant virtual_time;
};

inline constexpr size_t kClockOffset = kMaxExports * sizeof(ExportEntry);
inline constexpr size_t kBarriersOffset = kClockOffset + sizeof(ClockState);
constexpr size_t GetRunMemorySize(size_t barrier_count) {
  return kBarriersOffset + barrier_count * sizeof(BarrierState);
}

}  // namespace quotarig::workload
