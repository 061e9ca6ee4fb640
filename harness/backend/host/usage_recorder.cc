#include "harness/backend/host/usage_recorder.h"

#include <algorithm>

#include "base/random.h"
#include "sim/memoization_cache.h"

namespace quotarig::backend {

void UsageRecorder::RecordAllocation(Instant time, run_log::ProcessId process, run_log::GpuId gpu,
                                     Bytes size) {
  Retain({time, process, gpu, GetProcessUsage(process, gpu).allocated += size});
  last_was_free_ = false;
}

void UsageRecorder::RecordFree(Instant time, run_log::ProcessId process, run_log::GpuId gpu,
                               Bytes size) {
  // Coalesce the frees of an exiting process, which releases all its buffers at one instant.
  const bool can_coalesce = !memory_.empty() && last_was_free_ && memory_.back().time == time &&
                            memory_.back().process == process && memory_.back().gpu == gpu;
  if (can_coalesce) memory_.pop_back();
  Retain({time, process, gpu, GetProcessUsage(process, gpu).allocated -= size});
  last_was_free_ = true;
}

void UsageRecorder::ChargeContainer(int container, run_log::ProcessId process, run_log::GpuId gpu,
                                    Bytes size) {
  Bytes& peak = GetProcessUsage(process, gpu).trace.container_memory_peak;
  peak = std::max(peak, container_memory_[{container, gpu}] += size);
}

void UsageRecorder::Retain(const run_log::MemoryChange& change) {
  memory_.push_back(change);
  compaction_.CompactIfNeeded(retention_policy_, memory_);
  UpdateDigest(change.process, change.gpu, change.time, change.allocated.count(), UINT64_MAX);
}

void UsageRecorder::RecordKernel(ProcessUsage& process_usage,
                                 const run_log::KernelExecution& kernel) {
  run_log::GpuUsage& gpu_usage = process_usage.gpu_usage;
  ++gpu_usage.kernel_count;
  gpu_usage.gpu_time += kernel.gpu_time;
  if (retention_policy_.keeps_kernels()) Retain(process_usage, kernel);
  if (sink_) sink_(kernel);
  UpdateDigest(kernel.process, kernel.gpu, kernel.end, (kernel.start - kStartTime).count(),
               kernel.gpu_time.count());
}

void UsageRecorder::Retain(ProcessUsage& process_usage, const run_log::KernelExecution& kernel) {
  const auto is_within = [&kernel](run_log::RetentionPolicy::Interval interval) {
    return kernel.start > interval.from && kernel.end <= interval.to;
  };
  if (is_within(process_usage.aggregate_interval)) {
    run_log::KernelExecution& aggregate = kernels_[process_usage.aggregate_index];
    aggregate.start = std::min(aggregate.start, kernel.start);
    aggregate.end = kernel.end;
    aggregate.gpu_time += kernel.gpu_time;
    ++aggregate.count;
    return;
  }
  if (const auto interval = retention_policy_.GetInterval(kernel.end);
      !retention_policy_.keeps_all() && is_within(interval)) {
    process_usage.aggregate_index = kernels_.size();
    process_usage.aggregate_interval = interval;
  }
  kernels_.push_back(kernel);
}

void UsageRecorder::UpdateDigest(run_log::ProcessId process, run_log::GpuId gpu, Instant time,
                                 uint64_t first, uint64_t second) {
  uint64_t hash = sim::HashCombine(sim::HashCombine(0, process), int64_t{gpu.node} << 32 | gpu.gpu);
  hash = sim::HashCombine(
      sim::HashCombine(sim::HashCombine(hash, (time - kStartTime).count()), first), second);
  digest_ = Random(digest_ ^ hash).Next();
}

void UsageRecorder::MoveResultsInto(run_log::RunLog& run_log) {
  for (const auto& [key, process_usage] : process_usages_) {
    if (process_usage.gpu_usage.kernel_count > 0)
      run_log.processes.at(key.first).gpu_usage[key.second] = process_usage.gpu_usage;
    run_log.processes.at(key.first).device_traces[key.second] = process_usage.trace;
  }
  run_log.memory_changes = std::move(memory_);
  run_log.kernels = std::move(kernels_);
  run_log.kernel_names = std::move(kernel_names_);
  run_log.kernels_digest = digest_;
  run_log.unsupported.assign(unsupported_.begin(), unsupported_.end());
  run_log.untimed_kernels.assign(untimed_.begin(), untimed_.end());
  run_log.warnings.insert(run_log.warnings.end(), warnings_.begin(), warnings_.end());
}

void UsageRecorder::InsertMessage(std::set<std::string>& messages, std::string text) {
  constexpr size_t kMaxMessages = 1000;
  messages.insert(messages.size() < kMaxMessages ? std::move(text) : "(and more)");
}

}  // namespace quotarig::backend
