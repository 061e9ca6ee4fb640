// Checks Linux semantics in virtual time. Each case also passes natively, where it takes one
// second. usage: linux_behaviour [CASE]   With no case, lists them.

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "require.h"

static const struct timespec kSecond = {1, 0};
static volatile sig_atomic_t flag;
static int pipe_fds[2];  // empty, except in LargeWriteThroughPipe

static void SetFlag(int signal) { flag = signal; }

static void InstallHandler(int signal) {
  const struct sigaction action = {.sa_handler = SetFlag};
  sigaction(signal, &action, NULL);
}

static struct timespec GetDeadlineInOneSecond(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  ++time.tv_sec;
  return time;
}

static pid_t ForkSleepingChild(useconds_t microseconds) {
  const pid_t child = fork();
  if (child != 0) return child;
  usleep(microseconds);
  _exit(0);
}

static int WaitForStatus(pid_t child) {
  int status = -1;
  REQUIRE(waitpid(child, &status, WUNTRACED) == child);
  return status;
}

static void StartThread(void* (*run)(void*)) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, run, NULL) == 0);
}

static void* SetFlagAfterOneSecond(void* unused) {
  sleep(1);
  flag = 1;
  return unused;
}

static void AbsoluteSleep(void) {
  const struct timespec deadline = GetDeadlineInOneSecond(CLOCK_REALTIME);
  REQUIRE(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL) == 0);
}

static void PollTimesOut(void) {
  struct pollfd input = {pipe_fds[0], POLLIN, POLLIN};
  REQUIRE(poll(&input, 1, 1000) == 0 && input.revents == 0);
}

static void SelectTimesOut(void) {
  fd_set inputs;
  FD_ZERO(&inputs);
  FD_SET(pipe_fds[0], &inputs);
  struct timeval remaining = {1, 0};
  REQUIRE(select(pipe_fds[0] + 1, &inputs, NULL, NULL, &remaining) == 0);
  REQUIRE(!FD_ISSET(pipe_fds[0], &inputs) && remaining.tv_sec == 0 && remaining.tv_usec == 0);
}

static void IgnoredSignalPreservesTimeouts(void) {
  struct epoll_event event;
  ForkSleepingChild(200000);
  ForkSleepingChild(700000);
  REQUIRE(epoll_wait(epoll_create1(0), &event, 1, 500) == 0);
  REQUIRE(usleep(500000) == 0);
}

static void SemaphoreTimesOut(void) {
  sem_t semaphore;
  sem_init(&semaphore, 1, 0);
  const struct timespec deadline = GetDeadlineInOneSecond(CLOCK_REALTIME);
  REQUIRE(sem_timedwait(&semaphore, &deadline) == -1 && errno == ETIMEDOUT);
}

static void SignalWaitTimesOut(void) {
  sigset_t empty_set;
  sigemptyset(&empty_set);
  REQUIRE(sigtimedwait(&empty_set, NULL, &kSecond) == -1 && errno == EAGAIN);
}

static void AlarmInterruptsSleep(void) {
  InstallHandler(SIGALRM);
  alarm(1);
  struct timespec remaining = {60, 0};
  REQUIRE(nanosleep(&remaining, &remaining) == -1 && errno == EINTR && flag == SIGALRM);
  REQUIRE(remaining.tv_sec == 58 || remaining.tv_sec == 59);
}

static void* SleepLong(void* unused) {
  sleep(60);
  return unused;
}

static void SignalIsDeliveredToMainThread(void) {
  InstallHandler(SIGALRM);
  for (int i = 0; i < 8; ++i) StartThread(SleepLong);
  alarm(1);
  REQUIRE(sleep(60) > 0);
}

static sigjmp_buf jump_buffer;
static void LongjmpFromHandler(int signal) { siglongjmp(jump_buffer, signal); }

static void LongjmpInterruptsSleep(void) {
  signal(SIGALRM, LongjmpFromHandler);
  ualarm(500000, 0);
  if (sigsetjmp(jump_buffer, 1) == 0) sleep(60);
  usleep(500000);
}

static void PostSemaphore(union sigval value) { sem_post(value.sival_ptr); }

static void PosixTimerRepeats(void) {
  static sem_t expiries;
  sem_init(&expiries, 0, 0);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &expiries};
  event.sigev_notify_function = PostSemaphore;
  timer_t timer;
  const struct itimerspec every_250_ms = {{0, 250000000}, {0, 250000000}};
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  REQUIRE(timer_settime(timer, 0, &every_250_ms, NULL) == 0);
  for (int i = 0; i < 4; ++i) sem_wait(&expiries);
}

static volatile sig_atomic_t handled_overrun_count = -1;
static void RecordOverrunCount(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)context;
  handled_overrun_count = info->si_overrun;
}

