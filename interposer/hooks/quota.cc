#include "interposer/hooks/quota.h"

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <utility>

#include "interposer/support/gpus.h"
#include "interposer/support/message.h"
#include "interposer/support/text.h"

namespace quotarig::hooks {
namespace {

using support::PrintError;

// strerror reads the locale, and strerrordesc_np needs glibc 2.32.
std::optional<std::string_view> GetErrnoText(int error_number) {
  constexpr std::pair<int, std::string_view> kErrnoTexts[] = {
      {0, ""},
      {ENOENT, ": no such directory"},
      {ENOTDIR, ": no such directory"},
      {EACCES, ": permission denied"},
      {EROFS, ": the file system is read-only"},
      {ENOSPC, ": the disk is full"},
      {EISDIR, ": it is a directory"},
      {ELOOP, ": it is a symbolic link"},
      {ENAMETOOLONG, ": its name is too long"}};
  for (const auto& [number, text] : kErrnoTexts) {
    if (number == error_number) return text;
  }
  return std::nullopt;
}

}  // namespace

bool MemoryQuota::Initialize(const settings::Settings& settings) {
  settings_ = settings;
  mutex_ = support::MapProcessLocal<support::Mutex>();
  return mutex_ != nullptr;
}

DeviceLimit MemoryQuota::GetDeviceLimit(size_t gpu_index, uint64_t pci_address) {
  const support::Lock lock(*mutex_);
  if (!std::exchange(reported_invalid_settings_, true)) settings_.ReportInvalidValues();
  const char* text = settings_.FindMemoryLimit(gpu_index);
  const std::optional<Bytes> limit = text != nullptr ? settings::ParseSize(text) : std::nullopt;
  if (!settings_.AreNonMemorySettingsValid()) return {.is_limited = true, .limit = limit};
  if (!limit) return {.is_limited = text != nullptr};
  const std::optional<ledger::AccountId> account = OpenAccount(pci_address);
  if (account) limits_[static_cast<size_t>(*account)] = *limit;
  return {.is_limited = true, .limit = limit, .account = account};
}

std::optional<ledger::AccountId> MemoryQuota::OpenAccount(uint64_t pci_address) {
  if (!ledger_opened_) {
    const ledger::LedgerError error = ledger_.Open(settings_.ledger_path());
    ledger_opened_ = !error;
    if (error) {
      ReportLedgerError(error);
    } else if (std::string_view(ledger_.path()) != settings_.ledger_path()) {
      PrintError({settings_.ledger_path(), " is damaged or is not a ledger of this version; using ",
                  ledger_.path()});
    }
  }
  if (!*ledger_opened_) return std::nullopt;
  const std::optional<ledger::AccountId> account = ledger_.GetOrCreateAccount(pci_address + 1);
  if (!account) ReportLedgerError({"has no free account for another GPU"});
  return account;
}

hsa::Status MemoryQuota::TryCharge(const DeviceLimit& device_limit, Bytes size, Charge& charge) {
  if (!device_limit.limit || !device_limit.account) return hsa::Status::kOutOfResources;
  if (size > *device_limit.limit) return hsa::Status::kInvalidAllocation;
  return TryChargeAccount(*device_limit.account, size, *device_limit.limit, charge)
             ? hsa::Status::kSuccess
             : hsa::Status::kOutOfResources;
}

bool MemoryQuota::TryChargeReserve(const DeviceLimit& device_limit, Bytes size, Charge& charge) {
  if (TryChargeAccount(*device_limit.account, size, *device_limit.limit + kRuntimeReserve, charge))
    return true;
  if (!reported_ledger_error_ && !reported_reserve_exhausted_.exchange(true)) {
    const support::FixedString message("the memory limit and the additional ",
                                       kRuntimeReserve.whole_mib(),
                                       " MiB reserved for HIP are exhausted");
    PrintError({message.c_str(), "; HIP may crash as on a full GPU"});
  }
  return false;
}

bool MemoryQuota::TryChargeAccount(ledger::AccountId account, Bytes size, Bytes limit,
                                   Charge& charge) {
  const ledger::ChargeResult result = ledger_.Charge(account, size, limit);
  if (result.error) ReportLedgerError(result.error);
  if (result.is_granted) charge = {.account = account, .pages = ledger::ToPages(size)};
  return result.is_granted;
}

Bytes MemoryQuota::GetAvailableBytes(const DeviceLimit& device_limit, Bytes actual) {
  if (!device_limit.limit || !device_limit.account) return Bytes(0);
  const Bytes used = ledger_.GetUsedBytes(*device_limit.account);
  if (const ledger::LedgerError error = ledger_.CheckIntegrity()) {
    ReportLedgerError(error);
    return Bytes(0);
  }
  return std::min(actual, *device_limit.limit - std::min(*device_limit.limit, used));
}

bool MemoryQuota::RecordExport(Charge& charge, uint64_t key) {
  ledger::LedgerError error;
  if (charge.shared_block_number != 0) {
    error = ledger_.AddBlockAlias(key, charge.shared_block_number - 1);
  } else if (const auto result = ledger_.ExportBlock(key, charge.account, charge.pages);
             result.block_index) {
    charge.shared_block_number = static_cast<uint16_t>(*result.block_index + 1);
  } else {
    error = result.error;
  }
  if (error && !reported_export_error_.exchange(true))
    PrintLedgerError(error, "; the export is refused");
  return !error;
}

std::optional<SharedBlockReference> MemoryQuota::AcquireReference(uint64_t key) {
  const support::Lock lock(*mutex_);
  const auto block = ledger_opened_.value_or(false) ? ledger_.FindBlock(key) : std::nullopt;
  if (!block) {
    ledger_.import_locks().Lock(key);
    return SharedBlockReference{.external_key = key};
  }
  const Bytes limit = limits_[static_cast<size_t>(block->account) % support::kMaxGpus];
  const ledger::ChargeResult result = ledger_.RetainBlock(*block, limit);
  if (result.error) ReportLedgerError(result.error);
  if (!result.is_granted) return std::nullopt;
  return SharedBlockReference{
      .charge = Charge{block->account, static_cast<uint16_t>(block->index + 1), block->pages}};
}

void MemoryQuota::ReleaseReference(const SharedBlockReference& reference) {
  if (reference.charge) return Uncharge(*reference.charge);
  ledger_.import_locks().Unlock(reference.external_key);
}

void MemoryQuota::ReportLedgerError(const ledger::LedgerError& error) {
  if (!reported_ledger_error_.exchange(true))
    PrintLedgerError(error, "; GPU memory will be refused");
}

void MemoryQuota::PrintLedgerError(const ledger::LedgerError& error, std::string_view consequence) {
  const support::FixedString number(": errno ", error.error_number);
  PrintError({"the ledger ", ledger_.path(), " ", error.message,
              GetErrnoText(error.error_number).value_or(number.c_str()), consequence});
}

}  // namespace quotarig::hooks
