#include "fakes/hsa/agent/isas.h"

namespace quotarig::fake_hsa {
namespace {

// Returns the null handle if no visible GPU has the ISA `name`.
hsa::Isa FindIsaByName(std::string_view name) {
  for (const Agent& agent : GetAgents()) {
    if (agent.is_gpu() && name == agent.gpu.isa) return {ToAddress(&agent)};
  }
  return {};
}

}  // namespace

hsa::Isa GetIsa(const Agent& gpu) { return FindIsaByName(gpu.gpu.isa); }

extern "C" {

Status hsa_agent_iterate_isas(hsa::Agent handle, hsa::Visitor<hsa::Isa> visit, void* data) {
  QUOTARIG_ENTER();
  const Agent* agent = FindAgent(handle.handle);
  if (agent == nullptr) return Status::kInvalidAgent;
  if (visit == nullptr) return Status::kInvalidArgument;
  return agent->is_gpu() ? visit(GetIsa(*agent), data) : Status::kSuccess;
}

Status hsa_isa_from_name(const char* name, hsa::Isa* isa) {
  QUOTARIG_ENTER();
  if (name == nullptr || isa == nullptr) return Status::kInvalidArgument;
  *isa = FindIsaByName(name);
  return isa->handle == 0 ? Status::kInvalidIsaName : Status::kSuccess;
}

Status hsa_isa_get_info_alt(hsa::Isa isa, hsa::IsaInfo attribute, void* value) {
  QUOTARIG_ENTER();
  const Agent* agent = FindGpu(isa.handle);
  if (agent == nullptr) return Status::kInvalidIsa;
  if (value == nullptr) return Status::kInvalidArgument;
  const std::string_view name = agent->gpu.isa;
  switch (attribute) {
    using enum hsa::IsaInfo;
    case kNameLength:
      return WriteValue<uint32_t>(value, static_cast<uint32_t>(name.size() + 1));
    case kName:
      return WriteString(value, name, name.size() + 1);
    case kMachineModels:
      return WriteValue<std::array<bool, 2>>(value, {false, true});
    case kProfiles:
      return WriteValue<std::array<bool, 2>>(value, {true, false});
    case kDefaultFloatRoundingModes:
    case kBaseProfileDefaultFloatRoundingModes:
      return WriteValue<std::array<bool, 3>>(value, {false, false, true});
    case kFastF16Operation:
      return WriteValue<bool>(value, true);
    case kWorkgroupMaxDim:
      return WriteValue<std::array<uint16_t, 3>>(value, kMaxWorkgroupShape);
    case kWorkgroupMaxSize:
      return WriteValue<uint32_t>(value, kMaxWorkgroup);
    case kGridMaxDim:
      return WriteValue<std::array<uint32_t, 3>>(value, kMaxGridShape);
    case kGridMaxSize:
      return WriteValue<uint64_t>(value, UINT64_MAX);
    case kFbarrierMaxSize:
      return WriteValue<uint32_t>(value, kMaxBarriers);
  }
  return ReportUnknownAttribute(__func__, static_cast<uint32_t>(attribute));
}

Status hsa_isa_iterate_wavefronts(hsa::Isa isa, hsa::Visitor<hsa::Wavefront> visit, void* data) {
  QUOTARIG_ENTER();
  if (FindGpu(isa.handle) == nullptr) return Status::kInvalidIsa;
  return visit == nullptr ? Status::kInvalidArgument : visit({isa.handle}, data);
}

Status hsa_wavefront_get_info(hsa::Wavefront wavefront, hsa::WavefrontInfo attribute, void* value) {
  QUOTARIG_ENTER();
  const Agent* agent = FindGpu(wavefront.handle);
  if (agent == nullptr) return Status::kInvalidWavefront;
  if (value == nullptr || attribute != hsa::WavefrontInfo::kSize) return Status::kInvalidArgument;
  return WriteValue<uint32_t>(value, agent->gpu.wave_size);
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
