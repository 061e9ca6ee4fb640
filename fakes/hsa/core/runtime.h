// Helpers shared by the fake HSA: access to the device and to the run's report.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/check.h"
#include "fakes/channel/client.h"
#include "fakes/common/hsa_api.h"
#include "fakes/common/tables.h"

namespace quotarig::fake_hsa {

using fakes::ToAddress;
using hsa::Status;

inline constexpr uint64_t kTicksPerSecond = 1'000'000'000;

bool IsInitialized();

// Returns kSuccess if a call to `function` may proceed. Otherwise returns kNotInitialized before
// hsa_init, kOutOfResources without a device, or the status that the scenario injects.
Status CheckApiEntry(const char* function);

// The first statement of each exported function that returns a Status. Exported functions must not
// call each other, because fault injection counts every call.
#define QUOTARIG_ENTER() \
  if (const Status entered = CheckApiEntry(__func__); entered != Status::kSuccess) return entered

// Attaches a forked child on first use, so call it before any other `channel` function. REQUIRES:
// hsa_init has succeeded.
inline channel::SharedState& GetSharedState() {
  channel::SharedState* state = channel::Attach();
  QR_CHECK(state != nullptr);
  return *state;
}

channel::Response SendRequest(const channel::Request& request);
void ChargeHostCost(Duration channel::HostCosts::*cost);

// Returns the node's ROCm version, or 6.3 if the scenario sets none.
RocmVersion GetRocmVersion();

uint64_t ToTicks(Instant time);

void ReportWarning(const std::string& text);

// Reports an unmodelled function or feature, and returns kError.
Status ReportUnsupported(const char* function);

// Reports an `attribute` that `function` does not implement, and returns kInvalidArgument.
Status ReportUnknownAttribute(std::string_view function, uint32_t attribute);

// Writes the result of a get_info call to `out`. Callers specify T explicitly, because the ABI
// fixes it.
template <typename T>
Status WriteValue(void* out, const std::type_identity_t<T>& value) {
  std::memcpy(out, &value, sizeof value);
  return Status::kSuccess;
}

// Writes `text` to a field of `size` bytes, truncated if necessary and padded with NULs.
Status WriteString(void* out, std::string_view text, size_t size);

// Implements an iterate call: passes the address of each of `items` to `visit` as a handle.
template <typename Items, typename Handle>
Status VisitEach(const Items& items, hsa::Visitor<Handle> visit, void* data) {
  if (visit == nullptr) return Status::kInvalidArgument;
  for (const auto& item : items) {
    const Status status = visit({ToAddress(&item)}, data);
    if (status != Status::kSuccess) return status;
  }
  return Status::kSuccess;
}

}  // namespace quotarig::fake_hsa
