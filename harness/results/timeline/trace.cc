#include "harness/results/timeline/trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "harness/results/run_log/backend_capabilities.h"
#include "harness/results/timeline/downsample.h"
#include "harness/results/timeline/protobuf.h"
#include "harness/support/text/unicode.h"

namespace quotarig::timeline {
namespace {

// Field numbers and enum values of the Perfetto messages with these names.
namespace trace {
constexpr int kPacket = 1;
}
namespace trace_packet {
constexpr int kTimestamp = 8, kSequenceId = 10, kTrackEvent = 11, kInternedData = 12;
constexpr int kSequenceFlags = 13, kTrackDescriptor = 60, kFirstOnSequence = 87;
constexpr int kStateCleared = 1, kNeedsState = 2;
}  // namespace trace_packet
namespace track_descriptor {
constexpr int kUuid = 1, kName = 2, kParent = 5, kCounter = 8, kChildOrdering = 11, kRank = 12;
constexpr int kExplicit = 3;
}  // namespace track_descriptor
namespace counter_descriptor {
constexpr int kUnit = 3, kUnitName = 6, kAxisKey = 7;
constexpr int kBytes = 3;
}  // namespace counter_descriptor
namespace track_event {
constexpr int kAnnotation = 4, kType = 9, kNameId = 10, kTrack = 11, kName = 23, kValue = 44;
constexpr int kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4;
}  // namespace track_event
namespace interned_data {
constexpr int kEventName = 2, kAnnotationName = 3;
constexpr int kId = 1, kName = 2;  // of either
}  // namespace interned_data
namespace debug_annotation {
constexpr int kNameId = 1, kUnsigned = 3;
}

constexpr uint64_t kGpuTimeId = 1;

// Assigns track UUIDs and frames packets.
class TraceWriter {
 public:
  TraceWriter(uint32_t run_index, const std::function<void(std::string_view)>& write)
      : run_index_(run_index), write_(write) {}

  // Name ids start at 1: `kernel_names`, then one for unnamed kernels.
  void WriteInternedNames(const std::vector<std::string>& kernel_names) {
    using namespace interned_data;
    const auto named = [](uint64_t id, std::string_view name) {
      return ProtoWriter().AddVarint(kId, id).AddString(kName, EscapeForDisplay(name));
    };
    ProtoWriter interned;
    uint64_t id = 0;
    for (const std::string& name : kernel_names) interned.AddMessage(kEventName, named(++id, name));
    interned.AddMessage(kEventName, named(++id, "kernel"));
    interned.AddMessage(kAnnotationName, named(kGpuTimeId, "gpu_time_ns"));
    WritePacket(packet_.Clear()
                    .AddVarint(trace_packet::kFirstOnSequence, 1)
                    .AddVarint(trace_packet::kSequenceFlags, trace_packet::kStateCleared)
                    .AddMessage(trace_packet::kInternedData, interned));
  }

  // Returns the track's UUID. Tracks are displayed in creation order. `parent` is 0 for a root.
  uint64_t AddTrack(uint64_t parent, std::string_view name, const ProtoWriter* counter = nullptr) {
    using namespace track_descriptor;
    const uint64_t uuid = uint64_t{run_index_} << 32 | ++track_count_;
    ProtoWriter track;
    track.AddVarint(kUuid, uuid).AddString(kName, EscapeForDisplay(name));
    track.AddVarint(kChildOrdering, kExplicit).AddVarint(kRank, track_count_);
    if (parent != 0) track.AddVarint(kParent, parent);
    if (counter != nullptr) track.AddMessage(kCounter, *counter);
    WritePacket(packet_.Clear().AddMessage(trace_packet::kTrackDescriptor, track));
    return uuid;
  }

  void WriteSlice(uint64_t track, Instant from, Instant to, std::string_view name) {
    WriteEvent(from, BeginEvent(track, track_event::kBegin).AddString(track_event::kName, name));
    WriteEvent(to, BeginEvent(track, track_event::kEnd));
  }

  void WriteKernel(uint64_t track, const run_log::KernelExecution& kernel, uint64_t name_id) {
    annotation_.Clear().AddVarint(debug_annotation::kNameId, kGpuTimeId);
    annotation_.AddVarint(debug_annotation::kUnsigned, kernel.gpu_time.count());
    WriteEvent(kernel.start, BeginEvent(track, track_event::kBegin)
                                 .AddVarint(track_event::kNameId, name_id)
                                 .AddMessage(track_event::kAnnotation, annotation_));
    WriteEvent(kernel.end, BeginEvent(track, track_event::kEnd));
  }

