#include "harness/tools/limiter_bench/fingerprint.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "harness/support/serialization/fields.h"
#include "sim/device_profile.h"

namespace quotarig::limiter_bench {
namespace {

using namespace std::chrono_literals;
using scenario::Scenario;
using testing::Each;
using testing::Ne;

Scenario MakeSolo() {
  const scenario::Process process{.steps = {{.action = scenario::Launch{.kernel = 0}}}};
  return {.cluster = {.sleep_overshoot = 1us},
          .nodes = {{.gpus = {scenario::Gpu()}}},
          .kernels = {{.name = "used"}, {.name = "unused"}},
          .pods = {{.compute = scenario::ComputeMode::kTime,
                    .containers = {{.limits = {.gpus = 1, .cores = 30}, .processes = {process}}}}}};
}

scenario::Container& GetContainer(Scenario& solo) { return solo.pods[0].containers[0]; }
scenario::Step& GetStep(Scenario& solo) { return GetContainer(solo).processes[0].steps[0]; }

// Changes each field of `value` in turn, recursively, and calls `on_change` before restoring it.
template <typename Type>
void MutateEachField(Type& value, const std::function<void()>& on_change) {
  if constexpr (serialization::Aggregate<Type>) {
    serialization::VisitFields(value,
                               [&](auto&... fields) { (MutateEachField(fields, on_change), ...); });
  } else {
    const Type original = value;
    if constexpr (requires { value.reset(); }) {
      value = value ? Type() : Type(std::in_place);
    } else if constexpr (requires { value.resize(0); }) {
      value.resize(value.size() + 1);
    } else if constexpr (std::is_same_v<Type, bool>) {
      value = !value;
    } else {
      ++value;
    }
    on_change();
    value = original;
  }
}

// The test names no field, so it also covers fields that are added later.
TEST(FingerprintTest, DependsOnEveryFieldOfLaunchAndCluster) {
  Scenario solo = MakeSolo();
  const std::string original = ComputeFingerprint(solo);
  std::vector<std::string> fingerprints;
  const auto add_fingerprint = [&] { fingerprints.push_back(ComputeFingerprint(solo)); };
  MutateEachField(std::get<scenario::Launch>(GetStep(solo).action), add_fingerprint);
  MutateEachField(solo.cluster, add_fingerprint);
  MutateEachField(solo.nodes[0].rocm, add_fingerprint);
  EXPECT_GE(fingerprints.size(), 20U);
  EXPECT_THAT(fingerprints, Each(Ne(original)));
}

TEST(FingerprintTest, DependsOnContainerKindProfileLaunchedKernelAndExpectedExitCode) {
  std::vector<Scenario> changed(5, MakeSolo());
  GetContainer(changed[0]).privileged = true;
  GetContainer(changed[1]).sidecar = true;
  changed[2].nodes[0].gpus[0].profile = std::make_shared<sim::DeviceProfile>();
  changed[3].kernels[0].memory_bound = 1;
  changed[4].expectations = {{.metric = scenario::Metric::kExitCode, .equals = 1.0}};
  for (size_t index = 0; index < changed.size(); ++index)
    EXPECT_NE(ComputeFingerprint(changed[index]), ComputeFingerprint(MakeSolo())) << index;
}

TEST(FingerprintTest, IgnoresLabelsTimeLimitAndUnusedKernels) {
  Scenario solo = MakeSolo();
  solo.name = solo.file = solo.pods[0].name = GetContainer(solo).name = "other";
  GetStep(solo).location.line = GetStep(solo).id = solo.step_count = 9;
  GetContainer(solo).limits.cores = 60;
  solo.kernels[1].time = 1s;
  solo.expectations = {{.metric = scenario::Metric::kShare}};
  EXPECT_EQ(ComputeFingerprint(solo), ComputeFingerprint(MakeSolo()));
}

}  // namespace
}  // namespace quotarig::limiter_bench
