#include "fakes/smi/queries.h"

namespace quotarig::fake_smi {
namespace {

// A GPU has no link to itself, so that route goes through its CPU and back.
channel::Link GetPeerLink(ApiContext& context, const ApiContext& peer) {
  context.RequireOk(peer);
  if (context.gpu_index() == peer.gpu_index()) return {false, 2, 2 * channel::kHostLinkWeight};
  return channel::GetLink(context.gpu(), peer.gpu());
}

}  // namespace

uint32_t GetXgmiLaneGigabits(const channel::GpuDescription& gpu) {
  return gpu.xgmi_megabytes_per_s * 8 / 1000 / channel::kXgmiLanes;
}

Result WriteXgmiStatus(ApiContext context, rsmi::XgmiStatus* status) {
  return context.RequireFeature(context.gpu().hive_id != 0)
      .WriteValue(status, rsmi::XgmiStatus::kNoErrors);
}

Result WriteLinkType(ApiContext context, const ApiContext& peer, uint64_t* hops,
                     rsmi::LinkType* type) {
  const channel::Link link = GetPeerLink(context, peer);
  context.Require(type != nullptr, kInvalidArgument).WriteValue(hops, link.hops);
  return context.WriteValue(type, link.is_xgmi ? rsmi::LinkType::kXgmi : rsmi::LinkType::kPcie);
}

Result WriteLinkWeight(ApiContext context, const ApiContext& peer, uint64_t* weight) {
  return context.WriteValue(weight, GetPeerLink(context, peer).weight);
}

// In MB/s.
Result WriteLinkBandwidth(ApiContext context, const ApiContext& peer, uint64_t* min_value,
                          uint64_t* max_value) {
  const channel::Link link = GetPeerLink(context, peer);
  context.Require(context.gpu_index() != peer.gpu_index() && max_value != nullptr,
                  kInvalidArgument);
  context.RequireFeature(link.is_xgmi).WriteValue(min_value, context.gpu().xgmi_megabytes_per_s);
  return context.WriteValue(max_value, context.gpu().xgmi_megabytes_per_s);
}

}  // namespace quotarig::fake_smi
