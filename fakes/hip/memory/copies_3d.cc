// API functions for 2D, 3D and array copies. Each is converted to hipMemcpy3D parameters.
#include <climits>

#include "fakes/hip/memory/arrays.h"
#include "fakes/hip/memory/copies.h"

namespace quotarig::fake_hip {
namespace {

using DriverSide = hip::DriverCopy3D::Side;

// The source or destination of a copy. `position.x` is in bytes.
struct CopyEndpoint {
  hip::Array* array = nullptr;
  hip::Position position{};
  hip::PitchedPointer memory{};
  bool is_array = false;  // distinguishes a null array from linear memory
};

CopyEndpoint MakeMemoryEndpoint(const void* pointer, size_t pitch, hip::Position position = {},
                                size_t height = 0) {
  return {nullptr, position, {const_cast<void*>(pointer), pitch, 0, height}};
}

CopyEndpoint MakeArrayEndpoint(const hip::Array* array, hip::Position position) {
  return {const_cast<hip::Array*>(array), position, {}, true};
}

StatusOr<Copy> PrepareEndpointCopy(CopyEndpoint to, CopyEndpoint from, hip::Extent bytes,
                                   hip::CopyKind kind) {
  size_t element = 1;
  for (CopyEndpoint* endpoint : {&to, &from}) {
    if (!endpoint->is_array) continue;
    const auto array = FindArray(endpoint->array);
    if (array == nullptr) return kErrorInvalidValue;
    element = array->element_bytes();
    endpoint->position.x /= element;
  }
  bytes.width /= element;
  return PrepareCopy(
      {from.array, from.position, from.memory, to.array, to.position, to.memory, bytes, kind});
}

StatusOr<Copy> PrepareCopy2D(const CopyEndpoint& to, const CopyEndpoint& from, size_t width,
                             size_t height, hip::CopyKind kind) {
  for (const CopyEndpoint* endpoint : {&from, &to}) {
    if (endpoint->is_array && endpoint->array == nullptr) return kErrorInvalidHandle;
    if (!endpoint->is_array && endpoint->memory.ptr == nullptr && width * height != 0) {
      return kErrorInvalidValue;
    }
    if (!endpoint->is_array && endpoint->memory.pitch < width) return kErrorInvalidPitchValue;
  }
  return PrepareEndpointCopy(to, from, {width, height, 1}, kind);
}

StatusOr<Copy> PrepareCopy1D(const CopyEndpoint& to, const CopyEndpoint& from, size_t size) {
  return PrepareEndpointCopy(to, from, {size, 1, 1}, hip::CopyKind::kDefault);
}

// ROCm spreads the bytes evenly over all the array's rows.
StatusOr<Copy> PrepareArrayCopy(const hip::Array* handle, hip::Position position,
                                const void* memory, size_t size, hip::CopyKind kind,
                                bool into_array) {
  const auto array = FindArray(handle);
  if (array == nullptr) return kErrorInvalidValue;
  const size_t height = array->extent_in_bytes().height;
  const CopyEndpoint endpoints[] = {MakeArrayEndpoint(handle, position),
                                    MakeMemoryEndpoint(memory, size / height)};
  return PrepareEndpointCopy(endpoints[into_array ? 0 : 1], endpoints[into_array ? 1 : 0],
                             {size / height, height, 1}, kind);
}

// A pitch of 0 means `width`.
CopyEndpoint ToEndpoint(const DriverSide& side, size_t width) {
  const auto has_type = [&](hip::MemoryType type, hip::MemoryType5 rocm5_type) {
    return side.memoryType ==
           (GetSonameMajor() >= 6 ? static_cast<int>(type) : static_cast<int>(rocm5_type));
  };
  const hip::Position position{side.XInBytes, side.Y, side.Z};
  if (has_type(hip::MemoryType::kArray, hip::MemoryType5::kArray))
    return MakeArrayEndpoint(side.array, position);
  return MakeMemoryEndpoint(
      has_type(hip::MemoryType::kHost, hip::MemoryType5::kHost) ? side.host : side.device,
      side.pitch != 0 ? side.pitch : width, position, side.height);
}

StatusOr<Copy> PrepareDriverCopy(const DriverSide& to, const DriverSide& from,
                                 const hip::Extent& bytes) {
  HIP_TRY(CheckArgument(to.pitch < INT_MAX && from.pitch < INT_MAX));
  return PrepareEndpointCopy(ToEndpoint(to, bytes.width), ToEndpoint(from, bytes.width), bytes,
                             hip::CopyKind::kDefault);
}

StatusOr<Copy> PrepareDriverCopy2D(const hip::DriverCopy2D* copy) {
  if (copy == nullptr) return kErrorInvalidValue;
  const auto widen = [](const hip::DriverCopy2D::Side& s) {
    return DriverSide{s.XInBytes, s.Y, 0, 0, s.memoryType, s.host, s.device, s.array, s.pitch};
  };
  return PrepareDriverCopy(widen(copy->dst), widen(copy->src),
                           {copy->WidthInBytes, copy->Height, 1});
}

template <typename Layout>
StatusOr<Copy> PrepareFromLayout(const Layout& copy) {
  const auto widen = [](const typename Layout::Side& s) {
    return DriverSide{s.XInBytes, s.Y,      s.Z,     s.LOD,   s.memoryType,
                      s.host,     s.device, s.array, s.pitch, s.height};
  };
  return PrepareDriverCopy(widen(copy.dst), widen(copy.src),
                           {copy.WidthInBytes, copy.Height, copy.Depth});
}

}  // namespace

StatusOr<Copy> PrepareCopy3D(const hip::Copy3D* copy) {
  if (copy == nullptr || (copy->srcArray == nullptr) == (copy->srcPtr.ptr == nullptr) ||
      (copy->dstArray == nullptr) == (copy->dstPtr.ptr == nullptr)) {
    return kErrorInvalidValue;
  }
  const auto from = FindArray(copy->srcArray);
  const auto to = FindArray(copy->dstArray);
  HIP_TRY(CheckArgument(!from || !to || from->element_bytes() == to->element_bytes()));
  for (const hip::PitchedPointer& memory : {copy->srcPtr, copy->dstPtr}) {
    if (memory.pitch < memory.xsize) return kErrorInvalidPitchValue;
    HIP_TRY(CheckArgument(memory.pitch < INT_MAX));
  }
  return PrepareCopy(*copy);
}

StatusOr<Copy> PrepareDriverCopy3D(const hip::DriverCopy3D* copy) {
  if (copy == nullptr) return kErrorInvalidValue;
  return GetSonameMajor() >= 6
             ? PrepareFromLayout(*copy)
             : PrepareFromLayout(*reinterpret_cast<const hip::DriverCopy3D5*>(copy));
}

extern "C" {

Status hipMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                   size_t height, hip::CopyKind kind) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareCopy2D(MakeMemoryEndpoint(to, to_pitch), MakeMemoryEndpoint(from, from_pitch),
                         width, height, kind);
  });
}
Status hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                        size_t width, size_t height, hip::CopyKind kind, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] {
    return PrepareCopy2D(MakeMemoryEndpoint(to, to_pitch), MakeMemoryEndpoint(from, from_pitch),
                         width, height, kind);
  });
}

