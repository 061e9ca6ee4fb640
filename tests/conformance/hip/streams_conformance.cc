#include <algorithm>
#include <thread>
#include <vector>

#include "fixture.h"

namespace {

TEST_F(Hip, EventElapsedTimeMatchesKernelDuration) {
  hipEvent_t start = RecordNewEvent();
  const Stopwatch clock;
  LaunchKernels(30);
  hipEvent_t stop = RecordNewEvent();
  EXPECT_LT(clock.ms(), 10 * kKernelMs) << "launches do not wait";
  float ms = 0;
  EXPECT_EQ(hipEventElapsedTime(&ms, start, stop), hipErrorNotReady);
  HIP_OK(hipEventSynchronize(stop));
  HIP_OK(hipEventElapsedTime(&ms, start, stop));
  EXPECT_NEAR(ms, 30 * kKernelMs, kToleranceMs);
  EXPECT_NEAR(clock.ms(), ms, kKernelMs);

  hipEvent_t unrecorded = nullptr;
  HIP_OK(hipEventCreate(&unrecorded));
  HIP_OK(hipEventQuery(unrecorded));
  EXPECT_EQ(hipEventElapsedTime(&ms, start, unrecorded), hipErrorInvalidHandle);
  HIP_OK(hipEventDestroy(unrecorded));
  EXPECT_EQ(hipEventDestroy(unrecorded), hipErrorContextIsDestroyed);
}

TEST_F(Hip, QueriesReturnNotReadyUntilWorkCompletes) {
  hipStream_t stream = CreateStream();
  const Stopwatch clock;
  LaunchKernels(10, stream);
  hipEvent_t event = RecordNewEvent(stream);
  LaunchKernels(10, stream);
  while (hipEventQuery(event) == hipErrorNotReady) continue;
  EXPECT_NEAR(clock.ms(), 10 * kKernelMs, kToleranceMs);
  while (hipStreamQuery(stream) == hipErrorNotReady) continue;
  EXPECT_NEAR(clock.ms(), 20 * kKernelMs, kToleranceMs);
  HIP_OK(hipStreamDestroy(stream));
  EXPECT_EQ(hipStreamQuery(stream), hipErrorContextIsDestroyed);
  EXPECT_EQ(hipStreamDestroy(nullptr), hipErrorInvalidHandle);
}

// A masked stream has a dedicated queue, so only HIP's null-stream ordering can delay it.
TEST_F(Hip, NullStreamSynchronizesWithBlockingStreams) {
  const std::vector<uint32_t> mask(9, ~0U);
  hipStream_t blocking = nullptr;
  HIP_OK(hipExtStreamCreateWithCUMask(&blocking, 9, mask.data()));
  for (const auto& [busy, waiting] :
       {std::pair<hipStream_t, hipStream_t>{nullptr, blocking}, {blocking, nullptr}}) {
    HIP_OK(hipEventSynchronize(RecordNewEvent(busy)));
    const Stopwatch clock;
    LaunchKernels(20, busy);
    HIP_OK(hipEventSynchronize(RecordNewEvent(waiting)));
    EXPECT_GE(clock.ms(), 20 * kKernelMs);
  }
}

TEST_F(Hip, NonBlockingStreamWaitsOnlyForEvents) {
  hipStream_t stream = nullptr;
  HIP_OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, -5));
  int priority = 0;
  HIP_OK(hipStreamGetPriority(stream, &priority));
  EXPECT_EQ(priority, -1);
  LaunchKernels(50);
  hipEvent_t done = RecordNewEvent();
  HIP_OK(hipEventSynchronize(RecordNewEvent(stream)));
  EXPECT_EQ(hipEventQuery(done), hipErrorNotReady);
  HIP_OK(hipStreamWaitEvent(stream, done, 0));
  HIP_OK(hipStreamSynchronize(stream));
  HIP_OK(hipEventQuery(done));
}

TEST_F(Hip, FifthStreamSharesHardwareQueue) {
  hipStream_t streams[5];
  for (hipStream_t& stream : streams)
    HIP_OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, 1));
  std::vector<hipEvent_t> busy;
  const auto any_is_done = [&] {
    return std::ranges::any_of(busy,
                               [](hipEvent_t done) { return hipEventQuery(done) == hipSuccess; });
  };
  // In AMD's HIP, the queue that the fifth stream shares depends on the queues' addresses.
  for (int i = 0; i < 5; ++i) {
    HIP_OK(hipEventSynchronize(RecordNewEvent(streams[i])));
    EXPECT_EQ(any_is_done(), i == 4) << i;
    LaunchKernels(50, streams[i]);
    busy.push_back(RecordNewEvent(streams[i]));
  }
  HIP_OK(hipDeviceSynchronize());
}

