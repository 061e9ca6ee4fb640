#include "interposer/hooks/vram_files.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "interposer/hooks/smi_view.h"
#include "interposer/support/file.h"
#include "interposer/support/gpus.h"
#include "interposer/support/text.h"

namespace quotarig::hooks {
namespace {

using support::ConsumeItem;

// The latest sample of a "used" file plus 1, or 0, by descriptor modulo the size.
constinit std::array<std::atomic<uint64_t>, 1024> used_samples{};

// Removes the last component of `path` and the slash before it, and returns that component.
std::string_view ConsumeLastComponent(std::string_view& path) {
  std::string_view component = path;
  component.remove_prefix(path.rfind('/') + 1);
  path.remove_suffix(std::min(component.size() + 1, path.size()));
  return component;
}

bool IsReadOnlyAttribute(int descriptor) {
  constexpr off_t kMaxAttributeSize = 4096;
  struct stat status = {};
  return support::StatFile(descriptor, status) && status.st_mode == (S_IFREG | 0444) &&
         status.st_size <= kMaxAttributeSize;
}

// sysfs can also be mounted elsewhere, and other file systems can be mounted below /sys.
bool ReadSysfsPath(int descriptor, support::Buffer& path) {
  constexpr std::string_view kDeletedSuffix = " (deleted)";
  char target[512] = {};
  const support::FixedString link("/proc/thread-self/fd/", descriptor);
  if (readlink(link.c_str(), target, sizeof(target) - 1) < 0) return false;
  std::string_view text = target;
  if (text.ends_with(kDeletedSuffix)) text.remove_suffix(kDeletedSuffix.size());
  struct statfs file_system = {};
  return (text.starts_with("/sys/") ||
          (fstatfs(descriptor, &file_system) == 0 && file_system.f_type == SYSFS_MAGIC)) &&
         path.Append(text);
}

}  // namespace

bool VramFile::Identify(int descriptor) {
  descriptor_ = descriptor;
  if (!IsReadOnlyAttribute(descriptor) || !ReadSysfsPath(descriptor, path_)) return false;
  std::string_view directory = path_.text();
  const std::string_view name = ConsumeLastComponent(directory);
  return name == "properties" ? IdentifyMemoryBank(directory) : IdentifyMemInfo(directory, name);
}

// SLOT/mem_info_vram_total, and the same with "vis_vram" or "used".
bool VramFile::IdentifyMemInfo(std::string_view directory, std::string_view name) {
  if (!support::ConsumePrefix(name, "mem_info_")) return false;
  if (support::ConsumePrefix(name, "vis_")) type_ = rsmi::MemoryType::kVisibleVram;
  if (name != "vram_total" && name != "vram_used") return false;
  kind_ = name == "vram_total" ? Kind::kTotal : Kind::kUsed;
  const std::optional<uint64_t> bdf_id = support::ParsePciBusId(ConsumeLastComponent(directory));
  if (bdf_id) device_limit_ = FindDeviceLimitByBdf(*bdf_id);
  return device_limit_ != nullptr;
}

// NODE/mem_banks/INDEX/properties, in KFD's topology.
bool VramFile::IdentifyMemoryBank(std::string_view directory) {
  kind_ = Kind::kMemoryBank;
  ConsumeLastComponent(directory);
  support::Buffer node_path;
  support::Buffer node;
  if (ConsumeLastComponent(directory) != "mem_banks" || !node_path.Append(directory) ||
      !node_path.Append("/properties") || !node.ReadFile(node_path.text().data()) ||
      GetKfdProperty(node.text(), "simd_count") == 0) {
    return false;
  }
  device_limit_ = FindDeviceLimitByBdf(GetKfdProperty(node.text(), "domain") << 32 |
                                       GetKfdProperty(node.text(), "location_id"));
  return device_limit_ != nullptr;
}

bool VramFile::RenderContents(int64_t offset, support::Buffer& text) const {
  support::Buffer driver_text;
  if (!driver_text.ReadFile(path_.text().data())) return false;
  if (kind_ == Kind::kMemoryBank) return RenderMemoryBank(driver_text.text(), text);
  uint64_t bytes = support::ParseNumber(driver_text.text()).value_or(0);
  if (kind_ == Kind::kTotal) {
    OverrideTotalBytes(device_limit_, type_, bytes);
  } else {
    std::atomic<uint64_t>& sample = used_samples[descriptor_ % used_samples.size()];
    if (offset == 0 || sample == 0) {
      OverrideUsedBytes(device_limit_, type_, bytes);
      sample = bytes + 1;
    }
    bytes = sample - 1;
  }
  return text.Append(support::FixedString("", bytes, "\n").c_str());
}

bool VramFile::RenderMemoryBank(std::string_view lines, support::Buffer& text) const {
  constexpr uint64_t kPublicVramHeap = 1;
  constexpr uint64_t kPrivateVramHeap = 2;
  constexpr std::string_view kSizePrefix = "size_in_bytes ";
  const uint64_t heap_type = GetKfdProperty(lines, "heap_type");
  uint64_t bytes = GetKfdProperty(lines, "size_in_bytes");
  if (heap_type == kPublicVramHeap || heap_type == kPrivateVramHeap) {
    OverrideTotalBytes(device_limit_, type_, bytes);
  }
  const support::FixedString size_line(kSizePrefix, bytes);
  while (!lines.empty()) {
    const std::string_view line = ConsumeItem(lines, '\n');
    if (!text.Append(line.starts_with(kSizePrefix) ? size_line.c_str() : line) ||
        !text.Append("\n")) {
      return false;
    }
  }
  return true;
}

}  // namespace quotarig::hooks
