// The functions that change a GPU. They need root, and check that before their arguments.
#include "fakes/smi/amd_smi/handles.h"

namespace quotarig::fake_smi::amd_smi {

#define QUOTARIG_AMDSMI_SETTER(name)                                           \
  extern "C" amdsmi::Status name() {                                           \
    return BeginLibraryCall(#name).Require(false, kPermissionDenied).result(); \
  }

QUOTARIG_AMDSMI_SETTER(amdsmi_clean_gpu_local_data)
QUOTARIG_AMDSMI_SETTER(amdsmi_gpu_driver_reload)
QUOTARIG_AMDSMI_SETTER(amdsmi_reset_gpu)
QUOTARIG_AMDSMI_SETTER(amdsmi_reset_gpu_compute_partition)
QUOTARIG_AMDSMI_SETTER(amdsmi_reset_gpu_fan)
QUOTARIG_AMDSMI_SETTER(amdsmi_reset_gpu_memory_partition)
QUOTARIG_AMDSMI_SETTER(amdsmi_reset_gpu_xgmi_error)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_clk_freq)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_dpm_policy)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_accelerator_partition_profile)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_clear_sram_data)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_clk_limit)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_clk_range)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_compute_partition)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_fan_speed)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_memory_partition)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_memory_partition_mode)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_od_clk_info)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_od_volt_info)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_overdrive_level)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_pci_bandwidth)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_perf_determinism_mode)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_perf_level)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_power_profile)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_gpu_process_isolation)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_power_cap)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_soc_pstate)
QUOTARIG_AMDSMI_SETTER(amdsmi_set_xgmi_plpd)

}  // namespace quotarig::fake_smi::amd_smi
