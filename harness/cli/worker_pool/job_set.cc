#include "harness/cli/worker_pool/job_set.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <list>
#include <utility>

#include "harness/runner/run_scenario.h"
#include "harness/support/os/file.h"
#include "harness/support/os/poller.h"
#include "harness/support/os/scratch_dir.h"
#include "harness/support/os/signals.h"

namespace quotarig::cli {
namespace {

constexpr int kExitWorkerException = 1;  // the worker's output is the exception message
constexpr int kExitWorkerWriteFailed = 2;

class WorkerProcessPool {
 public:
  WorkerProcessPool(const JobSet<std::string>& job_set, const backend::Settings& settings)
      : job_set_(job_set),
        pin_to_cpu_(!settings.real_time),
        needs_traversal_(runner::NeedsTraversableScratch(settings)) {}
  WorkerProcessPool(const WorkerProcessPool&) = delete;
  WorkerProcessPool& operator=(const WorkerProcessPool&) = delete;

  ~WorkerProcessPool() {
    Interrupt();
    for (Worker& worker : workers_) {
      worker.pipe = {};
      if (worker.pid > 0) TEMP_FAILURE_RETRY(waitpid(worker.pid, nullptr, 0));
    }
  }

  size_t active_count() const { return workers_.size(); }
  bool accepts_jobs() const { return accepts_jobs_; }

  std::string FormatStatus() const {
    std::string status = fmt::format("[{}/{}]", finished_count_, job_set_.count);
    for (const Worker& worker : workers_) status += " " + job_set_.get_name(worker.index);
    return status;
  }

  void StartJob(size_t index) {
    int slot = 0;
    while (std::ranges::count(workers_, slot, &Worker::slot) > 0) ++slot;
    Worker& worker = workers_.emplace_back();
    worker.index = index;
    worker.slot = slot;
    if (needs_traversal_) worker.scratch_directory.AllowTraversal();
    os::Pipe pipe = os::MakePipe();
    worker.pipe = std::move(pipe.read);

    const pid_t parent = getpid();
    worker.pid = os::CheckSyscall(fork(), "start a worker");
    if (worker.pid == 0) {
      for (Worker& other_worker : workers_) other_worker.pipe = {};
      RunWorker(worker, parent, pipe.write.get());
    }
    poller_.Add(worker.pipe.get(), [this, &worker] { ReadWorkerOutput(worker); });
  }

  // Returns when a worker's pipe is readable, after `timeout`, or on a signal.
  void Wait(Duration timeout) { poller_.Poll(timeout); }

  void Interrupt() {
    accepts_jobs_ = false;
    for (const Worker& worker : workers_) {
      if (worker.pid > 0) kill(worker.pid, SIGTERM);
    }
  }

 private:
  struct Worker {
    size_t index = 0;
    int slot = 0;
    os::ScratchDir scratch_directory;
    pid_t pid = -1;
    os::Fd pipe;
    std::string output;
  };

  [[noreturn]] void RunWorker(const Worker& worker, pid_t parent, int result_fd) const {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) raise(SIGTERM);
    if (pin_to_cpu_) backend::PinToCpu(first_cpu_, worker.slot);

    std::string output;
    int status = 0;
    try {
      output = job_set_.run_job(worker.index, worker.scratch_directory.path());
    } catch (const std::exception& error) {
      output = error.what();
      status = kExitWorkerException;
    }
    worker.scratch_directory.Remove();  // the parent may have been killed
    _exit(os::WriteAll(result_fd, output) ? status : kExitWorkerWriteFailed);
  }

  void ReadWorkerOutput(Worker& worker) {
    char buffer[65536];
    const ssize_t count = TEMP_FAILURE_RETRY(read(worker.pipe.get(), buffer, sizeof buffer));
    if (count > 0) {
      worker.output.append(buffer, count);
      return;
    }
    poller_.Remove(worker.pipe.get());
    const size_t index = worker.index;
    JobResult<std::string> job_result = ReapWorker(worker);
    workers_.remove_if([&](const Worker& other) { return &other == &worker; });
    ++finished_count_;
    if (!job_set_.on_result(index, std::move(job_result))) accepts_jobs_ = false;
  }

  static JobResult<std::string> ReapWorker(Worker& worker) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(std::exchange(worker.pid, -1), &status, 0));
    if (status == 0) return {.output = std::move(worker.output)};
    if (WIFEXITED(status) && WEXITSTATUS(status) == kExitWorkerException)
      return {.error = worker.output};
    return {.error = fmt::format("the worker process terminated unexpectedly: {}",
                                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                                     : "it exited without writing its result")};
  }

  const JobSet<std::string>& job_set_;
  const bool pin_to_cpu_;
  const bool needs_traversal_;
  const int first_cpu_ = sched_getcpu();
  os::Poller poller_;
  std::list<Worker> workers_;
  size_t finished_count_ = 0;
  bool accepts_jobs_ = true;
};

}  // namespace

void AddJobsFlag(Options& options, std::optional<int>& jobs) {
  options.AddNumber("-j,--jobs", jobs, 1, 1024, "N",
                    "Number of scenarios to run in parallel (one per CPU)");
}

int RunEncodedJobs(const JobSet<std::string>& job_set, const backend::Settings& settings,
                   Console& console) {
  os::InstallInterruptHandlers();
  signal(SIGPIPE, SIG_IGN);
  // Only simulated runs have separate devices and can run in parallel.
  const size_t jobs = settings.capabilities().simulates_gpus
                          ? job_set.max_parallel_jobs.value_or(backend::CountUsableCpus())
                          : 1;
  WorkerProcessPool workers(job_set, settings);
  int interrupt_signal = 0;
  for (size_t next = 0;;) {
    if (const std::optional<os::Interrupt> interrupt = os::PopInterrupt()) {
      interrupt_signal = interrupt->signal;
      workers.Interrupt();
    }
    if (workers.accepts_jobs() && next < job_set.count && workers.active_count() < jobs) {
      workers.StartJob(next++);
      continue;
    }
    if (workers.active_count() == 0) return interrupt_signal;
    console.SetStatusLine(workers.FormatStatus());
    workers.Wait(std::chrono::milliseconds(200));
  }
}

void ReraiseInterrupt(int signal) {
  if (signal == 0) return;
  if (signal == SIGQUIT) signal = SIGTERM;  // avoids a core dump
  std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace quotarig::cli
