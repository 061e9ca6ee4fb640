#include "harness/results/evaluation/nested_steps.h"

#include <fmt/core.h>

#include <map>

namespace quotarig::results {
namespace {

class PostOrderTraversal {
 public:
  PostOrderTraversal(const scenario::Scenario& scenario, const StepVisitor& visit)
      : scenario_(scenario), visit_(visit) {}

  bool VisitList(const scenario::Steps& steps, const std::string& prefix) {
    const auto [entry, is_new] = results_.emplace(&steps, false);
    for (size_t i = 0; is_new && i < steps.size(); ++i) {
      const std::string path = prefix + std::to_string(i + 1);
      bool any_nested_result = false;
      for (int number = 1; const scenario::Steps* list : GetNestedStepLists(scenario_, steps[i])) {
        any_nested_result |= VisitList(*list, FormatNestedPrefix(steps[i], path, number++));
      }
      entry->second |= visit_(steps[i], path, any_nested_result);
    }
    return entry->second;
  }

 private:
  std::string FormatNestedPrefix(const scenario::Step& step, const std::string& path,
                                 int list_number) const {
    if (const auto* play = std::get_if<scenario::Play>(&step.action)) {
      return scenario_.sequences[play->sequence].name + ".";
    }
    return std::holds_alternative<scenario::Parallel>(step.action)
               ? fmt::format("{}.{}.", path, list_number)
               : path + ".";
  }

  const scenario::Scenario& scenario_;
  const StepVisitor& visit_;
  std::map<const scenario::Steps*, bool> results_;  // for each list visited
};

}  // namespace

std::vector<const scenario::Steps*> GetNestedStepLists(const scenario::Scenario& scenario,
                                                       const scenario::Step& step) {
  if (const auto* fork = std::get_if<scenario::Fork>(&step.action)) return {&fork->steps};
  if (const auto* exec = std::get_if<scenario::Exec>(&step.action)) return {&exec->steps};
  if (const auto* play = std::get_if<scenario::Play>(&step.action)) {
    return {&scenario.sequences[play->sequence].steps};
  }
  std::vector<const scenario::Steps*> branches;
  if (const auto* parallel = std::get_if<scenario::Parallel>(&step.action)) {
    for (const scenario::Steps& branch : parallel->branches) branches.push_back(&branch);
  }
  return branches;
}

bool VisitStepsInPostOrder(const scenario::Scenario& scenario, const scenario::Steps& steps,
                           const StepVisitor& visit) {
  return PostOrderTraversal(scenario, visit).VisitList(steps, "");
}

}  // namespace quotarig::results
