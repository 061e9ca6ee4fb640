#include "harness/backend/sim/supervisor/tracee.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <sstream>
#include <utility>

namespace quotarig::supervisor {

std::string_view Tracee::ReadCachedProcFile(os::Fd& file, const char* entry,
                                            std::span<char> buffer) const {
  if (!file) {
    const std::string path = GetProcPath("task/" + std::to_string(tid_) + "/" + entry);
    file = os::Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file && (errno == EMFILE || errno == ENFILE)) os::ThrowErrno("open " + path);
  }
  const ssize_t count = TEMP_FAILURE_RETRY(pread(file.get(), buffer.data(), buffer.size(), 0));
  return {buffer.data(), count < 0 ? 0 : static_cast<size_t>(count)};
}

std::string_view Tracee::ReadStatFields(std::span<char> buffer) {
  const std::string_view text = ReadCachedProcFile(stat_, "stat", buffer);
  const size_t name_end = text.rfind(") ");
  return name_end == std::string_view::npos ? "X" : text.substr(name_end + 2);
}

Tracee::Usage Tracee::ReadUsage() {
  char buffer[kStatBufferSize];
  Usage usage;
  long user_ticks = 0;
  long system_ticks = 0;
  // Fields 12, 14, 15 and 24 of proc_pid_stat(5).
  std::sscanf(std::string(ReadStatFields(buffer)).c_str(),
              "%*c %*d %*d %*d %*d %*d %*u %*u %*u %lu %*u %ld %ld %*d %*d %*d %*d %*d %*d %*u %*u "
              "%lu",
              &usage.major_fault_count, &user_ticks, &system_ticks, &usage.resident_page_count);
  usage.cpu_time = Duration(std::chrono::seconds(user_ticks + system_ticks)) / sysconf(_SC_CLK_TCK);
  return usage;
}

std::string Tracee::ReadProcField(const std::string& entry, const std::string& label) const {
  const std::string text = "\n" + ReadProcFile(entry).value_or("");
  const size_t line = text.find("\n" + label);
  if (line == std::string::npos) return "";
  const size_t start = line + 1 + label.size();
  return text.substr(start, text.find('\n', start) - start);
}

uint64_t Tracee::ReadSignalSet(const std::string& label) const {
  return std::strtoull(ReadProcField("status", label).c_str(), nullptr, 16);
}

bool Tracee::HasSignalHandler(int signal) const {
  return (ReadSignalSet("SigCgt:") >> (signal - 1) & 1) != 0;
}

bool Tracee::IsSignalPending(int signal) const {
  return ((ReadSignalSet("SigPnd:") | ReadSignalSet("ShdPnd:")) >> (signal - 1) & 1) != 0;
}

std::vector<pid_t> Tracee::GetNamespaceIds() const {
  std::istringstream ids(ReadProcField("status", "NSpid:"));
  return {std::istream_iterator<pid_t>(ids), {}};
}

uint64_t Tracee::GetFileOffset(int fd) const {
  return std::strtoull(ReadProcField("fdinfo/" + std::to_string(fd), "pos:").c_str(), nullptr, 10);
}

std::optional<int> Tracee::GetEventfdId(int fd) const {
  const std::string id = ReadProcField("fdinfo/" + std::to_string(fd), "eventfd-id:");
  return id.empty() ? std::nullopt : std::optional(std::atoi(id.c_str()));
}

std::vector<MemoryMapping> Tracee::ReadMappings() const {
  return ParseMemoryMaps(ReadProcFile("maps").value_or(""));
}

std::optional<MemoryMapping> Tracee::FindMapping(uint64_t address) const {
  for (MemoryMapping& mapping : ReadMappings()) {
    if (mapping.start <= address && address < mapping.end) return std::move(mapping);
  }
  return std::nullopt;
}

std::optional<Tracee::FileLocation> Tracee::FindInSharedMemory(uint64_t address) const {
  const std::optional<MemoryMapping> mapping = FindMapping(address);
  if (!mapping || !mapping->is_shared) return std::nullopt;
  return FileLocation{mapping->device, mapping->inode, mapping->offset + address - mapping->start};
}

std::optional<std::string> Tracee::ReadPath(uint64_t address) const {
  constexpr uint64_t kPageSize = 4096;
  std::string path;
  while (path.size() < PATH_MAX) {
    char chunk[256];  // never across a page, since the next may not be mapped
    const size_t size = std::min<size_t>(sizeof chunk, kPageSize - address % kPageSize);
    if (!Read(address, chunk, size)) break;
    const size_t length = strnlen(chunk, size);
    path.append(chunk, length);
    if (length < size) return path;
    address += size;
  }
  return std::nullopt;
}

}  // namespace quotarig::supervisor
