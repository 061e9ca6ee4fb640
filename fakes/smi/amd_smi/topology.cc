// libamd_smi's queries for PCIe, xGMI and GPU-to-GPU topology.
#include <bit>

#include "fakes/smi/amd_smi/handles.h"

namespace quotarig::fake_smi::amd_smi {
namespace {

// Generations 1 and 2 are 2.5 and 5 GT/s. Generation 3 is 8 GT/s, and each later one doubles the
// rate.
uint32_t GetPcieGeneration(uint32_t megatransfers) {
  if (megatransfers < 8000) return megatransfers < 5000 ? 1 : 2;
  return 2 + static_cast<uint32_t>(std::bit_width(megatransfers / 8000));
}

// Returns an amdsmi_link_type_t, whose values changed in ROCm 7.
uint32_t GetLinkTypeValue(const ApiContext& context, bool is_xgmi) {
  if (context.IsAtLeast({7, 0})) {
    return static_cast<uint32_t>(is_xgmi ? rsmi::LinkType::kXgmi : rsmi::LinkType::kPcie);
  }
  return static_cast<uint32_t>(is_xgmi ? amdsmi::LinkType24::kXgmi : amdsmi::LinkType24::kPcie);
}

std::vector<ApiContext> ListPeers(const ApiContext& context) {
  std::vector<ApiContext> peers;
  for (const uint32_t gpu : GetSession().ListGpus()) {
    if (gpu == context.gpu_index()) continue;
    if (const ApiContext peer = ApiContext::QueryGpu(gpu); peer.ok()) peers.push_back(peer);
  }
  return peers;
}

}  // namespace

Status amdsmi_get_pcie_info(Processor handle, amdsmi::PcieInfo* out) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const channel::GpuDescription& gpu = context.gpu();
  const auto lanes = static_cast<uint16_t>(gpu.pcie_lanes);
  const uint32_t generation = GetPcieGeneration(gpu.pcie_megatransfers);
  return context.RequireSensors().WriteValue(
      out,
      amdsmi::PcieInfo{.max_lanes = lanes,
                       .max_megatransfers = gpu.pcie_megatransfers,
                       .generation = generation,
                       .slot = IsInstinct(gpu) ? amdsmi::SlotType::kOam : amdsmi::SlotType::kPcie,
                       .max_generation = generation,
                       .lanes = lanes,
                       .megatransfers = gpu.pcie_megatransfers,
                       .megabits_in_use = UINT32_MAX});
}

Status amdsmi_get_gpu_pci_bandwidth(Processor handle, rsmi::PcieBandwidth* bandwidth) {
  return WritePcieBandwidth(BeginProcessorCall(__func__, handle), bandwidth);
}

Status amdsmi_get_gpu_pci_throughput(Processor handle, uint64_t*, uint64_t*, uint64_t*) {
  return RejectPcieThroughputQuery(BeginProcessorCall(__func__, handle));
}

// AMD's library also sets only the hive ID.
Status amdsmi_get_xgmi_info(Processor handle, amdsmi::XgmiInfo* info) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  return context.WriteValue(info, amdsmi::XgmiInfo{.hive_id = context.gpu().hive_id});
}

Status amdsmi_gpu_xgmi_error_status(Processor handle, rsmi::XgmiStatus* status) {
  return WriteXgmiStatus(BeginProcessorCall(__func__, handle), status);
}

// One link to each other package of the hive. The traffic on them is not counted.
Status amdsmi_get_link_metrics(Processor handle, amdsmi::LinkMetrics* out) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  const channel::GpuDescription& gpu = context.gpu();
  amdsmi::LinkMetrics metrics{};
  PciAddress previous = gpu.pci;
  for (const ApiContext& peer : ListPeers(context)) {
    const PciAddress& pci = peer.gpu().pci;
    if (pci.IsSamePackage(gpu.pci) || pci.IsSamePackage(previous)) continue;
    if (!channel::GetLink(gpu, peer.gpu()).is_xgmi) continue;
    previous = pci;
    metrics.links[metrics.count++] = {GetBdf(peer.gpu()),
                                      GetXgmiLaneGigabits(gpu),
                                      GetXgmiLaneGigabits(gpu) * channel::kXgmiLanes,
                                      GetLinkTypeValue(context, true),
                                      UINT64_MAX,
                                      UINT64_MAX};
  }
  return context.RequireSensors().WriteValue(out, metrics);
}

Status amdsmi_get_link_topology_nearest(Processor handle, uint32_t type, amdsmi::Nearest* out) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  amdsmi::Nearest nearest{};
  for (const ApiContext& peer : ListPeers(context)) {
    const bool is_xgmi = channel::GetLink(context.gpu(), peer.gpu()).is_xgmi;
    if (GetLinkTypeValue(context, is_xgmi) == type &&
        nearest.count < std::size(nearest.processors)) {
      nearest.processors[nearest.count++] = GetProcessorHandle(peer.gpu_index());
    }
  }
  return context.WriteValue(out, nearest);
}

Status amdsmi_topo_get_link_type(Processor from, Processor to, uint64_t* hops,
                                 rsmi::LinkType* type) {
  return WriteLinkType(BeginProcessorCall(__func__, from), QueryPeer(to), hops, type);
}

Status amdsmi_topo_get_link_weight(Processor from, Processor to, uint64_t* weight) {
  return WriteLinkWeight(BeginProcessorCall(__func__, from), QueryPeer(to), weight);
}

Status amdsmi_get_minmax_bandwidth_between_processors(Processor from, Processor to,
                                                      uint64_t* min_value, uint64_t* max_value) {
  return WriteLinkBandwidth(BeginProcessorCall(__func__, from), QueryPeer(to), min_value,
                            max_value);
}

Status amdsmi_is_P2P_accessible(Processor from, Processor to, bool* accessible) {
  return BeginProcessorCall(__func__, from).RequireOk(QueryPeer(to)).WriteValue(accessible, true);
}

Status amdsmi_topo_get_p2p_status(Processor from, Processor to, rsmi::LinkType* type,
                                  amdsmi::PeerCapability* capability) {
  ApiContext context = BeginProcessorCall(__func__, from)
                           .Require(from != to && capability != nullptr, kInvalidArgument);
  uint64_t hops = 0;
  const Result result = WriteLinkType(context, QueryPeer(to), &hops, type);
  if (!result.ok()) return result;
  const uint8_t is_xgmi = *type == rsmi::LinkType::kXgmi ? 1 : 0;
  return context.WriteValue(capability, amdsmi::PeerCapability{is_xgmi, 1, 1, 1, 1});
}

}  // namespace quotarig::fake_smi::amd_smi
