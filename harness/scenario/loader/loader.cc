#include "harness/scenario/loader/loader.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "harness/scenario/document/paths.h"
#include "harness/scenario/loader/includes.h"
#include "harness/scenario/loader/matrix.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/support/text/unicode.h"

namespace quotarig::scenario {
namespace {

constexpr size_t kMaxErrors = 20;

bool IsKnownFailuresFile(const DocumentNode& root) {
  // A known-failures file with no entries has only `format`.
  return root.Find("format") != nullptr &&
         root.children.size() == (root.Find("failure") != nullptr ? 2 : 1);
}

std::vector<KnownFailure> ParseKnownFailures(const DocumentNode& root) {
  CheckFormat(root);
  std::vector<KnownFailure> failures;
  for (const Table& table : Table(root, TableId::kKnownFailures).GetTables("failure")) {
    for (const char* key : {"scenario", "check", "reason"}) {
      if (Trim(table.GetString(key)).empty()) table[key].Reject("cannot be empty");
    }
    failures.push_back({table.origin().location(), table.GetString("scenario"),
                        table.GetString("check"), table.GetString("reason")});
  }
  return failures;
}

// Returns the last `count` directory components of `file`, each followed by "/".
std::string GetTrailingDirectories(const std::string& file, size_t count) {
  const std::string path = ToAbsolutePath(file);
  const StringViews parts = Split(path, '/');
  std::string directories;
  for (size_t i = parts.size() - std::min(count + 1, parts.size()); i + 1 < parts.size(); ++i) {
    directories.append(parts[i]).append("/");
  }
  return directories;
}

// Prefixes the names of scenarios whose files have the same stem with enough directories to make
// them unique.
void DisambiguateScenarioNames(std::vector<Scenario>& scenarios) {
  constexpr size_t kMaxDirectoryCount = 64;
  std::map<std::string, std::set<std::string>> by_stem;
  for (const Scenario& scenario : scenarios) by_stem[GetStem(scenario.file)].insert(scenario.file);
  std::map<std::string, std::string> prefixes;
  for (const auto& [stem, files] : by_stem) {
    std::set<std::string> distinct = {""};
    for (size_t count = 1; distinct.size() < files.size() && count <= kMaxDirectoryCount; ++count) {
      distinct.clear();
      for (const std::string& file : files)
        distinct.insert(prefixes[file] = GetTrailingDirectories(file, count));
    }
  }
  for (Scenario& scenario : scenarios) scenario.name.insert(0, prefixes[scenario.file]);
}

// The state of one ReadScenarios() call.
class ScenarioLoader {
 public:
  explicit ScenarioLoader(const std::vector<std::string>& overrides, Bundles* bundles = nullptr)
      : overrides_(ParseOverrides(overrides)), bundles_(bundles) {}
  explicit ScenarioLoader(const Bundle& source)
      : overrides_(ParseOverrides(source.overrides)), file_store_(source) {}

  std::vector<Scenario> Read(const std::vector<FoundFile>& files) {
    for (const FoundFile& file : files)
      RunAndCollectError([&] { bundles_ != nullptr ? ReadAndBundleFile(file) : ReadFile(file); });
    // A fragment that has a description and is never included is probably a scenario without pods.
    for (const DocumentNode& root : described_fragments_) {
      if (!errors_.empty() || included_.contains(file_store_.GetFileId(root.origin.source->name)))
        continue;
      RunAndCollectError([&] { ReadRoot(root); });
    }
    if (errors_.size() > kMaxErrors) {
      const size_t omitted_count = errors_.size() - kMaxErrors;
      errors_.resize(kMaxErrors);
      errors_.push_back(fmt::format("and errors in {} more files", omitted_count));
    }
    if (!errors_.empty()) throw InputError(Join({errors_.begin(), errors_.end()}, "\n"));
    for (const MatrixOverride& matrix_override : overrides_) {
      if (matrix_override.used) continue;
      ThrowInputError(
          matrix_override.origin,
          fmt::format("no [matrix] in these files has {}{}", Quote(matrix_override.name),
                      FormatSuggestion(matrix_override.name, {axes_.begin(), axes_.end()})));
    }
    DisambiguateScenarioNames(scenarios_);
    return std::move(scenarios_);
  }

 private:
  template <typename Action>
  void RunAndCollectError(Action action) {
    try {
      action();
    } catch (const InputError& error) {
      errors_.emplace_back(error.what());
    }
  }

