// The exceptions that backends throw.
#pragma once

#include <stdexcept>

namespace quotarig::backend {

// The host lacks a prerequisite of the backend. what() names it.
class BackendUnavailable : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The backend cannot run this scenario, which is then skipped. what() gives the reason.
class UnsupportedScenario : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A signal caught by os::InstallInterruptHandlers interrupted the wait for a GpuQueryProcess.
struct InterruptedError : std::exception {
  explicit InterruptedError(int signal_number) : signal(signal_number) {}
  const char* what() const noexcept override { return "interrupted"; }

  int signal;
};

}  // namespace quotarig::backend
