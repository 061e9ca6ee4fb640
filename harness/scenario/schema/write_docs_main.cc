// Writes the JSON Schema and the scenario reference into the directory argv[1].
#include <fstream>
#include <iostream>
#include <string>

#include "harness/scenario/schema/json_schema.h"
#include "harness/scenario/schema/reference.h"

namespace {

bool WriteDocument(const std::string& path, const std::string& text) {
  if (std::ofstream(path) << text << std::flush) return true;
  std::cerr << "cannot write " << path << '\n';
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: write_scenario_docs DIRECTORY\n";
    return 2;
  }
  const std::string directory = argv[1];
  return WriteDocument(directory + "/scenario.schema.json",
                       quotarig::scenario::GenerateJsonSchema()) &&
                 WriteDocument(directory + "/scenario-reference.md",
                               quotarig::scenario::GenerateReferencePage())
             ? 0
             : 1;
}
