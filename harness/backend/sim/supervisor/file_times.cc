#include "harness/backend/sim/supervisor/file_times.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <utime.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

#include "harness/backend/sim/supervisor/clocks.h"
#include "harness/backend/sim/supervisor/file_operands.h"
#include "harness/backend/sim/supervisor/io_syscalls.h"
#include "harness/backend/sim/supervisor/paths.h"

namespace quotarig::supervisor {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBeforeStart = kRealtimeOrigin - 1s;
// Programs compare timestamps to detect changes, so a timestamp that has been read must not be
// reused. A microsecond survives conversion to a double.
constexpr Duration kTimestampResolution = 1us;

enum class FileChange { kNone, kCreate, kLink, kUnlink, kRename, kAttributes, kContents, kTimes };

struct FileSyscall {
  FileChange change = FileChange::kNone;
  bool takes_descriptor = false;
  FinalLink final_link = FinalLink::kKeep;
  int operand = 0;  // index of the path that it changes
};

FinalLink GetFinalLink(int flags) {
  return (flags & AT_SYMLINK_NOFOLLOW) != 0 ? FinalLink::kKeep : FinalLink::kFollow;
}

FileSyscall ClassifyFileSyscall(const Registers& regs) {
  using enum FileChange;
  switch (regs.number()) {
    case SYS_mkdir:
    case SYS_mkdirat:
    case SYS_mknod:
    case SYS_mknodat:
      return {kCreate};
    case SYS_symlink:
    case SYS_symlinkat:
      return {.change = kCreate, .operand = 1};
    case SYS_link:
    case SYS_linkat:
      return {.change = kLink, .operand = 1};
    case SYS_unlink:
    case SYS_unlinkat:
    case SYS_rmdir:
      return {kUnlink};
    case SYS_rename:
    case SYS_renameat:
    case SYS_renameat2:
      return {kRename};
    case SYS_chmod:
    case SYS_fchmodat:
    case SYS_chown:
    case SYS_setxattr:
    case SYS_removexattr:
      return {.change = kAttributes, .final_link = FinalLink::kFollow};
    case SYS_lchown:
    case SYS_lsetxattr:
    case SYS_lremovexattr:
      return {kAttributes};
    case kFchmodat2:
      return {.change = kAttributes, .final_link = GetFinalLink(regs.int_arg(3))};
    case SYS_fchownat:
      return {.change = kAttributes, .final_link = GetFinalLink(regs.int_arg(4))};
    case SYS_fchmod:
    case SYS_fchown:
    case SYS_fsetxattr:
    case SYS_fremovexattr:
      return {.change = kAttributes, .takes_descriptor = true};
    case SYS_truncate:
      return {.change = kContents, .final_link = FinalLink::kFollow};
    case SYS_ftruncate:
    case SYS_fallocate:
      return {.change = kContents, .takes_descriptor = true};
    case SYS_utime:
    case SYS_utimes:
    case SYS_futimesat:
      return {.change = kTimes, .final_link = FinalLink::kFollow};
    case SYS_utimensat:
      return {.change = kTimes, .final_link = GetFinalLink(regs.int_arg(3))};
    default:
      return {};
  }
}

// The argument that holds the address of a stat call's result.
std::optional<int> GetStatBufferIndex(const Registers& regs) {
  switch (regs.number()) {
    case SYS_stat:
    case SYS_lstat:
    case SYS_fstat:
      return 1;
    case SYS_newfstatat:
      return 2;
    case SYS_statx:
      return 4;
    default:
      return std::nullopt;
  }
}

// The descriptor whose file the call writes, or maps for writing.
std::optional<int> GetWrittenDescriptor(const Registers& regs) {
  if (regs.number() == SYS_mmap) {
    const bool writes_file = (regs.arg(2) & PROT_WRITE) != 0 && (regs.arg(3) & MAP_SHARED) != 0 &&
                             (regs.arg(3) & MAP_ANONYMOUS) == 0;
    return writes_file ? std::optional(regs.int_arg(4)) : std::nullopt;
  }
  return DecodeIoSyscall(regs).value_or(IoSyscall{}).destination_fd;
}

// The access and modification times that a utimes call gives, in the form of utimensat's.
std::array<timespec, 2> ReadExplicitTimes(const Tracee& tracee, const Registers& regs) {
  const bool is_relative = regs.number() == SYS_utimensat || regs.number() == SYS_futimesat;
  const uint64_t address = regs.arg(is_relative ? 2 : 1);
  if (address == 0) return {{{0, UTIME_NOW}, {0, UTIME_NOW}}};
  if (regs.number() == SYS_utime) {
    const utimbuf times = tracee.Read<utimbuf>(address).value_or(utimbuf{});
    return {{{times.actime, 0}, {times.modtime, 0}}};
  }
  // A timeval has the same layout, in microseconds.
  auto times = tracee.Read<std::array<timespec, 2>>(address).value_or(std::array<timespec, 2>{});
  for (timespec& time : times) time.tv_nsec *= regs.number() == SYS_utimensat ? 1 : 1000;
  return times;
}

std::optional<struct stat> StatResolvedPath(const std::string& path, FinalLink final_link) {
  struct stat status {};
  const int flags = final_link == FinalLink::kKeep ? AT_SYMLINK_NOFOLLOW : 0;
  if (fstatat(AT_FDCWD, path.c_str(), &status, flags) != 0) return std::nullopt;
  return status;
}

FileOperand InspectPathOperand(const Thread& thread, int operand, FinalLink final_link) {
  std::string path = ResolvePathOperand(thread, operand, final_link);
  const std::string parent = path.substr(0, path.rfind('/'));
  return {path, StatResolvedPath(path, final_link), StatResolvedPath(parent, FinalLink::kFollow)};
}

// The __pycache__ beside the file that a stat call names, if that is a Python source.
std::optional<struct stat> StatBytecodeCache(const Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  if (regs.number() == SYS_fstat ||
      !thread.tracee.ReadPath(GetPathOperand(regs, 0).address).value_or("").ends_with(".py")) {
    return std::nullopt;
  }
  const std::string path = ResolvePathOperand(thread, 0, FinalLink::kKeep);
  return StatResolvedPath(path.substr(0, path.rfind('/')) + "/__pycache__", FinalLink::kFollow);
}

Duration ReadRealClock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return ToDuration(now).value();
}

}  // namespace

