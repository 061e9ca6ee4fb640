#include "harness/scenario/document/document_node.h"

#include <fmt/core.h>

#include "harness/scenario/model/limits.h"
#include "harness/support/text/input_error.h"
#include "harness/support/text/strings.h"
#include "harness/support/text/unicode.h"

namespace quotarig::scenario {

void ThrowInputError(const Origin& origin, std::string_view cause) {
  std::string message = fmt::format("{}: {}", ToString(origin.location()), cause);
  if (!origin.source->included_from.empty()) {
    message += fmt::format(" (included from {})", origin.source->included_from);
  }
  throw InputError(EscapeForDisplay(message));
}

void CheckLimit(const Origin& origin, int64_t count, int64_t limit, std::string_view item_name) {
  if (count <= limit) return;
  ThrowInputError(origin,
                  fmt::format("too many {}: the limit is {}", item_name, FormatWithCommas(limit)));
}

const DocumentNode* DocumentNode::Find(std::string_view name) const {
  for (const DocumentNode& item : children) {
    if (item.key == name) return &item;
  }
  return nullptr;
}

ExpansionLimit::ExpansionLimit(int64_t cell_count) : cell_count_(cell_count) {}

void ExpansionLimit::Charge(const Origin& origin, int64_t value_count) {
  charged_ += value_count;
  if (charged_ <= kMaxExpandedValues / cell_count_) return;
  const std::string per_cell_note = fmt::format(", or {} for each of its {} cells",
                                                FormatWithCommas(kMaxExpandedValues / cell_count_),
                                                FormatWithCommas(cell_count_));
  ThrowInputError(
      origin,
      fmt::format("too large once replicas, patterns, includes and the matrix are "
                  "expanded: the limit is {} values for a file{}",
                  FormatWithCommas(kMaxExpandedValues), cell_count_ > 1 ? per_cell_note : ""));
}

int64_t ComputeCost(std::string_view text) {
  return static_cast<int64_t>(text.size()) / kTextBytesPerValue;
}

int64_t ComputeCost(const DocumentNode& item) {
  int64_t cost = 1 + ComputeCost(item.key) + ComputeCost(item.text);
  for (const DocumentNode& child : item.children) cost += ComputeCost(child);
  return cost;
}

}  // namespace quotarig::scenario
