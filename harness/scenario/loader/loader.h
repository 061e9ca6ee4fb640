// Parses scenario files into the model in harness/scenario/model. Every function validates its
// input and throws InputError if it is invalid.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/scenario/document/bundle.h"
#include "harness/scenario/document/file_store.h"
#include "harness/scenario/model/known_failure.h"
#include "harness/scenario/model/scenario.h"
#include "harness/support/text/input_error.h"

namespace quotarig::scenario {

// Reads each file in `paths` once, searching directories recursively in sorted order. In
// directories, skips hidden entries, include fragments and known-failures files. `overrides` are
// the "name=value" arguments of --set; each must name a matrix axis of some file. Scenarios whose
// files have the same stem get a directory prefix, as in "memory/race".
std::vector<Scenario> ReadScenarios(const std::vector<std::string>& paths,
                                    const std::vector<std::string>& overrides);

// As above, and also stores in `bundles` every file that was read, by scenario file.
std::vector<Scenario> ReadScenarios(const std::vector<std::string>& paths,
                                    const std::vector<std::string>& overrides, Bundles& bundles);

// Returns the scenarios of `bundle`, named as if its file were run alone. Does not read from disk.
// Throws InputError. REQUIRES: `bundle.files` is not empty.
std::vector<Scenario> ReadBundle(const Bundle& bundle);

// The unparsed flags of `quotarig exec`.
struct ExecRequest {
  std::optional<std::string> config;
  std::optional<std::string> model;
  std::optional<std::string> gpumem;
  std::optional<std::string> gpucores;
  std::optional<std::string> compute;
  int gpus = 1;
  std::vector<std::string> command;
};

// Returns a scenario with one pod, "exec", whose only process runs `request.command` in the current
// directory. Errors name the offending flag.
Scenario ReadExecScenario(const ExecRequest& request, FileStore& files);

std::vector<KnownFailure> ReadKnownFailures(const std::string& path, FileStore files = {});

}  // namespace quotarig::scenario
