#include "harness/scenario/document/file_store.h"

#include <algorithm>

#include "harness/scenario/document/paths.h"

namespace quotarig::scenario {

FileStore::FileStore(const Bundle& source) : source_(&source) {
  for (const BundledFile& file : source.files) {
    for (const std::string& path : file.paths) source_files_.emplace(path, &file);
  }
}

std::string FileStore::GetFileId(const std::string& path) {
  if (!reads_from_disk()) {
    const BundledFile* stored = Find(path);
    return stored != nullptr ? stored->paths.front() : path;
  }
  std::string file_id = ToCanonicalPath(path);
  const auto [entry, is_new] = recorded_indices_.emplace(file_id, recorded_.files.size());
  if (is_new) recorded_.files.emplace_back();
  std::vector<std::string>& paths = recorded_.files[entry->second].paths;
  if (std::ranges::count(paths, path) == 0) paths.push_back(path);
  return file_id;
}

const BundledFile* FileStore::Find(const std::string& path) const {
  const auto found = source_files_.find(path);
  return found != source_files_.end() ? found->second : nullptr;
}

void FileStore::RecordText(const std::string& path, const std::string& text) {
  const size_t index = recorded_indices_.at(GetFileId(path));
  recorded_.files[index].text = text;
}

Profile FileStore::ResolveProfile(const std::string& model,
                                  const std::function<Profile()>& read_profile) {
  if (source_ != nullptr && source_->profiles.contains(model)) return source_->profiles.at(model);
  Profile profile = read_profile();
  recorded_.profiles.emplace(model, profile);
  return profile;
}

std::string FileStore::ResolveHostPath(const std::string& file, const std::string& path) const {
  if (source_ == nullptr || source_->directory.empty())
    return ToAbsolutePath(ResolveRelativePath(file, path));
  const std::string original_directory = ResolveRelativePath(source_->path(), ".");
  std::string relative_directory = ResolveRelativePath(file, ".") + "/";
  if (relative_directory.starts_with(original_directory + "/"))
    relative_directory.erase(0, original_directory.size() + 1);
  return ToAbsolutePath(
      ResolveRelativePath(source_->directory + "/", ResolveRelativePath(relative_directory, path)));
}

}  // namespace quotarig::scenario