Status hipMemcpy2DToArray(hip::Array* to, size_t x, size_t y, const void* from, size_t pitch,
                          size_t width, size_t height, hip::CopyKind kind) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareCopy2D(MakeArrayEndpoint(to, {x, y}), MakeMemoryEndpoint(from, pitch), width,
                         height, kind);
  });
}
Status hipMemcpy2DToArrayAsync(hip::Array* to, size_t x, size_t y, const void* from, size_t pitch,
                               size_t width, size_t height, hip::CopyKind kind,
                               hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] {
    return PrepareCopy2D(MakeArrayEndpoint(to, {x, y}), MakeMemoryEndpoint(from, pitch), width,
                         height, kind);
  });
}

Status hipMemcpy2DFromArray(void* to, size_t pitch, const hip::Array* from, size_t x, size_t y,
                            size_t width, size_t height, hip::CopyKind kind) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareCopy2D(MakeMemoryEndpoint(to, pitch), MakeArrayEndpoint(from, {x, y}), width,
                         height, kind);
  });
}
Status hipMemcpy2DFromArrayAsync(void* to, size_t pitch, const hip::Array* from, size_t x, size_t y,
                                 size_t width, size_t height, hip::CopyKind kind,
                                 hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] {
    return PrepareCopy2D(MakeMemoryEndpoint(to, pitch), MakeArrayEndpoint(from, {x, y}), width,
                         height, kind);
  });
}

