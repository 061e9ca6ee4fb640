#include "interposer/scheduler/topology.h"

#include <algorithm>
#include <span>

namespace quotarig::scheduler {
namespace {

using CandidateList = std::vector<const Candidate*>;

bool ListsAsPeer(const Candidate& from, const Candidate& to) {
  return to.device_index < 64 && ((from.device->xgmi_peers >> to.device_index) & 1) != 0;
}

bool AreLinked(const Candidate& a, const Candidate& b) {
  return ListsAsPeer(a, b) && ListsAsPeer(b, a);
}

// One greedy pass, which may return fewer than `count` GPUs. Under numa-bind it restarts at each
// GPU of another NUMA node, even a full one.
CandidateList SelectGreedily(std::span<const Candidate> candidates, int count,
                             const Preferences& preferences, Reasons& reasons) {
  CandidateList selected;
  for (const Candidate& next : candidates) {
    const bool is_skipped = next.rejection_reason == Reason::kCardNotHealth ||
                            next.rejection_reason == Reason::kCardTypeMismatch;
    if (preferences.requires_same_numa && !is_skipped && !selected.empty() &&
        selected.back()->device->numa != next.device->numa) {
      reasons.Add(Reason::kNumaNotFit);
      selected.clear();
    }
    const auto is_linked = [&next](const Candidate* other) { return AreLinked(next, *other); };
    if (next.rejection_reason) {
      reasons.Add(*next.rejection_reason);
    } else if (preferences.requires_links && !std::ranges::all_of(selected, is_linked)) {
      reasons.Add(Reason::kGpuLinkNotFit);
    } else {
      selected.push_back(&next);
      if (std::ssize(selected) == count) return selected;
    }
  }
  if (!selected.empty()) reasons.Add(Reason::kAllocatedCardsInsufficientRequest);
  return selected;
}

// Finds the best connected `count` GPUs within any one group passed to SearchGroup. Ties go to the
// first.
class LinkSearch {
 public:
  explicit LinkSearch(int count) : count_(count) {}

  void SearchGroup(std::span<const Candidate* const> group) {
    constexpr size_t kMaxExhaustiveGroupSize = 16;
    Extend(group.size() > kMaxExhaustiveGroupSize ? group.first(std::min(group.size(), count_))
                                                  : group,
           0);
  }
  const CandidateList& best() const { return best_; }

 private:
  static int ScorePair(const Candidate& a, const Candidate& b) {
    constexpr int kLinkScore = 4;
    const bool same_numa = a.device->numa >= 0 && a.device->numa == b.device->numa;
    return (AreLinked(a, b) ? kLinkScore : 0) + (same_numa ? 1 : 0);
  }

  void Extend(std::span<const Candidate* const> rest, int score) {
    if (selected_.size() == count_) {
      if (score > best_score_) best_ = selected_;
      best_score_ = std::max(best_score_, score);
      return;
    }
    for (; selected_.size() + rest.size() >= count_; rest = rest.subspan(1)) {
      int added_score = 0;
      for (const Candidate* other : selected_) added_score += ScorePair(*rest.front(), *other);
      selected_.push_back(rest.front());
      Extend(rest.subspan(1), score + added_score);
      selected_.pop_back();
    }
  }

  size_t count_;
  CandidateList selected_;
  CandidateList best_;
  int best_score_ = -1;
};

CandidateList SelectBestLinked(std::span<const Candidate> candidates, int count,
                               bool requires_same_numa, Reasons& reasons) {
  std::vector<CandidateList> groups;
  int fitting_count = 0;
  for (const Candidate& next : candidates) {
    if (next.rejection_reason) {
      reasons.Add(*next.rejection_reason);
      continue;
    }
    ++fitting_count;
    const auto group = std::ranges::find_if(groups, [&](const CandidateList& other_group) {
      return !requires_same_numa || other_group.front()->device->numa == next.device->numa;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(&next);
  }
  LinkSearch search(count);
  for (const CandidateList& group : groups) search.SearchGroup(group);
  if (fitting_count >= count) reasons.Add(Reason::kNumaNotFit);
  if (fitting_count > 0) reasons.Add(Reason::kAllocatedCardsInsufficientRequest);
  return search.best();
}

}  // namespace

bool ChooseConnected(std::vector<Candidate> candidates, int count, const Preferences& preferences,
                     std::vector<int>& chosen, Reasons& reasons) {
  Reasons failure_reasons;
  CandidateList selected =
      preferences.is_topology_aware && !preferences.requires_links
          ? SelectBestLinked(candidates, count, preferences.requires_same_numa, failure_reasons)
          : SelectGreedily(candidates, count, preferences, failure_reasons);
  // The greedy result depends on the first GPU, so each one is tried first.
  for (size_t rotation = 1;
       preferences.requires_links && std::ssize(selected) < count && rotation < candidates.size();
       ++rotation) {
    std::rotate(candidates.begin(), candidates.end() - 1, candidates.end());
    Reasons unreported;
    selected = SelectGreedily(candidates, count, preferences, unreported);
  }
  if (std::ssize(selected) < count) {
    reasons.Add(failure_reasons);
    return false;
  }
  chosen.clear();
  for (const Candidate* gpu : selected) chosen.push_back(gpu->device_index);
  return true;
}

}  // namespace quotarig::scheduler
