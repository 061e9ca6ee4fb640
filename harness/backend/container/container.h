// The harness's handle to a running container.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/backend/container/init_protocol.h"
#include "harness/backend/container/mount_table.h"
#include "harness/backend/container/namespaces.h"
#include "harness/support/os/file.h"

namespace quotarig::container {

using Environment = std::map<std::string, std::string>;

struct LaunchSpec {
  std::string init_program;
  Environment environment;
  int output_fd;          // PID 1's stdout and stderr, for loader and interposer messages
  bool inherits_session;  // keep the harness's terminal and descriptors; otherwise setsid
  std::vector<Mount> bind_mounts = {};  // for ApplyBindMounts
  std::vector<EtcFile> etc_files = {};  // for SetUpMounts
  // Called in the parent, before the child proceeds.
  std::function<void(pid_t)> on_created = [](pid_t) {};
  // Called in the child, just before it execs `init_program`. May throw std::system_error.
  std::function<void()> before_exec = [] {};
};

struct Command {
  std::vector<std::string> arguments;
  Environment environment;
  std::string working_directory;
  std::vector<int> fds;  // become descriptors 0, 1, 2, ...; StartProcess duplicates them
};

// Never blocks on PID 1, which may be in a ptrace-stop. Destruction closes the socket, which makes
// PID 1 end the container; the owner must then reap it.
class Container {
 public:
  // Throws std::system_error. Setup failures in the child arrive as an InitEvent.
  Container(const MountTable& mount_table, const LaunchSpec& spec);

  pid_t init_pid() const { return init_pid_; }
  int socket() const { return socket_.get(); }

  void StartProcess(int process, const Command& command);
  void SendSignal(int process, int signal);

  // Sends as many queued requests as the socket accepts. Returns true if it sent any.
  bool FlushRequests();

  // Returns the next event without blocking, or nullopt if there is none.
  std::optional<InitEvent> ReceiveEvent();
  bool hung_up() const { return hung_up_; }

 private:
  struct PendingRequest {
    InitRequest request;
    std::vector<os::Fd> fds;
  };

  pid_t init_pid_ = -1;
  os::Fd socket_;
  std::deque<PendingRequest> pending_requests_;
  bool hung_up_ = false;
};

// Destroys an unsupervised container and waits until all its processes have exited.
void DestroyAndReap(std::unique_ptr<Container> container);

}  // namespace quotarig::container
