// Decides when one process's kernels may go to one GPU. It does no I/O and reads no clock.
//
// A kernel needs GPU time in the purse, and no neighbour's turn in the way. Processes otherwise run
// side by side. One takes a turn, in which it has the GPU to itself, only to time its kernels: when
// one is new, or the meter is in doubt. Those whom a turn holds up join the same line, so that a
// run of turns cannot starve them, but pass through it together. A container's processes
// never hold each other up, and share their turns.
#pragma once

#include "base/time.h"
#include "interposer/limiter/policy/budget.h"
#include "interposer/limiter/policy/meter.h"
#include "interposer/limiter/policy/seat.h"

namespace quotarig::policy {

// The state of the process's queues. One that is stuck does not count as running.
struct Load {
  int running = 0;       // queues with kernels in flight
  Duration in_flight{};  // what those are expected to take
  bool waiting = false;  // a kernel lacks only the governor's leave
  bool waiting_unknown = false;
  Duration next{};  // what the longest that waits is expected to take
  int active = 0;   // queues that are running or waiting
};

class Governor {
 public:
  Governor(Budget& budget, int percent, Instant now)
      : purse_(budget, percent, now), meter_(budget.timeline) {}

  // Between reviews, a launch costs only these three.
  Work Expect(Estimate& estimate) const { return meter_.Expect(estimate); }
  bool Admits(const Work& work) const {
    return room_ > Duration(0) && !purse_.empty() && (work.known || admits_unknown_);
  }
  void Send(const Work& work) {
    purse_.Spend(work.expected);
    room_ -= work.expected;
    sent_unknown_ |= !work.known;
  }

  // Pays for work that is taking longer than expected, or takes that back before it is recorded.
  void Advance(Duration amount) { purse_.Spend(amount); }

  // As for Meter::Record.
  void Ended(const Work& work, Instant start, Instant end, const Neighbours& neighbours) {
    meter_.Record(work, start, end, neighbours);
    if (end > last_end_) last_end_ = end;
  }

  // Charges for what has ended, and decides what is admitted until the next review.
  void Review(Instant now, const Load& load, const Neighbours& neighbours);

  // The rest describe the last review.

  // When the next is due, whatever the queues do. kInfiniteTime if the process is idle.
  Instant next_review() const { return next_review_; }
  // Whether one is also due as soon as a neighbour asks for a turn or gives way.
  bool heeds_neighbours() const { return is_busy() || turn_ != Turn::kNone; }
  // Whether one is also due as soon as the kernels in flight have ended.
  bool is_awaited() const { return is_awaited_; }
  // Whether kernels are in flight, or may be sent.
  bool is_busy() const { return busy_queues_ > 0; }
  // What to tell the neighbours. REQUIRES: there is a review by `next`.
  Seat seat(Instant next, uint64_t container) const;

 private:
  enum class Turn { kNone, kAsked, kBegun, kClosing };

  void EndTurnIfOver(Instant now, const Load& load, const Neighbours& neighbours);
  void AskForTurn(Instant now, const Load& load, const Neighbours& neighbours);
  bool IsCheckDue(Instant now, const Neighbours& neighbours) const;
  bool MustGiveWay(Instant now, const Neighbours& neighbours) const;
  Instant TurnEnds(const Neighbours& neighbours) const;
  bool IsIdle(Instant now, const Load& load, const Neighbours& neighbours) const;
  Duration Room(Instant now, const Load& load, const Neighbours& neighbours) const;
  Instant NextReview(Instant now, const Load& load, const Neighbours& neighbours) const;
  void LeaveLine();

  Purse purse_;
  Meter meter_;
  Duration room_{};
  bool admits_unknown_ = false;
  bool sent_unknown_ = false;  // in this turn
  Instant last_end_;
  int busy_queues_ = 0;
  int last_busy_queues_ = 0;
  Instant next_review_ = kInfiniteTime;
  bool is_awaited_ = false;

  Turn turn_ = Turn::kNone;
  bool wants_solitude_ = false;
  Instant ticket_ = kInfiniteTime;
  Instant last_ticket_;
  Instant turn_began_;
  Instant waiting_since_ = kInfiniteTime;
  Instant defiant_until_;
};

}  // namespace quotarig::policy
