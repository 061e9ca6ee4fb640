#include "interposer/ledger/account.h"

namespace quotarig::ledger {
namespace {

using AliasedUint128 [[gnu::may_alias]] = __uint128_t;

constexpr uint64_t PackWord(uint64_t high, Pages low) { return (high << 32) | low; }
constexpr Pages GetHighHalf(uint64_t word) { return static_cast<Pages>(word >> 32); }
constexpr Pages GetLowHalf(uint64_t word) { return static_cast<Pages>(word); }

// Layout of `sequence`, from the lowest bit: the slot, a block index, that block's charge flag,
// whether the previous two fields are valid, and the update count.
constexpr uint64_t kChargedBit = uint64_t{kSlotCount} * kMaxSharedBlocks;
constexpr uint64_t kHasBlockBit = 2 * kChargedBit;
constexpr uint64_t kUpdateCountUnit = 2 * kHasBlockBit;

constexpr uint32_t GetSlot(uint64_t sequence) { return sequence % kSlotCount; }
constexpr uint64_t GetUpdateCount(uint64_t sequence) { return sequence / kUpdateCountUnit; }
constexpr uint32_t GetBlockIndex(uint64_t sequence) {
  return sequence / kSlotCount % kMaxSharedBlocks;
}

constexpr __uint128_t PackHead(uint64_t totals, uint64_t sequence) {
  return (__uint128_t{sequence} << 64) | totals;
}

}  // namespace

Account::Snapshot Account::ReadSnapshot(uint32_t slot) {
  // Lock-free: retries only if another writer has made progress.
  while (true) {
    const uint64_t sequence = head_.sequence;
    const uint64_t totals = head_.totals;
    const Pages held_pages =
        GetLowHalf(GetSlot(sequence) == slot ? totals : slot_pages_[slot].load());
    if (head_.sequence == sequence)
      return {GetHighHalf(totals), held_pages, slot, totals, sequence};
  }
}

bool Account::IsCharged(const Snapshot& snapshot, const ChargeFlags& flags, uint32_t block_index) {
  const uint64_t sequence = snapshot.observed_sequence;
  const bool is_in_head = (sequence & kHasBlockBit) != 0 && GetBlockIndex(sequence) == block_index;
  return is_in_head ? (sequence & kChargedBit) != 0 : GetLowHalf(flags[block_index]) != 0;
}

bool Account::TryWrite(const Snapshot& snapshot, Pages held_pages, ChargeFlags& flags) {
  return TryReplaceHead(
      snapshot, flags,
      PackWord(snapshot.total_pages - snapshot.held_pages + held_pages, held_pages), 0);
}

bool Account::TryWrite(const Snapshot& snapshot, Pages held_pages, ChargeFlags& flags,
                       const BlockChange& change) {
  const Pages old_pages =
      snapshot.held_pages + (IsCharged(snapshot, flags, change.index) ? change.pages : 0);
  const Pages new_pages = held_pages + (change.is_charged ? change.pages : 0);
  const uint64_t flag_bits =
      kHasBlockBit | (change.is_charged ? kChargedBit : 0) | uint64_t{change.index} * kSlotCount;
  return TryReplaceHead(snapshot, flags,
                        PackWord(snapshot.total_pages - old_pages + new_pages, held_pages),
                        flag_bits);
}

inline bool Account::TryReplaceHead(const Snapshot& snapshot, ChargeFlags& flags, uint64_t totals,
                                    uint64_t flag_bits) {
  const uint64_t observed_sequence = snapshot.observed_sequence;
  if (GetSlot(observed_sequence) != snapshot.slot &&
      !WriteBack(slot_pages_[GetSlot(observed_sequence)], observed_sequence,
                 GetLowHalf(snapshot.observed_totals))) {
    return false;
  }
  if ((observed_sequence & kHasBlockBit) != 0 &&
      !WriteBack(flags[GetBlockIndex(observed_sequence)], observed_sequence,
                 (observed_sequence & kChargedBit) != 0 ? 1 : 0)) {
    return false;
  }
  const uint64_t sequence =
      (GetUpdateCount(observed_sequence) + 1) * kUpdateCountUnit + flag_bits + snapshot.slot;
  // std::atomic would call libatomic for 16 bytes, whose fallback locks are private to a process.
  return __sync_bool_compare_and_swap(reinterpret_cast<AliasedUint128*>(&head_),
                                      PackHead(snapshot.observed_totals, observed_sequence),
                                      PackHead(totals, sequence));
}

// Stores `value`, which the head with this `sequence` holds, in `word`. Returns false if the head
// has changed since.
bool Account::WriteBack(std::atomic<uint64_t>& word, uint64_t sequence, uint32_t value) const {
  const uint64_t new_word = PackWord(GetUpdateCount(sequence), value);
  uint64_t old_word = word;
  if (head_.sequence != sequence) return false;
  return old_word == new_word || word.compare_exchange_strong(old_word, new_word);
}

}  // namespace quotarig::ledger
