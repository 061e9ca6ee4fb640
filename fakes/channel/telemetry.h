// The protocol between the fake SMI libraries and the harness.
//
// Queries are stateless: they need no SharedState and do not register the process as a user of the
// GPU. They therefore work in any linker namespace and on both sides of a fork.
#pragma once

#include <cstdint>

#include "fakes/channel/gpu.h"

namespace quotarig::channel {

inline constexpr uint32_t kQueryVersion = 1;

// Under the supervisor a query is ioctl(-1, kQueryIoctl, QueryBuffer*). Otherwise the Query and the
// Reply are one message each on the socket that kSocketVariable names.
inline constexpr uint32_t kQueryIoctl = 0x51524951;

inline constexpr uint32_t kNoGpu = UINT32_MAX;
inline constexpr uint32_t kProcessesPerReply = 64;

enum class QueryKind : uint32_t {
  kRead,               // text: name of the calling API function, or empty
  kListProcesses,      // also fills `processes`, starting at index `first_process`
  kReportUnsupported,  // text: a function or feature that the fakes do not model
  kReportWarning,      // text: a misuse that the real stack accepts silently
};

// `gpu` is an index among the container's GPUs in PCI order, or kNoGpu.
struct Query {
  uint32_t version = kQueryVersion;
  QueryKind kind = QueryKind::kRead;
  uint32_t gpu = kNoGpu;
  uint32_t first_process = 0;
  char text[240] = {};
};

struct Reply {
  bool is_valid = false;
  bool can_initialize = false;   // the container has a GPU, and SMI is not failing in it
  uint32_t injected_status = 0;  // the error status that the function must return, or 0
  uint64_t monotonic_ns = 0;
  NodeDescription node{};
  uint64_t present_gpu_mask = 0;       // a bit for each GPU that is not lost
  uint64_t first_in_package_mask = 0;  // a bit for each GPU that is the first in its package

  // Valid only if Query::gpu is set.
  GpuDescription gpu{};
  GpuMetrics metrics{};
  uint32_t busy_total = 0;  // busy percent summed over each millisecond; wraps around
  uint32_t memory_busy_total = 0;
  uint32_t process_count = 0;  // total, which may exceed kProcessesPerReply
  ProcessMetrics processes[kProcessesPerReply] = {};
};

struct QueryBuffer {
  Query query;
  Reply reply;
};

}  // namespace quotarig::channel
