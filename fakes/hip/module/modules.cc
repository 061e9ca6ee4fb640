#include "fakes/hip/module/modules.h"

#include <fcntl.h>

#include <algorithm>

#include "abi/amdgpu_elf.h"
#include "fakes/common/file.h"
#include "fakes/hip/memory/memory.h"
#include "fakes/hip/module/bundles.h"

namespace quotarig::fake_hip {
namespace {

// Far above HIP's limit. Prevents allocating a corrupt kernarg size on every launch.
constexpr uint32_t kMaxArgumentBytes = 1 << 20;

auto& GetFunctionTable() { return fakes::GetForkInherited<fakes::HandleTable<Function>>(); }

}  // namespace

class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() {
    for (const auto& [name, function] : functions_)
      GetFunctionTable().Remove(ToAddress(function.get()));
    for (const auto& [name, variable] : variables_) GetBlockTable().Remove(variable.base);
    if (executable_.handle != 0) hsa_executable_destroy(executable_);
  }

  Status Load(const Device& device, std::string_view image) {
    std::unique_ptr<char[]> decompressed;
    HIP_TRY(ExtractCodeObject(device, image, decompressed));
    std::optional<abi::CodeObject> object = abi::ReadCodeObject(image);
    if (!object) return kErrorInvalidImage;
    if (!object->IsCompatibleWith(device.gfx)) return kErrorNoBinaryForGpu;
    if (!LoadExecutable(device, image)) return kErrorSharedObjectInitFailed;
    for (abi::Kernel& kernel : object->kernels) {
      if (kernel.kernarg_size > kMaxArgumentBytes) return kErrorInvalidImage;
      const uint64_t kernel_object = GetKernelObject(device, kernel.name);
      if (kernel_object == 0) return kErrorSharedObjectSymbolNotFound;
      const auto function =
          std::make_shared<Function>(Function{&device, std::move(kernel), kernel_object});
      if (functions_.emplace(function->kernel.name, function).second)
        GetFunctionTable().Add(function);
    }
    device_ = &device;
    hsa_executable_iterate_symbols(executable_, AddVariable, this);
    return kSuccess;
  }

  FunctionPtr FindFunctionByName(const std::string& name) const {
    const auto found = functions_.find(name);
    return found == functions_.end() ? nullptr : found->second;
  }

  // Returns a range with a null base if there is no variable `name`.
  fakes::Range FindVariableByName(const std::string& name) const {
    const auto found = variables_.find(name);
    return found == variables_.end() ? fakes::Range{} : found->second;
  }

  unsigned function_count() const { return static_cast<unsigned>(functions_.size()); }

 private:
  static hsa::Status AddVariable(hsa::Executable /*executable*/, hsa::Symbol symbol, void* data) {
    Module& module = *static_cast<Module*>(data);
    const auto read = [&](hsa::SymbolInfo attribute, auto value) {
      hsa_executable_symbol_get_info(symbol, attribute, &value);
      return value;
    };
    if (read(hsa::SymbolInfo::kType, hsa::SymbolKind::kKernel) == hsa::SymbolKind::kVariable) {
      std::string name(read(hsa::SymbolInfo::kNameLength, 0U), '\0');
      hsa_executable_symbol_get_info(symbol, hsa::SymbolInfo::kName, name.data());
      const fakes::Range variable{
          read(hsa::SymbolInfo::kVariableAddress, static_cast<void*>(nullptr)),
          read(hsa::SymbolInfo::kVariableSize, 0U)};
      if (variable.size != 0 &&
          GetBlockTable().Add({variable, MemoryKind::kDevice, Origin::kVariable, module.device_})) {
        module.variables_.emplace(std::move(name), variable);
      }
    }
    return hsa::Status::kSuccess;
  }

  bool LoadExecutable(const Device& device, std::string_view image) {
    constexpr hsa::Status kOk = hsa::Status::kSuccess;
    hsa::CodeObjectReader reader{};
    if (hsa_code_object_reader_create_from_memory(image.data(), image.size(), &reader) != kOk) {
      return false;
    }
    const bool loaded = hsa_executable_create_alt(hsa::Profile::kFull, hsa::RoundingMode::kDefault,
                                                  nullptr, &executable_) == kOk &&
                        hsa_executable_load_agent_code_object(executable_, device.agent, reader,
                                                              nullptr, nullptr) == kOk &&
                        hsa_executable_freeze(executable_, nullptr) == kOk;
    hsa_code_object_reader_destroy(reader);
    return loaded;
  }

