// Accessors for the fields of a Kubernetes object.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "harness/scenario/document/document_node.h"
#include "harness/scenario/document/field_value.h"

namespace quotarig::scenario {

// These never throw, so they suit objects of any schema. A field that is absent, null or of another
// type gives nullptr or an empty result.
using FieldPath = std::initializer_list<std::string_view>;
const DocumentNode* FindField(const DocumentNode* root, FieldPath path);
std::string_view GetFieldText(const DocumentNode* root, FieldPath path);
std::span<const DocumentNode> GetFieldItems(const DocumentNode* root, FieldPath path);

// These throw InputError if a field has another type. A null field counts as absent.
const DocumentNode* GetMember(const DocumentNode* map, std::string_view key);
const DocumentNode& GetRequiredMember(const DocumentNode& map, std::string_view key,
                                      std::string_view owner);
FieldValue ToValue(const DocumentNode& item);
std::string GetStringMember(const DocumentNode* map, std::string_view key);
std::span<const DocumentNode> GetListMember(const DocumentNode* map, std::string_view key);
std::span<const DocumentNode> GetMappingMember(const DocumentNode* map, std::string_view key);
bool ParseYamlBool(const DocumentNode* flag);

// Returns a Kubernetes quantity as decimal digits. Throws InputError unless it is a non-negative
// 32-bit integer, because HAMi ignores any other request.
std::string ParseIntegerQuantity(const DocumentNode& item);

bool ContainsString(const StringViews& words, std::string_view word);
bool ContainsAnySubstring(std::string_view text, FieldPath substrings);
bool EndsWithAnySuffix(std::string_view text, FieldPath suffixes);

// The first scalar at any depth under `root` that satisfies `predicate`, or nullptr.
template <typename Predicate>
const DocumentNode* FindScalarIf(const DocumentNode* root, const Predicate& predicate) {
  if (root == nullptr) return nullptr;
  if (root->is_scalar()) return predicate(*root) ? root : nullptr;
  for (const DocumentNode& child : root->children) {
    if (const DocumentNode* found = FindScalarIf(&child, predicate)) return found;
  }
  return nullptr;
}

}  // namespace quotarig::scenario
