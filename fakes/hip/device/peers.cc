// API functions for peer access and the links between devices.
#include <algorithm>
#include <array>

#include "fakes/hip/core/api.h"

namespace quotarig::fake_hip {
namespace {

// One bit per peer of the current device. Only recorded: as in ROCm, copies work without peer
// access, and simulated kernels access no memory.
std::atomic<uint64_t>& GetEnabledPeerMask() {
  return fakes::GetForkInherited<
      std::array<std::atomic<uint64_t>, kMaxDevices>>()[GetCurrentDevice().index];
}

template <typename T>
T GetPeerPoolInfo(const Device& device, const Device& peer, hsa::AgentPoolInfo attribute) {
  T value{};
  hsa_amd_agent_memory_pool_get_info(device.agent, peer.coarse_pool, attribute, &value);
  return value;
}

bool CanAccessPeer(const Device& device, const Device& peer) {
  return &device != &peer &&
         GetPeerPoolInfo<hsa::PoolAccess>(device, peer, hsa::AgentPoolInfo::kAccess) !=
             hsa::PoolAccess::kNeverAllowed;
}

struct PeerLink {
  hsa::LinkType type;
  uint32_t hops;
  bool atomics;
};

// Like ROCm, derives the hop count from the driver's link weights.
PeerLink GetPeerLink(const Device& device, const Device& peer) {
  const auto count = GetPeerPoolInfo<uint32_t>(device, peer, hsa::AgentPoolInfo::kNumLinkHops);
  std::vector<hsa::LinkInfo> links(std::max(count, 1U));
  hsa_amd_agent_memory_pool_get_info(device.agent, peer.coarse_pool, hsa::AgentPoolInfo::kLinkInfo,
                                     links.data());
  uint32_t weight = 0;
  for (const hsa::LinkInfo& link : links) weight += link.numa_distance;
  const hsa::LinkInfo& first = links.front();
  return {first.link_type, weight / (first.link_type == hsa::LinkType::kXgmi ? 13 : 20),
          first.atomic_support_32bit || first.atomic_support_64bit};
}

Status ValidatePeer(int index) {
  const Device* peer = FindDevice(index);
  return peer != nullptr && CanAccessPeer(GetCurrentDevice(), *peer) ? kSuccess
                                                                     : kErrorInvalidDevice;
}

}  // namespace

extern "C" {

Status hipDeviceCanAccessPeer(int* can_access, int index, int peer_index) {
  return RunApi([&] {
    if (can_access == nullptr || index == peer_index) return WriteOutput(can_access, 0);
    const Device* device = FindDevice(index);
    const Device* peer = FindDevice(peer_index);
    return device && peer ? WriteOutput(can_access, CanAccessPeer(*device, *peer))
                          : kErrorInvalidDevice;
  });
}

Status hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return RunApi([&] {
    HIP_TRY(CheckArgument(flags == 0));
    HIP_TRY(ValidatePeer(peer));
    const uint64_t bit = uint64_t{1} << peer;
    return (GetEnabledPeerMask().fetch_or(bit) & bit) == 0 ? kSuccess
                                                           : kErrorPeerAccessAlreadyEnabled;
  });
}

Status hipDeviceDisablePeerAccess(int peer) {
  return RunApi([&] {
    HIP_TRY(ValidatePeer(peer));
    const uint64_t bit = uint64_t{1} << peer;
    return (GetEnabledPeerMask().fetch_and(~bit) & bit) != 0 ? kSuccess
                                                             : kErrorPeerAccessNotEnabled;
  });
}

// ROCm accepts these two and does nothing.
Status hipCtxEnablePeerAccess(hip::Context /*peer*/, unsigned /*flags*/) {
  return RunApi([] { return kSuccess; });
}

Status hipCtxDisablePeerAccess(hip::Context /*peer*/) {
  return RunApi([] { return kSuccess; });
}

Status hipDeviceGetP2PAttribute(int* value, hip::PeerAttribute attribute, int index,
                                int peer_index) {
  return RunApi([&] {
    if (value == nullptr) return kErrorInvalidValue;
    const Device* device = FindDevice(index);
    const Device* peer = FindDevice(peer_index);
    if (device == nullptr || peer == nullptr || device == peer) return kErrorInvalidDevice;
    switch (attribute) {
      using enum hip::PeerAttribute;
      case kPerformanceRank:
        return WriteOutput(value, static_cast<int>(GetPeerLink(*device, *peer).type));
      case kNativeAtomics:
        return WriteOutput(value, GetPeerLink(*device, *peer).atomics);
      case kAccess:
      case kArrayAccess:
        return WriteOutput(value, CanAccessPeer(*device, *peer));
    }
    return kErrorInvalidValue;
  });
}

Status hipExtGetLinkTypeAndHopCount(int index, int peer_index, uint32_t* type, uint32_t* hops) {
  return RunApi([&] {
    HIP_TRY(CheckArgument(type && hops && index != peer_index && index >= 0 && peer_index >= 0));
    const Device* device = FindDevice(index);
    const Device* peer = FindDevice(peer_index);
    if (device == nullptr || peer == nullptr) return kErrorInvalidDevice;
    const PeerLink link = GetPeerLink(*device, *peer);
    *type = static_cast<uint32_t>(link.type);
    return WriteOutput(hops, link.hops);
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
