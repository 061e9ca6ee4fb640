// The container's limits, usage and processes as rocm_smi and amd_smi should report them, in a
// process that may never load HSA. Both identify a GPU by a `bdf_id`: the PCI domain in the high 32
// bits, and the location in the low 32.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "abi/rsmi_types.h"
#include "base/bytes.h"
#include "interposer/hooks/state.h"

namespace quotarig::hooks {

// From the `lines` of a KFD properties file, such as "simd_count 1216". 0 if `name` is absent.
uint64_t GetKfdProperty(std::string_view lines, std::string_view name);

// Returns false if process-local memory cannot be mapped. The functions below REQUIRE a successful
// call, and are thread-safe.
bool InitializeSmiView();

// Returns null unless the GPU belongs to the container and has a limit. A container whose limits
// all cover the whole GPU counts as unlimited.
const DeviceLimit* FindDeviceLimitByBdf(uint64_t bdf_id);
bool IsAnyGpuLimited();

// Each replaces the library's result in `bytes`. Does nothing if `device_limit` is null.
void OverrideTotalBytes(const DeviceLimit* device_limit, rsmi::MemoryType type, uint64_t& bytes);
void OverrideUsedBytes(const DeviceLimit* device_limit, rsmi::MemoryType type, uint64_t& bytes);

// The driver reports host PIDs, which a container cannot map to its own processes. So process lists
// are built from the ledger alone.
struct GpuProcess {
  uint32_t pid;  // in the container's PID namespace
  Bytes used_bytes;
};

// Iterates over the live processes that use the GPU of `device_limit`, or over all if it is null.
class GpuProcessIterator {
 public:
  explicit GpuProcessIterator(const DeviceLimit* device_limit) : device_limit_(device_limit) {}

  std::optional<GpuProcess> GetNext();
  std::optional<GpuProcess> Find(uint32_t pid);

 private:
  const DeviceLimit* device_limit_;
  uint32_t next_slot_ = 0;
};

void FillProcessInfo(const GpuProcess& process, rsmi::ProcessInfo& info);

// Fills a caller's array as rocm_smi does: null `items` queries the count, and an array that is too
// short is filled to its capacity.
template <typename Item>
class OutputArray {
 public:
  OutputArray(Item* items, uint32_t& count) : items_(items), count_(count) {}

  // Returns the next element to fill, or null if the item is only counted.
  Item* Add() {
    return added_count_++ < count_ && items_ != nullptr ? &items_[added_count_ - 1] : nullptr;
  }

  // Sets `count` to the number of items added. If the array was too short, returns false instead.
  bool Finish() {
    if (items_ != nullptr && added_count_ > count_) return false;
    count_ = added_count_;
    return true;
  }

 private:
  Item* items_;
  uint32_t& count_;
  uint32_t added_count_ = 0;
};

// Lists the container's GPU processes as OutputArray does. Returns false if the array is too short.
bool ListProcesses(rsmi::ProcessInfo* items, uint32_t& count);

}  // namespace quotarig::hooks
