#include "harness/scenario/document/precheck_toml.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "harness/scenario/model/limits.h"
#include "harness/support/text/strings.h"
#include "harness/support/text/unicode.h"

namespace quotarig::scenario {
namespace {

// Scans just enough of TOML's grammar to distinguish structure from strings and comments.
class TomlPrechecker {
 public:
  TomlPrechecker(std::string& text, Origin file)
      : text_(text), rest_(text), position_(std::move(file)) {
    position_.line = 1;
  }

  void Run() {
    while (!rest_.empty()) {
      if (rest_[0] == '"' || rest_[0] == '\'') {
        SkipString();
      } else if (rest_[0] == '#') {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      } else if (rest_.starts_with("\u00a0")) {
        std::fill_n(text_.end() - std::ssize(rest_), 2, ' ');
      } else {
        ScanStructuralCharacter(rest_[0]);
        Advance(1);
      }
    }
  }

 private:
  void Advance(size_t count) {
    const std::string_view consumed = rest_.substr(0, count);
    position_.line += static_cast<int>(std::count(consumed.begin(), consumed.end(), '\n'));
    rest_.remove_prefix(consumed.size());
  }

  void SkipString() {
    const char quote = rest_[0];
    const bool multi_line = rest_.starts_with(std::string(3, quote));
    const std::string end(multi_line ? 3 : 1, quote);
    Advance(end.size());
    while (!rest_.empty() && !rest_.starts_with(end) && (multi_line || rest_[0] != '\n')) {
      Advance(quote == '"' && rest_[0] == '\\' ? 2 : 1);
    }
    Advance(multi_line ? rest_.find_first_not_of(quote) : 1);
    at_line_start_ = false;
  }

  void ScanStructuralCharacter(char c) {
    if ((c & 0x80) != 0) {
      ThrowInputError(
          position_,
          fmt::format("{} is only allowed in a string or a comment; use straight quotes and "
                      "plain spaces, and put quotes around such a key or value",
                      Quote(rest_.substr(0, DecodeFirstCodePoint(rest_).size))));
    }
    if (c == '/')
      ThrowInputError(position_,
                      R"(a key or value with "/" needs quotes, as in "amd.com/gpu" = 1)");
    if (c == '[' && depth_ == 0 && at_line_start_) CheckTableHeader();
    if (c == '[' || c == '{') ++depth_;
    if (c == ']' || c == '}') --depth_;
    if (c == '.') ++dot_count_;
    if (c == '=') table_count_ += dot_count_;
    if (c == '=' || c == '[' || (c == ',' && !IsFollowedByKey())) ++value_count_;
    if (c == '=' || c == ',' || c == '\n') dot_count_ = 0;
    if (c != ' ' && c != '\t') at_line_start_ = c == '\n';

    CheckLimit(position_, depth_ + dot_count_, kMaxNesting, "levels of nesting");
    CheckLimit(position_, value_count_, kMaxFileValues, "values");
    CheckLimit(position_, table_count_, kMaxFileTables, "table headers and dotted keys");
  }

  // Returns whether the current comma is followed by `key =`, whose value is counted at the `=`.
  bool IsFollowedByKey() const {
    const std::string_view next = rest_.substr(1, kTextBytesPerValue);
    const size_t end = next.find_first_of("=,[]{}\n");
    return end != std::string_view::npos && next[end] == '=';
  }

  // toml++ fails an assertion, instead of reporting an error, if a header does not start with a
  // key.
  void CheckTableHeader() {
    ++table_count_;
    const size_t start = rest_.find_first_not_of(" \t", rest_.starts_with("[[") ? 2 : 1);
    const char c = start == std::string_view::npos ? '\n' : rest_[start];
    const bool starts_with_key = std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                                 (c & 0x80) != 0 ||
                                 std::string_view("_-\"'").find(c) != std::string_view::npos;
    if (!starts_with_key)
      ThrowInputError(position_, "a table header needs a name, as in [cluster] or [[pod]]");
  }

  std::string& text_;
  std::string_view rest_;  // of `text_`
  Origin position_;
  bool at_line_start_ = true;
  int64_t depth_ = 0;
  int64_t dot_count_ = 0;  // in the current key or number
  int64_t value_count_ = 0;
  int64_t table_count_ = 0;
};

}  // namespace

void PrecheckToml(std::string& text, const Origin& file) { TomlPrechecker(text, file).Run(); }

}  // namespace quotarig::scenario
