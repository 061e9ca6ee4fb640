#include "interposer/ledger/truncation_guard.h"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstdint>

namespace quotarig::ledger {
namespace {

struct GuardedMapping {
  void* mapping;
  size_t size;
};

constexpr size_t kMaxGuardedMappings = 256;
constinit GuardedMapping guarded_mappings[kMaxGuardedMappings] = {};
constinit std::atomic<size_t> guarded_count = 0;
constinit struct sigaction previous_action = {};

void HandleBusError(int signal, siginfo_t* info, void* context) {
  const bool is_fault = info->si_code > 0;
  // Newest first: an older mapping at the same address has been unmapped.
  for (size_t age = 1; is_fault && age <= kMaxGuardedMappings; ++age) {
    const auto [mapping, size] = guarded_mappings[(guarded_count - age) % kMaxGuardedMappings];
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(info->si_addr) - reinterpret_cast<uintptr_t>(mapping);
    if (offset < size && mmap(mapping, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
      return;
    }
  }
  if (previous_action.sa_handler == SIG_IGN && !is_fault) return;
  const bool is_fatal =
      previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN;
  if (is_fatal || (previous_action.sa_flags & SA_RESETHAND) != 0) {
    const struct sigaction default_action = {};
    sigaction(signal, &default_action, nullptr);
  }
  if (is_fatal) {
    raise(signal);
  } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, info, context);
  } else {
    previous_action.sa_handler(signal);
  }
}

}  // namespace

void GuardAgainstTruncation(void* mapping, size_t size) {
  guarded_mappings[guarded_count++ % kMaxGuardedMappings] = {mapping, size};
  struct sigaction action = {};
  if (sigaction(SIGBUS, nullptr, &action) != 0 || action.sa_sigaction == HandleBusError) return;
  previous_action = action;
  action.sa_sigaction = HandleBusError;
  action.sa_flags =
      SA_SIGINFO | SA_ONSTACK | (previous_action.sa_flags & (SA_RESTART | SA_NODEFER));
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace quotarig::ledger
