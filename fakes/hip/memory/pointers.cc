// API functions for pointer attributes and memory advice. Managed memory never migrates from the
// host, so advice and prefetches are stored only for reading back.
#include <algorithm>
#include <cstring>

#include "fakes/hip/memory/memory.h"
#include "fakes/hip/stream/streams.h"

namespace quotarig::fake_hip {
namespace {

using hip::RangeAttribute;

int GetMemoryTypeValue(const Block& block, bool report_managed) {
  using hip::MemoryType, hip::MemoryType5;
  if (GetSonameMajor() < 6) {
    return static_cast<int>(block.on_device() ? MemoryType5::kDevice : MemoryType5::kHost);
  }
  if (report_managed && block.kind == MemoryKind::kManaged) {
    return static_cast<int>(MemoryType::kManaged);
  }
  return static_cast<int>(block.on_device() ? MemoryType::kDevice : MemoryType::kHost);
}

// Writes each value with the width that ROCm uses, which is not always the documented one.
Status GetPointerAttribute(void* out, hip::PointerAttribute attribute, void* pointer) {
  const std::optional<Block> found = FindBlock(pointer);
  const Block block = found.value_or(Block{});
  const auto write_value = [&](auto value, bool valid = true) {
    if (!found || !valid) value = {};
    std::memcpy(out, &value, sizeof value);
    return CheckArgument(found && valid);
  };
  // clang-format off
  switch (attribute) {
    using enum hip::PointerAttribute;
    case kMemoryType: return write_value(GetMemoryTypeValue(block, false));
    case kDevicePointer: return write_value(pointer);
    case kHostPointer: return write_value(pointer, !block.on_device());
    case kSyncMemops: return write_value(block.attributes->synchronous);
    case kBufferId: return write_value(static_cast<uint32_t>(block.id));
    case kIsManaged: return write_value(block.kind == MemoryKind::kManaged);
    case kRangeStartAddr: return write_value(block.base);
    case kRangeSize:
      return GetSonameMajor() >= 7 ? write_value(block.size) : write_value(static_cast<uint32_t>(block.size));
    case kMapped: return write_value(true);
    case kAccessFlags: return WriteOutput(static_cast<unsigned*>(out), block.flags);
    case kDeviceOrdinal:
      *static_cast<int*>(out) = found ? block.device->index : hip::kInvalidDeviceId;
      return CheckArgument(found.has_value());
    case kContext: case kP2pTokens: case kIsLegacyIpcCapable: case kAllowedHandleTypes:
    case kIsGpuDirectRdmaCapable: case kMempoolHandle: return kErrorNotSupported;
  }
  // clang-format on
  return kErrorInvalidValue;
}

// Advice on pageable memory is discarded, but succeeds as in ROCm.
Status RecordAdvice(const void* start, size_t size, RangeAttribute attribute, int value,
                    int device = 0) {
  HIP_TRY(CheckArgument(start != nullptr && size != 0));
  const std::optional<Block> block = FindBlock(start);
  if (!block) return kSuccess;
  HIP_TRY(CheckArgument(block->Contains(start, size)));
  const Advice advice{{const_cast<void*>(start), size}, attribute, device, value};
  const std::lock_guard lock(fakes::GetTableMutex());
  std::erase_if(block->attributes->advice, [&](const Advice& old) {
    return old.attribute == attribute && old.device == device &&
           advice.Contains(old.base, old.size);
  });
  block->attributes->advice.push_back(advice);
  return kSuccess;
}

// Returns the latest advice that covers all of `range`. Returns `default_value` if there is none,
// or if later advice covers only part of `range`.
int LookupAdvice(const Block& block, const fakes::Range& range, RangeAttribute attribute,
                 int default_value, int device = 0) {
  const std::lock_guard lock(fakes::GetTableMutex());
  const std::vector<Advice>& history = block.attributes->advice;
  for (size_t i = history.size(); i-- > 0;) {
    const Advice& advice = history[i];
    if (advice.attribute != attribute || advice.device != device) continue;
    if (advice.Contains(range.base, range.size)) return advice.value;
    if (advice.Contains(range.base, 1) || range.Contains(advice.base, 1)) break;
  }
  return default_value;
}

Status ValidateLocation(int device) {
  return device == hip::kCpuDeviceId || FindDevice(device) ? kSuccess : kErrorInvalidDevice;
}

Status ApplyAdvice(const void* start, size_t size, hip::MemoryAdvice advice, int device) {
  using enum hip::MemoryAdvice;
  if (advice != kSetReadMostly && advice != kUnsetReadMostly) HIP_TRY(ValidateLocation(device));
  switch (advice) {
    case kSetReadMostly:
    case kUnsetReadMostly:
      return RecordAdvice(start, size, RangeAttribute::kReadMostly, advice == kSetReadMostly);
    case kSetPreferredLocation:
      return RecordAdvice(start, size, RangeAttribute::kPreferredLocation, device);
    case kUnsetPreferredLocation:
      return RecordAdvice(start, size, RangeAttribute::kPreferredLocation, hip::kInvalidDeviceId);
    case kSetAccessedBy:
    case kUnsetAccessedBy:
      return RecordAdvice(start, size, RangeAttribute::kAccessedBy, advice == kSetAccessedBy,
                          device);
    case kSetCoarseGrain:
    case kUnsetCoarseGrain:
      return RecordAdvice(start, size, RangeAttribute::kCoherencyMode, advice == kSetCoarseGrain);
  }
  return kErrorInvalidValue;
}

Status RecordPrefetch(const void* start, size_t size, int device) {
  HIP_TRY(CheckArgument(start != nullptr && size != 0));
  HIP_TRY(ValidateLocation(device));
  if (device != hip::kCpuDeviceId && !FindBlock(start)) return kErrorNotSupported;
  return RecordAdvice(start, size, RangeAttribute::kLastPrefetchLocation, device);
}

int ToDeviceId(const hip::MemLocation& location) {
  return location.type == hip::kMemLocationDevice ? location.id : hip::kCpuDeviceId;
}

Status GetRangeAttribute(void* out, size_t bytes, RangeAttribute attribute, const void* start,
                         size_t size) {
  const std::optional<Block> block = FindBlock(start);
  HIP_TRY(CheckArgument(out != nullptr && size != 0 && bytes != 0 && bytes % sizeof(int) == 0));
  if (!block || !block->Contains(start, size)) return kErrorInvalidValue;
  const fakes::Range range{const_cast<void*>(start), size};
  int* const values = static_cast<int*>(out);
  if (attribute == RangeAttribute::kCoherencyMode) {
    const bool coarse =
        block->on_device() ? block->flags == 0 : (block->flags & hip::kHostMallocNonCoherent) != 0;
    return WriteOutput(values, LookupAdvice(*block, range, attribute, coarse));
  }
  HIP_TRY(CheckArgument(block->kind == MemoryKind::kManaged &&
                        attribute >= RangeAttribute::kReadMostly &&
                        attribute <= RangeAttribute::kLastPrefetchLocation));
  if (attribute != RangeAttribute::kAccessedBy) {
    const int default_value = attribute == RangeAttribute::kReadMostly ? 0 : hip::kInvalidDeviceId;
    return bytes == sizeof(int)
               ? WriteOutput(values, LookupAdvice(*block, range, attribute, default_value))
               : kErrorInvalidValue;
  }
  std::vector<int> devices;
  for (const Device& device : GetPlatform().devices) devices.push_back(device.index);
  devices.push_back(hip::kCpuDeviceId);
  std::erase_if(devices, [&](int device_id) {
    return LookupAdvice(*block, range, attribute, 0, device_id) == 0;
  });
  devices.resize(bytes / sizeof(int), hip::kInvalidDeviceId);
  std::ranges::copy(devices, values);
  return kSuccess;
}

}  // namespace

extern "C" {

Status hipHostGetDevicePointer(void** device_pointer, void* pointer, unsigned flags) {
  return RunApi([&] {
    return flags == 0 && FindBlock(pointer) ? WriteOutput(device_pointer, pointer)
                                            : kErrorInvalidValue;
  });
}

Status hipHostGetFlags(unsigned* flags, void* pointer) {
  return RunApi([&] {
    const std::optional<Block> block = FindBlock(pointer);
    if (!block || block->on_device() || block->origin == Origin::kRegistered) {
      return kErrorInvalidValue;
    }
    return WriteOutput(flags, block->flags);
  });
}

Status hipMemGetAddressRange(void** base, size_t* size, void* pointer) {
  return RunApi([&] {
    const std::optional<Block> block = FindBlock(pointer);
    if (!block) return kErrorNotFound;
    WriteOptionalOutput(base, block->base);
    WriteOptionalOutput(size, block->size);
    return kSuccess;
  });
}

Status hipMemPtrGetInfo(void* pointer, size_t* size) {
  return RunApi([&] {
    const std::optional<Block> block = FindBlock(pointer);
    return block ? WriteOutput(size, block->size) : kErrorInvalidValue;
  });
}

// ROCm 6 accepts any non-null pointer; ROCm 7 also accepts null.
Status hipPointerGetAttributes(hip::PointerAttributes* out, const void* pointer) {
  return RunApi([&] {
    const std::optional<Block> block = FindBlock(pointer);
    if (!block) {
      // ROCm 5's hipMemoryType has no value for unregistered memory.
      HIP_TRY(CheckArgument(GetSonameMajor() >= 6 && IsRocmAtLeast(pointer == nullptr ? 7 : 6)));
      return WriteOutput(out, {.device = hip::kInvalidDeviceId});
    }
    void* const address = const_cast<void*>(pointer);
    return WriteOutput(out, {.type = GetMemoryTypeValue(*block, true),
                             .device = block->device->index,
                             .devicePointer = address,
                             .hostPointer = block->on_device() ? nullptr : address,
                             .isManaged = block->kind == MemoryKind::kManaged,
                             .allocationFlags = block->flags});
  });
}

Status hipPointerGetAttribute(void* out, hip::PointerAttribute attribute, void* pointer) {
  return RunApi([&] {
    return out && pointer ? GetPointerAttribute(out, attribute, pointer) : kErrorInvalidValue;
  });
}

// An unavailable attribute reads as zero and is not an error.
Status hipDrvPointerGetAttributes(unsigned count, hip::PointerAttribute* attributes, void** out,
                                  void* pointer) {
  return RunApi([&] {
    if (count == 0 || !attributes || !out || !pointer) return kErrorInvalidValue;
    for (unsigned i = 0; i < count; ++i) {
      if (out[i] != nullptr) GetPointerAttribute(out[i], attributes[i], pointer);
    }
    return kSuccess;
  });
}

Status hipPointerSetAttribute(const void* value, hip::PointerAttribute attribute, void* pointer) {
  return RunApi([&] {
    if (!value || !pointer || attribute != hip::PointerAttribute::kSyncMemops) {
      return kErrorInvalidValue;
    }
    const std::optional<Block> block = FindBlock(pointer);
    if (!block) return kErrorInvalidDevicePointer;
    const std::lock_guard lock(fakes::GetTableMutex());
    block->attributes->synchronous = *static_cast<const unsigned*>(value) != 0;
    return kSuccess;
  });
}

Status hipMemAdvise(const void* start, size_t size, hip::MemoryAdvice advice, int device) {
  return RunApi([&] { return ApplyAdvice(start, size, advice, device); });
}

Status hipMemAdvise_v2(const void* start, size_t size, hip::MemoryAdvice advice,
                       hip::MemLocation location) {
  return RunApi([&] { return ApplyAdvice(start, size, advice, ToDeviceId(location)); });
}

Status hipMemPrefetchAsync(const void* start, size_t size, int device, hip::Stream stream) {
  return RunStreamApi(stream,
                      [&](const StreamPtr&) { return RecordPrefetch(start, size, device); });
}

Status hipMemPrefetchAsync_v2(const void* start, size_t size, hip::MemLocation location,
                              unsigned flags, hip::Stream stream) {
  return RunStreamApi(stream, [&](const StreamPtr&) {
    return flags == 0 ? RecordPrefetch(start, size, ToDeviceId(location)) : kErrorInvalidValue;
  });
}

Status hipMemRangeGetAttribute(void* out, size_t bytes, RangeAttribute attribute, const void* start,
                               size_t size) {
  return RunApi([&] { return GetRangeAttribute(out, bytes, attribute, start, size); });
}

Status hipMemRangeGetAttributes(void** out, size_t* bytes, RangeAttribute* attributes, size_t count,
                                const void* start, size_t size) {
  return RunApi([&] {
    if (!out || !bytes || !attributes || count == 0) return kErrorInvalidValue;
    for (size_t i = 0; i < count; ++i) {
      HIP_TRY(GetRangeAttribute(out[i], bytes[i], attributes[i], start, size));
    }
    return kSuccess;
  });
}

Status hipStreamAttachMemAsync(hip::Stream handle, void* start, size_t size, unsigned flags) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    const std::optional<Block> block = FindBlock(start);
    return CheckArgument(block && (block->on_device() || size == 0 || size == block->size) &&
                         (flags == hip::kMemAttachGlobal || flags == hip::kMemAttachHost ||
                          (flags == hip::kMemAttachSingle && !stream->is_null)));
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
