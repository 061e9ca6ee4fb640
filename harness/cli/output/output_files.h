// Validates and writes the output files of commands.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "harness/cli/options/input_files.h"
#include "harness/cli/options/report_flags.h"
#include "harness/cli/options/run_options.h"
#include "harness/support/os/output_file.h"

namespace quotarig::cli {

// Returns true if both paths refer to the same output file, which need not exist yet.
bool IsSameOutput(const std::string& first_path, const std::string& second_path);

// Every command that writes files calls this once before it runs anything, so that the results of a
// long run are not lost. Throws UsageError if an output
// - is not writable, or has a name that its OutputKind excludes;
// - is one of `inputs`, except an existing report that only a program's arguments refer to;
// - is a program or a library; or
// - is the same file as another output.
// If `inputs` has programs, existing outputs are watched for reads from this call onwards.
void CheckOutputs(std::span<const OutputFlag> outputs, const InputFiles& inputs);
// As above, after adding the files that `options` names to `outputs` and `inputs`.
void CheckOutputs(std::vector<OutputFlag> outputs, InputFiles& inputs, const RunOptions& options);

// Atomically replaces the file at `path`, unless `write` returns false. Throws std::system_error on
// an I/O error. If the file was read since CheckOutputs, writes `path`.new instead and throws
// std::runtime_error with both paths.
void WriteOutput(const std::string& path, const std::function<bool(const os::OutputFile&)>& write);
void WriteReport(const std::string& path, const std::string& text);

}  // namespace quotarig::cli
