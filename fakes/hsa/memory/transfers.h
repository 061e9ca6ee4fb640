// Copies and fills. The device models their duration. This process writes the data, in completion
// order, just before the program can first observe their completion.
#pragma once

#include <mutex>

#include "fakes/hsa/memory/sparse_memory.h"
#include "fakes/hsa/queue/queues.h"

namespace quotarig::fake_hsa {

// The byte distances between consecutive rows and between consecutive slices.
struct Pitches {
  size_t row = 0;
  size_t slice = 0;
};

// A copy or fill of `slices` x `rows` x `size` bytes.
struct TransferDescriptor {
  void* destination = nullptr;
  const void* source = nullptr;  // null for a fill
  size_t size = 0;
  Pattern pattern{};
  size_t rows = 1;
  size_t slices = 1;
  Pitches destination_pitches;
  Pitches source_pitches;

  bool empty() const { return size == 0 || rows == 0 || slices == 0; }
};

// True if the destination is not null and neither range extends past the end of the block in which
// it starts. Adjacent virtual memory mappings count as one block.
bool IsInBounds(const TransferDescriptor& transfer);

// The GPUs that own the source and the destination. Null means the host.
struct Endpoints {
  const Agent* from;
  const Agent* to;
};
Endpoints GetEndpoints(const TransferDescriptor& transfer);

// Submits one command. REQUIRES: IsInBounds(transfer), and no other thread is submitting to
// `queue`.
void SubmitTransfer(const DeviceQueue& queue, const TransferDescriptor& transfer,
                    channel::SignalId completion);

// Executes a transfer that involves no GPU, immediately and in zero simulated time.
void TransferOnHost(const TransferDescriptor& transfer);

// Writes the data of all completed transfers. Call after reading anything that the device writes,
// before returning it to the program.
void ApplyCompletedTransfers();

// Applies completed transfers, then blocks further ones until the returned lock is released.
std::unique_lock<std::mutex> PauseTransfers();

// These apply completed transfers, then discard the pending ones that overlap `memory` (which is
// about to be unmapped) or that belong to the destroyed `queue`.
void DiscardTransfersInRange(const fakes::Range& memory);
void DiscardTransfersOnQueue(uint32_t queue);

}  // namespace quotarig::fake_hsa
