#include <thread>

#include "fixture.h"

namespace {

void IncrementCounter(void* counter) { ++*static_cast<int*>(counter); }

hipGraph_t EndCapture(hipStream_t stream) {
  hipGraph_t graph = nullptr;
  HIP_OK(hipStreamEndCapture(stream, &graph));
  return graph;
}

hipGraphExec_t Instantiate(hipGraph_t graph, unsigned flags = 0) {
  hipGraphExec_t exec = nullptr;
  HIP_OK(hipGraphInstantiateWithFlags(&exec, graph, flags));
  return exec;
}

double RunGraphAndMeasureMs(hipGraphExec_t exec, hipStream_t stream) {
  const Stopwatch clock;
  HIP_OK(hipGraphLaunch(exec, stream));
  HIP_OK(hipStreamSynchronize(stream));
  return clock.ms();
}

std::vector<size_t> CountNodesEdgesRoots(hipGraph_t graph) {
  std::vector<size_t> counts(3);
  HIP_OK(hipGraphGetNodes(graph, nullptr, &counts[0]));
  HIP_OK(hipGraphGetEdges(graph, nullptr, nullptr, &counts[1]));
  HIP_OK(hipGraphGetRootNodes(graph, nullptr, &counts[2]));
  return counts;
}

TEST_F(Hip, CapturedWorkRunsOnlyAtGraphLaunch) {
  hipStream_t stream = CreateStream();
  char* device = Allocate(4);
  char* pinned = nullptr;
  HIP_OK(hipHostMalloc(&pinned, 4));
  int calls = 0;
  HIP_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  LaunchKernels(20, stream);
  HIP_OK(hipMemsetAsync(device, 'g', 4, stream));
  HIP_OK(hipMemcpyAsync(pinned, device, 4, hipMemcpyDeviceToHost, stream));
  HIP_OK(hipLaunchHostFunc(stream, IncrementCounter, &calls));
  hipGraph_t graph = EndCapture(stream);
  HIP_OK(hipStreamQuery(stream));
  EXPECT_EQ(CountNodesEdgesRoots(graph), (std::vector<size_t>{23, 22, 1}));

  hipGraphExec_t exec = Instantiate(graph);
  HIP_OK(hipGraphDestroy(graph));
  EXPECT_EQ(calls, 0);
  for (int i = 0; i < 2; ++i)
    EXPECT_NEAR(RunGraphAndMeasureMs(exec, stream), 20 * kKernelMs, kToleranceMs);
  EXPECT_EQ(std::pair(calls, pinned[3]), std::pair(2, 'g'));
  HIP_OK(hipGraphExecDestroy(exec));
  HIP_OK(hipHostFree(pinned));
}

TEST_F(Hip, CaptureForksAndJoinsThroughEvents) {
  hipStream_t origin = CreateStream();
  hipStream_t branch = CreateStream();
  char* device = Allocate(2);
  hipStreamCaptureStatus status{};
  hipGraph_t graph = nullptr;
  HIP_OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  LaunchKernels(1, origin);
  HIP_OK(hipStreamWaitEvent(branch, RecordNewEvent(origin), 0));
  HIP_OK(hipStreamIsCapturing(branch, &status));
  EXPECT_EQ(status, hipStreamCaptureStatusActive);
  LaunchKernels(1, origin);
  LaunchKernels(8, branch);
  ExpectStatuses({
      STATUS_CASE(Success, hipMemsetAsync(device, 'b', 1, branch)),
      STATUS_CASE(ErrorStreamCaptureUnmatched, hipStreamEndCapture(branch, &graph)),
      STATUS_CASE(Success, hipStreamWaitEvent(origin, RecordNewEvent(branch), 0)),
      STATUS_CASE(Success, hipMemcpyAsync(device + 1, device, 1, hipMemcpyDeviceToDevice, origin)),
  });
  graph = EndCapture(origin);
  EXPECT_EQ(CountNodesEdgesRoots(graph), (std::vector<size_t>{12, 12, 1}));
  EXPECT_NEAR(RunGraphAndMeasureMs(Instantiate(graph), origin), 10 * kKernelMs, kToleranceMs);
  EXPECT_EQ(ReadDeviceString(device, 2), "bb");

  HIP_OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  HIP_OK(hipStreamWaitEvent(branch, RecordNewEvent(origin), 0));
  LaunchKernels(1, origin);
  LaunchKernels(1, branch);
  EXPECT_EQ(hipStreamEndCapture(origin, &graph), hipErrorStreamCaptureUnjoined);
}

TEST_F(Hip, CaptureModeDeterminesWhichThreadsMayAllocate) {
  const struct {
    hipStreamCaptureMode mode;
    bool other_thread;
    hipError_t malloc_status, end_capture_status;
  } cases[] = {
      {hipStreamCaptureModeGlobal, false, hipErrorStreamCaptureUnsupported,
       hipErrorStreamCaptureInvalidated},
      {hipStreamCaptureModeGlobal, true, hipErrorStreamCaptureUnsupported,
       hipErrorStreamCaptureInvalidated},
      {hipStreamCaptureModeThreadLocal, false, hipErrorStreamCaptureUnsupported,
       hipErrorStreamCaptureInvalidated},
      {hipStreamCaptureModeThreadLocal, true, hipSuccess, hipSuccess},
      {hipStreamCaptureModeRelaxed, false, hipSuccess, hipSuccess},
  };
  for (const auto& test_case : cases) {
    SCOPED_TRACE(&test_case - cases);
    hipStream_t stream = CreateStream();
    HIP_OK(hipStreamBeginCapture(stream, test_case.mode));
    void* pointer = nullptr;
    const auto allocate = [&] { EXPECT_EQ(hipMalloc(&pointer, 1), test_case.malloc_status); };
    test_case.other_thread ? std::thread(allocate).join() : allocate();
    hipGraph_t graph = nullptr;
    EXPECT_EQ(hipStreamEndCapture(stream, &graph), test_case.end_capture_status);
  }
}

TEST_F(Hip, CaptureRejectsSynchronizingCalls) {
  hipStream_t stream = CreateStream(hipStreamDefault);
  char* device = Allocate(1);
  hipStreamCaptureStatus status{};
  hipGraph_t graph = nullptr;
  const auto end_capture_on_other_thread = [&] {
    hipError_t result = hipSuccess;
    std::thread([&] { result = hipStreamEndCapture(stream, &graph); }).join();
    return result;
  };
  ExpectStatuses({
      STATUS_CASE(ErrorStreamCaptureUnsupported, hipStreamBeginCapture(nullptr, {})),
      STATUS_CASE(ErrorIllegalState, hipStreamEndCapture(stream, &graph)),
      STATUS_CASE(Success, hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal)),
      STATUS_CASE(ErrorIllegalState, hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal)),
      STATUS_CASE(ErrorStreamCaptureImplicit, hipStreamIsCapturing(nullptr, &status)),
      STATUS_CASE(ErrorStreamCaptureWrongThread, end_capture_on_other_thread()),
      STATUS_CASE(ErrorCapturedEvent, hipEventQuery(RecordNewEvent(stream))),
      STATUS_CASE(ErrorStreamCaptureUnsupported, hipStreamSynchronize(stream)),
      STATUS_CASE(ErrorStreamCaptureUnsupported, hipDeviceSynchronize()),
      STATUS_CASE(ErrorStreamCaptureImplicit, hipMemset(device, 0, 1)),
      STATUS_CASE(ErrorStreamCaptureInvalidated, Launch(1, 1, 0, stream)),
      STATUS_CASE(ErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph)),
  });
}

