// Memory queries through rocm_smi and amd_smi. These functions have the same ABI in every version.
#include <vector>

#include "abi/amdsmi.h"
#include "abi/rsmi.h"
#include "harness/workload/program/call_log.h"
#include "harness/workload/program/hip_steps.h"
#include "harness/workload/program/library.h"

namespace quotarig::workload {
namespace {

using scenario::RuntimeFunction;

template <typename Signature, typename... Arguments>
void CallSmiFunction(const Library& library, const char* function, Arguments... arguments) {
  const auto status =
      InvokeLogged(function, library.GetFunction<Signature>(function), arguments...);
  using Status = decltype(status);
  if (status == Status::kSuccess) return;
  throw HipFailure(function, status == Status::kNotSupported ? hip::Status::kErrorNotSupported
                                                             : hip::Status::kErrorInvalidValue);
}

// `function` is the total or the usage query, which have the same signature.
uint64_t QueryRocmSmi(const char* function, int gpu) {
  static const Library kLibrary = [] {
    Library library("librocm_smi64", {1, 7, 6, 5});
    CallSmiFunction<rsmi::fn::rsmi_init>(library, "rsmi_init", 0U);
    return library;
  }();
  uint64_t bytes = 0;
  CallSmiFunction<rsmi::fn::rsmi_dev_memory_total_get>(kLibrary, function, gpu,
                                                       rsmi::MemoryType::kVram, &bytes);
  return bytes;
}

// Calls `function` twice: for the count, then for the handles.
template <typename Handle, typename Signature, typename... Owner>
std::vector<Handle> ListSmiHandles(const Library& library, const char* function, Owner... owner) {
  uint32_t count = 0;
  CallSmiFunction<Signature>(library, function, owner..., &count, nullptr);
  std::vector<Handle> handles(count);
  CallSmiFunction<Signature>(library, function, owner..., &count, handles.data());
  handles.resize(count);
  return handles;
}

uint64_t QueryAmdSmi(const char* function, int gpu) {
  using namespace amdsmi;
  static const Library kLibrary = [] {
    Library library("libamd_smi", {26, 27, 25, 24, 23});
    CallSmiFunction<fn::amdsmi_init>(library, "amdsmi_init", kInitGpus);
    return library;
  }();
  for (Socket socket : ListSmiHandles<Socket, fn::amdsmi_get_socket_handles>(
           kLibrary, "amdsmi_get_socket_handles")) {
    for (Processor processor : ListSmiHandles<Processor, fn::amdsmi_get_processor_handles>(
             kLibrary, "amdsmi_get_processor_handles", socket)) {
      if (gpu-- > 0) continue;
      uint64_t bytes = 0;
      CallSmiFunction<fn::amdsmi_get_gpu_memory_total>(kLibrary, function, processor,
                                                       MemoryType::kVram, &bytes);
      return bytes;
    }
  }
  throw HipFailure(function, hip::Status::kErrorInvalidValue);
}

}  // namespace

void CallSmi(const CallContext& call_context) {
  const RuntimeFunction call = call_context.call.function;
  const char* function = GetInfo(call).name.data();  // a literal, so it is terminated
  const int gpu = call_context.thread.ResolveDevice(call_context.gpu);
  const bool is_rocm_smi =
      call == RuntimeFunction::kRsmiTotal || call == RuntimeFunction::kRsmiUsage;
  const bool is_total =
      call == RuntimeFunction::kRsmiTotal || call == RuntimeFunction::kAmdsmiTotal;
  call_context.log.RecordReturnValue(
      is_total ? scenario::ReturnKey::kTotal : scenario::ReturnKey::kUsed,
      is_rocm_smi ? QueryRocmSmi(function, gpu) : QueryAmdSmi(function, gpu));
}

}  // namespace quotarig::workload
