// The only file that includes toml++.
#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "harness/scenario/document/document_node.h"
#include "harness/scenario/document/precheck_toml.h"
#include "harness/scenario/document/source_text.h"
#include "harness/scenario/model/limits.h"
#include "harness/support/text/strings.h"

namespace quotarig::scenario {
namespace {

DocumentNode ConvertNode(const toml::node& node, const Origin& origin, int depth);

void ConvertTable(const toml::table& table, int depth, DocumentNode& item) {
  std::vector<std::pair<const toml::key*, const toml::node*>> pairs;
  for (const auto& [key, value] : table) pairs.emplace_back(&key, &value);
  std::sort(pairs.begin(), pairs.end(), [](const auto& a, const auto& b) {
    return a.first->source().begin < b.first->source().begin;
  });
  item.children.reserve(pairs.size());
  for (const auto& [key, value] : pairs) {
    const Origin origin{item.origin.source, static_cast<int>(key->source().begin.line)};
    item.children.push_back(ConvertNode(*value, origin, depth + 1));
    item.children.back().key = key->str();
  }
}

DocumentNode ConvertNode(const toml::node& node, const Origin& origin, int depth) {
  CheckLimit(origin, depth, kMaxNesting, "levels of nesting");
  DocumentNode item{origin};
  if (const auto* table = node.as_table()) {
    ConvertTable(*table, depth, item);
  } else if (const auto* array = node.as_array()) {
    item.kind = DocumentNode::Kind::kList;
    item.children.reserve(array->size());
    for (const toml::node& element : *array) {
      const int line = static_cast<int>(element.source().begin.line);
      item.children.push_back(ConvertNode(element, {origin.source, line}, depth + 1));
    }
  } else if (const auto* text = node.as_string()) {
    item.kind = DocumentNode::Kind::kString;
    item.text = text->get();
  } else if (const auto* integer = node.as_integer()) {
    const bool decimal = integer->flags() == toml::value_flags::none;
    item.kind = decimal ? DocumentNode::Kind::kInteger : DocumentNode::Kind::kNormalizedNumber;
    item.text = std::to_string(integer->get());
  } else if (const auto* real = node.as_floating_point()) {
    item.kind = DocumentNode::Kind::kNormalizedNumber;
    item.text = fmt::format("{}", real->get());
  } else if (const auto* flag = node.as_boolean()) {
    item.kind = DocumentNode::Kind::kBoolean;
    item.text = flag->get() ? "true" : "false";
  } else {
    item.kind = DocumentNode::Kind::kDate;
  }
  return item;
}

std::string_view GetLine(std::string_view text, int line) {
  for (; line > 1 && text.find('\n') != std::string_view::npos; --line) {
    text.remove_prefix(text.find('\n') + 1);
  }
  return Trim(text.substr(0, text.find('\n')));
}

}  // namespace

DocumentNode LoadToml(const std::string& path, FileStore& files, const Origin* includer) {
  SourceText source = LoadText(path, files, includer);
  return ParseToml(std::move(source.text), source.file);
}

DocumentNode ParseToml(std::string text, const Origin& file) {
  PrecheckToml(text, file);
  try {
    return ConvertNode(toml::parse(text), {file.source, 1}, 0);
  } catch (const toml::parse_error& error) {
    const int line = std::max(1, static_cast<int>(error.source().begin.line));
    ThrowInputError(
        {file.source, line},
        fmt::format("not valid TOML: {}, in {}", error.description(), Quote(GetLine(text, line))));
  }
}

}  // namespace quotarig::scenario
