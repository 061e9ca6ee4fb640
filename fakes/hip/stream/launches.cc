#include "fakes/hip/stream/launches.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <span>

#include "fakes/hip/device/device_limits.h"
#include "fakes/hip/graph/capture.h"
#include "fakes/hip/module/functions.h"
#include "fakes/hip/stream/events.h"

namespace quotarig::fake_hip {
namespace {

// The common form of the arguments of all launch functions.
struct LaunchRequest {
  const void* kernel;  // a stub, or with `by_handle` a module's function
  hip::Dim3 grid, block;
  size_t shared_bytes = 0;
  hip::Stream stream = nullptr;
  void** values = nullptr;
  void** extra = nullptr;
  bool by_handle = false;
  bool grid_in_items = false;  // `grid` counts work-items, not blocks
  bool cooperative = false;
  hip::Event start = nullptr, stop = nullptr;
};

// Pending <<< >>> configurations, which nest when a launch's arguments launch kernels. A fixed
// array needs no destructor, so it still works in exit handlers.
constinit thread_local LaunchRequest call_configuration_stack[16] = {};
constinit thread_local size_t call_configuration_depth = 0;

constexpr std::array kAxes = {&hip::Dim3::x, &hip::Dim3::y, &hip::Dim3::z};

uint64_t ComputeVolume(const hip::Dim3& size) {
  return std::min<uint64_t>(uint64_t{size.x} * size.y, UINT32_MAX) * size.z;
}

Status ValidateLaunchDimensions(const LaunchRequest& request, const Function& function) {
  const uint64_t threads = ComputeVolume(request.block);
  if (threads == 0 || ComputeVolume(request.grid) == 0) {
    return IsRocmAtLeast(7) && threads != 0 ? kErrorInvalidValue : kErrorInvalidConfiguration;
  }
  if (threads > kMaxBlockSize) {
    return request.by_handle && !IsRocmAtLeast(7) ? kErrorInvalidValue : kErrorInvalidConfiguration;
  }
  const size_t shared_capacity = function.device->shared_memory;
  HIP_TRY(
      CheckArgument(request.shared_bytes <= shared_capacity &&
                    request.shared_bytes + function.kernel.group_segment_size <= shared_capacity));
  if (threads > static_cast<uint64_t>(GetMaxBlockSize(function))) return kErrorLaunchFailure;
  if (!request.cooperative) return kSuccess;
  if (!GetAgentInfo<bool>(function.device->agent, hsa::AgentInfo::kCooperativeQueues)) {
    return kErrorLaunchFailure;
  }
  const uint64_t resident =
      ComputeBlocksPerMultiprocessor(function, static_cast<int>(threads), request.shared_bytes) *
      CountUsableMultiprocessors(*function.device);
  return ComputeVolume(request.grid) <= resident ? kSuccess : kErrorCooperativeLaunchTooLarge;
}

Status SetPacketDimensions(const LaunchRequest& request, hsa::DispatchPacket& packet) {
#pragma GCC unroll 3
  for (size_t axis = 0; axis < kAxes.size(); ++axis) {
    const uint64_t block = request.block.*kAxes[axis];
    const uint64_t items = request.grid.*kAxes[axis] * (request.grid_in_items ? 1 : block);
    if (items > UINT32_MAX) return kErrorInvalidConfiguration;
    packet.workgroup_size[axis] = static_cast<uint16_t>(std::min(block, items));
    packet.grid_size[axis] = static_cast<uint32_t>(items);
  }
  packet.group_segment_size += static_cast<uint32_t>(request.shared_bytes);
  return kSuccess;
}

bool CopyArgumentBuffer(void** extra, std::span<std::byte> arguments) {
  if (ToAddress(extra[0]) != hip::kLaunchParamBufferPointer ||
      ToAddress(extra[2]) != hip::kLaunchParamBufferSize ||
      ToAddress(extra[4]) != hip::kLaunchParamEnd || extra[3] == nullptr) {
    return false;
  }
  const size_t size = std::min(*static_cast<const size_t*>(extra[3]), arguments.size());
  if (size != 0 && extra[1] == nullptr) return false;
  std::copy_n(static_cast<const std::byte*>(extra[1]), size, arguments.begin());
  std::fill(arguments.begin() + static_cast<ptrdiff_t>(size), arguments.end(), std::byte{});
  return true;
}

bool CopyArgumentValues(const abi::Kernel& kernel, void** values, std::span<std::byte> arguments) {
  std::ranges::fill(arguments, std::byte{});
  for (const abi::KernelArgument& argument : kernel.arguments) {
    const auto* value = values == nullptr ? nullptr : static_cast<const std::byte*>(*values++);
    if (value == nullptr) return false;
    std::copy_n(value, argument.size, arguments.begin() + argument.offset);
  }
  return true;
}

// REQUIRES: `packet` comes from function.MakeDispatchPacket(), and `arguments` has exactly the
// kernel's kernarg size.
Status PopulateDispatch(const LaunchRequest& request, const Function& function,
                        const Device& device, hsa::DispatchPacket& packet,
                        std::span<std::byte> arguments) {
  if (function.device != &device) return kErrorInvalidDevice;
  HIP_TRY(ValidateLaunchDimensions(request, function));
  HIP_TRY(SetPacketDimensions(request, packet));
  return CheckArgument(request.extra == nullptr
                           ? CopyArgumentValues(function.kernel, request.values, arguments)
                           : request.values == nullptr &&
                                 CopyArgumentBuffer(request.extra, arguments));
}

StatusOr<Launch> PrepareRequest(const LaunchRequest& request, const Device& device) {
  Launch launch;
  launch.kernel_handle = const_cast<void*>(request.kernel);
  if (request.by_handle) {
    launch.function = FindFunction(static_cast<hip::Function>(launch.kernel_handle));
    if (launch.function == nullptr) return kErrorInvalidHandle;
  } else {
    HIP_TRY(FindRegisteredFunction(request.kernel, device, launch.function));
  }
  launch.packet = launch.function->MakeDispatchPacket();
  launch.arguments.resize(launch.function->kernel.kernarg_size);
  HIP_TRY(PopulateDispatch(request, *launch.function, device, launch.packet, launch.arguments));
  return launch;
}

// Dispatches directly, without building a Launch. Returns nullopt if the slow path is needed.
std::optional<Status> TryFastLaunch(const LaunchRequest& request) {
  const StreamPtr& stream = FindStreamUnowned(request.stream);
  if (stream == nullptr || request.start != nullptr || request.stop != nullptr ||
      IsCapturing(*stream)) {
    return std::nullopt;
  }
  const Device& device = *stream->device;
  HIP_TRY(GetFaultStatus(device));
  FunctionPtr registered;
  if (!request.by_handle) HIP_TRY(FindRegisteredFunction(request.kernel, device, registered));
  const Function* function =
      request.by_handle
          ? FindFunctionUnowned(static_cast<hip::Function>(const_cast<void*>(request.kernel)))
          : registered.get();
  std::array<std::byte, 1024> argument_buffer;
  if (function == nullptr || function->kernel.kernarg_size > argument_buffer.size())
    return std::nullopt;

  hsa::DispatchPacket packet = function->MakeDispatchPacket();
  const std::span arguments(argument_buffer.data(), function->kernel.kernarg_size);
  HIP_TRY(PopulateDispatch(request, *function, device, packet, arguments));
  return Scheduler::ForDevice(device).Dispatch(stream, packet, arguments);
}

Status LaunchKernel(const LaunchRequest& request) {
  if (const std::optional<Status> status = TryFastLaunch(request)) return *status;
  StreamPtr stream;
  HIP_TRY(FindStream(request.stream, stream,
                     IsRocmAtLeast(7) ? kErrorContextIsDestroyed : kErrorInvalidValue));
  const StatusOr<Launch> launch = PrepareRequest(request, *stream->device);
  HIP_TRY(launch.status);
  if (request.start != nullptr)
    HIP_TRY(SubmitOperation(stream, EventRecordOperation::Prepare(request.start)));
  HIP_TRY(SubmitOperation(stream, launch));
  return request.stop == nullptr
             ? kSuccess
             : SubmitOperation(stream, EventRecordOperation::Prepare(request.stop));
}

Status RunLaunchApi(const LaunchRequest& request, const char* function = __builtin_FUNCTION()) {
  return RunApi<Precondition::kAnyDevice>([&] { return LaunchKernel(request); }, function);
}

Status LaunchWithGlobalSize(hip::Function handle, hip::Dim3 items, hip::Dim3 block,
                            size_t shared_bytes, hip::Stream stream, void** values, void** extra,
                            hip::Event start, hip::Event stop,
                            const char* function = __builtin_FUNCTION()) {
  return RunLaunchApi(
      {handle, items, block, shared_bytes, stream, values, extra, /*by_handle=*/true,
       /*grid_in_items=*/true, /*cooperative=*/false, start, stop},
      function);
}

LaunchRequest ToLaunchRequest(const hip::LaunchParameters& p) {
  return {p.func, p.gridDim, p.blockDim, p.sharedMem, p.stream, p.args};
}

LaunchRequest ToLaunchRequest(const hip::FunctionLaunchParameters& p) {
  return {p.function, p.gridDim,      p.blockDim, p.sharedMemBytes,
          p.hStream,  p.kernelParams, nullptr,    /*by_handle=*/true};
}

// The launches on different devices are not synchronized with each other.
template <typename Parameters>
Status LaunchOnMultipleDevices(const Parameters* list, size_t count, bool cooperative) {
  if (list == nullptr || count == 0 || count > GetPlatform().devices.size()) {
    return kErrorInvalidValue;
  }
  for (const Parameters& parameters : std::span(list, count)) {
    LaunchRequest request = ToLaunchRequest(parameters);
    request.cooperative = cooperative;
    HIP_TRY(request.stream == nullptr ? kErrorInvalidHandle : LaunchKernel(request));
  }
  return kSuccess;
}

template <typename Config>
Status LaunchWithConfig(LaunchRequest request, const Config& config) {
  if (config.numAttrs > 0 && config.attrs == nullptr) return kErrorInvalidValue;
  for (const hip::LaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == hip::LaunchAttributeId::kCooperative) {
      request.cooperative = attribute.value[0] != 0;
    }
  }
  return LaunchKernel(request);
}

}  // namespace

