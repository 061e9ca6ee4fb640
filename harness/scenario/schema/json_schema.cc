// Generates the JSON Schema, in draft 7, which Taplo supports. It accepts a superset of what the
// parser accepts: constraints that involve other keys or files are left to the parser.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/cu_mask.h"
#include "harness/scenario/document/field_value.h"
#include "harness/scenario/schema/json_schema.h"
#include "harness/scenario/schema/scenario_keys.h"
#include "harness/support/json/value.h"
#include "harness/support/json/writer.h"

namespace quotarig::scenario {
namespace {

using JsonKind = JsonValue::Kind;

constexpr std::string_view kNumberPattern =
    R"(\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\s*)";

JsonValue ToJsonValue(JsonValue value) { return value; }
JsonValue ToJsonValue(std::string_view text) {
  return {.kind = JsonKind::kString, .text = std::string(text)};
}
JsonValue ToJsonValue(int64_t number) {
  return {.kind = JsonKind::kInteger,
          .text = std::to_string(number),
          .number = static_cast<double>(number)};
}
template <typename Item>
JsonValue ToJsonValue(const std::vector<Item>& items) {
  JsonValue array{.kind = JsonKind::kArray};
  for (const Item& item : items) array.children.push_back(ToJsonValue(item));
  return array;
}

void AddMember(JsonValue& object, std::string_view key, const auto& value) {
  object.children.emplace_back(ToJsonValue(value)).key = key;
}

// Returns the array or object at `key`, which is added if it is absent.
JsonValue& GetOrAddContainer(JsonValue& object, std::string_view key, JsonKind kind) {
  const auto found = std::ranges::find(object.children, key, &JsonValue::key);
  if (found != object.children.end()) return *found;
  return object.children.emplace_back(JsonValue{.kind = kind, .key = std::string(key)});
}

JsonValue MakeObject() { return {.kind = JsonKind::kObject}; }
// The arguments alternate keys and values.
JsonValue MakeObject(std::string_view key, const auto& value, const auto&... rest) {
  JsonValue object = MakeObject(rest...);
  object.children.insert(object.children.begin(), ToJsonValue(value))->key = key;
  return object;
}

JsonValue MakeTypeSchema(const char* type) { return MakeObject("type", type); }
JsonValue MakeRef(std::string_view name) {
  return MakeObject("$ref", fmt::format("#/definitions/{}", name));
}

JsonValue MakePatternSchema(const std::string& pattern) {
  return MakeObject("type", "string", "pattern", pattern);
}

JsonValue MakeArraySchema(const JsonValue& item) {
  return MakeObject("type", "array", "items", item);
}
JsonValue MakeMapSchema(const JsonValue& value) {
  return MakeObject("type", "object", "additionalProperties", value);
}

// Also allows a ${name} placeholder, which may replace any value.
JsonValue MakeAnyOf(std::vector<JsonValue> alternatives) {
  alternatives.push_back(MakeRef("placeholder"));
  return MakeObject("anyOf", alternatives);
}

// JSON Schema patterns have no case-insensitive flag.
std::string MakeCaseInsensitivePattern(const StringViews& words) {
  std::string pattern;
  for (std::string_view word : words) {
    pattern += '|';
    for (char c : ToLower(word)) {
      pattern += c >= 'a' && c <= 'z' ? fmt::format("[{}{}]", c, static_cast<char>(c - 'a' + 'A'))
                                      : std::string(1, c);
    }
  }
  return fmt::format(R"(\s*({})\s*)", pattern.substr(1));
}

// The enum is for completion in editors.
std::vector<JsonValue> MakeKeywordSchemas(const StringViews& words) {
  return {MakeObject("enum", words),
          MakePatternSchema(fmt::format("^{}$", MakeCaseInsensitivePattern(words)))};
}

JsonValue MakeNumericSchema(const char* type, int64_t min, int64_t max) {
  JsonValue schema = MakeObject("type", type, "minimum", min);
  if (max != std::numeric_limits<int64_t>::max()) AddMember(schema, "maximum", max);
  return schema;
}

std::vector<JsonValue> ListAlternatives(const KeySpec& key) {
  const JsonValue table = MakeRef(GetTableSpec(key.table).name);
  std::vector<JsonValue> alternatives;
  switch (key.type) {
    case KeyType::kString:
    case KeyType::kName:
      return {MakeRef("text")};
    case KeyType::kBoolean:
      return {MakeTypeSchema("boolean"), MakeKeywordSchemas({"true", "false"}).back()};
    case KeyType::kInteger:
      return {MakeNumericSchema("integer", key.min, key.max), MakeRef("quoted_number")};
    case KeyType::kNumber:
      return {MakeNumericSchema("number", key.min, key.max), MakeRef("quoted_number")};
    case KeyType::kPercent:  // or a number of CUs, which depends on another key
      return {MakeNumericSchema("integer", 1, CuMask::kCapacity),
              MakePatternSchema(fmt::format(R"(^{}%?\s*$)", kNumberPattern))};
    case KeyType::kSize:
    case KeyType::kMebibytes:
      return {MakeRef("size")};
    case KeyType::kDuration:
      return {MakeRef("duration")};
    case KeyType::kChoice:
      return MakeKeywordSchemas(key.choices);
    case KeyType::kChoiceList:
      return {
          MakeObject("enum", key.choices),
          MakePatternSchema(fmt::format("^{0}(,{0})*$", MakeCaseInsensitivePattern(key.choices)))};
    case KeyType::kFraction:
      alternatives = MakeKeywordSchemas(key.choices);
      alternatives.insert(alternatives.end(),
                          {MakeNumericSchema("number", 0, 1), MakeRef("quoted_number")});
      return alternatives;
    case KeyType::kStatusList:
      return {MakeRef("status"), MakeArraySchema(MakeRef("status"))};
    case KeyType::kMetricValue:
      return {MakeObject("type", StringViews{"number", "string", "boolean"}),
              MakeArraySchema(MakeRef("text"))};
    case KeyType::kIntegerList:
      return {MakeArraySchema(MakeObject(
          "anyOf",
          std::vector{MakeNumericSchema("integer", key.min, key.max), MakeRef("quoted_number")}))};
    case KeyType::kStringList:
      return {MakeArraySchema(MakeRef("text"))};
    case KeyType::kStringMap:
      return {MakeMapSchema(MakeRef("text"))};
    case KeyType::kMatrix:
      return {MakeMapSchema(MakeObject("type", "array", "minItems", 1))};
    case KeyType::kSteps:
      return {MakeRef("steps")};
    case KeyType::kBranches:
      return {MakeArraySchema(MakeRef("steps"))};
    case KeyType::kTable:
      return {table};
    case KeyType::kTables:
      return {MakeArraySchema(MakeAnyOf({table}))};
    case KeyType::kNamedTables:
      return {MakeMapSchema(MakeAnyOf({table}))};
  }
  return alternatives;
}

// A default value that is not a JSON literal is a string without its quotes.
JsonValue ParseDefaultValue(std::string_view text) {
  try {
    return ParseJson(text);
  } catch (const JsonParseError&) {
    return ToJsonValue(text);
  }
}

JsonValue MakeKeySchema(const KeySpec& key) {
  JsonValue schema = MakeObject("description", key.help);
  if (!key.default_value.empty())
    AddMember(schema, "default", ParseDefaultValue(key.default_value));
  schema.children.push_back(MakeAnyOf(ListAlternatives(key)).children.front());
  return schema;
}

// Returns `schema` with the members that describe `table` appended.
JsonValue MakeTableSchema(const TableSpec& table, JsonValue schema = MakeObject()) {
  AddMember(schema, "description", table.help);
  AddMember(schema, "type", "object");
  AddMember(schema, "additionalProperties", JsonValue{.kind = JsonKind::kBool, .text = "false"});
  for (const KeySpec& key : table.keys) {
    // An included file needs no `format`.
    if (key.required && table.id != TableId::kScenario) {
      GetOrAddContainer(schema, "required", JsonKind::kArray)
          .children.push_back(ToJsonValue(key.name));
    }
    AddMember(GetOrAddContainer(schema, "properties", JsonKind::kObject), key.name,
              MakeKeySchema(key));
  }
  if (table.id == TableId::kPod) {
    AddMember(schema, "anyOf",
              std::vector{MakeObject("required", StringViews{"name"}),
                          MakeObject("required", StringViews{"manifest"})});
  }
  if (table.id == TableId::kLimits) {
    AddMember(schema, "patternProperties", MakeObject(kForeignResourcePattern, MakeObject()));
  }
  return schema;
}

JsonValue MakeDefinitions() {
  StringViews size_units = ListSizeUnits();
  size_units.emplace_back("k");  // for MiB
  std::vector<JsonValue> kinds;
  for (const TableSpec& step : GetStepSpecs()) kinds.push_back(MakeRef(step.name));

  const std::vector<JsonValue> sizes = {
      MakeNumericSchema("integer", 0, std::numeric_limits<int64_t>::max()),
      MakePatternSchema(
          fmt::format("^{}{}$", kNumberPattern, MakeCaseInsensitivePattern(size_units)))};
  const std::vector<JsonValue> durations = {
      MakeObject("const", 0), MakePatternSchema(R"(^\s*[+-]?[0.]+([eE][+-]?[0-9]+)?\s*$)"),
      MakePatternSchema(
          fmt::format("^({}{})+$", kNumberPattern, MakeCaseInsensitivePattern(ListTimeUnits())))};

  JsonValue definitions = MakeObject();
  AddMember(definitions, "placeholder", MakePatternSchema(R"(\$\{)"));
  AddMember(definitions, "text", MakeObject("type", StringViews{"string", "integer", "boolean"}));
  AddMember(definitions, "quoted_number", MakePatternSchema(fmt::format("^{}$", kNumberPattern)));
  AddMember(definitions, "size", MakeObject("anyOf", sizes));
  AddMember(definitions, "duration", MakeObject("anyOf", durations));
  AddMember(definitions, "status",
            MakeAnyOf(MakeKeywordSchemas(GetTableSpec(TableId::kCall).Find("expect")->choices)));
  AddMember(definitions, "steps", MakeAnyOf({MakeArraySchema(MakeAnyOf(kinds))}));
  for (const TableSpec& table : GetTableSpecs()) {
    if (table.id == TableId::kScenario || table.id >= TableId::kKnownFailures) continue;
    AddMember(definitions, table.name, MakeTableSchema(table));
  }
  return definitions;
}

// Puts each key on a line of its own, so that the committed copy is short and its diffs are clear.
void WriteSchema(const JsonValue& schema, JsonWriter& json) {
  if (!schema.is_object() || schema.FindMember("anyOf") != nullptr)
    return json.WriteRaw(FormatJson(schema));
  json.WriteObject([&] {
    for (const JsonValue& member : schema.children) WriteSchema(member, json.WriteKey(member.key));
  });
}

}  // namespace

std::string GenerateJsonSchema() {
  JsonValue schema =
      MakeTableSchema(GetTableSpec(TableId::kScenario),
                      MakeObject("$schema", "http://json-schema.org/draft-07/schema#", "title",
                                 "quotarig scenario"));
  AddMember(schema, "dependencies", MakeObject("pod", StringViews{"format"}));
  AddMember(schema, "definitions", MakeDefinitions());
  JsonWriter json({.indent = 2});
  WriteSchema(schema, json);
  return json.TakeText() + "\n";
}

}  // namespace quotarig::scenario
