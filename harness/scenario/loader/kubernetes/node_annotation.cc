// Parses HAMi's hami.io/node-amd-register annotation, in which Go omits zero values.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <set>
#include <span>

#include "harness/scenario/document/file_store.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/model/limits.h"
#include "harness/scenario/schema/profiles.h"
#include "harness/support/json/value.h"
#include "harness/support/text/strings.h"
#include "sim/partition.h"

namespace quotarig::scenario {
namespace {

constexpr int kMaxFieldValue = std::numeric_limits<int>::max();

std::string NormalizeModelName(std::string_view name) {
  std::string text = ToLower(name);
  std::erase_if(text, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  return text;
}

// The longest match wins, because one model's name may be a prefix of another's.
std::string InferModel(std::string_view type) {
  std::string model;
  for (const std::string_view name : ListBundledProfiles()) {
    if (NormalizeModelName(type).find(NormalizeModelName(name)) != std::string::npos &&
        name.size() > model.size()) {
      model = name;
    }
  }
  return model;
}

// Returns the model's profile with the registered memory and CU count. Fewer CUs may indicate a
// partition.
Profile MakeRegisteredProfile(const Gpu& gpu, FileStore& files) {
  const std::string model = gpu.model.empty() ? "mi300x" : gpu.model;
  const Profile unpartitioned =
      files.ResolveProfile(model, [&] { return GetBundledProfile(model); });
  sim::DeviceProfile profile = *unpartitioned;
  for (const std::string& mode : unpartitioned->compute_partitions) {
    if (gpu.cus * sim::GetPartitionCount(*unpartitioned, mode) == unpartitioned->cu_count) {
      profile = sim::MakePartitionProfile(*unpartitioned, mode, unpartitioned->memory_partition);
    }
  }
  if (std::cmp_not_equal(gpu.memory_mib, profile.vram.whole_mib()))
    profile.vram = MiB(gpu.memory_mib);
  if (gpu.cus != profile.cu_count) {
    const int cus_per_xcd = unpartitioned->cu_count / unpartitioned->xcd_count;
    profile.cu_count = std::max(gpu.cus, 1);
    profile.xcd_count = profile.cu_count % cus_per_xcd == 0 ? profile.cu_count / cus_per_xcd : 1;
  }
  return std::make_shared<const sim::DeviceProfile>(std::move(profile));
}

// Returns JSON null if `key` is absent.
const JsonValue& GetCustomInfo(const JsonValue& device, const char* key) {
  return device.GetMemberOrNull("custominfo").GetMemberOrNull(key);
}

std::optional<PciAddress> ParseRegisteredAddress(const JsonValue& device) {
  const JsonValue& address = GetCustomInfo(device, "pciBDF");
  if (!address.is_string()) return std::nullopt;
  constexpr uint32_t kDevicesOnBus = 32;
  PciAddress pci;
  // NOLINTNEXTLINE(cert-err34-c): the widths rule out overflow.
  const int field_count = std::sscanf(address.text.c_str(), "%4x:%2x:%2x.%1x", &pci.domain,
                                      &pci.bus, &pci.device, &pci.function);
  return field_count == 4 && pci.device < kDevicesOnBus ? std::optional(pci) : std::nullopt;
}

// Peers are listed by their PCI addresses.
uint64_t ReadRegisteredPeers(const std::vector<JsonValue>& devices, size_t device_index,
                             const Origin& origin) {
  const JsonValue& peers = GetCustomInfo(devices[device_index], "xgmiPeers");
  if (!peers.is_null() && !peers.is_array()) {
    ThrowInputError(origin,
                    fmt::format("register: device {}: xgmiPeers must be a list of PCI addresses",
                                device_index + 1));
  }
  uint64_t bits = 0;
  for (size_t other = 0; other < devices.size(); ++other) {
    const JsonValue& address = GetCustomInfo(devices[other], "pciBDF");
    if (other != device_index && address.is_string() &&
        std::ranges::any_of(peers.children, [&](const JsonValue& peer) {
          return peer.is_string() && peer.text == address.text;
        })) {
      bits |= uint64_t{1} << other;
    }
  }
  return bits;
}

Gpu ReadDevice(const JsonValue& device, size_t device_index, const Origin& origin,
               FileStore& files) {
  const std::string context = fmt::format("register: device {}", device_index + 1);
  if (device.FindMember("id") == nullptr) ThrowInputError(origin, context + " needs an \"id\"");
  DocumentNode item{origin};
  std::string label;
  const auto read_field = [&](const char* key, const char* default_text) {
    const JsonValue* member = device.FindMember(key);
    item.kind = DocumentNode::Kind::kString;
    if (member == nullptr) {
      item.text = default_text;
    } else if (member->is_array() || member->is_object()) {
      item = {origin, DocumentNode::Kind::kTable};
    } else {
      item.text = member->is_string() ? member->text : FormatJson(*member);
    }
    label = fmt::format("{}: {}", context, key);
    return FieldValue(item, label);
  };
  const auto read_integer = [&](const char* key, int min, int max) {
    return static_cast<int>(read_field(key, "0").AsInteger(min, max));
  };
  Gpu gpu;
  gpu.id = read_field("id", "").AsName();
  gpu.type = read_field("type", "").AsString();
  gpu.model = InferModel(gpu.type);
  gpu.index = read_integer("index", 0, kMaxFieldValue);
  gpu.slots = read_integer("count", 0, kMaxFieldValue);
  gpu.memory_mib = read_integer("devmem", 0, kMaxFieldValue);
  gpu.cus = read_integer("devcore", 0, CuMask::kCapacity);
  gpu.numa = read_integer("numa", -1, kMaxFieldValue);  // Linux reports -1 for none
  gpu.healthy = read_field("health", "false").AsBool();
  const JsonValue& cus_per_wgp = GetCustomInfo(device, "cuPerWGP");
  item = {origin, DocumentNode::Kind::kInteger, "",
          cus_per_wgp.is_null() ? "1" : FormatJson(cus_per_wgp)};
  label = context + ": cuPerWGP";
  gpu.cus_per_wgp = std::max(1, static_cast<int>(FieldValue(item, label).AsInteger(0, 2)));
  gpu.profile = MakeRegisteredProfile(gpu, files);
  return gpu;
}

bool HaveSameModelAndCus(const Gpu& a, const Gpu& b) {
  return a.model == b.model && a.cus == b.cus;
}

// The device plugin registers all partitions with their package's address, whereas the driver gives
// each a distinct PCI function.
PciAddress AssignPciFunction(const Gpu& gpu, PciAddress pci, std::span<const Gpu* const> assigned,
                             const Origin& origin) {
  constexpr uint32_t kFunctions = 8;
  std::set<uint32_t> used_functions;
  for (const Gpu* other : assigned) {
    if (!other->pci.IsSamePackage(pci)) continue;
    used_functions.insert(other->pci.function);
    if (HaveSameModelAndCus(gpu, *other)) continue;
    ThrowInputError(
        origin,
        fmt::format(
            "register: {} and {} are in the same package according to pciBDF, but differ in "
            "type or devcore",
            Quote(other->id), Quote(gpu.id)));
  }
  while (used_functions.contains(pci.function)) ++pci.function;
  if (pci.function < kFunctions) return pci;
  ThrowInputError(
      origin, fmt::format("register: the pciBDF of {} has no free PCI function; a package has {}",
                          Quote(gpu.id), kFunctions));
}

// Assigns unique PCI addresses, such that all GPUs of a package have the same model and CU count. A
// device without pciBDF joins the package of the previous such device if possible, otherwise starts
// a new one.
void AssignPciAddresses(const std::vector<JsonValue>& devices, std::vector<Gpu>& gpus,
                        const Origin& origin) {
  std::vector<const Gpu*> assigned;
  std::vector<Gpu*> unassigned;
  for (size_t i = 0; i < gpus.size(); ++i) {
    if (const std::optional<PciAddress> pci = ParseRegisteredAddress(devices[i])) {
      gpus[i].pci = AssignPciFunction(gpus[i], *pci, assigned, origin);
      assigned.push_back(&gpus[i]);
    } else {
      unassigned.push_back(&gpus[i]);
    }
  }
  int package = -1;
  int partition = 0;
  const auto is_in_package = [&package](const Gpu* gpu) {
    return gpu->pci.IsSamePackage(MakeDefaultPciAddress(package, 0));
  };
  for (size_t i = 0; i < unassigned.size(); ++i) {
    Gpu& gpu = *unassigned[i];
    if (i == 0 || !HaveSameModelAndCus(gpu, *unassigned[i - 1]) ||
        ++partition == gpu.profile->partition_count) {
      partition = 0;
      for (++package; std::ranges::any_of(assigned, is_in_package);) ++package;
    }
    gpu.pci = MakeDefaultPciAddress(package, partition);
  }
}

int64_t ComputeJsonDepth(const JsonValue& value) {
  int64_t depth = 0;
  for (const JsonValue& child : value.children)
    depth = std::max(depth, 1 + ComputeJsonDepth(child));
  return depth;
}

}  // namespace

std::vector<Gpu> ReadNodeAnnotation(const FieldValue& annotation, FileStore& files) {
  JsonValue document;
  try {
    document = ParseJson(annotation.AsString());
  } catch (const JsonParseError& error) {
    constexpr size_t kMaxCauseBytes = 200;  // the cause quotes the invalid token
    annotation.Reject(
        fmt::format("is not valid JSON: {}", TruncateUtf8(error.what(), kMaxCauseBytes)));
  }
  CheckLimit(annotation.origin(), ComputeJsonDepth(document), kMaxNesting,
             "levels of nesting in register");
  if (!document.is_array()) annotation.Reject("must be a JSON array of devices");
  const std::vector<JsonValue>& devices = document.children;
  CheckLimit(annotation.origin(), std::ssize(devices), kMaxGpusPerNode, "GPUs on one node");
  std::vector<Gpu> gpus;
  gpus.reserve(devices.size());
  for (const JsonValue& device : devices)
    gpus.push_back(ReadDevice(device, gpus.size(), annotation.origin(), files));
  AssignPciAddresses(devices, gpus, annotation.origin());
  for (size_t i = 0; i < gpus.size(); ++i) {
    gpus[i].xgmi_peers = ReadRegisteredPeers(devices, i, annotation.origin());
  }
  return gpus;
}

}  // namespace quotarig::scenario
