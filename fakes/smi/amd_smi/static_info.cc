// libamd_smi's queries for static GPU properties.
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "fakes/smi/amd_smi/handles.h"

namespace quotarig::fake_smi::amd_smi {
namespace {

using channel::GpuDescription;

constexpr uint32_t kUnknown = UINT32_MAX;

template <typename Info>
Result WriteAsicInfo(ApiContext& context, void* out) {
  const GpuDescription& gpu = context.gpu();
  Info info{.vendor_id = channel::kAmdVendorId,
            .subsystem_vendor_id = channel::kAmdVendorId,
            .device_id = gpu.pci_device_id,
            .revision = gpu.pci_revision,
            .oam_id = IsInstinct(gpu)             ? GetPackageIndex(gpu)
                      : context.IsAtLeast({7, 0}) ? kUnknown
                                                  : UINT16_MAX,
            .cus = gpu.cu_count,
            .gfx_version = GetGraphicsVersion(context),
            .subsystem_id = gpu.pci_device_id};
  CopyString(info.name, gpu.product);
  CopyString(info.vendor, kVendorName);
  CopyString(info.serial, FormatSerialNumber(gpu));
  return context.WriteValue(static_cast<Info*>(out), info);
}

template <typename Info>
Result WriteBoardInfo(ApiContext& context, void* out) {
  Info info{};
  CopyString(info.serial, FormatSerialNumber(context.gpu()));
  CopyString(info.name, context.gpu().product);
  CopyString(info.manufacturer, "AMD");
  return context.WriteValue(static_cast<Info*>(out), info);
}

template <typename Info>
Result WriteDriverInfo(ApiContext& context, void* out) {
  Info info{};
  CopyString(info.version, channel::kDriverVersion);
  CopyString(info.name, "amdgpu");
  return context.WriteValue(static_cast<Info*>(out), info);
}

template <typename Info>
Result WriteVbiosInfo(ApiContext& context, void* out) {
  Info info{};
  CopyString(info.name, context.gpu().product);
  CopyString(info.part_number, FormatVbiosVersion(context.gpu()));
  return context.WriteValue(static_cast<Info*>(out), info);
}

// Profiles specify neither the memory type nor its vendor; 0 means unknown for both.
template <typename Info>
Info MakeVramInfo(const GpuDescription& gpu) {
  return {.size_mib = gpu.vram.whole_mib(),
          .bus_bits = gpu.memory_bus_bits,
          .gigabytes = gpu.memory_gigabytes_per_s};
}

}  // namespace

// Defines a getter that writes `value`, an expression that may use the GpuDescription `gpu`.
// NOLINTBEGIN(bugprone-macro-parentheses): `Type` is a type name
#define QUOTARIG_AMDSMI_GETTER(name, Type, value)               \
  Status name(Processor handle, Type* out) {                    \
    ApiContext context = BeginProcessorCall(#name, handle);     \
    [[maybe_unused]] const GpuDescription& gpu = context.gpu(); \
    return context.WriteValue(out, value);                      \
  }
// NOLINTEND(bugprone-macro-parentheses)

QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_id, uint16_t, gpu.pci_device_id)
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_revision, uint16_t, gpu.pci_revision)
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_subsystem_id, uint16_t, gpu.pci_device_id)
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_device_bdf, amdsmi::Bdf, GetBdf(gpu))
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_bdf_id, uint64_t, GetBdfId(gpu))
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_xcd_counter, uint16_t, gpu.xcd_count)
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_topo_numa_affinity, int32_t, gpu.numa_node)
QUOTARIG_AMDSMI_GETTER(amdsmi_topo_get_numa_node_number, uint32_t, gpu.numa_node)
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_pci_replay_counter, uint64_t, 0)
QUOTARIG_AMDSMI_GETTER(amdsmi_is_gpu_power_management_enabled, bool, true)
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_metrics_header_info, rsmi::MetricsHeader,
                       GetMetricsHeader(gpu))
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_perf_level, rsmi::PerformanceLevel,
                       rsmi::PerformanceLevel::kAuto)
QUOTARIG_AMDSMI_GETTER(amdsmi_get_gpu_kfd_info, amdsmi::KfdInfo,
                       (amdsmi::KfdInfo{gpu.kfd_gpu_id, gpu.kfd_node,
                                        channel::GetPartitionId(gpu)}))

Status amdsmi_get_gpu_vendor_name(Processor handle, char* name, size_t capacity) {
  return BeginProcessorCall(__func__, handle).WriteString(name, capacity, kVendorName);
}

Status amdsmi_get_gpu_subsystem_name(Processor handle, char* name, size_t capacity) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  return context.WriteString(name, capacity, context.gpu().product);
}

// Encodes the serial number and the device ID in the fields of a version 1 UUID.
Status amdsmi_get_gpu_device_uuid(Processor handle, uint32_t* capacity, char* uuid) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  context.Require(capacity != nullptr && *capacity >= amdsmi::kUuidSize, kInvalidArgument);
  const uint64_t serial = context.gpu().unique_id;
  char text[64];
  std::snprintf(text, sizeof text, "%02" PRIx64 "ff%04x-0000-1000-80%02" PRIx64 "-%012" PRIx64,
                serial >> 56, context.gpu().pci_device_id, serial >> 48 & 0xFF,
                serial & 0xFFFF'FFFF'FFFF);
  return context.WriteString(uuid, amdsmi::kUuidSize, text);
}

