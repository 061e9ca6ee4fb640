#pragma once

#include <memory>
#include <string_view>

#include "harness/backend/cpu/device/shared_device_state.h"

namespace quotarig::cpu {

// One process's slot in the SharedDeviceState. Thread-safe.
class DeviceSlot {
 public:
  // Returns nullptr if the device file cannot be mapped or all slots are in use.
  static std::unique_ptr<DeviceSlot> Acquire();
  DeviceSlot(int fd, SharedDeviceState* state) : fd_(fd), state_(state) {}
  DeviceSlot(const DeviceSlot&) = delete;
  DeviceSlot& operator=(const DeviceSlot&) = delete;
  // In a forked child, this does not release the parent's slot.
  ~DeviceSlot();

  const SharedDeviceState& state() const { return *state_; }

  bool Allocate(Bytes size);
  void Free(Bytes size) { state_->allocated_bytes[index_] -= size.count(); }
  Bytes GetFreeMemory() const;

  void AppendMessage(MessageKind kind, std::string_view text) const;

 private:
  Bytes GetTotalAllocated() const;

  const int fd_;
  SharedDeviceState* const state_;
  uint32_t index_ = 0;
};

}  // namespace quotarig::cpu
