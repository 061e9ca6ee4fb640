// Enforces the container's memory limits, using the ledger.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "abi/hsa_enums.h"
#include "base/bytes.h"
#include "interposer/ledger/ledger.h"
#include "interposer/settings/settings.h"
#include "interposer/support/gpus.h"
#include "interposer/support/process_local.h"

namespace quotarig::hooks {

// The ledger charge of one allocation.
struct Charge {
  ledger::AccountId account;
  // Once it is exported or imported, 1 + the index of the shared block that it is a reference to.
  uint16_t shared_block_number;
  ledger::Pages pages;

  bool operator==(const Charge&) const = default;
};
static_assert(ledger::kMaxSharedBlocks < UINT16_MAX);

// Keeps shared memory charged, to this container or to the one that exported it.
struct SharedBlockReference {
  std::optional<Charge> charge;
  uint64_t external_key = 0;  // without a charge: the key of its import lock

  bool operator==(const SharedBlockReference&) const = default;
};

// The container's memory limit on one GPU.
struct DeviceLimit {
  bool is_limited = false;
  std::optional<Bytes> limit;                // nullopt if unset or invalid
  std::optional<ledger::AccountId> account;  // if nullopt, a limited GPU rejects allocations

  Bytes ClampTotal(Bytes actual) const { return limit && *limit < actual ? *limit : actual; }
};

// Returns a GPU identifier that is equal in every process and library. `location` has the bus,
// device and function in its low 16 bits; a partition number replaces the function, or is in bits
// 28 to 31.
constexpr uint64_t MakePciAddress(uint64_t domain, uint32_t location) {
  return domain << 16 | (location & 0xffff) | (location >> 28 & 7);
}

// If a setting is invalid or the ledger is unusable, prints one error and rejects every allocation
// on the affected GPUs. Thread-safe after Initialize.
class MemoryQuota {
 public:
  // HIP's internal allocations may exceed the limit of a GPU by this much.
  static constexpr Bytes kRuntimeReserve = MiB(64);

  // Returns false if process-local memory cannot be mapped.
  bool Initialize(const settings::Settings& settings);

  // Returns the limit of GPU `gpu_index` in the container's list. Opens the ledger if it has one.
  DeviceLimit GetDeviceLimit(size_t gpu_index, uint64_t pci_address);

  // The methods below REQUIRE `device_limit.is_limited`.

  // Charges `size` and sets `charge`, or returns the error status that a GPU with as much memory as
  // the limit would return.
  hsa::Status TryCharge(const DeviceLimit& device_limit, Bytes size, Charge& charge);
  // Charges against the limit plus kRuntimeReserve, for an allocation whose failure would crash
  // HIP. REQUIRES: `device_limit.account` is set.
  bool TryChargeReserve(const DeviceLimit& device_limit, Bytes size, Charge& charge);
  void Uncharge(const Charge& charge) {
    if (charge.shared_block_number != 0) {
      ledger_.ReleaseBlock(charge.shared_block_number - 1);
    } else {
      ledger_.Uncharge(charge.account,
                       Bytes(charge.pages * ledger::kAllocationGranularity.count()));
    }
  }
  // Returns the limit minus the container's usage, but at most `actual`.
  Bytes GetAvailableBytes(const DeviceLimit& device_limit, Bytes actual);

  // Shared memory. A `key` identifies an exported handle in every process, and is not 0.

  // See ledger::ImportLocks.
  void SetImportLockPath(const char* path) { ledger_.import_locks().SetPath(path); }
  // Turns `charge` into a reference to a shared block, registered under `key`. On error, prints a
  // message and returns false.
  bool RecordExport(Charge& charge, uint64_t key);
  // For an import. Returns nullopt if the block has to be charged again and would exceed the limit.
  std::optional<SharedBlockReference> AcquireReference(uint64_t key);
  void ReleaseReference(const SharedBlockReference& reference);

  // REQUIRES: GetDeviceLimit has returned a DeviceLimit with an account.
  ledger::Ledger& ledger() { return ledger_; }

 private:
  std::optional<ledger::AccountId> OpenAccount(uint64_t pci_address);
  bool TryChargeAccount(ledger::AccountId account, Bytes size, Bytes limit, Charge& charge);
  void ReportLedgerError(const ledger::LedgerError& error);
  void PrintLedgerError(const ledger::LedgerError& error, std::string_view consequence);

  settings::Settings settings_;
  support::Mutex* mutex_ = nullptr;  // guards the next three
  bool reported_invalid_settings_ = false;
  std::optional<bool> ledger_opened_;     // nullopt before the first attempt
  Bytes limits_[support::kMaxGpus] = {};  // by account; 0 if this process has not opened it
  ledger::Ledger ledger_;
  std::atomic<bool> reported_export_error_ = false;
  std::atomic<bool> reported_ledger_error_ = false;
  std::atomic<bool> reported_reserve_exhausted_ = false;
};

}  // namespace quotarig::hooks
