// Converts device profiles to and from TOML text.
#pragma once

#include <string>

#include "harness/scenario/schema/profiles.h"

namespace quotarig::scenario {

// Returns `text` as a quoted TOML string.
std::string FormatTomlString(std::string_view text);

// Returns the line `name = value`, which round-trips exactly.
std::string FormatParameterLine(const sim::DeviceProfile& profile,
                                const ProfileParameter& parameter);

// Returns a profile file with every parameter. Its `base` supplies any that later releases add.
std::string FormatProfile(const sim::DeviceProfile& profile);

// Parses the profile `text` without reading any file. Throws InputError.
Profile ParseProfile(const std::string& name, const std::string& text);

// Reads `model`, a bundled profile's name or a path. Throws an InputError that names `flag`.
Profile ReadProfileFlag(const std::string& flag, const std::string& model, FileStore& files);

}  // namespace quotarig::scenario
