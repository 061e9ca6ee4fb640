// Exercises each HIP code path that uses a distinct HSA feature, and checks the data and the
// timing. Intended for AMD's HIP, in a pod with two GPUs whose kernels take 100 microseconds.
//
// usage: hip_smoke_test CODE_OBJECT [images] [untimed]
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition)                                                \
  if (!(condition)) {                                                     \
    fprintf(stderr, "line %d: check failed: %s\n", __LINE__, #condition); \
    exit(1);                                                              \
  }
#define OK(call) REQUIRE((call) == hipSuccess)

enum { kMiB = 1 << 20, kSize = 4 * kMiB };
enum { kLazyPeerAccess = 1 };  // as in ROCm 6; older headers have 0

static unsigned char sample[kSize];
static unsigned char readback[kSize];

static size_t GetAvailableMemory(void) {
  size_t available = 0;
  size_t total = 0;
  OK(hipMemGetInfo(&available, &total));
  return available;
}

static int MatchesSample(const void* device, size_t size) {
  memset(readback, 0, size);
  OK(hipMemcpy(readback, device, size, hipMemcpyDeviceToHost));
  return memcmp(readback, sample, size) == 0;
}

static void TestLinearCopies(void) {
  char* local = NULL;
  char* peer = NULL;
  char* pinned = NULL;
  char* managed = NULL;
  OK(hipSetDevice(1));
  OK(hipMalloc((void**)&peer, kSize));
  OK(hipSetDevice(0));
  OK(hipMalloc((void**)&local, 2 * kSize));
  OK(hipHostMalloc((void**)&pinned, kSize, 0));
  OK(hipMallocManaged((void**)&managed, kSize, hipMemAttachGlobal));
  for (size_t size = 3; size <= kSize - 1; size = size * 4 + 3) {
    OK(hipMemset(local, 0x5a, 2 * kSize));
    OK(hipMemcpy(local + 1, sample, size, hipMemcpyHostToDevice));
    OK(hipMemcpy(local + kSize, local + 1, size, hipMemcpyDeviceToDevice));
    OK(hipMemcpyPeer(peer, 1, local + kSize, 0, size));
    OK(hipMemcpy(managed, peer, size, hipMemcpyDefault));
    OK(hipMemcpy(pinned, local, size + 1, hipMemcpyDeviceToHost));
    REQUIRE(memcmp(managed, sample, size) == 0);
    REQUIRE(pinned[0] == 0x5a && memcmp(pinned + 1, sample, size) == 0);
  }
  OK(hipMemsetD16(local + 2, 0x6261, 1001));
  OK(hipMemsetD32(local + 2004, 0x66656463, 3));
  OK(hipMemcpy(readback, local + 2000, 16, hipMemcpyDeviceToHost));
  REQUIRE(memcmp(readback, "ababcdefcdefcdef", 16) == 0);
  OK(hipFree(local));
  OK(hipFree(peer));
  OK(hipFree(managed));
  OK(hipHostFree(pinned));
}

// Each `width` makes HIP select a different blit kernel or copy engine.
static void Test3dCopies(size_t width) {
  const hipExtent extent = {width, 5, 3};
  hipPitchedPtr buffers[4] = {{sample, width, width, 5}, {0}, {0}, {readback, width, width, 5}};
  OK(hipMalloc3D(&buffers[1], extent));
  OK(hipMalloc3D(&buffers[2], (hipExtent){width + 300, 7, 4}));
  memset(readback, 0, width * 15);
  for (int i = 0; i < 3; ++i) {
    const hipPos offset = {16, 2, 1};
    const hipPos origin = {0, 0, 0};
    OK(hipMemcpy3D(&(hipMemcpy3DParms){.srcPtr = buffers[i],
                                       .srcPos = i == 2 ? offset : origin,
                                       .dstPtr = buffers[i + 1],
                                       .dstPos = i == 1 ? offset : origin,
                                       .extent = extent,
                                       .kind = hipMemcpyDefault}));
  }
  REQUIRE(memcmp(readback, sample, width * 15) == 0);
  OK(hipMemset2D(buffers[1].ptr, buffers[1].pitch, 7, width - 2, 4));
  OK(hipMemcpy2D(readback, width, buffers[1].ptr, buffers[1].pitch, width, 5,
                 hipMemcpyDeviceToHost));
  for (size_t i = 0; i < width * 5; ++i) {
    REQUIRE(readback[i] == (i % width < width - 2 && i / width < 4 ? 7 : sample[i]));
  }
  OK(hipFree(buffers[1].ptr));
  OK(hipFree(buffers[2].ptr));
}

static void TestArrays(int bits, int channels) {
  const size_t row = (size_t)37 * bits / 8 * channels;
  const hipChannelFormatDesc format = {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0,
                                       channels > 2 ? bits : 0, hipChannelFormatKindUnsigned};
  hipArray_t first = NULL;
  hipArray_t second = NULL;
  char* device = NULL;
  OK(hipMallocArray(&first, &format, 37, 9, 0));
  OK(hipMallocArray(&second, &format, 50, 12, 0));
  OK(hipMalloc((void**)&device, row * 9));
  OK(hipMemcpy2DToArray(first, 0, 0, sample, row, row, 9, hipMemcpyHostToDevice));
  OK(hipMemcpy3D(&(hipMemcpy3DParms){.srcArray = first,
                                     .dstArray = second,
                                     .dstPos = {4, 3, 0},
                                     .extent = {37, 9, 1},
                                     .kind = hipMemcpyDeviceToDevice}));
  OK(hipMemcpy2DFromArray(device, row, second, row / 37 * 4, 3, row, 9, hipMemcpyDeviceToDevice));
  REQUIRE(MatchesSample(device, row * 9));
  OK(hipFree(device));
  OK(hipFreeArray(first));
  OK(hipFreeArray(second));
}

static void CountCallback(hipStream_t stream, hipError_t status, void* count) {
  REQUIRE(stream != NULL && status == hipSuccess);
  ++*(int*)count;
}

static void LaunchKernel(hipFunction_t kernel, hipStream_t stream) {
  void* argument = NULL;
  OK(hipModuleLaunchKernel(kernel, 4096, 1, 1, 256, 1, 1, 0, stream, (void*[]){&argument}, NULL));
}

// Runs 30 kernels.
static void TestKernelLaunches(const char* code_object, int timed) {
  hipModule_t module = NULL;
  hipFunction_t kernel = NULL;
  hipStream_t stream = NULL;
  hipEvent_t events[2];
  OK(hipModuleLoad(&module, code_object));
  OK(hipModuleGetFunction(&kernel, module, "gemm"));
  OK(hipStreamCreate(&stream));
  OK(hipEventCreate(&events[0]));
  OK(hipEventCreate(&events[1]));
  OK(hipEventRecord(events[0], stream));
  for (int i = 0; i < 10; ++i) LaunchKernel(kernel, stream);
  OK(hipEventRecord(events[1], stream));
  while (hipEventQuery(events[1]) == hipErrorNotReady) continue;
  float milliseconds = 0;
  OK(hipEventElapsedTime(&milliseconds, events[0], events[1]));
  REQUIRE(milliseconds >= 1 && (!timed || milliseconds < 1.1));

  int callbacks = 0;
  for (int i = 0; i < 10; ++i) {
    LaunchKernel(kernel, stream);
    OK(hipStreamAddCallback(stream, CountCallback, &callbacks, 0));
  }
  while (hipStreamQuery(stream) == hipErrorNotReady) continue;
  REQUIRE(callbacks == 10);

  hipGraph_t graph = NULL;
  hipGraphExec_t graph_exec = NULL;
  void* scratch = NULL;
  memset(readback, 0, kMiB);
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMallocAsync(&scratch, kMiB, stream));
  OK(hipMemcpyAsync(scratch, sample, kMiB, hipMemcpyHostToDevice, stream));
  for (int i = 0; i < 5; ++i) LaunchKernel(kernel, stream);
  OK(hipMemcpyAsync(readback, scratch, kMiB, hipMemcpyDeviceToHost, stream));
  OK(hipFreeAsync(scratch, stream));
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&graph_exec, graph, NULL, NULL, 0));
  OK(hipGraphLaunch(graph_exec, stream));
  OK(hipGraphLaunch(graph_exec, stream));
  OK(hipStreamSynchronize(stream));
  REQUIRE(memcmp(readback, sample, kMiB) == 0);
}

