// Prints the virtual nanoseconds that each call takes, early and late in a long loop.
// usage: hip_call_cost CODE_OBJECT

#include <time.h>
#include <unistd.h>

#include "launch.h"

enum { kRoundCount = 12000, kSampleCount = 100 };

static hipEvent_t event;

static long ReadClock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void AllocateAndFree(void) {
  void* block = NULL;
  REQUIRE(hipMalloc(&block, 1 << 20) == hipSuccess && hipFree(block) == hipSuccess);
}

static void QueryMemory(void) {
  size_t free_size = 0;
  size_t total_size = 0;
  REQUIRE(hipMemGetInfo(&free_size, &total_size) == hipSuccess);
}

static void GetDevice(void) {
  int device = 0;
  REQUIRE(hipGetDevice(&device) == hipSuccess);
}

static void SynchronizeIdleDevice(void) { REQUIRE(hipDeviceSynchronize() == hipSuccess); }
static void QueryFinishedEvent(void) { REQUIRE(hipEventQuery(event) == hipSuccess); }
static void QueryPendingEvent(void) { REQUIRE(hipEventQuery(event) == hipErrorNotReady); }

static void SleepAndQuery(void) {
  usleep(10);
  QueryPendingEvent();
}

static void MeasureCall(const char* name, void (*call)(void)) {
  long early = 0;
  long late = 0;
  call();
  for (int round = 0; round < kRoundCount; ++round) {
    const long start = ReadClock();
    call();
    const long cost = ReadClock() - start;
    if (round < kSampleCount) early += cost;
    if (round >= kRoundCount - kSampleCount) late += cost;
  }
  printf("%s %ld %ld\n", name, early / kSampleCount, late / kSampleCount);
}

#define MEASURE(call) MeasureCall(#call, call)

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  hipFunction_t kernel = LoadKernel(argv[1], "gemm");
  REQUIRE(hipEventCreate(&event) == hipSuccess && hipEventRecord(event, NULL) == hipSuccess);
  MEASURE(AllocateAndFree);
  MEASURE(QueryMemory);
  MEASURE(GetDevice);
  MEASURE(SynchronizeIdleDevice);
  MEASURE(QueryFinishedEvent);
  Launch(kernel, NULL);
  REQUIRE(hipEventRecord(event, NULL) == hipSuccess);
  MEASURE(QueryPendingEvent);
  MEASURE(SleepAndQuery);
  return 0;
}
