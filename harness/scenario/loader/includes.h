// Resolves `include`. A fragment is a file that is only meant to be included.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/scenario/document/document_node.h"
#include "harness/scenario/loader/matrix.h"

namespace quotarig::scenario {

// Returns whether `root` has only includable keys, and at least one of kernel, sequence, node and
// include.
bool IsFragment(const DocumentNode& root);

// Rejects unknown keys at any depth. Nothing else can be checked without the including file.
void CheckFragment(const DocumentNode& root);

// Resolves the includes of one scenario file. Each file is loaded once for all matrix cells.
class IncludeResolver {
 public:
  // `files` must outlive this object.
  explicit IncludeResolver(FileStore& files) : files_(files) {}

  // Returns the `parts` for BuildScenario(), valid until the next call. `cell` is null if there is
  // no matrix.
  std::vector<const DocumentNode*> Collect(const DocumentNode& root, const MatrixCell* cell,
                                           ExpansionLimit& expansion_limit);

  // The FileStore::GetFileId() of each file included so far.
  std::vector<std::string> file_ids() const;

 private:
  struct Traversal;
  void Visit(const DocumentNode& root, Traversal& traversal);

  FileStore& files_;
  std::map<std::string, DocumentNode> loaded_;  // by file id
  std::deque<DocumentNode> substituted_;
};

}  // namespace quotarig::scenario
