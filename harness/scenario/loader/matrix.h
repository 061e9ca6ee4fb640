// Expands [matrix], applies --set, and substitutes ${name} placeholders.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/scenario/document/document_node.h"
#include "harness/scenario/model/expectation.h"

namespace quotarig::scenario {

// One `--set name=value` argument.
struct MatrixOverride {
  Origin origin;
  std::string name;
  std::string value;
  bool used = false;
};
std::vector<MatrixOverride> ParseOverrides(const std::vector<std::string>& arguments);

// One value of an axis.
struct AxisValue {
  DocumentNode value;    // its key is the axis's name
  std::string label;     // for the cell's name: "limit=25"
  std::string selector;  // the value that selects it in --set
};

// One value from each axis. Must not outlive its Matrix.
class MatrixCell {
 public:
  explicit MatrixCell(std::vector<const AxisValue*> axis_values)
      : axis_values_(std::move(axis_values)) {}

  std::string FormatSuffix() const;  // "[a=1,b=2]"
  std::vector<std::pair<std::string, Value>> GetParams() const;
  // Returns a copy of `root` without its matrix and with each ${name} replaced.
  DocumentNode Substitute(const DocumentNode& root, ExpansionLimit& expansion_limit) const;

 private:
  DocumentNode CopyWithSubstitution(const DocumentNode& item,
                                    ExpansionLimit& expansion_limit) const;
  const DocumentNode& Lookup(std::string_view name, const Origin& origin) const;
  std::string ExpandPlaceholders(const DocumentNode& item, ExpansionLimit& expansion_limit) const;

  std::vector<const AxisValue*> axis_values_;
};

class Matrix {
 public:
  // Sets `used` in each of `overrides` that applies to an axis. Throws InputError.
  Matrix(const DocumentNode& table, std::vector<MatrixOverride>& overrides);

  int64_t size() const { return size_; }
  MatrixCell operator[](int64_t index) const;  // the last axis varies fastest

 private:
  std::vector<std::vector<AxisValue>> axes_;
  int64_t size_ = 1;
};

}  // namespace quotarig::scenario
