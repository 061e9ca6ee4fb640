#include "fakes/channel/client.h"

#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

#include "fakes/channel/device_socket.h"
#include "fakes/common/mutex.h"

namespace quotarig::channel {
namespace {

constexpr Duration kMaxFastForwardStep = std::chrono::milliseconds(1);
// An estimate: on real hardware this query is an ioctl.
constexpr Duration kFreeMemoryQueryCost = std::chrono::microseconds(10);
constexpr uint64_t kPrefetchDistance = 4;  // in ring slots

// Without the supervisor, requests use sockets. `primary` stays open for the lifetime of the
// process, so that the device detects its exit. Each request takes a socket from `idle`, because it
// may block.
struct SocketPool {
  int primary = -1;
  std::vector<int> all;
  std::vector<int> idle;
};

struct Connection {
  fakes::Mutex mutex;
  SocketPool sockets;

  bool is_supervised() const { return sockets.primary < 0; }
};

// Never destroyed: programs call the runtime from their own exit handlers.
union NoDestructor {
  constexpr NoDestructor() : connection() {}
  ~NoDestructor() {}
  Connection connection;
};
constinit NoDestructor connection_storage;

Connection& GetConnection() { return connection_storage.connection; }

class ErrnoSaver {
 public:
  ~ErrnoSaver() { errno = saved_; }

