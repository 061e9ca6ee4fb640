#include "harness/backend/native/activity_logs.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "harness/backend/native/gpu_query.h"
#include "harness/backend/native/kernel_cache.h"
#include "harness/scenario/model/for_each_step.h"

namespace quotarig::backend {
namespace {

using workload::GpuActivityEntry;
using workload::KernelCalibration;
using LaunchRequests = std::vector<workload::LaunchRequest>;

void AppendKernelLaunches(const scenario::LaunchList& list, LaunchRequests& launches) {
  for (const scenario::LaunchList::Entry& line : list.entries) {
    if (line.kind == scenario::LaunchList::Entry::Kind::kKernel)
      launches.push_back(workload::ToLaunchRequest(line));
  }
}

LaunchRequests ListLaunches(const scenario::Scenario& scenario) {
  LaunchRequests launches;
  ForEachStep(scenario, [&](const scenario::Step& step) {
    if (const auto* launch = std::get_if<scenario::Launch>(&step.action)) {
      launches.push_back(workload::ToLaunchRequest(*launch));
    }
    if (const auto* list = std::get_if<scenario::LaunchList>(&step.action))
      AppendKernelLaunches(*list, launches);
  });
  return launches;
}

void AddCusWithId(uint64_t cu_id, const PhysicalGpu& physical_gpu, CuMask& cus) {
  const auto first = physical_gpu.measured.first_cu_by_id.find(cu_id);
  if (first == physical_gpu.measured.first_cu_by_id.end()) return;
  for (int i = 0; i < physical_gpu.cus_per_wgp; ++i) cus.Set(first->second + i);
}

// The workload process can write anything to its log, so entries are untrusted.
bool IsValidEntry(const GpuActivityEntry& entry, size_t gpu_count) {
  constexpr uint64_t kMaxBatchSize = 1 << 24;
  if (entry.gpu >= gpu_count || entry.from < kStartTime || entry.to < entry.from) return false;
  return entry.kind != GpuActivityEntry::Kind::kKernels || entry.count <= kMaxBatchSize;
}

}  // namespace

struct ActivityLogs::MergedActivity {
  struct MemoryChange {
    Instant time;
    run_log::ProcessId process;
    run_log::GpuId gpu;
    Bytes size;
    bool is_free;
  };

  // Only a batch's start and end are measured, so its kernels are spread evenly over that interval.
  void AddKernels(run_log::ProcessId process, run_log::GpuId gpu, const GpuActivityEntry& entry,
                  Instant end) {
    const auto count = static_cast<int64_t>(entry.count);
    const Duration span = entry.to - entry.from;
    const auto boundary_time = [&](int64_t i) {
      return entry.from + span / count * i + span % count * i / count;
    };
    for (int64_t i = 0; i < count && boundary_time(i + 1) <= end; ++i) {
      kernels.push_back({process, gpu, boundary_time(i), boundary_time(i + 1), entry.time,
                         static_cast<uint32_t>(entry.kernel), entry.stream});
    }
  }

