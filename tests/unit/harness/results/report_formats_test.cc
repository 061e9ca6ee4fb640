// Writes the JSON, JUnit and CSV reports and parses them back.
#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>

#include "harness/results/report/csv.h"
#include "harness/results/report/json.h"
#include "harness/results/report/junit.h"
#include "run_log_builder.h"

namespace quotarig::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using enum scenario::Metric;
using nlohmann::json;
using results::Result;
using results::Status;

// No field is left at its default.
std::vector<Result> MakeSampleResults(const std::string& pod_name = "z") {
  RunLogBuilder builder;
  builder.scenario.description = "about";
  builder.scenario.tags = {"t"};
  builder.scenario.params = {{"z", 0.1}, {"a", "1"s}, {"m", true}, {"l", std::vector{"x"s}}};
  builder.log.seed = UINT64_MAX;
  builder.log.warnings = {"w"};
  builder.log.unsupported = {"hipFoo"};
  builder.log.untimed_kernels = {"k"};
  builder.log.unrepeatable = {"u"};
  builder.AddProcess(builder.AddPod(pod_name, kStartTime, Ms(3000)), "w");
  builder.log.processes[0].output = "hello\n";
  builder.AddAllocation(0, 0, {0, 1}, 16384, 0, 16);
  builder.AddMemoryChange(0, {0, 1}, Ms(1), GiB(12));
  builder.AddKernel(0, {0, 1}, Ms(0), Ms(1000), 1s);
  builder.log.processes[0].gpu_usage[{0, 1}].cus = CuMask::FirstN(8);
  builder.AddRequest(0, Ms(0), Ms(250));
  builder.MakePending(builder.AddPod("a"));
  builder.AddDaemon("d");
  builder.AddExpectation(
      {.pod = {{0}}, .metric = kMemoryPeak, .window = 1s, .bounds = {.max = 1024}});
  builder.AddExpectation({.pod = {{0}}, .metric = kKernels, .equals = 1.0});
  std::vector<Result> all = {builder.Evaluate()};
  all[0].message = "m";
  all[0].wall_s = 0.05;
  all[0].rerun_command = "quotarig run s.toml";
  return all;
}

TEST(Json, MatchesDocumentedSchema) {
  const std::vector<Result> results = MakeSampleResults();
  json expected = json::parse(R"({"format": 1, "scenarios": [{
    "name": "s", "status": "failed", "message": "m", "file": "s.toml", "description": "about",
    "tags": ["t"], "params": {"z": 0.1, "a": "1", "m": true, "l": ["x"]},
    "backend": "sim", "seed": 18446744073709551615, "elapsed_s": 10, "wall_s": 0.05,
    "repeat": "quotarig run s.toml", "real_device": false, "spread": null,
    "pods": {
      "z": {"phase": "Succeeded", "node": "n0", "reasons": [], "message": "",
        "annotations": {"hami.io/amd-devices-allocated": "n0-gpu1,,16384,16:;;",
          "hami.io/amd-devices-to-allocate": ";;", "hami.io/vgpu-node": "n0",
          "hami.io/amd-cu-allocated": "{\"n0-gpu1\":\"0-15\"}", "hami.io/vgpu-time": "0",
          "hami.io/bind-time": "0", "hami.io/bind-phase": "success"},
        "devices": [{"id": "n0-gpu1", "container": "main", "memory_mib": 16384, "cus": 16,
                     "cu_list": "0-15", "memory_peak": 12884901888}],
        "metrics": {"kernels": 1, "gpu_time_s": 1, "share": 33.333333333333336,
          "memory_peak": 12884901888, "memory_used": 12884901888, "pending_s": 0, "runtime_s": 3,
          "exit_code": 0, "interposer_loaded": true, "out_of_memory": 0, "requests": 1,
          "throughput": 0.3333333333333333, "latency_p50_s": 0.25, "latency_p90_s": 0.25,
          "latency_p99_s": 0.25, "latency_max_s": 0.25, "cus_used": 8, "shared_cus": 0,
          "delivered": 33.333333333333336},
        "sequences": {"infer": {"requests": 1, "throughput": 0.3333333333333333,
          "latency_p50_s": 0.25, "latency_p90_s": 0.25, "latency_p99_s": 0.25,
          "latency_max_s": 0.25}},
        "processes": [{"address": "z/w", "ending": "exited", "exit_code": 0, "output": "hello\n"}]},
      "a": {"phase": "Pending", "node": null, "reasons": ["CardInsufficientMemory"], "devices": [],
        "message": "", "annotations": {},
        "metrics": {"kernels": 0, "gpu_time_s": 0, "share": null, "memory_peak": 0,
          "memory_used": 0, "pending_s": null, "runtime_s": null, "exit_code": null,
          "interposer_loaded": null, "out_of_memory": 0, "requests": 0, "throughput": null,
          "latency_p50_s": null, "latency_p90_s": null, "latency_p99_s": null,
          "latency_max_s": null, "cus_used": null, "shared_cus": null, "delivered": null},
        "sequences": {}, "processes": []}},
    "daemons": [{"address": "n1/d", "ending": "stopped", "exit_code": null, "output": ""}],
    "checks": [
      {"name": "z memory_peak window 1s", "status": "failed", "value": 12884901888,
       "expected": "at most 1 KiB", "message": "the worst window is from 0s to 1s",
       "file": "s.toml", "line": 100, "subject": "z", "pod": "z", "metric": "memory_peak",
       "qualifier": "window 1s", "window_s": 1},
      {"name": "z kernels", "status": "passed", "value": 1, "expected": "1", "message": "",
       "file": "s.toml", "line": 101, "subject": "z", "pod": "z", "metric": "kernels",
       "qualifier": "", "window_s": null}],
    "warnings": ["w"], "unsupported": ["hipFoo"], "untimed_kernels": ["k"], "unrepeatable": ["u"]
  }]})");
  expected["scenarios"][0]["digest"] = results[0].digest;
  // As text, which tells 1 from 1.0.
  EXPECT_EQ(json::parse(report::ToJson(results)).dump(1), expected.dump(1));
}

