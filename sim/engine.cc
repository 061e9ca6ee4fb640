#include "sim/engine.h"

#include <algorithm>

#include "base/check.h"

namespace quotarig::sim {

void Engine::Step() {
  QR_CHECK(!heap_.empty());
  QR_CHECK(heap_.front().deadline >= now_ && firing_ == nullptr);
  now_ = heap_.front().deadline;
  firing_ = heap_.front().timer;
  try {
    firing_->callback_();
  } catch (...) {
    if (firing_ != nullptr) Cancel(*firing_);
    throw;
  }
  if (firing_ != nullptr) Cancel(*firing_);
}

void Engine::RunUntil(Instant time) {
  QR_CHECK(time >= now_);
  while (!heap_.empty() && next_deadline() <= time) Step();
  now_ = time;
}

void Engine::Set(Timer& timer, Instant deadline) {
  if (firing_ == &timer) firing_ = nullptr;
  if (timer.index_ == Timer::kNotScheduled) {
    timer.index_ = heap_.size();
    heap_.emplace_back();
  }
  SiftEntry(timer.index_, std::max(deadline, now_), next_sequence_++, &timer);
}

void Engine::Cancel(Timer& timer) {
  if (firing_ == &timer) firing_ = nullptr;
  const size_t hole = timer.index_;
  timer.index_ = Timer::kNotScheduled;
  const Entry last = heap_.back();
  heap_.pop_back();
  if (hole < heap_.size()) SiftEntry(hole, last.deadline, last.sequence, last.timer);
}

void Engine::SiftEntry(size_t hole, Instant deadline, uint64_t sequence, Timer* timer) {
  const Entry entry{deadline, sequence, timer};
  while (hole > 0 && entry.Precedes(heap_[(hole - 1) / 2])) {
    StoreEntry(hole, heap_[(hole - 1) / 2]);
    hole = (hole - 1) / 2;
  }
  for (size_t child = 2 * hole + 1; child < heap_.size(); child = 2 * hole + 1) {
    if (child + 1 < heap_.size()) child += heap_[child + 1].Precedes(heap_[child]) ? 1 : 0;
    if (!heap_[child].Precedes(entry)) break;
    StoreEntry(hole, heap_[child]);
    hole = child;
  }
  StoreEntry(hole, entry);
}

void Engine::StoreEntry(size_t index, const Entry& entry) {
  heap_[index] = entry;
  entry.timer->index_ = index;
}

}  // namespace quotarig::sim
