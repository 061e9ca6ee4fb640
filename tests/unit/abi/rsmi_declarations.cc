// Compiles only if the rocm_smi declarations in abi/ match AMD's header.
#include <rocm_smi/rocm_smi.h>

#include "abi/amdsmi.h"
#include "abi/rsmi.h"
#include "same_abi.h"

namespace quotarig::rsmi {

// A later header has the later layouts.
#if RSMI_MAX_NUM_FREQUENCIES == 32
#define SAME_FUNCTION(name, ...) static_assert(kHasSameLayout<fn::name, decltype(::name)>);
QUOTARIG_RSMI_FUNCTIONS(SAME_FUNCTION)
using HeaderPcieBandwidth = PcieBandwidth5;
#else
using HeaderPcieBandwidth = PcieBandwidth;
#endif

SAME(Status::kInvalidArguments, RSMI_STATUS_INVALID_ARGS);
SAME(Status::kNotSupported, RSMI_STATUS_NOT_SUPPORTED);
SAME(Status::kFileError, RSMI_STATUS_FILE_ERROR);
SAME(Status::kPermission, RSMI_STATUS_PERMISSION);
SAME(Status::kInitError, RSMI_STATUS_INIT_ERROR);
SAME(Status::kNotFound, RSMI_STATUS_NOT_FOUND);
SAME(Status::kInsufficientSize, RSMI_STATUS_INSUFFICIENT_SIZE);
SAME(Status::kBusy, RSMI_STATUS_BUSY);
SAME(MemoryType::kGtt, RSMI_MEM_TYPE_GTT);
SAME(ClockType::kMemory, RSMI_CLK_TYPE_MEM);
SAME(LinkType::kPcie, RSMI_IOLINK_TYPE_PCIEXPRESS);
SAME(LinkType::kXgmi, RSMI_IOLINK_TYPE_XGMI);
SAME(ErrorState::kDisabled, RSMI_RAS_ERR_STATE_DISABLED);
SAME(ErrorState::kEnabled, RSMI_RAS_ERR_STATE_ENABLED);
SAME(GpuBlock::kMemoryController, RSMI_GPU_BLOCK_UMC);
SAME(GpuBlock::kGraphics, RSMI_GPU_BLOCK_GFX);

SAME_FIELD(Version, build, rsmi_version_t, build);
SAME_FIELD(ProcessInfo, pid, rsmi_process_info_t, process_id);
SAME_FIELD(ProcessInfo, vram_bytes, rsmi_process_info_t, vram_usage);
SAME_FIELD(ProcessInfo, cu_occupancy, rsmi_process_info_t, cu_occupancy);
SAME_FIELD(ErrorCount, uncorrectable, rsmi_error_count_t, uncorrectable_err);
SAME_FIELD(HeaderPcieBandwidth, rates.count, rsmi_pcie_bandwidth_t, transfer_rate.num_supported);
SAME_FIELD(HeaderPcieBandwidth, rates.levels, rsmi_pcie_bandwidth_t, transfer_rate.frequency);
SAME_FIELD(HeaderPcieBandwidth, lanes, rsmi_pcie_bandwidth_t, lanes);
SAME_FIELD(GpuMetrics, graphics_activity, rsmi_gpu_metrics_t, average_gfx_activity);
SAME_FIELD(GpuMetrics, average_watts, rsmi_gpu_metrics_t, average_socket_power);
SAME_FIELD(GpuMetrics, energy, rsmi_gpu_metrics_t, energy_accumulator);
SAME_FIELD(GpuMetrics, average_memory_mhz, rsmi_gpu_metrics_t, average_uclk_frequency);
SAME_FIELD(GpuMetrics, graphics_mhz, rsmi_gpu_metrics_t, current_gfxclk);
SAME_FIELD(GpuMetrics, memory_mhz, rsmi_gpu_metrics_t, current_uclk);
SAME_FIELD(GpuMetrics, pcie_lanes, rsmi_gpu_metrics_t, pcie_link_width);
SAME_FIELD(GpuMetrics, pcie_speed, rsmi_gpu_metrics_t, pcie_link_speed);
SAME_FIELD(GpuMetrics, hbm_temperatures, rsmi_gpu_metrics_t, temperature_hbm);

}  // namespace quotarig::rsmi