Status hipMemcpy2DArrayToArray(hip::Array* to, size_t to_x, size_t to_y, const hip::Array* from,
                               size_t from_x, size_t from_y, size_t width, size_t height,
                               hip::CopyKind kind) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareCopy2D(MakeArrayEndpoint(to, {to_x, to_y}),
                         MakeArrayEndpoint(from, {from_x, from_y}), width, height, kind);
  });
}

Status hipMemcpyParam2D(const hip::DriverCopy2D* copy) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] { return PrepareDriverCopy2D(copy); });
}
Status hipMemcpyParam2DAsync(const hip::DriverCopy2D* copy, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] { return PrepareDriverCopy2D(copy); });
}

Status hipDrvMemcpy2DUnaligned(const hip::DriverCopy2D* copy) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] { return PrepareDriverCopy2D(copy); });
}

Status hipMemcpy3D(const hip::Copy3D* copy) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] { return PrepareCopy3D(copy); });
}
Status hipMemcpy3DAsync(const hip::Copy3D* copy, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] { return PrepareCopy3D(copy); });
}

Status hipDrvMemcpy3D(const hip::DriverCopy3D* copy) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] { return PrepareDriverCopy3D(copy); });
}
Status hipDrvMemcpy3DAsync(const hip::DriverCopy3D* copy, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] { return PrepareDriverCopy3D(copy); });
}

Status hipMemcpyToArray(hip::Array* to, size_t x, size_t y, const void* from, size_t size,
                        hip::CopyKind kind) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareArrayCopy(to, {x, y}, from, size, kind, true);
  });
}

Status hipMemcpyFromArray(void* to, const hip::Array* from, size_t x, size_t y, size_t size,
                          hip::CopyKind kind) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareArrayCopy(from, {x, y}, to, size, kind, false);
  });
}

Status hipMemcpyHtoA(hip::Array* to, size_t offset, const void* from, size_t size) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareCopy1D(MakeArrayEndpoint(to, {offset}), MakeMemoryEndpoint(from, size), size);
  });
}
Status hipMemcpyHtoAAsync(hip::Array* to, size_t offset, const void* from, size_t size,
                          hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] {
    return PrepareCopy1D(MakeArrayEndpoint(to, {offset}), MakeMemoryEndpoint(from, size), size);
  });
}

Status hipMemcpyAtoH(void* to, hip::Array* from, size_t offset, size_t size) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareCopy1D(MakeMemoryEndpoint(to, size), MakeArrayEndpoint(from, {offset}), size);
  });
}
Status hipMemcpyAtoHAsync(void* to, hip::Array* from, size_t offset, size_t size,
                          hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] {
    return PrepareCopy1D(MakeMemoryEndpoint(to, size), MakeArrayEndpoint(from, {offset}), size);
  });
}

Status hipMemcpyDtoA(hip::Array* to, size_t offset, void* from, size_t size) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareCopy1D(MakeArrayEndpoint(to, {offset}), MakeMemoryEndpoint(from, size), size);
  });
}

Status hipMemcpyAtoD(void* to, hip::Array* from, size_t offset, size_t size) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareCopy1D(MakeMemoryEndpoint(to, size), MakeArrayEndpoint(from, {offset}), size);
  });
}

Status hipMemcpyAtoA(hip::Array* to, size_t to_offset, hip::Array* from, size_t from_offset,
                     size_t size) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareCopy1D(MakeArrayEndpoint(to, {to_offset}), MakeArrayEndpoint(from, {from_offset}),
                         size);
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
