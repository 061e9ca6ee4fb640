// Maps the streams of one device to hardware queues and enforces null-stream ordering.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "fakes/common/mutex.h"
#include "fakes/hip/stream/queue.h"

namespace quotarig::fake_hip {

// A stream's creation parameters. Immutable, and valid in a forked child.
struct Stream {
  const Device* device = nullptr;
  bool is_null = false;
  unsigned flags = 0;
  int priority = 0;  // -1 is high and 1 low
  MaskWords mask;    // if not empty, the stream gets a dedicated queue
  uint64_t id = GenerateId();

  // Returns true if the stream implicitly synchronizes with the null stream.
  bool is_blocking() const { return !is_null && (flags & hip::kStreamNonBlocking) == 0; }
};

using StreamPtr = std::shared_ptr<const Stream>;

// Stream work that runs outside the hardware queue, on an SDMA engine or the host.
class OffQueueWork {
 public:
  // Starts the work after `dependency`, which may be null. Must not block. On success, `done` is
  // signalled when the work completes.
  virtual Status Start(const CompletionPtr& dependency, const CompletionPtr& done) const = 0;

 protected:
  ~OffQueueWork() = default;
};

// Thread-safe. Methods block only for a free slot in a full queue, with the lock released. They
// fail with hipErrorOutOfMemory if HSA cannot create a queue or signal.
class Scheduler {
 public:
  // A forked child has new schedulers, in which inherited streams are idle.
  static Scheduler& ForDevice(const Device& device);

  // Assigns `stream` a queue immediately instead of at first use.
  Status AddStream(const StreamPtr& stream);
  // REQUIRES: all work on `stream` has completed.
  void RemoveStream(const Stream& stream);
  bool HasStreams();

  Status Dispatch(const StreamPtr& stream, const hsa::DispatchPacket& packet,
                  std::span<const std::byte> arguments);
  Status EnqueueOffQueueWork(const StreamPtr& stream, const OffQueueWork& work);
  // Enqueues a barrier that also waits for `dependency`, unless that is null.
  Status EnqueueBarrier(const StreamPtr& stream, const CompletionPtr& dependency,
                        CompletionPtr& completion);

  // Appends the completions to wait for until `stream` is idle. The null stream includes all
  // blocking streams; `stream == nullptr` selects the whole device.
  Status CollectPendingCompletions(const Stream* stream, std::vector<CompletionPtr>& completions);

 private:
  using Lock = std::unique_lock<fakes::Mutex>;

  struct StreamState {
    StreamPtr stream;
    std::shared_ptr<HardwareQueue> queue;
    uint64_t end = 0;    // the queue's position after the stream's last packet
    CompletionPtr tail;  // the last packet's completion, if it is a barrier
    // For a blocking stream: the null stream's `end` when this stream last waited for it, and this
    // stream's `end` when the null stream last waited for it.
    uint64_t null_end_awaited = 0;
    uint64_t end_awaited_by_null = 0;
  };
  using StreamStatePtr = std::shared_ptr<StreamState>;

  StreamStatePtr GetOrCreateState(const StreamPtr& stream);
  std::shared_ptr<HardwareQueue> AssignQueue(const Stream& stream);
  // Enqueues the barriers for null-stream ordering and waits for a free slot. Returns null on
  // failure.
  StreamStatePtr PrepareStream(Lock& lock, const StreamPtr& stream);
  // Returns the state if PrepareStream would have nothing to do, otherwise null. The pointer is
  // valid while the lock is held.
  StreamState* FindReadyState(const Stream& stream);
  static bool AddOrderingBarrier(Lock& lock, StreamState& waiter, StreamState& awaited,
                                 uint64_t& end_awaited);
  static void WaitForFreeSlot(Lock& lock, HardwareQueue& queue);
  // Sets `tail` to the completion of the stream's last work, or to null if the stream is known to
  // be idle. Returns false if HSA is out of signals.
  static bool GetTailCompletion(Lock& lock, StreamState& state, CompletionPtr& tail);
  static void UpdateTail(StreamState& state, CompletionPtr tail);

  fakes::Mutex mutex_;
  std::vector<StreamStatePtr> stream_states_;  // oldest first
  StreamStatePtr null_stream_state_;
  std::map<int, std::vector<std::shared_ptr<HardwareQueue>>> shared_queues_;  // by priority
};

}  // namespace quotarig::fake_hip
