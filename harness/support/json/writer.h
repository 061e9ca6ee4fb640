// A streaming JSON writer. It builds no tree, so it uses no more memory than its output.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace quotarig {

// In every mode, invalid UTF-8 becomes U+FFFD.
enum class JsonEscaping : uint8_t {
  kMinimal,  // only what JSON requires
  kAscii,    // also every character outside ASCII
  kHtml,     // applies EscapeForDisplay() and escapes "<", for use inside a <script> element
};

struct JsonStyle {
  int indent = 0;  // spaces per level; 0 for one line without whitespace
  JsonEscaping escaping = JsonEscaping::kMinimal;
  bool omits_zero_fraction = false;  // writes the double 1.0 as 1
};

// Inserts commas and whitespace. REQUIRES: WriteKey() precedes each value inside an object.
class JsonWriter {
 public:
  explicit JsonWriter(JsonStyle style = {}) : style_(style) {}

  JsonWriter& WriteKey(std::string_view key);

  // Writes a bool, a number, a string, or an optional or a range of these. An unset optional, an
  // infinity and a NaN become null.
  template <typename T>
  void WriteValue(const T& value) {
    if constexpr (std::same_as<T, bool>) {
      WriteRaw(value ? "true" : "false");
    } else if constexpr (std::integral<T>) {
      WriteRaw(std::to_string(value));
    } else if constexpr (std::floating_point<T>) {
      WriteDouble(value);
    } else if constexpr (std::convertible_to<const T&, std::string_view>) {
      WriteString(value);
    } else {
      WriteArray(value, [this](const auto& item) { this->WriteValue(item); });
    }
  }
  template <typename T>
  void WriteValue(const std::optional<T>& value) {
    value ? WriteValue(*value) : WriteNull();
  }
  void WriteNull() { WriteRaw("null"); }
  // REQUIRES: `json` is one valid JSON value.
  void WriteRaw(std::string_view json);

  template <typename T>
  void WriteMember(std::string_view key, const T& value) {
    WriteKey(key).WriteValue(value);
  }

  template <typename WriteMembers>
  void WriteObject(WriteMembers write_members) {
    BeginContainer('{');
    write_members();
    EndContainer('}');
  }
  // `write_item` may write any number of values for each of `items`.
  template <typename Items, typename WriteItem>
  void WriteArray(const Items& items, WriteItem write_item) {
    BeginContainer('[');
    for (const auto& item : items) write_item(item);
    EndContainer(']');
  }
  // Writes an array with one object for each of `items`.
  template <typename Items, typename WriteMembers>
  void WriteObjects(const Items& items, WriteMembers write_members) {
    WriteArray(items, [&](const auto& item) { WriteObject([&] { write_members(item); }); });
  }

  // Returns the output, which has no trailing newline. The writer must not be used again.
  std::string TakeText() { return std::move(text_); }

 private:
  void WriteDouble(double number);
  void WriteString(std::string_view text);
  void BeginContainer(char bracket);
  void EndContainer(char bracket);
  void AppendLineBreak();

  JsonStyle style_;
  std::string text_;
  int depth_ = 0;
  bool is_container_empty_ = true;
  bool is_after_key_ = false;
};

}  // namespace quotarig
