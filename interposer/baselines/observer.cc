// A token bucket limiter modelled on HAMi-core's. A launch consumes one token for each workgroup
// and blocks while the balance is negative. A thread adjusts the refill rate from SMI's busy
// percent.
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <optional>

#include "abi/hip.h"
#include "abi/rsmi.h"
#include "interposer/baselines/baseline.h"
#include "interposer/baselines/refill_controller.h"
#include "interposer/support/gpus.h"
#include "interposer/support/message.h"
#include "interposer/support/process_local.h"

namespace quotarig::baselines {
namespace {

constexpr Duration kRetryInterval = std::chrono::milliseconds(10);

struct TokenBucket {
  enum class State : uint8_t { kUnused, kMonitored, kUnavailable };
  State state;
  uint32_t smi_index;
  double balance;
  double cost;
  bool was_throttled;
  RefillController refill_controller;
};

// Zeroed in a forked child, which does not inherit the monitor thread.
struct ObserverState {
  support::Mutex mutex;
  bool tried_smi;
  bool is_monitoring;
  TokenBucket buckets[support::kMaxGpus];  // by HIP's device number
};

constinit int limit_percent = 0;
constinit ObserverState* observer = nullptr;
constinit hip::fn::hipGetDevice* get_device = nullptr;
constinit hip::fn::hipDeviceGetPCIBusId* get_bus_id = nullptr;
constinit rsmi::fn::rsmi_dev_pci_id_get* get_pci_id = nullptr;
constinit rsmi::fn::rsmi_dev_busy_percent_get* get_busy_percent = nullptr;

// A failed SMI query counts as an idle GPU, so the bucket soon stops throttling.
void RefillBucket(TokenBucket& bucket) {
  uint32_t busy_percent = 0;
  if (get_busy_percent(bucket.smi_index, &busy_percent) != rsmi::Status::kSuccess) busy_percent = 0;
  const support::Lock lock(observer->mutex);
  const double tokens =
      bucket.refill_controller.ComputeRefill({.limit_percent = static_cast<double>(limit_percent),
                                              .busy_percent = static_cast<double>(busy_percent),
                                              .cost = bucket.cost,
                                              .was_throttled = bucket.was_throttled});
  bucket.balance = std::min(bucket.balance + tokens, RefillController::kCapacityInRefills * tokens);
  bucket.was_throttled = false;
}

bool IsMonitored(const TokenBucket& bucket) {
  const support::Lock lock(observer->mutex);
  return bucket.state == TokenBucket::State::kMonitored;
}

void* RunMonitorThread(void* /*unused*/) {
  for (;;) {
    SleepFor(RefillController::kPeriod);
    for (TokenBucket& bucket : observer->buckets) {
      if (IsMonitored(bucket)) RefillBucket(bucket);
    }
  }
}

// Loads into the program's namespace: only its libc can start a thread that its libraries run on.
template <typename Function>
bool LoadFunction(const char* library, const char* name, Function*& function) {
  void* handle = dlmopen(LM_ID_BASE, library, RTLD_NOW);
  function = handle != nullptr ? reinterpret_cast<Function*>(dlsym(handle, name)) : nullptr;
  return function != nullptr;
}

bool StartSmi() {
  for (const char* library : {"librocm_smi64.so", "librocm_smi64.so.7", "librocm_smi64.so.1"}) {
    rsmi::fn::rsmi_init* init = nullptr;
    if (!LoadFunction(library, "rsmi_init", init)) continue;
    return LoadFunction(library, "rsmi_dev_pci_id_get", get_pci_id) &&
           LoadFunction(library, "rsmi_dev_busy_percent_get", get_busy_percent) &&
           init(0) == rsmi::Status::kSuccess;
  }
  return false;
}

bool StartMonitorThread() {
  int (*create)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*) = nullptr;
  if (!StartSmi() || !LoadFunction("libpthread.so.0", "pthread_create", create)) return false;
  sigset_t all_signals;
  sigset_t previous_mask;
  sigfillset(&all_signals);  // the program's signals are not for this thread
  sigprocmask(SIG_SETMASK, &all_signals, &previous_mask);
  pthread_t thread;
  const int error = create(&thread, nullptr, RunMonitorThread, nullptr);
  sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
  return error == 0;
}

std::optional<uint32_t> FindSmiIndex(int device) {
  char text[32] = {};
  if (get_bus_id(text, sizeof text - 1, device) != hip::Status::kSuccess) return std::nullopt;
  const std::optional<uint64_t> bdf_id = support::ParsePciBusId(text);
  constexpr uint64_t kPartitionBits = 0xffff0000;
  uint64_t id = 0;
  for (uint32_t index = 0; get_pci_id(index, &id) == rsmi::Status::kSuccess; ++index) {
    if ((id & ~kPartitionBits) == bdf_id) return index;
  }
  return std::nullopt;
}

// REQUIRES: the mutex is held.
void InitializeBucket(TokenBucket& bucket, int device) {
  if (!observer->tried_smi) observer->is_monitoring = StartMonitorThread();
  observer->tried_smi = true;
  const std::optional<uint32_t> index =
      observer->is_monitoring ? FindSmiIndex(device) : std::nullopt;
  bucket.state = index ? TokenBucket::State::kMonitored : TokenBucket::State::kUnavailable;
  bucket.smi_index = index.value_or(0);
  if (!index) support::PrintError({"the observer cannot read SMI, so GPU time is not limited"});
}

// `workgroups` is nullopt for a graph, which costs the moving average of recent launches.
bool TryConsumeTokens(int device, std::optional<double> workgroups) {
  constexpr double kCostAverageWindow = 16;  // launches
  const support::Lock lock(observer->mutex);
  TokenBucket& bucket = observer->buckets[device];
  if (bucket.state == TokenBucket::State::kUnused) InitializeBucket(bucket, device);
  if (bucket.state == TokenBucket::State::kUnavailable) return true;
  if (bucket.balance < 0) {
    bucket.was_throttled = true;
    return false;
  }
  const double cost = std::max(workgroups.value_or(bucket.cost), 1.0);
  bucket.cost += bucket.cost == 0 ? cost : (cost - bucket.cost) / kCostAverageWindow;
  bucket.balance -= cost;
  return true;
}

double ComputeVolume(double x, double y, double z) { return x * y * z; }

// The workgroups of a launch, from the first arguments of each family of calls.
std::optional<double> CountWorkgroups(hip::GraphExec /*graph*/, hip::Stream /*stream*/) {
  return {};
}
double CountWorkgroups(const void* /*kernel*/, hip::Dim3 grid, auto... /*rest*/) {
  return ComputeVolume(grid.x, grid.y, grid.z);
}
double CountWorkgroups(hip::Function /*kernel*/, unsigned x, unsigned y, unsigned z,
                       unsigned block_x, unsigned block_y, unsigned block_z, auto shared_bytes,
                       auto... /*rest*/) {
  // The calls that count work-items are those that take this size in 64 bits.
  if (sizeof shared_bytes == sizeof(unsigned)) return ComputeVolume(x, y, z);
  return ComputeVolume(x, y, z) / std::max(ComputeVolume(block_x, block_y, block_z), 1.0);
}

template <int kId, typename Signature>
struct ThrottledCall;

template <int kId, typename... Arguments>
struct ThrottledCall<kId, hip::Status(Arguments...)> {
  using Function = hip::Status(Arguments...);
  static inline Function* original = nullptr;

