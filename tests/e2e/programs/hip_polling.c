// Polls for a kernel's completion without making a system call.
// usage: hip_polling CODE_OBJECT

#include "launch.h"

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  hipFunction_t kernel = LoadKernel(argv[1], "gemm");
  hipEvent_t event = NULL;
  REQUIRE(hipEventCreate(&event) == hipSuccess);
  Launch(kernel, NULL);
  const double start = GetTimeSeconds();
  REQUIRE(hipEventRecord(event, NULL) == hipSuccess);
  long poll_count = 0;
  while (hipEventQuery(event) == hipErrorNotReady) ++poll_count;
  REQUIRE(poll_count > 0);
  printf("event: %.3f s\n", GetTimeSeconds() - start);

  Launch(kernel, NULL);
  while (hipStreamQuery(NULL) == hipErrorNotReady) ++poll_count;
  printf("stream: %.3f s\n", GetTimeSeconds() - start);
  return 0;
}
