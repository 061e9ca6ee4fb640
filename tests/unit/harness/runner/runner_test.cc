#include "harness/runner/cluster/runner.h"

#include <gmock/gmock.h>

#include <csignal>
#include <map>

#include "harness/runner/cluster/dry_run.h"

namespace quotarig::runner {
namespace {

using namespace std::chrono_literals;
using backend::ContainerId;
using backend::ContainerSpec;
using run_log::Phase;
using run_log::ProcessId;
using run_log::TerminationReason;
using testing::_;

class MockBackend : public backend::Backend {
 public:
  MOCK_METHOD(std::vector<backend::Device>, ListDevices, (int), (override));
  MOCK_METHOD(Instant, Now, (), (override));
  MOCK_METHOD(ContainerId, StartContainer, (const ContainerSpec&), (override));
  MOCK_METHOD(void, StartProcess,
              (ContainerId, ProcessId, const std::string&, const scenario::Process&), (override));
  MOCK_METHOD(void, KillProcess, (ContainerId, ProcessId), (override));
  MOCK_METHOD(void, StopContainer, (ContainerId), (override));
  MOCK_METHOD(backend::FaultInjector*, fault_injector, (), (override));
  MOCK_METHOD(backend::BackendEvent, WaitForEvent, (Instant, const std::vector<ContainerId>&),
              (override));
  MOCK_METHOD(void, CollectResults, (run_log::RunLog&), (override));
};

class MockFaultInjector final : public backend::FaultInjector {
 public:
  MOCK_METHOD(void, SetGpuHealth, (run_log::GpuId, const GpuHealth&), (override));
  MOCK_METHOD(void, ArmFault, (size_t, ProcessId), (override));
};

// Encodes the run time in seconds and the exit status in the command, for the mock backend.
scenario::Process MakeProcess(int seconds, int status = 0, Duration start = {}) {
  return {
      .name = "p", .start = start, .command = {std::to_string(seconds), std::to_string(status)}};
}

scenario::Container MakeContainer(int core_percent, std::vector<scenario::Process> processes) {
  return {.name = "c", .limits = {1, 1024, core_percent}, .processes = std::move(processes)};
}

class RunnerTest : public testing::Test {
 protected:
  RunnerTest() {
    scenario_.nodes = {{.name = "n0", .gpus = {{"g0", "mi300x", "AMD", 0, 10, 196592, 304}}}};
    ON_CALL(backend_, ListDevices)
        .WillByDefault(testing::Return(std::vector<backend::Device>{{0xab, "/g0"}}));
    ON_CALL(backend_, Now).WillByDefault(testing::ReturnPointee(&now_));
    ON_CALL(backend_, StartContainer).WillByDefault([this](const ContainerSpec& spec) {
      containers_.push_back(spec);
      return static_cast<ContainerId>(containers_.size() - 1);
    });
    ON_CALL(backend_, StartProcess)
        .WillByDefault(
            [this](ContainerId container, ProcessId id, auto&, const scenario::Process& process) {
              running_[id] = {container,
                              now_ + 1s * std::stoi(process.command[0]),
                              {id, TerminationReason::kExited, std::stoi(process.command[1])}};
            });
    ON_CALL(backend_, KillProcess).WillByDefault([this](ContainerId container, ProcessId id) {
      running_.at(id) = {container, now_, {id, TerminationReason::kCrashed, SIGKILL}};
    });
    ON_CALL(backend_, StopContainer).WillByDefault([this](ContainerId container) {
      std::erase_if(running_,
                    [container](const auto& entry) { return entry.second.container == container; });
    });
    ON_CALL(backend_, WaitForEvent).WillByDefault([this](Instant deadline, auto&) {
      return AdvanceToNextEvent(deadline);
    });
  }

  backend::BackendEvent AdvanceToNextEvent(Instant deadline) {
    now_ = deadline;
    for (const auto& [id, process] : running_) now_ = std::min(now_, process.end);
    for (const auto& [id, process] : running_) {
      if (process.end == now_) return running_.extract(ProcessId{id}).mapped().exit_event;
    }
    return backend::DeadlineReached{};
  }

  scenario::Pod& AddPod(std::vector<scenario::Container> containers) {
    return scenario_.pods.emplace_back(
        scenario::Pod{.name = "pod", .containers = std::move(containers)});
  }

  run_log::RunLog RunScenario() {
    run_log::RunLog run_log =
        runner::Run(scenario_, backend_, *allocator::MakeBuiltInAllocator(scenario_)).value();
    EXPECT_TRUE(running_.empty());
    return run_log;
  }

