#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/time.h"
#include "harness/scenario/model/location.h"
#include "harness/scenario/model/step.h"

namespace quotarig::scenario {

using StringMap = std::map<std::string, std::string>;

struct Process {
  Location location;
  std::string name;
  Duration start{};  // after its container starts
  StringMap env;
  // Either `command` or `steps` is used. command[0] is an absolute path or a name to look up in
  // PATH.
  std::vector<std::string> command;
  Steps steps;
};

}  // namespace quotarig::scenario
