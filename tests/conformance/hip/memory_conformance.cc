#include <sys/mman.h>

#include <numeric>

#include "fixture.h"

namespace {

constexpr hipMemLocation kFirstGpu{hipMemLocationTypeDevice, 0};
constexpr hipMemAccessDesc kReadWrite{kFirstGpu, hipMemAccessFlagsProtReadWrite};

// Uses the ROCm 6 layout, which differs from that of Debian's headers.
const hipMemAllocationProp* GetAllocationProperties(int device) {
  static hip_abi::MemAllocationProp properties;
  properties = {hip_abi::kMemAllocationPinned, 0, {hip_abi::kMemLocationDevice, device}};
  return reinterpret_cast<const hipMemAllocationProp*>(&properties);
}

void* AllocateAsync(size_t size, hipStream_t stream) {
  void* pointer = nullptr;
  HIP_OK(hipMallocAsync(&pointer, size, stream));
  return pointer;
}

uint64_t GetPoolAttribute(hipMemPool_t pool, hipMemPoolAttr attribute) {
  uint64_t bytes = 1;
  HIP_OK(hipMemPoolGetAttribute(pool, attribute, &bytes));
  return bytes;
}

TEST_F(Hip, AllocatesAndFrees) {
  void* pointer = &pointer;
  size_t pitch = 0;
  hipPitchedPtr box{};
  ExpectStatuses({
      STATUS_CASE(ErrorInvalidValue, hipMalloc(nullptr, 1)),
      STATUS_CASE(ErrorOutOfMemory, hipMalloc(&pointer, SIZE_MAX)),
      STATUS_CASE(ErrorInvalidValue, hipFree(pointer)),
      STATUS_CASE(Success, hipFree(nullptr)),
  });
  EXPECT_EQ(pointer, &pointer);
  HIP_OK(hipMalloc(&pointer, 0));
  EXPECT_EQ(pointer, nullptr);

  char* block = Allocate(kGiB);
  EXPECT_EQ(GetAllocatedGib(), 1);
  pointer = &pointer;
  EXPECT_EQ(hipMalloc(&pointer, free_at_start_), hipErrorOutOfMemory);
  EXPECT_EQ(pointer, nullptr);
  ExpectStatuses({
      STATUS_CASE(Success, hipFree(block + 16)),
      STATUS_CASE(ErrorInvalidValue, hipFree(block)),
      STATUS_CASE(ErrorInvalidValue, hipMallocManaged(&pointer, 1, 8)),
      STATUS_CASE(ErrorInvalidValue, hipMemAllocPitch(&pointer, &pitch, 0, 1, 4)),
      STATUS_CASE(ErrorInvalidValue, hipMallocPitch(&pointer, &pitch, SIZE_MAX, 1)),
      STATUS_CASE(ErrorInvalidValue, hipExtMallocWithFlags(&pointer, 16, hipMallocSignalMemory)),
      STATUS_CASE(ErrorInvalidValue, hipHostMalloc(&pointer, 1, 0xc0000000)),
      STATUS_CASE(ErrorHostMemoryNotRegistered, hipHostUnregister(&pitch)),
      STATUS_CASE(Success, hipMallocPitch(&pointer, &pitch, 1000, kMiB)),
      STATUS_CASE(Success, hipMalloc3D(&box, {1000, 1024, 2048})),
      STATUS_CASE(Success, hipExtMallocWithFlags(&pointer, kGiB, hipDeviceMallocFinegrained)),
      STATUS_CASE(Success, hipMallocManaged(&pointer, kGiB, hipMemAttachGlobal)),
  });
  EXPECT_EQ(std::tuple(pitch, box.pitch, GetAllocatedGib()), std::tuple(1024, 1024, 4));
  ExpectStatuses({STATUS_CASE(Success, hipFree(pointer)), STATUS_CASE(Success, hipDeviceReset())});
  EXPECT_EQ(GetAllocatedGib(), 0);
}

TEST_F(Hip, PoolRetainsFreedMemoryUntilSynchronization) {
  hipStream_t stream = CreateStream();
  hipMemPool_t pool = nullptr;
  HIP_OK(hipDeviceGetDefaultMemPool(&pool, 0));
  hipStream_t other = CreateStream();
  void* first = AllocateAsync(2 * kGiB, stream);
  LaunchKernels(100, stream);
  HIP_OK(hipFreeAsync(first, stream));
  EXPECT_EQ(GetAllocatedGib(), 2);
  void* second = AllocateAsync(2 * kGiB, other);
  EXPECT_NE(second, first) << "the first stream may still be using it";
  EXPECT_EQ(AllocateAsync(kGiB, stream), first) << "the same stream reuses any large enough block";
  EXPECT_EQ(GetPoolAttribute(pool, hipMemPoolAttrUsedMemCurrent), 4 * kGiB);
  HIP_OK(hipFreeAsync(first, stream));
  HIP_OK(hipStreamSynchronize(stream));
  EXPECT_EQ(GetAllocatedGib(), 2);

  uint64_t threshold = UINT64_MAX;
  HIP_OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  HIP_OK(hipFreeAsync(second, other));
  HIP_OK(hipDeviceSynchronize());
  EXPECT_EQ(GetAllocatedGib(), 2);
  EXPECT_EQ(GetPoolAttribute(pool, hipMemPoolAttrReservedMemHigh), 4 * kGiB);
  HIP_OK(hipMemPoolTrimTo(pool, 0));
  EXPECT_EQ(GetAllocatedGib(), 0);
}

TEST_F(Hip, PoolTrimAndReleaseThresholdCountOnlyIdleBytes) {
  hipStream_t stream = CreateStream();
  hipMemPool_t pool = nullptr;
  HIP_OK(hipDeviceGetDefaultMemPool(&pool, 0));
  uint64_t threshold = 2 * kGiB;
  HIP_OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  AllocateAsync(4 * kGiB, stream);
  for (void* block :
       {AllocateAsync(kGiB, stream), AllocateAsync(kGiB, stream), AllocateAsync(kGiB, stream)}) {
    HIP_OK(hipFreeAsync(block, stream));
  }
  HIP_OK(hipStreamSynchronize(stream));
  EXPECT_EQ(GetPoolAttribute(pool, hipMemPoolAttrReservedMemCurrent), 6 * kGiB);
  HIP_OK(hipMemPoolTrimTo(pool, kGiB));
  EXPECT_EQ(GetPoolAttribute(pool, hipMemPoolAttrReservedMemCurrent), 5 * kGiB);
}

TEST_F(Hip, PoolFunctionsReturnRocmStatuses) {
  hipMemPool_t default_pool = nullptr;
  hipMemPool_t pool = nullptr;
  const hipMemPoolProps properties{hipMemAllocationTypePinned, hipMemHandleTypeNone, kFirstGpu};
  const hipMemPoolProps invalid_device_properties{
      hipMemAllocationTypePinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice, 2}};
  const hipMemAccessDesc none{{hipMemLocationTypeDevice, 1}, hipMemAccessFlagsProtNone};
  void* pointer = nullptr;
  uint64_t one = 1;
  ExpectStatuses({
      STATUS_CASE(ErrorInvalidDevice, hipDeviceGetDefaultMemPool(&default_pool, 2)),
      STATUS_CASE(Success, hipDeviceGetDefaultMemPool(&default_pool, 0)),
      STATUS_CASE(ErrorInvalidValue, hipMemPoolDestroy(default_pool)),
      STATUS_CASE(ErrorInvalidValue, hipMemPoolCreate(&pool, &invalid_device_properties)),
      STATUS_CASE(Success, hipMemPoolCreate(&pool, &properties)),
      STATUS_CASE(ErrorInvalidDevice, hipDeviceSetMemPool(1, pool)),
      STATUS_CASE(ErrorInvalidDevice, hipMemPoolSetAccess(pool, &none, 1)),
      STATUS_CASE(ErrorInvalidValue, hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemHigh, &one)),
      STATUS_CASE(ErrorInvalidValue,
                  hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &one)),
      STATUS_CASE(ErrorInvalidValue, hipMallocAsync(nullptr, 1, nullptr)),
      STATUS_CASE(ErrorOutOfMemory, hipMallocAsync(&pointer, 1024 * kGiB, nullptr)),
      STATUS_CASE(ErrorInvalidValue, hipFreeAsync(nullptr, nullptr)),
      STATUS_CASE(ErrorInvalidValue, hipFreeAsync(&one, nullptr)),
      STATUS_CASE(Success, hipFreeAsync(Allocate(kGiB), nullptr)),
      STATUS_CASE(Success, hipMallocFromPoolAsync(&pointer, kGiB, pool, nullptr)),
      STATUS_CASE(Success, hipMemPoolDestroy(pool)),
  });
  EXPECT_EQ(GetAllocatedGib(), 1) << "a destroyed pool persists until its blocks are freed";
  ExpectStatuses(
      {STATUS_CASE(Success, hipFree(pointer)), STATUS_CASE(Success, hipDeviceSynchronize())});
  EXPECT_EQ(GetAllocatedGib(), 0);
}

