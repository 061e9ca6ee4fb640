// The file through which a scenario's processes share one GPU emulated on a CPU core: a
// SharedDeviceState written by the harness, followed by one line per message from a process.
#pragma once

#include <atomic>
#include <cstdint>

#include "fakes/channel/gpu.h"

namespace quotarig::cpu {

// Holds the file's path. If it is unset, as in quotarig-survey, a process creates a small private
// device.
inline constexpr char kDeviceFileVariable[] = "QUOTARIG_CPU_CARD";

inline constexpr uint32_t kMaxProcesses = 1024;

struct SharedDeviceState {
  channel::NodeDescription node;
  channel::GpuDescription gpu;
  // Device memory per slot. Entry i counts only while a process holds a lock on byte i of the file,
  // so that a dead process's memory is released automatically.
  std::atomic<uint64_t> allocated_bytes[kMaxProcesses];
};

// The first character of a line.
enum class MessageKind : char {
  kUnsupportedScenario = 'S',  // why this backend cannot run the scenario
  kUnsupported = 'U',
  kWarning = 'W',
};

}  // namespace quotarig::cpu
