#include "fake_system.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "abi/code_object.h"

namespace quotarig::workload {
namespace {

using hip::Status;

FakeSystem* current_system = nullptr;
thread_local int current_gpu = 0;
const pid_t kTestProcess = getpid();

std::string ToText(const char* text) { return text; }
std::string ToText(const void* handle) {
  return std::to_string(reinterpret_cast<uintptr_t>(handle));
}
std::string ToText(uint64_t number) { return std::to_string(number); }

}  // namespace

struct FakeSystem::Library {
  // Records a call and holds the system's mutex for its duration.
  class RecordedCall {
   public:
    template <typename... Parts>
    explicit RecordedCall(Parts... parts) : lock_(current_system->mutex_) {
      current_system->calls.push_back((ToText(parts) + ...));
    }

    Status Finish(Status status = Status::kSuccess) const { return status; }

    template <typename Value>
    Status WriteResult(Value* result, std::type_identity_t<Value> value) const {
      *result = value;
      return Finish();
    }

    template <typename Handle>
    Status WriteNewHandle(Handle* result) const {
      return WriteResult(result, reinterpret_cast<Handle>(++current_system->handle_count_));
    }

    Status Allocate(void** block, size_t size) const {
      return size > kMemory.count() ? Status::kErrorOutOfMemory : WriteNewHandle(block);
    }

    template <typename Properties>
    Status WriteProperties(Properties* properties) const {
      properties->totalGlobalMem = kMemory.count();
      properties->multiProcessorCount = 304;
      std::strcpy(properties->gcnArchName, "gfx942:sramecc+:xnack-");
      return Finish();
    }

    Status WaitUntil(Instant time) const {
      current_system->now = std::max(current_system->now, time) + current_system->wakeup_latency;
      std::erase_if(current_system->in_flight_,
                    [](Instant end) { return end <= current_system->now; });
      return Finish();
    }

   private:
    std::lock_guard<std::mutex> lock_;
  };

  static Status Launch(hip::Function function, unsigned groups, unsigned, unsigned, unsigned size,
                       unsigned, unsigned, unsigned, hip::Stream stream, void**, void** extra) {
    if (ToText(extra[0]) + ToText(extra[2]) + ToText(extra[4]) != "123" ||
        *static_cast<size_t*>(extra[3]) != 8) {
      return Status::kErrorInvalidValue;
    }
    const uint64_t time = *static_cast<uint64_t*>(extra[1]);
    const RecordedCall call("Launch ", function, " ", groups, "x", size, " ", time, "ns on ",
                            stream);
    const auto injected_error = current_system->launch_errors.find(current_system->launch_count_++);
    if (injected_error != current_system->launch_errors.end())
      return static_cast<Status>(injected_error->second);
    current_system->busy_until_ =
        std::max(current_system->busy_until_, current_system->now) + Duration(time);
    current_system->in_flight_.push_back(current_system->busy_until_);
    current_system->max_in_flight =
        std::max(current_system->max_in_flight, current_system->in_flight_.size());
    return call.Finish();
  }

  static Status Copy(void* to, const void* from, size_t size, hip::CopyKind kind,
                     hip::Stream stream) {
    const bool to_device = kind == hip::CopyKind::kHostToDevice;
    const RecordedCall call("Memcpy ", size, to_device ? " to " : " from ", to_device ? to : from,
                            " on ", stream);
    if (to == nullptr || from == nullptr) return Status::kErrorInvalidValue;
    const auto* host = static_cast<const char*>(to_device ? from : to);
    return call.Finish(host[size - 1] == 0 ? Status::kSuccess : Status::kErrorUnknown);
  }

  static Status LoadModule(hip::Module* module, const void* image) {
    const RecordedCall call("ModuleLoad gpu", current_gpu);
    const std::optional<abi::CodeObject> code = abi::ReadCodeObject(abi::GetImageAt(image));
    // A code object without a target processor would run on both, and is rejected.
    if (!code || !code->IsCompatibleWith("gfx942") || code->IsCompatibleWith("gfx90a")) {
      return Status::kErrorNoBinaryForGpu;
    }
    for (const abi::Kernel& kernel : code->kernels) current_system->symbols_.insert(kernel.name);
    return call.WriteNewHandle(module);
  }

