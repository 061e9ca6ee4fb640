#include "harness/support/text/strings.h"

#include <fmt/core.h>

#include <algorithm>

namespace quotarig {
namespace {

constexpr size_t kMaxQuoteLength = 80;
constexpr size_t kMaxListedNames = 12;

// Counts insertions, deletions, substitutions and transpositions of adjacent characters.
size_t ComputeEditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> second_previous_row(b.size() + 1);
  std::vector<size_t> previous_row(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  for (size_t j = 0; j <= b.size(); ++j) row[j] = j;
  for (size_t i = 1; i <= a.size(); ++i) {
    second_previous_row.swap(previous_row);
    previous_row.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min(
          {previous_row[j] + 1, row[j - 1] + 1, previous_row[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], second_previous_row[j - 2] + 1);
      }
    }
  }
  return row[b.size()];
}

// Returns the closest of `known` that is within a few edits of `word`, or is a substring or
// superstring of it; null if there is none.
const std::string_view* FindClosestMatch(std::string_view word, const StringViews& known) {
  const std::string query = ToLower(word.substr(0, kMaxQuoteLength));
  const size_t max_distance = query.size() / 3 + (query.size() == 2);
  const std::string_view* closest = nullptr;
  size_t min_distance = std::string_view::npos;
  for (const std::string_view& known_name : known) {
    const std::string candidate = ToLower(known_name.substr(0, kMaxQuoteLength));
    const size_t distance = ComputeEditDistance(query, candidate);
    const bool is_substring =
        std::min(query.size(), candidate.size()) >= 3 &&
        (candidate.find(query) != std::string::npos || query.find(candidate) != std::string::npos);
    if (distance < min_distance && (distance <= max_distance || is_substring)) {
      min_distance = distance;
      closest = &known_name;
    }
  }
  return closest;
}

}  // namespace

std::string ToLower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpaces[] = {" ", "\t", "\n", "\u00a0", "\u202f"};
  for (size_t size = 0; size != text.size();) {
    size = text.size();
    for (std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

StringViews Split(std::string_view text, char separator) {
  StringViews parts;
  while (true) {
    const size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string Join(const StringViews& words, std::string_view separator) {
  std::string joined;
  for (size_t i = 0; i < words.size(); ++i) joined.append(i == 0 ? "" : separator).append(words[i]);
  return joined;
}

std::string FormatWithCommas(int64_t number) {
  if (number < 10'000) return std::to_string(number);
  std::string digits = std::to_string(number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

StringViews SplitLines(std::string_view text) {
  StringViews lines = Split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  for (std::string_view& line : lines) {
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  return lines;
}

std::string_view TruncateUtf8(std::string_view text, size_t max_bytes) {
  size_t size = max_bytes;
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  return text.substr(0, size);
}

std::string TruncateWithEllipsis(std::string_view text, size_t max_bytes) {
  return fmt::format("{}{}", TruncateUtf8(text, max_bytes), text.size() > max_bytes ? "..." : "");
}

std::string Quote(std::string_view text) {
  return fmt::format("\"{}\"", TruncateWithEllipsis(text, kMaxQuoteLength));
}

std::string FormatSuggestion(std::string_view word, const StringViews& known) {
  if (const std::string_view* closest = FindClosestMatch(word, known)) {
    return fmt::format("; did you mean {}?", Quote(*closest));
  }
  std::string list;
  for (size_t i = 0; i < std::min(known.size(), kMaxListedNames); ++i) {
    list += (i == 0 ? "; known: " : ", ") + Quote(known[i]);
  }
  return known.size() > kMaxListedNames
             ? fmt::format("{} and {} more", list, known.size() - kMaxListedNames)
             : list;
}

}  // namespace quotarig
