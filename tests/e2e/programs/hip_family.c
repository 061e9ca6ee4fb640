// Uses threads, fork and exec under a limit of 1024 MiB. The output order is nondeterministic.
// usage: hip_family CODE_OBJECT

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"

static hipFunction_t kernel;

static size_t GetFreeMib(void) {
  size_t free_size = 0;
  size_t total_size = 0;
  REQUIRE(hipMemGetInfo(&free_size, &total_size) == hipSuccess);
  return free_size / kMiB;
}

static void AllocateMib(size_t mib) {
  void* block = NULL;
  REQUIRE(hipMalloc(&block, mib * kMiB) == hipSuccess);
}

static void* RunWorker(void* name) {
  hipStream_t stream = NULL;
  AllocateMib(100);
  REQUIRE(hipStreamCreate(&stream) == hipSuccess);
  for (int i = 0; i < 5; ++i) {
    for (int count = *(char*)name - 'a'; count >= 0; --count) Launch(kernel, stream);
    REQUIRE(hipStreamSynchronize(stream) == hipSuccess);
    REQUIRE(write(STDOUT_FILENO, name, 1) == 1);
  }
  return NULL;
}

static void WaitForChild(pid_t child) {
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char** argv) {
  if (argc == 1) {
    REQUIRE(GetFreeMib() == 624);  // exec released this process's earlier allocation
    AllocateMib(624);
    return 0;
  }
  kernel = LoadKernel(argv[1], "gemm");
  char names[] = "abcd";
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) REQUIRE(pthread_create(&threads[i], NULL, RunWorker, &names[i]) == 0);
  for (int i = 0; i < 4; ++i) REQUIRE(pthread_join(threads[i], NULL) == 0);

  const pid_t child = fork();
  if (child == 0) {
    AllocateMib(500);
    REQUIRE(GetFreeMib() == 124);
    execl("/proc/self/exe", argv[0], NULL);
    _exit(127);
  }
  WaitForChild(child);
  printf("\n%zu MiB free\n", GetFreeMib());
  return 0;
}
