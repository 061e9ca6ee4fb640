// The GPU time limiter. The program writes its packets to an InterceptQueue in place of each
// hardware queue, as under AMD's profilers, and the limiter forwards them when the container has
// GPU time available. So every kind of launch is covered, and no launch call blocks. All functions
// are thread-safe.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "abi/hsa.h"
#include "interposer/limiter/runtime.h"

namespace quotarig::limiter {

class GpuDispatcher;
class PacketForwarder;

// The queue that the program sees. The indices have the same offsets as in AMD's amd_queue_t, and
// `doorbell` has the layout of a user amd_signal_t, so that nothing treats it as a hardware
// doorbell. An inherited one is all zeros in a forked child.
struct alignas(64) InterceptQueue : hsa::Queue {
  uint64_t unused_before_write[2];
  std::atomic<uint64_t> write_index;
  uint64_t unused_before_read[8];
  std::atomic<uint64_t> read_index;
  uint64_t unused_tail[15];
  int64_t doorbell[8];

  hsa::Queue* hardware_queue;
  GpuDispatcher* dispatcher;
  PacketForwarder* forwarder;
  int reference_count;
  std::atomic<uint32_t> poll_count;  // of the read index, since the doorbell was rung
};

inline constexpr size_t kMaxQueueCount = 1024;  // the driver's limit for a process
inline constinit InterceptQueue* intercept_queues = nullptr;

// Returns the queue that contains `address`, which may be a queue pointer or a doorbell handle, or
// null.
inline InterceptQueue* FindInterceptQueueAt(uint64_t address) {
  const uint64_t offset = address - reinterpret_cast<uint64_t>(intercept_queues);
  return offset < kMaxQueueCount * sizeof(InterceptQueue)
             ? intercept_queues + offset / sizeof(InterceptQueue)
             : nullptr;
}

// One of the container's GPUs, and its time limit.
struct GpuLimitConfig {
  hsa::Agent agent;
  size_t gpu_index;
  uint64_t pci_address;
  int limit_percent;             // 1 to 100
  const char* ledger_path;       // the prefix of the container's limiter files
  const char* shared_directory;  // or null
};

// Call before any other function. Returns false if process-local memory cannot be mapped.
[[nodiscard]] bool Initialize();

// Returns the InterceptQueue for `hardware_queue`; on failure, prints an error and returns null.
// HSA returns some queues several times, so the result is reference-counted.
InterceptQueue* OpenQueue(hsa::Queue* hardware_queue, const GpuLimitConfig& config);
// Releases one reference. The last one discards the packets that are not yet forwarded.
void CloseQueue(InterceptQueue& queue);
// Call before HSA shuts down.
void CloseAllQueues();
// Returns null if `hardware_queue` is not intercepted.
InterceptQueue* FindInterceptQueueFor(const hsa::Queue* hardware_queue);

// Records that the calling thread has advanced the write index from `first` by `count`.
void RecordReservation(InterceptQueue& queue, uint64_t first, uint64_t count);
// `last_index` is the doorbell value: the index of the last packet written.
void RingDoorbell(InterceptQueue& queue, uint64_t last_index);
// Returns the read index, which advances as packets are forwarded. Sleeps if the caller is spinning
// on it.
uint64_t PollReadIndex(InterceptQueue& queue);

}  // namespace quotarig::limiter
