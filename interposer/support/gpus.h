// The number of GPUs that the interposer supports, and their PCI bus IDs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "interposer/support/text.h"

namespace quotarig::support {

// In one container. The ledger's file layout depends on it.
inline constexpr size_t kMaxGpus = 64;

// Converts a bus ID such as "0000:05:00.0" to the SMI libraries' `bdf_id`: the domain in the high
// 32 bits, and the bus, device and function in the low 16. Returns nullopt if `text` is malformed.
inline std::optional<uint64_t> ParsePciBusId(std::string_view text) {
  const auto domain = ParseNumber(ConsumeItem(text, ':'), 16);
  const auto bus = ParseNumber(ConsumeItem(text, ':'), 16);
  const auto device = ParseNumber(ConsumeItem(text, '.'), 16);
  const auto function = ParseNumber(text, 16);
  if (!domain || !bus || !device || !function) return std::nullopt;
  return *domain << 32 | *bus << 8 | *device << 3 | *function;
}

}  // namespace quotarig::support
