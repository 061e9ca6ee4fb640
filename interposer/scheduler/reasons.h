// Why a pod is not placed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace quotarig::scheduler {

// A GPU gives the first of the kCard... and kExclusive... reasons that applies.
enum class Reason : uint8_t {
  kNodeInsufficientDevice,
  kCardNotHealth,
  kCardTypeMismatch,
  kCardUuidMismatch,
  kCardTimeSlicingExhausted,
  kExclusiveDeviceAllocateConflict,
  kCardInsufficientMemory,
  kCardInsufficientCore,
  kAllocatedCardsInsufficientRequest,
  kNumaNotFit,
  kGpuLinkNotFit,
  kResourceQuotaNotFit,
  // HAMi's admission webhook reports these as free text, so quotarig defines the names.
  kInvalidLimits,
  kInvalidScoringWeights,
  kPrivilegedContainer,
  kNodeAlreadyAssigned,
};

inline constexpr std::array kReasonNames = {
    "NodeInsufficientDevice",
    "CardNotHealth",
    "CardTypeMismatch",
    "CardUuidMismatch",
    "CardTimeSlicingExhausted",
    "ExclusiveDeviceAllocateConflict",
    "CardInsufficientMemory",
    "CardInsufficientCore",
    "AllocatedCardsInsufficientRequest",
    "NumaNotFit",
    "GPULinkNotFit",
    "ResourceQuotaNotFit",
    "InvalidLimits",
    "InvalidScoringWeights",
    "PrivilegedContainer",
    "NodeAlreadyAssigned",
};
static_assert(kReasonNames.size() == static_cast<size_t>(Reason::kNodeAlreadyAssigned) + 1);

constexpr const char* GetReasonName(Reason reason) {
  return kReasonNames[static_cast<size_t>(reason)];
}

struct Reasons {
  uint16_t bits = 0;  // by Reason
  static_assert(kReasonNames.size() <= 16);

  void Add(Reason reason) { bits |= static_cast<uint16_t>(1U << static_cast<int>(reason)); }
  void Add(Reasons others) { bits |= others.bits; }

  std::vector<std::string> GetSortedNames() const {
    std::vector<std::string> names;
    for (size_t i = 0; i < kReasonNames.size(); ++i) {
      if (((bits >> i) & 1) != 0) names.emplace_back(kReasonNames[i]);
    }
    std::sort(names.begin(), names.end());
    return names;
  }
};

}  // namespace quotarig::scheduler
