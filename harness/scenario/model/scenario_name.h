#pragma once

#include <string_view>

namespace quotarig::scenario {

// Returns the scenario name `name` without the directory prefix that distinguishes it from other
// scenarios whose `file` has the same stem.
inline std::string_view StripDirectoryPrefix(std::string_view name, std::string_view file) {
  std::string_view stem = file.substr(file.rfind('/') + 1);
  stem = stem.substr(0, stem.rfind('.'));
  // Matrix parameter values may contain slashes too.
  for (std::string_view rest = name;; rest.remove_prefix(rest.find('/') + 1)) {
    if (rest == stem || (rest.starts_with(stem) && rest[stem.size()] == '[')) return rest;
    if (rest.find('/') == std::string_view::npos) return name;
  }
}

}  // namespace quotarig::scenario
