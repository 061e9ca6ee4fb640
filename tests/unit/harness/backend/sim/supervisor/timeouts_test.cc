// Expected values are from the man page of each syscall.

#include "harness/backend/sim/supervisor/timeouts.h"

#include <gtest/gtest.h>
#include <linux/futex.h>

#include "fake_kernel.h"

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

constexpr Instant kNow = kStartTime + 10s;
constexpr timespec kTwoSeconds{2, 0};
// kNow + 2 s on each clock.
constexpr timespec kMonotonicDeadline{1012, 0};
constexpr timespec kRealtimeDeadline{1'767'225'612, 0};

std::optional<Timeout> DecodeStep(const ScriptStep& step) {
  return DecodeTimeout(Tracee(0), step.regs, kNow);
}

TEST(Timeouts, DecodesAndRemovesTimeoutOfEachSyscall) {
  const struct {
    ScriptStep step;
    int timeout_result;
  } cases[] = {
      {MakeSyscall(SYS_nanosleep, kTwoSeconds), 0},
      {MakeSyscall(SYS_clock_nanosleep, CLOCK_REALTIME, 0, kTwoSeconds), 0},
      {MakeSyscall(SYS_clock_nanosleep, CLOCK_REALTIME, TIMER_ABSTIME, kRealtimeDeadline), 0},
      {MakeSyscall(SYS_clock_nanosleep, CLOCK_BOOTTIME, TIMER_ABSTIME, kMonotonicDeadline), 0},
      {MakeSyscall(SYS_poll, 0, 0, 2000), 0},
      {MakeSyscall(SYS_ppoll, 0, 0, kTwoSeconds), 0},
      {MakeSyscall(SYS_select, 0, 0, 0, 0, timeval{2, 0}), 0},
      {MakeSyscall(SYS_pselect6, 0, 0, 0, 0, kTwoSeconds), 0},
      {MakeSyscall(SYS_epoll_wait, 0, 0, 0, 2000), 0},
      {MakeSyscall(SYS_epoll_pwait, 0, 0, 0, 2000), 0},
      {MakeSyscall(kEpollPwait2, 0, 0, 0, kTwoSeconds), 0},
      {MakeSyscall(SYS_rt_sigtimedwait, 0, 0, kTwoSeconds), -EAGAIN},
      {MakeSyscall(SYS_semtimedop, 0, 0, 0, kTwoSeconds), -EAGAIN},
      {MakeSyscall(SYS_mq_timedsend, 0, 0, 0, 0, kRealtimeDeadline), -ETIMEDOUT},
      {MakeSyscall(SYS_mq_timedreceive, 0, 0, 0, 0, kRealtimeDeadline), -ETIMEDOUT},
      {MakeSyscall(SYS_futex, 0, FUTEX_WAIT, 0, kTwoSeconds), -ETIMEDOUT},
      {MakeSyscall(SYS_futex, 0, FUTEX_WAIT_BITSET, 0, kMonotonicDeadline), -ETIMEDOUT},
      {MakeSyscall(SYS_futex, 0, FUTEX_LOCK_PI_PRIVATE, 0, kRealtimeDeadline), -ETIMEDOUT},
      {MakeSyscall(SYS_futex, 0, FUTEX_WAIT_REQUEUE_PI, 0, kMonotonicDeadline), -ETIMEDOUT},
      {MakeSyscall(kFutexWaitv, 0, 0, 0, kRealtimeDeadline, CLOCK_REALTIME), -ETIMEDOUT},
  };
  for (auto [step, timeout_result] : cases) {
    SCOPED_TRACE("syscall " + std::to_string(step.regs.number()));
    EXPECT_EQ(DecodeStep(step).value().deadline, kNow + 2s);
    EXPECT_EQ(CompleteTimedOutSyscall(Tracee(0), step.regs), timeout_result);
    RemoveTimeout(step.regs);
    EXPECT_TRUE(step.regs.number() == SYS_pause ||
                DecodeStep(step).value().deadline == kInfiniteTime);
  }
}

TEST(Timeouts, NegativeMillisecondsNullAndHugeValuesAreInfinite) {
  for (const ScriptStep& step : {MakeSyscall(SYS_poll, 0, 0, -7), MakeSyscall(SYS_ppoll, 0, 0, 0),
                                 MakeSyscall(SYS_nanosleep, timespec{INT64_MAX, 0}),
                                 MakeSyscall(SYS_select, 0, 0, 0, 0, timeval{INT64_MAX, 0})}) {
    EXPECT_EQ(DecodeStep(step).value().deadline, kInfiniteTime) << step.regs.number();
  }
}

TEST(Timeouts, OnlyZeroRelativeTimeoutIsPoll) {
  EXPECT_TRUE(DecodeStep(MakeSyscall(SYS_poll, 0, 0, 0)).value().is_poll);
  EXPECT_FALSE(DecodeStep(MakeSleep(1ns)).value().is_poll);
  const Timeout past =
      DecodeStep(MakeSyscall(SYS_futex, 0, FUTEX_WAIT_BITSET, 0, timespec{})).value();
  EXPECT_EQ(past.deadline, kNow);
  EXPECT_FALSE(past.is_poll);
}

TEST(Timeouts, InvalidArgumentsAreLeftToKernel) {
  const Script steps = {MakeSyscall(SYS_nanosleep, timespec{0, 1'000'000'000}),
                        MakeSyscall(SYS_nanosleep, timespec{-1, 0}),
                        MakeSyscall(SYS_nanosleep, 0),
                        MakeSyscall(SYS_ppoll, 0, 0, kUnmappedAddress),
                        MakeSyscall(SYS_select, 0, 0, 0, 0, timeval{0, -1}),
                        MakeSyscall(SYS_clock_nanosleep, 99, TIMER_ABSTIME, kTwoSeconds),
                        MakeSyscall(SYS_clock_nanosleep, 99, 0, kTwoSeconds),
                        MakeSyscall(SYS_clock_nanosleep, CLOCK_THREAD_CPUTIME_ID, 0, kTwoSeconds),
                        MakeSyscall(SYS_futex, 0, FUTEX_WAKE, 1, kTwoSeconds)};
  for (size_t i = 0; i < steps.size(); ++i) EXPECT_FALSE(DecodeStep(steps[i])) << "case " << i;
}

// Unlike setitimer, Linux's select carries whole seconds from tv_usec.
TEST(Timeouts, SelectAcceptsMoreThanOneSecondOfMicroseconds) {
  const auto timeout = DecodeStep(MakeSyscall(SYS_select, 0, 0, 0, 0, timeval{1, 2'500'000}));
  ASSERT_TRUE(timeout);
  EXPECT_EQ(timeout->deadline, kNow + 3500ms);
}

TEST(Timeouts, RemainingTimeIsWrittenOnlyWhereLinuxWritesIt) {
  timespec time{};
  const std::pair<ScriptStep, bool> cases[] = {
      {MakeSyscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, kTwoSeconds, &time), true},
      {MakeSyscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, kTwoSeconds, &time), false},
      {MakeSyscall(SYS_ppoll, 0, 0, &time), true},
      {MakeSyscall(SYS_pselect6, 0, 0, 0, 0, &time), true},
      {MakeSyscall(kEpollPwait2, 0, 0, 0, &time), false},
      {MakeSyscall(SYS_futex, 0, FUTEX_WAIT, 0, &time), false}};
  for (const auto& [step, is_written] : cases) {
    time = {};
    WriteRemainingTime(Tracee(0), step.regs, 1s);
    EXPECT_EQ(time.tv_sec, is_written ? 1 : 0) << step.regs.number();
  }
}

}  // namespace
}  // namespace quotarig::supervisor
