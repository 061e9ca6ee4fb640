// Every figure that tunes the time limiter. docs/design/limiter.md explains the terms.
#pragma once

#include "base/time.h"

namespace quotarig::policy {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

// The budget. An idle container saves up its share of kCreditSpan, and no more.
inline constexpr Duration kCreditSpan = 200ms;
inline constexpr Duration kLongestDebt = 300s;
// A process draws its share of this span at once.
inline constexpr Duration kInstalmentSpan = 20ms;
// Several processes of a container draw in rounds, which begin at multiples of kRoundStep. They
// draw more, since their kernels take longer side by side.
inline constexpr Duration kRoundStep = 20ms;
inline constexpr Duration kRoundSpan = 60ms;
// A process whose queues run side by side may borrow its share of this span, or kWindow if that is
// less, rather than have them stopped one by one.
inline constexpr Duration kLoanSpan = 120ms;

// Work in flight on a queue, behind the kernel that runs. It must outlast a sleep that overshoots.
inline constexpr Duration kWindow = 24ms;
inline constexpr Duration kPortion = 500us;    // for one queue, before the next gets some
inline constexpr Duration kFirstGuess = 12ms;  // for a kernel, until one has been timed
inline constexpr Duration kLeastGuess = 20us;
// Of kernels this short that are sent back to back, one in kStampOneIn gets a timestamp.
inline constexpr Duration kShortKernel = 100us;
inline constexpr int kStampOneIn = 8;

// Estimates are checked against each kCheckSpan of undisturbed work. A pass multiplies the time
// that may be forgiven on their word, and a failure leaves none.
inline constexpr Duration kCheckSpan = 4ms;
inline constexpr double kTolerance = 0.04;
inline constexpr Duration kFirstTrust = 16ms;
inline constexpr int kTrustGrowth = 4;
inline constexpr Duration kMostTrust = 4s;
inline constexpr int kSuspicion = 32;  // the weight of time that neighbours do not explain
// The slowdown beside neighbours is averaged over this much expected work. One that differs by more
// than kTolerance from those that checks have confirmed makes a check due.
inline constexpr Duration kSlowdownSpan = 16ms;
inline constexpr int kSlowdownMemory = 32;  // in spans: how long an earlier slowdown stays usual
// The error that a check finds is charged or refunded for at most this much earlier work.
inline constexpr Duration kMaxCorrectedWork = 500ms;

// Turns. The GPU idles for about one wake-up between two.
inline constexpr Duration kTurn = 15ms;
inline constexpr Duration kLongestTurn = 1s;
inline constexpr Duration kLinger = 500us;  // without work, before it gives up a turn
inline constexpr Duration kLease = 20ms;    // how late a process may be before it counts as gone
inline constexpr Duration kCompanySpan = 1s;
// After waiting this long for neighbours, a process ignores their turns for a while.
inline constexpr Duration kPatience = 2s;
inline constexpr Duration kDefiance = 10s;
// A queue counts as stuck once its kernel is this much later than contention explains.
inline constexpr Duration kStall = 100ms;
// From this much later on, it is sent nothing more: the kernels behind may have become longer too.
inline constexpr Duration kOverdueMargin = 2ms;

// How often a process with work looks at the GPU and its neighbours.
inline constexpr Duration kShortestSleep = 40us;
// Longer than kInstalmentSpan, or a process at its limit would wake twice for each instalment.
inline constexpr Duration kTick = 25ms;

}  // namespace quotarig::policy
