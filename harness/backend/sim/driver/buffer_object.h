#pragma once

#include <cstdint>
#include <memory>

#include "harness/backend/sim/driver/driver.h"
#include "harness/backend/sim/driver/gpu_device.h"

namespace quotarig::driver {

// A VRAM buffer object. It is charged to the allocating process until the last reference is
// released.
class BufferObject : public std::enable_shared_from_this<BufferObject> {
 public:
  // Returns nullptr if `gpu_device` has less than `size` free.
  static std::shared_ptr<BufferObject> Allocate(Driver& driver, GpuDevice& gpu_device,
                                                run_log::ProcessId owner, int container,
                                                Bytes size) {
    if (!gpu_device.gpu().Allocate(size)) return nullptr;
    driver.usage.RecordAllocation(driver.engine.now(), owner, gpu_device.id(), size);
    return std::shared_ptr<BufferObject>(
        new BufferObject(driver, gpu_device, owner, container, size));
  }
  BufferObject(const BufferObject&) = delete;
  BufferObject& operator=(const BufferObject&) = delete;
  ~BufferObject() {
    driver_.exported_buffers.erase(export_handle_);
    gpu_device_.gpu().Free(size_);
    driver_.usage.RecordFree(driver_.engine.now(), owner_, gpu_device_.id(), size_);
  }

  const GpuDevice& gpu_device() const { return gpu_device_; }
  Bytes size() const { return size_; }

  // Call when a process acquires or releases the buffer. It counts against the limit of its owner's
  // container while any process of that container references it.
  void AddHolder(int container, run_log::ProcessId process) {
    if (container != container_ || local_holder_count_++ > 0) return;
    driver_.usage.ChargeContainer(container_, process, gpu_device_.id(), size_);
  }
  void RemoveHolder(int container) {
    if (container != container_ || --local_holder_count_ > 0) return;
    driver_.usage.UnchargeContainer(container_, gpu_device_.id(), size_);
  }

  // Returns the buffer's key in Driver::exported_buffers, assigning one on the first call.
  uint64_t Export() {
    if (export_handle_ == 0)
      driver_.exported_buffers[export_handle_ = ++driver_.last_export_handle] = weak_from_this();
    return export_handle_;
  }

 private:
  BufferObject(Driver& driver, GpuDevice& gpu_device, run_log::ProcessId owner, int container,
               Bytes size)
      : driver_(driver),
        gpu_device_(gpu_device),
        owner_(owner),
        container_(container),
        size_(size) {}

  Driver& driver_;
  GpuDevice& gpu_device_;
  const run_log::ProcessId owner_;
  const int container_;  // the owner's
  const Bytes size_;
  int local_holder_count_ = 0;  // in that container
  uint64_t export_handle_ = 0;
};

}  // namespace quotarig::driver