 private:
  int saved_ = errno;
};

int ConnectSocket() {
  const int fd = ConnectToDevice();
  if (fd >= 0) GetConnection().sockets.all.push_back(fd);
  return fd;
}

void SendRequestOverPooledSocket(Request& request) {
  Connection& connection = GetConnection();
  std::unique_lock lock(connection.mutex);
  std::vector<int>& idle = connection.sockets.idle;
  if (idle.empty()) idle.push_back(ConnectSocket());
  const int fd = idle.back();
  idle.pop_back();
  lock.unlock();
  ExchangeMessages(fd, request, request.response);
  lock.lock();
  idle.push_back(fd);
  if (request.response.status == ResponseStatus::kNoResponse) {
    std::fputs("quotarig: lost the connection to the simulated GPU\n", stderr);
    std::abort();
  }
}

void ResetAfterFork() {
  Connection& connection = GetConnection();
  if (SharedState* state = attached_state.exchange(nullptr)) {
    static_cast<void>(mmap(state, sizeof(SharedState), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
  }
  for (int fd : connection.sockets.all) close(fd);
  connection.sockets = {};
  new (&connection.mutex) fakes::Mutex;  // the thread that held it does not exist in the child
}

ResponseStatus SendAttachRequest(int state_fd, const void* memory) {
  Request request{.kind = RequestKind::kAttach,
                  .value = static_cast<uint64_t>(state_fd),
                  .address = reinterpret_cast<uintptr_t>(memory)};
  ioctl(-1, kRequestIoctl, &request);
  if (request.response.status == ResponseStatus::kNoResponse) {
    GetConnection().sockets.primary = ConnectSocket();
    ExchangeMessages(GetConnection().sockets.primary, request, request.response);
  }
  return request.response.status;
}

SharedState* CreateSharedState() {
  const int fd = memfd_create("kfd", MFD_CLOEXEC);
  void* memory = MAP_FAILED;
  if (ftruncate(fd, sizeof(SharedState)) == 0) {
    memory = mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  }
  const ResponseStatus status =
      memory == MAP_FAILED ? ResponseStatus::kRejected : SendAttachRequest(fd, memory);
  close(fd);
  if (status == ResponseStatus::kOk) return static_cast<SharedState*>(memory);
  if (status == ResponseStatus::kVersionMismatch) {
    std::fprintf(stderr,
                 "quotarig: these ROCm libraries belong to another version of quotarig: the "
                 "harness rejected channel protocol version %u\n",
                 kProtocolVersion);
  }
  if (memory != MAP_FAILED) munmap(memory, sizeof(SharedState));
  return nullptr;
}

void SyncClock() {
  if (!GetConnection().is_supervised()) return static_cast<void>(SendRequest({}));
  const ErrnoSaver errno_saver;
  ioctl(-1, kRequestIoctl, nullptr);
}

// Every request takes time, so that a loop of them does not stop the clock. The callers of those
// that HostCosts lists have already charged for them.
Duration GetRequestCost(const SharedState& state, RequestKind kind) {
  switch (kind) {
    case RequestKind::kGetFreeMemory:
      return kFreeMemoryQueryCost;
    case RequestKind::kExportBlock:
    case RequestKind::kSetCuMask:
    case RequestKind::kSetPriority:
    case RequestKind::kGetInjectedStatus:
    case RequestKind::kReportUnsupported:
    case RequestKind::kReportWarning:
      return state.costs.poll;
    default:
      return {};
  }
}

template <typename Fill>
inline bool TryEnqueueCommand(SharedState& state, Fill fill) {
  const std::lock_guard lock(GetConnection().mutex);
  const uint64_t index = state.write_index.load(std::memory_order_relaxed);
  if (index - state.read_index.load(std::memory_order_acquire) >= kRingSize) return false;
  state.clock_poll_time = state.gpu_poll_time = {};
  __builtin_prefetch(&state.ring[(index + kPrefetchDistance) % kRingSize].time);
  AsyncCommand& slot = state.ring[index % kRingSize];
  fill(slot);
  slot.time = Now();
  state.write_index.store(index + 1, std::memory_order_release);
  return true;
}

template <typename Fill>
void EnqueueCommand(Fill fill) {
  while (!TryEnqueueCommand(*GetAttachedState(), fill)) SyncClock();
  if (GetConnection().is_supervised()) return;
  const ErrnoSaver errno_saver;
  const char wakeup_byte = 0;
  send(GetConnection().sockets.primary, &wakeup_byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace

SharedState* AttachOnce() {
  const ErrnoSaver errno_saver;
  static const int registered = pthread_atfork(nullptr, nullptr, ResetAfterFork);
  static_cast<void>(registered);
  const std::lock_guard lock(GetConnection().mutex);
  if (GetAttachedState() == nullptr) attached_state = CreateSharedState();
  if (GetAttachedState() != nullptr) fakes::is_serialized = GetConnection().is_supervised();
  return GetAttachedState();
}

Instant Now() {
  const SharedState& state = *GetAttachedState();
  if (GetConnection().is_supervised()) return state.now;
  return kStartTime + std::chrono::steady_clock::now().time_since_epoch() -
         Duration(state.monotonic_origin_ns);
}

void AdvanceClock(Duration cost) {
  if (GetConnection().is_supervised()) GetAttachedState()->now += cost;
}

void PollDevice(bool is_pending) {
  if (!GetConnection().is_supervised()) return;
  SharedState& state = *GetAttachedState();
  RecordApiCall(state);
  Duration cost = state.costs.poll;
  if (is_pending && state.gpu_poll_time >= kExactPollingDuration) {
    // No state changes before `next_event_time`, so a long wait can advance in larger steps.
    cost = std::max(cost, std::min({state.gpu_poll_time / 1024, kMaxFastForwardStep,
                                    state.next_event_time - state.now}));
  }
  state.now += cost;
  if (is_pending) state.gpu_poll_time += cost;
  if (state.now >= state.next_event_time || state.write_index != state.read_index) SyncClock();
}

void SendCommand(const AsyncCommand& command) {
  EnqueueCommand([&](AsyncCommand& slot) { slot = command; });
}

void SendKernel(uint32_t queue, SignalId completion, const KernelLaunch& launch,
                const void* /*arguments*/) {
  EnqueueCommand([&](AsyncCommand& slot) {
    slot.kind = CommandKind::kKernel;
    slot.queue = queue;
    slot.completion = completion;
    slot.launch = {launch.kernel, launch.workgroups, launch.first_argument};
  });
}

bool ExecutesKernelCode() { return false; }

void NotifySignalChanged(SignalId signal) {
  if (GetAttachedState()->signals[signal].has_waiter != 0) {
    SendCommand({.kind = CommandKind::kSignalChanged, .completion = signal});
  }
}

bool WaitUntil(const Dependencies& dependencies, Instant deadline) {
  SharedState& state = *GetAttachedState();
  RecordApiCall(state);
  AdvanceClock(state.costs.poll);
  if (dependencies.AreSatisfied(state.signals)) return true;
  do {
    SendRequest({.kind = RequestKind::kWait, .dependencies = dependencies, .deadline = deadline});
    if (dependencies.AreSatisfied(state.signals)) return true;
  } while (Now() < deadline);
  return false;
}

int GetInjectedStatus(std::string_view function) {
  const SharedState& state = *GetAttachedState();
  for (uint32_t i = 0; i < state.failing_function_count.load(std::memory_order_acquire); ++i) {
    if (function == state.failing_functions[i]) {
      return static_cast<int>(SendRequest(RequestKind::kGetInjectedStatus, function).value);
    }
  }
  return 0;
}

Response SendRequest(Request request) {
  const ErrnoSaver errno_saver;
  if (GetConnection().is_supervised()) {
    AdvanceClock(GetRequestCost(*GetAttachedState(), request.kind));
    ioctl(-1, kRequestIoctl, &request);
  } else {
    SendRequestOverPooledSocket(request);
  }
  return request.response;
}

Response SendRequest(RequestKind kind, std::string_view text) {
  Request request{.kind = kind};
  text.copy(request.text, kMaxNameLength);
  return SendRequest(request);
}

}  // namespace quotarig::channel
