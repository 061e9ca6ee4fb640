#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>

#include "abi/amdsmi.h"
#include "interposer/hooks/hooks.h"
#include "interposer/hooks/smi_instances.h"
#include "interposer/hooks/smi_view.h"
#include "interposer/support/buffer.h"
#include "interposer/support/gpus.h"
#include "interposer/support/message.h"
#include "interposer/support/text.h"

namespace quotarig::hooks {
namespace {
namespace amd_smi {

using amdsmi::MemoryType;
using amdsmi::Processor;
using amdsmi::Status;
using rsmi::ProcessInfo;

constexpr uint32_t kNewestKnownVersion = 27;

// The first two words of amdsmi_version_t, which every version has.
struct LibraryVersion {
  uint32_t first_word;
  uint32_t second_word;

  // ROCm 6.3.3 reports {25, 1} and still has the entry of 24. ROCm 6.4, the first with the larger
  // one, is library 25.3 and reports {25, 25}.
  bool HasLargeProcessEntry() const {
    return first_word > 25 || (first_word == 25 && second_word >= 3);
  }
};

// clang-format off
#define QUOTARIG_AMDSMI_HOOKS(X) \
  X(amdsmi_get_gpu_memory_total) \
  X(amdsmi_get_gpu_memory_usage) \
  X(amdsmi_get_gpu_vram_usage) \
  X(amdsmi_get_gpu_vram_info) \
  X(amdsmi_get_gpu_process_list) \
  X(amdsmi_get_gpu_compute_process_info) \
  X(amdsmi_get_gpu_compute_process_info_by_pid) \
  X(amdsmi_get_gpu_compute_process_gpus)
#define QUOTARIG_AMDSMI_USED(X) \
  QUOTARIG_AMDSMI_HOOKS(X) \
  X(amdsmi_get_lib_version) \
  X(amdsmi_get_gpu_bdf_id) \
  X(amdsmi_get_socket_handles) \
  X(amdsmi_get_processor_handles)
// clang-format on

// One instance's original functions.
struct AmdSmiFunctions {
#define QUOTARIG_POINTER(name) \
  amdsmi::fn::name* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  QUOTARIG_AMDSMI_USED(QUOTARIG_POINTER)
#undef QUOTARIG_POINTER
  // ROCm 6.0's list is of bare PIDs, and already the container's own: it comes from /proc.
  bool lists_bare_pids = false;

  const DeviceLimit* FindDeviceLimit(Processor gpu) const {
    uint64_t id = 0;
    return amdsmi_get_gpu_bdf_id(gpu, &id) == Status::kSuccess ? FindDeviceLimitByBdf(id) : nullptr;
  }

  // The version determines the layout of some structs. For an unknown one, prints a warning once
  // and returns nullopt.
  std::optional<LibraryVersion> GetVersion() const {
    static constinit std::atomic<bool> reported = false;
    uint64_t words[8] = {};
    amdsmi_get_lib_version(words);
    const auto version = std::bit_cast<LibraryVersion>(words[0]);
    if (version.first_word != 0 && version.first_word <= kNewestKnownVersion) return version;
    if (!reported.exchange(true)) {
      support::PrintError(
          {support::FixedString("amd_smi ", version.first_word).c_str(),
           " is an unsupported version; vram_info and process_list ignore the limit"});
    }
    return std::nullopt;
  }

