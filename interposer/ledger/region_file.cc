#include "interposer/ledger/region_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "interposer/ledger/truncation_guard.h"
#include "interposer/support/buffer.h"
#include "interposer/support/file.h"
#include "interposer/support/text.h"

namespace quotarig::ledger {
namespace {

using support::kOpenFlags;
using support::MoveAboveStandardStreams;
using support::StatFile;

constexpr LedgerError kIncompatibleFileError{"is damaged, or is not a ledger of this version"};
constexpr off_t kMappingUnit = 4096;
constexpr off_t kInodesPerName = off_t{1} << 32;

// Allocates the first `size` bytes. Otherwise a full disk would cause SIGBUS on a later access.
bool AllocateDiskSpace(int descriptor, off_t size) {
  while (fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, size) != 0) {
    if (errno != EINTR) return errno != ENOSPC && errno != EDQUOT;
  }
  return true;
}

// Idempotent, so several processes may call it concurrently or after the file is in use.
bool ResizeToRegion(int descriptor) {
  return ftruncate(descriptor, sizeof(Region)) == 0 &&
         AllocateDiskSpace(descriptor, offsetof(Region, shared));
}

bool TryLock(int descriptor, int command, off_t byte, short type = F_WRLCK) {
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return fcntl(descriptor, command, &lock) == 0;
}

// Returns the type of a lock on `count` bytes from `first`, F_UNLCK if there is none, or -1.
int GetLockType(int descriptor, off_t first, off_t count = 1) {
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = count};
  return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 ? lock.l_type : -1;
}

// Keeps the open file description alive for as long as this address space, and no other.
bool CreateAnchorMapping(int descriptor, off_t offset) {
  void* page = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, descriptor, offset);
  if (page == MAP_FAILED) return false;
  if (madvise(page, 1, MADV_DONTFORK) == 0) return true;
  munmap(page, 1);
  return false;
}

// Anchor offsets are unique, so another process that has reused `pid` does not match.
bool HasAnchorMapping(uint32_t pid, uint64_t offset) {
  using support::FixedString;
  support::Buffer maps;
  maps.ReadFile(FixedString("/proc/", pid, "/maps").c_str());
  const FixedString line(" ---s ", FixedString::Hex{offset, 8}, " ");
  return maps.text().find(line.c_str()) != std::string_view::npos;
}

}  // namespace

LedgerError RegionFile::Open(const char* path) {
  const size_t length = std::strlen(path);
  const bool fits = length + sizeof(kFallbackSuffix) <= sizeof(path_);
  std::memcpy(path_, path, fits ? length + 1 : 80);
  if (!fits) return {"cannot be opened", ENAMETOOLONG};

  uint32_t hash = 0x811c9dc5;  // FNV-1a of the path's last component
  for (const char* character = path + (std::string_view(path).rfind('/') + 1); *character != 0;
       ++character) {
    hash = (hash ^ *character) * 0x01000193;
  }
  directory_lock_offset_ = (hash >> 2) * kInodesPerName;

  const LedgerError error = OpenPath();
  if (error.message != kIncompatibleFileError.message) return error;
  std::memcpy(path_ + length, kFallbackSuffix, sizeof(kFallbackSuffix));
  return OpenPath();
}

LedgerError RegionFile::OpenPath() {
  descriptor_ = support::OpenOrCreate(path_);
  if (descriptor_ < 0) return {"cannot be opened", errno};
  const LedgerError error = Map(descriptor_);
  if (error) close(descriptor_);
  return error;
}

LedgerError RegionFile::Map(int descriptor) {
  // Initialization sets the size, then the version, then takes locks. Checking in the reverse order
  // never mistakes a file that is being initialized for a corrupted one.
  const bool in_use = GetLockType(descriptor, 0, kSlotCount) == F_WRLCK;
  uint64_t version = 0;
  const int read_error = pread(descriptor, &version, sizeof(version), 0) < 0 ? errno : 0;
  struct stat status = {};
  if (!StatFile(descriptor, status)) return {"cannot be queried with fstat", errno};
  if (!S_ISREG(status.st_mode)) return {"is not a regular file"};
  if (read_error != 0) return {"cannot be read", read_error};
  device_ = status.st_dev;
  inode_ = status.st_ino;

  if (version != kRegionVersion || status.st_size != sizeof(Region)) {
    if (in_use) return {"is damaged or of another version, and running processes still use it"};
    if (version != 0 || (status.st_size != 0 && status.st_size != sizeof(Region))) {
      return kIncompatibleFileError;
    }
    if (!ResizeToRegion(descriptor)) return {"cannot be resized", errno};
  }
  if (IsUnlinkedFileInUse()) return {"was removed, and running processes still use it"};

  void* memory = mmap(nullptr, sizeof(Region), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) return {"cannot be mapped", errno};
  GuardAgainstTruncation(memory, sizeof(Region));
  region_ = static_cast<Region*>(memory);
  // If another version has written its number first, Ledger::CheckIntegrity reports it.
  version = 0;
  region_->version.compare_exchange_strong(version, kRegionVersion);
  return {};
}

