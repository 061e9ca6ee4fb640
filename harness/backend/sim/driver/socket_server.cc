#include "harness/backend/sim/driver/socket_server.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <utility>

namespace quotarig::driver {
namespace {

// True for every process of a pod, whatever its user, since the pod's PID 1 adopts orphans.
bool IsDescendant(pid_t pid) {
  while (pid > 0 && pid != getpid()) {
    const std::string fields = os::ReadFile("/proc/" + std::to_string(pid) + "/stat").value_or("");
    const size_t name_end = fields.rfind(')');
    pid = name_end == std::string::npos ? 0 : std::atoi(&fields[name_end + std::strlen(") S ")]);
  }
  return pid > 0;
}

}  // namespace

// One socket of one process. A kWait request is answered when a signal changes or it times out.
class SocketServer::Connection final : public SignalWatcher {
 public:
  Connection(sim::Engine& engine, os::Fd accepted, int peer)
      : socket(std::move(accepted)),
        pid(peer),
        timeout(engine, [this] { SendResponse({channel::ResponseStatus::kOk}); }) {}

  void SendResponse(const channel::Response& response) {
    if (awaited_client != nullptr) std::exchange(awaited_client, nullptr)->RemoveWatcher(*this);
    send(socket.get(), &response, sizeof response, MSG_NOSIGNAL | MSG_DONTWAIT);
  }
  void OnSignalChanged() override { timeout.Set(kStartTime); }

  os::Fd socket;
  int pid;
  bool attached = false;  // closing it destroys the process's Client
  Client* awaited_client = nullptr;
  sim::Timer timeout;
};

SocketServer::SocketServer(os::Poller& poller, sim::Engine& engine,
                           std::function<void()> sync_clock, AttachCallback on_attach,
                           QueryCallback on_query)
    : poller_(poller),
      engine_(engine),
      sync_clock_(std::move(sync_clock)),
      on_attach_(std::move(on_attach)),
      on_query_(std::move(on_query)),
      listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  // Autobind: with only the family given, the kernel picks an abstract name.
  sockaddr_un address{.sun_family = AF_UNIX};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  os::CheckSyscall(bind(listener_.get(), generic, sizeof(sa_family_t)), "bind the device's socket");
  os::CheckSyscall(getsockname(listener_.get(), generic, &size), "name the device's socket");
  os::CheckSyscall(listen(listener_.get(), SOMAXCONN), "listen on the device's socket");
  name_ = address.sun_path + 1;
  poller_.Add(listener_.get(), [this] { AcceptConnection(); });
}

SocketServer::~SocketServer() {
  poller_.Remove(listener_.get());
  for (const Connection& connection : connections_) poller_.Remove(connection.socket.get());
}

void SocketServer::AcceptConnection() {
  os::Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  ucred peer{};
  socklen_t size = sizeof peer;
  // An abstract socket has no permissions of its own.
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  if (peer.uid != geteuid() && !IsDescendant(peer.pid)) return;
  Connection& connection = connections_.emplace_back(engine_, std::move(socket), peer.pid);
  poller_.Add(connection.socket.get(), [this, &connection] { HandleMessage(connection); });
}

void SocketServer::HandleMessage(Connection& connection) {
  sync_clock_();
  channel::Request request;
  const ssize_t size = recv(connection.socket.get(), &request, sizeof request, 0);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (size <= 0) return CloseConnection(connection);

  // The message size identifies its type.
  static_assert(sizeof(channel::Query) < sizeof request);
  if (size == sizeof(channel::Query)) {
    channel::Query query;
    std::memcpy(static_cast<void*>(&query), &request, sizeof query);
    const channel::Reply reply = on_query_(query);
    if (reply.is_valid) {
      send(connection.socket.get(), &reply, sizeof reply, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    return CloseConnection(connection);
  }
  const bool is_doorbell = size == 1;
  if (!is_doorbell && request.kind == channel::RequestKind::kAttach) {
    // After an exec, the new program can connect before the old one's sockets are seen to close.
    for (Connection& other : connections_) {
      if (other.pid == connection.pid && other.attached) {
        CloseConnection(other);
        break;
      }
    }
    clients_[connection.pid] = on_attach_(connection.pid, request);
    connection.attached = true;
    return connection.SendResponse(request.response);
  }

  Client* client = clients_[connection.pid].get();
  if (client == nullptr) return CloseConnection(connection);
  client->DrainCommandRing();
  if (is_doorbell) return;
  if (request.kind != channel::RequestKind::kWait)
    return connection.SendResponse(client->HandleRequest(request));
  connection.awaited_client = client;
  connection.timeout.Set(client->CheckOrWatch(request.dependencies, connection) ? kStartTime
                                                                                : request.deadline);
}

void SocketServer::CloseConnection(Connection& connection) {
  const int pid = connection.pid;
  for (Connection& other : connections_) {
    if (&other == &connection || (connection.attached && other.pid == pid)) {
      if (other.awaited_client != nullptr)
        std::exchange(other.awaited_client, nullptr)->RemoveWatcher(other);
    }
  }
  if (connection.attached) clients_.erase(pid);
  poller_.Remove(connection.socket.get());
  connections_.remove_if([&](const Connection& other) { return &other == &connection; });
}

}  // namespace quotarig::driver
