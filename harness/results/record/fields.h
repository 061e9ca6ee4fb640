// The JSON keys of a record file. Every release must read the files of earlier ones, so no key may
// change, and a key that is added within a format version must be read as optional.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/results/record/record_file.h"
#include "harness/support/json/fields.h"
#include "harness/support/serialization/fields.h"

namespace quotarig::record {

inline constexpr uint64_t kFormatVersion = 1;
inline constexpr char kKind[] = "quotarig record";
inline constexpr char kArgumentsKey[] = "arguments";

// File contents are deduplicated in StoredRecord::texts, since many scenarios may include one file.
struct StoredFile {
  std::vector<std::string> paths;
  uint64_t text_index = 0;
};
struct StoredProfile {
  std::string name;
  uint64_t text_index = 0;
};
struct StoredSource {
  std::vector<StoredFile> files;
  std::vector<std::string> sets;
  std::map<std::string, StoredProfile> profiles;
};
struct StoredRecord {
  RecordFile record_file;  // without its sources
  std::vector<StoredSource> sources;
  std::vector<std::string> texts;
  uint64_t format = kFormatVersion;
  std::string kind = kKind;
};

struct RecordFormat {
  static void VisitFields(MaybeConst<scenario::Location> auto& location, auto field) {
    field("file", location.file);
    field("line", location.line);
  }

  static void VisitFields(MaybeConst<run_log::Range> auto& range, auto field) {
    field("least", range.min);
    field("most", range.max);
  }

  static void VisitFields(MaybeConst<Step> auto& step, auto field) {
    VisitFields(step.location, field);
    field("process", step.process);
    field("place", step.path);
    field("action", step.action);
    field("order", step.order);
    field("begun", step.start_count);
    field("statuses", step.status_counts);
    field("returned", step.return_values);
    field("trouble", step.error);
  }

  static void VisitFields(MaybeConst<Check> auto& check, auto field) {
    VisitFields(check.location, field);
    field("name", check.name);
    field("status", check.status);
    field("metric", check.metric);
    field("value", check.value);
  }

  static void VisitFields(MaybeConst<FileFingerprint> auto& fingerprint, auto field) {
    field("name", fingerprint.name);
    field("hash", fingerprint.hash);
    field("built_in", fingerprint.built_in);
  }

  static void VisitFields(MaybeConst<ScenarioEntry> auto& entry, auto field) {
    field("name", entry.result.name);
    field("source", entry.source_index);
    field("cell", entry.name_in_source);
    field("programs", entry.programs);
    field("status", entry.result.status);
    field("message", entry.result.message);
    field("digest", entry.result.digest);
    field("elapsed_s", entry.result.elapsed_s);
    field("metrics", entry.result.metrics);
    field("checks", entry.result.checks);
    field("unrepeatable", entry.result.unrepeatable);
    field("steps", entry.result.steps);
  }

  static void VisitFields(MaybeConst<RunOptions> auto& options, auto field) {
    field("backend", options.backend);
    field("real_device", options.real_device);
    field("real_time", options.real_time);
    field("seed", options.seed);
    field("repeat", options.repeat_count);
    field("interposer", options.interposer);
    field("preload", options.preload);
    field("hip", options.hip);
    field("external_allocator", options.external_allocator);
    field("cpu_budget_s", options.cpu_budget_s);
    field("timeout_s", options.timeout_s);
  }

  static void VisitFields(MaybeConst<scenario::KnownFailure> auto& failure, auto field) {
    VisitFields(failure.location, field);
    field("scenario", failure.scenario);
    field("check", failure.check);
    field("reason", failure.reason);
  }

  static void VisitFields(MaybeConst<StoredFile> auto& file, auto field) {
    field("paths", file.paths);
    field("text", file.text_index);
  }

  static void VisitFields(MaybeConst<StoredProfile> auto& profile, auto field) {
    field("name", profile.name);
    field("text", profile.text_index);
  }

  static void VisitFields(MaybeConst<StoredSource> auto& source, auto field) {
    field("files", source.files);
    field("sets", source.sets);
    field("profiles", source.profiles);
  }

  static void VisitFields(MaybeConst<StoredRecord> auto& stored, auto field) {
    field("format", stored.format);
    field("kind", stored.kind);
    field("version", stored.record_file.version);
    field("run", stored.record_file.options);
    field("known_failures", stored.record_file.known_failures);
    field("scenarios", stored.record_file.entries);
    field("sources", stored.sources);
    field("texts", stored.texts);
    // Optional: written only if it is not empty, and read separately.
    auto& arguments = stored.record_file.options.arguments;
    if (!arguments.empty()) field(kArgumentsKey, arguments);
  }
};

// These fail when a struct gains a member, which then needs a field in RecordFormat.
static_assert(serialization::CountFields<run_log::Range>() == 2);
static_assert(serialization::CountFields<Step>() == 9);
static_assert(serialization::CountFields<Check>() == 5);
static_assert(serialization::CountFields<FileFingerprint>() == 3);
static_assert(serialization::CountFields<RecordedResult>() == 11);
static_assert(serialization::CountFields<ScenarioEntry>() == 4);
static_assert(serialization::CountFields<RunOptions>() == 12);
static_assert(serialization::CountFields<scenario::KnownFailure>() == 4);
static_assert(serialization::CountFields<RecordFile>() == 5);

using RecordWriter = JsonFieldWriter<RecordFormat>;
using RecordReader = JsonFieldReader<RecordFormat>;

}  // namespace quotarig::record
