#include <fmt/core.h>

#include <algorithm>

#include "harness/support/text/unicode.h"
#include "harness/tools/limiter_bench/reports.h"

namespace quotarig::limiter_bench {
namespace {

// In pixels.
constexpr int kPlotSize = 240;  // side length of a panel's plot area
constexpr int kLeftMargin = 56;
constexpr int kPanelWidth = kPlotSize + 64;
constexpr int kPanelHeight = kPlotSize + 84;
constexpr int kTitleHeight = 84;
constexpr int kLegendLineHeight = 22;
constexpr int kPanelsPerRow = 3;

// The Okabe-Ito palette, which is safe for color blindness. Indexed by PodGroup.
constexpr std::array<std::string_view, kGroups.size()> kGroupColors = {
    "#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00"};

double ToPixelX(double percent) { return std::clamp(percent, 0.0, 100.0) * kPlotSize / 100; }
double ToPixelY(double percent) { return kPlotSize - ToPixelX(percent); }

std::string EscapeXml(std::string_view text) {
  std::string escaped;
  for (const char c : SanitizeXml(EscapeForDisplay(text))) {
    escaped += c == '<' || c == '>' || c == '&' ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return escaped;
}

std::string RenderLabel(double x, double y, std::string_view text,
                        std::string_view attributes = "") {
  return fmt::format("<text x=\"{:.0f}\" y=\"{:.0f}\"{}>{}</text>\n", x, y, attributes,
                     EscapeXml(text));
}

std::string RenderMarker(double x, double y, NoiseProfile noise_profile, std::string_view color) {
  const bool is_ring = noise_profile == NoiseProfile::kTripled;
  return fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}" stroke="{}"/>)"
                     "\n",
                     x, y, is_ring ? 4.2 : 2.2, is_ring ? "none" : color, color);
}

std::string RenderAxes() {
  constexpr std::string_view kCentered = R"( text-anchor="middle")";
  std::string svg;
  for (int percent = 0; percent <= 100; percent += 25) {
    svg += fmt::format("<path d=\"M{0} 0V{1}M0 {0}H{1}\" stroke=\"#e4e4e4\"/>\n", ToPixelX(percent),
                       kPlotSize);
    svg += RenderLabel(ToPixelX(percent), kPlotSize + 16, std::to_string(percent), kCentered);
    svg += RenderLabel(-7, ToPixelY(percent) + 4, std::to_string(percent), R"( text-anchor="end")");
  }
  svg += fmt::format("<path d=\"M0 {0}L{0} 0\" stroke=\"#888\"/>\n", kPlotSize);
  svg += RenderLabel(kPlotSize / 2.0, kPlotSize + 34, "requested, %", kCentered);
  return svg + RenderLabel(-kPlotSize / 2.0, -34, "delivered, %",
                           R"svg( text-anchor="middle" transform="rotate(-90)")svg");
}

std::string RenderPanel(const BenchResults& bench_results, const std::string& variant) {
  std::string svg =
      RenderLabel(0, -12, variant, R"( font-size="14" font-weight="bold")") + RenderAxes();
  svg += "<g opacity=\"0.8\">\n";
  for (const Measurement& measurement : bench_results.measurements) {
    if (measurement.variant != variant) continue;
    for (const PodShare& share : measurement.shares) {
      if (!share.delivered) continue;
      svg +=
          RenderMarker(ToPixelX(share.requested()), ToPixelY(*share.delivered),
                       measurement.noise_profile, kGroupColors[static_cast<size_t>(share.group)]);
    }
  }
  return svg + "</g>\n";
}

std::string RenderLegend(const BenchResults& bench_results) {
  std::string svg;
  int y = 0;
  const auto add = [&](NoiseProfile noise_profile, std::string_view color, std::string_view text) {
    svg += RenderMarker(0, y, noise_profile, color) + RenderLabel(12, y + 4, text);
    y += kLegendLineHeight;
  };
  for (const GroupInfo& info : kGroups) {
    add(NoiseProfile::kNormal, kGroupColors[static_cast<size_t>(info.group)], info.title);
  }
  if (std::ranges::count(bench_results.noise_profiles, NoiseProfile::kTripled) > 0) {
    add(NoiseProfile::kTripled, "#555", "In the tripled world");
  }
  return svg;
}

}  // namespace

std::string ToSvg(const BenchResults& bench_results) {
  // The legend occupies the grid slot after the last panel.
  const int slot_count = static_cast<int>(bench_results.variants.size()) + 1;
  const int width = std::min(slot_count, kPanelsPerRow) * kPanelWidth + kLeftMargin;
  const int height =
      kTitleHeight + (slot_count + kPanelsPerRow - 1) / kPanelsPerRow * kPanelHeight - 24;
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(font-family="sans-serif" font-size="12" fill="#222">)"
      "\n<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n",
      width, height);
  svg += RenderLabel(20, 26, "Delivered against requested share of a GPU's time",
                     R"( font-size="16" font-weight="bold")");
  svg += RenderLabel(20, 46, "A dot for each pod. " + FormatProvenance(bench_results));
  for (int slot = 0; slot < slot_count; ++slot) {
    const bool is_legend = slot == slot_count - 1;
    svg += fmt::format("<g transform=\"translate({} {})\">\n{}</g>\n",
                       kLeftMargin + slot % kPanelsPerRow * kPanelWidth - (is_legend ? 30 : 0),
                       kTitleHeight + slot / kPanelsPerRow * kPanelHeight + (is_legend ? 10 : 0),
                       is_legend ? RenderLegend(bench_results)
                                 : RenderPanel(bench_results, bench_results.variants[slot]));
  }
  return svg + "</svg>\n";
}

}  // namespace quotarig::limiter_bench
