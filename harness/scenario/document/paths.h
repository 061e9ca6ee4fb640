// Path helpers that keep <filesystem> out of headers.
#pragma once

#include <string>
#include <vector>

namespace quotarig::scenario {

// Resolves `path` relative to the directory of `file`.
std::string ResolveRelativePath(const std::string& file, const std::string& path);
// Does not resolve symbolic links, or "..", whose meaning depends on them.
std::string ToAbsolutePath(const std::string& path);
// Resolves symbolic links and "..". Returns `path` unchanged if it does not exist.
std::string ToCanonicalPath(const std::string& path);
std::string GetStem(const std::string& file);

struct FoundFile {
  std::string path;
  bool is_explicit = false;  // given by the user, not only found in a directory
};
// Returns the files in `paths` and the .toml files under its directories, without duplicates.
std::vector<FoundFile> FindFiles(const std::vector<std::string>& paths);

}  // namespace quotarig::scenario
