#include "harness/results/evaluation/digest.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <type_traits>

#include "harness/results/evaluation/hash.h"
#include "harness/results/run_log/retention_policy.h"

namespace quotarig::results {
namespace {

// Hashes every number as 64 bits and every list with its length, so that neither padding nor field
// boundaries can make two run logs collide.
class RunLogHasher {
 public:
  template <typename... Fields>
  void Add(const Fields&... fields) {
    (AddField(fields), ...);
  }

  std::string Finish() const { return hash_.ToHex(); }

 private:
  template <typename T>
  void AddField(const T& field) {
    if constexpr (std::ranges::range<T>) {
      Add(field.size());
      for (const auto& item : field) Add(item);
    } else {
      static_assert(std::is_integral_v<T> || std::is_enum_v<T>);
      const auto word = static_cast<uint64_t>(field);
      hash_.Add(&word, sizeof word);
    }
  }
  template <typename T>
  void AddField(const std::optional<T>& field) {
    Add(field.has_value());
    if (field) Add(*field);
  }
  template <typename Key, typename T>
  void AddField(const std::pair<Key, T>& entry) {
    Add(entry.first, entry.second);
  }

  void AddField(char byte) { Add(static_cast<unsigned char>(byte)); }
  void AddField(Duration span) { Add(span.count()); }
  void AddField(Instant time) { Add(time - kStartTime); }
  void AddField(const CuMask& mask) {
    const int count = mask.count();
    Add(count);
    for (int cu = 0, seen = 0; seen < count; ++cu) {
      if (!mask.Has(cu)) continue;
      Add(cu);
      ++seen;
    }
  }
  void AddField(run_log::GpuId id) { Add(id.node, id.gpu); }
  void AddField(const run_log::Allocation& allocation) {
    Add(allocation.container, allocation.gpu, allocation.memory_mib, allocation.cus,
        allocation.cu_mask, allocation.released);
  }
  void AddField(const run_log::SchedulingFailure& failure) { Add(failure.time, failure.reasons); }
  void AddField(const run_log::Pod& pod) {
    Add(pod.phase, pod.created, pod.started, pod.ended, pod.node, pod.scheduling_failures,
        pod.allocations);
  }
  void AddField(const run_log::Range& range) { Add(range.min, range.max); }
  void AddField(const run_log::UnfinishedSequence& sequence) {
    Add(sequence.start, sequence.completed_count, sequence.last_completion);
  }
  void AddField(const run_log::StepOutcome& step) {
    Add(step.start_count, step.status_counts, step.return_values, step.error.empty(),
        step.unfinished_sequences);
  }
  void AddField(const run_log::Request& request) {
    Add(request.sequence, request.arrived, request.completed);
  }
  // The digest must not depend on the RetentionPolicy.
  void AddField(const std::vector<run_log::Request>& requests) {
    uint64_t count = 0;
    for (const run_log::Request& request : requests) count += request.count;
    Add(count,
        std::span(requests).first(count > run_log::kMinRetainedEntries ? 0 : requests.size()));
  }
  void AddField(const std::vector<run_log::MemoryChange>& changes) {
    Add(std::span(changes).first(std::min(changes.size(), run_log::kMinRetainedEntries)));
  }
  void AddField(const run_log::GpuUsage& work) { Add(work.kernel_count, work.gpu_time, work.cus); }
  void AddField(const run_log::Process& process) {
    Add(process.pod, process.container, process.index, process.started, process.ended,
        process.termination_reason, process.code, process.interposer_loaded, process.steps,
        process.requests, process.gpu_usage);
  }
  void AddField(const run_log::MemoryChange& change) {
    Add(change.time, change.process, change.gpu, change.allocated.count());
  }
  void AddField(const run_log::HealthChange& change) {
    Add(change.time, change.gpu, change.has_no_fault);
  }
  void AddField(const run_log::RunAbort& run_abort) { Add(run_abort.kind, run_abort.process); }

  Hash hash_;
};

}  // namespace

std::string ComputeDigest(const run_log::RunLog& log) {
  RunLogHasher hasher;
  hasher.Add(log.backend, log.end, log.pods, log.processes, log.event_applied, log.health_changes,
             log.abort, log.memory_changes, log.kernels_digest, log.unsupported,
             log.untimed_kernels.size());
  return hasher.Finish();
}

}  // namespace quotarig::results
