// The messages between the harness and a container's PID 1, over a SOCK_SEQPACKET socket whose
// descriptor number is PID 1's only argument. The container ends when the harness closes the
// socket.
#pragma once

#include <cstdint>

namespace quotarig::container {

inline constexpr int kMaxPassedFds = 16;
inline constexpr int kMaxProcesses = 1 << 16;  // running at once

struct InitRequest {
  enum class Kind : int32_t {
    // Carries descriptors: a file of NUL-terminated strings (the working directory, `value`
    // arguments, then the environment), followed by the process's descriptors 0, 1, 2, ...
    kStart,
    kSignal,  // `value` is the signal
  };
  Kind kind;
  int32_t process;
  int32_t value;
};

struct InitEvent {
  enum class Kind : int32_t {
    kReady,
    kSetUpFailed,    // `text` is the error message
    kCannotExecute,  // `value` is the errno; kEnded follows
    kEnded,          // `value` is the wait status
  };
  Kind kind;
  int32_t process;
  int32_t value;
  char text[244];
};

}  // namespace quotarig::container
