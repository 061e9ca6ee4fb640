#include "harness/scenario/loader/kubernetes/fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

namespace quotarig::scenario {
namespace {

std::optional<long double> GetSuffixFactor(std::string_view suffix) {
  if (suffix.empty()) return 1;
  if (suffix == "m") return 1e-3L;
  const bool is_binary = suffix.size() == 2 && suffix[1] == 'i';
  const size_t power = std::string_view(is_binary ? "KMGTPE" : "kMGTPE").find(suffix[0]);
  if (power == std::string_view::npos || (suffix.size() > 1 && !is_binary)) return std::nullopt;
  return std::pow(is_binary ? 1024.0L : 1000.0L, static_cast<long double>(power + 1));
}

}  // namespace

const DocumentNode* FindField(const DocumentNode* root, FieldPath path) {
  for (const std::string_view key : path) {
    if (root == nullptr || !root->is_table()) return nullptr;
    root = root->Find(key);
  }
  return root != nullptr && root->is_scalar() && root->text.empty() ? nullptr : root;
}

std::string_view GetFieldText(const DocumentNode* root, FieldPath path) {
  const DocumentNode* field = FindField(root, path);
  return field != nullptr ? field->text : std::string_view();
}

std::span<const DocumentNode> GetFieldItems(const DocumentNode* root, FieldPath path) {
  const DocumentNode* field = FindField(root, path);
  return field != nullptr ? std::span(field->children) : std::span<const DocumentNode>();
}

const DocumentNode* GetMember(const DocumentNode* map, std::string_view key) {
  if (map == nullptr) return nullptr;
  if (!map->is_table()) {
    FieldValue(*map, map->key.empty() ? std::string_view("an entry") : map->key)
        .RejectExpecting("a mapping of `key: value` lines");
  }
  return FindField(map, {key});
}

const DocumentNode& GetRequiredMember(const DocumentNode& map, std::string_view key,
                                      std::string_view owner) {
  const DocumentNode* item = GetMember(&map, key);
  if (item == nullptr) ThrowInputError(map.origin, fmt::format("{} needs \"{}\"", owner, key));
  return *item;
}

FieldValue ToValue(const DocumentNode& item) { return {item, item.key}; }

std::string GetStringMember(const DocumentNode* map, std::string_view key) {
  const DocumentNode* item = GetMember(map, key);
  return item != nullptr ? ToValue(*item).AsString() : "";
}

std::span<const DocumentNode> GetListMember(const DocumentNode* map, std::string_view key) {
  const DocumentNode* list = GetMember(map, key);
  if (list == nullptr) return {};
  if (!list->is_list()) ToValue(*list).RejectExpecting("a list of `- ` entries");
  return list->children;
}

std::span<const DocumentNode> GetMappingMember(const DocumentNode* map, std::string_view key) {
  const DocumentNode* pairs = GetMember(map, key);
  GetMember(pairs, "");  // rejects a value that is not a mapping
  return pairs != nullptr ? std::span(pairs->children) : std::span<const DocumentNode>();
}

// Kubernetes parses YAML 1.1, which also has yes/no, on/off and y/n as booleans.
bool ParseYamlBool(const DocumentNode* flag) {
  if (flag == nullptr) return false;
  const StringViews words = {"false", "true", "no", "yes", "off", "on", "n", "y"};
  return ToValue(*flag).AsChoiceIndex(words) % 2 == 1;
}

std::string ParseIntegerQuantity(const DocumentNode& item) {
  const FieldValue value = ToValue(item);
  std::string_view text = Trim(value.AsString());
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9') {
    value.Reject("has a leading zero, which YAML can read as octal: remove it");
  }
  long double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const std::optional<long double> factor = GetSuffixFactor({end, text.end()});
  if (error != std::errc() || !factor || !std::isfinite(number)) {
    value.RejectExpecting("a Kubernetes quantity, such as 25, 16384 or 16k");
  }
  const long double amount = number * *factor;
  // A quota can span enough GPUs for "1M", which is how Kubernetes writes 1000000.
  const bool is_byte_size = item.key.starts_with("amd.com/") ? *factor >= 1e6L : *factor > 1e6L;
  if (item.key.ends_with("amd.com/gpumem") && is_byte_size && number > 0) {
    value.Reject(fmt::format("counts MiB, so {} asks for {:.0f} MiB: write {:.0f}", text,
                             static_cast<double>(amount),
                             static_cast<double>(std::ceil(amount / (1 << 20)))));
  }
  constexpr int kMaxValue = std::numeric_limits<int>::max();
  if (amount < 0 || amount > kMaxValue || std::abs(amount - std::round(amount)) > 1e-9L) {
    value.RejectExpecting("a whole number from 0 to " + FormatWithCommas(kMaxValue));
  }
  return std::to_string(std::llround(amount));
}

bool ContainsString(const StringViews& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

bool ContainsAnySubstring(std::string_view text, FieldPath substrings) {
  return std::ranges::any_of(
      substrings, [text](std::string_view part) { return text.find(part) != std::string::npos; });
}

bool EndsWithAnySuffix(std::string_view text, FieldPath suffixes) {
  return std::ranges::any_of(suffixes,
                             [text](std::string_view suffix) { return text.ends_with(suffix); });
}

}  // namespace quotarig::scenario
