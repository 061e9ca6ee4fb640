#include "fakes/hip/stream/host_work.h"

#include <pthread.h>

#include <algorithm>
#include <functional>

#include "fakes/hip/graph/capture.h"
#include "fakes/hip/memory/memory.h"

namespace quotarig::fake_hip {
namespace {

// In nanosecond ticks. The interval doubles, so detection latency is at most the time already
// waited.
constexpr uint64_t kInitialPollInterval = 2'000;
constexpr uint64_t kMaxPollInterval = 200'000;

// Runs `body` on HSA's async handler thread after the stream's earlier work. Work that may block on
// another stream's callback must use Thread::kDedicated.
class HostWork final : public OffQueueWork {
 public:
  using Body = std::function<void(const Completion& done)>;
  enum class Thread { kShared, kDedicated };

  HostWork(Thread thread, Body body) : thread_(thread), body_(std::move(body)) {}

  Status Start(const CompletionPtr& dependency, const CompletionPtr& done) const override {
    auto* const job = new Job{body_, dependency, done};
    if (ScheduleJob(job)) return kSuccess;
    delete job;
    return kErrorOutOfMemory;
  }

 private:
  struct Job {
    Body body;
    CompletionPtr dependency, done;
  };

  static void RunJob(void* data) {
    const std::unique_ptr<Job> job(static_cast<Job*>(data));
    if (job->dependency != nullptr) job->dependency->Wait();
    job->body(*job->done);
    job->done->SignalComplete();
  }

  // Takes ownership of `job` if it returns true.
  bool ScheduleJob(Job* job) const {
    if (thread_ == Thread::kDedicated) {
      pthread_t thread{};
      const auto run = [](void* data) -> void* { return RunJob(data), nullptr; };
      if (pthread_create(&thread, nullptr, run, job) != 0) return false;
      pthread_detach(thread);
      return true;
    }
    if (job->dependency == nullptr) return IsOk(hsa_amd_async_function(RunJob, job));
    const auto handle = [](int64_t /*value*/, void* data) { return RunJob(data), false; };
    return IsOk(hsa_amd_signal_async_handler(job->dependency->signal(), hsa::Condition::kLt, 1,
                                             handle, job));
  }

  Thread thread_;
  Body body_;
};

Status EnqueueHostWork(const StreamPtr& stream, HostWork::Thread thread, HostWork::Body body) {
  return Scheduler::ForDevice(*stream->device)
      .EnqueueOffQueueWork(stream, HostWork(thread, std::move(body)));
}

template <typename Word>
bool IsSatisfied(Word current, Word expected, hip::ValueWait condition, Word mask) {
  switch (condition) {
    case hip::ValueWait::kGte:
      return (current & mask) >= expected;
    case hip::ValueWait::kEq:
      return (current & mask) == expected;
    case hip::ValueWait::kAnd:
      return (current & mask & expected) != 0;
    case hip::ValueWait::kNor:
      return (~(current | expected) & mask) != 0;
  }
  return true;
}

Status ValidateValueAddress(const Stream& stream, const void* word, size_t size) {
  if (IsCapturing(stream))
    return ReportUnsupported("capturing a stream's wait for, or write of, a value");
  const std::optional<Block> block = FindBlock(word);
  return CheckArgument(block && block->Contains(word, size));
}

// The simulated device is not notified of stores to memory, so a host thread polls `word`.
template <typename Word>
Status EnqueueWaitValue(const StreamPtr& stream, void* word, Word expected,
                        hip::ValueWait condition, Word mask) {
  HIP_TRY(ValidateValueAddress(*stream, word, sizeof expected));
  HIP_TRY(CheckArgument(condition <= hip::ValueWait::kNor));
  return EnqueueHostWork(
      stream, HostWork::Thread::kDedicated, [=, device = stream->device](const Completion& done) {
        for (uint64_t poll_interval = kInitialPollInterval;
             GetFaultStatus(*device) == kSuccess && FindBlock(word) &&
             !IsSatisfied<Word>(*static_cast<volatile Word*>(word), expected, condition, mask);
             poll_interval = std::min(2 * poll_interval, kMaxPollInterval)) {
          hsa_signal_wait_scacquire(done.signal(), hsa::Condition::kLt, 1, poll_interval,
                                    hsa::WaitState::kBlocked);
        }
      });
}

// A host thread writes `word`, so that a program spinning on it sees the value without a HIP call.
template <typename Word>
Status EnqueueWriteValue(const StreamPtr& stream, void* word, Word value) {
  HIP_TRY(ValidateValueAddress(*stream, word, sizeof value));
  return EnqueueHostWork(stream, HostWork::Thread::kShared, [=](const Completion&) {
    if (FindBlock(word)) *static_cast<volatile Word*>(word) = value;
  });
}

}  // namespace

Status HostCall::Run(const StreamPtr& stream) const {
  return EnqueueHostWork(stream, HostWork::Thread::kShared,
                         [call = params, device = stream->device](const Completion&) {
                           if (GetFaultStatus(*device) == kSuccess) call.fn(call.userData);
                         });
}

Status RetainUntilComplete(const StreamPtr& stream, std::shared_ptr<const void> resource) {
  return EnqueueHostWork(
      stream, HostWork::Thread::kShared,
      [retained = std::move(resource)](const Completion&) mutable { retained.reset(); });
}

StatusOr<HostCall> PrepareHostCall(const hip::HostNodeParams* parameters) {
  if (parameters == nullptr || parameters->fn == nullptr) return kErrorInvalidValue;
  HostCall call;
  call.params = *parameters;
  return call;
}

extern "C" {

Status hipLaunchHostFunc(hip::Stream handle, hip::HostFunction function, void* data) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    const hip::HostNodeParams parameters{function, data};
    return SubmitOperation(stream, PrepareHostCall(&parameters));
  });
}

Status hipStreamAddCallback(hip::Stream handle, hip::StreamCallback callback, void* data,
                            unsigned flags) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    if (callback == nullptr || flags != 0) return kErrorInvalidValue;
    if (IsRocmAtLeast(7) && IsCapturing(*stream)) return RejectWaitDuringCapture(*stream);
    return EnqueueHostWork(stream, HostWork::Thread::kShared,
                           [=, device = stream->device](const Completion&) {
                             callback(handle, GetFaultStatus(*device), data);
                           });
  });
}

Status hipStreamWaitValue32(hip::Stream handle, void* word, uint32_t expected,
                            hip::ValueWait condition, uint32_t mask) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    return EnqueueWaitValue(stream, word, expected, condition, mask);
  });
}

Status hipStreamWaitValue64(hip::Stream handle, void* word, uint64_t expected,
                            hip::ValueWait condition, uint64_t mask) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    return EnqueueWaitValue(stream, word, expected, condition, mask);
  });
}

Status hipStreamWriteValue32(hip::Stream handle, void* word, uint32_t value, unsigned /*flags*/) {
  return RunStreamApi(
      handle, [&](const StreamPtr& stream) { return EnqueueWriteValue(stream, word, value); });
}

Status hipStreamWriteValue64(hip::Stream handle, void* word, uint64_t value, unsigned /*flags*/) {
  return RunStreamApi(
      handle, [&](const StreamPtr& stream) { return EnqueueWriteValue(stream, word, value); });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
