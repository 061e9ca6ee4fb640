// The driver's side of one process's GPU channel.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "fakes/channel/protocol.h"
#include "harness/backend/sim/driver/driver.h"
#include "harness/backend/sim/driver/gpu_device.h"
#include "harness/support/os/file.h"

namespace quotarig::driver {

// The process sent data that the fakes never produce, so it has corrupted their memory.
class ProtocolError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A client's identity and permitted GPUs. The pointees must outlive the client.
struct ClientContext {
  Driver* driver;
  run_log::ProcessId process;
  std::vector<GpuDevice*> gpu_devices;  // in KFD node order
  channel::NodeDescription node;
  int container = 0;  // unique in the run
};

// An observer of a client's signals.
class SignalWatcher {
 public:
  virtual void OnSignalChanged() = 0;  // must not call the client

 protected:
  ~SignalWatcher() = default;
};

class ClientQueue;

// Owns the process's buffers and queues, as KFD's per-process state does.
class Client {
 public:
  // Maps the channel::SharedState that process `pid` passes in a kAttach request. Returns nullptr,
  // with the reason in the request's response, if the version or size is wrong or no GPU is
  // present.
  static std::unique_ptr<Client> Attach(ClientContext context, int pid, channel::Request& request);
  Client(ClientContext context, os::Mapping mapping);
  ~Client();

  channel::SharedState& shared_state() const {
    return *static_cast<channel::SharedState*>(mapping_.data());
  }
  const ClientContext& context() const { return context_; }
  uint32_t host_pid() const { return host_pid_; }

  // Executes the commands in the ring and returns true if there were any. Throws ProtocolError.
  bool DrainCommandRing();

  // Handles every kind of request except kAttach and kWait. Throws ProtocolError.
  channel::Response HandleRequest(const channel::Request& request);

  // Returns true if `condition` holds. Otherwise registers `watcher` for the next change of one of
  // its signals, until RemoveWatcher. Throws ProtocolError.
  bool CheckOrWatch(const channel::Dependencies& condition, SignalWatcher& watcher);
  void RemoveWatcher(SignalWatcher& watcher);
  void NotifyWatchers(channel::SignalId signal);
  void IncrementWakeupSignal();

  // Throws ProtocolError if `signal` is out of range.
  channel::Signal& GetSignal(channel::SignalId signal) const;
  void ValidateDependencies(const channel::Dependencies& condition) const;

  int64_t CountTransfer() { return ++transfers_done_; }

  // Throws ProtocolError if `index` is out of range.
  GpuDevice& GetDevice(uint32_t index) const;
  bool HasFault(const GpuDevice& gpu_device) const;

  // Publishes the fault of `gpu_device` and aborts this client's queues on it. Only the first fault
  // per device has an effect.
  void DeliverFault(const GpuDevice& gpu_device);
  // Applies the `fail` and `hang` events that are armed for this process.
  void ApplyArmedFaults();
  // Returns nullopt if the client has neither memory nor a queue on `gpu_device`.
  std::optional<channel::ProcessMetrics> ReadProcessUsage(const GpuDevice& gpu_device) const;

 private:
  struct BufferReference {
    std::shared_ptr<BufferObject> buffer;
    bool is_imported;
  };
  struct SignalWatch {
    channel::SignalId signal;
    SignalWatcher* watcher;
  };

  uint32_t GetDeviceIndex(const GpuDevice& gpu_device) const;  // the device count if not found
  ClientQueue& GetQueue(uint64_t queue_id) const;
  channel::Response AllocateBuffer(uint32_t gpu, Bytes size);
  channel::Response FreeBuffer(uint64_t handle);
  channel::Response ImportBuffer(uint64_t export_handle);
  channel::Response CreateQueue(uint32_t gpu, channel::QueueKind kind);

  const ClientContext context_;
  const os::Mapping mapping_;
  const uint32_t host_pid_;
  uint64_t faulted_device_mask_ = 0;  // bit i is device index i
  std::vector<std::string_view> failing_functions_;
  uint64_t ring_read_index_ = 0;
  int64_t transfers_done_ = 0;
  uint64_t last_buffer_handle_ = 0;
  std::map<uint64_t, BufferReference> buffers_;
  std::vector<SignalWatch> watches_;
  std::vector<std::unique_ptr<ClientQueue>> queues_;
};

}  // namespace quotarig::driver