TEST_F(Hip, PhysicalMemoryIsFreedAfterReleaseAndUnmap) {
  size_t granularity = 0;
  void* range = nullptr;
  hipMemGenericAllocationHandle_t halves[2] = {};
  ExpectStatuses({
      STATUS_CASE(Success,
                  hipMemGetAllocationGranularity(&granularity, GetAllocationProperties(0), {})),
      STATUS_CASE(ErrorInvalidValue, hipMemCreate(halves, 0, GetAllocationProperties(0), 0)),
      STATUS_CASE(ErrorInvalidValue, hipMemCreate(halves, 4097, GetAllocationProperties(0), 0)),
      STATUS_CASE(ErrorInvalidValue, hipMemCreate(halves, kGiB, GetAllocationProperties(2), 0)),
      STATUS_CASE(ErrorOutOfMemory,
                  hipMemCreate(halves, 1024 * kGiB, GetAllocationProperties(0), 0)),
      STATUS_CASE(ErrorOutOfMemory, hipMemAddressReserve(&range, 100, 0, nullptr, 0)),
      STATUS_CASE(Success, hipMemAddressReserve(&range, 2 * kGiB, 0, nullptr, 0)),
  });
  EXPECT_EQ(std::pair(granularity, GetAllocatedGib()), std::pair(size_t{4096}, 0));
  char* const middle = static_cast<char*>(range) + kGiB;
  ExpectStatuses({
      STATUS_CASE(Success, hipMemCreate(&halves[0], kGiB, GetAllocationProperties(0), 0)),
      STATUS_CASE(Success, hipMemCreate(&halves[1], kGiB, GetAllocationProperties(0), 0)),
      STATUS_CASE(ErrorInvalidValue, hipMemMap(range, kGiB, granularity, halves[0], 0)),
      STATUS_CASE(Success, hipMemMap(range, kGiB, 0, halves[0], 0)),
      STATUS_CASE(Success, hipMemMap(middle, kGiB, 0, halves[1], 0)),
      STATUS_CASE(Success, hipMemSetAccess(range, 2 * kGiB, &kReadWrite, 1)),
      STATUS_CASE(ErrorInvalidValue, hipMemset(middle - 1, 'v', 2)),
      STATUS_CASE(Success, hipMemset(middle - 1, 'v', 1)),
      STATUS_CASE(Success, hipMemset(middle, 'w', 1)),
      STATUS_CASE(Success, hipMemRelease(halves[0])),
      STATUS_CASE(Success, hipMemRelease(halves[1])),
  });
  EXPECT_EQ(ReadDeviceString(middle - 1, 2), "vw");
  EXPECT_EQ(GetAllocatedGib(), 2);
  HIP_OK(hipMemUnmap(range, kGiB));
  EXPECT_EQ(GetAllocatedGib(), 1);
  HIP_OK(hipMemUnmap(middle, kGiB));
  HIP_OK(hipMemAddressFree(range, 2 * kGiB));
  EXPECT_EQ(GetAllocatedGib(), 0);
}

