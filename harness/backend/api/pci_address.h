#pragma once

#include <string>

#include "base/gpu_types.h"

namespace quotarig::backend {

// Returns the notation of sysfs and lspci, such as "0000:05:00.0".
std::string FormatPciAddress(const PciAddress& pci);

}  // namespace quotarig::backend
