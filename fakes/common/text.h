#pragma once

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <vector>

namespace quotarig::fakes {

// Uses getenv, as ROCr does. HIP reads its variables differently: see fakes/hip/core/environment.h.
inline std::optional<std::string_view> GetEnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

// Splits `text` as ROCm splits its environment variables: a trailing empty item is dropped.
inline std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> items;
  while (!text.empty()) {
    items.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(items.back().size() + 1, text.size()));
  }
  return items;
}

}  // namespace quotarig::fakes
