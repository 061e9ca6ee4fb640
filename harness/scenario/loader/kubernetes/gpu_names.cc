#include "harness/scenario/loader/kubernetes/gpu_names.h"

#include <algorithm>
#include <string>

#include "harness/scenario/loader/kubernetes/fields.h"

namespace quotarig::scenario {
namespace {

constexpr std::string_view kAmdDomain = "amd.com/";
constexpr std::string_view kDecimalDigits = "0123456789";
constexpr std::string_view kLowerAlphanumerics = "abcdefghijklmnopqrstuvwxyz0123456789";

// Applies `predicate` to each alphanumeric run of `text`, in lower case.
template <typename Predicate>
bool HasTokenIf(std::string_view text, const Predicate& predicate) {
  const std::string lower_text = ToLower(text);
  std::string_view rest = lower_text;
  while (!rest.empty()) {
    const std::string_view token = rest.substr(0, rest.find_first_not_of(kLowerAlphanumerics));
    if (!token.empty() && predicate(token)) return true;
    rest.remove_prefix(std::min(token.size() + 1, rest.size()));
  }
  return false;
}

bool HasAnyToken(std::string_view text, const StringViews& tokens) {
  return HasTokenIf(text, [&](std::string_view token) { return ContainsString(tokens, token); });
}

// Such as "mi300x" or "gfx942". "512mi" is a quantity.
bool IsAmdProductToken(std::string_view token) {
  const size_t digit_index = token.find_first_of(kDecimalDigits);
  const std::string_view prefix = token.substr(0, digit_index);
  if (prefix == "mi" || prefix == "gfx") return token.size() >= prefix.size() + 2;
  return ContainsString({"rocm", "instinct", "radeon", "cpx", "dpx", "qpx"}, prefix);
}

// `suffix` follows a resource name and starts with ":" or "=".
bool StartsWithNonzeroQuantity(std::string_view suffix) {
  suffix.remove_prefix(std::min(suffix.find_first_not_of("\"' ", 1), suffix.size()));
  if (suffix.starts_with('$') || suffix.starts_with("{{")) return true;  // a template parameter
  const std::string_view number = suffix.substr(0, suffix.find_first_not_of("0123456789."));
  return !number.empty() && !IsZeroQuantity(number);
}

// Whether `prefix` ends with a key whose value is a resource name, as `gpuType: ` and `limits/` do.
bool EndsWithResourceNameKey(std::string_view prefix) {
  prefix = prefix.substr(0, prefix.find_last_not_of("\"' ") + 1);
  if (prefix.ends_with("limits/") || prefix.ends_with("requests/")) return true;
  if (!prefix.ends_with(':') && !prefix.ends_with('=')) return false;
  return EndsWithAnySuffix(prefix.substr(0, prefix.find_last_not_of("\"' :=") + 1),
                           {"name", "type", "resource", "gpu", "accelerator"});
}

}  // namespace

bool IsPartitionResource(std::string_view resource_name) {
  return resource_name.starts_with(kAmdDomain) &&
         ContainsString({"spx", "dpx", "tpx", "qpx", "cpx"},
                        Split(resource_name.substr(kAmdDomain.size()), '_')[0]);
}

bool IsAmdGpuResource(std::string_view resource_name) {
  const std::string name = ToLower(Trim(resource_name));
  const size_t slash = name.find('/');
  // Kubernetes rejects an extended resource without a domain, so that is a misspelling.
  if (slash == std::string::npos) return ContainsAnySubstring(name, {"gpu"});
  if (MentionsAmdGpu(name) || IsPartitionResource(name)) return true;
  return name.starts_with(kAmdDomain) &&
         ContainsAnySubstring(name.substr(slash), {"/gup", "/mem", "/core", "/vram", "/mi1", "/mi2",
                                                   "/mi3", "/mi4", "/rx", "/navi", "/vega"});
}

bool IsGpuNodeLabel(std::string_view key) { return ContainsAnySubstring(key, {"/gpu."}); }

bool IsZeroQuantity(std::string_view text) {
  const std::string_view number = text.substr(0, text.find_first_not_of("+0."));
  return number.find('0') != std::string::npos &&
         text.find_first_of("123456789") == std::string::npos;
}

bool MentionsAmdGpu(std::string_view text) {
  const std::string lower_text = ToLower(text);
  return ContainsAnySubstring(lower_text, {"amd"}) &&
         ContainsAnySubstring(lower_text, {"gpu", "gfx", "instinct", "radeon"});
}

bool NamesAmdGpuProduct(std::string_view text) {
  return HasTokenIf(text, IsAmdProductToken) ||
         (MentionsAmdGpu(text) && !HasAnyToken(text, {"amd64"}));
}

bool NamesAmdGpu(std::string_view text) {
  return NamesAmdGpuProduct(text) ||
         (HasAnyToken(text, {"amd"}) &&
          !HasAnyToken(text, {"nic", "vnic", "ainic", "network", "fpga", "npu", "cpu"}));
}

bool NamesOtherDevice(std::string_view text) {
  static const StringViews kOtherProducts = {
      "nvidia", "nvcr", "nvlink", "cuda",  "mig",  "imex",  "a100",   "h100", "h200",   "b200",
      "gb200",  "v100", "l40s",   "intel", "i915", "gaudi", "habana", "tpu",  "neuron", "ascend"};
  static const StringViews kOtherDeviceTypes = {
      "nic",  "nics", "vnic", "ainic",      "net",       "network", "dranet",  "rdma", "roce",
      "ib",   "efa",  "mlx5", "infiniband", "sriov",     "dpu",     "fpga",    "npu",  "cpu",
      "cpus", "nvme", "disk", "usb",        "hugepages", "vf",      "ethernet"};
  const std::string lower_text = ToLower(text);
  // A ComputeDomain is NVIDIA's resource for multi-node NVLink.
  return HasAnyToken(text, kOtherProducts) ||
         ContainsAnySubstring(lower_text, {"compute-domain", "computedomain"}) ||
         (!ContainsAnySubstring(lower_text, {"gpu"}) && HasAnyToken(text, kOtherDeviceTypes));
}

bool HasEmbeddedGpuRequest(std::string_view text) {
  constexpr size_t kMaxContextLength = 80;
  std::string normalized = ToLower(text);
  std::erase(normalized, '\\');  // escapes of nested JSON and of `helm --set`
  const std::string_view view = normalized;
  constexpr std::string_view kVendor = "amd.com";
  for (size_t index = view.find(kVendor); index != std::string_view::npos;
       index = view.find(kVendor, index + 1)) {
    std::string_view rest = view.substr(index + kVendor.size(), kMaxContextLength);
    if (!rest.starts_with('/') && !rest.starts_with("~1")) continue;
    rest.remove_prefix(rest[0] == '/' ? 1 : 2);  // a JSON pointer escapes "/" as "~1"
    const std::string_view local_name =
        rest.substr(0, rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-"));
    const std::string name = std::string(kAmdDomain).append(local_name);
    if (!IsAmdGpuResource(name) || IsGpuNodeLabel(name)) continue;
    rest.remove_prefix(std::min(rest.find_first_not_of("\"' ", local_name.size()), rest.size()));
    const bool has_value = rest.starts_with(':') || rest.starts_with('=');
    if (has_value ? StartsWithNonzeroQuantity(rest)
                  : EndsWithResourceNameKey(view.substr(0, index))) {
      return true;
    }
  }
  return false;
}

}  // namespace quotarig::scenario
