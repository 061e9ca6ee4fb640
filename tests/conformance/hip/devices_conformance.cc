#include <dlfcn.h>

#include <thread>

#include "fixture.h"

namespace {

TEST_F(Hip, ReportsDeviceCountAndProperties) {
  int number = 0;
  HIP_OK(hipGetDeviceCount(&number));
  EXPECT_EQ(number, 2);
  EXPECT_EQ(hipSetDevice(2), hipErrorInvalidDevice);
  EXPECT_EQ(hipSetDevice(-1), hipErrorInvalidDevice);

  hipDeviceProp_t r0000{};
  HIP_OK(hipGetDeviceProperties(&r0000, 1));
  EXPECT_STREQ(r0000.gcnArchName, "gfx942:sramecc+:xnack-");
  EXPECT_EQ(r0000.totalGlobalMem, 206141652992);
  EXPECT_EQ(std::tuple(r0000.major, r0000.minor, r0000.warpSize, r0000.multiProcessorCount),
            std::tuple(9, 4, 64, 304));
  EXPECT_TRUE(r0000.arch.hasDoubles && r0000.arch.has3dGrid && !r0000.arch.hasDynamicParallelism);
  HIP_OK(hipDeviceGetAttribute(&number, hipDeviceAttributeMultiprocessorCount, 0));
  EXPECT_EQ(number, 304);

  using Properties = hip_abi::DevicePropertiesR0600;
  const auto get_properties = reinterpret_cast<hipError_t (*)(Properties*, int)>(
      dlvsym(RTLD_DEFAULT, "hipGetDevicePropertiesR0600", "hip_6.0"));
  Properties r0600{};
  HIP_OK(get_properties(&r0600, 1));
  EXPECT_STREQ(r0600.name, r0000.name);
  EXPECT_EQ(r0600.totalGlobalMem, r0000.totalGlobalMem);

  char bus[16];
  HIP_OK(hipDeviceGetPCIBusId(bus, sizeof bus, 1));
  HIP_OK(hipDeviceGetByPCIBusId(&number, bus));
  EXPECT_EQ(number, 1);
}

TEST_F(Hip, EveryCallOverwritesThreadLocalLastError) {
  EXPECT_EQ(hipSetDevice(9), hipErrorInvalidDevice);
  std::thread([] { HIP_OK(hipPeekAtLastError()); }).join();
  EXPECT_EQ(hipPeekAtLastError(), hipErrorInvalidDevice);
  EXPECT_EQ(hipGetLastError(), hipErrorInvalidDevice);
  HIP_OK(hipGetLastError());
  EXPECT_EQ(hipSetDevice(9), hipErrorInvalidDevice);
  HIP_OK(hipSetDevice(0));
  HIP_OK(hipGetLastError());
  EXPECT_STREQ(hipGetErrorName(hipErrorOutOfMemory), "hipErrorOutOfMemory");
  EXPECT_STREQ(hipGetErrorString(hipErrorOutOfMemory), "out of memory");
}

TEST_F(FakeHipOnlyTest, UnmodelledFunctionReturnsNotSupported) {
  hipGLDeviceList list{};
  EXPECT_EQ(hipGLGetDevices(nullptr, nullptr, 0, list), hipErrorNotSupported);
  EXPECT_EQ(hipGetLastError(), hipErrorNotSupported);
}

TEST_F(Hip, ConfiguresDevicesPeerAccessAndContexts) {
  int number = 0;
  unsigned flags = 0;
  size_t limit = 0;
  uint32_t link = 0;
  uint32_t hops = 0;
  hipCtx_t context = nullptr;
  ExpectStatuses({
      STATUS_CASE(ErrorInvalidValue,
                  hipSetDeviceFlags(hipDeviceScheduleSpin | hipDeviceScheduleYield)),
      STATUS_CASE(Success, hipSetDeviceFlags(hipDeviceScheduleYield | hipDeviceMapHost)),
      STATUS_CASE(Success, hipGetDeviceFlags(&flags)),
      STATUS_CASE(ErrorUnsupportedLimit, hipDeviceGetLimit(&limit, hipLimitPrintfFifoSize)),
      STATUS_CASE(Success, hipDeviceSetLimit(hipLimitMallocHeapSize, 16 * kMiB)),
      STATUS_CASE(Success, hipDeviceGetLimit(&limit, hipLimitMallocHeapSize)),
      STATUS_CASE(Success, hipDeviceSetCacheConfig(hipFuncCachePreferL1)),
      STATUS_CASE(ErrorInvalidDevice, hipDeviceCanAccessPeer(&number, 0, 2)),
      STATUS_CASE(ErrorInvalidDevice, hipDeviceEnablePeerAccess(0, 0)),
      STATUS_CASE(ErrorPeerAccessNotEnabled, hipDeviceDisablePeerAccess(1)),
      STATUS_CASE(Success, hipDeviceEnablePeerAccess(1, 0)),
      STATUS_CASE(ErrorPeerAccessAlreadyEnabled, hipDeviceEnablePeerAccess(1, 0)),
      STATUS_CASE(Success, hipDeviceDisablePeerAccess(1)),
      STATUS_CASE(ErrorInvalidValue, hipExtGetLinkTypeAndHopCount(1, 1, &link, &hops)),
      STATUS_CASE(Success, hipExtGetLinkTypeAndHopCount(0, 1, &link, &hops)),
      STATUS_CASE(ErrorInvalidContext, hipCtxPopCurrent(&context)),
      STATUS_CASE(ErrorContextAlreadyInUse, hipDevicePrimaryCtxSetFlags(0, 0)),
      STATUS_CASE(Success, hipDevicePrimaryCtxRetain(&context, 1)),
      STATUS_CASE(Success, hipCtxPushCurrent(context)),
      STATUS_CASE(Success, hipCtxPopCurrent(nullptr)),
      STATUS_CASE(Success, hipGetDevice(&number)),
  });
  EXPECT_EQ(std::tuple(flags, limit, link, hops, number),
            std::tuple(hipDeviceScheduleYield, 16 * kMiB, 4, 1, 1));
}

TEST_F(Hip, GetProcAddressMatchesDlsym) {
  void* const library = dlopen("libamdhip64.so.6", RTLD_LAZY | RTLD_NOLOAD);
  void* function = nullptr;
  for (const auto& [name, version, symbol] :
       {std::tuple{"hipMalloc", 600, "hipMalloc"},
        {"hipGetDeviceProperties", 500, "hipGetDeviceProperties"},
        {"hipGetDeviceProperties", 600, "hipGetDevicePropertiesR0600"}}) {
    HIP_OK(hipGetProcAddress(name, &function, version, 0, nullptr));
    EXPECT_EQ(function, dlsym(library, symbol)) << symbol;
  }
  int result = 0;
  EXPECT_EQ(hipGetProcAddress("hipNothing", &function, 600, 0, &result), hipErrorInvalidValue);
  EXPECT_EQ(result, 1);
}

TEST_F(Hip, RejectsInvalidModulesAndLaunches) {
  hipModule_t module = nullptr;
  hipFunction_t function = nullptr;
  void* variable = nullptr;
  ExpectStatuses({
      STATUS_CASE(ErrorFileNotFound, hipModuleLoad(&module, "/no/such/file")),
      STATUS_CASE(ErrorInvalidImage, hipModuleLoadData(&module, std::string(100, 't').c_str())),
      STATUS_CASE(ErrorNoBinaryForGpu, hipModuleLoadData(&module, MakeCodeObject("gfx90a").data())),
      STATUS_CASE(ErrorNotFound, hipModuleGetFunction(&function, module_, "rest")),
      STATUS_CASE(ErrorNotFound, hipModuleGetGlobal(&variable, nullptr, module_, "rest")),
      STATUS_CASE(ErrorInvalidConfiguration, Launch(0, 1, 0)),
      STATUS_CASE(ErrorInvalidConfiguration, Launch(1, 0, 0)),
      STATUS_CASE(ErrorInvalidConfiguration, Launch(1U << 30, 256, 0)),
      STATUS_CASE(ErrorInvalidValue, Launch(1, 2048, 0)),
      STATUS_CASE(ErrorInvalidValue, Launch(1, 1, 70'000)),
      STATUS_CASE(ErrorInvalidValue,
                  hipModuleLaunchKernel(kernel_, 1, 1, 1, 1, 1, 1, 0, {}, {}, {})),
      STATUS_CASE(ErrorCooperativeLaunchTooLarge,
                  hipModuleLaunchCooperativeKernel(kernel_, 609, 1, 1, 1024, 1, 1, 0, nullptr,
                                                   kernel_arguments_)),
      STATUS_CASE(Success, hipModuleLaunchCooperativeKernel(kernel_, 608, 1, 1, 1024, 1, 1, 0, {},
                                                            kernel_arguments_)),
  });
}

TEST_F(Hip, ComputesOccupancy) {
  for (const auto& [block, shared, expected] :
       {std::tuple{256, 0, 8}, {100, 0, 16}, {256, 20'000, 3}, {2048, 0, 0}}) {
    int blocks = -1;
    HIP_OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel_, block, shared));
    EXPECT_EQ(blocks, expected) << block;
  }
  int grid = 0;
  int block = 0;
  HIP_OK(hipModuleOccupancyMaxPotentialBlockSize(&grid, &block, kernel_, 0, 0));
  EXPECT_EQ(std::pair(grid, block), std::pair(608, 1024));
}

TEST_F(Hip, ExtLaunchRecordsStartAndStopEvents) {
  hipEvent_t events[] = {RecordNewEvent(), RecordNewEvent()};
  size_t size = sizeof argument_;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &argument_, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   HIP_LAUNCH_PARAM_END};
  float ms = 0;
  LaunchKernels(5);
  ExpectStatuses({
      STATUS_CASE(Success,
                  hipExtModuleLaunchKernel(kernel_, 4096 * 256, 1, 1, 256, 1, 1, 0, nullptr,
                                           nullptr, extra, events[0], events[1], 0)),
      STATUS_CASE(Success, hipEventSynchronize(events[1])),
      STATUS_CASE(Success, hipEventElapsedTime(&ms, events[0], events[1])),
  });
  EXPECT_NEAR(ms, kKernelMs, kKernelMs / 5);
}

TEST_F(FakeHipOnlyTest, LaunchesKernelFromRegisteredFatBinary) {
  const std::string image = MakeCodeObject();
  const struct {
    uint32_t magic = 0x48495046, version = 1;
    const void *image, *unused;
  } wrapper{.image = image.data()};
  static const char stub = 0;
  void* binary = __hipRegisterFatBinary(&wrapper);
  __hipRegisterFunction(binary, &stub, nullptr, "work", -1, nullptr, nullptr, nullptr, nullptr,
                        nullptr);

  HIP_OK(hipSetDevice(1));
  HIP_OK(__hipPushCallConfiguration(dim3(8, 8), dim3(64)));
  dim3 grid, block;
  size_t shared = 1;
  hipStream_t stream = nullptr;
  HIP_OK(__hipPopCallConfiguration(&grid, &block, &shared, &stream));
  EXPECT_EQ(std::tuple(grid.y, block.x, shared), std::tuple(8, 64, 0));
  void* arguments[] = {&shared};
  HIP_OK(hipLaunchKernel(&stub, grid, block, arguments, shared, stream));
  EXPECT_EQ(hipStreamQuery(nullptr), hipErrorNotReady);
  HIP_OK(hipDeviceSynchronize());
  __hipUnregisterFatBinary(binary);
  EXPECT_EQ(hipLaunchKernel(&stub, grid, block, arguments, 0, stream),
            hipErrorInvalidDeviceFunction);
}

// This runs alone, outside a pod.
TEST(NoGpu, HipHasNoDevice) {
  int count = -1;
  EXPECT_EQ(hipGetDeviceCount(&count), hipErrorNoDevice);
  EXPECT_EQ(count, 0);
  EXPECT_EQ(hipInit(0), hipErrorNoDevice);
  EXPECT_EQ(hipFree(nullptr), hipErrorNoDevice);
  EXPECT_NE(dlvsym(RTLD_DEFAULT, "hipGetDevicePropertiesR0600", "hip_6.0"), nullptr);
}

}  // namespace
