#pragma once

#include <string_view>

#include "base/random.h"
#include "harness/scenario/model/step.h"
#include "harness/workload/program/block_table.h"
#include "harness/workload/program/runtime.h"
#include "harness/workload/program/system.h"
#include "harness/workload/program/workload_context.h"

namespace quotarig::workload {

// Executes the steps of one process and logs their outcomes.
//
// A failed HIP call ends its step. If the step has `expect`, the status is logged for the harness
// to check and execution continues. Any other failure calls System::Fail.
class StepExecutor {
 public:
  StepExecutor(const WorkloadContext& context, System& system, BlockTable::BlockMap blocks = {});

  // Executes all steps. Returns false if System::Fail was called and returned.
  bool Run();
  // Like Run, but in the program started by the `exec` step at `slot`: executes its nested steps.
  bool ResumeAfterExec(int slot, uint64_t seed);
  // Exits the process. Exit handlers run while this object still exists.
  [[noreturn]] void Exit(bool succeeded);

 private:
  struct ThreadContext {
    HipThread hip;
    Random random;  // seeds each `play`, branch and child that the thread starts
    CallLog& call_log;
  };

  // The state for one execution of a step.
  struct StepContext {
    const scenario::Step& step;
    ThreadContext& thread;
    StepLog log;
  };

  // Call immediately before the process exits or execs.
  void PrepareForExit();

  // All of these return false once the process has failed.
  bool ExecuteSteps(const scenario::Steps& steps, ThreadContext& thread);
  bool ExecuteStep(const scenario::Step& step, ThreadContext& thread);
  bool ExecuteAction(const scenario::Call& call, StepContext& step_context);
  bool ExecuteAction(const scenario::Launch& launch, StepContext& step_context);
  bool ExecuteAction(const scenario::LaunchList& launches, StepContext& step_context);
  bool ExecuteAction(const scenario::Copy& copy, StepContext& step_context);
  bool ExecuteAction(const scenario::Sleep& sleep, StepContext& step_context);
  bool ExecuteAction(const scenario::Barrier& barrier, StepContext& step_context);
  bool ExecuteAction(const scenario::Fork& fork, StepContext& step_context);
  bool ExecuteAction(const scenario::Exec& exec, StepContext& step_context);
  bool ExecuteAction(const scenario::Parallel& parallel, StepContext& step_context);
  bool ExecuteAction(const scenario::Play& play, StepContext& step_context);
  bool FinishStep(StepContext& step_context, int status);
  bool AbortStep(StepContext& step_context, std::string_view error);
  bool ReportFailure(const scenario::Step& step, std::string_view reason);

  const WorkloadContext& context_;
  System& system_;
  ProcessLog log_;
  CallLog main_call_log_ = log_.OpenCallLog();  // for the thread that calls Run or ResumeAfterExec
  BlockTable blocks_;
  HipResourceCache runtime_;
};

}  // namespace quotarig::workload
