#include <fcntl.h>
#include <sys/mman.h>

#include "fakes/hip/graph/capture.h"
#include "fakes/hip/graph/graph_memory.h"
#include "fakes/hip/memory/ipc.h"
#include "fakes/hip/memory/pools.h"

namespace quotarig::fake_hip {
namespace {

// REQUIRES: a PoolLock.
PoolPtr FindPool(hip::MemPool handle) {
  for (const Device& device : GetPlatform().devices) {
    for (const PoolPtr& pool : GetDevicePools(device).all) {
      if (ToAddress(pool.get()) == ToAddress(handle) && !pool->destroyed) return pool;
    }
  }
  return nullptr;
}

template <typename Body>
Status RunPoolApi(hip::MemPool handle, Body body, const char* function = __builtin_FUNCTION()) {
  return RunApi(
      [&] {
        const PoolLock lock;
        const PoolPtr pool = FindPool(handle);
        return pool == nullptr ? kErrorInvalidValue : body(*pool);
      },
      function);
}

// A null `handle` selects the current pool of the stream's device.
Status AllocateStreamOrdered(void** pointer, size_t size, hip::MemPool handle,
                             const StreamPtr& stream) {
  if (pointer == nullptr || size == 0) return WriteOutput(pointer, nullptr);
  const Device* device = nullptr;
  {
    const PoolLock lock;
    const PoolPtr pool =
        handle == nullptr ? GetDevicePools(*stream->device).current : FindPool(handle);
    if (pool == nullptr) return kErrorInvalidValue;
    device = &pool->device();
    if (!IsCapturing(*stream)) {
      *pointer = reinterpret_cast<void*>(pool->Allocate(size, *stream));
      return *pointer == nullptr ? kErrorOutOfMemory : kSuccess;
    }
  }
  const StatusOr<MemAllocOperation> operation = PrepareAllocation(
      {.poolProps = {hip::kMemAllocationPinned, 0, {hip::kMemLocationDevice, device->index}},
       .bytesize = size});
  HIP_TRY(SubmitOperation(stream, operation));
  return WriteOutput(pointer, operation.value.params.dptr);
}

Status CreatePool(hip::MemPool* handle, const Device& device, const hip::MemPoolProps& properties) {
  if (handle == nullptr) return kErrorInvalidValue;
  const PoolLock lock;
  const auto pool =
      std::make_shared<MemoryPool>(device, MemoryPool::BlockKind::kAddress, properties);
  GetDevicePools(device).all.push_back(pool);
  return WriteHandle(handle, pool.get());
}

}  // namespace

extern "C" {

Status hipMallocAsync(void** pointer, size_t size, hip::Stream handle) {
  return RunStreamApi<kErrorInvalidHandle>(handle, [&](const StreamPtr& stream) {
    return AllocateStreamOrdered(pointer, size, nullptr, stream);
  });
}

Status hipMallocFromPoolAsync(void** pointer, size_t size, hip::MemPool pool, hip::Stream handle) {
  return RunStreamApi<kErrorInvalidHandle>(handle, [&](const StreamPtr& stream) {
    return pool == nullptr ? kErrorInvalidValue
                           : AllocateStreamOrdered(pointer, size, pool, stream);
  });
}

Status hipFreeAsync(void* pointer, hip::Stream handle) {
  return RunStreamApi<kErrorInvalidHandle>(handle, [&](const StreamPtr& stream) {
    if (pointer == nullptr) return CheckArgument(IsRocmAtLeast(7));
    if (IsCapturing(*stream)) return SubmitOperation(stream, PrepareFree(pointer));
    const std::optional<Block> block = FindBlock(pointer);
    if (block && block->origin == Origin::kPool) return FreeToPool(*block, stream);
    if (block && block->origin == Origin::kGraph) return FreeGraphMemory(block->base, stream);
    return FreePointer(pointer);
  });
}

Status hipDeviceGetDefaultMemPool(hip::MemPool* handle, int index) {
  return RunDeviceApi(index, [&](const Device& device) {
    const PoolLock lock;
    return WriteHandle(handle, GetDevicePools(device).default_pool.get());
  });
}

Status hipDeviceGetMemPool(hip::MemPool* handle, int index) {
  return RunApi([&] {
    const Device* device = FindDevice(index);
    const PoolLock lock;
    return device ? WriteHandle(handle, GetDevicePools(*device).current.get()) : kErrorInvalidValue;
  });
}

Status hipDeviceSetMemPool(int index, hip::MemPool handle) {
  return RunPoolApi(handle, [&](const MemoryPool& pool) {
    if (FindDevice(index) == nullptr) return kErrorInvalidValue;
    if (pool.device().index != index) return kErrorInvalidDevice;
    return WriteOutput(&GetDevicePools(pool.device()).current, FindPool(handle));
  });
}

Status hipMemPoolCreate(hip::MemPool* handle, const hip::MemPoolProps* properties) {
  return RunApi([&] {
    if (properties == nullptr || properties->allocType != hip::kMemAllocationPinned) {
      return kErrorInvalidValue;
    }
    const Device* device = FindDevice(properties->location);
    return device == nullptr ? kErrorInvalidValue : CreatePool(handle, *device, *properties);
  });
}

Status hipMemPoolDestroy(hip::MemPool handle) {
  return RunPoolApi(handle, [](MemoryPool& pool) {
    DevicePools& pools = GetDevicePools(pool.device());
    if (&pool == pools.default_pool.get()) return kErrorInvalidValue;
    if (&pool == pools.current.get()) pools.current = pools.default_pool;
    pool.destroyed = true;
    pool.Trim(0, true);
    return kSuccess;
  });
}

Status hipMemPoolTrimTo(hip::MemPool handle, size_t min_bytes_to_keep) {
  return RunPoolApi(handle, [&](MemoryPool& pool) {
    pool.Trim(min_bytes_to_keep);
    return kSuccess;
  });
}

Status hipMemPoolGetAttribute(hip::MemPool handle, hip::PoolAttribute attribute, void* value) {
  return RunPoolApi(handle,
                    [&](const MemoryPool& pool) { return pool.GetAttribute(attribute, value); });
}

Status hipMemPoolSetAttribute(hip::MemPool handle, hip::PoolAttribute attribute, void* value) {
  return RunPoolApi(handle, [&](MemoryPool& pool) { return pool.SetAttribute(attribute, value); });
}

Status hipMemPoolSetAccess(hip::MemPool handle, const hip::MemAccessDesc* list, size_t count) {
  return RunPoolApi(handle, [&](MemoryPool& pool) {
    if (list == nullptr) return kErrorInvalidValue;
    if (count > GetPlatform().devices.size()) return kErrorInvalidDevice;
    for (size_t i = 0; i < count; ++i) {
      const auto& [location, flags] = list[i];
      HIP_TRY(CheckArgument(location.type == hip::kMemLocationDevice));
      if (FindDevice(location) == nullptr || flags == 0) return kErrorInvalidDevice;
      HIP_TRY(CheckArgument(flags > 0 && flags <= hip::kMemAccessReadWrite));
      pool.access[location.id] = flags;
    }
    return kSuccess;
  });
}

Status hipMemPoolGetAccess(int* flags, hip::MemPool handle, hip::MemLocation* location) {
  return RunPoolApi(handle, [&](MemoryPool& pool) {
    const Device* device = location == nullptr ? nullptr : FindDevice(*location);
    if (device == nullptr) return kErrorInvalidValue;
    return WriteOutput(
        flags, device == &pool.device() ? hip::kMemAccessReadWrite : pool.access[device->index]);
  });
}

// Each pointer is exported separately, so the pool's file descriptor is an empty placeholder.
Status hipMemPoolExportToShareableHandle(void* out, hip::MemPool handle, int type, unsigned flags) {
  return RunPoolApi(handle, [&](const MemoryPool& pool) {
    HIP_TRY(CheckArgument(out && flags == 0 && type != 0 && type == pool.properties().handleTypes));
    const int fd = memfd_create("hip-pool", 0);
    return fd < 0 ? kErrorInvalidValue : WriteOutput(static_cast<int*>(out), fd);
  });
}

Status hipMemPoolImportFromShareableHandle(hip::MemPool* handle, void* fd, int type,
                                           unsigned flags) {
  return RunApi([&] {
    HIP_TRY(CheckArgument(fd != nullptr && flags == 0 && type != 0));
    if (fcntl(static_cast<int>(ToAddress(fd)), F_GETFD) < 0) return kErrorOutOfMemory;
    return CreatePool(handle, GetPlatform().devices.front(), {});
  });
}

Status hipMemPoolExportPointer(hip::IpcMemHandle* out, void* pointer) {
  return RunApi([&] {
    if (out == nullptr || pointer == nullptr) return kErrorInvalidValue;
    return ExportBlock(pointer, *out) ? kSuccess : kErrorOutOfMemory;
  });
}

Status hipMemPoolImportPointer(void** pointer, hip::MemPool handle, hip::IpcMemHandle* shared) {
  return RunPoolApi(handle, [&](const MemoryPool& pool) {
    if (pointer == nullptr || shared == nullptr) return kErrorInvalidValue;
    return ImportBlock(*shared, pool.device(), *pointer) ? kSuccess : kErrorOutOfMemory;
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
