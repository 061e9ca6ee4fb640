#include "harness/backend/sim/supervisor/proc_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <map>
#include <sstream>
#include <vector>

#include "harness/backend/sim/supervisor/clocks.h"
#include "harness/backend/sim/supervisor/resource_usage.h"

namespace quotarig::supervisor {
namespace {

constexpr std::string_view kUuidFile = "/proc/sys/kernel/random/uuid";

// Whether `path` is /proc/PID/`file_name` or /proc/PID/task/TID/`file_name`.
bool IsTaskFile(const std::filesystem::path& path, std::string_view file_name) {
  return path.native().starts_with("/proc/") && path.filename() == file_name &&
         std::isdigit(path.parent_path().filename().c_str()[0]) != 0;
}

bool IsMemoryInfo(std::string_view path) {
  return path == "/proc/meminfo" ||
         (path.starts_with("/sys/devices/system/node/") && path.ends_with("/meminfo"));
}

// The host's memory, all of it free. Each line is "[Node N ]KEY: VALUE[ kB]".
std::string GenerateMemoryInfo(const std::string& real_text) {
  std::string text;
  uint64_t latest_total = 0;
  std::istringstream lines(real_text);
  for (std::string line; std::getline(lines, line);) {
    const std::string key = line.substr(0, line.find(':'));
    uint64_t value =
        std::strtoull(line.c_str() + std::min(key.size() + 1, line.size()), nullptr, 10);
    if (key.ends_with("Total")) {
      latest_total = value;
    } else if (key.ends_with("Free") || key.ends_with("Available")) {
      value = latest_total;
    } else if (!key.ends_with("size") && !key.ends_with("Limit")) {
      value = 0;
    }
    text += fmt::format("{:<15} {:8}{}\n", key + ":", value, line.ends_with(" kB") ? " kB" : "");
  }
  return text;
}

std::string GenerateUptime(Instant now) {
  const auto centiseconds = GetUptime(now) / std::chrono::milliseconds(10);
  return fmt::format("{0}.{1:02} {0}.{1:02}\n", centiseconds / 100, centiseconds % 100);
}

// Version 4, as the kernel's are.
std::string GenerateUuid(Random& random) {
  const uint64_t high = random.Next();
  const uint64_t low = random.Next();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}\n", high >> 32, high >> 16 & 0xffff,
                     high & 0xfff, 0x8000 | (low >> 48 & 0x3fff), low & 0xffffffffffff);
}

// The host's CPUs, idle since a boot time that agrees with the clocks.
std::string GenerateSystemStat(const std::string& real_text, Instant now) {
  const int64_t idle_ticks = ToClockTicks(GetUptime(now));
  std::string cpu_lines;
  int64_t cpu_count = 0;
  std::istringstream lines(real_text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("cpu") || line.starts_with("cpu ")) continue;
    cpu_lines +=
        fmt::format("{} 0 0 0 {} 0 0 0 0 0 0\n", line.substr(0, line.find(' ')), idle_ticks);
    ++cpu_count;
  }
  return fmt::format(
      "cpu  0 0 0 {} 0 0 0 0 0 0\n{}intr 0\nctxt 0\nbtime {}\nprocesses 0\nprocs_running 1\n"
      "procs_blocked 0\nsoftirq 0 0 0 0 0 0 0 0 0 0 0\n",
      idle_ticks * cpu_count, cpu_lines, ToTimespec(kRealtimeOrigin - kMonotonicOrigin).tv_sec);
}

// The real state of a thread that the supervisor holds is always `t`.
std::string_view GetVisibleState(const Thread* thread, const Thread& reader) {
  using State = Thread::State;
  if (thread == nullptr || thread->state() == State::kZombie) return "Z (zombie)";
  if (thread->state() == State::kStopped) return "T (stopped)";
  const bool is_runnable =
      thread == &reader || thread->state() == State::kReady || thread->state() == State::kPreempted;
  return is_runnable ? "R (running)" : "S (sleeping)";
}

