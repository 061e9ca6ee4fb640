#include "harness/results/timeline/page.h"

#include <fmt/core.h>

#include <array>
#include <set>

#include "harness/results/evaluation/units.h"
#include "harness/results/report/failure.h"
#include "harness/results/run_log/backend_capabilities.h"
#include "harness/support/text/strings.h"

namespace quotarig::timeline {
namespace {

using results::Result;
using scenario::Metric;

#include "page_files.inc"

constexpr std::array kPageMetrics = {
    Metric::kPendingTime, Metric::kRunDuration, Metric::kKernels,
    Metric::kShare,       Metric::kMemoryPeak,  Metric::kOutOfMemory,
    Metric::kSharedCus,   Metric::kRequests,    Metric::kLatencyP99};

void WriteChecks(const Result& result, JsonWriter& json) {
  const report::ProcessOutputIndex output_index(result);
  std::set<const results::Process*> shown;
  const auto write_output = [&](const results::Process* process) {
    if (!shown.insert(process).second) return;
    json.WriteObject([&] {
      json.WriteMember("address", process->address);
      json.WriteMember("lines", SplitLines(process->output));
    });
  };
  json.WriteKey("checks").WriteObjects(result.checks, [&](const results::Check& check) {
    json.WriteMember("name", check.name);
    json.WriteMember("status", GetName(check.status));
    json.WriteMember("where", ToString(check.location));
    json.WriteMember("lines", report::FormatCheckDetails(check));
    if (!IsFailure(check.status)) return;
    json.WriteKey("outputs").WriteArray(output_index.FindProcesses(check), write_output);
  });
}

// A metric that is undefined is left out.
void WritePod(const results::Pod& pod, JsonWriter& json) {
  json.WriteMember("name", pod.name);
  json.WriteMember("phase", pod.phase);
  json.WriteMember("reasons", pod.reasons);
  json.WriteMember("node", pod.node.value_or(""));
  for (const Metric metric : kPageMetrics) {
    const auto found = pod.metrics.find(metric);
    if (found == pod.metrics.end() || !found->second) continue;
    json.WriteMember(GetInfo(metric).name, results::Format(*found->second, GetInfo(metric).unit,
                                                           results::Precision::kBrief));
  }
}

// The keys of SOURCES in page.js, indexed by run_log::DataSource.
constexpr const char* kDataSourceKeys[] = {"simulation", "realGpu", "noRealDevice", "emulation"};

std::string FormatResultJson(const Result& result) {
  const run_log::DataSource source = run_log::GetDataSource(result.backend, result.real_device);
  JsonWriter json(kPageJsonStyle);
  json.WriteObject([&] {
    json.WriteMember("description", result.description);
    json.WriteMember("message", result.message);
    json.WriteMember("file", result.file);
    json.WriteMember("repeat", result.rerun_command);
    json.WriteMember("source", kDataSourceKeys[static_cast<size_t>(source)]);
    json.WriteMember("seed", std::to_string(result.seed));  // a JavaScript number has only 53 bits
    json.WriteMember("warnings", result.warnings);
    json.WriteMember("unsupported", result.unsupported);
    json.WriteMember("untimed", result.untimed_kernels);
    json.WriteMember("unrepeatable", result.unrepeatable);
    json.WriteKey("pods").WriteObjects(result.pods,
                                       [&](const results::Pod& pod) { WritePod(pod, json); });
    WriteChecks(result, json);
  });
  return json.TakeText();
}

}  // namespace

// Each scenario has its own data elements, so that the browser parses only the one that it
// displays.
void WritePage(std::span<const Result> results,
               const std::function<std::optional<std::string>(size_t index)>& run_json,
               const std::function<void(std::string_view)>& write) {
  std::string_view page_template = kPageFrame;
  const auto write_until = [&](std::string_view placeholder) {
    const size_t at = page_template.find(placeholder);
    write(page_template.substr(0, at));
    page_template.remove_prefix(at + placeholder.size());
  };
  const auto write_data = [&](const std::string& id, std::string_view json) {
    write(fmt::format("<script type=\"application/json\" id=\"{}\">{}</script>\n", id, json));
  };

  write_until("/* style */");
  write(kPageStyle);
  write_until("<!-- data -->");
  JsonWriter index(kPageJsonStyle);
  index.WriteObjects(results, [&](const Result& result) {
    index.WriteMember("name", result.name);
    index.WriteMember("status", GetName(result.status));
  });
  write_data("index", index.TakeText());
  for (size_t i = 0; i < results.size(); ++i) {
    write_data(fmt::format("result-{}", i), FormatResultJson(results[i]));
    if (const auto json = run_json(i)) write_data(fmt::format("run-{}", i), *json);
  }
  write_until("/* script */");
  write(kPageScript);
  write(page_template);
}

}  // namespace quotarig::timeline
