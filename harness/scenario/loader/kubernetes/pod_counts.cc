#include "harness/scenario/loader/kubernetes/pod_counts.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>
#include <set>

#include "harness/scenario/loader/kubernetes/fields.h"

namespace quotarig::scenario {
namespace {

// Counts saturate here, so that no product of two overflows.
constexpr int64_t kMaxDeclaredCount = std::numeric_limits<int>::max();

int64_t MultiplyCounts(int64_t left, int64_t right) {
  return std::min(left * right, kMaxDeclaredCount);
}

// Unset if the field is absent or is not a count, such as a template parameter.
std::optional<int64_t> ParseCountField(const DocumentNode& mapping, std::string_view key) {
  const std::string_view text = GetFieldText(&mapping, {key});
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < 0) return std::nullopt;
  return std::min(count, kMaxDeclaredCount);
}

// The number of copies that `mapping` declares of its contents; unset if it declares none.
std::optional<int64_t> ReadReplicaCount(const DocumentNode& mapping) {
  std::optional<int64_t> count;
  for (const std::string_view key : {"replicas", "replicaCount", "numReplicas", "instances",
                                     "numNodes", "numWorkers", "workerReplicas"}) {
    if (!count) count = ParseCountField(mapping, key);
  }
  // Without a template, `parallelism` is an upper bound and `count` may count devices.
  if (!count && FindField(&mapping, {"template"}) != nullptr) {
    count = ParseCountField(mapping, "parallelism");
    if (count) count = std::min(*count, ParseCountField(mapping, "completions").value_or(*count));
    if (!count) count = ParseCountField(mapping, "count");
  }
  const int64_t min_count = ParseCountField(mapping, "minReplicas").value_or(0);
  if (min_count > count.value_or(0)) count = min_count;
  if (!count) return std::nullopt;
  return MultiplyCounts(*count, ParseCountField(mapping, "numOfHosts").value_or(1));
}

// The GPU requests under one field.
struct RequestCounts {
  int64_t replicated_pod_count = 0;  // pods that are under a replica count
  int64_t single_pod_count = 0;      // pod specs that are under none
  bool has_other_request = false;    // a request that is in neither a pod spec nor a replica count

  void Add(const RequestCounts& other) {
    replicated_pod_count =
        std::min(replicated_pod_count + other.replicated_pod_count, kMaxDeclaredCount);
    single_pod_count += other.single_pod_count;
    has_other_request |= other.has_other_request;
  }
  int64_t CountUnreplicatedPods() const {
    return std::max<int64_t>(single_pod_count, has_other_request ? 1 : 0);
  }
};

// Applies the replica `count` of a mapping to the `counts` of its field `key`.
void ApplyReplicaCount(int64_t count, std::string_view key, RequestCounts& counts) {
  const bool is_template = ContainsAnySubstring(key, {"template", "Template"});
  // A count of 0 may be that of another component than the one that `key` describes.
  if (count == 0 && !is_template && key != "resources") return;
  // A nested count multiplies this one within a template, as in JobSet, and else replaces it.
  if (is_template) counts.replicated_pod_count = MultiplyCounts(count, counts.replicated_pod_count);
  if (count == 0) counts = {};
}

RequestCounts CountRequests(const DocumentNode& item,
                            const std::set<const DocumentNode*>& requests) {
  if (requests.contains(&item)) return {.has_other_request = true};
  const std::optional<int64_t> count = ReadReplicaCount(item);
  RequestCounts total;
  for (const DocumentNode& child : item.children) {
    RequestCounts counts = CountRequests(child, requests);
    if (count) ApplyReplicaCount(*count, child.key, counts);
    total.Add(counts);
  }
  // Spark's `driver` is one pod, but has no pod spec.
  const bool is_pod_spec = FindField(&item, {"containers"}) != nullptr || item.key == "driver";
  if (is_pod_spec && total.has_other_request) {
    total.has_other_request = false;
    ++total.single_pod_count;
  }
  if (count.value_or(0) == 0 || total.CountUnreplicatedPods() == 0) return total;
  RequestCounts replicated{.replicated_pod_count = total.replicated_pod_count};
  replicated.Add({.replicated_pod_count = MultiplyCounts(*count, total.CountUnreplicatedPods())});
  return replicated;
}

}  // namespace

DeclaredPodCount CountDeclaredGpuPods(const KubernetesObject& object,
                                      std::span<const DocumentNode* const> requests) {
  const RequestCounts counts = CountRequests(*object.item, {requests.begin(), requests.end()});
  // A request outside any pod spec may be a default for the pods that are already counted.
  return {std::max<int64_t>(counts.replicated_pod_count + counts.single_pod_count,
                            counts.has_other_request ? 1 : 0),
          counts.replicated_pod_count > 0};
}

}  // namespace quotarig::scenario
