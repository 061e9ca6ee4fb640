#pragma once

#include <set>
#include <string>
#include <utility>

#include "harness/backend/sim/supervisor/thread.h"

namespace quotarig::supervisor {

// Collects the uses of host state that is not virtualized, for a result's `unrepeatable`.
class NondeterminismLog {
 public:
  void Record(std::string cause) { causes_.insert(std::move(cause)); }
  // Call at every syscall entry.
  void RecordSyscall(Thread& thread);
  // Call at every syscall-exit-stop.
  void RecordResult(const Thread& thread, int64_t result);
  // Call when a tracee reads the real contents of a file under /proc or /sys.
  void RecordFileRead(const std::string& path);

  const std::set<std::string>& causes() const { return causes_; }

 private:
  std::set<std::string> causes_;
};

}  // namespace quotarig::supervisor
