// Run order, virtual time, sleeps and timeouts, through the whole supervisor.

#include <gtest/gtest.h>
#include <sys/select.h>
#include <sys/time.h>

#include <algorithm>
#include <set>

#include "base/random.h"
#include "fake_kernel.h"

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

// A syscall that takes no virtual time and counts toward the timeslice.
ScriptStep MakeInstantSyscall() { return MakeSyscall(SYS_sched_setaffinity); }

std::vector<pid_t> RunThreeBusyProcesses(uint64_t seed) {
  FakeKernel kernel({.seed = seed});
  for (int i = 0; i < 3; ++i) kernel.AddProcess(Script(1000, MakeInstantSyscall()));
  kernel.Run();
  return kernel.GetReturnOrder();
}

TEST(Supervisor, SeedDeterminesRunOrder) {
  std::set<std::vector<pid_t>> orders;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const std::vector<pid_t> order = RunThreeBusyProcesses(seed);
    EXPECT_EQ(RunThreeBusyProcesses(seed), order) << "seed " << seed;
    orders.insert(order);
  }
  EXPECT_EQ(orders.size(), 10U);
}

TEST(Supervisor, ThreadsAlternateInTimeslices) {
  std::vector<pid_t> order = RunThreeBusyProcesses(1);
  ASSERT_EQ(order.size(), 3000U);
  const auto run_count = std::unique(order.begin(), order.end()) - order.begin();
  EXPECT_GT(run_count, 6);
  EXPECT_LT(run_count, 3000 / 20);
}

TEST(Supervisor, TimeDoesNotAdvanceWhileThreadIsRunnable) {
  FakeKernel kernel;
  const pid_t sleeper = kernel.AddProcess({MakeSleep(1ns)});
  const pid_t busy = kernel.AddProcess(Script(5000, MakeInstantSyscall()));
  kernel.Run();
  EXPECT_EQ(kernel.GetReturns(busy), SyscallReturns(5000, {0, 0ns}));
  EXPECT_EQ(kernel.GetReturns(sleeper), (SyscallReturns{{0, 1ns}}));
}

