#include "fakes/hip/module/functions.h"

#include <algorithm>
#include <climits>

#include "fakes/hip/device/device_limits.h"
#include "fakes/hip/memory/memory.h"

namespace quotarig::fake_hip {
namespace {

using hip::FunctionAttribute;

constexpr size_t kSimdsPerMultiprocessor = 4;

size_t GetWavefrontSize(const Device& device) { return device.has_wgps ? 32 : 64; }

struct RegisterFile {
  size_t vgpr_count;    // per SIMD
  size_t vgpr_granule;  // allocation granularity per wavefront
};

RegisterFile GetRegisterFile(const Device& device) {
  if (device.major >= 12 || device.gfx == "gfx1100" || device.gfx == "gfx1101") return {1536, 24};
  if (device.major >= 10) return {1024, device.major == 10 && device.minor < 3 ? 8U : 16U};
  return device.gfx == "gfx90a" || device.minor >= 4 ? RegisterFile{512, 8} : RegisterFile{256, 4};
}

// Returns the threads per multiprocessor that the kernel's register usage allows.
size_t ComputeMaxResidentThreads(const Function& function) {
  const Device& device = *function.device;
  const abi::Kernel& kernel = function.kernel;
  const RegisterFile file = GetRegisterFile(device);
  size_t waves = device.major <= 9 ? 8 : 16;
  if (kernel.vgprs > 0)
    waves = std::min(waves, file.vgpr_count / RoundUp(kernel.vgprs, file.vgpr_granule));
  if (kernel.sgprs > 0 && device.major <= 9)
    waves = std::min(waves, 800 / RoundUp(kernel.sgprs, 16));
  return kSimdsPerMultiprocessor * waves * GetWavefrontSize(device);
}

Status ComputeMaxPotentialBlockSize(int* grid, int* block, const Function& function,
                                    size_t shared_bytes, int limit) {
  const size_t requested = limit <= 0 || limit > kMaxBlockSize ? GetMaxBlockSize(function) : limit;
  const size_t threads = std::min(ComputeMaxResidentThreads(function),
                                  RoundUp(requested, GetWavefrontSize(*function.device)));
  if (threads == 0) return kErrorUnknown;
  HIP_TRY(WriteOutput(block, static_cast<int>(threads)));
  return WriteOutput(grid, CountUsableMultiprocessors(*function.device) *
                               ComputeBlocksPerMultiprocessor(function, *block, shared_bytes));
}

Status ComputeMaxActiveBlocks(int* blocks, const Function& function, int block_size,
                              size_t shared_bytes, unsigned flags = 0) {
  HIP_TRY(CheckArgument(block_size > 0 && flags <= 1));
  return WriteOutput(blocks, ComputeBlocksPerMultiprocessor(function, block_size, shared_bytes));
}

hip::FunctionAttributes GetFunctionAttributes(const Function& function) {
  const abi::Kernel& kernel = function.kernel;
  const int version = function.device->major * 10 + function.device->minor;
  return {.binaryVersion = version,
          .localSizeBytes = kernel.private_segment_size,
          .maxDynamicSharedSizeBytes =
              static_cast<int>(function.device->shared_memory - kernel.group_segment_size),
          .maxThreadsPerBlock = GetMaxBlockSize(function),
          .numRegs = static_cast<int>(kernel.vgprs),
          .ptxVersion = version,
          .sharedSizeBytes = kernel.group_segment_size};
}

// Like RunApi, but pass `body` the kernel identified by a host stub or by a function handle.
template <typename Body>
Status RunStubApi(const void* stub, Body body, const char* name = __builtin_FUNCTION()) {
  return RunApi(
      [&] {
        FunctionPtr function;
        HIP_TRY(FindRegisteredFunction(stub, GetCurrentDevice(), function));
        return body(*function);
      },
      name);
}

template <Status unknown_handle_status = kErrorInvalidValue, typename Body>
Status RunFunctionApi(hip::Function handle, Body body, const char* name = __builtin_FUNCTION()) {
  return RunApi(
      [&] {
        const FunctionPtr function = FindFunction(handle);
        return function == nullptr ? unknown_handle_status : body(*function);
      },
      name);
}

}  // namespace

int GetMaxBlockSize(const Function& function) {
  const uint32_t bound = function.kernel.max_workgroup_size;
  return bound == 0 ? kMaxBlockSize : static_cast<int>(std::min<uint32_t>(bound, kMaxBlockSize));
}

int ComputeBlocksPerMultiprocessor(const Function& function, int block_size, size_t shared_bytes) {
  const size_t shared_capacity = function.device->shared_memory;
  if (block_size > kMaxBlockSize || shared_bytes > shared_capacity) return 0;
  const size_t shared = shared_bytes + function.kernel.group_segment_size;
  const size_t blocks =
      ComputeMaxResidentThreads(function) / RoundUp(block_size, GetWavefrontSize(*function.device));
  return static_cast<int>(shared == 0 ? blocks : std::min(blocks, shared_capacity / shared));
}

extern "C" {

Status hipFuncGetAttributes(hip::FunctionAttributes* out, const void* stub) {
  return RunStubApi(stub, [&](const Function& function) {
    return WriteOutput(out, GetFunctionAttributes(function));
  });
}

Status hipFuncGetAttribute(int* out, FunctionAttribute attribute, hip::Function handle) {
  return RunFunctionApi<kErrorInvalidHandle>(handle, [&](const Function& function) {
    const hip::FunctionAttributes attributes = GetFunctionAttributes(function);
    // Indexed by FunctionAttribute.
    const int values[] = {attributes.maxThreadsPerBlock,
                          static_cast<int>(attributes.sharedSizeBytes),
                          static_cast<int>(attributes.constSizeBytes),
                          static_cast<int>(attributes.localSizeBytes),
                          attributes.numRegs,
                          attributes.ptxVersion,
                          attributes.binaryVersion,
                          attributes.cacheModeCA,
                          attributes.maxDynamicSharedSizeBytes,
                          attributes.preferredShmemCarveout};
    const auto index = static_cast<size_t>(attribute);
    return index < std::size(values) ? WriteOutput(out, values[index]) : kErrorInvalidValue;
  });
}

// AMD GPUs need no opt-in to use all shared memory, so HIP only validates the arguments.
Status hipFuncSetAttribute(const void* stub, FunctionAttribute attribute, int value) {
  return RunStubApi(stub, [&](const Function& function) {
    if (attribute == FunctionAttribute::kMaxDynamicSharedSizeBytes) {
      return CheckArgument(value >= 0 &&
                           value <= GetFunctionAttributes(function).maxDynamicSharedSizeBytes);
    }
    if (attribute == FunctionAttribute::kPreferredSharedMemoryCarveout) {
      return CheckArgument(value >= -1 && value <= 100);
    }
    return CheckArgument(attribute >= FunctionAttribute{} && attribute <= FunctionAttribute::kMax);
  });
}

Status hipFuncSetCacheConfig(const void* stub, int config) {
  return RunStubApi(stub, [&](const Function&) {
    return CheckArgument(config >= 0 && config < kCacheConfigCount);
  });
}

Status hipFuncSetSharedMemConfig(const void* stub, int config) {
  return RunStubApi(
      stub, [&](const Function&) { return CheckArgument(config >= 0 && config < kBankSizeCount); });
}

Status hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub, int block_size,
                                                    size_t shared_bytes) {
  return RunStubApi(stub, [&](const Function& function) {
    return ComputeMaxActiveBlocks(blocks, function, block_size, shared_bytes);
  });
}

Status hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                             int block_size, size_t shared_bytes,
                                                             unsigned flags) {
  return RunStubApi(stub, [&](const Function& function) {
    return ComputeMaxActiveBlocks(blocks, function, block_size, shared_bytes, flags);
  });
}

