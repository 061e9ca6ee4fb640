// The worker processes of `explore`.
#pragma once

#include "harness/backend/api/settings.h"
#include "harness/cli/options/run_flags.h"
#include "harness/cli/output/console.h"
#include "harness/tools/explore/worker_pool.h"

namespace quotarig::cli {

// The constructor's arguments must outlive this object.
class ExploreWorkerPool final : public explore::WorkerPool {
 public:
  ExploreWorkerPool(const RunFlags& flags, const backend::Settings& settings, Console& console)
      : flags_(flags), settings_(settings), console_(console) {}

  int interrupt_signal() const { return interrupt_signal_; }  // 0 if not interrupted

 private:
  void RunVariantJobs(const std::string& title, size_t count, const Job<JobOutput>& job,
                      const ResultCallback<JobOutput>& on_result) override;

  const RunFlags& flags_;
  const backend::Settings& settings_;
  Console& console_;
  int interrupt_signal_ = 0;
};

}  // namespace quotarig::cli
