// API functions for device properties and attributes. As in ROCm, they are derived from HSA's.
#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstring>
#include <optional>

#include "fakes/hip/device/device_limits.h"
#include "fakes/hip/memory/arrays.h"

namespace quotarig::fake_hip {
namespace {

using Info = hsa::AgentInfo;
using Properties = hip::DevicePropertiesR0600;

constexpr int kAsyncEngines = 8;

// Everything but funnel shifts, extended barriers, surfaces and dynamic parallelism.
constexpr uint32_t kArchitectureFeatures = 0b0'1001'0111'1111'1111;

void CopyTruncatedString(char* out, size_t size, std::string_view text) {
  out[text.copy(out, size - 1)] = '\0';
}

// Returns e.g. "gfx942:sramecc+:xnack-".
std::string GetTargetName(const Device& device) {
  const auto isa = GetAgentInfo<hsa::Isa>(device.agent, Info::kIsa);
  uint32_t length = 0;
  hsa_isa_get_info_alt(isa, hsa::IsaInfo::kNameLength, &length);
  std::string name(length, '\0');
  hsa_isa_get_info_alt(isa, hsa::IsaInfo::kName, name.data());
  return name.substr(std::min(name.find("gfx"), name.size()));
}

// The fields that both layouts have.
template <typename Layout>
Layout GetCommonProperties(const Device& device) {
  const auto get_int = [&](Info attribute) { return GetAgentInfo<int>(device.agent, attribute); };
  Layout p{};
  CopyTruncatedString(p.name, sizeof p.name, GetAgentString(device.agent, Info::kProductName));
  CopyTruncatedString(p.gcnArchName, sizeof p.gcnArchName, GetTargetName(device));
  p.major = device.major;
  p.minor = device.minor;
  p.arch = kArchitectureFeatures;
  p.asicRevision = get_int(Info::kAsicRevision);

  p.totalGlobalMem = device.total_memory;
  p.totalConstMem = p.memPitch = std::min<size_t>(device.total_memory, INT_MAX);
  p.sharedMemPerBlock = p.maxSharedMemoryPerMultiProcessor = device.shared_memory;
  p.textureAlignment = p.texturePitchAlignment = kPitchAlignment;
  p.memoryClockRate = get_int(Info::kMemoryMaxFrequency) * 1000;
  p.memoryBusWidth = get_int(Info::kMemoryWidth);
  p.l2CacheSize = GetAgentInfo<std::array<int, 4>>(device.agent, Info::kCacheSize)[1];
  p.canMapHostMemory = 1;
  hsa::PoolAccess from_host{};
  hsa_amd_agent_memory_pool_get_info(GetPlatform().host.agent, device.coarse_pool,
                                     hsa::AgentPoolInfo::kAccess, &from_host);
  p.isLargeBar = from_host != hsa::PoolAccess::kNeverAllowed;
  p.directManagedMemAccessFromHost = GetAgentInfo<bool>(device.agent, Info::kSvmDirectHostAccess);

  const int cus_per_multiprocessor = device.has_wgps ? 2 : 1;
  p.multiProcessorCount = CountUsableMultiprocessors(device);
  p.warpSize = get_int(Info::kWavefrontSize);
  p.regsPerBlock = 65536;
  p.maxThreadsPerBlock = kMaxBlockSize;
  p.maxThreadsPerMultiProcessor =
      get_int(Info::kMaxWavesPerCu) * p.warpSize * cus_per_multiprocessor;
  std::ranges::fill(p.maxThreadsDim, kMaxBlockSize);
  std::ranges::copy(std::array{INT_MAX, 65536, 65536}, p.maxGridSize);
  p.clockRate = get_int(Info::kMaxClockFrequency) * 1000;
  p.clockInstructionRate = 1'000'000;
  p.concurrentKernels = 1;
  p.cooperativeLaunch = p.cooperativeMultiDeviceLaunch =
      GetAgentInfo<bool>(device.agent, Info::kCooperativeQueues);
  std::ranges::fill(p.cooperativeMultiDeviceUnmatched, p.cooperativeLaunch);
  p.integrated =
      GetAgentInfo<std::array<uint8_t, 8>>(device.agent, Info::kMemoryProperties)[0] >> 1 & 1;

  const ImageLimits images = GetImageLimits(device);
  p.maxTexture1D = static_cast<int>(images.width_1d);
  p.maxTexture1DLinear =
      static_cast<int>(std::min<uint64_t>(uint64_t{16} * images.buffer_width, INT_MAX));
  std::ranges::copy(images.size_2d, p.maxTexture2D);
  std::ranges::copy(images.size_3d, p.maxTexture3D);

  p.pciDomainID = get_int(Info::kDomain);
  p.pciBusID = get_int(Info::kBdfid) >> 8;
  p.pciDeviceID = get_int(Info::kBdfid) >> 3 & 0x1f;
  return p;
}

Properties GetProperties(const Device& device) {
  auto p = GetCommonProperties<Properties>(device);
  GetAgentString(device.agent, Info::kUuid)
      .copy(p.uuid.bytes, sizeof p.uuid.bytes, std::strlen("GPU-"));
  p.sharedMemPerBlockOptin = device.shared_memory;
  p.sharedMemPerMultiprocessor =
      device.shared_memory * (IsRocmAtLeast(7) ? 1 : p.multiProcessorCount);
  p.regsPerMultiprocessor = p.regsPerBlock;
  p.maxBlocksPerMultiProcessor = p.maxThreadsPerMultiProcessor / kMaxBlockSize;
  p.persistingL2CacheMaxSize = p.l2CacheSize;
  p.multiGpuBoardGroupID = p.pciDeviceID;
  p.asyncEngineCount = kAsyncEngines;
  p.deviceOverlap = p.streamPrioritiesSupported = p.hostNativeAtomicSupported = 1;
  p.globalL1CacheSupported = p.localL1CacheSupported = 1;
  p.hostRegisterSupported = p.memoryPoolsSupported = 1;
  p.memoryPoolSupportedHandleTypes = hip::kMemHandlePosixFileDescriptor;
  p.canUseHostPointerForRegisteredMem = p.integrated;
  p.unifiedAddressing = p.directManagedMemAccessFromHost;

  const ImageLimits images = GetImageLimits(device);
  p.surfaceAlignment = p.textureAlignment;
  p.maxTexture1DMipmap = p.maxTexture1DLinear;
  p.maxSurface1D = p.maxTexture1D;
  std::ranges::copy(images.size_2d, p.maxSurface2D);
  std::ranges::copy(images.size_3d, p.maxSurface3D);
  for (int* sizes : {p.maxTexture1DLayered, p.maxSurface1DLayered}) {
    std::ranges::copy(std::array{images.width_1d_layered, images.layer_count}, sizes);
  }
  for (int* sizes : {p.maxTexture2DLayered, p.maxSurface2DLayered}) {
    std::ranges::copy(
        std::array{images.size_2d_layered[0], images.size_2d_layered[1], images.layer_count},
        sizes);
  }
  return p;
}

std::optional<size_t> GetDeviceAttribute(const Device& device, hip::DeviceAttribute attribute) {
  const Properties p = GetProperties(device);
  // clang-format off
  switch (attribute) {
    using enum hip::DeviceAttribute;
    case kAsicRevision: return p.asicRevision;
    case kAsyncEngineCount: return p.asyncEngineCount;
    case kCanUseHostPointerForRegisteredMem: return p.canUseHostPointerForRegisteredMem;
    case kClockRate: return p.clockRate;
    case kComputeCapabilityMajor: return p.major;
    case kComputeCapabilityMinor: return p.minor;
    case kCooperativeLaunch: case kCooperativeMultiDeviceLaunch:
    case kCooperativeMultiDeviceUnmatchedBlockDim: case kCooperativeMultiDeviceUnmatchedFunc:
    case kCooperativeMultiDeviceUnmatchedGridDim: case kCooperativeMultiDeviceUnmatchedSharedMem:
      return p.cooperativeLaunch;
    case kDirectManagedMemAccessFromHost: return p.directManagedMemAccessFromHost;
    case kImageSupport: return GetImageLimits(device).supported();
    case kIntegrated: return p.integrated;
    case kIsLargeBar: return p.isLargeBar;
    case kL2CacheSize: case kPersistingL2CacheMaxSize: return p.l2CacheSize;
    case kMaxBlockDimX: case kMaxBlockDimY: case kMaxBlockDimZ:
    case kMaxThreadsPerBlock: return p.maxThreadsPerBlock;
    case kMaxBlocksPerMultiProcessor: return p.maxBlocksPerMultiProcessor;
    case kMaxGridDimX: return p.maxGridSize[0];
    case kMaxGridDimY: return p.maxGridSize[1];
    case kMaxGridDimZ: return p.maxGridSize[2];
    case kMaxPitch: return p.memPitch;
    case kMaxRegistersPerBlock: case kMaxRegistersPerMultiprocessor: return p.regsPerBlock;
    case kMaxSharedMemoryPerBlock: case kMaxSharedMemoryPerMultiprocessor:
    case kSharedMemPerBlockOptin: return p.sharedMemPerBlock;
    case kMaxSurface1D: case kMaxTexture1DWidth: return p.maxTexture1D;
    case kMaxTexture1DLinear: case kMaxTexture1DMipmap: return p.maxTexture1DLinear;
    case kMaxTexture2DWidth: return p.maxTexture2D[0];
    case kMaxTexture2DHeight: return p.maxTexture2D[1];
    case kMaxTexture3DWidth: return p.maxTexture3D[0];
    case kMaxTexture3DHeight: return p.maxTexture3D[1];
    case kMaxTexture3DDepth: return p.maxTexture3D[2];
    case kMaxThreadsPerMultiProcessor: return p.maxThreadsPerMultiProcessor;
    case kMemoryBusWidth: return p.memoryBusWidth;
    case kMemoryClockRate: return p.memoryClockRate;
    case kMemoryPoolSupportedHandleTypes: return p.memoryPoolSupportedHandleTypes;
    case kMultiprocessorCount: return p.multiProcessorCount;
    case kPciBusId: return p.pciBusID;
    case kPciDeviceId: case kMultiGpuBoardGroupID: return p.pciDeviceID;
    case kPciDomainID: return p.pciDomainID;
    case kPhysicalMultiProcessorCount: return device.physical_multiprocessors;
    case kSharedMemPerMultiprocessor: return p.sharedMemPerMultiprocessor;
    case kSurfaceAlignment: case kTextureAlignment:
    case kTexturePitchAlignment: return p.textureAlignment;
    case kTotalConstantMemory: return p.totalConstMem;
    case kTotalGlobalMem: return p.totalGlobalMem;
    case kWallClockRate: return GetAgentInfo<uint64_t>(device.agent, Info::kTimestampFrequency) / 1000;
    case kWarpSize: return p.warpSize;
    case kCanMapHostMemory: case kCanUseStreamWaitValue: case kConcurrentKernels:
    case kDeviceOverlap: case kFineGrainSupport: case kGlobalL1CacheSupported:
    case kHostNativeAtomicSupported: case kHostRegisterSupported: case kLocalL1CacheSupported:
    case kMemoryPoolsSupported: case kStreamPrioritiesSupported: case kUnifiedAddressing:
    case kVirtualMemoryManagementSupported: return 1;
    case kAccessPolicyMaxWindowSize: case kComputeMode: case kComputePreemptionSupported:
    case kConcurrentManagedAccess: case kEccEnabled: case kIsMultiGpuBoard: case kKernelExecTimeout:
    case kLuidDeviceNodeMask: case kManagedMemory: case kMaxTextureCubemap:
    case kPageableMemoryAccess: case kPageableMemoryAccessUsesHostPageTables:
    case kReservedSharedMemPerBlock: return 0;
    case kClockInstructionRate: case kHdpMemFlushCntl: case kHdpRegFlushCntl: break;
  }
  // clang-format on
  return std::nullopt;
}

// Partitions of one package differ only in the PCI function number.
std::string FormatBusId(const Device& device) {
  const auto bdf = GetAgentInfo<uint32_t>(device.agent, Info::kBdfid);
  char text[32];
  std::snprintf(text, sizeof text, "%04x:%02x:%02x.%x",
                GetAgentInfo<uint32_t>(device.agent, Info::kDomain), bdf >> 8 & 0xff,
                bdf >> 3 & 0x1f, bdf & 7);
  return text;
}

Status WritePropertiesR0000(hip::DevicePropertiesR0000* out, const Device& device) {
  auto p = GetCommonProperties<hip::DevicePropertiesR0000>(device);
  p.gcnArch = device.major * 100 + device.minor * 10 + device.stepping;
  return WriteOutput(out, p);
}

}  // namespace

extern "C" {

Status hipGetDeviceProperties(hip::DevicePropertiesR0000* out, int index) {
  return RunDeviceApi(index,
                      [&](const Device& device) { return WritePropertiesR0000(out, device); });
}

Status hipGetDevicePropertiesR0000(hip::DevicePropertiesR0000* out, int index) {
  return RunDeviceApi(index,
                      [&](const Device& device) { return WritePropertiesR0000(out, device); });
}

Status hipGetDevicePropertiesR0600(Properties* out, int index) {
  return RunDeviceApi(
      index, [&](const Device& device) { return WriteOutput(out, GetProperties(device)); });
}

Status hipDeviceGetAttribute(int* out, hip::DeviceAttribute attribute, int index) {
  return RunDeviceApi(index, [&](const Device& device) {
    using enum hip::DeviceAttribute;
    if (const std::optional<size_t> value = GetDeviceAttribute(device, attribute)) {
      return WriteOutput(out, static_cast<int>(std::min<size_t>(*value, INT_MAX)));
    }
    // These two are addresses, of registers that the model does not have.
    if (attribute == kHdpMemFlushCntl || attribute == kHdpRegFlushCntl) {
      return WriteOutput(reinterpret_cast<void**>(out), nullptr);
    }
    // Report only attributes unknown to ROCm 6.3, which itself rejects the remaining ones.
    if ((attribute > kMemoryPoolSupportedHandleTypes && attribute < kClockInstructionRate) ||
        attribute > kWallClockRate) {
      const std::string number = std::to_string(static_cast<int>(attribute));
      quotarig_report_unsupported(("hipDeviceGetAttribute attribute " + number).c_str());
    }
    return kErrorInvalidValue;
  });
}

Status hipDeviceGetName(char* name, int size, int index) {
  return RunDeviceApi(index, [&](const Device& device) {
    if (name == nullptr || size <= 0) return kErrorInvalidValue;
    CopyTruncatedString(name, size, GetAgentString(device.agent, Info::kProductName));
    return kSuccess;
  });
}

Status hipDeviceGetUuid(hip::Uuid* uuid, int index) {
  return RunDeviceApi(
      index, [&](const Device& device) { return WriteOutput(uuid, GetProperties(device).uuid); });
}

Status hipDeviceGetPCIBusId(char* text, int size, int index) {
  return RunDeviceApi(index, [&](const Device& device) {
    if (text == nullptr || size <= 0) return kErrorInvalidValue;
    const std::string id = FormatBusId(device);
    CopyTruncatedString(text, size, id);
    return id.size() < static_cast<size_t>(size) ? kSuccess : kErrorInvalidValue;
  });
}

Status hipDeviceGetByPCIBusId(int* index, const char* text) {
  return RunApi([&] {
    for (const Device& device : GetPlatform().devices) {
      if (text != nullptr && strcasecmp(text, FormatBusId(device).c_str()) == 0) {
        return WriteOutput(index, device.index);
      }
    }
    return kErrorInvalidValue;
  });
}

Status hipDeviceComputeCapability(int* major, int* minor, int index) {
  return RunDeviceApi(index, [&](const Device& device) {
    const Properties p = GetProperties(device);
    return WriteOutput(major, p.major) == kSuccess ? WriteOutput(minor, p.minor)
                                                   : kErrorInvalidValue;
  });
}

Status hipDeviceTotalMem(size_t* bytes, int index) {
  return RunDeviceApi(
      index, [&](const Device& device) { return WriteOutput(bytes, device.total_memory); });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
