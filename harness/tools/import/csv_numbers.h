#pragma once

#include <cstdint>
#include <string_view>

namespace quotarig::import {

struct CsvNumber {
  int64_t value = 0;
  std::string_view error;  // empty on success; follows the cell's text in a message
};

// Parses a non-negative integer, including the forms that a spreadsheet may write:
// 1,048,576, 1.048.576, 256.00, ="12" or 1.048576E+06. Ambiguous or inexact values are errors.
// `separator` is the file's field separator.
CsvNumber ParseCsvNumber(std::string_view cell, char separator);

// Returns true if `number` has more than 15 digits, a spreadsheet's precision, and all further
// digits are zero.
bool MayBeRounded(int64_t number);

}  // namespace quotarig::import
