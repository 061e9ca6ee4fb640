#include "harness/scenario/schema/profiles.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "harness/scenario/document/file_store.h"
#include "harness/scenario/document/paths.h"
#include "harness/scenario/model/limits.h"
#include "harness/scenario/schema/table.h"
#include "sim/partition.h"

namespace quotarig::scenario {
namespace {

struct BundledText {
  std::string_view name;
  std::string_view text;
};
constexpr BundledText kBundledProfiles[] = {
#include "bundled_profiles.inc"
};

// Where one file sets each parameter.
using ParameterOrigins = std::map<std::string_view, Origin>;

void ParseParameter(const FieldValue& value, const ProfileParameter& spec, std::string& text) {
  text = value.AsString();
  const bool is_printable = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  if (!is_printable || std::ssize(text) < spec.min || std::ssize(text) > spec.max) {
    value.RejectExpecting(fmt::format("{} to {} printable ASCII characters", spec.min, spec.max));
  }
}
void ParseParameter(const FieldValue& value, const ProfileParameter&, bool& flag) {
  flag = value.AsBool();
}
void ParseParameter(const FieldValue& value, const ProfileParameter& spec, int& number) {
  number = static_cast<int>(value.AsInteger(spec.min, spec.max));
}
void ParseParameter(const FieldValue& value, const ProfileParameter& spec, double& number) {
  number = value.AsNumber(spec.min, spec.max);
}
void ParseParameter(const FieldValue& value, const ProfileParameter& spec, Bytes& size) {
  size = value.AsSize();
  if (size < Bytes(spec.min) || size > Bytes(spec.max)) {
    value.RejectExpecting(
        fmt::format("from {} to {} bytes", FormatWithCommas(spec.min), FormatWithCommas(spec.max)));
  }
}
void ParseParameter(const FieldValue& value, const ProfileParameter& spec, Duration& time) {
  time = value.AsDuration();
  if (time < Duration(spec.min) || time > Duration(spec.max)) {
    value.RejectExpecting(fmt::format("from {}ns to {}s", spec.min, ToSeconds(Duration(spec.max))));
  }
}
void ParseParameter(const FieldValue& value, const ProfileParameter& spec,
                    std::vector<std::string>& words) {
  words.clear();
  for (const FieldValue& word : value.AsList())
    words.emplace_back(spec.choices[word.AsChoiceIndex(spec.choices)]);
}

void ReadSection(const DocumentNode& section, sim::DeviceProfile& profile,
                 ParameterOrigins& origins) {
  if (!section.is_table()) FieldValue(section, section.key).RejectExpecting("a table");
  const std::span<const ProfileParameter> known = GetProfileParameters();
  for (const DocumentNode& item : section.children) {
    const auto spec = std::ranges::find(known, item.key, &ProfileParameter::name);
    if (spec == known.end()) {
      ThrowInputError(item.origin, fmt::format("unknown parameter {}{}", Quote(item.key),
                                               FormatSuggestion(item.key, ListNames(known))));
    }
    if (const auto [earlier, is_new] = origins.emplace(spec->name, item.origin); !is_new) {
      ThrowInputError(item.origin,
                      fmt::format("{} is already set on line {}", item.key, earlier->second.line));
    }
    std::visit(
        [&](auto member) { ParseParameter(FieldValue(item, item.key), *spec, profile.*member); },
        spec->member);
  }
}

void CheckProfileConsistency(const sim::DeviceProfile& profile, const ParameterOrigins& origins,
                             const Origin& file) {
  const auto require = [&](bool condition, const StringViews& involved, const std::string& cause) {
    if (condition) return;
    for (const std::string_view name : involved) {
      if (origins.contains(name)) ThrowInputError(origins.at(name), cause);
    }
    ThrowInputError(file, cause);
  };
  require(profile.cu_count % (profile.xcd_count * profile.cus_per_wgp) == 0,
          {"cus", "xcds", "cus_per_wgp"},
          fmt::format("cus ({}) must be a multiple of xcds ({}) times cus_per_wgp ({})",
                      profile.cu_count, profile.xcd_count, profile.cus_per_wgp));
  require(ToLower(profile.product).find("amd") != std::string::npos, {"product"},
          "product must contain \"AMD\", or HAMi will place no pod on it");
  require(profile.wave_size % 32 == 0, {"wave_size"}, "wave_size must be 32 or 64");
  require(profile.idle_watts < profile.power_cap_watts, {"idle_watts", "power_cap_watts"},
          "idle_watts must be below power_cap_watts");
  require(profile.slice_switch_time < profile.time_slice, {"slice_switch_time", "time_slice"},
          "slice_switch_time must be below time_slice");
  require(profile.compute_partitions.empty() == profile.memory_partitions.empty(),
          {"compute_partitions", "memory_partitions"},
          "compute_partitions and memory_partitions must both be empty, or neither");
  for (const std::string& mode : profile.compute_partitions) {
    require(profile.xcd_count % sim::GetPartitionCount(profile, mode) == 0,
            {"compute_partitions", "xcds"},
            fmt::format("compute_partitions has {}, which cannot divide xcds ({})", mode,
                        profile.xcd_count));
  }
}

Profile ReadProfileByName(const FieldValue& model, FileStore& files, int depth);

Profile BuildProfile(const DocumentNode& root, std::string name, FileStore& files, int depth) {
  CheckFormat(root);
  const DocumentNode* base = root.Find("base");
  auto profile = std::make_shared<sim::DeviceProfile>(
      base != nullptr ? *ReadProfileByName(FieldValue(*base, "base"), files, depth + 1)
                      : sim::DeviceProfile{});
  profile->name = std::move(name);
  ParameterOrigins origins;
  for (const DocumentNode& item : root.children) {
    if (item.key == "published" || item.key == "fitted" || item.key == "assumed") {
      ReadSection(item, *profile, origins);
    } else if (item.key != "format" && item.key != "base") {
      ThrowInputError(item.origin,
                      fmt::format("unknown key {}: a profile has format, base, and parameters "
                                  "under [published], [fitted] and [assumed]",
                                  Quote(item.key)));
    }
  }
  for (const ProfileParameter& parameter : GetProfileParameters()) {
    if (base != nullptr || origins.contains(parameter.name)) continue;
    ThrowInputError(root.origin,
                    fmt::format("the profile lacks {}; set it, or set a base such as \"mi300x\"",
                                parameter.name));
  }
  CheckProfileConsistency(*profile, origins, root.origin);
  const bool has_modes = !profile->compute_partitions.empty();
  profile->compute_partition = has_modes ? sim::kComputePartitions.front() : "";
  profile->memory_partition = has_modes ? sim::kMemoryPartitions.front() : "";
  return profile;
}

Profile ReadProfileByName(const FieldValue& model, FileStore& files, int depth) {
  if (!ToLower(model.AsString()).ends_with(".toml")) {
    const StringViews names = ListBundledProfiles();
    return GetBundledProfile(names[model.AsChoiceIndex(names)]);
  }
  if (depth > kMaxIncludeDepth)
    model.Reject(fmt::format("= {}: profile inheritance is cyclic or deeper than {} levels",
                             Quote(model.AsString()), kMaxIncludeDepth));
  const Origin& origin = model.origin();
  const std::string path = origin.line > 0
                               ? ResolveRelativePath(origin.source->name, model.AsString())
                               : model.AsString();
  return BuildProfile(LoadToml(path, files, &origin), GetStem(path), files, depth);
}

}  // namespace

StringViews ListBundledProfiles() { return ListNames(kBundledProfiles); }

Profile GetBundledProfile(std::string_view name) {
  static std::map<std::string_view, Profile> cache;
  const BundledText& bundled = *std::ranges::find(kBundledProfiles, name, &BundledText::name);
  Profile& profile = cache[bundled.name];
  if (!profile) {
    const Origin file = Origin::FromName(fmt::format("profiles/{}.toml", name));
    const Bundle empty_bundle;  // the base of a bundled profile cannot be a file
    FileStore files(empty_bundle);
    profile = BuildProfile(ParseToml(std::string(bundled.text), file), std::string(name), files, 0);
  }
  return profile;
}

Profile ReadProfile(const FieldValue& model, FileStore& files) {
  return ReadProfileByName(model, files, 0);
}

}  // namespace quotarig::scenario
