#include "interposer/support/buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

namespace quotarig::support {

Buffer::~Buffer() {
  if (data_ != nullptr) munmap(data_, capacity_);
}

bool Buffer::Append(std::string_view text) {
  if (!Reserve(text.size())) return false;
  *std::copy(text.begin(), text.end(), data_ + size_) = '\0';
  size_ += text.size();
  return true;
}

bool Buffer::AppendNull() {
  constexpr char kNull = 0;
  return Append({&kNull, 1});
}

bool Buffer::ReadFile(const char* path) {
  size_ = 0;
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
  ssize_t count = -1;
  while (descriptor >= 0 && Reserve(1)) {
    count = read(descriptor, data_ + size_, capacity_ - size_ - 1);
    if (count == 0 || (count < 0 && errno != EINTR)) break;
    size_ += std::max<ssize_t>(count, 0);
  }
  if (descriptor >= 0) close(descriptor);
  if (count != 0) size_ = 0;
  if (data_ != nullptr) data_[size_] = '\0';
  return count == 0;
}

std::string_view Buffer::Release() {
  const std::string_view released = text();
  data_ = nullptr;
  size_ = capacity_ = 0;
  return released;
}

bool Buffer::Reserve(size_t extra_size) {
  if (size_ + extra_size < capacity_) return true;
  const size_t capacity = std::max<size_t>(std::bit_ceil(size_ + extra_size + 1), 16384);
  void* memory = data_ != nullptr ? mremap(data_, capacity_, capacity, MREMAP_MAYMOVE)
                                  : mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  data_ = static_cast<char*>(memory);
  capacity_ = capacity;
  return true;
}

}  // namespace quotarig::support
