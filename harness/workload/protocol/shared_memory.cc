#include "harness/workload/protocol/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>
#include <string>
#include <tuple>

#include "harness/workload/protocol/shared_memory_layout.h"
#include "harness/workload/protocol/step_program.h"

namespace quotarig::workload {
namespace {

// The size is sealed, so that no process can truncate the file while another has it mapped.
os::Fd MakeSharedFile(const char* name, size_t size) {
  os::Fd file(os::CheckSyscall(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING),
                               "create the workload's shared memory"));
  os::CheckSyscall(ftruncate(file.get(), static_cast<off_t>(size)),
                   "size the workload's shared memory");
  os::CheckSyscall(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL),
                   "seal the workload's shared memory");
  return file;
}

void WriteAt(int fd, size_t offset, std::string_view bytes) {
  os::CheckSyscall(lseek(fd, static_cast<off_t>(offset), SEEK_SET),
                   "write the workload's step program");
  if (!os::WriteAll(fd, bytes)) os::ThrowErrno("write the workload's step program");
}

// Copies instead of mapping: the data cannot change after validation, and holes stay unallocated.
template <typename Entry>
std::vector<Entry> ReadAt(int fd, size_t offset, size_t count) {
  std::vector<Entry> entries(count);
  os::CheckSyscall(pread(fd, entries.data(), count * sizeof(Entry), static_cast<off_t>(offset)),
                   "read the workload's log");
  return entries;
}

run_log::StepOutcome ToOutcome(const StepSlot& slot) {
  run_log::StepOutcome outcome{.start_count = slot.start_count};
  uint64_t unfinished = slot.start_count;
  for (const StatusCounter& counter : slot.statuses) {
    const uint64_t count = std::min(counter.count, unfinished);
    if (count == 0 || counter.key != StatusCounter::MakeKey(counter.status())) continue;
    outcome.status_counts[counter.status()] += count;
    unfinished -= count;
  }
  for (size_t key = 0; key < std::size(slot.returned); ++key) {
    const MinMax& min_max = slot.returned[key];
    const run_log::Range range{.min = ~min_max.inverted_min, .max = min_max.max};
    if (min_max.has_value == 1 && range.min <= range.max) {
      outcome.return_values[static_cast<scenario::ReturnKey>(key)] = range;
    }
  }
  if (slot.error_state == ErrorTextState::kWritten) {
    outcome.error.assign(slot.error, strnlen(slot.error, sizeof slot.error));
  }
  return outcome;
}

constexpr uint64_t kRequestBatchSize = 4096;

uint64_t ReadRequestCount(int fd) {
  return std::min(ReadAt<ProcessMemoryHeader>(fd, 0, 1)[0].requests_claimed, kMaxRequests);
}

void AddRequests(std::span<const RequestEntry> entries, size_t sequence_count,
                 std::vector<run_log::Request>& requests) {
  for (const RequestEntry& entry : entries) {
    if (entry.sequence_plus_one == 0 || entry.sequence_plus_one > sequence_count) continue;
    if (entry.arrived < kStartTime || entry.completed < entry.arrived) continue;
    requests.push_back({.sequence = static_cast<int>(entry.sequence_plus_one - 1),
                        .arrived = entry.arrived,
                        .completed = entry.completed});
  }
}

void AddUnfinishedSequences(int fd, const std::vector<int>& step_ids,
                            std::map<int, run_log::StepOutcome>& steps) {
  const uint64_t count =
      std::min(ReadAt<ProcessMemoryHeader>(fd, 0, 1)[0].sequence_entries_used, kMaxActiveSequences);
  uint64_t request_budget = kMaxRequests;  // bounds the work of replaying their arrivals
  for (const auto& entry : ReadAt<SequenceEntry>(fd, GetSequencesOffset(step_ids.size()), count)) {
    if (entry.slot_plus_one == 0 || entry.slot_plus_one > step_ids.size()) continue;
    if (entry.start < kStartTime || entry.last_completion < entry.start) continue;
    const auto step = steps.find(step_ids[entry.slot_plus_one - 1]);
    if (step == steps.end() || entry.completed_count > request_budget) continue;
    request_budget -= entry.completed_count;
    step->second.unfinished_sequences.push_back(
        {entry.start, entry.seed, entry.completed_count, entry.last_completion});
  }
}

void AddPendingCalls(int fd, const std::vector<int>& step_ids,
                     std::map<int, run_log::StepOutcome>& steps) {
  const ProcessMemoryHeader header = ReadAt<ProcessMemoryHeader>(fd, 0, 1)[0];
  const auto threads = ReadAt<ThreadEntry>(fd, GetThreadsOffset(step_ids.size()),
                                           std::min(header.thread_entries_used, kMaxThreads));
  Instant latest_call_start;
  for (const ThreadEntry& entry : threads) {
    latest_call_start = std::max(latest_call_start, entry.call_start);
  }
  for (const ThreadEntry& entry : threads) {
    if (entry.is_in_call != 1 || entry.slot >= step_ids.size() || entry.call_start < kStartTime)
      continue;
    const auto step = steps.find(step_ids[entry.slot]);
    if (step == steps.end()) continue;
    std::string function(entry.function, strnlen(entry.function, sizeof entry.function));
    const uint64_t max_ns =
        header.max_call_ns[static_cast<size_t>(run_log::GetWaitScope(function))];
    step->second.pending_calls.push_back(
        {.function = std::move(function),
         .start = entry.call_start,
         .max_completed_time = Duration(std::min<uint64_t>(max_ns, INT64_MAX / 2)),
         .latest_call_start = latest_call_start});
  }
}

}  // namespace

