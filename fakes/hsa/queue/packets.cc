#include "fakes/hsa/queue/packets.h"

#include <algorithm>
#include <bit>

#include "fakes/hsa/core/handlers.h"
#include "fakes/hsa/core/signals.h"
#include "fakes/hsa/memory/memory.h"
#include "fakes/hsa/memory/transfers.h"
#include "fakes/hsa/queue/blits.h"
#include "fakes/hsa/queue/probe.h"

namespace quotarig::fake_hsa {
namespace {

using channel::CommandKind;

[[gnu::cold]] Status RejectPacket(const char* reason) {
  ReportWarning(std::string("a queue stopped at an invalid AQL packet: ") + reason);
  return Status::kInvalidPacketFormat;
}

// The null signal is valid.
bool IsValidSignal(hsa::Signal signal) {
  return signal.handle == 0 || GetSignalId(signal) != channel::kNoSignal;
}

Status SubmitKernel(const DeviceQueue& queue, const hsa::DispatchPacket& packet,
                    LoadedKernel& kernel) {
  uint64_t workgroups = 1;
  for (int i = 0; i < std::max(packet.setup & 3, 1); ++i) {
    const uint32_t size = packet.workgroup_size[i];
    if (size == 0 || packet.grid_size[i] == 0)
      return RejectPacket("grid_size or workgroup_size is 0");
    // Most sizes are powers of two, and a division is slow.
    const uint32_t last = packet.grid_size[i] - 1;
    const uint64_t dimension_workgroups =
        uint64_t{(size & (size - 1)) == 0 ? last >> std::countr_zero(size) : last / size} + 1;
    if (__builtin_mul_overflow(workgroups, dimension_workgroups, &workgroups))
      workgroups = UINT64_MAX;
  }
  const uint32_t kernel_id = kernel.GetKernelId();
  ChargeHostCost(&channel::HostCosts::submit);
  channel::SendKernel(
      queue.queue_id, GetSignalId(packet.completion_signal),
      {kernel_id, workgroups, kernel.ReadArguments<uint64_t>(packet.kernarg_address)},
      packet.kernarg_address);
  return Status::kSuccess;
}

Status SubmitWait(const DeviceQueue& queue, const channel::Dependencies& dependencies,
                  hsa::Signal completion) {
  for (uint32_t i = 0; i < dependencies.count; ++i) {
    if (dependencies.conditions[i].signal == channel::kNoSignal)
      return RejectPacket("a dependency is an unknown signal");
  }
  ChargeHostCost(&channel::HostCosts::submit_barrier);
  channel::SendCommand({.kind = CommandKind::kBarrier,
                        .queue = queue.queue_id,
                        .completion = GetSignalId(completion),
                        .dependencies = dependencies});
  return Status::kSuccess;
}

// The device cannot read the process's memory, so the handler thread polls the word and releases a
// barrier.
Status SubmitMemoryWait(const DeviceQueue& queue, uint64_t index, const MemoryWait& wait,
                        hsa::Signal completion) {
  const channel::SignalId barrier_signal = AllocateSignal(1);
  if (barrier_signal == channel::kNoSignal) return Status::kOutOfResources;
  const auto get_completed_count = [=] {
    return GetSharedState().commands_done[queue.queue_id].load();
  };
  const bool in_block = FindBlock(wait.address).has_value();
  const auto is_ready = [=] {
    if (get_completed_count() != index) return get_completed_count() > index;
    if (GetSharedState().signals[barrier_signal].value == 0) return false;
    ApplyCompletedTransfers();
    return (in_block && !FindBlock(wait.address)) || wait.IsSatisfied();
  };
  // Runs twice: first to release the barrier, then to free its signal once the queue has passed it.
  const auto run = [=] {
    if (get_completed_count() > index) {
      FreeSignal(barrier_signal);
      return false;
    }
    GetSharedState().signals[barrier_signal].value = 0;
    channel::NotifySignalChanged(barrier_signal);
    return true;
  };
  const Status status = AddHandler({.is_ready = is_ready, .run = run, .needs_polling = true});
  return status == Status::kSuccess
             ? SubmitWait(queue, MakeZeroDependency(barrier_signal), completion)
             : status;
}

[[gnu::noinline]] Status SubmitBlit(const DeviceQueue& queue, uint64_t index,
                                    const hsa::DispatchPacket& packet, const LoadedKernel& kernel) {
  const Blit blit = DecodeBlit(kernel, packet.kernarg_address);
  if (const TransferDescriptor* transfer = std::get_if<TransferDescriptor>(&blit)) {
    if (!IsInBounds(*transfer))
      return RejectPacket("a copy or fill is out of the bounds of its allocation");
    SubmitTransfer(queue, *transfer, GetSignalId(packet.completion_signal));
    return Status::kSuccess;
  }
  if (const MemoryWait* wait = std::get_if<MemoryWait>(&blit)) {
    if (wait->address == nullptr) return RejectPacket("the address of a stream wait is null");
    return SubmitMemoryWait(queue, index, *wait, packet.completion_signal);
  }
  return SubmitWait(queue, {}, packet.completion_signal);
}

Status SubmitDispatch(const DeviceQueue& queue, uint64_t index, const hsa::DispatchPacket& packet) {
  LoadedKernel* const kernel = FindKernel(packet.kernel_object);
  if (kernel == nullptr) return RejectPacket("kernel_object is not a loaded kernel");
  if (!kernel->is_ordinary) {
    if (IsBlit(*kernel)) return SubmitBlit(queue, index, packet, *kernel);
    if (!channel::ExecutesKernelCode() &&
        !EmulateProbeKernel(queue, *kernel, packet.kernarg_address)) {
      return RejectPacket("the output buffer of the probe kernel is invalid or too small");
    }
  }
  return SubmitKernel(queue, packet, *kernel);
}

Status SubmitBarrier(const DeviceQueue& queue, const hsa::BarrierPacket& packet, bool wait_any) {
  channel::Dependencies dependencies{.wait_any = wait_any};
  for (hsa::Signal signal : packet.dep_signal) {
    if (signal.handle != 0) dependencies.conditions[dependencies.count++] = {GetSignalId(signal)};
  }
  return SubmitWait(queue, dependencies, packet.completion_signal);
}

Status SubmitBarrierValue(const DeviceQueue& queue, const hsa::BarrierValuePacket& packet) {
  if (packet.cond > hsa::Condition::kGte)
    return RejectPacket("cond is not an hsa_signal_condition_t value");
  channel::Dependencies dependencies{};
  if (packet.signal.handle != 0) {
    dependencies.conditions[dependencies.count++] =
        MakeCondition(GetSignalId(packet.signal), packet.cond, packet.value);
    dependencies.conditions[0].mask = packet.mask;
  }
  return SubmitWait(queue, dependencies, packet.completion_signal);
}

}  // namespace

Status SubmitPacket(const DeviceQueue& queue, uint64_t index, const Packet& packet) {
  if (!IsValidSignal(packet.completion_signal))
    return RejectPacket("completion_signal is an unknown signal");
  const auto type = static_cast<hsa::PacketType>(packet.header & 0xff);
  if (type == hsa::PacketType::kKernelDispatch) return SubmitDispatch(queue, index, packet);
  const auto barrier = std::bit_cast<hsa::BarrierPacket>(packet);
  if (type == hsa::PacketType::kBarrierAnd || type == hsa::PacketType::kBarrierOr) {
    return SubmitBarrier(queue, barrier, type == hsa::PacketType::kBarrierOr);
  }
  const auto vendor = std::bit_cast<hsa::BarrierValuePacket>(packet);
  if (type == hsa::PacketType::kVendorSpecific && vendor.format == vendor.kFormat) {
    return SubmitBarrierValue(queue, vendor);
  }
  quotarig_report_unsupported("an AQL packet that is neither a kernel dispatch nor a barrier");
  return Status::kInvalidPacketFormat;
}

}  // namespace quotarig::fake_hsa
