#include "harness/workload/program/call_log.h"

#include <atomic>
#include <chrono>
#include <string_view>

#include "harness/results/run_log/pending_call.h"
#include "harness/workload/program/process_log.h"

namespace quotarig::workload {
namespace {

thread_local CallLog* current_call_log = nullptr;

}  // namespace

Instant CallClock::GetTime() const {
  if (state->is_virtual != 0) return state->virtual_time;
  return Instant(std::chrono::steady_clock::now().time_since_epoch() - monotonic_origin);
}

void FreeThreadEntry(ThreadEntry& entry) {
  std::atomic_ref(entry.is_in_call).store(0);
  std::atomic_ref(entry.pid).store(0);
  std::atomic_ref(entry.claimed).store(0);
}

CallLog::~CallLog() {
  if (current_call_log == this) current_call_log = nullptr;
  FreeThreadEntry(entry_);
}

void CallLog::SetCurrentStep(int slot) {
  entry_.slot = slot;
  current_call_log = this;
}

ScopedCall::ScopedCall(const char* function) : log_(current_call_log) {
  if (log_ == nullptr) return;
  ThreadEntry& entry = log_->entry_;
  if (log_->function_ != function) {
    log_->function_ = function;
    entry.function[std::string_view(function).copy(entry.function, sizeof entry.function - 1)] = 0;
  }
  entry.call_start = log_->clock_.GetTime();
  std::atomic_ref(entry.is_in_call).store(1, std::memory_order_release);
}

ScopedCall::~ScopedCall() {
  if (log_ == nullptr) return;
  std::atomic_ref(log_->entry_.is_in_call).store(0, std::memory_order_release);
  // Shorter calls cannot affect a hang timeout, and are too frequent to classify.
  constexpr Duration kMinLoggedTime = std::chrono::milliseconds(20);
  const Duration time = log_->clock_.GetTime() - log_->entry_.call_start;
  if (time < kMinLoggedTime) return;
  const auto scope = static_cast<size_t>(run_log::GetWaitScope(log_->function_));
  AtomicStoreMax(log_->header_.max_call_ns[scope], time.count());
}

}  // namespace quotarig::workload
