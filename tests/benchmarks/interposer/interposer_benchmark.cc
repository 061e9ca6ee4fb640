// Measures the interposer's overhead on HIP calls. Every benchmark runs twice, on HIP and HSA stubs
// that take almost no time: as "bare/...", and then, after this program has re-executed itself
// under LD_AUDIT, as "limited/...". The overhead is the difference. The launch benchmark has a time
// limit that it does not reach.
#include <benchmark/benchmark.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "abi/hip.h"
#include "abi/hsa.h"
#include "base/check.h"
#include "base/random.h"

using namespace quotarig;

extern "C" {
hip::fn::hipInit hipInit;
hip::fn::hipMalloc hipMalloc;
hip::fn::hipFree hipFree;
hip::fn::hipLaunchKernel hipLaunchKernel;
hsa::fn::hsa_agent_get_info hsa_agent_get_info;
}

namespace {

constexpr size_t kBlockSize = 4096;
constexpr size_t kLimit = size_t{4} << 30;

void* AllocateBlock() {
  void* block = nullptr;
  QR_CHECK(hipMalloc(&block, kBlockSize) == hip::Status::kSuccess);
  return block;
}

size_t GetAvailableBytes() {
  size_t available = 0;
  hsa_agent_get_info({2}, hsa::AgentInfo::kMemoryAvail, &available);
  return available;
}

// This process's live blocks, and other processes that each hold 1,000 and wait.
class ContainerFixture {
 public:
  explicit ContainerFixture(const benchmark::State& state) : blocks(state.range(0)) {
    std::ranges::generate(blocks, AllocateBlock);
    int ready_pipe[2];
    QR_CHECK(pipe(ready_pipe) == 0 && pipe(exit_pipe_) == 0);
    for (int process = 1; process < state.range(1); ++process) {
      if (fork() != 0) continue;
      for (int block = 0; block < 1000; ++block) AllocateBlock();
      close(ready_pipe[1]);
      close(exit_pipe_[1]);
      _exit(WaitForEof(exit_pipe_[0]));
    }
    close(ready_pipe[1]);
    WaitForEof(ready_pipe[0]);
    const size_t allocated_bytes = (blocks.size() + 1000 * (state.range(1) - 1)) * kBlockSize;
    QR_CHECK(std::getenv("LD_AUDIT") == nullptr || GetAvailableBytes() == kLimit - allocated_bytes);
  }

  ~ContainerFixture() {
    close(exit_pipe_[1]);
    close(exit_pipe_[0]);
    while (wait(nullptr) > 0) {
    }
    std::ranges::for_each(blocks, hipFree);
  }

  std::vector<void*> blocks;

 private:
  static int WaitForEof(int pipe_end) {
    char unused_byte = 0;
    QR_CHECK(read(pipe_end, &unused_byte, 1) == 0);
    return close(pipe_end);
  }

  int exit_pipe_[2];
};

void AllocateAndFree(benchmark::State& state) {
  const ContainerFixture container(state);
  for ([[maybe_unused]] auto _ : state) hipFree(AllocateBlock());
}

// The worst case for the processor's caches.
void ReplaceARandomBlock(benchmark::State& state) {
  ContainerFixture container(state);
  Random random(1);
  for ([[maybe_unused]] auto _ : state) {
    void*& block = container.blocks[random.NextBelow(container.blocks.size())];
    hipFree(block);
    block = AllocateBlock();
  }
}

void QueryFreeMemory(benchmark::State& state) {
  const ContainerFixture container(state);
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(GetAvailableBytes());
}

void Launch(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) hipLaunchKernel(nullptr, {}, {}, nullptr, 0, nullptr);
}

void RunAll(const std::string& prefix) {
  const auto register_benchmark = [&](const char* name, void (*function)(benchmark::State&)) {
    return benchmark::RegisterBenchmark((prefix + name).c_str(), function)
        ->ComputeStatistics("min", [](const std::vector<double>& times) {
          return *std::ranges::min_element(times);
        });
  };
  for (auto* family : {register_benchmark("AllocateAndFree", AllocateAndFree),
                       register_benchmark("ReplaceARandomBlock", ReplaceARandomBlock)}) {
    family->ArgNames({"blocks", "processes"})->ArgsProduct({{1'000, 100'000}, {1, 64}});
  }
  register_benchmark("QueryFreeMemory", QueryFreeMemory)
      ->ArgNames({"blocks", "processes"})
      ->ArgsProduct({{1'000}, {1, 64}});
  register_benchmark("Launch", Launch);
  QR_CHECK(hipInit(0) == hip::Status::kSuccess);
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace

int main(int count, char** arguments) {
  const std::vector<char*> original(arguments, arguments + count + 1);
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) return 2;
  if (std::getenv("LD_AUDIT") != nullptr) {
    RunAll("limited/");
    const char* ledger = std::getenv("HIP_DEVICE_MEMORY_SHARED_CACHE");
    if (ledger == nullptr) return 0;
    for (const char* suffix : {"", ".time-00000200", ".turns-00000200"}) {
      unlink((std::string(ledger) + suffix).c_str());
    }
    return 0;
  }
  RunAll("bare/");
  char ledger[] = "/tmp/quotarig-benchmark-XXXXXX";
  QR_CHECK(close(mkstemp(ledger)) == 0);
  setenv("HIP_DEVICE_MEMORY_SHARED_CACHE", ledger, 1);
  setenv("HIP_DEVICE_MEMORY_LIMIT", std::to_string(kLimit).c_str(), 1);
  setenv("HIP_DEVICE_CORE_LIMIT", "90", 1);
  setenv("LD_AUDIT", INTERPOSER, 1);
  return execvp(original[0], original.data());
}
