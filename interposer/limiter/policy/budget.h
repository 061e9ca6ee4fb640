// A container's GPU time on one GPU, and the part of it that one process holds.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/time.h"
#include "interposer/limiter/policy/timeline.h"

namespace quotarig::policy {

// What a container's processes share. Zeros are a new one. Each word stands alone, so that a
// process that dies cannot leave it half changed.
struct Budget {
  std::atomic<int64_t> paid_until = 0;  // when its share will have paid for all that was drawn
  std::atomic<int64_t> round = 0;       // when the latest began
  std::atomic<int64_t> rounds_until = 0;
  std::atomic<int64_t> round_end = 0;  // when the work of its instalments will have run
  Timeline timeline;
};

// Draws on a budget in instalments. Siblings get theirs in rounds, all at the same moment, so that
// their kernels overlap as they would without a limit.
class Purse {
 public:
  // REQUIRES: 0 < percent <= 100. At 100 it never runs out.
  Purse(Budget& budget, int percent, Instant now);

  bool empty() const { return held_ <= Duration(0) && !unlimited(); }
  bool unlimited() const { return percent_ == 100; }
  // When the next instalment may arrive, which is after the last refill. kInfiniteTime if that
  // needed none.
  Instant due() const { return is_waiting_ ? due_ : next_round_; }

  // May leave a debt. A negative amount is a refund.
  void Spend(Duration amount) { held_ -= amount; }

  // Gives the container back time that another of its processes has paid for too.
  void Rebate(Duration amount, Instant now);

  // Passes a debt or a large refund on to the budget.
  void Settle(Instant now);
  // The same, and then takes what has come due and asks for more.
  void Refill(Instant now);
  // Makes all the container's processes draw in rounds for a while. One that drew ahead on its own
  // would keep a round from ever beginning.
  void CallForRounds(Instant now);
  // Fills the time that siblings need to finish their instalments, which the container pays for
  // anyway. The process's own work runs until `drained`, and its next kernel takes `next`.
  void FillRound(Instant now, Instant drained, Duration next);
  // If it is empty, lends enough for a kernel that takes `next`, up to a bound for each instalment.
  // What is not used goes back at the next refill. REQUIRES: it has just been refilled.
  void Lend(Instant now, Duration next);

 private:
  Duration TimeToEarn(Duration amount) const { return amount * 100 / percent_; }
  void RefillInRounds(Instant now);
  // Returns when all that was drawn before is paid for.
  Instant Draw(Duration amount, Instant now);

  Budget& budget_;
  int percent_;
  Duration instalment_;
  Duration most_held_;
  Duration held_{};
  Duration lent_{};          // since the last instalment
  bool in_debt_ = false;     // likewise
  bool has_asked_ = false;   // an instalment is paid for, and can be taken from due_ on
  bool is_waiting_ = false;  // for that one; not so if a refund has made it unnecessary for now
  bool is_filling_ = false;  // since the last instalment
  Instant due_;
  Instant round_;                       // the last that it drew in
  Instant next_round_ = kInfiniteTime;  // if it is waiting for one
};

}  // namespace quotarig::policy
