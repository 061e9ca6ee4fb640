// Helpers for the files that define KeySpecs. Tables must be added in the order of TableId.
#pragma once

#include <fmt/core.h>

#include <limits>
#include <type_traits>
#include <vector>

#include "harness/scenario/model/known_failure.h"
#include "harness/scenario/model/scenario.h"
#include "harness/scenario/schema/scenario_keys.h"

namespace quotarig::scenario {

using enum KeyType;

inline constexpr int64_t kMaxWorkgroups = std::numeric_limits<uint32_t>::max();
inline constexpr int64_t kMaxInt = std::numeric_limits<int>::max();

// Builds a KeySpec with chained calls.
struct KeyBuilder : KeySpec {
  KeyBuilder(std::string_view key, KeyType kind, std::string_view text)
      : KeySpec{key, kind, text} {}

  KeyBuilder& Required() {
    required = true;
    return *this;
  }
  KeyBuilder& Default(std::string_view text) {
    default_value = text;
    return *this;
  }
  // Takes the default from a field of the scenario model. REQUIRES: for an enum, Choices() was
  // called with the names of its values, in order.
  template <typename Type>
  KeyBuilder& DefaultFrom(const Type& field) {
    if constexpr (std::is_enum_v<Type>) {
      return Default(choices.at(static_cast<size_t>(field)));
    } else {
      return Default(fmt::format("{}", field));
    }
  }
  KeyBuilder& Range(int64_t min_value, int64_t max_value) {
    min = min_value;
    max = max_value;
    return *this;
  }
  KeyBuilder& Positive() { return Range(1, max); }
  KeyBuilder& Choices(StringViews values) {
    choices = std::move(values);
    return *this;
  }
  KeyBuilder& ChildTable(TableId id) {
    table = id;
    return *this;
  }
};

KeyBuilder MakeReplicasKey(int64_t min_value);
KeyBuilder MakeCommandKey();
KeyBuilder MakeProcessNameKey();

void AddNodeSpecs(std::vector<TableSpec>& tables);
void AddKernelSpecs(std::vector<TableSpec>& tables);
void AddEventSpec(std::vector<TableSpec>& tables);
void AddStepSpecs(std::vector<TableSpec>& tables);

}  // namespace quotarig::scenario
