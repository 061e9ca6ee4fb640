// Checks every row of the table of run options. An option that is not compared between shards,
// recorded or restored must be listed here as an exception.
#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "harness/backend/api/settings.h"
#include "harness/cli/options/rerun_command.h"
#include "harness/cli/options/run_option_table.h"
#include "harness/results/record/format.h"

namespace quotarig::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using FlagSet = std::set<std::string>;

// These may differ between the machines of one sharded run.
const FlagSet kNotComparedBetweenShards = {"--allow-busy-gpus", "--containment", "--cpu-budget",
                                           "--timeout"};
// The first two do not affect results. A record has the entries of --known-failures elsewhere.
const FlagSet kNotRecordedFlags = {"--allow-busy-gpus", "--containment", "--known-failures"};
// The host of the replay determines these, or a record does not contain their files.
const FlagSet kRecordedButNotRestored = {"--backend", "--real-time", "--hip", "--allocator"};

// Returns a valid value other than the default.
std::string GetSampleValue(const RunOptionSpec& spec) {
  if (std::holds_alternative<SwitchField>(spec.field)) return "";
  if (const auto* field = std::get_if<ChoiceField>(&spec.field)) return field->choices.back();
  return spec.flag == std::string("--interposer") ? "none" : "7";
}

// Returns `values` after parsing the flag of `spec` with its sample value.
RunOptions ApplySampleValue(const RunOptionSpec& spec, RunOptions values) {
  Options options;
  const unsigned first_command = spec.commands & -spec.commands;
  AddRunOptions(options, values, static_cast<CommandBit>(first_command));
  options.Get(spec.flag).store(GetSampleValue(spec));
  return values;
}

// Like MakeHostSettings, without the checks of the host and the libraries.
backend::Settings MakeUncheckedSettings(const RunOptions& values) {
  backend::Settings settings{.preload = values.load == "preload", .real_time = values.real_time};
  if (values.interposer != "none") settings.interposer = values.interposer.value_or("built-in");
  if (values.hip) settings.hip = {*values.hip};
  return settings;
}

std::string SerializeOptions(const RunOptions& values,
                             std::span<const RunOptionSpec> specs = GetRunOptionSpecs()) {
  record::RunOptions recorded = RecordRunOptions(values, MakeUncheckedSettings(values), specs);
  // `specs` may lack the rows of these, which the parser requires.
  recorded.cpu_budget_s = std::max(recorded.cpu_budget_s, record::kMinTimeLimitSeconds);
  recorded.timeout_s = std::max(recorded.timeout_s, record::kMinTimeLimitSeconds);
  return record::SerializeRecord({.options = recorded});
}

record::RunOptions ParseOptions(const std::string& serialized) {
  return record::ParseRecord(serialized, "record").options;
}

std::string FormatRerun(const RunOptions& values) {
  return FormatRerunCommand({.program = "quotarig", .options = values}, {.file = "s.toml"});
}

class RunOptionTest : public testing::TestWithParam<size_t> {
 protected:
  const RunOptionSpec& spec_ = GetRunOptionSpecs()[GetParam()];
  const std::string flag_ = spec_.flag;
  const RunOptions original_{.interposer = "library.so"};  // --load needs it
  const RunOptions changed_ = ApplySampleValue(spec_, original_);
};

TEST_P(RunOptionTest, IsRepeatedInRerunCommand) {
  const std::string value = GetSampleValue(spec_);
  const std::string argument = value.empty() ? flag_ : flag_ + " " + value;
  EXPECT_THAT(FormatRerun(changed_), HasSubstr(argument));
  EXPECT_THAT(FormatRerun(original_), Not(HasSubstr(argument)));
}

TEST_P(RunOptionTest, IsComparedBetweenShards) {
  EXPECT_EQ(FormatShardFlags(changed_) == FormatShardFlags(original_),
            kNotComparedBetweenShards.contains(flag_));
}

