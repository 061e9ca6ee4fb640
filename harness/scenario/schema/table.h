// Typed access to a TOML table, validated against its TableSpec.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/scenario/document/document_node.h"
#include "harness/scenario/document/field_value.h"
#include "harness/scenario/model/scenario.h"
#include "harness/scenario/schema/scenario_keys.h"

namespace quotarig::scenario {

// Each getter REQUIRES that `key` is specified with the getter's type, and is present or has a
// default. The list and map getters return an empty result for an absent key. All throw InputError
// for an invalid value.
class Table {
 public:
  // Rejects unknown keys and missing required keys. `item` must outlive this object.
  Table(const DocumentNode& item, TableId id);
  // Infers the kind of step from the keys of `item`.
  static Table FromStep(const DocumentNode& item);

  TableId id() const { return spec_->id; }
  const DocumentNode& item() const { return *item_; }
  const Origin& origin() const { return item_->origin; }

  bool Has(std::string_view key) const;
  // Returns the raw value, for messages and for types that have no getter. REQUIRES: Has(key).
  FieldValue operator[](std::string_view key) const;
  // Throws InputError if both `key` and `other` are present.
  void CheckMutuallyExclusive(std::string_view key, std::string_view other) const;

  std::string GetString(std::string_view key) const;  // also for kName
  bool GetBool(std::string_view key) const;
  int64_t GetInteger(std::string_view key) const;  // also for kPercent and kMebibytes
  double GetNumber(std::string_view key) const;    // also for kFraction
  Bytes GetSize(std::string_view key) const;
  Duration GetDuration(std::string_view key) const;
  std::optional<Duration> GetOptionalDuration(std::string_view key) const;
  size_t GetChoiceIndex(std::string_view key) const;    // index into KeySpec::choices
  std::string GetKeywords(std::string_view key) const;  // canonical spelling, comma-separated
  std::vector<size_t> GetStatusIndices(
      std::string_view key) const;  // indices into KeySpec::choices
  std::vector<std::string> GetStringList(std::string_view key) const;
  StringMap GetStringMap(std::string_view key) const;
  Table GetTable(std::string_view key) const;
  // For kNamedTables, each table's name is its item().key.
  std::vector<Table> GetTables(std::string_view key) const;

 private:
  const KeySpec& GetKeySpec(std::string_view key, std::initializer_list<KeyType> types) const;
  FieldValue GetValueOrDefault(const KeySpec& key) const;

  const DocumentNode* item_;
  const TableSpec* spec_;
};

// Rejects a missing or unsupported `format`. Call it before any other check, because a file in a
// newer format may contain unknown keys.
void CheckFormat(const DocumentNode& root);

}  // namespace quotarig::scenario
