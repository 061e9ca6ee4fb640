#include "sim/partition.h"

#include <algorithm>

#include "base/check.h"

namespace quotarig::sim {

int GetPartitionCount(const DeviceProfile& package, std::string_view mode) {
  if (mode == "CPX") return package.xcd_count;
  // An APU has its CPU cores in place of a fourth pair of XCDs.
  if (mode == "NPS4") return package.is_apu ? 3 : 4;
  if (mode == "QPX") return 4;
  if (mode == "TPX") return 3;
  return mode == "DPX" || mode == "NPS2" ? 2 : 1;
}

DeviceProfile MakePartitionProfile(const DeviceProfile& package, std::string_view compute_mode,
                                   std::string_view memory_mode) {
  const int partition_count = GetPartitionCount(package, compute_mode);
  const int memory_domain_count = GetPartitionCount(package, memory_mode);
  QR_CHECK(package.xcd_count % partition_count == 0 && partition_count % memory_domain_count == 0);
  DeviceProfile partition = package;
  partition.compute_partition = compute_mode;
  partition.memory_partition = memory_mode;
  partition.partition_count = partition_count;
  partition.cu_count /= partition_count;
  partition.xcd_count /= partition_count;
  // In CPX the two XCDs of a pair split its address spaces.
  if (compute_mode == "CPX")
    partition.hardware_processes = std::max(1, package.hardware_processes / 2);
  if (partition_count > 1) partition.vram = MiB(package.vram.whole_mib() / partition_count);
  partition.l3_cache = Bytes(package.l3_cache.count() / memory_domain_count);
  partition.memory_bus_bits /= memory_domain_count;
  partition.peak_memory_bytes_per_s /= memory_domain_count;
  partition.memory_bytes_per_s /= memory_domain_count;
  partition.cus_to_saturate_memory /= memory_domain_count;
  return partition;
}

}  // namespace quotarig::sim