TEST_P(RunOptionTest, IsRecorded) {
  EXPECT_EQ(SerializeOptions(changed_) == SerializeOptions(original_),
            kNotRecordedFlags.contains(flag_));
}

TEST_P(RunOptionTest, IsRestoredUnlessExplicit) {
  const record::RunOptions recorded = ParseOptions(SerializeOptions(changed_));
  const bool is_restored =
      !kNotRecordedFlags.contains(flag_) && !kRecordedButNotRestored.contains(flag_);
  EXPECT_EQ(RestoreRunOptions(recorded, original_, {}), is_restored ? changed_ : original_);
  EXPECT_EQ(RestoreRunOptions(recorded, original_, {{flag_, ""}}), original_);
}

TEST_P(RunOptionTest, RoundTripsThroughRecordWithoutRecordRule) {
  RunOptionSpec spec = spec_;
  spec.record.reset();
  const record::RunOptions recorded = ParseOptions(SerializeOptions(changed_, {&spec, 1}));
  EXPECT_THAT(recorded.arguments.at(flag_), ElementsAre(GetSampleValue(spec)));
  EXPECT_EQ(RestoreRunOptions(recorded, original_, {}, {&spec, 1}), changed_);
}

INSTANTIATE_TEST_SUITE_P(AllRows, RunOptionTest,
                         testing::Range(size_t{0}, GetRunOptionSpecs().size()),
                         [](const testing::TestParamInfo<size_t>& row) {
                           std::string name = GetRunOptionSpecs()[row.param].flag + 2;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(RunOptionsTest, ListsFlagsInStoredOrder) {
  const RunOptions values{.repeat_count = 3,
                          .backend = "cpu",
                          .allow_busy_gpus = true,
                          .interposer = "a/i.so",
                          .load = "preload",
                          .hip = "b/h.so",
                          .seed = 5,
                          .containment = "paths",
                          .real_time = true,
                          .cpu_budget_s = 0.5,
                          .allocator = "/bin/sh c/place.sh",
                          .known_failures = "d/known",
                          .timeout_s = 30};
  EXPECT_EQ(FormatShardFlags(values),
            "--backend cpu --seed 5 --interposer i.so --load preload --hip h.so --real-time "
            "--known-failures known --allocator sh place.sh --repeat 3");
  EXPECT_EQ(FormatRerun(values),
            "quotarig run s.toml --seed 5 --repeat 3 --backend cpu --allow-busy-gpus --interposer "
            "a/i.so --hip b/h.so --allocator '/bin/sh c/place.sh' --load preload --containment "
            "paths --real-time --cpu-budget 0.5 --timeout 30 --known-failures d/known");
}

TEST(RunOptionsTest, ReplayOverridesAreRestoredOptionsWhoseDefaultRerunOmits) {
  EXPECT_THAT(ListReplayOverrides({}), IsEmpty());
  EXPECT_THAT(ListReplayOverrides({{"--timeout", "1.2e2"},
                                   {"--load", "audit"},
                                   {"--seed", "1"},
                                   {"--interposer", "none"},
                                   {"--backend", "sim"}}),
              ElementsAre("--load=audit", "--timeout=1.2e2"));
}

TEST(RunOptionsTest, RecordedArgumentsAreValidatedAndCannotSetUnrestoredOptions) {
  record::RunOptions recorded = ParseOptions(SerializeOptions({}));
  recorded.arguments = {{"--allocator", {"true"}}, {"--load", {"other"}}, {"--unknown", {""}}};
  EXPECT_EQ(RestoreRunOptions(recorded, {}, {}), RunOptions());

  const RunOptionSpec spec{.flag = "--load", .field = ChoiceField{&RunOptions::load, {"audit"}}};
  EXPECT_THROW(RestoreRunOptions(recorded, {}, {}, {&spec, 1}), UsageError);
}

}  // namespace
}  // namespace quotarig::cli
