// Builds a scenario and a matching run log without running anything.
#pragma once

#include <string>

#include "harness/results/evaluation/evaluate.h"
#include "harness/results/run_log/run_log.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::test {

constexpr Instant Ms(int64_t count) { return Instant(std::chrono::milliseconds(count)); }

// Initially a 10 s run of s.toml on nodes n0 and n1, each with two GPUs of 64 CUs in 4 XCDs.
struct RunLogBuilder {
  RunLogBuilder();

  // Adds a pod that succeeded on n0, with the containers "main" and "side". Returns its index.
  int AddPod(const std::string& name, Instant started = kStartTime, Instant ended = Ms(10'000));
  // Resets `pod` to one that was never scheduled.
  void MakePending(int pod);
  void AddAllocation(int pod, int container, run_log::GpuId gpu, int memory_mib, int first_cu,
                     int cus);
  // Adds a process that has its pod's lifetime and exited with status 0.
  run_log::ProcessId AddProcess(int pod, const std::string& name, int container = 0);
  run_log::ProcessId AddDaemon(const std::string& name);
  void SetTermination(run_log::ProcessId process, run_log::TerminationReason reason, int code = 0);
  scenario::Steps& GetSteps(run_log::ProcessId process);

  void AddKernel(run_log::ProcessId process, run_log::GpuId gpu, Instant start, Instant end,
                 Duration gpu_time);
  void AddMemoryChange(run_log::ProcessId process, run_log::GpuId gpu, Instant time,
                       Bytes allocated);
  void AddRequest(run_log::ProcessId process, Instant arrived, Instant completed, int sequence = 0);

  // Sets the subject's name and, if `expectation` has no location, a unique line from 100 on.
  void AddExpectation(scenario::Expectation expectation);
  results::Result Evaluate() const { return results::Evaluate(scenario, log); }

  scenario::Scenario scenario;
  run_log::RunLog log;
};

scenario::Location MakeLocation(int line);

// A hipMalloc at line 50 + id.
scenario::Step MakeMallocStep(int id, std::vector<int> expect = {});

// "status name" for each check, joined by "; ".
std::string FormatChecks(const results::Result& result);

}  // namespace quotarig::test
