#include "harness/results/report/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/support/text/unicode.h"

namespace quotarig::report {

Color GetStatusColor(results::Status status) {
  if (status == results::Status::kPassed) return Color::kGreen;
  return IsFailure(status) ? Color::kRed : Color::kYellow;
}

std::string Colorize(std::string_view text, Color color, bool use_color) {
  if (!use_color || color == Color::kDefault || text.empty()) return EscapeForDisplay(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(color), EscapeForDisplay(text));
}

std::string FormatTable(const std::vector<Row>& rows, bool use_color) {
  constexpr size_t kGap = 2;
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], GetDisplayWidth(EscapeForDisplay(row[i].text)));
    }
  }
  std::string out;
  for (const Row& row : rows) {
    size_t padding = kGap;  // deferred, to avoid trailing spaces
    for (size_t i = 0; i < row.size(); ++i) {
      if (!row[i].text.empty()) {
        out.append(padding, ' ').append(Colorize(row[i].text, row[i].color, use_color));
        padding = 0;
      }
      if (i + 1 < row.size())
        padding += widths[i] - GetDisplayWidth(EscapeForDisplay(row[i].text)) + kGap;
    }
    out += '\n';
  }
  return out;
}

}  // namespace quotarig::report