TEST_F(Hip, StreamCuMaskSlowsKernels) {
  const uint32_t mask[] = {~0U, ~0U};
  hipStream_t stream = nullptr;
  HIP_OK(hipExtStreamCreateWithCUMask(&stream, 2, mask));
  uint32_t reported[10] = {};
  HIP_OK(hipExtStreamGetCUMask(stream, 10, reported));
  EXPECT_EQ(std::pair(reported[1], reported[2]), std::pair(~0U, 0U));
  const Stopwatch clock;
  LaunchKernels(10, stream);
  HIP_OK(hipStreamSynchronize(stream));
  EXPECT_GT(clock.ms(), 15 * kKernelMs);
}

TEST_F(Hip, LaunchesBlockWhenQueueIsFull) {
  const Stopwatch clock;
  std::thread other([&] {
    for (int i = 0; i < 5000; ++i) HIP_OK(hipEventDestroy(RecordNewEvent()));
  });
  LaunchKernels(40'000);
  EXPECT_GT(clock.ms(), 20'000 * kKernelMs) << "launches block when the queue is full";
  other.join();
  HIP_OK(hipFree(Allocate(1)));
  EXPECT_GE(clock.ms(), 40'000 * kKernelMs) << "hipFree waits";
}

TEST_F(Hip, HostFunctionsBlockStream) {
  hipStream_t stream = CreateStream();
  struct CallbackTimes {
    Stopwatch clock;
    double first_ms = 0, second_ms = 0;
  } times;
  LaunchKernels(10, stream);
  const auto slow = [](void* data) {
    CallbackTimes& recorded = *static_cast<CallbackTimes*>(data);
    recorded.first_ms = recorded.clock.ms();
    usleep(1000);
  };
  const auto second = [](hipStream_t, hipError_t status, void* data) {
    CallbackTimes& recorded = *static_cast<CallbackTimes*>(data);
    recorded.second_ms = status == hipSuccess ? recorded.clock.ms() : 0;
  };
  HIP_OK(hipLaunchHostFunc(stream, slow, &times));
  LaunchKernels(10, stream);
  ExpectStatuses({
      STATUS_CASE(ErrorInvalidValue, hipLaunchHostFunc(stream, nullptr, nullptr)),
      STATUS_CASE(ErrorInvalidValue, hipStreamAddCallback(stream, second, &times, 1)),
      STATUS_CASE(Success, hipStreamAddCallback(stream, second, &times, 0)),
      STATUS_CASE(Success, hipStreamSynchronize(stream)),
  });
  EXPECT_NEAR(times.first_ms, 10 * kKernelMs, kToleranceMs);
  EXPECT_NEAR(times.second_ms, 20 * kKernelMs + 1, kToleranceMs);
}

TEST_F(Hip, WaitValueBlocksUntilOtherStreamWrites) {
  hipStream_t waiting = CreateStream();
  hipStream_t writing = CreateStream();
  void* word = nullptr;
  HIP_OK(hipExtMallocWithFlags(&word, 8, hipMallocSignalMemory));
  *static_cast<uint64_t*>(word) = 0;
  const Stopwatch clock;
  HIP_OK(hipStreamWaitValue64(waiting, word, 5, hipStreamWaitValueGte));
  LaunchKernels(10, writing);
  ExpectStatuses({
      STATUS_CASE(ErrorInvalidValue, hipStreamWriteValue64(writing, &word, 6, 0)),
      STATUS_CASE(Success, hipStreamWriteValue64(writing, word, 6, 0)),
      STATUS_CASE(ErrorNotReady, hipStreamQuery(waiting)),
      STATUS_CASE(Success, hipStreamSynchronize(waiting)),
  });
  EXPECT_NEAR(clock.ms(), 11 * kKernelMs, kToleranceMs);
  HIP_OK(hipFree(word));
}

// Runs in a new thread, so that the per-thread stream is destroyed before the test ends.
TEST_F(Hip, PerThreadStreamsAreIndependent) {
  std::thread([&] {
    int calls = 0;
    LaunchKernels(200, hipStreamPerThread);
    HIP_OK(hipLaunchHostFunc_spt(
        nullptr, [](void* data) { ++*static_cast<int*>(data); }, &calls));
    std::thread([] { HIP_OK(hipStreamQuery(hipStreamPerThread)); }).join();
    ExpectStatuses({
        STATUS_CASE(ErrorNotReady, hipStreamQuery(hipStreamPerThread)),
        STATUS_CASE(ErrorInvalidHandle, hipStreamDestroy(hipStreamPerThread)),
        STATUS_CASE(Success, hipStreamSynchronize(hipStreamPerThread)),
    });
    EXPECT_EQ(calls, 1);
  }).join();
}

}  // namespace
