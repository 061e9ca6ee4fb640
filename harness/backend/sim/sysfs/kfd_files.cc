// KFD's topology: a node for each NUMA node, and then one for each GPU. A property that the
// description does not determine is left out.
#include <fmt/core.h>

#include <algorithm>

#include "fakes/channel/identity.h"
#include "harness/backend/sim/sysfs/files.h"

namespace quotarig::sysfs {
namespace {

using channel::GpuDescription;

enum class LinkType : uint32_t { kBetweenCpus = 1, kPcie = 2, kXgmi = 11 };

struct KfdLink {
  LinkType type;
  uint32_t to;
  uint32_t weight;
  uint32_t megabytes;
};

using Properties = std::initializer_list<std::pair<const char*, uint64_t>>;

Entry MakePropertiesFile(Properties properties) {
  Entry entry{Entry::Kind::kFile};
  for (const auto& [name, value] : properties) entry.text += fmt::format("{} {}\n", name, value);
  return entry;
}

std::string GetTopologyDirectory() { return std::string(kKfdDeviceDirectory) + "/kfd/topology"; }
std::string GetNodeDirectory(uint32_t node) {
  return fmt::format("{}/nodes/{}", GetTopologyDirectory(), node);
}

void AddLinks(uint32_t node, const char* kind, const std::vector<KfdLink>& links, FileMap& files) {
  const std::string directory = GetNodeDirectory(node) + "/" + kind;
  files[directory] = MakeDirectory();
  for (size_t i = 0; i < links.size(); ++i) {
    const KfdLink& link = links[i];
    files[fmt::format("{}/{}/properties", directory, i)] =
        MakePropertiesFile({{"type", static_cast<uint32_t>(link.type)},
                            {"node_from", node},
                            {"node_to", link.to},
                            {"weight", link.weight},
                            {"min_bandwidth", link.type == LinkType::kXgmi ? link.megabytes : 0},
                            {"max_bandwidth", link.megabytes},
                            {"flags", 1}});
  }
}

KfdLink MakeHostLink(const GpuDescription& gpu, uint32_t to) {
  return {gpu.is_apu != 0 ? LinkType::kXgmi : LinkType::kPcie, to, channel::kHostLinkWeight,
          gpu.pcie_megatransfers * gpu.pcie_lanes / 8};
}

void AddCpuNode(uint32_t node, uint32_t numa_nodes, std::span<const GpuDescription> gpus,
                FileMap& files) {
  constexpr uint32_t kNumaDistance = 32;
  constexpr uint32_t kCores = 64;  // readers identify CPU nodes by a nonzero count
  std::vector<KfdLink> links;
  for (uint32_t other = 0; other < numa_nodes; ++other) {
    if (other != node) links.push_back({LinkType::kBetweenCpus, other, kNumaDistance, 0});
  }
  for (const GpuDescription& gpu : gpus) {
    if (gpu.numa_node == node) links.push_back(MakeHostLink(gpu, gpu.kfd_node));
  }
  AddLinks(node, "io_links", links, files);
  AddLinks(node, "p2p_links", {}, files);
  const std::string directory = GetNodeDirectory(node);
  files[directory + "/gpu_id"] = MakeTextFile("0");
  files[directory + "/name"] = MakeTextFile("");
  files[directory + "/mem_banks"] = MakeDirectory();
  files[directory + "/properties"] = MakePropertiesFile({{"cpu_cores_count", kCores},
                                                         {"simd_count", 0},
                                                         {"mem_banks_count", 0},
                                                         {"caches_count", 0},
                                                         {"io_links_count", links.size()},
                                                         {"p2p_links_count", 0},
                                                         {"gfx_target_version", 0},
                                                         {"vendor_id", 0},
                                                         {"device_id", 0},
                                                         {"location_id", 0},
                                                         {"domain", 0},
                                                         {"drm_render_minor", 0},
                                                         {"hive_id", 0}});
}

void AddGpuNode(const GpuDescription& gpu, std::span<const GpuDescription> gpus, FileMap& files) {
  constexpr uint32_t kPublicVram = 1;
  std::vector<KfdLink> direct = {MakeHostLink(gpu, gpu.numa_node)};
  std::vector<KfdLink> through_host;
  for (const GpuDescription& peer : gpus) {
    if (peer.node_index == gpu.node_index) continue;
    const channel::Link link = channel::GetLink(gpu, peer);
    if (link.is_xgmi) {
      direct.push_back({LinkType::kXgmi, peer.kfd_node, link.weight, gpu.xgmi_megabytes_per_s});
    } else {
      through_host.push_back({LinkType::kPcie, peer.kfd_node, link.weight, 0});
    }
  }
  AddLinks(gpu.kfd_node, "io_links", direct, files);
  AddLinks(gpu.kfd_node, "p2p_links", through_host, files);

  const std::string directory = GetNodeDirectory(gpu.kfd_node);
  const channel::GfxVersion gfx = channel::GetGfxVersion(gpu);
  const uint32_t arrays = gpu.shader_engine_count * gpu.arrays_per_engine;
  files[directory + "/gpu_id"] = MakeTextFile(std::to_string(gpu.kfd_gpu_id));
  files[directory + "/name"] = MakeTextFile("ip discovery");
  files[directory + "/mem_banks/0/properties"] =
      MakePropertiesFile({{"heap_type", kPublicVram},
                          {"size_in_bytes", gpu.vram.count()},
                          {"flags", 0},
                          {"width", gpu.memory_bus_bits},
                          {"mem_clk_max", gpu.memory_clock_mhz}});
  files[directory + "/properties"] = MakePropertiesFile(
      {{"cpu_cores_count", 0},
       {"simd_count", gpu.cu_count * gpu.simds_per_cu},
       {"mem_banks_count", 1},
       {"caches_count", 0},
       {"io_links_count", direct.size()},
       {"p2p_links_count", through_host.size()},
       {"max_waves_per_simd", gpu.waves_per_cu / gpu.simds_per_cu},
       {"wave_front_size", gpu.wave_size},
       {"array_count", arrays},
       {"simd_arrays_per_engine", gpu.arrays_per_engine},
       {"cu_per_simd_array", (gpu.cu_count + arrays - 1) / arrays},
       {"simd_per_cu", gpu.simds_per_cu},
       {"gfx_target_version", gfx.major * 10'000 + gfx.minor * 100 + gfx.stepping},
       {"vendor_id", channel::kAmdVendorId},
       {"device_id", gpu.pci_device_id},
       {"location_id", channel::GetLocationId(gpu)},
       {"domain", gpu.pci.domain},
       {"drm_render_minor", channel::GetRenderMinor(gpu)},
       {"hive_id", gpu.hive_id},
       {"num_sdma_engines", gpu.copy_engines},
       {"num_cp_queues", gpu.hardware_queues},
       {"max_engine_clk_fcompute", gpu.clock_mhz},
       {"unique_id", gpu.unique_id},
       {"num_xcc", gpu.xcd_count}});
}

}  // namespace

void AddTopologyFiles(const channel::NodeDescription& node, std::span<const GpuDescription> gpus,
                      FileMap& files) {
  files[std::string(kKfdClassDirectory) + "/kfd"] =
      MakeSymlink(std::string(kKfdDeviceDirectory) + "/kfd");
  files[GetTopologyDirectory() + "/generation_id"] = MakeTextFile("1");
  for (uint32_t numa = 0; numa < node.numa_node_count; ++numa) {
    AddCpuNode(numa, node.numa_node_count, gpus, files);
  }
  // KFD node ids are contiguous, and readers stop at the first missing one. The driver denies reads
  // of a GPU outside the container, which an empty directory approximates.
  uint32_t end = 0;
  for (const GpuDescription& gpu : gpus) {
    AddGpuNode(gpu, gpus, files);
    end = std::max(end, gpu.kfd_node);
  }
  for (uint32_t node_id = node.numa_node_count; node_id < end; ++node_id) {
    files[GetNodeDirectory(node_id)] = MakeDirectory();
  }
}

}  // namespace quotarig::sysfs
