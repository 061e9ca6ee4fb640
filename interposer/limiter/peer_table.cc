#include "interposer/limiter/peer_table.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "interposer/limiter/shared_file.h"
#include "interposer/support/file.h"

namespace quotarig::limiter {
namespace {

// The lock ends with the process, whatever its PID namespace.
bool TryLockSlot(int file, size_t slot_index) {
  struct flock lock = {.l_type = F_WRLCK,
                       .l_whence = SEEK_SET,
                       .l_start = static_cast<off_t>(slot_index),
                       .l_len = 1};
  return fcntl(file, F_OFD_SETLK, &lock) == 0;
}

// Programs close and reuse low descriptors, but rarely use those just below the default
// RLIMIT_NOFILE.
int MoveToHighDescriptor(int file) {
  constexpr int kFirstHighDescriptor = 1008;
  const int moved = fcntl(file, F_DUPFD_CLOEXEC, kFirstHighDescriptor);
  if (moved < 0) return file;
  close(file);
  return moved;
}

}  // namespace

bool PeerTable::Open(std::string_view path, std::string_view suffix) {
  errno = ENAMETOOLONG;
  if (path.size() + suffix.size() >= sizeof(path_)) return false;
  *std::ranges::copy(suffix, std::ranges::copy(path, path_).out).out = '\0';
  return Reopen();
}

bool PeerTable::Reopen() {
  const int file = OpenSharedFile(path_, sizeof(Contents));
  if (file < 0) return false;
  slot_index_ = 0;
  while (slot_index_ < policy::kSeats && !TryLockSlot(file, slot_index_)) ++slot_index_;
  struct stat status = {};
  if (slot_index_ == policy::kSeats || !support::StatFile(file, status)) {
    close(file);
    return false;
  }
  descriptor_ = MoveToHighDescriptor(file);
  device_ = status.st_dev;
  inode_ = status.st_ino;
  const int fixed_flag = sequence_futex_ != nullptr ? MAP_FIXED : 0;
  void* page = mmap(sequence_futex_, sizeof(*sequence_futex_), PROT_READ, MAP_SHARED | fixed_flag,
                    descriptor_, 0);
  if (page != MAP_FAILED) sequence_futex_ = static_cast<uint32_t*>(page);
  return true;
}

// The program may have closed the descriptor and been given its number for a file of its own.
bool PeerTable::IsOpen() const {
  struct stat status = {};
  if (!support::StatFile(descriptor_, status) || status.st_dev != device_ ||
      status.st_ino != inode_) {
    return false;
  }
  if (status.st_nlink == 0) close(descriptor_);
  return status.st_nlink > 0;
}

policy::Neighbours PeerTable::ReadPeers(uint64_t container_id, Instant since, Instant now) {
  if (descriptor_ >= 0 && !IsOpen()) descriptor_ = -1;
  if (descriptor_ < 0 && now >= next_reopen_time_) {
    next_reopen_time_ = now + std::chrono::seconds(1);
    Reopen();
  }
  if (descriptor_ < 0) return {};
  const ssize_t count = std::max<ssize_t>(pread(descriptor_, &contents_, sizeof(contents_), 0), 0);
  std::memset(reinterpret_cast<char*>(&contents_) + count, 0, sizeof(contents_) - count);
  observed_sequence_ = contents_.sequence;
  return policy::Survey(contents_.slots, slot_index_, container_id, since, now);
}

void PeerTable::Publish(const policy::Seat& peer_slot) {
  if (descriptor_ < 0 || contents_.slots[slot_index_] == peer_slot) return;
  const auto offset =
      static_cast<off_t>(offsetof(Contents, slots) + slot_index_ * sizeof(peer_slot));
  if (pwrite(descriptor_, &peer_slot, sizeof(peer_slot), offset) > 0)
    contents_.slots[slot_index_] = peer_slot;
}

void PeerTable::WakePeers(Instant now) {
  const auto sequence_futex =
      static_cast<uint32_t>(now.time_since_epoch().count() * policy::kSeats + slot_index_);
  if (descriptor_ < 0 || pwrite(descriptor_, &sequence_futex, sizeof(sequence_futex), 0) < 0)
    return;
  observed_sequence_ = sequence_futex;
  syscall(SYS_futex, sequence_futex_, FUTEX_WAKE, INT_MAX);
}

}  // namespace quotarig::limiter
