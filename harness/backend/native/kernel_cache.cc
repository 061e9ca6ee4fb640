#include "harness/backend/native/kernel_cache.h"

#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <cmath>
#include <filesystem>

#include "harness/backend/api/pci_address.h"
#include "harness/backend/native/gpu_query.h"

namespace quotarig::backend {
namespace {

constexpr int kCacheFormat = 1;  // increment when the file layout or calibration changes
constexpr size_t kHashLength = 16;

using Throughputs = std::array<double, 2>;

Throughputs GetThroughputs(const PhysicalGpu& gpu) {
  return {gpu.measured.multiply_adds_per_s, gpu.measured.memory_bytes_per_s};
}

std::string ComputeHexHash(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

// The XDG specification requires relative paths to be ignored.
std::string GetCacheHome() {
  for (const auto& [name, suffix] : {std::pair{"XDG_CACHE_HOME", ""}, {"HOME", "/.cache"}}) {
    const char* value = std::getenv(name);
    if (value != nullptr && value[0] == '/') return std::string(value) + suffix;
  }
  return {};
}

std::optional<std::string> LoadWithChecksum(const std::string& path) {
  const std::string file = os::ReadFile(path).value_or("");
  if (file.size() < kHashLength || !file.starts_with(ComputeHexHash(file.substr(kHashLength)))) {
    return std::nullopt;
  }
  return file.substr(kHashLength);
}

void StoreWithChecksum(const std::filesystem::path& path, const std::string& bytes) {
  if (path.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  const std::string temporary_path = fmt::format("{}.{}", path.native(), getpid());
  if (!os::WriteFile(temporary_path, ComputeHexHash(bytes) + bytes) ||
      rename(temporary_path.c_str(), path.c_str()) != 0) {
    unlink(temporary_path.c_str());
  }
}

}  // namespace

KernelCache::KernelCache(const NativeRuntime& runtime, const PhysicalGpu& gpu) : gpu_(gpu) {
  const std::string home = GetCacheHome();
  if (home.empty()) return;
  const std::string key = fmt::format("{} {} {}", kCacheFormat, runtime.buffer_size.count(),
                                      workload::GetKernelSource());
  directory_ = fmt::format("{}/quotarig/hip-{}-{}", home, runtime.hip_version, ComputeHexHash(key));
}

std::string KernelCache::GetCodePath() const {
  return directory_.empty() ? "" : fmt::format("{}/{}.code", directory_, gpu_.gfx);
}

std::string KernelCache::GetCalibrationPath() const {
  const std::string gpu_key =
      fmt::format("{} {} {} {} {}", gpu_.product, FormatPciAddress(gpu_.pci), gpu_.unique_id,
                  gpu_.cus, gpu_.memory_partition);
  return directory_.empty()
             ? ""
             : fmt::format("{}/{}-{}.sizes", directory_, gpu_.gfx, ComputeHexHash(gpu_key));
}

std::optional<std::string> KernelCache::LoadCode() const { return LoadWithChecksum(GetCodePath()); }

void KernelCache::StoreCode(const std::string& code) const {
  StoreWithChecksum(GetCodePath(), code);
}

std::vector<workload::KernelCalibration> KernelCache::LoadCalibrations() const {
  constexpr double kMaxDrift = 0.02;
  const std::string bytes = LoadWithChecksum(GetCalibrationPath()).value_or("");
  if (bytes.size() < sizeof(Throughputs)) return {};
  const Throughputs cached =
      DeserializeArray<Throughputs>(bytes.substr(0, sizeof(Throughputs)), 1).front();
  const Throughputs current = GetThroughputs(gpu_);
  for (size_t i = 0; i < current.size(); ++i) {
    if (std::abs(cached[i] - current[i]) > kMaxDrift * current[i]) return {};
  }
  const std::string payload = bytes.substr(sizeof(Throughputs));
  return DeserializeArray<workload::KernelCalibration>(
      payload, payload.size() / sizeof(workload::KernelCalibration));
}

void KernelCache::StoreCalibrations(
    std::span<const workload::KernelCalibration> calibrations) const {
  const Throughputs throughputs = GetThroughputs(gpu_);
  StoreWithChecksum(GetCalibrationPath(), gpu_query::SerializeStruct(throughputs) +
                                              gpu_query::SerializeArray(calibrations));
}

}  // namespace quotarig::backend
