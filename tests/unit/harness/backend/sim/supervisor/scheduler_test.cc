#include "harness/backend/sim/supervisor/scheduler.h"

#include <gtest/gtest.h>

#include <deque>
#include <set>
#include <vector>

#include "null_container_delegate.h"

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

using Next = Thread::NextAction;

// A Scheduler with four threads of one process. Thread 0 is the leader.
struct SchedulerFixture {
  explicit SchedulerFixture(uint64_t seed = 1) : scheduler(engine, Random(seed)) {
    const auto process = std::make_shared<ThreadGroup>(container, 0, std::nullopt);
    for (pid_t tid = 0; tid < 4; ++tid) {
      threads.emplace_back(engine, tid, process, tid, [this](Thread& thread) {
        scheduler.MakeReady(thread, thread.next_action());
      });
    }
  }

  // Makes the threads at `indices` ready, and returns the serials of all that are then picked.
  std::vector<uint64_t> PickAll(const std::vector<int>& indices) {
    for (const int index : indices) scheduler.MakeReady(threads[index], Next::kResume);
    std::vector<uint64_t> serials;
    while (const Thread* thread = scheduler.PickNextThread()) serials.push_back(thread->serial);
    return serials;
  }

  sim::Engine engine;
  NullContainerDelegate delegate;
  TracedContainer container{delegate, 0};
  Scheduler scheduler;
  std::deque<Thread> threads;
};

struct SchedulerTest : testing::Test, SchedulerFixture {};

TEST(Scheduler, OrderDependsOnSeedButNotOnArrivalOrder) {
  std::set<std::vector<uint64_t>> orders;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const std::vector<uint64_t> order = SchedulerFixture(seed).PickAll({0, 1, 2, 3});
    EXPECT_EQ(SchedulerFixture(seed).PickAll({2, 3, 1, 0, 3}), order) << "seed " << seed;
    orders.insert(order);
  }
  EXPECT_EQ(orders.size(), 24U);  // every permutation
}

TEST_F(SchedulerTest, PicksLeaderFirstIfItMayHaveSignal) {
  for (Thread& thread : threads) thread.MarkMaybeSignalled();
  for (int round = 0; round < 20; ++round) EXPECT_EQ(PickAll({3, 2, 1, 0}).front(), 0U);
}

TEST_F(SchedulerTest, ParkedThreadBecomesReadyAtItsWakeTime) {
  scheduler.Park(threads[1], kStartTime + 5ms, Next::kEndSleep);
  engine.RunUntil(kStartTime + 5ms - 1ns);
  EXPECT_EQ(scheduler.PickNextThread(), nullptr);
  engine.RunUntil(kStartTime + 5ms);
  EXPECT_EQ(scheduler.PickNextThread(), &threads[1]);
  EXPECT_EQ(threads[1].next_action(), Next::kEndSleep);
}

TEST_F(SchedulerTest, ParkUntilNowNeedsNoTimer) {
  scheduler.Park(threads[1], kStartTime, Next::kResume);
  EXPECT_TRUE(scheduler.has_ready());
  EXPECT_EQ(engine.next_deadline(), kInfiniteTime);
}

TEST_F(SchedulerTest, RemoveCancelsEveryKindOfWait) {
  scheduler.MakeReady(threads[0], Next::kResume);
  scheduler.Park(threads[1], kStartTime + 1s, Next::kResume);
  scheduler.Preempt(threads[2], 0, kStartTime + 1s, Next::kResume);
  for (Thread& thread : threads) scheduler.Remove(thread);
  EXPECT_EQ(scheduler.PickNextThread(), nullptr);
  EXPECT_EQ(engine.next_deadline(), kInfiniteTime);
}

TEST_F(SchedulerTest, PreemptedThreadWaitsForDispatchCountAndForReadyThreads) {
  scheduler.Preempt(threads[0], 2, kInfiniteTime, Next::kResume);
  EXPECT_EQ(PickAll({1}), std::vector<uint64_t>{1});
  const std::vector<uint64_t> order = PickAll({1, 2, 3});
  ASSERT_EQ(order.size(), 4U);
  EXPECT_EQ(order.back(), 0U);
}

TEST_F(SchedulerTest, PreemptionEndsAtItsWakeTime) {
  scheduler.Preempt(threads[0], 100, kStartTime + 1ms, Next::kResume);
  engine.RunUntil(kStartTime + 1ms);
  EXPECT_FALSE(scheduler.has_preempted());
  EXPECT_EQ(scheduler.PickNextThread(), &threads[0]);
}

TEST_F(SchedulerTest, ProbeDoesNotCountAsDispatch) {
  scheduler.Preempt(threads[0], 1, kInfiniteTime, Next::kProbe);
  scheduler.MakeReady(threads[1], Next::kProbe);
  EXPECT_EQ(PickAll({}), std::vector<uint64_t>{1});
}

TEST_F(SchedulerTest, ReleasePreemptedResumesOnlyMatchingThreads) {
  for (Thread& thread : threads) scheduler.Preempt(thread, 100, kInfiniteTime, Next::kProbe);
  EXPECT_TRUE(scheduler.ReleasePreempted([](const Thread& thread) { return thread.serial == 2; }));
  EXPECT_EQ(PickAll({}), std::vector<uint64_t>{2});
  EXPECT_EQ(threads[2].next_action(), Next::kResume);
}

using ThreadDeathTest = SchedulerTest;

TEST_F(ThreadDeathTest, IllegalTransitionAborts) {
  scheduler.MakeReady(threads[0], Next::kResume);
  EXPECT_DEATH(threads[0].MarkRunning(true), "IsLegalTransition");
  scheduler.Park(threads[1], kInfiniteTime, Next::kResume);
  EXPECT_DEATH(threads[1].MarkBlocked(), "IsLegalTransition");
  threads[2].MarkZombie();
  EXPECT_DEATH(scheduler.MakeReady(threads[2], Next::kResume), "IsLegalTransition");
  EXPECT_DEATH(threads[3].futex.MarkWoken(), "is_emulated");
}

}  // namespace
}  // namespace quotarig::supervisor
