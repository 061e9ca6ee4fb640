// Gives reads of the VRAM files in /sys the container's values. The program keeps the driver's own
// descriptor, so its metadata, its offset, dup and inheritance across exec are unchanged.
#include <sys/types.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "interposer/hooks/hooks.h"
#include "interposer/hooks/smi_view.h"
#include "interposer/hooks/vram_files.h"

namespace quotarig::hooks {
namespace files {
namespace {

constexpr off_t kCurrentOffset = -1;  // as for preadv2

// True for a descriptor that is known not to be a VRAM file, which makes a read cost one load. The
// size is the default of fs.nr_open.
std::array<bool, size_t{1} << 20> is_ordinary;  // accessed atomically

constinit std::add_pointer_t<int*()> get_program_errno = nullptr;

// The function of the program's libc that `kHook` replaced.
template <auto kHook>
constinit decltype(kHook) original = nullptr;

void SetOrdinary(int descriptor, bool value) {
  if (static_cast<size_t>(descriptor) < is_ordinary.size()) {
    std::atomic_ref(is_ordinary[descriptor]).store(value, std::memory_order_relaxed);
  }
}

bool IsKnownOrdinary(int descriptor) {
  return static_cast<size_t>(descriptor) < is_ordinary.size() &&
         std::atomic_ref(is_ordinary[descriptor]).load(std::memory_order_relaxed);
}

bool IdentifyFile(int descriptor, VramFile& file) {
  const bool is_vram_file = file.Identify(descriptor);
  SetOrdinary(descriptor, !is_vram_file);
  return is_vram_file;
}

// The number of bytes read, or nullopt if libc is to do the read.
[[gnu::noinline]] std::optional<ssize_t> ReadVramFile(int descriptor, const iovec* parts,
                                                      int part_count, off_t offset) {
  VramFile file;
  if (part_count < 0 || !IdentifyFile(descriptor, file)) return std::nullopt;
  const off_t start = offset == kCurrentOffset ? lseek(descriptor, 0, SEEK_CUR) : offset;
  support::Buffer contents;
  if (start < 0 || !file.RenderContents(start, contents)) return std::nullopt;
  std::string_view rest = contents.text();
  rest.remove_prefix(std::min<size_t>(start, rest.size()));
  ssize_t byte_count = 0;
  for (const iovec& part : std::span(parts, part_count)) {
    const size_t size = std::min(part.iov_len, rest.size());
    std::copy_n(rest.data(), size, static_cast<char*>(part.iov_base));
    rest.remove_prefix(size);
    byte_count += static_cast<ssize_t>(size);
  }
  if (offset == kCurrentOffset) lseek(descriptor, start + byte_count, SEEK_SET);
  return byte_count;
}

[[gnu::noinline]] std::optional<ssize_t> ReadVramFile(int descriptor, void* data, size_t size,
                                                      off_t offset) {
  const iovec part = {data, size};
  return ReadVramFile(descriptor, &part, 1, offset);
}

// The hooks for reads. `Data` and `Size` are a buffer and its size, or an iovec array and its
// length.
template <typename Data, typename Size>
ssize_t Read(int descriptor, Data data, Size size) {
  if (!IsKnownOrdinary(descriptor)) {
    if (const auto count = ReadVramFile(descriptor, data, size, kCurrentOffset)) return *count;
  }
  return original<Read<Data, Size>>(descriptor, data, size);
}

template <typename Data, typename Size>
ssize_t ReadAtOffset(int descriptor, Data data, Size size, off_t offset) {
  if (!IsKnownOrdinary(descriptor) && offset >= 0) {
    if (const auto count = ReadVramFile(descriptor, data, size, offset)) return *count;
  }
  return original<ReadAtOffset<Data, Size>>(descriptor, data, size, offset);
}

ssize_t ReadWithFlags(int descriptor, const iovec* parts, int part_count, off_t offset, int flags) {
  if (!IsKnownOrdinary(descriptor)) {
    if (const auto count = ReadVramFile(descriptor, parts, part_count, offset)) return *count;
  }
  return original<ReadWithFlags>(descriptor, parts, part_count, offset, flags);
}

// The variants for _FORTIFY_SOURCE. libc's own abort the program if `size` exceeds `capacity`.
ssize_t ReadChecked(int descriptor, void* data, size_t size, size_t capacity) {
  return size <= capacity ? Read(descriptor, data, size)
                          : original<ReadChecked>(descriptor, data, size, capacity);
}

ssize_t ReadAtOffsetChecked(int descriptor, void* data, size_t size, off_t offset,
                            size_t capacity) {
  return size <= capacity ? ReadAtOffset(descriptor, data, size, offset)
                          : original<ReadAtOffsetChecked>(descriptor, data, size, offset, capacity);
}

ssize_t ReadStream(FILE* stream, void* data, ssize_t size) {
  if (!IsKnownOrdinary(stream->_fileno)) {
    const auto count = ReadVramFile(stream->_fileno, data, size, kCurrentOffset);
    if (count) return *count;
  }
  return original<ReadStream>(stream, data, size);
}

// A copy inside the kernel would bypass the hooks. On EINVAL, callers fall back to read and write.
[[gnu::noinline]] bool RejectKernelCopy(int source) {
  VramFile file;
  if (IsKnownOrdinary(source) || !IdentifyFile(source, file)) return false;
  *get_program_errno() = EINVAL;
  return true;
}

ssize_t SendFile(int target, int source, off_t* offset, size_t size) {
  return RejectKernelCopy(source) ? -1 : original<SendFile>(target, source, offset, size);
}

// Here and below, `kId` gives functions with one signature separate instances.
template <int kId>
ssize_t CopyRange(int source, off_t* source_offset, int target, off_t* target_offset, size_t size,
                  unsigned flags) {
  if (RejectKernelCopy(source)) return -1;
  return original<CopyRange<kId>>(source, source_offset, target, target_offset, size, flags);
}

// The hooks for functions that return a new descriptor or stream, and have up to four integer or
// pointer parameters, which x86-64 passes in registers whether or not the function is variadic.
template <int kId>
int CreateDescriptor(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth) {
  const int descriptor = original<CreateDescriptor<kId>>(first, second, third, fourth);
  SetOrdinary(descriptor, false);
  return descriptor;
}

template <int kId>
FILE* CreateStream(uintptr_t first, uintptr_t second, uintptr_t third) {
  FILE* stream = original<CreateStream<kId>>(first, second, third);
  if (stream != nullptr) SetOrdinary(stream->_fileno, false);
  return stream;
}

// These cover a descriptor that is then reused by recvmsg or by a raw system call.
int CloseDescriptor(int descriptor) {
  SetOrdinary(descriptor, false);
  return original<CloseDescriptor>(descriptor);
}

int CloseStream(FILE* stream) {
  if (stream != nullptr) SetOrdinary(stream->_fileno, false);
  return original<CloseStream>(stream);
}

// `names` are equivalent on x86-64. If libpthread defines them too, the first library's are called.
template <auto kHook>
bool Install(const SymbolTable& library, std::initializer_list<std::string_view> names) {
  if (original<kHook> == nullptr) library.Find(*names.begin(), original<kHook>);
  return std::ranges::all_of(names, [&](std::string_view name) {
    return library.Redirect(name, reinterpret_cast<void*>(kHook));
  });
}

bool HookDescriptors(const SymbolTable& library) {
  return Install<CreateDescriptor<0>>(library, {"open", "open64", "__open", "__open64"}) &&
         Install<CreateDescriptor<1>>(library, {"__open_2", "__open64_2"}) &&
         Install<CreateDescriptor<2>>(library, {"openat", "openat64"}) &&
         Install<CreateDescriptor<3>>(library, {"__openat_2", "__openat64_2"}) &&
         Install<CreateDescriptor<4>>(library, {"openat2"}) &&
         Install<CreateDescriptor<5>>(library, {"dup"}) &&
         Install<CreateDescriptor<6>>(library, {"dup2"}) &&
         Install<CreateDescriptor<7>>(library, {"dup3"}) &&
         Install<CreateDescriptor<8>>(library, {"fcntl", "fcntl64"}) &&
         Install<CreateStream<0>>(library, {"fopen", "fopen64"}) &&
         Install<CreateStream<1>>(library, {"freopen", "freopen64"}) &&
         Install<CloseDescriptor>(library, {"close", "__close"}) &&
         Install<CloseStream>(library, {"fclose"});
}

bool HookReads(const SymbolTable& library) {
  return Install<Read<void*, size_t>>(library, {"read", "__read"}) &&
         Install<Read<const iovec*, int>>(library, {"readv"}) &&
         Install<ReadAtOffset<void*, size_t>>(library, {"pread", "pread64", "__pread64"}) &&
         Install<ReadAtOffset<const iovec*, int>>(library, {"preadv", "preadv64"}) &&
         Install<ReadWithFlags>(library, {"preadv2", "preadv64v2"}) &&
         Install<ReadChecked>(library, {"__read_chk"}) &&
         Install<ReadAtOffsetChecked>(library, {"__pread_chk", "__pread64_chk"}) &&
         Install<SendFile>(library, {"sendfile", "sendfile64"}) &&
         Install<CopyRange<0>>(library, {"splice"}) &&
         Install<CopyRange<1>>(library, {"copy_file_range"});
}

}  // namespace
}  // namespace files

bool HookFiles(const SymbolTable& library) {
  using namespace files;
  if (get_program_errno == nullptr) library.Find("__errno_location", get_program_errno);
  return InitializeSmiView() && HookDescriptors(library) && HookReads(library);
}

// stdio does not call `read` through the symbol table, but through its streams' virtual tables.
void HookStdioStreams(const SymbolTable& libc) {
  using namespace files;
  libc.Find("_IO_file_read", original<ReadStream>);
  for (const std::string_view table : {"_IO_file_jumps", "_IO_wfile_jumps"}) {
    libc.ReplaceTableEntry(table, reinterpret_cast<void*>(original<ReadStream>),
                           reinterpret_cast<void*>(ReadStream));
  }
}

}  // namespace quotarig::hooks
