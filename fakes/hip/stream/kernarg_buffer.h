#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <span>
#include <utility>
#include <vector>

namespace quotarig::fake_hip {

// Holds the kernel arguments of one queue until the kernels complete. Not thread-safe.
class KernargBuffer {
 public:
  // Copies `arguments` and returns the copy, or null if they are empty. The copy is valid until
  // `position` packets have completed. `position` must increase from call to call.
  void* Add(std::span<const std::byte> arguments, uint64_t position) {
    if (arguments.empty()) return nullptr;
    if (arguments.size() > current_chunk_.bytes.size() - used_bytes_)
      StartNewChunk(arguments.size());
    std::byte* const copy = current_chunk_.bytes.data() + used_bytes_;
    std::memcpy(copy, arguments.data(), arguments.size());
    used_bytes_ += AlignSize(arguments.size());
    current_chunk_.last_position = position;
    return copy;
  }

  void ReleaseCompleted(uint64_t completed_count) {
    for (; !full_chunks_.empty() && full_chunks_.front().last_position <= completed_count;
         full_chunks_.pop_front()) {
      free_chunks_.push_back(std::move(full_chunks_.front()));
    }
    if (current_chunk_.last_position <= completed_count) used_bytes_ = 0;
  }

 private:
  struct Chunk {
    std::vector<std::byte> bytes;
    uint64_t last_position = 0;
  };

  static constexpr size_t AlignSize(size_t size) {
    constexpr size_t kAlignment = 16;
    return (size + kAlignment - 1) / kAlignment * kAlignment;
  }

  [[gnu::noinline]] void StartNewChunk(size_t required_size) {
    constexpr size_t kChunkSize = 16384;
    if (used_bytes_ > 0) {
      full_chunks_.push_back(std::exchange(current_chunk_, {}));
      if (!free_chunks_.empty()) {
        current_chunk_ = std::move(free_chunks_.back());
        free_chunks_.pop_back();
      }
    }
    current_chunk_.bytes.resize(
        std::max({current_chunk_.bytes.size(), kChunkSize, AlignSize(required_size)}));
    used_bytes_ = 0;
  }

  Chunk current_chunk_;
  size_t used_bytes_ = 0;
  std::deque<Chunk> full_chunks_;  // oldest first
  std::vector<Chunk> free_chunks_;
};

}  // namespace quotarig::fake_hip
