#include "harness/backend/sim/supervisor/futex_table.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace quotarig::supervisor {

std::vector<Thread*> FutexTable::FindWaiters(const FutexKey& key, uint32_t bitset) const {
  std::vector<Thread*> threads;
  for (auto [entry, end] = waiters_.equal_range(key); entry != end; ++entry) {
    if ((entry->second->bitset_ & bitset) != 0) threads.push_back(&entry->second->thread_);
  }
  return threads;
}

std::vector<Thread*> FutexTable::ListAllWaiters() const {
  std::vector<std::pair<uint64_t, Thread*>> by_sequence;
  by_sequence.reserve(waiters_.size());
  for (const auto& [key, waiter] : waiters_)
    by_sequence.emplace_back(waiter->sequence_, &waiter->thread_);
  std::ranges::sort(by_sequence);
  std::vector<Thread*> threads;
  threads.reserve(by_sequence.size());
  for (const auto& [sequence, thread] : by_sequence) threads.push_back(thread);
  return threads;
}

void FutexWaiter::BeginWait(FutexTable& table, const FutexKey& key, uint32_t bitset, bool is_held) {
  QR_CHECK(state_ == State::kNotWaiting);
  state_ = is_held ? State::kHeld : State::kInKernel;
  table_ = &table;
  entry_ = table.waiters_.emplace(key, this);
  sequence_ = table.next_sequence_++;
  bitset_ = bitset;
}

void FutexWaiter::MarkMaybeWoken() {
  QR_CHECK(state_ == State::kHeld);
  state_ = State::kMaybeWoken;
}

void FutexWaiter::MarkInKernel() {
  QR_CHECK(is_emulated());
  state_ = State::kInKernel;
}

void FutexWaiter::MarkWoken() {
  QR_CHECK(is_emulated());
  EndWait();
  state_ = State::kWoken;
}

void FutexWaiter::EndWait() {
  if (table_ != nullptr) std::exchange(table_, nullptr)->waiters_.erase(entry_);
  state_ = State::kNotWaiting;
}

}  // namespace quotarig::supervisor
