// Accounts for the device memory that a container's processes hold on each GPU.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/bytes.h"
#include "interposer/ledger/import_locks.h"
#include "interposer/ledger/ledger_error.h"
#include "interposer/ledger/region_file.h"
#include "interposer/ledger/shared_blocks.h"
#include "interposer/support/process_local.h"

namespace quotarig::ledger {

// Sizes are rounded up to a multiple of this, as in HSA, and limits are rounded down.
inline constexpr Bytes kAllocationGranularity = KiB(4);

// REQUIRES: `size` is less than 16 TiB, as is every charge that is granted.
constexpr Pages ToPages(Bytes size) {
  return static_cast<Pages>((size.count() + kAllocationGranularity.count() - 1) /
                            kAllocationGranularity.count());
}

struct ChargeResult {
  bool is_granted = false;
  LedgerError error;  // set if the charge failed for a reason other than the limit
};

struct ExportResult {
  std::optional<uint32_t> block_index;
  LedgerError error;  // set if `block_index` is nullopt
};

// A process's handle to the container's shared accounting file. Each process has one instance,
// which is never destroyed. Thread-safe after Open.
//
// A process's charges end when it exits, is killed or calls exec, and a forked child starts with
// none. After the first charge, a successful Charge and an Uncharge make no system call and take no
// lock. No method blocks on another process.
class Ledger {
 public:
  // See RegionFile::Open.
  LedgerError Open(const char* path);
  const char* path() const { return file_.path(); }

  // A block stays charged while one of its keys is locked here.
  ImportLocks& import_locks() { return import_locks_; }

  // All methods below REQUIRE a successful Open.

  // `gpu_key` is a nonzero number that identifies the GPU in every process. Returns nullopt if
  // support::kMaxGpus other keys already have accounts.
  std::optional<AccountId> GetOrCreateAccount(uint64_t gpu_key);

  // Charges `size` to this process, unless the total of all live processes would exceed `limit`.
  ChargeResult Charge(AccountId id, Bytes size, Bytes limit);

  // REQUIRES: this process was granted a charge of `size`.
  void Uncharge(AccountId id, Bytes size);

  // A shared block is charged once, while any process has a reference to it. A `key` identifies an
  // exported handle in every process, and is not 0.

  // Turns this process's charge of `pages` into a reference to a new shared block.
  ExportResult ExportBlock(uint64_t key, AccountId id, Pages pages);
  // Registers `key` as another key of the block. REQUIRES: this process has a reference to it.
  LedgerError AddBlockAlias(uint64_t key, uint32_t block_index);
  // Returns nullopt if no process of the container has exported `key`.
  std::optional<SharedBlock> FindBlock(uint64_t key);
  // Adds a reference. A block that had none is charged again, unless that would exceed `limit`.
  ChargeResult RetainBlock(const SharedBlock& block, Bytes limit);
  void ReleaseBlock(uint32_t block_index);

  // The total charged to live processes. Meaningless if CheckIntegrity fails.
  Bytes GetUsedBytes(AccountId id);

  // Fails if the file has been corrupted since Open, or if this process's slot has been reclaimed.
  LedgerError CheckIntegrity() const;

  // For SMI's process lists. AcquireSlot gives this process a slot, as its first charge would.
  // MarkGpuUsed lists it for the GPU of `id` even while it holds no memory there.
  LedgerError AcquireSlot();
  void MarkGpuUsed(AccountId id);

  // The PID of the slot's process, or nullopt if it has no live one. REQUIRES: slot < kSlotCount.
  std::optional<uint32_t> GetSlotPid(uint32_t slot);
  // The bytes that the slot's process holds, or nullopt if it does not use the GPU. A shared block
  // is attributed to one of its holders.
  std::optional<Bytes> GetSlotUsage(uint32_t slot, AccountId id);

 private:
  struct alignas(8) SlotHandle {
    uint32_t slot;
    uint32_t generation;  // 0 until this process has a slot
  };

  struct ProcessState {
    support::Mutex slow_path_mutex;  // guards file_, shared blocks and slot acquisition
    std::atomic<SlotHandle> slot_handle;
    uint32_t reference_counts[kMaxSharedBlocks];
  };

  Account& account(AccountId id) const {
    return file_.region().accounts[static_cast<uint32_t>(id)];
  }
  ChargeFlags& charge_flags() const { return file_.region().shared.charge_flags; }
  SharedBlockTable shared_blocks() { return {file_.region(), import_locks_}; }
  bool IsHandleValid(SlotHandle handle) const {
    return file_.region().slots[handle.slot].generation == handle.generation;
  }

  ChargeResult TryCharge(Account& target_account, Pages pages, Pages limit) const;
  // These three REQUIRE that `slow_path_mutex` is held.
  template <typename Insert>
  LedgerError InsertSharedRecord(Insert insert);
  void ReclaimDeadSlots(Account& target_account);
  bool ReclaimSlotIfDead(uint32_t slot);

  void ClearSlotCharges(SlotHandle handle);

  RegionFile file_;
  ImportLocks import_locks_;
  ProcessState* process_state_ = nullptr;  // zeroed in a forked child
};

}  // namespace quotarig::ledger
