#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "base/random.h"
#include "harness/backend/sim/driver/client.h"
#include "harness/scenario/schema/profiles.h"

namespace quotarig::driver {
namespace {

using namespace std::chrono_literals;
using channel::CommandKind;
using channel::RequestKind;
using channel::ResponseStatus;

class DeviceTest : public testing::Test {
 protected:
  std::unique_ptr<Client> Attach(channel::Request request = {.kind = RequestKind::kAttach}) {
    const os::Fd file(memfd_create("region", 0));
    EXPECT_EQ(ftruncate(file.get(), sizeof(channel::SharedState)), 0);
    request.value = file.get();
    auto client = Client::Attach({&driver_, 0, {&gpu_device_}}, getpid(), request);
    attach_outcome_ = request.response.status;
    return client;
  }

  static void SubmitCommand(Client& client, const channel::AsyncCommand& command) {
    channel::SharedState& shared_state = client.shared_state();
    shared_state.ring[shared_state.write_index++ % channel::kRingSize] = command;
    client.DrainCommandRing();
  }

  Duration GetKernelTime(const std::string& symbol) {
    sim::Kernel kernel;
    catalog_.DescribeLaunch({.kernel = catalog_.InternSymbol(symbol), .first_argument = 7}, {},
                            kernel);
    return kernel.time;
  }

  run_log::RunLog CollectRunLog() {
    run_log::RunLog run_log{.processes = {{}}};
    driver_.usage.MoveResultsInto(run_log);
    return run_log;
  }

  const std::vector<scenario::Kernel> kernels_ = {
      {.name = "any_gemm", .time = 1ms, .match = "*gemm*"},
      {.name = "gemm", .time = 2ms},
      {.name = "blas::axpy", .time = 3ms},
  };
  Driver driver_{kernels_, {}, {}, 0};
  sim::Engine& engine_ = driver_.engine;
  KernelCatalog& catalog_ = driver_.catalog;
  GpuDevice gpu_device_{engine_, {}, {}, *scenario::GetBundledProfile("mi300x")};
  ResponseStatus attach_outcome_{};
};

TEST_F(DeviceTest, AttachRejectsVersionMismatch) {
  EXPECT_EQ(Attach({.version = channel::kProtocolVersion + 1}), nullptr);
  EXPECT_EQ(attach_outcome_, ResponseStatus::kVersionMismatch);
}

TEST_F(DeviceTest, KernelTimeComesFromNameThenPatternThenDefault) {
  EXPECT_EQ(GetKernelTime("gemm"), 2ms);
  EXPECT_EQ(GetKernelTime("sgemm_nt"), 1ms);
  EXPECT_EQ(GetKernelTime("_ZN4blas4axpyEPfi"), 3ms);
  EXPECT_EQ(GetKernelTime("quotarig_kernel_1"), 7ns);
  EXPECT_EQ(GetKernelTime("_Z7unknownv"), KernelCatalog::kDefaultTime);
  catalog_.InternSymbol("loaded_but_never_launched");
  EXPECT_EQ(CollectRunLog().untimed_kernels, std::vector<std::string>{"unknown()"});
}

TEST_F(DeviceTest, DestroyingClientFreesItsMemory) {
  const Bytes vram = gpu_device_.gpu().free_memory();
  std::unique_ptr<Client> first = Attach();
  const std::unique_ptr<Client> second = Attach();
  const channel::Request large_allocation{.kind = RequestKind::kAllocate, .size = GiB(100)};
  EXPECT_EQ(first->HandleRequest(large_allocation).status, ResponseStatus::kOk);
  EXPECT_EQ(second->HandleRequest(large_allocation).status, ResponseStatus::kRejected);
  EXPECT_EQ(second->HandleRequest({.kind = RequestKind::kFree, .value = 1}).status,
            ResponseStatus::kRejected);
  first.reset();
  EXPECT_EQ(second->HandleRequest({.kind = RequestKind::kGetFreeMemory}).size, vram);
  EXPECT_EQ(CollectRunLog().memory_changes.back().allocated, Bytes(0));
}

TEST_F(DeviceTest, BarrierWaitsForKernelOnAnotherQueue) {
  const std::unique_ptr<Client> client = Attach();
  channel::Signal* signals = client->shared_state().signals;
  client->HandleRequest({.kind = RequestKind::kCreateQueue});
  client->HandleRequest({.kind = RequestKind::kCreateQueue});
  signals[1].value = signals[2].value = 1;
  SubmitCommand(
      *client,
      {.kind = CommandKind::kBarrier, .queue = 0, .completion = 2, .dependencies = {1, 0, {{1}}}});
  SubmitCommand(*client, {.queue = 1,
                          .time = kStartTime + 1ms,
                          .completion = 1,
                          .launch = {catalog_.InternSymbol("gemm"), 999}});
  engine_.RunUntil(kStartTime + 1s);
  EXPECT_NEAR(ToSeconds(signals[1].start), 1.002e-3, 1e-6);
  EXPECT_NEAR(ToSeconds(signals[2].end), 3.003e-3, 1e-6);
  EXPECT_EQ(signals[2].value, 0);
  EXPECT_EQ(client->shared_state().commands_done[0], 1);
  EXPECT_EQ(CollectRunLog().processes[0].gpu_usage.at({}).gpu_time, 2ms);
}

TEST_F(DeviceTest, RandomRingCommandsAreRejectedOrHandledSafely) {
  const std::unique_ptr<Client> client = Attach();
  client->HandleRequest({.kind = RequestKind::kCreateQueue});
  catalog_.InternSymbol("gemm");
  Random random(1);
  int rejected_count = 0;
  constexpr int kCommandCount = 20'000;
  for (int i = 0; i < kCommandCount; ++i) {
    uint32_t words[sizeof(channel::AsyncCommand) / sizeof(uint32_t)];
    for (uint32_t& word : words) {
      word = static_cast<uint32_t>(random.NextBelow(8) == 0 ? random.Next() : random.NextBelow(4));
    }
    channel::AsyncCommand command{};
    std::memcpy(static_cast<void*>(&command), words, sizeof command);
    try {
      SubmitCommand(*client, command);
    } catch (const ProtocolError&) {
      ++rejected_count;
      client->shared_state().read_index = client->shared_state().write_index.load();
    }
    engine_.RunUntil(engine_.now() + 1h);
  }
  EXPECT_GT(rejected_count, 0);
  EXPECT_LT(rejected_count, kCommandCount);
  client->shared_state().write_index += channel::kRingSize + 1;
  EXPECT_THROW(client->DrainCommandRing(), ProtocolError);
}

}  // namespace
}  // namespace quotarig::driver
