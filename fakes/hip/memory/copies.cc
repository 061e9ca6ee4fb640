// API functions for linear copies, and for 1D, 2D and 3D memsets.
#include "fakes/hip/memory/copies.h"

#include "fakes/hip/graph/capture.h"
#include "fakes/hip/module/modules.h"

namespace quotarig::fake_hip {
namespace {

using hip::CopyKind;

StatusOr<Copy> PreparePeerCopy(void* to, int to_device, const void* from, int from_device,
                               size_t size) {
  if (!FindDevice(to_device) || !FindDevice(from_device)) return kErrorInvalidDevice;
  return PrepareCopy(to, from, size, CopyKind::kDeviceToDevice);
}

Status ResolveSymbolOffset(const void* symbol, size_t size, size_t offset, CopyKind kind,
                           CopyKind invalid_direction, void*& start) {
  if (kind == CopyKind::kHostToHost || kind == invalid_direction)
    return kErrorInvalidMemcpyDirection;
  fakes::Range variable;
  HIP_TRY(FindRegisteredVariable(symbol, GetCurrentDevice(), variable));
  start = static_cast<std::byte*>(variable.base) + offset;
  return CheckArgument(offset <= variable.size && size <= variable.size - offset);
}

template <typename Element>
StatusOr<Fill> PrepareFill2D(void* to, Element value, size_t count, size_t pitch = 0,
                             size_t height = 1) {
  return PrepareFill({static_cast<std::byte*>(to), pitch}, {count, height, 1},
                     static_cast<std::make_unsigned_t<Element>>(value), sizeof value);
}

StatusOr<Fill> PrepareFill3D(const hip::PitchedPointer& to, int value, const hip::Extent& extent) {
  return PrepareFill({static_cast<std::byte*>(to.ptr), to.pitch, to.pitch * to.ysize}, extent,
                     static_cast<uint8_t>(value), 1);
}

}  // namespace

StatusOr<Copy> PrepareCopyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                                   CopyKind kind) {
  void* to = nullptr;
  HIP_TRY(ResolveSymbolOffset(symbol, size, offset, kind, CopyKind::kDeviceToHost, to));
  return PrepareCopy(to, from, size, kind);
}

StatusOr<Copy> PrepareCopyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                     CopyKind kind) {
  void* from = nullptr;
  HIP_TRY(ResolveSymbolOffset(symbol, size, offset, kind, CopyKind::kHostToDevice, from));
  return PrepareCopy(to, from, size, kind);
}

extern "C" {

Status hipMemcpy(void* to, const void* from, size_t size, CopyKind kind) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareCopy(to, from, size, kind); });
}
Status hipMemcpyAsync(void* to, const void* from, size_t size, CopyKind kind, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareCopy(to, from, size, kind); });
}

// Up to ROCm 6, this is captured like hipMemcpyAsync.
Status hipMemcpyWithStream(void* to, const void* from, size_t size, CopyKind kind,
                           hip::Stream handle) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    if (IsRocmAtLeast(7) && IsCapturing(*stream)) return RejectWaitDuringCapture(*stream);
    HIP_TRY(SubmitTransfer(stream, PrepareCopy(to, from, size, kind), SyncMode::kAsync));
    return IsCapturing(*stream) ? kSuccess : Synchronize(*stream);
  });
}

// The attributes are only hints and are ignored.
Status hipMemcpyBatchAsync(void** to, void** from, size_t* sizes, size_t count,
                           void* /*attributes*/, size_t* /*attribute_starts*/,
                           size_t /*attribute_count*/, size_t* failed, hip::Stream handle) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    if (to == nullptr || from == nullptr || sizes == nullptr || count == 0)
      return kErrorInvalidValue;
    for (size_t i = 0; i < count; ++i) {
      WriteOptionalOutput(failed, i);
      HIP_TRY(SubmitTransfer(stream, PrepareCopy(to[i], from[i], sizes[i], CopyKind::kDefault),
                             SyncMode::kAsync));
    }
    WriteOptionalOutput(failed, SIZE_MAX);
    return kSuccess;
  });
}

