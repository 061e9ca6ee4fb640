#include "harness/scenario/schema/reference.h"

#include <fmt/core.h>

#include "harness/scenario/document/field_value.h"
#include "harness/scenario/model/calls.h"
#include "harness/scenario/model/expectation.h"
#include "harness/scenario/model/limits.h"
#include "harness/scenario/schema/scenario_keys.h"

namespace quotarig::scenario {
namespace {

constexpr std::string_view kIntroduction =
    R"(<!-- Generated from harness/scenario/schema by `cmake --build build --target scenario_docs`. -->
# Scenario reference

A scenario is a TOML file in UTF-8 or UTF-16. Unknown keys are errors. For completion and hover text
in Taplo or Even Better TOML, start the file with `#:schema` and the path to
[scenario.schema.json](scenario.schema.json).

[Keys](#keys) · [Steps](#steps) · [Calls](#calls) · [Metrics](#metrics) · [Values](#values) ·
[Addresses](#addresses) · [Sweeps](#sweeps) · [Includes](#includes) ·
[Known failures](#known-failures) · [Limits](#limits)
)";

constexpr std::string_view kGuide = R"(
## Values

Numbers and flags may be written in quotes. Units, keywords and the names of models, calls, statuses
and metrics may be in any letter case; keys and your own names are exact.

| Type | Examples | Notes |
|---|---|---|
| duration | `"50us"`, `"50µs"`, `"1.5s"`, `"1m30s"` | `ns`, `us`, `ms`, `s` or `sec`, `m` or `min`, `h`. Only 0 needs no unit. |
| size | `4096`, `"16Gi"`, `"16 GiB"`, `"1.5GB"` | Bytes. `Ki` or `KiB` to `Pi` or `PiB` are powers of 1024; `KB` to `PB` are powers of 1000. `"16G"` is rejected, because tools interpret it differently. So is a bare number from 1 to 1048575 in an `[[expect]]`: write `"1024MiB"` or `"1024B"`. |
| MiB | `16384`, `"16Gi"`, `"16k"` | A whole number of MiB, or a size that is one. `"16k"` is 16000, as Kubernetes prints it. |
| percent | `25`, `"25%"` | A whole number from 1 to 100. |
| name | `"trainer"`, `"größe 2"` | Not empty, with no `/` or control character, and unique among its kind. |
| text | `"debug"`, `3`, `true` | A number such as `1.10` or `0xff` needs quotes, which keep its spelling. |
| measure | `"16GiB"`, `"20ms"`, `0.02`, `["CardNotHealth"]` | In the metric's unit. Seconds may be a number or a duration. |

## Addresses

| Address | Means |
|---|---|
| `trainer` | The pod |
| `trainer/app` | Its container `app` |
| `trainer/app/worker` | That container's process `worker` |
| `trainer/worker` | The process `worker`, in any container |
| `trainer-*/p?` | Each match: `*` matches any sequence of characters and `?` one character |

A pattern that matches nothing is an error. Where the second part matches both a container and a
process, it means the process in a pod with one container, and the container in any other pod or for
a metric that processes do not have.

## Sweeps

```toml
[matrix]
limit = [25, 50]
work = [{ name = "short", time = "50us" }, { name = "long", time = "20ms" }]

[kernel.step]
time = "${work.time}"
```

In `sweep.toml` this makes four cells, from `sweep[limit=25,work=short]` to
`sweep[limit=50,work=long]`. A table without a `name` is labelled by its fields, as in `work.time=50us`. A
list, or a table without a `name` that holds a list or a table, is labelled by its position, from 1.

| Form | Does |
|---|---|
| `"${limit}"` | Is replaced by the value, of any type, including a list of steps or a table |
| `"${limit}ms"` | Interpolates the value into a string |
| `"$${HOME}"` | Gives a literal `${HOME}` |
| `--set limit=75` | Runs that value alone, listed or not |
| `--set work=long`, `--set work.time=20ms` | Selects tables by name or by field |

Values are replaced in included files too, but not in keys or in the matrix itself. A file with no
`[matrix]` is left as written.

## Includes

An included file may hold `format`, `description`, `include`, `[kernel.NAME]`, `[sequence.NAME]` and
`[[node]]`. Its nodes come before those of the file that includes it.

A whole scenario, which is a file with a `[[pod]]`, can be included too if it has no `[matrix]`. It contributes
its kernels, its sequences and what it includes itself. Its pods, nodes and other keys are ignored.

Given a directory, `quotarig run` reads every `.toml` file under it that is not hidden. It skips
known-failures files, and files that hold only what may be included. If one of those has a
`description` and no file of the run includes it, it is reported as a scenario without pods.
)";

std::string FormatCodeList(const StringViews& words, std::string_view separator = ", ") {
  return words.empty() ? "" : "`" + Join(words, fmt::format("`{}`", separator)) + "`";
}

std::string FormatNumericType(const KeySpec& key) {
  if (key.min == key.max) return fmt::format("`{}`", key.min);
  const bool is_unbounded = key.max >= std::numeric_limits<int>::max();
  return (key.type == KeyType::kInteger ? "integer " : "number ") +
         FormatRange(key.min, is_unbounded ? INT64_MAX : key.max);
}

std::string FormatKeyType(const KeySpec& key) {
  switch (key.type) {
    case KeyType::kString:
      return "text";
    case KeyType::kName:
      return "name";
    case KeyType::kBoolean:
      return "flag";
    case KeyType::kInteger:
    case KeyType::kNumber:
      return FormatNumericType(key);
    case KeyType::kPercent:
      return "percent";
    case KeyType::kSize:
      return "size";
    case KeyType::kMebibytes:
      return "MiB";
    case KeyType::kDuration:
      return key.min > 0 ? "duration above 0" : "duration";
    case KeyType::kChoice:
      if (key.name == "call" || key.name == "metric")
        return fmt::format("a [{0}](#{0}s)", key.name);
      return FormatCodeList(key.choices);
    case KeyType::kChoiceList:
      return FormatCodeList(key.choices) + ", or several with commas";
    case KeyType::kFraction:
      return FormatCodeList(key.choices) + ", or 0 to 1";
    case KeyType::kStatusList:
      return "`hipError_t` name, or a list";
    case KeyType::kMetricValue:
      return "measure";
    case KeyType::kIntegerList:
      return "list of integers";
    case KeyType::kStringList:
      return "list of text";
    case KeyType::kStringMap:
      return "table of text";
    case KeyType::kMatrix:
      return "[table of lists](#sweeps)";
    case KeyType::kSteps:
      return "list of [steps](#steps)";
    case KeyType::kBranches:
      return "list of lists of steps";
    case KeyType::kTable:
    case KeyType::kTables:
    case KeyType::kNamedTables:
      break;
  }
  return FormatCodeList({GetTableSpec(key.table).title});
}

std::string FormatKeyTables(TableId first, TableId last) {
  std::string text;
  for (const TableSpec& table : GetTableSpecs()) {
    if (table.id < first || table.id > last) continue;
    if (table.id != TableId::kScenario && table.id != TableId::kKnownFailures) {
      text += fmt::format("\n### `{}`\n", table.title.starts_with('[') ? table.title : table.name);
    }
    text +=
        fmt::format("\n{}\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n", table.help);
    for (const KeySpec& key : table.keys) {
      const std::string default_text = key.required ? "required"
                                       : key.default_value.empty()
                                           ? ""
                                           : FormatCodeList({key.default_value});
      text += fmt::format("| `{}` | {} | {} | {} |\n", key.name, FormatKeyType(key), default_text,
                          key.help);
    }
  }
  return text;
}

// Returns names[i] for each bit i that is set in `bits`.
StringViews ListSetBitNames(unsigned bits, const StringViews& names) {
  StringViews set_names;
  for (size_t i = 0; i < names.size(); ++i) {
    if ((bits >> i & 1) != 0) set_names.push_back(names[i]);
  }
  return set_names;
}

std::string FormatCallsSection() {
  constexpr std::string_view kOperands[] = {"", "`size`, and optionally `as`", "`of`", "`gpu`",
                                            "`of`, which another process has exported"};
  std::string text = "\n## Calls\n\n| Call | Needs | `returns` | Note |\n|---|---|---|---|\n";
  for (const CallInfo& call : kCalls) {
    text += fmt::format(
        "| `{}` | {} | {} | {} |\n", call.name, kOperands[static_cast<int>(call.operand)],
        FormatCodeList(ListSetBitNames(call.returns, ListNames(kReturnKeys))), call.note);
  }
  return text;
}

std::string FormatMetricsSection() {
  constexpr std::string_view kUnits[] = {"number", "percent", "size", "seconds",
                                         "text",   "list",    "flag"};
  std::string text =
      "\n## Metrics\n\n| Metric | Unit | Of | Takes | Meaning |\n|---|---|---|---|---|\n";
  for (const MetricInfo& metric : kMetrics) {
    const StringViews subjects =
        ListSetBitNames(metric.scope, {"pod", "container", "process", "GPU", "node"});
    const StringViews keys = ListSetBitNames(metric.scope / kScopeInstant,
                                             {"`at`", "`from`, `to`, `window`", "`sequence`"});
    text += fmt::format("| `{}` | {} | {} | {} | {} |\n", metric.name,
                        kUnits[static_cast<int>(metric.unit)], Join(subjects, ", "),
                        Join(keys, ", "), metric.description);
  }
  return text + fmt::format(
                    "\nText and lists take `equals` or `contains`, flags take `equals`, and the "
                    "rest take `min`, `max` or\n`equals`.\n\nThe reasons are {}.\n",
                    FormatCodeList(GetReasonNames()));
}

std::string FormatLimitsSection() {
  constexpr std::pair<std::string_view, int64_t> kRows[] = {
      {"MiB in a file", kMaxFileMib},
      {"Values in a file", kMaxFileValues},
      {"Table headers and dotted keys in a file", kMaxFileTables},
      {"Levels of nesting, and of `play`, `fork` and `parallel`", kMaxNesting},
      {"Levels of `include`", kMaxIncludeDepth},
      {"Bytes in a name", kMaxNameBytes},
      {"Hours in a duration", kMaxHours},
      {"Nodes", kMaxNodes},
      {"GPUs on a node", kMaxGpusPerNode},
      {"Pods", kMaxPods},
      {"Processes", kMaxProcesses},
      {"Replicas of one pod, node or process", kMaxReplicas},
      {"Threads in a process", kMaxThreads},
      {"Steps, as written", kMaxSteps},
      {"Streams in a `launches` step", kMaxStreams},
      {"Distinct functions in `fail` events", kMaxFailingCalls},
      {"Lists in a matrix", kMaxAxes},
      {"Cells in a matrix", kMaxCells},
      {"Values after expansion", kMaxExpandedValues}};
  std::string text =
      "\n## Limits\n\nThese limit what the parser accepts; a host may not be able to run a "
      "scenario that large.\n\n| What | At most "
      "|\n|---|--:|\n";
  for (const auto& [quantity, limit] : kRows)
    text += fmt::format("| {} | {} |\n", quantity, FormatWithCommas(limit));
  return text + fmt::format(
                    "\nThe last bounds the product of the others. It counts each value once for "
                    "every replica and match\nthat copies it, and every {} bytes of text as one "
                    "more. The cells of a matrix get equal shares.\n",
                    kTextBytesPerValue);
}

}  // namespace

std::string GenerateReferencePage() {
  return Join(
      {kIntroduction, "\n## Keys\n", FormatKeyTables(TableId::kScenario, TableId::kHardware),
       "\n## Steps\n\nA step is a table with one of the keys ",
       FormatCodeList(ListNames(GetStepSpecs())), ".\n",
       FormatKeyTables(TableId::kCall, TableId::kReturns), FormatCallsSection(),
       FormatMetricsSection(), kGuide, "\n## Known failures\n",
       FormatKeyTables(TableId::kKnownFailures, TableId::kFailure), FormatLimitsSection()},
      "");
}

}  // namespace quotarig::scenario