static void TestStreamValues(void) {
  hipStream_t waiter = NULL;
  hipStream_t writer = NULL;
  uint64_t* word = NULL;
  OK(hipStreamCreateWithFlags(&waiter, hipStreamNonBlocking));
  OK(hipStreamCreateWithPriority(&writer, hipStreamNonBlocking, 0));
  OK(hipHostMalloc((void**)&word, sizeof *word, 0));
  *word = 0;
  OK(hipStreamWaitValue32(waiter, word, 5, hipStreamWaitValueGte, UINT32_MAX));
  OK(hipStreamWriteValue64(waiter, word, 1ULL << 40, 0));
  usleep(1000);
  REQUIRE(hipStreamQuery(waiter) == hipErrorNotReady);
  OK(hipStreamWriteValue32(writer, word, 6, 0));
  OK(hipStreamSynchronize(waiter));
  REQUIRE(*word == 1ULL << 40);
}

// HIP rejects a process's own IPC handles and is not fork-safe, so main forks the child before the
// first HIP call.
static void TestIpc(int to_child, pid_t child) {
  hipIpcMemHandle_t handle;
  char* block = NULL;
  const size_t before = GetAvailableMemory();
  OK(hipMalloc((void**)&block, kSize));
  OK(hipMemcpy(block, sample, kMiB, hipMemcpyHostToDevice));
  OK(hipIpcGetMemHandle(&handle, block));
  REQUIRE(write(to_child, &handle, sizeof handle) == sizeof handle);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  REQUIRE(MatchesSample(block + kMiB, kMiB));
  OK(hipFree(block));
  REQUIRE(GetAvailableMemory() == before);
}

