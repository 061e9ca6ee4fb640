#include "harness/scenario/document/load_yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "harness/scenario/document/source_text.h"
#include "harness/scenario/model/limits.h"
#include "harness/support/text/encoding.h"
#include "harness/support/text/strings.h"

namespace quotarig::scenario {
namespace {

constexpr size_t kEscapeLength = 6;  // of "\uXXXX"

// Builds documents from parser events, so that limits are checked before memory is allocated.
class YamlBuilder final : public YAML::EventHandler {
 public:
  YamlBuilder(Origin file, ExpansionLimit& expansion_limit)
      : file_(std::move(file)), expansion_limit_(expansion_limit) {}

  std::vector<DocumentNode> documents() && { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At some stray tokens, such as a comma, yaml-cpp restarts the document in an infinite loop.
    if (std::exchange(last_start_, mark.pos) == mark.pos) {
      ThrowInputError(GetOrigin(mark), "not valid YAML: no value can start here");
    }
    anchored_.clear();
  }
  void OnDocumentEnd() override {
    // Charts often repeat a label, which kubectl accepts. That matters only beside a GPU request.
    if (duplicate_key_ && mentions_amd_) RejectDuplicateKey(*duplicate_key_);
    duplicate_key_.reset();
    mentions_amd_ = false;
  }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    OnScalar(mark, "", anchor, "");
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    expansion_limit_.Charge(GetOrigin(mark), 1 + ComputeCost(text));
    mentions_amd_ |= text.find("amd.com") != std::string::npos || text.starts_with("resourceClaim");
    Add({GetOrigin(mark), DocumentNode::Kind::kString, "", text}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end())
      ThrowInputError(GetOrigin(mark), "an alias cannot refer to an anchor that contains it");
    CheckDepth(mark, ComputeDepth(found->second));
    expansion_limit_.Charge(GetOrigin(mark), ComputeCost(found->second));
    Add(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    BeginCollection(mark, DocumentNode::Kind::kList, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    BeginCollection(mark, DocumentNode::Kind::kTable, anchor);
  }
  void OnSequenceEnd() override { EndCollection(); }
  void OnMapEnd() override { EndCollection(); }

 private:
  Origin GetOrigin(const YAML::Mark& mark) const { return {file_.source, mark.line + 1}; }

  static int64_t ComputeDepth(const DocumentNode& item) {
    int64_t depth = 0;
    for (const DocumentNode& child : item.children)
      depth = std::max(depth, 1 + ComputeDepth(child));
    return depth;
  }

  void CheckDepth(const YAML::Mark& mark, int64_t additional_depth) const {
    CheckLimit(GetOrigin(mark), std::ssize(open_collections_) + additional_depth, kMaxNesting,
               "levels of nesting");
  }

  void BeginCollection(const YAML::Mark& mark, DocumentNode::Kind kind, YAML::anchor_t anchor) {
    CheckDepth(mark, 1);
    expansion_limit_.Charge(GetOrigin(mark), 1);
    open_collections_.emplace_back(DocumentNode{GetOrigin(mark), kind}, anchor);
  }

  void EndCollection() {
    auto [item, anchor] = std::move(open_collections_.back());
    open_collections_.pop_back();
    if (item.is_table()) item.children = BuildMappingEntries(std::move(item.children));
    Add(std::move(item), anchor);
  }

  [[noreturn]] static void RejectDuplicateKey(const DocumentNode& key) {
    ThrowInputError(
        key.origin,
        fmt::format(R"(the key {} is given twice; is a "---" or "- " missing?)", Quote(key.text)));
  }

  // At the top level of a document, a duplicate means that a document separator is missing.
  void RecordDuplicateKey(const DocumentNode& key) {
    if (open_collections_.empty()) RejectDuplicateKey(key);
    if (!duplicate_key_) duplicate_key_ = key;
  }

  // `items` alternates keys and values. Also resolves merge keys.
  std::vector<DocumentNode> BuildMappingEntries(std::vector<DocumentNode> items) {
    std::vector<DocumentNode> pairs;
    std::vector<DocumentNode> merged;
    std::set<std::string> keys;
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      const DocumentNode& key = items[i];
      DocumentNode& value = items[i + 1];
      if (!key.is_scalar()) {
        ThrowInputError(key.origin,
                        "a key must be text; a template with {{ }} has to be rendered first");
      }
      if (key.text == "<<") {
        merged.insert(merged.end(), value.is_list() ? value.children.data() : &value,
                      value.is_list() ? value.children.data() + value.children.size() : &value + 1);
        continue;
      }
      if (!keys.insert(key.text).second) RecordDuplicateKey(key);
      value.key = key.text;
      value.origin = key.origin;
      pairs.push_back(std::move(value));
    }
    for (DocumentNode& table : merged) {
      if (!table.is_table()) ThrowInputError(table.origin, "only a mapping can be merged with <<");
      for (DocumentNode& pair : table.children) {
        if (keys.insert(pair.key).second) pairs.push_back(std::move(pair));
      }
    }
    return pairs;
  }

