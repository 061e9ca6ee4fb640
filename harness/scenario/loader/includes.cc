#include "harness/scenario/loader/includes.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/scenario/document/file_store.h"
#include "harness/scenario/document/paths.h"
#include "harness/scenario/model/limits.h"
#include "harness/scenario/schema/table.h"

namespace quotarig::scenario {
namespace {

bool IsIncludableSection(const DocumentNode& item) {
  return item.key == "kernel" || item.key == "sequence" || item.key == "node" ||
         item.key == "include";
}

bool MayBeIncluded(const DocumentNode& item) {
  return IsIncludableSection(item) || item.key == "format" || item.key == "description";
}

// Skips values of the wrong type, because they may be ${name} placeholders.
void CheckKeys(const Table& table) {
  for (const DocumentNode& item : table.item().children) {
    const KeySpec& key = *GetTableSpec(table.id()).Find(item.key);
    for (const DocumentNode& child : item.children) {
      if (!child.is_table()) continue;
      if (key.type == KeyType::kSteps) CheckKeys(Table::FromStep(child));
      if (key.type == KeyType::kTables || key.type == KeyType::kNamedTables)
        CheckKeys({child, key.table});
    }
  }
}

DocumentNode LoadFragment(const std::string& path, FileStore& files, const Origin& includer) {
  DocumentNode root = LoadToml(path, files, &includer);
  if (root.Find("format") != nullptr) CheckFormat(root);
  const Table table(root, TableId::kScenario);
  if (table.Has("pod")) {
    // An included scenario contributes its kernels and sequences, but not its nodes. Its matrix is
    // kept so that it is rejected below: its ${...} would silently take the includer's values.
    std::erase_if(root.children, [](const DocumentNode& item) {
      return item.key == "node" || (!MayBeIncluded(item) && item.key != "matrix");
    });
  }
  for (const DocumentNode& item : root.children) {
    if (MayBeIncluded(item)) continue;
    ThrowInputError(
        item.origin,
        fmt::format("an included file may only define kernels, sequences and nodes, not {}",
                    Quote(item.key)));
  }
  return root;
}

}  // namespace

bool IsFragment(const DocumentNode& root) {
  return std::ranges::all_of(root.children, MayBeIncluded) &&
         std::ranges::any_of(root.children, IsIncludableSection);
}

void CheckFragment(const DocumentNode& root) {
  if (root.Find("format") != nullptr) CheckFormat(root);
  CheckKeys({root, TableId::kScenario});
}

struct IncludeResolver::Traversal {
  const MatrixCell* cell;
  ExpansionLimit& expansion_limit;
  std::vector<std::string> include_stack;  // file ids, outermost first
  std::set<std::string> visited;
  std::vector<const DocumentNode*> parts;
};

std::vector<const DocumentNode*> IncludeResolver::Collect(const DocumentNode& root,
                                                          const MatrixCell* cell,
                                                          ExpansionLimit& expansion_limit) {
  substituted_.clear();
  Traversal traversal{cell, expansion_limit, {files_.GetFileId(root.origin.source->name)}};
  Visit(root, traversal);
  return std::move(traversal.parts);
}

void IncludeResolver::Visit(const DocumentNode& root, Traversal& traversal) {
  if (traversal.cell == nullptr) traversal.expansion_limit.Charge(root.origin, ComputeCost(root));
  const DocumentNode& part =
      traversal.cell == nullptr
          ? root
          : substituted_.emplace_back(traversal.cell->Substitute(root, traversal.expansion_limit));
  const Table table(part, TableId::kScenario);
  for (const FieldValue& entry :
       table.Has("include") ? table["include"].AsList() : std::vector<FieldValue>()) {
    const std::string path = ResolveRelativePath(root.origin.source->name, entry.AsString());
    const std::string file_id = files_.GetFileId(path);
    if (std::ranges::count(traversal.include_stack, file_id) != 0) {
      ThrowInputError(entry.origin(),
                      fmt::format("include cycle: \"{}\" would include itself", path));
    }
    if (!traversal.visited.insert(file_id).second) continue;
    CheckLimit(entry.origin(), std::ssize(traversal.include_stack), kMaxIncludeDepth,
               "levels of include");
    if (!loaded_.contains(file_id))
      loaded_.emplace(file_id, LoadFragment(path, files_, entry.origin()));
    traversal.include_stack.push_back(file_id);
    Visit(loaded_.at(file_id), traversal);
    traversal.include_stack.pop_back();
  }
  traversal.parts.push_back(&part);
}

std::vector<std::string> IncludeResolver::file_ids() const {
  std::vector<std::string> file_ids;
  file_ids.reserve(loaded_.size());
  for (const auto& [file_id, root] : loaded_) file_ids.push_back(file_id);
  return file_ids;
}

}  // namespace quotarig::scenario
