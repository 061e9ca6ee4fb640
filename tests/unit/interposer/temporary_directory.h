#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/check.h"

namespace quotarig {

// Creates a directory under `parent`. The destructor removes it recursively.
class TemporaryDirectory {
 public:
  explicit TemporaryDirectory(const std::string& parent = testing::TempDir())
      : directory_(parent + "quotarig-test-XXXXXX") {
    QR_CHECK(mkdtemp(directory_.data()) != nullptr);
  }
  ~TemporaryDirectory() { std::filesystem::remove_all(directory_); }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  std::string GetPath(const std::string& name) const { return directory_ + '/' + name; }

 private:
  std::string directory_;
};

}  // namespace quotarig
