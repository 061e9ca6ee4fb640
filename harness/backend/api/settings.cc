#include "harness/backend/api/settings.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>
#include <vector>

#include "harness/backend/api/native_runtime.h"
#include "harness/results/run_log/retention_policy.h"

namespace quotarig::backend {
namespace {

using container::Containment;

// The harness holds several descriptors per scenario process.
void RaiseDescriptorLimit() {
  constexpr rlim_t kTargetLimit = 65536;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kTargetLimit));
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::vector<int> ListAllowedCpus() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

bool Settings::HasRealGpus() const {
  return capabilities().uses_host_gpus && native_runtime->ExecutesKernels();
}

run_log::RetentionPolicy GetRetentionPolicy(const scenario::Scenario& scenario,
                                            const Settings& settings) {
  return settings.keep_all_detail ? run_log::RetentionPolicy() : run_log::RetentionPolicy(scenario);
}

void PrepareHost(RequestedContainment requested, Settings& settings) {
  RaiseDescriptorLimit();
  signal(SIGCHLD, SIG_DFL);  // with an inherited SIG_IGN, waitpid would fail with ECHILD

  settings.containment = settings.real_time ? Containment::kNone : Containment::kPaths;
  if (requested == RequestedContainment::kPaths) return;
  std::string error;
  if (const std::optional<Containment> namespaces = container::ProbeNamespaces(error)) {
    settings.containment = *namespaces;
  } else if (requested == RequestedContainment::kNamespaces) {
    throw std::runtime_error("this host does not allow namespaces: " + error);
  }
}

void PinToCpu(int first_cpu, int cpu_offset) {
  const std::vector<int> cpus = ListAllowedCpus();
  if (cpus.empty()) return;
  cpu_set_t cpu_set;
  CPU_ZERO(&cpu_set);
  CPU_SET(cpus[(std::ranges::find(cpus, first_cpu) - cpus.begin() + cpu_offset) % cpus.size()],
          &cpu_set);
  sched_setaffinity(0, sizeof cpu_set, &cpu_set);
}

int CountUsableCpus() { return std::max(1, static_cast<int>(ListAllowedCpus().size())); }

}  // namespace quotarig::backend
