#include "harness/cli/worker_pool/normalize_result.h"

#include <cmath>
#include <type_traits>
#include <variant>

#include "harness/support/serialization/fields.h"
#include "harness/support/text/unicode.h"

namespace quotarig::cli {
namespace {

// A struct, so that the overloads can call each other in any order.
struct Normalizer {
  static void Visit(std::string& text) { text = SanitizeUtf8(text); }
  static void Visit(double& number) { number = std::isfinite(number) ? number + 0.0 : NAN; }
  static void Visit(scenario::Value& value) {
    std::visit([](auto& alternative) { Visit(alternative); }, value);
  }
  template <typename Type>
  static void Visit(std::optional<Type>& value) {
    if (value) Visit(*value);
    if (value && IsNan(*value)) value.reset();
  }
  // Keys are enums or names from a scenario file, which is valid UTF-8.
  template <typename Key, typename Type>
  static void Visit(std::pair<Key, Type>& entry) {
    Visit(entry.second);
  }
  template <typename Type>
  static void Visit(Type& value) {
    if constexpr (requires { value.begin(); }) {
      for (auto& element : value) Visit(element);
    } else if constexpr (serialization::Aggregate<Type>) {
      serialization::VisitFields(value, [](auto&... fields) { (Visit(fields), ...); });
    }
  }

  static bool IsNan(double number) { return std::isnan(number); }
  static bool IsNan(const scenario::Value& value) {
    return std::holds_alternative<double>(value) && IsNan(std::get<double>(value));
  }
  static bool IsNan(const auto& /*value*/) { return false; }
};

}  // namespace

void NormalizeResult(results::Result& result) { Normalizer::Visit(result); }

}  // namespace quotarig::cli
