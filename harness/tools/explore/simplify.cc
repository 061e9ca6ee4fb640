#include "harness/tools/explore/simplify.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "harness/scenario/loader/flatten.h"
#include "harness/tools/explore/test_case.h"

namespace quotarig::explore {
namespace {

using scenario::DocumentNode;

// Enumerates the candidate simplifications and applies the one at `selected_index`. Every method
// returns true once that has happened, after which the traversal must stop because the tree has
// changed.
class Simplifier {
 public:
  Simplifier(DocumentNode& file, size_t selected_index)
      : file_(file), selected_index_(selected_index) {}

  size_t candidate_count() const { return candidate_count_; }

  bool Run() {
    const auto remove_entries = [this](const char* key) {
      DocumentNode* entries = scenario::FindKey(file_, key);
      return entries != nullptr && RemoveElements(*entries, 0);
    };
    return remove_entries("expect") || remove_entries("event") || remove_entries("pod") ||
           Walk(file_, &Simplifier::RemoveBarrier) || Walk(file_, &Simplifier::RemoveProcesses) ||
           Walk(file_, &Simplifier::ReduceCount) || Walk(file_, &Simplifier::RemoveSteps) ||
           remove_entries("sequence") || remove_entries("kernel") || remove_entries("node") ||
           Walk(file_, &Simplifier::RemoveKeys);
  }

 private:
  using Visitor = bool (Simplifier::*)(DocumentNode&);

  bool SelectNextCandidate() { return candidate_count_++ == selected_index_; }

  bool Walk(DocumentNode& item, Visitor visit) {
    return (this->*visit)(item) || std::ranges::any_of(item.children, [&](DocumentNode& child) {
             return Walk(child, visit);
           });
  }

  // Candidates: remove either half, then each single element. Keeps at least `min_size` elements.
  bool RemoveElements(DocumentNode& list, size_t min_size) {
    const ptrdiff_t size = std::ssize(list.children);
    const auto remove = [&](ptrdiff_t from, ptrdiff_t to) {
      if (!SelectNextCandidate()) return false;
      list.children.erase(list.children.begin() + from, list.children.begin() + to);
      return true;
    };
    if (size > 3 && (remove(size / 2, size) || remove(0, size / 2))) return true;
    for (ptrdiff_t i = size - 1; i >= 0 && list.children.size() > min_size; --i) {
      if (remove(i, i + 1)) return true;
    }
    return false;
  }

  // Removes a barrier from all its participants at once, since the remaining ones would block.
  bool RemoveBarrier(DocumentNode& step) {
    // Steps have no key. In a keyed table, "barrier" is the name of a kernel or similar entry.
    const DocumentNode* name = step.key.empty() ? step.Find("barrier") : nullptr;
    if (name == nullptr || !barriers_.insert(name->text).second || !SelectNextCandidate())
      return false;
    RemoveBarriers(file_, name->text);
    return true;
  }

  bool RemoveProcesses(DocumentNode& item) {
    return item.is_list() && (item.key == "container" || item.key == "process") &&
           RemoveElements(item, 0);
  }

  bool ReduceCount(DocumentNode& item) {
    uint64_t number = 0;
    if (item.key != "count" && item.key != "nth") return false;
    std::from_chars(item.text.data(), item.text.data() + item.text.size(), number);
    for (const uint64_t reduced : std::set<uint64_t>{1, number / 2, number - 1}) {
      if (number == 0 || reduced == 0 || reduced >= number || !SelectNextCandidate()) continue;
      item.text = std::to_string(reduced);
      return true;
    }
    return false;
  }

  // Returns the steps nested in a `play`, `fork` or `exec` step, or null for other steps.
  const DocumentNode* GetNestedSteps(const DocumentNode& step) const {
    const DocumentNode* sequences = file_.Find("sequence");
    if (const DocumentNode* play_step = step.Find("play");
        play_step != nullptr && sequences != nullptr) {
      const DocumentNode* sequence = sequences->Find(play_step->text);
      return sequence != nullptr ? sequence->Find("steps") : nullptr;
    }
    return step.Find("fork") != nullptr ? step.Find("fork") : step.Find("exec");
  }

  bool RemoveSteps(DocumentNode& list) {
    const bool is_branch = list.key.empty() && list.is_list();
    const bool has_steps = list.key == "steps" || list.key == "fork" || list.key == "exec";
    if (!list.is_list() || !(is_branch || has_steps || list.key == "parallel")) return false;
    if (RemoveElements(list, 1)) return true;
    for (auto step = list.children.begin(); step != list.children.end(); ++step) {
      if (GetNestedSteps(*step) == nullptr || !SelectNextCandidate()) continue;
      const std::vector<DocumentNode> inner = GetNestedSteps(*step)->children;
      list.children.insert(list.children.erase(step), inner.begin(), inner.end());
      return true;
    }
    return false;
  }

  // Removes keys that have a simpler default. Removing `as` is valid once no step uses the block.
  bool RemoveKeys(DocumentNode& table) {
    const bool is_step = table.Find("play") != nullptr || table.Find("launch") != nullptr;
    for (const std::string_view key : {"cluster", "annotations", "env", "unset", "as", "for"}) {
      if (table.Find(key) == nullptr || (key == "for" && !is_step) || !SelectNextCandidate())
        continue;
      scenario::EraseKey(table, key);
      return true;
    }
    return false;
  }

  DocumentNode& file_;
  const size_t selected_index_;
  size_t candidate_count_ = 0;
  std::set<std::string> barriers_;
};

}  // namespace

size_t CountSimplifications(DocumentNode file) {
  Simplifier simplifier(file, SIZE_MAX);
  simplifier.Run();
  return simplifier.candidate_count();
}

DocumentNode Simplify(DocumentNode file, size_t index) {
  Simplifier(file, index).Run();
  return file;
}

}  // namespace quotarig::explore
