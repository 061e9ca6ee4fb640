// Fuzzes the device side of the channel with two client processes. The input is a sequence of
// operations, each starting with a byte that selects its kind.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>

#include "abi/work_kernels.h"
#include "base/check.h"
#include "base/random.h"
#include "harness/backend/host/description.h"
#include "harness/backend/sim/driver/client.h"
#include "harness/backend/sim/driver/telemetry.h"
#include "harness/scenario/document/bundle.h"
#include "harness/scenario/loader/loader.h"
#include "invariants.h"
#include "targets.h"

namespace quotarig::fuzz {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kQueues = 4;
constexpr uint32_t kSignals = 6;
constexpr std::array<const char*, 5> kSymbols = {"gemm", "quotarig_kernel_0", "_Z3addPi",
                                                 abi::kWorkSymbol, abi::kProbeSymbol};

// Decodes the fuzzer's input. A field consumes one byte: below kFirstExtreme it gives a value that
// the fakes could send, and otherwise a boundary value.
class InputDecoder {
 public:
  static constexpr uint8_t kFirstExtreme = 0xf0;

  explicit InputDecoder(std::string_view input) : remaining_(input) {}

  bool empty() const { return remaining_.empty(); }

  // Returns 0 once the input is exhausted.
  uint8_t ReadByte() { return ReadRaw<uint8_t>(); }

  template <typename T = uint32_t>
  T ReadBounded(uint64_t upper_bound) {
    const uint8_t byte = ReadByte();
    return static_cast<T>(byte < kFirstExtreme ? byte % upper_bound : ReadExtreme(byte));
  }

  // Returns a log-distributed value of up to about 2^`bits`, or a boundary value.
  uint64_t ReadMagnitude(int bits) {
    const uint8_t byte = ReadByte();
    return byte < kFirstExtreme ? (uint64_t{byte} + 1) << (byte % bits) >> 7 : ReadExtreme(byte);
  }

  template <size_t kSize>
  void ReadText(char (&text)[kSize]) {
    remaining_.remove_prefix(remaining_.copy(text, ReadByte() % 32));
  }

 private:
  uint64_t ReadExtreme(uint8_t byte) {
    constexpr uint64_t kSign = uint64_t{1} << 63;
    constexpr uint64_t kExtremes[] = {16,         64,         1023,       1024,      65535,
                                      65536,      INT32_MAX,  UINT32_MAX, 1UL << 32, 1UL << 53,
                                      kSign >> 1, kSign - 10, kSign - 1,  kSign,     UINT64_MAX};
    return byte == UINT8_MAX ? ReadRaw<uint64_t>() : kExtremes[byte - kFirstExtreme];
  }

  template <typename T>
  T ReadRaw() {
    T value{};
    remaining_.remove_prefix(remaining_.copy(reinterpret_cast<char*>(&value), sizeof value));
    return value;
  }

