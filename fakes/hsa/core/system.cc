#include "fakes/hsa/core/system.h"

#include <algorithm>

#include "fakes/hsa/loader/executables.h"
#include "fakes/hsa/memory/images.h"

namespace quotarig::fake_hsa {
namespace {

using hsa::Extension;

constexpr std::pair<Status, const char*> kStatusTexts[] = {
    {Status::kSuccess, "HSA_STATUS_SUCCESS"},
    {Status::kInfoBreak, "HSA_STATUS_INFO_BREAK"},
    {Status::kCuMaskReduced, "HSA_STATUS_CU_MASK_REDUCED"},
    {Status::kError, "HSA_STATUS_ERROR"},
    {Status::kInvalidMemoryPool, "HSA_STATUS_ERROR_INVALID_MEMORY_POOL"},
    {Status::kInvalidArgument, "HSA_STATUS_ERROR_INVALID_ARGUMENT"},
    {Status::kInvalidQueueCreation, "HSA_STATUS_ERROR_INVALID_QUEUE_CREATION"},
    {Status::kInvalidAllocation, "HSA_STATUS_ERROR_INVALID_ALLOCATION"},
    {Status::kInvalidAgent, "HSA_STATUS_ERROR_INVALID_AGENT"},
    {Status::kInvalidRegion, "HSA_STATUS_ERROR_INVALID_REGION"},
    {Status::kInvalidSignal, "HSA_STATUS_ERROR_INVALID_SIGNAL"},
    {Status::kInvalidQueue, "HSA_STATUS_ERROR_INVALID_QUEUE"},
    {Status::kOutOfResources, "HSA_STATUS_ERROR_OUT_OF_RESOURCES"},
    {Status::kInvalidPacketFormat, "HSA_STATUS_ERROR_INVALID_PACKET_FORMAT"},
    {Status::kNotInitialized, "HSA_STATUS_ERROR_NOT_INITIALIZED"},
    {Status::kIncompatibleArguments, "HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS"},
    {Status::kInvalidIsa, "HSA_STATUS_ERROR_INVALID_ISA"},
    {Status::kInvalidCodeObject, "HSA_STATUS_ERROR_INVALID_CODE_OBJECT"},
    {Status::kInvalidExecutable, "HSA_STATUS_ERROR_INVALID_EXECUTABLE"},
    {Status::kFrozenExecutable, "HSA_STATUS_ERROR_FROZEN_EXECUTABLE"},
    {Status::kInvalidSymbolName, "HSA_STATUS_ERROR_INVALID_SYMBOL_NAME"},
    {Status::kInvalidExecutableSymbol, "HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL"},
    {Status::kInvalidFile, "HSA_STATUS_ERROR_INVALID_FILE"},
    {Status::kInvalidCodeObjectReader, "HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER"},
    {Status::kMemoryFault, "HSA_STATUS_ERROR_MEMORY_FAULT"},
    {Status::kResourceFree, "HSA_STATUS_ERROR_RESOURCE_FREE"},
    {Status::kVariableAlreadyDefined, "HSA_STATUS_ERROR_VARIABLE_ALREADY_DEFINED"},
    {Status::kVariableUndefined, "HSA_STATUS_ERROR_VARIABLE_UNDEFINED"},
    {Status::kException, "HSA_STATUS_ERROR_EXCEPTION"},
    {Status::kInvalidIsaName, "HSA_STATUS_ERROR_INVALID_ISA_NAME"},
    {Status::kInvalidCache, "HSA_STATUS_ERROR_INVALID_CACHE"},
    {Status::kInvalidWavefront, "HSA_STATUS_ERROR_INVALID_WAVEFRONT"},
    {Status::kImageFormatUnsupported, "HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED"},
    {Status::kImageSizeUnsupported, "HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED"},
    {Status::kImagePitchUnsupported, "HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED"},
};

constexpr std::pair<Extension, const char*> kExtensionNames[] = {
    {Extension::kImages, "HSA_EXTENSION_IMAGES"},
    {Extension::kAmdProfiler, "HSA_EXTENSION_AMD_PROFILER"},
    {Extension::kAmdLoader, "HSA_EXTENSION_AMD_LOADER"},
};

template <typename Key, size_t kRows>
Status WriteName(const std::pair<Key, const char*> (&names)[kRows], Key key, const char** name) {
  const auto* row = std::ranges::find(names, key, &std::pair<Key, const char*>::first);
  if (name == nullptr || row == std::end(names)) return Status::kInvalidArgument;
  *name = row->second;
  return Status::kSuccess;
}

// Every extension has version 1.0. A CPU agent supports none.
Status WriteSupported(Extension extension, const Agent* agent, bool is_1_0, bool* result) {
  if (result == nullptr) return Status::kInvalidArgument;
  const char* name = nullptr;
  *result = is_1_0 && (agent == nullptr || agent->is_gpu()) &&
            WriteName(kExtensionNames, extension, &name) == Status::kSuccess;
  return Status::kSuccess;
}

Status WriteMajorSupported(Extension extension, const Agent* agent, uint16_t major, uint16_t* minor,
                           bool* result) {
  if (minor == nullptr) return Status::kInvalidArgument;
  *minor = 0;
  return WriteSupported(extension, agent, major == 1, result);
}

Status WriteExtensionTable(Extension extension, uint16_t major, size_t size, void* table) {
  if (table == nullptr || size == 0) return Status::kInvalidArgument;
  if (major == 1 && extension == Extension::kImages) {
    std::memcpy(table, &kImageTable, std::min(size, sizeof kImageTable));
  } else if (major == 1 && extension == Extension::kAmdLoader) {
    std::memcpy(table, &kLoaderTable, std::min(size, sizeof kLoaderTable));
  } else {
    const std::string feature = "HSA extension " + std::to_string(static_cast<int>(extension)) +
                                ", version " + std::to_string(major);
    return ReportUnsupported(feature.c_str());
  }
  return Status::kSuccess;
}

}  // namespace

ExtensionBits GetExtensionBits() {
  ExtensionBits bits{};
  for (const Extension extension : {Extension::kImages, Extension::kAmdProfiler}) {
    const auto bit = static_cast<size_t>(extension);
    bits[bit / 8] |= static_cast<uint8_t>(1 << bit % 8);
  }
  return bits;
}

extern "C" {

Status hsa_status_string(Status status, const char** text) {
  if (const int injected = quotarig_injected_status(__func__)) return static_cast<Status>(injected);
  return WriteName(kStatusTexts, status, text);
}

Status hsa_system_get_info(hsa::SystemInfo attribute, void* value) {
  QUOTARIG_ENTER();
  if (value == nullptr) return Status::kInvalidArgument;
  switch (attribute) {
    using enum hsa::SystemInfo;
    case kVersionMajor:
    case kVersionMinor:
    case kExtVersionMajor:
      return WriteValue<uint16_t>(value, 1);
    case kExtVersionMinor:
      return WriteValue<uint16_t>(value, 6);
    case kTimestamp:
      channel::PollDevice(/*is_pending=*/true);
      return WriteValue<uint64_t>(value, ToTicks(channel::Now()));
    case kTimestampFrequency:
      return WriteValue<uint64_t>(value, kTicksPerSecond);
    case kSignalMaxWait:
      return WriteValue<uint64_t>(value, UINT64_MAX);
    case kEndianness:
      return WriteValue<uint32_t>(value, 0);  // little
    case kMachineModel:
      return WriteValue<uint32_t>(value, 1);  // large
    case kExtensions:
      return WriteValue<ExtensionBits>(value, GetExtensionBits());
    case kVirtualMemApiSupported:
    case kDmabufSupported:
      return WriteValue<bool>(value, true);
    case kSvmSupported:
    case kSvmAccessibleByDefault:
    case kMwaitxEnabled:
    case kXnackEnabled:
      return WriteValue<bool>(value, false);
  }
  return ReportUnknownAttribute(__func__, static_cast<uint32_t>(attribute));
}

Status hsa_extension_get_name(Extension extension, const char** name) {
  QUOTARIG_ENTER();
  return WriteName(kExtensionNames, extension, name);
}

Status hsa_system_extension_supported(Extension extension, uint16_t major, uint16_t minor,
                                      bool* result) {
  QUOTARIG_ENTER();
  return WriteSupported(extension, nullptr, major == 1 && minor == 0, result);
}

Status hsa_system_major_extension_supported(Extension extension, uint16_t major, uint16_t* minor,
                                            bool* result) {
  QUOTARIG_ENTER();
  return WriteMajorSupported(extension, nullptr, major, minor, result);
}

Status hsa_agent_extension_supported(Extension extension, hsa::Agent handle, uint16_t major,
                                     uint16_t minor, bool* result) {
  QUOTARIG_ENTER();
  const Agent* agent = FindAgent(handle.handle);
  if (agent == nullptr) return Status::kInvalidAgent;
  return WriteSupported(extension, agent, major == 1 && minor == 0, result);
}

Status hsa_agent_major_extension_supported(Extension extension, hsa::Agent handle, uint16_t major,
                                           uint16_t* minor, bool* result) {
  QUOTARIG_ENTER();
  const Agent* agent = FindAgent(handle.handle);
  if (agent == nullptr) return Status::kInvalidAgent;
  return WriteMajorSupported(extension, agent, major, minor, result);
}

Status hsa_system_get_major_extension_table(Extension extension, uint16_t major, size_t size,
                                            void* table) {
  QUOTARIG_ENTER();
  return WriteExtensionTable(extension, major, size, table);
}

// The size of the caller's table depends on `minor`.
Status hsa_system_get_extension_table(Extension extension, uint16_t major, uint16_t minor,
                                      void* table) {
  QUOTARIG_ENTER();
  constexpr size_t kImageFunctions = 10;
  constexpr size_t kLoaderFunctions[] = {3, 5, 6, 7};
  const size_t function_count = extension == Extension::kImages
                                    ? kImageFunctions
                                    : kLoaderFunctions[std::min<size_t>(minor, 3)];
  return WriteExtensionTable(extension, major, function_count * sizeof(void*), table);
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
