#pragma once

#include <cstddef>
#include <cstdint>

#include "abi/hsa.h"

namespace quotarig::hooks {

// Version 1 of hsa_amd_queue_create_desc_t. HIP creates all its queues with it if HSA supports it.
struct QueueDescriptor {
  uint16_t version;
  uint16_t flags;
  uint8_t engine;  // 0 for compute, whose fields follow `queue`
  uint8_t unused_header[7];
  hsa::QueuePriority priority;
  void* callback[2];
  hsa::Queue* queue;
  const uint32_t* mask_words;
  uint32_t type_and_scratch[2];
  uint32_t mask_bits;
  uint8_t unused_tail[36];
};
static_assert(sizeof(QueueDescriptor) == 96 && offsetof(QueueDescriptor, mask_bits) == 56);

}  // namespace quotarig::hooks
