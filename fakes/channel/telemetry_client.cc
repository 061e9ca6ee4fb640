#include "fakes/channel/telemetry_client.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>

#include "fakes/channel/device_socket.h"
#include "fakes/channel/protocol.h"

namespace quotarig::channel {
namespace {

void QueryOverSocket(QueryBuffer& buffer) {
  const int fd = ConnectToDevice();
  if (fd < 0) return;
  ExchangeMessages(fd, buffer.query, buffer.reply);
  close(fd);
}

}  // namespace

Reply QueryTelemetry(QueryKind kind, std::string_view text, uint32_t gpu, uint32_t first_process) {
  const int saved_errno = errno;
  QueryBuffer buffer{.query = {.kind = kind, .gpu = gpu, .first_process = first_process}};
  text.copy(buffer.query.text, sizeof buffer.query.text - 1);
  ioctl(-1, kQueryIoctl, &buffer);
  if (!buffer.reply.is_valid) QueryOverSocket(buffer);
  errno = saved_errno;
  return buffer.reply;
}

}  // namespace quotarig::channel
