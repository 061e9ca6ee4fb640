// The socket transport, which a process uses when no supervisor intercepts its ioctls.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace quotarig::channel {

// Connects to the abstract socket that kSocketVariable names. Returns a close-on-exec descriptor
// that the caller owns, or -1 if the variable is unset or the connection fails.
int ConnectToDevice();

// Sends `request` and blocks until `response` arrives. On failure, `response` is unchanged.
void ExchangeMessages(int fd, const auto& request, auto& response) {
  if (TEMP_FAILURE_RETRY(send(fd, &request, sizeof request, MSG_NOSIGNAL)) > 0) {
    TEMP_FAILURE_RETRY(recv(fd, &response, sizeof response, 0));
  }
}

}  // namespace quotarig::channel
