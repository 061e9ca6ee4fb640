#include "harness/tools/import/csv_numbers.h"

#include <algorithm>
#include <charconv>
#include <string>

namespace quotarig::import {
namespace {

constexpr CsvNumber kNotAnInteger = {.error = "is not a non-negative integer"};

size_t CountDigits(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }) - text.begin();
}

CsvNumber ParseDigits(std::string_view digits) {
  if (digits.empty() || CountDigits(digits) != digits.size()) return kNotAnInteger;
  CsvNumber number;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), number.value).ec !=
      std::errc()) {
    number.error = "is too large";
  }
  return number;
}

// Fails unless `mantissa` contains every digit of the integer.
CsvNumber ParseScientific(std::string_view mantissa, std::string_view exponent_text) {
  if (exponent_text.starts_with('+')) exponent_text.remove_prefix(1);
  const CsvNumber exponent = ParseDigits(exponent_text);
  const size_t integer_digit_count = CountDigits(mantissa);
  std::string digits(mantissa);
  if (integer_digit_count < digits.size() &&
      (digits[integer_digit_count] == '.' || digits[integer_digit_count] == ','))
    digits.erase(integer_digit_count, 1);
  if (!exponent.error.empty() || integer_digit_count == 0 || CountDigits(digits) < digits.size())
    return kNotAnInteger;
  const size_t length = integer_digit_count + exponent.value;
  if (length > digits.size()) {
    return {.error =
                "has lost digits in a spreadsheet; import the profiler's own file, or have the "
                "spreadsheet read the column as text"};
  }
  if (digits.find_first_not_of('0', length) != std::string::npos) return kNotAnInteger;
  return ParseDigits(digits.substr(0, length));
}

// Returns the digit group separator at the start of `text`, or an empty view.
std::string_view FindGroupSeparator(std::string_view text) {
  for (const std::string_view group_separator :
       {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019", "\xa0"}) {
    if (text.starts_with(group_separator)) return group_separator;
  }
  return {};
}

bool IsZeroFraction(std::string_view text) {
  return text.size() > 1 && (text[0] == '.' || text[0] == ',') &&
         text.find_first_not_of('0', 1) == std::string_view::npos;
}

CsvNumber ParseGroupedDigits(std::string_view text, char separator) {
  constexpr size_t kGroupSize = 3;
  std::string digits(text.substr(0, CountDigits(text)));
  text.remove_prefix(digits.size());
  const bool may_group = !digits.empty() && digits.size() <= kGroupSize && digits[0] != '0';
  // In a comma-separated file, the decimal separator is the point.
  if (may_group && text.size() == kGroupSize + 1 && IsZeroFraction(text) &&
      (separator != ',' || text[0] != ',')) {
    return {.error =
                "has an ambiguous decimal or thousands separator; save it without separators or "
                "decimals"};
  }
  const std::string_view group_separator =
      may_group ? FindGroupSeparator(text) : std::string_view();
  while (!group_separator.empty() && text.starts_with(group_separator) &&
         CountDigits(text.substr(group_separator.size())) == kGroupSize) {
    digits += text.substr(group_separator.size(), kGroupSize);
    text.remove_prefix(group_separator.size() + kGroupSize);
  }
  return text.empty() || IsZeroFraction(text) ? ParseDigits(digits) : kNotAnInteger;
}

}  // namespace

CsvNumber ParseCsvNumber(std::string_view cell, char separator) {
  if (CountDigits(cell) == cell.size()) return ParseDigits(cell);
  // The two spreadsheet escapes that force a cell to be text.
  if (cell.size() > 3 && cell.starts_with("=\"") && cell.ends_with('"')) {
    return ParseDigits(cell.substr(2, cell.size() - 3));
  }
  if (cell.starts_with('\'')) return ParseDigits(cell.substr(1));
  if (const size_t e = cell.find_first_of("eE"); e != std::string_view::npos) {
    return ParseScientific(cell.substr(0, e), cell.substr(e + 1));
  }
  return ParseGroupedDigits(cell, separator);
}

bool MayBeRounded(int64_t number) {
  constexpr int64_t kSixteenDigits = 1'000'000'000'000'000;
  if (number < kSixteenDigits) return false;
  for (; number >= kSixteenDigits; number /= 10) {
    if (number % 10 != 0) return false;
  }
  return true;
}

}  // namespace quotarig::import
