#include <hsa/hsa_ven_amd_loader.h>

#include <thread>

#include "hsa_fixture.h"

namespace {

TEST_F(Hsa, PoolAllocationRoundsToPagesAndReportsRequestedSize) {
  const hsa_amd_memory_pool_t pool = GetFirstPool(gpu_);
  const uint64_t before = GetAvailableMemory(gpu_);
  void* pointer = nullptr;
  EXPECT_EQ(hsa_amd_memory_pool_allocate(pool, 0, 0, &pointer), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(hsa_amd_memory_pool_allocate(pool, SIZE_MAX, 0, &pointer),
            HSA_STATUS_ERROR_INVALID_ALLOCATION);
  HSA_OK(hsa_amd_memory_pool_allocate(pool, 4097, 0, &pointer));
  EXPECT_EQ(GetAvailableMemory(gpu_), before - 8192);
  void* second_pointer = nullptr;
  EXPECT_EQ(hsa_amd_memory_pool_allocate(pool, before, 0, &second_pointer),
            HSA_STATUS_ERROR_OUT_OF_RESOURCES);

  char* interior_pointer = static_cast<char*>(pointer) + 100;
  hsa_amd_pointer_info_t info{.size = sizeof info};
  HSA_OK(hsa_amd_pointer_info(interior_pointer, &info, nullptr, nullptr, nullptr));
  EXPECT_EQ(std::tuple(info.agentBaseAddress, info.sizeInBytes, info.agentOwner.handle),
            std::tuple(pointer, 4097, gpu_.handle));
  EXPECT_EQ(hsa_amd_memory_pool_free(interior_pointer), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  HSA_OK(hsa_amd_memory_pool_free(pointer));
  EXPECT_EQ(GetAvailableMemory(gpu_), before);
}

TEST_F(Hsa, SignalsSupportAtomicOperationsAndWaitTimeout) {
  const hsa_signal_t signal = CreateSignal(12);
  hsa_signal_add_relaxed(signal, 3);
  hsa_signal_subtract_screlease(signal, 1);
  hsa_signal_and_scacquire(signal, 7);
  hsa_signal_or_scacq_screl(signal, 1);
  hsa_signal_xor_relaxed(signal, 2);
  EXPECT_EQ(hsa_signal_cas_relaxed(signal, 4, 0), 5);
  EXPECT_EQ(hsa_signal_cas_relaxed(signal, 5, 6), 5);
  EXPECT_EQ(hsa_signal_exchange_relaxed(signal, 1), 6);
  const Stopwatch stopwatch;
  EXPECT_FALSE(WaitForZero(signal));
  EXPECT_NEAR(stopwatch.ms(), 10, 0.1);
  HSA_OK(hsa_signal_destroy(signal));
  EXPECT_EQ(hsa_signal_destroy(signal), HSA_STATUS_ERROR_INVALID_SIGNAL);
}

TEST_F(Hsa, WaitAnyReturnsSignalStoredByAnotherThread) {
  for (uint32_t count : {2U, 8U}) {
    std::vector<hsa_signal_t> signals(count);
    for (hsa_signal_t& signal : signals) signal = CreateSignal();
    std::vector conditions(count, HSA_SIGNAL_CONDITION_LT);
    std::vector<int64_t> values(count, 1);
    std::thread waker([&] {
      usleep(1000);
      hsa_signal_store_screlease(signals.back(), -4);
    });
    int64_t value = 0;
    EXPECT_EQ(hsa_amd_signal_wait_any(count, signals.data(), conditions.data(), values.data(),
                                      UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &value),
              count - 1);
    EXPECT_EQ(value, -4);
    waker.join();
  }
}

TEST_F(Hsa, AsyncHandlersRunOnHandlerThreadWhenConditionIsMet) {
  struct HandlerCall {
    hsa_signal_t called = CreateSignal();
    int64_t value = 1;
    std::thread::id thread;
  };
  const auto handler = [](int64_t value, void* data) {
    HandlerCall& call = *static_cast<HandlerCall*>(data);
    call.value = value;
    call.thread = std::this_thread::get_id();
    hsa_signal_store_screlease(call.called, 0);
    return false;
  };
  std::vector<HandlerCall> calls(12);
  std::vector<hsa_signal_t> signals;
  for (HandlerCall& call : calls) {
    signals.push_back(CreateSignal());
    HSA_OK(
        hsa_amd_signal_async_handler(signals.back(), HSA_SIGNAL_CONDITION_LT, 1, handler, &call));
  }
  hsa_kernel_dispatch_packet_t packet = LoadKernel(gpu_);
  packet.completion_signal = signals[11];
  const Stopwatch stopwatch;
  Submit(packet);
  EXPECT_TRUE(WaitForZero(calls[11].called));
  EXPECT_NEAR(stopwatch.ms(), kKernelMs, 0.02);
  EXPECT_NE(calls[11].thread, std::this_thread::get_id());
  hsa_signal_store_screlease(signals[7], -3);
  HSA_OK(hsa_signal_destroy(signals[7]));  // the handler still holds it
  EXPECT_TRUE(WaitForZero(calls[7].called));
  EXPECT_EQ(calls[7].value, -3);
  EXPECT_EQ(calls[7].thread, calls[11].thread);
  EXPECT_FALSE(WaitForZero(calls[0].called));
}

TEST_F(Hsa, AsyncHandlerRepeatsUntilItReturnsFalse) {
  hsa_signal_t counter = CreateSignal(3);
  const auto count_down = [](int64_t value, void* signal) {
    hsa_signal_subtract_screlease(*static_cast<hsa_signal_t*>(signal), 1);
    return value > 1;
  };
  HSA_OK(hsa_amd_signal_async_handler(counter, HSA_SIGNAL_CONDITION_GTE, -9, count_down, &counter));
  usleep(1000);
  EXPECT_EQ(hsa_signal_load_scacquire(counter), 0);
}

TEST_F(Hsa, KernelsRunInOrderAcrossRingWraparoundAndGetTimestamps) {
  hsa_kernel_dispatch_packet_t packet = LoadKernel(gpu_);
  for (int i = 0; i < 99; ++i) Submit(packet);
  packet.completion_signal = CreateSignal();
  Submit(packet);
  EXPECT_LT(hsa_queue_load_read_index_relaxed(queue_), 50);
  ASSERT_TRUE(WaitForZero(packet.completion_signal));
  EXPECT_EQ(hsa_queue_load_read_index_relaxed(queue_), 100);
  hsa_amd_profiling_dispatch_time_t time{};
  uint64_t now = 0;
  HSA_OK(hsa_amd_profiling_get_dispatch_time(gpu_, packet.completion_signal, &time));
  HSA_OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now));
  EXPECT_NEAR(static_cast<double>(time.end - time.start) / kMillisecond, kKernelMs, kKernelMs / 10);
  EXPECT_LT(now - time.end, kMillisecond / 10);
}

TEST_F(Hsa, AndOrAndValueBarriersWaitForTheirConditions) {
  const hsa_signal_t first = CreateSignal(), second = CreateSignal(), counter = CreateSignal(0x10);
  const hsa_signal_t any = CreateSignal(), all = CreateSignal(), reached = CreateSignal();
  Submit(hsa_barrier_or_packet_t{.header = HSA_PACKET_TYPE_BARRIER_OR,
                                 .dep_signal = {first, {}, second},
                                 .completion_signal = any});
  Submit(hsa_barrier_and_packet_t{.header = HSA_PACKET_TYPE_BARRIER_AND,
                                  .dep_signal = {first, {}, second},
                                  .completion_signal = all});
  Submit(hsa_amd_barrier_value_packet_t{.header = {.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE},
                                        .signal = counter,
                                        .value = 3,
                                        .mask = 0xf,
                                        .cond = HSA_SIGNAL_CONDITION_GTE,
                                        .completion_signal = reached});
  EXPECT_FALSE(WaitForZero(any));
  hsa_signal_store_screlease(second, 0);
  EXPECT_TRUE(WaitForZero(any));
  EXPECT_FALSE(WaitForZero(all));
  hsa_signal_subtract_screlease(first, 1);
  EXPECT_TRUE(WaitForZero(all));
  EXPECT_FALSE(WaitForZero(reached));
  hsa_signal_add_screlease(counter, 3);
  EXPECT_TRUE(WaitForZero(reached));
}

TEST_F(Hsa, InvalidPacketStopsQueue) {
  hsa_kernel_dispatch_packet_t packet = LoadKernel(gpu_);
  packet.kernel_object = 64;
  Submit(packet);
  EXPECT_EQ(error_, HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
  const hsa_signal_t done = CreateSignal();
  Submit(
      hsa_barrier_and_packet_t{.header = HSA_PACKET_TYPE_BARRIER_AND, .completion_signal = done});
  EXPECT_FALSE(WaitForZero(done));
}

TEST_F(Hsa, AsyncCopyWaitsForDependencies) {
  void* block = nullptr;
  HSA_OK(hsa_amd_memory_pool_allocate(GetFirstPool(gpu_), 8, 0, &block));
  const hsa_signal_t dependency = CreateSignal(), done = CreateSignal();
  char text[9] = "........";
  HSA_OK(hsa_amd_memory_async_copy(text, cpu_, block, gpu_, 8, 1, &dependency, done));
  EXPECT_FALSE(WaitForZero(done));
  HSA_OK(hsa_amd_memory_fill(block, 0x64636261, 2));
  EXPECT_STREQ(text, "........");
  hsa_signal_store_screlease(dependency, 0);
  while (hsa_signal_load_scacquire(done) != 0) continue;
  EXPECT_STREQ(text, "abcdabcd");
  EXPECT_EQ(hsa_amd_memory_fill(block, 0, 2000), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  HSA_OK(hsa_amd_memory_pool_free(block));
}

TEST_F(Hsa, CuMaskReplacesPreviousMaskAndZeroLengthResetsIt) {
  const uint32_t requested_mask = 0xff00;
  uint32_t mask[10] = {};
  EXPECT_EQ(hsa_amd_queue_cu_set_mask(queue_, 16, &requested_mask),
            HSA_STATUS_ERROR_INVALID_ARGUMENT);
  HSA_OK(hsa_amd_queue_cu_set_mask(queue_, 32, &requested_mask));
  HSA_OK(hsa_amd_queue_cu_get_mask(queue_, 320, mask));
  EXPECT_EQ(std::pair(mask[0], mask[9]), std::pair(requested_mask, 0U));
  HSA_OK(hsa_amd_queue_cu_set_mask(queue_, 0, nullptr));
  HSA_OK(hsa_amd_queue_cu_get_mask(queue_, 320, mask));
  EXPECT_EQ(std::pair(mask[0], mask[9]), std::pair(~0U, 0xffffU));
}

TEST_F(Hsa, LoaderTableFindsKernelDescriptorAndExecutable) {
  hsa_ven_amd_loader_1_00_pfn_t loader{};
  HSA_OK(hsa_system_get_extension_table(HSA_EXTENSION_AMD_LOADER, 1, 0, &loader));
  const auto* kernel = reinterpret_cast<const void*>(LoadKernel(gpu_).kernel_object);
  const void* descriptor = nullptr;
  hsa_executable_t executable{};
  hsa_executable_state_t state = HSA_EXECUTABLE_STATE_UNFROZEN;
  HSA_OK(loader.hsa_ven_amd_loader_query_host_address(kernel, &descriptor));
  EXPECT_NE(descriptor, nullptr);
  HSA_OK(loader.hsa_ven_amd_loader_query_executable(kernel, &executable));
  HSA_OK(hsa_executable_get_info(executable, HSA_EXECUTABLE_INFO_STATE, &state));
  EXPECT_EQ(state, HSA_EXECUTABLE_STATE_FROZEN);
  HSA_OK(hsa_executable_destroy(executable));
  EXPECT_EQ(loader.hsa_ven_amd_loader_query_executable(kernel, &executable),
            HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

TEST_F(Hsa, IdenticalGpusShareIsaAndListCaches) {
  hsa_isa_t isa{};
  HSA_OK(hsa_isa_from_name("amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-", &isa));
  for (const hsa_agent_t gpu : ListAgents(HSA_DEVICE_TYPE_GPU)) {
    EXPECT_EQ(GetAgentInfo<hsa_isa_t>(gpu, HSA_AGENT_INFO_ISA).handle, isa.handle);
  }
  std::vector<hsa_wavefront_t> wavefronts;
  std::vector<hsa_cache_t> caches;
  uint32_t lanes = 0, size = 0;
  HSA_OK(hsa_isa_iterate_wavefronts(isa, AppendToList, &wavefronts));
  HSA_OK(hsa_wavefront_get_info(wavefronts.at(0), HSA_WAVEFRONT_INFO_SIZE, &lanes));
  HSA_OK(hsa_agent_iterate_caches(gpu_, AppendToList, &caches));
  HSA_OK(hsa_cache_get_info(caches.at(2), HSA_CACHE_INFO_SIZE, &size));
  EXPECT_EQ(lanes, 64);
  EXPECT_EQ(size, 256 * kMiB);
}

// CMake runs this one outside a pod.
TEST(NoGpu, HsaInitFails) {
  EXPECT_EQ(hsa_init(), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  EXPECT_EQ(hsa_shut_down(), HSA_STATUS_ERROR_NOT_INITIALIZED);
}

}  // namespace
