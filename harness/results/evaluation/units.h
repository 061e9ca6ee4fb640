// Formats values with units: "16 GiB", "2.5 ms", "19.7%".
#pragma once

#include <cstdint>
#include <string>

#include "base/time.h"
#include "harness/scenario/model/expectation.h"

namespace quotarig::results {

enum class Precision : uint8_t {
  kBrief,  // four digits, for tables
  kFull,   // enough to tell a value from the bound that it missed
};

std::string Format(const scenario::Value& value, scenario::Unit unit,
                   Precision precision = Precision::kFull);

// Uses Precision::kFull, and quotes text so that an empty string is visible.
std::string FormatQuoted(const scenario::Value& value, scenario::Unit unit);

// Uses scenario syntax: "1.5s", "20ms".
std::string Format(Duration span);
inline std::string Format(Instant time) { return Format(time - kStartTime); }

}  // namespace quotarig::results
