// An open-loop limiter. At each doorbell it reads the new AQL packets, predicts their duration from
// their count or their workgroups, and delays the doorbell until the limit allows them.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <ctime>

#include "abi/hsa.h"
#include "interposer/baselines/baseline.h"
#include "interposer/support/buffer.h"
#include "interposer/support/handle_table.h"
#include "interposer/support/message.h"
#include "interposer/support/text.h"

namespace quotarig::baselines {
namespace {

// docs/design/baselines.md says how these were chosen.
constexpr double kPacketNanoseconds = 1'000'000;
constexpr double kWorkgroupNanoseconds = 100;
constexpr Duration kMaxBurstCredit = std::chrono::milliseconds(100);
// Shorter delays are deferred, since a sleep for each launch would cost more than the launch.
constexpr Duration kMinSleep = std::chrono::milliseconds(1);

// The time at which the container's limit covers all work that it has launched on one GPU. It is
// stored in a file that its processes share, so it uses CLOCK_REALTIME, which survives a reboot.
using VirtualFinishTime = std::atomic<Duration::rep>;

struct QueueState {
  const hsa::Queue* queue;
  VirtualFinishTime* finish_time;
  uint64_t next_packet_index;  // the first packet that has not been charged; atomic
};

constinit int limit_percent = 0;
constinit bool by_workgroups = false;
constinit support::HandleTable<QueueState, 6> queue_states;  // by doorbell
constinit hsa::fn::hsa_agent_get_info* get_agent_info = nullptr;
constinit hsa::fn::hsa_queue_create* original_create_queue = nullptr;
constinit hsa::fn::hsa_queue_destroy* original_destroy_queue = nullptr;

Duration GetTimeSinceEpoch() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec);
}

