// System-level queries: status strings, system attributes and extensions.
#pragma once

#include <array>
#include <cstdint>

namespace quotarig::fake_hsa {

using ExtensionBits = std::array<uint8_t, 128>;

// Returns the extension mask of the system and of every GPU. As in ROCr, it includes images even
// for a GPU without image support.
ExtensionBits GetExtensionBits();

}  // namespace quotarig::fake_hsa
