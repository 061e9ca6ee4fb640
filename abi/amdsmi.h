// The part of amd_smi's ABI that this project uses. It can be included beside AMD's headers, since
// it declares no function: amdsmi::fn::NAME is the type of the exported function NAME.
#pragma once

#include "abi/amdsmi_types.h"

namespace quotarig::amdsmi {

// clang-format off
// X(name, parameters...). A void* points to the commented struct, in the library version's layout.
#define QUOTARIG_AMDSMI_FUNCTIONS(X) \
  X(amdsmi_init, uint64_t) \
  X(amdsmi_shut_down, void) \
  X(amdsmi_status_code_to_string, Status, const char**) \
  X(amdsmi_get_lib_version, void* /* Version */) \
  X(amdsmi_get_socket_handles, uint32_t*, Socket*) \
  X(amdsmi_get_socket_info, Socket, size_t, char*) \
  X(amdsmi_get_processor_handles, Socket, uint32_t*, Processor*) \
  X(amdsmi_get_processor_handles_by_type, Socket, ProcessorType, Processor*, uint32_t*) \
  X(amdsmi_get_processor_count_from_handles, Processor*, uint32_t*, uint32_t*, uint32_t*, \
    uint32_t*) \
  X(amdsmi_get_processor_info, Processor, size_t, char*) \
  X(amdsmi_get_processor_type, Processor, ProcessorType*) \
  X(amdsmi_get_processor_handle_from_bdf, Bdf, Processor*) \
  X(amdsmi_get_gpu_device_bdf, Processor, Bdf*) \
  X(amdsmi_get_gpu_bdf_id, Processor, uint64_t*) \
  X(amdsmi_get_gpu_device_uuid, Processor, uint32_t*, char*) \
  X(amdsmi_get_gpu_id, Processor, uint16_t*) \
  X(amdsmi_get_gpu_revision, Processor, uint16_t*) \
  X(amdsmi_get_gpu_vendor_name, Processor, char*, size_t) \
  X(amdsmi_get_gpu_subsystem_id, Processor, uint16_t*) \
  X(amdsmi_get_gpu_subsystem_name, Processor, char*, size_t) \
  X(amdsmi_get_gpu_asic_info, Processor, void* /* AsicInfo */) \
  X(amdsmi_get_gpu_board_info, Processor, void* /* BoardInfo */) \
  X(amdsmi_get_gpu_driver_info, Processor, void* /* DriverInfo */) \
  X(amdsmi_get_gpu_vbios_info, Processor, void* /* VbiosInfo */) \
  X(amdsmi_get_gpu_kfd_info, Processor, KfdInfo*) \
  X(amdsmi_get_gpu_enumeration_info, Processor, EnumerationInfo*) \
  X(amdsmi_get_gpu_cache_info, Processor, CacheInfo*) \
  X(amdsmi_get_gpu_xcd_counter, Processor, uint16_t*) \
  X(amdsmi_get_gpu_memory_total, Processor, MemoryType, uint64_t*) \
  X(amdsmi_get_gpu_memory_usage, Processor, MemoryType, uint64_t*) \
  X(amdsmi_get_gpu_vram_usage, Processor, VramUsage*) \
  X(amdsmi_get_gpu_vram_info, Processor, void* /* VramInfo */) \
  X(amdsmi_get_gpu_memory_reserved_pages, Processor, uint32_t*, rsmi::RetiredPage*) \
  X(amdsmi_get_gpu_bad_page_info, Processor, uint32_t*, rsmi::RetiredPage*) \
  X(amdsmi_get_gpu_activity, Processor, EngineUsage*) \
  X(amdsmi_get_gpu_busy_percent, Processor, uint32_t*) \
  X(amdsmi_get_utilization_count, Processor, void* /* counters */, uint32_t, uint64_t*) \
  X(amdsmi_get_gpu_perf_level, Processor, rsmi::PerformanceLevel*) \
  X(amdsmi_get_gpu_metrics_info, Processor, void* /* rsmi::GpuMetrics */) \
  X(amdsmi_get_gpu_metrics_header_info, Processor, rsmi::MetricsHeader*) \
  X(amdsmi_get_clk_freq, Processor, ClockType, rsmi::Frequencies*) \
  X(amdsmi_get_clock_info, Processor, ClockType, ClockInfo*) \
  X(amdsmi_get_power_info, Processor, void* /* PowerInfo */) \
  X(amdsmi_get_power_info_v2, Processor, uint32_t, void* /* PowerInfo */) \
  X(amdsmi_get_power_cap_info, Processor, uint32_t, PowerCapInfo*) \
  X(amdsmi_get_energy_count, Processor, uint64_t*, float*, uint64_t*) \
  X(amdsmi_is_gpu_power_management_enabled, Processor, bool*) \
  X(amdsmi_get_gpu_fan_rpms, Processor, uint32_t, int64_t*) \
  X(amdsmi_get_gpu_fan_speed, Processor, uint32_t, int64_t*) \
  X(amdsmi_get_gpu_fan_speed_max, Processor, uint32_t, uint64_t*) \
  X(amdsmi_get_gpu_ecc_count, Processor, rsmi::GpuBlock, ErrorCount*) \
  X(amdsmi_get_gpu_total_ecc_count, Processor, ErrorCount*) \
  X(amdsmi_get_gpu_ecc_enabled, Processor, uint64_t*) \
  X(amdsmi_get_gpu_ecc_status, Processor, rsmi::GpuBlock, rsmi::ErrorState*) \
  X(amdsmi_get_gpu_ras_block_features_enabled, Processor, rsmi::GpuBlock, rsmi::ErrorState*) \
  X(amdsmi_get_gpu_process_list, Processor, uint32_t*, void* /* ProcessEntry[] */) \
  X(amdsmi_get_gpu_compute_process_info, rsmi::ProcessInfo*, uint32_t*) \
  X(amdsmi_get_gpu_compute_process_info_by_pid, uint32_t, rsmi::ProcessInfo*) \
  X(amdsmi_get_gpu_compute_process_gpus, uint32_t, uint32_t*, uint32_t*) \
  X(amdsmi_get_pcie_info, Processor, PcieInfo*) \
  X(amdsmi_get_gpu_pci_bandwidth, Processor, rsmi::PcieBandwidth*) \
  X(amdsmi_get_gpu_pci_replay_counter, Processor, uint64_t*) \
  X(amdsmi_get_gpu_pci_throughput, Processor, uint64_t*, uint64_t*, uint64_t*) \
  X(amdsmi_get_xgmi_info, Processor, XgmiInfo*) \
  X(amdsmi_gpu_xgmi_error_status, Processor, rsmi::XgmiStatus*) \
  X(amdsmi_get_link_metrics, Processor, LinkMetrics*) \
  X(amdsmi_get_link_topology_nearest, Processor, uint32_t, Nearest*) \
  X(amdsmi_get_gpu_topo_numa_affinity, Processor, int32_t*) \
  X(amdsmi_topo_get_numa_node_number, Processor, uint32_t*) \
  X(amdsmi_topo_get_link_weight, Processor, Processor, uint64_t*) \
  X(amdsmi_topo_get_link_type, Processor, Processor, uint64_t*, rsmi::LinkType*) \
  X(amdsmi_topo_get_p2p_status, Processor, Processor, rsmi::LinkType*, PeerCapability*) \
  X(amdsmi_get_minmax_bandwidth_between_processors, Processor, Processor, uint64_t*, uint64_t*) \
  X(amdsmi_is_P2P_accessible, Processor, Processor, bool*) \
  X(amdsmi_get_gpu_compute_partition, Processor, char*, uint32_t) \
  X(amdsmi_get_gpu_accelerator_partition_profile, Processor, PartitionProfile*, uint32_t*) \
  X(amdsmi_get_gpu_memory_partition, Processor, char*, uint32_t)
// clang-format on

namespace fn {
#define QUOTARIG_AMDSMI_TYPE(name, ...) using name = Status(__VA_ARGS__);
QUOTARIG_AMDSMI_FUNCTIONS(QUOTARIG_AMDSMI_TYPE)
#undef QUOTARIG_AMDSMI_TYPE
}  // namespace fn

}  // namespace quotarig::amdsmi
