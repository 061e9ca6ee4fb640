// usage: misbehave deadlock|spin|count|yield|crash|flood|drip|nap|orphan

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "require.h"

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static volatile long loop_counter = 1;

static void* LockBoth(void* first) {
  pthread_mutex_lock(first);
  sleep(1);
  pthread_mutex_lock(first == &locks[0] ? &locks[1] : &locks[0]);
  return NULL;
}

static void CauseDeadlock(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, LockBoth, &locks[i]);
  pthread_join(threads[0], NULL);
}

static void RunIteration(const char* mode) {
  static const char kBlock[1 << 16] = "noise\n";
  if (strcmp(mode, "count") == 0) ++loop_counter;
  if (strcmp(mode, "yield") == 0) sched_yield();
  if (strcmp(mode, "flood") == 0) fwrite(kBlock, 1, sizeof kBlock, stdout);
  if (strcmp(mode, "drip") == 0) puts("drip");
  if (strcmp(mode, "nap") == 0) sleep(1);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  fputs("last words\n", stderr);
  if (strcmp(argv[1], "deadlock") == 0) CauseDeadlock();
  if (strcmp(argv[1], "crash") == 0) raise(SIGSEGV);
  if (strcmp(argv[1], "orphan") == 0) {
    if (fork() != 0) return 0;
    setsid();
    pause();
  }
  while (loop_counter != 0) RunIteration(argv[1]);
  return 0;
}
