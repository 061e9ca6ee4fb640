#include "harness/scenario/document/field_value.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <span>

#include "harness/scenario/model/limits.h"
#include "harness/support/text/unicode.h"

namespace quotarig::scenario {
namespace {

// Holds every 64-bit integer exactly.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);

constexpr Real kMebibyte = 1 << 20;

struct UnitSuffix {
  std::string_view name;  // in lower case
  Real factor;
};

constexpr UnitSuffix kSizeUnits[] = {
    {"", 1},          {"b", 1},        {"kb", 1e3L},     {"mb", 1e6L},     {"gb", 1e9L},
    {"tb", 1e12L},    {"pb", 1e15L},   {"ki", 0x1p10L},  {"kib", 0x1p10L}, {"mi", 0x1p20L},
    {"mib", 0x1p20L}, {"gi", 0x1p30L}, {"gib", 0x1p30L}, {"ti", 0x1p40L},  {"tib", 0x1p40L},
    {"pi", 0x1p50L},  {"pib", 0x1p50L}};

// The micro sign and the Greek letter mu look identical, and keyboards produce either.
constexpr UnitSuffix kTimeUnits[] = {
    {"ns", 1},   {"us", 1e3L},  {"\u00b5s", 1e3L}, {"\u03bcs", 1e3L}, {"ms", 1e6L},
    {"s", 1e9L}, {"sec", 1e9L}, {"m", 6e10L},      {"min", 6e10L},    {"h", 3.6e12L}};

const UnitSuffix* FindUnit(std::span<const UnitSuffix> units, std::string_view name) {
  for (const UnitSuffix& unit : units) {
    if (unit.name == name) return &unit;
  }
  return nullptr;
}

struct Quantity {
  Real number = 0;
  std::string unit;  // in lower case
};

// Removes from the front of `text` a finite decimal number and its unit, which extends to the next
// digit.
std::optional<Quantity> ConsumeQuantity(std::string_view& text) {
  constexpr size_t kMaxLength = 100;
  if (text.size() > kMaxLength) return std::nullopt;
  if (text.starts_with('+')) text.remove_prefix(1);
  Quantity quantity;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), quantity.number);
  if (error != std::errc() || !std::isfinite(quantity.number)) return std::nullopt;
  text.remove_prefix(end - text.begin());
  const std::string_view unit = text.substr(0, text.find_first_of("0123456789"));
  text.remove_prefix(unit.size());
  quantity.unit = ToLower(Trim(unit));
  return quantity;
}

std::optional<Quantity> ParseQuantity(const DocumentNode& item) {
  std::string_view text = Trim(item.text);
  std::optional<Quantity> quantity = ConsumeQuantity(text);
  return text.empty() ? quantity : std::nullopt;
}

// Returns the number if it is in [min, max] and has no unit other than `unit`.
std::optional<Real> ParseNumber(const DocumentNode& item, Real min, Real max,
                                std::string_view unit = "") {
  const std::optional<Quantity> quantity = ParseQuantity(item);
  if (!quantity || (!quantity->unit.empty() && quantity->unit != unit)) return std::nullopt;
  if (quantity->number < min || quantity->number > max) return std::nullopt;
  return quantity->number;
}

bool IsIntegral(Real number) { return number == std::floor(number); }

std::string DescribeValue(const DocumentNode& item) {
  switch (item.kind) {
    case DocumentNode::Kind::kString:
      return Quote(item.text);
    case DocumentNode::Kind::kDate:
      return "a date or a time of day";
    case DocumentNode::Kind::kList:
      return "a list";
    case DocumentNode::Kind::kTable:
      return "a table";
    default:
      return item.text;
  }
}

}  // namespace

void FieldValue::Reject(std::string_view reason) const {
  ThrowInputError(origin(), fmt::format("{} {}", label_, reason));
}

void FieldValue::RejectExpecting(std::string_view expected) const {
  const bool placeholder = item_->text.starts_with("${");
  Reject(fmt::format("must be {}, not {}{}", expected, DescribeValue(*item_),
                     placeholder ? "; ${...} is substituted only in a file with a [matrix]" : ""));
}

const std::string& FieldValue::AsString() const {
  if (item_->kind == DocumentNode::Kind::kNormalizedNumber)
    Reject("must be a string: put quotes around the number");
  if (!item_->is_scalar()) RejectExpecting("text");
  if (item_->text.find('\0') != std::string::npos) Reject("cannot contain a NUL character");
  return item_->text;
}

const std::string& FieldValue::AsName() const {
  CheckName(AsString(), origin());
  return item_->text;
}

bool FieldValue::AsBool() const {
  const std::string word = ToLower(Trim(item_->text));
  if (word != "true" && word != "false") RejectExpecting("true or false");
  return word == "true";
}

size_t FieldValue::AsChoiceIndex(const StringViews& choices) const {
  const std::string word = ToLower(Trim(AsString()));
  for (size_t i = 0; i < choices.size(); ++i) {
    if (ToLower(choices[i]) == word) return i;
  }
  ThrowInputError(origin(), fmt::format("unknown {} {}{}", label_, Quote(AsString()),
                                        FormatSuggestion(word, choices)));
}

std::vector<FieldValue> FieldValue::AsList() const {
  if (!item_->is_list()) RejectExpecting("a list in [brackets]");
  std::vector<FieldValue> values;
  values.reserve(item_->children.size());
  for (const DocumentNode& element : item_->children) values.emplace_back(element, label_);
  return values;
}

double FieldValue::AsNumber(int64_t min, int64_t max) const {
  const std::optional<Real> number = ParseNumber(*item_, min, max);
  if (!number) RejectExpecting("a number " + FormatRange(min, max));
  return static_cast<double>(*number);
}

