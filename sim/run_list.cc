#include "sim/run_list.h"

#include <algorithm>
#include <utility>

namespace quotarig::sim {

void RunList::AddMember(Member& member, uint32_t process) {
  entries_.insert(std::ranges::upper_bound(entries_, process, {}, &Entry::process),
                  {&member, process});
  UpdateOversubscription();
}

void RunList::RemoveMember(Member& member) {
  if (std::erase_if(entries_, [&](const Entry& entry) { return entry.member == &member; }) > 0) {
    UpdateOversubscription();
  }
}

RunList::TimeSlice RunList::GetTimeSlice(const Member& member, Instant now) {
  if (!oversubscribed_) return {};
  if (slices_.empty()) PlanSlices();
  const size_t entry_index =
      std::ranges::find(entries_, &member, &Entry::member) - entries_.begin();
  for (int64_t slice_index = (now - kStartTime) / profile_.time_slice;; ++slice_index) {
    const EntryRange& slice = slices_[slice_index % slices_.size()];
    if ((entry_index + entries_.size() - slice.first) % entries_.size() < slice.count) {
      const Instant start = kStartTime + slice_index * profile_.time_slice;
      return {SaturatingAdd(start, profile_.slice_switch_time),
              SaturatingAdd(start, profile_.time_slice)};
    }
  }
}

size_t RunList::CountResidentEntries(size_t first) const {
  const size_t max_count = std::min<size_t>(entries_.size(), profile_.hardware_queues);
  const auto get_process = [&](size_t i) {
    return entries_[(first + i) % entries_.size()].process;
  };
  int process_count = 1;
  for (size_t i = 1; i < max_count; ++i) {
    const bool is_new = get_process(i) != get_process(i - 1) && get_process(i) != get_process(0);
    if (is_new && ++process_count > profile_.hardware_processes) return i;
  }
  return max_count;
}

void RunList::UpdateOversubscription() {
  slices_.clear();
  const bool was_oversubscribed =
      std::exchange(oversubscribed_, CountResidentEntries(0) < entries_.size());
  if (!was_oversubscribed && !oversubscribed_) return;
  for (const Entry& entry : entries_) entry.member->OnScheduleChanged();
}

// Each slice starts at the entry after the previous slice. The sequence eventually cycles, and the
// cycle wraps around the list a whole number of times, so every entry gets the same number of
// slices.
void RunList::PlanSlices() {
  std::vector<bool> visited(entries_.size());
  size_t first = 0;
  while (!visited[first]) {
    visited[first] = true;
    slices_.push_back({first, CountResidentEntries(first)});
    first = (first + slices_.back().count) % entries_.size();
  }
  slices_.erase(slices_.begin(), std::ranges::find(slices_, first, &EntryRange::first));
}

}  // namespace quotarig::sim
