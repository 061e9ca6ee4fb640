// Threads read and map FILE while a timer thread ticks. Prints the time at which each one finished.
// usage: cold_files FILE [page-in]
// With `page-in`, the main thread first faults in memory without system calls, like a program that
// copies a large model, until the first byte of FILE is nonzero.

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "require.h"

enum { kReaderCount = 3, kBlockSize = 1 << 16, kPageSize = 4096 };

static const char* path;
static size_t file_size;
static volatile int is_finished;

static void PrintTime(const char* name, long sum) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("%s %ld %ld.%09ld\n", name, sum, now.tv_sec, now.tv_nsec);
}

static void* CountTicks(void* unused) {
  long tick_count = 0;
  for (; !is_finished; ++tick_count) usleep(1000);
  PrintTime("ticks", tick_count);
  return unused;
}

static void* ReadFile(void* argument) {
  const size_t index = (size_t)argument;
  const int fd = open(path, O_RDONLY);
  const volatile char* mapped = mmap(NULL, file_size, PROT_READ, MAP_PRIVATE, fd, 0);
  REQUIRE(mapped != MAP_FAILED);
  char block[kBlockSize];
  long sum = 0;
  for (size_t offset = index * kBlockSize; offset < file_size;
       offset += kReaderCount * kBlockSize) {
    if (index == 0) sum += mapped[offset];
    if (index == 1) sum += pread(fd, block, sizeof block, (off_t)offset);
    if (index == 2) sum += lseek(fd, (off_t)offset, SEEK_SET) + read(fd, block, sizeof block);
    if (offset % (16 * kBlockSize) == 0) usleep(300);
  }
  PrintTime("reader", sum);
  return NULL;
}

static void PageInMemory(void) {
  const size_t size = 1 << 30;
  const volatile char* stop_flag = mmap(NULL, 1, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
  volatile char* memory =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(stop_flag != MAP_FAILED && memory != MAP_FAILED);
  for (size_t offset = 0; *stop_flag == 0 && offset < size; offset += kPageSize) {
    for (int i = 0; i < 200000; ++i) memory[offset] = (char)i;
  }
}

int main(int argc, char** argv) {
  struct stat status;
  REQUIRE(argc >= 2 && stat(argv[1], &status) == 0);
  path = argv[1];
  file_size = (size_t)status.st_size;
  pthread_t timer;
  REQUIRE(pthread_create(&timer, NULL, CountTicks, NULL) == 0);
  if (argc > 2) PageInMemory();
  pthread_t readers[kReaderCount];
  for (size_t i = 0; i < kReaderCount; ++i) {
    REQUIRE(pthread_create(&readers[i], NULL, ReadFile, (void*)i) == 0);
  }
  for (size_t i = 0; i < kReaderCount; ++i) pthread_join(readers[i], NULL);
  is_finished = 1;
  pthread_join(timer, NULL);
  return 0;
}
