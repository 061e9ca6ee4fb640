#include "harness/results/evaluation/limit_variables.h"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace quotarig::results {
namespace {

struct Quantity {
  long double number;  // represents every 64-bit integer exactly
  size_t fraction_digit_count;
  std::string unit;  // in lower case
};

// Splits `text` into a decimal number and an optional unit, with optional whitespace around each.
std::optional<Quantity> ParseQuantity(const std::string& text) {
  char digits[64] = {};
  char unit[8] = {};
  char trailing = 0;
  std::sscanf(text.c_str(), " %63[0-9.] %7s %c", digits, unit, &trailing);
  const std::string_view number = digits;
  if (number.empty() || number.starts_with('.') || number.ends_with('.') ||
      std::ranges::count(number, '.') > 1 || trailing != 0) {
    return std::nullopt;
  }
  for (char& letter : unit)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const size_t point = number.find('.');
  return Quantity{std::strtold(digits, nullptr),
                  point == std::string_view::npos ? 0 : number.size() - point - 1, unit};
}

std::optional<Bytes> GetUnitSize(const std::string& unit) {
  if (unit.empty() || unit == "b") return Bytes(1);
  const size_t index = std::string_view("kmgt").find(unit[0]);
  const std::string suffix = unit.substr(1);
  if (index == std::string_view::npos) return std::nullopt;
  if (!suffix.empty() && suffix != "i" && suffix != "b" && suffix != "ib") return std::nullopt;
  return Bytes(uint64_t{1024} << (10 * index));
}

}  // namespace

std::optional<Bytes> ParseMemoryLimit(const std::string& text) {
  const std::optional<Quantity> quantity = ParseQuantity(text);
  const std::optional<Bytes> unit = quantity ? GetUnitSize(quantity->unit) : std::nullopt;
  if (!unit || quantity->fraction_digit_count > (*unit == Bytes(1) ? 0 : 6)) return std::nullopt;
  const long double size = quantity->number * unit->count();
  if (size < 1 || size >= 0x1p64L) return std::nullopt;
  return Bytes(static_cast<uint64_t>(size));
}

std::optional<int> ParseTimeLimit(const std::string& text) {
  const std::optional<Quantity> quantity = ParseQuantity(text);
  if (!quantity || quantity->fraction_digit_count > 0 || quantity->number > 100 ||
      (!quantity->unit.empty() && quantity->unit != "%")) {
    return std::nullopt;
  }
  return static_cast<int>(quantity->number);
}

}  // namespace quotarig::results
