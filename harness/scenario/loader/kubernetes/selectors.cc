#include "harness/scenario/loader/kubernetes/selectors.h"

#include <algorithm>
#include <limits>

#include "harness/scenario/loader/kubernetes/fields.h"

namespace quotarig::scenario {
namespace {

struct NodeLabels {
  const Node& node;
  const DocumentNode* labels;  // of the Node object, if any

  // Unset if the label is absent or unknown.
  std::optional<std::string_view> FindValue(std::string_view key) const {
    if (const DocumentNode* label = labels != nullptr ? labels->Find(key) : nullptr)
      return label->text;
    if (key == "kubernetes.io/hostname" || key == "metadata.name") return node.name;
    if (key.ends_with("kubernetes.io/os")) return "linux";
    if (key.ends_with("kubernetes.io/arch")) return "amd64";
    return std::nullopt;
  }

  bool IsAssumedToMatch(std::string_view key) const {
    return labels == nullptr && !node.gpus.empty() && !FindValue(key);
  }

  bool MatchesTerm(const DocumentNode& term) const {
    const auto matches = [this](const DocumentNode& requirement) {
      const std::string_view key = GetFieldText(&requirement, {"key"});
      return IsAssumedToMatch(key) || MatchesRequirement(requirement, FindValue(key));
    };
    return std::ranges::all_of(GetFieldItems(&term, {"matchExpressions"}), matches) &&
           std::ranges::all_of(GetFieldItems(&term, {"matchFields"}), matches);
  }
};

}  // namespace

bool MatchesRequirement(const DocumentNode& requirement, std::optional<std::string_view> value) {
  const StringViews operators = {"in", "notin", "exists", "doesnotexist", "gt", "lt"};
  const std::string_view operation =
      operators[ToValue(GetRequiredMember(requirement, "operator", "a selector"))
                    .AsChoiceIndex(operators)];
  if (operation == "exists" || operation == "doesnotexist") {
    return value.has_value() == (operation == "exists");
  }
  const std::span<const DocumentNode> values = GetListMember(&requirement, "values");
  if (operation == "in" || operation == "notin") {
    return (value && std::ranges::count(values, *value, &DocumentNode::text) > 0) ==
           (operation == "in");
  }
  if (!value || values.empty()) return false;
  const auto parse_integer = [&requirement](std::string_view text) {
    const DocumentNode number{requirement.origin, DocumentNode::Kind::kString, "",
                              std::string(text)};
    return FieldValue(number, "an operand of Gt or Lt")
        .AsInteger(0, std::numeric_limits<int>::max());
  };
  const int64_t difference = parse_integer(*value) - parse_integer(values[0].text);
  return operation == "gt" ? difference > 0 : difference < 0;
}

bool MatchesNode(const DocumentNode* pod_spec, const Node& node, const ObjectStore& store) {
  const std::string_view node_name = GetFieldText(pod_spec, {"nodeName"});
  if (!node_name.empty() && node_name != node.name) return false;
  const auto objects = store.FindObjects("Node", kDefaultNamespace, node.name);
  const NodeLabels labels{
      node, objects.empty() ? nullptr : FindField(objects[0]->item, {"metadata", "labels"})};
  for (const DocumentNode& label : GetFieldItems(pod_spec, {"nodeSelector"})) {
    if (!labels.IsAssumedToMatch(label.key) && labels.FindValue(label.key) != label.text) {
      return false;
    }
  }
  const std::span<const DocumentNode> terms = GetFieldItems(
      pod_spec, {"affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution",
                 "nodeSelectorTerms"});
  return terms.empty() || std::ranges::any_of(terms, [&](const DocumentNode& term) {
           return labels.MatchesTerm(term);
         });
}

}  // namespace quotarig::scenario
