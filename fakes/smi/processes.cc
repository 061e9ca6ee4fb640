#include <algorithm>
#include <optional>

#include "fakes/channel/telemetry_client.h"
#include "fakes/smi/queries.h"

namespace quotarig::fake_smi {
namespace {

// The driver also assigns PASIDs sequentially, from 32768.
uint32_t GetPasid(uint32_t pid) { return 0x8000 | (pid & 0x7FFF); }

std::optional<channel::ProcessMetrics> FindProcess(uint32_t gpu, uint32_t pid) {
  for (const channel::ProcessMetrics& process : ListProcesses(gpu)) {
    if (process.host_pid == pid) return process;
  }
  return std::nullopt;
}

// If `list` is null, writes only `count`. If it is too short, fills it, leaves `count` unchanged
// and returns kInsufficientSize.
template <typename Item>
Result WriteList(ApiContext& context, const std::vector<Item>& items, Item* list, uint32_t* count) {
  if (!context.Require(count != nullptr, kInvalidArgument).ok()) return context.result();
  if (list != nullptr) {
    std::copy_n(items.begin(), std::min<size_t>(items.size(), *count), list);
    context.Require(*count >= items.size(), kInsufficientSize);
  }
  return context.WriteValue(count, items.size());
}

}  // namespace

std::vector<channel::ProcessMetrics> ListProcesses(uint32_t gpu) {
  std::vector<channel::ProcessMetrics> processes;
  while (true) {
    const auto first = static_cast<uint32_t>(processes.size());
    const channel::Reply reply =
        channel::QueryTelemetry(channel::QueryKind::kListProcesses, "", gpu, first);
    if (reply.metrics.fault == GpuFault::kLost) return {};
    const uint32_t remaining = std::max(reply.process_count, first) - first;
    processes.insert(processes.end(), reply.processes,
                     reply.processes + std::min(remaining, channel::kProcessesPerReply));
    if (remaining <= channel::kProcessesPerReply) return processes;
  }
}

Result WriteProcessList(ApiContext context, const Session& session, rsmi::ProcessInfo* list,
                        uint32_t* count) {
  std::vector<rsmi::ProcessInfo> processes;
  for (const uint32_t gpu : session.ListGpus()) {
    for (const channel::ProcessMetrics& process : ListProcesses(gpu)) {
      if (std::ranges::count(processes, process.host_pid, &rsmi::ProcessInfo::pid) > 0) continue;
      processes.push_back({process.host_pid, GetPasid(process.host_pid)});
    }
  }
  return WriteList(context, processes, list, count);
}

Result WriteProcessInfo(ApiContext context, const std::vector<uint32_t>& gpus, uint32_t pid,
                        rsmi::ProcessInfo* info) {
  rsmi::ProcessInfo sum{pid, GetPasid(pid)};
  uint32_t busy_cus = 0;
  uint32_t cu_count = 0;
  for (const uint32_t gpu : gpus) {
    const std::optional<channel::ProcessMetrics> process = FindProcess(gpu, pid);
    if (!process) continue;
    sum.vram_bytes += process->vram.count();
    busy_cus += process->busy_cus;
    cu_count += ApiContext::QueryGpu(gpu).gpu().cu_count;
  }
  if (cu_count > 0) sum.cu_occupancy = busy_cus * 100 / cu_count;
  return context.Require(info != nullptr, kInvalidArgument)
      .Require(cu_count > 0, kNotFound)
      .WriteValue(info, sum);
}

Result WriteProcessGpus(ApiContext context, const Session& session, uint32_t pid, uint32_t* indices,
                        uint32_t* count) {
  std::vector<uint32_t> used;
  for (const uint32_t gpu : session.ListGpus()) {
    if (FindProcess(gpu, pid)) used.push_back(session.ToLibraryIndex(gpu));
  }
  context.Require(count != nullptr, kInvalidArgument).Require(!used.empty(), kNotFound);
  return WriteList(context, used, indices, count);
}

}  // namespace quotarig::fake_smi
