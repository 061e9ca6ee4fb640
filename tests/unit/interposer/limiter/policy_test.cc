#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "base/random.h"
#include "interposer/limiter/policy/governor.h"

namespace quotarig::policy {
namespace {

constexpr Instant kNow = kStartTime + 1000s;

TEST(Purse, ProcessesThatAlwaysSpendSplitTheShareEvenly) {
  Budget budget;
  std::array purses = {Purse(budget, 30, kNow), Purse(budget, 30, kNow)};
  std::array<Duration, 2> spent{};
  for (Instant now = kNow; now < kNow + 10s; now += 1ms) {
    for (size_t i = 0; i < purses.size(); ++i) {
      for (purses[i].Refill(now); !purses[i].empty(); spent[i] += 100us) purses[i].Spend(100us);
    }
  }
  for (const Duration each : spent) EXPECT_NEAR(ToSeconds(each), 1.5, 0.02);
}

TEST(Purse, ASmallRefundDoesNotEndADebt) {
  Budget budget;
  Purse purse(budget, 5, kNow);
  purse.Refill(kNow);
  purse.Spend(50ms);
  purse.Refill(kNow);
  purse.Spend(-1us);
  purse.Refill(kNow + 50ms);
  EXPECT_TRUE(purse.empty());
  EXPECT_EQ(purse.due(), kNow + 1s - 20us);
}

TEST(Purse, NothingIsDueAfterARefundHasFilledIt) {
  Budget budget;
  Purse purse(budget, 70, kNow);
  purse.Refill(kNow);
  purse.Spend(1ms);
  purse.Refill(kNow);
  ASSERT_EQ(purse.due(), kNow + kInstalmentSpan);
  purse.Spend(-2ms);
  purse.Refill(kNow + 30ms);
  EXPECT_EQ(purse.due(), kInfiniteTime);
}

TEST(Purse, LoansAreBoundedAndPaidBack) {
  Budget budget;
  Purse purse(budget, 10, kNow);
  Duration spent{};
  Duration largest_burst{};
  for (Instant now = kNow; now < kNow + 10s; now += 1ms) {
    Duration burst{};
    for (purse.Refill(now); !purse.empty(); burst += 1ms) {
      purse.Spend(1ms);
      purse.Refill(now);
      purse.Lend(now, 1ms);
    }
    spent += burst;
    largest_burst = std::max(largest_burst, burst);
  }
  EXPECT_EQ(largest_burst, 2ms + 12ms);
  EXPECT_NEAR(ToSeconds(spent), 1.0, 0.015);
}

TEST(Purse, SiblingsDrawTogetherAndNoMoreThanTheShare) {
  Budget budget;
  std::array purses = {Purse(budget, 30, kNow), Purse(budget, 30, kNow)};
  std::array<std::vector<Instant>, 2> draws;
  for (Instant now = kNow; now < kNow + 12s; now += 1ms) {
    purses[0].CallForRounds(now);
    for (size_t i = 0; i < purses.size(); ++i) {
      purses[i].Refill(now);
      if (purses[i].empty()) continue;
      purses[i].Spend(18ms);
      draws[i].push_back(now);
    }
  }
  EXPECT_EQ(draws[0].size(), 100U);
  EXPECT_EQ(draws[0], draws[1]);
}

TEST(Purse, FillsARoundButDoesNotProlongIt) {
  Budget budget;
  Purse slow(budget, 30, kNow);
  Purse quick(budget, 30, kNow);
  slow.FillRound(kNow, kNow + 10ms, Duration(0));
  quick.FillRound(kNow, kNow + 4ms, 6ms);
  EXPECT_TRUE(quick.empty()) << "that kernel does not fit";
  quick.FillRound(kNow, kNow + 4ms, 1ms);
  EXPECT_FALSE(quick.empty());
  quick.Spend(30ms);
  quick.FillRound(kNow, kNow + 34ms, 1ms);
  slow.FillRound(kNow, kNow + 10ms, 1ms);
  EXPECT_TRUE(slow.empty());
  slow.FillRound(kNow, kNow + 5s, Duration(0));
  quick.FillRound(kNow + 100ms, kNow + 100ms, 1ms);
  EXPECT_TRUE(quick.empty()) << "the other has not been heard from";
}

TEST(Timeline, AddsUpToTheUnionInAnyOrder) {
  constexpr Duration kStep = Timeline::kStep;
  Random random(1);
  Timeline timeline;
  for (Instant base = kNow; base < kNow + 20s; base += 250ms) {
    std::vector<bool> covered(4100);
    for (int span = 0; span < 100; ++span) {
      const auto start = static_cast<int64_t>(random.NextBelow(4000));
      const auto end = start + static_cast<int64_t>(random.NextBelow(100));
      int64_t fresh = 0;
      for (int64_t at = start; at < end; covered[at++] = true) fresh += covered[at] ? 0 : 1;
      ASSERT_EQ(timeline.Add(base + start * kStep, base + end * kStep) / kStep, fresh);
    }
  }
  EXPECT_NEAR(ToSeconds(timeline.Add(kNow + 30s, kNow + 90s)), 60, 1e-4);
}

TEST(Coverage, AddsUpToTheUnion) {
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    Coverage coverage;
    std::vector<bool> covered(4000);
    int64_t end = 100;
    for (int span = 0; span < 150; ++span) {
      end += static_cast<int64_t>(random.NextBelow(20));
      const auto start = end - static_cast<int64_t>(random.NextBelow(span % 7 == 0 ? 60 : 8));
      int64_t fresh = 0;
      for (int64_t at = start; at < end; covered[at++] = true) fresh += covered[at] ? 0 : 1;
      ASSERT_EQ(coverage.Add(kNow + Duration(start), kNow + Duration(end)).count(), fresh);
    }
  }
}

TEST(Survey, BelievesOnlySealedSeatsAndNotForLong) {
  std::array<Seat, kSeats> seats;
  Random random(1);
  for (Seat& seat : seats) {
    seat = {kNow + 1ms, kNow, kNow + 1ms, 1, 0, 1, static_cast<uint32_t>(random.Next())};
  }
  seats[1] = Sealed({kNow + 3600s, kNow, kNow + 3600s, 1, 0, 1});
  EXPECT_FALSE(Survey(seats, 0, 7, kNow, kNow).any_waits());
  EXPECT_EQ(Survey(seats, 0, 7, kNow, kNow).queues, 0);
  seats[2] = Sealed(seats[2]);
  EXPECT_TRUE(Survey(seats, 0, 7, kNow, kNow).any_waits());
  EXPECT_FALSE(Survey(seats, 0, 7, kNow, kNow + 1ms).any_waits());
}

TEST(Meter, ForgivesOnlyWhatItHasTimedAlone) {
  const Neighbours busy{.busy_until = kNow + 1s, .queues = 1};
  Timeline timeline;
  Meter meter(timeline);
  Estimate estimate{};
  const auto charge = [&](Instant start, Duration time, const Neighbours& neighbours) {
    const Work work = meter.Expect(estimate);
    meter.Record(work, start, start + time, neighbours);
    return work.expected + meter.TakeBalance(neighbours).charge;
  };
  EXPECT_EQ(charge(kNow, 10ms, busy), 10ms);
  EXPECT_EQ(charge(kNow + 10ms, 5ms, {}), 5ms);
  EXPECT_EQ(charge(kNow + 20ms, 5ms, {}), 5ms);
  EXPECT_EQ(charge(kNow + 30ms, 10ms, busy), 5ms);
  EXPECT_FALSE(meter.in_doubt());
  EXPECT_EQ(charge(kNow + 40ms, 14ms, busy), 5ms);
  EXPECT_TRUE(meter.in_doubt()) << "one neighbour does not explain that";
}

TEST(Meter, AChangeOfSlowdownMakesACheckDue) {
  const Neighbours busy{.busy_until = kInfiniteTime, .queues = 1};
  for (const Duration changed : {16ms, 22ms}) {
    Timeline timeline;
    Meter meter(timeline);
    Instant now = kNow;
    const auto record = [&](Duration elapsed, const Neighbours& neighbours) {
      for (int kernel = 0; kernel < 2; ++kernel, now += elapsed) {
        meter.Record({.expected = 10ms, .known = true}, now, now + elapsed, neighbours);
      }
      meter.TakeBalance(neighbours);
    };
    for (int check = 0; check < 5; ++check) {
      record(20ms, busy);
      record(10ms, {});
    }
    record(20ms, busy);
    ASSERT_FALSE(meter.in_doubt());
    record(changed, busy);
    EXPECT_TRUE(meter.in_doubt()) << changed.count();
  }
}

TEST(Meter, WorkFarLongerThanItsEstimatePaysForAnEvenSplit) {
  const Neighbours busy{.busy_until = kInfiniteTime, .queues = 1};
  Timeline timeline;
  Meter meter(timeline);
  meter.Record({.expected = 50us, .known = true}, kNow, kNow + 40ms, busy);
  EXPECT_EQ(meter.TakeBalance(busy).charge, 20ms - 50us);
}

TEST(Meter, SiblingsPayOnceForTheTimeThatTheyShare) {
  // Each kernel takes 10 ms beside the other, and 20 ms beside a neighbour too.
  const Neighbours neighbours{.busy_until = kNow + 1s, .queues = 1, .has_siblings = true};
  Timeline timeline;
  Duration total{};
  for (int process = 0; process < 2; ++process) {
    Meter meter(timeline);
    meter.Record({.expected = 10ms, .known = true}, kNow, kNow + 20ms, neighbours);
    const Balance balance = meter.TakeBalance(neighbours);
    total += 10ms + balance.charge - balance.rebate;
  }
  EXPECT_NEAR(ToSeconds(total), 0.010, 2e-5);
}

TEST(Governor, TheNextReviewIsAlwaysInTheFuture) {
  Random random(1);
  const auto draw_duration = [&](Duration max) {
    return Duration(static_cast<int64_t>(random.NextBelow(max.count() >> random.NextBelow(8))));
  };
  for (int round = 0; round < 200; ++round) {
    Budget budget;
    Governor governor(budget, 1 + static_cast<int>(random.NextBelow(100)), kNow);
    Instant now = kNow;
    for (int step = 0; step < 500; ++step) {
      now += draw_duration(50ms);
      const auto running = static_cast<int>(random.NextBelow(3));
      const bool waiting = random.NextBelow(2) == 0;
      const Load load{running,
                      draw_duration(30ms),
                      waiting,
                      waiting && random.NextBelow(8) == 0,
                      draw_duration(10ms),
                      running + 1};
      const Instant ticket = random.NextBelow(4) == 0 ? now - 1ms : kInfiniteTime;
      const Neighbours neighbours{.busy_until = now - 10ms + draw_duration(40ms),
                                  .queues = 1,
                                  .first_ticket = ticket,
                                  .first_for_solitude = ticket,
                                  .has_siblings = round % 4 == 0 && random.NextBelow(100) == 0};
      governor.Advance(draw_duration(20ms) - draw_duration(20ms));
      governor.Review(now, load, neighbours);
      ASSERT_GT(governor.next_review(), now) << "round " << round << ", step " << step;
    }
  }
}

TEST(Governor, SharesASiblingsTicketOnlyOnce) {
  Budget budget;
  Governor governor(budget, 50, kNow);
  const Neighbours neighbours{.busy_until = kNow + 1s, .sibling_ticket = kNow - 1ms};
  const Load load{.waiting = true, .waiting_unknown = true};
  governor.Review(kNow, load, neighbours);
  EXPECT_EQ(governor.seat(kNow, 7).ticket, kNow - 1ms);
  governor.Review(kNow, {}, neighbours);
  governor.Review(kNow, load, neighbours);
  EXPECT_GT(governor.seat(kNow, 7).ticket, kNow);
}

TEST(Governor, GivesWayToATurnButNotForEver) {
  Budget budget;
  Governor governor(budget, 50, kNow);
  const Neighbours hog{.first_ticket = kNow, .first_for_solitude = kNow, .last_ticket = kNow};
  Instant now = kNow;
  for (; now < kNow + 10s; now += 10ms) {
    governor.Review(now, {.waiting = true}, hog);
    if (governor.Admits({.known = true})) break;
  }
  EXPECT_EQ(now, kNow + kPatience + 10ms);
}

TEST(Governor, ANewKernelWaitsForTheGpuToBeQuiet) {
  Budget budget;
  Governor governor(budget, 50, kNow);
  const Load load{.waiting = true, .waiting_unknown = true};
  const Neighbours neighbours{.busy_until = kNow + 5ms};
  governor.Review(kNow, load, neighbours);
  EXPECT_FALSE(governor.Admits({}));
  EXPECT_EQ(governor.seat(kNow, 7).wants_solitude, 1);
  governor.Review(kNow + 5ms, load, neighbours);
  EXPECT_TRUE(governor.Admits({}));
}

}  // namespace
}  // namespace quotarig::policy