  void ReadAndBundleFile(const FoundFile& file) {
    const std::vector<MatrixOverride> previous_overrides = overrides_;
    for (MatrixOverride& matrix_override : overrides_) matrix_override.used = false;
    const size_t count = scenarios_.size();
    file_store_ = FileStore();
    ReadFile(file);
    Bundle bundle = file_store_.recorded();
    for (size_t i = 0; i < overrides_.size(); ++i) {
      if (overrides_[i].used)
        bundle.overrides.push_back(overrides_[i].name + "=" + overrides_[i].value);
      overrides_[i].used |= previous_overrides[i].used;
    }
    if (scenarios_.size() > count) (*bundles_)[file.path] = std::move(bundle);
  }

  void ReadFile(const FoundFile& file) {
    DocumentNode root = LoadToml(file.path, file_store_);
    if (!file.is_explicit && IsKnownFailuresFile(root)) {
      ParseKnownFailures(root);
    } else if (!file.is_explicit && IsFragment(root)) {
      CheckFragment(root);
      if (root.Find("description") != nullptr) described_fragments_.push_back(std::move(root));
    } else {
      ReadRoot(root);
    }
  }

  void ReadRoot(const DocumentNode& root) {
    CheckFormat(root);
    if (const DocumentNode* failure = root.Find("failure")) {
      ThrowInputError(failure->origin,
                      "[[failure]] belongs in a file of its own, given with --known-failures");
    }
    IncludeResolver includes(file_store_);
    if (const DocumentNode* table = root.Find("matrix")) {
      ReadCells(root, *table, includes);
    } else {
      ExpansionLimit expansion_limit;
      AddScenario(root, BuildScenario(includes.Collect(root, nullptr, expansion_limit), file_store_,
                                      expansion_limit));
    }
    for (std::string& file_id : includes.file_ids()) included_.insert(std::move(file_id));
  }

  void ReadCells(const DocumentNode& root, const DocumentNode& table, IncludeResolver& includes) {
    const Matrix matrix(table, overrides_);
    for (const DocumentNode& axis : table.children) axes_.insert(axis.key);
    std::set<std::string> suffixes;
    for (int64_t i = 0; i < matrix.size(); ++i) {
      const MatrixCell cell = matrix[i];
      const std::string suffix = cell.FormatSuffix();
      try {
        if (!suffixes.insert(suffix).second)
          ThrowInputError(table.origin, "two cells have the same name");
        ExpansionLimit expansion_limit(matrix.size());
        Scenario& added =
            AddScenario(root, BuildScenario(includes.Collect(root, &cell, expansion_limit),
                                            file_store_, expansion_limit));
        added.name += suffix;
        added.params = cell.GetParams();
      } catch (const InputError& error) {
        throw InputError(EscapeForDisplay(fmt::format("{} (in cell {}{})", error.what(),
                                                      GetStem(root.origin.source->name), suffix)));
      }
    }
  }

  Scenario& AddScenario(const DocumentNode& root, Scenario scenario) {
    scenario.file = root.origin.source->name;
    scenario.name = GetStem(scenario.file);
    scenario.directory = file_store_.ResolveHostPath(scenario.file, ".");
    return scenarios_.emplace_back(std::move(scenario));
  }

  std::vector<MatrixOverride> overrides_;
  Bundles* bundles_ = nullptr;
  FileStore file_store_;
  std::set<std::string> axes_;
  std::set<std::string> included_;
  std::vector<DocumentNode> described_fragments_;
  std::vector<Scenario> scenarios_;
  std::vector<std::string> errors_;
};

}  // namespace

std::vector<Scenario> ReadScenarios(const std::vector<std::string>& paths,
                                    const std::vector<std::string>& overrides) {
  return ScenarioLoader(overrides).Read(FindFiles(paths));
}

std::vector<Scenario> ReadScenarios(const std::vector<std::string>& paths,
                                    const std::vector<std::string>& overrides, Bundles& bundles) {
  return ScenarioLoader(overrides, &bundles).Read(FindFiles(paths));
}

std::vector<Scenario> ReadBundle(const Bundle& bundle) {
  return ScenarioLoader(bundle).Read({{.path = bundle.path(), .is_explicit = true}});
}

std::vector<KnownFailure> ReadKnownFailures(const std::string& path, FileStore files) {
  return ParseKnownFailures(LoadToml(path, files));
}

}  // namespace quotarig::scenario