  struct RunningProcess {
    ContainerId container;
    Instant end;
    backend::ProcessEnded exit_event;
  };
  scenario::Scenario scenario_;
  testing::NiceMock<MockBackend> backend_;
  Instant now_;
  std::vector<ContainerSpec> containers_;
  std::map<ProcessId, RunningProcess> running_;
};

TEST_F(RunnerTest, PendingPodsStartInFifoOrderWhenCapacityIsFreed) {
  AddPod({MakeContainer(100, {MakeProcess(3)})});
  AddPod({MakeContainer(100, {MakeProcess(1)})}).start = kStartTime + 2s;
  AddPod({MakeContainer(100, {MakeProcess(1)})}).start = kStartTime + 1s;
  const run_log::RunLog run_log = RunScenario();
  EXPECT_EQ(run_log.pods[2].started, kStartTime + 3s);
  EXPECT_EQ(run_log.pods[1].started, kStartTime + 4s);
  EXPECT_EQ(run_log.pods[1].scheduling_failures.at(0).reasons,
            std::vector<std::string>{"CardInsufficientCore"});
  EXPECT_EQ(run_log.end, kStartTime + 5s);
}

TEST_F(RunnerTest, DeletedPodFreesCapacityForPodStartingAtSameInstant) {
  AddPod({MakeContainer(100, {MakeProcess(9)})}).stop = kStartTime + 2s;
  AddPod({MakeContainer(100, {MakeProcess(1)})}).start = kStartTime + 2s;
  const run_log::RunLog run_log = RunScenario();
  EXPECT_EQ(run_log.pods[0].phase, Phase::kDeleted);
  EXPECT_EQ(run_log.processes[0].termination_reason, TerminationReason::kStopped);
  EXPECT_TRUE(run_log.pods[1].scheduling_failures.empty());
}

TEST_F(RunnerTest, ContainerEnvironmentOverridesHamiVariables) {
  AddPod({MakeContainer(25, {MakeProcess(1)})}).containers[0].env = {
      {"HIP_DEVICE_MEMORY_LIMIT", "1m"}};
  AddPod({MakeContainer(25, {MakeProcess(1)})}).compute = scenario::ComputeMode::kTime;
  RunScenario();
  EXPECT_EQ(containers_.at(0).env,
            (scenario::StringMap{{"HIP_DEVICE_MEMORY_LIMIT", "1m"},
                                 {"HIP_DEVICE_MEMORY_LIMIT_0", "1024m"},
                                 {"HIP_VISIBLE_DEVICES", "0"},
                                 {"HSA_CU_MASK", "0:0-75"},
                                 {"ROCR_VISIBLE_DEVICES", "GPU-00000000000000ab"}}));
  EXPECT_EQ(containers_.at(1).env.at("HIP_DEVICE_SHARED_DIR_0"), "/g0");
  EXPECT_FALSE(containers_.at(1).env.contains("HSA_CU_MASK"));
}

TEST_F(RunnerTest, InitContainersRunSequentiallyThenReleaseExtraAllocation) {
  scenario::Pod& pod =
      AddPod({MakeContainer(100, {MakeProcess(1)}), MakeContainer(100, {MakeProcess(1)}),
              MakeContainer(25, {MakeProcess(5)})});
  pod.containers[0].init = pod.containers[1].init = true;
  AddPod({MakeContainer(75, {MakeProcess(1)})});
  const run_log::RunLog run_log = RunScenario();
  EXPECT_EQ(run_log.processes[1].started, kStartTime + 1s);
  EXPECT_EQ(run_log.processes[2].started, kStartTime + 2s);
  EXPECT_EQ(run_log.pods[1].started, kStartTime + 2s);
}

TEST_F(RunnerTest, FailedInitContainerFailsPod) {
  AddPod({MakeContainer(25, {MakeProcess(1, 7)}), MakeContainer(25, {MakeProcess(1)})})
      .containers[0]
      .init = true;
  const run_log::RunLog run_log = RunScenario();
  EXPECT_EQ(run_log.pods[0].phase, Phase::kFailed);
  EXPECT_EQ(run_log.processes[1].termination_reason, TerminationReason::kNeverStarted);
}

TEST_F(RunnerTest, PodFailsOnlyIfAllItsProcessesAreKilled) {
  AddPod({MakeContainer(25, {MakeProcess(9), MakeProcess(1, 0, 3s)})});
  AddPod({MakeContainer(25, {MakeProcess(9)})});
  scenario_.events = {{.at = kStartTime + 2s, .processes = {{0}, {1}}},
                      {.at = kStartTime + 8s, .processes = {{0}}}};
  EXPECT_CALL(backend_, KillProcess(_, _)).Times(2);
  const run_log::RunLog run_log = RunScenario();
  EXPECT_EQ(run_log.processes[0].termination_reason, TerminationReason::kKilled);
  EXPECT_EQ(run_log.pods[0].phase, Phase::kSucceeded);
  EXPECT_EQ(run_log.pods[1].phase, Phase::kFailed);
  EXPECT_EQ(run_log.event_applied, (std::vector<bool>{true, false}));
}

TEST_F(RunnerTest, EventsOtherThanImmediateKillReachFaultInjector) {
  AddPod({MakeContainer(25, {MakeProcess(9)})});
  scenario_.events = {
      {.at = kStartTime + 1s, .kind = scenario::EventKind::kLose, .gpus = {{0, 0}}},
      {.at = kStartTime + 2s, .processes = {{0}}, .kind = scenario::EventKind::kPause}};
  MockFaultInjector fault_injector;
  ON_CALL(backend_, fault_injector).WillByDefault(testing::Return(&fault_injector));
  EXPECT_CALL(fault_injector, SetGpuHealth(_, testing::Field(&GpuHealth::fault, GpuFault::kLost)));
  EXPECT_CALL(fault_injector, ArmFault(1, 0));
  EXPECT_CALL(backend_, KillProcess).Times(0);
  RunScenario();
}

TEST_F(RunnerTest, ScenarioDurationStopsRunningProcesses) {
  scenario_.duration = 4s;
  AddPod({MakeContainer(25, {MakeProcess(9), MakeProcess(1, 0, 5s)})});
  EXPECT_CALL(backend_, WaitForEvent(kStartTime + 4s, testing::ElementsAre(0)));
  const run_log::RunLog run_log = RunScenario();
  EXPECT_EQ(run_log.end, kStartTime + 4s);
  EXPECT_EQ(run_log.pods[0].phase, Phase::kRunning);
  EXPECT_EQ(run_log.processes[0].termination_reason, TerminationReason::kStopped);
  EXPECT_EQ(run_log.processes[1].termination_reason, TerminationReason::kNeverStarted);
}

TEST_F(RunnerTest, RunEndsWhileDaemonIsStillRunning) {
  scenario_.nodes[0].daemons = {MakeProcess(99)};
  AddPod({MakeContainer(25, {MakeProcess(1)})});
  EXPECT_EQ(RunScenario().end, kStartTime + 1s);
  EXPECT_FALSE(containers_.at(0).interposed);
  EXPECT_TRUE(containers_.at(1).interposed);
}

TEST_F(RunnerTest, AbortOrInterruptStopsEveryContainer) {
  AddPod({MakeContainer(25, {MakeProcess(9)}), MakeContainer(25, {MakeProcess(9)})});
  EXPECT_CALL(backend_, WaitForEvent)
      .WillOnce(testing::Return(run_log::RunAbort{.message = "stuck"}))
      .WillOnce(testing::Return(backend::Interrupted{}));
  EXPECT_CALL(backend_, StopContainer).Times(4);
  EXPECT_EQ(RunScenario().abort.value().message, "stuck");
  EXPECT_FALSE(runner::Run(scenario_, backend_, *allocator::MakeBuiltInAllocator(scenario_)));
}

TEST_F(RunnerTest, DryRunHoldsEachAllocationUntilPodStops) {
  AddPod({MakeContainer(60, {MakeProcess(1)})}).stop = kStartTime + 5s;
  AddPod({MakeContainer(60, {MakeProcess(1)})});
  AddPod({MakeContainer(60, {MakeProcess(1)})});
  const run_log::RunLog plan =
      PlanPlacements(scenario_, *allocator::MakeBuiltInAllocator(scenario_));
  EXPECT_EQ(plan.pods[1].started, kStartTime + 5s);
  EXPECT_EQ(plan.pods[2].phase, Phase::kPending);
}

TEST_F(RunnerTest, DryRunAppliesGpuEventsAndOmitsProcesses) {
  scenario_.nodes[0].daemons = {MakeProcess(99)};
  AddPod({MakeContainer(25, {MakeProcess(1)})}).start = kStartTime + 2s;
  scenario_.events = {
      {.at = kStartTime + 1s,
       .kind = scenario::EventKind::kReset,
       .gpus = {{0, 0}},
       .duration = 3s},
      {.at = kStartTime + 5s, .processes = {{0}}, .kind = scenario::EventKind::kHang}};
  const run_log::RunLog plan =
      PlanPlacements(scenario_, *allocator::MakeBuiltInAllocator(scenario_));
  EXPECT_EQ(plan.pods[0].started, kStartTime + 4s);
  EXPECT_TRUE(plan.processes.empty());
}

}  // namespace
}  // namespace quotarig::runner
