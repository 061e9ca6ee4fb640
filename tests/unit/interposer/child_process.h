#pragma once

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

#include "base/check.h"

namespace quotarig {

// A forked process that runs `body` and exits with its return value. `body` can stop itself with
// Pause(). The constructor waits until the child stops or exits.
class ChildProcess {
 public:
  explicit ChildProcess(const std::function<int()>& body) : pid_(fork()) {
    QR_CHECK(pid_ >= 0);
    if (pid_ == 0) _exit(body());
    WaitForStateChange();
  }
  ~ChildProcess() {
    Kill();
    waitpid(pid_, nullptr, 0);
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  static int Pause() { return raise(SIGSTOP); }

  // Each waits until the child stops or exits. An exited child stays a zombie until the destructor.
  void Kill() { SendSignal(SIGKILL); }
  void Resume() { SendSignal(SIGCONT); }
  void Trace(__ptrace_request request) {
    QR_CHECK(ptrace(request, pid_, nullptr, nullptr) == 0);
    WaitForStateChange();
  }

  bool is_paused() const {
    return last_state_.si_code != CLD_EXITED && last_state_.si_status == SIGSTOP;
  }
  int exit_status() const { return last_state_.si_code == CLD_EXITED ? last_state_.si_status : -1; }

 private:
  void SendSignal(int signal) {
    kill(pid_, signal);
    WaitForStateChange();
  }
  void WaitForStateChange() {
    QR_CHECK(waitid(P_PID, pid_, &last_state_, WEXITED | WSTOPPED | WNOWAIT) == 0);
  }

  pid_t pid_;
  siginfo_t last_state_{};
};

}  // namespace quotarig
