#include "harness/tools/calibrate/sweeps.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "harness/results/evaluation/units.h"

namespace quotarig::calibrate {
namespace {

using namespace std::chrono_literals;

// Much longer than the GPU clock takes to stabilize.
constexpr Duration kBenchmarkDuration = 500ms;
constexpr int kShortIterationCount = 21;

std::string GetKernelName(double memory_bound) { return memory_bound > 0 ? "memory" : "compute"; }

// Uses enough workgroups that the last, partial wave is negligible under any mask.
Microbenchmark MakeKernelBenchmark(const sim::DeviceProfile& gpu_profile, double memory_bound,
                                   int first_cu, int cus, const std::string& name_suffix) {
  constexpr uint64_t kWorkgroupsPerCu = 128;
  return {.name = fmt::format("{} {}", GetKernelName(memory_bound), name_suffix),
          .reference = GetKernelName(memory_bound) + " alone",
          .workload = {.kernel = {4ms, memory_bound, gpu_profile.cu_count * kWorkgroupsPerCu},
                       .count = 2,
                       .depth = 2,
                       .first_cu = first_cu,
                       .cus = cus}};
}

// Returns the multiple of `unit` nearest to `fraction` of the CUs: at least `unit`, and fewer than
// all if possible.
int GetCuFraction(const sim::DeviceProfile& gpu_profile, double fraction, int unit) {
  const int units = static_cast<int>(std::lround(fraction * gpu_profile.cu_count / unit));
  return std::max(1, std::min(units, (gpu_profile.cu_count - 1) / unit)) * unit;
}

int GetMinMaskCuCount(const sim::DeviceProfile& gpu_profile) {
  return gpu_profile.xcd_count * gpu_profile.cus_per_wgp;
}
int GetBalancedMaskUnit(const sim::DeviceProfile& gpu_profile) {
  const int cus = GetMinMaskCuCount(gpu_profile) * gpu_profile.engines_per_xcd;
  return 2 * cus <= gpu_profile.cu_count ? cus : GetMinMaskCuCount(gpu_profile);
}

std::vector<BenchmarkGroup> MakeMaskBenchmarks(const sim::DeviceProfile& gpu_profile,
                                               double memory_bound) {
  Microbenchmark baseline = MakeKernelBenchmark(gpu_profile, memory_bound, 0, 0, "alone");
  baseline.reduction = Reduction::kReference;
  std::vector<BenchmarkGroup> groups = {{baseline}};
  // The second is HAMi's 25 % mask, which is unbalanced across shader engines.
  std::set<int> counts = {GetMinMaskCuCount(gpu_profile),
                          GetCuFraction(gpu_profile, 0.25, gpu_profile.cus_per_wgp)};
  for (const double fraction : {0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.85}) {
    counts.insert(GetCuFraction(gpu_profile, fraction, GetBalancedMaskUnit(gpu_profile)));
  }
  for (const int cus : counts) {
    groups.push_back(
        {MakeKernelBenchmark(gpu_profile, memory_bound, 0, cus, fmt::format("on {} CUs", cus))});
  }
  return groups;
}

Sweep MakeBandwidthSweep(const sim::DeviceProfile& gpu_profile) {
  Sweep sweep{"bandwidth", MakeMaskBenchmarks(gpu_profile, 1)};
  const auto add = [&](const char* name, ParameterGroup parameter_group, Reduction reduction,
                       Action action, Bytes size) {
    sweep.groups.push_back({{name, parameter_group, reduction, "", {action, size}}});
  };
  // Far more than the caches hold.
  const Bytes large = std::min(GiB(4), Bytes(gpu_profile.vram.count() / 4));
  const Bytes medium = Bytes(large.count() / 16);
  add("fill", ParameterGroup::kMemory, Reduction::kRate, Action::kFill, large);
  add("copy to the device", ParameterGroup::kHostLink, Reduction::kRate, Action::kCopyIn, medium);
  add("copy to the host", ParameterGroup::kHostLink, Reduction::kRate, Action::kCopyOut, medium);
  return sweep;
}

Sweep MakeContentionSweep(const sim::DeviceProfile& gpu_profile) {
  Sweep sweep{"contention"};
  const auto split = [&](double first, double second, int cus) {
    const auto side = [&](double own, double other, int first_cu, int count) {
      return MakeKernelBenchmark(gpu_profile, own, first_cu, count,
                                 fmt::format("on CUs {}-{} beside {}", first_cu,
                                             first_cu + count - 1, GetKernelName(other)));
    };
    sweep.groups.push_back(
        {side(first, second, 0, cus), side(second, first, cus, gpu_profile.cu_count - cus)});
  };
  const int unit = GetBalancedMaskUnit(gpu_profile);
  const int half = GetCuFraction(gpu_profile, 0.5, unit);
  if (half < gpu_profile.cu_count) {
    for (const int cus : std::set{GetCuFraction(gpu_profile, 0.2, unit), half,
                                  GetCuFraction(gpu_profile, 0.75, unit)}) {
      split(0, 1, cus);
    }
    split(0, 0, half);
    split(1, 1, half);
  }
  sweep.groups.push_back({MakeKernelBenchmark(gpu_profile, 0, 0, 0, "beside memory, no masks"),
                          MakeKernelBenchmark(gpu_profile, 1, 0, 0, "beside compute, no masks")});
  BenchmarkGroup prioritized = {
      MakeKernelBenchmark(gpu_profile, 0, 0, 0, "at high priority, beside normal"),
      MakeKernelBenchmark(gpu_profile, 0, 0, 0, "at normal priority, beside high")};
  prioritized[0].workload.priority = sim::Priority::kHigh;
  sweep.groups.push_back(prioritized);
  return sweep;
}

Sweep MakeLatencySweep(const sim::DeviceProfile& gpu_profile) {
  constexpr uint32_t kCount = 100;
  const auto launches = [&](const char* name, Reduction reduction, Duration time,
                            uint32_t depth) -> BenchmarkGroup {
    const Workload workload{.kernel = {time, 0, 1}, .count = kCount, .depth = depth};
    return {{name, ParameterGroup::kDispatch, reduction, "short kernels", workload}};
  };
  const Bytes size = std::min(MiB(64), Bytes(gpu_profile.vram.count() / 4));
  return {
      "latency",
      {launches("short kernels", Reduction::kReference, 20us, kCount),
       launches("an empty kernel in a burst", Reduction::kTime, 1ns, kCount),
       launches("a wait after each kernel", Reduction::kExtraTime, 20us, 1),
       launches("an event after every other kernel", Reduction::kExtraTime, 20us, 4),
       {{"hipMalloc", ParameterGroup::kAllocate, Reduction::kTime, "", {Action::kAllocate, size}},
        {"hipFree", ParameterGroup::kFree, Reduction::kTime, "", {Action::kFree, size}}}}};
}

std::string FormatLaunchStep(const Workload& workload, int cus_per_wgp) {
  std::string step = fmt::format(
      R"({{ launch = "{}", time = "{}", workgroups = {}, count = {}, depth = {})",
      GetKernelName(workload.kernel.memory_bound), results::Format(workload.kernel.time),
      workload.kernel.workgroups, workload.count, workload.depth);
  // HIP's masks have a bit for each pair, where CUs come in pairs.
  if (workload.cus > 0) {
    step += fmt::format(R"(, cus = "{}-{}")", workload.first_cu / cus_per_wgp,
                        (workload.first_cu + workload.cus) / cus_per_wgp - 1);
  }
  if (workload.priority == sim::Priority::kHigh) step += R"(, priority = "high")";
  return step + " }";
}

std::string FormatAllocateStep(Bytes size) {
  return fmt::format(R"({{ call = "hipMalloc", size = {}, as = "block" }})", size.count());
}
constexpr char kFreeStep[] = R"({ call = "hipFree", of = "block" })";

std::string FormatIterationSteps(const Workload& workload, int cus_per_wgp) {
  switch (workload.action) {
    case Action::kLaunch:
      return FormatLaunchStep(workload, cus_per_wgp);
    case Action::kCopyIn:
      return R"({ copy = "block" })";
    case Action::kCopyOut:
      return R"({ copy = "block", to = "host" })";
    case Action::kFill:
      return R"({ call = "hipMemset", of = "block" }, { call = "hipDeviceSynchronize" })";
    case Action::kAllocate:
      return FormatAllocateStep(workload.size);
    case Action::kFree:
      break;
  }
  return kFreeStep;
}

// Begins with an untimed warm-up iteration, which may create a stream or load a kernel.
std::string FormatBenchmarkSteps(const Microbenchmark& benchmark, int cus_per_wgp) {
  const std::string length = benchmark.parameter_group == ParameterGroup::kKernels
                                 ? fmt::format("for = \"{}\"", results::Format(kBenchmarkDuration))
                                 : fmt::format("count = {}", kShortIterationCount);
  std::string steps =
      fmt::format(R"({}, {{ play = "{}", {} }})",
                  FormatIterationSteps(benchmark.workload, cus_per_wgp), benchmark.name, length);
  if (benchmark.workload.action == Action::kLaunch) return steps;
  return fmt::format("{}, {}, {}", FormatAllocateStep(benchmark.workload.size), steps, kFreeStep);
}

}  // namespace

std::vector<Sweep> MakeSweeps(const sim::DeviceProfile& gpu_profile) {
  return {{"masks", MakeMaskBenchmarks(gpu_profile, 0)},
          MakeBandwidthSweep(gpu_profile),
          MakeContentionSweep(gpu_profile),
          MakeLatencySweep(gpu_profile)};
}

scenario::Bundle MakeSweepScenario(const Sweep& sweep,
                                   std::shared_ptr<const sim::DeviceProfile> gpu_profile) {
  const int cus_per_wgp = gpu_profile->cus_per_wgp;
  std::string sequences;
  const auto define = [&](const std::string& name, const std::string& steps) {
    sequences += fmt::format("[sequence.\"{}\"]\nsteps = [{}]\n\n", name, steps);
  };
  // Each microbenchmark may create a queue, and a GPU with too many queues time-slices them. So
  // earlier groups run in forked children, whose queues are destroyed when they exit.
  constexpr int kRuntimeQueueCount = 4;
  int queues = kRuntimeQueueCount;
  std::string children;
  std::string steps;
  for (const BenchmarkGroup& group : sweep.groups) {
    if (queues + std::ssize(group) > gpu_profile->hardware_queues && !steps.empty()) {
      children += fmt::format("  {{ fork = [\n{}  ] }},\n", std::exchange(steps, ""));
      queues = kRuntimeQueueCount;
    }
    queues += static_cast<int>(group.size());
    for (const Microbenchmark& benchmark : group)
      define(benchmark.name, FormatIterationSteps(benchmark.workload, cus_per_wgp));
    if (group.size() == 1) {
      steps += fmt::format("  {},\n", FormatBenchmarkSteps(group[0], cus_per_wgp));
    } else if (group[0].workload.action == Action::kLaunch) {
      steps += fmt::format("  {{ parallel = [\n    [{}],\n    [{}],\n  ] }},\n",
                           FormatBenchmarkSteps(group[0], cus_per_wgp),
                           FormatBenchmarkSteps(group[1], cus_per_wgp));
    } else {
      const std::string both = group[0].name + " and " + group[1].name;
      define(both,
             fmt::format(R"({{ play = "{}" }}, {{ play = "{}" }})", group[0].name, group[1].name));
      steps += fmt::format("  {{ play = \"{}\", count = {} }},\n", both, kShortIterationCount);
    }
  }
  const std::string text = fmt::format(R"(format = 1
description = "The {} sweep of a calibration"

[[node]]
model = "card.toml"

[kernel.compute]
time = "1ms"

[kernel.memory]
time = "1ms"
bound = "memory"

{}[[pod]]
name = "probe"
limits = {{ "amd.com/gpu" = 1 }}
compute = "none"

[[pod.process]]
steps = [
{}]
)",
                                       sweep.name, sequences, children + steps);
  return {.files = {{{sweep.name + ".toml"}, text}},
          .profiles = {{"card.toml", std::move(gpu_profile)}}};
}

}  // namespace quotarig::calibrate
