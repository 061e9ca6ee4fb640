#include "fakes/hsa/loader/executables.h"

#include <algorithm>
#include <map>

#include "abi/code_object.h"
#include "fakes/common/file.h"
#include "fakes/hsa/memory/memory.h"
#include "fakes/hsa/memory/sparse_memory.h"
#include "fakes/hsa/queue/blits.h"
#include "fakes/hsa/queue/probe.h"

namespace quotarig::fake_hsa {
namespace {

constexpr size_t kVariableAlignmentBytes = 256;

struct Reader {
  std::optional<abi::CodeObject> object;  // nullopt if invalid, which fails at load time
};

struct LoadedVariable {
  std::string name;
  hsa::Agent agent;
  fakes::Range memory;
  bool is_const = false;
  bool is_definition = true;  // false if the program supplied its address
};

struct Symbol {
  hsa::Symbol handle;
  hsa::Agent agent;
};

struct Executable {
  hsa::Profile profile = hsa::Profile::kBase;
  std::atomic<bool> frozen = false;
  // Guarded by GetTableMutex():
  std::multimap<std::string, Symbol> symbols;
  std::vector<void*> blocks;
};

auto& GetReaders() { return fakes::GetForkInherited<fakes::HandleTable<Reader>>(); }
auto& GetExecutables() { return fakes::GetForkInherited<fakes::HandleTable<Executable>>(); }
auto& GetKernels() { return fakes::GetForkInherited<fakes::HandleTable<LoadedKernel>>(); }
auto& GetVariables() { return fakes::GetForkInherited<fakes::HandleTable<LoadedVariable>>(); }

std::string GetSymbolName(const LoadedKernel& kernel) {
  return kernel.name + std::string(abi::kDescriptorSuffix);
}

void AddSymbol(Executable& executable, const std::string& name, const void* object,
               hsa::Agent agent) {
  const std::lock_guard lock(fakes::GetTableMutex());
  executable.symbols.emplace(name, Symbol{{ToAddress(object)}, agent});
}

void AddVariable(Executable& executable, const LoadedVariable& variable) {
  AddSymbol(executable, variable.name,
            GetVariables().Add(std::make_shared<LoadedVariable>(variable)), variable.agent);
}

std::optional<hsa::Symbol> FindSymbol(const Executable& executable, const std::string& name,
                                      hsa::Agent agent) {
  const std::lock_guard lock(fakes::GetTableMutex());
  for (auto [entry, end] = executable.symbols.equal_range(name); entry != end; ++entry) {
    if (entry->second.agent == agent) return entry->second.handle;
  }
  return std::nullopt;
}

// All variables share one block, which copies treat as device memory but which is not charged.
bool LoadVariables(Executable& executable, const Agent& gpu, const abi::CodeObject& object) {
  const auto pad_size = [](size_t size) {
    return (size / kVariableAlignmentBytes + 1) * kVariableAlignmentBytes;
  };
  size_t total = 0;
  for (const abi::Variable& variable : object.variables) {
    if (Bytes(variable.size) > gpu.gpu.vram) return false;
    total += pad_size(variable.size);
  }
  if (total == 0) return true;
  auto* next = static_cast<char*>(ReservePages(RoundUpToGranule(total)));
  if (next == nullptr) return false;
  AddBlock({{next, total}, Origin::kLoader, &gpu.pools.front()});
  {
    const std::lock_guard lock(fakes::GetTableMutex());
    executable.blocks.push_back(next);
  }
  for (const abi::Variable& variable : object.variables) {
    variable.initial_data.copy(next, variable.size);
    AddVariable(executable,
                {variable.name, gpu.handle(), {next, variable.size}, variable.is_const});
    next += pad_size(variable.size);
  }
  return true;
}

Status CreateReader(std::string_view image, hsa::CodeObjectReader* reader) {
  if (image.empty() || reader == nullptr) return Status::kInvalidArgument;
  *reader = {
      ToAddress(GetReaders().Add(std::make_shared<Reader>(Reader{abi::ReadCodeObject(image)})))};
  return Status::kSuccess;
}

template <typename Visit>
Status IterateSymbols(hsa::Executable handle, Visit visit) {
  const auto executable = GetExecutables().Find(handle.handle);
  if (executable == nullptr) return Status::kInvalidExecutable;
  std::unique_lock lock(fakes::GetTableMutex());
  const auto symbols = executable->symbols;
  lock.unlock();
  for (const auto& [name, symbol] : symbols) {
    if (const Status status = visit(symbol); status != Status::kSuccess) return status;
  }
  return Status::kSuccess;
}

Status ValidateExecutable(hsa::Executable handle, uint32_t* result) {
  if (GetExecutables().Find(handle.handle) == nullptr) return Status::kInvalidExecutable;
  return result == nullptr ? Status::kInvalidArgument : WriteValue<uint32_t>(result, 0);
}

// As in ROCr, variable attributes of a kernel and kernel attributes of a variable are zero.
Status WriteSymbolInfo(const LoadedKernel* kernel, const LoadedVariable& variable,
                       hsa::SymbolInfo attribute, void* value) {
  const abi::KernelDescriptor descriptor =
      kernel != nullptr ? kernel->descriptor : abi::KernelDescriptor();
  switch (attribute) {
    using enum hsa::SymbolInfo;
    case kType:
      return WriteValue<hsa::SymbolKind>(
          value, kernel != nullptr ? hsa::SymbolKind::kKernel : hsa::SymbolKind::kVariable);
    case kNameLength:
      return WriteValue<uint32_t>(value, static_cast<uint32_t>(variable.name.size()));
    case kName:  // with no NUL
      variable.name.copy(static_cast<char*>(value), std::string::npos);
      return Status::kSuccess;
    case kAgent:
      return WriteValue<hsa::Agent>(value, variable.agent);
    case kLinkage:
      return WriteValue<uint32_t>(value, 1);  // program
    case kIsDefinition:
      return WriteValue<bool>(value, variable.is_definition);
    case kVariableAddress:
      return WriteValue<uint64_t>(value, ToAddress(variable.memory.base));
    case kVariableSize:
      return WriteValue<uint32_t>(value, static_cast<uint32_t>(variable.memory.size));
    case kVariableAlignment:
      return WriteValue<uint32_t>(value, kVariableAlignmentBytes);
    case kVariableAllocation:
      return WriteValue<uint32_t>(value, 0);  // for each agent
    case kVariableSegment:
      return WriteValue<uint32_t>(value, variable.is_const ? 1 : 0);
    case kVariableIsConst:
      return WriteValue<bool>(value, variable.is_const);
    case kKernelObject:
      return WriteValue<uint64_t>(value, ToAddress(kernel));
    case kKernelKernargSegmentSize:
      return WriteValue<uint32_t>(value, descriptor.kernarg_size);
    case kKernelKernargSegmentAlignment:
      return WriteValue<uint32_t>(value, 16);
    case kKernelGroupSegmentSize:
      return WriteValue<uint32_t>(value, descriptor.group_segment_size);
    case kKernelPrivateSegmentSize:
      return WriteValue<uint32_t>(value, descriptor.private_segment_size);
    case kKernelDynamicCallstack:
      return WriteValue<bool>(value, false);
  }
  return ReportUnknownAttribute("hsa_executable_symbol_get_info", static_cast<uint32_t>(attribute));
}

// The loader extension. Host and device addresses of loaded objects are identical.
Status QueryHostAddress(const void* device, const void** host) {
  if (host == nullptr || (!FindKernel(ToAddress(device)) && !FindBlock(device))) {
    return Status::kInvalidArgument;
  }
  *host = device;
  return Status::kSuccess;
}

Status QueryExecutable(const void* device, hsa::Executable* result) {
  const std::optional<Block> block = FindBlock(device);
  const auto matches_address = [&](const auto& entry) {
    return entry.second.handle.handle == ToAddress(device);
  };
  for (const auto& [sequence, executable] : GetExecutables().ListByInsertionOrder()) {
    const std::lock_guard lock(fakes::GetTableMutex());
    if (result != nullptr &&
        (std::ranges::any_of(executable->symbols, matches_address) ||
         (block && std::ranges::count(executable->blocks, block->base) != 0))) {
      *result = {ToAddress(executable.get())};
      return Status::kSuccess;
    }
  }
  return Status::kInvalidArgument;
}

Status CreateReaderFromFileRange(int fd, size_t offset, size_t size,
                                 hsa::CodeObjectReader* reader) {
  const std::optional<std::string> file = fakes::ReadRegularFile(fd);
  if (!file) return Status::kInvalidFile;
  if (offset > file->size() || size > file->size() - offset) return Status::kInvalidCodeObject;
  return CreateReader(std::string_view{*file}.substr(offset, size), reader);
}

Status IterateExecutables(hsa::Visitor<hsa::Executable> visit, void* data) {
  if (visit == nullptr) return Status::kInvalidArgument;
  for (const auto& [sequence, executable] : GetExecutables().ListByInsertionOrder()) {
    const Status status = visit({ToAddress(executable.get())}, data);
    if (status != Status::kSuccess) return status;
  }
  return Status::kSuccess;
}

}  // namespace

constinit const hsa::LoaderTable kLoaderTable = {
    QueryHostAddress,
    [](auto...) { return ReportUnsupported("hsa_ven_amd_loader_query_segment_descriptors"); },
    QueryExecutable,
    [](auto...) {
      return ReportUnsupported("hsa_ven_amd_loader_executable_iterate_loaded_code_objects");
    },
    [](auto...) { return ReportUnsupported("hsa_ven_amd_loader_loaded_code_object_get_info"); },
    CreateReaderFromFileRange,
    IterateExecutables};

void LoadedKernel::RegisterKernel() {
  GetSharedState();
  const uint64_t generation_tag = uint64_t{fakes::GetForkGeneration()} + 1;
  cached_kernel_id = generation_tag << 32 |
                     channel::SendRequest(channel::RequestKind::kRegisterKernel, name).value;
}

LoadedKernel* FindKernel(uint64_t kernel_object) {
  return GetKernels().FindUnlocked(kernel_object).get();
}

extern "C" {

// Where a debugger looks for the loaded code objects: a struct r_debug that lists none.
constinit uint64_t _amdgpu_r_debug[5] = {};

Status hsa_code_object_reader_create_from_memory(const void* image, size_t size,
                                                 hsa::CodeObjectReader* reader) {
  QUOTARIG_ENTER();
  if (image == nullptr) return Status::kInvalidArgument;
  return CreateReader({static_cast<const char*>(image), size}, reader);
}

Status hsa_code_object_reader_create_from_file(int fd, hsa::CodeObjectReader* reader) {
  QUOTARIG_ENTER();
  const std::optional<std::string> image = fakes::ReadRegularFile(fd);
  return image ? CreateReader(*image, reader) : Status::kInvalidFile;
}

Status hsa_code_object_reader_destroy(hsa::CodeObjectReader reader) {
  QUOTARIG_ENTER();
  return GetReaders().Remove(reader.handle) ? Status::kSuccess : Status::kInvalidCodeObjectReader;
}

Status hsa_executable_create_alt(hsa::Profile profile, hsa::RoundingMode /*rounding*/,
                                 const char* /*options*/, hsa::Executable* handle) {
  QUOTARIG_ENTER();
  if (handle == nullptr) return Status::kInvalidArgument;
  const auto executable = std::make_shared<Executable>();
  executable->profile = profile;
  *handle = {ToAddress(GetExecutables().Add(executable))};
  return Status::kSuccess;
}

Status hsa_executable_load_agent_code_object(hsa::Executable handle, hsa::Agent agent,
                                             hsa::CodeObjectReader reader_handle,
                                             const char* /*options*/,
                                             hsa::LoadedCodeObject* loaded) {
  QUOTARIG_ENTER();
  const auto executable = GetExecutables().Find(handle.handle);
  const auto reader = GetReaders().Find(reader_handle.handle);
  const Agent* gpu = FindGpu(agent.handle);
  if (executable == nullptr) return Status::kInvalidExecutable;
  if (gpu == nullptr) return Status::kInvalidAgent;
  if (reader == nullptr) return Status::kInvalidCodeObjectReader;
  if (executable->frozen) return Status::kFrozenExecutable;
  if (!reader->object) return Status::kInvalidCodeObject;
  if (!reader->object->IsCompatibleWith(gpu->gpu.gfx)) return Status::kIncompatibleArguments;
  if (!LoadVariables(*executable, *gpu, *reader->object)) return Status::kOutOfResources;
  for (const abi::Kernel& metadata : reader->object->kernels) {
    const auto kernel = std::make_shared<LoadedKernel>();
    kernel->descriptor = {metadata.group_segment_size, metadata.private_segment_size,
                          metadata.kernarg_size};
    kernel->name = metadata.name;
    kernel->argument_count = metadata.arguments.size();
    kernel->is_ordinary = !IsBlit(*kernel) && !IsProbe(*kernel);
    kernel->agent = agent;
    AddSymbol(*executable, GetSymbolName(*kernel), GetKernels().Add(kernel), agent);
  }
  if (loaded != nullptr) *loaded = {handle.handle};
  return Status::kSuccess;
}

Status hsa_executable_agent_global_variable_define(hsa::Executable handle, hsa::Agent agent,
                                                   const char* name, void* address) {
  QUOTARIG_ENTER();
  if (name == nullptr) return Status::kInvalidArgument;
  const auto executable = GetExecutables().Find(handle.handle);
  if (executable == nullptr) return Status::kInvalidExecutable;
  if (FindAgent(agent.handle) == nullptr) return Status::kInvalidAgent;
  if (executable->frozen) return Status::kFrozenExecutable;
  if (FindSymbol(*executable, name, agent)) return Status::kVariableAlreadyDefined;
  AddVariable(*executable,
              {.name = name, .agent = agent, .memory = {address}, .is_definition = false});
  return Status::kSuccess;
}

Status hsa_executable_freeze(hsa::Executable handle, const char* /*options*/) {
  QUOTARIG_ENTER();
  const auto executable = GetExecutables().Find(handle.handle);
  if (executable == nullptr) return Status::kInvalidExecutable;
  return executable->frozen.exchange(true) ? Status::kFrozenExecutable : Status::kSuccess;
}

Status hsa_executable_validate(hsa::Executable handle, uint32_t* result) {
  QUOTARIG_ENTER();
  return ValidateExecutable(handle, result);
}

Status hsa_executable_validate_alt(hsa::Executable handle, const char* /*options*/,
                                   uint32_t* result) {
  QUOTARIG_ENTER();
  return ValidateExecutable(handle, result);
}

Status hsa_executable_get_info(hsa::Executable handle, hsa::ExecutableInfo attribute, void* value) {
  QUOTARIG_ENTER();
  const auto executable = GetExecutables().Find(handle.handle);
  if (executable == nullptr) return Status::kInvalidExecutable;
  if (value == nullptr) return Status::kInvalidArgument;
  switch (attribute) {
    case hsa::ExecutableInfo::kProfile:
      return WriteValue<hsa::Profile>(value, executable->profile);
    case hsa::ExecutableInfo::kState:
      return WriteValue<uint32_t>(value, executable->frozen ? 1 : 0);
    case hsa::ExecutableInfo::kDefaultFloatRoundingMode:
      return WriteValue<hsa::RoundingMode>(value, hsa::RoundingMode::kNear);
  }
  return ReportUnknownAttribute(__func__, static_cast<uint32_t>(attribute));
}

Status hsa_executable_destroy(hsa::Executable handle) {
  QUOTARIG_ENTER();
  const auto executable = GetExecutables().Remove(handle.handle);
  if (executable == nullptr) return Status::kInvalidExecutable;
  for (const auto& [name, symbol] : executable->symbols) {
    if (!GetKernels().Remove(symbol.handle.handle)) GetVariables().Remove(symbol.handle.handle);
  }
  for (void* block : executable->blocks) FreeBlock(block, Origin::kLoader);
  return Status::kSuccess;
}

Status hsa_executable_get_symbol_by_name(hsa::Executable handle, const char* name,
                                         const hsa::Agent* agent, hsa::Symbol* symbol) {
  QUOTARIG_ENTER();
  if (name == nullptr || symbol == nullptr) return Status::kInvalidArgument;
  const auto executable = GetExecutables().Find(handle.handle);
  if (executable == nullptr) return Status::kInvalidExecutable;
  const auto found = agent == nullptr ? std::nullopt : FindSymbol(*executable, name, *agent);
  return found ? WriteValue<hsa::Symbol>(symbol, *found) : Status::kInvalidSymbolName;
}

Status hsa_executable_iterate_symbols(hsa::Executable handle, hsa::SymbolVisitor visit,
                                      void* data) {
  QUOTARIG_ENTER();
  if (visit == nullptr) return Status::kInvalidArgument;
  return IterateSymbols(handle,
                        [&](const Symbol& symbol) { return visit(handle, symbol.handle, data); });
}

Status hsa_executable_iterate_agent_symbols(hsa::Executable handle, hsa::Agent agent,
                                            hsa::AgentSymbolVisitor visit, void* data) {
  QUOTARIG_ENTER();
  if (visit == nullptr) return Status::kInvalidArgument;
  return IterateSymbols(handle, [&](const Symbol& symbol) {
    return symbol.agent == agent ? visit(handle, agent, symbol.handle, data) : Status::kSuccess;
  });
}

Status hsa_executable_symbol_get_info(hsa::Symbol symbol, hsa::SymbolInfo attribute, void* value) {
  QUOTARIG_ENTER();
  if (value == nullptr) return Status::kInvalidArgument;
  if (const LoadedKernel* kernel = FindKernel(symbol.handle)) {
    return WriteSymbolInfo(kernel, {GetSymbolName(*kernel), kernel->agent}, attribute, value);
  }
  const auto variable = GetVariables().Find(symbol.handle);
  if (variable == nullptr) return Status::kInvalidExecutableSymbol;
  return WriteSymbolInfo(nullptr, *variable, attribute, value);
}

}  // extern "C"
}  // namespace quotarig::fake_hsa
