#include "fakes/hip/stream/events.h"

#include <bit>

#include "fakes/hip/graph/capture.h"
#include "fakes/hip/memory/pools.h"

namespace quotarig::fake_hip {

class Event {
 public:
  // The most recent hipEventRecord. Sets `point` during a capture, otherwise `marker` and `stream`.
  struct Recording {
    CompletionPtr marker;
    StreamPtr stream;
    CapturePoint point;
  };

  Event(const Device& device, unsigned flags) : device_(&device), flags_(flags) {}

  const Device& device() const { return *device_; }
  bool timed() const { return (flags_ & hip::kEventDisableTiming) == 0; }

  Recording recording() const {
    const std::lock_guard lock(fakes::GetTableMutex());
    return recording_;
  }
  void set_recording(Recording recording) {
    const std::lock_guard lock(fakes::GetTableMutex());
    std::swap(recording_, recording);  // destroys the old value after the lock is released
  }

 private:
  const Device* device_;
  unsigned flags_;
  Recording recording_;
};

namespace {

constexpr unsigned kExternalEvent = 1;

auto& GetEventTable() { return fakes::GetForkInherited<fakes::HandleTable<Event>>(); }

template <typename Body>
Status WithEvent(hip::Event handle, Body body) {
  const auto event = GetEventTable().Find(ToAddress(handle));
  return event == nullptr ? kErrorInvalidHandle : body(*event);
}

Status CreateEvent(hip::Event* handle, unsigned flags) {
  constexpr unsigned kFences =
      hip::kEventDisableSystemFence | hip::kEventReleaseToDevice | hip::kEventReleaseToSystem;
  constexpr unsigned kValidFlags =
      kFences | hip::kEventBlockingSync | hip::kEventDisableTiming | hip::kEventInterprocess;
  const bool shared_and_timed =
      (flags & (hip::kEventInterprocess | hip::kEventDisableTiming)) == hip::kEventInterprocess;
  if (handle == nullptr || (flags & ~kValidFlags) != 0 || std::popcount(flags & kFences) > 1 ||
      shared_and_timed) {
    return kErrorInvalidValue;
  }
  return WriteHandle(handle,
                     GetEventTable().Add(std::make_shared<Event>(GetCurrentDevice(), flags)));
}

Status EnqueueEventRecord(Event& event, const StreamPtr& stream) {
  if (&event.device() != stream->device) return kErrorInvalidHandle;
  CompletionPtr marker;
  HIP_TRY(EnqueueMarker(stream, marker));
  event.set_recording({std::move(marker), stream});
  return kSuccess;
}

Status RecordOrCapture(hip::Event handle, const StreamPtr& stream) {
  return WithEvent(handle, [&](Event& event) {
    if (!IsCapturing(*stream)) return EnqueueEventRecord(event, stream);
    CapturePoint point;
    HIP_TRY(FindCapturePoint(*stream, point));
    event.set_recording({.point = std::move(point)});
    return kSuccess;
  });
}

Status EnqueueEventWait(const Event::Recording& recording, const StreamPtr& stream) {
  if (recording.stream != nullptr) RecordStreamDependency(*recording.stream, *stream);
  return EnqueueMarkerWait(stream, recording.marker);
}

Status ComputeElapsedTime(const Event& first, const Event& second, float& milliseconds) {
  if (&first.device() != &second.device() || !first.timed() || !second.timed()) {
    return kErrorInvalidHandle;
  }
  const CompletionPtr markers[] = {first.recording().marker, second.recording().marker};
  for (const CompletionPtr& marker : markers) {
    if (marker == nullptr || marker->inherited()) return kErrorInvalidHandle;
  }
  hsa::ProfilingTime times[2] = {};
  for (int i = 0; i < 2; ++i) {
    if (!markers[i]->Poll()) return kErrorNotReady;
    hsa_amd_profiling_get_dispatch_time(first.device().agent, markers[i]->signal(), &times[i]);
  }
  uint64_t ticks_per_second = 0;
  hsa_system_get_info(hsa::SystemInfo::kTimestampFrequency, &ticks_per_second);
  const auto ticks = static_cast<double>(static_cast<int64_t>(times[1].end - times[0].end));
  milliseconds = static_cast<float>(ticks * 1000 / static_cast<double>(ticks_per_second));
  return GetFaultStatus(first.device());
}

}  // namespace

template <hip::NodeType type>
StatusOr<EventOperation<type>> EventOperation<type>::Prepare(hip::Event handle) {
  EventOperation operation;
  operation.event = GetEventTable().Find(ToAddress(handle));
  if (operation.event == nullptr) return kErrorInvalidValue;
  return operation;
}

template <hip::NodeType type>
Status EventOperation<type>::Run(const StreamPtr& stream) const {
  return type == hip::NodeType::kEventRecord ? EnqueueEventRecord(*event, stream)
                                             : EnqueueEventWait(event->recording(), stream);
}

template struct EventOperation<hip::NodeType::kEventRecord>;
template struct EventOperation<hip::NodeType::kWaitEvent>;

extern "C" {

Status hipEventCreate(hip::Event* handle) {
  return RunApi([&] { return CreateEvent(handle, 0); });
}

Status hipEventCreateWithFlags(hip::Event* handle, unsigned flags) {
  return RunApi([&] { return CreateEvent(handle, flags); });
}

Status hipEventDestroy(hip::Event handle) {
  return RunApi([&] {
    if (handle == nullptr) return kErrorInvalidHandle;
    return GetEventTable().Remove(ToAddress(handle)) ? kSuccess : kErrorContextIsDestroyed;
  });
}

Status hipEventRecord(hip::Event handle, hip::Stream stream_handle) {
  return RunStreamApi(stream_handle,
                      [&](const StreamPtr& stream) { return RecordOrCapture(handle, stream); });
}

Status hipEventRecordWithFlags(hip::Event handle, hip::Stream stream_handle, unsigned flags) {
  return RunStreamApi(stream_handle, [&](const StreamPtr& stream) {
    HIP_TRY(CheckArgument(flags <= kExternalEvent));
    return flags == kExternalEvent && IsCapturing(*stream)
               ? SubmitOperation(stream, EventRecordOperation::Prepare(handle))
               : RecordOrCapture(handle, stream);
  });
}

Status hipEventQuery(hip::Event handle) {
  return RunApi<Precondition::kAnyDevice>([&] {
    return WithEvent(handle, [](const Event& event) {
      const Event::Recording recording = event.recording();
      HIP_TRY(RejectIfEventCaptured(recording.point));
      if (IsRocmAtLeast(7)) HIP_TRY(RejectUnsafeCallDuringCapture());
      const bool done = recording.marker == nullptr || recording.marker->Poll();
      HIP_TRY(GetFaultStatus(event.device()));
      return done ? kSuccess : kErrorNotReady;
    });
  });
}

Status hipEventSynchronize(hip::Event handle) {
  return RunApi<Precondition::kAnyDevice>([&] {
    return WithEvent(handle, [](const Event& event) {
      const Event::Recording recording = event.recording();
      HIP_TRY(RejectIfEventCaptured(recording.point));
      if (recording.stream != nullptr) HIP_TRY(RejectWaitDuringCapture(*recording.stream));
      if (recording.marker != nullptr) recording.marker->Wait();
      HIP_TRY(GetFaultStatus(event.device()));
      ReleaseFreedMemory(event.device());
      return kSuccess;
    });
  });
}

Status hipEventElapsedTime(float* milliseconds, hip::Event start, hip::Event stop) {
  return RunApi<Precondition::kAnyDevice>([&] {
    if (milliseconds == nullptr) return kErrorInvalidValue;
    const auto first = GetEventTable().Find(ToAddress(start));
    const auto second = GetEventTable().Find(ToAddress(stop));
    return first && second ? ComputeElapsedTime(*first, *second, *milliseconds)
                           : kErrorInvalidHandle;
  });
}

Status hipStreamWaitEvent(hip::Stream stream_handle, hip::Event handle, unsigned flags) {
  return RunStreamApi<kErrorInvalidHandle>(stream_handle, [&](const StreamPtr& stream) {
    return WithEvent(handle, [&](const Event& event) {
      if (flags == kExternalEvent && IsRocmAtLeast(7))
        return SubmitOperation(stream, EventWaitOperation::Prepare(handle));
      const Event::Recording recording = event.recording();
      if (!recording.point.capture.expired()) return JoinCapture(*stream, recording.point);
      HIP_TRY(CheckArgument(flags == 0));
      if (recording.stream && IsCapturing(*recording.stream)) return kErrorStreamCaptureIsolation;
      return EnqueueEventWait(recording, stream);
    });
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
