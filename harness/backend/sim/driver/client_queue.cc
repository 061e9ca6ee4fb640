#include "harness/backend/sim/driver/client_queue.h"

#include <algorithm>
#include <utility>

namespace quotarig::driver {
namespace {

using channel::CommandKind;
using channel::TransferKind;

sim::Queue::Options MakeQueueOptions(const Client& client, channel::QueueKind kind,
                                     uint32_t queue_id) {
  const ClientContext& context = client.context();
  return {.process = client.host_pid(),
          .uses_hardware_slot = kind == channel::QueueKind::kCompute,
          .random = Random(Random(context.driver->seed, context.process).Next(), queue_id)};
}

}  // namespace

ClientQueue::ClientQueue(Client& client, GpuDevice& gpu_device, channel::QueueKind kind,
                         uint32_t queue_id)
    : client_(client),
      gpu_device_(gpu_device),
      queue_id_(queue_id),
      usage_(client.context().driver->usage.GetProcessUsage(client.context().process,
                                                            gpu_device.id())),
      commands_done_(client.shared_state().commands_done[queue_id]),
      queue_(gpu_device.gpu(), *this, MakeQueueOptions(client, kind, queue_id)) {}

ClientQueue::~ClientQueue() {
  if (!pending_.empty()) {
    RecordActivity(pending_.front(), std::max(pending_.front().submitted, last_command_end_));
  }
  client_.RemoveWatcher(*this);
}

inline void ClientQueue::RecordActivity(const PendingCommand& command, Instant start) {
  if (command.kind == CommandKind::kBarrier) return;
  last_command_end_ = gpu_device_.gpu().engine().now();
  usage_.trace.activity.AddCommand(command.submitted, start, last_command_end_);
}

void ClientQueue::SetPriority(channel::Priority priority) {
  queue_.SetPriority(priority == channel::Priority::kLow    ? sim::Priority::kLow
                     : priority == channel::Priority::kHigh ? sim::Priority::kHigh
                                                            : sim::Priority::kNormal);
}

// Copies over a link use an SDMA engine. Copies within a package, and fills, run as blit kernels.
sim::Command ClientQueue::MakeTransferCommand(Instant time, const channel::Transfer& transfer) {
  const sim::DeviceProfile& profile = gpu_device_.gpu().profile();
  sim::Package& package = gpu_device_.gpu().package();
  const auto compute_transfer_time = [&](double bytes_per_s) {
    return sim::RoundToDuration(static_cast<double>(profile.transfer_latency.count()) +
                                static_cast<double>(transfer.size.count()) / bytes_per_s * 1e9);
  };
  const auto make_link_copy = [&](sim::Link& link, double bytes_per_s) {
    return sim::Command{time, sim::Copy{&link, compute_transfer_time(bytes_per_s)}};
  };
  const auto make_blit_kernel = [&](int passes) {
    const double rate =
        profile.memory_bytes_per_s * sim::ComputeBandwidthFraction(profile, profile.cu_count);
    return sim::Command{time, sim::Kernel{compute_transfer_time(rate / passes), 1}};
  };
  switch (transfer.kind) {
    case TransferKind::kHostToDevice:
      return make_link_copy(package.from_host(), profile.host_link_bytes_per_s);
    case TransferKind::kDeviceToHost:
      return make_link_copy(package.to_host(), profile.host_link_bytes_per_s);
    case TransferKind::kPeer: {
      GpuDevice& peer = client_.GetDevice(transfer.peer);
      if (&peer.gpu().package() == &package) return make_blit_kernel(2);
      const bool has_xgmi =
          (gpu_device_.description().xgmi_peer_mask >> peer.description().node_index & 1) != 0;
      return has_xgmi ? make_link_copy(package.GetPeerLink(peer.gpu().package()),
                                       profile.peer_link_bytes_per_s)
                      : make_link_copy(package.to_host(), profile.host_link_bytes_per_s);
    }
    case TransferKind::kWithinDevice:  // each byte is read and written
      return make_blit_kernel(2);
    case TransferKind::kFill:
      return make_blit_kernel(1);
  }
  throw ProtocolError("invalid transfer route " + std::to_string(static_cast<int>(transfer.kind)));
}

void ClientQueue::Push(const channel::AsyncCommand& posted_command) {
  client_.GetSignal(posted_command.completion);
  if (posted_command.kind == CommandKind::kKernel) {
    PushKernel(posted_command);
  } else if (posted_command.kind == CommandKind::kBarrier) {
    client_.ValidateDependencies(posted_command.dependencies);
    barriers_.Append() = posted_command.dependencies;
    queue_.Push({posted_command.time, sim::Barrier{}});
    pending_.Append() = {posted_command.kind, posted_command.completion};
  } else if (posted_command.kind == CommandKind::kTransfer) {
    client_.GetSignal(posted_command.transfer.transfer_done);
    queue_.Push(MakeTransferCommand(posted_command.time, posted_command.transfer));
    pending_.Append() = {posted_command.kind,
                         posted_command.completion,
                         posted_command.transfer.transfer_done,
                         0,
                         {},
                         posted_command.time};
  } else {
    throw ProtocolError("invalid command kind " +
                        std::to_string(static_cast<int>(posted_command.kind)));
  }
  if (client_.HasFault(gpu_device_)) return AbortCommands();
  if (posted_command.kind == CommandKind::kKernel) TriggerHang();
}

inline void ClientQueue::PushKernel(const channel::AsyncCommand& posted_command) {
  KernelCatalog& catalog = client_.context().driver->catalog;
  if (!catalog.IsRegistered(posted_command.launch))
    throw ProtocolError("launch of an unregistered kernel id");
  sim::Command command{posted_command.time};
  auto& kernel = std::get<sim::Kernel>(command.work);
  catalog.DescribeLaunch(posted_command.launch, gpu_device_.gpu().profile(), kernel);
  pending_.Append() = {posted_command.kind, posted_command.completion,
                       channel::kNoSignal,  posted_command.launch.kernel,
                       kernel.time,         posted_command.time};
  queue_.Push(command);
}

void ClientQueue::AbortCommands() {
  queue_.Clear();
  client_.RemoveWatcher(*this);
  while (!pending_.empty()) CompleteCommand(gpu_device_.gpu().engine().now());
}

void ClientQueue::TriggerHang() {
  const ClientContext& context = client_.context();
  ArmedFaults& armed_faults = context.driver->armed_faults;
  if (armed_faults.HasArmedHang(context.process) && queue_.HangKernel())
    armed_faults.MarkHangTriggered(context.process);
}

bool ClientQueue::IsBarrierSatisfied() { return client_.CheckOrWatch(barriers_.front(), *this); }

void ClientQueue::OnCommandCompleted(Instant start) {
  if (pending_.front().kind == CommandKind::kKernel) {
    const ClientContext& context = client_.context();
    context.driver->usage.RecordKernel(
        usage_, {context.process, gpu_device_.id(), start, context.driver->engine.now(),
                 pending_.front().gpu_time, pending_.front().kernel, queue_id_});
    if (!std::exchange(cus_are_counted_, true))
      usage_.gpu_usage.cus = usage_.gpu_usage.cus | queue_.cus();
  }
  CompleteCommand(start);
}

void ClientQueue::CompleteCommand(Instant start) {
  const PendingCommand completed = pending_.front();
  pending_.PopFront();
  RecordActivity(completed, start);
  if (completed.kind == CommandKind::kBarrier) {
    barriers_.PopFront();
  } else if (completed.kind == CommandKind::kTransfer) {
    const int64_t sequence_number = client_.CountTransfer();
    if (completed.transfer_done != channel::kNoSignal)
      client_.GetSignal(completed.transfer_done).value = sequence_number;
    client_.shared_state().transfers_done = sequence_number;
    client_.NotifyWatchers(completed.transfer_done);
  }

  commands_done_.store(++completed_count_, std::memory_order_release);
  if (completed.completion == channel::kNoSignal) return;
  channel::Signal& signal = client_.GetSignal(completed.completion);
  signal.start = queue_.MakeTimestamp(start);
  signal.end = queue_.MakeTimestamp(gpu_device_.gpu().engine().now());
  --signal.value;
  client_.NotifyWatchers(completed.completion);
}

}  // namespace quotarig::driver
