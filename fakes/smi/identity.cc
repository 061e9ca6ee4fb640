#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "fakes/smi/queries.h"

namespace quotarig::fake_smi {
namespace {

struct StatusText {
  Result result;
  const char* rocm_smi_text;
  const char* amd_smi_text;
};

#define QUOTARIG_SMI_TEXT(result, rocm_name, amd_name, text) \
  { result, "RSMI_STATUS_" rocm_name ": " text, "AMDSMI_STATUS_" amd_name ": " text }

constexpr Result kFileError{rsmi::Status::kFileError, amdsmi::Status::kFileError};
constexpr Result kApiFailed{rsmi::Status::kInternalException, amdsmi::Status::kApiFailed};
constexpr Result kOutOfResources{rsmi::Status::kOutOfResources, amdsmi::Status::kOutOfResources};
constexpr Result kNoData{rsmi::Status::kNoData, amdsmi::Status::kNoData};
constexpr Result kUnexpectedData{rsmi::Status::kUnexpectedData, amdsmi::Status::kUnexpectedData};

// rocm-smi prints the part before the colon.
constexpr StatusText kStatusTexts[] = {
    QUOTARIG_SMI_TEXT(kOk, "SUCCESS", "SUCCESS", "the call succeeded"),
    QUOTARIG_SMI_TEXT(kInvalidArgument, "INVALID_ARGS", "INVAL", "an argument is not valid"),
    QUOTARIG_SMI_TEXT(kNotSupported, "NOT_SUPPORTED", "NOT_SUPPORTED", "not supported here"),
    QUOTARIG_SMI_TEXT(kPermissionDenied, "PERMISSION", "NO_PERM", "root permission is required"),
    QUOTARIG_SMI_TEXT(kNotFound, "NOT_FOUND", "NOT_FOUND", "no such device or process"),
    QUOTARIG_SMI_TEXT(kBusy, "BUSY", "BUSY", "the device is busy"),
    QUOTARIG_SMI_TEXT(kInsufficientSize, "INSUFFICIENT_SIZE", "INSUFFICIENT_SIZE",
                      "the buffer is too small"),
    QUOTARIG_SMI_TEXT(kInitError, "INIT_ERROR", "INIT_ERROR", "initialization failed"),
    QUOTARIG_SMI_TEXT(kNotInitialized, "INIT_ERROR", "NOT_INIT", "the library is not initialized"),
    QUOTARIG_SMI_TEXT(kFileError, "FILE_ERROR", "FILE_ERROR", "a file cannot be read"),
    QUOTARIG_SMI_TEXT(kApiFailed, "INTERNAL_EXCEPTION", "API_FAILED", "the call failed"),
    QUOTARIG_SMI_TEXT(kOutOfResources, "OUT_OF_RESOURCES", "OUT_OF_RESOURCES", "out of resources"),
    QUOTARIG_SMI_TEXT(kNoData, "NO_DATA", "NO_DATA", "there is no data"),
    QUOTARIG_SMI_TEXT(kUnexpectedData, "UNEXPECTED_DATA", "UNEXPECTED_DATA", "unexpected data"),
};

}  // namespace

bool IsInstinct(const channel::GpuDescription& gpu) {
  return std::string_view(gpu.product).find("Instinct") != std::string_view::npos;
}

uint64_t GetBdfId(const channel::GpuDescription& gpu) {
  return uint64_t{gpu.pci.domain} << 32 | channel::GetLocationId(gpu);
}

uint32_t GetPackageIndex(const channel::GpuDescription& gpu) {
  return gpu.node_index / std::max(gpu.partition_count, 1U);
}

std::string FormatSerialNumber(const channel::GpuDescription& gpu) {
  char text[17];
  std::snprintf(text, sizeof text, "%016" PRIX64, gpu.unique_id);
  return text;
}

// Synthetic, like the serial number. rocm-smi requires the middle field, which it shows as the SKU.
std::string FormatVbiosVersion(const channel::GpuDescription& gpu) {
  char text[32];
  std::snprintf(text, sizeof text, "113-%04X%02X-100", gpu.pci_device_id, gpu.pci_revision);
  return text;
}

// Callers print the value after "gfx": in decimal before ROCm 6.4 (gfx90a is 9010), in hexadecimal
// since.
uint64_t GetGraphicsVersion(const ApiContext& context) {
  if (context.IsAtLeast({6, 4})) return std::strtoull(context.gpu().gfx + 3, nullptr, 16);
  const channel::GfxVersion version = channel::GetGfxVersion(context.gpu());
  return (version.major * 10 + version.minor) * (version.stepping > 9 ? 100 : 10) +
         version.stepping;
}

Result WriteComputePartition(ApiContext context, char* name, size_t capacity) {
  context.RequireFeature(channel::HasPartitionModes(context.gpu()));
  return context.WriteString(name, capacity, context.gpu().compute_partition);
}

Result WriteMemoryPartition(ApiContext context, char* name, size_t capacity) {
  context.RequireFeature(channel::HasPartitionModes(context.gpu()));
  return context.WriteString(name, capacity, context.gpu().memory_partition);
}

const char* GetStatusString(rsmi::Status status) {
  for (const StatusText& text : kStatusTexts) {
    if (text.result.rocm_smi_status == status) return text.rocm_smi_text;
  }
  return "RSMI_STATUS_UNKNOWN_ERROR: unknown error";
}

const char* GetStatusString(amdsmi::Status status) {
  for (const StatusText& text : kStatusTexts) {
    if (text.result.amd_smi_status == status) return text.amd_smi_text;
  }
  return "AMDSMI_STATUS_UNKNOWN_ERROR: unknown error";
}

}  // namespace quotarig::fake_smi
