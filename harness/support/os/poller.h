#pragma once

#include <functional>
#include <map>

#include "base/time.h"
#include "harness/support/os/file.h"

namespace quotarig::os {

// An epoll wrapper that calls a handler for each descriptor that is readable or hung up.
class Poller {
 public:
  Poller();

  // A handler may add and remove descriptors, its own too.
  void Add(int fd, std::function<void()> handler);
  void Remove(int fd);

  // Waits until a descriptor is ready, a signal arrives or `timeout` expires. Returns whether any
  // descriptor was ready.
  bool Poll(Duration timeout = {});

 private:
  Fd epoll_;
  std::map<int, std::function<void()>> handlers_;
};

}  // namespace quotarig::os
