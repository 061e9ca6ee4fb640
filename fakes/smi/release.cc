#include "fakes/smi/release.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <string_view>

#include "fakes/channel/telemetry_client.h"

namespace quotarig::fake_smi {
namespace {

constexpr std::string_view kRocmSmiName = "librocm_smi64.so";
constexpr std::string_view kAmdSmiName = "libamd_smi.so";
constexpr RocmVersion kUnboundedVersion{99, 0};

struct SonameEntry {
  std::string_view prefix;
  RocmVersion min_version;
  RocmVersion max_version;
  RocmVersion default_version;
  uint32_t soname_major = 0;
  bool default_is_guess = false;
};

// The first matching prefix is used. A build of any release without git tags gets `.so.1`.
constexpr SonameEntry kSonames[] = {
    {"librocm_smi64.so.5", {5, 0}, {5, 7}, {5, 7}},
    {"librocm_smi64.so.6", {6, 0}, {6, 0}, {6, 0}},
    {"librocm_smi64.so.7", {6, 0}, {6, 4}, {6, 3}},
    {"librocm_smi64.so.1", {5, 0}, kUnboundedVersion, {5, 2}},
    {kRocmSmiName, {5, 0}, kUnboundedVersion, {7, 0}},
    {"libamd_smi.so.24", {6, 1}, {6, 3}, {6, 3}, 24},
    {"libamd_smi.so.25", {6, 4}, {6, 4}, {6, 4}, 25},
    {"libamd_smi.so.26", {7, 0}, kUnboundedVersion, {7, 0}},
    {"libamd_smi.so.27", {7, 0}, kUnboundedVersion, {7, 0}, 27},
    {"libamd_smi.so.1", {6, 0}, kUnboundedVersion, {6, 3}},
    {kAmdSmiName, {6, 0}, kUnboundedVersion, {7, 0}, 0, true},
};
// For a libamd_smi.so outside the ROCm installation, such as the copy bundled with a Python
// wrapper.
constexpr SonameEntry kBundledSoname = {"", {6, 0}, kUnboundedVersion, {6, 3}};

std::string_view GetFileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

const SonameEntry& FindOwnSoname() {
  Dl_info self{};
  dladdr(&kBundledSoname, &self);
  const std::string_view path = self.dli_fname != nullptr ? self.dli_fname : "";
  if (GetFileName(path) == kAmdSmiName && !path.ends_with("/rocm/lib/libamd_smi.so")) {
    return kBundledSoname;
  }
  for (const SonameEntry& entry : kSonames) {
    if (GetFileName(path).starts_with(entry.prefix)) return entry;
  }
  return kBundledSoname;
}

// Another link namespace, such as an LD_AUDIT library's, has its own symbols and is not searched.
bool IsLoaded(std::string_view library) {
  const auto matches = [](dl_phdr_info* object, size_t, void* prefix) -> int {
    return GetFileName(object->dlpi_name).starts_with(*static_cast<std::string_view*>(prefix));
  };
  return dl_iterate_phdr(matches, &library) != 0;
}

[[gnu::constructor]] void WarnIfBothAreLoaded() {
  if (!IsLoaded(kRocmSmiName) || !IsLoaded(kAmdSmiName)) return;
  channel::QueryTelemetry(
      channel::QueryKind::kReportWarning,
      "a process has loaded both librocm_smi64 and libamd_smi: AMD's libraries export "
      "the same symbols, and can crash when loaded together");
}

}  // namespace

Release SelectRelease(RocmVersion node_version) {
  static const SonameEntry& entry = FindOwnSoname();
  if (node_version.major == 0)
    return {entry.default_version, entry.min_version, entry.default_is_guess, entry.soname_major};
  // ROCm 6.3.3 has the soname of 6.4 but the structs of 6.3, so only the node can select it.
  const bool is_6_3_3 =
      entry.soname_major == 25 && node_version.major == 6 && node_version.minor == 3;
  const RocmVersion version = is_6_3_3
                                  ? RocmVersion{6, 3, 3}
                                  : std::clamp(node_version, entry.min_version, entry.max_version);
  return {version, version, false, entry.soname_major};
}

}  // namespace quotarig::fake_smi
