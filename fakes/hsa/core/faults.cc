#include "fakes/hsa/core/faults.h"

#include <algorithm>
#include <bitset>

#include "fakes/hsa/agent/topology.h"
#include "fakes/hsa/core/handlers.h"

namespace quotarig::fake_hsa {
namespace {

struct FaultListeners {
  std::mutex mutex;
  std::vector<std::pair<hsa::SystemEventHandler, void*>> handlers;
  std::bitset<channel::kMaxGpus> notified;  // accessed only by the handler thread
  std::atomic<bool> fault_detected = false;
};

void WarnUnhandledFault() {
  ReportWarning(
      "a GPU had a fault that no HSA system event handler accepted: ROCr would abort the process");
}

hsa::SystemEvent MakeSystemEvent(const Agent& gpu) {
  using hsa::HardwareException;
  using hsa::MemoryFault;
  if (gpu.fault() == GpuFault::kUncorrectableEcc) {
    return {.event_type = hsa::SystemEventType::kMemoryFault,
            .memory_fault = {gpu.handle(), 0, MemoryFault::kDramEcc | MemoryFault::kImprecise}};
  }
  return {
      .event_type = hsa::SystemEventType::kHardwareException,
      .hw_exception = {gpu.handle(), HardwareException::kOtherReset, HardwareException::kGpuHang}};
}

const Agent* FindUnreportedFault(const FaultListeners& listeners) {
  const auto found = std::ranges::find_if(GetAgents(), [&](const Agent& agent) {
    return agent.has_fault() && !listeners.notified[agent.gpu.node_index];
  });
  return found == GetAgents().end() ? nullptr : &*found;
}

void NotifyListeners(FaultListeners& listeners, const Agent& gpu) {
  listeners.notified[gpu.gpu.node_index] = true;
  std::unique_lock lock(listeners.mutex);
  const auto handlers = listeners.handlers;
  lock.unlock();
  const hsa::SystemEvent event = MakeSystemEvent(gpu);
  bool accepted = false;
  for (const auto& [handler, data] : handlers)
    accepted |= handler(&event, data) == Status::kSuccess;
  if (!accepted) WarnUnhandledFault();
}

}  // namespace

void CheckUnhandledFaults() {
  if (GetSharedState().any_fault == 0) return;
  FaultListeners& listeners = fakes::GetPerProcess<FaultListeners>();
  if (listeners.fault_detected || std::ranges::none_of(GetAgents(), &Agent::has_fault)) return;
  listeners.fault_detected = true;
  const std::lock_guard lock(listeners.mutex);
  if (listeners.handlers.empty()) WarnUnhandledFault();
}

void ClearSystemEventHandlers() {
  FaultListeners& listeners = fakes::GetPerProcess<FaultListeners>();
  const std::lock_guard lock(listeners.mutex);
  listeners.handlers.clear();
}

extern "C" {

GpuFault quotarig_gpu_fault(hsa::Agent gpu) {
  const channel::SharedState* state = channel::Attach();
  const bool forked = fakes::GetForkGeneration() != 0;
  if (!forked && (state == nullptr || state->any_fault == 0)) return GpuFault::kNone;
  for (const Agent& agent : GetAgents()) {
    if (agent.has_fault() && (gpu.handle == 0 || gpu == agent.handle())) {
      return agent.fault();
    }
  }
  return GpuFault::kNone;
}

Status hsa_amd_register_system_event_handler(hsa::SystemEventHandler handler, void* data) {
  QUOTARIG_ENTER();
  if (handler == nullptr) return Status::kInvalidArgument;
  FaultListeners& listeners = fakes::GetPerProcess<FaultListeners>();
  const std::lock_guard lock(listeners.mutex);
  if (listeners.handlers.empty()) {
    const Status status =
        AddHandler({.is_ready = [&] { return FindUnreportedFault(listeners) != nullptr; },
                    .run =
                        [&] {
                          NotifyListeners(listeners, *FindUnreportedFault(listeners));
                          return true;
                        }});
    if (status != Status::kSuccess) return status;
  }
  listeners.handlers.emplace_back(handler, data);
  return Status::kSuccess;
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