// File systems stamp with the coarse clock, which lags the fine one.
FileTimes::FileTimes(const sim::Engine& engine)
    : engine_(engine), real_start_(ReadRealClock(CLOCK_REALTIME_COARSE)) {}

bool FileTimes::OnSyscallEntry(Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  if (GetStatBufferIndex(regs)) return true;
  if (regs.number() == SYS_msync) RecordMappedWrite(thread);
  // Writes are frequent, so they are recorded without a second stop for their result.
  if (const std::optional<int> fd = GetWrittenDescriptor(regs)) {
    const std::optional<struct stat> file = StatDescriptor(thread, *fd);
    // Memory that is shared through an unnamed file is not being written as a file.
    const bool is_shared_memory = file && file->st_nlink == 0 && regs.number() == SYS_mmap;
    if (file && S_ISREG(file->st_mode) && !is_shared_memory) RecordModification(file);
    return false;
  }
  std::vector<FileOperand>& operands = thread.syscall.file_operands;
  const FileSyscall file_syscall = ClassifyFileSyscall(regs);
  if (const std::optional<int> flags = GetOpenFlags(thread)) {
    if ((*flags & (O_CREAT | O_TRUNC)) == 0 && (*flags & O_TMPFILE) != O_TMPFILE) return false;
    operands = {InspectPathOperand(thread, 0, FinalLink::kFollow)};
  } else if (file_syscall.takes_descriptor) {
    operands = {{.file = StatDescriptor(thread, regs.int_arg(0))}};
  } else if (file_syscall.change != FileChange::kNone) {
    operands = {InspectPathOperand(thread, file_syscall.operand, file_syscall.final_link)};
    if (file_syscall.change == FileChange::kRename) {
      operands.push_back(InspectPathOperand(thread, 1, FinalLink::kKeep));
    }
  }
  return !operands.empty();
}

