// Reads the time-stamp counter and the processor's random numbers, with no system call.

#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include <cstdio>
#include <random>

namespace {

[[gnu::target("rdrnd")]] unsigned long long ReadHardwareRandom() {
  unsigned long long value = 0;
  while (_rdrand64_step(&value) == 0) {
  }
  return value;
}

}  // namespace

int main() {
  unsigned cpu = 0;
  const unsigned long long start = __rdtsc();
  sleep(2);
  std::printf("sleep %llu\n", (__rdtscp(&cpu) - start) / 1'000'000);
  while (__rdtsc() - start < 3'000'000'000) {
  }
  std::fflush(stdout);
  if (fork() != 0) return wait(nullptr) > 0 ? 0 : 1;
  std::printf("%u %llu\n", std::random_device()(), ReadHardwareRandom());
  return 0;
}
