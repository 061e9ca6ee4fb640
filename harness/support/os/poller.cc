#include "harness/support/os/poller.h"

#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>
#include <span>

namespace quotarig::os {

Poller::Poller() : epoll_(CheckSyscall(epoll_create1(EPOLL_CLOEXEC), "create an epoll instance")) {}

void Poller::Add(int fd, std::function<void()> handler) {
  epoll_event event{.events = EPOLLIN, .data = {.fd = fd}};
  CheckSyscall(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event), "watch a descriptor");
  handlers_[fd] = std::move(handler);
}

void Poller::Remove(int fd) {
  if (handlers_.erase(fd) > 0) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
}

bool Poller::Poll(Duration timeout) {
  if (timeout > Duration::zero()) {  // epoll's own timeout is in whole milliseconds
    pollfd epoll_entry{.fd = epoll_.get(), .events = POLLIN};
    const timespec timeout_spec{timeout.count() / 1'000'000'000, timeout.count() % 1'000'000'000};
    if (ppoll(&epoll_entry, 1, &timeout_spec, nullptr) <= 0) return false;
  }
  epoll_event events[64];
  const int count = std::max(0, epoll_wait(epoll_.get(), events, std::size(events), 0));
  for (const epoll_event& event : std::span(events, count)) {
    const auto found = handlers_.find(event.data.fd);
    if (found != handlers_.end()) std::function(found->second)();
  }
  return count > 0;
}

}  // namespace quotarig::os
