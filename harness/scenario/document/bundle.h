// A scenario file and the files that it depends on, held in memory.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harness/scenario/model/scenario.h"

namespace quotarig::scenario {

using Profile = std::shared_ptr<const sim::DeviceProfile>;

struct BundledFile {
  std::vector<std::string> paths;  // every path by which the file was requested; at least one
  std::string text;                // UTF-8, with "\n" for every line break
};

struct Bundle {
  // The scenario file first, then its includes, manifests and profiles. Their paths are only lookup
  // keys and are never opened.
  std::vector<BundledFile> files;
  std::vector<std::string> overrides;  // the --set arguments that its matrix uses
  // The profile of each `model`, keyed by file path or bundled profile name. A model that is absent
  // here is read normally.
  std::map<std::string, Profile> profiles;
  // If not empty, replaces the scenario file's directory for resolving and running commands.
  std::string directory;

  const std::string& path() const { return files.front().paths.front(); }  // as Scenario::file
};

// Keyed by Scenario::file.
using Bundles = std::map<std::string, Bundle>;

}  // namespace quotarig::scenario