// A graph can outlive the module of one of its kernels.
Status Launch::Run(const StreamPtr& stream) const {
  if (!FindFunctionUnowned(reinterpret_cast<hip::Function>(ToAddress(function.get())))) {
    return kErrorInvalidDeviceFunction;
  }
  return Scheduler::ForDevice(*stream->device).Dispatch(stream, packet, arguments);
}

hip::KernelNodeParams Launch::GetNodeParams() const {
  argument_pointers.clear();
  for (const abi::KernelArgument& argument : function->kernel.arguments) {
    argument_pointers.push_back(const_cast<std::byte*>(arguments.data()) + argument.offset);
  }
  hip::KernelNodeParams params{
      .func = kernel_handle,
      .kernelParams = argument_pointers.data(),
      .sharedMemBytes = packet.group_segment_size - function->kernel.group_segment_size};
  for (size_t axis = 0; axis < kAxes.size(); ++axis) {
    params.blockDim.*kAxes[axis] = packet.workgroup_size[axis];
    params.gridDim.*kAxes[axis] = (packet.grid_size[axis] - 1) / packet.workgroup_size[axis] + 1;
  }
  return params;
}

StatusOr<Launch> PrepareLaunch(const hip::KernelNodeParams* parameters) {
  if (parameters == nullptr || parameters->func == nullptr) return kErrorInvalidValue;
  const auto& [block, extra, kernel, grid, values, shared_bytes] = *parameters;
  const FunctionPtr function = FindFunction(static_cast<hip::Function>(kernel));
  return PrepareRequest(
      {kernel, grid, block, shared_bytes, nullptr, values, extra, function != nullptr},
      function != nullptr ? *function->device : GetCurrentDevice());
}

