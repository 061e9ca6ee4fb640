// The workload program's writer for the shared log. Safe in any thread or forked child; never
// blocks or takes virtual time.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/time.h"
#include "harness/scenario/model/calls.h"
#include "harness/workload/program/call_log.h"
#include "harness/workload/protocol/shared_memory_layout.h"

namespace quotarig::workload {

// Atomically sets `word` to the greater of itself and `value`.
void AtomicStoreMax(uint64_t& word, uint64_t value);

// Logs one execution of a step. Construction increments the step's start count.
class StepLog {
 public:
  explicit StepLog(StepSlot& slot);
  // Tag for an execution that started before the process called exec.
  struct Resumed {};
  StepLog(StepSlot& slot, Resumed /*tag*/) : slot_(slot) {}

  void RecordReturnValue(scenario::ReturnKey key, uint64_t value);

  // Returns false if the step already has kMaxStatuses other statuses.
  [[nodiscard]] bool RecordStatus(int status);

  // Keeps only the step's first error `text`, truncated to kMaxErrorLength.
  void RecordError(std::string_view text);

 private:
  StepSlot& slot_;
};

// Logs the progress of one execution of a `play` step. The entry remains until Close is called.
class SequenceLog {
 public:
  explicit SequenceLog(SequenceEntry& entry) : entry_(entry) {}

  void RecordCompletion(Instant now);
  void Close();

 private:
  SequenceEntry& entry_;
};

// A view of the per-process shared memory file.
class ProcessLog {
 public:
  ProcessLog(void* file, size_t slot_count, CallClock clock);

  StepLog BeginStep(int slot) const { return StepLog(slots_[slot]); }
  StepLog ResumeStep(int slot) const { return {slots_[slot], StepLog::Resumed()}; }

  // Returns false once kMaxRequests have been added.
  [[nodiscard]] bool AddRequest(int sequence, Instant arrived, Instant completed) const;

  // Throws std::runtime_error if kMaxActiveSequences are open.
  SequenceLog OpenSequenceLog(int slot, Instant start, uint64_t seed) const;

  // Throws std::runtime_error if kMaxThreads are open.
  CallLog OpenCallLog() const;
  // Frees the entries that the process `pid` left open when it exited or called exec.
  void CloseCallLogs(int pid) const;

 private:
  ProcessMemoryHeader* header_;
  StepSlot* slots_;
  RequestEntry* requests_;
  SequenceEntry* sequences_;
  ThreadEntry* threads_;
  CallClock clock_;
};

}  // namespace quotarig::workload
