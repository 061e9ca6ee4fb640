#include "fakes/hsa/core/runtime.h"

#include <set>

#include "fakes/common/mutex.h"
#include "fakes/hsa/core/faults.h"
#include "fakes/hsa/core/handlers.h"
#include "fakes/hsa/memory/memory.h"
#include "fakes/hsa/memory/virtual_memory.h"
#include "fakes/hsa/queue/queues.h"

namespace quotarig::fake_hsa {
namespace {

constinit std::atomic<int> init_count = 0;

void ReportOnce(channel::RequestKind kind, const char* text) {
  struct ReportedMessages {
    std::set<std::string> texts;
  };
  if (channel::Attach() == nullptr) return;
  ReportedMessages& reported = fakes::GetPerProcess<ReportedMessages>();
  {
    const std::lock_guard lock(fakes::GetTableMutex());
    if (!reported.texts.insert(text).second) return;
  }
  channel::SendRequest(kind, text);
}

}  // namespace

bool IsInitialized() { return init_count > 0; }

Status CheckApiEntry(const char* function) {
  if (!IsInitialized()) return Status::kNotInitialized;
  // A forked child cannot attach if all of its GPUs have become unavailable.
  if (channel::Attach() == nullptr) return Status::kOutOfResources;
  return static_cast<Status>(quotarig_injected_status(function));
}

channel::Response SendRequest(const channel::Request& request) {
  GetSharedState();
  return channel::SendRequest(request);
}

void ChargeHostCost(Duration channel::HostCosts::*cost) {
  channel::AdvanceClock(GetSharedState().costs.*cost);
}

RocmVersion GetRocmVersion() {
  const RocmVersion configured = GetSharedState().node.rocm;
  return configured.major == 0 ? RocmVersion{6, 3} : configured;
}

uint64_t ToTicks(Instant time) {
  return (time - kStartTime).count() + GetSharedState().monotonic_origin_ns;
}

void ReportWarning(const std::string& text) { quotarig_report_warning(text.c_str()); }

// ROCr has no status that means "not supported".
Status ReportUnsupported(const char* function) {
  quotarig_report_unsupported(function);
  return Status::kError;
}

Status ReportUnknownAttribute(std::string_view function, uint32_t attribute) {
  const std::string feature = std::string(function) + " attribute " + std::to_string(attribute);
  quotarig_report_unsupported(feature.c_str());
  return Status::kInvalidArgument;
}

Status WriteString(void* out, std::string_view text, size_t size) {
  std::memset(out, 0, size);
  text.copy(static_cast<char*>(out), size - 1);
  return Status::kSuccess;
}

extern "C" {

void quotarig_report_unsupported(const char* feature) {
  ReportOnce(channel::RequestKind::kReportUnsupported, feature);
}

void quotarig_report_warning(const char* text) {
  ReportOnce(channel::RequestKind::kReportWarning, text);
}

void quotarig_rocm_version(uint32_t* major, uint32_t* minor) {
  const channel::SharedState* state = channel::Attach();
  const RocmVersion version = state == nullptr ? RocmVersion() : state->node.rocm;
  *major = version.major;
  *minor = version.minor;
}

bool quotarig_threads_take_turns() { return fakes::is_serialized; }

int quotarig_injected_status(const char* function) {
  channel::SharedState* state = channel::Attach();
  if (state == nullptr) return 0;
  channel::RecordApiCall(*state);
  return state->failing_function_count == 0 ? 0 : channel::GetInjectedStatus(function);
}

Status hsa_init() {
  struct InitLock {
    std::mutex mutex;
  };
  const channel::SharedState* state = channel::Attach();
  if (state == nullptr) return Status::kOutOfResources;
  if (const int status = channel::GetInjectedStatus(__func__)) return static_cast<Status>(status);
  const std::lock_guard lock(fakes::GetPerProcess<InitLock>().mutex);
  if (init_count == 0 && !DiscoverAgents(*state)) return Status::kError;
  if (init_count++ == 0) ChargeHostCost(&channel::HostCosts::init);
  return Status::kSuccess;
}

Status hsa_shut_down() {
  QUOTARIG_ENTER();
  int previous_count = init_count;
  do {
    if (previous_count == 0) return Status::kNotInitialized;
  } while (!init_count.compare_exchange_weak(previous_count, previous_count - 1));
  if (previous_count == 1) {
    RemoveAllHandlers();
    ClearSystemEventHandlers();
    DestroyAllQueues();
    FreeAllVirtualMemory();
    FreeAllBlocks();
  }
  return Status::kSuccess;
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
