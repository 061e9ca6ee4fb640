#include "harness/workload/program/workload_context.h"

#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstring>
#include <functional>
#include <stdexcept>

#include "harness/workload/protocol/shared_memory_layout.h"

namespace quotarig::workload {
namespace {

size_t GetFileSize(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 ? static_cast<size_t>(status.st_size) : 0;
}

void CheckSharedMemory(bool condition) {
  if (condition) return;
  throw std::runtime_error(
      "descriptors 3 and 4 hold no valid step program: this program must be started by quotarig "
      "of the same version");
}

}  // namespace

WorkloadContext::WorkloadContext(int process_memory_fd, int run_memory_fd) {
  const size_t size = GetFileSize(process_memory_fd);
  ProcessMemoryHeader header{};
  CheckSharedMemory(pread(process_memory_fd, &header, sizeof header, 0) == sizeof header &&
                    header.magic == kProcessMemoryMagic);
  CheckSharedMemory(header.slot_count <= size / sizeof(StepSlot));
  const size_t program_offset = GetProgramOffset(header.slot_count);
  CheckSharedMemory(program_offset <= size && header.program_size == size - program_offset);
  process_memory_ = os::Mapping(process_memory_fd, size);
  marks_calls_ = header.marks_calls != 0;

  std::optional<StepProgram> program = DecodeProgram(
      {static_cast<const char*>(process_memory_.data()) + program_offset, header.program_size});
  if (program) program_ = std::move(*program);
  CheckSharedMemory(program && program_.step_ids.size() == header.slot_count);

  CheckSharedMemory(GetFileSize(run_memory_fd) ==
                    GetRunMemorySize(program_.barrier_party_counts.size()));
  run_memory_ = os::Mapping(run_memory_fd, GetRunMemorySize(program_.barrier_party_counts.size()));
}

ProcessLog WorkloadContext::log() const {
  auto* clock =
      reinterpret_cast<ClockState*>(static_cast<char*>(run_memory_.data()) + kClockOffset);
  return {process_memory_.data(), program_.step_ids.size(), {clock, program_.monotonic_origin}};
}

void WorkloadContext::WaitAtBarrier(int barrier) const {
  char* barriers = static_cast<char*>(run_memory_.data()) + kBarriersOffset;
  uint64_t& word = reinterpret_cast<BarrierState*>(barriers)[barrier].arrival_count;
  const std::atomic_ref arrivals(word);
  const auto parties = static_cast<uint64_t>(program_.barrier_party_counts[barrier]);

  const uint64_t previous_count = arrivals.fetch_add(1);
  const uint64_t release_count = (previous_count / parties + 1) * parties;
  if (previous_count + 1 == release_count) {
    syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
    return;
  }
  for (uint64_t observed_count = previous_count + 1; observed_count < release_count;
       observed_count = arrivals.load()) {
    syscall(SYS_futex, &word, FUTEX_WAIT, static_cast<uint32_t>(observed_count), nullptr, nullptr,
            0);
  }
}

void WorkloadContext::ExportBlock(const std::string& name, const ExportedBlock& block) const {
  ExportEntry& entry = FindOrClaimExportEntry(name);
  static_assert(sizeof entry.handle == sizeof block.handle);
  std::memcpy(entry.handle, &block.handle, sizeof entry.handle);
  entry.size = block.size.count();
  std::atomic_ref(entry.written).store(1);
}

ExportedBlock WorkloadContext::ImportBlock(const std::string& name) const {
  ExportEntry& entry = FindOrClaimExportEntry(name);
  if (std::atomic_ref(entry.written).load() == 0) {
    throw std::runtime_error("no step has exported the block \"" + name +
                             "\" yet: wait for it at a barrier");
  }
  ExportedBlock block{.size = Bytes(entry.size)};
  std::memcpy(&block.handle, entry.handle, sizeof entry.handle);
  return block;
}

ExportEntry& WorkloadContext::FindOrClaimExportEntry(const std::string& name) const {
  const uint64_t key = std::hash<std::string>()(name) | 1;
  for (size_t i = 0; i < kMaxExports; ++i) {
    ExportEntry& entry = static_cast<ExportEntry*>(run_memory_.data())[i];
    uint64_t found = 0;
    if (std::atomic_ref(entry.key).compare_exchange_strong(found, key) || found == key)
      return entry;
  }
  throw std::runtime_error("a scenario can export at most " + std::to_string(kMaxExports) +
                           " blocks");
}

}  // namespace quotarig::workload
