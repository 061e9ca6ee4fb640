#include "harness/scenario/loader/matrix.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "harness/scenario/document/field_value.h"
#include "harness/scenario/model/limits.h"
#include "harness/support/text/unicode.h"

namespace quotarig::scenario {
namespace {

using Axis = std::vector<AxisValue>;

constexpr size_t kNotFound = std::string_view::npos;

bool IsPrintableScalar(const DocumentNode& item) {
  return item.is_scalar() && IsPrintable(item.text);
}

// Writes each byte of a control character as \xNN. Records and known-failures files store cell
// labels, so this form must not change.
std::string EscapeLabelKey(std::string_view key) {
  std::string escaped;
  while (!key.empty()) {
    const std::string_view character = key.substr(0, DecodeFirstCodePoint(key).size);
    if (IsPrintable(character)) {
      escaped += character;
    } else {
      for (const unsigned char byte : character) escaped += fmt::format("\\x{:02x}", byte);
    }
    key.remove_prefix(character.size());
  }
  return escaped;
}

// Labels a scalar by its text, a table by its `name` or else its fields, and anything else by its
// 1-based position.
AxisValue MakeAxisValue(DocumentNode value, const std::string& axis, size_t index) {
  const DocumentNode* name = value.is_table() ? value.Find("name") : &value;
  const bool named = name != nullptr && IsPrintableScalar(*name);
  AxisValue axis_value{.selector = named ? name->text : std::to_string(index + 1)};
  axis_value.label = fmt::format("{}={}", axis, axis_value.selector);
  if (!named && value.is_table() && !value.children.empty() &&
      std::ranges::all_of(value.children, IsPrintableScalar)) {
    std::vector<std::string> fields;
    for (const DocumentNode& field : value.children) {
      fields.push_back(fmt::format("{}.{}={}", axis, EscapeLabelKey(field.key), field.text));
    }
    axis_value.label = Join({fields.begin(), fields.end()}, ",");
  }
  axis_value.value = std::move(value);
  axis_value.value.key = axis;
  return axis_value;
}

Axis ReadAxis(const DocumentNode& list) {
  CheckName(list.key, list.origin);
  if (list.key.find_first_of(".=,{}") != kNotFound) {
    ThrowInputError(list.origin, fmt::format("the matrix name {} cannot contain any of . = , {{ }}",
                                             Quote(list.key)));
  }
  const FieldValue value(list, list.key);
  if (list.children.size() > kMaxCells) {
    value.Reject(
        fmt::format("has too many values: the limit is {} cells", FormatWithCommas(kMaxCells)));
  }
  Axis axis;
  for (const FieldValue& element : value.AsList()) {
    if (element.item().kind == DocumentNode::Kind::kDate)
      element.RejectExpecting("text, a number, a list or a table");
    axis.push_back(MakeAxisValue(element.item(), list.key, axis.size()));
  }
  if (axis.empty()) value.Reject("needs at least one value");
  return axis;
}

std::optional<double> ParseFiniteDouble(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

// Keeps only the values of `axis` that `matrix_override` selects. An unlisted scalar replaces all
// values.
void ApplyOverride(const MatrixOverride& matrix_override, Axis& axis) {
  const DocumentNode first = axis[0].value;
  const bool targets_axis = matrix_override.name == first.key;
  Axis selected;
  StringViews known;
  for (const AxisValue& axis_value : axis) {
    const DocumentNode* field =
        targets_axis ? nullptr
                     : axis_value.value.Find(matrix_override.name.substr(first.key.size() + 1));
    if (!targets_axis && (field == nullptr || !field->is_scalar())) continue;
    known.emplace_back(targets_axis ? axis_value.selector : field->text);
    if (known.back() == matrix_override.value) selected.push_back(axis_value);
  }
  if (selected.empty() && targets_axis && first.is_scalar()) {
    const DocumentNode::Kind kind =
        matrix_override.value == "true" || matrix_override.value == "false"
            ? DocumentNode::Kind::kBoolean
        : ParseFiniteDouble(matrix_override.value) ? DocumentNode::Kind::kNormalizedNumber
                                                   : DocumentNode::Kind::kString;
    selected.push_back(
        MakeAxisValue({matrix_override.origin, kind, "", matrix_override.value}, first.key, 0));
  }
  if (selected.empty()) {
    ThrowInputError(first.origin,
                    fmt::format("{} matches no value of {}{}", matrix_override.origin.source->name,
                                Quote(first.key), FormatSuggestion(matrix_override.value, known)));
  }
  axis = std::move(selected);
}

Value ToParamValue(const DocumentNode& scalar) {
  if (scalar.kind == DocumentNode::Kind::kBoolean) return scalar.text == "true";
  const std::optional<double> number = ParseFiniteDouble(scalar.text);
  if (scalar.kind != DocumentNode::Kind::kString && number) return *number;
  return scalar.text;
}

}  // namespace

std::vector<MatrixOverride> ParseOverrides(const std::vector<std::string>& arguments) {
  std::vector<MatrixOverride> overrides;
  for (const std::string& word : arguments) {
    const Origin origin = Origin::FromName("--set " + word);
    const size_t equals = word.find('=');
    if (equals == 0 || equals == kNotFound) ThrowInputError(origin, "expected name=value");
    if (!IsPrintable(word))
      ThrowInputError(origin, "the argument must be UTF-8 without control characters");
    const std::string name = word.substr(0, equals);
    if (std::ranges::count(overrides, name, &MatrixOverride::name) != 0) {
      ThrowInputError(origin, fmt::format("{} is already set", Quote(name)));
    }
    overrides.push_back({origin, name, word.substr(equals + 1)});
  }
  return overrides;
}

std::string MatrixCell::FormatSuffix() const {
  StringViews labels;
  for (const AxisValue* axis_value : axis_values_) labels.emplace_back(axis_value->label);
  return fmt::format("[{}]", Join(labels, ","));
}

std::vector<std::pair<std::string, Value>> MatrixCell::GetParams() const {
  std::vector<std::pair<std::string, Value>> params;
  for (const AxisValue* axis_value : axis_values_) {
    const DocumentNode& value = axis_value->value;
    if (value.is_scalar()) {
      params.emplace_back(value.key, ToParamValue(value));
      continue;
    }
    if (axis_value->label.starts_with(value.key + "="))
      params.emplace_back(value.key, axis_value->selector);
    for (const DocumentNode& field : value.children) {
      if (value.is_table() && field.is_scalar() && field.key != "name") {
        params.emplace_back(value.key + "." + field.key, ToParamValue(field));
      }
    }
  }
  return params;
}

const DocumentNode& MatrixCell::Lookup(std::string_view name, const Origin& origin) const {
  const size_t dot = name.find('.');
  StringViews known;
  for (const AxisValue* axis_value : axis_values_) {
    const DocumentNode& value = axis_value->value;
    known.emplace_back(value.key);
    if (value.key != name.substr(0, dot)) continue;
    if (dot == kNotFound) return value;
    const std::string_view field_name = name.substr(dot + 1);
    if (const DocumentNode* field = value.is_table() ? value.Find(field_name) : nullptr)
      return *field;
    StringViews fields;
    for (const DocumentNode& field : value.children) {
      if (value.is_table()) fields.emplace_back(field.key);
    }
    ThrowInputError(origin, fmt::format("this value of {} has no field {}{}", Quote(value.key),
                                        Quote(field_name), FormatSuggestion(field_name, fields)));
  }
  ThrowInputError(origin, fmt::format("the matrix has no {} (write $${{ for a literal ${{){}",
                                      Quote(name.substr(0, dot)),
                                      FormatSuggestion(name.substr(0, dot), known)));
}

std::string MatrixCell::ExpandPlaceholders(const DocumentNode& item,
                                           ExpansionLimit& expansion_limit) const {
  std::string expanded;
  std::string_view rest = item.text;
  for (size_t start = rest.find("${"); start != kNotFound; start = rest.find("${")) {
    if (start > 0 && rest[start - 1] == '$') {
      expanded.append(rest.substr(0, start)).append("{");
      rest.remove_prefix(start + 2);
      continue;
    }
    const size_t end = rest.find('}', start);
    if (end == kNotFound)
      ThrowInputError(item.origin, "a ${ has no closing }; write $${ for a literal ${");
    const std::string_view name = rest.substr(start + 2, end - start - 2);
    const DocumentNode& value = Lookup(name, item.origin);
    if (!value.is_scalar()) {
      ThrowInputError(
          item.origin,
          fmt::format("{} is a list or a table, so it cannot be interpolated into a string",
                      Quote(name)));
    }
    expansion_limit.Charge(item.origin, 1 + ComputeCost(value.text));
    expanded.append(rest.substr(0, start)).append(value.text);
    rest.remove_prefix(end + 1);
  }
  return expanded.append(rest);
}

DocumentNode MatrixCell::CopyWithSubstitution(const DocumentNode& item,
                                              ExpansionLimit& expansion_limit) const {
  expansion_limit.Charge(item.origin, 1 + ComputeCost(item.key) + ComputeCost(item.text));
  if (item.key.find("${") != kNotFound)
    ThrowInputError(item.origin, "${...} works in values, not in keys");
  const std::string_view text = item.text;
  if (text.starts_with("${") && text.find('}') == text.size() - 1) {
    const DocumentNode& value = Lookup(text.substr(2, text.size() - 3), item.origin);
    expansion_limit.Charge(item.origin, ComputeCost(value));
    // A string is accepted wherever a number, boolean or string is expected.
    const DocumentNode::Kind kind = value.is_scalar() ? DocumentNode::Kind::kString : value.kind;
    return {item.origin, kind, item.key, value.text, value.children};
  }
  DocumentNode copy{item.origin, item.kind, item.key, ExpandPlaceholders(item, expansion_limit)};
  copy.children.reserve(item.children.size());
  for (const DocumentNode& child : item.children)
    copy.children.push_back(CopyWithSubstitution(child, expansion_limit));
  return copy;
}

DocumentNode MatrixCell::Substitute(const DocumentNode& root,
                                    ExpansionLimit& expansion_limit) const {
  DocumentNode copy{root.origin};
  for (const AxisValue* axis_value : axis_values_)
    expansion_limit.Charge(axis_value->value.origin, ComputeCost(axis_value->value));
  for (const DocumentNode& child : root.children) {
    if (child.key != "matrix")
      copy.children.push_back(CopyWithSubstitution(child, expansion_limit));
  }
  return copy;
}

Matrix::Matrix(const DocumentNode& table, std::vector<MatrixOverride>& overrides) {
  if (!table.is_table()) FieldValue(table, "matrix").RejectExpecting("a table of lists");
  if (table.children.empty()) ThrowInputError(table.origin, "[matrix] needs at least one list");
  CheckLimit(table.origin, std::ssize(table.children), kMaxAxes, "lists in [matrix]");
  for (const DocumentNode& list : table.children) {
    Axis axis = ReadAxis(list);
    for (MatrixOverride& matrix_override : overrides) {
      if (matrix_override.name != list.key && !matrix_override.name.starts_with(list.key + "."))
        continue;
      matrix_override.used = true;
      ApplyOverride(matrix_override, axis);
    }
    size_ *= std::ssize(axis);
    CheckLimit(list.origin, size_, kMaxCells, "cells in [matrix]");
    axes_.push_back(std::move(axis));
  }
}

MatrixCell Matrix::operator[](int64_t index) const {
  std::vector<const AxisValue*> axis_values(axes_.size());
  for (size_t i = axes_.size(); i-- > 0; index /= std::ssize(axes_[i])) {
    axis_values[i] = &axes_[i][index % std::ssize(axes_[i])];
  }
  return MatrixCell(std::move(axis_values));
}

}  // namespace quotarig::scenario