extern "C" {

Status hipLaunchKernel(const void* stub, hip::Dim3 grid, hip::Dim3 block, void** values,
                       size_t shared_bytes, hip::Stream stream) {
  return RunLaunchApi({stub, grid, block, shared_bytes, stream, values});
}

// The only flag lets kernels overlap on one queue, which is not modelled.
Status hipExtLaunchKernel(const void* stub, hip::Dim3 grid, hip::Dim3 block, void** values,
                          size_t shared_bytes, hip::Stream stream, hip::Event start,
                          hip::Event stop, int /*flags*/) {
  LaunchRequest request{stub, grid, block, shared_bytes, stream, values};
  request.start = start;
  request.stop = stop;
  return RunLaunchApi(request);
}

Status hipLaunchCooperativeKernel(const void* stub, hip::Dim3 grid, hip::Dim3 block, void** values,
                                  unsigned shared_bytes, hip::Stream stream) {
  LaunchRequest request{stub, grid, block, shared_bytes, stream, values};
  request.cooperative = true;
  return RunLaunchApi(request);
}

Status hipLaunchKernelExC(const hip::LaunchConfig* config, const void* stub, void** values) {
  return RunApi<Precondition::kAnyDevice>([&] {
    if (config == nullptr) return kErrorInvalidValue;
    return LaunchWithConfig(
        {stub, config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream, values},
        *config);
  });
}

Status hipModuleLaunchKernel(hip::Function handle, unsigned grid_x, unsigned grid_y,
                             unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, hip::Stream stream, void** values,
                             void** extra) {
  const hip::Dim3 grid{grid_x, grid_y, grid_z};
  const hip::Dim3 block{block_x, block_y, block_z};
  return RunLaunchApi(
      {handle, grid, block, shared_bytes, stream, values, extra, /*by_handle=*/true});
}

Status hipModuleLaunchCooperativeKernel(hip::Function handle, unsigned grid_x, unsigned grid_y,
                                        unsigned grid_z, unsigned block_x, unsigned block_y,
                                        unsigned block_z, unsigned shared_bytes, hip::Stream stream,
                                        void** values) {
  const hip::Dim3 grid{grid_x, grid_y, grid_z};
  const hip::Dim3 block{block_x, block_y, block_z};
  LaunchRequest request{handle, grid, block, shared_bytes, stream, values};
  request.by_handle = request.cooperative = true;
  return RunLaunchApi(request);
}

Status hipDrvLaunchKernelEx(const hip::DriverLaunchConfig* config, hip::Function handle,
                            void** values, void** extra) {
  return RunApi<Precondition::kAnyDevice>([&] {
    if (config == nullptr) return kErrorInvalidValue;
    return LaunchWithConfig({handle, config->gridDim, config->blockDim, config->sharedMemBytes,
                             config->hStream, values, extra, /*by_handle=*/true},
                            *config);
  });
}

Status hipExtModuleLaunchKernel(hip::Function handle, uint32_t x, uint32_t y, uint32_t z,
                                uint32_t block_x, uint32_t block_y, uint32_t block_z,
                                size_t shared_bytes, hip::Stream stream, void** values,
                                void** extra, hip::Event start, hip::Event stop,
                                uint32_t /*flags*/) {
  return LaunchWithGlobalSize(handle, {x, y, z}, {block_x, block_y, block_z}, shared_bytes, stream,
                              values, extra, start, stop);
}

Status hipHccModuleLaunchKernel(hip::Function handle, uint32_t x, uint32_t y, uint32_t z,
                                uint32_t block_x, uint32_t block_y, uint32_t block_z,
                                size_t shared_bytes, hip::Stream stream, void** values,
                                void** extra, hip::Event start, hip::Event stop) {
  return LaunchWithGlobalSize(handle, {x, y, z}, {block_x, block_y, block_z}, shared_bytes, stream,
                              values, extra, start, stop);
}

// AMD's header declares the two functions above with C++ linkage.
[[gnu::alias("hipExtModuleLaunchKernel")]] hip::fn::hipExtModuleLaunchKernel
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j;
[[gnu::alias("hipHccModuleLaunchKernel")]] hip::fn::hipHccModuleLaunchKernel
    _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_;

Status hipExtLaunchMultiKernelMultiDevice(hip::LaunchParameters* list, int count,
                                          unsigned /*flags*/) {
  return RunApi([&] { return LaunchOnMultipleDevices(list, count, false); });
}

Status hipLaunchCooperativeKernelMultiDevice(hip::LaunchParameters* list, int count,
                                             unsigned /*flags*/) {
  return RunApi([&] { return LaunchOnMultipleDevices(list, count, true); });
}

Status hipModuleLaunchCooperativeKernelMultiDevice(hip::FunctionLaunchParameters* list,
                                                   unsigned count, unsigned /*flags*/) {
  return RunApi([&] { return LaunchOnMultipleDevices(list, count, true); });
}

// Succeeds even without a device: a failure would make <<< >>> silently skip the launch.
Status __hipPushCallConfiguration(hip::Dim3 grid, hip::Dim3 block, size_t shared_bytes,
                                  hip::Stream stream) {
  return RunApi<Precondition::kNone>([&] {
    if (call_configuration_depth == std::size(call_configuration_stack))
      return ReportUnsupported("launches nested more than 16 deep");
    return WriteOutput(&call_configuration_stack[call_configuration_depth++],
                       {nullptr, grid, block, shared_bytes, stream});
  });
}

Status __hipPopCallConfiguration(hip::Dim3* grid, hip::Dim3* block, size_t* shared_bytes,
                                 hip::Stream* stream) {
  if (call_configuration_depth == 0) return SetLastError(kErrorMissingConfiguration);
  const LaunchRequest& top = call_configuration_stack[--call_configuration_depth];
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  return SetLastError(kSuccess);
}

}  // extern "C"
}  // namespace quotarig::fake_hip