// ROCm 6.3 does not count the new reference, and so frees the handle twice.
TEST_F(FakeHipOnlyTest, RetainedHandleOutlivesMapping) {
  void* range = nullptr;
  hipMemGenericAllocationHandle_t handle = nullptr;
  ExpectStatuses({
      STATUS_CASE(Success, hipMemAddressReserve(&range, kGiB, 0, nullptr, 0)),
      STATUS_CASE(Success, hipMemCreate(&handle, kGiB, GetAllocationProperties(0), 0)),
      STATUS_CASE(Success, hipMemMap(range, kGiB, 0, handle, 0)),
      STATUS_CASE(Success, hipMemRelease(handle)),
      STATUS_CASE(Success, hipMemRetainAllocationHandle(&handle, range)),
      STATUS_CASE(Success, hipMemUnmap(range, kGiB)),
  });
  EXPECT_EQ(GetAllocatedGib(), 1);
  ExpectStatuses({STATUS_CASE(Success, hipMemRelease(handle)),
                  STATUS_CASE(ErrorInvalidValue, hipMemRelease(handle))});
  EXPECT_EQ(GetAllocatedGib(), 0);
}

TEST_F(Hip, ReportsPointerAttributes) {
  char* device = Allocate(4096);
  char* managed = nullptr;
  HIP_OK(hipMallocManaged(&managed, 4096));
  for (const auto& [pointer, type] :
       {std::pair<const void*, hip_abi::MemoryType>{device + 8, hip_abi::MemoryType::kDevice},
        {managed, hip_abi::MemoryType::kManaged},
        {&device, hip_abi::MemoryType::kUnregistered}}) {
    hipPointerAttribute_t attributes{};
    HIP_OK(hipPointerGetAttributes(&attributes, pointer));
    EXPECT_EQ(static_cast<int>(attributes.memoryType), static_cast<int>(type));
  }
  void* base = nullptr;
  size_t size = 0;
  hipIpcMemHandle_t shared{};
  ExpectStatuses({
      STATUS_CASE(ErrorNotFound, hipMemGetAddressRange(&base, &size, &size)),
      STATUS_CASE(ErrorInvalidValue,
                  hipPointerGetAttribute(&base, HIP_POINTER_ATTRIBUTE_HOST_POINTER, device)),
      STATUS_CASE(ErrorNotSupported,
                  hipPointerGetAttribute(&base, HIP_POINTER_ATTRIBUTE_CONTEXT, device)),
      STATUS_CASE(Success, hipMemAdvise(managed, 4096, hipMemAdviseSetReadMostly, 0)),
      STATUS_CASE(ErrorInvalidValue, hipMemAdvise(managed, 4097, hipMemAdviseSetReadMostly, 0)),
      STATUS_CASE(ErrorInvalidDevice, hipMemAdvise(managed, 4096, hipMemAdviseSetAccessedBy, 2)),
      STATUS_CASE(Success, hipMemPrefetchAsync(managed, 4096, 1, nullptr)),
      STATUS_CASE(ErrorNotSupported, hipMemPrefetchAsync(&size, 8, 0, nullptr)),
      STATUS_CASE(ErrorInvalidValue, hipIpcGetMemHandle(&shared, &size)),
      STATUS_CASE(Success, hipIpcGetMemHandle(&shared, device)),
      STATUS_CASE(ErrorInvalidContext, hipIpcOpenMemHandle(&base, shared, 1)),
      STATUS_CASE(ErrorInvalidValue, hipIpcCloseMemHandle(device)),
      STATUS_CASE(Success, hipPointerGetAttribute(&base, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                                  device + 8)),
      STATUS_CASE(Success, hipFree(managed)),
  });
  EXPECT_EQ(base, device);
}

