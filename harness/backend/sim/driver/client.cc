#include "harness/backend/sim/driver/client.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "harness/backend/host/description.h"
#include "harness/backend/sim/driver/buffer_object.h"
#include "harness/backend/sim/driver/client_queue.h"

namespace quotarig::driver {
namespace {

using channel::RequestKind;
using channel::ResponseStatus;

constexpr channel::Response kSuccessResponse{ResponseStatus::kOk};
constexpr channel::Response kRejectedResponse{ResponseStatus::kRejected};

constexpr size_t kKernelCommandSize =
    offsetof(channel::AsyncCommand, launch) + sizeof(channel::KernelLaunch);

// Above PID_MAX_LIMIT, so these never refer to a real process.
constexpr uint32_t kFirstHostPid = 5'000'000;

std::string GetRequestText(const channel::Request& request) {
  return {request.text, strnlen(request.text, channel::kMaxNameLength)};
}

}  // namespace

std::unique_ptr<Client> Client::Attach(ClientContext context, int pid, channel::Request& request) {
  request.response = {request.version == channel::kProtocolVersion
                          ? ResponseStatus::kRejected
                          : ResponseStatus::kVersionMismatch};
  std::erase_if(context.gpu_devices,
                [](const GpuDevice* gpu_device) { return !gpu_device->is_present(); });
  if (request.version != channel::kProtocolVersion || context.gpu_devices.empty()) return nullptr;

  const std::string path = "/proc/" + std::to_string(pid) + "/fd/" + std::to_string(request.value);
  const os::Fd file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  struct stat status {};
  if (fstat(file.get(), &status) != 0) os::ThrowErrno("open a pod's shared memory at " + path);
  if (status.st_size != sizeof(channel::SharedState)) return nullptr;
  request.response = kSuccessResponse;
  return std::make_unique<Client>(std::move(context),
                                  os::Mapping(file.get(), sizeof(channel::SharedState)));
}

Client::Client(ClientContext context, os::Mapping mapping)
    : context_(std::move(context)),
      mapping_(std::move(mapping)),
      host_pid_(kFirstHostPid + context_.driver->client_count++) {
  QR_CHECK(!context_.gpu_devices.empty() && context_.gpu_devices.size() <= channel::kMaxGpus);
  channel::SharedState& shared = this->shared_state();
  shared.costs = backend::GetHostCosts(context_.gpu_devices.front()->gpu().profile());
  shared.node = context_.node;
  for (GpuDevice* gpu_device : context_.gpu_devices) {
    shared.gpus[GetDeviceIndex(*gpu_device)] = gpu_device->description();
    gpu_device->AddClient(*this);
    if (gpu_device->fault() != GpuFault::kNone) DeliverFault(*gpu_device);
  }
  shared.gpu_count = static_cast<uint32_t>(context_.gpu_devices.size());
  shared.monotonic_origin_ns = context_.driver->monotonic_origin.count();
  shared.now = context_.driver->engine.now();
  context_.driver->clients.emplace(context_.process, this);
  ApplyArmedFaults();
}

Client::~Client() {
  queues_.clear();
  for (const auto& [handle, reference] : buffers_)
    reference.buffer->RemoveHolder(context_.container);
  for (GpuDevice* gpu_device : context_.gpu_devices) gpu_device->RemoveClient(*this);
  auto& clients = context_.driver->clients;
  clients.erase(std::find_if(clients.lower_bound(context_.process), clients.end(),
                             [this](const auto& entry) { return entry.second == this; }));
}

bool Client::DrainCommandRing() {
  channel::SharedState& shared = shared_state();
  const uint64_t write_index = shared.write_index.load(std::memory_order_acquire);
  if (write_index == ring_read_index_) return false;
  if (write_index - ring_read_index_ > channel::kRingSize) {
    throw ProtocolError("command ring overrun: " + std::to_string(write_index - ring_read_index_) +
                        " entries");
  }
  channel::AsyncCommand command{};
  while (ring_read_index_ != write_index) {
    // Copy the slot, so that the process cannot change it after validation. A kernel command uses
    // only the first third.
    const channel::AsyncCommand& slot = shared.ring[ring_read_index_++ % channel::kRingSize];
    std::memcpy(static_cast<void*>(&command), &slot, kKernelCommandSize);
    if (command.kind != channel::CommandKind::kKernel) command = slot;
    if (command.kind == channel::CommandKind::kSignalChanged) {
      NotifyWatchers(command.completion);
    } else {
      GetQueue(command.queue).Push(command);
    }
  }
  shared.read_index.store(write_index, std::memory_order_release);
  return true;
}

channel::Response Client::HandleRequest(const channel::Request& request) {
  Driver& driver = *context_.driver;
  switch (request.kind) {
    case RequestKind::kSyncClock:
      return kSuccessResponse;
    case RequestKind::kAllocate:
      return AllocateBuffer(request.gpu, request.size);
    case RequestKind::kFree:
      return FreeBuffer(request.value);
    case RequestKind::kExportBlock:
      if (!buffers_.contains(request.value)) return kRejectedResponse;
      return {ResponseStatus::kOk, buffers_.at(request.value).buffer->Export()};
    case RequestKind::kImportBlock:
      return ImportBuffer(request.value);
    case RequestKind::kGetFreeMemory:
      return {.status = ResponseStatus::kOk, .size = GetDevice(request.gpu).gpu().free_memory()};
    case RequestKind::kCreateQueue:
      return CreateQueue(request.gpu, static_cast<channel::QueueKind>(request.value));
    case RequestKind::kDestroyQueue:
      GetQueue(request.value);
      queues_[request.value].reset();
      return kSuccessResponse;
    case RequestKind::kSetCuMask:
      GetQueue(request.value).SetMask(request.mask);
      return kSuccessResponse;
    case RequestKind::kSetPriority:
      GetQueue(request.value)
          .SetPriority(
              std::clamp(request.priority, channel::Priority::kLow, channel::Priority::kHigh));
      return kSuccessResponse;
    case RequestKind::kGetInjectedStatus:
      return {ResponseStatus::kOk, static_cast<uint64_t>(driver.armed_faults.CountCall(
                                       context_.process, GetRequestText(request)))};
    case RequestKind::kRegisterKernel:
      return {ResponseStatus::kOk, driver.catalog.InternSymbol(GetRequestText(request))};
    case RequestKind::kReportUnsupported:
      driver.usage.RecordUnsupported(GetRequestText(request));
      return kSuccessResponse;
    case RequestKind::kReportWarning:
      driver.usage.RecordWarning(GetRequestText(request));
      return kSuccessResponse;
    case RequestKind::kAttach:
    case RequestKind::kWait:
      break;
  }
  throw ProtocolError("invalid request kind " + std::to_string(static_cast<int>(request.kind)));
}

channel::Response Client::AllocateBuffer(uint32_t gpu, Bytes size) {
  GpuDevice& gpu_device = GetDevice(gpu);
  if (HasFault(gpu_device)) return kRejectedResponse;
  std::shared_ptr<BufferObject> buffer = BufferObject::Allocate(
      *context_.driver, gpu_device, context_.process, context_.container, size);
  if (!buffer) return kRejectedResponse;
  buffer->AddHolder(context_.container, context_.process);
  buffers_[++last_buffer_handle_] = {std::move(buffer), false};
  return {ResponseStatus::kOk, last_buffer_handle_};
}

channel::Response Client::FreeBuffer(uint64_t handle) {
  const auto found = buffers_.find(handle);
  if (found == buffers_.end()) return kRejectedResponse;
  found->second.buffer->RemoveHolder(context_.container);
  buffers_.erase(found);
  return kSuccessResponse;
}

channel::Response Client::ImportBuffer(uint64_t export_handle) {
  const auto found = context_.driver->exported_buffers.find(export_handle);
  if (found == context_.driver->exported_buffers.end()) return kRejectedResponse;
  const std::shared_ptr<BufferObject> buffer = found->second.lock();
  const uint32_t gpu = GetDeviceIndex(buffer->gpu_device());
  if (gpu == context_.gpu_devices.size()) return kRejectedResponse;
  buffers_[++last_buffer_handle_] = {buffer, true};
  buffer->AddHolder(context_.container, context_.process);
  return {ResponseStatus::kOk, last_buffer_handle_, buffer->size(), gpu};
}

channel::Response Client::CreateQueue(uint32_t gpu, channel::QueueKind kind) {
  GpuDevice& gpu_device = GetDevice(gpu);
  const size_t queue_id = std::find(queues_.begin(), queues_.end(), nullptr) - queues_.begin();
  if (queue_id == channel::kMaxQueues) return kRejectedResponse;
  if (queue_id == queues_.size()) queues_.emplace_back();
  shared_state().commands_done[queue_id] = 0;
  queues_[queue_id] =
      std::make_unique<ClientQueue>(*this, gpu_device, kind, static_cast<uint32_t>(queue_id));
  return {ResponseStatus::kOk, queue_id};
}

void Client::ValidateDependencies(const channel::Dependencies& condition) const {
  if (condition.count > channel::kMaxDependencies) {
    throw ProtocolError("dependency count " + std::to_string(condition.count) + " is out of range");
  }
  for (uint32_t i = 0; i < condition.count; ++i) GetSignal(condition.conditions[i].signal);
}

bool Client::CheckOrWatch(const channel::Dependencies& condition, SignalWatcher& watcher) {
  ValidateDependencies(condition);
  if (condition.AreSatisfied(shared_state().signals)) return true;
  RemoveWatcher(watcher);
  for (uint32_t i = 0; i < condition.count; ++i) {
    watches_.push_back({condition.conditions[i].signal, &watcher});
    GetSignal(condition.conditions[i].signal).has_waiter = 1;
  }
  // In real time, the process may have changed a signal before it could observe `has_waiter`.
  if (!condition.AreSatisfied(shared_state().signals)) return false;
  RemoveWatcher(watcher);
  return true;
}

void Client::RemoveWatcher(SignalWatcher& watcher) {
  std::erase_if(watches_, [&](const SignalWatch& watch) { return watch.watcher == &watcher; });
}

void Client::NotifyWatchers(channel::SignalId signal) {
  GetSignal(signal).has_waiter = 0;
  std::erase_if(watches_, [&](const SignalWatch& watch) {
    if (watch.signal == signal) watch.watcher->OnSignalChanged();
    return watch.signal == signal;
  });
  if (signal != channel::kWakeupSignal && GetSignal(signal).notifies_wakeup != 0)
    IncrementWakeupSignal();
}

void Client::IncrementWakeupSignal() {
  ++GetSignal(channel::kWakeupSignal).value;
  NotifyWatchers(channel::kWakeupSignal);
}

channel::Signal& Client::GetSignal(channel::SignalId signal) const {
  if (signal >= channel::kMaxSignals) throw ProtocolError("signal id is out of range");
  return shared_state().signals[signal];
}

void Client::DeliverFault(const GpuDevice& gpu_device) {
  if (HasFault(gpu_device)) return;
  faulted_device_mask_ |= uint64_t{1} << GetDeviceIndex(gpu_device);
  shared_state().faults[GetDeviceIndex(gpu_device)] = gpu_device.fault();
  shared_state().any_fault = 1;
  IncrementWakeupSignal();
  for (const std::unique_ptr<ClientQueue>& queue : queues_) {
    if (queue && &queue->gpu_device() == &gpu_device) queue->AbortCommands();
  }
}

bool Client::HasFault(const GpuDevice& gpu_device) const {
  return faulted_device_mask_ != 0 && (faulted_device_mask_ >> GetDeviceIndex(gpu_device) & 1) != 0;
}

void Client::ApplyArmedFaults() {
  ArmedFaults& armed_faults = context_.driver->armed_faults;
  for (const std::string_view function : armed_faults.ListFailingFunctions(context_.process)) {
    if (std::ranges::count(failing_functions_, function) > 0) continue;
    QR_CHECK(failing_functions_.size() < channel::kMaxFailingFunctions);
    auto& slot = shared_state().failing_functions[failing_functions_.size()];
    function.copy(slot, sizeof slot - 1);
    failing_functions_.push_back(function);
    shared_state().failing_function_count = static_cast<uint32_t>(failing_functions_.size());
  }
  for (const std::unique_ptr<ClientQueue>& queue : queues_) {
    if (queue) queue->TriggerHang();
  }
}

std::optional<channel::ProcessMetrics> Client::ReadProcessUsage(const GpuDevice& gpu_device) const {
  bool uses_device = false;
  Bytes vram;
  CuMask busy_cus;
  for (const auto& [handle, reference] : buffers_) {
    if (&reference.buffer->gpu_device() != &gpu_device) continue;
    uses_device = true;
    if (!reference.is_imported) vram += reference.buffer->size();
  }
  for (const std::unique_ptr<ClientQueue>& queue : queues_) {
    if (!queue || &queue->gpu_device() != &gpu_device) continue;
    uses_device = true;
    busy_cus = busy_cus | queue->GetBusyCus();
  }
  if (!uses_device) return std::nullopt;
  return channel::ProcessMetrics{host_pid_, static_cast<uint32_t>(busy_cus.count()), vram};
}

GpuDevice& Client::GetDevice(uint32_t index) const {
  if (index >= context_.gpu_devices.size()) {
    throw ProtocolError("GPU index " + std::to_string(index) + " is out of range");
  }
  return *context_.gpu_devices[index];
}

uint32_t Client::GetDeviceIndex(const GpuDevice& gpu_device) const {
  return static_cast<uint32_t>(std::ranges::find(context_.gpu_devices, &gpu_device) -
                               context_.gpu_devices.begin());
}

ClientQueue& Client::GetQueue(uint64_t queue_id) const {
  if (queue_id >= queues_.size() || !queues_[queue_id]) {
    throw ProtocolError("queue " + std::to_string(queue_id) + " does not exist");
  }
  return *queues_[queue_id];
}

}  // namespace quotarig::driver
