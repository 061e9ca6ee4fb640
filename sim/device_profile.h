#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/time.h"

namespace quotarig::sim {

// The parameters of one GPU model, or of one partition of it, for the device model and the fakes.
// harness/scenario/schema/profile_parameters.cc documents each parameter.
struct DeviceProfile {
  std::string name;  // the name used in scenarios
  std::string product;
  std::string gfx;
  std::string isa_features;
  int pci_device_id = 0;
  int pci_revision = 0;
  bool is_apu = false;

  int cu_count = 0;
  int cus_per_wgp = 0;
  int xcd_count = 0;
  int engines_per_xcd = 0;
  int arrays_per_engine = 0;
  int simds_per_cu = 0;
  int waves_per_cu = 0;
  int wave_size = 0;
  int hardware_queues = 0;
  int hardware_processes = 0;
  int copy_engines = 0;
  int clock_mhz = 0;
  double power_cap_watts = 0;
  double idle_watts = 0;
  double compute_watts = 0;
  double memory_watts = 0;
  Duration sensor_period{};

  double priority_weight = 1;
  Duration time_slice{};
  Duration slice_switch_time{};
  Duration dispatch_latency{};
  Duration barrier_time{};
  double latency_jitter = 0;
  double kernel_jitter = 0;
  Duration timestamp_noise{};

  Bytes vram;
  Bytes l1_cache;
  Bytes l2_cache;
  Bytes l3_cache;
  bool has_ecc = false;
  int memory_clock_mhz = 0;
  int memory_bus_bits = 0;
  double peak_memory_bytes_per_s = 0;
  double memory_bytes_per_s = 0;
  double cus_to_saturate_memory = 0;
  double memory_knee = 0;

  int pcie_lanes = 0;
  int pcie_megatransfers = 0;
  int xgmi_hive = 0;
  double peak_peer_link_bytes_per_s = 0;
  double host_link_bytes_per_s = 0;
  double peer_link_bytes_per_s = 0;
  Duration transfer_latency{};

  // Host CPU time of each runtime operation.
  Duration init_cost{};
  Duration create_queue_cost{};
  Duration allocate_cost{};
  Duration free_cost{};
  Duration launch_cost{};
  Duration barrier_cost{};
  Duration poll_cost{};

  // The supported partition modes, then the current ones. All are empty if the GPU has no modes.
  std::vector<std::string> compute_partitions;
  std::vector<std::string> memory_partitions;
  std::string compute_partition;
  std::string memory_partition;
  int partition_count = 1;  // in the package

  bool operator==(const DeviceProfile&) const = default;
};

}  // namespace quotarig::sim