TEST_F(FakeHipOnlyTest, RangeAttributeReturnsMemoryAdvice) {
  char* managed = nullptr;
  HIP_OK(hipMallocManaged(&managed, 8192));
  HIP_OK(hipMemAdvise(managed, 4096, hipMemAdviseSetPreferredLocation, 1));
  for (const auto& [size, expected] : {std::pair{4096, 1}, {8192, hipInvalidDeviceId}}) {
    int location = 0;
    HIP_OK(hipMemRangeGetAttribute(&location, sizeof location,
                                   hipMemRangeAttributePreferredLocation, managed, size));
    EXPECT_EQ(location, expected);
  }
}

TEST_F(Hip, CopiesAndFillsInStreamOrder) {
  constexpr int kCount = 1000;
  constexpr size_t kSize = kCount * sizeof(int);
  int* pinned = nullptr;
  HIP_OK(hipHostMalloc(&pinned, kSize));
  std::vector<int> expected(kCount);
  std::iota(expected.begin(), expected.end(), 0);
  char* first = Allocate(kSize);
  HIP_OK(hipSetDevice(1));
  char* second = Allocate(kSize);
  HIP_OK(hipSetDevice(0));

  hipStream_t stream = CreateStream();
  HIP_OK(hipMemcpyAsync(first, expected.data(), kSize, hipMemcpyHostToDevice, stream));
  expected[10] = expected[11] = 0x01020304;
  LaunchKernels(200, stream);
  ExpectStatuses({
      STATUS_CASE(Success, hipMemsetD32Async(first + 40, 0x01020304, 2, stream)),
      STATUS_CASE(Success, hipMemcpyPeerAsync(second, 1, first, 0, kSize, stream)),
      STATUS_CASE(Success, hipMemsetAsync(first, 0xff, kSize, stream)),
      STATUS_CASE(Success, hipMemcpyAsync(pinned, second, kSize, hipMemcpyDefault, stream)),
      STATUS_CASE(ErrorNotReady, hipStreamQuery(stream)),
  });
  EXPECT_EQ(pinned[1], 0);
  HIP_OK(hipStreamSynchronize(stream));
  EXPECT_EQ(std::vector(pinned, pinned + kCount), expected);

  ExpectStatuses({
      STATUS_CASE(ErrorInvalidValue, hipMemcpy(first + 1, pinned, kSize, hipMemcpyHostToDevice)),
      STATUS_CASE(ErrorInvalidValue, hipMemcpy(nullptr, pinned, 1, hipMemcpyHostToDevice)),
      STATUS_CASE(Success, hipMemcpy(nullptr, pinned, 0, hipMemcpyHostToDevice)),
      STATUS_CASE(ErrorInvalidMemcpyDirection,
                  hipMemcpy(first, pinned, 1, static_cast<hipMemcpyKind>(5))),
      STATUS_CASE(ErrorInvalidDevice, hipMemcpyPeer(second, 2, first, 0, 1)),
      STATUS_CASE(ErrorInvalidValue, hipMemset(first, 0, kSize + 1)),
      STATUS_CASE(ErrorInvalidValue, hipMemset(expected.data(), 0, 1)),
      STATUS_CASE(ErrorInvalidSymbol,
                  hipMemcpyToSymbol(static_cast<const void*>(first), pinned, 1)),
      STATUS_CASE(Success, hipHostFree(pinned)),
  });
}

