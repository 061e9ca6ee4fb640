#include "fakes/hip/stream/streams.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "fakes/hip/graph/capture.h"
#include "fakes/hip/memory/pools.h"

namespace quotarig::fake_hip {
namespace {

constexpr int kHighestPriority = -1;
constexpr int kLowestPriority = 1;

auto& GetStreamTable() { return fakes::GetForkInherited<fakes::HandleTable<const Stream>>(); }

void WarnIfMaskIgnored(const Stream& stream) {
  const MaskWords& global = stream.device->global_mask;
  if (stream.mask.empty() || global.empty() || MasksOverlap(global, stream.mask)) return;
  quotarig_report_warning(
      "a stream's CU mask lies outside ROC_GLOBAL_CU_MASK, so ROCm uses the global mask for it");
}

Status CreateStream(hip::Stream* handle, unsigned flags, int priority, MaskWords mask = {}) {
  if (handle == nullptr || (flags & ~hip::kStreamNonBlocking) != 0) return kErrorInvalidValue;
  const auto stream = std::make_shared<Stream>(
      Stream{.device = &GetCurrentDevice(),
             .flags = flags,
             .priority = std::clamp(priority, kHighestPriority, kLowestPriority),
             .mask = std::move(mask)});
  WarnIfMaskIgnored(*stream);
  HIP_TRY(Scheduler::ForDevice(*stream->device).AddStream(stream));
  return WriteHandle(handle, GetStreamTable().Add(stream));
}

Status DestroyStream(const Stream& stream) {
  LeaveCapture(stream);
  HIP_TRY(Synchronize(stream));
  Scheduler::ForDevice(*stream.device).RemoveStream(stream);
  GetStreamTable().Remove(ToAddress(&stream));
  return kSuccess;
}

// A thread's per-thread streams, by device index. Stored under a pthread key, because a
// thread_local object would be destroyed before the exit handlers run.
using PerThreadStreams = std::vector<std::weak_ptr<const Stream>>;
constinit pthread_key_t per_thread_streams_key = 0;
constinit thread_local bool use_per_thread_default = false;

[[gnu::constructor]] void CreatePerThreadStreamsKey() {
  pthread_key_create(&per_thread_streams_key, [](void* value) {
    const std::unique_ptr<PerThreadStreams> thread_streams(static_cast<PerThreadStreams*>(value));
    for (const auto& weak : *thread_streams) {
      if (const StreamPtr stream = weak.lock()) DestroyStream(*stream);
    }
  });
}

Status GetPerThreadStream(StreamPtr& stream) {
  auto* thread_streams =
      static_cast<PerThreadStreams*>(pthread_getspecific(per_thread_streams_key));
  if (thread_streams == nullptr) {
    thread_streams = new PerThreadStreams(GetPlatform().devices.size());
    pthread_setspecific(per_thread_streams_key, thread_streams);
  }
  auto& slot = (*thread_streams)[GetCurrentDevice().index];
  stream = GetStreamTable().Find(ToAddress(slot.lock().get()));
  if (stream != nullptr) return kSuccess;
  hip::Stream handle = nullptr;
  HIP_TRY(CreateStream(&handle, 0, 0));
  slot = stream = GetStreamTable().Find(ToAddress(handle));
  return kSuccess;
}

Status WaitForPendingWork(const Device& device, const Stream* stream) {
  std::vector<CompletionPtr> outstanding;
  const Status status = Scheduler::ForDevice(device).CollectPendingCompletions(stream, outstanding);
  for (const CompletionPtr& completion : outstanding) completion->Wait();
  HIP_TRY(GetFaultStatus(device));
  return status;
}

}  // namespace

const StreamPtr& GetNullStream(const Device& device) {
  struct NullStreams {
    NullStreams() {
      for (const Device& each : GetPlatform().devices) {
        by_device.push_back(std::make_shared<Stream>(Stream{.device = &each, .is_null = true}));
      }
    }
    std::vector<StreamPtr> by_device;
  };
  return fakes::GetPerProcess<NullStreams>().by_device[device.index];
}

PerThreadStreamScope::PerThreadStreamScope()
    : previous_(std::exchange(use_per_thread_default, true)) {}
PerThreadStreamScope::~PerThreadStreamScope() { use_per_thread_default = previous_; }

Status FindStream(hip::Stream handle, StreamPtr& stream, Status unknown_handle_status) {
  const bool null = handle == nullptr || ToAddress(handle) == hip::kStreamLegacy;
  if (ToAddress(handle) == hip::kStreamPerThread || (null && use_per_thread_default)) {
    HIP_TRY(GetPerThreadStream(stream));
  } else {
    stream = null ? GetNullStream(GetCurrentDevice()) : GetStreamTable().Find(ToAddress(handle));
  }
  return stream == nullptr ? unknown_handle_status : GetFaultStatus(*stream->device);
}

const StreamPtr& FindStreamUnowned(hip::Stream handle) {
  if (handle == nullptr && !use_per_thread_default) return GetNullStream(GetCurrentDevice());
  return GetStreamTable().FindUnlocked(ToAddress(handle));
}

Status Synchronize(const Stream& stream) { return WaitForPendingWork(*stream.device, &stream); }

Status Synchronize(const Device& device) {
  HIP_TRY(WaitForPendingWork(device, nullptr));
  ReleaseFreedMemory(device);
  return kSuccess;
}

Status EnqueueMarker(const StreamPtr& stream, CompletionPtr& marker) {
  return Scheduler::ForDevice(*stream->device).EnqueueBarrier(stream, nullptr, marker);
}

Status EnqueueMarkerWait(const StreamPtr& stream, const CompletionPtr& marker) {
  if (marker == nullptr || marker->IsKnownComplete()) return kSuccess;
  CompletionPtr unused;
  return Scheduler::ForDevice(*stream->device).EnqueueBarrier(stream, marker, unused);
}

void DestroyStreams(const Device& device) {
  for (const auto& [sequence, stream] : GetStreamTable().ListByInsertionOrder()) {
    if (stream->device == &device) DestroyStream(*stream);
  }
}

extern "C" {

Status hipStreamCreate(hip::Stream* handle) {
  return RunApi([&] { return CreateStream(handle, 0, 0); });
}

Status hipStreamCreateWithFlags(hip::Stream* handle, unsigned flags) {
  return RunApi([&] { return CreateStream(handle, flags, 0); });
}

Status hipStreamCreateWithPriority(hip::Stream* handle, unsigned flags, int priority) {
  return RunApi([&] { return CreateStream(handle, flags, priority); });
}

Status hipExtStreamCreateWithCUMask(hip::Stream* handle, uint32_t size, const uint32_t* words) {
  return RunApi([&] {
    if (size == 0 || words == nullptr) return kErrorInvalidValue;
    return CreateStream(handle, 0, 0, MaskWords(words, words + size));
  });
}

Status hipExtStreamGetCUMask(hip::Stream handle, uint32_t size, uint32_t* words) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    const uint32_t units = stream->device->multiprocessors;
    if (words == nullptr || size < (units + 31) / 32) return kErrorInvalidValue;
    const MaskWords mask = CombineMasks(stream->device->global_mask, stream->mask);
    std::fill_n(words, size, 0);
    for (uint32_t unit = 0; unit < units; ++unit) {
      const uint32_t word = mask.empty() ? ~0U : unit / 32 < mask.size() ? mask[unit / 32] : 0;
      words[unit / 32] |= word & 1U << (unit % 32);
    }
    return kSuccess;
  });
}

