// Runs quotarig-survey, the helper program that loads ROCm and queries it for the harness.
#pragma once

#include <sys/types.h>

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/backend/api/installation.h"
#include "harness/backend/api/native_runtime.h"
#include "harness/backend/container/container.h"
#include "harness/backend/native/gpu_query/protocol.h"
#include "harness/support/os/file.h"

namespace quotarig::backend {

// One quotarig-survey subprocess. The constructor starts it and the destructor kills it.
class GpuQueryProcess {
 public:
  // Throws std::system_error.
  GpuQueryProcess(const Installation& installation, const container::Environment& environment,
                  std::vector<std::string> arguments, std::string_view input = {});
  GpuQueryProcess(const GpuQueryProcess&) = delete;
  GpuQueryProcess& operator=(const GpuQueryProcess&) = delete;
  ~GpuQueryProcess();

  // Waits for the subprocess and returns its response. Throws InterruptedError, or
  // std::runtime_error whose message is `error_prefix` followed by the cause.
  std::string WaitForResponse(const std::string& error_prefix = {});

 private:
  os::Fd response_;
  os::Fd output_;
  pid_t pid_ = -1;
};

// Returns the ROCm environment of a pod on `runtime`, without ROCR_VISIBLE_DEVICES.
container::Environment BuildQueryEnvironment(const NativeRuntime& runtime);

workload::GridPolicy GetGridPolicy(const NativeRuntime& runtime, const PhysicalGpu& gpu);

struct GpuQuery {
  const PhysicalGpu* gpu;
  std::vector<workload::LaunchShape> shapes = {};
};

// Returns one response per element of `queries`, in order. Packages are queried concurrently, and
// the partitions of a package sequentially, since they share power and memory. Throws
// std::runtime_error.
std::vector<std::string> RunGpuQueries(const Installation& installation,
                                       const NativeRuntime& runtime, const char* query_name,
                                       std::span<const GpuQuery> queries);

// Throws std::runtime_error unless `bytes` holds exactly `count` items.
template <typename Item>
std::vector<Item> DeserializeArray(std::string_view bytes, size_t count) {
  if (bytes.size() != count * sizeof(Item)) {
    const std::string message = "quotarig-survey returned " + std::to_string(bytes.size()) +
                                " bytes, expected " + std::to_string(count * sizeof(Item)) +
                                ": it does not match this quotarig build";
    throw std::runtime_error(message);
  }
  std::vector<Item> items(count);
  bytes.copy(reinterpret_cast<char*>(items.data()), bytes.size());
  return items;
}

}  // namespace quotarig::backend
