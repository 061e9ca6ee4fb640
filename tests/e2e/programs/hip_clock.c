// Compares the clock's fast path, which a process gets once it uses its GPU, with the system call.
// usage: hip_clock CODE_OBJECT

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "launch.h"

static long ReadClock(clockid_t clock, int use_syscall) {
  struct timespec now;
  REQUIRE((use_syscall ? syscall(SYS_clock_gettime, clock, &now) : clock_gettime(clock, &now)) ==
          0);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

static long MeasurePolling(clockid_t clock, int use_syscall) {
  usleep(1);
  const long start = ReadClock(clock, use_syscall);
  for (int i = 0; i < 9000; ++i) ReadClock(clock, use_syscall);
  return ReadClock(clock, use_syscall) - start;
}

static volatile long wake_time = 0;

static void* SleepAndRecordTime(void* unused) {
  usleep(1000);
  wake_time = ReadClock(CLOCK_MONOTONIC, 0);
  return unused;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  LoadKernel(argv[1], "gemm");
  for (clockid_t clock = CLOCK_REALTIME; clock <= CLOCK_BOOTTIME; ++clock) {
    REQUIRE(MeasurePolling(clock, 0) == MeasurePolling(clock, 1));
    const long fast_path_time = ReadClock(clock, 0);
    REQUIRE(ReadClock(clock, 1) - fast_path_time < 1000000);
  }

  // The clock is monotonic across threads.
  pthread_t sleeper;
  REQUIRE(pthread_create(&sleeper, NULL, SleepAndRecordTime, NULL) == 0);
  long last_time = 0;
  for (long now = 0; wake_time == 0; now = ReadClock(CLOCK_MONOTONIC, 0)) last_time = now;
  REQUIRE(last_time > 0 && last_time <= wake_time);
  pthread_join(sleeper, NULL);

  for (int use_raw_fork = 0; use_raw_fork <= 1; ++use_raw_fork) {
    const long before = ReadClock(CLOCK_MONOTONIC, 0);
    const long child = use_raw_fork ? syscall(SYS_fork) : fork();
    if (child == 0) {
      sleep(1);
      _exit(ReadClock(CLOCK_MONOTONIC, 0) - before < 1000000000L);
    }
    int status = -1;
    REQUIRE(wait(&status) == child && status == 0);
  }
  puts("ok");
  return 0;
}