TEST(Json, RoundTripPreservesValuesAndOrder) {
  const std::string text = report::ToJson(MakeSampleResults());
  const std::vector<Result> parsed = report::ParseResults(text);
  EXPECT_EQ(report::ToJson(parsed), text);
  EXPECT_EQ(parsed.at(0).params, MakeSampleResults()[0].params);
  EXPECT_EQ(parsed.at(0).pods.at(0).metrics, MakeSampleResults()[0].pods[0].metrics);
}

TEST(Json, ReplacesInvalidUtf8) {
  // An invalid byte, an overlong NUL, a surrogate, a code point above U+10FFFF, and a truncated
  // sequence.
  const std::string name = "\xff|\xc0\x80|\xed\xa0\x80|\xf4\x90\x80\x80|é\0😀|\xe2\x82"s;
  EXPECT_EQ(report::ParseResults(report::ToJson(MakeSampleResults(name)))[0].pods[0].name,
            "�|��|���|����|é\0😀|��"s);
}

TEST(Json, RejectsInvalidInput) {
  const std::string text = report::ToJson(MakeSampleResults());
  std::string bad_status = text;
  bad_status.replace(text.find("failed"), 6, "foiled");
  for (const std::string& bad :
       {""s, "[]"s, text.substr(0, text.size() / 2), bad_status,
        R"({"format": 2, "scenarios": []})"s, R"({"format": 1, "scenarios": [{"name": 1}]})"s}) {
    EXPECT_THROW(report::ParseResults(bad), std::runtime_error) << bad;
  }
}

std::string EvaluateXpath(const std::vector<Result>& results, const char* xpath) {
  pugi::xml_document document;
  EXPECT_TRUE(document.load_string(report::ToJunit(results).c_str()));
  return pugi::xpath_query(xpath).evaluate_string(document);
}