static void BlockedTimerSignalCountsOverruns(void) {
  const struct sigaction action = {.sa_sigaction = RecordOverrunCount, .sa_flags = SA_SIGINFO};
  sigaction(SIGRTMIN, &action, NULL);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGRTMIN);
  sigprocmask(SIG_BLOCK, &set, NULL);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
  timer_t timer;
  const struct itimerspec every_300_ms = {{0, 300000000}, {0, 300000000}};
  REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  REQUIRE(timer_settime(timer, 0, &every_300_ms, NULL) == 0);
  sleep(1);
  sigprocmask(SIG_UNBLOCK, &set, NULL);
  REQUIRE(handled_overrun_count == 2 && timer_getoverrun(timer) == 2);
}

static void TimerDescriptorCounts(void) {
  const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
  const struct itimerspec every_250_ms = {{0, 250000000}, {0, 250000000}};
  uint64_t count = 0;
  REQUIRE(timerfd_settime(timer, 0, &every_250_ms, NULL) == 0);
  const int copy = dup(timer);
  close(timer);
  usleep(800000);
  REQUIRE(read(copy, &count, sizeof count) > 0 && count == 3);
  REQUIRE(read(copy, &count, sizeof count) > 0 && count == 1);
}

static void TerminateSleepingChild(void) {
  const pid_t child = ForkSleepingChild(60000000);
  sleep(1);
  kill(child, SIGTERM);
  REQUIRE(WaitForStatus(child) == SIGTERM);
}

static void StopAndContinue(void) {
  const pid_t child = ForkSleepingChild(500000);
  usleep(100000);
  kill(child, SIGSTOP);
  REQUIRE(WIFSTOPPED(WaitForStatus(child)));
  usleep(900000);
  REQUIRE(waitpid(child, NULL, WNOHANG) == 0);
  kill(child, SIGCONT);
  REQUIRE(WaitForStatus(child) == 0);
}

static void KillRobustMutexOwner(void) {
  pthread_mutex_t* mutex = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_t robust;
  pthread_mutexattr_init(&robust);
  pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(mutex, &robust);
  if (fork() == 0) {
    pthread_mutex_lock(mutex);
    sleep(1);
    raise(SIGKILL);
  }
  usleep(100000);
  REQUIRE(pthread_mutex_lock(mutex) == EOWNERDEAD);
}

static void WaitForFileLock(void) {
  char path[] = "/tmp/lock-XXXXXX";
  const int holder_fd = mkstemp(path);
  const int waiter_fd = open(path, O_RDONLY);
  REQUIRE(unlink(path) == 0 && flock(holder_fd, LOCK_EX) == 0);
  ForkSleepingChild(1000000);
  close(holder_fd);
  REQUIRE(flock(waiter_fd, LOCK_EX) == 0);
}

static void LargeWriteThroughPipe(void) {
  static char bytes[1 << 20];
  const pid_t child = fork();
  if (child == 0) _exit(write(pipe_fds[1], bytes, sizeof bytes) == sizeof bytes ? 0 : 1);
  close(pipe_fds[1]);
  sleep(1);
  size_t total = 0;
  for (ssize_t count = 0; (count = read(pipe_fds[0], bytes, 5000)) > 0;) total += count;
  REQUIRE(total == sizeof bytes && WaitForStatus(child) == 0);
}

static void SpawnProgram(void) {
  char* arguments[] = {"sleep", "1", NULL};
  pid_t child = 0;
  REQUIRE(posix_spawnp(&child, "/no/such/program", NULL, NULL, arguments, environ) == ENOENT);
  REQUIRE(posix_spawnp(&child, "sleep", NULL, NULL, arguments, environ) == 0 &&
          WaitForStatus(child) == 0);
}

static void* ExecSleep(void* unused) {
  execlp("sleep", "sleep", "1", NULL);
  return unused;
}

static void ExecFromThread(void) {
  const pid_t child = fork();
  if (child == 0) {
    StartThread(SetFlagAfterOneSecond);
    StartThread(ExecSleep);
    pause();
  }
  REQUIRE(WaitForStatus(child) == 0);
}

static void MainThreadExitsFirst(void) {
  const pid_t child = fork();
  if (child == 0) {
    StartThread(SetFlagAfterOneSecond);
    pthread_exit(NULL);
  }
  REQUIRE(WaitForStatus(child) == 0);
}

static void PollClock(void) {
  for (const double start = GetTimeSeconds(); GetTimeSeconds() < start + 1;) continue;
}

static void PollByYielding(void) {
  StartThread(SetFlagAfterOneSecond);
  while (!flag) sched_yield();
}

static void PollForChildExit(void) {
  const pid_t child = ForkSleepingChild(1000000);
  while (waitpid(child, NULL, WNOHANG) == 0) continue;
}

