// The file in which the processes on one GPU publish their scheduling state, one slot each.
//
// Other containers can corrupt or truncate it, so it is accessed only with pread and pwrite. Its
// mapping serves only as a futex address, so truncation cannot raise SIGBUS.
#pragma once

#include <sys/types.h>

#include <climits>
#include <cstdint>
#include <string_view>

#include "interposer/limiter/policy/seat.h"

namespace quotarig::limiter {

// While the file is not open, ReadPeers reports no peers.
class PeerTable {
 public:
  // Opens `path` + `suffix` and locks a slot until the process ends. On failure, returns false and
  // sets errno.
  bool Open(std::string_view path, std::string_view suffix);

  policy::Neighbours ReadPeers(uint64_t container_id, Instant since, Instant now);
  // Writes this process's slot if it has changed. REQUIRES: called directly after ReadPeers.
  void Publish(const policy::Seat& peer_slot);

  // The futex word that WakePeers changes (null if the file is not open), and its value at the last
  // ReadPeers.
  const uint32_t* sequence_futex() const { return descriptor_ >= 0 ? sequence_futex_ : nullptr; }
  uint32_t observed_sequence() const { return observed_sequence_; }
  // Wakes every process that waits on sequence_futex().
  void WakePeers(Instant now);

 private:
  struct Contents {
    uint32_t sequence;
    uint32_t unused[7];
    policy::Seat slots[policy::kSeats];
  };

  bool Reopen();
  bool IsOpen() const;

  char path_[PATH_MAX] = {};
  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  size_t slot_index_ = 0;
  Instant next_reopen_time_;
  uint32_t* sequence_futex_ = nullptr;
  uint32_t observed_sequence_ = 0;
  Contents contents_{};
};

}  // namespace quotarig::limiter
