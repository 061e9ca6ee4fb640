#include "fakes/hsa/memory/transfers.h"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>
#include <utility>

#include "fakes/hsa/core/faults.h"
#include "fakes/hsa/core/signals.h"
#include "fakes/hsa/memory/memory.h"
#include "fakes/hsa/memory/virtual_memory.h"

namespace quotarig::fake_hsa {
namespace {

using channel::kNoSignal;
using channel::SignalId;
using channel::TransferKind;

struct PendingTransfer {
  TransferDescriptor transfer;
  MappingOwner owner;
  const Agent* gpu;
  SignalId done_signal;
};

struct TransferTracker {
  std::mutex mutex;
  std::atomic<uint64_t> applied_count = 0;  // follows SharedState::transfers_done
  std::map<uint32_t, std::deque<PendingTransfer>> by_queue;
  SparseMemory memory;
};

// Returns the distance from the first byte to the end of the last row, or SIZE_MAX on overflow.
size_t ComputeExtent(const TransferDescriptor& transfer, const Pitches& pitches) {
  if (transfer.empty()) return 0;
  size_t rows = 0;
  size_t slices = 0;
  size_t extent = 0;
  const bool overflows = __builtin_mul_overflow(transfer.rows - 1, pitches.row, &rows) ||
                         __builtin_mul_overflow(transfer.slices - 1, pitches.slice, &slices) ||
                         __builtin_add_overflow(rows, slices, &extent) ||
                         __builtin_add_overflow(extent, transfer.size, &extent);
  return overflows ? SIZE_MAX : extent;
}

bool IsRangeInBounds(const void* start, size_t extent) {
  std::optional<Block> block = FindBlock(start);
  if (!block) return extent <= ~ToAddress(start) && !IsReserved(start);
  while (!block->pages().Contains(start, extent)) {
    const void* end = static_cast<const char*>(block->base) + block->pages().size;
    extent -= ToAddress(end) - ToAddress(start);
    start = end;
    if (block->origin != Origin::kMapping) return false;
    block = FindBlock(start);
    if (!block || block->origin != Origin::kMapping) return false;
  }
  return true;
}

bool Overlaps(const fakes::Range& memory, const void* start, size_t extent) {
  return start != nullptr && extent != 0 &&
         (memory.Contains(start, 1) || ToAddress(memory.base) - ToAddress(start) < extent);
}

channel::Transfer MakeTransferCommand(const Agent& gpu, const TransferDescriptor& transfer,
                                      SignalId done_signal) {
  const auto [from, to] = GetEndpoints(transfer);
  channel::Transfer command{.size = Bytes(transfer.size * transfer.rows * transfer.slices),
                            .transfer_done = done_signal};
  if (transfer.source == nullptr) {
    command.kind = TransferKind::kFill;
  } else if (to == nullptr) {
    command.kind = TransferKind::kDeviceToHost;
  } else if (from == nullptr) {
    command.kind = TransferKind::kHostToDevice;
  } else if (const auto peer = (from == &gpu ? to : from)->device_index(); peer && from != to) {
    command.kind = TransferKind::kPeer;
    command.peer = *peer;
  } else {
    command.kind = TransferKind::kWithinDevice;
  }
  return command;
}

MappingOwner GetMappingOwner(const TransferDescriptor& transfer) {
  return FindBlock(transfer.destination) ? MappingOwner::kRuntime : MappingOwner::kProgram;
}

// Merges contiguous rows, then contiguous slices, so that large transfers take the sparse path.
TransferDescriptor CoalesceRows(TransferDescriptor transfer) {
  for (int i = 0; i < 2; ++i) {
    const bool is_contiguous =
        transfer.destination_pitches.row == transfer.size &&
        (transfer.source == nullptr || transfer.source_pitches.row == transfer.size);
    if (transfer.rows != 1 && !is_contiguous) break;
    transfer.size *= transfer.rows;
    transfer.rows = std::exchange(transfer.slices, 1);
    transfer.destination_pitches.row = transfer.destination_pitches.slice;
    transfer.source_pitches.row = transfer.source_pitches.slice;
  }
  return transfer;
}

void ApplyTransfer(SparseMemory& memory, const TransferDescriptor& original, MappingOwner owner) {
  if (original.empty()) return;
  const TransferDescriptor transfer = CoalesceRows(original);
  for (size_t slice = 0; slice < transfer.slices; ++slice) {
    for (size_t row = 0; row < transfer.rows; ++row) {
      const auto offset = [&](const Pitches& pitches) {
        return slice * pitches.slice + row * pitches.row;
      };
      char* to = static_cast<char*>(transfer.destination) + offset(transfer.destination_pitches);
      if (transfer.source == nullptr) {
        memory.Fill(to, transfer.size, transfer.pattern, owner);
      } else {
        const char* from =
            static_cast<const char*>(transfer.source) + offset(transfer.source_pitches);
        memory.Copy(to, from, transfer.size, owner);
      }
    }
  }
}

// REQUIRES: tracker.mutex is held.
void ApplyTransfersUpTo(TransferTracker& tracker, uint64_t completed_count) {
  const channel::SharedState& state = GetSharedState();
  const int saved_errno = errno;
  while (true) {
    std::deque<PendingTransfer>* first = nullptr;
    uint64_t first_sequence = completed_count + 1;
    for (auto& [queue, pending] : tracker.by_queue) {
      const uint64_t sequence =
          pending.empty() ? 0 : state.signals[pending.front().done_signal].value.load();
      if (sequence == 0 || sequence >= first_sequence) continue;
      first = &pending;
      first_sequence = sequence;
    }
    if (first == nullptr) break;
    const auto [transfer, owner, gpu, done_signal] = first->front();
    first->pop_front();
    FreeSignal(done_signal);
    if (!gpu->has_fault()) ApplyTransfer(tracker.memory, transfer, owner);
  }
  tracker.applied_count = completed_count;
  errno = saved_errno;
}

// If all signal slots are in use, advances time until a completed transfer frees one.
SignalId AllocateTransferSignal() {
  SignalId id = kNoSignal;
  while ((id = AllocateSignal(0)) == kNoSignal) {
    channel::PollDevice(/*is_pending=*/true);
    ApplyCompletedTransfers();
  }
  return id;
}

}  // namespace

bool IsInBounds(const TransferDescriptor& transfer) {
  return transfer.destination != nullptr &&
         IsRangeInBounds(transfer.destination,
                         ComputeExtent(transfer, transfer.destination_pitches)) &&
         (transfer.source == nullptr ||
          IsRangeInBounds(transfer.source, ComputeExtent(transfer, transfer.source_pitches)));
}

Endpoints GetEndpoints(const TransferDescriptor& transfer) {
  const auto get_owner_gpu = [](const void* pointer) {
    const std::optional<Block> block = FindBlock(pointer);
    return block && block->pool->owner->is_gpu() ? block->pool->owner : nullptr;
  };
  return {get_owner_gpu(transfer.source), get_owner_gpu(transfer.destination)};
}

void SubmitTransfer(const DeviceQueue& queue, const TransferDescriptor& transfer,
                    SignalId completion) {
  ChargeHostCost(&channel::HostCosts::submit);
  const PendingTransfer pending{transfer, GetMappingOwner(transfer), queue.gpu,
                                AllocateTransferSignal()};
  TransferTracker& tracker = fakes::GetPerProcess<TransferTracker>();
  {
    const std::lock_guard lock(tracker.mutex);
    tracker.by_queue[queue.queue_id].push_back(pending);
  }
  channel::SendCommand(
      {.kind = channel::CommandKind::kTransfer,
       .queue = queue.queue_id,
       .completion = completion,
       .transfer = MakeTransferCommand(*queue.gpu, transfer, pending.done_signal)});
}

void TransferOnHost(const TransferDescriptor& transfer) {
  const auto transfer_lock = PauseTransfers();
  ApplyTransfer(fakes::GetPerProcess<TransferTracker>().memory, transfer,
                GetMappingOwner(transfer));
}

void ApplyCompletedTransfers() {
  CheckUnhandledFaults();
  if (fakes::GetPerProcess<TransferTracker>().applied_count != GetSharedState().transfers_done)
    PauseTransfers();
}

std::unique_lock<std::mutex> PauseTransfers() {
  TransferTracker& tracker = fakes::GetPerProcess<TransferTracker>();
  std::unique_lock lock(tracker.mutex);
  ApplyTransfersUpTo(tracker, GetSharedState().transfers_done);
  return lock;
}

void DiscardTransfersInRange(const fakes::Range& memory) {
  auto transfer_lock = PauseTransfers();
  bool any_discarded = false;
  for (auto& [queue, queue_transfers] : fakes::GetPerProcess<TransferTracker>().by_queue) {
    for (PendingTransfer& pending : queue_transfers) {
      TransferDescriptor& transfer = pending.transfer;
      if (Overlaps(memory, transfer.destination,
                   ComputeExtent(transfer, transfer.destination_pitches)) ||
          Overlaps(memory, transfer.source, ComputeExtent(transfer, transfer.source_pitches))) {
        transfer.size = 0;
        any_discarded |= !pending.gpu->has_fault();
      }
    }
  }
  transfer_lock.unlock();
  if (any_discarded) ReportWarning("memory was freed while a copy or fill was still using it");
}

void DiscardTransfersOnQueue(uint32_t queue) {
  const auto transfer_lock = PauseTransfers();
  TransferTracker& tracker = fakes::GetPerProcess<TransferTracker>();
  for (const PendingTransfer& pending : tracker.by_queue[queue]) FreeSignal(pending.done_signal);
  tracker.by_queue.erase(queue);
}

}  // namespace quotarig::fake_hsa