RunSharedMemory::RunSharedMemory(const scenario::Scenario& scenario, uint64_t seed,
                                 Duration monotonic_origin, run_log::RetentionPolicy retention)
    : scenario_(&scenario),
      seed_(seed),
      monotonic_origin_(monotonic_origin),
      retention_(std::move(retention)),
      file_(MakeSharedFile("quotarig-stage", GetRunMemorySize(scenario.barriers.size()))),
      clock_mapping_(file_.get(), kBarriersOffset) {}

ClockState& RunSharedMemory::GetClockState() const {
  return *reinterpret_cast<ClockState*>(static_cast<char*>(clock_mapping_.data()) + kClockOffset);
}

Instant* RunSharedMemory::EnableVirtualClock() const {
  GetClockState().is_virtual = 1;
  return &GetClockState().virtual_time;
}

ProcessSharedMemory::ProcessSharedMemory(const RunSharedMemory& run_memory,
                                         const scenario::Steps& steps, uint64_t random_stream)
    : run_memory_fd_(run_memory.file_.get()),
      clock_(&run_memory.GetClockState()),
      sequence_count_(run_memory.scenario_->sequences.size()),
      retention_(&run_memory.retention_) {
  StepProgram program = BuildStepProgram(*run_memory.scenario_, steps);
  program.seed = run_memory.seed_;
  program.random_stream = random_stream;
  program.monotonic_origin = run_memory.monotonic_origin_;
  const std::string encoded = EncodeProgram(program);
  step_ids_ = std::move(program.step_ids);

  const ProcessMemoryHeader header{
      .magic = kProcessMemoryMagic,
      .slot_count = step_ids_.size(),
      .program_size = encoded.size(),
      .marks_calls =
          std::ranges::any_of(run_memory.scenario_->events,
                              [](const scenario::Event& event) { return event.instruction != 0; })};
  file_ =
      MakeSharedFile("quotarig-script", GetProgramOffset(header.slot_count) + header.program_size);
  WriteAt(file_.get(), 0, {reinterpret_cast<const char*>(&header), sizeof header});
  WriteAt(file_.get(), GetProgramOffset(header.slot_count), encoded);
}

void ProcessSharedMemory::CompactRequests() {
  if (retention_->keeps_all()) return;
  const auto get_offset = [this](uint64_t entry) {
    return static_cast<off_t>(GetRequestsOffset(step_ids_.size()) + entry * sizeof(RequestEntry));
  };
  // Stay a full batch behind the writers, so that no entry changes while it is read.
  const uint64_t claimed = ReadRequestCount(file_.get());
  while (compacted_count_ + 2 * kRequestBatchSize <= claimed) {
    const auto entries =
        ReadAt<RequestEntry>(file_.get(), get_offset(compacted_count_), kRequestBatchSize);
    if (std::ranges::count(entries, 0U, &RequestEntry::sequence_plus_one) > 0) return;
    AddRequests(entries, sequence_count_, requests_);
    compaction_.CompactIfNeeded(*retention_, requests_);
    compacted_count_ += kRequestBatchSize;
    // Punch from entry 0 each time, because only whole pages are released.
    fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, get_offset(0),
              get_offset(compacted_count_) - get_offset(0));
  }
}

void ProcessSharedMemory::CollectResults(run_log::Process& process) const {
  process.steps.clear();
  const std::vector<StepSlot> slots =
      ReadAt<StepSlot>(file_.get(), sizeof(ProcessMemoryHeader), step_ids_.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].start_count > 0) process.steps[step_ids_[i]] = ToOutcome(slots[i]);
  }
  AddUnfinishedSequences(file_.get(), step_ids_, process.steps);
  AddPendingCalls(file_.get(), step_ids_, process.steps);
  process.uses_virtual_clock = clock_->is_virtual != 0;

  process.requests = requests_;
  const uint64_t claimed = ReadRequestCount(file_.get());
  for (uint64_t first = compacted_count_; first < claimed; first += kRequestBatchSize) {
    const size_t offset = GetRequestsOffset(slots.size()) + first * sizeof(RequestEntry);
    AddRequests(
        ReadAt<RequestEntry>(file_.get(), offset, std::min(kRequestBatchSize, claimed - first)),
        sequence_count_, process.requests);
  }
  retention_->Compact(process.requests);
  std::ranges::sort(process.requests, {}, [](const run_log::Request& request) {
    return std::tuple(request.completed, request.arrived, request.sequence, request.count);
  });
}

}  // namespace quotarig::workload
