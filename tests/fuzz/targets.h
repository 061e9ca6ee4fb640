// A fuzz target for each of quotarig's own parsers. A target takes arbitrary bytes, and aborts if
// the parser violates an invariant.
#pragma once

#include <span>
#include <string_view>

namespace quotarig::fuzz {

struct Target {
  std::string_view name;                // also the name of its corpus directory in inputs/
  bool (*run)(std::string_view input);  // returns false if the parser rejects `input`
  bool is_text_input = true;
};

std::span<const Target> GetTargets();

// values.cc
bool FuzzSizes(std::string_view input);
bool FuzzMasks(std::string_view input);
bool FuzzAnnotations(std::string_view input);
bool FuzzCodeObject(std::string_view input);

// scenarios.cc
bool FuzzScenario(std::string_view input);
bool FuzzManifest(std::string_view input);
bool FuzzProfile(std::string_view input);
bool FuzzNodeAnnotation(std::string_view input);
bool FuzzAllocatorResponses(std::string_view input);

// files.cc
bool FuzzKnownFailures(std::string_view input);
bool FuzzResults(std::string_view input);
bool FuzzTrace(std::string_view input);
bool FuzzRecord(std::string_view input);
bool FuzzBaseline(std::string_view input);

// process_images.cc
bool FuzzElfFile(std::string_view input);
bool FuzzMemoryMaps(std::string_view input);

// channel.cc
bool FuzzChannel(std::string_view input);

}  // namespace quotarig::fuzz
