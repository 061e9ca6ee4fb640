// libamd_smi's queries for a GPU's memory, sensors and processes.
#include <algorithm>

#include "fakes/smi/amd_smi/handles.h"

namespace quotarig::fake_smi::amd_smi {
namespace {

template <typename Info>
Result WritePowerInfoAs(ApiContext& context, void* out) {
  constexpr uint32_t kNotMeasured = UINT16_MAX;
  const uint32_t watts = GetWatts(context.metrics());
  const bool is_current = channel::IsMi300OrLater(context.gpu());
  Info info{.current = is_current ? watts : kNotMeasured,
            .average = is_current ? kNotMeasured : watts,
            .voltages = {kNotMeasured, kNotMeasured, kNotMeasured},
            .limit = context.gpu().power_cap_watts};
  if constexpr (requires { info.socket; }) info.socket = watts;
  return context.RequireSensors().WriteValue(static_cast<Info*>(out), info);
}

Result WritePowerInfo(ApiContext context, void* info) {
  const Layout layout = SelectLayout(context);
  if (layout == Layout::k26) return WritePowerInfoAs<amdsmi::PowerInfo26>(context, info);
  if (layout == Layout::k25) return WritePowerInfoAs<amdsmi::PowerInfo25>(context, info);
  return WritePowerInfoAs<amdsmi::PowerInfo24>(context, info);
}

Result WriteAmdSmiErrorCount(ApiContext context, rsmi::GpuBlock block, amdsmi::ErrorCount* out) {
  rsmi::ErrorCount count{};
  const Result result = WriteErrorCount(context, block, &count);
  return context.Require(result.ok(), result)
      .WriteValue(out, amdsmi::ErrorCount{count.correctable, count.uncorrectable});
}

// Names stay empty: AMD's library reads them from /proc, where a container cannot see host PIDs.
template <typename Entry>
void WriteEntries(const std::vector<channel::ProcessMetrics>& processes, void* list) {
  auto* entry = static_cast<Entry*>(list);
  for (const channel::ProcessMetrics& process : processes) {
    *entry++ = {.pid = process.host_pid,
                .bytes = process.vram.count(),
                .vram_bytes = process.vram.count(),
                .busy_cus = process.busy_cus};
  }
}

}  // namespace

Status amdsmi_get_gpu_memory_total(Processor handle, rsmi::MemoryType type, uint64_t* bytes) {
  return WriteMemoryTotal(BeginProcessorCall(__func__, handle), type, bytes);
}

Status amdsmi_get_gpu_memory_usage(Processor handle, rsmi::MemoryType type, uint64_t* bytes) {
  return WriteMemoryUsed(BeginProcessorCall(__func__, handle), type, bytes);
}

Status amdsmi_get_gpu_vram_usage(Processor handle, amdsmi::VramUsage* usage) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  return context.WriteValue(
      usage, amdsmi::VramUsage{static_cast<uint32_t>(context.gpu().vram.whole_mib()),
                               static_cast<uint32_t>(context.metrics().vram_used.whole_mib())});
}

Status amdsmi_get_gpu_memory_reserved_pages(Processor handle, uint32_t* count,
                                            rsmi::RetiredPage* pages) {
  return WriteRetiredPages(BeginProcessorCall(__func__, handle), count, pages);
}

Status amdsmi_get_gpu_bad_page_info(Processor handle, uint32_t* count, rsmi::RetiredPage* pages) {
  return WriteRetiredPages(BeginProcessorCall(__func__, handle), count, pages);
}

Status amdsmi_get_gpu_ecc_count(Processor handle, rsmi::GpuBlock block, amdsmi::ErrorCount* count) {
  return WriteAmdSmiErrorCount(BeginProcessorCall(__func__, handle), block, count);
}

Status amdsmi_get_gpu_total_ecc_count(Processor handle, amdsmi::ErrorCount* count) {
  return WriteAmdSmiErrorCount(BeginProcessorCall(__func__, handle),
                               rsmi::GpuBlock::kMemoryController, count);
}

Status amdsmi_get_gpu_ecc_enabled(Processor handle, uint64_t* blocks) {
  return WriteEccBlocks(BeginProcessorCall(__func__, handle), blocks);
}

Status amdsmi_get_gpu_ecc_status(Processor handle, rsmi::GpuBlock block, rsmi::ErrorState* state) {
  return WriteEccState(BeginProcessorCall(__func__, handle), block, state);
}

Status amdsmi_get_gpu_ras_block_features_enabled(Processor handle, rsmi::GpuBlock block,
                                                 rsmi::ErrorState* state) {
  return WriteEccState(BeginProcessorCall(__func__, handle), block, state);
}

