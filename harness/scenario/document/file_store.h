// The source of the files that a scenario names: the disk, or a Bundle.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "harness/scenario/document/bundle.h"

namespace quotarig::scenario {

// Either reads from disk and records each file in a Bundle, or serves the files of a Bundle and
// never reads from disk. LoadText, which is the only function that opens a file of a scenario,
// requires a FileStore. A function that loads a file on behalf of another file must pass on its
// caller's store.
class FileStore {
 public:
  FileStore() = default;
  // `source` must outlive this object.
  explicit FileStore(const Bundle& source);

  bool reads_from_disk() const { return source_ == nullptr; }
  // What has been read from disk so far.
  const Bundle& recorded() const { return recorded_; }

  // Returns a string that is equal for all paths to one file, and records `path` as one of them.
  std::string GetFileId(const std::string& path);

  // Returns the file at `path` in the source bundle, or null. REQUIRES: !reads_from_disk().
  const BundledFile* Find(const std::string& path) const;
  // REQUIRES: reads_from_disk().
  void RecordText(const std::string& path, const std::string& text);

  // Returns the source bundle's profile for `model` if it has one (see Bundle::profiles). Otherwise
  // records and returns read_profile().
  Profile ResolveProfile(const std::string& model, const std::function<Profile()>& read_profile);

  // Returns the absolute path of the program or directory `path`, which is relative to `file`.
  // Applies Bundle::directory.
  std::string ResolveHostPath(const std::string& file, const std::string& path) const;

 private:
  const Bundle* source_ = nullptr;
  std::map<std::string, const BundledFile*> source_files_;  // by path
  Bundle recorded_;
  std::map<std::string, size_t> recorded_indices_;  // file id to index in `recorded_.files`
};

}  // namespace quotarig::scenario
