#include "base/cu_mask.h"
#include "harness/scenario/model/limits.h"
#include "harness/scenario/schema/profiles.h"
#include "sim/partition.h"

namespace quotarig::scenario {

std::span<const ProfileParameter> GetProfileParameters() {
  using P = sim::DeviceProfile;
  constexpr int64_t kMaxCount = 1'000'000;
  constexpr int64_t kMinRate = 1'000'000;
  constexpr int64_t kMaxRate = 1'000'000'000'000'000;
  constexpr int64_t kSecond = 1'000'000'000;
  constexpr int64_t kMib = 1 << 20;
  static const std::vector<ProfileParameter> kParameters = {
      {"product", &P::product, "The name that the driver and the device plugin report", 1, 63},
      {"gfx", &P::gfx, "The instruction set", 1, 15},
      {"isa_features", &P::isa_features, "The feature suffix of the ISA name", 0, 28},
      {"pci_device_id", &P::pci_device_id, "The PCI device id", 0, 0xffff},
      {"pci_revision", &P::pci_revision, "The PCI revision", 0, 0xff},
      {"is_apu", &P::is_apu, "Whether it shares a package and its memory with the CPU"},

      {"cus", &P::cu_count, "Compute units", 1, CuMask::kCapacity},
      {"cus_per_wgp", &P::cus_per_wgp, "2 where a mask must take CUs in pairs, else 1", 1, 2},
      {"xcds", &P::xcd_count, "Compute dies", 1, 8},
      {"engines_per_xcd", &P::engines_per_xcd, "Shader engines on each XCD", 1, 32},
      {"arrays_per_engine", &P::arrays_per_engine, "Shader arrays in each engine", 1, 4},
      {"simds_per_cu", &P::simds_per_cu, "SIMD units in each CU", 1, 16},
      {"waves_per_cu", &P::waves_per_cu, "Waves that a CU can hold", 1, 256},
      {"wave_size", &P::wave_size, "Work-items in a wave", 32, 64},
      {"hardware_queues", &P::hardware_queues, "Compute queues that can run at once", 1, 1024},
      {"hardware_processes", &P::hardware_processes, "Processes that can run at once", 1, 1024},
      {"copy_engines", &P::copy_engines, "Engines for copies to and from the host", 1, 16},
      {"clock_mhz", &P::clock_mhz, "The maximum clock", 1, 100'000},
      {"power_cap_watts", &P::power_cap_watts, "The package's power budget", 1, kMaxCount},
      {"idle_watts", &P::idle_watts, "The package's idle power", 0, kMaxCount},
      {"compute_watts", &P::compute_watts,
       "Additional power of a compute kernel on all CUs at the maximum clock", 0, kMaxCount},
      {"memory_watts", &P::memory_watts, "Additional power at full memory bandwidth", 0, kMaxCount},
      {"sensor_period", &P::sensor_period, "The averaging period of SMI's readings", 1,
       60 * kSecond},

      {"priority_weight", &P::priority_weight,
       "A queue's weight on a shared CU, relative to the next lower priority", 1, 1000},
      {"time_slice", &P::time_slice, "The time slice when queues or processes are oversubscribed",
       kSecond / 100'000, kSecond},
      {"slice_switch_time", &P::slice_switch_time, "The overhead at the start of each time slice",
       0, kSecond},
      {"dispatch_latency", &P::dispatch_latency,
       "The time from submitting a command until it can start", 0, kSecond},
      {"barrier_time", &P::barrier_time, "How long an event or a barrier blocks its queue", 0,
       kSecond},
      {"latency_jitter", &P::latency_jitter,
       "The maximum relative random variation of `dispatch_latency` and `barrier_time`", 0, 1},
      {"kernel_jitter", &P::kernel_jitter,
       "The maximum relative random variation of each kernel's time", 0, 1},
      {"timestamp_noise", &P::timestamp_noise,
       "The maximum amount by which a GPU timestamp is early", 0, kSecond},

      {"vram", &P::vram, "Device memory", 8 * kMib, kMib * kMib * 1024},
      {"l1_cache", &P::l1_cache, "The L1 cache size of each CU", 0, 1024 * kMib},
      {"l2_cache", &P::l2_cache, "The L2 cache size of each XCD", 0, 1024 * kMib},
      {"l3_cache", &P::l3_cache, "The L3 cache size of the package", 0, 2047 * kMib},
      {"has_ecc", &P::has_ecc, "Whether memory errors are detected"},
      {"memory_clock_mhz", &P::memory_clock_mhz, "The memory clock", 1, 100'000},
      {"memory_bus_bits", &P::memory_bus_bits, "The memory bus's width", 1, kMaxCount},
      {"peak_memory_bytes_per_s", &P::peak_memory_bytes_per_s, "The data sheet's bandwidth",
       kMinRate, kMaxRate},
      {"memory_bytes_per_s", &P::memory_bytes_per_s, "The bandwidth that kernels reach", kMinRate,
       kMaxRate},
      {"cus_to_saturate_memory", &P::cus_to_saturate_memory,
       "The CU count that would reach `memory_bytes_per_s` if bandwidth scaled linearly", 1,
       CuMask::kCapacity},
      {"memory_knee", &P::memory_knee,
       "How sharply bandwidth levels off near `cus_to_saturate_memory`", 1, 64},

      {"pcie_lanes", &P::pcie_lanes, "The PCIe link's width", 1, 32},
      {"pcie_megatransfers", &P::pcie_megatransfers, "The PCIe link's speed in MT/s", 2500,
       kMaxCount},
      {"xgmi_hive", &P::xgmi_hive, "GPUs in each xGMI hive; 1 for no xGMI", 1, kMaxGpusPerNode},
      {"peak_peer_link_bytes_per_s", &P::peak_peer_link_bytes_per_s,
       "The data sheet's xGMI bandwidth to one peer, each way", kMinRate, kMaxRate},
      {"host_link_bytes_per_s", &P::host_link_bytes_per_s, "The bandwidth of a copy over PCIe",
       kMinRate, kMaxRate},
      {"peer_link_bytes_per_s", &P::peer_link_bytes_per_s, "The bandwidth of a copy over xGMI",
       kMinRate, kMaxRate},
      {"transfer_latency", &P::transfer_latency, "The duration of the smallest copy", 0, kSecond},

      {"init_cost", &P::init_cost, "Host time to start the runtime", 0, 60 * kSecond},
      {"create_queue_cost", &P::create_queue_cost, "Host time to create a queue", 0, kSecond},
      {"allocate_cost", &P::allocate_cost, "Host time to allocate", 0, kSecond},
      {"free_cost", &P::free_cost, "Host time to free", 0, kSecond},
      {"launch_cost", &P::launch_cost, "Host time to submit a kernel or a copy", 1, kSecond},
      {"barrier_cost", &P::barrier_cost, "Host time to submit an event or a barrier", 1, kSecond},
      {"poll_cost", &P::poll_cost, "Host time to poll a signal", 1, kSecond},

      {.name = "compute_partitions",
       .member = &P::compute_partitions,
       .help = "The compute partition modes that it supports",
       .choices = {sim::kComputePartitions.begin(), sim::kComputePartitions.end()}},
      {.name = "memory_partitions",
       .member = &P::memory_partitions,
       .help = "The memory partition modes that it supports",
       .choices = {sim::kMemoryPartitions.begin(), sim::kMemoryPartitions.end()}},
  };
  return kParameters;
}

}  // namespace quotarig::scenario
