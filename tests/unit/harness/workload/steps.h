#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "harness/scenario/model/scenario.h"

namespace quotarig::workload {

// Returns a step whose `id` is also its line number in "test.toml".
inline scenario::Step MakeStep(int id, decltype(scenario::Step::action) action,
                               std::vector<int> expect = {}, std::optional<int> gpu = {}) {
  return {.id = id,
          .location = {.file = "test.toml", .line = id},
          .action = std::move(action),
          .gpu = gpu,
          .expect = std::move(expect)};
}

inline scenario::Call MakeCallAction(scenario::RuntimeFunction function, std::string block = {},
                                     Bytes size = {}) {
  return {.function = function, .size = size, .block = std::move(block)};
}

}  // namespace quotarig::workload
