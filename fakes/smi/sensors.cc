#include <algorithm>
#include <cstring>

#include "fakes/smi/queries.h"

namespace quotarig::fake_smi {
namespace {

constexpr uint64_t kMega = 1'000'000;
constexpr RocmVersion kFirstWithDeepSleep{6, 0};

uint64_t GetEnergyCount(const channel::GpuMetrics& metrics) {
  return static_cast<uint64_t>(static_cast<double>(metrics.microjoules) / rsmi::kEnergyMicrojoules);
}

// Writes only the size of ROCm 5's struct, which some callers pass to every release.
template <typename Layout>
void WriteLevels(void* out, const std::vector<uint32_t>& levels_in_millions) {
  Layout frequencies{};
  for (const uint32_t level : levels_in_millions)
    frequencies.levels[frequencies.count++] = level * kMega;
  std::memcpy(out, &frequencies, sizeof(rsmi::Frequencies5));
}

template <typename Layout>
void WriteBandwidth(void* out, const channel::GpuDescription& gpu) {
  WriteLevels<decltype(Layout::rates)>(out, {gpu.pcie_megatransfers});
  static_cast<Layout*>(out)->lanes[0] = gpu.pcie_lanes;
}

size_t GetMetricsSize(RocmVersion version) {
  if (version >= RocmVersion{7, 0}) return rsmi::kMetricsSize70;
  if (version >= RocmVersion{6, 4}) return rsmi::kMetricsSize64;
  if (version >= RocmVersion{6, 3}) return rsmi::kMetricsSize63;
  return version.major == 6 ? rsmi::kMetricsSize60 : rsmi::kMetricsSize5;
}

rsmi::GpuMetrics BuildMetrics(const ApiContext& context) {
  const channel::GpuDescription& gpu = context.gpu();
  const channel::GpuMetrics& metrics_sample = context.metrics();
  const auto narrow = [](uint64_t value) { return static_cast<uint16_t>(value); };
  rsmi::GpuMetrics metrics;
  std::memset(&metrics, 0xFF, sizeof metrics);
  metrics.header = GetMetricsHeader(gpu);
  metrics.graphics_activity = narrow(metrics_sample.busy_percent);
  metrics.memory_activity = narrow(metrics_sample.memory_busy_percent);
  metrics.graphics_activity_total = context.reply().busy_total;
  metrics.memory_activity_total = context.reply().memory_busy_total;
  (channel::IsMi300OrLater(gpu) ? metrics.current_watts : metrics.average_watts) =
      narrow(GetWatts(metrics_sample));
  metrics.energy = GetEnergyCount(metrics_sample);
  metrics.system_clock_ns = context.reply().monotonic_ns;
  metrics.firmware_timestamp = metrics.system_clock_ns / 10;
  metrics.graphics_mhz = narrow(metrics_sample.clock_mhz);
  metrics.memory_mhz = narrow(gpu.memory_clock_mhz);
  std::fill_n(metrics.xcd_mhz, std::min<size_t>(gpu.xcd_count, std::size(metrics.xcd_mhz)),
              metrics.graphics_mhz);
  metrics.pcie_lanes = narrow(gpu.pcie_lanes);
  metrics.pcie_speed = narrow(gpu.pcie_megatransfers / 100);
  if (gpu.hive_id != 0) {
    metrics.xgmi_lanes = channel::kXgmiLanes;
    metrics.xgmi_gigabits = narrow(GetXgmiLaneGigabits(gpu));
  }
  return metrics;
}

}  // namespace

uint64_t GetPowerCap(const channel::GpuDescription& gpu) { return gpu.power_cap_watts * kMega; }

uint32_t GetWatts(const channel::GpuMetrics& metrics) {
  return static_cast<uint32_t>(metrics.microwatts / kMega);
}

std::vector<uint32_t> GetClockLevels(ApiContext& context, rsmi::ClockType type) {
  const channel::GpuDescription& gpu = context.gpu();
  context.RequireSensors();
  if (type == rsmi::ClockType::kMemory) return {gpu.memory_clock_mhz};
  context.RequireFeature(type != rsmi::ClockType::kDisplay || !IsInstinct(gpu));
  context.RequireModelled(type == rsmi::ClockType::kSystem,
                          "clocks other than graphics and memory");
  if (context.metrics().clock_mhz >= gpu.clock_mhz) return {gpu.clock_mhz};
  return {context.metrics().clock_mhz, gpu.clock_mhz};
}

Result WriteFrequencies(ApiContext context, rsmi::ClockType type, void* frequencies) {
  const std::vector<uint32_t> levels = GetClockLevels(context, type);
  if (!context.Require(frequencies != nullptr, kInvalidArgument).ok()) return context.result();
  if (context.IsAtLeast(kFirstWithDeepSleep)) {
    WriteLevels<rsmi::Frequencies>(frequencies, levels);
  } else {
    WriteLevels<rsmi::Frequencies5>(frequencies, levels);
  }
  return kOk;
}

Result WritePcieBandwidth(ApiContext context, void* bandwidth) {
  if (!context.RequireSensors().Require(bandwidth != nullptr, kInvalidArgument).ok())
    return context.result();
  if (context.IsAtLeast(kFirstWithDeepSleep)) {
    WriteBandwidth<rsmi::PcieBandwidth>(bandwidth, context.gpu());
  } else {
    WriteBandwidth<rsmi::PcieBandwidth5>(bandwidth, context.gpu());
  }
  return kOk;
}

Result WriteEnergy(ApiContext context, uint64_t* count, float* microjoules_per_count,
                   uint64_t* time_ns) {
  context.RequireSensors().Require(time_ns != nullptr, kInvalidArgument);
  context.WriteValue(count, GetEnergyCount(context.metrics()));
  if (microjoules_per_count != nullptr)
    context.WriteValue(microjoules_per_count, rsmi::kEnergyMicrojoules);
  return context.WriteValue(time_ns, context.reply().monotonic_ns);
}

Result WriteActivityCounters(ApiContext context, void* counters, size_t counter_size,
                             uint32_t count, uint64_t* time_ns) {
  context.RequireSensors().Require(counters != nullptr && time_ns != nullptr, kInvalidArgument);
  for (uint32_t i = 0; i < count && context.ok(); ++i) {
    auto& counter =
        *reinterpret_cast<rsmi::ActivityCounter*>(static_cast<char*>(counters) + i * counter_size);
    const bool is_memory = counter.type == rsmi::CounterType::kMemory;
    context.RequireModelled(is_memory || counter.type == rsmi::CounterType::kGraphics,
                            "decoder and fine-grained counters");
    context.WriteValue(&counter.value,
                       is_memory ? context.reply().memory_busy_total : context.reply().busy_total);
  }
  return context.WriteValue(time_ns, context.reply().monotonic_ns);
}

// Describes the driver's metrics table, not the caller's struct.
rsmi::MetricsHeader GetMetricsHeader(const channel::GpuDescription& gpu) {
  return channel::IsMi300OrLater(gpu) ? rsmi::MetricsHeader{360, 1, 5}
                                      : rsmi::MetricsHeader{120, 1, 3};
}

Result WriteMetrics(ApiContext context, void* metrics) {
  if (!context.RequireSensors().Require(metrics != nullptr, kInvalidArgument).ok())
    return context.result();
  const size_t size = GetMetricsSize(context.release().oldest_version);
  const rsmi::GpuMetrics known_fields = BuildMetrics(context);
  std::memset(metrics, 0xFF, size);
  std::memcpy(metrics, &known_fields, std::min(size, sizeof known_fields));
  return kOk;
}

Result RejectFanQuery(ApiContext context) {
  return context.RequireFeature(!IsInstinct(context.gpu())).RequireModelled(false).result();
}

Result RejectPcieThroughputQuery(ApiContext context) {
  return context.RequireFeature(!channel::IsMi300OrLater(context.gpu()))
      .RequireModelled(false)
      .result();
}

}  // namespace quotarig::fake_smi