  void Add(DocumentNode item, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      expansion_limit_.Charge(item.origin, ComputeCost(item));
      anchored_[anchor] = item;
    }
    if (!open_collections_.empty()) {
      open_collections_.back().first.children.push_back(std::move(item));
    } else if (!item.is_scalar() || !item.text.empty()) {
      documents_.push_back(std::move(item));
    }
  }

  Origin file_;
  ExpansionLimit& expansion_limit_;
  int last_start_ = -1;
  std::optional<DocumentNode> duplicate_key_;  // the first in this document
  bool mentions_amd_ = false;                  // in this document
  std::vector<std::pair<DocumentNode, YAML::anchor_t>> open_collections_;
  std::map<YAML::anchor_t, DocumentNode> anchored_;
  std::vector<DocumentNode> documents_;
};

// No-break spaces come with text copied from a web page, and would become part of keys.
void ReplaceNoBreakSpaces(std::string& text) {
  std::string plain;
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_no_break = rest.starts_with("\u00a0");
    plain += is_no_break ? ' ' : rest[0];
    rest.remove_prefix(is_no_break ? 2 : 1);
  }
  text = std::move(plain);
}

// The code unit of the "\uXXXX" at the start of `text`, or 0 if there is none.
char16_t ParseUnicodeEscape(std::string_view text) {
  uint16_t unit = 0;
  if (text.size() < kEscapeLength || !text.starts_with("\\u")) return 0;
  const char* end = text.data() + kEscapeLength;
  return std::from_chars(text.data() + 2, end, unit, 16).ptr == end ? unit : 0;
}

// JSON may escape a character as a UTF-16 surrogate pair, which yaml-cpp rejects.
void DecodeJsonSurrogatePairs(std::string& text) {
  const size_t first = text.find_first_not_of(" \t\n");
  if (first == std::string::npos || (text[first] != '{' && text[first] != '[')) return;
  std::string decoded;
  for (std::string_view rest = text; !rest.empty();) {
    const char16_t high = ParseUnicodeEscape(rest);
    const char16_t low = high != 0 ? ParseUnicodeEscape(rest.substr(kEscapeLength)) : u'\0';
    if (const std::string character = DecodeSurrogatePair(high, low); !character.empty()) {
      decoded += character;
      rest.remove_prefix(2 * kEscapeLength);
      continue;
    }
    const std::string_view run = rest.substr(0, rest[0] == '\\' ? 2 : rest.find('\\'));
    decoded += run;
    rest.remove_prefix(run.size());
  }
  text = std::move(decoded);
}

}  // namespace

std::vector<DocumentNode> LoadYaml(const std::string& path, FileStore& files,
                                   const Origin& includer, ExpansionLimit& expansion_limit) {
  SourceText source = LoadText(path, files, &includer);
  ReplaceNoBreakSpaces(source.text);
  DecodeJsonSurrogatePairs(source.text);
  YamlBuilder builder(source.file, expansion_limit);
  try {
    std::istringstream stream(source.text);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    ThrowInputError({source.file.source, error.mark.line + 1}, "not valid YAML: " + error.msg);
  }
  return std::move(builder).documents();
}

}  // namespace quotarig::scenario
