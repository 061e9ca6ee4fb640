// Reads device profiles: those bundled into the binary from profiles/, and user-supplied files.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <variant>

#include "harness/scenario/document/bundle.h"
#include "harness/scenario/document/field_value.h"
#include "sim/device_profile.h"

namespace quotarig::scenario {

StringViews ListBundledProfiles();
// REQUIRES: `name` is in ListBundledProfiles().
Profile GetBundledProfile(std::string_view name);

// `model` is a bundled profile's name, or a .toml path relative to the file that contains it.
// Throws InputError.
Profile ReadProfile(const FieldValue& model, FileStore& files);

struct ProfileParameter {
  template <typename T>
  using Member = T sim::DeviceProfile::*;

  std::string_view name;
  std::variant<Member<std::string>, Member<bool>, Member<int>, Member<double>, Member<Bytes>,
               Member<Duration>, Member<std::vector<std::string>>>
      member;
  std::string_view help;
  int64_t min = 0;  // bounds a number, a string's length, bytes or nanoseconds
  int64_t max = INT64_MAX;
  StringViews choices;  // the allowed elements of a list
};

std::span<const ProfileParameter> GetProfileParameters();

}  // namespace quotarig::scenario