TEST_F(Hip, BuildsClonesAndUpdatesGraphExplicitly) {
  hipStream_t stream = CreateStream();
  char* device = Allocate(4);
  hipMemsetParams fill{.dst = device, .elementSize = 1, .height = 1, .value = 'a', .width = 2};
  hipKernelNodeParams kernel{
      .blockDim = 256, .func = kernel_, .gridDim = 4096, .kernelParams = kernel_arguments_};
  hipGraph_t graph = nullptr;
  hipGraph_t clone = nullptr;
  hipGraphNode_t nodes[3] = {};
  hipGraphNode_t found = nullptr;
  hipGraphExec_t exec = nullptr;
  hipGraphExecUpdateResult result{};
  ExpectStatuses({
      STATUS_CASE(ErrorInvalidValue, hipGraphCreate(&graph, 1)),
      STATUS_CASE(Success, hipGraphCreate(&graph, 0)),
      STATUS_CASE(Success, hipGraphAddMemsetNode(&nodes[0], graph, nullptr, 0, &fill)),
      STATUS_CASE(Success, hipGraphAddKernelNode(&nodes[1], graph, &nodes[0], 1, &kernel)),
      STATUS_CASE(Success, hipGraphAddMemcpyNode1D(&nodes[2], graph, &nodes[1], 1, device + 2,
                                                   device, 2, hipMemcpyDeviceToDevice)),
      STATUS_CASE(ErrorInvalidValue, hipGraphAddDependencies(graph, &nodes[0], &nodes[1], 1)),
      STATUS_CASE(ErrorInvalidValue, hipGraphRemoveDependencies(graph, &nodes[0], &nodes[2], 1)),
      STATUS_CASE(Success, hipGraphAddDependencies(graph, &nodes[2], &nodes[0], 1)),
      STATUS_CASE(ErrorInvalidValue, hipGraphInstantiateWithFlags(&exec, graph, 0)),
      STATUS_CASE(Success, hipGraphRemoveDependencies(graph, &nodes[2], &nodes[0], 1)),
      STATUS_CASE(Success, hipGraphInstantiateWithFlags(&exec, graph, 0)),
      STATUS_CASE(Success, hipGraphClone(&clone, graph)),
      STATUS_CASE(ErrorInvalidValue, hipGraphNodeFindInClone(&found, nodes[0], graph)),
      STATUS_CASE(Success, hipGraphNodeFindInClone(&found, nodes[0], clone)),
      STATUS_CASE(Success, hipGraphKernelNodeGetParams(nodes[1], &(kernel = {}))),
  });
  EXPECT_EQ(std::tuple(kernel.gridDim.x, *static_cast<uint64_t*>(kernel.kernelParams[0])),
            std::tuple(4096, argument_));
  const auto text_after_launch = [&] {
    return RunGraphAndMeasureMs(exec, stream), ReadDeviceString(device, 4);
  };
  fill.value = 'b';
  HIP_OK(hipGraphMemsetNodeSetParams(found, &fill));
  EXPECT_EQ(text_after_launch(), "aaaa");
  HIP_OK(hipGraphExecUpdate(exec, clone, &found, &result));
  EXPECT_EQ(text_after_launch(), "bbbb");
  fill.value = 'c';
  HIP_OK(hipGraphExecMemsetNodeSetParams(exec, nodes[0], &fill));
  HIP_OK(hipGraphNodeSetEnabled(exec, nodes[2], 0));
  EXPECT_EQ(text_after_launch(), "ccbb");

  ExpectStatuses({
      STATUS_CASE(Success, hipGraphAddChildGraphNode(&found, clone, nullptr, 0, graph)),
      STATUS_CASE(ErrorGraphExecUpdateFailure, hipGraphExecUpdate(exec, clone, &found, &result)),
      STATUS_CASE(Success, hipGraphDestroy(graph)),
      STATUS_CASE(ErrorIllegalState, hipGraphDestroy(graph)),
  });
  EXPECT_EQ(result, hipGraphExecUpdateErrorTopologyChanged);
  EXPECT_NEAR(RunGraphAndMeasureMs(Instantiate(clone), stream), 2 * kKernelMs, kKernelMs / 2);
}