  std::string_view remaining_;
};

channel::Dependencies DecodeDependencies(InputDecoder& decoder) {
  channel::Dependencies dependencies{decoder.ReadBounded(channel::kMaxDependencies + 1),
                                     decoder.ReadBounded(2)};
  for (uint32_t i = 0; i < std::min(dependencies.count, channel::kMaxDependencies); ++i) {
    dependencies.conditions[i] = {decoder.ReadBounded(kSignals),
                                  decoder.ReadBounded<channel::Comparison>(4),
                                  decoder.ReadBounded<int64_t>(3)};
  }
  return dependencies;
}

CuMask DecodeMask(InputDecoder& decoder) {
  CuMask mask;
  const int stride = 1 + decoder.ReadByte() % 9;
  int cu = decoder.ReadByte() * 2;
  for (int remaining_count = decoder.ReadByte(); remaining_count > 0 && cu < CuMask::kCapacity;
       --remaining_count, cu += stride) {
    mask.Set(cu);
  }
  return mask;
}

channel::Request DecodeRequest(InputDecoder& decoder) {
  using enum channel::RequestKind;
  channel::Request request{
      .kind = decoder.ReadBounded<channel::RequestKind>(static_cast<uint32_t>(kReportWarning) + 1),
      .gpu = decoder.ReadBounded(2),
      .value = decoder.ReadBounded<uint64_t>(kQueues)};
  if (request.kind == kAllocate) request.size = Bytes(decoder.ReadMagnitude(39));
  if (request.kind == kSetCuMask) request.mask = DecodeMask(decoder);
  if (request.kind == kSetPriority)
    request.priority = static_cast<channel::Priority>(decoder.ReadBounded(3) - 1);
  if (request.kind >= kGetInjectedStatus) decoder.ReadText(request.text);
  return request;
}

channel::AsyncCommand DecodeAsyncCommand(InputDecoder& decoder, Instant now) {
  using enum channel::CommandKind;
  channel::AsyncCommand command{decoder.ReadBounded<channel::CommandKind>(4),
                                decoder.ReadBounded(kQueues)};
  const auto delay = static_cast<int64_t>(decoder.ReadMagnitude(20));
  command.time = (delay >= 0 && delay <= UINT32_MAX ? now : kStartTime) + Duration(delay);
  command.completion = decoder.ReadBounded(kSignals);
  if (command.kind == kKernel) {
    command.launch = {decoder.ReadBounded(kSymbols.size() + 1), decoder.ReadMagnitude(16),
                      decoder.ReadMagnitude(31)};
  } else if (command.kind == kBarrier) {
    command.dependencies = DecodeDependencies(decoder);
  } else if (command.kind == kTransfer) {
    command.transfer = {decoder.ReadBounded<channel::TransferKind>(5), decoder.ReadBounded(2),
                        Bytes(decoder.ReadMagnitude(32)), decoder.ReadBounded(kSignals)};
  }
  return command;
}

os::Mapping MapSharedState() {
  const os::Fd file(memfd_create("region", 0));
  QR_CHECK(ftruncate(file.get(), sizeof(channel::SharedState)) == 0);
  return {file.get(), sizeof(channel::SharedState)};
}

class ClientProcess final : public driver::SignalWatcher {
 public:
  explicit ClientProcess(const driver::ClientContext& context)
      : client_(context, MapSharedState()) {
    for (const uint32_t gpu : {0, 0, 0, 1}) {
      client_.HandleRequest({.kind = channel::RequestKind::kCreateQueue, .gpu = gpu});
    }
  }

  void OnSignalChanged() override {}

  void ExecuteOperation(InputDecoder& decoder, Instant now) {
    channel::SharedState& shared_state = client_.shared_state();
    switch (decoder.ReadByte() % 8) {
      case 0:
      case 1:
        client_.HandleRequest(DecodeRequest(decoder));
        return;
      case 2:
        client_.CheckOrWatch(DecodeDependencies(decoder), *this);
        return;
      case 3: {
        channel::Signal& signal = shared_state.signals[decoder.ReadByte() % kSignals];
        signal.value = decoder.ReadBounded<int64_t>(3);
        signal.notifies_wakeup = decoder.ReadBounded(2);
        shared_state.write_index += decoder.ReadBounded<uint64_t>(1);
        break;
      }
      default:
        shared_state.ring[shared_state.write_index++ % channel::kRingSize] =
            DecodeAsyncCommand(decoder, now);
    }
    client_.DrainCommandRing();
    QR_CHECK(shared_state.read_index == shared_state.write_index);
  }

 private:
  driver::Client client_;
};

// Simulates the first and the last GPU of a node, with up to two client processes.
class SimulatedNode {
 public:
  explicit SimulatedNode(const scenario::Node& node) : node_(backend::MakeDescription(node)) {
    for (const int gpu : {0, static_cast<int>(node.gpus.size()) - 1}) {
      const run_log::GpuId id{0, gpu};
      devices_.emplace_back(driver_.engine, id, backend::MakeDescription(node, id),
                            *node.gpus[gpu].profile);
    }
    for (const char* symbol : kSymbols) driver_.catalog.InternSymbol(symbol);
  }

