#include "harness/results/report/json.h"

#include <array>
#include <stdexcept>

#include "harness/results/evaluation/evaluate.h"
#include "harness/support/json/fields.h"
#include "harness/support/serialization/fields.h"

namespace quotarig::report {
namespace {

using results::Result;

constexpr int kFormatVersion = 1;

constexpr auto kMetricNames = [] {
  std::array<std::string_view, scenario::kMetrics.size()> names;
  for (size_t i = 0; i < names.size(); ++i) names[i] = scenario::kMetrics[i].name;
  return names;
}();

// Each static_assert fails when its struct gains a member, which then needs a field below it.
struct ResultsFormat {
  static const auto& GetNames(results::Status /*status*/) { return results::kStatusNames; }
  static const auto& GetNames(scenario::Metric /*metric*/) { return kMetricNames; }
  static auto& GetKey(MaybeConst<results::Pod> auto& pod) { return pod.name; }

  static_assert(serialization::CountFields<results::Check>() == 11 &&
                serialization::CountFields<scenario::Location>() == 2);
  static void VisitFields(MaybeConst<results::Check> auto& check, auto field) {
    field("name", check.name);
    field("status", check.status);
    field("value", check.value);
    field("expected", check.expected);
    field("message", check.message);
    field("file", check.location.file);
    field("line", check.location.line);
    field("subject", check.subject);
    field("pod", check.pod);
    field("metric", check.metric);
    field("qualifier", check.qualifier);
    field("window_s", check.window_s);
  }

  static_assert(serialization::CountFields<results::Device>() == 6);
  static void VisitFields(MaybeConst<results::Device> auto& device, auto field) {
    field("id", device.id);
    field("container", device.container);
    field("memory_mib", device.memory_mib);
    field("cus", device.cus);
    field("cu_list", device.cu_list);
    field("memory_peak", device.memory_peak);
  }

  static_assert(serialization::CountFields<results::Process>() == 4);
  static void VisitFields(MaybeConst<results::Process> auto& process, auto field) {
    field("address", process.address);
    field("ending", process.termination_reason);
    field("exit_code", process.exit_code);
    field("output", process.output);
  }

  static_assert(serialization::CountFields<results::Pod>() == 10);
  static void VisitFields(MaybeConst<results::Pod> auto& pod, auto field) {
    field("phase", pod.phase);
    field("node", pod.node);
    field("reasons", pod.reasons);
    field("message", pod.message);
    field("annotations", pod.annotations);
    field("devices", pod.devices);
    field("metrics", pod.metrics);
    field("sequences", pod.sequences);
    field("processes", pod.processes);
  }

  static_assert(serialization::CountFields<results::SampleStatistics>() == 8);
  static void VisitFields(MaybeConst<results::SampleStatistics> auto& statistics, auto field) {
    field("name", statistics.name);
    field("metric", statistics.metric);
    field("count", statistics.count);
    field("min", statistics.min);
    field("median", statistics.median);
    field("max", statistics.max);
    field("mean", statistics.mean);
    field("stddev", statistics.stddev);
  }

  static_assert(serialization::CountFields<results::RepeatStatistics>() == 4);
  static void VisitFields(MaybeConst<results::RepeatStatistics> auto& statistics, auto field) {
    field("runs", statistics.run_count);
    field("failed", statistics.failed_count);
    field("checks", statistics.checks);
    field("metrics", statistics.metrics);
  }

  static_assert(serialization::CountFields<Result>() == 23);
  static void VisitFields(MaybeConst<Result> auto& result, auto field) {
    field("name", result.name);
    field("status", result.status);
    field("message", result.message);
    field("file", result.file);
    field("description", result.description);
    field("tags", result.tags);
    field("params", result.params);
    field("backend", result.backend);
    field("real_device", result.real_device);
    field("seed", result.seed);
    field("digest", result.digest);
    field("elapsed_s", result.elapsed_s);
    field("wall_s", result.wall_s);
    field("repeat", result.rerun_command);
    field("pods", result.pods);
    field("daemons", result.daemons);
    field("checks", result.checks);
    field("spread", result.statistics);
    field("warnings", result.warnings);
    field("unsupported", result.unsupported);
    field("untimed_kernels", result.untimed_kernels);
    field("unrepeatable", result.unrepeatable);
  }

  static_assert(serialization::CountFields<ShardLabel>() == 5 &&
                serialization::CountFields<Shard>() == 2);
  static void VisitFields(MaybeConst<ShardLabel> auto& label, auto field) {
    field("index", label.shard.index);
    field("count", label.shard.count);
    field("splits", label.split_by);
    field("scenarios", label.scenario_count);
    field("selection", label.selection_hash);
    field("flags", label.flags);
  }
};

using Writer = JsonFieldWriter<ResultsFormat>;
using Reader = JsonFieldReader<ResultsFormat>;

}  // namespace

std::string ToJson(std::span<const Result> results, const std::optional<ShardLabel>& shard) {
  JsonWriter json = Writer::MakeWriter(2);
  json.WriteObject([&] {
    json.WriteMember("format", kFormatVersion);
    if (shard) Writer::Write(*shard, json.WriteKey("shard"));
    Writer::Write(results, json.WriteKey("scenarios"));
  });
  return json.TakeText() + "\n";
}

ResultsFile ParseResultsFile(std::string_view text) {
  const std::string error_prefix = "not a results file: ";
  try {
    const JsonValue document = ParseJson(text);
    int format = 0;
    Reader::ReadField(document, "format", format);
    if (format != kFormatVersion) {
      throw std::runtime_error("unsupported results format " + std::to_string(format) +
                               ": this version of quotarig reads format " +
                               std::to_string(kFormatVersion));
    }
    ResultsFile file;
    if (document.FindMember("shard") != nullptr) Reader::ReadField(document, "shard", file.shard);
    Reader::ReadField(document, "scenarios", file.results);
    for (Result& result : file.results) {
      if (result.status == results::Status::kSkipped)
        result.skip_cause = results::ParseSkipCause(result.message);
    }
    return file;
  } catch (const JsonFieldError& field_error) {
    throw std::runtime_error(error_prefix +
                             (field_error.pointer.empty() ? "the document" : field_error.pointer) +
                             " " + field_error.cause);
  } catch (const JsonParseError& error) {
    throw std::runtime_error(error_prefix + error.what());
  }
}

}  // namespace quotarig::report
