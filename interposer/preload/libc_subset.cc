// The functions of libc that the preload library calls. libc's own are not yet initialized, and a
// sanitizer or another preloaded library may have replaced them. Each has a C++ name of its own and
// libc's symbol name, so that no declaration in a system header applies to it.
#include <asm/unistd.h>

#include <cstddef>
#include <cstdint>

namespace quotarig::preload {

using Byte = volatile unsigned char;  // keeps the compiler from turning a loop into a call

int* GetErrnoAddress() asm("__errno_location");
int64_t CallKernel(int64_t number, int64_t first, int64_t second, int64_t third, int64_t fourth,
                   int64_t fifth, int64_t sixth) asm("syscall");
void* CopyBytes(void* target, const void* source, size_t size) asm("memcpy");
void* MoveBytes(void* target, const void* source, size_t size) asm("memmove");
void* FillBytes(void* target, int value, size_t size) asm("memset");
int CompareBytes(const void* left, const void* right, size_t size) asm("memcmp");
int CompareBytesForEquality(const void* left, const void* right, size_t size) asm("bcmp");
const void* FindByte(const void* start, int value, size_t size) asm("memchr");
size_t GetStringLength(const char* text) asm("strlen");
// Without optimization, string_view::starts_with refers to std::__throw_out_of_range_fmt.
[[noreturn]] void ReportRangeError() asm("_ZSt24__throw_out_of_range_fmtPKcz");

void ReportRangeError() { __builtin_trap(); }

int* GetErrnoAddress() {
  static constinit int error_number = 0;
  return &error_number;
}

int64_t CallKernel(int64_t number, int64_t first, int64_t second, int64_t third, int64_t fourth,
                   int64_t fifth, int64_t sixth) {
  constexpr int64_t kMaxErrno = 4095;
  asm volatile("mov %4, %%r10; mov %5, %%r8; mov %6, %%r9; syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "g"(fourth), "g"(fifth), "g"(sixth)
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  if (number >= 0 || number < -kMaxErrno) return number;
  *GetErrnoAddress() = static_cast<int>(-number);
  return -1;
}

// The kernel ignores the registers of arguments that the caller did not pass.
#define QUOTARIG_DEFINE_SYSCALL(name)                                                              \
  int64_t Call_##name(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t) asm(#name);            \
  int64_t Call_##name(int64_t first, int64_t second, int64_t third, int64_t fourth, int64_t fifth, \
                      int64_t sixth) {                                                             \
    return CallKernel(__NR_##name, first, second, third, fourth, fifth, sixth);                    \
  }
QUOTARIG_DEFINE_SYSCALL(open)
QUOTARIG_DEFINE_SYSCALL(read)
QUOTARIG_DEFINE_SYSCALL(write)
QUOTARIG_DEFINE_SYSCALL(close)
QUOTARIG_DEFINE_SYSCALL(mmap)
QUOTARIG_DEFINE_SYSCALL(mremap)
QUOTARIG_DEFINE_SYSCALL(munmap)
#undef QUOTARIG_DEFINE_SYSCALL

void* CopyBytes(void* target, const void* source, size_t size) {
  return MoveBytes(target, source, size);
}

void* MoveBytes(void* target, const void* source, size_t size) {
  for (size_t count = 0; count < size; ++count) {
    const size_t index = target < source ? count : size - 1 - count;
    static_cast<Byte*>(target)[index] = static_cast<const Byte*>(source)[index];
  }
  return target;
}

void* FillBytes(void* target, int value, size_t size) {
  for (size_t index = 0; index < size; ++index) {
    static_cast<Byte*>(target)[index] = static_cast<unsigned char>(value);
  }
  return target;
}

int CompareBytes(const void* left, const void* right, size_t size) {
  for (size_t index = 0; index < size; ++index) {
    const int difference =
        static_cast<const Byte*>(left)[index] - static_cast<const Byte*>(right)[index];
    if (difference != 0) return difference;
  }
  return 0;
}

int CompareBytesForEquality(const void* left, const void* right, size_t size) {
  return CompareBytes(left, right, size);
}

const void* FindByte(const void* start, int value, size_t size) {
  for (size_t index = 0; index < size; ++index) {
    if (static_cast<const Byte*>(start)[index] == static_cast<unsigned char>(value)) {
      return static_cast<const char*>(start) + index;
    }
  }
  return nullptr;
}

size_t GetStringLength(const char* text) {
  return static_cast<const char*>(FindByte(text, 0, SIZE_MAX)) - text;
}

}  // namespace quotarig::preload
