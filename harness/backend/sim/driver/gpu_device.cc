#include "harness/backend/sim/driver/gpu_device.h"

#include <cmath>

#include "harness/backend/sim/driver/client.h"

namespace quotarig::driver {

void GpuDevice::SetCondition(const GpuHealth& condition) {
  if (condition.clock_limit_mhz != condition_.clock_limit_mhz) {
    gpu_.LimitClock(condition.clock_limit_mhz.value_or(gpu_.profile().clock_mhz));
  }
  condition_ = condition;
  if (fault() == GpuFault::kNone) return;
  for (Client* client : clients_) client->DeliverFault(*this);
}

channel::GpuMetrics GpuDevice::ReadTelemetry() {
  const sim::SensorReadings sensors = gpu_.ReadSensors();
  return {
      .fault = fault(),
      .busy_percent = static_cast<uint32_t>(std::lround(sensors.busy * 100)),
      .memory_busy_percent = static_cast<uint32_t>(std::lround(sensors.memory_busy * 100)),
      .clock_mhz = static_cast<uint32_t>(std::lround(sensors.clock_mhz)),
      .microwatts = static_cast<uint64_t>(std::llround(sensors.watts * 1e6)),
      .microjoules = static_cast<uint64_t>(std::llround(sensors.joules * 1e6)),
      .vram_used = gpu_.profile().vram - gpu_.free_memory(),
      .correctable_errors = condition_.correctable_errors,
      .uncorrectable_errors = condition_.uncorrectable_errors,
  };
}

std::vector<channel::ProcessMetrics> GpuDevice::ReadProcesses() const {
  std::vector<channel::ProcessMetrics> readings;
  for (const Client* client : clients_) {
    if (const auto reading = client->ReadProcessUsage(*this)) readings.push_back(*reading);
  }
  return readings;
}

}  // namespace quotarig::driver
