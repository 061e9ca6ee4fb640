#include "fakes/common/mutex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace quotarig::fakes {
namespace {

void CallFutex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  const int saved_errno = errno;
  syscall(SYS_futex, &word, operation, value, nullptr);
  errno = saved_errno;
}

}  // namespace

void Mutex::WaitForHandoff() {
  while (handoff_.exchange(0) == 0) CallFutex(handoff_, FUTEX_WAIT_PRIVATE, 0);
}

void Mutex::WakeWaiter() {
  handoff_ = 1;
  CallFutex(handoff_, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace quotarig::fakes
