#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/time.h"
#include "harness/backend/api/external_hip.h"
#include "harness/backend/api/installation.h"
#include "harness/backend/container/namespaces.h"
#include "harness/results/run_log/backend_capabilities.h"

namespace quotarig::run_log {
class RetentionPolicy;
struct KernelExecution;
}  // namespace quotarig::run_log
namespace quotarig::scenario {
struct Scenario;
}

namespace quotarig::backend {

struct NativeRuntime;

using Kind = run_log::BackendKind;

struct Settings {
  Kind kind = Kind::kSim;
  Installation installation;
  uint64_t seed = 1;

  std::optional<std::string> interposer;  // an absolute path with no symbolic link
  bool preload = false;                   // by LD_PRELOAD, not LD_AUDIT
  std::optional<ExternalHip> hip;

  // Set by PrepareBackend; null if the backend simulates its GPUs.
  std::shared_ptr<const NativeRuntime> native_runtime;
  bool allow_busy_gpus = false;

  container::Containment containment = container::Containment::kPaths;
  bool real_time = false;  // must be true for a backend without virtual time
  Duration cpu_budget{};
  std::optional<Duration> timeout;  // in real time, for each run

  // Retain every kernel, request and memory change in the run log, even if no check needs them.
  bool keep_all_detail = false;
  // If set, called for each completed kernel, which the run log then need not retain.
  std::function<void(const run_log::KernelExecution&)> kernel_sink;

  // Processes inherit the harness's standard streams, terminal, signals and entire environment.
  bool pass_through = false;

  const run_log::BackendCapabilities& capabilities() const { return GetCapabilities(kind); }
  // True if the GPUs are the host's and were measured to execute kernel code.
  bool HasRealGpus() const;
};

// Retains everything if `settings.keep_all_detail`, otherwise only what `scenario` needs.
run_log::RetentionPolicy GetRetentionPolicy(const scenario::Scenario& scenario,
                                            const Settings& settings);

enum class RequestedContainment { kAuto, kNamespaces, kPaths };

// Sets `settings.containment` to a mode that the host supports, given `settings.real_time`, and
// does the one-time process setup. Throws std::runtime_error if `requested` is unavailable.
void PrepareHost(RequestedContainment requested, Settings& settings);

// Pins this process and its future children to one CPU, which makes context switches between them
// several times faster. Concurrent workers pass their parent's CPU as `first_cpu` and distinct
// values of `cpu_offset`.
void PinToCpu(int first_cpu, int cpu_offset);
int CountUsableCpus();

}  // namespace quotarig::backend