Status hipMemcpyHtoD(void* to, void* from, size_t size) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareCopy(to, from, size, CopyKind::kHostToDevice); });
}
Status hipMemcpyHtoDAsync(void* to, void* from, size_t size, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareCopy(to, from, size, CopyKind::kHostToDevice); });
}

Status hipMemcpyDtoH(void* to, void* from, size_t size) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareCopy(to, from, size, CopyKind::kDeviceToHost); });
}
Status hipMemcpyDtoHAsync(void* to, void* from, size_t size, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareCopy(to, from, size, CopyKind::kDeviceToHost); });
}

Status hipMemcpyDtoD(void* to, void* from, size_t size) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareCopy(to, from, size, CopyKind::kDeviceToDevice); });
}
Status hipMemcpyDtoDAsync(void* to, void* from, size_t size, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareCopy(to, from, size, CopyKind::kDeviceToDevice); });
}

Status hipMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t size) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PreparePeerCopy(to, to_device, from, from_device, size); });
}
Status hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                          hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PreparePeerCopy(to, to_device, from, from_device, size); });
}

Status hipMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                         CopyKind kind) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareCopyToSymbol(symbol, from, size, offset, kind); });
}
Status hipMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                              CopyKind kind, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareCopyToSymbol(symbol, from, size, offset, kind); });
}

Status hipMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                           CopyKind kind) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareCopyFromSymbol(to, symbol, size, offset, kind); });
}
Status hipMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                CopyKind kind, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareCopyFromSymbol(to, symbol, size, offset, kind); });
}

Status hipMemset(void* to, int value, size_t count) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareFill2D(to, static_cast<uint8_t>(value), count); });
}
Status hipMemsetAsync(void* to, int value, size_t count, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareFill2D(to, static_cast<uint8_t>(value), count); });
}

Status hipMemsetD8(void* to, unsigned char value, size_t count) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareFill2D(to, value, count); });
}
Status hipMemsetD8Async(void* to, unsigned char value, size_t count, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] { return PrepareFill2D(to, value, count); });
}

Status hipMemsetD16(void* to, unsigned short value, size_t count) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareFill2D(to, value, count); });
}
Status hipMemsetD16Async(void* to, unsigned short value, size_t count, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] { return PrepareFill2D(to, value, count); });
}

Status hipMemsetD32(void* to, int value, size_t count) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareFill2D(to, value, count); });
}
Status hipMemsetD32Async(void* to, int value, size_t count, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] { return PrepareFill2D(to, value, count); });
}

Status hipMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return RunTransferApi(SyncMode::kBlocking, nullptr, [&] {
    return PrepareFill2D(to, static_cast<uint8_t>(value), width, pitch, height);
  });
}
Status hipMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                        hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] {
    return PrepareFill2D(to, static_cast<uint8_t>(value), width, pitch, height);
  });
}

Status hipMemsetD2D8(void* to, size_t pitch, unsigned char value, size_t width, size_t height) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareFill2D(to, value, width, pitch, height); });
}
Status hipMemsetD2D8Async(void* to, size_t pitch, unsigned char value, size_t width, size_t height,
                          hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareFill2D(to, value, width, pitch, height); });
}

Status hipMemsetD2D16(void* to, size_t pitch, unsigned short value, size_t width, size_t height) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareFill2D(to, value, width, pitch, height); });
}
Status hipMemsetD2D16Async(void* to, size_t pitch, unsigned short value, size_t width,
                           size_t height, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareFill2D(to, value, width, pitch, height); });
}

Status hipMemsetD2D32(void* to, size_t pitch, unsigned value, size_t width, size_t height) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareFill2D(to, value, width, pitch, height); });
}
Status hipMemsetD2D32Async(void* to, size_t pitch, unsigned value, size_t width, size_t height,
                           hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream,
                        [&] { return PrepareFill2D(to, value, width, pitch, height); });
}

Status hipMemset3D(hip::PitchedPointer to, int value, hip::Extent extent) {
  return RunTransferApi(SyncMode::kBlocking, nullptr,
                        [&] { return PrepareFill3D(to, value, extent); });
}
Status hipMemset3DAsync(hip::PitchedPointer to, int value, hip::Extent extent, hip::Stream stream) {
  return RunTransferApi(SyncMode::kAsync, stream, [&] { return PrepareFill3D(to, value, extent); });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