Status amdsmi_get_gpu_activity(Processor handle, amdsmi::EngineUsage* usage) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const channel::GpuMetrics& metrics_sample = context.metrics();
  return context.RequireSensors().WriteValue(
      usage, amdsmi::EngineUsage{metrics_sample.busy_percent, metrics_sample.memory_busy_percent});
}

Status amdsmi_get_gpu_busy_percent(Processor handle, uint32_t* percent) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  return context.RequireSensors().WriteValue(percent, context.metrics().busy_percent);
}

Status amdsmi_get_utilization_count(Processor handle, void* counters, uint32_t count,
                                    uint64_t* time_ns) {
  const ApiContext context = BeginProcessorCall(__func__, handle);
  const size_t size = context.IsAtLeast({6, 3}) ? sizeof(amdsmi::ActivityCounter247)
                                                : sizeof(rsmi::ActivityCounter);
  return WriteActivityCounters(context, counters, size, count, time_ns);
}

Status amdsmi_get_gpu_metrics_info(Processor handle, void* metrics) {
  return WriteMetrics(BeginProcessorCall(__func__, handle), metrics);
}

Status amdsmi_get_clk_freq(Processor handle, rsmi::ClockType type, rsmi::Frequencies* frequencies) {
  return WriteFrequencies(BeginProcessorCall(__func__, handle), type, frequencies);
}

Status amdsmi_get_clock_info(Processor handle, rsmi::ClockType type, amdsmi::ClockInfo* info) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const std::vector<uint32_t> levels = GetClockLevels(context, type);
  return context.WriteValue(info, amdsmi::ClockInfo{levels.front(), levels.front(), levels.back()});
}

Status amdsmi_get_power_info(Processor handle, void* info) {
  return WritePowerInfo(BeginProcessorCall(__func__, handle), info);
}

Status amdsmi_get_power_info_v2(Processor handle, uint32_t sensor, void* info) {
  return WritePowerInfo(BeginProcessorCall(__func__, handle).RequireFeature(sensor == 0), info);
}

Status amdsmi_get_power_cap_info(Processor handle, uint32_t sensor, amdsmi::PowerCapInfo* info) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const uint64_t cap = GetPowerCap(context.gpu());
  return context.RequireFeature(sensor == 0)
      .WriteValue(info, amdsmi::PowerCapInfo{.cap = cap, .default_cap = cap, .max = cap});
}

Status amdsmi_get_energy_count(Processor handle, uint64_t* count, float* microjoules_per_count,
                               uint64_t* time_ns) {
  return WriteEnergy(BeginProcessorCall(__func__, handle), count, microjoules_per_count, time_ns);
}

Status amdsmi_get_gpu_fan_rpms(Processor handle, uint32_t, int64_t*) {
  return RejectFanQuery(BeginProcessorCall(__func__, handle));
}

Status amdsmi_get_gpu_fan_speed(Processor handle, uint32_t, int64_t*) {
  return RejectFanQuery(BeginProcessorCall(__func__, handle));
}

Status amdsmi_get_gpu_fan_speed_max(Processor handle, uint32_t, uint64_t*) {
  return RejectFanQuery(BeginProcessorCall(__func__, handle));
}

// A `*count` of 0 queries the size. `*count` receives the total even if `list` is too short.
Status amdsmi_get_gpu_process_list(Processor handle, uint32_t* count, void* list) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  if (!context.Require(count != nullptr, kInvalidArgument).ok()) return context.result();
  std::vector<channel::ProcessMetrics> processes = ListProcesses(context.gpu_index());
  const size_t capacity = *count;
  const size_t total = processes.size();
  if (capacity == 0 || total == 0) return context.WriteValue(count, total);
  if (list == nullptr) return kInvalidArgument;
  processes.resize(std::min(capacity, total));
  if (SelectLayout(context) < Layout::k25) {
    WriteEntries<amdsmi::ProcessEntry24>(processes, list);
  } else {
    WriteEntries<amdsmi::ProcessEntry25>(processes, list);
  }
  context.WriteValue(count, total);
  return capacity < total ? Status::kOutOfResources : Status::kSuccess;
}

Status amdsmi_get_gpu_compute_process_info(rsmi::ProcessInfo* list, uint32_t* count) {
  return WriteProcessList(BeginLibraryCall(__func__), GetSession(), list, count);
}

Status amdsmi_get_gpu_compute_process_info_by_pid(uint32_t pid, rsmi::ProcessInfo* info) {
  return WriteProcessInfo(BeginLibraryCall(__func__), GetSession().ListGpus(), pid, info);
}

Status amdsmi_get_gpu_compute_process_gpus(uint32_t pid, uint32_t* indices, uint32_t* count) {
  return WriteProcessGpus(BeginLibraryCall(__func__), GetSession(), pid, indices, count);
}

}  // namespace quotarig::fake_smi::amd_smi
