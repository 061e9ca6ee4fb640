// usage: hip_basics CODE_OBJECT KERNEL

#include <string.h>

#include "launch.h"

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  hipDeviceProp_t properties;
  REQUIRE(hipGetDeviceProperties(&properties, 0) == hipSuccess);
  printf("%s, %zu MiB\n", properties.name, properties.totalGlobalMem / kMiB);

  void* block = NULL;
  char text[8] = "";
  REQUIRE(hipMalloc(&block, 600 * kMiB) == hipSuccess);
  REQUIRE(hipMemcpy(block, "quota", 6, hipMemcpyHostToDevice) == hipSuccess);
  REQUIRE(hipMemcpy(text, block, 6, hipMemcpyDeviceToHost) == hipSuccess);
  REQUIRE(strcmp(text, "quota") == 0);
  printf("second block: %s\n", hipGetErrorName(hipMalloc(&block, 600 * kMiB)));

  hipFunction_t kernel = LoadKernel(argv[1], argv[2]);
  hipEvent_t start = NULL;
  hipEvent_t end = NULL;
  float milliseconds = 0;
  REQUIRE(hipEventCreate(&start) == hipSuccess && hipEventCreate(&end) == hipSuccess);
  REQUIRE(hipEventRecord(start, NULL) == hipSuccess);
  for (int i = 0; i < 10; ++i) Launch(kernel, NULL);
  REQUIRE(hipEventRecord(end, NULL) == hipSuccess && hipEventSynchronize(end) == hipSuccess);
  REQUIRE(hipEventElapsedTime(&milliseconds, start, end) == hipSuccess);
  printf("ten kernels: %.1f ms\n", milliseconds);
  return 0;
}
