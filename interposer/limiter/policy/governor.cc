#include "interposer/limiter/policy/governor.h"

#include <algorithm>
#include <utility>

#include "interposer/limiter/policy/tuning.h"

namespace quotarig::policy {

void Governor::Review(Instant now, const Load& load, const Neighbours& neighbours) {
  const Balance balance = meter_.TakeBalance(neighbours);
  purse_.Spend(balance.charge);
  purse_.Rebate(balance.rebate, now);
  const bool is_idle = IsIdle(now, load, neighbours);
  if (neighbours.has_siblings) purse_.CallForRounds(now);
  is_idle ? purse_.Settle(now) : purse_.Refill(now);
  if (neighbours.has_siblings) {
    purse_.FillRound(now, now + load.in_flight, load.next);
  } else if (load.waiting && load.running > 0 && load.active > 1) {
    purse_.Lend(now, load.next);  // held back, the kernel would miss the others and cost more
  }

  if (waiting_since_ < now - kPatience) {
    defiant_until_ = now + kDefiance;
    LeaveLine();
  }
  const bool defiant = now < defiant_until_;
  EndTurnIfOver(now, load, neighbours);
  if (load.waiting && !purse_.empty() && !defiant) AskForTurn(now, load, neighbours);

  const bool gives_way = !defiant && MustGiveWay(now, neighbours);
  if (turn_ == Turn::kAsked && !gives_way) {
    turn_ = Turn::kBegun;
    turn_began_ = now;
  }
  waiting_since_ = turn_ == Turn::kAsked ? std::min(waiting_since_, now) : kInfiniteTime;
  // Only a waiting kernel asks for a turn, and estimates that are too low never empty the purse.
  const bool is_check_due = !defiant && !wants_solitude_ && IsCheckDue(now, neighbours);
  const bool is_closed =
      gives_way || is_idle || purse_.empty() || turn_ == Turn::kClosing || is_check_due;
  room_ = is_closed ? Duration(0) : Room(now, load, neighbours);
  admits_unknown_ = wants_solitude_ || defiant || purse_.unlimited();

  busy_queues_ = std::max(load.running, room_ > Duration(0) ? 1 : 0);
  if (busy_queues_ > 0) last_busy_queues_ = busy_queues_;
  is_awaited_ = load.running > 0 && room_ <= Duration(0) && neighbours.any_waits();
  next_review_ = is_idle ? kInfiniteTime : NextReview(now, load, neighbours);
}

Seat Governor::seat(Instant next, uint64_t container) const {
  const Instant lease = SaturatingAdd(next, kLease);
  return Sealed({.busy_until = busy_queues_ > 0 ? lease : last_end_,
                 .ticket = ticket_,
                 .ticket_expires = turn_ != Turn::kNone ? lease : kStartTime,
                 .wants_solitude = wants_solitude_,
                 .in_doubt = meter_.in_doubt() && next_review_ != kInfiniteTime,
                 .queues = static_cast<uint16_t>(last_busy_queues_),
                 .container = container});
}

void Governor::EndTurnIfOver(Instant now, const Load& load, const Neighbours& neighbours) {
  if (turn_ == Turn::kNone) return;
  if (turn_ == Turn::kAsked) {
    if (!load.waiting || purse_.empty()) LeaveLine();
    return;
  }
  const bool is_idle = IsIdle(now, load, neighbours);
  const bool time_is_up = now >= TurnEnds(neighbours);
  if (!wants_solitude_) {
    if (time_is_up || purse_.empty() || is_idle || !neighbours.any_waits()) LeaveLine();
    return;
  }
  if (neighbours.any_waits()) {
    // A sibling's last kernels may yet leave time to fill.
    const bool is_spent = purse_.empty() && (!neighbours.has_siblings || load.running == 0);
    if (time_is_up || is_spent) turn_ = Turn::kClosing;
  } else if (time_is_up && load.running > 0 && std::exchange(sent_unknown_, false)) {
    turn_began_ = now;
    return;
  }
  // With nobody to hand over to, the queues need not run dry.
  const bool is_over = turn_ == Turn::kClosing || time_is_up || purse_.empty() || is_idle;
  const bool may_end = load.running == 0 || now > turn_began_ + kLongestTurn ||
                       (time_is_up && !neighbours.any_waits() && last_end_ > turn_began_);
  if (is_over && may_end) {
    meter_.Check();
    LeaveLine();
  }
}

void Governor::AskForTurn(Instant now, const Load& load, const Neighbours& neighbours) {
  const bool needs_solitude =
      (!purse_.unlimited() && load.waiting_unknown) || IsCheckDue(now, neighbours);
  if (turn_ == Turn::kNone && (needs_solitude || neighbours.first_for_solitude != kInfiniteTime)) {
    turn_ = Turn::kAsked;
    // No ticket is used twice, or siblings could pass one back and forth for ever.
    ticket_ = neighbours.sibling_ticket > last_ticket_ ? neighbours.sibling_ticket
                                                       : neighbours.NewTicket(now);
    last_ticket_ = ticket_;
  }
  if (needs_solitude && !wants_solitude_) {
    turn_ = Turn::kAsked;
    wants_solitude_ = true;
    sent_unknown_ = false;
  }
}

bool Governor::IsCheckDue(Instant now, const Neighbours& neighbours) const {
  const bool has_company = neighbours.any_waits() || neighbours.busy_until > now - kCompanySpan;
  // Siblings are timed together, as they run together.
  return !purse_.unlimited() && has_company && (meter_.in_doubt() || neighbours.sibling_in_doubt);
}

bool Governor::MustGiveWay(Instant now, const Neighbours& neighbours) const {
  if (!wants_solitude_) return neighbours.first_for_solitude < ticket_;
  return turn_ == Turn::kAsked &&
         (neighbours.first_ticket < ticket_ || neighbours.busy_until > now);
}

// Siblings' turn has room for a round, since they would not end the parts of one together.
Instant Governor::TurnEnds(const Neighbours& neighbours) const {
  return turn_began_ + (neighbours.has_siblings && wants_solitude_ ? kRoundSpan : kTurn);
}

bool Governor::IsIdle(Instant now, const Load& load, const Neighbours& neighbours) const {
  return load.running == 0 && !load.waiting &&
         now >= last_end_ + (neighbours.any_waits() ? kLinger : kTick);
}

// A turn that others wait for takes only what fits in it, but always one kernel.
Duration Governor::Room(Instant now, const Load& load, const Neighbours& neighbours) const {
  if (turn_ == Turn::kNone || !neighbours.any_waits()) return Duration::max();
  return TurnEnds(neighbours) - now - load.in_flight;
}

Instant Governor::NextReview(Instant now, const Load& load, const Neighbours& neighbours) const {
  if (purse_.empty() && load.waiting && load.running == 0) return purse_.due();
  const Instant next = std::min(purse_.due(), now + kTick);
  if (turn_ != Turn::kBegun || !neighbours.any_waits()) return next;
  // Whether the program still has work for its turn shows only when that in flight has ended.
  return std::min(next, now + load.in_flight + kLinger);
}

void Governor::LeaveLine() {
  turn_ = Turn::kNone;
  wants_solitude_ = false;
  ticket_ = kInfiniteTime;
  waiting_since_ = kInfiniteTime;
}

}  // namespace quotarig::policy
