#pragma once

#include "../conformance.h"

#define HSA_OK(call) EXPECT_EQ(call, HSA_STATUS_SUCCESS)
#include "hsa_client.h"

// Initializes the runtime and creates a queue on the first GPU for each test.
class Hsa : public testing::Test {
 protected:
  void SetUp() override {
    HSA_OK(hsa_init());
    cpu_ = ListAgents(HSA_DEVICE_TYPE_CPU).at(0);
    gpu_ = ListAgents(HSA_DEVICE_TYPE_GPU).at(0);
    const auto on_error = [](hsa_status_t status, hsa_queue_t*, void* error) {
      *static_cast<hsa_status_t*>(error) = status;
    };
    HSA_OK(hsa_queue_create(gpu_, 64, HSA_QUEUE_TYPE_MULTI, on_error, &error_, 0, 0, &queue_));
  }
  void TearDown() override {
    HSA_OK(hsa_queue_destroy(queue_));
    HSA_OK(hsa_shut_down());
  }

  template <typename Packet>
  void Submit(const Packet& packet) {
    SubmitPacket(queue_, packet);
  }

  hsa_agent_t cpu_{};
  hsa_agent_t gpu_{};
  hsa_queue_t* queue_ = nullptr;
  hsa_status_t error_ = HSA_STATUS_SUCCESS;
};
