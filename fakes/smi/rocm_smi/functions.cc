// The exported functions of librocm_smi64, except the setters.
#include "abi/rsmi.h"
#include "fakes/smi/queries.h"

namespace quotarig::fake_smi::rocm_smi {

using rsmi::Status;

namespace {

constexpr Session& session = rocm_smi_session;

// Before rsmi_init there are no devices, and so no valid index.
ApiContext BeginDeviceCall(const char* function, uint32_t index) {
  const uint32_t gpu = session.ToChannelIndex(index);
  return ApiContext(function, gpu, gpu == channel::kNoGpu ? kInvalidArgument : kOk);
}

ApiContext QueryPeer(uint32_t index) { return BeginDeviceCall("", index); }

Result WriteProductName(ApiContext context, char* name, size_t capacity) {
  return context.WriteString(name, capacity, context.gpu().product);
}

Result WritePower(ApiContext context, uint64_t* microwatts) {
  return context.RequireSensors().WriteValue(microwatts, context.metrics().microwatts);
}

}  // namespace

Status ReportUnsupported(const char* function) {
  return ApiContext(function).RequireModelled(false).result();
}

#define QUOTARIG_RSMI_DECLARE(name, ...) extern "C" rsmi::fn::name name;
QUOTARIG_RSMI_FUNCTIONS(QUOTARIG_RSMI_DECLARE)
QUOTARIG_RSMI_LATER_FUNCTIONS(QUOTARIG_RSMI_DECLARE)

// Defines a getter that writes `value`, an expression that may use the GpuDescription `gpu`.
// NOLINTBEGIN(bugprone-macro-parentheses): `Type` is a type name
#define QUOTARIG_RSMI_GETTER(name, Type, value)                          \
  Status name(uint32_t index, Type* out) {                               \
    ApiContext context = BeginDeviceCall(#name, index);                  \
    [[maybe_unused]] const channel::GpuDescription& gpu = context.gpu(); \
    return context.WriteValue(out, value);                               \
  }
// NOLINTEND(bugprone-macro-parentheses)

// The library.

Status rsmi_init(uint64_t) {
  ApiContext context(__func__);
  if (!context.Require(context.reply().can_initialize, kInitError).ok()) return context.result();
  session.AddReference(context.reply().present_gpu_mask);
  return kOk;
}

Status rsmi_shut_down() {
  ApiContext context(__func__);
  return context.Require(context.ok() && session.RemoveReference(), kNotInitialized).result();
}

Status rsmi_status_string(Status status, const char** text) {
  return ApiContext(__func__).WriteValue(text, GetStatusString(status));
}

Status rsmi_version_get(rsmi::Version* version) {
  ApiContext context(__func__);
  const uint32_t major = context.IsAtLeast({6, 1}) ? 7 : context.release().version.major;
  return context.WriteValue(version, rsmi::Version{major, 0, 0, "0"});
}

Status rsmi_version_str_get(rsmi::SoftwareComponent component, char* text, uint32_t capacity) {
  return ApiContext(__func__)
      .Require(component == rsmi::SoftwareComponent::kDriver, kInvalidArgument)
      .WriteString(text, capacity, channel::kDriverVersion);
}

Status rsmi_num_monitor_devices(uint32_t* count) {
  return ApiContext(__func__).WriteValue(count, session.ListGpus().size());
}

// Identity.

QUOTARIG_RSMI_GETTER(rsmi_dev_id_get, uint16_t, gpu.pci_device_id)
QUOTARIG_RSMI_GETTER(rsmi_dev_revision_get, uint16_t, gpu.pci_revision)
QUOTARIG_RSMI_GETTER(rsmi_dev_vendor_id_get, uint16_t, channel::kAmdVendorId)
QUOTARIG_RSMI_GETTER(rsmi_dev_subsystem_id_get, uint16_t, gpu.pci_device_id)
QUOTARIG_RSMI_GETTER(rsmi_dev_subsystem_vendor_id_get, uint16_t, channel::kAmdVendorId)
QUOTARIG_RSMI_GETTER(rsmi_dev_unique_id_get, uint64_t, gpu.unique_id)
QUOTARIG_RSMI_GETTER(rsmi_dev_pci_id_get, uint64_t, GetBdfId(gpu))
QUOTARIG_RSMI_GETTER(rsmi_dev_drm_render_minor_get, uint32_t, channel::GetRenderMinor(gpu))
QUOTARIG_RSMI_GETTER(rsmi_dev_guid_get, uint64_t, gpu.kfd_gpu_id)
QUOTARIG_RSMI_GETTER(rsmi_dev_node_id_get, uint32_t, gpu.kfd_node)
QUOTARIG_RSMI_GETTER(rsmi_dev_partition_id_get, uint32_t, channel::GetPartitionId(gpu))
QUOTARIG_RSMI_GETTER(rsmi_dev_target_graphics_version_get, uint64_t, GetGraphicsVersion(context))
QUOTARIG_RSMI_GETTER(rsmi_dev_metrics_xcd_counter_get, uint16_t, gpu.xcd_count)

Status rsmi_dev_device_identifiers_get(uint32_t index, rsmi::DeviceIdentifiers* identifiers) {
  ApiContext context = BeginDeviceCall(__func__, index);
  const channel::GpuDescription& gpu = context.gpu();
  return context.WriteValue(
      identifiers,
      rsmi::DeviceIdentifiers{gpu.drm_card_index, channel::GetRenderMinor(gpu), GetBdfId(gpu),
                              gpu.kfd_gpu_id, channel::GetPartitionId(gpu), index});
}

Status rsmi_dev_name_get(uint32_t index, char* name, size_t capacity) {
  return WriteProductName(BeginDeviceCall(__func__, index), name, capacity);
}

Status rsmi_dev_brand_get(uint32_t index, char* name, uint32_t capacity) {
  return WriteProductName(BeginDeviceCall(__func__, index), name, capacity);
}

Status rsmi_dev_market_name_get(uint32_t index, char* name, uint32_t capacity) {
  return WriteProductName(BeginDeviceCall(__func__, index), name, capacity);
}

Status rsmi_dev_subsystem_name_get(uint32_t index, char* name, size_t capacity) {
  return WriteProductName(BeginDeviceCall(__func__, index), name, capacity);
}

Status rsmi_dev_vendor_name_get(uint32_t index, char* name, size_t capacity) {
  return BeginDeviceCall(__func__, index).WriteString(name, capacity, kVendorName);
}

Status rsmi_dev_serial_number_get(uint32_t index, char* serial, uint32_t capacity) {
  ApiContext context = BeginDeviceCall(__func__, index);
  return context.WriteString(serial, capacity, FormatSerialNumber(context.gpu()));
}

Status rsmi_dev_vbios_version_get(uint32_t index, char* version, uint32_t capacity) {
  ApiContext context = BeginDeviceCall(__func__, index);
  return context.WriteString(version, capacity, FormatVbiosVersion(context.gpu()));
}

Status rsmi_dev_compute_partition_get(uint32_t index, char* name, uint32_t capacity) {
  return WriteComputePartition(BeginDeviceCall(__func__, index), name, capacity);
}

Status rsmi_dev_memory_partition_get(uint32_t index, char* name, uint32_t capacity) {
  return WriteMemoryPartition(BeginDeviceCall(__func__, index), name, capacity);
}

Status rsmi_dev_nps_mode_get(uint32_t index, char* name, uint32_t capacity) {
  return WriteMemoryPartition(BeginDeviceCall(__func__, index), name, capacity);
}

// Memory.

Status rsmi_dev_memory_total_get(uint32_t index, rsmi::MemoryType type, uint64_t* bytes) {
  return WriteMemoryTotal(BeginDeviceCall(__func__, index), type, bytes);
}

Status rsmi_dev_memory_usage_get(uint32_t index, rsmi::MemoryType type, uint64_t* bytes) {
  return WriteMemoryUsed(BeginDeviceCall(__func__, index), type, bytes);
}

Status rsmi_dev_memory_reserved_pages_get(uint32_t index, uint32_t* count,
                                          rsmi::RetiredPage* pages) {
  return WriteRetiredPages(BeginDeviceCall(__func__, index), count, pages);
}

Status rsmi_dev_ecc_count_get(uint32_t index, rsmi::GpuBlock block, rsmi::ErrorCount* count) {
  return WriteErrorCount(BeginDeviceCall(__func__, index), block, count);
}

Status rsmi_dev_ecc_enabled_get(uint32_t index, uint64_t* blocks) {
  return WriteEccBlocks(BeginDeviceCall(__func__, index), blocks);
}

Status rsmi_dev_ecc_status_get(uint32_t index, rsmi::GpuBlock block, rsmi::ErrorState* state) {
  return WriteEccState(BeginDeviceCall(__func__, index), block, state);
}

// Sensors.

QUOTARIG_RSMI_GETTER(rsmi_dev_perf_level_get, rsmi::PerformanceLevel, rsmi::PerformanceLevel::kAuto)
QUOTARIG_RSMI_GETTER(rsmi_dev_activity_avg_mm_get, uint16_t, 0)
QUOTARIG_RSMI_GETTER(rsmi_dev_power_cap_default_get, uint64_t, GetPowerCap(gpu))
QUOTARIG_RSMI_GETTER(rsmi_dev_metrics_header_info_get, rsmi::MetricsHeader, GetMetricsHeader(gpu))

Status rsmi_dev_busy_percent_get(uint32_t index, uint32_t* percent) {
  ApiContext context = BeginDeviceCall(__func__, index);
  return context.RequireSensors().WriteValue(percent, context.metrics().busy_percent);
}

Status rsmi_dev_memory_busy_percent_get(uint32_t index, uint32_t* percent) {
  ApiContext context = BeginDeviceCall(__func__, index);
  return context.RequireSensors().WriteValue(percent, context.metrics().memory_busy_percent);
}

Status rsmi_dev_activity_metric_get(uint32_t index, rsmi::ActivityMask, rsmi::Activity* activity) {
  ApiContext context = BeginDeviceCall(__func__, index);
  return context.RequireSensors().WriteValue(
      activity, rsmi::Activity{static_cast<uint16_t>(context.metrics().busy_percent),
                               static_cast<uint16_t>(context.metrics().memory_busy_percent), 0});
}

Status rsmi_utilization_count_get(uint32_t index, rsmi::ActivityCounter* counters, uint32_t count,
                                  uint64_t* time_ns) {
  return WriteActivityCounters(BeginDeviceCall(__func__, index), counters, sizeof *counters, count,
                               time_ns);
}

Status rsmi_dev_gpu_metrics_info_get(uint32_t index, rsmi::GpuMetricsOfAnyRelease* metrics) {
  return WriteMetrics(BeginDeviceCall(__func__, index), metrics);
}

Status rsmi_dev_gpu_clk_freq_get(uint32_t index, rsmi::ClockType type,
                                 rsmi::FrequenciesOfAnyRelease* frequencies) {
  return WriteFrequencies(BeginDeviceCall(__func__, index), type, frequencies);
}

Status rsmi_dev_power_ave_get(uint32_t index, uint32_t sensor, uint64_t* microwatts) {
  return WritePower(BeginDeviceCall(__func__, index).RequireFeature(sensor == 0), microwatts);
}

Status rsmi_dev_current_socket_power_get(uint32_t index, uint64_t* microwatts) {
  ApiContext context = BeginDeviceCall(__func__, index);
  return WritePower(context.RequireFeature(channel::IsMi300OrLater(context.gpu())), microwatts);
}

Status rsmi_dev_power_get(uint32_t index, uint64_t* microwatts, rsmi::PowerType* type) {
  ApiContext context = BeginDeviceCall(__func__, index);
  const bool is_current = channel::IsMi300OrLater(context.gpu());
  context.WriteValue(type, is_current ? rsmi::PowerType::kCurrent : rsmi::PowerType::kAverage);
  return WritePower(context, microwatts);
}

Status rsmi_dev_energy_count_get(uint32_t index, uint64_t* count, float* microjoules_per_count,
                                 uint64_t* time_ns) {
  return WriteEnergy(BeginDeviceCall(__func__, index), count, microjoules_per_count, time_ns);
}

Status rsmi_dev_power_cap_get(uint32_t index, uint32_t sensor, uint64_t* microwatts) {
  ApiContext context = BeginDeviceCall(__func__, index);
  return context.RequireFeature(sensor == 0).WriteValue(microwatts, GetPowerCap(context.gpu()));
}

Status rsmi_dev_power_cap_range_get(uint32_t index, uint32_t sensor, uint64_t* max_value,
                                    uint64_t* min_value) {
  ApiContext context = BeginDeviceCall(__func__, index);
  context.RequireFeature(sensor == 0).WriteValue(min_value, 0);
  return context.WriteValue(max_value, GetPowerCap(context.gpu()));
}

Status rsmi_dev_fan_rpms_get(uint32_t index, uint32_t, int64_t*) {
  return RejectFanQuery(BeginDeviceCall(__func__, index));
}

Status rsmi_dev_fan_speed_get(uint32_t index, uint32_t, int64_t*) {
  return RejectFanQuery(BeginDeviceCall(__func__, index));
}

Status rsmi_dev_fan_speed_max_get(uint32_t index, uint32_t, uint64_t*) {
  return RejectFanQuery(BeginDeviceCall(__func__, index));
}

// Links.

QUOTARIG_RSMI_GETTER(rsmi_dev_pci_replay_counter_get, uint64_t, 0)
QUOTARIG_RSMI_GETTER(rsmi_dev_xgmi_hive_id_get, uint64_t, gpu.hive_id)
QUOTARIG_RSMI_GETTER(rsmi_topo_numa_affinity_get, int32_t, gpu.numa_node)
QUOTARIG_RSMI_GETTER(rsmi_topo_get_numa_node_number, uint32_t, gpu.numa_node)

Status rsmi_dev_pci_bandwidth_get(uint32_t index, rsmi::PcieBandwidthOfAnyRelease* bandwidth) {
  return WritePcieBandwidth(BeginDeviceCall(__func__, index), bandwidth);
}

Status rsmi_dev_pci_throughput_get(uint32_t index, uint64_t*, uint64_t*, uint64_t*) {
  return RejectPcieThroughputQuery(BeginDeviceCall(__func__, index));
}

Status rsmi_dev_xgmi_physical_id_get(uint32_t index, uint16_t* id) {
  ApiContext context = BeginDeviceCall(__func__, index);
  return context.RequireFeature(context.gpu().hive_id != 0)
      .WriteValue(id, GetPackageIndex(context.gpu()));
}

Status rsmi_dev_xgmi_error_status(uint32_t index, rsmi::XgmiStatus* status) {
  return WriteXgmiStatus(BeginDeviceCall(__func__, index), status);
}

Status rsmi_topo_get_link_type(uint32_t from, uint32_t to, uint64_t* hops, rsmi::LinkType* type) {
  ApiContext context = BeginDeviceCall(__func__, from);
  if (to != rsmi::kCpuIndex) return WriteLinkType(context, QueryPeer(to), hops, type);
  const bool is_apu = context.gpu().is_apu != 0;
  context.WriteValue(hops, is_apu ? 1 : 2);
  return context.WriteValue(type, is_apu ? rsmi::LinkType::kXgmi : rsmi::LinkType::kPcie);
}

Status rsmi_topo_get_link_weight(uint32_t from, uint32_t to, uint64_t* weight) {
  return WriteLinkWeight(BeginDeviceCall(__func__, from), QueryPeer(to), weight);
}

Status rsmi_minmax_bandwidth_get(uint32_t from, uint32_t to, uint64_t* min_value,
                                 uint64_t* max_value) {
  return WriteLinkBandwidth(BeginDeviceCall(__func__, from), QueryPeer(to), min_value, max_value);
}

Status rsmi_is_P2P_accessible(uint32_t from, uint32_t to, bool* accessible) {
  return BeginDeviceCall(__func__, from).RequireOk(QueryPeer(to)).WriteValue(accessible, true);
}

// Processes.

Status rsmi_compute_process_info_get(rsmi::ProcessInfo* list, uint32_t* count) {
  return WriteProcessList(ApiContext(__func__), session, list, count);
}

Status rsmi_compute_process_info_by_pid_get(uint32_t pid, rsmi::ProcessInfo* info) {
  return WriteProcessInfo(ApiContext(__func__), session.ListGpus(), pid, info);
}

Status rsmi_compute_process_info_by_device_get(uint32_t pid, uint32_t index,
                                               rsmi::ProcessInfo* info) {
  ApiContext context = BeginDeviceCall(__func__, index);
  // A process that uses only other GPUs succeeds with zero usage.
  rsmi::ProcessInfo total_info{};
  const Result found =
      WriteProcessInfo(ApiContext::QueryGpu(channel::kNoGpu), session.ListGpus(), pid, &total_info);
  context.Require(found.ok(), found).WriteValue(info, rsmi::ProcessInfo{pid, total_info.pasid});
  WriteProcessInfo(context, {context.gpu_index()}, pid, info);
  return context.result();
}

Status rsmi_compute_process_gpus_get(uint32_t pid, uint32_t* indices, uint32_t* count) {
  return WriteProcessGpus(ApiContext(__func__), session, pid, indices, count);
}

}  // namespace quotarig::fake_smi::rocm_smi
