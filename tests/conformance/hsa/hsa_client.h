// Common operations of an HSA client. The including file must define HSA_OK.
#pragma once

#include <hsa/hsa_ext_amd.h>

#include <bit>
#include <vector>

#include "abi/code_object.h"

constexpr uint64_t kMillisecond = 1'000'000;  // in ticks

template <typename T>
hsa_status_t AppendToList(T item, void* list) {
  static_cast<std::vector<T>*>(list)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

template <typename T>
T GetAgentInfo(hsa_agent_t agent, int attribute) {
  T value{};
  HSA_OK(hsa_agent_get_info(agent, std::bit_cast<hsa_agent_info_t>(attribute), &value));
  return value;
}

inline std::vector<hsa_agent_t> ListAgents(hsa_device_type_t type) {
  std::vector<hsa_agent_t> agents;
  HSA_OK(hsa_iterate_agents(AppendToList, &agents));
  std::erase_if(agents, [&](hsa_agent_t agent) {
    return GetAgentInfo<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE) != type;
  });
  return agents;
}

inline hsa_amd_memory_pool_t GetFirstPool(hsa_agent_t agent) {
  std::vector<hsa_amd_memory_pool_t> pools;
  HSA_OK(hsa_amd_agent_iterate_memory_pools(agent, AppendToList, &pools));
  return pools.at(0);
}

constexpr int kMemoryAvail = 0xA015;  // not in ROCm 5.2's headers
inline uint64_t GetAvailableMemory(hsa_agent_t agent) {
  return GetAgentInfo<uint64_t>(agent, kMemoryAvail);
}

inline hsa_signal_t CreateSignal(int64_t value = 1) {
  hsa_signal_t signal{};
  HSA_OK(hsa_signal_create(value, 0, nullptr, &signal));
  return signal;
}

// Returns false if `signal` does not reach 0 within 10 ms.
inline bool WaitForZero(hsa_signal_t signal) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, 10 * kMillisecond,
                                   HSA_WAIT_STATE_BLOCKED) == 0;
}

template <typename Packet>
void SubmitPacket(hsa_queue_t* queue, const Packet& packet) {
  const uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) continue;
  static_cast<Packet*>(queue->base_address)[index % queue->size] = packet;
  hsa_signal_store_screlease(queue->doorbell_signal, static_cast<int64_t>(index));
}

// Loads a kernel named "work" and returns a packet that dispatches it.
inline hsa_kernel_dispatch_packet_t LoadKernel(hsa_agent_t gpu) {
  const std::string image = quotarig::abi::WriteCodeObject("", {{"work"}});
  hsa_code_object_reader_t reader{};
  hsa_executable_t executable{};
  hsa_executable_symbol_t symbol{};
  HSA_OK(hsa_code_object_reader_create_from_memory(image.data(), image.size(), &reader));
  HSA_OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                   nullptr, &executable));
  HSA_OK(hsa_executable_load_agent_code_object(executable, gpu, reader, nullptr, nullptr));
  HSA_OK(hsa_executable_freeze(executable, nullptr));
  HSA_OK(hsa_executable_get_symbol_by_name(executable, "work.kd", &gpu, &symbol));
  hsa_kernel_dispatch_packet_t packet{.header = HSA_PACKET_TYPE_KERNEL_DISPATCH,
                                      .setup = 1,
                                      .workgroup_size_x = 256,
                                      .grid_size_x = 1 << 20};
  HSA_OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                        &packet.kernel_object));
  return packet;
}
