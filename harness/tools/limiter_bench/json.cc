// The JSON report.
#include "harness/support/json/writer.h"
#include "harness/tools/limiter_bench/reports.h"
#include "harness/tools/limiter_bench/summary.h"

namespace quotarig::limiter_bench {
namespace {

constexpr int kReportFormat = 1;

void WriteMetrics(const Metrics& metrics, JsonWriter& json) {
  json.WriteObject([&] {
    for (const BenchMetricInfo& info : kBenchMetrics)
      json.WriteMember(info.name, metrics[info.metric]);
  });
}

void WriteMembers(const Measurement& measurement, JsonWriter& json) {
  json.WriteMember("cell", measurement.cell);
  json.WriteMember("column", measurement.variant);
  json.WriteMember("world", GetName(measurement.noise_profile));
  json.WriteMember("status", GetName(measurement.status));
  json.WriteMember("message", measurement.message);
  WriteMetrics(measurement.metrics, json.WriteKey("metrics"));
  json.WriteKey("pods").WriteObjects(measurement.shares, [&](const PodShare& share) {
    json.WriteMember("name", share.pod);
    json.WriteMember("group", GetGroupInfo(share.group).name);
    json.WriteMember("limit", share.limit);
    json.WriteMember("wanted", share.demand);
    json.WriteMember("delivered", share.delivered);
    WriteMetrics(share.metrics, json.WriteKey("metrics"));
  });
}

void WriteMembers(const Summary& summary, JsonWriter& json) {
  json.WriteMember("world", GetName(summary.noise_profile));
  json.WriteMember("group", GetGroupInfo(summary.group).name);
  json.WriteMember("column", summary.variant);
  json.WriteMember("pods", summary.share_count);
  json.WriteMember("mean_error", summary.mean_error);
  WriteMetrics(summary.worst_metrics, json.WriteKey("worst"));
}

void WriteMembers(const Target& target, JsonWriter& json) {
  json.WriteMember("world", GetName(target.noise_profile));
  json.WriteMember("group", GetGroupInfo(target.group).name);
  json.WriteMember("column", target.variant);
  json.WriteMember("measure", target.measure);
  json.WriteMember("value", target.value);
  json.WriteMember("most", target.max_value);
  json.WriteMember("met", target.is_met());
}

}  // namespace

std::string ToJson(const BenchResults& bench_results) {
  JsonWriter json({.indent = 1});
  const auto write_members = [&](const auto& item) { WriteMembers(item, json); };
  json.WriteObject([&] {
    json.WriteMember("format", kReportFormat);
    json.WriteMember("backend", bench_results.backend);
    json.WriteMember("real_device", bench_results.real_device);
    json.WriteMember("seed", bench_results.seed);
    json.WriteKey("targets").WriteObjects(EvaluateTargets(bench_results), write_members);
    json.WriteKey("summary").WriteObjects(Summarize(bench_results), write_members);
    json.WriteKey("trials").WriteObjects(bench_results.measurements, write_members);
  });
  return json.TakeText() + "\n";
}

}  // namespace quotarig::limiter_bench