  uint64_t GetKernelObject(const Device& device, const std::string& name) const {
    const std::string descriptor = name + std::string(abi::kDescriptorSuffix);
    hsa::Symbol symbol{};
    uint64_t object = 0;
    hsa_executable_get_symbol_by_name(executable_, descriptor.c_str(), &device.agent, &symbol);
    hsa_executable_symbol_get_info(symbol, hsa::SymbolInfo::kKernelObject, &object);
    return object;
  }

  const Device* device_ = nullptr;
  hsa::Executable executable_{};
  std::map<std::string, FunctionPtr> functions_;
  std::map<std::string, fakes::Range> variables_;
};

namespace {

auto& GetModuleTable() { return fakes::GetForkInherited<fakes::HandleTable<Module>>(); }

Status LoadModule(hip::Module* handle, std::string_view image) {
  const auto module = std::make_shared<Module>();
  HIP_TRY(module->Load(GetCurrentDevice(), image));
  return WriteHandle(handle, GetModuleTable().Add(module));
}

Status LoadModuleFromMemory(hip::Module* handle, const void* image) {
  if (handle == nullptr || image == nullptr) return kErrorInvalidValue;
  return LoadModule(handle, GetImageBytes(image));
}

Status LoadModuleFile(hip::Module* handle, const char* path) {
  if (handle == nullptr || path == nullptr) return kErrorInvalidValue;
  const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return kErrorFileNotFound;
  const std::optional<std::string> image = fakes::ReadRegularFile(fd);
  close(fd);
  if (!image) return kErrorFileNotFound;
  return image->empty() && !IsRocmAtLeast(7) ? kErrorInvalidValue : LoadModule(handle, *image);
}

Status UnloadModule(hip::Module handle) {
  if (handle == nullptr) return kErrorInvalidHandle;
  return GetModuleTable().Remove(ToAddress(handle)) ? kSuccess : kErrorNotFound;
}

template <typename Body>
Status RunModuleApi(hip::Module handle, Body body, const char* function = __builtin_FUNCTION()) {
  return RunApi(
      [&] {
        const auto module = GetModuleTable().Find(ToAddress(handle));
        return module == nullptr ? kErrorInvalidHandle : body(*module);
      },
      function);
}

Status WriteFunctionHandle(hip::Function* out, const Module& module, const char* name) {
  if (out == nullptr || name == nullptr || *name == '\0') return kErrorInvalidValue;
  const FunctionPtr function = module.FindFunctionByName(name);
  return function == nullptr ? kErrorNotFound : WriteHandle(out, function.get());
}

Status WriteVariableRange(void** base, size_t* size, const Module& module, const char* name) {
  if ((!base && !size) || name == nullptr || *name == '\0') return kErrorInvalidValue;
  const fakes::Range variable = module.FindVariableByName(name);
  if (variable.base == nullptr) return kErrorNotFound;
  WriteOptionalOutput(base, variable.base);
  WriteOptionalOutput(size, variable.size);
  return kSuccess;
}

}  // namespace

hsa::DispatchPacket Function::MakeDispatchPacket() const {
  return {.setup = 3,
          .workgroup_size = {1, 1, 1},
          .grid_size = {1, 1, 1},
          .private_segment_size = kernel.private_segment_size,
          .group_segment_size = kernel.group_segment_size,
          .kernel_object = kernel_object};
}

Status LazyModule::GetOrLoadModule(const Device& device, std::shared_ptr<const Module>& module) {
  std::shared_ptr<Module> new_module;  // if it loses the race, destroyed after unlocking
  std::unique_lock lock(fakes::GetTableMutex());
  if (!by_device_.contains(device.index)) {
    lock.unlock();
    new_module = std::make_shared<Module>();
    HIP_TRY(new_module->Load(device, GetImageBytes(image_)));
    lock.lock();
    by_device_.emplace(device.index, new_module);
  }
  return WriteOutput(&module, by_device_[device.index]);
}

