#include <sys/ioctl.h>

#include <optional>

#include "base/check.h"
#include "harness/workload/program/hip_steps.h"
#include "harness/workload/protocol/call_marker.h"

namespace quotarig::workload {
namespace {

using scenario::Operand;
using scenario::ReturnKey;
using scenario::RuntimeFunction;

void RecordDeviceDescription(const DeviceDescription& description, StepLog& log) {
  log.RecordReturnValue(ReturnKey::kTotal, description.memory.count());
  log.RecordReturnValue(ReturnKey::kCus, description.cus);
}

// Executes the HIP calls that neither create nor use a block.
void CallHip(const CallContext& call_context) {
  HipThread& thread = call_context.thread;
  StepLog& log = call_context.log;
  const HipApi& api = thread.resource_cache().GetApi();
  const int gpu = thread.ResolveDevice(call_context.gpu);

  switch (call_context.call.function) {
    case RuntimeFunction::kInit:
      return api.hipInit(0);
    case RuntimeFunction::kGetDeviceCount:
      return log.RecordReturnValue(ReturnKey::kCount, api.hipGetDeviceCount.CallForResult());
    case RuntimeFunction::kSetDevice:
      return thread.SetDefaultDevice(gpu);
    case RuntimeFunction::kGetDevice:
      thread.ActivateDevice(gpu);
      return log.RecordReturnValue(ReturnKey::kDevice, api.hipGetDevice.CallForResult());
    case RuntimeFunction::kDeviceSynchronize:
      thread.ActivateDevice(gpu);
      return api.hipDeviceSynchronize();
    case RuntimeFunction::kDeviceReset:
      thread.ActivateDevice(gpu);
      api.hipDeviceReset();
      return thread.resource_cache().HandleDeviceReset(gpu);
    case RuntimeFunction::kGetLastError:
      return api.hipGetLastError();
    case RuntimeFunction::kPeekAtLastError:
      return api.hipPeekAtLastError();
    case RuntimeFunction::kStreamCreate:
      thread.ActivateDevice(gpu);
      api.hipStreamCreate.CallForResult();
      return;
    case RuntimeFunction::kStreamSynchronize:
      return api.hipStreamSynchronize(thread.GetThreadStream(gpu));
    case RuntimeFunction::kMemGetInfo: {
      thread.ActivateDevice(gpu);
      size_t total = 0;
      log.RecordReturnValue(ReturnKey::kFree, api.hipMemGetInfo.CallForResult(&total));
      return log.RecordReturnValue(ReturnKey::kTotal, total);
    }
    case RuntimeFunction::kDeviceTotalMem:
      return log.RecordReturnValue(ReturnKey::kTotal, api.hipDeviceTotalMem.CallForResult(gpu));
    case RuntimeFunction::kGetDeviceProperties:
      return RecordDeviceDescription(QueryDevice(api, gpu), log);
    case RuntimeFunction::kGetDevicePropertiesR0000:
      return RecordDeviceDescription(QueryDeviceR0000(api, gpu), log);
    case RuntimeFunction::kDeviceGetAttribute: {
      const int total =
          api.hipDeviceGetAttribute.CallForResult(hip::DeviceAttribute::kTotalGlobalMem, gpu);
      const int cus =
          api.hipDeviceGetAttribute.CallForResult(hip::DeviceAttribute::kMultiprocessorCount, gpu);
      return RecordDeviceDescription({.memory = Bytes(static_cast<unsigned>(total)), .cus = cus},
                                     log);
    }
    case RuntimeFunction::kMemPoolTrimTo:
      return api.hipMemPoolTrimTo(thread.resource_cache().GetPool(gpu), 0);
    case RuntimeFunction::kMemPoolDestroy:
      api.hipMemPoolDestroy(thread.resource_cache().GetPool(gpu));
      return thread.resource_cache().InvalidatePool(gpu);
    default:
      QR_CHECK(call_context.call.function == RuntimeFunction::kDeviceGraphMemTrim);
      return api.hipDeviceGraphMemTrim(gpu);
  }
}

class ScopedCallMarker {
 public:
  explicit ScopedCallMarker(const CallContext& call_context) {
    // Load HIP first, so that loading is outside the marked call.
    if (GetInfo(call_context.call.function).name.starts_with("hip"))
      call_context.thread.resource_cache().GetApi();
    ioctl(-1, kCallMarkerRequest, static_cast<uint64_t>(call_context.call.function));
  }
  ScopedCallMarker(const ScopedCallMarker&) = delete;
  ScopedCallMarker& operator=(const ScopedCallMarker&) = delete;
  ~ScopedCallMarker() { ioctl(-1, kCallMarkerRequest, kEndOfCall); }
};

}  // namespace

void ExecuteCall(const CallContext& call_context) {
  const scenario::Call& call = call_context.call;
  const scenario::CallInfo& info = GetInfo(call.function);
  std::optional<ScopedCallMarker> marker;
  if (call_context.context.marks_calls()) marker.emplace(call_context);
  const bool is_hsa = info.name.starts_with("hsa_");
  const auto record_activity = [&](const Block& block) {
    HipResourceCache& runtime = call_context.thread.resource_cache();
    RealGpuTracker* gpu_tracker = runtime.gpu_tracker();
    if (gpu_tracker == nullptr) return;
    gpu_tracker->RecordCall(is_hsa ? nullptr : &runtime.GetApi(),
                            call_context.thread.ResolveDevice(call_context.gpu), call.function,
                            block);
  };
  if (info.operand == Operand::kSize || info.operand == Operand::kExportedBlock) {
    // The name stays bound to a null pointer if the call fails.
    if (!call.block.empty()) call_context.blocks.Bind(call.block, {.size = call.size});
    const Block block = is_hsa ? CallHsa(call_context) : AllocateWithHip(call_context);
    if (!call.block.empty()) call_context.blocks.Bind(call.block, block);
    record_activity(block);
  } else if (is_hsa) {
    record_activity(CallHsa(call_context));
  } else if (!info.name.starts_with("hip")) {
    CallSmi(call_context);
  } else if (info.operand == Operand::kBlock) {
    const Block block = call_context.blocks.Get(call.block);
    UseBlockWithHip(call_context, block);
    record_activity(block);
  } else {
    CallHip(call_context);
  }
}

}  // namespace quotarig::workload
