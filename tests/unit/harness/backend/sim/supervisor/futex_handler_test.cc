// Expected values are from futex(2). It leaves the wake order unspecified; Linux's is FIFO among
// threads without a real-time priority.

#include <gtest/gtest.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <unistd.h>

#include <climits>

#include "base/random.h"
#include "fake_kernel.h"

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

// Returns a script that issues futex(args...) at `time`.
template <typename... Args>
Script MakeFutexScript(Duration time, Args... args) {
  return {MakeSleep(time), MakeSyscall(SYS_futex, args...)};
}

class FutexTest : public testing::Test {
 protected:
  template <typename... Args>
  pid_t AddFutexThread(Duration time, Args... args) {
    return kernel_.AddThread(pid_, MakeFutexScript(time, args...));
  }
  // Returns nullopt if the thread's futex call has not returned.
  std::optional<SyscallReturn> GetFutexReturn(pid_t tid) const {
    const SyscallReturns& returns = kernel_.GetReturns(tid);
    return returns.size() > 1 ? std::optional(returns[1]) : std::nullopt;
  }

  int word_ = 0;
  int other_word_ = 0;
  FakeKernel kernel_;
  const pid_t pid_ = kernel_.AddProcess({});
};

TEST_F(FutexTest, WakesAtMostCountWaitersOldestFirst) {
  const pid_t third = AddFutexThread(3ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  const pid_t first = AddFutexThread(1ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  const pid_t second = AddFutexThread(2ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  const pid_t wake_two = AddFutexThread(10ms, &word_, FUTEX_WAKE_PRIVATE, 2);
  const pid_t wake_all = AddFutexThread(20ms, &word_, FUTEX_WAKE_PRIVATE, INT_MAX);
  const pid_t wake_none = AddFutexThread(30ms, &word_, FUTEX_WAKE_PRIVATE, 1);
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(first), (SyscallReturn{0, 10ms}));
  EXPECT_EQ(GetFutexReturn(second), (SyscallReturn{0, 10ms}));
  EXPECT_EQ(GetFutexReturn(third), (SyscallReturn{0, 20ms}));
  EXPECT_EQ(GetFutexReturn(wake_two), (SyscallReturn{2, 10ms}));
  EXPECT_EQ(GetFutexReturn(wake_all), (SyscallReturn{1, 20ms}));
  EXPECT_EQ(GetFutexReturn(wake_none), (SyscallReturn{0, 30ms}));
  EXPECT_EQ(kernel_.GetKernelFutexWaitCount(), 0);
}

TEST_F(FutexTest, InvalidWaitsFailAtOnce) {
  const std::pair<pid_t, int> cases[] = {
      {AddFutexThread(1ms, &word_, FUTEX_WAIT_PRIVATE, 1), EAGAIN},
      {AddFutexThread(1ms, kUnmappedAddress, FUTEX_WAIT_PRIVATE, 0), EFAULT},
      {AddFutexThread(1ms, reinterpret_cast<char*>(&word_) + 1, FUTEX_WAIT_PRIVATE, 0), EINVAL},
      {AddFutexThread(1ms, &word_, FUTEX_WAIT_BITSET_PRIVATE, 0, 0, 0, 0), EINVAL}};
  kernel_.Run();
  for (const auto& [tid, error] : cases)
    EXPECT_EQ(GetFutexReturn(tid), (SyscallReturn{-error, 1ms}));
}

TEST_F(FutexTest, InvalidWakesFailAndWakeNoWaiter) {
  const pid_t waiter = AddFutexThread(1ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  const pid_t empty_bitset = AddFutexThread(2ms, &word_, FUTEX_WAKE_BITSET_PRIVATE, 1, 0, 0, 0);
  const pid_t with_clock =
      AddFutexThread(3ms, &word_, FUTEX_WAKE_PRIVATE | FUTEX_CLOCK_REALTIME, 1);
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(empty_bitset), (SyscallReturn{-EINVAL, 2ms}));
  EXPECT_EQ(GetFutexReturn(with_clock), (SyscallReturn{-ENOSYS, 3ms}));
  EXPECT_EQ(GetFutexReturn(waiter), std::nullopt);
}

TEST_F(FutexTest, WakeNeedsCommonBitAndPlainOperationsMatchAnyBit) {
  const pid_t low = AddFutexThread(1ms, &word_, FUTEX_WAIT_BITSET_PRIVATE, 0, 0, 0, 0b011);
  const pid_t high = AddFutexThread(2ms, &word_, FUTEX_WAIT_BITSET_PRIVATE, 0, 0, 0, 0b100);
  const pid_t plain = AddFutexThread(3ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  AddFutexThread(10ms, &word_, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, 0, 0, 0b1100);
  AddFutexThread(20ms, &word_, FUTEX_WAKE_PRIVATE, INT_MAX);
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(high), (SyscallReturn{0, 10ms}));
  EXPECT_EQ(GetFutexReturn(plain), (SyscallReturn{0, 10ms}));
  EXPECT_EQ(GetFutexReturn(low), (SyscallReturn{0, 20ms}));
}

TEST_F(FutexTest, WaitTimeoutIsRelativeAndBitsetTimeoutIsAbsolute) {
  constexpr std::chrono::sys_days kStartDate = 2026y / 1 / 1;
  constexpr Duration kRealtimeAtStart = kStartDate.time_since_epoch();
  const pid_t relative = AddFutexThread(1s, &word_, FUTEX_WAIT_PRIVATE, 0, MakeTimespec(2s));
  const pid_t monotonic =
      AddFutexThread(1s, &word_, FUTEX_WAIT_BITSET_PRIVATE, 0, MakeTimespec(1004s), 0, -1);
  const pid_t realtime =
      AddFutexThread(1s, &word_, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 0,
                     MakeTimespec(kRealtimeAtStart + 5s), 0, -1);
  const pid_t past =
      AddFutexThread(1s, &word_, FUTEX_WAIT_BITSET_PRIVATE, 0, MakeTimespec(1s), 0, -1);
  const pid_t waker = AddFutexThread(6s, &word_, FUTEX_WAKE_PRIVATE, INT_MAX);
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(relative), (SyscallReturn{-ETIMEDOUT, 3s}));
  EXPECT_EQ(GetFutexReturn(monotonic), (SyscallReturn{-ETIMEDOUT, 4s}));
  EXPECT_EQ(GetFutexReturn(realtime), (SyscallReturn{-ETIMEDOUT, 5s}));
  EXPECT_EQ(GetFutexReturn(past), (SyscallReturn{-ETIMEDOUT, 1s}));
  EXPECT_EQ(GetFutexReturn(waker), (SyscallReturn{0, 6s}));
}

TEST_F(FutexTest, WakeCancelsTimeout) {
  const pid_t waiter = AddFutexThread(1ms, &word_, FUTEX_WAIT_PRIVATE, 0, MakeTimespec(1h));
  AddFutexThread(2ms, &word_, FUTEX_WAKE_PRIVATE, 1);
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(waiter), (SyscallReturn{0, 2ms}));
  EXPECT_EQ(kernel_.GetElapsedTime(), 2ms);
}

