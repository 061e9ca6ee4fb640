// Splits CSV into rows and fields according to RFC 4180, with any separator and line ending.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/tools/import/input.h"

namespace quotarig::import {

// Reads one line, without its line ending. Returns false at end of input.
bool ReadLine(Input& input, std::string& line);

class CsvRow {
 public:
  // Reads one row, which may span lines inside quotes. Returns false at end of input.
  bool Read(Input& input, char separator);
  // Splits `line` into fields. Returns false if it has an unclosed quote.
  bool Split(std::string_view line, char separator);

  size_t size() const { return field_ends_.size(); }
  std::string_view operator[](size_t field) const;  // trimmed of white space

  // True if the input ended directly after an unquoted field, which may therefore be truncated.
  bool is_unterminated() const { return is_unterminated_; }

 private:
  bool Append(std::string_view line, char separator);

  std::string line_;
  std::string text_;  // all fields, concatenated
  std::vector<size_t> field_ends_;
  bool in_quotes_ = false;
  bool is_unterminated_ = false;
};

}  // namespace quotarig::import
