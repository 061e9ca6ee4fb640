#include "run_log_builder.h"

#include <algorithm>

#include "sim/device_profile.h"

namespace quotarig::test {

scenario::Location MakeLocation(int line) { return {"s.toml", line}; }

RunLogBuilder::RunLogBuilder() {
  const auto profile = std::make_shared<sim::DeviceProfile>(
      sim::DeviceProfile{.cu_count = 64, .cus_per_wgp = 1, .xcd_count = 4, .engines_per_xcd = 2});
  scenario.name = "s";
  scenario.file = "s.toml";
  for (const std::string name : {"n0", "n1"}) {
    scenario::Node& node = scenario.nodes.emplace_back();
    node.name = name;
    for (const char* gpu : {"-gpu0", "-gpu1"}) {
      node.gpus.push_back(
          {.id = name + gpu, .slots = 10, .memory_mib = 65536, .cus = 64, .profile = profile});
    }
  }
  scenario.sequences = {{"infer"}, {"train"}};
  log.backend = "sim";
  log.seed = 1;
  log.end = Ms(10'000);
}

int RunLogBuilder::AddPod(const std::string& name, Instant started, Instant ended) {
  scenario.pods.push_back({.location = MakeLocation(10),
                           .name = name,
                           .containers = {{.name = "main"}, {.name = "side"}}});
  log.pods.push_back({run_log::Phase::kSucceeded, kStartTime, started, ended, 0});
  return static_cast<int>(scenario.pods.size()) - 1;
}

void RunLogBuilder::MakePending(int pod) {
  log.pods[pod] = {.created = kStartTime,
                   .scheduling_failures = {{kStartTime, {"CardInsufficientMemory"}}}};
  for (run_log::Process& process : log.processes) {
    if (process.pod == pod) process = {process.address, pod, process.container, process.index};
  }
}

void RunLogBuilder::AddAllocation(int pod, int container, run_log::GpuId gpu, int memory_mib,
                                  int first_cu, int cus) {
  const CuMask mask = CuMask::FirstN(first_cu + cus).Without(CuMask::FirstN(first_cu));
  scenario::Limits& limits = scenario.pods[pod].containers[container].limits;
  ++limits.gpus;
  limits.memory_mib = std::min(limits.memory_mib.value_or(memory_mib), memory_mib);
  log.pods[pod].allocations.push_back({container, gpu, memory_mib, cus, mask});
}

run_log::ProcessId RunLogBuilder::AddProcess(int pod, const std::string& name, int container) {
  auto& specs = scenario.pods[pod].containers[container].processes;
  log.processes.push_back({scenario.pods[pod].name + "/" + name, pod, container,
                           static_cast<int>(specs.size()), log.pods[pod].started,
                           log.pods[pod].ended, run_log::TerminationReason::kExited, 0, true});
  specs.push_back({MakeLocation(20), name});
  return static_cast<int>(log.processes.size()) - 1;
}

run_log::ProcessId RunLogBuilder::AddDaemon(const std::string& name) {
  auto& specs = scenario.nodes[1].daemons;
  log.processes.push_back({"n1/" + name, std::nullopt, 1, static_cast<int>(specs.size()),
                           kStartTime, log.end, run_log::TerminationReason::kStopped});
  specs.push_back({MakeLocation(30), name});
  return static_cast<int>(log.processes.size()) - 1;
}

void RunLogBuilder::SetTermination(run_log::ProcessId process, run_log::TerminationReason reason,
                                   int code) {
  log.processes[process].termination_reason = reason;
  log.processes[process].code = code;
}

scenario::Steps& RunLogBuilder::GetSteps(run_log::ProcessId process) {
  const run_log::Process& process_log = log.processes[process];
  auto& container = scenario.pods[process_log.pod.value()].containers[process_log.container];
  return container.processes[process_log.index].steps;
}

void RunLogBuilder::AddKernel(run_log::ProcessId process, run_log::GpuId gpu, Instant start,
                              Instant end, Duration gpu_time) {
  log.kernels.push_back({process, gpu, start, end, gpu_time});
  run_log::GpuUsage& work = log.processes[process].gpu_usage[gpu];
  ++work.kernel_count;
  work.gpu_time += gpu_time;
}

void RunLogBuilder::AddMemoryChange(run_log::ProcessId process, run_log::GpuId gpu, Instant time,
                                    Bytes allocated) {
  log.memory_changes.push_back({time, process, gpu, allocated});
}

void RunLogBuilder::AddRequest(run_log::ProcessId process, Instant arrived, Instant completed,
                               int sequence) {
  log.processes[process].requests.push_back({sequence, arrived, completed});
}

void RunLogBuilder::AddExpectation(scenario::Expectation expectation) {
  if (expectation.location.line == 0) {
    expectation.location = MakeLocation(100 + static_cast<int>(scenario.expectations.size()));
  }
  expectation.subject =
      expectation.pod ? scenario.pods[expectation.pod->pod].name : expectation.gpu.value_or("node");
  scenario.expectations.push_back(std::move(expectation));
}

scenario::Step MakeMallocStep(int id, std::vector<int> expect) {
  scenario::Step step;
  step.id = id;
  step.location = MakeLocation(50 + id);
  step.action = scenario::Call{scenario::RuntimeFunction::kMalloc};
  step.expect = std::move(expect);
  return step;
}

std::string FormatChecks(const results::Result& result) {
  std::string text;
  for (const results::Check& check : result.checks) {
    text.append(text.empty() ? "" : "; ")
        .append(GetName(check.status))
        .append(" ")
        .append(check.name);
  }
  return text;
}

}  // namespace quotarig::test
