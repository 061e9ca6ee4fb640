// libamd_smi's initialization, and enumeration of its sockets and processors.
#include "fakes/smi/amd_smi/handles.h"

#include <algorithm>
#include <bit>
#include <cstdio>

#include "fakes/channel/telemetry_client.h"

namespace quotarig::fake_smi::amd_smi {
namespace {

using amdsmi::Socket;

constexpr RocmVersion kMinSupportedVersion{6, 1};
constexpr RocmVersion kFirstRefCountedVersion{7, 0};

constinit Session session;

// A handle is one of these bases plus a GPU index (for a socket, that of its first GPU). Handles
// are small because pyrsmi 1.0 passes them as C ints, which works with AMD's library only if
// Python's heap is in the first 2 GiB.
constexpr uintptr_t kProcessorHandleBase = 0x10000;
constexpr uintptr_t kSocketHandleBase = 0x20000;

void* MakeHandle(uintptr_t handle_base, uint32_t gpu) {
  return reinterpret_cast<void*>(handle_base + gpu);
}

ApiContext BeginHandleCall(uintptr_t handle_base, const char* function, const void* handle) {
  const uintptr_t gpu = reinterpret_cast<uintptr_t>(handle) - handle_base;
  if (session.init_count == 0) return ApiContext(function, channel::kNoGpu, kNotInitialized);
  if (gpu >= channel::kMaxGpus || (session.gpu_mask >> gpu & 1) == 0) {
    return ApiContext(function, channel::kNoGpu, handle == nullptr ? kInvalidArgument : kNotFound);
  }
  return ApiContext(function, static_cast<uint32_t>(gpu));
}

// All partitions of a package are lost or present together.
uint32_t GetFirstGpuInPackage(const ApiContext& context, uint32_t gpu) {
  return 63 - std::countl_zero(context.reply().first_in_package_mask & (UINT64_MAX >> (63 - gpu)));
}

// If `list` is null, writes only `count`. If it is too short, fills it and still succeeds.
Result WriteHandles(ApiContext& context, const std::vector<void*>& handles, void** list,
                    uint32_t* count) {
  if (!context.Require(count != nullptr, kInvalidArgument).ok()) return context.result();
  if (list == nullptr) return context.WriteValue(count, handles.size());
  context.WriteValue(count, std::min<size_t>(*count, handles.size()));
  std::copy_n(handles.begin(), *count, list);
  return kOk;
}

// A socket still lists a GPU that was lost after initialization.
Result WriteProcessorHandles(const char* function, Socket socket, bool include_gpus,
                             Processor* list, uint32_t* count) {
  ApiContext context = BeginLibraryCall(function).Require(socket != nullptr, kInvalidArgument);
  std::vector<void*> found;
  for (const uint32_t gpu : session.ListGpus()) {
    if (socket == MakeHandle(kSocketHandleBase, GetFirstGpuInPackage(context, gpu)))
      found.push_back(GetProcessorHandle(gpu));
  }
  context.Require(!found.empty(), kNotFound);
  if (!include_gpus) found.clear();
  return WriteHandles(context, found, list, count);
}

// These return the library version of the first release of each ROCm minor version, and of
// ROCm 6.3.3.
amdsmi::Version24 GetRocm6Version(const Release& release) {
  if (release.version.minor >= 4) return {25, 25, 3, 0, "0"};
  if (release.version >= RocmVersion{6, 3, 3}) return {25, 1, 0, 0, "0"};
  if (release.version.minor == 3) return {24, 7, 1, 0, "0"};
  return release.version.minor == 2 ? amdsmi::Version24{24, 6, 2, 0, "0"}
                                    : amdsmi::Version24{24, 5, 0, 0, "0"};
}

amdsmi::Version26 GetRocm7Version(const Release& release) {
  if (release.soname_major == 27) return {27, 1, 0, "0"};
  const uint32_t minor = std::min(release.version.minor, 2U);
  return {26, minor, minor == 2 ? 1U : 0U, "0"};
}

}  // namespace

const Session& GetSession() { return session; }

Processor GetProcessorHandle(uint32_t gpu) { return MakeHandle(kProcessorHandleBase, gpu); }

ApiContext BeginLibraryCall(const char* function) {
  return ApiContext(function, channel::kNoGpu, session.init_count > 0 ? kOk : kNotInitialized);
}

ApiContext BeginProcessorCall(const char* function, Processor handle) {
  return BeginHandleCall(kProcessorHandleBase, function, handle);
}

Status ReportUnsupported(const char* function) {
  return BeginLibraryCall(function).RequireModelled(false).result();
}

amdsmi::Bdf GetBdf(const channel::GpuDescription& gpu) {
  return std::bit_cast<amdsmi::Bdf>(uint64_t{gpu.pci.domain} << 16 | channel::GetLocationId(gpu));
}

Layout SelectLayout(const ApiContext& context) {
  if (context.ok() && context.release().is_guess) {
    channel::QueryTelemetry(
        channel::QueryKind::kReportWarning,
        "libamd_smi.so wrote structs with the layout of ROCm 7: if its caller was "
        "built for an older release, set the node's `rocm` key");
  }
  if (context.IsAtLeast({7, 0})) return Layout::k26;
  if (context.IsAtLeast({6, 4})) return Layout::k25;
  return context.IsAtLeast({6, 2}) ? Layout::k246 : Layout::k245;
}

Status amdsmi_init(uint64_t flags) {
  ApiContext context(__func__);
  context.RequireModelled(context.IsAtLeast(kMinSupportedVersion), "before ROCm 6.1");
  if (!context.Require(context.reply().can_initialize, kInitError).ok()) return context.result();
  if (session.init_count > 0 && !context.IsAtLeast(kFirstRefCountedVersion)) return kOk;
  const uint64_t found = (flags & amdsmi::kInitGpus) != 0 ? context.reply().present_gpu_mask : 0;
  session.AddReference(found);
  rocm_smi_session.AddReference(found);
  return kOk;
}

Status amdsmi_shut_down() {
  const ApiContext context(__func__);
  if (context.ok() && session.RemoveReference()) rocm_smi_session.RemoveReference();
  return context.result();
}

Status amdsmi_status_code_to_string(Status status, const char** text) {
  return ApiContext(__func__).WriteValue(text, GetStatusString(status));
}

Status amdsmi_get_lib_version(void* version) {
  ApiContext context(__func__);
  if (context.IsAtLeast({7, 0})) {
    return context.WriteValue(static_cast<amdsmi::Version26*>(version),
                              GetRocm7Version(context.release()));
  }
  return context.WriteValue(static_cast<amdsmi::Version24*>(version),
                            GetRocm6Version(context.release()));
}

Status amdsmi_get_socket_handles(uint32_t* count, Socket* list) {
  ApiContext context = BeginLibraryCall(__func__);
  std::vector<void*> found;
  for (const uint32_t gpu : session.ListGpus()) {
    if ((context.reply().first_in_package_mask >> gpu & 1) != 0)
      found.push_back(MakeHandle(kSocketHandleBase, gpu));
  }
  return WriteHandles(context, found, list, count);
}

Status amdsmi_get_socket_info(Socket socket, size_t capacity, char* name) {
  ApiContext context = BeginHandleCall(kSocketHandleBase, __func__, socket);
  const PciAddress& pci = context.gpu().pci;
  char text[32];
  std::snprintf(text, sizeof text, "%04x:%02x:%02x", pci.domain, pci.bus, pci.device);
  return context.WriteString(name, capacity, text);
}

Status amdsmi_get_processor_handles(Socket socket, uint32_t* count, Processor* list) {
  return WriteProcessorHandles(__func__, socket, true, list, count);
}

Status amdsmi_get_processor_handles_by_type(Socket socket, amdsmi::ProcessorType type,
                                            Processor* list, uint32_t* count) {
  return WriteProcessorHandles(__func__, socket, type == amdsmi::ProcessorType::kGpu, list, count);
}

Status amdsmi_get_processor_count_from_handles(Processor* list, uint32_t* count, uint32_t* cpus,
                                               uint32_t* cores, uint32_t* gpus) {
  ApiContext context = BeginLibraryCall(__func__);
  if (!context.Require(list != nullptr && count != nullptr, kInvalidArgument).ok())
    return context.result();
  for (uint32_t i = 0; i < *count; ++i) context.RequireOk(QueryPeer(list[i]));
  context.WriteValue(cpus, 0);
  context.WriteValue(cores, 0);
  return context.WriteValue(gpus, *count);
}

Status amdsmi_get_processor_info(Processor handle, size_t capacity, char* name) {
  ApiContext context = BeginProcessorCall(__func__, handle);
  if (!context.ok()) return context.result();
  return context.WriteString(name, capacity,
                             std::to_string(session.ToLibraryIndex(context.gpu_index())));
}

Status amdsmi_get_processor_type(Processor handle, amdsmi::ProcessorType* type) {
  return BeginProcessorCall(__func__, handle).WriteValue(type, amdsmi::ProcessorType::kGpu);
}

Status amdsmi_get_processor_handle_from_bdf(amdsmi::Bdf bdf, Processor* handle) {
  ApiContext context = BeginLibraryCall(__func__).Require(handle != nullptr, kInvalidArgument);
  if (!context.ok()) return context.result();
  for (const uint32_t gpu : session.ListGpus()) {
    if (std::bit_cast<uint64_t>(GetBdf(ApiContext::QueryGpu(gpu).gpu())) ==
        std::bit_cast<uint64_t>(bdf)) {
      return context.WriteValue(handle, GetProcessorHandle(gpu));
    }
  }
  return context.IsAtLeast({7, 0}) ? Status::kNotFound : Status::kApiFailed;
}

}  // namespace quotarig::fake_smi::amd_smi
