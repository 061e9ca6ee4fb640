#pragma once

#include <map>
#include <string>

namespace quotarig::backend {

// A libamdhip64, given with `--hip`, that replaces the fake HIP.
struct ExternalHip {
  // Throws std::runtime_error. REQUIRES: `library` is an absolute path with no symbolic link.
  static ExternalHip FromLibrary(const std::string& library);

  std::string library;
  // File name to path of each library that it needs from its own directory, except HSA.
  std::map<std::string, std::string> dependencies;
};

}  // namespace quotarig::backend
