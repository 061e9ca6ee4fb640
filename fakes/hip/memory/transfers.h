// Copies and fills. Host-device copies and 2D or 3D copies use an SDMA engine. Fills and other
// device-to-device copies are blit kernels on the stream's queue. Host-to-host copies run on the
// CPU.
#pragma once

#include "fakes/hip/stream/operation.h"

namespace quotarig::fake_hip {

// The start of a 3D region, with its row `pitch` and `slice` pitch in bytes.
struct PitchedRegion {
  std::byte* start = nullptr;
  size_t pitch = 0;
  size_t slice = 0;
};

struct Copy final : TypedOperation<hip::NodeType::kMemcpy> {
  // The pointers determine the copy path, regardless of the hipMemcpyKind.
  Status Run(const StreamPtr& stream) const override;

  PitchedRegion to, from;
  hip::Extent extent{};  // in bytes; it may be empty
  hip::Copy3D params{};
};

struct Fill final : TypedOperation<hip::NodeType::kMemset> {
  Status Run(const StreamPtr& stream) const override;

  PitchedRegion to;
  hip::Extent extent{};  // in bytes; it may be empty
  uint64_t value = 0;
  unsigned element_size = 1;
};

// These validate the whole address range that the operation will access.
StatusOr<Copy> PrepareCopy(const hip::Copy3D& params);
StatusOr<Copy> PrepareCopy(void* to, const void* from, size_t size, hip::CopyKind kind);
// The extent's width is in elements.
StatusOr<Fill> PrepareFill(const PitchedRegion& to, const hip::Extent& extent, uint64_t value,
                           unsigned element_size);

// A blocking call cannot be captured. As in ROCm, it still returns before completion if the host
// cannot observe the data, and an async call still blocks if it involves pageable memory.
enum class SyncMode { kBlocking, kAsync };
Status SubmitTransfer(const StreamPtr& stream, const StatusOr<Copy>& copy, SyncMode sync_mode);
Status SubmitTransfer(const StreamPtr& stream, const StatusOr<Fill>& fill, SyncMode sync_mode);

// Like RunStreamApi, but submits the Copy or Fill that `prepare` returns.
template <typename Prepare>
Status RunTransferApi(SyncMode sync_mode, hip::Stream handle, Prepare prepare,
                      const char* function = __builtin_FUNCTION()) {
  return RunStreamApi(
      handle, [&](const StreamPtr& stream) { return SubmitTransfer(stream, prepare(), sync_mode); },
      function);
}

}  // namespace quotarig::fake_hip
