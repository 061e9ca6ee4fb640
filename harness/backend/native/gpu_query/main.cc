// quotarig-survey: queries ROCm for the hardware backend. See protocol.h.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "harness/backend/native/gpu_query/queries.h"
#include "harness/support/os/file.h"

namespace quotarig::gpu_query {
namespace {

template <typename Response>
std::string RunListQuery(void (*list)(Response&)) {
  const auto response = std::make_unique<Response>();
  list(*response);
  return SerializeStruct(*response);
}

template <typename Item>
std::vector<Item> ConsumeItems(std::string_view& input, size_t count) {
  if (count > input.size() / sizeof(Item))
    throw std::runtime_error("the request on standard input is truncated");
  std::vector<Item> items(count);
  input.copy(reinterpret_cast<char*>(items.data()), count * sizeof(Item));
  input.remove_prefix(count * sizeof(Item));
  return items;
}

std::string ReadInput() {
  std::string input;
  char buffer[65536];
  for (ssize_t count = 0; (count = read(STDIN_FILENO, buffer, sizeof buffer)) > 0;) {
    input.append(buffer, count);
  }
  return input;
}

std::string RunQuery(std::span<char*> arguments) {
  const std::string_view query = arguments.empty() ? "" : arguments[0];
  if (query == "amd_smi") return RunListQuery(ListAmdSmiGpus);
  if (query == "rocm_smi") return RunListQuery(ListRocmSmiGpus);
  if (query == "hip") return RunListQuery(ListHipGpus);
  if (query == "compile" && arguments.size() == 2) return CompileKernels(arguments[1]);
  if (query != "examine" && query != "size") {
    throw std::runtime_error("unknown query: quotarig-survey is an internal program of quotarig");
  }
  const std::string input = ReadInput();
  std::string_view rest = input;
  const MeasurementRequest request = ConsumeItems<MeasurementRequest>(rest, 1).front();
  const auto shapes = ConsumeItems<workload::LaunchShape>(rest, request.shape_count);
  const std::string code(rest);  // copied for alignment
  if (query == "examine") return SerializeStruct(MeasureGpu(request, code));
  const std::vector<workload::KernelCalibration> calibrations =
      CalibrateKernels(request, shapes, code);
  return SerializeArray(std::span(calibrations));
}

}  // namespace

std::string GetLibraryPath(const workload::Library& library, const char* function) {
  Dl_info info{};
  return dladdr(library.FindSymbol(function), &info) != 0 ? info.dli_fname : "";
}

void ResetWatchdog() {
  constexpr unsigned kWatchdogTimeoutSeconds = 120;
  alarm(kWatchdogTimeoutSeconds);
}

}  // namespace quotarig::gpu_query

// Exits with _exit, since some ROCm releases crash in their exit handlers.
int main(int argc, char** argv) {
  using namespace quotarig;
  try {
    gpu_query::ResetWatchdog();
    const std::string response = gpu_query::RunQuery(std::span(argv, argc).subspan(1));
    _exit(os::WriteAll(gpu_query::kResponseFd, response) ? EXIT_SUCCESS : EXIT_FAILURE);
  } catch (const std::exception& error) {
    if (!os::WriteAll(gpu_query::kResponseFd, error.what())) {
      os::WriteAll(STDERR_FILENO, std::string(error.what()) + "\n");
    }
    _exit(EXIT_FAILURE);
  }
}
