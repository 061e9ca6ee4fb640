#include "interposer/limiter/shared_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "interposer/ledger/truncation_guard.h"
#include "interposer/support/file.h"

namespace quotarig::limiter {

int OpenSharedFile(const char* path, size_t size) {
  const int file = support::OpenOrCreate(path);
  if (file < 0) return -1;
  struct stat status = {};
  const auto length = static_cast<off_t>(size);
  errno = EINVAL;
  if (support::StatFile(file, status) && S_ISREG(status.st_mode) &&
      (status.st_size >= length || ftruncate(file, length) == 0)) {
    return file;
  }
  close(file);
  return -1;
}

MappedBandwidth MapContainerBandwidth(const char* path) {
  constexpr size_t kSize = sizeof(policy::Budget);
  constexpr size_t kPageSize = 4096;
  const int file = OpenSharedFile(path, kSize);
  if (file < 0) return {};
  struct stat status = {};
  void* memory = support::StatFile(file, status)
                     ? mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return {};
  ledger::GuardAgainstTruncation(memory, kSize);
  // Guards the later pages separately, so that the first stays shared if the disk is too full for
  // the busy bitmap.
  ledger::GuardAgainstTruncation(static_cast<char*>(memory) + kPageSize, kSize - kPageSize);
  return {static_cast<policy::Budget*>(memory), status.st_dev * 0x9e3779b97f4a7c15 + status.st_ino};
}

}  // namespace quotarig::limiter
