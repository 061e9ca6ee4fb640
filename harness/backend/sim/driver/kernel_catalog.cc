#include "harness/backend/sim/driver/kernel_catalog.h"

#include <cxxabi.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "abi/timed_kernels.h"
#include "abi/work_kernels.h"
#include "harness/scenario/model/glob.h"
#include "sim/cu_occupancy.h"
#include "sim/execution_rates.h"

namespace quotarig::driver {
namespace {

std::string Demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  char* text = ::abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr);
  std::string name = text == nullptr ? symbol : text;
  std::free(text);
  return name;
}

template <typename Argument>
Argument ReadFirstArgument(const channel::KernelLaunch& launch) {
  return std::bit_cast<Argument>(launch.first_argument);
}

[[gnu::noinline]] sim::Kernel ModelWorkKernel(abi::Rounds workgroup_rounds,
                                              const channel::KernelLaunch& launch,
                                              const sim::DeviceProfile& profile) {
  constexpr double kMultiplyAddsPerClock = 64;  // per CU, without packed math
  const uint64_t workgroups = std::max<uint64_t>(launch.workgroups, 1);
  const double cus =
      sim::CuOccupancy(profile, CuMask::FirstN(profile.cu_count)).ComputeEffectiveCus(workgroups);
  const auto seconds = [&](float rounds, double per_round, double per_second) {
    return rounds > 0
               ? std::min(rounds * per_round * static_cast<double>(workgroups) / per_second, 1e9)
               : 0;
  };
  const double compute_seconds = seconds(workgroup_rounds.compute, abi::kMultiplyAddsPerRound,
                                         cus * kMultiplyAddsPerClock * profile.clock_mhz * 1e6);
  const double memory_seconds =
      seconds(workgroup_rounds.memory, abi::kBytesPerRound,
              profile.memory_bytes_per_s * sim::ComputeBandwidthFraction(profile, cus));
  return {std::max(Duration(1), sim::RoundToDuration((compute_seconds + memory_seconds) * 1e9)),
          memory_seconds > 0 ? memory_seconds / (compute_seconds + memory_seconds) : 0, workgroups};
}

}  // namespace

uint32_t KernelCatalog::InternSymbol(const std::string& symbol) {
  const auto [found, added] = kernel_ids_.try_emplace(symbol, entries_.size());
  if (added) {
    const Entry& entry = entries_.emplace_back(LookupSymbol(symbol));
    usage_.AddKernelName(entry.timing == Timing::kByArgument ? entry.kernel->name : entry.name);
  }
  return found->second;
}

KernelCatalog::Entry KernelCatalog::LookupSymbol(const std::string& symbol) const {
  const std::optional<int> index = abi::ParseKernelSymbol(symbol);
  if (index && *index < std::ssize(kernels_)) {
    return {.name = symbol, .kernel = &kernels_[*index], .timing = Timing::kByArgument};
  }
  if (symbol == abi::kWorkSymbol) return {.name = symbol, .timing = Timing::kByWork};
  if (symbol == abi::kProbeSymbol) return {.name = symbol, .timing = Timing::kAsProbe};
  const std::string signature = Demangle(symbol);
  const std::string names[] = {symbol, signature, signature.substr(0, signature.find('('))};
  auto found = std::ranges::find_if(kernels_, [&](const scenario::Kernel& kernel) {
    return std::ranges::count(names, kernel.name) > 0;
  });
  if (found == kernels_.end()) {
    found = std::ranges::find_if(kernels_, [&](const scenario::Kernel& kernel) {
      return !kernel.match.empty() && std::ranges::any_of(names, [&](const std::string& name) {
        return scenario::MatchesGlob(kernel.match, name);
      });
    });
  }
  if (found == kernels_.end()) return {.name = signature, .timing = Timing::kByDefault};
  return {.name = signature, .kernel = &*found, .timing = Timing::kByTable};
}

void KernelCatalog::DescribeLaunch(const channel::KernelLaunch& launch,
                                   const sim::DeviceProfile& profile, sim::Kernel& kernel) {
  Entry& entry = entries_[launch.kernel];
  kernel.workgroups = launch.workgroups;
  if (entry.kernel != nullptr) {
    kernel.memory_bound = entry.kernel->memory_bound;
    kernel.watts = entry.kernel->power;
  }
  switch (entry.timing) {
    case Timing::kByArgument:
      kernel.time = Duration(
          std::min<uint64_t>(ReadFirstArgument<abi::TimedKernelArguments>(launch).nanoseconds,
                             Duration::max().count()));
      break;
    case Timing::kByTable:
      kernel.time = entry.kernel->time;
      if (entry.kernel->workgroups) kernel.workgroups = *entry.kernel->workgroups;
      break;
    case Timing::kByDefault:
      if (!std::exchange(entry.launched, true)) usage_.RecordUntimedKernel(entry.name);
      kernel.time = kDefaultTime;
      break;
    case Timing::kByWork:
      kernel = ModelWorkKernel(ReadFirstArgument<abi::Rounds>(launch), launch, profile);
      break;
    case Timing::kAsProbe:
      kernel = ModelWorkKernel({.compute = abi::kProbeRounds}, launch, profile);
      break;
  }
}

}  // namespace quotarig::driver
