#include "harness/workload/program/kernel_launcher.h"

#include <algorithm>
#include <bit>
#include <span>

namespace quotarig::workload {

void LaunchFunction(const HipApi& api, hip::Function function, uint32_t workgroups,
                    uint32_t workgroup_size, hip::Stream stream, void* arguments, size_t size) {
  void* extra[] = {reinterpret_cast<void*>(hip::kLaunchParamBufferPointer), arguments,
                   reinterpret_cast<void*>(hip::kLaunchParamBufferSize), &size,
                   reinterpret_cast<void*>(hip::kLaunchParamEnd)};
  api.hipModuleLaunchKernel(function, workgroups, 1, 1, workgroup_size, 1, 1, 0, stream, nullptr,
                            extra);
}

KernelLauncher::KernelLauncher(const HipApi& api, std::string_view code) : api_(api) {
  hip::Module module = api.hipModuleLoadData.CallForResult(code.data());
  work_kernel_ = api.hipModuleGetFunction.CallForResult(module, abi::kWorkSymbol);
  probe_kernel_ = api.hipModuleGetFunction.CallForResult(module, abi::kProbeSymbol);
  host_block_ = api.hipHostMalloc.CallForResult(abi::kCuIdCount * sizeof(unsigned), 0U);
}

void KernelLauncher::AllocateBuffer(Bytes requested) {
  constexpr Bytes kMinBufferSize = MiB(1);
  size_t total = 0;
  const Bytes size =
      std::min(requested, Bytes(std::bit_floor(api_.hipMemGetInfo.CallForResult(&total) / 2)));
  if (size < kMinBufferSize) {
    throw std::runtime_error(
        "not enough free GPU memory for the buffer of a memory-bound kernel: " +
        std::to_string(size.count()) + " bytes are usable, and at least 1 MiB is required");
  }
  buffer_ = api_.hipMalloc.CallForResult(size.count());
  buffer_size_ = size;
}

void KernelLauncher::LaunchWork(hip::Stream stream, uint32_t workgroups, abi::Rounds rounds) {
  abi::WorkArguments arguments{.rounds = rounds, .expected_result = abi::kUnreachableResult};
  if (rounds.memory > 0) {
    // Continue from the previous launch's position, or short launches would read only cached data.
    const auto total = static_cast<uint64_t>(static_cast<double>(rounds.memory) * workgroups);
    arguments.buffer = buffer_;
    arguments.ring_mask = static_cast<unsigned>(buffer_size_.count() / abi::kBytesPerRound - 1);
    arguments.ring_start = rounds_read_.fetch_add(static_cast<uint32_t>(total));
  }
  LaunchFunction(api_, work_kernel_, workgroups, abi::kThreadsPerWorkgroup, stream, &arguments,
                 sizeof arguments);
}

std::vector<uint32_t> KernelLauncher::ProbeCuIds(hip::Stream stream, uint32_t cu_count) {
  constexpr uint32_t kWorkgroupsPerCu = 16;  // twice a CU's capacity
  const std::span visited(static_cast<unsigned*>(host_block_), abi::kCuIdCount);
  std::ranges::fill(visited, 0);
  abi::ProbeArguments arguments{visited.data()};
  LaunchFunction(api_, probe_kernel_, cu_count * kWorkgroupsPerCu, abi::kThreadsPerWorkgroup,
                 stream, &arguments, sizeof arguments);
  api_.hipStreamSynchronize(stream);
  std::vector<uint32_t> cu_ids;
  for (uint32_t cu_id = 0; cu_id < abi::kCuIdCount; ++cu_id) {
    if (visited[cu_id] != 0) cu_ids.push_back(cu_id);
  }
  return cu_ids;
}

bool KernelLauncher::ExecutesKernelCode(hip::Stream stream) {
  abi::WorkArguments arguments{.result = static_cast<float*>(host_block_),
                               .expected_result = abi::kZeroRoundsResult};
  *arguments.result = 0;
  LaunchFunction(api_, work_kernel_, 1, abi::kThreadsPerWorkgroup, stream, &arguments,
                 sizeof arguments);
  api_.hipStreamSynchronize(stream);
  return *arguments.result == abi::kZeroRoundsResult;
}

}  // namespace quotarig::workload
