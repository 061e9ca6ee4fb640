// Tracks the files that a command reads or executes, so that no output overwrites one.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "harness/scenario/document/bundle.h"
#include "harness/scenario/model/scenario.h"

namespace quotarig::cli {

// Device and inode number: equal for all links and paths to one file.
using FileId = std::pair<dev_t, ino_t>;

// Returns nullopt unless `path` resolves to a regular file.
std::optional<FileId> GetFileId(const std::string& path);

class InputFiles {
 public:
  // Does nothing unless `path` resolves to a regular file.
  void Add(const std::optional<std::string>& path);
  void AddBundle(const scenario::Bundle& bundle);
  // Adds the programs of pods and daemons, and the files referenced by their arguments and
  // environment variables.
  void AddPrograms(std::span<const scenario::Scenario> scenarios);
  // Like AddPrograms, for a shell command that runs in the current directory.
  void AddShellCommand(const std::string& command);

  // True if a program other than the built-in workload will run. It may read any file.
  bool has_programs() const { return has_programs_; }
  // Returns true if `path` was added only because an argument or environment variable refers to it.
  bool IsOnlyReferenced(const std::string& path) const;

  // If the file at `path` was added, returns the path under which it was added.
  std::optional<std::string> Find(const std::string& path) const;

 private:
  void AddReferencedFile(const std::string& path);
  void AddPythonModules(const std::string& command, const std::string& directory);
  void AddReferencedFiles(const std::string& text, const std::string& directory);
  void AddFromSearchPath(const std::string& program, const std::string& search_path,
                         const std::string& directory);
  void AddProcess(const scenario::Process& process, scenario::StringMap container_env,
                  const std::string& directory);

  std::map<FileId, std::string> paths_;
  std::map<FileId, std::string> referenced_paths_;
  bool has_programs_ = false;
  std::set<std::string> visited_referenced_paths_;
  std::set<std::string> visited_paths_;  // replicas and matrix cells repeat the same paths
};

}  // namespace quotarig::cli
