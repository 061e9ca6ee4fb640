// Instruction set architectures. An ISA and its single wavefront use the handle of the first GPU
// with that ISA.
#pragma once

#include <array>

#include "fakes/hsa/agent/topology.h"

namespace quotarig::fake_hsa {

inline constexpr uint16_t kMaxWorkgroup = 1024;
inline constexpr uint32_t kMaxBarriers = 32;
inline constexpr std::array<uint16_t, 3> kMaxWorkgroupShape = {kMaxWorkgroup, kMaxWorkgroup,
                                                               kMaxWorkgroup};
inline constexpr std::array<uint32_t, 3> kMaxGridShape = {UINT32_MAX, UINT32_MAX, UINT32_MAX};

hsa::Isa GetIsa(const Agent& gpu);

}  // namespace quotarig::fake_hsa
