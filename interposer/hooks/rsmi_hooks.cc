#include <cstdint>
#include <optional>

#include "abi/rsmi.h"
#include "interposer/hooks/hooks.h"
#include "interposer/hooks/smi_instances.h"
#include "interposer/hooks/smi_view.h"

namespace quotarig::hooks {
namespace {
namespace rocm_smi {

using rsmi::MemoryType;
using rsmi::ProcessInfo;
using rsmi::Status;

// clang-format off
#define QUOTARIG_RSMI_HOOKS(X) \
  X(rsmi_dev_memory_total_get) \
  X(rsmi_dev_memory_usage_get) \
  X(rsmi_compute_process_info_get) \
  X(rsmi_compute_process_info_by_pid_get) \
  X(rsmi_compute_process_info_by_device_get) \
  X(rsmi_compute_process_gpus_get)
#define QUOTARIG_RSMI_USED(X) QUOTARIG_RSMI_HOOKS(X) X(rsmi_num_monitor_devices) X(rsmi_dev_pci_id_get)
// clang-format on

// One instance's original functions.
struct RocmSmiFunctions {
#define QUOTARIG_POINTER(name) \
  rsmi::fn::name* name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  QUOTARIG_RSMI_USED(QUOTARIG_POINTER)
#undef QUOTARIG_POINTER

  const DeviceLimit* FindDeviceLimit(uint32_t device) const {
    uint64_t id = 0;
    return rsmi_dev_pci_id_get(device, &id) == Status::kSuccess ? FindDeviceLimitByBdf(id)
                                                                : nullptr;
  }
};

Status rsmi_dev_memory_total_get(const RocmSmiFunctions& smi, uint32_t device, MemoryType type,
                                 uint64_t* bytes) {
  const Status status = smi.rsmi_dev_memory_total_get(device, type, bytes);
  if (status == Status::kSuccess) OverrideTotalBytes(smi.FindDeviceLimit(device), type, *bytes);
  return status;
}

Status rsmi_dev_memory_usage_get(const RocmSmiFunctions& smi, uint32_t device, MemoryType type,
                                 uint64_t* bytes) {
  const Status status = smi.rsmi_dev_memory_usage_get(device, type, bytes);
  if (status == Status::kSuccess) OverrideUsedBytes(smi.FindDeviceLimit(device), type, *bytes);
  return status;
}

Status rsmi_compute_process_info_get(const RocmSmiFunctions& smi, ProcessInfo* items,
                                     uint32_t* count) {
  if (count == nullptr || !IsAnyGpuLimited()) {
    return smi.rsmi_compute_process_info_get(items, count);
  }
  return ListProcesses(items, *count) ? Status::kSuccess : Status::kInsufficientSize;
}

Status rsmi_compute_process_info_by_pid_get(const RocmSmiFunctions& smi, uint32_t pid,
                                            ProcessInfo* info) {
  if (info == nullptr || !IsAnyGpuLimited()) {
    return smi.rsmi_compute_process_info_by_pid_get(pid, info);
  }
  const std::optional<GpuProcess> process = GpuProcessIterator(nullptr).Find(pid);
  if (process) FillProcessInfo(*process, *info);
  return process ? Status::kSuccess : Status::kNotFound;
}

Status rsmi_compute_process_info_by_device_get(const RocmSmiFunctions& smi, uint32_t pid,
                                               uint32_t device, ProcessInfo* info) {
  const DeviceLimit* device_limit = info != nullptr ? smi.FindDeviceLimit(device) : nullptr;
  if (device_limit == nullptr)
    return smi.rsmi_compute_process_info_by_device_get(pid, device, info);
  if (!GpuProcessIterator(nullptr).Find(pid)) return Status::kNotFound;
  FillProcessInfo(GpuProcessIterator(device_limit).Find(pid).value_or(GpuProcess{.pid = pid}),
                  *info);
  return Status::kSuccess;
}

Status rsmi_compute_process_gpus_get(const RocmSmiFunctions& smi, uint32_t pid, uint32_t* devices,
                                     uint32_t* count) {
  uint32_t device_count = 0;
  if (count == nullptr || !IsAnyGpuLimited() ||
      smi.rsmi_num_monitor_devices(&device_count) != Status::kSuccess) {
    return smi.rsmi_compute_process_gpus_get(pid, devices, count);
  }
  if (!GpuProcessIterator(nullptr).Find(pid)) return Status::kNotFound;
  OutputArray output(devices, *count);
  for (uint32_t device = 0; device < device_count; ++device) {
    const DeviceLimit* device_limit = smi.FindDeviceLimit(device);
    if (device_limit == nullptr || !GpuProcessIterator(device_limit).Find(pid)) continue;
    if (uint32_t* item = output.Add()) *item = device;
  }
  return output.Finish() ? Status::kSuccess : Status::kInsufficientSize;
}

}  // namespace rocm_smi
}  // namespace

bool HookRocmSmi(const SymbolTable& library, size_t instance_index) {
  using Instances = SmiInstances<rocm_smi::RocmSmiFunctions>;
  bool hooked = InitializeSmiView();
#define QUOTARIG_FIND_RSMI(name) library.Find(#name, Instances::GetInstance(instance_index).name);
#define QUOTARIG_REDIRECT_RSMI(name) \
  hooked &= Instances::Redirect<rsmi::fn::name, rocm_smi::name>(library, #name, instance_index);
  QUOTARIG_RSMI_USED(QUOTARIG_FIND_RSMI)
  QUOTARIG_RSMI_HOOKS(QUOTARIG_REDIRECT_RSMI)
  return hooked;
}

}  // namespace quotarig::hooks
