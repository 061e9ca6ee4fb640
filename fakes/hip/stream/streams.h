// Stream handle lookup and stream synchronization.
#pragma once

#include "fakes/hip/stream/scheduler.h"

namespace quotarig::fake_hip {

const StreamPtr& GetNullStream(const Device& device);

// Within this scope, the null handle refers to the calling thread's per-thread stream.
class PerThreadStreamScope {
 public:
  PerThreadStreamScope();
  PerThreadStreamScope(const PerThreadStreamScope&) = delete;
  PerThreadStreamScope& operator=(const PerThreadStreamScope&) = delete;
  ~PerThreadStreamScope();

 private:
  bool previous_;
};

// Resolves `handle`. Outside a PerThreadStreamScope, null is the current device's null stream. Also
// fails if the stream's device is faulted.
Status FindStream(hip::Stream handle, StreamPtr& stream,
                  Status unknown_handle_status = kErrorContextIsDestroyed);
// Fast lookup that takes no reference: the result is valid until the stream is destroyed. Returns
// null for special or unknown handles, which need FindStream.
const StreamPtr& FindStreamUnowned(hip::Stream handle);

// Like RunApi, but passes `body` the stream for `handle`.
template <Status unknown_handle_status = kErrorContextIsDestroyed, typename Body>
Status RunStreamApi(hip::Stream handle, Body body, const char* function = __builtin_FUNCTION()) {
  return RunApi<Precondition::kAnyDevice>(
      [&] {
        StreamPtr stream;
        HIP_TRY(FindStream(handle, stream, unknown_handle_status));
        return body(stream);
      },
      function);
}

Status Synchronize(const Stream& stream);
// Also trims the device's memory pools to their release thresholds.
Status Synchronize(const Device& device);

// Sets `marker` to a completion for all work enqueued on `stream` so far.
Status EnqueueMarker(const StreamPtr& stream, CompletionPtr& marker);
// Makes the stream's later work wait for `marker`, which may be null.
Status EnqueueMarkerWait(const StreamPtr& stream, const CompletionPtr& marker);

// Destroys all streams of `device` except its null stream.
void DestroyStreams(const Device& device);

}  // namespace quotarig::fake_hip
