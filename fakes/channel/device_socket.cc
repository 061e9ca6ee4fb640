#include "fakes/channel/device_socket.h"

#include <sys/un.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "fakes/channel/protocol.h"

namespace quotarig::channel {

int ConnectToDevice() {
  const char* name = std::getenv(kSocketVariable);
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name == nullptr || std::strlen(name) >= sizeof address.sun_path) return -1;
  std::memcpy(address.sun_path + 1, name, std::strlen(name));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + std::strlen(name));
  const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (TEMP_FAILURE_RETRY(connect(fd, reinterpret_cast<sockaddr*>(&address), size)) == 0) return fd;
  close(fd);
  return -1;
}

}  // namespace quotarig::channel
