#include "base/cu_list.h"

#include <charconv>

namespace quotarig {
namespace {

std::optional<int> ParseCu(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  unsigned cu = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), cu);
  if (error != std::errc() || end != text.end() || cu >= CuMask::kCapacity) return std::nullopt;
  return static_cast<int>(cu);
}

}  // namespace

std::string FormatCuList(const CuMask& mask) {
  std::string text;
  for (int first = 0, remaining = mask.count(); remaining > 0; ++first) {
    if (!mask.Has(first)) continue;
    int last = first;
    while (last + 1 < CuMask::kCapacity && mask.Has(last + 1)) ++last;
    if (!text.empty()) text += ',';
    text += std::to_string(first);
    if (last > first) text += '-' + std::to_string(last);
    remaining -= last - first + 1;
    first = last;
  }
  return text;
}

std::optional<CuMask> ParseCuList(std::string_view text) {
  CuMask mask;
  while (true) {
    const std::string_view item = text.substr(0, text.find(','));
    const size_t dash = item.find('-');
    const std::optional<int> first = ParseCu(item.substr(0, dash));
    const std::optional<int> last =
        dash == std::string_view::npos ? first : ParseCu(item.substr(dash + 1));
    if (!first || !last || *last < *first) return std::nullopt;
    for (int cu = *first; cu <= *last; ++cu) mask.Set(cu);
    if (item.size() == text.size()) return mask;
    text.remove_prefix(item.size() + 1);
  }
}

}  // namespace quotarig