  void WriteInstant(uint64_t track, Instant time, std::string_view name) {
    WriteEvent(time, BeginEvent(track, track_event::kInstant).AddString(track_event::kName, name));
  }

  void WriteCounter(uint64_t track, Instant time, double value) {
    WriteEvent(time,
               BeginEvent(track, track_event::kCounter).AddDouble(track_event::kValue, value));
  }

  void Flush() {
    write_(out_.bytes());
    out_.Clear();
  }

 private:
  ProtoWriter& BeginEvent(uint64_t track, int type) {
    return event_.Clear().AddVarint(track_event::kType, type).AddVarint(track_event::kTrack, track);
  }

  void WriteEvent(Instant time, const ProtoWriter& event) {
    WritePacket(
        packet_.Clear()
            .AddVarint(trace_packet::kTimestamp, std::max(time - kStartTime, Duration(0)).count())
            .AddVarint(trace_packet::kSequenceFlags, trace_packet::kNeedsState)
            .AddMessage(trace_packet::kTrackEvent, event));
  }

  void WritePacket(ProtoWriter& packet) {
    constexpr uint64_t kFirstSequence = 2;  // 1 is that of Perfetto's own service
    constexpr size_t kChunkBytes = 1 << 16;
    out_.AddMessage(trace::kPacket,
                    packet.AddVarint(trace_packet::kSequenceId, kFirstSequence + run_index_));
    if (out_.bytes().size() >= kChunkBytes) Flush();
  }