TEST(Supervisor, EachTenThousandthSyscallAtOneInstantCosts100Milliseconds) {
  FakeKernel kernel;
  const pid_t busy = kernel.AddProcess(Script(10'000, MakeInstantSyscall()));
  kernel.Run();
  EXPECT_EQ(kernel.GetReturns(busy).at(9998).time, 0ms);
  EXPECT_EQ(kernel.GetReturns(busy).at(9999).time, 100ms);
}

TEST(Supervisor, PollsCost100Nanoseconds) {
  FakeKernel kernel;
  const pid_t pid = kernel.AddProcess(
      {MakeSyscall(SYS_sched_yield), MakeSyscall(SYS_poll, 0, 0, 0), MakeSleep(0ns)});
  kernel.Run();
  EXPECT_EQ(kernel.GetReturns(pid), (SyscallReturns{{0, 100ns}, {0, 200ns}, {0, 300ns}}));
}

TEST(Supervisor, BusyWaitIsFastForwardedByAtMost100Microseconds) {
  FakeKernel kernel;
  const pid_t pid = kernel.AddProcess(Script(10'000, MakeSyscall(SYS_sched_yield)));
  kernel.Run();
  const SyscallReturns& returns = kernel.GetReturns(pid);
  EXPECT_EQ(returns.at(999).time, 100us);
  EXPECT_EQ(returns.at(9999).time - returns.at(9998).time, 100us);
}

TEST(Supervisor, RunStopsAtDeadlineAndContinues) {
  FakeKernel kernel;
  const pid_t pid = kernel.AddProcess({MakeSleep(2s)});
  EXPECT_EQ(kernel.Run(kStartTime + 1s), StopReason::Kind::kDeadline);
  EXPECT_EQ(kernel.GetElapsedTime(), 1s);
  EXPECT_TRUE(kernel.GetReturns(pid).empty());
  EXPECT_EQ(kernel.Run(), StopReason::Kind::kDeadlock);
  EXPECT_EQ(kernel.GetReturns(pid), (SyscallReturns{{0, 2s}}));
}

TEST(Supervisor, RandomSleepsAndTimeoutsEndAtTheirSums) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    FakeKernel kernel({.seed = seed});
    Random random(seed);
    std::vector<std::pair<pid_t, SyscallReturns>> expected_returns;
    for (int process = 0; process < 5; ++process) {
      Script script;
      SyscallReturns returns;
      for (Duration time{}; time < 100ms;) {
        const std::chrono::milliseconds delay(1 + random.NextBelow(9));
        time += delay;
        const Script choices = {MakeSleep(delay), MakeSyscall(SYS_poll, 0, 0, delay.count()),
                                MakeSyscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME,
                                            MakeTimespec(1000s + time))};
        script.push_back(choices[random.NextBelow(choices.size())]);
        returns.push_back({0, time});
      }
      expected_returns.emplace_back(kernel.AddProcess(script), returns);
    }
    kernel.Run();
    for (const auto& [pid, returns] : expected_returns)
      EXPECT_EQ(kernel.GetReturns(pid), returns) << "seed " << seed;
  }
}

TEST(Supervisor, SleepOvershootIsHalfToOneAndHalfTimesItsMean) {
  FakeKernel kernel({.sleep_overshoot = 100us});
  const pid_t pid = kernel.AddProcess(Script(500, MakeSleep(1ms)));
  kernel.Run();
  std::set<Duration> overshoots;
  Duration start{};
  for (const SyscallReturn& end : kernel.GetReturns(pid))
    overshoots.insert(end.time - std::exchange(start, end.time) - 1ms);
  ASSERT_FALSE(overshoots.empty());
  EXPECT_NEAR(static_cast<double>(overshoots.begin()->count()), 52'500, 2500);
  EXPECT_NEAR(static_cast<double>(overshoots.rbegin()->count()), 147'500, 2500);
}

// nanosleep(2).
TEST(Supervisor, SignalHandlerInterruptsSleepWithRemainingTime) {
  FakeKernel kernel;
  timespec remaining{};
  const pid_t pid = kernel.AddProcess({MakeSyscall(SYS_nanosleep, MakeTimespec(5s), &remaining)});
  kernel.AddProcess({MakeSleep(1500ms), MakeSyscall(SYS_kill, pid, SIGUSR1)});
  kernel.Run();
  EXPECT_EQ(kernel.GetReturns(pid), (SyscallReturns{{-EINTR, 1500ms}}));
  EXPECT_EQ(remaining.tv_sec, 3);
  EXPECT_EQ(remaining.tv_nsec, 500'000'000);
}

// signal(7): only a handler interrupts a syscall.
TEST(Supervisor, IgnoredSignalDoesNotChangeDeadline) {
  for (const ScriptStep& wait : {MakeSleep(5s), MakeSyscall(SYS_poll, 0, 0, 5000)}) {
    FakeKernel kernel;
    const pid_t pid = kernel.AddProcess({wait});
    kernel.AddProcess({MakeSleep(2s), MakeSyscall(SYS_kill, pid, kIgnoredSignal)});
    kernel.Run();
    EXPECT_EQ(kernel.GetReturns(pid), (SyscallReturns{{0, 5s}}));
  }
}

// select(2): on timeout the sets are empty, and Linux writes the time not slept.
TEST(Supervisor, SelectTimeoutClearsSetsAndRemainingTime) {
  FakeKernel kernel;
  fd_set read_set{};
  FD_SET(70, &read_set);
  timeval timeout{1, 250'000};
  const pid_t pid = kernel.AddProcess({MakeSyscall(SYS_select, 71, &read_set, 0, 0, &timeout)});
  kernel.Run();
  EXPECT_EQ(kernel.GetReturns(pid), (SyscallReturns{{0, 1250ms}}));
  EXPECT_FALSE(FD_ISSET(70, &read_set));
  EXPECT_FALSE(timerisset(&timeout));
}

TEST(Supervisor, ClockReadsReturnVirtualTime) {
  FakeKernel kernel;
  timespec monotonic{};
  timespec cpu_time{};
  timeval realtime{};
  const pid_t pid = kernel.AddProcess(
      {MakeSleep(2500ms), MakeSyscall(SYS_clock_gettime, CLOCK_MONOTONIC, &monotonic),
       MakeSyscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &cpu_time),
       MakeSyscall(SYS_gettimeofday, &realtime), MakeSyscall(SYS_time),
       MakeSyscall(SYS_clock_gettime, 99, &monotonic),
       MakeSyscall(SYS_clock_gettime, CLOCK_REALTIME, kUnmappedAddress)});
  kernel.Run();
  EXPECT_EQ(monotonic.tv_sec, 1002);
  EXPECT_EQ(monotonic.tv_nsec, 500'000'100);
  EXPECT_EQ(cpu_time.tv_sec, 0);
  EXPECT_EQ(cpu_time.tv_nsec, 200);  // two clock reads, and not the sleep
  EXPECT_EQ(realtime.tv_usec, 500'000);
  EXPECT_EQ(kernel.GetReturns(pid).at(4).result, realtime.tv_sec);
  EXPECT_EQ(kernel.GetReturns(pid).at(5).result, -EINVAL);
  EXPECT_EQ(kernel.GetReturns(pid).at(6).result, -EFAULT);
}

}  // namespace
}  // namespace quotarig::supervisor
