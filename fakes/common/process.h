// Global state that survives fork and exit. Each fake library has its own copy of these variables.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace quotarig::fakes {

inline constinit uint32_t fork_count = 0;

// Incremented in a forked child. An object created under a different value belongs to an ancestor
// process.
inline uint32_t GetForkGeneration() { return fork_count; }

// Guards the tables that a forked child inherits; the atfork handler acquires it. While holding it,
// do not take another lock or call the device or another library.
std::mutex& GetTableMutex();

// Returns the singleton T, which a forked child inherits. It is never destroyed, because programs
// call the runtime from their exit handlers.
template <typename T>
inline T& GetForkInherited() {
  static T* const instance = new T;
  return *instance;
}

// Like GetForkInherited, but a forked child gets a new T, so T may contain its own locks.
template <typename T>
inline T& GetPerProcess() {
  struct Instance {
    uint32_t generation = GetForkGeneration();
    T value;
  };
  static constinit std::atomic<Instance*> current = nullptr;
  const auto is_stale = [](const Instance* instance) {
    return instance == nullptr || instance->generation != GetForkGeneration();
  };
  const auto recreate = [&]() __attribute__((noinline, cold)) {
    const std::lock_guard lock(GetTableMutex());
    if (is_stale(current)) current = new Instance;
    return current.load();
  };
  Instance* const instance = current;
  return (is_stale(instance) ? recreate() : instance)->value;
}

}  // namespace quotarig::fakes
