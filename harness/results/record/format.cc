#include "harness/results/record/format.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "harness/results/evaluation/evaluate.h"
#include "harness/results/record/fields.h"
#include "harness/results/report/json.h"
#include "harness/scenario/document/document_node.h"
#include "harness/scenario/loader/loader.h"
#include "harness/scenario/schema/profile_text.h"
#include "harness/support/os/file.h"
#include "harness/support/text/encoding.h"

namespace quotarig::record {
namespace {

constexpr Bytes kMaxFileSize = GiB(1);

void Require(bool condition, const char* cause, const char* pointer) {
  if (!condition) throw JsonFieldError{cause, pointer};
}

StoredRecord ToStoredRecord(const RecordFile& record_file) {
  StoredRecord stored{record_file};
  std::map<std::string, uint64_t> indices;
  const auto intern_text = [&](const std::string& text) {
    const auto [index, is_new] = indices.emplace(text, stored.texts.size());
    if (is_new) stored.texts.push_back(text);
    return index->second;
  };
  for (const scenario::Bundle& bundle : record_file.sources) {
    StoredSource& source = stored.sources.emplace_back(StoredSource{.sets = bundle.overrides});
    for (const scenario::BundledFile& file : bundle.files) {
      source.files.push_back({file.paths, intern_text(file.text)});
    }
    for (const auto& [model, profile] : bundle.profiles) {
      source.profiles[model] = {profile->name, intern_text(scenario::FormatProfile(*profile))};
    }
  }
  return stored;
}

RecordFile FromStoredRecord(StoredRecord stored) {
  size_t expanded = 0;
  const auto get_text = [&](uint64_t index) -> const std::string& {
    Require(index < stored.texts.size(), "has a text index that is out of range", "/sources");
    expanded += stored.texts[index].size();
    Require(expanded <= kMaxFileSize.count(), "expands to more than 1 GiB", "/sources");
    return stored.texts[index];
  };
  RecordFile& record_file = stored.record_file;
  for (const StoredSource& source : stored.sources) {
    scenario::Bundle& bundle =
        record_file.sources.emplace_back(scenario::Bundle{.overrides = source.sets});
    Require(!source.files.empty(), "has a source with no files", "/sources");
    for (const StoredFile& file : source.files) {
      Require(!file.paths.empty(), "has a file with no path", "/sources");
      bundle.files.push_back({file.paths, get_text(file.text_index)});
    }
    for (const auto& [model, profile] : source.profiles) {
      bundle.profiles[model] = scenario::ParseProfile(profile.name, get_text(profile.text_index));
    }
  }
  for (ScenarioEntry& entry : record_file.entries) {
    Require(entry.source_index < record_file.sources.size(),
            "has a source index that is out of range", "/scenarios");
    entry.result.backend = record_file.options.backend;
    if (entry.result.status == GetName(results::Status::kSkipped))
      entry.result.skip_cause = results::ParseSkipCause(entry.result.message);
  }
  for (const double seconds : {record_file.options.cpu_budget_s, record_file.options.timeout_s}) {
    Require(seconds >= kMinTimeLimitSeconds && seconds <= kMaxTimeLimitSeconds,
            "has a cpu_budget_s or timeout_s outside the range 0.01 to 1e6", "/run");
  }
  Require(
      record_file.options.repeat_count >= 1 && record_file.options.repeat_count <= kMaxRepeatCount,
      "must be from 1 to 10000", "/run/repeat");
  return std::move(record_file);
}

class Document {
 public:
  Document(std::string_view bytes, const std::string& name)
      : file_(scenario::Origin::FromName(name)), text_(DecodeAndValidate(bytes)) {
    try {
      json_ = ParseJson(text_);
    } catch (const JsonParseError& error) {
      const std::string_view before(text_.data(), std::min(error.offset, text_.size()));
      scenario::ThrowInputError(
          {file_.source, 1 + static_cast<int>(std::ranges::count(before, '\n'))},
          before.size() == text_.size() ? "the file is truncated: unexpected end of JSON"
                                        : "the file is corrupt: this is not valid JSON");
    }
  }

