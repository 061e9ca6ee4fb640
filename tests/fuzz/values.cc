// Fuzz targets for environment variables, annotations and code objects.

#include <algorithm>
#include <string>

#include "abi/code_object.h"
#include "abi/hami_annotations.h"
#include "base/check.h"
#include "base/cu_list.h"
#include "fakes/hip/core/environment.h"
#include "fakes/hsa/core/environment.h"
#include "harness/scenario/document/field_value.h"
#include "harness/scenario/loader/loader.h"
#include "interposer/settings/cu_masks.h"
#include "interposer/settings/settings.h"
#include "interposer/settings/visible_gpus.h"
#include "invariants.h"
#include "targets.h"

namespace quotarig::fuzz {
namespace {

template <typename T>
std::optional<T> TryRead(T (scenario::FieldValue::*read)() const,
                         const scenario::FieldValue& value) {
  try {
    return (value.*read)();
  } catch (const InputError& error) {
    CheckInputError(error);
    return std::nullopt;
  }
}

}  // namespace

bool FuzzSizes(std::string_view input) {
  if (const std::optional<Bytes> size = settings::ParseSize(input)) {
    QR_CHECK(*size > Bytes(0));
    QR_CHECK(settings::ParseSize(std::to_string(size->count())) == size);
  }
  settings::ParsePriority(input);

  const std::string entries = std::string(input) + '\0';
  const settings::Settings environment(entries);
  if (environment.empty()) QR_CHECK(!environment.has_memory_limit() && !environment.has_cu_mask());
  environment.AreNonMemorySettingsValid();
  environment.FindMemoryLimit(1);
  environment.FindSharedDirectory(1);
  if (const std::optional<int> percent = environment.time_limit()) {
    QR_CHECK(*percent >= 1 && *percent <= 100);
  }

  // The interposer's and the scenario reader's size parsers agree on binary units, except for
  // rounding.
  const scenario::DocumentNode item{scenario::Origin::FromName("flag"),
                                    scenario::DocumentNode::Kind::kString, "", std::string(input)};
  const scenario::FieldValue value(item, "value");
  const std::optional<Bytes> interposer_size = settings::ParseSize(input);
  if (const std::optional<Bytes> reader_size = TryRead(&scenario::FieldValue::AsSize, value);
      reader_size && interposer_size && input.find_first_of("iI") != std::string_view::npos) {
    QR_CHECK(reader_size->count() - interposer_size->count() <= 1);
  }
  QR_CHECK(TryRead(&scenario::FieldValue::AsMebibytes, value).value_or(0) >= 0);
  QR_CHECK(TryRead(&scenario::FieldValue::AsSeconds, value).value_or(0) >= 0);
  QR_CHECK(TryRead(&scenario::FieldValue::AsIntegerPercent, value).value_or(1) >= 1);
  const std::optional<Duration> time = TryRead(&scenario::FieldValue::AsDuration, value);
  QR_CHECK(time.value_or(Duration()) >= Duration());
  return interposer_size || time || !environment.empty();
}

bool FuzzMasks(std::string_view input) {
  const std::optional<CuMask> list_mask = ParseCuList(input);
  if (list_mask) QR_CHECK(ParseCuList(FormatCuList(*list_mask)) == list_mask);

  // If the interposer and the runtime both parse the whole mask, their results are equal.
  const fake_hsa::CuMaskSetting runtime = fake_hsa::ParseCuMaskSetting(input, 8, CuMask::kCapacity);
  const std::optional<CuMask> interposer_mask = settings::ParseHsaMask(input, 0);
  if (interposer_mask && runtime.ignored.empty() && runtime.masks.contains(0)) {
    QR_CHECK(*interposer_mask == runtime.masks.at(0));
  }
  if (interposer_mask && interposer_mask->count() > 0) {
    const CuMask narrowed = settings::RestrictCuMask(*ParseCuList("0-9"), *interposer_mask, 8);
    QR_CHECK(narrowed.count() > 0 && (narrowed | *interposer_mask) == *interposer_mask);
  }
  const std::optional<CuMask> global_mask = settings::ParseHipMask(input, input.size() % 2 == 0);
  QR_CHECK(fake_hip::CountBits(fake_hip::ParseGlobalMask(input, 304)) <= 304);

  const std::string list(input);
  const settings::Uuid gpus[] = {{"GPU-00000000000000a1"}, {"GPU-00000000000000b2"}, {"GPU-XX"}};
  const settings::GpuSelection narrowed = settings::SelectProcessGpus(list.c_str(), "0,1,2", gpus);
  for (const uint8_t gpu : narrowed.indices()) QR_CHECK(gpu < std::size(gpus));
  if (const auto visible = fake_hsa::ParseVisibleDevices(input, {0xa1, 0xb2})) {
    for (const uint32_t gpu : *visible) QR_CHECK(gpu < 2);
  }
  for (const size_t gpu : fake_hip::ParseVisibleDevices(input, {"GPU-a1", "GPU-b2"})) {
    QR_CHECK(gpu < 2);
  }

  // The interposer applies CUDA_VISIBLE_DEVICES as HIP would.
  const std::string entry = "CUDA_VISIBLE_DEVICES=" + list;
  const char* const environment[] = {entry.c_str(), nullptr};
  const std::string hip_list = fake_hip::ReadEnvironmentFlags(environment).visible_devices;
  const settings::GpuSelection selection =
      settings::SelectHipGpus(list.c_str(), settings::GpuSelection::SelectFirst(2), gpus);
  if (!hip_list.empty() && list.find_first_of("\t\n\v\f\r") == std::string::npos) {
    QR_CHECK(std::ranges::equal(
        selection.indices(),
        fake_hip::ParseVisibleDevices(hip_list, {gpus[0].data(), gpus[1].data()})));
  }
  return list_mask || interposer_mask || global_mask ||
         !settings::SelectGpus(list.c_str(), gpus).indices().empty();
}

bool FuzzAnnotations(std::string_view input) {
  const auto devices = hami::ParseAllocatedDevices(input);
  if (devices) {
    auto serialized = hami::BuildPlacementAnnotations("n", *devices, {}, 0);
    QR_CHECK(hami::ParseAllocatedDevices(serialized[hami::kDevicesAllocated]) == devices);
  }
  const auto cus = hami::ParseAllocatedCus(input);
  if (cus) {
    auto serialized = hami::BuildPlacementAnnotations("n", {}, *cus, 0);
    QR_CHECK(hami::ParseAllocatedCus(serialized[hami::kCusAllocated]) == cus);
  }
  return devices || cus;
}

bool FuzzCodeObject(std::string_view input) {
  const auto entries = abi::ReadBundle(input);
  if (entries) {
    for (const abi::BundleEntry& entry : *entries) {
      entry.gfx();
      abi::ReadCodeObject(entry.image);
    }
  }
  const std::optional<abi::CodeObject> object = abi::ReadCodeObject(input);
  if (!object) return entries.has_value();
  for (const abi::Kernel& kernel : object->kernels) {
    for (const abi::KernelArgument& argument : kernel.arguments) {
      QR_CHECK(uint64_t{argument.offset} + argument.size <= kernel.kernarg_size);
    }
  }
  return true;
}

}  // namespace quotarig::fuzz
