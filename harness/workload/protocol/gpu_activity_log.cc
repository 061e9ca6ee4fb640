#include "harness/workload/protocol/gpu_activity_log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <string>

namespace quotarig::workload {
namespace {

// "QRJRNL", then a version to increment whenever the file's layout changes.
constexpr uint64_t kActivityLogMagic = 0x5152'4a52'4e4c'0001;

struct ActivityLogHeader {
  uint64_t magic;
  uint64_t entries_claimed;  // may exceed kMaxActivityEntries
  uint64_t entries_offset;
  uint64_t gpu_count, calibration_count, memory_bound_count, code_size;
  Bytes buffer_size;
};

constexpr size_t kEntriesSize = kMaxActivityEntries * sizeof(GpuActivityEntry);

constexpr size_t AlignToCacheLine(size_t size) { return (size + 63) / 64 * 64; }

template <typename Item>
void AppendList(std::string& bytes, std::span<const Item> items) {
  bytes.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
  bytes.resize(AlignToCacheLine(bytes.size()));
}

template <typename Item>
std::span<const Item> ConsumeList(char*& cursor, size_t count) {
  const std::span items(reinterpret_cast<const Item*>(cursor), count);
  cursor += AlignToCacheLine(items.size_bytes());
  return items;
}

}  // namespace

GpuActivityLogFile::GpuActivityLogFile(const KernelConfig& kernel_config)
    : file_(os::CheckSyscall(memfd_create("quotarig-journal", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                             "create the workload's GPU activity log")) {
  std::string lists;
  AppendList(lists, kernel_config.gpus);
  AppendList(lists, kernel_config.calibrations);
  AppendList(lists, kernel_config.memory_bounds);
  AppendList(lists, std::span(kernel_config.code_object));
  entries_offset_ = AlignToCacheLine(sizeof(ActivityLogHeader)) + lists.size();
  const ActivityLogHeader header{kActivityLogMagic,
                                 0,
                                 entries_offset_,
                                 kernel_config.gpus.size(),
                                 kernel_config.calibrations.size(),
                                 kernel_config.memory_bounds.size(),
                                 kernel_config.code_object.size(),
                                 kernel_config.buffer_size};
  std::string bytes;
  AppendList(bytes, std::span(&header, 1));
  if (!os::WriteAll(fd(), bytes + lists) ||
      ftruncate(fd(), static_cast<off_t>(entries_offset_ + kEntriesSize)) != 0 ||
      fcntl(fd(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    os::ThrowErrno("write the workload's GPU activity log");
  }
}

std::optional<std::vector<GpuActivityEntry>> GpuActivityLogFile::ReadEntries() const {
  ActivityLogHeader header{};
  os::CheckSyscall(pread(fd(), &header, sizeof header, 0), "read the workload's GPU activity log");
  if (header.entries_claimed > kMaxActivityEntries) return std::nullopt;
  std::vector<GpuActivityEntry> entries(header.entries_claimed);
  os::CheckSyscall(pread(fd(), entries.data(), entries.size() * sizeof(GpuActivityEntry),
                         static_cast<off_t>(entries_offset_)),
                   "read the workload's GPU activity log");
  std::erase_if(entries, [](const GpuActivityEntry& entry) {
    return entry.kind == GpuActivityEntry::Kind::kUnwritten;
  });
  return entries;
}

std::optional<GpuActivityLog> GpuActivityLog::Open(int fd) {
  ActivityLogHeader header{};
  if (pread(fd, &header, sizeof header, 0) != sizeof header || header.magic != kActivityLogMagic) {
    return std::nullopt;
  }
  GpuActivityLog activity_log;
  activity_log.mapping_ = os::Mapping(fd, header.entries_offset + kEntriesSize);
  char* cursor = static_cast<char*>(activity_log.mapping_.data()) + AlignToCacheLine(sizeof header);
  KernelConfig& kernel_config = activity_log.kernel_config_;
  kernel_config.gpus = ConsumeList<GpuKernelConfig>(cursor, header.gpu_count);
  kernel_config.calibrations = ConsumeList<KernelCalibration>(cursor, header.calibration_count);
  kernel_config.memory_bounds = ConsumeList<float>(cursor, header.memory_bound_count);
  kernel_config.code_object = {ConsumeList<char>(cursor, header.code_size).data(),
                               header.code_size};
  kernel_config.buffer_size = header.buffer_size;
  activity_log.entries_ = reinterpret_cast<GpuActivityEntry*>(cursor);
  return activity_log;
}

void GpuActivityLog::Append(const GpuActivityEntry& entry) const {
  auto* header = static_cast<ActivityLogHeader*>(mapping_.data());
  const uint64_t index = std::atomic_ref(header->entries_claimed).fetch_add(1);
  if (index >= kMaxActivityEntries) return;
  GpuActivityEntry unpublished = entry;
  unpublished.kind = GpuActivityEntry::Kind::kUnwritten;
  entries_[index] = unpublished;
  std::atomic_ref(entries_[index].kind).store(entry.kind);
}

}  // namespace quotarig::workload