TEST_F(Hip, DeviceOnlyBlockingTransferReturnsBeforeCompletion) {
  char* block = Allocate(kMiB);
  char byte = 0;
  LaunchKernels(20);
  const Stopwatch clock;
  HIP_OK(hipMemset(block, 1, kMiB));
  HIP_OK(hipMemcpy(block + 4096, block, 4096, hipMemcpyDeviceToDevice));
  EXPECT_LT(clock.ms(), kToleranceMs);
  HIP_OK(hipMemcpyAsync(&byte, block + 4096, 1, hipMemcpyDeviceToHost));
  EXPECT_EQ(byte, 1) << "pageable memory makes a copy wait";
}

TEST_F(Hip, CopiesAndFills2DAnd3DRegions) {
  hipPitchedPtr box{};
  HIP_OK(hipMalloc3D(&box, {4, 2, 2}));
  char text[] = "abcdefghijklmnop";
  const hipPitchedPtr host{text, 4, 4, 2};
  hipMemcpy3DParms device_to_host{
      .srcPtr = box, .dstPtr = host, .extent = {4, 2, 2}, .kind = hipMemcpyDefault};
  char* const start = static_cast<char*>(box.ptr);
  ExpectStatuses({
      STATUS_CASE(Success, hipMemset3D(box, '.', {4, 2, 2})),
      STATUS_CASE(Success, hipMemcpy2D(start + 1, box.pitch, text, 5, 2, 3, hipMemcpyHostToDevice)),
      STATUS_CASE(Success, hipMemset2D(start + 3, box.pitch, '|', 1, 2)),
      STATUS_CASE(Success, hipMemcpy3D(&device_to_host)),
      STATUS_CASE(ErrorInvalidPitchValue,
                  hipMemcpy2D(start, 1, text, 4, 2, 2, hipMemcpyHostToDevice)),
      STATUS_CASE(ErrorInvalidValue,
                  hipMemcpy2D(start, box.pitch, text, 1, 1, 9, hipMemcpyHostToDevice)),
      STATUS_CASE(ErrorInvalidValue, hipMemcpy3D(nullptr)),
  });
  EXPECT_STREQ(text, ".ab|.fg|.kl.....");
}