  std::vector<run_log::KernelExecution> kernels;
  std::vector<MemoryChange> changes;
  std::map<std::pair<run_log::ProcessId, run_log::GpuId>, CuMask> cus;
};

ActivityLogs::ActivityLogs(const scenario::Scenario& scenario, const Settings& settings,
                           std::vector<const PhysicalGpu*> assigned_gpus)
    : scenario_(scenario),
      settings_(settings),
      assigned_gpus_(std::move(assigned_gpus)),
      usage_(GetRetentionPolicy(scenario, settings)) {
  for (const scenario::Kernel& kernel : scenario.kernels) {
    memory_bounds_.push_back(static_cast<float>(kernel.memory_bound));
    usage_.AddKernelName(kernel.name);
  }
  usage_.SetKernelSink(settings.kernel_sink);
  CalibrateKernels();
}

void ActivityLogs::CalibrateKernels() {
  const NativeRuntime& runtime = *settings_.native_runtime;
  const LaunchRequests launches = ListLaunches(scenario_);
  std::vector<GpuQuery> queries;
  for (const PhysicalGpu* gpu : assigned_gpus_) {
    std::set<workload::LaunchShape> missing;
    for (const workload::LaunchRequest& launch : launches) {
      missing.insert(
          ComputeLaunchShape(launch, memory_bounds_[launch.kernel], GetGridPolicy(runtime, *gpu)));
    }
    for (const KernelCalibration& cached :
         calibrations_.emplace_back(KernelCache(runtime, *gpu).LoadCalibrations())) {
      missing.erase(cached.shape);
    }
    if (!missing.empty()) queries.push_back({gpu, {missing.begin(), missing.end()}});
  }
  const std::vector<std::string> responses =
      RunGpuQueries(settings_.installation, runtime, "size", queries);
  for (size_t i = 0; i < queries.size(); ++i) {
    const auto& [gpu, shapes] = queries[i];
    std::vector<KernelCalibration>& calibrations =
        calibrations_[std::ranges::find(assigned_gpus_, gpu) - assigned_gpus_.begin()];
    std::ranges::copy(DeserializeArray<KernelCalibration>(responses[i], shapes.size()),
                      std::back_inserter(calibrations));
    std::ranges::sort(calibrations, {}, &KernelCalibration::shape);
    KernelCache(runtime, *gpu).StoreCalibrations(calibrations);
  }
  if (!assigned_gpus_.empty()) WarnAboutShortKernels(launches);
}

void ActivityLogs::WarnAboutShortKernels(std::span<const workload::LaunchRequest> launches) {
  constexpr Duration kOverheadTolerance = std::chrono::microseconds(5);
  const workload::GridPolicy grid_policy =
      GetGridPolicy(*settings_.native_runtime, *assigned_gpus_.front());
  for (const workload::LaunchRequest& launch : launches) {
    const workload::LaunchShape shape =
        ComputeLaunchShape(launch, memory_bounds_[launch.kernel], grid_policy);
    const KernelCalibration& calibration =
        *std::ranges::lower_bound(calibrations_.front(), shape, {}, &KernelCalibration::shape);
    if (calibration.overhead < launch.time + kOverheadTolerance) continue;
    usage_.RecordWarning(
        fmt::format("the kernel {} takes longer than its `time` even with no work to do",
                    scenario_.kernels[launch.kernel].name));
  }
}

int ActivityLogs::CreateLog(run_log::ProcessId process, std::span<const int> gpus) {
  std::vector<int> gpu_order(gpus.begin(), gpus.end());
  for (int gpu = 0; gpu < std::ssize(assigned_gpus_); ++gpu) {
    if (std::ranges::count(gpus, gpu) == 0) gpu_order.push_back(gpu);
  }
  std::vector<workload::GpuKernelConfig> log_gpus;
  std::vector<KernelCalibration> calibrations;
  for (const int gpu : gpu_order) {
    log_gpus.push_back({assigned_gpus_[gpu]->unique_id,
                        GetGridPolicy(*settings_.native_runtime, *assigned_gpus_[gpu]),
                        static_cast<uint32_t>(calibrations.size()),
                        static_cast<uint32_t>(calibrations_[gpu].size())});
    calibrations.insert(calibrations.end(), calibrations_[gpu].begin(), calibrations_[gpu].end());
  }
  // HAMi allocates GPUs of a single model to a container.
  const std::string_view code =
      gpu_order.empty() ? std::string_view() : assigned_gpus_[gpu_order.front()]->code;
  workload::GpuActivityLogFile file(
      {log_gpus, calibrations, memory_bounds_, code, settings_.native_runtime->buffer_size});
  return process_logs_.insert_or_assign(process, ProcessLog{std::move(file), std::move(gpu_order)})
      .first->second.file.fd();
}

void ActivityLogs::ReadProcessLog(run_log::ProcessId id, run_log::Process& process,
                                  MergedActivity& activity) {
  using enum GpuActivityEntry::Kind;
  const ProcessLog& process_log = process_logs_.at(id);
  const std::optional<std::vector<GpuActivityEntry>> entries = process_log.file.ReadEntries();
  if (!entries) {
    process.missing_data = {true, true, true};
    return;
  }
  const Instant end = process.ended.value_or(kInfiniteTime);
  std::map<run_log::GpuId, Bytes> allocated;
  for (const GpuActivityEntry& entry : *entries) {
    if (!IsValidEntry(entry, process_log.gpus.size())) continue;
    const run_log::GpuId gpu{0, process_log.gpus[entry.gpu]};
    const PhysicalGpu& physical_gpu = *assigned_gpus_[gpu.gpu];
    const Bytes size(entry.count);
    if (entry.kind == kKernels) {
      activity.AddKernels(id, gpu, entry, end);
      if (physical_gpu.measured.first_cu_by_id.empty()) process.missing_data.cus = true;
    } else if (entry.kind == kCuVisited) {
      AddCusWithId(entry.count, physical_gpu, activity.cus[{id, gpu}]);
    } else if (entry.to <= end &&
               (entry.kind == kAllocated || (entry.kind == kFreed && size <= allocated[gpu]))) {
      allocated[gpu] = entry.kind == kFreed ? allocated[gpu] - size : allocated[gpu] + size;
      activity.changes.push_back({entry.to, id, gpu, size, entry.kind == kFreed});
    } else if (entry.kind == kUntrackedMemory) {
      process.missing_data.memory = true;
    } else if (entry.kind == kBufferReduced) {
      usage_.RecordWarning(
          fmt::format("{} could allocate a buffer of only {} MiB, so its memory-bound kernels may "
                      "have read from "
                      "a cache and run too fast",
                      process.address, size.whole_mib()));
    }
  }
  for (const auto& [gpu, size] : allocated) {
    if (size > Bytes()) activity.changes.push_back({end, id, gpu, size, true});
  }
}

void ActivityLogs::MoveResultsInto(run_log::RunLog& run_log) {
  MergedActivity activity;
  for (run_log::ProcessId id = 0; id < std::ssize(run_log.processes); ++id) {
    run_log::Process& process = run_log.processes[id];
    if (process_logs_.contains(id)) {
      ReadProcessLog(id, process, activity);
    } else if (process.started && process.pod) {
      const auto& allocations = run_log.pods[*process.pod].allocations;
      const bool has_gpu =
          std::ranges::count(allocations, process.container, &run_log::Allocation::container) > 0;
      process.missing_data = {has_gpu, has_gpu, has_gpu};
    }
  }
  std::ranges::stable_sort(activity.kernels, {}, &run_log::KernelExecution::end);
  for (const run_log::KernelExecution& run : activity.kernels) {
    UsageRecorder::ProcessUsage& process_usage = usage_.GetProcessUsage(run.process, run.gpu);
    process_usage.gpu_usage.cus = activity.cus[{run.process, run.gpu}];
    usage_.RecordKernel(process_usage, run);
  }
  std::ranges::stable_sort(activity.changes, {}, &MergedActivity::MemoryChange::time);
  for (const auto& [time, process, gpu, size, is_free] : activity.changes) {
    is_free ? usage_.RecordFree(time, process, gpu, size)
            : usage_.RecordAllocation(time, process, gpu, size);
  }
  usage_.MoveResultsInto(run_log);
}

}  // namespace quotarig::backend
