#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace quotarig::os {

// Returns this process's environment variable `name`, or nullopt if it is unset.
inline std::optional<std::string> GetEnv(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

}  // namespace quotarig::os