Status LazyModule::GetFunction(const Device& device, const std::string& name,
                               FunctionPtr& function) {
  std::shared_ptr<const Module> module;
  HIP_TRY(GetOrLoadModule(device, module));
  function = module->FindFunctionByName(name);
  return function == nullptr ? kErrorInvalidDeviceFunction : kSuccess;
}

Status LazyModule::GetVariable(const Device& device, const std::string& name,
                               fakes::Range& variable) {
  std::shared_ptr<const Module> module;
  HIP_TRY(GetOrLoadModule(device, module));
  variable = module->FindVariableByName(name);
  return variable.base == nullptr ? kErrorInvalidSymbol : kSuccess;
}

FunctionPtr FindFunction(hip::Function handle) {
  return GetFunctionTable().Find(ToAddress(handle));
}

const Function* FindFunctionUnowned(hip::Function handle) {
  return GetFunctionTable().FindUnlocked(ToAddress(handle)).get();
}

extern "C" {

Status hipModuleLoad(hip::Module* handle, const char* path) {
  return RunApi([&] { return LoadModuleFile(handle, path); });
}

Status hipModuleLoadData(hip::Module* handle, const void* image) {
  return RunApi([&] { return LoadModuleFromMemory(handle, image); });
}

// The options are for a just-in-time compiler, which ROCm does not use here either.
Status hipModuleLoadDataEx(hip::Module* handle, const void* image, unsigned /*count*/,
                           int* /*options*/, void** /*values*/) {
  return RunApi([&] { return LoadModuleFromMemory(handle, image); });
}

Status hipModuleLoadFatBinary(hip::Module* handle, const void* image) {
  return RunApi([&] { return LoadModuleFromMemory(handle, image); });
}

Status hipModuleUnload(hip::Module handle) {
  return RunApi([&] { return UnloadModule(handle); });
}

Status hipModuleGetFunction(hip::Function* out, hip::Module handle, const char* name) {
  return RunModuleApi(handle,
                      [&](const Module& module) { return WriteFunctionHandle(out, module, name); });
}

Status hipModuleGetFunctionCount(unsigned* count, hip::Module handle) {
  return RunModuleApi(
      handle, [&](const Module& module) { return WriteOutput(count, module.function_count()); });
}

Status hipModuleGetGlobal(void** base, size_t* size, hip::Module handle, const char* name) {
  return RunModuleApi(
      handle, [&](const Module& module) { return WriteVariableRange(base, size, module, name); });
}

// A ROCm 7 library is implemented as a module on the current device, and its kernels as functions.
Status hipLibraryLoadData(hip::Module* handle, const void* image, int* /*jit_options*/,
                          void** /*jit_values*/, unsigned /*jit_count*/, int* /*options*/,
                          void** /*values*/, unsigned /*count*/) {
  return RunApi([&] { return LoadModuleFromMemory(handle, image); });
}

Status hipLibraryLoadFromFile(hip::Module* handle, const char* path, int* /*jit_options*/,
                              void** /*jit_values*/, unsigned /*jit_count*/, int* /*options*/,
                              void** /*values*/, unsigned /*count*/) {
  return RunApi([&] { return LoadModuleFile(handle, path); });
}

Status hipLibraryUnload(hip::Module handle) {
  return RunApi([&] { return UnloadModule(handle); });
}

Status hipLibraryGetKernel(hip::Function* out, hip::Module handle, const char* name) {
  return RunModuleApi(handle,
                      [&](const Module& module) { return WriteFunctionHandle(out, module, name); });
}

Status hipLibraryGetKernelCount(unsigned* count, hip::Module handle) {
  return RunModuleApi(
      handle, [&](const Module& module) { return WriteOutput(count, module.function_count()); });
}

Status hipLibraryGetGlobal(void** base, size_t* size, hip::Module handle, const char* name) {
  return RunModuleApi(
      handle, [&](const Module& module) { return WriteVariableRange(base, size, module, name); });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