TEST_F(FakeHipOnlyTest, LaunchesAndCopiesWithNoFreeDeviceMemory) {
  char* all = Allocate(GetFreeMemory());
  EXPECT_EQ(GetFreeMemory(), 0);
  LaunchKernels(1, CreateStream());
  HIP_OK(hipMemset(all, 'x', 100));
  EXPECT_EQ(ReadDeviceString(all + 99), "x");
}

TEST_F(FakeHipOnlyTest, TransfersMoreBytesThanHostMemory) {
  constexpr size_t kSize = 64 * kGiB;
  char* filled = Allocate(100 * kGiB);
  char* copy = Allocate(kSize);
  auto* host = static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  HIP_OK(hipMemset(filled, 'f', 100 * kGiB));
  EXPECT_EQ(ReadDeviceString(filled + 100 * kGiB - 1), "f");
  HIP_OK(hipMemcpy(copy, host, kSize, hipMemcpyHostToDevice));
  HIP_OK(hipMemset(filled + kSize / 2, 'g', 1));
  HIP_OK(hipMemcpy(copy, filled, kSize, hipMemcpyDeviceToDevice));
  HIP_OK(hipMemcpy(host, copy, kSize, hipMemcpyDeviceToHost));
  EXPECT_EQ(std::string(host + kSize / 2 - 1, 3), "fgf");
  munmap(host, kSize);
}

TEST_F(FakeHipOnlyTest, ForkedChildUsesHipWithoutFreeingParentMemory) {
  char* inherited = Allocate(kGiB);
  HIP_OK(hipMemset(inherited, 'p', kGiB));
  HIP_OK(hipDeviceSynchronize());
  const size_t before = GetFreeMemory();
  hipStream_t stream = CreateStream();
  LaunchKernels(3, stream);
  RunInChild([&] {
    HIP_OK(hipMemset(inherited, 'c', kGiB));
    HIP_OK(hipFree(inherited));
    Allocate(kGiB);
    EXPECT_EQ(GetFreeMemory(), before - kGiB);
    const Stopwatch clock;
    LaunchKernels(10, stream);
    HIP_OK(hipStreamSynchronize(stream));
    EXPECT_GE(clock.ms(), 10 * kKernelMs);
  });
  EXPECT_EQ(GetFreeMemory(), before);
  EXPECT_EQ(ReadDeviceString(inherited + kMiB), "p");
}

// Each of the two blocks is its process's first allocation on the device.
TEST_F(FakeHipOnlyTest, FreeingInheritedBlockKeepsChildAllocationCharged) {
  RunInChild([] {
    char* inherited = Allocate(kGiB);
    RunInChild([&] {
      Allocate(kGiB);
      const size_t before = GetFreeMemory();
      HIP_OK(hipFree(inherited));
      EXPECT_EQ(GetFreeMemory(), before);
    });
  });
}

TEST_F(FakeHipOnlyTest, AllocatesAndFreesInExitHandler) {
  RunInChild([] {
    std::atexit([] { _exit(hipFree(Allocate(1)) == hipSuccess && !HasFailure() ? 0 : 1); });
    std::exit(2);
  });
}

