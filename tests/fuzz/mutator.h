// Mutates text by tokens and lines. Byte mutations nearly always break the syntax of TOML, YAML or
// JSON, and so test only the third-party parser.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/random.h"

namespace quotarig::fuzz {

class Mutator {
 public:
  // Adds the lines and the adjacent token pairs of `seed` to the mutation dictionary.
  void AddSeed(std::string_view seed);

  // Deletes or inserts one line of `text`, or replaces one token or number.
  void Mutate(std::string& text, Random& random) const;

 private:
  std::vector<std::string> lines_;
  std::map<std::string, std::vector<std::string>, std::less<>> successors_;  // by previous token
};

}  // namespace quotarig::fuzz
