// Tests each default check, the expectations that suppress it, and known failures.
#include <gtest/gtest.h>

#include <cerrno>
#include <csignal>

#include "harness/results/report/json.h"
#include "run_log_builder.h"

namespace quotarig::test {
namespace {

using enum scenario::Metric;
using results::Status;
using run_log::Phase;
using run_log::TerminationReason;
using scenario::PodAddress;

constexpr int kSuccess = 0;
constexpr int kErrorInvalidValue = 1;
constexpr int kErrorOutOfMemory = 2;

// Starts with pod p and its one process p/w, which succeeded.
class EvaluateTest : public testing::Test, public RunLogBuilder {
 protected:
  EvaluateTest() { AddProcess(AddPod("p"), "w"); }

  void AddStepStatus(int step, int status, int process = 0) {
    run_log::StepOutcome& outcome = log.processes[process].steps[step];
    ++outcome.start_count;
    ++outcome.status_counts[status];
  }
  void ExpectPhase(const std::string& phase, std::optional<Instant> at = {}) {
    scenario.expectations.clear();
    AddExpectation({.pod = PodAddress{0}, .metric = kPhase, .at = at, .equals = phase});
  }
  std::string FormatAllChecks() const { return FormatChecks(Evaluate()); }
  // Returns "location: expected | actual | message".
  std::string FormatFirstCheck() const {
    const results::Check check = Evaluate().checks.at(0);
    return ToString(check.location) + ": " + check.expected + " | " +
           std::get<std::string>(check.value.value_or(std::string())) + " | " + check.message;
  }
  results::Result EvaluateWithKnownFailures(
      const std::vector<scenario::KnownFailure>& known) const {
    results::Result result = Evaluate();
    ApplyKnownFailures(known, result);
    return result;
  }
};

TEST_F(EvaluateTest, StepWithoutExpectFailsOnce) {
  GetSteps(0) = {MakeMallocStep(0), MakeMallocStep(1), MakeMallocStep(2)};
  AddStepStatus(0, kSuccess);
  EXPECT_EQ(FormatAllChecks(), "");
  EXPECT_EQ(Evaluate().status, Status::kPassed);
  AddStepStatus(1, kErrorOutOfMemory);
  SetTermination(0, TerminationReason::kExited, 1);
  EXPECT_EQ(FormatAllChecks(), "failed p/w step 2 hipMalloc");
  EXPECT_EQ(FormatFirstCheck(), "s.toml:51: hipSuccess | hipErrorOutOfMemory | ");
  EXPECT_EQ(Evaluate().status, Status::kFailed);
  SetTermination(0, TerminationReason::kCrashed, SIGHUP);
  EXPECT_EQ(FormatAllChecks(), "failed p/w step 2 hipMalloc; failed p/w succeeds");
}

TEST_F(EvaluateTest, StepWithExpectIsCheckedInEachProcess) {
  AddProcess(0, "v");
  GetSteps(0) = GetSteps(1) = {MakeMallocStep(0, {kSuccess, kErrorOutOfMemory})};
  AddStepStatus(0, kErrorOutOfMemory);
  AddStepStatus(0, kErrorInvalidValue);
  AddStepStatus(0, kErrorOutOfMemory, 1);
  EXPECT_EQ(FormatAllChecks(), "failed p/w step 1 hipMalloc; passed p/v step 1 hipMalloc");
  EXPECT_EQ(FormatFirstCheck(),
            "s.toml:50: hipSuccess or hipErrorOutOfMemory | "
            "hipErrorInvalidValue x1, hipErrorOutOfMemory x1 | ");
}

TEST_F(EvaluateTest, ReturnValuesMustMatchInEveryExecution) {
  constexpr auto kTotal = scenario::ReturnKey::kTotal;
  constexpr uint64_t kSize = GiB(1).count();
  GetSteps(0) = {MakeMallocStep(0)};
  GetSteps(0)[0].action = scenario::Call{.function = scenario::RuntimeFunction::kMemGetInfo,
                                         .returns = {{kTotal, kSize}}};
  EXPECT_EQ(FormatFirstCheck(),
            "s.toml:50: hipSuccess, total = 1 GiB |  | the step was never reached");
  AddStepStatus(0, kSuccess);
  EXPECT_EQ(FormatAllChecks(), "failed p/w step 1 hipMemGetInfo");
  log.processes[0].steps[0].return_values[kTotal] = {kSize, kSize};
  EXPECT_EQ(FormatAllChecks(), "passed p/w step 1 hipMemGetInfo");
  log.processes[0].steps[0].return_values[kTotal].max += 1;
  EXPECT_EQ(FormatAllChecks(), "failed p/w step 1 hipMemGetInfo");
  EXPECT_EQ(FormatFirstCheck(),
            "s.toml:50: hipSuccess, total = 1 GiB | "
            "hipSuccess, total = 1 GiB to 1 GiB (1073741825 bytes) | ");
}

TEST_F(EvaluateTest, UnreachedNestedStepsFailUnlessProcessWasKilled) {
  scenario.sequences[0].steps = {MakeMallocStep(4, {kSuccess})};
  scenario.sequences[1].steps = {MakeMallocStep(7, {kSuccess})};  // never executed
  scenario::Steps& steps =
      GetSteps(0) = {MakeMallocStep(0), MakeMallocStep(1), MakeMallocStep(2), MakeMallocStep(3)};
  steps[0].action = steps[1].action = scenario::Play{0};
  steps[2].action = scenario::Fork{{MakeMallocStep(5, {kSuccess})}};
  steps[3].action = scenario::Parallel{{{}, {MakeMallocStep(6, {kSuccess})}}};
  log.processes[0].steps[4].start_count = 1;
  SetTermination(0, TerminationReason::kStopped);
  EXPECT_EQ(FormatAllChecks(),
            "failed p/w step infer.1 hipMalloc; failed p/w step 3.1 hipMalloc; "
            "failed p/w step 4.2.1 hipMalloc");
  EXPECT_EQ(FormatFirstCheck(), "s.toml:54: hipSuccess |  | the step never finished");
  SetTermination(0, TerminationReason::kKilled);
  AddStepStatus(5, kErrorOutOfMemory);
  EXPECT_EQ(FormatAllChecks(),
            "skipped p/w step infer.1 hipMalloc; failed p/w step 3.1 hipMalloc; "
            "skipped p/w step 4.2.1 hipMalloc");
}

TEST_F(EvaluateTest, StepErrorIsReportedAtInnermostStep) {
  GetSteps(0) = {MakeMallocStep(0)};
  GetSteps(0)[0].action = scenario::Fork{{MakeMallocStep(1, {kSuccess})}};
  log.processes[0].steps[0].error = "the child failed";
  AddStepStatus(1, kSuccess);
  SetTermination(0, TerminationReason::kExited, 1);
  EXPECT_EQ(FormatAllChecks(), "passed p/w step 1.1 hipMalloc; failed p/w step 1 fork");
  log.processes[0].steps[1].error = "no such block";
  EXPECT_EQ(FormatAllChecks(), "failed p/w step 1.1 hipMalloc");
  EXPECT_EQ(FormatFirstCheck(), "s.toml:51:  |  | no such block");
}

TEST_F(EvaluateTest, CommandMustSucceed) {
  scenario.pods[0].containers[0].processes[0].command = {"/no/such"};
  SetTermination(0, TerminationReason::kExited, 1);
  EXPECT_EQ(FormatFirstCheck(), "s.toml:20:  |  | the process exited with status 1");
  SetTermination(0, TerminationReason::kCrashed, SIGSEGV);
  EXPECT_EQ(FormatFirstCheck(),
            "s.toml:20:  |  | the process crashed with signal 11 (Segmentation fault)");
  SetTermination(0, TerminationReason::kCannotExecute, ENOENT);
  log.processes[0].interposer_loaded = false;
  EXPECT_EQ(FormatFirstCheck(),
            "s.toml:20:  |  | cannot execute /no/such: No such file or directory");
  AddExpectation({.pod = PodAddress{0}, .metric = kExitCode, .equals = 127.0});
  EXPECT_EQ(FormatAllChecks(), "passed p exit_code");
}

TEST_F(EvaluateTest, SatisfiedExitCodeExpectationAllowsItsSubjectToFail) {
  SetTermination(AddProcess(0, "v"), TerminationReason::kExited, 3);
  SetTermination(0, TerminationReason::kExited, 3);
  AddExpectation({.pod = PodAddress{0, 0, 0}, .metric = kExitCode, .equals = 3.0});
  AddExpectation({.pod = PodAddress{0, 0, 1}, .metric = kExitCode, .equals = 4.0});
  EXPECT_EQ(FormatAllChecks(), "failed p/v succeeds; passed p exit_code; failed p exit_code #2");
}

TEST_F(EvaluateTest, ExpectedFailedPhaseAllowsNonzeroExit) {
  SetTermination(0, TerminationReason::kExited, 3);
  ExpectPhase("Failed");
  EXPECT_EQ(FormatAllChecks(), "failed p/w succeeds; failed p phase");
  log.pods[0].phase = Phase::kFailed;
  EXPECT_EQ(FormatAllChecks(), "passed p phase");
  ExpectPhase("Running", Ms(1));
  EXPECT_EQ(FormatAllChecks(), "failed p/w succeeds; passed p phase at 1ms");
}

TEST_F(EvaluateTest, PodExitCodeExpectationAllowsOnlyMatchingProcesses) {
  SetTermination(0, TerminationReason::kExited, 3);
  SetTermination(AddProcess(0, "v"), TerminationReason::kCrashed, SIGSEGV);
  AddExpectation({.pod = PodAddress{0}, .metric = kExitCode, .equals = 3.0});
  EXPECT_EQ(FormatAllChecks(), "failed p/v succeeds; passed p exit_code");
  SetTermination(1, TerminationReason::kExited, 3);
  EXPECT_EQ(FormatAllChecks(), "passed p exit_code");
}

TEST_F(EvaluateTest, ExpectedFailedPhaseAllowsExitOnlyWithoutAnotherCause) {
  log.pods[0].phase = Phase::kFailed;
  ExpectPhase("Failed");
  SetTermination(AddProcess(0, "v"), TerminationReason::kCannotExecute, ENOENT);
  EXPECT_EQ(FormatAllChecks(), "failed p/v succeeds; passed p phase");
  SetTermination(1, TerminationReason::kCrashed, SIGSEGV);
  SetTermination(0, TerminationReason::kKilled);
  EXPECT_EQ(FormatAllChecks(), "failed p/v succeeds; passed p phase");
  AddExpectation({.pod = PodAddress{0, 0, 0}, .metric = kExitCode, .bounds = {.max = 3}});
  SetTermination(0, TerminationReason::kExited, 3);
  EXPECT_EQ(FormatAllChecks(), "failed p/v succeeds; passed p phase; passed p exit_code");
  SetTermination(0, TerminationReason::kExited, 0);
  EXPECT_EQ(FormatAllChecks(), "passed p phase; passed p exit_code");
}

TEST_F(EvaluateTest, DeadlockAndTimeoutListInnermostActiveSteps) {
  scenario.barriers = {{"ready", 2}};
  GetSteps(0) = {MakeMallocStep(0), MakeMallocStep(1)};
  GetSteps(0)[1].action = scenario::Parallel{{{MakeMallocStep(2)}, {MakeMallocStep(3)}}};
  std::get<scenario::Parallel>(GetSteps(0)[1].action).branches[0][0].action = scenario::Barrier{0};
  AddStepStatus(0, kSuccess);
  for (int step : {1, 2, 3}) log.processes[0].steps[step].start_count = 1;
  SetTermination(0, TerminationReason::kStopped);
  for (const auto kind : {run_log::RunAbort::Kind::kDeadlock, run_log::RunAbort::Kind::kTimeout}) {
    log.abort = {kind, 0, "stuck"};
    EXPECT_EQ(Evaluate().checks.at(0).message,
              "stuck; p/w was in the step barrier \"ready\" at s.toml:52; "
              "p/w was in the step hipMalloc at s.toml:53");
  }
  log.processes[0].ended = Ms(1);
  EXPECT_EQ(Evaluate().checks.at(0).message, "stuck");
}

TEST_F(EvaluateTest, UnfinishedRequestsAffectOnlyLatencies) {
  using namespace std::chrono_literals;
  const auto value = [this](scenario::Expectation expectation) {
    expectation.pod = PodAddress{0};
    scenario.expectations.clear();
    AddExpectation(std::move(expectation));
    return std::get<double>(Evaluate().checks.at(0).value.value());
  };
  GetSteps(0) = {MakeMallocStep(0)};
  auto& play = GetSteps(0)[0].action.emplace<scenario::Play>(
      scenario::Play{.repeat = {.duration = 5s}, .every = 1s});
  AddRequest(0, kStartTime, Ms(500));
  log.processes[0].steps[0] = {.start_count = 1,
                               .unfinished_sequences = {{kStartTime, 0, 1, Ms(500)}}};
  SetTermination(0, TerminationReason::kStopped);
  // The requests that arrive from 1 s to 4 s wait until 10 s.
  EXPECT_EQ(value({.metric = kLatencyMax}), 9);
  EXPECT_EQ(Evaluate().checks.at(0).message, "4 requests were unfinished when the process ended");
  EXPECT_EQ(value({.metric = kLatencyP50}), 7);
  EXPECT_EQ(value({.metric = kLatencyP50, .from = Ms(1)}), 7);
  EXPECT_EQ(value({.metric = kLatencyMax, .to = Ms(900)}), 0.5);
  EXPECT_EQ(value({.metric = kLatencyMax, .to = Ms(2000)}), 9);
  EXPECT_EQ(value({.metric = kRequests}), 1);
  EXPECT_EQ(value({.metric = kThroughput}), 0.1);
  AddRequest(0, kStartTime, Ms(250), 1);
  EXPECT_EQ(value({.metric = kLatencyMax, .sequence = 1}), 0.25);

  play.every = 1ns;
  EXPECT_NEAR(value({.metric = kLatencyP50}), 9.9995, 1e-6);  // of the first million
  play.every.reset();
  EXPECT_EQ(value({.metric = kLatencyMax}), 9.5);
  EXPECT_EQ(value({.metric = kLatencyP50}), 0.5);
  log.processes[0].ended = Ms(501);
  EXPECT_EQ(value({.metric = kLatencyP50, .sequence = 0}), 0.5);
  EXPECT_EQ(value({.metric = kLatencyP50, .sequence = 0, .from = Ms(1)}), 0.5);
}

TEST_F(EvaluateTest, ProcessesMustStartUnlessPendingIsExpected) {
  AddProcess(0, "v");
  MakePending(0);
  MakePending(AddPod("only a booking"));
  EXPECT_EQ(FormatAllChecks(), "failed p starts");
  EXPECT_EQ(FormatFirstCheck(),
            "s.toml:10:  |  | the pod stayed Pending: [CardInsufficientMemory]");
  ExpectPhase("Pending", Ms(1));
  EXPECT_EQ(FormatAllChecks(), "failed p starts; passed p phase at 1ms");
  ExpectPhase("Pending");
  EXPECT_EQ(FormatAllChecks(), "passed p phase");

  scenario.expectations.clear();
  AddExpectation({.pod = PodAddress{0}, .metric = kReasons, .contains = "CardNotHealth"});
  EXPECT_EQ(FormatAllChecks(), "failed p starts; failed p reasons");
  scenario.expectations[0].contains = "CardInsufficientMemory";
  GetSteps(0) = {MakeMallocStep(0, {kSuccess})};
  EXPECT_EQ(FormatAllChecks(), "skipped p/w step 1 hipMalloc; passed p reasons");
}

TEST_F(EvaluateTest, UnstartedProcessIsAllowedAfterDeletionOrInitFailure) {
  SetTermination(AddProcess(0, "late", 1), TerminationReason::kNeverStarted);
  AddExpectation({.pod = PodAddress{0}, .metric = kReasons, .equals = std::vector<std::string>()});
  EXPECT_EQ(FormatAllChecks(), "failed p starts; passed p reasons");
  log.pods[0].phase = Phase::kDeleted;
  ExpectPhase("Deleted");
  EXPECT_EQ(FormatAllChecks(), "passed p phase");

  log.pods[0].phase = Phase::kFailed;
  SetTermination(0, TerminationReason::kExited, 3);
  ExpectPhase("Failed");
  EXPECT_EQ(FormatAllChecks(), "failed p starts; passed p phase");
  scenario.pods[0].containers[0].init = true;
  EXPECT_EQ(FormatAllChecks(), "passed p phase");
}

TEST_F(EvaluateTest, ConfiguredInterposerMustLoad) {
  log.processes[0].interposer_loaded.reset();
  EXPECT_EQ(FormatAllChecks(), "");
  log.processes[0].interposer_loaded = false;
  AddExpectation({.pod = PodAddress{0}, .metric = kInterposerLoaded, .equals = true});
  EXPECT_EQ(FormatAllChecks(), "failed p/w loads the interposer; failed p interposer_loaded");
  scenario.expectations[0].equals = false;
  EXPECT_EQ(FormatAllChecks(), "passed p interposer_loaded");
}

TEST_F(EvaluateTest, EventMustFindAProcess) {
  scenario.events.push_back({MakeLocation(40), Ms(2000), "p/w", {PodAddress{0}}});
  log.event_applied = {false};
  EXPECT_EQ(FormatAllChecks(), "failed kill p/w at 2s");
  EXPECT_EQ(FormatFirstCheck(), "s.toml:40:  |  | the event found no running process to kill");
  log.event_applied = {true};
  SetTermination(0, TerminationReason::kKilled);
  EXPECT_EQ(FormatAllChecks(), "");
}

TEST_F(EvaluateTest, DaemonMustNotFail) {
  const int daemon = AddDaemon("d");
  EXPECT_EQ(FormatAllChecks(), "");
  SetTermination(daemon, TerminationReason::kExited, 2);
  EXPECT_EQ(FormatFirstCheck(), "s.toml:30:  |  | the process exited with status 2");
  SetTermination(daemon, TerminationReason::kNeverStarted);
  EXPECT_EQ(FormatAllChecks(), "failed n1/d starts");
}

TEST_F(EvaluateTest, AbortIsReportedFirstAndSkipsUnfinishedChecks) {
  log.abort = {run_log::RunAbort::Kind::kDeadlock, 0, "p/w waits for ever"};
  log.pods[0].ended.reset();
  SetTermination(0, TerminationReason::kStopped);
  GetSteps(0) = {MakeMallocStep(0, {kSuccess}), MakeMallocStep(1, {kSuccess})};
  AddStepStatus(0, kErrorOutOfMemory);
  AddProcess(AddPod("later"), "w");
  MakePending(1);
  scenario.events.push_back({MakeLocation(40), Ms(20'000), "p/w"});
  log.event_applied = {false};
  AddExpectation({.pod = PodAddress{0}, .metric = kKernels, .bounds = {.min = 1}});
  AddExpectation({.pod = PodAddress{0}, .metric = kMemoryPeak, .bounds = {.max = 1}});
  AddExpectation({.pod = PodAddress{0}, .metric = kKernels, .to = Ms(1), .bounds = {.min = 1}});
  AddExpectation({.pod = PodAddress{0}, .metric = kNode, .equals = std::string("n0")});
  EXPECT_EQ(FormatAllChecks(),
            "failed run finishes; failed p/w step 1 hipMalloc; skipped p/w step 2 hipMalloc; "
            "skipped p kernels; skipped p memory_peak; failed p kernels to 1ms; passed p node");
  EXPECT_EQ(FormatFirstCheck(), "s.toml:20:  |  | p/w waits for ever");
}

TEST_F(EvaluateTest, KnownFailuresApplyOnlyToMatchingChecks) {
  scenario.name = "s[a=1]";
  SetTermination(0, TerminationReason::kExited, 3);
  AddExpectation({.pod = PodAddress{0}, .metric = kKernels, .bounds = {.min = 1}});
  const scenario::KnownFailure exit{MakeLocation(1), "s[*]", "p/w *", "a race"};
  const scenario::KnownFailure fixed{MakeLocation(2), "s*", "p share"};
  const scenario::KnownFailure all{MakeLocation(3), "s[a=1]"};

  EXPECT_EQ(EvaluateWithKnownFailures({{MakeLocation(1), "other"}}).status, Status::kFailed);
  EXPECT_EQ(FormatChecks(EvaluateWithKnownFailures({exit})),
            "xfailed p/w succeeds; failed p kernels");
  EXPECT_EQ(EvaluateWithKnownFailures({exit, fixed}).status, Status::kFailed);
  EXPECT_EQ(EvaluateWithKnownFailures({all, exit}).status, Status::kXfailed);
  EXPECT_EQ(EvaluateWithKnownFailures({all, exit}).message, "a race");
  EXPECT_EQ(EvaluateWithKnownFailures({all, fixed}).status, Status::kXpassed);
  EXPECT_EQ(EvaluateWithKnownFailures({all, fixed}).checks.back().location.line, 2);

  log.abort.emplace();
  EXPECT_EQ(EvaluateWithKnownFailures({all, fixed}).status, Status::kXfailed);
}

TEST_F(EvaluateTest, KnownFailureOfAFileCoversItsCells) {
  SetTermination(0, TerminationReason::kExited, 3);
  scenario.name = "s[2][a=[1]]";
  scenario.params = {{"a", std::string("[1]")}};
  EXPECT_EQ(EvaluateWithKnownFailures({{MakeLocation(1), "s[2]"}}).status, Status::kXfailed);
  EXPECT_EQ(EvaluateWithKnownFailures({{MakeLocation(1), "s"}}).status, Status::kFailed);
}

TEST_F(EvaluateTest, KnownFailuresReportXpassAndIgnoreErrorsAndSkips) {
  const std::vector<scenario::KnownFailure> all = {{MakeLocation(1), "*"}};
  EXPECT_EQ(EvaluateWithKnownFailures(all).status, Status::kXpassed);
  results::Result error_result = results::MakeErrorResult(scenario, "sim", 1, "no ptrace");
  results::Result skipped =
      results::MakeSkippedResult(scenario, "sim", 1, results::SkipCause::kInterrupted);
  ApplyKnownFailures(all, error_result);
  ApplyKnownFailures(all, skipped);
  EXPECT_EQ(error_result.status, Status::kError);
  EXPECT_EQ(skipped.status, Status::kSkipped);
}

TEST_F(EvaluateTest, SkipCauseSurvivesTheResultsFile) {
  using enum results::SkipCause;
  const std::vector<results::Result> written = {
      results::MakeSkippedResult(scenario, "sim", 1, kInterrupted),
      results::MakeSkippedResult(scenario, "sim", 1, kFailFast),
      results::MakeSkippedResult(scenario, "sim", 1, kUnsupported, "no GPU"),
      results::MakeErrorResult(scenario, "sim", 1, "interrupted")};
  std::vector<std::pair<std::string, std::optional<results::SkipCause>>> actual;
  for (const results::Result& result : report::ParseResults(report::ToJson(written)))
    actual.emplace_back(result.message, result.skip_cause);
  const decltype(actual) expected = {{"interrupted", kInterrupted},
                                     {"--fail-fast", kFailFast},
                                     {"no GPU", kUnsupported},
                                     {"interrupted", std::nullopt}};
  EXPECT_EQ(actual, expected);
}

TEST(ExitCode, ReflectsMostSevereStatus) {
  const auto code = [](std::initializer_list<Status> statuses) {
    std::vector<results::Result> all;
    for (Status status : statuses) all.push_back({.status = status});
    return results::ComputeExitCode(all);
  };
  EXPECT_EQ(code({Status::kPassed, Status::kXfailed, Status::kSkipped}), 0);
  EXPECT_EQ(code({Status::kPassed, Status::kFailed}), 1);
  EXPECT_EQ(code({Status::kXpassed}), 1);
  EXPECT_EQ(code({Status::kFailed, Status::kError}), 3);
}

}  // namespace
}  // namespace quotarig::test
