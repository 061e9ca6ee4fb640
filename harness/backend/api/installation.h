#pragma once

#include <string>

namespace quotarig::backend {

// Absolute paths of quotarig's helper programs and libraries.
struct Installation {
  // Resolves the paths relative to /proc/self/exe. Throws std::runtime_error if a file is missing.
  static Installation Locate();

  std::string init;
  std::string workload;
  std::string survey;
  std::string interposer;
  std::string preload;  // for /etc/ld.so.preload
  std::string fakes_dir;
};

}  // namespace quotarig::backend