TEST_F(FutexTest, KeyInPrivateMemoryBelongsToOneProcess) {
  const pid_t with_flag = AddFutexThread(1ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  const pid_t without_flag = AddFutexThread(1ms, &other_word_, FUTEX_WAIT, 0);
  kernel_.AddProcess(MakeFutexScript(2ms, &word_, FUTEX_WAKE_PRIVATE, 1));
  kernel_.AddProcess(MakeFutexScript(2ms, &other_word_, FUTEX_WAKE, 1));
  AddFutexThread(3ms, &word_, FUTEX_WAKE_PRIVATE, 1);
  AddFutexThread(3ms, &other_word_, FUTEX_WAKE, 1);
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(with_flag), (SyscallReturn{0, 3ms}));
  EXPECT_EQ(GetFutexReturn(without_flag), (SyscallReturn{0, 3ms}));
}

TEST_F(FutexTest, KeyInSharedMemoryIsFileOffset) {
  const os::Fd file(memfd_create("futex", 0));
  ASSERT_EQ(ftruncate(file.get(), 4096), 0);
  const os::Mapping waiter_mapping(file.get(), 4096);
  const os::Mapping waker_mapping(file.get(), 4096);
  int* const waiter_words = static_cast<int*>(waiter_mapping.data());
  int* const waker_words = static_cast<int*>(waker_mapping.data());
  const pid_t waiter = AddFutexThread(1ms, &waiter_words[5], FUTEX_WAIT, 0);
  AddFutexThread(2ms, &waiter_words[5], FUTEX_WAKE_PRIVATE, 1);
  kernel_.AddProcess(MakeFutexScript(3ms, &waker_words[6], FUTEX_WAKE, 1));
  kernel_.AddProcess(MakeFutexScript(4ms, &waker_words[5], FUTEX_WAKE, 1));
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(waiter), (SyscallReturn{0, 4ms}));
}

