#include "harness/support/json/writer.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/support/text/strings.h"
#include "harness/support/text/unicode.h"

namespace quotarig {

JsonWriter& JsonWriter::WriteKey(std::string_view key) {
  WriteString(key);
  text_ += style_.indent > 0 ? ": " : ":";
  is_after_key_ = true;
  return *this;
}

void JsonWriter::WriteRaw(std::string_view json) {
  if (!std::exchange(is_after_key_, false) && depth_ > 0) {
    if (!is_container_empty_) text_ += ',';
    AppendLineBreak();
  }
  is_container_empty_ = false;
  text_ += json;
}

void JsonWriter::WriteDouble(double number) {
  if (style_.omits_zero_fraction && std::trunc(number) == number && std::abs(number) < 0x1p63) {
    return WriteValue(static_cast<int64_t>(number));
  }
  WriteRaw(nlohmann::json(number).dump());
}

void JsonWriter::WriteString(std::string_view text) {
  const bool is_html = style_.escaping == JsonEscaping::kHtml;
  const std::string literal = nlohmann::json(is_html ? EscapeForDisplay(text) : std::string(text))
                                  .dump(-1, ' ', style_.escaping == JsonEscaping::kAscii,
                                        nlohmann::json::error_handler_t::replace);
  // Without "<", the text cannot close the <script> element or open a comment.
  is_html ? WriteRaw(Join(Split(literal, '<'), "\\u003c")) : WriteRaw(literal);
}

void JsonWriter::BeginContainer(char bracket) {
  WriteRaw({&bracket, 1});
  ++depth_;
  is_container_empty_ = true;
}

void JsonWriter::EndContainer(char bracket) {
  --depth_;
  if (!std::exchange(is_container_empty_, false)) AppendLineBreak();
  text_ += bracket;
}

void JsonWriter::AppendLineBreak() {
  if (style_.indent > 0) (text_ += '\n').append(static_cast<size_t>(depth_) * style_.indent, ' ');
}

}  // namespace quotarig
