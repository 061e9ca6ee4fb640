#include "fakes/hip/memory/transfers.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "fakes/common/blit.h"
#include "fakes/hip/graph/capture.h"
#include "fakes/hip/graph/graph_memory.h"
#include "fakes/hip/memory/arrays.h"
#include "fakes/hip/memory/memory.h"
#include "fakes/hip/module/modules.h"

namespace quotarig::fake_hip {
namespace {

using fakes::CopyArguments;
using fakes::FillArguments;
using hip::CopyKind;

struct BlitKernels {
  // Has no target processor, so that it loads on every GPU.
  const std::string image =
      abi::WriteCodeObject("", {{std::string(CopyArguments::kKernelName), sizeof(CopyArguments)},
                                {std::string(FillArguments::kKernelName), sizeof(FillArguments)}});
  LazyModule module{image.data()};
};

Status LaunchBlitKernel(const StreamPtr& stream, std::string_view kernel,
                        std::vector<std::byte> arguments) {
  FunctionPtr function;
  HIP_TRY(fakes::GetForkInherited<BlitKernels>().module.GetFunction(*stream->device,
                                                                    std::string(kernel), function));
  return Scheduler::ForDevice(*stream->device)
      .Dispatch(stream, function->MakeDispatchPacket(), arguments);
}

Status LaunchBlitCopy(const StreamPtr& stream, const CopyArguments& copy) {
  std::vector<std::byte> arguments(sizeof copy);
  std::memcpy(arguments.data(), &copy, sizeof copy);
  return LaunchBlitKernel(stream, CopyArguments::kKernelName, std::move(arguments));
}

Status LaunchBlitFill(const StreamPtr& stream, void* start, size_t size, const Fill& fill) {
  // The pattern is stored after the arguments, so it has the same lifetime.
  std::vector<std::byte> arguments(sizeof(FillArguments) + sizeof fill.value);
  std::byte* const pattern = &arguments[sizeof(FillArguments)];
  const FillArguments blit{start, pattern, 1, fill.element_size, ToAddress(start) + size};
  std::memcpy(arguments.data(), &blit, sizeof blit);
  std::memcpy(pattern, &fill.value, sizeof fill.value);
  return LaunchBlitKernel(stream, FillArguments::kKernelName, std::move(arguments));
}

bool IsEmpty(const hip::Extent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

// Merges rows, and then slices, that are contiguous in both `a` and `b`.
hip::Extent CoalesceExtent(hip::Extent extent, const PitchedRegion& a, const PitchedRegion& b) {
  if (extent.height > 1 && (a.pitch != extent.width || b.pitch != extent.width)) return extent;
  extent = {extent.width * extent.height, 1, extent.depth};
  if (a.slice != extent.width || b.slice != extent.width) return extent;
  return {extent.width * extent.depth, 1, 1};
}

template <typename Action>
Status ForEachRow(const hip::Extent& extent, const PitchedRegion& to, const PitchedRegion& from,
                  Action action) {
  for (size_t z = 0; z < extent.depth; ++z) {
    for (size_t y = 0; y < extent.height; ++y) {
      HIP_TRY(action(AddOffset(to.start, z * to.slice + y * to.pitch),
                     AddOffset(from.start, z * from.slice + y * from.pitch)));
    }
  }
  return kSuccess;
}

bool IsDeviceBlock(const std::optional<Block>& block) { return block && block->on_device(); }

struct SdmaCopy final : OffQueueWork {
  SdmaCopy(const PitchedRegion& to_rows, const PitchedRegion& from_rows, const hip::Extent& box,
           const Device* to_gpu, const Device* from_gpu)
      : to(to_rows), from(from_rows), extent(box), to_device(to_gpu), from_device(from_gpu) {}

  // An SDMA rectangular copy needs 4-byte aligned rows and 32-bit dimensions.
  static bool SupportsRegion(const PitchedRegion& rows, const hip::Extent& box) {
    return (ToAddress(rows.start) | rows.pitch | rows.slice) % 4 == 0 &&
           std::max({box.width, box.height, box.depth}) <= UINT32_MAX;
  }

  Status Start(const CompletionPtr& dependency, const CompletionPtr& done) const override {
    const hsa::Signal after = dependency == nullptr ? hsa::Signal{} : dependency->signal();
    const hsa::Status status = SubmitToHsa(dependency == nullptr ? 0 : 1, &after, done->signal());
    if (IsOk(status)) return kSuccess;
    return status == hsa::Status::kOutOfResources ? kErrorOutOfMemory : kErrorInvalidValue;
  }

  hsa::Status SubmitToHsa(uint32_t count, const hsa::Signal* after, hsa::Signal done) const {
    const auto agent = [](const Device* gpu) { return (gpu ? *gpu : GetPlatform().host).agent; };
    if (extent.height == 1 && extent.depth == 1) {
      return hsa_amd_memory_async_copy(to.start, agent(to_device), from.start, agent(from_device),
                                       extent.width, count, after, done);
    }
    const hsa::PitchedPointer destination{to.start, to.pitch, to.slice};
    const hsa::PitchedPointer source{from.start, from.pitch, from.slice};
    const hsa::Dim3 origin{};
    const hsa::Dim3 range{static_cast<uint32_t>(extent.width), static_cast<uint32_t>(extent.height),
                          static_cast<uint32_t>(extent.depth)};
    const auto direction =
        static_cast<hsa::CopyDirection>((from_device ? 2 : 0) + (to_device ? 1 : 0));
    return hsa_amd_memory_async_copy_rect(&destination, &origin, &source, &origin, &range,
                                          agent(from_device ? from_device : to_device), direction,
                                          count, after, done);
  }

  PitchedRegion to, from;
  hip::Extent extent;
  const Device *to_device, *from_device;  // null for the host
};

bool IsHipMemory(const void* pointer) {
  return FindBlock(pointer) || IsInGraphAllocation(pointer, 1);
}

// The range may span adjacent mappings, but each must grant access to the current device.
Status ValidateMappings(const std::byte* start, size_t size, bool writing) {
  for (const std::byte* position = start; ToAddress(position) - ToAddress(start) < size;) {
    const std::optional<Block> block = FindBlock(position);
    if (!block || block->origin != Origin::kMapped) return kErrorInvalidValue;
    hsa::Permission allowed{};
    hsa_amd_vmem_get_access(block->base, &allowed, GetCurrentDevice().agent);
    if (allowed != hsa::Permission::kReadWrite && (writing || allowed != hsa::Permission::kRead)) {
      return kErrorUnknown;
    }
    position = AddOffset(block->base, block->size);
  }
  return kSuccess;
}

// Pageable memory is not bounds-checked. REQUIRES: `extent` is not empty.
Status ValidateRegion(const PitchedRegion& rows, const hip::Extent& extent, bool writing) {
  size_t size = 0;
  size_t layers = 0;
  if (rows.start == nullptr || __builtin_mul_overflow(extent.height - 1, rows.pitch, &size) ||
      __builtin_mul_overflow(extent.depth - 1, rows.slice, &layers) ||
      __builtin_add_overflow(size, layers, &size) ||
      __builtin_add_overflow(size, extent.width, &size)) {
    return kErrorInvalidValue;
  }
  const std::optional<Block> block = FindBlock(rows.start);
  if (!block)
    return CheckArgument(!IsInGraphAllocation(rows.start, 1) ||
                         IsInGraphAllocation(rows.start, size));
  if (block->origin == Origin::kMapped) return ValidateMappings(rows.start, size, writing);
  return CheckArgument(block->Contains(rows.start, size));
}

Status ResolveCopyRegion(const hip::Array* handle, hip::Position position,
                         hip::PitchedPointer memory, const hip::Extent& bytes,
                         PitchedRegion& rows) {
  if (handle != nullptr) {
    const auto array = FindArray(handle);
    if (array == nullptr) return kErrorInvalidValue;
    const hip::Extent array_extent = array->extent_in_bytes();
    position.x *= array->element_bytes();
    HIP_TRY(CheckArgument(
        position.x <= array_extent.width && bytes.width <= array_extent.width - position.x &&
        position.z <= array_extent.depth && bytes.depth <= array_extent.depth - position.z &&
        position.y <= array_extent.height && bytes.height <= array_extent.height - position.y));
    memory = {array->data, array->pitch(), 0, array_extent.height};
  }
  if (memory.ptr == nullptr || position.x > memory.pitch ||
      bytes.width > memory.pitch - position.x) {
    return kErrorInvalidValue;
  }
  const size_t slice = memory.pitch * (memory.ysize != 0 ? memory.ysize : bytes.height);
  rows = {AddOffset(memory.ptr, position.z * slice + position.y * memory.pitch + position.x),
          memory.pitch, slice};
  // The offset must stay within the block that contains `memory.ptr`.
  const std::optional<Block> block = FindBlock(memory.ptr);
  return CheckArgument(!block || block->origin == Origin::kMapped ||
                       block->Contains(rows.start, 1));
}

bool IsSynchronous(const Block& block) {
  const std::lock_guard lock(fakes::GetTableMutex());
  return block.attributes->synchronous;
}

}  // namespace

StatusOr<Copy> PrepareCopy(const hip::Copy3D& params) {
  const auto& [from_array, from_position, from, to_array, to_position, to, extent, kind] = params;
  Copy copy;
  copy.params = params;
  if (IsEmpty(extent)) return copy;
  copy.extent = extent;
  if (const auto array = FindArray(from_array != nullptr ? from_array : to_array)) {
    copy.extent.width *= array->element_bytes();
  }
  HIP_TRY(ResolveCopyRegion(to_array, to_position, to, copy.extent, copy.to));
  HIP_TRY(ResolveCopyRegion(from_array, from_position, from, copy.extent, copy.from));
  if (static_cast<unsigned>(kind) > static_cast<unsigned>(CopyKind::kDefault) &&
      kind != CopyKind::kDeviceToDeviceNoCu) {
    return kErrorInvalidMemcpyDirection;
  }
  HIP_TRY(ValidateRegion(copy.from, copy.extent, false));
  HIP_TRY(ValidateRegion(copy.to, copy.extent, true));
  HIP_TRY(CheckArgument(kind == CopyKind::kHostToHost || kind == CopyKind::kDefault ||
                        IsHipMemory(copy.to.start) || IsHipMemory(copy.from.start)));
  return copy;
}

StatusOr<Copy> PrepareCopy(void* to, const void* from, size_t size, CopyKind kind) {
  return PrepareCopy({.srcPtr = {const_cast<void*>(from), size, size, 1},
                      .dstPtr = {to, size, size, 1},
                      .extent = {size, 1, 1},
                      .kind = kind});
}

StatusOr<Fill> PrepareFill(const PitchedRegion& to, const hip::Extent& extent, uint64_t value,
                           unsigned element_size) {
  Fill fill;
  fill.to = to;
  fill.extent = extent;
  fill.value = value;
  fill.element_size = element_size;
  if (IsEmpty(extent)) return fill;
  HIP_TRY(CheckArgument(!__builtin_mul_overflow(extent.width, element_size, &fill.extent.width) &&
                        IsHipMemory(to.start) &&
                        (extent.height == 1 || to.pitch >= fill.extent.width)));
  HIP_TRY(ValidateRegion(to, fill.extent, true));
  // Before ROCm 7 a fill, unlike a copy, may not span adjacent mappings.
  const std::optional<Block> block = FindBlock(to.start);
  HIP_TRY(
      CheckArgument(!block || block->Contains(to.start, fill.extent.width) || IsRocmAtLeast(7)));
  return fill;
}

Status Copy::Run(const StreamPtr& stream) const {
  if (IsEmpty(extent)) return kSuccess;
  const std::optional<Block> to_block = FindBlock(to.start);
  const std::optional<Block> from_block = FindBlock(from.start);
  // Unmapped graph memory would look like pageable memory, but must not be accessed.
  HIP_TRY(CheckArgument((to_block || !IsInGraphAllocation(to.start, 1)) &&
                        (from_block || !IsInGraphAllocation(from.start, 1))));
  const Device* to_device = IsDeviceBlock(to_block) ? to_block->device : nullptr;
  const Device* from_device = IsDeviceBlock(from_block) ? from_block->device : nullptr;
  const hip::Extent box = CoalesceExtent(extent, to, from);
  const bool one_row = box.height == 1 && box.depth == 1;
  Scheduler& scheduler = Scheduler::ForDevice(*stream->device);

  if (!one_row && (to_device || from_device) && SdmaCopy::SupportsRegion(to, box) &&
      SdmaCopy::SupportsRegion(from, box)) {
    return scheduler.EnqueueOffQueueWork(stream, SdmaCopy(to, from, box, to_device, from_device));
  }
  if ((to_device == nullptr) != (from_device == nullptr)) {
    return ForEachRow(box, to, from, [&](std::byte* to_row, std::byte* from_row) {
      return scheduler.EnqueueOffQueueWork(
          stream, SdmaCopy({to_row}, {from_row}, {box.width, 1, 1}, to_device, from_device));
    });
  }
  if (to_device != nullptr) {
    return ForEachRow(box, to, from, [&](std::byte* to_row, std::byte* from_row) {
      return LaunchBlitCopy(stream, {from_row, to_row, box.width});
    });
  }
  HIP_TRY(Synchronize(*stream));
  return ForEachRow(box, to, from, [&](std::byte* to_row, std::byte* from_row) {
    return CheckArgument(IsOk(hsa_memory_copy(to_row, from_row, box.width)));
  });
}

Status Fill::Run(const StreamPtr& stream) const {
  if (IsEmpty(extent)) return kSuccess;
  HIP_TRY(CheckArgument(FindBlock(to.start).has_value()));
  const hip::Extent box = CoalesceExtent(extent, to, to);
  return ForEachRow(box, to, to, [&](std::byte* row, std::byte*) {
    return LaunchBlitFill(stream, row, box.width, *this);
  });
}

Status SubmitTransfer(const StreamPtr& stream, const StatusOr<Copy>& copy, SyncMode sync_mode) {
  if (sync_mode == SyncMode::kBlocking)
    HIP_TRY(RejectDuringAnyCapture(kErrorStreamCaptureImplicit));
  HIP_TRY(SubmitOperation(stream, copy));
  if (IsEmpty(copy.value.extent) || IsCapturing(*stream)) return kSuccess;
  const std::optional<Block> to = FindBlock(copy.value.to.start);
  const std::optional<Block> from = FindBlock(copy.value.from.start);
  const bool is_host_invisible = IsDeviceBlock(to) && IsDeviceBlock(from) &&
                                 to->device == from->device &&
                                 !(IsSynchronous(*to) && IsSynchronous(*from));
  return is_host_invisible || (sync_mode == SyncMode::kAsync && to && from) ? kSuccess
                                                                            : Synchronize(*stream);
}

Status SubmitTransfer(const StreamPtr& stream, const StatusOr<Fill>& fill, SyncMode sync_mode) {
  if (sync_mode == SyncMode::kBlocking)
    HIP_TRY(RejectDuringAnyCapture(kErrorStreamCaptureImplicit));
  HIP_TRY(SubmitOperation(stream, fill));
  if (sync_mode == SyncMode::kAsync || IsEmpty(fill.value.extent)) return kSuccess;
  const std::optional<Block> to = FindBlock(fill.value.to.start);
  const bool is_host_invisible =
      IsDeviceBlock(to) && to->flags == 0 && to->base == fill.value.to.start;
  return is_host_invisible ? kSuccess : Synchronize(*stream);
}

}  // namespace quotarig::fake_hip