VirtualFinishTime* MapFinishTime(hsa::Agent agent) {
  uint32_t domain = 0;
  uint32_t bdf_id = 0;
  get_agent_info(agent, hsa::AgentInfo::kDomain, &domain);
  get_agent_info(agent, hsa::AgentInfo::kBdfid, &bdf_id);
  const char* cache = std::getenv("HIP_DEVICE_MEMORY_SHARED_CACHE");
  support::Buffer path;
  if (!path.Append(cache != nullptr ? cache : "/tmp/quotarig") ||
      !path.Append(support::FixedString("-predictor-", uint64_t{domain} << 32 | bdf_id).c_str())) {
    return nullptr;
  }
  const int file = open(path.text().data(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (file < 0) return nullptr;
  void* memory =
      ftruncate(file, sizeof(VirtualFinishTime)) == 0
          ? mmap(nullptr, sizeof(VirtualFinishTime), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
          : MAP_FAILED;
  close(file);
  return memory != MAP_FAILED ? static_cast<VirtualFinishTime*>(memory) : nullptr;
}

double PredictNanoseconds(const hsa::DispatchPacket& packet) {
  if (static_cast<hsa::PacketType>(packet.header & 0xff) != hsa::PacketType::kKernelDispatch) {
    return 0;
  }
  if (!by_workgroups) return kPacketNanoseconds;
  double workgroups = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t size = std::max<uint64_t>(packet.workgroup_size[axis], 1);
    const uint64_t count = (packet.grid_size[axis] + size - 1) / size;
    workgroups *= static_cast<double>(count);
  }
  return kWorkgroupNanoseconds * std::min<double>(workgroups, UINT32_MAX);
}

// Returns the predicted nanoseconds of the uncharged packets up to index `last`. Threads that share
// a queue may ring out of order.
double PredictNewPackets(QueueState& queue_state, uint64_t last) {
  const std::atomic_ref next(queue_state.next_packet_index);
  uint64_t first = next;
  while (first <= last && !next.compare_exchange_weak(first, last + 1)) {
  }
  const auto* packets = static_cast<const hsa::DispatchPacket*>(queue_state.queue->base_address);
  double nanoseconds = 0;
  for (uint64_t index = first; index <= last && index - first < queue_state.queue->size; ++index) {
    nanoseconds += PredictNanoseconds(packets[index % queue_state.queue->size]);
  }
  return nanoseconds;
}

// Advances `finish_time` by the scaled `nanoseconds`, and sleeps until its previous value.
void ChargeAndWait(VirtualFinishTime& finish_time, double nanoseconds) {
  const auto cost = static_cast<Duration::rep>(nanoseconds * 100 / limit_percent);
  Duration now = GetTimeSinceEpoch();
  Duration::rep previous_finish = finish_time;
  while (!finish_time.compare_exchange_weak(
      previous_finish, std::max(previous_finish, (now - kMaxBurstCredit).count()) + cost)) {
  }
  for (; Duration(previous_finish) - now >= kMinSleep; now = GetTimeSinceEpoch())
    SleepFor(Duration(previous_finish) - now);
}

template <int kId>
struct DoorbellHook {
  static inline constinit hsa::fn::hsa_signal_store_relaxed* original = nullptr;

  static void Hook(hsa::Signal signal, int64_t value) {
    if (QueueState* queue_state = queue_states.Find(signal.handle)) {
      const double nanoseconds = PredictNewPackets(*queue_state, value);
      if (nanoseconds > 0) ChargeAndWait(*queue_state->finish_time, nanoseconds);
    }
    original(signal, value);
  }

  static bool Install(const hooks::SymbolTable& library, std::string_view name) {
    library.Find(name, original);
    return library.Redirect<hsa::fn::hsa_signal_store_relaxed>(name, Hook);
  }
};

hsa::Status CreateQueue(hsa::Agent agent, uint32_t size, hsa::QueueType type,
                        hsa::QueueErrorHandler on_error, void* data, uint32_t private_size,
                        uint32_t group_size, hsa::Queue** queue) {
  const hsa::Status status =
      original_create_queue(agent, size, type, on_error, data, private_size, group_size, queue);
  if (status != hsa::Status::kSuccess) return status;
  const uint64_t doorbell = (*queue)->doorbell_signal.handle;
  if (queue_states.Find(doorbell) != nullptr) return status;  // all share one cooperative queue
  VirtualFinishTime* finish_time = MapFinishTime(agent);
  if (finish_time == nullptr || !queue_states.Insert(doorbell, {*queue, finish_time, 0})) {
    support::PrintError(
        {"the predictor cannot map its accounting state, so a queue is not limited"});
  }
  return status;
}

hsa::Status DestroyQueue(hsa::Queue* queue) {
  if (queue != nullptr && queue->type != hsa::QueueType::kCooperative) {
    if (const std::optional<QueueState> queue_state =
            queue_states.Remove(queue->doorbell_signal.handle)) {
      munmap(queue_state->finish_time, sizeof(VirtualFinishTime));
    }
  }
  return original_destroy_queue(queue);
}

bool HookDoorbells(const hooks::SymbolTable& library) {
  library.Find("hsa_agent_get_info", get_agent_info);
  library.Find("hsa_queue_create", original_create_queue);
  library.Find("hsa_queue_destroy", original_destroy_queue);
  return library.Redirect<hsa::fn::hsa_queue_create>("hsa_queue_create", CreateQueue) &&
         library.Redirect<hsa::fn::hsa_queue_destroy>("hsa_queue_destroy", DestroyQueue) &&
         DoorbellHook<0>::Install(library, "hsa_signal_store_relaxed") &&
         DoorbellHook<1>::Install(library, "hsa_signal_store_release") &&
         DoorbellHook<2>::Install(library, "hsa_signal_store_screlease");
}

void Start(int percent) {
  limit_percent = percent;
  const char* rule = std::getenv("QUOTARIG_PREDICT_BY");
  by_workgroups = rule != nullptr && std::string_view(rule) == "workgroups";
}

}  // namespace

constinit const BaselineLimiter kBaseline{Start, "libhsa-runtime64", HookDoorbells};

}  // namespace quotarig::baselines