TEST(Junit, HasACaseForEachCheckAndAtLeastOne) {
  std::vector<Result> all = MakeSampleResults();
  for (Status status : {Status::kSkipped, Status::kXfailed, Status::kXpassed}) {
    all[0].checks.push_back({.name = std::string(GetName(status)), .status = status});
  }
  all.push_back(RunLogBuilder().Evaluate());
  all.push_back(results::MakeErrorResult(RunLogBuilder().scenario, "sim", 1, "no ptrace"));
  all.push_back(results::MakeSkippedResult(RunLogBuilder().scenario, "sim", 1,
                                           results::SkipCause::kInterrupted));
  for (const auto& [xpath, expected] : std::vector<std::pair<const char*, const char*>>{
           {"concat(/*/@tests, /*/@failures, /*/@errors, /*/@skipped)", "8213"},
           {"concat(count(//testcase), count(//failure), count(//error), count(//skipped))",
            "8213"},
           {"concat(//testsuite[1]/@tests, //testsuite[2]/@tests)", "51"},
           {"//testcase[failure/@type='xpassed']/@name", "xpassed"},
           {"//testcase/@line", "100"},
           {"//property[@name='param.z']/@value", "0.1"},
           {"//error/@message", "no ptrace"},
           {"//failure",
            "s.toml:100\nexpected: at most 1 KiB\nactual:   12 GiB\n"
            "the worst window is from 0s to 1s\nlast output of z/w:\nhello\n"
            "to repeat: quotarig run s.toml\n"}}) {
    EXPECT_EQ(EvaluateXpath(all, xpath), expected) << xpath;
  }
}

TEST(Junit, EscapesSpecialCharacters) {
  std::vector<Result> all = MakeSampleResults("<a b=\"&amp;\">]]>'é\n\0\x1b\xff\xef\xbf\xbf."s);
  all[0].name = all[0].pods[0].processes[0].output = all[0].pods[0].name;
  const std::string safe = "<a b=\"&amp;\">]]>'é\n����.";
  EXPECT_EQ(EvaluateXpath(all, "//testsuite/@name"), safe);
  EXPECT_EQ(EvaluateXpath(all, "//testcase[2]/@name"), safe + " kernels");
  EXPECT_NE(EvaluateXpath(all, "//failure").find(":\n" + safe), std::string::npos);
}

// RFC 4180, into a map from heading to cell for each row.
std::vector<std::map<std::string, std::string>> ReadCsv(const std::string& text) {
  std::vector<std::vector<std::string>> lines = {{""}};
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' && !(quoted && text[i + 1] == '"')) {
      quoted = !quoted;
    } else if (!quoted && text[i] == ',') {
      lines.back().emplace_back();
    } else if (!quoted && text.compare(i, 2, "\r\n") == 0) {
      lines.push_back({""});
      ++i;
    } else {
      lines.back().back() += text[i];
      if (text[i] == '"') ++i;
    }
  }
  std::vector<std::map<std::string, std::string>> rows(lines.size() - 2);
  for (size_t row = 0; row < rows.size(); ++row) {
    EXPECT_EQ(lines[row + 1].size(), lines[0].size());
    for (size_t i = 0; i < lines[0].size(); ++i) rows[row][lines[0][i]] = lines[row + 1].at(i);
  }
  return rows;
}

TEST(Csv, HasARowForEachPod) {
  std::vector<Result> all = MakeSampleResults();
  all.push_back(results::MakeErrorResult(RunLogBuilder().scenario, "sim", 7, ""));
  all[1].params = {{"other", -2.0}, {"a", "x"s}};
  const auto rows = ReadCsv(report::ToCsv(all));
  const auto column = [&rows](const char* heading) {
    std::string cells;
    for (const auto& row : rows) cells.append(row.at(heading)).append("|");
    return cells;
  };
  EXPECT_EQ(column("pod"), "z|a||");
  EXPECT_EQ(column("status"), "failed|failed|error|");
  EXPECT_EQ(column("seed"), "'18446744073709551615|'18446744073709551615|7|");
  EXPECT_EQ(column("param.a"), "'1|'1|x|");
  EXPECT_EQ(column("param.other"), "||-2|");
  EXPECT_EQ(column("memory_peak"), "12884901888|0||");
  EXPECT_EQ(column("latency_p99_s"), "0.25|||");
}

TEST(Csv, PrefixesTextThatSpreadsheetsWouldParse) {
  const auto cell = [](const std::string& name) {
    return ReadCsv(report::ToCsv(MakeSampleResults(name))).at(0).at("pod");
  };
  for (const std::string name :
       {"trainer", "a,\"b\"\r\nc", "a;=1", "marble-1", "may", "é", "推理"}) {
    EXPECT_EQ(cell(name), name);
  }
  for (const std::string name :
       {"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1", "007", "1e5", ".5", "1-2", "(1)",
        "€5", "mar-1", "SEPT2", "True", "#N/A", "'a", "\"=1\""}) {
    EXPECT_EQ(cell(name), "'" + name);
  }
}

}  // namespace
}  // namespace quotarig::test
