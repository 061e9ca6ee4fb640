// Reads and writes a JSON format from a single list of its fields.
//
// A Format is a struct with these static functions:
// - VisitFields(value, field) for each of its structs, which calls field(name, member) for each
//   member.
// - GetNames(value) for each of its enums, which returns the names of all enumerators, in order.
// - GetKey(item) for each struct whose vectors are stored as objects, which returns a reference to
//   the member that is stored as the key. Maps and vectors of pairs are objects too.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "harness/support/json/value.h"
#include "harness/support/json/writer.h"
#include "harness/support/text/unicode.h"

namespace quotarig {

// Matches `Plain` and `const Plain`, so that one VisitFields() serves the reader and the writer.
template <typename T, typename Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

template <typename T, typename Format>
concept KeyedItem = requires(T item) {
  Format::GetKey(item);
};

template <typename T>
concept KeyValuePair = requires(T item) {
  item.second;
};

// Each invalid UTF-8 byte becomes U+FFFD, and a whole double becomes an integer.
template <typename Format>
struct JsonFieldWriter {
  static JsonWriter MakeWriter(int indent) {
    return JsonWriter({.indent = indent, .omits_zero_fraction = true});
  }
  template <typename T>
  static std::string ToJson(const T& value, int indent = 0) {
    JsonWriter json = MakeWriter(indent);
    Write(value, json);
    return json.TakeText();
  }

  static void Write(Bytes size, JsonWriter& json) { json.WriteValue(size.count()); }
  template <typename T>
  static void Write(const std::optional<T>& value, JsonWriter& json) {
    value ? Write(*value, json) : json.WriteNull();
  }
  template <typename... Alternatives>
  static void Write(const std::variant<Alternatives...>& value, JsonWriter& json) {
    std::visit([&](const auto& alternative) { Write(alternative, json); }, value);
  }
  template <typename T>
  static void Write(const T& value, JsonWriter& json) {
    if constexpr (std::is_arithmetic_v<T>) {
      json.WriteValue(value);
    } else if constexpr (std::is_enum_v<T> || std::same_as<T, std::string>) {
      json.WriteValue(ToText(value));
    } else if constexpr (requires { value.begin(); }) {
      WriteItems(value, json);
    } else {
      json.WriteObject([&] {
        Format::VisitFields(value, [&](const char* name, const auto& member) {
          Write(member, json.WriteKey(name));
        });
      });
    }
  }

 private:
  static std::string ToText(const std::string& text) { return SanitizeUtf8(text); }
  template <typename Enum>
  static std::string_view ToText(Enum value) {
    return Format::GetNames(value)[static_cast<size_t>(value)];
  }

  template <typename Items>
  static void WriteItems(const Items& items, JsonWriter& json) {
    using Item = typename Items::value_type;
    if constexpr (KeyValuePair<Item>) {
      json.WriteObject([&] {
        for (const Item& item : items) Write(item.second, json.WriteKey(ToText(item.first)));
      });
    } else if constexpr (KeyedItem<Item, Format>) {
      json.WriteObject([&] {
        for (const Item& item : items) Write(item, json.WriteKey(ToText(Format::GetKey(item))));
      });
    } else {
      json.WriteArray(items, [&](const Item& item) { Write(item, json); });
    }
  }
};

// An invalid or missing value. Each level prepends its key to `pointer` as the exception
// propagates.
struct JsonFieldError {
  std::string cause;
  std::string pointer;
};

// Throws JsonFieldError. Ignores unknown members, and requires all members that Format lists.
template <typename Format>
struct JsonFieldReader {
  static void Read(const JsonValue& json, Bytes& size) {
    uint64_t count = 0;
    Read(json, count);
    size = Bytes(count);
  }
  static void Read(const JsonValue& json, std::string& text) {
    RequireType(json.is_string(), "a string");
    text = json.text;
  }
  static void Read(const JsonValue& json, bool& flag) {
    RequireType(json.kind == JsonValue::Kind::kBool, "true or false");
    flag = json.text == "true";
  }
  static void Read(const JsonValue& json, double& number) {
    RequireType(json.is_number(), "a number");
    number = json.number;
  }
  // REQUIRES: the alternatives are those that this function names.
  template <typename... Alternatives>
  static void Read(const JsonValue& json, std::variant<Alternatives...>& value) {
    if (json.is_string()) return Read(json, value.template emplace<std::string>());
    if (json.is_array()) return Read(json, value.template emplace<std::vector<std::string>>());
    if (json.kind == JsonValue::Kind::kBool) return Read(json, value.template emplace<bool>());
    // An infinity or a NaN was written as null.
    double& number = value.template emplace<double>(std::nan(""));
    if (!json.is_null()) Read(json, number);
  }
  template <typename T>
  static void Read(const JsonValue& json, std::optional<T>& value) {
    if (!json.is_null()) Read(json, value.emplace());
  }
  template <typename Key, typename T>
  static void Read(const JsonValue& json, std::map<Key, T>& map) {
    RequireType(json.is_object(), "an object");
    for (const JsonValue& member : json.children) {
      Key key{};
      ReadNested(member.key, {.kind = JsonValue::Kind::kString, .text = member.key}, key);
      ReadNested(member.key, member, map[key]);
    }
  }
  template <typename T>
  static void Read(const JsonValue& json, std::vector<T>& list) {
    constexpr bool kIsObject = KeyValuePair<T> || KeyedItem<T, Format>;
    RequireType(kIsObject ? json.is_object() : json.is_array(), kIsObject ? "an object" : "a list");
    for (const JsonValue& child : json.children) {
      T& item = list.emplace_back();
      if constexpr (KeyValuePair<T>) {
        item.first = child.key;
        ReadNested(child.key, child, item.second);
      } else if constexpr (KeyedItem<T, Format>) {
        Format::GetKey(item) = child.key;
        ReadNested(child.key, child, item);
      } else {
        ReadNested(std::to_string(list.size() - 1), child, item);
      }
    }
  }
  template <typename T>
  static void Read(const JsonValue& json, T& value) {
    if constexpr (std::is_integral_v<T>) {
      const char* digits = json.text.data();
      RequireType(json.kind == JsonValue::Kind::kInteger &&
                      std::from_chars(digits, digits + json.text.size(), value).ec == std::errc(),
                  "a whole number in range");
    } else if constexpr (std::is_enum_v<T>) {
      RequireType(json.is_string(), "a string");
      const auto& names = Format::GetNames(value);
      const auto found = std::ranges::find(names, json.text);
      if (found == names.end()) throw JsonFieldError{"has the unknown name " + json.text};
      value = static_cast<T>(found - names.begin());
    } else {
      Format::VisitFields(
          value, [&json](const char* name, auto& member) { ReadField(json, name, member); });
    }
  }

  template <typename T>
  static void ReadField(const JsonValue& object, const char* name, T& value) {
    RequireType(object.is_object(), "an object");
    const JsonValue* member = object.FindMember(name);
    if (member == nullptr) throw JsonFieldError{"is missing", std::string("/") + name};
    ReadNested(name, *member, value);
  }

 private:
  template <typename T>
  static void ReadNested(std::string_view name, const JsonValue& json, T& value) {
    try {
      Read(json, value);
    } catch (JsonFieldError& error) {
      error.pointer.insert(0, name).insert(0, "/");
      throw;
    }
  }

  static void RequireType(bool matches, const char* type_name) {
    if (!matches) throw JsonFieldError{std::string("is not ") + type_name};
  }
};

}  // namespace quotarig
