// Terminal output. Each function returns complete lines, or "". User-supplied text is escaped, so
// that it cannot move the cursor or change the colour.
#pragma once

#include <span>
#include <string>

#include "harness/results/evaluation/result.h"

namespace quotarig::report {

// The status, name and times, followed by lines for warnings and other notes.
std::string FormatScenarioLine(const results::Result& result, bool use_color = false);

// For a result with IsFailure(): the failed checks, the last output of the relevant processes, and
// the command that reruns it.
std::string FormatFailureDetails(const results::Result& result, bool use_color = false);

// Totals, then a last line of exactly "N passed, N failed[, N skipped]", never coloured. That line
// counts xfailed as passed, and xpassed and error as failed.
std::string FormatSummary(std::span<const results::Result> results, bool use_color = false);

// For each file with a matrix, a table with a row for each cell and a column for each [[expect]].
std::string FormatSweepTables(std::span<const results::Result> results, bool use_color = false);

}  // namespace quotarig::report
