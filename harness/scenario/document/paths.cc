#include "harness/scenario/document/paths.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "harness/scenario/document/document_node.h"
#include "harness/support/text/strings.h"

namespace quotarig::scenario {
namespace {

namespace fs = std::filesystem;

std::string RemoveDotComponents(const fs::path& path) {
  fs::path normalized;
  for (const fs::path& part : path) {
    if (part != "." && !part.empty()) normalized /= part;
  }
  return normalized.empty() ? "." : normalized;
}

bool IsDirectory(const fs::path& path) {
  std::error_code ignored;  // reading it as a file will report the cause
  return fs::is_directory(path, ignored);
}

class FileCollector {
 public:
  void Add(const fs::path& path, bool is_explicit) {
    if (IsDirectory(path)) {
      ScanDirectory(path);
    } else if (is_explicit || ToLower(path.extension().string()) == ".toml") {
      const auto [entry, added] = indices_.emplace(ToCanonicalPath(path), files_.size());
      if (added) files_.push_back({path});
      files_[entry->second].is_explicit |= is_explicit;
    }
  }

  std::vector<FoundFile> files() && { return std::move(files_); }

 private:
  void ScanDirectory(const fs::path& directory) {
    if (!visited_directories_.insert(ToCanonicalPath(directory)).second) return;
    std::error_code error;
    std::vector<fs::path> entries;
    for (fs::directory_iterator iterator(directory, error), end; !error && iterator != end;
         iterator.increment(error)) {
      if (!iterator->path().filename().string().starts_with('.'))
        entries.push_back(iterator->path());
    }
    if (error)
      ThrowInputError(Origin::FromName(directory), "cannot read the directory: " + error.message());
    std::sort(entries.begin(), entries.end());
    for (const fs::path& entry : entries) Add(RemoveDotComponents(entry), false);
  }

  std::vector<FoundFile> files_;
  std::map<std::string, size_t> indices_;  // canonical path to index in `files_`
  std::set<std::string> visited_directories_;
};

}  // namespace

std::string ResolveRelativePath(const std::string& file, const std::string& path) {
  return RemoveDotComponents(fs::path(file).parent_path() / path);
}

std::string ToAbsolutePath(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  if (error)
    ThrowInputError(Origin::FromName(path),
                    "cannot find the current directory: " + error.message());
  return RemoveDotComponents(absolute);
}

std::string ToCanonicalPath(const std::string& path) {
  std::error_code error;
  const fs::path canonical = fs::canonical(path, error);
  return error ? path : canonical.string();
}

std::string GetStem(const std::string& file) { return fs::path(file).stem(); }

std::vector<FoundFile> FindFiles(const std::vector<std::string>& paths) {
  FileCollector collector;
  for (const std::string& path : paths) collector.Add(path, true);
  return std::move(collector).files();
}

}  // namespace quotarig::scenario
