#include "interposer/hooks/smi_view.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include "interposer/support/buffer.h"
#include "interposer/support/gpus.h"
#include "interposer/support/message.h"
#include "interposer/support/text.h"

namespace quotarig::hooks {
namespace {

using support::FixedString;
using support::kMaxGpus;

struct LimitedGpu {
  uint64_t pci_address;
  DeviceLimit device_limit;
};

struct LimitedGpuCache {
  support::Mutex mutex;
  bool is_populated;
  size_t count;
  std::array<LimitedGpu, kMaxGpus> limited_gpus;
};

constinit LimitedGpuCache* limited_gpu_cache = nullptr;  // process-local

// Lists the GPUs as HSA does, from the driver's topology: in the order of their nodes, without
// those that the container may not open. SMI's own order and ids are not always the same.
void DiscoverLimitedGpus() {
  constexpr std::string_view kTopologyNodesPath = "/sys/class/kfd/kfd/topology/nodes/";
  std::array<settings::Uuid, kMaxGpus> uuids{};
  std::array<uint64_t, kMaxGpus> addresses{};
  std::array<uint64_t, kMaxGpus> sizes_mib{};
  size_t count = 0;
  support::Buffer file;
  for (int node = 0;
       count < kMaxGpus && access(FixedString(kTopologyNodesPath, node).c_str(), F_OK) == 0;
       ++node) {
    file.ReadFile(FixedString(kTopologyNodesPath, node, "/properties").c_str());
    const auto get_property = [&](std::string_view name) {
      return GetKfdProperty(file.text(), name);
    };
    const FixedString render_node("/dev/dri/renderD", get_property("drm_render_minor"));
    if (get_property("simd_count") == 0 || access(render_node.c_str(), R_OK | W_OK) != 0) continue;
    const FixedString uuid("GPU-", FixedString::Hex{get_property("unique_id"), 16});
    const std::string_view name = get_property("unique_id") != 0 ? uuid.c_str() : "GPU-XX";
    std::ranges::copy(name, uuids[count].begin());
    addresses[count] =
        MakePciAddress(get_property("domain"), static_cast<uint32_t>(get_property("location_id")));
    file.ReadFile(FixedString(kTopologyNodesPath, node, "/mem_banks/0/properties").c_str());
    sizes_mib[count++] = Bytes(get_property("size_in_bytes")).whole_mib();
  }
  if (count == 0)
    support::PrintError({kTopologyNodesPath, " lists no accessible GPU, so SMI ignores the limit"});

  const settings::GpuSelection selection = settings::SelectGpus(
      container_settings.Find(settings::kVisibleGpusVariable), {uuids.data(), count});
  bool has_whole_gpus = true;  // HAMi sets a limit even for whole GPUs
  for (size_t gpu_index = 0; const size_t index : selection.indices()) {
    const DeviceLimit device_limit = quota.GetDeviceLimit(gpu_index++, addresses[index]);
    if (!device_limit.is_limited) continue;
    limited_gpu_cache->limited_gpus[limited_gpu_cache->count++] = {addresses[index], device_limit};
    has_whole_gpus &= sizes_mib[index] != 0 && device_limit.limit >= MiB(sizes_mib[index]);
  }
  if (has_whole_gpus) limited_gpu_cache->count = 0;
}

std::span<const LimitedGpu> GetLimitedGpus() {
  const support::Lock lock(limited_gpu_cache->mutex);
  if (!limited_gpu_cache->is_populated) DiscoverLimitedGpus();
  limited_gpu_cache->is_populated = true;
  return {limited_gpu_cache->limited_gpus.data(), limited_gpu_cache->count};
}

bool IsVram(rsmi::MemoryType type) {
  return type == rsmi::MemoryType::kVram || type == rsmi::MemoryType::kVisibleVram;
}

}  // namespace

uint64_t GetKfdProperty(std::string_view lines, std::string_view name) {
  while (!lines.empty()) {
    std::string_view line = support::ConsumeItem(lines, '\n');
    if (support::ConsumeItem(line, ' ') == name) return support::ParseNumber(line).value_or(0);
  }
  return 0;
}

bool InitializeSmiView() {
  if (limited_gpu_cache == nullptr) limited_gpu_cache = support::MapProcessLocal<LimitedGpuCache>();
  return limited_gpu_cache != nullptr;
}

const DeviceLimit* FindDeviceLimitByBdf(uint64_t bdf_id) {
  const uint64_t address = MakePciAddress(bdf_id >> 32, static_cast<uint32_t>(bdf_id));
  for (const LimitedGpu& gpu : GetLimitedGpus()) {
    if (gpu.pci_address == address) return &gpu.device_limit;
  }
  return nullptr;
}

bool IsAnyGpuLimited() { return !GetLimitedGpus().empty(); }

void OverrideTotalBytes(const DeviceLimit* device_limit, rsmi::MemoryType type, uint64_t& bytes) {
  if (device_limit != nullptr && IsVram(type))
    bytes = device_limit->ClampTotal(Bytes(bytes)).count();
}

// Like HIP, reports no free memory if all allocations are rejected. Never exceeds the limit.
void OverrideUsedBytes(const DeviceLimit* device_limit, rsmi::MemoryType type, uint64_t& bytes) {
  if (device_limit == nullptr || !device_limit->limit || !IsVram(type)) return;
  const Bytes used =
      *device_limit->limit - quota.GetAvailableBytes(*device_limit, *device_limit->limit);
  bytes = type == rsmi::MemoryType::kVram ? used.count() : std::min(bytes, used.count());
}

std::optional<GpuProcess> GpuProcessIterator::GetNext() {
  const std::span<const LimitedGpu> limited_gpus = GetLimitedGpus();
  if (std::ranges::none_of(limited_gpus,
                           [](const LimitedGpu& gpu) { return !!gpu.device_limit.account; })) {
    return std::nullopt;
  }
  while (next_slot_ < ledger::kSlotCount) {
    const uint32_t slot = next_slot_++;
    const std::optional<uint32_t> pid = quota.ledger().GetSlotPid(slot);
    if (!pid) continue;
    GpuProcess process{.pid = *pid};
    bool is_listed = device_limit_ == nullptr;
    for (const auto& [address, device_limit] : limited_gpus) {
      if (!device_limit.account || (device_limit_ != nullptr && device_limit_ != &device_limit))
        continue;
      const std::optional<Bytes> slot_usage =
          quota.ledger().GetSlotUsage(slot, *device_limit.account);
      process.used_bytes += slot_usage.value_or(Bytes(0));
      is_listed |= slot_usage.has_value();
    }
    if (is_listed) return process;
  }
  return std::nullopt;
}

std::optional<GpuProcess> GpuProcessIterator::Find(uint32_t pid) {
  std::optional<GpuProcess> process = GetNext();
  while (process && process->pid != pid) process = GetNext();
  return process;
}

void FillProcessInfo(const GpuProcess& process, rsmi::ProcessInfo& info) {
  std::memset(&info, 0, sizeof(info));  // later versions have a field in the padding
  info.pid = process.pid;
  info.vram_bytes = process.used_bytes.count();
}

bool ListProcesses(rsmi::ProcessInfo* items, uint32_t& count) {
  OutputArray output(items, count);
  GpuProcessIterator processes(nullptr);
  while (const std::optional<GpuProcess> process = processes.GetNext()) {
    if (rsmi::ProcessInfo* info = output.Add()) FillProcessInfo(*process, *info);
  }
  return output.Finish();
}

}  // namespace quotarig::hooks