static void SpinOnFlag(void) {
  StartThread(SetFlagAfterOneSecond);
  while (!flag) continue;
}

static void* SetFlagAfterShortSleeps(void* unused) {
  for (int i = 0; i < 10; ++i) usleep(99900);
  flag = 1;
  return SleepLong(unused);
}

static void SpinWhileOtherThreadSleeps(void) {
  StartThread(SetFlagAfterShortSleeps);
  while (!flag) continue;
}

static void SpinUntilSignal(void) {
  InstallHandler(SIGALRM);
  const struct itimerval every_second = {{1, 0}, {1, 0}};
  setitimer(ITIMER_REAL, &every_second, NULL);
  while (!flag) continue;
}

// After a request and a response, TCP switches to delayed acknowledgements.
static void SmallWritesOverTcp(void) {
  const double start = GetTimeSeconds();
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  int peers[2] = {socket(AF_INET, SOCK_STREAM, 0)};
  REQUIRE(bind(server, (void*)&address, size) == 0 && listen(server, 1) == 0);
  REQUIRE(getsockname(server, (void*)&address, &size) == 0);
  REQUIRE(connect(peers[0], (void*)&address, size) == 0);
  peers[1] = accept(server, NULL, NULL);
  for (int round_index = 0; round_index < 8; ++round_index) {
    struct pollfd input = {peers[1 - round_index % 2], POLLIN};
    char byte = 0;
    for (int i = 0; i < 2; ++i) REQUIRE(write(peers[round_index % 2], &byte, 1) == 1);
    for (int i = 0; i < 2; ++i)
      REQUIRE(poll(&input, 1, 5000) == 1 && read(input.fd, &byte, 1) == 1);
  }
  usleep((useconds_t)((start + 1 - GetTimeSeconds()) * 1e6));
}

static void* RemoveAfterOneSecond(void* directory) {
  sleep(1);
  rmdir(directory);
  return SleepLong(NULL);
}

static void WatchDirectory(void) {
  static char directory[] = "/tmp/watched-XXXXXX";
  struct pollfd changes = {inotify_init(), POLLIN};
  REQUIRE(inotify_add_watch(changes.fd, mkdtemp(directory), IN_DELETE_SELF) >= 0);
  pthread_t thread;
  pthread_create(&thread, NULL, RemoveAfterOneSecond, directory);
  REQUIRE(poll(&changes, 1, 5000) == 1);
}

static void* WriteAfterOneSecond(void* file) {
  sleep(1);
  REQUIRE(write(*(int*)file, "x", 1) == 1);
  return SleepLong(NULL);
}

static void WatchFile(void) {
  char path[] = "/tmp/watched-XXXXXX";
  static int file;
  file = mkstemp(path);
  struct pollfd changes = {inotify_init(), POLLIN};
  REQUIRE(inotify_add_watch(changes.fd, path, IN_MODIFY) >= 0 && unlink(path) == 0);
  pthread_t thread;
  pthread_create(&thread, NULL, WriteAfterOneSecond, &file);
  REQUIRE(poll(&changes, 1, 5000) == 1);
}

static void* CloseAfterOneSecond(void* file) {
  sleep(1);
  close(*(int*)file);
  return SleepLong(NULL);
}

static void CloseLockedFile(void) {
  char path[] = "/tmp/lock-XXXXXX";
  static int holder_fd;
  holder_fd = mkstemp(path);
  const int waiter_fd = open(path, O_RDONLY);
  REQUIRE(unlink(path) == 0 && flock(holder_fd, LOCK_EX) == 0);
  pthread_t thread;
  pthread_create(&thread, NULL, CloseAfterOneSecond, &holder_fd);
  REQUIRE(flock(waiter_fd, LOCK_EX) == 0);
}

static void FilesInTmp(void) {
  char directory[] = "/tmp/behaviour-XXXXXX";
  char path[64] = "";
  REQUIRE(mkdtemp(directory) != NULL && chdir(directory) == 0);
  REQUIRE(strcmp(getcwd(path, sizeof path), directory) == 0);
  REQUIRE(symlink(directory, "self") == 0 && strcmp(realpath("self/self", path), directory) == 0);
  REQUIRE(unlink("self") == 0 && access("../../etc", F_OK) == 0);

  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", directory);
  const int server = socket(AF_UNIX, SOCK_STREAM, 0);
  REQUIRE(bind(server, (void*)&address, sizeof address) == 0 && listen(server, 1) == 0);
  REQUIRE(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void*)&address, sizeof address) == 0);
  REQUIRE(chdir("/") == 0 && unlink(address.sun_path + 1) == 0 && rmdir(directory) == 0);
  sleep(1);
}

static long CallFutex(int* word, int operation, int value, int bits) {
  return syscall(SYS_futex, word, operation, value, NULL, word + 1, bits);
}

