// The HTML report: one self-contained file with its style sheet, script and data.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "harness/results/evaluation/result.h"
#include "harness/results/timeline/timeline.h"
#include "harness/support/json/writer.h"

namespace quotarig::timeline {

// The style of the JSON inside the page's <script> elements.
inline constexpr JsonStyle kPageJsonStyle{.escaping = JsonEscaping::kHtml,
                                          .omits_zero_fraction = true};

// Returns one run's data for a page of `run_count` runs, which share the page's size limit equally.
std::string FormatRunJson(const Timeline& timeline, size_t run_count);

// Passes the page to `write` in chunks. `run_json` returns FormatRunJson() for the result at
// `index`, or nullopt if it has no timeline.
void WritePage(std::span<const results::Result> results,
               const std::function<std::optional<std::string>(size_t index)>& run_json,
               const std::function<void(std::string_view)>& write);

}  // namespace quotarig::timeline
