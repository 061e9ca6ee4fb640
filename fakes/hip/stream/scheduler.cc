#include "fakes/hip/stream/scheduler.h"

#include <algorithm>

namespace quotarig::fake_hip {

Scheduler& Scheduler::ForDevice(const Device& device) {
  struct Schedulers {
    std::vector<Scheduler> by_device = std::vector<Scheduler>(GetPlatform().devices.size());
  };
  return fakes::GetPerProcess<Schedulers>().by_device[device.index];
}

Status Scheduler::AddStream(const StreamPtr& stream) {
  const Lock lock(mutex_);
  return GetOrCreateState(stream) == nullptr ? kErrorOutOfMemory : kSuccess;
}

void Scheduler::RemoveStream(const Stream& stream) {
  const Lock lock(mutex_);
  std::erase_if(stream_states_,
                [&](const StreamStatePtr& state) { return state->stream.get() == &stream; });
}

bool Scheduler::HasStreams() {
  const Lock lock(mutex_);
  return !stream_states_.empty();
}

Status Scheduler::Dispatch(const StreamPtr& stream, const hsa::DispatchPacket& packet,
                           std::span<const std::byte> arguments) {
  Lock lock(mutex_);
  StreamState* state = FindReadyState(*stream);
  StreamStatePtr prepared;
  if (state == nullptr) [[unlikely]] {
    prepared = PrepareStream(lock, stream);
    if (prepared == nullptr) return kErrorOutOfMemory;
    state = prepared.get();
  }
  const Status status = state->queue->Dispatch(packet, arguments);
  if (status == kSuccess) UpdateTail(*state, nullptr);
  return status;
}

Status Scheduler::EnqueueOffQueueWork(const StreamPtr& stream, const OffQueueWork& work) {
  Lock lock(mutex_);
  const StreamStatePtr state = PrepareStream(lock, stream);
  const CompletionPtr done = Completion::Create();
  CompletionPtr dependency;
  if (state == nullptr || done == nullptr || !GetTailCompletion(lock, *state, dependency))
    return kErrorOutOfMemory;
  WaitForFreeSlot(lock, *state->queue);
  // Enqueue the barrier first: that can fail, and started work cannot be cancelled.
  CompletionPtr tail = state->queue->EnqueueBarrier(done, dependency);
  if (tail == nullptr) return kErrorOutOfMemory;
  UpdateTail(*state, std::move(tail));
  const Status status = work.Start(dependency, done);
  if (status != kSuccess) done->SignalComplete();
  return status;
}

Status Scheduler::EnqueueBarrier(const StreamPtr& stream, const CompletionPtr& dependency,
                                 CompletionPtr& completion) {
  Lock lock(mutex_);
  const StreamStatePtr state = PrepareStream(lock, stream);
  completion = state == nullptr ? nullptr : state->queue->EnqueueBarrier(dependency);
  if (completion == nullptr) return kErrorOutOfMemory;
  UpdateTail(*state, completion);
  return kSuccess;
}

Status Scheduler::CollectPendingCompletions(const Stream* stream,
                                            std::vector<CompletionPtr>& completions) {
  Lock lock(mutex_);
  for (const StreamStatePtr& state : std::vector(stream_states_)) {
    if (stream != nullptr && stream != state->stream.get() &&
        !(stream->is_null && state->stream->is_blocking())) {
      continue;
    }
    CompletionPtr tail;
    if (!GetTailCompletion(lock, *state, tail)) return kErrorOutOfMemory;
    if (tail != nullptr) completions.push_back(std::move(tail));
  }
  return kSuccess;
}

Scheduler::StreamStatePtr Scheduler::GetOrCreateState(const StreamPtr& stream) {
  for (const StreamStatePtr& state : stream_states_) {
    if (state->stream == stream) return state;
  }
  std::shared_ptr<HardwareQueue> queue = AssignQueue(*stream);
  if (queue == nullptr) return nullptr;
  stream_states_.push_back(std::make_shared<StreamState>(StreamState{stream, std::move(queue)}));
  if (stream->is_null) null_stream_state_ = stream_states_.back();
  return stream_states_.back();
}

std::shared_ptr<HardwareQueue> Scheduler::AssignQueue(const Stream& stream) {
  const auto create = [&] {
    return HardwareQueue::Create(*stream.device,
                                 static_cast<hsa::QueuePriority>(1 - stream.priority),
                                 CombineMasks(stream.device->global_mask, stream.mask));
  };
  if (!stream.mask.empty()) return create();
  auto& pool = shared_queues_[stream.priority];
  if (pool.size() >= GetPlatform().queues_per_priority) {
    return *std::ranges::min_element(pool, {}, [&](const auto& queue) {
      return std::ranges::count(stream_states_, queue, &StreamState::queue);
    });
  }
  std::shared_ptr<HardwareQueue> queue = create();
  if (queue != nullptr) pool.push_back(queue);
  return queue;
}

inline Scheduler::StreamState* Scheduler::FindReadyState(const Stream& stream) {
  if (stream.is_null ? stream_states_.size() > 1
                     : stream.is_blocking() && null_stream_state_ != nullptr)
    return nullptr;
  for (const StreamStatePtr& state : stream_states_) {
    if (state->stream.get() == &stream) return state->queue->HasFreeSlot() ? state.get() : nullptr;
  }
  return nullptr;
}

Scheduler::StreamStatePtr Scheduler::PrepareStream(Lock& lock, const StreamPtr& stream) {
  StreamStatePtr state = GetOrCreateState(stream);
  if (state == nullptr) return nullptr;
  if (stream->is_blocking() && null_stream_state_ != nullptr) {
    if (!AddOrderingBarrier(lock, *state, *null_stream_state_, state->null_end_awaited))
      return nullptr;
  } else if (stream->is_null && stream_states_.size() > 1) {
    for (const StreamStatePtr& other : std::vector(stream_states_)) {
      if (other->stream->is_blocking() &&
          !AddOrderingBarrier(lock, *state, *other, other->end_awaited_by_null)) {
        return nullptr;
      }
    }
  }
  WaitForFreeSlot(lock, *state->queue);
  return state;
}

bool Scheduler::AddOrderingBarrier(Lock& lock, StreamState& waiter, StreamState& awaited,
                                   uint64_t& end_awaited) {
  if (awaited.end <= end_awaited) return true;
  CompletionPtr tail;
  if (!GetTailCompletion(lock, awaited, tail)) return false;
  const uint64_t end = awaited.end;  // may grow during WaitForFreeSlot
  if (tail != nullptr) {
    WaitForFreeSlot(lock, *waiter.queue);
    CompletionPtr barrier = waiter.queue->EnqueueBarrier(tail);
    if (barrier == nullptr) return false;
    UpdateTail(waiter, std::move(barrier));
  }
  end_awaited = std::max(end_awaited, end);
  return true;
}

void Scheduler::WaitForFreeSlot(Lock& lock, HardwareQueue& queue) {
  while (const CompletionPtr blocking_completion = queue.GetBlockingCompletion()) {
    lock.unlock();
    blocking_completion->Wait();
    lock.lock();
  }
}

bool Scheduler::GetTailCompletion(Lock& lock, StreamState& state, CompletionPtr& tail) {
  tail = nullptr;
  if (state.end <= state.queue->known_completed_count()) return true;
  if (state.tail == nullptr) {
    WaitForFreeSlot(lock, *state.queue);
    CompletionPtr marker = state.queue->EnqueueBarrier();
    if (marker == nullptr) return false;
    UpdateTail(state, std::move(marker));
  }
  tail = state.tail;
  return true;
}

inline void Scheduler::UpdateTail(StreamState& state, CompletionPtr tail) {
  state.end = state.queue->written_count();
  state.tail = std::move(tail);
}

}  // namespace quotarig::fake_hip
