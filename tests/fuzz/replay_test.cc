#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "targets.h"

namespace quotarig::fuzz {
namespace {

class Fuzz : public testing::TestWithParam<Target> {};

TEST_P(Fuzz, AcceptsOrRejectsEachCorpusInput) {
  int input_count = 0;
  const std::filesystem::path directory = std::filesystem::path(INPUTS) / GetParam().name;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    std::cerr << entry.path() << '\n';  // identifies the input if a check aborts
    std::ifstream file(entry.path(), std::ios::binary);
    const bool is_accepted = GetParam().run(std::string(std::istreambuf_iterator<char>(file), {}));
    // Detects seeds that a format change has invalidated: they would give the fuzzer no coverage.
    EXPECT_NE(is_accepted, entry.path().filename().string().starts_with("bad-")) << entry.path();
    ++input_count;
  }
  EXPECT_GT(input_count, 0);
}

INSTANTIATE_TEST_SUITE_P(, Fuzz, testing::ValuesIn(GetTargets().begin(), GetTargets().end()),
                         [](const auto& test_info) { return std::string(test_info.param.name); });

}  // namespace
}  // namespace quotarig::fuzz
