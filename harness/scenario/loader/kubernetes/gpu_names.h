// Recognizes AMD GPUs and other devices in resource names and in free text.
#pragma once

#include <string_view>

namespace quotarig::scenario {

// True for HAMi's four resources, for partitions, and for what may be a misspelling of either.
bool IsAmdGpuResource(std::string_view resource_name);
// Such as "amd.com/cpx_nps4", which AMD's device plugin advertises for a partitioned GPU.
bool IsPartitionResource(std::string_view resource_name);
// Such as "amd.com/gpu.family", which AMD's node labeller sets.
bool IsGpuNodeLabel(std::string_view key);
bool IsZeroQuantity(std::string_view text);

// Whether `text` has both the vendor and a word for a GPU, as "gpu.amd.com" does.
bool MentionsAmdGpu(std::string_view text);
// Like MentionsAmdGpu(), but also true for a product name alone, such as "mi300x" or "rocm".
bool NamesAmdGpuProduct(std::string_view text);
// Like NamesAmdGpuProduct(), but also true for "amd" without one of that vendor's other devices.
bool NamesAmdGpu(std::string_view text);
// Whether `text` names another vendor or another type of device. NamesAmdGpu() takes precedence.
bool NamesOtherDevice(std::string_view text);

// Whether a string that embeds YAML, JSON, a patch path or `name=count` requests an AMD GPU.
bool HasEmbeddedGpuRequest(std::string_view text);

}  // namespace quotarig::scenario
