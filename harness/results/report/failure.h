// Details of a failed check, shared by the terminal, JUnit and HTML reports.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "harness/results/evaluation/result.h"

namespace quotarig::report {

// Returns a line for each of the expected value, the actual value and the message that `check` has.
std::vector<std::string> FormatCheckDetails(const results::Check& check);

// Finds the processes whose output is relevant to a check. `result` must outlive it.
class ProcessOutputIndex {
 public:
  explicit ProcessOutputIndex(const results::Result& result);

  // Returns the check's subject if that is a process with output; else up to three processes of its
  // pod that have output, failed ones first.
  std::vector<const results::Process*> FindProcesses(const results::Check& check) const;

 private:
  std::map<std::string_view, const results::Process*> by_address_;
  std::map<std::string_view, std::vector<const results::Process*>> by_pod_;
};

}  // namespace quotarig::report
