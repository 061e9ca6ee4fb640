#include "mutator.h"

#include <algorithm>
#include <charconv>

namespace quotarig::fuzz {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kTokenSeparators = " \t\r\n\"'\\,:;=[]{}";

// Boundary values of the numeric types and of the scenario schema.
constexpr std::string_view kBoundaryNumbers[] = {"0",
                                                 "1",
                                                 "2",
                                                 "3",
                                                 "7",
                                                 "8",
                                                 "63",
                                                 "64",
                                                 "65",
                                                 "100",
                                                 "101",
                                                 "255",
                                                 "256",
                                                 "304",
                                                 "1023",
                                                 "1024",
                                                 "8760",
                                                 "65536",
                                                 "1000000",
                                                 "2147483647",
                                                 "2147483648",
                                                 "4294967295",
                                                 "4294967296",
                                                 "9223372036854775807",
                                                 "18446744073709551615",
                                                 "-1",
                                                 "0.5",
                                                 "1e-9",
                                                 "1e15",
                                                 "1e308",
                                                 "nan"};

// Tokens with a special meaning in some syntax, and boundary durations and sizes.
constexpr std::string_view kSpecialTokens[] = {
    "",    "*",       "?",      "/",    "..",   "<&>",   "{}", "[]",  "${cores}", "\\u001b",
    "\\n", "\\u0000", "\u00e9", "null", "true", "false", "0s", "1ns", "8760h",    "16383PiB"};

std::vector<std::string_view> Tokenize(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> tokens;
  for (size_t end = 0, start = 0;
       (start = text.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = text.find_first_of(separators, start);
    tokens.push_back(text.substr(start, end - start));
  }
  return tokens;
}

template <typename Items>
const auto& PickRandom(const Items& items, Random& random) {
  return items[random.NextBelow(std::size(items))];
}

// `substring` must point into `text`.
void ReplaceSubstring(std::string& text, std::string_view substring,
                      const std::string& replacement) {
  text.replace(substring.data() - text.data(), substring.size(), replacement);
}

// Replaces a random number in `text` with a boundary value, or changes it by one.
void MutateNumber(std::string& text, Random& random) {
  std::vector<std::string_view> numbers;
  for (std::string_view remaining = text;
       remaining.find_first_of(kDigits) != std::string_view::npos;) {
    remaining.remove_prefix(remaining.find_first_of(kDigits));
    numbers.push_back(remaining.substr(0, remaining.find_first_not_of(kDigits)));
    remaining.remove_prefix(numbers.back().size());
  }
  if (numbers.empty()) return;
  const std::string_view number = PickRandom(numbers, random);
  uint64_t value = 0;
  std::from_chars(number.begin(), number.end(), value);
  const uint64_t change = random.NextBelow(4);
  ReplaceSubstring(text, number,
                   change < 2 ? std::to_string(value + 1 - 2 * change)
                              : std::string(PickRandom(kBoundaryNumbers, random)));
}

}  // namespace

void Mutator::AddSeed(std::string_view seed) {
  for (const std::string_view line : Tokenize(seed, "\n")) {
    if (!line.starts_with('#')) lines_.emplace_back(line);
  }
  const std::vector<std::string_view> tokens = Tokenize(seed, kTokenSeparators);
  for (size_t i = 1; i < tokens.size(); ++i) {
    std::vector<std::string>& known_successors = successors_[std::string(tokens[i - 1])];
    if (std::ranges::count(known_successors, tokens[i]) == 0)
      known_successors.emplace_back(tokens[i]);
  }
}

void Mutator::Mutate(std::string& text, Random& random) const {
  const std::vector<std::string_view> tokens = Tokenize(text, kTokenSeparators);
  if (tokens.size() < 2) return MutateNumber(text, random);
  const size_t index = 1 + random.NextBelow(tokens.size() - 1);
  const std::string_view line = PickRandom(Tokenize(text, "\n"), random);
  const auto successors = successors_.find(tokens[index - 1]);
  switch (random.NextBelow(8)) {
    case 0:
      return ReplaceSubstring(text, line, "");
    case 1:
      if (lines_.empty()) break;
      return ReplaceSubstring(text, line, std::string(line) + '\n' + PickRandom(lines_, random));
    case 2:
      return ReplaceSubstring(text, tokens[index], std::string(PickRandom(tokens, random)));
    case 3:
      return ReplaceSubstring(text, tokens[index], std::string(PickRandom(kSpecialTokens, random)));
    case 4:
    case 5:
      if (successors == successors_.end()) break;
      return ReplaceSubstring(text, tokens[index], PickRandom(successors->second, random));
    default:
      break;
  }
  MutateNumber(text, random);
}

}  // namespace quotarig::fuzz