Status hipOccupancyMaxPotentialBlockSize(int* grid, int* block, const void* stub,
                                         size_t shared_bytes, int limit) {
  return RunStubApi(stub, [&](const Function& function) {
    return ComputeMaxPotentialBlockSize(grid, block, function, shared_bytes, limit);
  });
}

Status hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hip::Function handle,
                                                          int block_size, size_t shared_bytes) {
  return RunFunctionApi(handle, [&](const Function& function) {
    return ComputeMaxActiveBlocks(blocks, function, block_size, shared_bytes);
  });
}

Status hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, hip::Function handle, int block_size, size_t shared_bytes, unsigned flags) {
  return RunFunctionApi(handle, [&](const Function& function) {
    return ComputeMaxActiveBlocks(blocks, function, block_size, shared_bytes, flags);
  });
}

Status hipModuleOccupancyMaxPotentialBlockSize(int* grid, int* block, hip::Function handle,
                                               size_t shared_bytes, int limit) {
  return RunFunctionApi(handle, [&](const Function& function) {
    return ComputeMaxPotentialBlockSize(grid, block, function, shared_bytes, limit);
  });
}

Status hipModuleOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, hip::Function handle,
                                                        size_t shared_bytes, int limit,
                                                        unsigned flags) {
  return RunFunctionApi(handle, [&](const Function& function) {
    return flags <= 1 ? ComputeMaxPotentialBlockSize(grid, block, function, shared_bytes, limit)
                      : kErrorInvalidValue;
  });
}

Status hipKernelGetFunction(hip::Function* out, hip::Function kernel) {
  return RunFunctionApi(kernel, [&](const Function&) { return WriteOutput(out, kernel); });
}

Status hipKernelGetName(const char** name, hip::Function kernel) {
  return RunFunctionApi(kernel, [&](const Function& function) {
    return WriteOutput(name, function.kernel.name.c_str());
  });
}

const char* hipKernelNameRef(hip::Function handle) {
  const FunctionPtr function = FindFunction(handle);
  return function == nullptr ? nullptr : function->kernel.name.c_str();
}

const char* hipKernelNameRefByPtr(const void* stub, hip::Stream /*stream*/) {
  FunctionPtr function;
  if (GetPlatform().devices.empty()) return nullptr;
  FindRegisteredFunction(stub, GetCurrentDevice(), function);
  return function == nullptr ? nullptr : function->kernel.name.c_str();
}

}  // extern "C"
}  // namespace quotarig::fake_hip
