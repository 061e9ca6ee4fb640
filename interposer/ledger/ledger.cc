#include "interposer/ledger/ledger.h"

#include <algorithm>
#include <cerrno>
#include <limits>

namespace quotarig::ledger {
namespace {

using support::Lock;

constexpr LedgerError kCorruptedError{"was truncated or overwritten while in use"};
constexpr LedgerError kSlotLostError{
    "has reclaimed this process's slot, because the process closed the file"};
constexpr Bytes kMaxRepresentableSize{std::numeric_limits<Pages>::max() *
                                      kAllocationGranularity.count()};

Pages ToLimitPages(Bytes limit) {
  return static_cast<Pages>(std::min(limit, kMaxRepresentableSize).count() /
                            kAllocationGranularity.count());
}

}  // namespace

LedgerError Ledger::Open(const char* path) {
  if (const LedgerError error = file_.Open(path)) return error;
  process_state_ = support::MapProcessLocal<ProcessState>();
  return process_state_ == nullptr ? LedgerError{"cannot map memory with MADV_WIPEONFORK", errno}
                                   : LedgerError{};
}

std::optional<AccountId> Ledger::GetOrCreateAccount(uint64_t gpu_key) {
  for (uint32_t i = 0; i < support::kMaxGpus; ++i) {
    uint64_t current_key = 0;
    if (file_.region().gpu_keys[i].compare_exchange_strong(current_key, gpu_key) ||
        current_key == gpu_key) {
      return static_cast<AccountId>(i);
    }
  }
  return std::nullopt;
}

ChargeResult Ledger::Charge(AccountId id, Bytes size, Bytes limit) {
  if (size > std::min(limit, kMaxRepresentableSize)) return {};
  if (process_state_->slot_handle.load().generation == 0) {
    if (const LedgerError error = AcquireSlot()) return {.error = error};
  }
  const Pages limit_pages = ToLimitPages(limit);
  const ChargeResult result = TryCharge(account(id), ToPages(size), limit_pages);
  if (result.is_granted || result.error) return result;

  // Dead processes' charges are reclaimed lazily, when a charge would otherwise fail.
  const Lock lock(process_state_->slow_path_mutex);
  ReclaimDeadSlots(account(id));
  return TryCharge(account(id), ToPages(size), limit_pages);
}

// Every writer checks the slot's generation between ReadSnapshot and TryWrite. A new owner
// increments the generation before it writes, so a write on behalf of the previous owner either
// observes the new generation or fails.
ChargeResult Ledger::TryCharge(Account& target_account, Pages pages, Pages limit) const {
  const SlotHandle own_handle = process_state_->slot_handle;
  while (true) {
    const Account::Snapshot snapshot = target_account.ReadSnapshot(own_handle.slot);
    if (!IsHandleValid(own_handle)) return {.error = CheckIntegrity()};
    if (uint64_t{snapshot.total_pages} + pages > limit) return {};
    if (target_account.TryWrite(snapshot, snapshot.held_pages + pages, charge_flags()))
      return {.is_granted = true};
  }
}

void Ledger::Uncharge(AccountId id, Bytes size) {
  const SlotHandle own_handle = process_state_->slot_handle;
  if (own_handle.generation == 0) return;
  while (true) {
    const Account::Snapshot snapshot = account(id).ReadSnapshot(own_handle.slot);
    if (!IsHandleValid(own_handle)) return;
    const Pages held_pages = snapshot.held_pages - std::min(snapshot.held_pages, ToPages(size));
    if (account(id).TryWrite(snapshot, held_pages, charge_flags())) return;
  }
}

// `insert` takes this process's slot, and returns false if every record is in use.
template <typename Insert>
LedgerError Ledger::InsertSharedRecord(Insert insert) {
  if (const LedgerError error = CheckIntegrity()) return error;
  if (shared_blocks().empty() && !file_.AllocateSharedRecords()) {
    return {"cannot be extended for exported blocks", errno};
  }
  const uint32_t slot = process_state_->slot_handle.load().slot;
  if (insert(slot)) return {};
  ReclaimDeadSlots(account({}));
  static_assert(kMaxSharedBlocks == 32768);
  return insert(slot) ? LedgerError{}
                      : LedgerError{"already has the maximum of 32768 exported handles"};
}

ExportResult Ledger::ExportBlock(uint64_t key, AccountId id, Pages pages) {
  const Lock lock(process_state_->slow_path_mutex);
  ExportResult result;
  result.error = InsertSharedRecord([&](uint32_t slot) {
    result.block_index = shared_blocks().Create(slot, key, id, pages);
    return result.block_index.has_value();
  });
  if (result.block_index) process_state_->reference_counts[*result.block_index] = 1;
  return result;
}

LedgerError Ledger::AddBlockAlias(uint64_t key, uint32_t block_index) {
  const Lock lock(process_state_->slow_path_mutex);
  return InsertSharedRecord(
      [&](uint32_t slot) { return shared_blocks().AddAlias(slot, key, block_index); });
}

std::optional<SharedBlock> Ledger::FindBlock(uint64_t key) { return shared_blocks().Find(key); }

ChargeResult Ledger::RetainBlock(const SharedBlock& block, Bytes limit) {
  if (const LedgerError error = AcquireSlot()) return {.error = error};
  const Lock lock(process_state_->slow_path_mutex);
  if (const LedgerError error = CheckIntegrity()) return {.error = error};
  const auto add_holder = [&] {
    return shared_blocks().AddHolder(process_state_->slot_handle.load().slot, block,
                                     ToLimitPages(limit));
  };
  uint32_t& reference_count = process_state_->reference_counts[block.index];
  if (reference_count == 0 && !add_holder()) {
    ReclaimDeadSlots(account({}));
    if (!add_holder()) return {};
  }
  ++reference_count;
  return {.is_granted = true};
}

void Ledger::ReleaseBlock(uint32_t block_index) {
  const Lock lock(process_state_->slow_path_mutex);
  uint32_t& reference_count = process_state_->reference_counts[block_index];
  if (reference_count == 0 || --reference_count != 0 || CheckIntegrity()) return;
  shared_blocks().RemoveHolder(process_state_->slot_handle.load().slot, block_index);
}

Bytes Ledger::GetUsedBytes(AccountId id) {
  const Lock lock(process_state_->slow_path_mutex);
  ReclaimDeadSlots(account(id));
  return Bytes(account(id).ReadSnapshot(0).total_pages * kAllocationGranularity.count());
}

LedgerError Ledger::CheckIntegrity() const {
  if (file_.region().version != kRegionVersion) return kCorruptedError;
  const SlotHandle own_handle = process_state_->slot_handle;
  return own_handle.generation == 0 || IsHandleValid(own_handle) ? LedgerError{} : kSlotLostError;
}

void Ledger::MarkGpuUsed(AccountId id) {
  const SlotHandle own_handle = process_state_->slot_handle;
  if (own_handle.generation == 0 || !IsHandleValid(own_handle)) return;
  file_.region().slots[own_handle.slot].used_account_bits |= uint64_t{1}
                                                             << static_cast<uint32_t>(id);
}

std::optional<uint32_t> Ledger::GetSlotPid(uint32_t slot) {
  const ProcessSlot& record = file_.region().slots[slot];
  if (record.generation % 2 == 0) return std::nullopt;
  const Lock lock(process_state_->slow_path_mutex);
  return ReclaimSlotIfDead(slot) ? std::nullopt : std::optional<uint32_t>(record.pid);
}

std::optional<Bytes> Ledger::GetSlotUsage(uint32_t slot, AccountId id) {
  const Pages held_pages =
      account(id).ReadSnapshot(slot).held_pages + shared_blocks().CountAttributedPages(slot, id);
  const bool is_marked_used =
      (file_.region().slots[slot].used_account_bits >> static_cast<uint32_t>(id) & 1) != 0;
  return held_pages != 0 || is_marked_used
             ? std::optional(Bytes(held_pages * kAllocationGranularity.count()))
             : std::nullopt;
}

LedgerError Ledger::AcquireSlot() {
  const Lock lock(process_state_->slow_path_mutex);
  if (process_state_->slot_handle.load().generation != 0) return {};
  for (uint32_t slot = 0; slot < kSlotCount && !CheckIntegrity(); ++slot) {
    // Reclaims first, so that a dead process's charge is not attributed to this one if it is
    // stopped here.
    if (!ReclaimSlotIfDead(slot) || !file_.TryLockSlot(slot)) continue;
    std::atomic<uint32_t>& generation = file_.region().slots[slot].generation;
    const SlotHandle own_handle{.slot = slot, .generation = (generation | 1) + 2};
    file_.region().slots[slot].used_account_bits = 0;
    std::atomic<uint32_t>& highest = file_.region().highest_slot;
    for (uint32_t observed = highest;
         observed < slot && !highest.compare_exchange_weak(observed, slot);) {
    }
    shared_blocks().ResetSlot(slot);
    generation = own_handle.generation;
    ClearSlotCharges(own_handle);  // another process may have used the slot in between
    if (CheckIntegrity()) break;
    process_state_->slot_handle = own_handle;
    return {};
  }
  if (const LedgerError error = CheckIntegrity()) return error;
  return {"has no slot for this process: it is full, was removed, or cannot be locked"};
}

// Once there are shared blocks, any process may hold one, so this covers every account.
void Ledger::ReclaimDeadSlots(Account& target_account) {
  const SlotHandle own_handle = process_state_->slot_handle;
  const bool has_shared_blocks = !shared_blocks().empty();
  for (uint32_t slot = 0; slot < kSlotCount && slot <= file_.region().highest_slot; ++slot) {
    const bool is_own_slot =
        own_handle.generation != 0 && slot == own_handle.slot && IsHandleValid(own_handle);
    const bool may_hold_shared_block =
        has_shared_blocks && file_.region().slots[slot].generation % 2 != 0;
    if (!is_own_slot &&
        (may_hold_shared_block || target_account.ReadSnapshot(slot).held_pages != 0))
      ReclaimSlotIfDead(slot);
  }
  shared_blocks().UnchargeUnused();
}

// Returns true if `slot` had no live process. Does not lock the slot, so that a process that is
// stopped or killed here does not prevent another from completing the reclamation.
bool Ledger::ReclaimSlotIfDead(uint32_t slot) {
  std::atomic<uint32_t>& generation = file_.region().slots[slot].generation;
  uint32_t observed = generation;
  if (!file_.IsSlotFree(slot)) return false;
  const uint32_t free_generation = observed + observed % 2;
  generation.compare_exchange_strong(observed, free_generation);
  ClearSlotCharges({.slot = slot, .generation = free_generation});
  return true;
}

// Zeroes the slot's pages in every account. Stops if the slot's generation changes.
void Ledger::ClearSlotCharges(SlotHandle handle) {
  Region& region = file_.region();
  for (uint32_t i = 0; i < support::kMaxGpus && region.gpu_keys[i] != 0; ++i) {
    while (true) {
      const Account::Snapshot snapshot = region.accounts[i].ReadSnapshot(handle.slot);
      if (snapshot.held_pages == 0 || !IsHandleValid(handle)) break;
      if (region.accounts[i].TryWrite(snapshot, 0, charge_flags())) break;
    }
  }
}

}  // namespace quotarig::ledger
