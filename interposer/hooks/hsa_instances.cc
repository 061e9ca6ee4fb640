#include "interposer/hooks/hsa_instances.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "interposer/hooks/hooks.h"
#include "interposer/hooks/state.h"
#include "interposer/support/buffer.h"
#include "interposer/support/message.h"
#include "interposer/support/process_local.h"

namespace quotarig::hooks {
namespace hsa_copies {
namespace {

using hsa::Status;

constexpr size_t kMaxInstanceCount = 8;

struct Instance {
  const uintptr_t* cookie = nullptr;  // null if this slot is free
  const link_map* object = nullptr;
  std::string_view original_symbols;  // its symbol table before it was hooked
  // The outermost hooks, which these entry points call.
  hsa::fn::hsa_init* init = nullptr;
  hsa::fn::hsa_shut_down* shut_down = nullptr;
};

// Process-local; guards the rest. Not held during a call into HSA, which may call dlopen.
constinit support::Mutex* mutex = nullptr;
constinit std::array<Instance, kMaxInstanceCount> instances;
constinit size_t active_index = 0;  // of the instance that the hooks call
constinit int reference_count = 0;  // its hsa_init calls, unfinished ones included

bool IsActiveInstanceInUse() {
  return reference_count > 0 && instances[active_index].cookie != nullptr;
}

bool InstallHooks(const SymbolTable& library, size_t index) {
  active_index = index;
  reference_count = 0;
  return HookAgents(library) && HookMemory(library) && HookQueues(library) &&
         (!container_settings.time_limit() || HookLaunches(library));
}

// The instance's symbols already resolve to the hooks. Installing those again, in a scratch copy of
// its original symbol table, makes them call its functions.
bool ActivateInstance(size_t index) {
  support::Buffer symbols;
  return symbols.Append(instances[index].original_symbols) &&
         InstallHooks(
             SymbolTable(*instances[index].object, const_cast<char*>(symbols.text().data())),
             index);
}

Status RejectInit() {
  support::PrintError(
      {"a second copy of the HSA runtime cannot be limited, so its hsa_init fails"});
  return Status::kError;
}

void ReleaseReference() {
  const support::Lock lock(*mutex);
  if (reference_count > 0) --reference_count;
}

Status InitInstance(size_t index) {
  {
    const support::Lock lock(*mutex);
    if (index != active_index && (IsActiveInstanceInUse() || !ActivateInstance(index)))
      return RejectInit();
    ++reference_count;
  }
  const Status status = instances[index].init();
  if (status != Status::kSuccess) ReleaseReference();
  return status;
}

Status ShutDownInstance(size_t index) {
  {
    const support::Lock lock(*mutex);
    if (index != active_index) return Status::kNotInitialized;
  }
  const Status status = instances[index].shut_down();
  if (status == Status::kSuccess) ReleaseReference();
  return status;
}

// For each index, a function without parameters that calls kFunction(index).
template <auto kFunction, size_t... kIndices>
constexpr std::array<Status (*)(), kMaxInstanceCount> BindIndices(
    std::index_sequence<kIndices...> /*indices*/) {
  return {+[] { return kFunction(kIndices); }...};
}

bool RedirectEntryPoints(const SymbolTable& library, size_t index) {
  constexpr auto kIndices = std::make_index_sequence<kMaxInstanceCount>();
  library.Find("hsa_init", instances[index].init);
  library.Find("hsa_shut_down", instances[index].shut_down);
  return library.Redirect<hsa::fn::hsa_init>("hsa_init",
                                             BindIndices<InitInstance>(kIndices)[index]) &&
         library.Redirect<hsa::fn::hsa_shut_down>("hsa_shut_down",
                                                  BindIndices<ShutDownInstance>(kIndices)[index]);
}

}  // namespace
}  // namespace hsa_copies

bool AddHsaInstance(const link_map& object, const SymbolTable& library, const uintptr_t* cookie) {
  using namespace hsa_copies;
  if (mutex == nullptr) mutex = support::MapProcessLocal<support::Mutex>();
  if (mutex == nullptr) return false;
  const support::Lock lock(*mutex);
  const size_t index = std::ranges::find(instances, nullptr, &Instance::cookie) - instances.begin();
  if (index == instances.size() || IsActiveInstanceInUse()) {
    return library.Redirect<hsa::fn::hsa_init>("hsa_init", RejectInit);
  }
  support::Buffer symbols;
  if (!symbols.Append(library.GetSymbolBytes())) return false;
  instances[index] = {.cookie = cookie, .object = &object, .original_symbols = symbols.Release()};
  return InstallHooks(library, index) && RedirectEntryPoints(library, index);
}

// This is also called at exit, when other threads may still use the active instance.
void RemoveHsaInstance(const uintptr_t* cookie) {
  using namespace hsa_copies;
  const size_t index = std::ranges::find(instances, cookie, &Instance::cookie) - instances.begin();
  if (index == instances.size()) return;
  const support::Lock lock(*mutex);
  instances[index].cookie = nullptr;
  if (index != active_index || reference_count > 0) return;
  for (size_t other = 0; other < instances.size(); ++other) {
    if (instances[other].cookie != nullptr && ActivateInstance(other)) return;
  }
}

}  // namespace quotarig::hooks