  static std::map<std::string, void*> GetExports() {
    std::map<std::string, void*> exports;
#define EXPORT(name, ...) \
  exports[#name] = reinterpret_cast<void*>(static_cast<hip::fn::name*>(__VA_ARGS__))
    EXPORT(hipInit, [](auto) {
      current_system->on_init();
      return RecordedCall("Init").Finish();
    });
    EXPORT(hipGetDeviceCount,
           [](auto count) { return RecordedCall("GetDeviceCount").WriteResult(count, 2); });
    EXPORT(hipGetDevice,
           [](auto gpu) { return RecordedCall("GetDevice").WriteResult(gpu, current_gpu); });
    EXPORT(hipSetDevice, [](auto gpu) {
      const RecordedCall call("SetDevice ", gpu);
      return gpu < 2 ? call.WriteResult(&current_gpu, gpu) : Status::kErrorInvalidDevice;
    });
    EXPORT(hipGetDeviceProperties, [](auto out, auto gpu) {
      return RecordedCall("Properties ", gpu).WriteProperties(out);
    });
    EXPORT(hipGetDevicePropertiesR0600, [](auto out, auto gpu) {
      return RecordedCall("PropertiesR0600 ", gpu).WriteProperties(out);
    });
    EXPORT(hipDeviceTotalMem, [](auto total, auto gpu) {
      return RecordedCall("DeviceTotalMem ", gpu).WriteResult(total, kMemory.count());
    });
    EXPORT(hipDeviceSynchronize, [] { return RecordedCall("DeviceSynchronize").Finish(); });
    EXPORT(hipDeviceReset, [] { return RecordedCall("DeviceReset").Finish(); });
    EXPORT(hipGetLastError, [] { return RecordedCall("GetLastError").Finish(); });
    EXPORT(hipPeekAtLastError, [] { return RecordedCall("PeekAtLastError").Finish(); });
    EXPORT(hipMemGetInfo, [](auto free, auto total) {
      *total = kMemory.count();
      return RecordedCall("MemGetInfo").WriteResult(free, 123);
    });
    EXPORT(hipMalloc, [](auto block, auto size) {
      return RecordedCall("Malloc ", size, " gpu", current_gpu).Allocate(block, size);
    });
    EXPORT(hipExtMallocWithFlags, [](auto block, auto size, auto) {
      return RecordedCall("ExtMallocWithFlags ", size, " gpu", current_gpu).Allocate(block, size);
    });
    EXPORT(hipHostMalloc, [](auto block, auto size, auto) {
      return RecordedCall("HostMalloc ", size, " gpu", current_gpu).Allocate(block, size);
    });
    EXPORT(hipFree, [](auto block) { return RecordedCall("Free ", block).Finish(); });
    EXPORT(hipHostFree, [](auto block) { return RecordedCall("HostFree ", block).Finish(); });
    EXPORT(hipMemset, [](auto block, auto, auto size) {
      return RecordedCall("Memset ", block, " ", size).Finish();
    });
    EXPORT(hipMemcpyAsync, Copy);
    EXPORT(hipStreamCreateWithFlags, [](auto stream, auto) {
      return RecordedCall("StreamCreate gpu", current_gpu).WriteNewHandle(stream);
    });
    EXPORT(hipDeviceGetStreamPriorityRange, [](auto least, auto greatest) {
      *greatest = -1;
      return RecordedCall("PriorityRange").WriteResult(least, 1);
    });
    EXPORT(hipStreamCreateWithPriority, [](auto stream, auto, auto priority) {
      return RecordedCall("StreamCreate ", priority < 0 ? "high" : "low").WriteNewHandle(stream);
    });
    EXPORT(hipExtStreamCreateWithCUMask, [](auto stream, auto words, auto mask) {
      return RecordedCall("StreamCreate ", words, " words, last ", mask[words - 1])
          .WriteNewHandle(stream);
    });
    // The handle of a graph is the number of its kernels.
    EXPORT(hipStreamBeginCapture, [](auto, auto) {
      return RecordedCall("BeginCapture")
          .WriteResult(&current_system->launch_count_at_capture_, current_system->launch_count_);
    });
    EXPORT(hipStreamEndCapture, [](auto, auto graph) {
      const size_t kernels =
          current_system->launch_count_ - current_system->launch_count_at_capture_;
      return RecordedCall("EndCapture").WriteResult(graph, reinterpret_cast<hip::Graph>(kernels));
    });
    EXPORT(hipGraphInstantiate, [](auto result, auto graph, auto, auto, auto) {
      return RecordedCall("Instantiate")
          .WriteResult(result, reinterpret_cast<hip::GraphExec>(graph));
    });
    EXPORT(hipGraphLaunch,
           [](auto graph, auto) { return RecordedCall("GraphLaunch of ", graph).Finish(); });
    EXPORT(hipStreamSynchronize, [](auto stream) {
      return RecordedCall("StreamSynchronize ", stream).WaitUntil(current_system->busy_until_);
    });
    EXPORT(hipEventCreateWithFlags,
           [](auto event, auto) { return RecordedCall("EventCreate").WriteNewHandle(event); });
    EXPORT(hipEventRecord, [](auto event, auto) {
      return RecordedCall("EventRecord")
          .WriteResult(&current_system->events_[event], current_system->busy_until_);
    });
    EXPORT(hipEventSynchronize, [](auto event) {
      return RecordedCall("EventSynchronize").WaitUntil(current_system->events_.at(event));
    });
    EXPORT(hipModuleLoadData, LoadModule);
    EXPORT(hipModuleGetFunction, [](auto function, auto, auto name) {
      const RecordedCall call("GetFunction ", name);
      return current_system->symbols_.contains(name) ? call.WriteNewHandle(function)
                                                     : Status::kErrorNotFound;
    });
    EXPORT(hipModuleLaunchKernel, Launch);
#undef EXPORT
    return exports;
  }
};

Instant FakeSystem::Now() {
  const std::lock_guard lock(mutex_);
  ++clock_read_count;
  return now;
}

void FakeSystem::Sleep(Duration duration) {
  const std::lock_guard lock(mutex_);
  now += duration;
}

void FakeSystem::SleepUntil(Instant time) {
  const std::lock_guard lock(mutex_);
  now = std::max(now, time);
}

HipApi FakeSystem::LoadHip() {
  current_system = this;
  ++load_count;
  const std::map<std::string, void*> exports = Library::GetExports();
  return BindHip([&](const char* name) {
    return missing_functions.contains(name) || !exports.contains(name) ? nullptr : exports.at(name);
  });
}

void FakeSystem::Exec(int /*slot*/, uint64_t /*seed*/) { Fail("a test cannot exec"); }

void FakeSystem::Fail(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  failures.emplace_back(reason);
}

std::vector<std::string> FakeSystem::GetCallsWithPrefix(std::string_view prefix) const {
  std::vector<std::string> found = calls;
  std::erase_if(found, [&](const std::string& call) { return !call.starts_with(prefix); });
  return found;
}

}  // namespace quotarig::workload

// A forked child lacks the other threads, so LeakSanitizer would report their allocations as leaks.
extern "C" [[gnu::visibility("default")]] int __lsan_is_turned_off() {
  return getpid() != quotarig::workload::kTestProcess;
}
