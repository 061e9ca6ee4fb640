#include "interposer/scheduler/preferences.h"

#include <algorithm>
#include <charconv>
#include <map>

namespace quotarig::scheduler {
namespace {

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

// The items of a comma list, trimmed, without the blank ones.
std::vector<std::string> SplitList(std::string_view list) {
  std::vector<std::string> items;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    if (!Trim(item).empty()) items.emplace_back(Trim(item));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return items;
}

std::string_view GetAnnotation(const PodRequest& pod, const char* key,
                               std::string_view default_value = {}) {
  const auto found = pod.annotations.find(key);
  return found == pod.annotations.end() ? default_value : found->second;
}

std::vector<GpuSortKey> ParseChainedOrder(std::string_view policy, bool numa_first) {
  std::vector<GpuSortKey> order;
  for (const std::string& key : SplitList(policy)) {
    if (key == "binpack") order.push_back(GpuSortKey::kHighScore);
    if (key == "spread") order.push_back(GpuSortKey::kLowScore);
    if (key == "numa") order.push_back(GpuSortKey::kHighNuma);
  }
  if (order.empty()) order.push_back(GpuSortKey::kLowScore);
  if (numa_first) order.insert(order.begin(), GpuSortKey::kHighNuma);
  order.push_back(GpuSortKey::kHighIndex);
  return order;
}

std::vector<GpuSortKey> ParseGpuOrder(std::string_view policy, bool numa_first) {
  using enum GpuSortKey;
  if (policy == "numa" || policy.find(',') != std::string_view::npos) {
    return ParseChainedOrder(policy, numa_first);
  }
  if (policy == "mutex") return {kFewUsers, kHighNuma};
  if (policy == "binpack") {
    return numa_first ? std::vector{kLowNuma, kHighScore} : std::vector{kHighScore, kHighNuma};
  }
  return numa_first ? std::vector{kHighNuma, kLowScore} : std::vector{kLowScore, kHighNuma};
}

// "slot=1,core=1,memory=3": all three, in any order, not all zero.
std::optional<ScoringWeights> ParseWeights(std::string_view text) {
  std::map<std::string, float> parsed_weights;
  for (const std::string_view item : SplitList(text)) {
    const size_t equals = item.find('=');
    if (equals == std::string_view::npos) return std::nullopt;
    const std::string_view digits = Trim(item.substr(equals + 1));
    uint64_t weight = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), weight);
    if (error != std::errc() || end != digits.end()) return std::nullopt;
    if (!parsed_weights.emplace(Trim(item.substr(0, equals)), weight).second) return std::nullopt;
  }
  const size_t count = parsed_weights.size();
  const ScoringWeights weights{.slots = parsed_weights["slot"],
                               .cus = parsed_weights["core"],
                               .memory = parsed_weights["memory"]};
  const bool has_exact_keys = count == 3 && parsed_weights.size() == 3;
  if (!has_exact_keys || weights.slots + weights.cus + weights.memory == 0) return std::nullopt;
  return weights;
}

// The values for which Go's strconv.ParseBool returns true.
bool IsTrue(std::string_view text) {
  return text == "1" || text == "t" || text == "T" || text == "true" || text == "True" ||
         text == "TRUE";
}

template <typename Matches>
bool MatchesSelector(const Selector& selector, Matches matches) {
  return (selector.included.empty() || std::ranges::any_of(selector.included, matches)) &&
         std::ranges::none_of(selector.excluded, matches);
}

}  // namespace

bool Preferences::AllowsType(std::string_view lower_case_type) const {
  return MatchesSelector(types, [&](const std::string& part) {
    return lower_case_type.find(part) != std::string_view::npos;
  });
}

bool Preferences::AllowsId(std::string_view id) const {
  return MatchesSelector(ids, [&](const std::string& listed) { return listed == id; });
}

std::optional<Preferences> ReadPreferences(const PodRequest& pod, const Policies& defaults) {
  const std::optional<ScoringWeights> weights =
      ParseWeights(GetAnnotation(pod, "hami.io/device-scoring-weights", "slot=1,core=1,memory=1"));
  if (!weights) return std::nullopt;

  const std::string_view gpu_policy =
      GetAnnotation(pod, "hami.io/gpu-scheduler-policy", defaults.gpu);
  const std::vector<std::string> keys = SplitList(gpu_policy);
  Preferences preferences{
      .spread_nodes =
          GetAnnotation(pod, "hami.io/node-scheduler-policy", defaults.node) == "spread",
      .gpu_order = ParseGpuOrder(gpu_policy, IsTrue(GetAnnotation(pod, "nvidia.com/numa-bind"))),
      .exclusive = std::ranges::count(keys, "mutex") > 0,
      .requires_same_numa = IsTrue(GetAnnotation(pod, "amd.com/numa-bind")),
      .requires_links = IsTrue(GetAnnotation(pod, "amd.com/link-bind")),
      .is_topology_aware = std::ranges::count(keys, "topology-aware") > 0,
      .weights = *weights,
      .types = {.included = SplitList(ToLowerCase(GetAnnotation(pod, "amd.com/use-gputype"))),
                .excluded = SplitList(ToLowerCase(GetAnnotation(pod, "amd.com/nouse-gputype")))},
      .ids = {.included = SplitList(GetAnnotation(pod, "amd.com/use-gpu-uuid")),
              .excluded = SplitList(GetAnnotation(pod, "amd.com/nouse-gpu-uuid"))},
  };
  for (const Selector* selector : {&preferences.types, &preferences.ids}) {
    preferences.has_selector |= !selector->included.empty() || !selector->excluded.empty();
  }
  return preferences;
}

std::string ToLowerCase(std::string_view text) {
  std::string lower(text);
  for (char& character : lower) {
    if (character >= 'A' && character <= 'Z') character += 'a' - 'A';
  }
  return lower;
}

}  // namespace quotarig::scheduler
