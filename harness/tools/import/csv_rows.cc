#include "harness/tools/import/csv_rows.h"

#include <algorithm>

#include "harness/support/text/strings.h"

namespace quotarig::import {
namespace {

// Returns true if the line was terminated by a newline rather than by end of input.
bool ReadUntilNewline(Input& input, std::string& line) {
  line.clear();
  for (std::string_view buffer; !(buffer = input.PeekBuffer()).empty();) {
    const size_t length =
        std::ranges::find_if(buffer, [](char c) { return c == '\n' || c == '\r'; }) -
        buffer.begin();
    line += buffer.substr(0, length);
    input.Skip(length);
    if (line.size() > kMaxTextLength) input.RejectLine("the line is too long: the limit is 1 MiB");
    if (length == buffer.size()) continue;
    if (input.ReadByte() == '\r' && input.Peek() == '\n') input.Skip(1);
    return true;
  }
  return false;
}

}  // namespace

bool ReadLine(Input& input, std::string& line) {
  return ReadUntilNewline(input, line) || !line.empty();
}

bool CsvRow::Read(Input& input, char separator) {
  bool has_newline = ReadUntilNewline(input, line_);
  if (!has_newline && line_.empty()) return false;
  for (bool is_complete = Split(line_, separator); !is_complete;
       is_complete = Append(line_, separator)) {
    if (!has_newline) input.RejectLine("the file ends inside quotes, so it is truncated");
    if (text_.size() > kMaxTextLength) input.RejectLine("a quote before this line is never closed");
    text_ += '\n';
    has_newline = ReadUntilNewline(input, line_);
  }
  is_unterminated_ = !has_newline && !line_.ends_with('"');
  return true;
}

bool CsvRow::Split(std::string_view line, char separator) {
  text_.clear();
  field_ends_.clear();
  in_quotes_ = false;
  return Append(line, separator);
}

bool CsvRow::Append(std::string_view line, char separator) {
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '"' && in_quotes_) {
      in_quotes_ = i + 1 < line.size() && line[i + 1] == '"';
      if (in_quotes_) text_ += line[++i];
    } else if (c == '"' &&
               text_.find_first_not_of(' ', field_ends_.empty() ? 0 : field_ends_.back()) ==
                   std::string::npos) {
      in_quotes_ = true;
    } else if (c == separator && !in_quotes_) {
      field_ends_.push_back(text_.size());
    } else {
      text_ += c;
    }
  }
  if (!in_quotes_) field_ends_.push_back(text_.size());
  return !in_quotes_;
}

std::string_view CsvRow::operator[](size_t field) const {
  const size_t start = field == 0 ? 0 : field_ends_[field - 1];
  const std::string_view cell = std::string_view{text_}.substr(start, field_ends_[field] - start);
  const auto is_graphic = [](char c) { return c > ' ' && c <= '~'; };
  const bool is_trimmed = cell.empty() || (is_graphic(cell.front()) && is_graphic(cell.back()));
  return is_trimmed ? cell : Trim(cell);  // Trim would dominate the parse time
}

}  // namespace quotarig::import
