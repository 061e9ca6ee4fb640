// Dispatches one process's packets to one GPU. A thread that rings a doorbell forwards the packets
// that are admitted immediately, and a background thread forwards the rest later. Thread-safe, and
// never destroyed.
#pragma once

#include <atomic>
#include <cstdint>

#include "interposer/limiter/packet_forwarder.h"
#include "interposer/limiter/peer_table.h"
#include "interposer/limiter/shared_file.h"
#include "interposer/support/process_local.h"

namespace quotarig::limiter {

class GpuDispatcher {
 public:
  // Null on failure. Not thread-safe.
  static GpuDispatcher* Create(const GpuLimitConfig& config);

  void AddForwarder(PacketForwarder& forwarder);
  // Charges the work that `forwarder` still has in flight, and removes it.
  void RemoveForwarder(PacketForwarder& forwarder);
  // Call before HSA shuts down. REQUIRES: all forwarders are removed.
  void DiscardSignals();

  // `end` is as for DoorbellTracker::RecordDoorbell.
  void HandleDoorbell(PacketForwarder& forwarder, uint64_t end) {
    const support::Lock lock(mutex_);
    forwarder.doorbell().RecordDoorbell(end);
    if (forwarder.has_pending_packets()) return;  // the background thread will forward them
    forwarder.Forward(context_);
    const bool needs_timeout =
        forwarder.doorbell().has_gap() && forwarder.doorbell().deadline() == kInfiniteTime;
    if (forwarder.has_pending_packets() || needs_timeout) DispatchOnCallerThread();
  }

 private:
  GpuDispatcher(const MappedBandwidth& mapped, int percent, policy::Estimates& estimates,
                SignalPool& signals);

  bool StartThread();
  [[noreturn]] void RunThread();

  // These methods REQUIRE that `mutex_` is held.

  // Charges completed work, updates the controller, forwards packets and publishes this process's
  // state. Returns the time of the next call.
  Instant Dispatch(Instant now);
  void DispatchOnCallerThread();
  void RetireCompleted(Instant now, const policy::Neighbours& peers);
  void UpdateController(Instant now, const policy::Neighbours& peers);
  bool ForwardAll();
  void PublishState(Instant now, Instant next_dispatch_time, const policy::Neighbours& peers);

  support::Mutex mutex_;
  HsaClock clock_;
  uint64_t container_id_;
  policy::Governor controller_;
  ForwardContext context_;
  PacketForwarder* forwarders_ = nullptr;
  Instant last_dispatch_time_;
  policy::Seat published_slot_;

  Instant wake_time_ = kInfiniteTime;
  bool waits_on_peer_table_ = false;
  std::atomic<uint32_t> private_futex_ = 0;  // waited on unless waits_on_peer_table_

  PeerTable peer_table_;
};

}  // namespace quotarig::limiter
