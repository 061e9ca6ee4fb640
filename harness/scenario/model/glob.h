#pragma once

#include <string_view>

namespace quotarig::scenario {

// Returns whether all of `text` matches `pattern`, in which `*` matches any character sequence and
// `?` one UTF-8 character. All other characters are literal, because names contain brackets and
// backslashes.
constexpr bool MatchesGlob(std::string_view pattern, std::string_view text) {
  constexpr size_t kNotFound = std::string_view::npos;
  size_t pattern_index = 0;
  size_t text_index = 0;
  size_t after_star = kNotFound;
  size_t star_end = 0;
  const auto next_character = [text](size_t i) {
    do {
      ++i;
    } while (i < text.size() && (text[i] & 0xc0) == 0x80);
    return i;
  };
  while (text_index < text.size()) {
    if (pattern_index < pattern.size() && pattern[pattern_index] == '*') {
      after_star = ++pattern_index;
      star_end = text_index;
    } else if (pattern_index < pattern.size() &&
               (pattern[pattern_index] == '?' || pattern[pattern_index] == text[text_index])) {
      text_index = pattern[pattern_index++] == '?' ? next_character(text_index) : text_index + 1;
    } else if (after_star != kNotFound) {
      pattern_index = after_star;
      text_index = star_end = next_character(star_end);
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', pattern_index) == kNotFound;
}

}  // namespace quotarig::scenario
