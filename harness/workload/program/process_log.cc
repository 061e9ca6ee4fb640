#include "harness/workload/program/process_log.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <stdexcept>

namespace quotarig::workload {

void AtomicStoreMax(uint64_t& word, uint64_t value) {
  const std::atomic_ref shared(word);
  uint64_t current = shared.load();
  while (current < value && !shared.compare_exchange_weak(current, value)) {
  }
}

StepLog::StepLog(StepSlot& slot) : slot_(slot) { std::atomic_ref(slot_.start_count).fetch_add(1); }

void StepLog::RecordReturnValue(scenario::ReturnKey key, uint64_t value) {
  MinMax& min_max = slot_.returned[static_cast<size_t>(key)];
  AtomicStoreMax(min_max.inverted_min, ~value);
  AtomicStoreMax(min_max.max, value);
  std::atomic_ref(min_max.has_value).store(1);
}

bool StepLog::RecordStatus(int status) {
  const uint64_t key = StatusCounter::MakeKey(status);
  for (StatusCounter& counter : slot_.statuses) {
    uint64_t found = 0;
    if (std::atomic_ref(counter.key).compare_exchange_strong(found, key) || found == key) {
      std::atomic_ref(counter.count).fetch_add(1);
      return true;
    }
  }
  return false;
}

void StepLog::RecordError(std::string_view text) {
  const std::atomic_ref state(slot_.error_state);
  ErrorTextState expected = ErrorTextState::kEmpty;
  if (!state.compare_exchange_strong(expected, ErrorTextState::kClaimed)) return;
  text.copy(slot_.error, sizeof slot_.error);
  state.store(ErrorTextState::kWritten);
}

void SequenceLog::RecordCompletion(Instant now) {
  entry_.last_completion = now;
  std::atomic_ref(entry_.completed_count).fetch_add(1);
}

void SequenceLog::Close() {
  std::atomic_ref(entry_.slot_plus_one).store(0);
  std::atomic_ref(entry_.claimed).store(0);
}

ProcessLog::ProcessLog(void* file, size_t slot_count, CallClock clock)
    : header_(static_cast<ProcessMemoryHeader*>(file)),
      slots_(reinterpret_cast<StepSlot*>(header_ + 1)),
      requests_(reinterpret_cast<RequestEntry*>(slots_ + slot_count)),
      sequences_(reinterpret_cast<SequenceEntry*>(requests_ + kMaxRequests)),
      threads_(reinterpret_cast<ThreadEntry*>(sequences_ + kMaxActiveSequences)),
      clock_(clock) {}

bool ProcessLog::AddRequest(int sequence, Instant arrived, Instant completed) const {
  const uint64_t index = std::atomic_ref(header_->requests_claimed).fetch_add(1);
  if (index >= kMaxRequests) return false;
  RequestEntry& entry = requests_[index];
  entry.arrived = arrived;
  entry.completed = completed;
  std::atomic_ref(entry.sequence_plus_one).store(static_cast<uint64_t>(sequence) + 1);
  return true;
}

SequenceLog ProcessLog::OpenSequenceLog(int slot, Instant start, uint64_t seed) const {
  for (uint64_t index = 0; index < kMaxActiveSequences; ++index) {
    SequenceEntry& entry = sequences_[index];
    if (std::atomic_ref(entry.claimed).exchange(1) != 0) continue;
    AtomicStoreMax(header_->sequence_entries_used, index + 1);
    entry.start = entry.last_completion = start;
    entry.seed = seed;
    entry.completed_count = 0;
    std::atomic_ref(entry.slot_plus_one).store(static_cast<uint64_t>(slot) + 1);
    return SequenceLog(entry);
  }
  throw std::runtime_error("more than " + std::to_string(kMaxActiveSequences) +
                           " `play` steps are in progress in one process");
}

CallLog ProcessLog::OpenCallLog() const {
  for (uint64_t index = 0; index < kMaxThreads; ++index) {
    if (std::atomic_ref(threads_[index].claimed).exchange(1) != 0) continue;
    AtomicStoreMax(header_->thread_entries_used, index + 1);
    std::atomic_ref(threads_[index].pid).store(getpid());
    return {*header_, threads_[index], clock_};
  }
  throw std::runtime_error("more than " + std::to_string(kMaxThreads) +
                           " threads and forked children are executing steps in one process");
}

void ProcessLog::CloseCallLogs(int pid) const {
  const uint64_t count =
      std::min(std::atomic_ref(header_->thread_entries_used).load(), kMaxThreads);
  for (uint64_t index = 0; index < count; ++index) {
    ThreadEntry& entry = threads_[index];
    if (std::atomic_ref(entry.pid).load() == static_cast<uint64_t>(pid)) FreeThreadEntry(entry);
  }
}

}  // namespace quotarig::workload
