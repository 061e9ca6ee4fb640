#include "harness/backend/cpu/cpu_device.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "harness/backend/api/errors.h"
#include "harness/backend/cpu/device/shared_device_state.h"
#include "harness/backend/host/description.h"
#include "harness/backend/native/gpu_query/protocol.h"
#include "harness/scenario/model/for_each_step.h"
#include "harness/support/os/file.h"

namespace quotarig::backend {
namespace {

std::vector<std::string> ReadMessages(const std::string& path, cpu::MessageKind kind) {
  const std::string file = os::ReadFile(path).value_or("");
  std::set<std::string> messages;
  for (size_t begin = sizeof(cpu::SharedDeviceState), end = 0;
       (end = file.find('\n', begin)) != std::string::npos; begin = end + 1) {
    if (file[begin] == static_cast<char>(kind))
      messages.insert(file.substr(begin + 1, end - begin - 1));
  }
  return {messages.begin(), messages.end()};
}

void RejectSmiStep(const scenario::Step& step) {
  using enum scenario::RuntimeFunction;
  const auto* call = std::get_if<scenario::Call>(&step.action);
  constexpr scenario::RuntimeFunction kSmiCalls[] = {kRsmiTotal, kRsmiUsage, kAmdsmiTotal,
                                                     kAmdsmiUsage};
  if (call != nullptr && std::ranges::count(kSmiCalls, call->function) > 0) {
    throw UnsupportedScenario("the step at " + ToString(step.location) +
                              " calls SMI, which the cpu backend lacks");
  }
}

}  // namespace

CpuDevice::CpuDevice(const scenario::Scenario& scenario, const std::string& scratch_directory)
    : path_(scratch_directory + "/card") {
  ForEachStep(scenario, RejectSmiStep);
  const scenario::Node& node = scenario.nodes.front();
  const cpu::SharedDeviceState state{MakeDescription(node), MakeDescription(node, {0, 0})};
  if (!os::WriteFile(path_, gpu_query::SerializeStruct(state))) os::ThrowErrno("create " + path_);
  os::CheckSyscall(chmod(path_.c_str(), 0666), "set the mode of " + path_);  // pods may use any uid
}

void CpuDevice::AddToEnvironment(std::map<std::string, std::string>& environment) const {
  environment[cpu::kDeviceFileVariable] = path_;
}

void CpuDevice::ThrowIfUnsupported() const {
  const std::vector<std::string> reasons =
      ReadMessages(path_, cpu::MessageKind::kUnsupportedScenario);
  if (!reasons.empty()) throw UnsupportedScenario(reasons.front());
}

void CpuDevice::CollectResults(run_log::RunLog& run_log) const {
  ThrowIfUnsupported();
  run_log.unsupported = ReadMessages(path_, cpu::MessageKind::kUnsupported);
  std::ranges::copy(ReadMessages(path_, cpu::MessageKind::kWarning),
                    std::back_inserter(run_log.warnings));
}

}  // namespace quotarig::backend
