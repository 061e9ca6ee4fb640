// Parses JSON into plain structs, so that callers do not compile the parser's templates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace quotarig {

struct JsonValue {
  enum class Kind : uint8_t { kNull, kBool, kInteger, kDouble, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  std::string key;    // if it is a member of an object
  std::string text;   // of a string; "true" or "false"; or the decimal digits of a kInteger
  double number = 0;  // of a kInteger or kDouble
  std::vector<JsonValue> children;  // of an array or object, in document order

  bool is_null() const { return kind == Kind::kNull; }
  bool is_number() const { return kind == Kind::kInteger || kind == Kind::kDouble; }
  bool is_string() const { return kind == Kind::kString; }
  bool is_array() const { return kind == Kind::kArray; }
  bool is_object() const { return kind == Kind::kObject; }

  // Returns the last member named `name`; null if there is none, or if this is not an object.
  const JsonValue* FindMember(std::string_view name) const;
  // As FindMember(), but returns a JSON null in place of a null pointer.
  const JsonValue& GetMemberOrNull(std::string_view name) const;
};

// Bounds the recursion over a tree, such as that of its destructor.
inline constexpr size_t kMaxJsonDepth = 256;

struct JsonParseError : std::runtime_error {
  JsonParseError(const std::string& cause, size_t error_offset)
      : std::runtime_error(cause), offset(error_offset) {}

  size_t offset;  // of the last byte read; the size of the text if it is truncated
};

// Throws JsonParseError. An array or object at depth kMaxJsonDepth is validated, but is returned
// without its children.
JsonValue ParseJson(std::string_view text);

// Returns `value` on one line without whitespace.
std::string FormatJson(const JsonValue& value);

}  // namespace quotarig
