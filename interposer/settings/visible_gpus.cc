#include "interposer/settings/visible_gpus.h"

#include <algorithm>
#include <optional>

#include "interposer/support/text.h"

namespace quotarig::settings {
namespace {

using support::ConsumeItem;
using support::ConsumePrefix;
using support::Trim;

using GpuNumbers =
    std::array<uint64_t, support::kMaxGpus>;  // the number that refers to each GPU in a list

std::optional<uint64_t> ParseIndex(std::string_view entry) {
  entry = Trim(entry);
  const int base = ConsumePrefix(entry, "0x") ? 16 : 10;
  return support::ParseNumber(entry, base);
}

GpuNumbers ParseGpuNumbers(std::string_view list) {
  GpuNumbers numbers;
  for (size_t i = 0; i < support::kMaxGpus; ++i)
    numbers[i] = ParseIndex(ConsumeItem(list, ',')).value_or(i);
  return numbers;
}

std::optional<size_t> FindGpuByEntry(std::string_view entry, std::span<const Uuid> gpus,
                                     const GpuNumbers& numbers) {
  const std::optional<uint64_t> index = ParseIndex(entry);
  std::optional<size_t> found;
  for (size_t i = 0; i < gpus.size(); ++i) {
    std::string_view uuid = gpus[i].data();
    if (index ? numbers[i] != *index
              : entry.size() <= sizeof("GPU-") - 1 || uuid == "GPU-XX" ||
                    !ConsumePrefix(uuid, entry)) {
      continue;
    }
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

GpuSelection SelectFromList(std::string_view list, std::span<const Uuid> gpus,
                            const GpuNumbers& numbers) {
  GpuSelection selection;
  while (!list.empty()) {
    const std::optional<size_t> gpu = FindGpuByEntry(Trim(ConsumeItem(list, ',')), gpus, numbers);
    if (!gpu || !selection.Add(*gpu)) break;
  }
  return selection;
}

}  // namespace

GpuSelection GpuSelection::SelectFirst(size_t count) {
  GpuSelection selection;
  for (size_t i = 0; i < count; ++i) selection.Add(i);
  return selection;
}

bool GpuSelection::Add(size_t index) {
  if (std::ranges::count(indices(), index) != 0) return false;
  indices_[count_++] = static_cast<uint8_t>(index);
  return true;
}

GpuSelection SelectGpus(const char* list, std::span<const Uuid> gpus) {
  return list == nullptr ? GpuSelection::SelectFirst(gpus.size())
                         : SelectFromList(list, gpus, ParseGpuNumbers(""));
}

GpuSelection SelectProcessGpus(const char* process_list, const char* container_list,
                               std::span<const Uuid> gpus) {
  if (process_list == nullptr || container_list == nullptr) return SelectGpus(process_list, gpus);
  const GpuSelection all = GpuSelection::SelectFirst(gpus.size());
  if (std::string_view(process_list) == container_list) return all;
  const GpuSelection selection =
      SelectFromList(process_list, gpus, ParseGpuNumbers(container_list));
  const bool requests_no_gpu = Trim(process_list).empty() || Trim(process_list) == "-1";
  return selection.indices().empty() && !requests_no_gpu ? all : selection;
}

bool IsIdentityList(std::string_view hip_list, size_t gpu_count) {
  size_t index = 0;
  for (; !hip_list.empty(); ++index) {
    if (ConsumeItem(hip_list, ',') != support::FixedString("", index).c_str()) return false;
  }
  return index >= gpu_count;
}

GpuSelection SelectHipGpus(std::string_view hip_list, const GpuSelection& candidates,
                           std::span<const Uuid> gpus) {
  // HIP removes enclosing quotes, and ignores a variable that has nothing between them.
  if (std::string_view quoted = Trim(hip_list);
      ConsumePrefix(quoted, "\"") && quoted.ends_with('"')) {
    hip_list = {quoted.data(), quoted.size() - 1};
    if (hip_list.empty()) return candidates;
  }
  const std::span<const uint8_t> indices = candidates.indices();
  GpuSelection selection;
  while (!hip_list.empty()) {
    const std::string_view entry = ConsumeItem(hip_list, ',');
    const auto matches = [&](size_t number) {
      return entry.starts_with("GPU-")
                 ? std::string_view(gpus[indices[number]].data()).starts_with(entry)
                 : entry == support::FixedString("", number).c_str();
    };
    size_t number = 0;
    while (number < indices.size() && !matches(number)) ++number;
    if (number == indices.size()) break;
    selection.Add(indices[number]);
  }
  return selection;
}

}  // namespace quotarig::settings
