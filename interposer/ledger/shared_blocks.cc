#include "interposer/ledger/shared_blocks.h"

#include <algorithm>
#include <bit>

namespace quotarig::ledger {

std::optional<uint32_t> SharedBlockTable::Create(uint32_t slot, uint64_t key, AccountId account,
                                                 Pages pages) {
  const std::optional<uint32_t> index = AllocateRecord(slot);
  if (!index) return std::nullopt;
  record(*index).account = account;
  record(*index).pages = pages;
  record(*index).exporter_slot = static_cast<uint16_t>(slot);
  PublishRecord(*index, key);
  while (true) {
    const Account::Snapshot snapshot = GetAccount(account).ReadSnapshot(slot);
    if (GetAccount(account).TryWrite(snapshot,
                                     snapshot.held_pages - std::min(snapshot.held_pages, pages),
                                     region_.shared.charge_flags, {*index, pages, true})) {
      return index;
    }
  }
}

bool SharedBlockTable::AddAlias(uint32_t slot, uint64_t key, uint32_t index) {
  if (const auto existing = Find(key); existing && existing->index == index) return true;
  const std::optional<uint32_t> alias = AllocateRecord(slot);
  if (!alias) return false;
  record(index).has_aliases = true;
  record(*alias).target_index = index;
  record(*alias).target_generation = record(index).generation.load();
  PublishRecord(*alias, key);
  SetHolderBit(slot, *alias, false);
  return true;
}

std::optional<SharedBlock> SharedBlockTable::Find(uint64_t key) const {
  std::optional<SharedBlock> found;
  uint64_t newest_generation = 0;
  for (uint32_t index = 0, count = GetUsedRecordCount(); index < count; ++index) {
    if (region_.shared.keys[index] != key) continue;
    const uint64_t generation = record(index).generation;
    const std::optional<SharedBlock> block = ResolveAlias(index);
    const bool is_unchanged =
        region_.shared.keys[index] == key && record(index).generation == generation;
    if (!is_unchanged || generation <= newest_generation) continue;
    newest_generation = generation;
    found = block;
  }
  return found;
}

bool SharedBlockTable::AddHolder(uint32_t slot, const SharedBlock& block, Pages limit) {
  SetHolderBit(slot, block.index, true);
  Account& account = GetAccount(block.account);
  ChargeFlags& flags = region_.shared.charge_flags;
  while (record(block.index).generation == block.generation) {
    const Account::Snapshot snapshot = account.ReadSnapshot(slot);
    if (Account::IsCharged(snapshot, flags, block.index) ||
        uint64_t{snapshot.total_pages} + block.pages <= limit) {
      if (account.TryWrite(snapshot, snapshot.held_pages, flags, {block.index, block.pages, true}))
        return true;
    } else if (account.ReadSnapshot(slot).observed_sequence == snapshot.observed_sequence) {
      break;
    }
  }
  SetHolderBit(slot, block.index, false);
  return false;
}

void SharedBlockTable::RemoveHolder(uint32_t slot, uint32_t index) {
  SetHolderBit(slot, index, false);
  UnchargeIfUnused(index);
}

void SharedBlockTable::ResetSlot(uint32_t slot) {
  for (uint32_t index = 0, count = GetUsedRecordCount(); index < count; ++index) {
    if (HasHolderBit(slot, index)) SetHolderBit(slot, index, false);
  }
}

void SharedBlockTable::UnchargeUnused() {
  for (uint32_t index = 0, count = GetUsedRecordCount(); index < count; ++index) {
    UnchargeIfUnused(index);
  }
}

Pages SharedBlockTable::CountAttributedPages(uint32_t slot, AccountId account) const {
  Pages pages = 0;
  for (uint32_t index = 0, count = GetUsedRecordCount(); index < count; ++index) {
    const std::optional<SharedBlock> block =
        HasHolderBit(slot, index) ? ReadBlock(index) : std::nullopt;
    if (!block || block->account != account) continue;
    const uint32_t exporter = record(index).exporter_slot % kSlotCount;
    const bool exporter_holds =
        HasHolderBit(exporter, index) && region_.slots[exporter].generation % 2 != 0;
    if (slot == (exporter_holds ? exporter : FindHolder(index))) pages += block->pages;
  }
  return pages;
}

uint32_t SharedBlockTable::GetUsedRecordCount() const {
  return static_cast<uint32_t>(std::min<uint64_t>(region_.shared_record_count, kMaxSharedBlocks));
}

// Any process can overwrite the region, so an index that is read from it is always bounded.
Account& SharedBlockTable::GetAccount(AccountId id) const {
  return region_.accounts[static_cast<uint32_t>(id) % support::kMaxGpus];
}

// Returns nullopt if the record is unused, being written, or an alias.
std::optional<SharedBlock> SharedBlockTable::ReadBlock(uint32_t index) const {
  const SharedRecord& source = record(index);
  const SharedBlock block{index, source.generation, source.account, source.pages};
  const bool is_valid = block.generation != 0 && source.target_generation == 0 &&
                        source.generation == block.generation;
  return is_valid ? std::optional(block) : std::nullopt;
}

// The record's own block, or the one that it is an alias of.
std::optional<SharedBlock> SharedBlockTable::ResolveAlias(uint32_t index) const {
  const uint64_t target_generation = record(index).target_generation;
  if (target_generation == 0) return ReadBlock(index);
  const std::optional<SharedBlock> block = ReadBlock(record(index).target_index % kMaxSharedBlocks);
  return block && block->generation == target_generation ? block : std::nullopt;
}

bool SharedBlockTable::IsCharged(const SharedBlock& block) const {
  return Account::IsCharged(GetAccount(block.account).ReadSnapshot(0), region_.shared.charge_flags,
                            block.index);
}

void SharedBlockTable::SetHolderBit(uint32_t slot, uint32_t index, bool is_set) {
  std::atomic<uint64_t>& word = record(index).holders[slot / 64];
  const uint64_t bit = uint64_t{1} << slot % 64;
  is_set ? word |= bit : word &= ~bit;
}

bool SharedBlockTable::HasHolderBit(uint32_t slot, uint32_t index) const {
  return (record(index).holders[slot / 64] >> slot % 64 & 1) != 0;
}

// Returns the lowest slot other than `ignored_slot` that holds the record and is not reclaimed.
std::optional<uint32_t> SharedBlockTable::FindHolder(uint32_t index, uint32_t ignored_slot) const {
  for (uint32_t first = 0; first < kSlotCount; first += 64) {
    for (uint64_t bits = record(index).holders[first / 64]; bits != 0; bits &= bits - 1) {
      const uint32_t slot = first + std::countr_zero(bits);
      if (slot != ignored_slot && region_.slots[slot].generation % 2 != 0) return slot;
    }
  }
  return std::nullopt;
}

bool SharedBlockTable::IsImportedElsewhere(const SharedBlock& block) {
  if (import_locks_.IsLocked(region_.shared.keys[block.index])) return true;
  const uint32_t count = record(block.index).has_aliases ? GetUsedRecordCount() : 0;
  for (uint32_t index = 0; index < count; ++index) {
    if (record(index).target_generation == block.generation &&
        import_locks_.IsLocked(region_.shared.keys[index])) {
      return true;
    }
  }
  return false;
}

void SharedBlockTable::UnchargeIfUnused(uint32_t index) {
  ChargeFlags& flags = region_.shared.charge_flags;
  while (const std::optional<SharedBlock> block = ReadBlock(index)) {
    // The pages of slot 0 are written back unchanged, so the caller need not own a slot.
    const Account::Snapshot snapshot = GetAccount(block->account).ReadSnapshot(0);
    if (!Account::IsCharged(snapshot, flags, index) || FindHolder(index) ||
        IsImportedElsewhere(*block) || record(index).generation != block->generation ||
        GetAccount(block->account)
            .TryWrite(snapshot, snapshot.held_pages, flags, {index, block->pages, false})) {
      return;
    }
  }
}

// Returns the index of a cleared record that has generation 0 and the holder bit of `slot`.
std::optional<uint32_t> SharedBlockTable::AllocateRecord(uint32_t slot) {
  for (uint32_t attempt = 0; attempt < kMaxSharedBlocks; ++attempt) {
    const auto index = static_cast<uint32_t>(region_.shared_record_count++ % kMaxSharedBlocks);
    if (!TryClaimRecord(slot, index)) continue;
    // The head of the previous account may still carry this index's flag. A write copies it out,
    // so that it cannot later overwrite the flag of the new block.
    Account& previous = GetAccount(record(index).account);
    for (bool is_written = record(index).pages == 0; !is_written;) {
      const Account::Snapshot snapshot = previous.ReadSnapshot(slot);
      is_written = previous.TryWrite(snapshot, snapshot.held_pages, region_.shared.charge_flags);
    }
    record(index).pages = 0;
    record(index).has_aliases = false;
    record(index).target_generation = 0;
    return index;
  }
  return std::nullopt;
}

// A claim sets its bit, clears the generation and then reads the bits. AddHolder sets its bit and
// then reads the generation. So at most one of any such callers proceeds.
bool SharedBlockTable::TryClaimRecord(uint32_t slot, uint32_t index) {
  if (HasHolderBit(slot, index)) return false;
  SetHolderBit(slot, index, true);
  const std::optional<SharedBlock> block = ResolveAlias(index);
  const auto is_unused = [&] { return !FindHolder(index, slot) && !(block && IsCharged(*block)); };
  uint64_t generation = record(index).generation;
  if (is_unused() && record(index).generation.compare_exchange_strong(generation, 0)) {
    if (is_unused()) return true;
    record(index).generation = generation;
  }
  SetHolderBit(slot, index, false);
  return false;
}

void SharedBlockTable::PublishRecord(uint32_t index, uint64_t key) {
  region_.shared.keys[index] = key;
  record(index).generation = ++region_.shared_generation;
}

}  // namespace quotarig::ledger
