#include "harness/scenario/loader/flatten.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/scenario/document/paths.h"
#include "harness/scenario/loader/includes.h"
#include "harness/scenario/loader/matrix.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/schema/profile_text.h"

namespace quotarig::scenario {
namespace {

DocumentNode MergeParts(const DocumentNode& root, const MatrixCell* cell, FileStore& files) {
  ExpansionLimit expansion_limit;
  IncludeResolver includes(files);
  const std::vector<const DocumentNode*> parts = includes.Collect(root, cell, expansion_limit);
  DocumentNode merged = *parts.back();
  EraseKey(merged, "include");
  for (const std::string key : {"node", "kernel", "sequence"}) {
    DocumentNode combined{.kind = key == "node" ? DocumentNode::Kind::kList
                                                : DocumentNode::Kind::kTable};
    for (const DocumentNode* part : parts) {
      if (const DocumentNode* section = part->Find(key)) {
        combined.children.insert(combined.children.end(), section->children.begin(),
                                 section->children.end());
      }
    }
    if (!combined.children.empty()) SetKey(merged, key, combined);
  }
  return merged;
}

DocumentNode MergeCell(const Scenario& scenario, const std::vector<std::string>& overrides,
                       FileStore& files) {
  const DocumentNode root = LoadToml(scenario.file, files);
  const DocumentNode* axes = root.Find("matrix");
  if (axes == nullptr) return MergeParts(root, nullptr, files);
  std::vector<MatrixOverride> parsed_overrides = ParseOverrides(overrides);
  const Matrix matrix(*axes, parsed_overrides);
  for (int64_t i = 0; i < matrix.size(); ++i) {
    const MatrixCell cell = matrix[i];
    if (scenario.name.ends_with(cell.FormatSuffix())) return MergeParts(root, &cell, files);
  }
  ThrowInputError(axes->origin, "the file has changed since it was read");
}

void MakeAbsolute(DocumentNode& path) {
  path.text = ToAbsolutePath(ResolveRelativePath(path.origin.source->name, path.text));
}

void AppendReplicas(DocumentNode table, const std::string& name,
                    std::vector<DocumentNode>& tables) {
  const DocumentNode* replicas = table.Find("replicas");
  const bool is_numbered = replicas != nullptr;
  const int64_t count = is_numbered ? FieldValue(*replicas, "replicas").AsInteger(0, INT32_MAX) : 1;
  EraseKey(table, "replicas");
  EraseKey(table, "name");
  table.children.insert(table.children.begin(),
                        DocumentNode{.kind = DocumentNode::Kind::kString, .key = "name"});
  for (int64_t i = 0; i < count; ++i) {
    table.children[0].text = is_numbered ? MakeReplicaName(name, i) : name;
    tables.push_back(table);
  }
}

// No scenario key sets the working directory, so this wraps `command` in a shell that changes to
// it.
void WrapCommandWithChdir(DocumentNode& command, const std::string& directory) {
  if (command.children[0].text.find('/') != std::string::npos) MakeAbsolute(command.children[0]);
  command.children.insert(command.children.begin(),
                          {MakeStringNode("/bin/sh"), MakeStringNode("-c"),
                           MakeStringNode(R"(cd "$0" && exec "$@")"), MakeStringNode(directory)});
}

void FlattenProcesses(DocumentNode& owner, const std::string& directory) {
  DocumentNode* list = FindKey(owner, "process");
  if (list == nullptr) return;
  std::vector<DocumentNode> tables;
  for (size_t i = 0; i < list->children.size(); ++i) {
    DocumentNode& process = list->children[i];
    if (DocumentNode* command = FindKey(process, "command"))
      WrapCommandWithChdir(*command, directory);
    const DocumentNode* name = process.Find("name");
    const std::string default_name = MakeDefaultProcessName(i, list->children.size());
    AppendReplicas(process, name != nullptr ? name->text : default_name, tables);
  }
  list->children = std::move(tables);
}

void FlattenPods(DocumentNode& list, const std::string& directory) {
  std::vector<DocumentNode> tables;
  for (DocumentNode& pod : list.children) {
    FlattenProcesses(pod, directory);
    if (DocumentNode* containers = FindKey(pod, "container")) {
      for (DocumentNode& container : containers->children) FlattenProcesses(container, directory);
    }
    if (DocumentNode* manifest = FindKey(pod, "manifest")) {
      MakeAbsolute(*manifest);
      tables.push_back(pod);
    } else {
      AppendReplicas(pod, pod.Find("name")->text, tables);
    }
  }
  list.children = std::move(tables);
}

std::string FormatKey(const std::string& key) {
  const bool is_bare = !key.empty() && std::ranges::all_of(key, [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || c == '_' || c == '-');
  });
  return is_bare ? key : FormatTomlString(key);
}

std::string FormatInline(const DocumentNode& item) {
  if (item.is_scalar())
    return item.kind == DocumentNode::Kind::kString ? FormatTomlString(item.text) : item.text;
  std::string inner;
  for (const DocumentNode& part : item.children) {
    inner.append(inner.empty() ? "" : ", ");
    if (item.is_table()) inner.append(FormatKey(part.key)).append(" = ");
    inner.append(FormatInline(part));
  }
  if (item.is_list()) return "[" + inner + "]";
  return inner.empty() ? "{}" : "{ " + inner + " }";
}

void WriteTable(const DocumentNode& table, const TableSpec& spec, const std::string& path,
                std::string& text) {
  const auto has_header = [&](const KeySpec& key) {
    return key.type == KeyType::kTables || key.type == KeyType::kNamedTables ||
           (key.type == KeyType::kTable && path.empty());
  };
  for (const DocumentNode& item : table.children) {
    const KeySpec& key = *spec.Find(item.key);
    if (has_header(key)) continue;
    if (key.type != KeyType::kSteps || item.children.size() < 2) {
      text += fmt::format("{} = {}\n", item.key, FormatInline(item));
      continue;
    }
    text += item.key + " = [\n";
    for (const DocumentNode& step : item.children)
      text += fmt::format("  {},\n", FormatInline(step));
    text += "]\n";
  }
  for (const KeySpec& key : spec.keys) {
    const DocumentNode* item = table.Find(key.name);
    if (item == nullptr || !has_header(key)) continue;
    const std::string name = path + item->key;
    const auto write = [&](const DocumentNode& child, const std::string& header) {
      text += "\n" + header + "\n";
      WriteTable(child, GetTableSpec(key.table), name + ".", text);
    };
    if (key.type == KeyType::kTable) {
      write(*item, "[" + name + "]");
      continue;
    }
    for (const DocumentNode& child : item->children) {
      write(child, item->is_list() ? "[[" + name + "]]"
                                   : fmt::format("[{}.{}]", name, FormatKey(child.key)));
    }
  }
}

}  // namespace

