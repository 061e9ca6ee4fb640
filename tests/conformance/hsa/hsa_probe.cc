// Prints the results of HSA calls, for the end-to-end tests to check.
//
//   hsa_probe masks [WORD]   Each GPU's node, CU count and a new queue's mask, after setting the
//                            mask to hexadecimal WORD. Also runs a kernel on the first GPU.
//   hsa_probe links          The link from each agent to the last GPU.
//   hsa_probe fault [ARG]    Keeps the first GPU busy for a second, then uses both GPUs. With any
//                            ARG, registers a system event handler first.
//   hsa_probe fork           After a second, the status of a child's allocation on each GPU.
//   hsa_probe calls          The statuses of three allocations and frees.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#define HSA_OK(call) ((call) == HSA_STATUS_SUCCESS ? void() : (std::puts(#call), std::exit(1)))
#include "hsa_client.h"

namespace {

hsa_status_t CreateQueue(hsa_agent_t gpu, hsa_queue_t** queue) {
  return hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, queue);
}

void RunKernel(hsa_agent_t gpu, hsa_queue_t* queue) {
  hsa_kernel_dispatch_packet_t packet = LoadKernel(gpu);
  packet.completion_signal = CreateSignal();
  SubmitPacket(queue, packet);
  hsa_signal_wait_scacquire(packet.completion_signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                            HSA_WAIT_STATE_BLOCKED);
}

// Prints the mask as a list of ranges.
void PrintMask(const hsa_queue_t* queue) {
  uint32_t words[16] = {};
  HSA_OK(hsa_amd_queue_cu_get_mask(queue, 480, words));
  const auto has_cu = [&](int cu) { return cu >= 0 && (words[cu / 32] >> cu % 32 & 1) != 0; };
  for (int cu = 0; cu < 480; ++cu) {
    if (has_cu(cu) && !has_cu(cu - 1)) std::printf(" %d", cu);
    if (has_cu(cu) && !has_cu(cu + 1)) std::printf("-%d", cu);
  }
}

void ProbeMasks(const std::vector<hsa_agent_t>& gpus, const char* word) {
  for (const hsa_agent_t gpu : gpus) {
    hsa_queue_t* queue = nullptr;
    HSA_OK(CreateQueue(gpu, &queue));
    std::printf("node %u cus %u", GetAgentInfo<uint32_t>(gpu, HSA_AGENT_INFO_NODE),
                GetAgentInfo<uint32_t>(gpu, HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT));
    if (word != nullptr) {
      const auto mask = static_cast<uint32_t>(std::strtoul(word, nullptr, 16));
      std::printf(" status %d", hsa_amd_queue_cu_set_mask(queue, 32, &mask));
    }
    std::printf(" mask");
    PrintMask(queue);
    std::puts("");
    if (gpu.handle == gpus[0].handle) RunKernel(gpu, queue);
  }
}

void ProbeLinks(hsa_agent_t to) {
  std::vector<hsa_agent_t> agents;
  HSA_OK(hsa_iterate_agents(AppendToList, &agents));
  agents.pop_back();
  for (const hsa_agent_t from : agents) {
    hsa_amd_memory_pool_link_info_t link{};
    HSA_OK(hsa_amd_agent_memory_pool_get_info(from, GetFirstPool(to),
                                              HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, &link));
    std::printf("%s%u\n", link.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI ? "xgmi" : "pcie",
                link.numa_distance);
  }
}

// ROCm 5.2's headers declare only the memory fault, but a hardware exception's `agent` has the same
// offset.
hsa_status_t HandleSystemEvent(const hsa_amd_event_t* event, void* gpu) {
  const hsa_amd_gpu_memory_fault_info_t& fault = event->memory_fault;
  const bool is_ecc = event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT &&
                      (fault.fault_reason_mask & HSA_AMD_MEMORY_FAULT_DRAMECC) != 0;
  std::printf("event %d ecc %d first %d\n", event->event_type, is_ecc,
              fault.agent.handle == static_cast<hsa_agent_t*>(gpu)->handle);
  return HSA_STATUS_SUCCESS;
}

void ProbeFault(std::vector<hsa_agent_t>& gpus, bool register_handler) {
  if (register_handler)
    HSA_OK(hsa_amd_register_system_event_handler(HandleSystemEvent, gpus.data()));
  hsa_queue_t* queue = nullptr;
  void* blocks[2] = {};
  for (int i : {0, 1})
    HSA_OK(hsa_amd_memory_pool_allocate(GetFirstPool(gpus[i]), 4, 0, &blocks[i]));
  HSA_OK(CreateQueue(gpus[0], &queue));
  RunKernel(gpus[0], queue);
  usleep(1000);
  for (int i : {0, 1}) {
    void* block = nullptr;
    hsa_queue_t* new_queue = nullptr;
    const hsa_status_t allocated =
        hsa_amd_memory_pool_allocate(GetFirstPool(gpus[i]), 4, 0, &block);
    const hsa_status_t created = CreateQueue(gpus[i], &new_queue);
    const hsa_status_t filled = hsa_amd_memory_fill(blocks[i], 1, 1);
    std::printf("%#x %#x %#x %#x\n", allocated, created, filled,
                hsa_amd_memory_pool_free(blocks[i]));
  }
  HSA_OK(hsa_queue_destroy(queue));
}

void ProbeFork(const std::vector<hsa_agent_t>& gpus) {
  sleep(1);
  if (fork() != 0) return static_cast<void>(wait(nullptr));
  for (const hsa_agent_t gpu : gpus) {
    void* block = nullptr;
    std::printf("%#x\n", hsa_amd_memory_pool_allocate(GetFirstPool(gpu), 4096, 0, &block));
  }
}

void ProbeCalls(hsa_agent_t gpu) {
  for (int i = 0; i < 3; ++i) {
    void* block = nullptr;
    const hsa_status_t allocated = hsa_amd_memory_pool_allocate(GetFirstPool(gpu), 4096, 0, &block);
    std::printf("%#x %#x\n", allocated, hsa_amd_memory_pool_free(block));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (const hsa_status_t status = hsa_init(); status != HSA_STATUS_SUCCESS) {
    std::printf("hsa_init %#x\n", status);
    return 0;
  }
  std::vector<hsa_agent_t> gpus = ListAgents(HSA_DEVICE_TYPE_GPU);
  if (mode == "masks") ProbeMasks(gpus, argv[2]);
  if (mode == "links") ProbeLinks(gpus.back());
  if (mode == "fault") ProbeFault(gpus, argc > 2);
  if (mode == "fork") ProbeFork(gpus);
  if (mode == "calls") ProbeCalls(gpus[0]);
  HSA_OK(hsa_shut_down());
}
