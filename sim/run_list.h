#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/time.h"
#include "sim/device_profile.h"

namespace quotarig::sim {

// The compute queues of one GPU. While the number of queues or processes exceeds the hardware
// limit, queues are scheduled round-robin in fixed time slices, including idle ones.
class RunList {
 public:
  class Member {
   public:
    virtual void OnScheduleChanged() = 0;  // must not call the RunList

   protected:
    ~Member() = default;
  };

  struct TimeSlice {
    Instant start = kStartTime;
    Instant end = kInfiniteTime;
  };

  explicit RunList(const DeviceProfile& profile) : profile_(profile) {}

  void AddMember(Member& member, uint32_t process);
  void RemoveMember(Member& member);

  // Returns the first time slice of `member` that ends after `now`, which is unbounded unless the
  // list is oversubscribed.
  TimeSlice GetTimeSlice(const Member& member, Instant now);

 private:
  struct Entry {
    Member* member;
    uint32_t process;
  };
  // The entries that run in one time slice: `count` entries from index `first`, wrapping around.
  struct EntryRange {
    size_t first;
    size_t count;
  };

  size_t CountResidentEntries(size_t first) const;
  void UpdateOversubscription();
  void PlanSlices();

  const DeviceProfile& profile_;
  std::vector<Entry> entries_;  // sorted by process, then by insertion order
  bool oversubscribed_ = false;
  std::vector<EntryRange> slices_;  // repeats from kStartTime; computed lazily
};

}  // namespace quotarig::sim
