#include "harness/results/report/junit.h"

#include <fmt/core.h>

#include <pugixml.hpp>
#include <sstream>

#include "harness/results/evaluation/units.h"
#include "harness/results/report/failure.h"
#include "harness/support/text/unicode.h"

namespace quotarig::report {
namespace {

using results::Check;
using results::Result;
using results::Status;

void SetAttribute(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = SanitizeXml(value).c_str();
}

void SetTime(pugi::xml_node node, double seconds) {
  SetAttribute(node, "time", fmt::format("{:.6f}", seconds));
}

struct Counts {
  int tests = 0;
  int failures = 0;
  int errors = 0;
  int skipped = 0;

  void Add(Status status) {
    ++tests;
    if (status == Status::kFailed || status == Status::kXpassed) ++failures;
    if (status == Status::kError) ++errors;
    if (status == Status::kSkipped || status == Status::kXfailed) ++skipped;
  }
  void WriteTo(pugi::xml_node node) const {
    node.append_attribute("tests") = tests;
    node.append_attribute("failures") = failures;
    node.append_attribute("errors") = errors;
    node.append_attribute("skipped") = skipped;
  }
};

void AddProperties(pugi::xml_node suite, const Result& result) {
  pugi::xml_node properties = suite.append_child("properties");
  const auto add = [&properties](std::string_view name, std::string_view value) {
    const pugi::xml_node property = properties.append_child("property");
    SetAttribute(property, "name", name);
    SetAttribute(property, "value", value);
  };
  add("status", GetName(result.status));
  add("backend", result.backend);
  add("seed", std::to_string(result.seed));
  add("digest", result.digest);
  for (const auto& [name, value] : result.params) {
    add("param." + name, results::Format(value, scenario::Unit::kNumber));
  }
}

void AddOutcome(pugi::xml_node test, const Result& result, const Check& check,
                const ProcessOutputIndex& output_index) {
  std::string message = check.status == Status::kXfailed ? "known failure" : "";
  std::string body = ToString(check.location) + "\n";
  for (const std::string& line : FormatCheckDetails(check)) {
    message.append(message.empty() ? "" : "; ").append(line);
    body.append(line).append("\n");
  }
  if (!IsFailure(check.status)) {
    SetAttribute(test.append_child("skipped"), "message", message);
    return;
  }
  for (const results::Process* process : output_index.FindProcesses(check)) {
    body += fmt::format("last output of {}:\n{}{}", process->address, process->output,
                        process->output.ends_with('\n') ? "" : "\n");
  }
  if (!result.rerun_command.empty()) body += fmt::format("to repeat: {}\n", result.rerun_command);
  pugi::xml_node outcome = test.append_child(check.status == Status::kError ? "error" : "failure");
  SetAttribute(outcome, "type", GetName(check.status));
  SetAttribute(outcome, "message", message);
  outcome.text() = SanitizeXml(body).c_str();
}

void AddSuite(pugi::xml_node root, const Result& result, Counts& totals) {
  pugi::xml_node suite = root.append_child("testsuite");
  SetAttribute(suite, "name", result.name);
  SetAttribute(suite, "file", result.file);
  SetTime(suite, result.wall_s);
  AddProperties(suite, result);

  Check scenario_check;  // not an initialiser list, in which GCC 12 sees an uninitialised string
  scenario_check.name = "run";
  scenario_check.status = result.status;
  scenario_check.message = result.message;
  scenario_check.location.file = result.file;
  const auto checks =
      result.checks.empty() ? std::span(&scenario_check, 1) : std::span(result.checks);
  const ProcessOutputIndex output_index(result);
  Counts counts;
  for (const Check& check : checks) {
    pugi::xml_node test = suite.append_child("testcase");
    SetAttribute(test, "classname", result.name);
    SetAttribute(test, "name", check.name);
    SetAttribute(test, "file", check.location.file);
    if (check.location.line > 0) test.append_attribute("line") = check.location.line;
    // Many viewers sum the test cases' times and ignore the suite's.
    SetTime(test, result.wall_s / static_cast<double>(checks.size()));
    if (check.status != Status::kPassed) AddOutcome(test, result, check, output_index);
    counts.Add(check.status);
    totals.Add(check.status);
  }
  counts.WriteTo(suite);
}

}  // namespace

std::string ToJunit(std::span<const Result> results) {
  pugi::xml_document document;
  pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  SetAttribute(declaration, "version", "1.0");
  SetAttribute(declaration, "encoding", "UTF-8");
  const pugi::xml_node root = document.append_child("testsuites");
  SetAttribute(root, "name", "quotarig");
  Counts totals;
  double wall_s = 0;
  for (const Result& result : results) {
    AddSuite(root, result, totals);
    wall_s += result.wall_s;
  }
  totals.WriteTo(root);
  SetTime(root, wall_s);

  std::ostringstream out;
  document.save(out, "  ", pugi::format_default, pugi::encoding_utf8);
  return std::move(out).str();
}

}  // namespace quotarig::report