  static hip::Status Hook(Arguments... arguments) {
    int device = 0;
    if (get_device(&device) == hip::Status::kSuccess && device >= 0 &&
        device < std::ssize(observer->buckets)) {
      while (!TryConsumeTokens(device, CountWorkgroups(arguments...))) SleepFor(kRetryInterval);
    }
    return original(arguments...);
  }

  static bool Install(const hooks::SymbolTable& library, std::string_view name) {
    library.Find(name, original);
    return library.Redirect<Function>(name, Hook);
  }
};

bool HookLaunches(const hooks::SymbolTable& library) {
  library.Find("hipGetDevice", get_device);
  library.Find("hipDeviceGetPCIBusId", get_bus_id);
  bool hooked = observer != nullptr && get_device != nullptr && get_bus_id != nullptr;
#define QUOTARIG_THROTTLE(name, suffix) \
  hooked &= ThrottledCall<__LINE__, hip::fn::name>::Install(library, #name suffix)
  QUOTARIG_THROTTLE(hipLaunchKernel, "");
  QUOTARIG_THROTTLE(hipLaunchKernel, "_spt");
  QUOTARIG_THROTTLE(hipExtLaunchKernel, "");
  QUOTARIG_THROTTLE(hipLaunchCooperativeKernel, "");
  QUOTARIG_THROTTLE(hipLaunchCooperativeKernel, "_spt");
  QUOTARIG_THROTTLE(hipModuleLaunchKernel, "");
  QUOTARIG_THROTTLE(hipModuleLaunchCooperativeKernel, "");
  QUOTARIG_THROTTLE(hipExtModuleLaunchKernel, "");
  QUOTARIG_THROTTLE(hipHccModuleLaunchKernel, "");
  QUOTARIG_THROTTLE(hipGraphLaunch, "");
  QUOTARIG_THROTTLE(hipGraphLaunch, "_spt");
#undef QUOTARIG_THROTTLE
  return hooked;
}

void Start(int percent) {
  limit_percent = percent;
  observer = support::MapProcessLocal<ObserverState>();
}

}  // namespace

constinit const BaselineLimiter kBaseline{Start, "libamdhip64", HookLaunches};

}  // namespace quotarig::baselines
