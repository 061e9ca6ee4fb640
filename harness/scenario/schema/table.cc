#include "harness/scenario/schema/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/check.h"

namespace quotarig::scenario {
namespace {

// A key under the wrong header is the most common TOML mistake, so name the tables that accept it.
std::string FormatUnknownKeyHint(std::string_view key, const TableSpec& spec) {
  std::string suggestion = FormatSuggestion(key, ListNames(spec.keys));
  if (suggestion.ends_with('?')) return suggestion;
  StringViews owning_tables;
  for (const TableSpec& table : GetTableSpecs()) {
    if (table.Find(key) != nullptr && table.id < TableId::kKnownFailures)
      owning_tables.push_back(table.title);
  }
  return owning_tables.empty() ? suggestion : "; it belongs in " + Join(owning_tables, " or ");
}

const DocumentNode& GetDefaultValue(const KeySpec& key) {
  static const std::map<const KeySpec*, DocumentNode> kDefaults = [] {
    std::map<const KeySpec*, DocumentNode> defaults;
    const Origin origin = Origin::FromName("default");
    for (const TableSpec& table : GetTableSpecs()) {
      for (const KeySpec& each : table.keys) {
        defaults[&each] = {origin, DocumentNode::Kind::kString, "",
                           std::string(each.default_value)};
      }
    }
    return defaults;
  }();
  QR_CHECK(!key.default_value.empty());
  return kDefaults.at(&key);
}

}  // namespace

Table::Table(const DocumentNode& item, TableId id) : item_(&item), spec_(&GetTableSpec(id)) {
  if (!item.is_table()) FieldValue(item, spec_->title).RejectExpecting("a table");
  for (const DocumentNode& child : item.children) {
    if (spec_->Find(child.key) != nullptr) continue;
    if (id == TableId::kLimits && IsForeignResource(child.key)) continue;
    ThrowInputError(child.origin,
                    fmt::format("unknown key {} in {}{}", Quote(child.key), spec_->title,
                                FormatUnknownKeyHint(child.key, *spec_)));
  }
  for (const KeySpec& key : spec_->keys) {
    if (key.required && key.name != "format" && !Has(key.name)) {
      ThrowInputError(origin(), fmt::format("{} needs the key \"{}\"", spec_->title, key.name));
    }
  }
}

Table Table::FromStep(const DocumentNode& item) {
  if (!item.is_table())
    FieldValue(item, "a step").RejectExpecting(R"(a table such as { sleep = "1s" })");
  const TableSpec* kind = nullptr;
  for (const TableSpec& table : GetStepSpecs()) {
    if (item.Find(table.name) == nullptr) continue;
    if (kind != nullptr) {
      ThrowInputError(item.origin,
                      fmt::format("a step has one action: split \"{}\" and \"{}\" into two steps",
                                  kind->name, table.name));
    }
    kind = &table;
  }
  if (kind != nullptr) return {item, kind->id};

  const StringViews kinds = ListNames(GetStepSpecs());
  for (const DocumentNode& child : item.children) {
    const bool is_known_key = std::ranges::any_of(
        GetStepSpecs(), [&](const TableSpec& table) { return table.Find(child.key) != nullptr; });
    if (is_known_key) continue;
    ThrowInputError(child.origin, fmt::format("unknown step {}{}", Quote(child.key),
                                              FormatSuggestion(child.key, kinds)));
  }
  ThrowInputError(item.origin, "a step needs one of the keys " + Join(kinds, ", "));
}

bool Table::Has(std::string_view key) const {
  QR_CHECK(spec_->Find(key) != nullptr);
  return item_->Find(key) != nullptr;
}

FieldValue Table::operator[](std::string_view key) const {
  QR_CHECK(Has(key));
  return {*item_->Find(key), spec_->Find(key)->name};
}

void Table::CheckMutuallyExclusive(std::string_view key, std::string_view other) const {
  if (Has(key) && Has(other)) {
    (*this)[other].Reject(fmt::format("cannot be combined with {} in {}", key, spec_->title));
  }
}

const KeySpec& Table::GetKeySpec(std::string_view key, std::initializer_list<KeyType> types) const {
  const KeySpec* spec = spec_->Find(key);
  QR_CHECK(spec != nullptr && std::ranges::count(types, spec->type) == 1);
  return *spec;
}

FieldValue Table::GetValueOrDefault(const KeySpec& key) const {
  const DocumentNode* item = item_->Find(key.name);
  return {item != nullptr ? *item : GetDefaultValue(key), key.name};
}

std::string Table::GetString(std::string_view key) const {
  const KeySpec& spec = GetKeySpec(key, {KeyType::kString, KeyType::kName});
  return spec.type == KeyType::kName ? GetValueOrDefault(spec).AsName()
                                     : GetValueOrDefault(spec).AsString();
}

bool Table::GetBool(std::string_view key) const {
  return GetValueOrDefault(GetKeySpec(key, {KeyType::kBoolean})).AsBool();
}

int64_t Table::GetInteger(std::string_view key) const {
  const KeySpec& spec =
      GetKeySpec(key, {KeyType::kInteger, KeyType::kPercent, KeyType::kMebibytes});
  const FieldValue value = GetValueOrDefault(spec);
  if (spec.type == KeyType::kPercent) return value.AsIntegerPercent();
  return spec.type == KeyType::kMebibytes ? value.AsMebibytes()
                                          : value.AsInteger(spec.min, spec.max);
}

double Table::GetNumber(std::string_view key) const {
  const KeySpec& spec = GetKeySpec(key, {KeyType::kNumber, KeyType::kFraction});
  const FieldValue value = GetValueOrDefault(spec);
  if (spec.type == KeyType::kNumber) return value.AsNumber(spec.min, spec.max);
  const bool word = value.item().kind == DocumentNode::Kind::kString &&
                    value.item().text.find_first_of("0123456789") == std::string::npos;
  return word ? static_cast<double>(value.AsChoiceIndex(spec.choices)) : value.AsNumber(0, 1);
}

Bytes Table::GetSize(std::string_view key) const {
  return GetValueOrDefault(GetKeySpec(key, {KeyType::kSize})).AsSize();
}

Duration Table::GetDuration(std::string_view key) const {
  const KeySpec& spec = GetKeySpec(key, {KeyType::kDuration});
  const Duration time = GetValueOrDefault(spec).AsDuration();
  if (time.count() < spec.min) GetValueOrDefault(spec).RejectExpecting("more than zero");
  return time;
}

std::optional<Duration> Table::GetOptionalDuration(std::string_view key) const {
  return Has(key) ? std::optional(GetDuration(key)) : std::nullopt;
}

size_t Table::GetChoiceIndex(std::string_view key) const {
  const KeySpec& spec = GetKeySpec(key, {KeyType::kChoice});
  return GetValueOrDefault(spec).AsChoiceIndex(spec.choices);
}

std::string Table::GetKeywords(std::string_view key) const {
  const KeySpec& spec = GetKeySpec(key, {KeyType::kChoice, KeyType::kChoiceList});
  if (spec.type == KeyType::kChoice) return std::string(spec.choices[GetChoiceIndex(key)]);
  const FieldValue value = GetValueOrDefault(spec);
  StringViews words;
  for (std::string_view part : Split(value.AsString(), ',')) {
    const DocumentNode word{value.origin(), DocumentNode::Kind::kString, "", std::string(part)};
    words.push_back(spec.choices[FieldValue(word, key).AsChoiceIndex(spec.choices)]);
  }
  return Join(words, ",");
}

std::vector<size_t> Table::GetStatusIndices(std::string_view key) const {
  const KeySpec& spec = GetKeySpec(key, {KeyType::kStatusList});
  if (!Has(key)) return {};
  const FieldValue value((*this)[key].item(), "status");
  if (!value.item().is_list()) return {value.AsChoiceIndex(spec.choices)};
  if (value.item().children.empty()) (*this)[key].Reject("needs at least one status");
  std::vector<size_t> indices;
  for (const FieldValue& status : value.AsList())
    indices.push_back(status.AsChoiceIndex(spec.choices));
  return indices;
}

std::vector<std::string> Table::GetStringList(std::string_view key) const {
  GetKeySpec(key, {KeyType::kStringList});
  if (!Has(key)) return {};
  std::vector<std::string> strings;
  for (const FieldValue& value : (*this)[key].AsList()) strings.push_back(value.AsString());
  return strings;
}

StringMap Table::GetStringMap(std::string_view key) const {
  GetKeySpec(key, {KeyType::kStringMap});
  if (!Has(key)) return {};
  const FieldValue value = (*this)[key];
  if (!value.item().is_table()) value.RejectExpecting(R"(a table such as { NAME = "text" })");
  StringMap map;
  for (const DocumentNode& entry : value.item().children) {
    if (entry.key.empty() ||
        entry.key.find_first_of(std::string_view("=\0", 2)) != std::string::npos) {
      ThrowInputError(entry.origin,
                      fmt::format("the name {} in {} cannot be empty or contain \"=\" or NUL",
                                  Quote(entry.key), key));
    }
    map[entry.key] = FieldValue(entry, entry.key).AsString();
  }
  return map;
}

Table Table::GetTable(std::string_view key) const {
  static const DocumentNode kEmpty{Origin::FromName("default")};
  return {Has(key) ? (*this)[key].item() : kEmpty, GetKeySpec(key, {KeyType::kTable}).table};
}

std::vector<Table> Table::GetTables(std::string_view key) const {
  const KeySpec& spec = GetKeySpec(key, {KeyType::kTables, KeyType::kNamedTables});
  if (!Has(key)) return {};
  const FieldValue value = (*this)[key];
  const bool named = spec.type == KeyType::kNamedTables;
  const std::string_view title = GetTableSpec(spec.table).title;
  if (named ? !value.item().is_table() : !value.item().is_list()) {
    value.Reject(fmt::format("must be written as {}", title));
  }
  std::vector<Table> tables;
  for (const DocumentNode& child : value.item().children) {
    if (named) CheckName(child.key, child.origin);
    if (named && !child.is_table()) value.Reject(fmt::format("must be written as {}", title));
    tables.emplace_back(child, spec.table);
  }
  return tables;
}

void CheckFormat(const DocumentNode& root) {
  const DocumentNode* format = root.Find("format");
  if (format == nullptr) {
    ThrowInputError(root.origin,
                    fmt::format("the file must start with \"format = {}\"", kFormatVersion));
  }
  const int64_t version =
      FieldValue(*format, "format").AsInteger(1, std::numeric_limits<int64_t>::max());
  if (version > kFormatVersion) {
    ThrowInputError(format->origin,
                    fmt::format("format {} needs a newer quotarig; this one reads format {}",
                                version, kFormatVersion));
  }
}

}  // namespace quotarig::scenario
