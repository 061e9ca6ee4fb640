#pragma once

#include <cstddef>
#include <string_view>

namespace quotarig::support {

// A growable string backed by mmap. The program's fork does not run the atfork handlers of the
// audit namespace's libc, so malloc is unsafe here.
class Buffer {
 public:
  Buffer() = default;
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  // Both return false if memory cannot be mapped.
  [[nodiscard]] bool Append(std::string_view text);
  [[nodiscard]] bool AppendNull();
  // Replaces the contents with those of the file at `path`. On any error, returns false and leaves
  // the buffer empty.
  bool ReadFile(const char* path);

  // Null-terminated. Valid until the buffer is next modified.
  std::string_view text() const { return {data_ != nullptr ? data_ : "", size_}; }

  // Releases ownership of the contents, which are then never unmapped.
  std::string_view Release();

 private:
  bool Reserve(size_t extra_size);

  char* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace quotarig::support