  bool ShouldReportContainer() const {
    uint32_t sockets = 0;
    return amdsmi_get_socket_handles(&sockets, nullptr) == Status::kSuccess && IsAnyGpuLimited();
  }
};

template <typename Mib>
void OverrideMib(decltype(OverrideTotalBytes) override_bytes, const DeviceLimit* device_limit,
                 Mib& mib) {
  uint64_t bytes = MiB(mib).count();
  override_bytes(device_limit, MemoryType::kVram, bytes);
  mib = static_cast<Mib>(Bytes(bytes).whole_mib());
}

// A `count` of 0 queries the count. An array that is too short is filled to its capacity.
template <typename Entry>
Status ListGpuProcesses(const DeviceLimit* device_limit, void* array, uint32_t& count) {
  const uint32_t capacity = count;
  count = 0;
  GpuProcessIterator processes(device_limit);
  while (const std::optional<GpuProcess> process = processes.GetNext()) {
    if (count++ >= capacity) continue;
    Entry& entry = static_cast<Entry*>(array)[count - 1];
    entry = {.pid = process->pid, .bytes = process->used_bytes.count()};
    entry.vram_bytes = entry.bytes;
    support::Buffer file;
    file.ReadFile(support::FixedString("/proc/", process->pid, "/comm").c_str());
    const std::string_view name = support::Trim(file.text());
    std::copy_n(name.data(), std::min(name.size(), sizeof(entry.name) - 1), entry.name);
  }
  return capacity == 0 || count <= capacity ? Status::kSuccess : Status::kOutOfResources;
}

Status amdsmi_get_gpu_memory_total(const AmdSmiFunctions& smi, Processor gpu, MemoryType type,
                                   uint64_t* bytes) {
  const Status status = smi.amdsmi_get_gpu_memory_total(gpu, type, bytes);
  if (status == Status::kSuccess) OverrideTotalBytes(smi.FindDeviceLimit(gpu), type, *bytes);
  return status;
}

Status amdsmi_get_gpu_memory_usage(const AmdSmiFunctions& smi, Processor gpu, MemoryType type,
                                   uint64_t* bytes) {
  const Status status = smi.amdsmi_get_gpu_memory_usage(gpu, type, bytes);
  if (status == Status::kSuccess) OverrideUsedBytes(smi.FindDeviceLimit(gpu), type, *bytes);
  return status;
}

Status amdsmi_get_gpu_vram_usage(const AmdSmiFunctions& smi, Processor gpu,
                                 amdsmi::VramUsage* usage) {
  const Status status = smi.amdsmi_get_gpu_vram_usage(gpu, usage);
  if (status != Status::kSuccess) return status;
  const DeviceLimit* device_limit = smi.FindDeviceLimit(gpu);
  OverrideMib(OverrideTotalBytes, device_limit, usage->total_mib);
  OverrideMib(OverrideUsedBytes, device_limit, usage->used_mib);
  return status;
}

Status amdsmi_get_gpu_vram_info(const AmdSmiFunctions& smi, Processor gpu, void* info) {
  const Status status = smi.amdsmi_get_gpu_vram_info(gpu, info);
  const DeviceLimit* device_limit = status == Status::kSuccess ? smi.FindDeviceLimit(gpu) : nullptr;
  if (const auto version = device_limit != nullptr ? smi.GetVersion() : std::nullopt) {
    OverrideMib(OverrideTotalBytes, device_limit,
                version->first_word >= 26 ? static_cast<amdsmi::VramInfo26*>(info)->size_mib
                                          : static_cast<amdsmi::VramInfo24*>(info)->size_mib);
  }
  return status;
}

Status amdsmi_get_gpu_process_list(const AmdSmiFunctions& smi, Processor gpu, uint32_t* count,
                                   void* list) {
  const bool can_override =
      !smi.lists_bare_pids && count != nullptr && (*count == 0 || list != nullptr);
  const DeviceLimit* device_limit = can_override ? smi.FindDeviceLimit(gpu) : nullptr;
  const auto version = device_limit != nullptr ? smi.GetVersion() : std::nullopt;
  if (!version) return smi.amdsmi_get_gpu_process_list(gpu, count, list);
  return version->HasLargeProcessEntry()
             ? ListGpuProcesses<amdsmi::ProcessEntry25>(device_limit, list, *count)
             : ListGpuProcesses<amdsmi::ProcessEntry24>(device_limit, list, *count);
}

Status amdsmi_get_gpu_compute_process_info(const AmdSmiFunctions& smi, ProcessInfo* items,
                                           uint32_t* count) {
  if (count == nullptr || !smi.ShouldReportContainer()) {
    return smi.amdsmi_get_gpu_compute_process_info(items, count);
  }
  return ListProcesses(items, *count) ? Status::kSuccess : Status::kInsufficientSize;
}

Status amdsmi_get_gpu_compute_process_info_by_pid(const AmdSmiFunctions& smi, uint32_t pid,
                                                  ProcessInfo* info) {
  if (info == nullptr || !smi.ShouldReportContainer()) {
    return smi.amdsmi_get_gpu_compute_process_info_by_pid(pid, info);
  }
  const std::optional<GpuProcess> process = GpuProcessIterator(nullptr).Find(pid);
  if (process) FillProcessInfo(*process, *info);
  return process ? Status::kSuccess : Status::kNotFound;
}

// GPUs are numbered in the order of their sockets, and within each.
Status amdsmi_get_gpu_compute_process_gpus(const AmdSmiFunctions& smi, uint32_t pid,
                                           uint32_t* devices, uint32_t* count) {
  if (devices == nullptr || count == nullptr || !smi.ShouldReportContainer()) {
    return smi.amdsmi_get_gpu_compute_process_gpus(pid, devices, count);
  }
  if (!GpuProcessIterator(nullptr).Find(pid)) return Status::kNotFound;
  std::array<amdsmi::Socket, support::kMaxGpus> sockets{};
  uint32_t socket_count = sockets.size();
  smi.amdsmi_get_socket_handles(&socket_count, sockets.data());
  OutputArray output(devices, *count);
  for (uint32_t device = 0; const amdsmi::Socket socket : std::span(sockets.data(), socket_count)) {
    std::array<Processor, support::kMaxGpus> gpus{};
    uint32_t gpu_count = gpus.size();
    if (smi.amdsmi_get_processor_handles(socket, &gpu_count, gpus.data()) != Status::kSuccess) {
      continue;
    }
    for (uint32_t i = 0; i < gpu_count; ++i, ++device) {
      const DeviceLimit* device_limit = smi.FindDeviceLimit(gpus[i]);
      if (device_limit == nullptr || !GpuProcessIterator(device_limit).Find(pid)) continue;
      if (uint32_t* item = output.Add()) *item = device;
    }
  }
  return output.Finish() ? Status::kSuccess : Status::kInsufficientSize;
}

}  // namespace amd_smi
}  // namespace

bool HookAmdSmi(const SymbolTable& library, size_t instance_index) {
  // The hooks need these functions, which every version since ROCm 5.7 has.
  if (library.Find("amdsmi_get_gpu_bdf_id") == nullptr ||
      library.Find("amdsmi_get_lib_version") == nullptr) {
    return true;
  }
  using Instances = SmiInstances<amd_smi::AmdSmiFunctions>;
  Instances::GetInstance(instance_index).lists_bare_pids =
      library.Find("amdsmi_get_gpu_process_info") != nullptr;
  bool hooked = InitializeSmiView();
#define QUOTARIG_FIND_AMDSMI(name) library.Find(#name, Instances::GetInstance(instance_index).name);
#define QUOTARIG_REDIRECT_AMDSMI(name) \
  hooked &= Instances::Redirect<amdsmi::fn::name, amd_smi::name>(library, #name, instance_index);
  QUOTARIG_AMDSMI_USED(QUOTARIG_FIND_AMDSMI)
  QUOTARIG_AMDSMI_HOOKS(QUOTARIG_REDIRECT_AMDSMI)
  return hooked;
}

}  // namespace quotarig::hooks
