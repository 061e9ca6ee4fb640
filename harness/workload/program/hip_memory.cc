// The HIP calls that create or use a memory block.
#include "base/check.h"
#include "harness/workload/program/hip_steps.h"

namespace quotarig::workload {
namespace {

using scenario::RuntimeFunction;

// Elements are four floats. Rows have the maximum array width and need no padding.
constexpr size_t kElementBytes = 16;
constexpr hip::ChannelFormat kFloat4Format{32, 32, 32, 32, hip::kChannelFloat};

// 2D and 3D extents for a size rounded up to whole MiB. Widths are in elements.
struct AllocationExtents {
  explicit AllocationExtents(Bytes size) {
    const size_t mib = size.whole_mib() + (MiB(size.whole_mib()) == size ? 0 : 1);
    extent_2d = {16384, 4 * mib, 0};
    extent_3d = {256, 256, mib};
  }
  hip::Extent extent_2d{};
  hip::Extent extent_3d{};
};

hip::MemLocation MakeDeviceLocation(int gpu) { return {hip::kMemLocationDevice, gpu}; }

// Runs a graph with the single node that `add` adds. The graph is never destroyed, because it may
// own memory.
template <typename Adder>
void RunSingleNodeGraph(const CallContext& call_context, const Adder& add) {
  const HipApi& api = call_context.thread.resource_cache().GetApi();
  hip::Stream stream = call_context.thread.resource_cache().GetStream(
      call_context.thread.ActivateDevice(call_context.gpu), call_context.thread.thread_slot());
  hip::Graph graph = api.hipGraphCreate.CallForResult(0U);
  add(graph);
  api.hipGraphLaunch(api.hipGraphInstantiate.CallForResult(graph, nullptr, nullptr, size_t{0}),
                     stream);
  api.hipStreamSynchronize(stream);
}

// Calls an allocator that returns a linear address on the current device. Returns nullopt for any
// other `function`.
std::optional<void*> AllocateLinear(const HipApi& api, RuntimeFunction function, Bytes size) {
  const AllocationExtents extents(size);
  const size_t row_bytes = extents.extent_2d.width * kElementBytes;
  size_t pitch = 0;
  switch (function) {
    case RuntimeFunction::kMalloc:
      return api.hipMalloc.CallForResult(size.count());
    case RuntimeFunction::kExtMallocWithFlags:
      return api.hipExtMallocWithFlags.CallForResult(size.count(), 0U);
    case RuntimeFunction::kMallocManaged:
      return api.hipMallocManaged.CallForResult(size.count(), hip::kMemAttachGlobal);
    case RuntimeFunction::kHostMalloc:
      return api.hipHostMalloc.CallForResult(size.count(), 0U);
    case RuntimeFunction::kMallocPitch:
      return api.hipMallocPitch.CallForResult(&pitch, row_bytes, extents.extent_2d.height);
    case RuntimeFunction::kMemAllocPitch:
      return api.hipMemAllocPitch.CallForResult(&pitch, row_bytes, extents.extent_2d.height,
                                                unsigned{kElementBytes});
    case RuntimeFunction::kMalloc3D: {
      const auto [width, height, depth] = extents.extent_3d;
      return api.hipMalloc3D.CallForResult(hip::Extent{width * kElementBytes, height, depth}).ptr;
    }
    default:
      return std::nullopt;
  }
}

void* AllocateArray(const HipApi& api, RuntimeFunction function, Bytes size) {
  const AllocationExtents extents(size);
  const hip::ArrayDescriptor descriptor_2d{extents.extent_2d.width, extents.extent_2d.height,
                                           hip::ArrayFormat::kFloat, 4};
  hip::Array3DDescriptor descriptor_3d{extents.extent_3d.width,
                                       extents.extent_3d.height,
                                       extents.extent_3d.depth,
                                       hip::ArrayFormat::kFloat,
                                       4,
                                       0};
  switch (function) {
    case RuntimeFunction::kMallocArray:
      return api.hipMallocArray.CallForResult(&kFloat4Format, descriptor_2d.Width,
                                              descriptor_2d.Height, 0U);
    case RuntimeFunction::kMalloc3DArray:
      return api.hipMalloc3DArray.CallForResult(&kFloat4Format, extents.extent_3d, 0U);
    case RuntimeFunction::kArrayCreate:
      return api.hipArrayCreate.CallForResult(&descriptor_2d);
    case RuntimeFunction::kArray3DCreate:
      return api.hipArray3DCreate.CallForResult(&descriptor_3d);
    case RuntimeFunction::kMallocMipmappedArray:
      return api.hipMallocMipmappedArray.CallForResult(&kFloat4Format, extents.extent_3d, 1U, 0U);
    default:
      QR_CHECK(function == RuntimeFunction::kMipmappedArrayCreate);
      return api.hipMipmappedArrayCreate.CallForResult(&descriptor_3d, 1U);
  }
}

void* MapPhysicalMemory(const HipApi& api, const Block& block, int gpu) {
  const size_t size = block.size.count();
  void* address = api.hipMemAddressReserve.CallForResult(size, size_t{0}, nullptr, 0ULL);
  api.hipMemMap(address, size, 0, static_cast<hip::MemHandle>(block.handle), 0);
  const hip::MemAccessDesc access{MakeDeviceLocation(gpu), hip::kMemAccessReadWrite};
  api.hipMemSetAccess(address, size, &access, 1);
  return address;
}

// Calls `function` with `block.handle`, cast to its parameter type.
template <typename Handle>
void DestroyHandle(const HipFunction<hip::Status(Handle)>& function, const Block& block) {
  function(static_cast<Handle>(block.handle));
}

}  // namespace

Block AllocateWithHip(const CallContext& call_context) {
  HipThread& thread = call_context.thread;
  const HipApi& api = thread.resource_cache().GetApi();
  const int gpu = thread.ResolveDevice(call_context.gpu);
  const Bytes size = call_context.call.size;

  switch (call_context.call.function) {
    case RuntimeFunction::kMallocAsync:
      return {api.hipMallocAsync.CallForResult(size.count(), thread.GetThreadStream(gpu)), size};
    case RuntimeFunction::kMallocFromPoolAsync: {
      hip::Stream stream = thread.GetThreadStream(gpu);
      return {api.hipMallocFromPoolAsync.CallForResult(
                  size.count(), thread.resource_cache().GetPool(gpu), stream),
              size};
    }
    case RuntimeFunction::kGraphAddMemAllocNode: {
      hip::MemAllocNodeParams node{.poolProps = {.allocType = hip::kMemAllocationPinned,
                                                 .location = MakeDeviceLocation(gpu)},
                                   .bytesize = size.count()};
      RunSingleNodeGraph(call_context, [&](hip::Graph graph) {
        api.hipGraphAddMemAllocNode.CallForResult(graph, nullptr, size_t{0}, &node);
      });
      return {node.dptr, size};
    }
    case RuntimeFunction::kMemCreate: {
      thread.ActivateDevice(std::nullopt);
      const hip::MemAllocationProp properties{.type = hip::kMemAllocationPinned,
                                              .location = MakeDeviceLocation(gpu)};
      void* handle = api.hipMemCreate.CallForResult(size.count(), &properties, 0ULL);
      return {handle, size, handle};
    }
    case RuntimeFunction::kIpcOpenMemHandle: {
      const ExportedBlock exported = call_context.context.ImportBlock(call_context.call.block);
      thread.ActivateDevice(gpu);
      return {
          api.hipIpcOpenMemHandle.CallForResult(exported.handle, hip::kIpcMemLazyEnablePeerAccess),
          exported.size};
    }
    default: {
      thread.ActivateDevice(gpu);
      if (const auto pointer = AllocateLinear(api, call_context.call.function, size))
        return {*pointer, size};
      void* array = AllocateArray(api, call_context.call.function, size);
      return {array, size, array};
    }
  }
}

void UseBlockWithHip(const CallContext& call_context, const Block& block) {
  const HipApi& api = call_context.thread.resource_cache().GetApi();
  const std::string& name = call_context.call.block;
  if (call_context.call.function == RuntimeFunction::kFreeAsync) {
    return api.hipFreeAsync(block.pointer, call_context.thread.GetThreadStream(call_context.gpu));
  }
  const int gpu = call_context.thread.ActivateDevice(call_context.gpu);

  switch (call_context.call.function) {
    case RuntimeFunction::kFree:
      return api.hipFree(block.pointer);
    case RuntimeFunction::kHostFree:
      return api.hipHostFree(block.pointer);
    case RuntimeFunction::kMemset:
      return api.hipMemset(block.pointer, 0, block.size.count());
    case RuntimeFunction::kFreeArray:
      return DestroyHandle(api.hipFreeArray, block);
    case RuntimeFunction::kArrayDestroy:
      return DestroyHandle(api.hipArrayDestroy, block);
    case RuntimeFunction::kFreeMipmappedArray:
      return DestroyHandle(api.hipFreeMipmappedArray, block);
    case RuntimeFunction::kMipmappedArrayDestroy:
      return DestroyHandle(api.hipMipmappedArrayDestroy, block);
    case RuntimeFunction::kGraphAddMemFreeNode:
      return RunSingleNodeGraph(call_context, [&](hip::Graph graph) {
        api.hipGraphAddMemFreeNode.CallForResult(graph, nullptr, size_t{0}, block.pointer);
      });
    case RuntimeFunction::kMemMap:
      return call_context.blocks.Bind(
          name, {MapPhysicalMemory(api, block, gpu), block.size, block.handle});
    case RuntimeFunction::kMemUnmap:
      api.hipMemUnmap(block.pointer, block.size.count());
      return api.hipMemAddressFree(block.pointer, block.size.count());
    case RuntimeFunction::kMemRelease:
      return DestroyHandle(api.hipMemRelease, block);
    case RuntimeFunction::kIpcGetMemHandle:
      return call_context.context.ExportBlock(
          name, {api.hipIpcGetMemHandle.CallForResult(block.pointer), block.size});
    default:
      QR_CHECK(call_context.call.function == RuntimeFunction::kIpcCloseMemHandle);
      return api.hipIpcCloseMemHandle(block.pointer);
  }
}

}  // namespace quotarig::workload
