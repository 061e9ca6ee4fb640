#include "harness/backend/container/container.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>

#include "base/check.h"
#include "harness/backend/container/inherited_fds.h"

namespace quotarig::container {
namespace {

os::Fd DuplicateFd(int fd) {
  return os::Fd(
      os::CheckSyscall(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "duplicate a descriptor"));
}

void ResetSignals() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  for (int signal_number = 1; signal_number < NSIG; ++signal_number) {
    if (signal_number != SIGHUP) signal(signal_number, SIG_DFL);  // pods inherit nohup
  }
}

[[noreturn]] void ExecInit(const MountTable& mount_table, const LaunchSpec& spec, Credentials ids,
                           int socket) {
  try {
    ResetSignals();
    if (!spec.inherits_session) setsid();
    const rlimit no_core_files{0, 0};
    setrlimit(RLIMIT_CORE, &no_core_files);
    SetUpMounts(mount_table, ids, spec.etc_files);
    ApplyBindMounts(spec.bind_mounts);

    dup2(spec.output_fd, STDERR_FILENO);
    dup2(spec.output_fd, STDOUT_FILENO);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (!spec.inherits_session) CloseInheritedFdsOnExec();
    fcntl(socket, F_SETFD, 0);

    std::vector<std::string> entries;
    for (const auto& [name, value] : spec.environment)
      entries.emplace_back(name).append("=").append(value);
    std::vector<char*> environment(entries.size() + 1);
    for (size_t i = 0; i < entries.size(); ++i) environment[i] = entries[i].data();
    spec.before_exec();
    execle(spec.init_program.c_str(), "quotarig-init", std::to_string(socket).c_str(), nullptr,
           environment.data());
    os::ThrowErrno("run " + spec.init_program);
  } catch (const std::exception& error) {
    InitEvent event{InitEvent::Kind::kSetUpFailed};
    std::string_view(error.what()).copy(event.text, sizeof event.text - 1);
    send(socket, &event, sizeof event, MSG_NOSIGNAL);
  }
  _exit(1);
}

os::Fd SerializeCommand(const Command& command) {
  std::string strings = command.working_directory + '\0';
  for (const std::string& argument : command.arguments) strings += argument + '\0';
  for (const auto& [name, value] : command.environment) {
    strings.append(name).append("=").append(value) += '\0';
  }
  os::Fd file(memfd_create("command", MFD_CLOEXEC));
  if (!file || !os::WriteAll(file.get(), strings)) os::ThrowErrno("store a command");
  return file;
}

}  // namespace

Container::Container(const MountTable& mount_table, const LaunchSpec& spec) {
  int socket_fds[2];
  os::CheckSyscall(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, socket_fds),
                   "make a socket pair");
  socket_ = os::Fd(socket_fds[0]);
  const os::Fd child_socket(socket_fds[1]);
  const Credentials ids{geteuid(), getegid()};

  char start_byte = 0;
  init_pid_ = os::CheckSyscall(ForkContained(mount_table.containment()), "start a container");
  if (init_pid_ == 0) {
    socket_ = {};
    if (TEMP_FAILURE_RETRY(recv(child_socket.get(), &start_byte, 1, 0)) != 1) _exit(1);
    ExecInit(mount_table, spec, ids, child_socket.get());
  }
  spec.on_created(init_pid_);
  send(socket_.get(), &start_byte, 1, MSG_NOSIGNAL);
}

void Container::StartProcess(int process, const Command& command) {
  QR_CHECK(command.fds.size() < kMaxPassedFds);
  PendingRequest pending{
      {InitRequest::Kind::kStart, process, static_cast<int32_t>(command.arguments.size())}};
  pending.fds.push_back(SerializeCommand(command));
  for (const int fd : command.fds) pending.fds.push_back(DuplicateFd(fd));
  pending_requests_.push_back(std::move(pending));
}

void Container::SendSignal(int process, int signal) {
  pending_requests_.push_back({{InitRequest::Kind::kSignal, process, signal}});
}

bool Container::FlushRequests() {
  const size_t pending_count = pending_requests_.size();
  for (; !pending_requests_.empty(); pending_requests_.pop_front()) {
    PendingRequest& pending = pending_requests_.front();
    iovec payload{&pending.request, sizeof pending.request};
    msghdr message{.msg_iov = &payload, .msg_iovlen = 1};
    alignas(cmsghdr) char control[CMSG_SPACE(kMaxPassedFds * sizeof(int))] = {};
    if (!pending.fds.empty()) {
      const size_t size = pending.fds.size() * sizeof(int);
      message.msg_control = control;
      message.msg_controllen = CMSG_SPACE(size);
      cmsghdr* header = CMSG_FIRSTHDR(&message);
      *header = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      int* slot = reinterpret_cast<int*>(CMSG_DATA(header));
      for (const os::Fd& fd : pending.fds) *slot++ = fd.get();
    }
    if (sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) continue;
    // If PID 1 has died, ReceiveEvent detects it.
    if (errno == EAGAIN || errno == ETOOMANYREFS || errno == EPIPE || errno == ECONNRESET) break;
    os::ThrowErrno("send a request to quotarig-init");
  }
  return pending_requests_.size() != pending_count;
}

std::optional<InitEvent> Container::ReceiveEvent() {
  InitEvent event{};
  ssize_t size = recv(socket_.get(), &event, sizeof event, MSG_DONTWAIT);
  // Exiting with unread requests causes ECONNRESET, but the last events can still be read.
  if (size < 0 && errno == ECONNRESET)
    size = recv(socket_.get(), &event, sizeof event, MSG_DONTWAIT);
  if (size == sizeof event) return event;
  hung_up_ = hung_up_ || size >= 0 || errno != EAGAIN;
  return std::nullopt;
}

void DestroyAndReap(std::unique_ptr<Container> container) {
  const pid_t init = container->init_pid();
  container.reset();
  kill(init, SIGCONT);
  TEMP_FAILURE_RETRY(waitpid(init, nullptr, 0));
}

}  // namespace quotarig::container
