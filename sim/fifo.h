#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace quotarig::sim {

// A growable ring buffer. Unlike std::deque, it does not allocate in steady state.
template <typename T>
class Fifo {
 public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  // Index 0 is the oldest item. References are valid until the next Append.
  T& operator[](size_t index) { return items_[(head_ + index) & index_mask_]; }
  T& front() { return items_[head_]; }

  // Returns the new item, which may contain a stale value.
  T& Append() {
    if (size_ > index_mask_) Grow();
    return (*this)[size_++];
  }
  // When the buffer becomes empty it restarts at slot 0, which is most likely to be cached.
  void PopFront() {
    constexpr size_t kPrefetchDistance = 3;  // with many queues, items are evicted before use
    head_ = --size_ == 0 ? 0 : (head_ + 1) & index_mask_;
    __builtin_prefetch(&(*this)[kPrefetchDistance]);
  }
  void Clear() { head_ = size_ = 0; }

 private:
  [[gnu::noinline]] void Grow() {
    std::vector<T> new_items(2 * items_.size());
    for (size_t index = 0; index < size_; ++index) new_items[index] = std::move((*this)[index]);
    items_ = std::move(new_items);
    head_ = 0;
    index_mask_ = items_.size() - 1;
  }

  std::vector<T> items_ = std::vector<T>(4);  // size is a power of two
  size_t index_mask_ = 3;
  size_t head_ = 0;
  size_t size_ = 0;
};

}  // namespace quotarig::sim
