#include "harness/support/json/value.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "harness/support/json/writer.h"

namespace quotarig {
namespace {

using Kind = JsonValue::Kind;

class JsonTreeBuilder final : public nlohmann::json::json_sax_t {
 public:
  explicit JsonTreeBuilder(JsonValue& root) : root_(root) {}

  bool null() override { return AddScalar(Kind::kNull, ""); }
  bool boolean(bool flag) override { return AddScalar(Kind::kBool, flag ? "true" : "false"); }
  bool number_integer(int64_t number) override {
    return AddScalar(Kind::kInteger, std::to_string(number), static_cast<double>(number));
  }
  bool number_unsigned(uint64_t number) override {
    return AddScalar(Kind::kInteger, std::to_string(number), static_cast<double>(number));
  }
  bool number_float(double number, const std::string& /*literal*/) override {
    return AddScalar(Kind::kDouble, "", number);
  }
  bool string(std::string& text) override { return AddScalar(Kind::kString, text); }
  bool binary(binary_t& /*bytes*/) override { return false; }  // JSON text has no such type

  bool key(std::string& name) override {
    if (depth_ <= kMaxJsonDepth) next_key_ = name;
    return true;
  }
  bool start_object(size_t /*size*/) override { return BeginContainer(Kind::kObject); }
  bool start_array(size_t /*size*/) override { return BeginContainer(Kind::kArray); }
  bool end_object() override { return EndContainer(); }
  bool end_array() override { return EndContainer(); }

  bool parse_error(size_t read_count, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string message = error.what();  // starts with "[json.exception.ID] "
    throw JsonParseError(message.substr(message.find(' ') + 1), read_count - 1);
  }

 private:
  JsonValue& AddValue(Kind kind) {
    JsonValue& value =
        open_containers_.empty() ? root_ : open_containers_.back()->children.emplace_back();
    value.kind = kind;
    value.key.swap(next_key_);
    return value;
  }

  bool AddScalar(Kind kind, std::string text, double number = 0) {
    if (depth_ > kMaxJsonDepth) return true;
    JsonValue& value = AddValue(kind);
    value.text = std::move(text);
    value.number = number;
    return true;
  }

  bool BeginContainer(Kind kind) {
    if (depth_++ <= kMaxJsonDepth) open_containers_.push_back(&AddValue(kind));
    return true;
  }

  bool EndContainer() {
    if (--depth_ > kMaxJsonDepth) return true;
    open_containers_.back()->children.shrink_to_fit();
    open_containers_.pop_back();
    return true;
  }

  JsonValue& root_;
  std::vector<JsonValue*> open_containers_;  // only the last one grows, so the pointers stay valid
  size_t depth_ = 0;  // of the next value; also counts the containers that are not stored
  std::string next_key_;
};

void WriteTree(const JsonValue& value, JsonWriter& json) {
  switch (value.kind) {
    case Kind::kNull:
      return json.WriteNull();
    case Kind::kBool:
    case Kind::kInteger:
      return json.WriteRaw(value.text);
    case Kind::kDouble:
      return json.WriteValue(value.number);
    case Kind::kString:
      return json.WriteValue(value.text);
    case Kind::kArray:
      return json.WriteArray(value.children, [&](const JsonValue& item) { WriteTree(item, json); });
    case Kind::kObject:
      return json.WriteObject([&] {
        for (const JsonValue& member : value.children) WriteTree(member, json.WriteKey(member.key));
      });
  }
}

}  // namespace

const JsonValue* JsonValue::FindMember(std::string_view name) const {
  if (!is_object()) return nullptr;
  const auto found = std::ranges::find(children.rbegin(), children.rend(), name, &JsonValue::key);
  return found == children.rend() ? nullptr : &*found;
}

const JsonValue& JsonValue::GetMemberOrNull(std::string_view name) const {
  static const JsonValue kNullValue;
  const JsonValue* member = FindMember(name);
  return member != nullptr ? *member : kNullValue;
}

JsonValue ParseJson(std::string_view text) {
  JsonValue root;
  JsonTreeBuilder builder(root);
  nlohmann::json::sax_parse(text, &builder);
  return root;
}

std::string FormatJson(const JsonValue& value) {
  JsonWriter json;
  WriteTree(value, json);
  return json.TakeText();
}

}  // namespace quotarig