Status amdsmi_get_gpu_asic_info(Processor handle, void* info) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const Layout layout = SelectLayout(context);
  if (layout == Layout::k245) return WriteAsicInfo<amdsmi::AsicInfo245>(context, info);
  if (layout == Layout::k246) return WriteAsicInfo<amdsmi::AsicInfo246>(context, info);
  return WriteAsicInfo<amdsmi::AsicInfo25>(context, info);
}

Status amdsmi_get_gpu_board_info(Processor handle, void* info) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const Layout layout = SelectLayout(context);
  if (layout == Layout::k245) return WriteBoardInfo<amdsmi::BoardInfo245>(context, info);
  if (layout == Layout::k246) return WriteBoardInfo<amdsmi::BoardInfo246>(context, info);
  return WriteBoardInfo<amdsmi::BoardInfo25>(context, info);
}

Status amdsmi_get_gpu_driver_info(Processor handle, void* info) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  if (SelectLayout(context) < Layout::k25)
    return WriteDriverInfo<amdsmi::DriverInfo24>(context, info);
  return WriteDriverInfo<amdsmi::DriverInfo25>(context, info);
}

Status amdsmi_get_gpu_vbios_info(Processor handle, void* info) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const Layout layout = SelectLayout(context);
  if (layout == Layout::k26) return WriteVbiosInfo<amdsmi::VbiosInfo26>(context, info);
  if (layout == Layout::k25) return WriteVbiosInfo<amdsmi::VbiosInfo25>(context, info);
  return WriteVbiosInfo<amdsmi::VbiosInfo24>(context, info);
}

Status amdsmi_get_gpu_vram_info(Processor handle, void* info) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  if (!context.Require(info != nullptr, kInvalidArgument).ok()) return context.result();
  const Layout layout = SelectLayout(context);
  if (layout == Layout::k26) {
    return context.WriteValue(static_cast<amdsmi::VramInfo26*>(info),
                              MakeVramInfo<amdsmi::VramInfo26>(context.gpu()));
  }
  const auto legacy_info = MakeVramInfo<amdsmi::VramInfo24>(context.gpu());
  std::memcpy(info, &legacy_info,
              layout == Layout::k245 ? offsetof(amdsmi::VramInfo24, bus_bits) : sizeof legacy_info);
  return kOk;
}

// HIP numbers its devices in the order of their KFD nodes.
Status amdsmi_get_gpu_enumeration_info(Processor handle, amdsmi::EnumerationInfo* out) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const GpuDescription& gpu = context.gpu();
  amdsmi::EnumerationInfo info{channel::GetRenderMinor(gpu), gpu.drm_card_index, gpu.kfd_node};
  for (const uint32_t other : GetSession().ListGpus()) {
    if (ApiContext::QueryGpu(other).gpu().kfd_node < gpu.kfd_node) ++info.hip_id;
  }
  std::snprintf(info.hip_uuid, sizeof info.hip_uuid, "GPU-%016" PRIx64, gpu.unique_id);
  return context.WriteValue(out, info);
}

Status amdsmi_get_gpu_cache_info(Processor handle, amdsmi::CacheInfo* out) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const GpuDescription& gpu = context.gpu();
  amdsmi::CacheInfo info{};
  const auto add = [&](uint32_t level, Bytes size, uint32_t instances) {
    if (size == Bytes()) return;
    info.caches[info.count++] = {amdsmi::kDataCache | amdsmi::kSimdCache,
                                 static_cast<uint32_t>(size.count() >> 10), level,
                                 gpu.cu_count / instances, instances};
  };
  add(1, gpu.l1_cache, gpu.cu_count);
  add(2, gpu.l2_cache, gpu.xcd_count);
  add(3, gpu.l3_cache, 1);
  return context.WriteValue(out, info);
}

Status amdsmi_get_gpu_compute_partition(Processor handle, char* name, uint32_t capacity) {
  return WriteComputePartition(BeginProcessorCall(__func__, handle), name, capacity);
}

Status amdsmi_get_gpu_accelerator_partition_profile(Processor handle, amdsmi::PartitionProfile* out,
                                                    uint32_t* partition) {
  constexpr std::string_view kInitials = "SDTQC";
  ApiContext context = BeginProcessorCall(__func__, handle);
  const GpuDescription& gpu = context.gpu();
  context.WriteValue(partition, channel::GetPartitionId(gpu));
  if (!context.RequireFeature(channel::HasPartitionModes(gpu)).ok()) return context.result();
  const auto mode = static_cast<uint32_t>(kInitials.find(gpu.compute_partition[0]) + 1);
  const uint32_t nps = std::string_view(gpu.memory_partition).back() - '0';
  return context.WriteValue(out, amdsmi::PartitionProfile{mode, gpu.partition_count, nps});
}

Status amdsmi_get_gpu_memory_partition(Processor handle, char* name, uint32_t capacity) {
  return WriteMemoryPartition(BeginProcessorCall(__func__, handle), name, capacity);
}

}  // namespace quotarig::fake_smi::amd_smi
