#include "harness/workload/program/step_executor.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <list>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "harness/scenario/model/glob.h"
#include "harness/support/os/file.h"
#include "harness/workload/program/hip_steps.h"
#include "harness/workload/protocol/arrivals.h"

namespace quotarig::workload {
namespace {

// Host code takes no virtual time except for clock reads, so a sequence that never launches, waits
// or sleeps would need hours of real time to reach its `for` duration. This many iterations within
// this time indicate such a busy loop.
constexpr uint64_t kBusyLoopIterations = 1000;
constexpr Duration kBusyLoopTime = std::chrono::milliseconds(1);

// Returns an error message, or an empty string if `child` exits with status 0.
std::string WaitForChild(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) os::ThrowErrno("wait for the forked child");
  }
  if (WIFSIGNALED(status)) {
    return "the forked child was ended by signal " + std::to_string(WTERMSIG(status)) + " (" +
           strsignal(WTERMSIG(status)) + ")";
  }
  if (WEXITSTATUS(status) == 0) return {};
  return "the forked child exited with status " + std::to_string(WEXITSTATUS(status));
}

void ApplyEnvironmentChange(const scenario::EnvironmentChange& change) {
  std::vector<std::string> names_to_unset;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    const auto matches = [&](const std::string& pattern) {
      return scenario::MatchesGlob(pattern, name);
    };
    if (std::ranges::any_of(change.unset, matches)) names_to_unset.push_back(name);
  }
  for (const std::string& name : names_to_unset) unsetenv(name.c_str());
  for (const auto& [name, value] : change.set) setenv(name.c_str(), value.c_str(), 1);
}

}  // namespace

StepExecutor::StepExecutor(const WorkloadContext& context, System& system,
                           BlockTable::BlockMap blocks)
    : context_(context),
      system_(system),
      log_(context.log()),
      blocks_(std::move(blocks)),
      runtime_(system, context.program().kernels) {}

bool StepExecutor::Run() {
  const StepProgram& program = context_.program();
  ThreadContext thread{HipThread(runtime_), Random(program.seed, program.random_stream),
                       main_call_log_};
  return ExecuteSteps(program.steps, thread);
}

bool StepExecutor::ResumeAfterExec(int slot, uint64_t seed) {
  const scenario::Step* step = FindStep(context_.program(), slot);
  const auto* exec = step == nullptr ? nullptr : std::get_if<scenario::Exec>(&step->action);
  if (exec == nullptr) {
    throw std::runtime_error("slot " + std::to_string(slot) + " is not an `exec` step");
  }
  ThreadContext thread{HipThread(runtime_), Random(seed), main_call_log_};
  StepContext step_context{*step, thread, log_.ResumeStep(slot)};
  main_call_log_.SetCurrentStep(slot);
  return ExecuteSteps(exec->steps, thread) && FinishStep(step_context, 0);
}

void StepExecutor::Exit(bool succeeded) {
  PrepareForExit();
  const ScopedCall call("exit");
  std::exit(succeeded ? EXIT_SUCCESS : EXIT_FAILURE);
}

void StepExecutor::PrepareForExit() {
  if (RealGpuTracker* gpus = runtime_.gpu_tracker()) gpus->PrepareForExit();
}

bool StepExecutor::ExecuteSteps(const scenario::Steps& steps, ThreadContext& thread) {
  for (const scenario::Step& step : steps) {
    if (!ExecuteStep(step, thread)) return false;
  }
  return true;
}

bool StepExecutor::ExecuteStep(const scenario::Step& step, ThreadContext& thread) {
  StepContext step_context{step, thread, log_.BeginStep(step.id)};
  thread.call_log.SetCurrentStep(step.id);
  try {
    return std::visit([&](const auto& action) { return ExecuteAction(action, step_context); },
                      step.action) &&
           FinishStep(step_context, 0);
  } catch (const HipFailure& failure) {
    return FinishStep(step_context, failure.status()) &&
           (!step.expect.empty() || ReportFailure(step, failure.what()));
  } catch (const std::exception& error) {
    return AbortStep(step_context, error.what());
  }
}

bool StepExecutor::ExecuteAction(const scenario::Call& call, StepContext& step_context) {
  ExecuteCall(
      {call, step_context.step.gpu, step_context.thread.hip, blocks_, context_, step_context.log});
  return true;
}

bool StepExecutor::ExecuteAction(const scenario::Launch& launch, StepContext& step_context) {
  LaunchKernels(launch, step_context.step.gpu, step_context.thread.hip, system_);
  return true;
}

bool StepExecutor::ExecuteAction(const scenario::LaunchList& launches, StepContext& step_context) {
  ExecuteLaunchList(launches, step_context.step.gpu, step_context.thread.hip, system_);
  return true;
}

bool StepExecutor::ExecuteAction(const scenario::Copy& copy, StepContext& step_context) {
  CopyBlock(copy, step_context.step.gpu, step_context.thread.hip, blocks_);
  return true;
}

bool StepExecutor::ExecuteAction(const scenario::Sleep& sleep, StepContext& /*step_context*/) {
  system_.Sleep(sleep.time);
  return true;
}

