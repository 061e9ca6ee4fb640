// libFuzzer entry points. libFuzzer ignores flags that start with two dashes.
// usage: fuzzer --TARGET CORPUS SEEDS...

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "mutator.h"
#include "targets.h"

namespace {

const quotarig::fuzz::Target* selected_target = nullptr;
quotarig::fuzz::Mutator mutator;

void LoadSeeds(const std::filesystem::path& directory) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (!entry.is_regular_file()) continue;
    std::ifstream file(entry.path(), std::ios::binary);
    mutator.AddSeed(std::string(std::istreambuf_iterator<char>(file), {}));
  }
}

}  // namespace

// ASan's fake stack frames, and their cleanup after each exception, take a quarter of the run time.
extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=0"; }

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  int directory_count = 0;
  for (const std::string_view argument : std::span(*argv, *argc)) {
    for (const quotarig::fuzz::Target& target : quotarig::fuzz::GetTargets()) {
      if (argument.starts_with("--") && argument.substr(2) == target.name)
        selected_target = &target;
    }
    if (std::filesystem::is_directory(argument) && ++directory_count > 1) LoadSeeds(argument);
  }
  if (selected_target != nullptr) return 0;
  std::fputs("missing --TARGET, where TARGET names a directory in tests/fuzz/inputs\n", stderr);
  std::exit(2);
}

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  quotarig::Random random(seed);
  if (!selected_target->is_text_input || random.NextBelow(4) == 0)
    return LLVMFuzzerMutate(data, size, max_size);
  std::string text(data, size);
  mutator.Mutate(text, random);
  return text.copy(data, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  selected_target->run({data, size});
  return 0;
}
