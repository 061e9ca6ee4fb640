#include "harness/cli/commands/bench_variants.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "harness/backend/api/installation.h"
#include "harness/cli/options/backend_settings.h"
#include "harness/support/text/strings.h"
#include "harness/support/text/unicode.h"

namespace quotarig::cli {
namespace {

// The baseline limiters and the matrix are installed at fixed paths relative to the built-in
// interposer.
std::filesystem::path ResolveInstalledPath(const std::string& relative) {
  const std::filesystem::path interposer = backend::Installation::Locate().interposer;
  return (interposer.parent_path() / relative).lexically_normal();
}

std::string RequireInstalled(const std::filesystem::path& path) {
  if (!exists(path)) throw std::runtime_error("missing from the installation: " + path.string());
  return canonical(path);
}

std::vector<limiter_bench::LimiterVariant> MakeBundledVariants() {
  return {
      {.name = "none", .compute = scenario::ComputeMode::kNone},
      {.name = "mask", .compute = scenario::ComputeMode::kMask},
      {.name = "observer", .interposer = ResolveInstalledPath("libquotarig-observer.so")},
      {.name = "predictor", .interposer = ResolveInstalledPath("libquotarig-predictor.so")},
      {.name = "ours", .is_under_test = true},
  };
}

limiter_bench::LimiterVariant ParseVariantArgument(const std::string& argument, bool preload) {
  const size_t equals = argument.find('=');
  const std::string name = argument.substr(0, equals);
  if (equals == std::string::npos || name.empty() || name.find(',') != std::string::npos ||
      EscapeForDisplay(name) != name) {
    throw UsageError(fmt::format(
        "--interposer {}: expected NAME=LIB, where NAME is a column name without commas",
        argument));
  }
  return {.name = name,
          .interposer = FindLibrary("--interposer", argument.substr(equals + 1)),
          .preload = preload,
          .is_under_test = true};
}

void FilterVariants(const std::vector<std::string>& lists,
                    std::vector<limiter_bench::LimiterVariant>& variants) {
  std::set<std::string_view> requested;
  for (const std::string& list : lists) {
    for (const std::string_view name : Split(list, ',')) {
      if (std::ranges::count(variants, name, &limiter_bench::LimiterVariant::name) == 0) {
        throw UsageError(fmt::format("--column: unknown column \"{}\"; the columns are {}", name,
                                     Join(ListNames(variants), ", ")));
      }
      requested.insert(name);
    }
  }
  std::erase_if(variants, [&](const limiter_bench::LimiterVariant& variant) {
    return !requested.contains(variant.name);
  });
}

}  // namespace

std::string GetBundledMatrixDirectory() {
  return RequireInstalled(ResolveInstalledPath("../../share/quotarig/bench"));
}

std::vector<limiter_bench::LimiterVariant> SelectLimiterVariants(const VariantFlags& flags) {
  if (flags.load == "preload" && flags.interposers.empty()) {
    throw UsageError(
        "--load preload needs --interposer NAME=LIB: the bundled limiters are audit libraries");
  }
  std::vector<limiter_bench::LimiterVariant> variants = MakeBundledVariants();
  std::set<std::string> seen_names;
  for (const std::string& argument : flags.interposers) {
    const limiter_bench::LimiterVariant variant =
        ParseVariantArgument(argument, flags.load == "preload");
    if (!seen_names.insert(variant.name).second) {
      throw UsageError(fmt::format("--interposer names the column {} twice", variant.name));
    }
    const auto existing =
        std::ranges::find(variants, variant.name, &limiter_bench::LimiterVariant::name);
    (existing == variants.end() ? variants.emplace_back() : *existing) = variant;
  }
  if (!flags.selected_names.empty()) FilterVariants(flags.selected_names, variants);
  for (limiter_bench::LimiterVariant& variant : variants) {
    if (variant.interposer) variant.interposer = RequireInstalled(*variant.interposer);
  }
  return variants;
}

}  // namespace quotarig::cli
