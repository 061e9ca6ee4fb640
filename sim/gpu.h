// One GPU, or one partition of a package: its VRAM and its queues.
#pragma once

#include <memory>

#include "base/bytes.h"
#include "sim/device_profile.h"
#include "sim/engine.h"
#include "sim/package.h"
#include "sim/run_list.h"

namespace quotarig::sim {

class Gpu {
 public:
  // Joins the package of `sibling`, or creates a package if it is null. The optional `rate_caches`
  // affects only performance. REQUIRES: siblings' profiles differ only in VRAM, and 0 <= partition
  // < profile.partition_count.
  Gpu(Engine& engine, DeviceProfile profile, int partition = 0, const Gpu* sibling = nullptr,
      RateCacheRegistry* rate_caches = nullptr);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  Engine& engine() const { return engine_; }
  const DeviceProfile& profile() const { return profile_; }
  Package& package() const { return *package_; }
  int partition() const { return partition_; }
  RunList& run_list() { return run_list_; }

  Bytes free_memory() const { return profile_.vram - used_; }
  [[nodiscard]] bool Allocate(Bytes size);
  void Free(Bytes size);

  // Caps the package's clock at `mhz`, replacing this partition's previous limit.
  void LimitClock(int mhz) { package_->LimitClock(partition_, mhz); }
  SensorReadings ReadSensors() { return package_->ReadSensors(partition_); }

 private:
  Engine& engine_;
  const DeviceProfile profile_;
  const int partition_;
  const std::shared_ptr<Package> package_;
  RunList run_list_{profile_};
  Bytes used_;
};

}  // namespace quotarig::sim
