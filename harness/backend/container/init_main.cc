// quotarig-init, a container's PID 1: starts processes at the harness's request and reaps orphans.
// It has the container's environment, since interposers read /proc/1/environ. It links only libc,
// to start quickly.

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "harness/backend/container/init_protocol.h"

namespace quotarig::container {
namespace {

struct Child {
  pid_t pid;
  int32_t process;
};

int harness_socket = -1;
Child children[kMaxProcesses];
int child_count = 0;

void SendEvent(int socket, InitEvent::Kind kind, int32_t process, int32_t value) {
  const InitEvent event{kind, process, value};
  send(socket, &event, sizeof event, MSG_NOSIGNAL);
}

// Returns only on failure.
void ExecCommand(int strings_fd, int argument_count, std::span<int> fds) {
  struct stat status {};
  fstat(strings_fd, &status);
  void* mapped = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, strings_fd, 0);
  auto** pointers = static_cast<char**>(std::calloc(status.st_size + 2, sizeof(char*)));
  if (mapped == MAP_FAILED || pointers == nullptr) return;
  char* const strings = static_cast<char*>(mapped);
  int count = 0;
  for (char* entry = strings + std::strlen(strings) + 1; entry < strings + status.st_size;
       entry += std::strlen(entry) + 1) {
    pointers[count++] = entry;
    if (count == argument_count) ++count;  // leaves argv's null terminator
  }

  // Move the descriptors above the target range first, so that dup2 overwrites none of them.
  const int first_free = static_cast<int>(fds.size());
  for (int& fd : fds) fd = fcntl(fd, F_DUPFD_CLOEXEC, first_free);
  for (int target = 0; target < first_free; ++target) dup2(fds[target], target);

  sigset_t empty_set;
  sigemptyset(&empty_set);
  sigprocmask(SIG_SETMASK, &empty_set, nullptr);
  environ = pointers + argument_count + 1;  // so that the process's own PATH is searched
  if (chdir(strings) == 0) execvp(pointers[0], pointers);
}

void StartChild(const InitRequest& request, std::span<int> fds) {
  errno = EAGAIN;
  const pid_t pid = child_count < kMaxProcesses && !fds.empty() ? fork() : -1;
  if (pid == 0) {
    const int socket = fcntl(harness_socket, F_DUPFD_CLOEXEC, kMaxPassedFds);
    ExecCommand(fds.front(), request.value, fds.subspan(1));
    SendEvent(socket, InitEvent::Kind::kCannotExecute, request.process, errno);
    _exit(127);
  }
  if (pid > 0) {
    children[child_count++] = {pid, request.process};
  } else {
    SendEvent(harness_socket, InitEvent::Kind::kCannotExecute, request.process, errno);
    SendEvent(harness_socket, InitEvent::Kind::kEnded, request.process, W_EXITCODE(127, 0));
  }
}

// Returns false once the harness has closed the socket.
bool HandleRequest() {
  InitRequest request{};
  iovec payload{&request, sizeof request};
  alignas(cmsghdr) char control[CMSG_SPACE(kMaxPassedFds * sizeof(int))];
  msghdr message{.msg_iov = &payload,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof control};
  if (recvmsg(harness_socket, &message, MSG_CMSG_CLOEXEC) != sizeof request) return false;

  std::span<int> fds;
  if (cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    fds = {reinterpret_cast<int*>(CMSG_DATA(header)),
           (header->cmsg_len - CMSG_LEN(0)) / sizeof(int)};
  }
  if (request.kind == InitRequest::Kind::kStart) StartChild(request, fds);
  for (const Child& child : std::span(children, child_count)) {
    if (request.kind == InitRequest::Kind::kSignal && child.process == request.process) {
      kill(child.pid, request.value);
    }
  }
  for (const int fd : fds) close(fd);
  return true;
}

void ReapChildren() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    for (Child& child : std::span(children, child_count)) {
      if (child.pid != pid) continue;
      SendEvent(harness_socket, InitEvent::Kind::kEnded, child.process, status);
      child = children[--child_count];
      break;
    }
  }
}

pid_t GetParentPid(const char* pid) {
  char text[512] = {};
  std::snprintf(text, sizeof text, "/proc/%s/stat", pid);
  const int fd = open(text, O_RDONLY);
  const bool was_read = read(fd, text, sizeof text - 1) > 0;
  close(fd);
  const char* after_name = was_read ? std::strrchr(text, ')') : nullptr;
  return after_name == nullptr ? 0 : std::atoi(after_name + std::strlen(") S "));
}

// In a PID namespace the kernel does this. Otherwise, orphans are reparented to this subreaper one
// generation at a time.
void KillDescendants() {
  while (waitpid(-1, nullptr, WNOHANG) >= 0) {
    DIR* proc = opendir("/proc");
    if (proc == nullptr) return;
    while (const dirent* entry = readdir(proc)) {
      const pid_t pid = std::atoi(entry->d_name);
      if (pid > 0 && GetParentPid(entry->d_name) == getpid()) {
        kill(pid, SIGKILL);
        waitpid(pid, nullptr, 0);
      }
    }
    closedir(proc);
  }
}

int RunInit(int socket) {
  harness_socket = socket;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  fcntl(harness_socket, F_SETFD, FD_CLOEXEC);
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  pollfd sources[] = {{harness_socket, POLLIN}, {signalfd(-1, &signals, SFD_CLOEXEC), POLLIN}};

  SendEvent(harness_socket, InitEvent::Kind::kReady, 0, 0);
  while (poll(sources, std::size(sources), -1) > 0 || errno == EINTR) {
    signalfd_siginfo ignored;
    if (sources[1].revents != 0 && read(sources[1].fd, &ignored, sizeof ignored) > 0)
      ReapChildren();
    if (sources[0].revents != 0 && !HandleRequest()) break;
  }
  if (getpid() != 1) KillDescendants();
  return 0;
}

}  // namespace
}  // namespace quotarig::container

int main(int argc, char** argv) {
  _exit(argc == 2 ? quotarig::container::RunInit(std::atoi(argv[1])) : 2);
}
