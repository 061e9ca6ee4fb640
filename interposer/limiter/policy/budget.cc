#include "interposer/limiter/policy/budget.h"

#include <algorithm>
#include <utility>

#include "interposer/limiter/policy/tuning.h"

namespace quotarig::policy {

Purse::Purse(Budget& budget, int percent, Instant now)
    : budget_(budget),
      percent_(percent),
      instalment_(kInstalmentSpan * percent / 100),
      most_held_(2 * instalment_) {
  Draw(Duration(0), now);  // a new budget starts to earn
}

void Purse::Rebate(Duration amount, Instant now) {
  if (amount != Duration(0) && !unlimited()) Draw(-amount, now);
}

void Purse::Settle(Instant now) {
  // Any amount admits a kernel of any length, so a refund must first go to pay off a debt.
  in_debt_ = in_debt_ || held_ < Duration(0);
  const Duration most = in_debt_ ? Duration(0) : most_held_;
  const Duration excess = held_ - std::clamp(held_, Duration(0), most);
  if (excess == Duration(0)) return;
  held_ -= excess;
  if (unlimited()) return;
  Draw(-excess, now);
  due_ = std::min(due_ - TimeToEarn(excess), now + kLongestDebt);
}

void Purse::CallForRounds(Instant now) {
  budget_.rounds_until = (now + kCompanySpan - kStartTime).count();
}

void Purse::Refill(Instant now) {
  next_round_ = kInfiniteTime;
  is_waiting_ = false;
  const Instant rounds_until{Duration(budget_.rounds_until)};
  if (rounds_until > now && rounds_until < now + 2 * kCompanySpan) {
    RefillInRounds(now);
    return;
  }
  most_held_ = 2 * instalment_;
  Settle(now);
  while (held_ < instalment_ && !unlimited()) {
    if (!has_asked_) due_ = Draw(instalment_, now);
    has_asked_ = is_waiting_ = due_ > now;
    if (has_asked_) return;
    held_ += instalment_;
    lent_ = {};
    in_debt_ = false;
  }
}

// A round begins only when all before it is paid for, and gives each process one instalment.
void Purse::RefillInRounds(Instant now) {
  const Duration full = kRoundSpan * percent_ / 100;
  most_held_ = full;
  if (std::exchange(has_asked_, false)) Rebate(instalment_, now);
  Settle(now);
  if (held_ >= full || unlimited()) return;

  const Instant round = now - (now - kStartTime) % kRoundStep;
  const Instant paid_until = Draw(Duration(0), now);
  if (paid_until <= round) budget_.round = (round - kStartTime).count();
  const bool has_savings = paid_until <= now - kCreditSpan / 2;
  if (has_savings || (round != round_ && budget_.round == (round - kStartTime).count())) {
    Draw(full - held_, now);
    held_ = full;
    in_debt_ = false;
    is_filling_ = false;
    round_ = round;
  }
  next_round_ = round + kRoundStep;
}

void Purse::FillRound(Instant now, Instant drained, Duration next) {
  Instant end{Duration(budget_.round_end)};
  if (end < now || end > now + 2 * kRoundSpan) end = now;
  // Filling must not put the end off, or siblings could keep each other going.
  // Nor may it go on for long on the word of a process that has died, or has guessed wrong.
  const Instant own_end = std::min(drained, now + kRoundSpan);
  if (!is_filling_ && own_end > end) budget_.round_end = (own_end - kStartTime).count();
  if (!empty() || next == Duration(0) || drained + next >= end) return;
  const Duration more = end - drained - next;
  Draw(more - held_, now);
  held_ = more;
  in_debt_ = false;
  is_filling_ = true;
}

void Purse::Lend(Instant now, Duration next) {
  if (!empty() || lent_ >= std::min(kLoanSpan * percent_ / 100, kWindow)) return;
  lent_ += std::max(next, kPortion);
  Draw(kPortion, now);
  due_ += TimeToEarn(kPortion);
  held_ += kPortion;
  in_debt_ = true;
}

Instant Purse::Draw(Duration amount, Instant now) {
  int64_t word = budget_.paid_until;
  while (true) {
    Instant start{Duration(word)};
    // No process writes a time so far ahead: it is garbage, or from before the host was restarted.
    if (word == 0 || start > now + kLongestDebt + kLease) start = now;
    start = std::max(start, now - kCreditSpan);
    const Instant end = std::min(start + TimeToEarn(amount), now + kLongestDebt);
    if (budget_.paid_until.compare_exchange_weak(word, (end - kStartTime).count())) return start;
  }
}

}  // namespace quotarig::policy
