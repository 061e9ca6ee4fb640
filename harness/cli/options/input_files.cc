#include "harness/cli/options/input_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <vector>

#include "harness/support/os/environment.h"
#include "harness/support/os/output_file.h"
#include "harness/support/text/strings.h"

namespace quotarig::cli {
namespace {

// Returns the candidate paths in `text`: the whole text, shell words, the value of `--option=PATH`,
// and the elements of a path list.
std::vector<std::string> SplitIntoPaths(const std::string& text) {
  std::vector<std::string> paths = {text};
  for (const char* separators : {" \t\n\"'=:,;&|<>()", "\"'"}) {
    for (size_t start = 0; start < text.size();) {
      const size_t end = std::min(text.find_first_of(separators, start), text.size());
      if (end > start && end - start < text.size())
        paths.push_back(text.substr(start, end - start));
      start = end + 1;
    }
  }
  return paths;
}

}  // namespace

std::optional<FileId> GetFileId(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

void InputFiles::Add(const std::optional<std::string>& path) {
  if (!path || !visited_paths_.insert(*path).second) return;
  if (const std::optional<FileId> id = GetFileId(*path)) paths_.emplace(*id, *path);
}

void InputFiles::AddBundle(const scenario::Bundle& bundle) {
  for (const scenario::BundledFile& file : bundle.files) Add(file.paths.front());
}

void InputFiles::AddReferencedFile(const std::string& path) {
  if (!visited_referenced_paths_.insert(path).second) return;
  if (const std::optional<FileId> id = GetFileId(path)) referenced_paths_.emplace(*id, path);
}

void InputFiles::AddPythonModules(const std::string& command, const std::string& directory) {
  const std::vector<std::string> words = SplitIntoPaths(command);
  for (size_t index = 1; index < words.size(); ++index) {
    if (words[index - 1] != "-m") continue;
    std::string module = words[index];
    std::ranges::replace(module, '.', '/');
    for (const char* suffix : {".py", "/__main__.py"}) {
      AddReferencedFile(std::filesystem::path(directory) / (module + suffix));
    }
  }
}

void InputFiles::AddReferencedFiles(const std::string& text, const std::string& directory) {
  for (const std::string& path : SplitIntoPaths(text)) {
    // Such a path refers to the pod's file descriptor, not to the file that this process has open.
    if (path.starts_with('/') && os::IsDescriptorPath(path)) continue;
    AddReferencedFile(std::filesystem::path(directory) / path);
  }
}

void InputFiles::AddFromSearchPath(const std::string& program, const std::string& search_path,
                                   const std::string& directory) {
  if (program.find('/') != std::string::npos) return;
  for (const std::string_view entry : Split(search_path, ':')) {
    Add(std::filesystem::path(directory) / entry / program);
  }
}

void InputFiles::AddProcess(const scenario::Process& process, scenario::StringMap container_env,
                            const std::string& directory) {
  scenario::StringMap env = process.env;
  env.merge(container_env);
  for (const auto& [name, value] : env) AddReferencedFiles(value, directory);
  if (process.command.empty()) return;
  has_programs_ = true;
  std::string command_line;
  for (const std::string& word : process.command) {
    AddReferencedFiles(word, directory);
    command_line.append(word).append(" ");
  }
  AddPythonModules(command_line, directory);
  AddFromSearchPath(process.command.front(),
                    env.contains("PATH") ? env.at("PATH") : os::GetEnv("PATH").value_or(""),
                    directory);
}

void InputFiles::AddPrograms(std::span<const scenario::Scenario> scenarios) {
  for (const scenario::Scenario& scenario : scenarios) {
    const auto add_all = [&](const auto& processes, const scenario::StringMap& env) {
      for (const scenario::Process& process : processes)
        AddProcess(process, env, scenario.directory);
    };
    for (const scenario::Node& node : scenario.nodes) add_all(node.daemons, {});
    for (const scenario::Pod& pod : scenario.pods) {
      for (const scenario::Container& container : pod.containers) {
        add_all(container.processes, container.env);
      }
    }
  }
}

void InputFiles::AddShellCommand(const std::string& command) {
  has_programs_ = true;
  AddReferencedFiles(command, "");
  AddPythonModules(command, "");
  for (const std::string& word : SplitIntoPaths(command)) {
    AddFromSearchPath(word, os::GetEnv("PATH").value_or(""), "");
  }
}

bool InputFiles::IsOnlyReferenced(const std::string& path) const {
  const std::optional<FileId> id = GetFileId(path);
  return id && referenced_paths_.contains(*id) && !paths_.contains(*id);
}

std::optional<std::string> InputFiles::Find(const std::string& path) const {
  const std::optional<FileId> id = GetFileId(path);
  if (!id) return std::nullopt;
  for (const auto* paths : {&paths_, &referenced_paths_}) {
    if (const auto found = paths->find(*id); found != paths->end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace quotarig::cli
