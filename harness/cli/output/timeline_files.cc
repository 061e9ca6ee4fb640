#include "harness/cli/output/timeline_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "harness/cli/output/output_files.h"
#include "harness/results/timeline/page.h"
#include "harness/results/timeline/trace.h"
#include "harness/support/os/output_file.h"

namespace quotarig::cli {
namespace {

bool HasTimeline(const results::Result& result) { return !result.digest.empty(); }

// Writes the chunks that `fill` produces to a new file at `path`, and returns `path`.
template <typename Fill>
std::string WriteTimelinePart(std::string path, Fill fill) {
  const os::Fd file(
      os::CheckSyscall(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "write " + path));
  fill([&](std::string_view chunk) {
    if (!os::WriteAll(file.get(), chunk)) os::ThrowErrno("write " + path);
  });
  return path;
}

bool ReportMissingTimeline(const std::string& path, const results::Result& result) {
  PrintError(
      fmt::format("{} was not written because the timeline of {} is missing", path, result.name));
  return false;
}

}  // namespace

TimelineFiles::TimelineFiles(const ReportFlags& flags, size_t run_count)
    : flags_(flags), parts_(run_count) {
  if (flags.html || flags.trace) directory_.emplace();
}

TimelineParts TimelineFiles::WriteParts(size_t index, const scenario::Scenario& scenario,
                                        const runner::ScenarioRun& scenario_run) const {
  if (!is_enabled() || !HasTimeline(scenario_run.result)) return {};
  const std::string stem = fmt::format("{}/{}", directory_->path(), index);
  TimelineParts parts;
  try {
    const timeline::Timeline timeline(scenario_run.GetEffectiveScenario(scenario),
                                      scenario_run.run_log);
    if (flags_.html) {
      parts.page_data_path = WriteTimelinePart(stem + ".json", [&](const auto& write) {
        write(timeline::FormatRunJson(timeline, parts_.size()));
      });
    }
    if (flags_.trace) {
      parts.trace_path = WriteTimelinePart(stem + ".trace", [&](const auto& write) {
        timeline::WriteTrace(timeline, static_cast<uint32_t>(index), write);
      });
    }
  } catch (const std::exception& error) {
    PrintError(error.what());
  }
  return parts;
}

bool TimelineFiles::Finish(std::span<const results::Result> results) {
  bool succeeded = true;
  for (const auto& [path, write] : {std::pair{flags_.html, &TimelineFiles::WritePage},
                                    {flags_.trace, &TimelineFiles::WriteTrace}}) {
    try {
      if (path && !(this->*write)(results)) succeeded = false;
    } catch (const std::exception& error) {
      PrintError(error.what());
      succeeded = false;
    }
  }
  directory_.reset();
  return succeeded;
}

bool TimelineFiles::WritePage(std::span<const results::Result> results) const {
  bool is_complete = true;
  const auto read_part = [&](size_t index) -> std::optional<std::string> {
    if (!HasTimeline(results[index])) return std::nullopt;
    const std::optional<std::string>& path = parts_[index].page_data_path;
    std::optional<std::string> json = path ? os::ReadFile(*path) : std::nullopt;
    if (!json) is_complete = ReportMissingTimeline(*flags_.html, results[index]);
    return json;
  };
  WriteOutput(*flags_.html, [&](const os::OutputFile& file) {
    timeline::WritePage(results, read_part, [&](std::string_view chunk) { file.Write(chunk); });
    return is_complete;
  });
  return is_complete;
}

bool TimelineFiles::WriteTrace(std::span<const results::Result> results) const {
  bool is_complete = true;
  WriteOutput(*flags_.trace, [&](const os::OutputFile& file) {
    for (size_t index = 0; index < results.size(); ++index) {
      if (!HasTimeline(results[index])) continue;
      const std::optional<std::string>& path = parts_[index].trace_path;
      const os::Fd part(path ? open(path->c_str(), O_RDONLY | O_CLOEXEC) : -1);
      if (!part) {
        is_complete = ReportMissingTimeline(*flags_.trace, results[index]);
        continue;
      }
      unlink(path->c_str());
      char buffer[65536];
      while (const ssize_t count = TEMP_FAILURE_RETRY(read(part.get(), buffer, sizeof buffer))) {
        if (count < 0) os::ThrowErrno("read " + *path);
        file.Write({buffer, static_cast<size_t>(count)});
      }
    }
    return is_complete;
  });
  return is_complete;
}

}  // namespace quotarig::cli