static int* MapFile(int file) {
  return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static pid_t ForkFutexWaiter(int file, int bits) {
  const pid_t child = fork();
  if (child == 0) _exit(CallFutex(MapFile(file), FUTEX_WAIT_BITSET, 0, bits) != 0);
  usleep(1);
  return child;
}

// Each child maps the file at a different address, and no futex word changes its value.
static void FutexWakesOnlyMatchingWaiters(void) {
  const int files[] = {memfd_create("a", 0), memfd_create("b", 0)};
  REQUIRE(ftruncate(files[0], 4096) == 0 && ftruncate(files[1], 4096) == 0);
  int* word = MapFile(files[0]);
  const pid_t children[] = {ForkFutexWaiter(files[1], 1), ForkFutexWaiter(files[0], 2),
                            ForkFutexWaiter(files[0], 1), ForkFutexWaiter(files[0], 1)};
  REQUIRE(CallFutex(word, FUTEX_WAIT, 1, 0) == -1 && errno == EAGAIN);
  REQUIRE(CallFutex(word, FUTEX_WAKE_PRIVATE, 9, 0) == 0);
  REQUIRE(CallFutex(word, FUTEX_WAKE_BITSET, 1, 1) == 1 && WaitForStatus(children[2]) == 0);
  REQUIRE(CallFutex(word, FUTEX_WAKE, 9, 0) == 2);
  REQUIRE(mmap(word, 4096, PROT_READ, MAP_SHARED | MAP_FIXED, files[1], 0) == word);
  REQUIRE(CallFutex(word, FUTEX_WAKE, 9, 0) == 1 && WaitForStatus(children[0]) == 0);
  sleep(1);
}

static void* WaitOnFutex(void* word) { return (void*)CallFutex(word, FUTEX_WAIT_PRIVATE, 0, 0); }

static void FutexWaiterIsRequeued(void) {
  static int words[2];
  pthread_t waiter;
  REQUIRE(pthread_create(&waiter, NULL, WaitOnFutex, words) == 0);
  sleep(1);
  REQUIRE(syscall(SYS_futex, words, FUTEX_CMP_REQUEUE_PRIVATE, 0, 1L, words + 1, 0) == 1);
  REQUIRE(CallFutex(words, FUTEX_WAKE_PRIVATE, 1, 0) == 0);
  REQUIRE(CallFutex(words + 1, FUTEX_WAKE_PRIVATE, 1, 0) == 1 && pthread_join(waiter, NULL) == 0);
}

static void AlarmInterruptsFutexWait(void) {
  static int word;
  InstallHandler(SIGALRM);
  alarm(1);
  REQUIRE(CallFutex(&word, FUTEX_WAIT_PRIVATE, 0, 0) == -1 && errno == EINTR);
}

#define CASE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*run)(void);
} kCases[] = {
    CASE(AbsoluteSleep),
    CASE(PollTimesOut),
    CASE(SelectTimesOut),
    CASE(IgnoredSignalPreservesTimeouts),
    CASE(SemaphoreTimesOut),
    CASE(SignalWaitTimesOut),
    CASE(AlarmInterruptsSleep),
    CASE(SignalIsDeliveredToMainThread),
    CASE(LongjmpInterruptsSleep),
    CASE(PosixTimerRepeats),
    CASE(BlockedTimerSignalCountsOverruns),
    CASE(TimerDescriptorCounts),
    CASE(TerminateSleepingChild),
    CASE(StopAndContinue),
    CASE(KillRobustMutexOwner),
    CASE(WaitForFileLock),
    CASE(LargeWriteThroughPipe),
    CASE(SpawnProgram),
    CASE(ExecFromThread),
    CASE(MainThreadExitsFirst),
    CASE(PollClock),
    CASE(PollByYielding),
    CASE(PollForChildExit),
    CASE(SpinOnFlag),
    CASE(SpinWhileOtherThreadSleeps),
    CASE(SpinUntilSignal),
    CASE(SmallWritesOverTcp),
    CASE(WatchDirectory),
    CASE(WatchFile),
    CASE(CloseLockedFile),
    CASE(FilesInTmp),
    CASE(FutexWakesOnlyMatchingWaiters),
    CASE(FutexWaiterIsRequeued),
    CASE(AlarmInterruptsFutexWait),
};

int main(int argc, char** argv) {
  REQUIRE(pipe(pipe_fds) == 0);
  for (size_t i = 0; i < sizeof kCases / sizeof kCases[0]; ++i) {
    if (argc == 1) puts(kCases[i].name);
    if (argc == 1 || strcmp(argv[1], kCases[i].name) != 0) continue;
    const double start = GetTimeSeconds();
    kCases[i].run();
    printf("%.2f s\n", GetTimeSeconds() - start);
  }
  return 0;
}