DocumentNode FlattenScenario(const Scenario& scenario, const std::vector<std::string>& overrides,
                             FileStore files) {
  DocumentNode root = MergeCell(scenario, overrides, files);
  for (DocumentNode& node : GetOrCreateList(root, "node").children) {
    DocumentNode* model = FindKey(node, "model");
    if (model != nullptr && ToLower(model->text).ends_with(".toml")) MakeAbsolute(*model);
    FlattenProcesses(node, scenario.directory);
  }
  FlattenPods(GetOrCreateList(root, "pod"), scenario.directory);
  return root;
}

std::string ToToml(const DocumentNode& root) {
  std::string text;
  WriteTable(root, GetTableSpec(TableId::kScenario), "", text);
  return text;
}

Scenario ReadFlattenedScenario(std::string text, const Scenario& original, FileStore files) {
  const DocumentNode root =
      ParseToml(std::move(text), Origin::FromName(original.file + " (changed)"));
  ExpansionLimit expansion_limit;
  Scenario scenario = BuildScenario(std::array{&root}, files, expansion_limit);
  scenario.name = original.name;
  scenario.file = original.file;
  scenario.directory = original.directory;
  return scenario;
}

DocumentNode* FindKey(DocumentNode& table, std::string_view key) {
  const auto found = std::ranges::find(table.children, key, &DocumentNode::key);
  return found == table.children.end() ? nullptr : &*found;
}

void SetKey(DocumentNode& table, std::string key, DocumentNode value) {
  DocumentNode* existing = FindKey(table, key);
  value.key = std::move(key);
  (existing != nullptr ? *existing : table.children.emplace_back()) = std::move(value);
}

void EraseKey(DocumentNode& table, std::string_view key) {
  std::erase_if(table.children, [key](const DocumentNode& item) { return item.key == key; });
}

DocumentNode& GetOrCreateList(DocumentNode& table, const std::string& key) {
  if (table.Find(key) == nullptr) SetKey(table, key, {.kind = DocumentNode::Kind::kList});
  return *FindKey(table, key);
}

DocumentNode MakeStringNode(std::string text) {
  return {.kind = DocumentNode::Kind::kString, .text = std::move(text)};
}

DocumentNode MakeIntegerNode(uint64_t number) {
  return {.kind = DocumentNode::Kind::kInteger, .text = std::to_string(number)};
}

}  // namespace quotarig::scenario
