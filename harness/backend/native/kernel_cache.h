#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/backend/api/native_runtime.h"
#include "harness/workload/protocol/real_kernels.h"

namespace quotarig::backend {

// Caches one GPU's code object and kernel calibrations under $XDG_CACHE_HOME, keyed by kernel
// source, HIP version and GPU. Write errors are ignored, and a corrupt file is a cache miss.
class KernelCache {
 public:
  // `gpu` must outlive this object.
  KernelCache(const NativeRuntime& runtime, const PhysicalGpu& gpu);

  std::optional<std::string> LoadCode() const;
  void StoreCode(const std::string& code) const;

  // Returns nothing if the GPU's measured throughput has changed by more than 2 % since the
  // calibrations were stored, for example after a power cap change.
  std::vector<workload::KernelCalibration> LoadCalibrations() const;
  void StoreCalibrations(std::span<const workload::KernelCalibration> calibrations) const;

 private:
  std::string GetCodePath() const;
  std::string GetCalibrationPath() const;

  const PhysicalGpu& gpu_;
  std::string directory_;  // empty if the user has no cache directory
};

}  // namespace quotarig::backend
