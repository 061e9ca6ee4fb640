#include <fmt/core.h>

#include "fakes/channel/identity.h"
#include "harness/backend/api/pci_address.h"
#include "harness/backend/sim/sysfs/files.h"

namespace quotarig::sysfs {
namespace {

using backend::FormatPciAddress;
using channel::GpuDescription;

constexpr uint32_t kDrmMajor = 226;
constexpr uint32_t kModuleSize = 16 << 20;

Entry MakeDecimalFile(uint64_t number) { return MakeTextFile(std::to_string(number)); }
Entry MakeHexFile(uint32_t number, int digits) {
  return MakeTextFile(fmt::format("0x{:0{}x}", number, digits));
}

// Only the first partition of a package is a PCI device. The others have only DRM nodes.
bool IsPciDevice(const GpuDescription& gpu) { return channel::GetPartitionId(gpu) == 0; }

std::string GetDeviceDirectory(const GpuDescription& gpu) {
  if (!IsPciDevice(gpu)) return kPartitionPrefix + std::to_string(gpu.drm_card_index);
  return fmt::format("/sys/devices/pci{:04x}:{:02x}/{}", gpu.pci.domain, gpu.pci.bus,
                     FormatPciAddress(gpu.pci));
}

std::string GetHwmonDirectory(const GpuDescription& gpu) {
  return fmt::format("{}/hwmon/hwmon{}", GetDeviceDirectory(gpu), gpu.drm_card_index);
}

void AddDrmNode(const std::string& device, const std::string& name, uint32_t minor,
                FileMap& files) {
  const std::string directory = device + "/drm/" + name;
  files[directory + "/dev"] = MakeTextFile(fmt::format("{}:{}", kDrmMajor, minor));
  files[directory + "/device"] = MakeSymlink(device);
  files[fmt::format("{}/{}", kDrmClassDirectory, name)] = MakeSymlink(directory);
}

void AddPciDevice(const GpuDescription& gpu, const std::string& device, FileMap& files) {
  constexpr uint32_t kAccelerator = 0x120000;
  constexpr uint32_t kVgaController = 0x030000;
  const auto add = [&](const char* name, Entry entry) {
    files[device + "/" + name] = std::move(entry);
  };
  const Entry speed =
      MakeTextFile(fmt::format("{:.1f} GT/s PCIe", gpu.pcie_megatransfers / 1000.0));
  add("vendor", MakeHexFile(channel::kAmdVendorId, 4));
  add("device", MakeHexFile(gpu.pci_device_id, 4));
  add("subsystem_vendor", MakeHexFile(channel::kAmdVendorId, 4));
  add("subsystem_device", MakeHexFile(gpu.pci_device_id, 4));
  add("revision", MakeHexFile(gpu.pci_revision, 2));
  add("class", MakeHexFile(channel::IsMi300OrLater(gpu) ? kAccelerator : kVgaController, 6));
  add("uevent", MakeTextFile(fmt::format("DRIVER=amdgpu\nPCI_ID={:04X}:{:04X}\nPCI_SLOT_NAME={}",
                                         channel::kAmdVendorId, gpu.pci_device_id,
                                         FormatPciAddress(gpu.pci))));
  add("numa_node", MakeDecimalFile(gpu.numa_node));
  add("current_link_speed", speed);
  add("max_link_speed", speed);
  add("current_link_width", MakeDecimalFile(gpu.pcie_lanes));
  add("max_link_width", MakeDecimalFile(gpu.pcie_lanes));
  add("power/runtime_status", MakeTextFile("active"));
  add("driver", MakeSymlink(kDriverDirectory));
  add("unique_id", MakeTextFile(fmt::format("{:016x}", gpu.unique_id)));
  add("product_name", MakeTextFile(gpu.product));
  add("mem_info_vram_total", MakeDecimalFile(gpu.vram.count()));
  add("mem_info_vis_vram_total", MakeDecimalFile(gpu.vram.count()));
  if (gpu.hive_id != 0) add("xgmi_hive_info/xgmi_hive_id", MakeDecimalFile(gpu.hive_id));
  if (channel::HasPartitionModes(gpu)) {
    // Only the current modes are available, since a scenario cannot change them.
    add("current_compute_partition", MakeTextFile(gpu.compute_partition));
    add("available_compute_partition", MakeTextFile(gpu.compute_partition));
    add("current_memory_partition", MakeTextFile(gpu.memory_partition));
    add("available_memory_partition", MakeTextFile(gpu.memory_partition));
  }
  files[GetHwmonDirectory(gpu) + "/name"] = MakeTextFile("amdgpu");
  files[GetHwmonDirectory(gpu) + "/power1_cap"] =
      MakeDecimalFile(gpu.power_cap_watts * uint64_t{1'000'000});
  files[fmt::format("{}/{}", kDriverDirectory, FormatPciAddress(gpu.pci))] = MakeSymlink(device);
  files[fmt::format("{}/{}", kPciDevicesDirectory, FormatPciAddress(gpu.pci))] =
      MakeSymlink(device);
}

}  // namespace

void AddModuleFiles(FileMap& files) {
  const std::string module = kModuleDirectory;
  files[module + "/initstate"] = MakeTextFile("live");
  files[module + "/version"] = MakeTextFile(channel::kDriverVersion);
  files[module + "/coresize"] = MakeDecimalFile(kModuleSize);
  files[module + "/refcnt"] = MakeDecimalFile(0);
  files[module + "/holders"] = MakeDirectory();
  files[module + "/drivers/pci:amdgpu"] = MakeSymlink(kDriverDirectory);
  files[fmt::format("{}/module", kDriverDirectory)] = MakeSymlink(module);
  files[kDrmClassDirectory] = MakeDirectory();
  files[kProcModulesPath] =
      MakeTextFile(fmt::format("amdgpu {} 0 - Live 0x0000000000000000", kModuleSize));
}

void AddDeviceFiles(const GpuDescription& gpu, FileMap& files) {
  const std::string device = GetDeviceDirectory(gpu);
  const uint32_t render_minor = channel::GetRenderMinor(gpu);
  AddDrmNode(device, fmt::format("card{}", gpu.drm_card_index), gpu.drm_card_index, files);
  AddDrmNode(device, fmt::format("renderD{}", render_minor), render_minor, files);
  if (IsPciDevice(gpu)) AddPciDevice(gpu, device, files);
}

void AddSensorFiles(const GpuDescription& gpu, const channel::GpuMetrics& reading, FileMap& files) {
  if (!IsPciDevice(gpu)) return;
  const std::string device = GetDeviceDirectory(gpu);
  files[device + "/mem_info_vram_used"] = MakeDecimalFile(reading.vram_used.count());
  files[device + "/mem_info_vis_vram_used"] = MakeDecimalFile(reading.vram_used.count());
  if (gpu.has_ecc != 0) {
    files[device + "/ras/umc_err_count"] = MakeTextFile(
        fmt::format("ue: {}\nce: {}", reading.uncorrectable_errors, reading.correctable_errors));
  }
  // The driver fails reads of these during a reset. A regular file cannot, so they are omitted.
  if (reading.fault == GpuFault::kReset) return;
  files[device + "/gpu_busy_percent"] = MakeDecimalFile(reading.busy_percent);
  files[device + "/mem_busy_percent"] = MakeDecimalFile(reading.memory_busy_percent);
  const std::string sensors = GetHwmonDirectory(gpu);
  files[sensors + (channel::IsMi300OrLater(gpu) ? "/power1_input" : "/power1_average")] =
      MakeDecimalFile(reading.microwatts);
  files[sensors + "/freq1_input"] = MakeDecimalFile(reading.clock_mhz * uint64_t{1'000'000});
}

std::vector<std::string> ListOverlayRoots(const GpuDescription& gpu) {
  if (!IsPciDevice(gpu)) return {GetDeviceDirectory(gpu)};
  return {GetDeviceDirectory(gpu),
          fmt::format("{}/{}", kPciDevicesDirectory, FormatPciAddress(gpu.pci))};
}

}  // namespace quotarig::sysfs
