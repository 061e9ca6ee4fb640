#include "harness/backend/sim/supervisor/stack_scratch.h"

#include <utility>

namespace quotarig::supervisor {

uint64_t WriteStackScratch(Thread& thread, std::string bytes) {
  constexpr uint64_t kRedZone = 128;
  SyscallState& state = thread.syscall;
  bytes.resize((bytes.size() + 8) / 8 * 8);
  if (state.saved_stack_bytes.empty())
    state.scratch_address = (state.entry_regs.rsp - kRedZone) / 8 * 8;
  state.scratch_address -= bytes.size();
  std::string saved_bytes(bytes.size(), '\0');
  thread.tracee.Read(state.scratch_address, saved_bytes.data(), saved_bytes.size());
  state.saved_stack_bytes.insert(0, saved_bytes);
  // A null address fails the syscall, which is safer than leaving it the unredirected host path.
  return thread.tracee.WriteStack(state.scratch_address, std::move(bytes)) ? state.scratch_address
                                                                           : 0;
}

void RestoreStackScratch(Thread& thread) {
  const std::string bytes = std::exchange(thread.syscall.saved_stack_bytes, {});
  if (!bytes.empty())
    thread.tracee.Write(thread.syscall.scratch_address, bytes.data(), bytes.size());
}

}  // namespace quotarig::supervisor
