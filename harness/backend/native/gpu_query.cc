#include "harness/backend/native/gpu_query.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <map>

#include "harness/backend/api/errors.h"
#include "harness/backend/api/pci_address.h"
#include "harness/backend/host/environment.h"
#include "harness/support/os/signals.h"

namespace quotarig::backend {
namespace {

os::Fd CreateMemfd(std::string_view bytes = {}) {
  os::Fd file(memfd_create("quotarig-survey", MFD_CLOEXEC));
  if (!file || !os::WriteAll(file.get(), bytes)) os::ThrowErrno("create a memfd");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string ReadMemfd(const os::Fd& file) {
  std::string bytes(os::CheckSyscall(lseek(file.get(), 0, SEEK_END), "read a memfd"), '\0');
  os::CheckSyscall(pread(file.get(), bytes.data(), bytes.size(), 0), "read a memfd");
  return bytes;
}

std::vector<char*> MakePointerArray(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::string GetLastLine(std::string text) {
  text.erase(text.find_last_not_of('\n') + 1);
  return text.substr(text.rfind('\n') + 1);
}

void ThrowIfInterrupted() {
  if (const std::optional<os::Interrupt> interrupt = os::PopInterrupt()) {
    throw InterruptedError(interrupt->signal);
  }
}

}  // namespace

GpuQueryProcess::GpuQueryProcess(const Installation& installation,
                                 const container::Environment& environment,
                                 std::vector<std::string> arguments, std::string_view input)
    : response_(CreateMemfd()), output_(CreateMemfd()) {
  const os::Fd input_file = CreateMemfd(input);
  arguments.insert(arguments.begin(), installation.survey);
  std::vector<std::string> entries;
  for (const auto& [name, value] : environment) entries.push_back(name + "=" += value);

  pid_ = os::CheckSyscall(fork(), "start quotarig-survey");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::array fds = {input_file.get(), output_.get(), output_.get(), response_.get()};
  static_assert(fds.size() == gpu_query::kResponseFd + 1);
  for (int& fd : fds) fd = fcntl(fd, F_DUPFD_CLOEXEC, static_cast<int>(fds.size()));
  for (int target = 0; target < std::ssize(fds); ++target) dup2(fds[target], target);
  execve(arguments.front().c_str(), MakePointerArray(arguments).data(),
         MakePointerArray(entries).data());
  os::WriteAll(STDERR_FILENO, std::strerror(errno));
  _exit(127);
}

GpuQueryProcess::~GpuQueryProcess() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

std::string GpuQueryProcess::WaitForResponse(const std::string& error_prefix) {
  int status = 0;
  for (ThrowIfInterrupted(); waitpid(pid_, &status, 0) < 0; ThrowIfInterrupted()) {
    if (errno != EINTR) os::ThrowErrno("wait for quotarig-survey");
  }
  pid_ = -1;
  ThrowIfInterrupted();  // Ctrl-C also kills the subprocess, which is not a ROCm failure
  std::string text = ReadMemfd(response_);
  if (status == 0) return text;
  if (WIFSIGNALED(status)) {
    text = WTERMSIG(status) == SIGALRM ? "quotarig-survey timed out" : strsignal(WTERMSIG(status));
  } else if (text.empty()) {
    text = fmt::format("quotarig-survey exited with status {}", WEXITSTATUS(status));
  }
  const std::string last_output = GetLastLine(ReadMemfd(output_));
  throw std::runtime_error(fmt::format("{}{}{}{}", error_prefix, error_prefix.empty() ? "" : ": ",
                                       text, last_output.empty() ? "" : " (" + last_output + ")"));
}

container::Environment BuildQueryEnvironment(const NativeRuntime& runtime) {
  container::Environment environment = GetInheritedEnvironment({});
  if (const char* directory = std::getenv("TMPDIR")) environment["TMPDIR"] = directory;
  environment.insert(runtime.environment.begin(), runtime.environment.end());
  PrependSearchPaths({runtime.library_dir}, environment);
  return environment;
}

workload::GridPolicy GetGridPolicy(const NativeRuntime& runtime, const PhysicalGpu& gpu) {
  return {static_cast<uint32_t>(gpu.cus), runtime.min_workgroup_time};
}

std::vector<std::string> RunGpuQueries(const Installation& installation,
                                       const NativeRuntime& runtime, const char* query_name,
                                       std::span<const GpuQuery> queries) {
  std::vector<std::string> responses(queries.size());
  std::map<size_t, GpuQueryProcess> running;
  const auto wait_for_queries = [&](const auto& conflicts) {
    for (size_t i = 0; i < queries.size(); ++i) {
      if (!running.contains(i) || !conflicts(*queries[i].gpu)) continue;
      responses[i] = running.at(i).WaitForResponse("cannot measure the GPU at " +
                                                   FormatPciAddress(queries[i].gpu->pci));
      running.erase(i);
    }
  };
  container::Environment environment = BuildQueryEnvironment(runtime);
  for (size_t i = 0; i < queries.size(); ++i) {
    const PhysicalGpu& gpu = *queries[i].gpu;
    wait_for_queries([&](const PhysicalGpu& other) { return other.pci.IsSamePackage(gpu.pci); });
    const gpu_query::MeasurementRequest request{GetGridPolicy(runtime, gpu),
                                                static_cast<uint32_t>(gpu.cus / gpu.cus_per_wgp),
                                                runtime.buffer_size, queries[i].shapes.size()};
    environment[kVisibleDevicesVariable] = gpu.selector;
    running.try_emplace(i, installation, environment, std::vector<std::string>{query_name},
                        gpu_query::SerializeStruct(request) +
                            gpu_query::SerializeArray(std::span(queries[i].shapes)) + gpu.code);
  }
  wait_for_queries([](const PhysicalGpu&) { return true; });
  return responses;
}

}  // namespace quotarig::backend
