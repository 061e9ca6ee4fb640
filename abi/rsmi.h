// The part of rocm_smi's ABI that this project uses. It can be included beside AMD's headers, since
// it declares no function: rsmi::fn::NAME is the type of the exported function NAME. A device is
// named by its index, the first uint32_t of most functions.
#pragma once

#include "abi/rsmi_types.h"

namespace quotarig::rsmi {

// clang-format off
// X(name, parameters...), for the functions that are as ROCm 5.2's header declares them.
#define QUOTARIG_RSMI_FUNCTIONS(X) \
  X(rsmi_init, uint64_t) \
  X(rsmi_shut_down, void) \
  X(rsmi_status_string, Status, const char**) \
  X(rsmi_version_get, Version*) \
  X(rsmi_version_str_get, SoftwareComponent, char*, uint32_t) \
  X(rsmi_num_monitor_devices, uint32_t*) \
  X(rsmi_dev_id_get, uint32_t, uint16_t*) \
  X(rsmi_dev_vendor_id_get, uint32_t, uint16_t*) \
  X(rsmi_dev_subsystem_id_get, uint32_t, uint16_t*) \
  X(rsmi_dev_subsystem_vendor_id_get, uint32_t, uint16_t*) \
  X(rsmi_dev_name_get, uint32_t, char*, size_t) \
  X(rsmi_dev_brand_get, uint32_t, char*, uint32_t) \
  X(rsmi_dev_vendor_name_get, uint32_t, char*, size_t) \
  X(rsmi_dev_subsystem_name_get, uint32_t, char*, size_t) \
  X(rsmi_dev_serial_number_get, uint32_t, char*, uint32_t) \
  X(rsmi_dev_vbios_version_get, uint32_t, char*, uint32_t) \
  X(rsmi_dev_unique_id_get, uint32_t, uint64_t*) \
  X(rsmi_dev_drm_render_minor_get, uint32_t, uint32_t*) \
  X(rsmi_dev_pci_id_get, uint32_t, uint64_t*) \
  X(rsmi_dev_pci_replay_counter_get, uint32_t, uint64_t*) \
  X(rsmi_dev_pci_throughput_get, uint32_t, uint64_t*, uint64_t*, uint64_t*) \
  X(rsmi_dev_memory_total_get, uint32_t, MemoryType, uint64_t*) \
  X(rsmi_dev_memory_usage_get, uint32_t, MemoryType, uint64_t*) \
  X(rsmi_dev_memory_busy_percent_get, uint32_t, uint32_t*) \
  X(rsmi_dev_memory_reserved_pages_get, uint32_t, uint32_t*, RetiredPage*) \
  X(rsmi_dev_busy_percent_get, uint32_t, uint32_t*) \
  X(rsmi_utilization_count_get, uint32_t, ActivityCounter*, uint32_t, uint64_t*) \
  X(rsmi_dev_perf_level_get, uint32_t, PerformanceLevel*) \
  X(rsmi_dev_gpu_metrics_info_get, uint32_t, GpuMetricsOfAnyRelease*) \
  X(rsmi_dev_gpu_clk_freq_get, uint32_t, ClockType, FrequenciesOfAnyRelease*) \
  X(rsmi_dev_pci_bandwidth_get, uint32_t, PcieBandwidthOfAnyRelease*) \
  X(rsmi_dev_power_ave_get, uint32_t, uint32_t, uint64_t*) \
  X(rsmi_dev_energy_count_get, uint32_t, uint64_t*, float*, uint64_t*) \
  X(rsmi_dev_power_cap_get, uint32_t, uint32_t, uint64_t*) \
  X(rsmi_dev_power_cap_default_get, uint32_t, uint64_t*) \
  X(rsmi_dev_power_cap_range_get, uint32_t, uint32_t, uint64_t*, uint64_t*) \
  X(rsmi_dev_fan_rpms_get, uint32_t, uint32_t, int64_t*) \
  X(rsmi_dev_fan_speed_get, uint32_t, uint32_t, int64_t*) \
  X(rsmi_dev_fan_speed_max_get, uint32_t, uint32_t, uint64_t*) \
  X(rsmi_dev_ecc_count_get, uint32_t, GpuBlock, ErrorCount*) \
  X(rsmi_dev_ecc_enabled_get, uint32_t, uint64_t*) \
  X(rsmi_dev_ecc_status_get, uint32_t, GpuBlock, ErrorState*) \
  X(rsmi_compute_process_info_get, ProcessInfo*, uint32_t*) \
  X(rsmi_compute_process_info_by_pid_get, uint32_t, ProcessInfo*) \
  X(rsmi_compute_process_gpus_get, uint32_t, uint32_t*, uint32_t*) \
  X(rsmi_dev_xgmi_hive_id_get, uint32_t, uint64_t*) \
  X(rsmi_dev_xgmi_error_status, uint32_t, XgmiStatus*) \
  X(rsmi_topo_numa_affinity_get, uint32_t, int32_t*) \
  X(rsmi_topo_get_numa_node_number, uint32_t, uint32_t*) \
  X(rsmi_topo_get_link_weight, uint32_t, uint32_t, uint64_t*) \
  X(rsmi_topo_get_link_type, uint32_t, uint32_t, uint64_t*, LinkType*) \
  X(rsmi_minmax_bandwidth_get, uint32_t, uint32_t, uint64_t*, uint64_t*) \
  X(rsmi_is_P2P_accessible, uint32_t, uint32_t, bool*)

// Those added since. The first takes a PID and then the device.
#define QUOTARIG_RSMI_LATER_FUNCTIONS(X) \
  X(rsmi_compute_process_info_by_device_get, uint32_t, uint32_t, ProcessInfo*) \
  X(rsmi_dev_revision_get, uint32_t, uint16_t*) \
  X(rsmi_dev_market_name_get, uint32_t, char*, uint32_t) \
  X(rsmi_dev_guid_get, uint32_t, uint64_t*) \
  X(rsmi_dev_node_id_get, uint32_t, uint32_t*) \
  X(rsmi_dev_partition_id_get, uint32_t, uint32_t*) \
  X(rsmi_dev_device_identifiers_get, uint32_t, DeviceIdentifiers*) \
  X(rsmi_dev_target_graphics_version_get, uint32_t, uint64_t*) \
  X(rsmi_dev_xgmi_physical_id_get, uint32_t, uint16_t*) \
  X(rsmi_dev_current_socket_power_get, uint32_t, uint64_t*) \
  X(rsmi_dev_power_get, uint32_t, uint64_t*, PowerType*) \
  X(rsmi_dev_activity_metric_get, uint32_t, ActivityMask, Activity*) \
  X(rsmi_dev_activity_avg_mm_get, uint32_t, uint16_t*) \
  X(rsmi_dev_metrics_header_info_get, uint32_t, MetricsHeader*) \
  X(rsmi_dev_metrics_xcd_counter_get, uint32_t, uint16_t*) \
  X(rsmi_dev_compute_partition_get, uint32_t, char*, uint32_t) \
  X(rsmi_dev_memory_partition_get, uint32_t, char*, uint32_t) \
  X(rsmi_dev_nps_mode_get, uint32_t, char*, uint32_t)
// clang-format on

// The size of the caller's struct depends on its ROCm release; these types have the minimum size.
struct GpuMetricsOfAnyRelease {
  uint64_t words[kMetricsSize5 / 8];
};
using FrequenciesOfAnyRelease = Frequencies5;
using PcieBandwidthOfAnyRelease = PcieBandwidth5;

namespace fn {
#define QUOTARIG_RSMI_TYPE(name, ...) using name = Status(__VA_ARGS__);
QUOTARIG_RSMI_FUNCTIONS(QUOTARIG_RSMI_TYPE)
QUOTARIG_RSMI_LATER_FUNCTIONS(QUOTARIG_RSMI_TYPE)
#undef QUOTARIG_RSMI_TYPE
}  // namespace fn

}  // namespace quotarig::rsmi