int64_t FieldValue::AsInteger(int64_t min, int64_t max) const {
  const std::optional<Real> number = ParseNumber(*item_, min, max);
  if (!number || !IsIntegral(*number)) RejectExpecting("a whole number " + FormatRange(min, max));
  return static_cast<int64_t>(*number);
}

double FieldValue::AsPercent(int64_t max) const {
  const std::optional<Real> number = ParseNumber(*item_, 0, max, "%");
  if (!number) RejectExpecting("a percentage " + FormatRange(0, max));
  return static_cast<double>(*number);
}

int FieldValue::AsIntegerPercent() const {
  const std::optional<Real> number = ParseNumber(*item_, 1, 100, "%");
  if (!number || !IsIntegral(*number)) RejectExpecting("a whole percentage from 1 to 100");
  return static_cast<int>(*number);
}

Bytes FieldValue::AsSize() const {
  const std::optional<Quantity> quantity = ParseQuantity(*item_);
  const UnitSuffix* unit = quantity ? FindUnit(kSizeUnits, quantity->unit) : nullptr;
  // "G" means 10^9 bytes to Kubernetes, but 2^30 to Docker and in HAMi's variables.
  if (quantity && quantity->unit.size() == 1 && FindUnit(kSizeUnits, quantity->unit + "ib")) {
    Reject(fmt::format(R"({0} is ambiguous: write "{1}{2}iB" (powers of 1024) or "{1}{2}B")",
                       Quote(item_->text), static_cast<double>(quantity->number),
                       static_cast<char>(quantity->unit[0] - 'a' + 'A')));
  }
  if (!quantity || unit == nullptr) RejectExpecting(R"(a size such as "512MiB" or "1.5GiB")");
  const Real bytes = quantity->number * unit->factor;
  if (bytes < 0) RejectExpecting("zero or more");
  if (std::round(bytes) >= 0x1p64L) RejectExpecting("below 2^64 bytes");
  if (!IsIntegral(bytes) && (unit->factor == 1 || bytes < 1))
    RejectExpecting("a whole number of bytes");
  return Bytes(static_cast<uint64_t>(std::round(bytes)));
}

int FieldValue::AsMebibytes() const {
  constexpr int kMaxValue = std::numeric_limits<int>::max();
  const std::optional<Quantity> quantity = ParseQuantity(*item_);
  if (!quantity) RejectExpecting(R"(a number of MiB or a size such as "16GiB")");
  if (quantity->unit == "k") {  // how Kubernetes prints a multiple of 1000
    const Real thousands = quantity->number * 1000;
    if (thousands >= 0 && thousands <= kMaxValue) return static_cast<int>(std::round(thousands));
  }
  const Real mib = quantity->unit.empty() ? quantity->number : AsSize().count() / kMebibyte;
  if (mib < 0 || mib > kMaxValue) RejectExpecting(fmt::format("{} MiB", FormatRange(0, kMaxValue)));
  if (!IsIntegral(mib)) {
    Reject(fmt::format(R"({} is not a whole number of MiB: write {}, or a size such as "16GiB")",
                       DescribeValue(*item_), static_cast<int64_t>(std::ceil(mib))));
  }
  return static_cast<int>(mib);
}

Duration FieldValue::AsDuration() const {
  if (ParseNumber(*item_, 0, 0)) return {};
  std::string_view text = Trim(item_->text);
  Real nanoseconds = 0;
  Real last_factor = std::numeric_limits<Real>::max();
  do {
    const std::optional<Quantity> part = ConsumeQuantity(text);
    if (part && std::signbit(part->number)) RejectExpecting("zero or more");
    const UnitSuffix* unit = part ? FindUnit(kTimeUnits, part->unit) : nullptr;
    if (!part || unit == nullptr || unit->factor >= last_factor) {
      RejectExpecting(R"(a duration with its unit, such as "50us", "2ms", "1.5s" or "1m30s")");
    }
    last_factor = unit->factor;
    nanoseconds += part->number * unit->factor;
  } while (!text.empty());
  if (nanoseconds > kMaxHours * 3.6e12L) RejectExpecting(fmt::format("at most \"{}h\"", kMaxHours));
  if (nanoseconds > 0 && nanoseconds < 0.5L) RejectExpecting(R"(zero or at least "1ns")");
  return Duration(std::llround(nanoseconds));
}

double FieldValue::AsSeconds() const {
  const std::optional<Quantity> quantity = ParseQuantity(*item_);
  if (quantity && quantity->unit.empty()) return AsNumber(0, std::numeric_limits<int64_t>::max());
  return quotarig::ToSeconds(AsDuration());
}

std::string FormatRange(int64_t min, int64_t max) {
  if (max == std::numeric_limits<int64_t>::max()) return fmt::format("of at least {}", min);
  return fmt::format("from {} to {}", FormatWithCommas(min), FormatWithCommas(max));
}

StringViews ListSizeUnits() { return ListNames(kSizeUnits); }
StringViews ListTimeUnits() { return ListNames(kTimeUnits); }

void CheckName(std::string_view name, const Origin& origin) {
  if (name.empty()) ThrowInputError(origin, "a name cannot be empty");
  if (name.size() > kMaxNameBytes) {
    ThrowInputError(origin, fmt::format("the name {} is longer than the limit of {} bytes",
                                        Quote(name), kMaxNameBytes));
  }
  if (name.find('/') != std::string_view::npos || !IsPrintable(name)) {
    ThrowInputError(origin, fmt::format("the name {} cannot contain \"/\" or a control character",
                                        Quote(name)));
  }
}

}  // namespace quotarig::scenario
