#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>

#include "harness/backend/host/usage_recorder.h"
#include "harness/backend/sim/driver/armed_faults.h"
#include "harness/backend/sim/driver/kernel_catalog.h"
#include "sim/engine.h"

namespace quotarig::driver {

class BufferObject;
class Client;

// State shared by all devices and clients of a run. It must outlive them.
struct Driver {
  Driver(std::span<const scenario::Kernel> kernels, run_log::RetentionPolicy retention_policy,
         Duration origin, uint64_t jitter_seed)
      : usage(std::move(retention_policy)),
        catalog(kernels, usage),
        monotonic_origin(origin),
        seed(jitter_seed) {}

  sim::Engine engine;
  backend::UsageRecorder usage;
  KernelCatalog catalog;
  ArmedFaults armed_faults;
  const Duration monotonic_origin;
  const uint64_t seed;  // of the jitter

  std::multimap<run_log::ProcessId, Client*> clients;
  uint32_t client_count = 0;
  std::map<uint64_t, std::weak_ptr<BufferObject>> exported_buffers;  // by export handle
  uint64_t last_export_handle = 0;
};

}  // namespace quotarig::driver
