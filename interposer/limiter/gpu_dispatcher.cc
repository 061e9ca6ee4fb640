#include "interposer/limiter/gpu_dispatcher.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>
#include <new>
#include <utility>

#include "interposer/limiter/policy/tuning.h"
#include "interposer/support/buffer.h"
#include "interposer/support/message.h"
#include "interposer/support/text.h"

namespace quotarig::limiter {
namespace {

using policy::Neighbours;
using support::FixedString;
using support::PrintError;

constexpr Duration kMinSleep = policy::kShortestSleep / 2;
constexpr Duration kMaxRetryDelay = std::chrono::milliseconds(2);

// `estimates` and `signals` are large, and rely on zeroed pages instead of a constructor.
struct DispatcherMemory {
  alignas(GpuDispatcher) std::byte dispatcher[sizeof(GpuDispatcher)];
  policy::Estimates estimates;
  SignalPool signals;
};

MappedBandwidth OpenContainerBandwidth(const GpuLimitConfig& config) {
  const FixedString suffix(".time-", FixedString::Hex{config.pci_address, 8});
  support::Buffer path;
  if (!path.Append(config.ledger_path) || !path.Append(suffix.c_str())) return {};
  const MappedBandwidth mapped = MapContainerBandwidth(path.text().data());
  if (mapped.bandwidth == nullptr)
    PrintError({"cannot open the GPU time accounting file ", path.text()});
  return mapped;
}

// Without the GPU's shared directory, a table beside the ledger coordinates the container's own
// processes.
void OpenPeerTable(PeerTable& peer_table, const GpuLimitConfig& config) {
  if (config.shared_directory != nullptr) {
    if (peer_table.Open(config.shared_directory, "/quotarig-turns")) return;
    PrintError({"cannot acquire a slot in ", config.shared_directory,
                "/quotarig-turns; other containers' GPU time may be charged to this one"});
  }
  peer_table.Open(config.ledger_path,
                  FixedString(".turns-", FixedString::Hex{config.pci_address, 8}).c_str());
}

// The clock of futex timeouts, which may differ from HSA's.
Duration GetMonotonicTime() {
  timespec time = {};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

// Returns true if woken or timed out, and false if the wait failed, as when `futex` is not `value`.
bool WaitOnFutex(const void* futex, int flags, uint32_t value,
                 std::optional<Duration> wake_deadline) {
  const int64_t nanoseconds = std::max<int64_t>(wake_deadline.value_or(Duration(0)).count(), 0);
  const timespec deadline = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  return syscall(SYS_futex, futex, FUTEX_WAIT_BITSET | flags, value,
                 wake_deadline ? &deadline : nullptr, nullptr, FUTEX_BITSET_MATCH_ANY) == 0 ||
         errno == ETIMEDOUT;
}

// Ensures a sleep of kMinSleep even if Dispatch took longer than `delay`. Long delays skip the
// clock read.
Duration GetWakeTime(Duration dispatch_start, Duration delay) {
  constexpr Duration kMaxDispatchDuration = std::chrono::milliseconds(2);
  const Duration wake_time = dispatch_start + delay;
  return delay > kMaxDispatchDuration ? wake_time
                                      : std::max(wake_time, GetMonotonicTime() + kMinSleep);
}

}  // namespace

GpuDispatcher* GpuDispatcher::Create(const GpuLimitConfig& config) {
  const MappedBandwidth mapped = OpenContainerBandwidth(config);
  auto* memory =
      mapped.bandwidth != nullptr ? support::MapProcessLocal<DispatcherMemory>() : nullptr;
  if (memory == nullptr) return nullptr;
  auto* dispatcher = new (memory->dispatcher)
      GpuDispatcher(mapped, config.limit_percent, memory->estimates, memory->signals);
  if (!dispatcher->StartThread()) {
    munmap(memory, sizeof(DispatcherMemory));
    return nullptr;
  }
  const support::Lock lock(dispatcher->mutex_);
  OpenPeerTable(dispatcher->peer_table_, config);
  return dispatcher;
}

GpuDispatcher::GpuDispatcher(const MappedBandwidth& mapped, int percent,
                             policy::Estimates& estimates, SignalPool& signals)
    : mutex_(),
      container_id_(mapped.file_id),
      controller_(*mapped.bandwidth, percent, clock_.GetTime()),
      context_{controller_, estimates, signals, clock_} {}

// The thread blocks the program's signals, except SIGBUS, which the truncation guard must receive.
bool GpuDispatcher::StartThread() {
  sigset_t blocked;
  sigset_t previous_mask;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGBUS);
  sigprocmask(SIG_SETMASK, &blocked, &previous_mask);
  const auto run = [](void* dispatcher) -> void* {
    static_cast<GpuDispatcher*>(dispatcher)->RunThread();
  };
  pthread_t thread{};
  const bool started = runtime.start_thread(&thread, nullptr, run, this) == 0;
  sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
  return started;
}

void GpuDispatcher::RunThread() {
  prctl(PR_SET_NAME, "quotarig-limit");
  prctl(PR_SET_TIMERSLACK, 1000);
  Duration retry_delay = policy::kShortestSleep;
  while (true) {
    std::optional<Duration> wake_deadline;
    const uint32_t* sequence_futex = nullptr;
    uint32_t observed_sequence = 0;
    uint32_t private_futex_value = 0;
    {
      const support::Lock lock(mutex_);
      wake_time_ = kInfiniteTime;
      if (forwarders_ != nullptr) {
        const Instant now = clock_.GetTime();
        const Duration monotonic = GetMonotonicTime();  // read second, so that it never wakes early
        wake_time_ = Dispatch(now);
        if (wake_time_ != kInfiniteTime) wake_deadline = GetWakeTime(monotonic, wake_time_ - now);
      }
      if (controller_.heeds_neighbours()) sequence_futex = peer_table_.sequence_futex();
      waits_on_peer_table_ = sequence_futex != nullptr;
      observed_sequence = peer_table_.observed_sequence();
      private_futex_value = private_futex_;
    }
    if (sequence_futex == nullptr) {
      WaitOnFutex(&private_futex_, FUTEX_PRIVATE_FLAG, private_futex_value, wake_deadline);
    } else if (WaitOnFutex(sequence_futex, 0, observed_sequence, wake_deadline)) {
      retry_delay = policy::kShortestSleep;
    } else {
      // The sequence has already changed, or the file is corrupted. Back off to avoid spinning.
      WaitOnFutex(&private_futex_, FUTEX_PRIVATE_FLAG, private_futex_value,
                  GetMonotonicTime() + retry_delay);
      retry_delay = std::min(2 * retry_delay, kMaxRetryDelay);
    }
  }
}

void GpuDispatcher::AddForwarder(PacketForwarder& forwarder) {
  const support::Lock lock(mutex_);
  forwarder.next = std::exchange(forwarders_, &forwarder);
}

void GpuDispatcher::RemoveForwarder(PacketForwarder& forwarder) {
  const support::Lock lock(mutex_);
  const Instant now = clock_.GetTime();
  const Neighbours peers = peer_table_.ReadPeers(container_id_, last_dispatch_time_, now);
  RetireCompleted(now, peers);
  forwarder.AbandonInFlight(context_, now, peers);
  PacketForwarder** link = &forwarders_;
  while (*link != &forwarder) link = &(*link)->next;
  *link = forwarder.next;
  DispatchOnCallerThread();
}

void GpuDispatcher::DiscardSignals() {
  const support::Lock lock(mutex_);
  context_.signals.Clear();
}

void GpuDispatcher::DispatchOnCallerThread() {
  const Instant now = clock_.GetTime();
  const Instant next_dispatch_time = Dispatch(now);
  const bool must_wait_on_peer_table = controller_.heeds_neighbours() &&
                                       peer_table_.sequence_futex() != nullptr &&
                                       !waits_on_peer_table_;
  if (next_dispatch_time >= wake_time_ && !must_wait_on_peer_table) return;
  wake_time_ = next_dispatch_time;
  ++private_futex_;
  if (waits_on_peer_table_) {
    peer_table_.WakePeers(now);
  } else {
    syscall(SYS_futex, &private_futex_, FUTEX_WAKE_PRIVATE, 1);
  }
}

Instant GpuDispatcher::Dispatch(Instant now) {
  const Neighbours peers = peer_table_.ReadPeers(container_id_, last_dispatch_time_, now);
  last_dispatch_time_ = now;
  RetireCompleted(now, peers);
  for (PacketForwarder* forwarder = forwarders_; forwarder != nullptr; forwarder = forwarder->next)
    forwarder->doorbell().CheckTimeout(now);
  // An update may admit packets, and forwarding them changes the load, which needs another update.
  do {
    UpdateController(now, peers);
    if (published_slot_.busy_until <= now && controller_.is_busy()) {
      PublishState(now, now, peers);  // before forwarding, which may be slow
    }
  } while (ForwardAll());

  Instant next_dispatch_time = controller_.next_review();
  for (PacketForwarder* forwarder = forwarders_; forwarder != nullptr;
       forwarder = forwarder->next) {
    next_dispatch_time =
        std::min({next_dispatch_time, forwarder->GetNextPollTime(now, controller_.is_awaited()),
                  forwarder->doorbell().deadline()});
  }
  PublishState(now, next_dispatch_time, peers);
  return next_dispatch_time;
}

void GpuDispatcher::RetireCompleted(Instant now, const Neighbours& peers) {
  while (true) {
    PacketForwarder* first = nullptr;
    Instant first_end = kInfiniteTime;
    for (PacketForwarder* forwarder = forwarders_; forwarder != nullptr;
         forwarder = forwarder->next) {
      const Instant end = forwarder->GetOldestEndTime(context_, now).value_or(kInfiniteTime);
      if (end >= first_end) continue;
      first = forwarder;
      first_end = end;
    }
    if (first == nullptr) return;
    first->RetireOldest(context_, peers);
  }
}

void GpuDispatcher::UpdateController(Instant now, const Neighbours& peers) {
  policy::Load load;
  for (PacketForwarder* forwarder = forwarders_; forwarder != nullptr;
       forwarder = forwarder->next) {
    forwarder->Forward(context_, Duration(0));  // barriers only; sets the stall reason
    forwarder->AddToLoad(load, now, peers);
  }
  // A kernel may spin until a throttled one has run. Charging it meanwhile would throttle that one
  // forever.
  for (PacketForwarder* forwarder = forwarders_; forwarder != nullptr && !load.waiting;
       forwarder = forwarder->next) {
    forwarder->ChargeOverdue(context_, now, peers);
  }
  controller_.Review(now, load, peers);
}

// Round-robin over the forwarders, one quantum each. One that has forwarded moves to the list's
// end.
bool GpuDispatcher::ForwardAll() {
  const Duration quantum =
      forwarders_ != nullptr && forwarders_->next != nullptr ? policy::kPortion : Duration::max();
  bool has_forwarded = false;
  PacketForwarder** link = &forwarders_;
  while (*link != nullptr) {
    PacketForwarder* forwarder = *link;
    if (!forwarder->has_pending_packets() || !forwarder->Forward(context_, quantum)) {
      link = &forwarder->next;
      continue;
    }
    has_forwarded = true;
    *link = std::exchange(forwarder->next, nullptr);
    while (*link != nullptr) link = &(*link)->next;
    *link = forwarder;
    link = &forwarders_;
  }
  return has_forwarded;
}

void GpuDispatcher::PublishState(Instant now, Instant next_dispatch_time, const Neighbours& peers) {
  const policy::Seat peer_slot =
      controller_.seat(std::min(next_dispatch_time, now + policy::kTick), container_id_);
  const policy::Seat previous_slot = std::exchange(published_slot_, peer_slot);
  peer_table_.Publish(peer_slot);
  const bool became_idle = previous_slot.busy_until > now && peer_slot.busy_until <= now;
  const bool left_wait_queue =
      previous_slot.ticket != kInfiniteTime && peer_slot.ticket != previous_slot.ticket;
  const bool has_new_request = peer_slot.ticket != kInfiniteTime &&
                               (peer_slot.ticket != previous_slot.ticket ||
                                peer_slot.wants_solitude != previous_slot.wants_solitude);
  if (((became_idle || left_wait_queue) && peers.any_waits()) ||
      (has_new_request && peers.busy_until > now)) {
    peer_table_.WakePeers(now);
  }
}

}  // namespace quotarig::limiter
