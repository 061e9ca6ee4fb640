// The example interposer of docs/getting-started/examples.md. It loads by LD_AUDIT or by
// LD_PRELOAD, and is too simple to deploy: it supports one GPU and one thread, and never uncharges
// freed memory.
//
// Known bug: memory is accounted per process, so several processes together can exceed the limit.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { kSuccess = 0, kOutOfMemory = 2 };

typedef int MallocFunction(void** block, size_t size);
typedef int SynchronizeFunction(void* stream);
typedef int LaunchFunction(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                           unsigned block_x, unsigned block_y, unsigned block_z,
                           unsigned shared_bytes, void* stream, void** params, void** extra);

// The original functions, set by la_symbind64 under LD_AUDIT and by dlsym under LD_PRELOAD.
static void* real_malloc;
static void* real_launch;
static void* real_synchronize;

static void* ResolveOriginal(void** cached, const char* name) {
  if (*cached == NULL) *cached = dlsym(RTLD_NEXT, name);
  return *cached;
}

static long GetIntegerVariable(const char* name) {
  const char* value = getenv(name);
  return value == NULL ? 0 : strtol(value, NULL, 10);
}

static int64_t GetTimeNs(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool IsThrottleRequested(void) {
  const char* directory = getenv("HIP_DEVICE_SHARED_DIR_0");
  char path[4096];
  snprintf(path, sizeof path, "%s/throttle", directory == NULL ? "" : directory);
  return directory != NULL && access(path, F_OK) == 0;
}

int hipMalloc(void** block, size_t size) {
  static size_t used;
  const size_t limit = (size_t)GetIntegerVariable("HIP_DEVICE_MEMORY_LIMIT") << 20;
  if (size > limit - used) return kOutOfMemory;
  const int status = ((MallocFunction*)ResolveOriginal(&real_malloc, "hipMalloc"))(block, size);
  if (status == kSuccess) used += size;
  return status;
}

// Waits for each kernel, then sleeps so that the busy fraction equals HIP_DEVICE_CORE_LIMIT.
int hipModuleLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z,
                          unsigned shared_bytes, void* stream, void** params, void** extra) {
  const long percent = GetIntegerVariable("HIP_DEVICE_CORE_LIMIT");
  const int64_t start_ns = GetTimeNs();
  const int status = ((LaunchFunction*)ResolveOriginal(&real_launch, "hipModuleLaunchKernel"))(
      function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, params,
      extra);
  if (status != kSuccess || percent <= 0 || !IsThrottleRequested()) return status;
  ((SynchronizeFunction*)ResolveOriginal(&real_synchronize, "hipStreamSynchronize"))(stream);
  usleep((useconds_t)((GetTimeNs() - start_ns) * (100 - percent) / percent / 1000));
  return status;
}

unsigned la_version(unsigned version) { return version; }

unsigned la_objopen(struct link_map* map, Lmid_t lmid, uintptr_t* cookie) {
  (void)lmid;
  (void)cookie;
  return strstr(map->l_name, "libamdhip64") != NULL ? LA_FLG_BINDTO : LA_FLG_BINDFROM;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned index, uintptr_t* from, uintptr_t* to,
                       unsigned* flags, const char* name) {
  (void)index;
  (void)from;
  (void)to;
  (void)flags;
  if (strcmp(name, "hipStreamSynchronize") == 0) real_synchronize = (void*)symbol->st_value;
  if (strcmp(name, "hipMalloc") == 0) {
    real_malloc = (void*)symbol->st_value;
    return (uintptr_t)hipMalloc;
  }
  if (strcmp(name, "hipModuleLaunchKernel") == 0) {
    real_launch = (void*)symbol->st_value;
    return (uintptr_t)hipModuleLaunchKernel;
  }
  return symbol->st_value;
}
