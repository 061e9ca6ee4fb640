#include <sys/mman.h>

#include "harness/support/os/file.h"
#include "harness/workload/program/hip_steps.h"

namespace quotarig::workload {
namespace {

// Reserved but never written here, so that a huge copy commits no memory.
class HostBuffer {
 public:
  explicit HostBuffer(Bytes size) : size_(size.count()) {
    if (size_ == 0) return;
    data_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data_ == MAP_FAILED) os::ThrowErrno("reserve host memory for the copy");
  }
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;
  ~HostBuffer() {
    if (size_ != 0) munmap(data_, size_);
  }

  void* data() const { return data_; }

 private:
  size_t size_;
  void* data_ = nullptr;
};

}  // namespace

// Uses the thread's stream: the null stream would serialize the copies of parallel branches.
void CopyBlock(const scenario::Copy& copy, std::optional<int> gpu, HipThread& thread,
               const BlockTable& blocks) {
  const Block block = blocks.Get(copy.block);
  const HipApi& api = thread.resource_cache().GetApi();
  hip::Stream stream =
      thread.resource_cache().GetStream(thread.ActivateDevice(gpu), thread.thread_slot());
  // A block whose allocation failed may exceed the address space, and HIP rejects its copy anyway.
  const HostBuffer host(block.pointer == nullptr ? Bytes() : block.size);
  const size_t size = block.size.count();
  if (copy.to == scenario::Copy::Destination::kDevice) {
    api.hipMemcpyAsync(block.pointer, host.data(), size, hip::CopyKind::kHostToDevice, stream);
  } else {
    api.hipMemcpyAsync(host.data(), block.pointer, size, hip::CopyKind::kDeviceToHost, stream);
  }
  api.hipStreamSynchronize(stream);
}

}  // namespace quotarig::workload
