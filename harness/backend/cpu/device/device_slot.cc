#include "harness/backend/cpu/device/device_slot.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

namespace quotarig::cpu {
namespace {

int CreatePrivateDeviceFile() {
  const SharedDeviceState state{.node = {.numa_node_count = 1},
                                .gpu = {.product = "HIP-CPU",
                                        .gfx = "gfx942",
                                        .isa = "amdgcn-amd-amdhsa--gfx942",
                                        .partition_count = 1,
                                        .cu_count = 1,
                                        .cus_per_wgp = 1,
                                        .xcd_count = 1,
                                        .shader_engine_count = 1,
                                        .arrays_per_engine = 1,
                                        .simds_per_cu = 4,
                                        .waves_per_cu = 32,
                                        .wave_size = 64,
                                        .vram = GiB(1)}};
  const int fd = memfd_create("card", MFD_CLOEXEC);
  if (write(fd, &state, sizeof state) == sizeof state) return fd;
  close(fd);
  return -1;
}

struct flock MakeSlotLock(uint32_t index) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = index, .l_len = 1};
}

}  // namespace

std::unique_ptr<DeviceSlot> DeviceSlot::Acquire() {
  const char* path = std::getenv(kDeviceFileVariable);
  const int fd =
      path == nullptr ? CreatePrivateDeviceFile() : open(path, O_RDWR | O_APPEND | O_CLOEXEC);
  void* memory = MAP_FAILED;
  if (struct stat status{};
      fstat(fd, &status) == 0 && status.st_size >= off_t{sizeof(SharedDeviceState)}) {
    memory = mmap(nullptr, sizeof(SharedDeviceState), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  }
  if (memory == MAP_FAILED) {
    close(fd);
    return nullptr;
  }
  auto slot = std::make_unique<DeviceSlot>(fd, static_cast<SharedDeviceState*>(memory));
  for (; slot->index_ < kMaxProcesses; ++slot->index_) {
    if (struct flock lock = MakeSlotLock(slot->index_); fcntl(fd, F_SETLK, &lock) == 0) {
      slot->state_->allocated_bytes[slot->index_] = 0;
      return slot;
    }
  }
  return nullptr;
}

DeviceSlot::~DeviceSlot() {
  munmap(state_, sizeof(SharedDeviceState));
  close(fd_);
}

// Charges before checking, so that two racing processes cannot both get the last bytes.
bool DeviceSlot::Allocate(Bytes size) {
  state_->allocated_bytes[index_] += size.count();
  if (GetTotalAllocated() <= state_->gpu.vram) return true;
  Free(size);
  return false;
}

Bytes DeviceSlot::GetFreeMemory() const {
  return state_->gpu.vram - std::min(GetTotalAllocated(), state_->gpu.vram);
}

Bytes DeviceSlot::GetTotalAllocated() const {
  Bytes total;
  for (uint32_t index = 0; index < kMaxProcesses; ++index) {
    const Bytes allocated(state_->allocated_bytes[index]);
    if (allocated == Bytes()) continue;
    struct flock lock = MakeSlotLock(index);
    if (index == index_ || fcntl(fd_, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK)
      total += allocated;
  }
  return total;
}

void DeviceSlot::AppendMessage(MessageKind kind, std::string_view text) const {
  std::string line = static_cast<char>(kind) + std::string(text);
  std::ranges::replace(line, '\n', ' ');
  line += '\n';
  [[maybe_unused]] const ssize_t written = write(fd_, line.data(), line.size());
}

}  // namespace quotarig::cpu
