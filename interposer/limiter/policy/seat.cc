#include "interposer/limiter/policy/seat.h"

#include <algorithm>

#include "interposer/limiter/policy/tuning.h"

namespace quotarig::policy {

Seat Sealed(Seat seat) {
  constexpr uint64_t kVersion = 2;
  uint64_t hash = kVersion << 32 | uint64_t{seat.wants_solitude} << 16 |
                  uint64_t{seat.in_doubt} << 24 | seat.queues;
  hash ^= seat.container;
  for (const Instant time : {seat.busy_until, seat.ticket, seat.ticket_expires}) {
    hash = (hash ^ hash >> 29 ^ time.time_since_epoch().count()) * 0x9e3779b97f4a7c15;
  }
  seat.seal = static_cast<uint32_t>(hash >> 32) | 1;
  return seat;
}

Instant Neighbours::NewTicket(Instant now) const {
  const auto round =
      static_cast<size_t>((std::max(now, last_ticket) - kStartTime).count()) / kSeats;
  return Instant(Duration((round + 1) * kSeats + own_seat));
}

Neighbours Survey(std::span<const Seat> seats, size_t own_seat, uint64_t container, Instant since,
                  Instant now) {
  constexpr int kMostQueues = 32;
  const Instant furthest = now + kTick + 2 * kLease;  // that a process ever writes
  Neighbours all{.own_seat = own_seat};
  for (size_t index = 0; index < seats.size(); ++index) {
    const Seat& seat = seats[index];
    if (index == own_seat || seat.seal == 0 || seat != Sealed(seat) ||
        std::max(seat.busy_until, seat.ticket_expires) > furthest) {
      continue;
    }
    const bool is_in_line = seat.ticket <= furthest && seat.ticket_expires > now;
    if (seat.container == container) {
      const bool is_active = is_in_line || seat.busy_until > now - kCompanySpan;
      all.has_siblings |= is_active;
      all.sibling_in_doubt |= is_active && seat.in_doubt != 0;
      if (is_in_line) all.sibling_ticket = std::max(all.sibling_ticket, seat.ticket);
      continue;
    }
    all.busy_until = std::max(all.busy_until, seat.busy_until);
    if (seat.busy_until > since) all.queues += std::clamp<int>(seat.queues, 1, kMostQueues);
    if (!is_in_line) continue;
    all.first_ticket = std::min(all.first_ticket, seat.ticket);
    all.last_ticket = std::max(all.last_ticket, seat.ticket);
    if (seat.wants_solitude != 0) {
      all.first_for_solitude = std::min(all.first_for_solitude, seat.ticket);
    }
  }
  return all;
}

}  // namespace quotarig::policy
