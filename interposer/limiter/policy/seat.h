// What the processes on a GPU tell each other. Each writes only its own seat, and believes
// another's only for a short time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/time.h"

namespace quotarig::policy {

inline constexpr size_t kSeats = 64;

struct Seat {
  Instant busy_until;              // its kernels may be on the GPU until then
  Instant ticket = kInfiniteTime;  // its place in the line; only siblings have the same
  Instant ticket_expires;
  uint8_t wants_solitude = 0;  // else it waits only for those who do
  uint8_t in_doubt = 0;        // it will want solitude
  uint16_t queues = 0;         // that it keeps busy
  uint32_t seal = 0;
  uint64_t container = 0;  // the same for siblings: processes that share a budget

  bool operator==(const Seat&) const = default;
};
static_assert(sizeof(Seat) == 40);

// Without its seal, a seat is garbage, half written or of another version, and counts as empty.
Seat Sealed(Seat seat);

// The seats of other containers, taken together.
struct Neighbours {
  size_t own_seat = 0;
  Instant busy_until;
  int queues = 0;  // busy lately
  Instant first_ticket = kInfiniteTime;
  Instant first_for_solitude = kInfiniteTime;
  Instant last_ticket;

  bool has_siblings = false;  // that were busy within kCompanySpan
  bool sibling_in_doubt = false;
  Instant sibling_ticket;  // their last

  bool any_waits() const { return first_ticket != kInfiniteTime; }
  // Behind all others.
  Instant NewTicket(Instant now) const;
};

// `since` is what counts as lately.
Neighbours Survey(std::span<const Seat> seats, size_t own_seat, uint64_t container, Instant since,
                  Instant now);

}  // namespace quotarig::policy