TEST_F(FutexTest, SignalHandlerInterruptsWaitAndRemovesWaiter) {
  const pid_t waiter = kernel_.AddProcess(MakeFutexScript(1ms, &word_, FUTEX_WAIT_PRIVATE, 0));
  kernel_.AddProcess({MakeSleep(2ms), MakeSyscall(SYS_kill, waiter, SIGUSR1)});
  const pid_t waker =
      kernel_.AddThread(waiter, MakeFutexScript(3ms, &word_, FUTEX_WAKE_PRIVATE, 1));
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(waiter), (SyscallReturn{-EINTR, 2ms}));
  EXPECT_EQ(GetFutexReturn(waker), (SyscallReturn{0, 3ms}));
}

TEST_F(FutexTest, KilledWaiterIsRemoved) {
  const os::Fd file(memfd_create("futex", 0));
  ASSERT_EQ(ftruncate(file.get(), 4096), 0);
  const os::Mapping memory(file.get(), 4096);
  const pid_t victim =
      kernel_.AddProcess(MakeFutexScript(1ms, memory.data(), FUTEX_WAIT, 0, MakeTimespec(1h)));
  kernel_.AddProcess({MakeSleep(2ms), MakeSyscall(SYS_kill, victim, SIGKILL)});
  const pid_t waiter = AddFutexThread(3ms, memory.data(), FUTEX_WAIT, 0);
  AddFutexThread(4ms, memory.data(), FUTEX_WAKE, 1);
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(waiter), (SyscallReturn{0, 4ms}));
  EXPECT_EQ(kernel_.GetElapsedTime(), 4ms);
}

// The kernel wakes the futex of set_tid_address(2) when a thread exits.
TEST_F(FutexTest, ThreadExitForwardsSharedWaitsWithTheirTimeouts) {
  const pid_t joiner = AddFutexThread(1ms, &word_, FUTEX_WAIT, 0);
  const pid_t timed = AddFutexThread(1ms, &other_word_, FUTEX_WAIT, 0, MakeTimespec(9ms));
  kernel_.AddThread(pid_,
                    {MakeSleep(2ms), MakeUserCode([this] { word_ = 1; }), MakeSyscall(SYS_exit)});
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(joiner), (SyscallReturn{-EAGAIN, 2ms}));
  EXPECT_EQ(GetFutexReturn(timed), (SyscallReturn{-ETIMEDOUT, 10ms}));
}

