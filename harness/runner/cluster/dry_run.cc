#include "harness/runner/cluster/dry_run.h"

#include "harness/runner/cluster/runner.h"

namespace quotarig::runner {
namespace {

// With no processes to wait for, the time advances directly to each deadline.
class DryRunClock final : public backend::Clock {
 public:
  Instant Now() override { return now_; }
  backend::BackendEvent WaitForEvent(
      Instant deadline, const std::vector<backend::ContainerId>& /*terminating*/) override {
    now_ = deadline;
    return backend::DeadlineReached{};
  }

 private:
  Instant now_;
};

}  // namespace

run_log::RunLog PlanPlacements(const scenario::Scenario& scenario,
                               allocator::Allocator& allocator) {
  DryRunClock clock;
  return RunWithoutProcesses(scenario, clock, allocator).value();
}

}  // namespace quotarig::runner