Duration FileTimes::OnSyscallExit(Thread& thread, int64_t result) {
  const Registers& regs = thread.syscall.entry_regs;
  if (result < 0) return {};
  if (const std::optional<int> index = GetStatBufferIndex(regs)) {
    return regs.number() == SYS_statx ? RewriteStatx(thread, regs.arg(*index))
                                      : RewriteStat(thread, regs.arg(*index));
  }
  if (thread.syscall.file_operands.empty()) return {};
  if (const std::optional<int> flags = GetOpenFlags(thread)) {
    ApplyOpen(thread, *flags, static_cast<int>(result));
  } else {
    ApplyChange(thread);
  }
  return {};
}

void FileTimes::ApplyOpen(Thread& thread, int flags, int fd) {
  const FileOperand& before = thread.syscall.file_operands.front();
  const std::optional<struct stat> file = StatDescriptor(thread, fd);
  if (!file || !S_ISREG(file->st_mode)) return;
  if ((flags & O_TMPFILE) == O_TMPFILE) {
    RecordCreation(file);
  } else if (!before.file) {
    RecordCreation(file);
    RecordModification(before.parent);
  } else if ((flags & O_TRUNC) != 0) {
    RecordModification(before.file);
  }
}

void FileTimes::ApplyChange(const Thread& thread) {
  const Registers& regs = thread.syscall.entry_regs;
  const FileOperand& first = thread.syscall.file_operands.front();
  const FileOperand& last = thread.syscall.file_operands.back();
  switch (ClassifyFileSyscall(regs).change) {
    case FileChange::kCreate:
      RecordCreation(StatResolvedPath(first.path, FinalLink::kKeep));
      return RecordModification(first.parent);
    case FileChange::kLink:
      if (const auto file = StatResolvedPath(first.path, FinalLink::kKeep)) RecordChange(*file);
      return RecordModification(first.parent);
    case FileChange::kUnlink:
      RecordUnlink(first.file);
      return RecordModification(first.parent);
    case FileChange::kRename:
      if (regs.number() != SYS_renameat2 || (regs.arg(4) & RENAME_EXCHANGE) == 0) {
        RecordUnlink(last.file);
      } else if (last.file) {
        RecordChange(*last.file);
      }
      if (first.file) RecordChange(*first.file);
      RecordModification(first.parent);
      return RecordModification(last.parent);
    case FileChange::kAttributes:
      if (first.file) RecordChange(*first.file);
      return;
    case FileChange::kContents:
      return RecordModification(first.file);
    case FileChange::kTimes:
      if (first.file) ApplyExplicitTimes(thread, *first.file);
      return;
    case FileChange::kNone:
      return;
  }
}

void FileTimes::ApplyExplicitTimes(const Thread& thread, const struct stat& file) {
  const auto [access, modification] = ReadExplicitTimes(thread.tracee, thread.syscall.entry_regs);
  Times& times = RecordChange(file);
  const auto apply = [&](timespec requested, timespec& time) {
    if (requested.tv_nsec == UTIME_OMIT) return;
    time = requested.tv_nsec == UTIME_NOW ? times.change : requested;
  };
  apply(access, times.access);
  apply(modification, times.modification);
}

// Python trusts cached bytecode that records its source's modification time. In a cache from before
// the run, a moved time would invalidate a current entry, and a virtual one could match a stale
// entry of an earlier run.
bool FileTimes::KeepsModificationTime(const Thread& thread, const struct stat& file) const {
  if (ToDuration(file.st_mtim).value_or(Duration(0)) < kRealtimeOrigin) return false;
  const std::optional<struct stat> cache = StatBytecodeCache(thread);
  return cache && !GetTimes(*cache).birth;
}

// A write through a mapping makes no system call, so it is dated by the msync that follows it.
void FileTimes::RecordMappedWrite(const Thread& thread) {
  const auto mapping = thread.tracee.FindMapping(thread.syscall.entry_regs.arg(0));
  if (!mapping || !mapping->is_shared) return;
  const dev_t device =
      makedev(static_cast<uint32_t>(mapping->device >> 32), static_cast<uint32_t>(mapping->device));
  const auto found = times_.find({device, mapping->inode});
  if (found != times_.end()) found->second.modification = found->second.change = GetVirtualNow();
}