  bool is_results_file() const {
    return json_.FindMember("kind") == nullptr && json_.FindMember("scenarios") != nullptr;
  }

  std::vector<RecordedResult> ReadResults() const {
    std::vector<RecordedResult> recorded_results;
    try {
      for (const results::Result& result : report::ParseResults(text_)) {
        recorded_results.push_back(ToRecordedResult(result));
      }
    } catch (const std::runtime_error& error) {
      scenario::ThrowInputError(file_, error.what());
    }
    return recorded_results;
  }

  RecordFile ReadRecord() const {
    if (is_results_file()) {
      scenario::ThrowInputError(file_,
                                "these are results from --json; a record comes from --record");
    }
    if (json_.GetMemberOrNull("kind").text != kKind)
      scenario::ThrowInputError(file_, kNotARecordMessage);
    try {
      uint64_t format = 0;
      RecordReader::ReadField(json_, "format", format);
      Require(format > 0, "must be 1 or more", "/format");
      if (format > kFormatVersion) {
        throw InputError(
            fmt::format("unsupported record format {}: this quotarig reads formats up to {}; use a "
                        "newer version",
                        format, kFormatVersion));
      }
      StoredRecord stored;
      RecordReader::Read(json_, stored);
      if (json_.FindMember(kArgumentsKey) != nullptr)
        RecordReader::ReadField(json_, kArgumentsKey, stored.record_file.options.arguments);
      return FromStoredRecord(std::move(stored));
    } catch (const JsonFieldError& field_error) {
      scenario::ThrowInputError(
          file_, fmt::format("the file is corrupt: {} {}", field_error.pointer, field_error.cause));
    } catch (const InputError& error) {
      scenario::ThrowInputError(file_, error.what());
    }
  }

 private:
  static constexpr std::string_view kNotARecordMessage =
      "this is not a record; `run --record` writes them";

  std::string DecodeAndValidate(std::string_view bytes) const {
    if (bytes.starts_with("\x1f\x8b"))
      scenario::ThrowInputError(file_, "the file is gzip-compressed; decompress it first");
    std::string text = DecodeText(bytes, file_.source->name);
    const size_t start = text.find_first_not_of(" \t\n");
    if (start == std::string::npos) scenario::ThrowInputError(file_, "the file is empty");
    if (text[start] != '{') scenario::ThrowInputError(file_, kNotARecordMessage);
    return text;
  }

  scenario::Origin file_;
  std::string text_;
  JsonValue json_;
};

}  // namespace

std::string SerializeRecord(const RecordFile& record_file) {
  return RecordWriter::ToJson(ToStoredRecord(record_file), 1) + "\n";
}

RecordFile ParseRecord(std::string_view bytes, const std::string& name) {
  return Document(bytes, name).ReadRecord();
}

std::vector<RecordedResult> ParseRecordedResults(std::string_view bytes, const std::string& name) {
  const Document document(bytes, name);
  if (document.is_results_file()) return document.ReadResults();
  std::vector<RecordedResult> recorded_results;
  for (ScenarioEntry& entry : document.ReadRecord().entries)
    recorded_results.push_back(std::move(entry.result));
  return recorded_results;
}

std::string ReadInputFile(const std::string& path) {
  const os::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  char buffer[65536];
  for (ssize_t count = 0; file; bytes.append(buffer, count)) {
    count = TEMP_FAILURE_RETRY(read(file.get(), buffer, sizeof buffer));
    if (count == 0) return bytes;
    if (count < 0) break;
    if (bytes.size() > kMaxFileSize.count()) {
      scenario::ThrowInputError(scenario::Origin::FromName(path),
                                "the file is larger than the limit of 1 GiB");
    }
  }
  const std::string cause = std::strerror(errno);
  scenario::ThrowInputError(scenario::Origin::FromName(path), "cannot read it: " + cause);
}

}  // namespace quotarig::record
