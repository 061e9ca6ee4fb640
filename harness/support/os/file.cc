#include "harness/support/os/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace quotarig::os {

void ThrowErrno(std::string_view action) {
  const int error = errno;
  const char* hint =
      error == EMFILE ? " (each process needs several file descriptors: raise `ulimit -n`)" : "";
  throw std::system_error(error, std::generic_category(), "cannot " + std::string(action) + hint);
}

Fd::~Fd() {
  const int error = errno;
  if (fd_ >= 0) close(fd_);
  errno = error;
}

Pipe MakePipe() {
  int fds[2];
  CheckSyscall(pipe2(fds, O_CLOEXEC), "create a pipe");
  return {Fd(fds[0]), Fd(fds[1])};
}

Mapping::Mapping(int fd, size_t size)
    : data_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)), size_(size) {
  if (data_ == MAP_FAILED) ThrowErrno("map shared memory");
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_);
}

std::optional<std::string> ReadFile(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string bytes;
  char buffer[16384];
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), buffer, sizeof buffer));
    if (count < 0) return std::nullopt;
    if (count == 0) return bytes;
    bytes.append(buffer, count);
  }
}

bool WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

bool WriteFile(const std::string& path, std::string_view bytes) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  return file && WriteAll(file.get(), bytes);
}

}  // namespace quotarig::os
