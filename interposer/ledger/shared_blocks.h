// The blocks that a container's processes have exported, and which processes hold each.
//
// A block is charged once, for as long as it has a live holder. A holder sets its bit and then
// writes to the account. An uncharging process reads the account, then the bits, and then writes.
// So either it sees the bit, or its write fails, or the holder sees the block uncharged and charges
// it again. A bit is valid only while its slot is owned, and only the slot's owner changes it.
//
// Records are reused in a cycle, so an uncharged block can be found for a long time. A dma-buf
// descriptor keeps such memory importable.
#pragma once

#include <cstdint>
#include <optional>

#include "interposer/ledger/import_locks.h"
#include "interposer/ledger/region.h"

namespace quotarig::ledger {

// A snapshot of a record. It is stale once the record has another generation.
struct SharedBlock {
  uint32_t index;
  uint64_t generation;
  AccountId account;
  Pages pages;
};

// A view of the region's shared records. A `key` identifies an exported handle in every process,
// and is not 0. Never blocks. REQUIRES: one thread of a process at a time, and `slot` belongs to
// the calling process.
class SharedBlockTable {
 public:
  SharedBlockTable(Region& region, ImportLocks& import_locks)
      : region_(region), import_locks_(import_locks) {}

  bool empty() const { return region_.shared_record_count == 0; }

  // Moves `pages` from the charge of `slot` to a new block, which `slot` holds. Returns the block's
  // index, or nullopt if every record is in use.
  std::optional<uint32_t> Create(uint32_t slot, uint64_t key, AccountId account, Pages pages);
  // Makes `key` refer to block `index` too. Returns false if every record is in use. REQUIRES:
  // `slot` holds the block.
  bool AddAlias(uint32_t slot, uint64_t key, uint32_t index);
  // Returns the block most recently registered under `key`. ROCr reuses a handle when it reuses an
  // address.
  std::optional<SharedBlock> Find(uint64_t key) const;

  // Charges the block if it is uncharged. Returns false if the total would then exceed `limit`, or
  // if `block` is stale. REQUIRES: `slot` does not hold it.
  bool AddHolder(uint32_t slot, const SharedBlock& block, Pages limit);
  void RemoveHolder(uint32_t slot, uint32_t index);
  // Clears the holder bits left by previous owners of `slot`.
  void ResetSlot(uint32_t slot);

  // Uncharges the blocks that have no holder. The caller first reclaims dead processes' slots.
  void UnchargeUnused();
  // The pages of the blocks attributed to `slot`. A block is attributed to its exporter while that
  // holds it, and then to the holder with the lowest slot.
  Pages CountAttributedPages(uint32_t slot, AccountId account) const;

 private:
  SharedRecord& record(uint32_t index) const { return region_.shared.records[index]; }
  uint32_t GetUsedRecordCount() const;
  Account& GetAccount(AccountId id) const;
  std::optional<SharedBlock> ReadBlock(uint32_t index) const;
  std::optional<SharedBlock> ResolveAlias(uint32_t index) const;
  bool IsCharged(const SharedBlock& block) const;

  void SetHolderBit(uint32_t slot, uint32_t index, bool is_set);
  bool HasHolderBit(uint32_t slot, uint32_t index) const;
  std::optional<uint32_t> FindHolder(uint32_t index, uint32_t ignored_slot = kSlotCount) const;
  bool IsImportedElsewhere(const SharedBlock& block);
  void UnchargeIfUnused(uint32_t index);

  std::optional<uint32_t> AllocateRecord(uint32_t slot);
  bool TryClaimRecord(uint32_t slot, uint32_t index);
  void PublishRecord(uint32_t index, uint64_t key);

  Region& region_;
  ImportLocks& import_locks_;
};

}  // namespace quotarig::ledger
