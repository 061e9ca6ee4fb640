// Expected values are from alarm(2), getitimer(2), timer_create(2), timer_settime(2),
// timer_getoverrun(2) and timerfd_create(2).

#include <gtest/gtest.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include "fake_kernel.h"

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

using Durations = std::vector<Duration>;

itimerspec MakeTimerSpec(Duration value, Duration interval = 0s) {
  return {MakeTimespec(interval), MakeTimespec(value)};
}
Duration GetDuration(timespec time) { return 1s * time.tv_sec + 1ns * time.tv_nsec; }

class TimerTest : public testing::Test {
 protected:
  // Timer ids count from 0.
  ScriptStep MakeTimerCreate(int notify = SIGEV_SIGNAL) {
    return MakeSyscall(
        SYS_timer_create, CLOCK_MONOTONIC,
        sigevent{.sigev_value = {42}, .sigev_signo = SIGRTMIN, .sigev_notify = notify}, &timer_id_);
  }
  ScriptStep MakeSignalMaskChange(bool is_blocked) {
    return MakeUserCode([this, is_blocked] { kernel_.SetSignalsBlocked(is_blocked); });
  }
  static ScriptStep MakeTimerfdRead(uint64_t* count) {
    return MakeSyscall(SYS_read, kFakeEventfd, count, sizeof *count);
  }

  // Runs `script` until `duration`, and returns the result of each syscall.
  std::vector<int64_t> RunScript(Script script, Duration duration = 1min) {
    pid_ = kernel_.AddProcess(std::move(script));
    kernel_.Run(kStartTime + duration);
    std::vector<int64_t> results;
    for (const SyscallReturn& value : kernel_.GetReturns(pid_)) results.push_back(value.result);
    return results;
  }
  Durations GetSignalTimes() const {
    Durations times;
    for (const DeliveredSignal& signal : kernel_.GetDeliveredSignals())
      times.push_back(signal.time);
    return times;
  }
  const siginfo_t& GetSignalInfo(size_t index) const {
    return kernel_.GetDeliveredSignals().at(index).info;
  }

  FakeKernel kernel_;
  pid_t pid_ = 0;
  int timer_id_ = -1;
};

TEST_F(TimerTest, AlarmReplacesEarlierAlarmAndReturnsItsRemainingSeconds) {
  const auto results =
      RunScript({MakeSyscall(SYS_alarm, 10), MakeSleep(3s), MakeSyscall(SYS_alarm, 2)});
  EXPECT_EQ(results, (std::vector<int64_t>{0, 0, 7}));
  EXPECT_EQ(GetSignalTimes(), Durations{5s});
  EXPECT_EQ(GetSignalInfo(0).si_signo, SIGALRM);
}

// Linux rounds half up, and never returns 0 for an alarm that is armed.
TEST_F(TimerTest, AlarmRoundsRemainingTimeAndZeroCancels) {
  const auto results =
      RunScript({MakeSyscall(SYS_alarm, 3), MakeSleep(500ms), MakeSyscall(SYS_alarm, 1),
                 MakeSleep(900ms), MakeSyscall(SYS_alarm, 0)});
  EXPECT_EQ(results, (std::vector<int64_t>{0, 0, 3, 0, 1}));
  EXPECT_EQ(GetSignalTimes(), Durations{});
}

