#include "harness/workload/program/hip_api.h"

#include <charconv>
#include <cstring>

#include "harness/workload/program/library.h"

namespace quotarig::workload {
namespace {

std::string FormatHipStatus(hip::Status status) {
  const std::string_view name = hip::LookupStatusName(status);
  return name.empty() ? "status " + std::to_string(static_cast<int>(status)) : std::string(name);
}

template <typename Signature>
bool BindFunction(HipFunction<Signature>& function, const char* name, void* address) {
  function = {.name = name, .address = reinterpret_cast<Signature*>(address)};
  return address != nullptr;
}

template <typename Properties>
DeviceDescription ToDeviceDescription(const Properties& properties) {
  // The features follow the name: "gfx942:sramecc+:xnack-".
  const std::string target(properties.gcnArchName,
                           strnlen(properties.gcnArchName, sizeof properties.gcnArchName));
  return {.memory = Bytes(properties.totalGlobalMem),
          .cus = properties.multiProcessorCount,
          .gfx = target.substr(0, target.find(':'))};
}

}  // namespace

HipFailure::HipFailure(const char* function, hip::Status status)
    : std::runtime_error(std::string(function) + " returned " + FormatHipStatus(status)),
      status_(status) {}

HipApi BindHip(const std::function<void*(const char* name)>& find_symbol) {
  const auto require = [&](auto& function, const char* name) {
    if (BindFunction(function, name, find_symbol(name))) return;
    throw std::runtime_error(std::string("libamdhip64 has no ") + name);
  };
  HipApi api;
#define QUOTARIG_REQUIRE(function) require(api.function, #function);
  QUOTARIG_WORKLOAD_REQUIRED_FUNCTIONS(QUOTARIG_REQUIRE)
#undef QUOTARIG_REQUIRE
#define QUOTARIG_BIND(function) BindFunction(api.function, #function, find_symbol(#function));
  QUOTARIG_WORKLOAD_OPTIONAL_FUNCTIONS(QUOTARIG_BIND)
#undef QUOTARIG_BIND
  BindFunction(api.hipGetDevicePropertiesR0600, "hipGetDeviceProperties",
               find_symbol("hipGetDevicePropertiesR0600"));
  return api;
}

HipApi LoadHipLibrary() {
  const Library library("libamdhip64", {7, 6, 5});
  return BindHip([&library](const char* name) { return library.FindSymbol(name); });
}

DeviceDescription QueryDevice(const HipApi& api, int gpu) {
  if (api.hipGetDevicePropertiesR0600.address != nullptr) {
    return ToDeviceDescription(api.hipGetDevicePropertiesR0600.CallForResult(gpu));
  }
  return QueryDeviceR0000(api, gpu);
}

DeviceDescription QueryDeviceR0000(const HipApi& api, int gpu) {
  return ToDeviceDescription(api.hipGetDeviceProperties.CallForResult(gpu));
}

// The UUID holds the 16 hexadecimal digits that follow "GPU-", or "XX" if there is no id.
uint64_t QueryUniqueId(const HipApi& api, int gpu) {
  if (api.hipDeviceGetUuid.address == nullptr) return 0;
  const hip::Uuid uuid = api.hipDeviceGetUuid.CallForResult(gpu);
  uint64_t id = 0;
  const char* end = std::end(uuid.bytes);
  return std::from_chars(std::begin(uuid.bytes), end, id, 16).ptr == end ? id : 0;
}

}  // namespace quotarig::workload
