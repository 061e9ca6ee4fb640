// The functions that change a GPU. They need root, and check that before their arguments.
#include "fakes/smi/api_context.h"

namespace quotarig::fake_smi::rocm_smi {

#define QUOTARIG_RSMI_SETTER(name)                                       \
  extern "C" rsmi::Status name() {                                       \
    return ApiContext(#name).Require(false, kPermissionDenied).result(); \
  }

QUOTARIG_RSMI_SETTER(rsmi_dev_clk_extremum_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_clk_range_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_compute_partition_reset)
QUOTARIG_RSMI_SETTER(rsmi_dev_compute_partition_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_fan_reset)
QUOTARIG_RSMI_SETTER(rsmi_dev_fan_speed_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_gpu_clk_freq_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_gpu_reset)
QUOTARIG_RSMI_SETTER(rsmi_dev_memory_partition_reset)
QUOTARIG_RSMI_SETTER(rsmi_dev_memory_partition_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_nps_mode_reset)
QUOTARIG_RSMI_SETTER(rsmi_dev_nps_mode_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_od_clk_info_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_od_volt_info_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_overdrive_level_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_overdrive_level_set_v1)
QUOTARIG_RSMI_SETTER(rsmi_dev_pci_bandwidth_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_perf_level_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_perf_level_set_v1)
QUOTARIG_RSMI_SETTER(rsmi_dev_power_cap_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_power_profile_set)
QUOTARIG_RSMI_SETTER(rsmi_dev_xgmi_error_reset)
QUOTARIG_RSMI_SETTER(rsmi_perf_determinism_mode_set)

}  // namespace quotarig::fake_smi::rocm_smi
