// Helpers for the conformance program, which, like a user's program, uses ROCm only through AMD's
// headers. It runs in a pod with two MI300X GPUs, on which every kernel takes 100 microseconds.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kGiB = size_t{1} << 30;
constexpr double kKernelMs = 0.1;

// A pod's clock is virtual, so timing assertions are deterministic.
class Stopwatch {
 public:
  double ms() const { return std::chrono::duration<double, std::milli>(Now() - start_).count(); }

 private:
  static std::chrono::steady_clock::time_point Now() { return std::chrono::steady_clock::now(); }
  std::chrono::steady_clock::time_point start_ = Now();
};

// Runs `body` in a forked child. A test failure in the child fails the parent's test.
template <typename Body>
void RunInChild(Body body) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    body();
    std::fflush(stdout);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
