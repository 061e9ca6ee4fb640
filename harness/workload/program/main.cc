// quotarig-workload: executes the steps of one process of a scenario, as an ordinary HIP client.
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <exception>
#include <string>

#include "harness/support/os/file.h"
#include "harness/workload/program/step_executor.h"
#include "harness/workload/program/system.h"
#include "harness/workload/program/workload_context.h"
#include "harness/workload/protocol/gpu_activity_log.h"
#include "harness/workload/protocol/shared_memory.h"
#include "harness/workload/protocol/shared_memory_layout.h"

namespace quotarig::workload {
namespace {

// Avoids exit(), whose handlers would destroy the HIP runtime while other threads use it.
[[noreturn]] void ExitWithError(std::string_view reason) {
  os::WriteAll(STDERR_FILENO, std::string(kProgramName) + ": " + std::string(reason) + "\n");
  _exit(EXIT_FAILURE);
}

void SleepOnMonotonicClock(int flags, Duration time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  timespec request{.tv_sec = seconds.count(), .tv_nsec = (time - seconds).count()};
  while (clock_nanosleep(CLOCK_MONOTONIC, flags, &request, &request) == EINTR) {
  }
}

class LinuxSystem final : public System {
 public:
  LinuxSystem(const char* program, Duration monotonic_origin)
      : program_(program), origin_(monotonic_origin) {}

  Instant Now() override {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return Instant(std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec) - origin_);
  }
  void Sleep(Duration duration) override { SleepOnMonotonicClock(0, duration); }
  void SleepUntil(Instant time) override {
    SleepOnMonotonicClock(TIMER_ABSTIME, SaturatingAdd(time, origin_) - kStartTime);
  }
  HipApi LoadHip() override { return LoadHipLibrary(); }
  const GpuActivityLog* activity_log() override {
    return activity_log_ ? &*activity_log_ : nullptr;
  }
  void Exec(int slot, uint64_t seed) override {
    execl(program_, program_, std::to_string(slot).c_str(), std::to_string(seed).c_str(), nullptr);
    os::ThrowErrno("exec");
  }
  void Fail(std::string_view reason) override { ExitWithError(reason); }

 private:
  const char* program_;
  Duration origin_;
  const std::optional<GpuActivityLog> activity_log_ = GpuActivityLog::Open(kActivityLogFd);
};

[[noreturn]] void Main(int argc, char** argv) {
  // The descriptors stay open, for the program that an `exec` step starts.
  const WorkloadContext context(kProcessMemoryFd, kRunMemoryFd);
  LinuxSystem system(argv[0], context.program().monotonic_origin);
  if (argc == 3) context.log().CloseCallLogs(getpid());
  StepExecutor executor(context, system);
  // The executor must outlive the exit handlers: the runtime may still refer to its code objects.
  executor.Exit(argc == 3 ? executor.ResumeAfterExec(std::stoi(argv[1]), std::stoull(argv[2]))
                          : executor.Run());
}

}  // namespace
}  // namespace quotarig::workload

int main(int argc, char** argv) {
  try {
    quotarig::workload::Main(argc, argv);
  } catch (const std::exception& error) {
    quotarig::workload::ExitWithError(error.what());
  }
}