std::string GenerateTaskStatus(const std::string& real_text, std::string_view state) {
  const std::map<std::string, std::string_view> replacements = {
      {"State", state},
      {"VmHWM", "       0 kB"},
      {"VmRSS", "       0 kB"},
      {"RssAnon", "       0 kB"},
      {"RssFile", "       0 kB"},
      {"RssShmem", "       0 kB"},
      {"VmPTE", "       0 kB"},
      {"VmSwap", "       0 kB"},
      {"SigQ", "0/0"},
      {"voluntary_ctxt_switches", "0"},
      {"nonvoluntary_ctxt_switches", "0"}};
  std::string text;
  std::istringstream lines(real_text);
  for (std::string line; std::getline(lines, line);) {
    const auto found = replacements.find(line.substr(0, line.find(':')));
    text +=
        found == replacements.end() ? line : fmt::format("{}:\t{}", found->first, found->second);
    text += '\n';
  }
  return text;
}

std::string GenerateTaskStat(std::string_view path, const std::string& real_text, const Task& task,
                             const Thread& reader, Tracer& tracer) {
  // Field numbers of proc_pid_stat(5).
  enum Field { kState = 3, kUserTime = 14, kChildrenUserTime = 16, kStartTime = 22 };
  // Page faults, system times, resident pages, wait channel, CPU, disk delays and guest times.
  constexpr size_t kHostDependentFields[] = {10, 11, 12, 13, 15, 17, 24, 35, 39, 42, 43, 44};

  const size_t name_end = real_text.rfind(") ");
  if (name_end == std::string::npos) return real_text;
  std::istringstream words(real_text.substr(name_end + 2));
  std::vector<std::string> fields{std::istream_iterator<std::string>(words), {}};
  const auto set_field = [&](size_t number, const auto& value) {
    if (number - kState < fields.size()) fields[number - kState] = fmt::to_string(value);
  };

  const Thread* thread = tracer.FindThread(task.serial);
  const CpuTimes times = GetCpuTimes(tracer, task);
  const bool is_of_thread = thread != nullptr && path.find("/task/") != std::string_view::npos;
  set_field(kState, GetVisibleState(thread, reader).front());
  set_field(kUserTime, ToClockTicks(is_of_thread ? thread->cpu_clock() : times.own));
  set_field(kChildrenUserTime, ToClockTicks(times.children));
  set_field(kStartTime, ToClockTicks(GetUptime(task.start)));
  for (const size_t number : kHostDependentFields) set_field(number, 0);
  return fmt::format("{}) {}\n", real_text.substr(0, name_end), fmt::join(fields, " "));
}

}  // namespace

bool IsVirtualProcFile(std::string_view path) {
  return path == "/proc/uptime" || path == "/proc/loadavg" || path == "/proc/stat" ||
         path == kUuidFile || IsMemoryInfo(path) || IsTaskFile(path, "stat") ||
         IsTaskFile(path, "status");
}

std::optional<std::string> GenerateProcFile(std::string_view path, const std::string& real_text,
                                            const Thread& reader, Tracer& tracer, Instant now,
                                            Random& random) {
  if (path == "/proc/uptime") return GenerateUptime(now);
  if (path == "/proc/loadavg")
    return fmt::format("0.00 0.00 0.00 1/{} 1\n", reader.container().thread_count);
  if (path == "/proc/stat") return GenerateSystemStat(real_text, now);
  if (IsMemoryInfo(path)) return GenerateMemoryInfo(real_text);
  if (path == kUuidFile) return GenerateUuid(random);

  const std::map<pid_t, Task>& tasks = reader.container().tasks;
  const auto task =
      tasks.find(std::atoi(std::filesystem::path(path).parent_path().filename().c_str()));
  if (task == tasks.end()) return std::nullopt;
  if (IsTaskFile(path, "stat"))
    return GenerateTaskStat(path, real_text, task->second, reader, tracer);
  return GenerateTaskStatus(real_text,
                            GetVisibleState(tracer.FindThread(task->second.serial), reader));
}

}  // namespace quotarig::supervisor
