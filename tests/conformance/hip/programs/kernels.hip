// An ordinary HIP program, compiled for gfx942. It prints the values that it reads back.
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                          \
  do {                                                       \
    const hipError_t status = (call);                        \
    if (status != hipSuccess) {                              \
      printf("%s: %s\n", #call, hipGetErrorName(status));    \
      exit(1);                                               \
    }                                                        \
  } while (false)

__device__ int factors[2] = {3, 4};

__global__ void scale(float* values) { values[__builtin_amdgcn_workitem_id_x()] *= factors[0]; }

__global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) void reverse(float* values) {
  __shared__ float staged[256];
  const unsigned i = __builtin_amdgcn_workitem_id_x();
  staged[i] = values[i];
  __builtin_amdgcn_s_barrier();
  values[i] = staged[255 - i];
}

int main() {
  float* values = nullptr;
  hipStream_t stream = nullptr;
  CHECK(hipMalloc(&values, 1024));
  CHECK(hipStreamCreate(&stream));

  const int five = 5;
  int read_back[2] = {};
  CHECK(hipMemcpyToSymbol(factors, &five, sizeof five));
  CHECK(hipMemcpyFromSymbol(read_back, factors, sizeof read_back));
  printf("factors %d %d\n", read_back[0], read_back[1]);

  hipFuncAttributes attributes{};
  CHECK(hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(reverse)));
  printf("reverse takes %d threads and %zu bytes\n", attributes.maxThreadsPerBlock,
         attributes.sharedSizeBytes);
  reverse<<<1, 512>>>(values);
  printf("more is %s\n", hipGetErrorName(hipGetLastError()));

  hipGraph_t graph = nullptr;
  hipGraphExec_t exec = nullptr;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  reverse<<<4096, 256, 0, stream>>>(values);
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));

  hipEvent_t events[3] = {};
  for (hipEvent_t& event : events) CHECK(hipEventCreate(&event));
  CHECK(hipEventRecord(events[0], stream));
  for (int i = 0; i < 5; ++i) scale<<<4096, 256, 0, stream>>>(values);
  CHECK(hipGetLastError());
  CHECK(hipEventRecord(events[1], stream));
  for (int i = 0; i < 3; ++i) CHECK(hipGraphLaunch(exec, stream));
  CHECK(hipEventRecord(events[2], stream));
  CHECK(hipEventSynchronize(events[2]));
  for (int i = 0; i < 2; ++i) {
    float ms = 0;
    CHECK(hipEventElapsedTime(&ms, events[i], events[i + 1]));
    printf("%.0f ms\n", ms);
  }
}
