#include "harness/backend/sim/driver/telemetry.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace quotarig::driver {
namespace {

using channel::QueryKind;

uint32_t ToPercentMilliseconds(double seconds) {
  return static_cast<uint32_t>(std::llround(seconds * 100 * 1000));
}

}  // namespace

Telemetry::Telemetry(Driver& driver, channel::NodeDescription node,
                     std::vector<GpuDevice*> gpu_devices, SmiAccess access)
    : driver_(driver), node_(node), gpu_devices_(std::move(gpu_devices)), access_(access) {
  std::ranges::sort(gpu_devices_, {},
                    [](const GpuDevice* gpu_device) { return gpu_device->description().pci; });
}

uint64_t Telemetry::GetOnBusMask() const {
  uint64_t bits = 0;
  for (size_t i = 0; i < gpu_devices_.size(); ++i) {
    if (gpu_devices_[i]->fault() != GpuFault::kLost) bits |= uint64_t{1} << i;
  }
  return bits;
}

channel::GpuMetrics Telemetry::ReadDevice(GpuDevice& gpu_device) const {
  channel::GpuMetrics reading = gpu_device.ReadTelemetry();
  constexpr uint64_t kMicrowattsPerWatt = 1'000'000;  // firmware reports whole watts
  reading.microwatts =
      (reading.microwatts + kMicrowattsPerWatt / 2) / kMicrowattsPerWatt * kMicrowattsPerWatt;
  if (access_ == SmiAccess::kStuck) reading.busy_percent = reading.memory_busy_percent = 0;
  return reading;
}

channel::Reply Telemetry::HandleQuery(std::optional<run_log::ProcessId> process,
                                      const channel::Query& query) {
  if (query.version != channel::kQueryVersion) {
    driver_.usage.RecordWarning(
        "a process has loaded the SMI library of another version of quotarig");
    return {};
  }
  const Duration monotonic = driver_.monotonic_origin + (driver_.engine.now() - kStartTime);
  channel::Reply reply{.is_valid = true,
                       .can_initialize = access_ != SmiAccess::kFailing && !gpu_devices_.empty(),
                       .monotonic_ns = static_cast<uint64_t>(monotonic.count()),
                       .node = node_,
                       .present_gpu_mask = GetOnBusMask()};
  for (size_t i = 0; i < gpu_devices_.size(); ++i) {
    if (i == 0 ||
        !gpu_devices_[i]->description().pci.IsSamePackage(gpu_devices_[i - 1]->description().pci)) {
      reply.first_in_package_mask |= uint64_t{1} << i;
    }
  }

  const std::string_view text(query.text, strnlen(query.text, sizeof query.text));
  if (query.kind == QueryKind::kReportUnsupported)
    driver_.usage.RecordUnsupported(std::string(text));
  if (query.kind == QueryKind::kReportWarning) driver_.usage.RecordWarning(std::string(text));
  if (query.kind == QueryKind::kRead && process) {
    reply.injected_status = driver_.armed_faults.CountCall(*process, text);
  }

  if (query.gpu >= gpu_devices_.size()) return reply;
  GpuDevice& gpu_device = *gpu_devices_[query.gpu];
  reply.gpu = gpu_device.description();
  reply.metrics = ReadDevice(gpu_device);
  if (access_ != SmiAccess::kStuck) {
    const sim::SensorReadings sensors = gpu_device.gpu().ReadSensors();
    reply.busy_total = ToPercentMilliseconds(sensors.busy_seconds);
    reply.memory_busy_total = ToPercentMilliseconds(sensors.memory_busy_seconds);
  }
  if (query.kind == QueryKind::kListProcesses)
    ListProcesses(gpu_device, query.first_process, reply);
  return reply;
}

void Telemetry::ListProcesses(const GpuDevice& gpu_device, uint32_t first,
                              channel::Reply& reply) const {
  const std::vector<channel::ProcessMetrics> processes = gpu_device.ReadProcesses();
  reply.process_count = static_cast<uint32_t>(processes.size());
  for (size_t i = first; i < processes.size() && i - first < channel::kProcessesPerReply; ++i) {
    reply.processes[i - first] = processes[i];
    if (access_ == SmiAccess::kStuck) reply.processes[i - first].busy_cus = 0;
  }
}

}  // namespace quotarig::driver
