// The fat binaries, kernel stubs and variable shadows that compiler-generated code registers before
// main. Registration does not initialize HSA, except for a managed variable.
#include <cstring>

#include "fakes/hip/memory/memory.h"
#include "fakes/hip/module/modules.h"

namespace quotarig::fake_hip {
namespace {

struct Registration {
  std::shared_ptr<LazyModule> binary;
  std::string name;
  bool is_variable = false;
  fakes::Range managed;  // a managed variable's storage, shared by all devices
};

auto& GetFatBinaryTable() { return fakes::GetForkInherited<fakes::HandleTable<LazyModule>>(); }

// Keyed by stub or shadow address. Guarded by the handle table mutex.
using RegistrationMap = std::map<const void*, std::shared_ptr<const Registration>>;
auto& GetRegistrations() { return fakes::GetForkInherited<RegistrationMap>(); }

void RegisterSymbol(void* handle, const void* key, const char* name, bool is_variable,
                    const fakes::Range& managed = {}) {
  const auto binary = GetFatBinaryTable().Find(ToAddress(handle));
  if (binary == nullptr || name == nullptr) return;
  const auto registration =
      std::make_shared<Registration>(Registration{binary, name, is_variable, managed});
  RegistrationMap& registrations = GetRegistrations();
  const std::lock_guard lock(fakes::GetTableMutex());
  registrations.emplace(key, registration);
}

std::shared_ptr<const Registration> FindRegistration(const void* key, bool is_variable) {
  const RegistrationMap& registrations = GetRegistrations();
  const std::lock_guard lock(fakes::GetTableMutex());
  const auto found = registrations.find(key);
  return found != registrations.end() && found->second->is_variable == is_variable ? found->second
                                                                                   : nullptr;
}

}  // namespace

Status FindRegisteredFunction(const void* stub, const Device& device, FunctionPtr& function) {
  const auto registration = FindRegistration(stub, false);
  if (registration == nullptr) return kErrorInvalidDeviceFunction;
  return registration->binary->GetFunction(device, registration->name, function);
}

Status FindRegisteredVariable(const void* shadow, const Device& device, fakes::Range& variable) {
  const auto registration = FindRegistration(shadow, true);
  if (registration == nullptr) return kErrorInvalidSymbol;
  if (registration->managed.base != nullptr) return WriteOutput(&variable, registration->managed);
  return registration->binary->GetVariable(device, registration->name, variable);
}

extern "C" {

void* __hipRegisterFatBinary(const hip::FatBinaryWrapper* wrapper) {
  if (wrapper == nullptr || wrapper->magic != hip::FatBinaryWrapper::kMagic) return nullptr;
  return GetFatBinaryTable().Add(std::make_shared<LazyModule>(wrapper->bundle));
}

void __hipRegisterFunction(void* handle, const void* stub, char* /*device_function*/,
                           const char* name, unsigned /*thread_limit*/, void* /*thread_id*/,
                           void* /*block_id*/, hip::Dim3* /*block*/, hip::Dim3* /*grid*/,
                           int* /*warp_size*/) {
  RegisterSymbol(handle, stub, name, false);
}

void __hipRegisterVar(void* handle, void* shadow, char* /*host_name*/, char* name, int /*external*/,
                      size_t /*size*/, int /*constant*/, int /*global*/) {
  RegisterSymbol(handle, shadow, name, true);
}

// Host code accesses the variable through `*pointer`, which is set to `initial` if there is no GPU.
void __hipRegisterManagedVar(void* handle, void** pointer, void* initial, const char* name,
                             size_t size, unsigned /*alignment*/) {
  if (size == 0 || GetPlatform().devices.empty() ||
      AllocateBlock(
          pointer,
          {{nullptr, size}, MemoryKind::kManaged, Origin::kVariable, &GetCurrentDevice()}) !=
          kSuccess) {
    *pointer = initial;
    return;
  }
  std::memcpy(*pointer, initial, size);
  for (const void* key : {static_cast<void*>(pointer), *pointer}) {
    RegisterSymbol(handle, key, name, true, {*pointer, size});
  }
}

void __hipUnregisterFatBinary(void* handle) {
  const auto binary = GetFatBinaryTable().Remove(ToAddress(handle));
  RegistrationMap& registrations = GetRegistrations();
  const std::lock_guard lock(fakes::GetTableMutex());
  std::erase_if(registrations, [&](const auto& entry) { return entry.second->binary == binary; });
}

Status hipGetFuncBySymbol(hip::Function* out, const void* stub) {
  return RunApi([&] {
    FunctionPtr function;
    HIP_TRY(FindRegisteredFunction(stub, GetCurrentDevice(), function));
    return WriteHandle(out, function.get());
  });
}

Status hipGetSymbolAddress(void** base, const void* shadow) {
  return RunApi([&] {
    fakes::Range variable;
    HIP_TRY(CheckArgument(base != nullptr));
    HIP_TRY(FindRegisteredVariable(shadow, GetCurrentDevice(), variable));
    return WriteOutput(base, variable.base);
  });
}

Status hipGetSymbolSize(size_t* size, const void* shadow) {
  return RunApi([&] {
    fakes::Range variable;
    HIP_TRY(CheckArgument(size != nullptr));
    HIP_TRY(FindRegisteredVariable(shadow, GetCurrentDevice(), variable));
    return WriteOutput(size, variable.size);
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