TEST_F(Hip, GraphAllocatesMemoryAtLaunch) {
  hipStream_t stream = CreateStream();
  char* copy = Allocate(1);
  char* temporary = nullptr;
  ExpectStatuses({
      STATUS_CASE(Success, hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal)),
      STATUS_CASE(Success, hipMallocAsync(reinterpret_cast<void**>(&temporary), kGiB, stream)),
      STATUS_CASE(Success, hipMemsetAsync(temporary, 't', 16, stream)),
      STATUS_CASE(Success, hipMemcpyAsync(copy, temporary, 1, hipMemcpyDeviceToDevice, stream)),
      STATUS_CASE(Success, hipFreeAsync(temporary, stream)),
  });
  hipGraphExec_t exec = Instantiate(EndCapture(stream));
  EXPECT_EQ(GetAllocatedGib(), 0);
  for (int i = 0; i < 2; ++i) RunGraphAndMeasureMs(exec, stream);
  uint64_t peak = 0;
  HIP_OK(hipDeviceGetGraphMemAttribute(0, hip_abi::GraphMemAttribute::kUsedHigh, &peak));
  EXPECT_EQ(std::tuple(ReadDeviceString(copy), peak, GetAllocatedGib()), std::tuple("t", kGiB, 0));

  hip_abi::MemAllocNodeParams alloc_params{
      .poolProps = {hip_abi::kMemAllocationPinned, 0, {hip_abi::kMemLocationDevice, 0}},
      .bytesize = kGiB};
  hipGraph_t graph = nullptr;
  hipGraphNode_t node = nullptr;
  ExpectStatuses({
      STATUS_CASE(Success, hipGraphCreate(&graph, 0)),
      STATUS_CASE(ErrorInvalidValue, hipGraphAddMemFreeNode(&node, graph, nullptr, 0, copy)),
      STATUS_CASE(Success, hipGraphAddMemAllocNode(&node, graph, nullptr, 0, &alloc_params)),
      STATUS_CASE(ErrorNotSupported, hipGraphDestroyNode(node)),
      STATUS_CASE(Success, hipGraphInstantiateWithFlags(&exec, graph, 0)),
      STATUS_CASE(Success, hipGraphLaunch(exec, stream)),
      STATUS_CASE(Success, hipStreamSynchronize(stream)),
  });
  EXPECT_EQ(GetAllocatedGib(), 1);
  ExpectStatuses({STATUS_CASE(Success, hipFree(alloc_params.dptr)),
                  STATUS_CASE(Success, hipDeviceSynchronize())});
  EXPECT_EQ(GetAllocatedGib(), 0);
}

TEST_F(Hip, GraphLaunchSucceedsWhenAllocationFails) {
  hipStream_t stream = CreateStream();
  Allocate(free_at_start_ - kGiB);
  void* pointer = nullptr;
  HIP_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  HIP_OK(hipMallocAsync(&pointer, 2 * kGiB, stream));
  RunGraphAndMeasureMs(Instantiate(EndCapture(stream)), stream);
  EXPECT_NEAR(static_cast<double>(GetFreeMemory()), kGiB, kRuntimeOverheadBytes);
}

TEST_F(Hip, GraphRetainsUserObject) {
  int destroyed = 0;
  void* object = nullptr;
  hipGraph_t graph = nullptr;
  ExpectStatuses({
      STATUS_CASE(Success, hipGraphCreate(&graph, 0)),
      STATUS_CASE(Success, hipUserObjectCreate(&object, &destroyed, IncrementCounter, 1, 1)),
      STATUS_CASE(Success, hipGraphRetainUserObject(graph, object, 1, hip_abi::kUserObjectMove)),
  });
  EXPECT_EQ(destroyed, 0);
  HIP_OK(hipGraphDestroy(graph));
  EXPECT_EQ(destroyed, 1);
}

}  // namespace
