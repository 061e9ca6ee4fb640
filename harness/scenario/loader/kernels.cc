#include "harness/scenario/loader/scenario_builder.h"

namespace quotarig::scenario {

void ReadKernel(const Table& table, ScenarioBuilder& builder) {
  Kernel kernel{.location = table.origin().location(),
                .name = table.item().key,
                .time = table.GetDuration("time"),
                .memory_bound = table.GetNumber("bound")};
  if (table.Has("workgroups"))
    kernel.workgroups = static_cast<uint32_t>(table.GetInteger("workgroups"));
  if (table.Has("power")) kernel.power = table.GetNumber("power");
  if (table.Has("match")) kernel.match = table.GetString("match");
  builder.kernels.Add(kernel.name, table.origin());
  builder.scenario.kernels.push_back(std::move(kernel));
}

}  // namespace quotarig::scenario
