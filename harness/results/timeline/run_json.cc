// Writes the JSON that page/series.js reads. Times are in nanoseconds.

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "harness/results/timeline/downsample.h"
#include "harness/results/timeline/page.h"
#include "harness/support/text/strings.h"
#include "sim/contention.h"
#include "sim/cu_occupancy.h"

namespace quotarig::timeline {
namespace {

// Limits for a whole page. A block takes about 30 bytes, and a memory sample about 20.
constexpr size_t kMaxBlocks = 200'000;
constexpr size_t kMaxMemorySamples = 50'000;
constexpr size_t kMinItemsPerRun = 200;
constexpr size_t kMaxKernelNameBytes = 200;  // the names of template kernels can be kilobytes long

int64_t ToNanoseconds(Instant time) { return (time - kStartTime).count(); }

// A hex digit for each four CUs, the lowest first.
std::string FormatMaskHex(const CuMask& mask) {
  std::string digits;
  for (int first = 0; first < CuMask::kCapacity; first += 4) {
    int bits = 0;
    for (int bit = 0; bit < 4; ++bit) bits |= static_cast<int>(mask.Has(first + bit)) << bit;
    digits += "0123456789abcdef"[bits];
  }
  return digits.substr(0, digits.find_last_not_of('0') + 1);
}

std::vector<int> MakeIndices(size_t count) {
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

class RunWriter {
 public:
  RunWriter(const Timeline& timeline, size_t run_count)
      : timeline_(timeline),
        blocks_(MergeKernels(timeline, std::max(kMaxBlocks / run_count, kMinItemsPerRun))),
        samples_(MergeMemory(timeline, std::max(kMaxMemorySamples / run_count, kMinItemsPerRun))),
        tracks_by_client_(timeline.clients.size()) {
    for (int i = 0; i < std::ssize(timeline.tracks); ++i) {
      tracks_by_client_[timeline.tracks[i].client_index].push_back(i);
    }
    for (int i = 0; i < std::ssize(timeline.clients); ++i) {
      clients_by_gpu_[timeline.clients[i].gpu].push_back(i);
    }
  }

  std::string Write() {
    size_t gpus = 0;
    for (const scenario::Node& node : timeline_.scenario.nodes) gpus += node.gpus.size();
    json_.WriteObject([&] {
      json_.WriteMember("end", ToNanoseconds(timeline_.log.end));
      json_.WriteMember("kernelGrain", blocks_.resolution.count());
      json_.WriteMember("memoryGrain", samples_.resolution.count());
      json_.WriteMember("unusedGpus", gpus - clients_by_gpu_.size());
      json_.WriteKey("marks").WriteObjects(timeline_.markers, [&](const Marker& marker) {
        json_.WriteMember("time", ToNanoseconds(marker.time));
        json_.WriteMember("text", marker.text);
      });
      json_.WriteKey("gpus").WriteObjects(
          clients_by_gpu_, [&](const auto& entry) { WriteGpu(entry.first, entry.second); });
      json_.WriteKey("layouts").WriteArray(layouts_,
                                           [&](const auto* profile) { WriteLayout(*profile); });
      json_.WriteKey("kernelNames").WriteArray(names_, [&](uint32_t name) {
        json_.WriteValue(
            TruncateWithEllipsis(timeline_.log.kernel_names[name], kMaxKernelNameBytes));
      });
    });
    return json_.TakeText();
  }

 private:
  // The CUs of each engine of each XCD.
  void WriteLayout(const sim::DeviceProfile& profile) {
    json_.WriteArray(MakeIndices(profile.xcd_count), [&](int xcd) {
      json_.WriteArray(MakeIndices(profile.engines_per_xcd), [&](int engine) {
        json_.WriteValue(sim::ListEngineCus(profile, xcd * profile.engines_per_xcd + engine));
      });
    });
  }

  void WriteGpu(run_log::GpuId id, const std::vector<int>& clients) {
    const scenario::Gpu& gpu = timeline_.scenario.nodes[id.node].gpus[id.gpu];
    json_.WriteMember("name", timeline_.GetGpuName(id));
    json_.WriteMember("type", gpu.type);
    json_.WriteMember("cus", gpu.cus);
    json_.WriteMember("memory", MiB(gpu.memory_mib).count());
    if (!gpu.model.empty()) {
      const auto found = std::ranges::find(layouts_, gpu.profile.get());
      json_.WriteMember("layout", found - layouts_.begin());
      if (found == layouts_.end()) layouts_.push_back(gpu.profile.get());
    }
    json_.WriteKey("users").WriteObjects(clients, [&](int client) { WriteClient(client); });
  }

  void WriteClient(int index) {
    const GpuClient& client = timeline_.clients[index];
    json_.WriteMember("name", client.name);
    json_.WriteMember("knowsKernels", !client.missing_data.gpu_usage);
    json_.WriteMember("knowsCus", !client.missing_data.cus);
    json_.WriteMember("knowsMemory", !client.missing_data.memory);
    json_.WriteMember("from", ToNanoseconds(client.from));
    json_.WriteMember("to", ToNanoseconds(client.to));
    if (client.pod) {
      const run_log::Pod& pod = timeline_.log.pods[*client.pod];
      json_.WriteMember("created", ToNanoseconds(pod.created.value_or(client.from)));
    }
    if (client.quota) json_.WriteKey("quota").WriteObject([&] { WriteQuota(*client.quota); });
    Instant last = kStartTime;
    json_.WriteKey("memory").WriteArray(samples_.rows[index], [&](const MemorySample& sample) {
      json_.WriteValue((sample.time - std::exchange(last, sample.time)).count());
      json_.WriteValue(sample.allocated.count());
    });
    json_.WriteKey("lanes").WriteObjects(tracks_by_client_[index],
                                         [&](int track) { WriteTrack(track); });
  }

  void WriteQuota(const Quota& quota) {
    json_.WriteMember("memory", quota.memory.count());
    json_.WriteMember("share", quota.share);
    json_.WriteMember("compute", scenario::kComputeModeNames[static_cast<size_t>(quota.compute)]);
    json_.WriteMember("booked", FormatMaskHex(quota.allocated_cus));
    json_.WriteMember("cus", FormatMaskHex(quota.effective_cus));
  }

  // Six integers per block: gap since the previous block, length, idle time, GPU time, kernel count
  // and name index.
  void WriteTrack(int index) {
    json_.WriteMember("name", timeline_.GetTrackName(timeline_.tracks[index]));
    Instant last = kStartTime;
    json_.WriteKey("blocks").WriteArray(blocks_.rows[index], [&](const KernelBlock& block) {
      const Duration length = block.end - block.start;
      json_.WriteValue((block.start - std::exchange(last, block.end)).count());
      json_.WriteValue(length.count());
      json_.WriteValue((length - block.busy).count());
      json_.WriteValue(block.gpu_time.count());
      json_.WriteValue(block.kernel_count);
      json_.WriteValue(InternName(block.name_index));
    });
  }

  // Returns the index in the page's name table, which has only the names in use; -1 for no name.
  int64_t InternName(std::optional<uint32_t> name) {
    if (!name || *name >= timeline_.log.kernel_names.size()) return -1;
    const auto [found, is_new] = name_indices_.try_emplace(*name, std::ssize(names_));
    if (is_new) names_.push_back(*name);
    return found->second;
  }

  const Timeline& timeline_;
  const Downsampled<KernelBlock> blocks_;
  const Downsampled<MemorySample> samples_;
  std::vector<std::vector<int>> tracks_by_client_;
  std::map<run_log::GpuId, std::vector<int>> clients_by_gpu_;
  std::vector<const sim::DeviceProfile*> layouts_;
  std::map<uint32_t, int64_t> name_indices_;
  std::vector<uint32_t> names_;
  JsonWriter json_{kPageJsonStyle};
};

}  // namespace

std::string FormatRunJson(const Timeline& timeline, size_t run_count) {
  return RunWriter(timeline, run_count).Write();
}

}  // namespace quotarig::timeline