  const uint32_t run_index_;
  const std::function<void(std::string_view)>& write_;
  uint32_t track_count_ = 0;
  ProtoWriter out_, packet_, event_, annotation_;
};

// Returns each client's GPU time in seconds per interval of length `step`; empty if it ran no
// kernel.
std::vector<std::vector<double>> ComputeGpuTimeByInterval(const Timeline& timeline, Duration step) {
  std::vector<std::vector<double>> gpu_time(timeline.clients.size());
  const auto steps = static_cast<size_t>((timeline.log.end - kStartTime) / step + 1);
  for (size_t i = 0; i < timeline.kernel_tracks.size(); ++i) {
    const run_log::KernelExecution& kernel = timeline.log.kernels[i];
    std::vector<double>& row = gpu_time[timeline.tracks[timeline.kernel_tracks[i]].client_index];
    row.resize(steps);
    const Duration length = kernel.end - kernel.start;
    for (size_t at = (kernel.start - kStartTime) / step; at < steps; ++at) {
      const Instant from = kStartTime + step * static_cast<int64_t>(at);
      const Duration overlap =
          std::min(kernel.end - from, step) - (std::max(kernel.start, from) - from);
      row[at] += ToSeconds(kernel.gpu_time) *
                 (overlap == length ? 1 : ToSeconds(overlap) / ToSeconds(length));
      if (kernel.end - from <= step) break;
    }
  }
  return gpu_time;
}

void WriteLimit(TraceWriter& out, uint64_t track, const GpuClient& client, double limit) {
  out.WriteCounter(track, client.from, limit);
  out.WriteCounter(track, client.to, 0);
}

// A counter has its container's name, since some versions of Perfetto show it outside the tree.
void WriteMemory(TraceWriter& out, uint64_t parent, const GpuClient& client) {
  using namespace counter_descriptor;
  const ProtoWriter bytes = ProtoWriter().AddVarint(kUnit, kBytes).AddString(kAxisKey, "memory");
  if (!client.memory.empty() && !client.missing_data.memory) {
    const uint64_t track = out.AddTrack(parent, client.name + " memory", &bytes);
    for (const MemorySample& sample : client.memory) {
      out.WriteCounter(track, sample.time, static_cast<double>(sample.allocated.count()));
    }
  }
  if (!client.quota) return;
  WriteLimit(out, out.AddTrack(parent, client.name + " memory limit", &bytes), client,
             static_cast<double>(client.quota->memory.count()));
}

void WriteShare(TraceWriter& out, uint64_t parent, const GpuClient& client,
                const std::vector<double>& gpu_time, Duration step) {
  using namespace counter_descriptor;
  const ProtoWriter percent = ProtoWriter().AddString(kUnitName, "%").AddString(kAxisKey, "share");
  if (!gpu_time.empty() && !client.missing_data.gpu_usage) {
    const uint64_t track = out.AddTrack(parent, client.name + " share", &percent);
    for (size_t at = (client.from - kStartTime) / step; at < gpu_time.size(); ++at) {
      const Instant begins = kStartTime + step * static_cast<int64_t>(at);
      const Instant from = std::max(begins, client.from);
      const Instant to = std::min(SaturatingAdd(begins, step), client.to);
      if (from < to) out.WriteCounter(track, from, 100 * gpu_time[at] / ToSeconds(to - from));
    }
    out.WriteCounter(track, client.to, 0);
  }
  if (!client.quota) return;
  WriteLimit(out, out.AddTrack(parent, client.name + " share limit", &percent), client,
             client.quota->share);
}

std::string GetDataSourceName(const run_log::RunLog& log) {
  const run_log::DataSource source = run_log::GetDataSource(log.backend, log.real_device);
  if (source == run_log::DataSource::kSimulation) return "simulated";
  return source == run_log::DataSource::kNoRealDevice ? "no real device" : log.backend;
}

void WritePods(TraceWriter& out, uint64_t root, const Timeline& timeline) {
  const run_log::RunLog& log = timeline.log;
  const uint64_t group = out.AddTrack(root, "pods");
  for (size_t i = 0; i < log.pods.size(); ++i) {
    const run_log::Pod& pod = log.pods[i];
    if (!pod.created) continue;
    const uint64_t track = out.AddTrack(group, timeline.scenario.pods[i].name);
    const Instant ended = pod.ended.value_or(log.end);
    const Instant started = pod.started.value_or(ended);
    if (started > *pod.created) out.WriteSlice(track, *pod.created, started, "Pending");
    if (pod.started) out.WriteSlice(track, started, ended, "Running");
  }
  if (timeline.markers.empty()) return;
  const uint64_t track = out.AddTrack(root, "events");
  for (const Marker& marker : timeline.markers) {
    out.WriteInstant(track, marker.time, EscapeForDisplay(marker.text));
  }
}

}  // namespace

void WriteTrace(const Timeline& timeline, uint32_t run_index,
                const std::function<void(std::string_view)>& write) {
  const run_log::RunLog& log = timeline.log;
  TraceWriter out(run_index, write);
  out.WriteInternedNames(log.kernel_names);
  const uint64_t root =
      out.AddTrack(0, fmt::format("{} ({})", timeline.scenario.name, GetDataSourceName(log)));
  WritePods(out, root, timeline);

  constexpr int kMaxIntervals = 200;
  const Duration step = RoundUpToNiceDuration((log.end - kStartTime) / kMaxIntervals);
  const std::vector<std::vector<double>> gpu_time = ComputeGpuTimeByInterval(timeline, step);
  std::map<run_log::GpuId, uint64_t> gpus;
  std::vector<uint64_t> clients;
  clients.reserve(timeline.clients.size());
  for (const GpuClient& client : timeline.clients) {
    uint64_t& gpu = gpus[client.gpu];
    if (gpu == 0) gpu = out.AddTrack(root, timeline.GetGpuName(client.gpu));
    const uint64_t track = out.AddTrack(gpu, client.name);
    WriteMemory(out, track, client);
    WriteShare(out, track, client, gpu_time[clients.size()], step);
    clients.push_back(track);
  }

  // Perfetto merges the tracks of one queue, since they have the same name.
  std::vector<uint64_t> tracks;
  tracks.reserve(timeline.tracks.size());
  for (const KernelTrack& kernel_track : timeline.tracks) {
    tracks.push_back(
        out.AddTrack(clients[kernel_track.client_index], timeline.GetTrackName(kernel_track)));
  }
  for (size_t i = 0; i < timeline.kernel_tracks.size(); ++i) {
    const run_log::KernelExecution& kernel = log.kernels[i];
    out.WriteKernel(tracks[timeline.kernel_tracks[i]], kernel,
                    std::min<uint64_t>(kernel.name_index, log.kernel_names.size()) + 1);
  }
  out.Flush();
}

}  // namespace quotarig::timeline