TEST_F(TimerTest, SetitimerRepeatsAndSharesItsTimerWithAlarm) {
  itimerval old_value{};
  RunScript({MakeSyscall(SYS_alarm, 9),
             MakeSyscall(SYS_setitimer, ITIMER_REAL, itimerval{{2, 0}, {0, 500'000}}, &old_value)},
            5s);
  EXPECT_EQ(old_value.it_value.tv_sec, 9);
  EXPECT_EQ(GetSignalTimes(), (Durations{500ms, 2500ms, 4500ms}));
}

TEST_F(TimerTest, SetitimerWithNullValueDisarms) {
  itimerval current{};
  RunScript({MakeSyscall(SYS_alarm, 9), MakeSyscall(SYS_getitimer, ITIMER_REAL, &current),
             MakeSyscall(SYS_setitimer, ITIMER_REAL, 0, 0)});
  EXPECT_EQ(current.it_value.tv_sec, 9);
  EXPECT_EQ(GetSignalTimes(), Durations{});
}

TEST_F(TimerTest, PosixTimerSendsItsSigevent) {
  RunScript({MakeTimerCreate(), MakeSyscall(SYS_timer_settime, 0, 0, MakeTimerSpec(1s, 250ms))},
            1600ms);
  EXPECT_EQ(GetSignalTimes(), (Durations{1000ms, 1250ms, 1500ms}));
  EXPECT_EQ(GetSignalInfo(2).si_signo, SIGRTMIN);
  EXPECT_EQ(GetSignalInfo(2).si_code, SI_TIMER);
  EXPECT_EQ(GetSignalInfo(2).si_value.sival_int, 42);
  EXPECT_EQ(GetSignalInfo(2).si_overrun, 0);
}

TEST_F(TimerTest, NullSigeventMeansSigalrmWithTimerId) {
  RunScript({MakeTimerCreate(), MakeSyscall(SYS_timer_create, CLOCK_REALTIME, 0, &timer_id_),
             MakeSyscall(SYS_timer_settime, 1, 0, MakeTimerSpec(1s))});
  EXPECT_EQ(GetSignalTimes(), Durations{1s});
  EXPECT_EQ(GetSignalInfo(0).si_signo, SIGALRM);
  EXPECT_EQ(GetSignalInfo(0).si_value.sival_int, 1);
}

TEST_F(TimerTest, GettimeIsRelativeEvenForAbsoluteTimerWithoutSignal) {
  itimerspec current{};
  RunScript({MakeTimerCreate(SIGEV_NONE),
             MakeSyscall(SYS_timer_settime, 0, TIMER_ABSTIME, MakeTimerSpec(1002s, 3s)),
             MakeSleep(6s), MakeSyscall(SYS_timer_gettime, 0, &current)});
  EXPECT_EQ(GetDuration(current.it_value), 2s);
  EXPECT_EQ(GetDuration(current.it_interval), 3s);
  EXPECT_EQ(GetSignalTimes(), Durations{});
}

TEST_F(TimerTest, TimerWithHugeValueReadsAsArmed) {
  itimerspec current{};
  RunScript({MakeTimerCreate(),
             MakeSyscall(SYS_timer_settime, 0, 0, itimerspec{{}, {INT64_MAX, 0}}),
             MakeSyscall(SYS_timer_gettime, 0, &current)});
  EXPECT_GT(current.it_value.tv_sec, INT32_MAX);
}

TEST_F(TimerTest, ZeroValueAndDeleteCancel) {
  itimerspec old_value{};
  RunScript({MakeTimerCreate(), MakeTimerCreate(),
             MakeSyscall(SYS_timer_settime, 0, 0, MakeTimerSpec(5s)),
             MakeSyscall(SYS_timer_settime, 1, 0, MakeTimerSpec(5s)), MakeSleep(1s),
             MakeSyscall(SYS_timer_settime, 0, 0, MakeTimerSpec(0s, 1s), &old_value),
             MakeSyscall(SYS_timer_delete, 1)});
  EXPECT_EQ(GetDuration(old_value.it_value), 4s);
  EXPECT_EQ(GetSignalTimes(), Durations{});
}

TEST_F(TimerTest, ExecDeletesPosixTimersAndKeepsAlarm) {
  RunScript({MakeTimerCreate(), MakeSyscall(SYS_timer_settime, 0, 0, MakeTimerSpec(1s)),
             MakeSyscall(SYS_alarm, 2), MakeSyscall(SYS_execve)});
  EXPECT_EQ(GetSignalTimes(), Durations{2s});
}

TEST_F(TimerTest, InvalidArgumentsFailAndLeaveTimerArmed) {
  const auto results = RunScript(
      {MakeTimerCreate(), MakeSyscall(SYS_timer_settime, 0, 0, MakeTimerSpec(1s)),
       MakeSyscall(SYS_timer_settime, 0, 0, itimerspec{{}, {0, 1'000'000'000}}),
       MakeSyscall(SYS_timer_settime, 0, 0, itimerspec{{-1, 0}, {1, 0}}),
       MakeSyscall(SYS_timer_settime, 0, 0, kUnmappedAddress), MakeSyscall(SYS_timer_gettime, 0, 0),
       MakeSyscall(SYS_setitimer, ITIMER_REAL, itimerval{{}, {0, 1'000'000}})});
  EXPECT_EQ(results, (std::vector<int64_t>{0, 0, -EINVAL, -EINVAL, -EFAULT, -EFAULT, -EINVAL}));
  EXPECT_EQ(GetSignalTimes(), Durations{1s});
}

TEST_F(TimerTest, BlockedSignalIsQueuedOnceAndCountsOverruns) {
  const auto results =
      RunScript({MakeSignalMaskChange(true), MakeTimerCreate(),
                 MakeSyscall(SYS_timer_settime, 0, 0, MakeTimerSpec(1s, 1s)), MakeSleep(4500ms),
                 MakeSignalMaskChange(false), MakeSyscall(SYS_timer_getoverrun, 0),
                 MakeSyscall(SYS_pause), MakeSyscall(SYS_timer_getoverrun, 0)},
                5500ms);
  EXPECT_EQ(results, (std::vector<int64_t>{0, 0, 0, 3, -EINTR, 0}));
  EXPECT_EQ(GetSignalTimes(), (Durations{4500ms, 5s}));
  EXPECT_EQ(GetSignalInfo(0).si_overrun, 3);
}

TEST_F(TimerTest, TimersWithOneSignalCountOverrunsSeparately) {
  siginfo_t infos[3] = {};
  RunScript({MakeSignalMaskChange(true), MakeTimerCreate(), MakeTimerCreate(),
             MakeSyscall(SYS_timer_settime, 0, 0, MakeTimerSpec(1s, 1s)),
             MakeSyscall(SYS_timer_settime, 1, 0, MakeTimerSpec(1200ms, 2s)), MakeSleep(3500ms),
             MakeSyscall(SYS_rt_sigtimedwait, 0, &infos[0]), MakeSleep(1s),
             MakeSyscall(SYS_rt_sigtimedwait, 0, &infos[1]),
             MakeSyscall(SYS_rt_sigtimedwait, 0, &infos[2])},
            4600ms);
  const std::pair<int, int> expected_ids_and_overruns[] = {{0, 2}, {1, 1}, {0, 0}};
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(infos[i].si_signo, SIGRTMIN);
    EXPECT_EQ(std::pair(infos[i].si_timerid, infos[i].si_overrun), expected_ids_and_overruns[i]);
  }
}

TEST_F(TimerTest, SignalConsumedWithoutStopEndsOverruns) {
  std::vector<size_t> signal_counts;
  const ScriptStep drain =
      MakeUserCode([&] { signal_counts.push_back(kernel_.DrainSignals(pid_)); });
  const auto results = RunScript({MakeSignalMaskChange(true), MakeTimerCreate(),
                                  MakeSyscall(SYS_timer_settime, 0, 0, MakeTimerSpec(1s, 1s)),
                                  MakeSleep(3500ms), drain, MakeSyscall(SYS_timer_getoverrun, 0),
                                  MakeSleep(1s), drain, MakeSleep(1s), drain});
  EXPECT_EQ(results.at(3), 2);
  EXPECT_EQ(signal_counts, (std::vector<size_t>{1, 1, 1}));
}

TEST_F(TimerTest, AbsoluteTimeInPastExpiresAtOnceAndKeepsItsPhase) {
  RunScript({MakeTimerCreate(),
             MakeSyscall(SYS_timer_settime, 0, TIMER_ABSTIME, MakeTimerSpec(993s, 3s))},
            6s);
  EXPECT_EQ(GetSignalTimes(), (Durations{0s, 2s, 5s}));
  EXPECT_EQ(GetSignalInfo(0).si_overrun, 2);  // at 996 s and 999 s
}

TEST_F(TimerTest, TimerfdReadReturnsExpirationsSinceLastRead) {
  uint64_t counts[3] = {};
  const auto results =
      RunScript({MakeSyscall(SYS_timerfd_create, CLOCK_MONOTONIC, TFD_NONBLOCK),
                 MakeSyscall(SYS_timerfd_settime, kFakeEventfd, 0, MakeTimerSpec(1s, 1s)),
                 MakeSleep(3500ms), MakeTimerfdRead(&counts[0]), MakeTimerfdRead(&counts[1]),
                 MakeSleep(1s), MakeTimerfdRead(&counts[2])});
  EXPECT_EQ(counts[0], 3U);
  EXPECT_EQ(results.at(4), -EAGAIN);
  EXPECT_EQ(counts[2], 1U);
}

TEST_F(TimerTest, TimerfdCountsExpirationsBeforeAbsoluteTimeWasSet) {
  uint64_t count = 0;
  RunScript(
      {MakeSyscall(SYS_timerfd_create, CLOCK_MONOTONIC, TFD_NONBLOCK),
       MakeSyscall(SYS_timerfd_settime, kFakeEventfd, TFD_TIMER_ABSTIME, MakeTimerSpec(993s, 3s)),
       MakeTimerfdRead(&count)});
  EXPECT_EQ(count, 3U);
}

TEST_F(TimerTest, OnlySuccessfulTimerfdSettimeDiscardsExpirations) {
  uint64_t count = 0;
  const ScriptStep arm = MakeSyscall(SYS_timerfd_settime, kFakeEventfd, 0, MakeTimerSpec(1s, 1s));
  RunScript({MakeSyscall(SYS_timerfd_create, CLOCK_MONOTONIC, TFD_NONBLOCK), arm, MakeSleep(3500ms),
             arm, MakeSleep(2500ms),
             MakeSyscall(SYS_timerfd_settime, kFakeEventfd, 0, kUnmappedAddress),
             MakeTimerfdRead(&count)});
  EXPECT_EQ(count, 2U);
}

TEST_F(TimerTest, TimerfdRejectsInvalidArguments) {
  const auto results =
      RunScript({MakeSyscall(SYS_timerfd_create, CLOCK_PROCESS_CPUTIME_ID, 0),
                 MakeSyscall(SYS_timerfd_create, CLOCK_MONOTONIC, 1),
                 MakeSyscall(SYS_timerfd_settime, kFakeEventfd, 0, MakeTimerSpec(1s)),
                 MakeSyscall(SYS_timerfd_settime, 2, 0, MakeTimerSpec(1s)),
                 MakeSyscall(SYS_timerfd_create, CLOCK_MONOTONIC, 0),
                 MakeSyscall(SYS_timerfd_settime, kFakeEventfd, 4, MakeTimerSpec(1s)),
                 MakeSyscall(SYS_timerfd_settime, kFakeEventfd, 0, 0)});
  EXPECT_EQ(results, (std::vector<int64_t>{-EINVAL, -EINVAL, -EBADF, -EINVAL, kFakeEventfd, -EINVAL,
                                           -EFAULT}));
}

TEST_F(TimerTest, ClosedTimerfdStopsExpiring) {
  kernel_.AddProcess({MakeSyscall(SYS_timerfd_create, CLOCK_MONOTONIC, 0),
                      MakeSyscall(SYS_timerfd_settime, kFakeEventfd, 0, MakeTimerSpec(1s, 1s)),
                      MakeSleep(2500ms), MakeSyscall(SYS_close, kFakeEventfd)});
  EXPECT_EQ(kernel_.Run(), StopReason::Kind::kDeadlock);
  EXPECT_LE(kernel_.GetElapsedTime(), 3s);
}

}  // namespace
}  // namespace quotarig::supervisor