bool RegionFile::TryLockSlot(uint32_t slot) {
  const int lock_descriptor = Reopen();
  if (lock_descriptor < 0) return false;
  // The slot's own byte cannot show whether the lock survives close(), since another process may
  // lock it immediately. So a probe byte that is unique to this call is locked as well.
  const off_t probe_byte = kSlotCount + off_t{region_->next_probe_index++};
  const bool is_locked = TryLock(lock_descriptor, F_OFD_SETLK, slot) &&
                         TryLock(lock_descriptor, F_OFD_SETLK, probe_byte) &&
                         CreateAnchorMapping(lock_descriptor, probe_byte * kMappingUnit);
  close(lock_descriptor);
  if (!is_locked) return false;
  const bool is_anchored = GetLockType(GetDescriptor(), probe_byte) == F_WRLCK;
  if (!is_anchored && !TryLock(GetDescriptor(), F_SETLK, slot)) return false;
  region_->slots[slot].pid = getpid();
  region_->slots[slot].anchor_offset = is_anchored ? 0 : probe_byte * kMappingUnit;
  LockDirectoryByte();
  return true;
}

bool RegionFile::IsSlotFree(uint32_t slot) {
  if (GetLockType(GetDescriptor(), slot) != F_UNLCK) return false;
  const ProcessSlot& record = region_->slots[slot];
  const uint64_t anchor_offset = record.anchor_offset;
  return anchor_offset == 0 || record.generation % 2 == 0 ||
         !HasAnchorMapping(record.pid, anchor_offset);
}

bool RegionFile::AllocateSharedRecords() {
  return AllocateDiskSpace(GetDescriptor(), sizeof(Region));
}

bool RegionFile::IsMappedFile(int descriptor) const {
  struct stat status = {};
  return StatFile(descriptor, status) && status.st_dev == device_ && status.st_ino == inode_;
}

// Returns -1 if `path_` no longer refers to the mapped file.
int RegionFile::Reopen() const {
  const int descriptor = MoveAboveStandardStreams(open(path_, kOpenFlags));
  if (descriptor < 0 || IsMappedFile(descriptor)) return descriptor;
  close(descriptor);
  return -1;
}

int RegionFile::GetDescriptor() {
  if (!IsMappedFile(descriptor_)) descriptor_ = Reopen();
  return descriptor_;
}

int RegionFile::OpenDirectory() const {
  support::Buffer directory;
  if (!directory.Append({path_, std::string_view(path_).rfind('/') + 1}) ||
      !directory.Append(".")) {
    return -1;
  }
  return MoveAboveStandardStreams(
      open(directory.text().data(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// An unlinked file's locks cannot be queried, so a slot's owner also locks one byte of the parent
// directory, whose offset encodes the file's name and inode. That lock is released if the program
// closes a descriptor of the directory.
void RegionFile::LockDirectoryByte() const {
  const int directory = OpenDirectory();
  const auto byte = static_cast<off_t>(directory_lock_offset_ + inode_ % kInodesPerName);
  if (directory >= 0 && !TryLock(directory, F_SETLK, byte, F_RDLCK)) close(directory);
}

bool RegionFile::IsUnlinkedFileInUse() const {
  const int directory = OpenDirectory();
  if (directory < 0) return false;
  const auto is_range_locked = [&](off_t from, off_t to) {
    return from < to && GetLockType(directory, directory_lock_offset_ + from, to - from) == F_RDLCK;
  };
  const auto own_byte = static_cast<off_t>(inode_ % kInodesPerName);
  const bool is_in_use =
      is_range_locked(0, own_byte) || is_range_locked(own_byte + 1, kInodesPerName);
  close(directory);
  return is_in_use;
}

}  // namespace quotarig::ledger
