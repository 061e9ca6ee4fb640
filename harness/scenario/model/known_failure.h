#pragma once

#include <string>

#include "harness/scenario/model/location.h"

namespace quotarig::scenario {

// An entry of a --known-failures file. `scenario` and `check` are patterns for MatchesGlob.
struct KnownFailure {
  Location location;
  std::string scenario;
  std::string check = "*";  // other checks of that scenario still have to pass
  std::string reason;
};

}  // namespace quotarig::scenario
