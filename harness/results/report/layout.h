// Colours and tables for the terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "harness/results/evaluation/result.h"

namespace quotarig::report {

// The values are ANSI SGR codes.
enum class Color : uint8_t {
  kDefault = 0,
  kBold = 1,
  kDim = 2,
  kRed = 31,
  kGreen = 32,
  kYellow = 33
};

Color GetStatusColor(results::Status status);

// Applies EscapeForDisplay() to `text`, and then `color` if `use_color` is set.
std::string Colorize(std::string_view text, Color color, bool use_color);

struct Cell {
  std::string text;
  Color color = Color::kDefault;
};
using Row = std::vector<Cell>;

// Returns indented lines with aligned columns. The last cell of a row may overflow its column.
std::string FormatTable(const std::vector<Row>& rows, bool use_color);

}  // namespace quotarig::report
