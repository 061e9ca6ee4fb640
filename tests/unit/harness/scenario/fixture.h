#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "harness/scenario/loader/loader.h"
#include "harness/support/os/file.h"

namespace quotarig::scenario {

inline const std::string kEveryKeyPath =
    SOURCE_DIR "/tests/unit/harness/scenario/data/every-key.toml";
// The minimal valid scenario, three lines long.
inline const std::string kOnePod = "format = 1\n[[pod]]\nname = 'p'\n";

// Returns the message of the InputError that `action` throws, or "(accepted)".
template <typename Action>
std::string CaptureInputError(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

template <typename Elements>
std::vector<std::string> CollectNames(const Elements& elements) {
  std::vector<std::string> names;
  names.reserve(elements.size());
  for (const auto& element : elements) names.push_back(element.name);
  return names;
}

// Runs each test in an empty temporary directory.
class ReaderTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(directory_.data()), nullptr);
    std::filesystem::current_path(directory_);
  }
  void TearDown() override {
    std::filesystem::current_path(original_directory_);
    std::filesystem::remove_all(directory_);
  }

  static std::string GetWorkingDirectory() { return std::filesystem::current_path(); }

  static void WriteTestFile(const std::string& path, const std::string& bytes) {
    std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
    ASSERT_TRUE(os::WriteFile(path, bytes));
  }

  static std::vector<Scenario> ReadAllCells(const std::string& text,
                                            const std::vector<std::string>& overrides = {}) {
    WriteTestFile("s.toml", text);
    return ReadScenarios({"s.toml"}, overrides);
  }
  static Scenario ReadScenario(const std::string& text) { return ReadAllCells(text).at(0); }
  static std::string GetReadError(const std::string& text,
                                  const std::vector<std::string>& overrides = {}) {
    return CaptureInputError([&] { ReadAllCells(text, overrides); });
  }

 private:
  std::filesystem::path original_directory_ = std::filesystem::current_path();
  std::string directory_ = testing::TempDir() + "reader-XXXXXX";
};

}  // namespace quotarig::scenario
