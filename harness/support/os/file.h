// RAII wrappers for file descriptors and mappings, and whole-file reads and writes.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace quotarig::os {

// Throws std::system_error for errno, with the message "cannot <action>".
[[noreturn]] void ThrowErrno(std::string_view action);

// Returns `result`, or calls ThrowErrno(action) if it is negative.
template <typename Result>
Result CheckSyscall(Result result, std::string_view action) {
  if (result < 0) ThrowErrno(action);
  return result;
}

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};
Pipe MakePipe();  // both ends close on exec

// A shared, writable mapping of the first `size` bytes of a file.
class Mapping {
 public:
  Mapping() = default;
  Mapping(int fd, size_t size);
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(other.size_) {}
  Mapping& operator=(Mapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  void* data() const { return data_; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

// On failure these return nullopt or false and set errno.
std::optional<std::string> ReadFile(const std::string& path);
bool WriteAll(int fd, std::string_view bytes);
bool WriteFile(const std::string& path, std::string_view bytes);

}  // namespace quotarig::os