bool StepExecutor::ExecuteAction(const scenario::Barrier& barrier, StepContext& /*step_context*/) {
  context_.WaitAtBarrier(barrier.barrier);
  return true;
}

bool StepExecutor::ExecuteAction(const scenario::Fork& fork, StepContext& step_context) {
  BlockTable::BlockMap blocks = blocks_.Snapshot();
  const Random random(step_context.thread.random.Next());
  const pid_t child = os::CheckSyscall(InvokeLogged("fork", ::fork), "fork");
  if (child == 0) {
    ApplyEnvironmentChange(fork.environment);
    // This executor's HIP objects belong to the parent, and its locks may be held by threads that
    // do not exist in the child.
    StepExecutor executor(context_, system_, std::move(blocks));
    ThreadContext thread{HipThread(executor.runtime_, step_context.thread.hip), random,
                         executor.main_call_log_};
    thread.call_log.SetCurrentStep(step_context.step.id);
    executor.Exit(executor.ExecuteSteps(fork.steps, thread));
  }
  const std::string error = WaitForChild(child);
  log_.CloseCallLogs(child);
  return error.empty() || AbortStep(step_context, error);
}

bool StepExecutor::ExecuteAction(const scenario::Exec& exec, StepContext& step_context) {
  ApplyEnvironmentChange(exec.environment);
  PrepareForExit();
  // The new program closes this call log entry after its libraries' constructors have run.
  const ScopedCall call("exec");
  system_.Exec(step_context.step.id, step_context.thread.random.Next());
  return true;
}

bool StepExecutor::ExecuteAction(const scenario::Parallel& parallel, StepContext& step_context) {
  // Assign thread slots and seeds here, so that they do not depend on which branch runs first.
  struct Branch {
    Branch(const scenario::Steps& branch_steps, HipResourceCache& runtime, const ProcessLog& log,
           uint64_t seed)
        : steps(branch_steps),
          call_log(log.OpenCallLog()),
          thread{HipThread(runtime), Random(seed), call_log} {}
    const scenario::Steps& steps;
    CallLog call_log;
    ThreadContext thread;
    std::thread worker;
  };
  std::list<Branch> branches;
  for (const scenario::Steps& steps : parallel.branches) {
    branches.emplace_back(steps, runtime_, log_, step_context.thread.random.Next());
  }

  std::atomic<bool> succeeded = true;
  try {
    for (Branch& branch : branches) {
      branch.worker = std::thread([this, &branch, &succeeded] {
        if (!ExecuteSteps(branch.steps, branch.thread)) succeeded = false;
      });
    }
  } catch (const std::system_error& error) {
    // Fail before joining, because the branches that started may be waiting for the others.
    succeeded = AbortStep(step_context, std::string("cannot start a thread: ") + error.what());
  }
  for (Branch& branch : branches) {
    if (branch.worker.joinable()) branch.worker.join();
  }
  return succeeded;
}

bool StepExecutor::ExecuteAction(const scenario::Play& play, StepContext& step_context) {
  const scenario::Sequence& sequence = context_.program().sequences[play.sequence];
  const bool is_closed_loop_with_duration = play.repeat.duration && !play.every;
  Instant now = system_.Now();
  Instant last_check_time = now;
  uint64_t iteration_count = 0;

  const uint64_t seed = step_context.thread.random.Next();
  SequenceLog progress = log_.OpenSequenceLog(step_context.step.id, now, seed);
  ArrivalGenerator arrivals(play, now, Random(seed));
  while (const std::optional<Instant> arrival = arrivals.Next(now)) {
    if (*arrival > now) system_.SleepUntil(*arrival);
    if (!ExecuteSteps(sequence.steps, step_context.thread)) return false;
    now = system_.Now();
    progress.RecordCompletion(now);
    if (!log_.AddRequest(play.sequence, *arrival, now)) {
      return AbortStep(step_context, "one process can complete at most " +
                                         std::to_string(kMaxRequests) +
                                         " iterations of `play` steps");
    }
    if (is_closed_loop_with_duration && ++iteration_count % kBusyLoopIterations == 0 &&
        now - std::exchange(last_check_time, now) < kBusyLoopTime) {
      return AbortStep(step_context,
                       "the `for` duration cannot be reached, because the sequence \"" +
                           sequence.name +
                           "\" takes almost no time: add a launch or a sleep, or use `count`");
    }
  }
  progress.Close();
  // The idle time after the last arrival is part of the step's duration.
  const std::optional<Instant> end = arrivals.end();
  if (end && *end > now) system_.SleepUntil(*end);
  return true;
}

bool StepExecutor::FinishStep(StepContext& step_context, int status) {
  return step_context.log.RecordStatus(status) ||
         AbortStep(step_context, "the step has ended with more than " +
                                     std::to_string(kMaxStatuses) + " different statuses");
}

bool StepExecutor::AbortStep(StepContext& step_context, std::string_view error) {
  step_context.log.RecordError(error);
  return ReportFailure(step_context.step, error);
}

bool StepExecutor::ReportFailure(const scenario::Step& step, std::string_view reason) {
  system_.Fail(ToString(step.location) + ": " + std::string(reason));
  return false;
}

}  // namespace quotarig::workload
