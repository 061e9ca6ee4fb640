#include "harness/runner/allocator/subprocess.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "harness/support/os/signals.h"

namespace quotarig::allocator {
namespace {

constexpr int kControlSocketFd = 3;

// Returns the entries of `directory` whose names are positive integers.
std::vector<int> ListNumericEntries(const char* directory) {
  std::vector<int> numbers;
  DIR* entries = opendir(directory);
  if (entries == nullptr) return numbers;
  while (const dirent* entry = readdir(entries)) {
    const auto number = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (number > 0) numbers.push_back(number);
  }
  closedir(entries);
  return numbers;
}

// This process is a subreaper, so orphaned descendants become its children. Killing children
// repeatedly therefore also reaches processes that left the process group.
void KillDescendants() {
  for (bool found = true; found;) {
    found = false;
    siginfo_t ignored{};
    if (waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) != 0) return;
    for (const pid_t pid : ListNumericEntries("/proc")) {
      const bool is_child = waitid(P_PID, pid, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
      if (!is_child || kill(pid, SIGKILL) != 0) continue;
      waitpid(pid, nullptr, 0);
      found = true;
    }
  }
}

[[noreturn]] void ExecShell(const std::string& command) {
  setpgid(0, 0);
  close(kControlSocketFd);
  for (int signal_number = 1; signal_number < NSIG; ++signal_number) signal(signal_number, SIG_DFL);
  sigset_t empty_set;
  sigemptyset(&empty_set);
  sigprocmask(SIG_SETMASK, &empty_set, nullptr);
  execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
  _exit(127);
}

// The reaper's main function. `fds` holds the command's stdin, stdout and stderr, then the control
// socket.
[[noreturn]] void RunReaper(const std::string& command, std::vector<int> fds) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  signal(SIGCHLD, SIG_DFL);
  setsid();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (int& fd : fds) fd = fcntl(fd, F_DUPFD, kControlSocketFd + 1);
  for (int target = 0; target <= kControlSocketFd; ++target) dup2(fds[target], target);
  for (const int fd : ListNumericEntries("/proc/self/fd")) {
    if (fd > kControlSocketFd) close(fd);
  }

  const pid_t shell_pid = fork();
  if (shell_pid == 0) ExecShell(command);
  if (shell_pid < 0) _exit(1);
  for (int fd = 0; fd < kControlSocketFd; ++fd) close(fd);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  pollfd poll_fds[] = {{kControlSocketFd, POLLIN, 0},
                       {signalfd(-1, &signals, SFD_NONBLOCK), POLLIN, 0}};
  bool is_shell_running = true;
  while (poll(poll_fds, std::size(poll_fds), -1) >= 0 && poll_fds[0].revents == 0) {
    signalfd_siginfo ignored{};
    if (read(poll_fds[1].fd, &ignored, sizeof ignored) < 0) continue;
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid != shell_pid) continue;
      is_shell_running = false;
      send(kControlSocketFd, &status, sizeof status, MSG_NOSIGNAL);
    }
  }
  if (is_shell_running) kill(-shell_pid, SIGKILL);
  KillDescendants();
  _exit(0);
}

// Appends one read from `fd` to `text`. Closes `fd` on end of file or error.
void ReadSome(os::Fd& fd, std::string& text) {
  char buffer[65536];
  const ssize_t count = read(fd.get(), buffer, sizeof buffer);
  if (count > 0) {
    text.append(buffer, count);
  } else if (count == 0 || errno != EINTR) {
    fd = {};
  }
}

os::Pipe MakeSocketPair() {
  int ends[2];
  os::CheckSyscall(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "make a socket pair");
  return {os::Fd(ends[0]), os::Fd(ends[1])};
}

}  // namespace

Subprocess::Subprocess(const std::string& command) {
  os::Pipe input = os::MakePipe();
  os::Pipe output = os::MakePipe();
  os::Pipe error = os::MakePipe();
  os::Pipe control_socket = MakeSocketPair();
  reaper_pid_ = os::CheckSyscall(fork(), "start the allocator");
  if (reaper_pid_ == 0) {
    RunReaper(command, {input.read.get(), output.write.get(), error.write.get(),
                        control_socket.write.get()});
  }
  control_socket_ = std::move(control_socket.read);
  input_ = std::move(input.write);
  output_ = std::move(output.read);
  error_ = std::move(error.read);
  fcntl(input_.get(), F_SETFL, O_NONBLOCK);
}

Subprocess::~Subprocess() {
  shutdown(control_socket_.get(), SHUT_RDWR);  // a forked process may hold a duplicate
  TEMP_FAILURE_RETRY(waitpid(reaper_pid_, nullptr, 0));
}

Subprocess::Response Subprocess::SendRequest(std::string_view request, Deadline deadline) {
  constexpr int kInterruptCheckMs = 50;
  using enum Response::Kind;
  bool is_drained = false;
  while (true) {
    if (request.empty() || status_ || !input_) {
      if (std::optional<std::string> line = PopLine()) return {kLine, std::move(*line)};
    }
    if (stdout_buffer_.size() > kMaxLineLength) return {kTooLong};
    if (is_drained) return {kExited};
    if (os::PopInterrupt()) return {kInterrupted};
    if (std::chrono::steady_clock::now() > deadline) return {status_ ? kExited : kTimeout};
    const bool had_exited = status_.has_value();
    is_drained = !PollIo(request, had_exited ? 0 : kInterruptCheckMs) && had_exited;
    if (is_drained) stdout_buffer_ += '\n';  // the last line may lack a newline
  }
}

std::optional<std::string> Subprocess::PopLine() {
  stdout_buffer_.erase(0, stdout_buffer_.find_first_not_of(" \t\r\n"));
  const size_t end = stdout_buffer_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = stdout_buffer_.substr(0, end);
  stdout_buffer_.erase(0, end + 1);
  return line;
}

// Performs one round of I/O and removes the written bytes from `request`. Returns false if no
// descriptor became ready within `timeout_ms`.
bool Subprocess::PollIo(std::string_view& request, int timeout_ms) {
  constexpr size_t kMaxStderrBytes = 2048;
  pollfd poll_fds[] = {{request.empty() ? -1 : input_.get(), POLLOUT, 0},
                       {output_.get(), POLLIN, 0},
                       {error_.get(), POLLIN, 0},
                       {status_ ? -1 : control_socket_.get(), POLLIN, 0}};
  if (poll(poll_fds, std::size(poll_fds), timeout_ms) == 0) return false;
  if (poll_fds[0].revents != 0) {
    const ssize_t count = write(input_.get(), request.data(), request.size());
    if (count >= 0) request.remove_prefix(count);
    if (count < 0 && errno == EPIPE) CloseInput();
  }
  if (poll_fds[1].revents != 0) ReadSome(output_, stdout_buffer_);
  if (poll_fds[2].revents != 0) ReadSome(error_, stderr_tail_);
  stderr_tail_.erase(0, stderr_tail_.size() - std::min(stderr_tail_.size(), kMaxStderrBytes));
  if (poll_fds[3].revents != 0) {
    int status = SIGKILL;  // used if the reaper itself died
    TEMP_FAILURE_RETRY(recv(control_socket_.get(), &status, sizeof status, MSG_WAITALL));
    status_ = status;
  }
  return true;
}

}  // namespace quotarig::allocator
