// One GPU's memory accounting in the shared region: the pages charged to each process, and the
// total.
//
// An update must change a slot's pages and the total atomically, although the process may be killed
// or stopped at any instruction. So an update is one 16-byte compare-and-swap of the head, which
// holds the new total and the new pages of the updated slot. The next update of a different slot
// first writes those pages back to `slot_pages_`. The state is always consistent, and updates are
// lock-free.
//
// A shared block counts towards the total but towards no slot. The same compare-and-swap can set or
// clear one block's charge flag, so pages move from a slot to a block atomically.
#pragma once

#include <atomic>
#include <cstdint>

namespace quotarig::ledger {

// Each process that holds memory owns one slot, indexed from 0.
inline constexpr uint32_t kSlotCount = 1024;
inline constexpr uint32_t kMaxSharedBlocks = 32768;

using Pages = uint32_t;

enum class AccountId : uint16_t {};

// For each shared block, whether it is part of its account's total. All accounts use one array.
using ChargeFlags = std::atomic<uint64_t>[kMaxSharedBlocks];

// Can be placed in shared memory. All zero bytes are an empty account.
class Account {
 public:
  // A consistent snapshot of the total and of one slot's pages.
  struct Snapshot {
    Pages total_pages;
    Pages held_pages;
    uint32_t slot;
    uint64_t observed_totals;
    uint64_t observed_sequence;
  };

  struct BlockChange {
    uint32_t index;
    Pages pages;
    bool is_charged;  // after the change
  };

  Snapshot ReadSnapshot(uint32_t slot);
  // The result is valid only if the account has not changed since `snapshot`.
  static bool IsCharged(const Snapshot& snapshot, const ChargeFlags& flags, uint32_t block_index);

  // Sets the pages of `snapshot.slot` to `held_pages` and adjusts the total. Returns false if the
  // account has changed since `snapshot`. REQUIRES: the new total fits in Pages.
  bool TryWrite(const Snapshot& snapshot, Pages held_pages, ChargeFlags& flags);
  // The same, and applies `change` in the same atomic operation.
  bool TryWrite(const Snapshot& snapshot, Pages held_pages, ChargeFlags& flags,
                const BlockChange& change);

 private:
  struct alignas(64) Head {
    std::atomic<uint64_t> totals;    // the total, and the pages of the slot updated last
    std::atomic<uint64_t> sequence;  // the update count, that slot, and a charge flag
  };

  bool TryReplaceHead(const Snapshot& snapshot, ChargeFlags& flags, uint64_t totals,
                      uint64_t flag_bits);
  bool WriteBack(std::atomic<uint64_t>& word, uint64_t sequence, uint32_t value) const;

  Head head_;
  // Each word is tagged with the low 32 bits of the update count, so that a stale write-back fails.
  std::atomic<uint64_t> slot_pages_[kSlotCount];
};

}  // namespace quotarig::ledger
