#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "harness/workload/program/system.h"

namespace quotarig::workload {

// A System whose clock advances only on waits and whose HIP records its calls. It has two GPUs of
// kMemory each, and runs kernels serially. HIP calls go to the instance that called LoadHip last.
class FakeSystem final : public System {
 public:
  static constexpr Bytes kMemory = GiB(1024);

  Instant Now() override;
  void Sleep(Duration duration) override;
  void SleepUntil(Instant time) override;
  HipApi LoadHip() override;
  void Exec(int slot, uint64_t seed) override;
  void Fail(std::string_view reason) override;

  std::vector<std::string> GetCallsWithPrefix(std::string_view prefix) const;

  std::set<std::string> missing_functions;  // omitted from the library
  std::map<size_t, int> launch_errors;      // the status to return, by launch index
  Duration wakeup_latency{};                // added to every wait
  void (*on_init)() = [] {};

  // Without "hip", and with the arguments that matter: "Malloc 4096 gpu0". Handles count from 1.
  std::vector<std::string> calls;
  std::vector<std::string> failures;
  int load_count = 0;
  int clock_read_count = 0;
  size_t max_in_flight = 0;
  Instant now;

 private:
  struct Library;

  std::mutex mutex_;
  uintptr_t handle_count_ = 0;
  size_t launch_count_ = 0;
  size_t launch_count_at_capture_ = 0;
  Instant busy_until_;
  std::deque<Instant> in_flight_;  // completion time of each kernel
  std::map<void*, Instant> events_;
  std::set<std::string> symbols_;
};

}  // namespace quotarig::workload
