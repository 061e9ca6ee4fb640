// The runtime is always initialized with the container's GPU list and CU mask, whatever the
// process's environment has. GPU indices are then the same in every process, and a process's own
// list only selects which of those GPUs hsa_iterate_agents reports.
#include <atomic>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include "interposer/hooks/hooks.h"
#include "interposer/hooks/state.h"
#include "interposer/settings/cu_masks.h"
#include "interposer/support/gpus.h"
#include "interposer/support/message.h"
#include "interposer/support/text.h"

namespace quotarig::hooks {
namespace {

using hsa::Status;
using support::PrintError;

struct InitState {
  support::Mutex mutex;
  int reference_count;  // hsa_init calls minus hsa_shut_down calls
};

constinit InitState* init_state = nullptr;  // process-local
constinit std::add_pointer_t<char*(const char*)> program_getenv = nullptr;
constinit settings::GpuSelection visible_gpus;
constinit std::atomic<bool> has_visible_gpus = false;

// REQUIRES: `name` is null-terminated.
const char* GetProcessVariable(std::string_view name) {
  return program_getenv != nullptr ? program_getenv(name.data()) : nullptr;
}

// The runtime can apply the process's own HSA_CU_MASK only if both use the same GPU indices.
bool ShouldForwardProcessMask() {
  const char* process_list = GetProcessVariable(settings::kVisibleGpusVariable);
  const char* container_list = container_settings.Find(settings::kVisibleGpusVariable);
  return !container_settings.has_cu_mask() &&
         (process_list == nullptr ||
          (container_list != nullptr && std::string_view(process_list) == container_list));
}

const char* GetenvForRuntime(const char* name) {
  if (name == settings::kVisibleGpusVariable) return container_settings.Find(name);
  if (name == settings::kHsaMaskVariable && !ShouldForwardProcessMask())
    return container_settings.FindNonEmpty(name);
  if (name == std::string_view("HSA_CU_MASK_SKIP_INIT") && container_settings.has_cu_mask())
    return nullptr;
  return GetProcessVariable(name);
}

// Empty if `text` is null, or sets no mask on this GPU.
CuMask GetHsaMask(const char* text, size_t number) {
  return text != nullptr ? settings::ParseHsaMask(text, number).value_or(CuMask()) : CuMask();
}

// Returns an empty mask if the container has none for this GPU.
CuMask GetContainerMask(const Gpu& gpu, size_t gpu_index) {
  const CuMask hsa_mask =
      GetHsaMask(container_settings.FindNonEmpty(settings::kHsaMaskVariable), gpu_index);
  const char* text = container_settings.FindNonEmpty(settings::kHipMaskVariable);
  if (text == nullptr) return hsa_mask;
  const CuMask hip_mask = settings::ParseHipMask(text, gpu.has_cu_pairs).value_or(hsa_mask);
  return hsa_mask.empty() ? hip_mask : settings::RestrictCuMask(hip_mask, hsa_mask, gpu.xcd_count);
}

// A mask that the GPU does not honour is a scheduler error. It is reported but not corrected, since
// any other mask would use another container's CUs or lose some of this container's.
void ApplyMask(Gpu& gpu, size_t gpu_index, const CuMask& requested_mask) {
  if (requested_mask.empty()) return;
  const CuMask mask = requested_mask & CuMask::FirstN(gpu.cu_count);
  const support::FixedString subject("the CU mask of GPU ", gpu_index);
  if (mask.empty()) {
    PrintError({subject.c_str(), " selects no existing CU; GPU memory will be refused"});
    gpu.device_limit = {.is_limited = true, .limit = gpu.device_limit.limit};
  } else if (gpu.has_cu_pairs && settings::SplitsCuPair(mask)) {
    PrintError({subject.c_str(), " splits a pair of CUs, so the driver ignores it"});
  } else {
    if (settings::HasEmptyXcd(mask, gpu.xcd_count)) {
      PrintError({subject.c_str(), " has no CU on some XCDs, which run unmasked"});
    }
    gpu.cu_mask = mask;
  }
}

// Settings that use the node's GPU indices instead of the container's would be silently ignored.
void ReportOutOfRangeGpuIndices() {
  const auto has_limit = [](size_t index) {
    return container_settings.FindMemoryLimit(index) != nullptr;
  };
  const auto has_mask = [](size_t index) {
    return !GetHsaMask(container_settings.FindNonEmpty(settings::kHsaMaskVariable), index).empty();
  };
  const auto report = [](std::string_view name, auto is_set) {
    const size_t count = topology.gpus().size();
    size_t unset_index = 0;
    while (unset_index < count && is_set(unset_index)) ++unset_index;
    for (size_t out_of_range_index = count;
         unset_index < count && out_of_range_index < support::kMaxGpus; ++out_of_range_index) {
      if (!is_set(out_of_range_index)) continue;
      PrintError(
          {name, support::FixedString(" is set for GPU ", out_of_range_index).c_str(),
           support::FixedString(", which is not in the container, but not for GPU ", unset_index)
               .c_str()});
      return;
    }
  };
  report(settings::kMemoryLimitVariable, has_limit);
  report(settings::kHsaMaskVariable, has_mask);
}

void ApplySettings() {
  ReportOutOfRangeGpuIndices();
  visible_gpus = settings::SelectProcessGpus(
      GetProcessVariable(settings::kVisibleGpusVariable),
      container_settings.Find(settings::kVisibleGpusVariable), topology.uuids());
  for (size_t gpu_index = 0; Gpu & gpu : topology.gpus()) {
    gpu.device_limit = quota.GetDeviceLimit(gpu_index, gpu.pci_address);
    // If this fails, so will the first charge, with a message.
    if (gpu.device_limit.account) static_cast<void>(quota.ledger().AcquireSlot());
    ApplyMask(gpu, gpu_index, GetContainerMask(gpu, gpu_index));
    ++gpu_index;
  }
  if (container_settings.has_cu_mask() || ShouldForwardProcessMask()) return;
  for (size_t number = 0; const size_t gpu_index : visible_gpus.indices()) {
    ApplyMask(topology.gpus()[gpu_index], gpu_index,
              GetHsaMask(GetProcessVariable(settings::kHsaMaskVariable), number++));
  }
}

// HIP ignores CUDA_VISIBLE_DEVICES if HIP_VISIBLE_DEVICES is set, which the device plugin does. If
// that still selects every GPU, HIP gets the GPUs of CUDA_VISIBLE_DEVICES to select from.
settings::GpuSelection SelectGpusForHip() {
  const char* hip_list = GetProcessVariable("HIP_VISIBLE_DEVICES");
  const char* cuda_list = GetProcessVariable("CUDA_VISIBLE_DEVICES");
  if (hip_list == nullptr || cuda_list == nullptr ||
      !settings::IsIdentityList(hip_list, topology.gpus().size())) {
    return visible_gpus;
  }
  return settings::SelectHipGpus(cuda_list, visible_gpus, topology.uuids());
}

namespace hook {

// The runtime reads its variables and creates its handles only in the first hsa_init.
Status hsa_init() {
  const Status status = original_hsa.hsa_init();
  if (status != Status::kSuccess) return status;

  const support::Lock lock(init_state->mutex);
  if (init_state->reference_count == 0) {
    if (!topology.Discover(original_hsa)) {
      PrintError({"cannot map memory pools to GPUs, so limits cannot be enforced; hsa_init fails"});
      original_hsa.hsa_shut_down();
      return Status::kError;
    }
    ApplySettings();
    has_visible_gpus = true;
  }
  ++init_state->reference_count;
  return status;
}

Status hsa_shut_down() {
  {
    const support::Lock lock(init_state->mutex);
    if (init_state->reference_count > 0 && --init_state->reference_count == 0)
      has_visible_gpus = false;
  }
  return original_hsa.hsa_shut_down();
}

Status hsa_iterate_agents(hsa::Visitor<hsa::Agent> visit, void* data) {
  if (visit == nullptr || !has_visible_gpus) return original_hsa.hsa_iterate_agents(visit, data);
  struct IterationState {
    hsa::Visitor<hsa::Agent> visit;
    void* data;
    settings::GpuSelection gpus;
    size_t visited_gpu_count;
  } initial_state{
      visit, data,
      hip_libraries.Contains(__builtin_return_address(0)) ? SelectGpusForHip() : visible_gpus, 0};
  const hsa::Visitor<hsa::Agent> visit_substitute = [](hsa::Agent agent, void* context) {
    IterationState& state = *static_cast<IterationState*>(context);
    if (topology.FindGpu(agent) == nullptr) return state.visit(agent, state.data);
    if (state.visited_gpu_count == state.gpus.indices().size()) return Status::kSuccess;
    return state.visit(topology.gpus()[state.gpus.indices()[state.visited_gpu_count++]].agent,
                       state.data);
  };
  return original_hsa.hsa_iterate_agents(visit_substitute, &initial_state);
}

}  // namespace hook

}  // namespace

void ResolveLibcFunctions(const SymbolTable& libc) { libc.Find("getenv", program_getenv); }

bool HasAgentHooks(const SymbolTable& library) { return library.HasRedirectedImport("getenv"); }

bool HookAgents(const SymbolTable& library) {
  has_visible_gpus = false;
  init_state = support::MapProcessLocal<InitState>();
#define QUOTARIG_FIND_HSA(name) library.Find(#name, original_hsa.name);
  QUOTARIG_RUNTIME_FUNCTIONS(QUOTARIG_FIND_HSA)
#undef QUOTARIG_FIND_HSA
  bool hooked = init_state != nullptr &&
                library.RedirectImport("getenv", reinterpret_cast<void*>(GetenvForRuntime));
  QUOTARIG_AGENT_HOOKS(QUOTARIG_REDIRECT_HSA)
  return hooked;
}

}  // namespace quotarig::hooks
