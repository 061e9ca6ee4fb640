#include "harness/scenario/schema/profiles.h"

#include <fstream>
#include <iterator>

#include "fixture.h"

namespace quotarig::scenario {
namespace {

using testing::HasSubstr;

const std::string kUsesOwnProfile = kOnePod + "[[node]]\nmodel = 'gpus/own.toml'\n";
const std::string kOnMi300x = "format = 1\nbase = 'mi300x'\n";

std::string ReadSourceFile(const std::string& path) {
  std::ifstream file(SOURCE_DIR "/" + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST_F(ReaderTest, EveryBundledProfileIsConsistentAndDocumented) {
  const std::string page = ReadSourceFile("docs/reference/profiles.md");
  EXPECT_EQ(ListBundledProfiles().size(), 9);
  for (const std::string_view name : ListBundledProfiles()) {
    const sim::DeviceProfile& profile = *GetBundledProfile(name);
    EXPECT_THAT(page, HasSubstr("| `" + profile.name + "` | " + profile.gfx + " | " +
                                std::to_string(profile.cu_count) + " |"));
    EXPECT_LT(profile.memory_bytes_per_s, profile.peak_memory_bytes_per_s) << name;
    EXPECT_LT(profile.memory_watts, profile.power_cap_watts - profile.idle_watts) << name;
    EXPECT_LT(profile.cus_to_saturate_memory, profile.cu_count) << name;
  }
  for (const ProfileParameter& parameter : GetProfileParameters()) {
    EXPECT_THAT(page, HasSubstr("| `" + std::string(parameter.name) + "` | " +
                                std::string(parameter.help) + " |"));
  }
}

TEST_F(ReaderTest, ProfileOverridesBaseAtRelativePath) {
  WriteTestFile("gpus/own.toml",
                "format = 1\nbase = 'whole.toml'\n[fitted]\nbarrier_time = '3us'\n");
  WriteTestFile("gpus/whole.toml", ReadSourceFile("profiles/mi300x.toml"));
  const sim::DeviceProfile profile = *ReadScenario(kUsesOwnProfile).nodes.at(0).gpus.at(0).profile;
  EXPECT_EQ(profile.name, "own");
  EXPECT_EQ(profile.barrier_time, Duration(3000));
  EXPECT_EQ(profile.cu_count, 304);
}

TEST_F(ReaderTest, RejectsInvalidProfileWithLineAndCause) {
  const std::string assumed = kOnMi300x + "[assumed]\n";
  const std::pair<std::string, const char*> cases[] = {
      {"format = 1\n", "the profile lacks product"},
      {"format = 1\nbase = 'own.toml'\n",
       "own.toml:2: base = \"own.toml\": profile inheritance is cyclic"},
      {"format = 1\nbase = 'mi300'\n", "own.toml:2: unknown base"},
      {kOnMi300x + "cus = 8\n", "own.toml:3: unknown key"},
      {kOnMi300x + "fitted = 1\n", "own.toml:3: fitted must be a table"},
      {assumed + "cuss = 8\n", "own.toml:4: unknown parameter"},
      {assumed + "cus = 8\n[fitted]\ncus = 16\n", "cus is already set"},
      {assumed + "cus = 0\n", "own.toml:4: cus must be"},
      {assumed + "cus = 300\n", "own.toml:4: cus (300) must be a multiple of xcds (8)"},
      {assumed + "xcds = 2\n", "own.toml:4: compute_partitions has QPX"},
      {assumed + "memory_partitions = []\n", "own.toml:4: compute_partitions and"},
      {assumed + "power_cap_watts = 100\n", "own.toml:4: idle_watts must be below"},
      {assumed + "time_slice = '100us'\n", "own.toml:4: slice_switch_time must be below"},
      {assumed + "kernel_jitter = 1.5\n", "own.toml:4: kernel_jitter must be"},
      {assumed + "compute_watts = nan\n", "own.toml:4: compute_watts must be"},
      {assumed + "product = 'Own'\n", "own.toml:4: product must contain"},
      {assumed + "poll_cost = 0\n", "own.toml:4: poll_cost must be"},
      {assumed + "product = \"a\\nb\"\n", "own.toml:4: product must be"},
  };
  for (const auto& [text, cause] : cases) {
    WriteTestFile("gpus/own.toml", text);
    EXPECT_THAT(GetReadError(kUsesOwnProfile), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace quotarig::scenario
