#include "harness/backend/api/pci_address.h"

#include <fmt/core.h>

namespace quotarig::backend {

std::string FormatPciAddress(const PciAddress& pci) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.device, pci.function);
}

}  // namespace quotarig::backend
