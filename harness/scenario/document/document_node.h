// A parsed TOML or YAML document, as a tree that records the source position of each value.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "harness/scenario/model/location.h"

namespace quotarig::scenario {

class FileStore;

// A file, or a flag of the command line.
struct Source {
  std::string name;           // as the user would type it
  std::string included_from;  // "file:line"; empty if given on the command line
};

struct Origin {
  std::shared_ptr<const Source> source;
  int line = 0;

  static Origin FromName(std::string name) {
    return {std::make_shared<const Source>(Source{std::move(name)})};
  }
  Location location() const { return {source->name, line}; }
};

// Throws InputError with the message "file:line: <cause>".
[[noreturn]] void ThrowInputError(const Origin& origin, std::string_view cause);

// Throws InputError with the cause "too many <item_name>: the limit is <limit>" if `count` exceeds
// `limit`.
void CheckLimit(const Origin& origin, int64_t count, int64_t limit, std::string_view item_name);

// Scalars are stored as text, so quoted and unquoted numbers are equivalent.
struct DocumentNode {
  enum class Kind : uint8_t {
    kString,
    kInteger,
    kNormalizedNumber,  // `text` may differ from the source spelling, as for 1.10 or 0xff
    kBoolean,
    kDate,
    kList,
    kTable,
  };

  Origin origin;
  Kind kind = Kind::kTable;
  std::string key;  // in its table; empty in a list
  std::string text;
  std::vector<DocumentNode> children;  // in the order of the file

  bool is_list() const { return kind == Kind::kList; }
  bool is_table() const { return kind == Kind::kTable; }
  bool is_scalar() const { return kind < Kind::kDate; }
  const DocumentNode* Find(std::string_view name) const;
};

// Parses a regular file in UTF-8 or UTF-16. Throws InputError, located at `includer` if that is not
// null and the file cannot be read.
DocumentNode LoadToml(const std::string& path, FileStore& files, const Origin* includer = nullptr);
DocumentNode ParseToml(std::string text, const Origin& file);

// Enforces kMaxExpandedValues for one file. Each matrix cell gets an equal share, so an oversized
// matrix is rejected in its first cell.
class ExpansionLimit {
 public:
  explicit ExpansionLimit(int64_t cell_count = 1);

  // Throws InputError at `origin` if `value_count` more values exceed the limit.
  void Charge(const Origin& origin, int64_t value_count);
  int64_t charged() const { return charged_; }

 private:
  int64_t cell_count_;
  int64_t charged_ = 0;
};

// Returns the number of values to charge to an ExpansionLimit for one copy of the argument.
int64_t ComputeCost(std::string_view text);
int64_t ComputeCost(const DocumentNode& item);

}  // namespace quotarig::scenario