  void Run(InputDecoder decoder) {
    while (!decoder.empty()) ExecuteOperation(decoder);
    AdvanceTime(1ms);
    for (std::optional<ClientProcess>& process : processes_) process.reset();
    AdvanceTime(1ms);
    for (driver::GpuDevice& gpu_device : devices_)
      QR_CHECK(gpu_device.ReadTelemetry().vram_used == Bytes());
  }

 private:
  void ExecuteOperation(InputDecoder& decoder) {
    const uint8_t kind = decoder.ReadByte();
    if (kind < 0xb0) return ExecuteInProcess(kind % 2, decoder);
    if (kind < 0xe0) return AdvanceTime(1us * (1 << kind % 16));
    if (kind < 0xf8) return CheckTelemetry(decoder);
    if (kind < 0xfa) return processes_[kind % 2].reset();
    driver::GpuDevice& gpu_device = devices_[kind % 2];
    if (kind >= 0xfe)
      return gpu_device.SetCondition({static_cast<GpuFault>(decoder.ReadByte() % 4)});
    gpu_device.SetCondition(
        {.clock_limit_mhz = 1 + decoder.ReadByte() * 16 % gpu_device.gpu().profile().clock_mhz});
  }

  // Runs one operation in process `id`. A protocol error destroys it, and the next call recreates
  // it.
  void ExecuteInProcess(run_log::ProcessId id, InputDecoder& decoder) {
    std::optional<ClientProcess>& process = processes_[id];
    if (!process) process.emplace(driver::ClientContext{&driver_, id, GetDevices(), node_});
    try {
      process->ExecuteOperation(decoder, driver_.engine.now());
    } catch (const driver::ProtocolError&) {
      process.reset();
    }
  }

  void CheckTelemetry(InputDecoder& decoder) {
    channel::Query query{.kind = decoder.ReadBounded<channel::QueryKind>(4),
                         .gpu = decoder.ReadBounded(2),
                         .first_process = decoder.ReadBounded(3)};
    if (query.kind != channel::QueryKind::kListProcesses) decoder.ReadText(query.text);
    const channel::Reply reply =
        driver::Telemetry(driver_, node_, GetDevices(), SmiAccess::kWorking).HandleQuery(0, query);
    QR_CHECK(reply.metrics.busy_percent <= 100 && reply.metrics.memory_busy_percent <= 100);
    QR_CHECK(reply.metrics.vram_used <= reply.gpu.vram);
    QR_CHECK(reply.metrics.clock_mhz <= reply.gpu.clock_mhz);
  }

  void AdvanceTime(Duration time) { driver_.engine.RunUntil(driver_.engine.now() + time); }
  std::vector<driver::GpuDevice*> GetDevices() { return {&devices_.front(), &devices_.back()}; }

  const channel::NodeDescription node_;
  const std::vector<scenario::Kernel> kernels_ = {
      {.name = "gemm", .time = 1ms, .memory_bound = 0.5}};
  driver::Driver driver_{kernels_, {}, {}, 0};
  std::deque<driver::GpuDevice> devices_;
  std::array<std::optional<ClientProcess>, 2> processes_;
};

}  // namespace

void CheckGpus(const scenario::Node& node) {
  std::string input(600, 0);
  Random random(1);
  for (char& byte : input) byte = static_cast<char>(random.NextBelow(InputDecoder::kFirstExtreme));
  SimulatedNode(node).Run(InputDecoder(input));
}

bool FuzzChannel(std::string_view input) {
  static const std::vector<scenario::Scenario> scenarios = scenario::ReadBundle(
      {.files = {{{"s.toml"}, "format = 1\nnode = [{ gpus = 2 }]\npod = [{ name = 'p' }]"}}});
  SimulatedNode(scenarios[0].nodes[0]).Run(InputDecoder(input));
  return true;
}

}  // namespace quotarig::fuzz