TEST_F(FutexTest, RequeueForwardsWaitersOldestFirst) {
  const pid_t third = AddFutexThread(3ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  const pid_t second = AddFutexThread(2ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  const pid_t first = AddFutexThread(1ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  AddFutexThread(10ms, &word_, FUTEX_REQUEUE_PRIVATE, 1, 1, &other_word_);
  AddFutexThread(20ms, &word_, FUTEX_WAKE_PRIVATE, INT_MAX);
  AddFutexThread(30ms, &other_word_, FUTEX_WAKE_PRIVATE, INT_MAX);
  kernel_.Run();
  EXPECT_EQ(GetFutexReturn(first), (SyscallReturn{0, 10ms}));
  EXPECT_EQ(GetFutexReturn(third), (SyscallReturn{0, 20ms}));
  EXPECT_EQ(GetFutexReturn(second), (SyscallReturn{0, 30ms}));
}

TEST_F(FutexTest, OnlyWaitWithoutTimeoutIsReportedAsWaitingForThread) {
  AddFutexThread(1ms, &word_, FUTEX_WAIT_PRIVATE, 0);
  AddFutexThread(1ms, &word_, FUTEX_WAIT_PRIVATE, 0, MakeTimespec(1h));
  kernel_.Run(kStartTime + 1s);
  const auto threads = kernel_.supervisor().ListBlockedThreads();
  ASSERT_EQ(threads.size(), 3U);
  EXPECT_EQ(threads[1].syscall_name, "futex");
  EXPECT_TRUE(threads[1].waits_within_container);
  EXPECT_FALSE(threads[2].waits_for_thread);
}

// One thread's futex call. Calls are 1 ms apart, and timeouts expire between them.
struct FutexCall {
  bool is_wait;
  uint64_t process_index;
  uint64_t word_index;
  uint64_t bitset;
  uint64_t wake_count;
  Duration time;
  Duration timeout_time;
  SyscallReturn expected{-ETIMEDOUT, timeout_time};
};

// The reference model: sets `expected` by a linear search for each wake's waiters.
void ComputeExpectedReturns(std::vector<FutexCall>& calls) {
  for (FutexCall& wake : calls) {
    if (wake.is_wait) continue;
    uint64_t woken_count = 0;
    for (FutexCall& wait : calls) {
      if (wait.is_wait && wait.time < wake.time && wake.time < wait.expected.time &&
          wait.process_index == wake.process_index && wait.word_index == wake.word_index &&
          (wait.bitset & wake.bitset) != 0 && woken_count < wake.wake_count) {
        wait.expected = {0, wake.time};
        ++woken_count;
      }
    }
    wake.expected = {static_cast<int64_t>(woken_count), wake.time};
  }
}

TEST(Futex, RandomCallsMatchReferenceModel) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Random random(seed);
    std::vector<FutexCall> calls;
    for (Duration time = 1ms; time <= 60ms; time += 1ms) {
      calls.push_back({random.NextBelow(3) != 0, random.NextBelow(2), random.NextBelow(2),
                       1 + random.NextBelow(7), 1 + random.NextBelow(3), time,
                       time + 500us + std::chrono::milliseconds(random.NextBelow(40))});
    }
    ComputeExpectedReturns(calls);

    FakeKernel kernel({.seed = seed});
    int words[2] = {};
    const pid_t pids[] = {kernel.AddProcess({}), kernel.AddProcess({})};
    std::vector<pid_t> tids;
    tids.reserve(calls.size());
    for (const FutexCall& call : calls) {
      tids.push_back(kernel.AddThread(
          pids[call.process_index],
          MakeFutexScript(call.time, &words[call.word_index],
                          call.is_wait ? FUTEX_WAIT_BITSET_PRIVATE : FUTEX_WAKE_BITSET_PRIVATE,
                          call.is_wait ? 0 : call.wake_count,
                          MakeTimespec(1000s + call.timeout_time), 0, call.bitset)));
    }
    kernel.Run();
    for (size_t i = 0; i < calls.size(); ++i)
      ASSERT_EQ(kernel.GetReturns(tids[i]).at(1), calls[i].expected)
          << "seed " << seed << ", call " << i;
  }
}

}  // namespace
}  // namespace quotarig::supervisor
