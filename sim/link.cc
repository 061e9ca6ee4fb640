#include "sim/link.h"

#include <algorithm>

namespace quotarig::sim {

void Link::StartCopy(CompletionListener& listener, Duration time) {
  UpdateProgress();
  const Flow flow{&listener, static_cast<double>(time.count())};
  flows_.insert(std::ranges::upper_bound(flows_, flow.remaining_ns, {}, &Flow::remaining_ns), flow);
  SetTimer();
}

void Link::AbortCopy(CompletionListener& listener) {
  UpdateProgress();
  std::erase_if(flows_, [&](const Flow& flow) { return flow.listener == &listener; });
  SetTimer();
}

void Link::UpdateProgress() {
  const auto elapsed = static_cast<double>((engine_.now() - last_update_time_).count());
  last_update_time_ = engine_.now();
  for (Flow& flow : flows_) flow.remaining_ns -= elapsed / static_cast<double>(flows_.size());
}

void Link::SetTimer() {
  if (flows_.empty()) return timer_.Cancel();
  const double ns = flows_.front().remaining_ns * static_cast<double>(flows_.size());
  timer_.Set(SaturatingAdd(engine_.now(), RoundToDuration(ns)));
}

void Link::CompleteFirstCopy() {
  CompletionListener& listener = *flows_.front().listener;
  AbortCopy(listener);
  listener.OnWorkCompleted();
}

}  // namespace quotarig::sim