Status hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return RunApi([&] {
    WriteOptionalOutput(least, kLowestPriority);
    WriteOptionalOutput(greatest, kHighestPriority);
    return kSuccess;
  });
}

Status hipStreamGetFlags(hip::Stream handle, unsigned* flags) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    return stream->is_null && handle == nullptr ? kErrorInvalidValue
                                                : WriteOutput(flags, stream->flags);
  });
}

Status hipStreamGetId(hip::Stream handle, unsigned long long* id) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) { return WriteOutput(id, stream->id); });
}

Status hipStreamGetPriority(hip::Stream handle, int* priority) {
  return RunStreamApi(
      handle, [&](const StreamPtr& stream) { return WriteOutput(priority, stream->priority); });
}

Status hipStreamGetDevice(hip::Stream handle, int* index) {
  return RunStreamApi(
      handle, [&](const StreamPtr& stream) { return WriteOutput(index, stream->device->index); });
}

// Returns -1 for an invalid stream.
int hipGetStreamDeviceId(hip::Stream handle) {
  StreamPtr stream;
  if (GetPlatform().devices.empty() || FindStream(handle, stream) != kSuccess) return -1;
  return stream->device->index;
}

Status hipStreamDestroy(hip::Stream handle) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    if (stream->is_null || ToAddress(handle) == hip::kStreamPerThread) return kErrorInvalidHandle;
    return DestroyStream(*stream);
  });
}

Status hipStreamQuery(hip::Stream handle) {
  return RunStreamApi(handle, [](const StreamPtr& stream) {
    HIP_TRY(RejectWaitDuringCapture(*stream));
    std::vector<CompletionPtr> outstanding;
    const Status status =
        Scheduler::ForDevice(*stream->device).CollectPendingCompletions(stream.get(), outstanding);
    const bool idle = std::ranges::all_of(outstanding, &Completion::Poll);
    HIP_TRY(GetFaultStatus(*stream->device));
    return idle ? status : kErrorNotReady;
  });
}

Status hipStreamSynchronize(hip::Stream handle) {
  return RunStreamApi(handle, [](const StreamPtr& stream) {
    HIP_TRY(RejectWaitDuringCapture(*stream));
    HIP_TRY(Synchronize(*stream));
    ReleaseFreedMemory(*stream->device);
    return kSuccess;
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
