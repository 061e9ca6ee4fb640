#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"
#include "harness/scenario/model/location.h"

namespace quotarig::scenario {

struct Kernel {
  Location location;
  std::string name;
  Duration time{};          // duration when alone on the whole, unmasked GPU
  double memory_bound = 0;  // from 0 to 1
  std::optional<uint32_t> workgroups;
  std::optional<double> power;  // in watts
  std::string match;            // a glob for other programs' kernel names; `name` always matches
};

}  // namespace quotarig::scenario