static void RunIpcChild(int from_parent) {
  hipIpcMemHandle_t handle;
  char* block = NULL;
  REQUIRE(read(from_parent, &handle, sizeof handle) == sizeof handle);
  const size_t before = GetAvailableMemory();
  OK(hipIpcOpenMemHandle((void**)&block, handle, kLazyPeerAccess));
  REQUIRE(GetAvailableMemory() == before);
  OK(hipMemcpy(block + kMiB, block, kMiB, hipMemcpyDeviceToDevice));
  OK(hipDeviceSynchronize());
  OK(hipIpcCloseMemHandle(block));
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 2);
  for (size_t i = 0; i < kSize; ++i) sample[i] = (unsigned char)(i * 2654435761U >> 13);
  int pipe_fds[2];
  REQUIRE(pipe(pipe_fds) == 0);
  const pid_t child = fork();
  close(pipe_fds[child == 0 ? 1 : 0]);
  if (child == 0) {
    RunIpcChild(pipe_fds[0]);
    return 0;
  }
  TestLinearCopies();
  for (size_t width = 45; width <= 48; ++width) Test3dCopies(width);
  Test3dCopies(44);
  Test3dCopies(512);
  if (argc > 2 && strcmp(argv[2], "images") == 0) {
    TestArrays(8, 1);
    TestArrays(16, 2);
    TestArrays(32, 4);
  }
  TestIpc(pipe_fds[1], child);
  TestKernelLaunches(argv[1], strcmp(argv[argc - 1], "untimed") != 0);
  TestStreamValues();
  return 0;
}
