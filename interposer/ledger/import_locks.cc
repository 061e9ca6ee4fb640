#include "interposer/ledger/import_locks.h"

#include <fcntl.h>

#include "interposer/support/file.h"

namespace quotarig::ledger {
namespace {

struct flock MakeByteLock(uint64_t key, short type) {
  return {
      .l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(key >> 2), .l_len = 1};
}

}  // namespace

void ImportLocks::SetPath(const char* path) {
  if (path == nullptr || mutex_ != nullptr) return;
  path_ = path;
  mutex_ = support::MapProcessLocal<support::Mutex>();
}

void ImportLocks::Lock(uint64_t key) {
  if (mutex_ == nullptr) return;
  const support::Lock guard(*mutex_);
  if (uint32_t* count = lock_counts_.Find(key)) {
    ++*count;
    return;
  }
  lock_counts_.Insert(key, 1);
  struct flock lock = MakeByteLock(key, F_RDLCK);
  fcntl(GetDescriptor(), F_SETLK, &lock);
}

void ImportLocks::Unlock(uint64_t key) {
  if (mutex_ == nullptr) return;
  const support::Lock guard(*mutex_);
  uint32_t* count = lock_counts_.Find(key);
  if (count == nullptr || --*count != 0) return;
  lock_counts_.Remove(key);
  struct flock lock = MakeByteLock(key, F_UNLCK);
  fcntl(GetDescriptor(), F_SETLK, &lock);
}

bool ImportLocks::IsLocked(uint64_t key) {
  if (mutex_ == nullptr) return false;
  const support::Lock guard(*mutex_);
  struct flock lock = MakeByteLock(key, F_WRLCK);
  return fcntl(GetDescriptor(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int ImportLocks::GetDescriptor() {
  struct stat status = {};
  if (support::StatFile(descriptor_, status) && status.st_dev == device_ &&
      status.st_ino == inode_) {
    return descriptor_;
  }
  descriptor_ = support::MoveAboveStandardStreams(open(path_, O_RDONLY | O_CLOEXEC));
  if (!support::StatFile(descriptor_, status)) return -1;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  return descriptor_;
}

}  // namespace quotarig::ledger