TEST_F(Hip, Mi300DoesNotSupportArrays) {
  const hipChannelFormatDesc bytes{8, 0, 0, 0, hipChannelFormatKindUnsigned};
  hipArray_t array = nullptr;
  EXPECT_EQ(hipMallocArray(&array, &bytes, 4, 4), hipErrorNotSupported);
}

// The next two tests run in separate processes, before HIP is initialized. The first needs a GPU
// with image support.
TEST(Arrays, ConsumeDeviceMemoryAndStoreCopiedData) {
  const hipChannelFormatDesc words{32, 0, 0, 0, hipChannelFormatKindUnsigned};
  const hipChannelFormatDesc three_channels{8, 8, 8, 0, hipChannelFormatKindUnsigned};
  hipArray_t array = nullptr;
  hipMipmappedArray_t mipmaps = nullptr;
  char text[] = "abcdefghijklmnop";
  Allocate(1);
  const auto before = static_cast<double>(GetFreeMemory());
  ExpectStatuses({
      STATUS_CASE(ErrorInvalidValue, hipMallocArray(&array, &three_channels, 4, 4)),
      STATUS_CASE(ErrorInvalidValue, hipMallocArray(&array, &words, 16385, 4)),
      STATUS_CASE(ErrorNotSupported, hipMallocMipmappedArray(&mipmaps, &words, {4, 4, 0}, 2)),
      STATUS_CASE(Success, hipMallocArray(&array, &words, 16383, 16384)),
      STATUS_CASE(Success, hipMemcpy2DToArray(array, 4, 1, text, 8, 8, 2, hipMemcpyHostToDevice)),
      STATUS_CASE(Success, hipMemcpy2DFromArray(text, 4, array, 8, 1, 4, 2, hipMemcpyDeviceToHost)),
      STATUS_CASE(ErrorInvalidValue,
                  hipMemcpy2DToArray(array, 0, 16383, text, 8, 8, 2, hipMemcpyDefault)),
  });
  EXPECT_STREQ(text, "efghmnopijklmnop");
  EXPECT_NEAR(static_cast<double>(GetFreeMemory()), before - kGiB, kRuntimeOverheadBytes);
  ExpectStatuses({STATUS_CASE(Success, hipFreeArray(array)),
                  STATUS_CASE(ErrorContextIsDestroyed, hipFreeArray(array))});
  EXPECT_NEAR(static_cast<double>(GetFreeMemory()), before, kRuntimeOverheadBytes);
}

TEST(Sharing, IpcImportSharesDataWithoutAllocating) {
  int to_child[2];
  ASSERT_EQ(pipe(to_child), 0);
  hipIpcMemHandle_t shared{};
  const pid_t child = fork();
  if (child == 0) {
    char* block = nullptr;
    EXPECT_EQ(read(to_child[0], &shared, sizeof shared), sizeof shared);
    const auto before = static_cast<double>(GetFreeMemory());
    HIP_OK(hipIpcOpenMemHandle(reinterpret_cast<void**>(&block), shared, 1));
    EXPECT_NEAR(static_cast<double>(GetFreeMemory()), before, kRuntimeOverheadBytes);
    EXPECT_EQ(ReadDeviceString(block + 4096), "p") << "the import returns the block's base address";
    ExpectStatuses({
        STATUS_CASE(Success, hipMemset(block + 4097, 'c', 1)),
        STATUS_CASE(Success, hipIpcCloseMemHandle(block)),
        STATUS_CASE(ErrorInvalidValue, hipIpcCloseMemHandle(block)),
    });
    std::fflush(stdout);
    _exit(HasFailure() ? 1 : 0);
  }
  char* block = Allocate(kGiB);
  HIP_OK(hipMemset(block + 4096, 'p', 2));
  HIP_OK(hipIpcGetMemHandle(&shared, block + 4096));
  EXPECT_EQ(write(to_child[1], &shared, sizeof shared), sizeof shared);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(ReadDeviceString(block + 4096, 2), "pc");
}

}  // namespace
