#include "harness/backend/sim/supervisor/device_syscalls.h"

#include <linux/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "harness/backend/sim/supervisor/vdso.h"

namespace quotarig::supervisor {

bool IsDeviceRequest(const Registers& regs) {
  return regs.number() == SYS_ioctl && regs.int_arg(0) == -1 &&
         static_cast<uint32_t>(regs.arg(1)) == channel::kRequestIoctl;
}

bool HandleDeviceRequest(Thread& thread, sim::Engine& engine, Scheduler& scheduler) {
  ThreadGroup& process = *thread.process;
  const uint64_t address = thread.syscall.entry_regs.arg(2);
  if (address == 0) {
    thread.spin.RecordPoll(engine);
    return true;
  }
  channel::Request request;
  if (!thread.tracee.Read(address, &request, sizeof request) || !process.owner) return true;
  thread.RecordProgress();
  thread.polling.gpu_time = {};

  if (request.kind == channel::RequestKind::kAttach) {
    if (process.gpu) throw driver::ProtocolError("it has loaded the HSA runtime twice");
    process.gpu =
        process.container.delegate.AttachGpu(*process.owner, thread.tracee.tid(), request);
    if (process.gpu && process.vdso)
      SetVdsoSharedState(thread.tracee, *process.vdso, request.address);
  } else if (!process.gpu) {
    throw driver::ProtocolError("it used the GPU in a child made without fork()");
  } else if (request.kind == channel::RequestKind::kWait) {
    thread.syscall.awaited_signals = request.dependencies;
    thread.syscall.timeout = Timeout{request.deadline};
    return EndGpuWait(thread, engine, scheduler);
  } else {
    request.response = process.gpu->HandleRequest(request);
  }
  thread.tracee.Write(address + offsetof(channel::Request, response), request.response);
  return true;
}

bool EndGpuWait(Thread& thread, sim::Engine& engine, Scheduler& scheduler) {
  driver::Client& gpu = *thread.process->gpu;
  const Instant deadline = thread.syscall.timeout->deadline;
  if (thread.may_have_signal() || deadline <= engine.now() ||
      gpu.CheckOrWatch(thread.syscall.awaited_signals, thread)) {
    gpu.RemoveWatcher(thread);
    return true;
  }
  scheduler.Park(thread, deadline, Thread::NextAction::kEndGpuWait);
  return false;
}

bool IsTelemetryQuery(const Registers& regs) {
  return regs.number() == SYS_ioctl && regs.int_arg(0) == -1 &&
         static_cast<uint32_t>(regs.arg(1)) == channel::kQueryIoctl;
}

void HandleTelemetryQuery(const Thread& thread) {
  const uint64_t address = thread.syscall.entry_regs.arg(2);
  const std::optional<channel::Query> query = thread.tracee.Read<channel::Query>(address);
  if (!query) return;
  const channel::Reply reply =
      thread.container().delegate.telemetry().HandleQuery(thread.process->owner, *query);
  if (reply.is_valid) thread.tracee.Write(address + offsetof(channel::QueryBuffer, reply), reply);
}

void ReportDriverIoctl(const Thread& thread) {
  constexpr uint64_t kKfdIoctlType = 'K';
  constexpr uint64_t kDrmIoctlType = 'd';
  const Registers& regs = thread.syscall.entry_regs;
  const uint64_t ioctl_type = _IOC_TYPE(regs.arg(1));
  if (regs.number() != SYS_ioctl || (ioctl_type != kKfdIoctlType && ioctl_type != kDrmIoctlType))
    return;
  char target[PATH_MAX] = {};
  const std::string link = thread.tracee.GetFdPath(regs.int_arg(0));
  if (readlink(link.c_str(), target, sizeof target - 1) < 0) return;
  const std::string_view path = target;
  if (path.ends_with("/dev/kfd")) {
    thread.container().delegate.ReportUnsupported("ioctl on /dev/kfd");
  } else if (path.find("/dev/dri/") != std::string_view::npos) {
    thread.container().delegate.ReportUnsupported("ioctl on /dev/dri, as by libdrm");
  }
}

}  // namespace quotarig::supervisor