Duration FileTimes::RewriteStat(const Thread& thread, uint64_t address) const {
  std::optional<struct stat> file = thread.tracee.Read<struct stat>(address);
  if (!file) return {};
  const Times times = GetTimes(*file);
  file->st_atim = times.access;
  if (!KeepsModificationTime(thread, *file)) file->st_mtim = times.modification;
  file->st_ctim = times.change;
  thread.tracee.Write(address, *file);
  return GetStatCost(times);
}

Duration FileTimes::RewriteStatx(const Thread& thread, uint64_t address) const {
  std::optional<struct statx> file = thread.tracee.Read<struct statx>(address);
  if (!file) return {};
  const auto to_timespec = [](statx_timestamp time) { return timespec{time.tv_sec, time.tv_nsec}; };
  const auto to_statx = [](timespec time) {
    return statx_timestamp{time.tv_sec, static_cast<uint32_t>(time.tv_nsec)};
  };
  const Times times = GetTimes({.st_dev = makedev(file->stx_dev_major, file->stx_dev_minor),
                                .st_ino = file->stx_ino,
                                .st_nlink = file->stx_nlink,
                                .st_mode = file->stx_mode,
                                .st_mtim = to_timespec(file->stx_mtime),
                                .st_ctim = to_timespec(file->stx_ctime)});
  file->stx_atime = to_statx(times.access);
  file->stx_mtime = to_statx(times.modification);
  file->stx_ctime = to_statx(times.change);
  file->stx_btime = to_statx(times.birth.value_or(HideRealTime(to_timespec(file->stx_btime))));
  thread.tracee.Write(address, *file);
  return GetStatCost(times);
}

timespec FileTimes::GetVirtualNow() const {
  return ToTimespec(kRealtimeOrigin + (engine_.now() - kStartTime));
}

timespec FileTimes::HideRealTime(timespec time) const {
  const Duration since_epoch = ToDuration(time).value_or(Duration(0));
  if (since_epoch < kRealtimeOrigin) return time;
  if (since_epoch >= real_start_ && since_epoch <= ReadRealClock(CLOCK_REALTIME)) {
    return ToTimespec(kBeforeStart);
  }
  // Build tools need new files to be newer than existing ones, so 100 years are compressed into the
  // last day before the start. The mapping is idempotent.
  constexpr Duration kWindow = 24h;
  constexpr int64_t kCompression = 36'525;
  const Duration offset = std::min((since_epoch - kRealtimeOrigin) / kCompression, kWindow);
  return ToTimespec(kBeforeStart - kWindow + offset);
}

FileTimes::Times FileTimes::GetTimes(const struct stat& file) const {
  const auto found = times_.find({file.st_dev, file.st_ino});
  if (found != times_.end() && !(found->second.is_unlinked && file.st_nlink > 0)) {
    return found->second;
  }
  // An inherited pipe or terminal is as old as the command that started the run.
  if (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode)) {
    const timespec time = ToTimespec(kBeforeStart);
    return {time, time, time, time};
  }
  // The real access time depends on what has read the file before.
  const timespec modification = HideRealTime(file.st_mtim);
  return {modification, modification, HideRealTime(file.st_ctim)};
}

Duration FileTimes::GetStatCost(const Times& times) const {
  return ToDuration(times.change) == ToDuration(GetVirtualNow()) ? kTimestampResolution : 0us;
}

FileTimes::Times& FileTimes::RecordChange(const struct stat& file) {
  Times times = GetTimes(file);
  times.change = GetVirtualNow();
  return times_[{file.st_dev, file.st_ino}] = times;
}

void FileTimes::RecordModification(const std::optional<struct stat>& file) {
  if (file) RecordChange(*file).modification = GetVirtualNow();
}

void FileTimes::RecordCreation(const std::optional<struct stat>& file) {
  const timespec now = GetVirtualNow();
  if (file) times_[{file->st_dev, file->st_ino}] = {now, now, now, now};
}

void FileTimes::RecordUnlink(const std::optional<struct stat>& file) {
  if (file) RecordChange(*file).is_unlinked = S_ISDIR(file->st_mode) || file->st_nlink == 1;
}

}  // namespace quotarig::supervisor
