#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "fakes/channel/telemetry.h"
#include "harness/backend/sim/driver/client.h"
#include "harness/support/os/poller.h"

namespace quotarig::driver {

// Serves the channel over a socket, for processes that run without the supervisor.
class SocketServer {
 public:
  using AttachCallback = std::function<std::unique_ptr<Client>(int pid, channel::Request& request)>;
  using QueryCallback = std::function<channel::Reply(const channel::Query&)>;

  // `sync_clock` advances the engine to real time. The poller's handlers may throw ProtocolError.
  SocketServer(os::Poller& poller, sim::Engine& engine, std::function<void()> sync_clock,
               AttachCallback on_attach, QueryCallback on_query);
  ~SocketServer();

  // The value for channel::kSocketVariable.
  const std::string& name() const { return name_; }

 private:
  class Connection;

  void AcceptConnection();
  void HandleMessage(Connection& connection);
  void CloseConnection(Connection& connection);

  os::Poller& poller_;
  sim::Engine& engine_;
  const std::function<void()> sync_clock_;
  const AttachCallback on_attach_;
  const QueryCallback on_query_;
  std::string name_;
  os::Fd listener_;
  std::map<int, std::unique_ptr<Client>> clients_;  // by pid
  std::list<Connection> connections_;
};

}  // namespace quotarig::driver
