#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/bytes.h"
#include "harness/cli/commands/commands.h"
#include "harness/cli/output/console.h"
#include "harness/cli/output/output_files.h"
#include "harness/results/evaluation/hash.h"
#include "harness/scenario/model/limits.h"
#include "harness/support/os/output_file.h"
#include "harness/support/text/strings.h"
#include "harness/support/text/unicode.h"
#include "harness/tools/import/import.h"
#include "harness/tools/import/startup_gap.h"

namespace quotarig::cli {
namespace {

struct ImportFlags {
  std::optional<std::string> trace;
  std::optional<std::string> output;
  std::optional<std::string> bound;
  bool keep_startup_gap = false;
  bool force = false;
};

constexpr std::string_view kChecksumPrefix =
    "# quotarig import replaces this file only while the text above has this checksum: ";

std::string FormatBoundAsToml(const std::string& argument) {
  const std::string word = ToLower(argument);
  if (word == "compute" || word == "memory") return '"' + word + '"';
  double fraction = -1;
  const char* const end = word.data() + word.size();
  if (std::from_chars(word.data(), end, fraction).ptr != end || !(fraction >= 0 && fraction <= 1)) {
    throw UsageError(fmt::format("--bound must be compute, memory or a number from 0 to 1, not {}",
                                 Quote(argument)));
  }
  return fmt::format("{}", fraction);
}

std::string AppendChecksum(std::string text) {
  results::Hash hash;
  hash.Add(text.data(), text.size());
  return text.append(kChecksumPrefix).append(hash.ToHex()).append("\n");
}

void CheckReplaceable(const std::string& path) {
  if (!GetFileId(path) || os::IsDescriptorPath(path)) return;
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (size == 0) return;
  const bool is_too_large = size > MiB(scenario::kMaxFileMib).count();
  const std::string text = is_too_large ? "" : os::ReadFile(path).value_or("");
  const size_t offset = text.rfind(kChecksumPrefix);
  const bool has_checksum = offset != std::string::npos;
  if (has_checksum && AppendChecksum(text.substr(0, offset)) == text) return;
  throw UsageError(fmt::format("-o {}: {}; --force replaces it", path,
                               has_checksum
                                   ? "the file has been edited since it was imported"
                                   : "the file exists and has no checksum from an import"));
}

int RunImport(const ImportFlags& flags) {
  const std::string& output = *flags.output;
  InputFiles inputs;
  inputs.Add(flags.trace);
  const OutputFlag outputs[] = {{"-o", output, OutputKind::kToml}};
  CheckOutputs(outputs, inputs);
  if (!flags.force) CheckReplaceable(output);
  import::ImportOptions import_options{.name = import::DeriveScenarioName(output),
                                       .bound = FormatBoundAsToml(flags.bound.value_or("compute"))};
  import::Trace trace = import::ReadTraceFile(*flags.trace);
  if (!flags.keep_startup_gap) import_options.removed_gap = import::RemoveStartupGap(trace);
  try {
    WriteReport(output, AppendChecksum(import::WriteScenario(trace, import_options)));
  } catch (const std::system_error& error) {
    throw UsageError(error.what());
  }
  std::string summary = fmt::format(
      "{}: kernels {}, kernel time {:.6g} s, GPUs {}; sequence \"{}\", assuming bound = {}\n",
      EscapeForDisplay(output), trace.dispatches.size(), ToSeconds(trace.ComputeKernelTime()),
      trace.gpu_count, import_options.name, import_options.bound);
  if (import_options.removed_gap > Duration::zero()) {
    summary += fmt::format("{}: {}\n", EscapeForDisplay(output),
                           import::DescribeRemovedGap(import_options.removed_gap));
  }
  if (const std::optional<import::IdleGap> gap = import::FindDominantEarlyGap(trace)) {
    summary += fmt::format(
        "{}: kept a gap of {:.6g} ms after kernel {}; if the profiler caused it, delete its "
        "`pause` line\n",
        EscapeForDisplay(output), ToSeconds(gap->length) * 1e3, gap->preceding_kernel_count);
  }
  if (output.starts_with("/dev/") || os::IsDescriptorPath(output)) {
    os::WriteAll(STDERR_FILENO, summary);
  } else {
    Console().Print(summary);
  }
  return 0;
}

}  // namespace

Command MakeImportCommand() {
  const auto flags = std::make_shared<ImportFlags>();
  Options options;
  options.AddString("TRACE", flags->trace, "", "PyTorch's JSON or rocprof's CSV, gzipped or not")
      .is_required = true;
  options
      .AddString("-o,--output", flags->output, "FILE", "The scenario to write, such as decode.toml")
      .is_required = true;
  options.AddString("--bound", flags->bound, "compute|memory|FRACTION",
                    "The bottleneck to assume for every kernel (compute)");
  options.AddSwitch("--keep-startup-gap", flags->keep_startup_gap,
                    "Keep the gap that a profiler leaves as it starts");
  options.AddSwitch("--force", flags->force,
                    "Replace the output even if import did not write it, or it has been edited");
  return {
      .name = "import",
      .summary = "Turn a profiler's trace into a scenario",
      .footer = "Only the kernels' names, shapes and times are copied.",
      .options = options,
      .run = [flags] { return RunImport(*flags); },
  };
}

}  // namespace quotarig::cli
