// Extracts a device's code object from a Clang offload bundle.
#pragma once

#include <memory>
#include <string_view>

#include "fakes/hip/core/api.h"

namespace quotarig::fake_hip {

// Returns the bytes of the code object or bundle at `start`, which may be compressed. The size
// comes from its headers and cannot be validated.
std::string_view GetImageBytes(const void* start);

// If `image` is a bundle, narrows it to the code object for `device`; otherwise leaves it
// unchanged. `storage` owns the data of a decompressed bundle.
Status ExtractCodeObject(const Device& device, std::string_view& image,
                         std::unique_ptr<char[]>& storage);

}  // namespace quotarig::fake_hip
