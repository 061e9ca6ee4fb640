// Converts single values. A value of the wrong type or range throws an InputError that says what
// was expected.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/time.h"
#include "harness/scenario/document/document_node.h"
#include "harness/support/text/strings.h"

namespace quotarig::scenario {

class FieldValue {
 public:
  // `label` names the value in messages. `item` and `label` must outlive this object.
  FieldValue(const DocumentNode& item, std::string_view label) : item_(&item), label_(label) {}

  const DocumentNode& item() const { return *item_; }
  const Origin& origin() const { return item_->origin; }

  // Throws InputError with "<label> <reason>".
  [[noreturn]] void Reject(std::string_view reason) const;
  // Throws InputError with "<label> must be <expected>, not <value>".
  [[noreturn]] void RejectExpecting(std::string_view expected) const;

  const std::string& AsString() const;  // never contains NUL
  const std::string& AsName() const;
  bool AsBool() const;
  // Returns the index of the value in `choices`, ignoring case.
  size_t AsChoiceIndex(const StringViews& choices) const;
  std::vector<FieldValue> AsList() const;

  double AsNumber(int64_t min, int64_t max) const;
  int64_t AsInteger(int64_t min, int64_t max) const;
  double AsPercent(int64_t max) const;  // "%" is optional
  int AsIntegerPercent() const;         // from 1 to 100
  Bytes AsSize() const;
  int AsMebibytes() const;  // a number of MiB, or a size
  Duration AsDuration() const;
  double AsSeconds() const;  // a number of seconds, or a duration

 private:
  const DocumentNode* item_;
  std::string_view label_;
};

// Returns "from MIN to MAX", or "of at least MIN" if `max` is INT64_MAX.
std::string FormatRange(int64_t min, int64_t max);

// Lower-case unit suffixes. The size units include "", which means bytes.
StringViews ListSizeUnits();
StringViews ListTimeUnits();

// Throws InputError if `name` is empty, too long, or contains "/" or a control character.
void CheckName(std::string_view name, const Origin& origin);

}  // namespace quotarig::scenario
