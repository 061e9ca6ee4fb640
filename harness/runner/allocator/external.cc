#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "harness/runner/allocator/allocator.h"
#include "harness/runner/allocator/protocol.h"
#include "harness/runner/allocator/subprocess.h"

namespace quotarig::allocator {
namespace {

using ResponseKind = Subprocess::Response::Kind;
using std::chrono::steady_clock;

constexpr Duration kResponseTimeout = std::chrono::seconds(10);
constexpr Duration kExitTimeout = std::chrono::seconds(1);

std::string TruncateLine(std::string_view line) {
  constexpr size_t kMaxLength = 300;
  return fmt::format("{}{}", line.substr(0, kMaxLength), line.size() > kMaxLength ? "..." : "");
}

// Joins the last kMaxLines non-blank lines of `text` with " | ".
std::string FormatLastLines(std::string_view text) {
  constexpr int kMaxLines = 3;
  std::string last_lines;
  for (int i = 0; i < kMaxLines; ++i) {
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    if (text.empty()) break;
    std::string_view line = text.substr(text.rfind('\n') + 1);
    text.remove_suffix(line.size());
    line.remove_prefix(line.find_first_not_of(" \t\r"));
    last_lines.insert(0, TruncateLine(line) + (last_lines.empty() ? "" : " | "));
  }
  return last_lines;
}

class ExternalAllocator final : public Allocator {
 public:
  ExternalAllocator(const scenario::Scenario& scenario, std::string command, Duration timeout)
      : scenario_(scenario), command_(std::move(command)), timeout_(timeout) {}

  std::variant<Placement, Reasons> PlacePod(int pod, Instant now) override {
    last_pod_ = pod;
    const std::string line = SendRequest(FormatRequest(scenario_, state_, pod, now));
    try {
      auto result = ParseResponse(scenario_, pod, line);
      if (auto* placement = std::get_if<Placement>(&result)) {
        AdoptPod(pod, *placement);
        return std::move(*placement);
      }
      return &*interned_reasons_.insert(std::get<std::vector<std::string>>(std::move(result)))
                   .first;
    } catch (const AllocatorError& error) {
      ThrowError(
          fmt::format("returned an invalid response: {}, in {}", error.what(), TruncateLine(line)));
    }
  }

  void AdoptPod(int pod, const Placement& placement) override { state_.pods[pod] = {placement}; }
  void RemovePod(int pod) override { state_.pods.erase(pod); }
  void FinishInit(int pod) override { state_.pods.at(pod).init_finished = true; }

  void SetHealth(scenario::GpuId gpu, bool healthy) override {
    if (healthy) {
      state_.unhealthy.erase(gpu);
    } else {
      state_.unhealthy.insert(gpu);
    }
  }

  void Finish() override {
    if (!subprocess_) return;
    subprocess_->CloseInput();
    const Subprocess::Response response =
        subprocess_->SendRequest("", steady_clock::now() + kExitTimeout);
    if (response.kind == ResponseKind::kInterrupted) throw Interrupted();
    if (response.kind == ResponseKind::kLine || response.kind == ResponseKind::kTooLong) {
      ThrowError(
          "wrote more response lines than there were requests, so responses may belong to other "
          "pods");
    }
    subprocess_.reset();
  }

 private:
  std::string SendRequest(const std::string& request) {
    const Subprocess::Deadline request_deadline = steady_clock::now() + kResponseTimeout;
    const Subprocess::Deadline deadline = std::min(request_deadline, start_time_ + timeout_);
    Subprocess::Response response{ResponseKind::kExited};
    if (subprocess_) response = subprocess_->SendRequest(request, deadline);
    // An allocator that exits with status 0 after one response is restarted for each pod.
    if (!subprocess_ || (response.kind == ResponseKind::kExited && subprocess_->status() == 0)) {
      response = subprocess_.emplace(command_).SendRequest(request, deadline);
    }
    switch (response.kind) {
      case ResponseKind::kLine:
        return std::move(response.line);
      case ResponseKind::kInterrupted:
        throw Interrupted();
      case ResponseKind::kTooLong:
        ThrowError(
            fmt::format("wrote a response of more than {} bytes", Subprocess::kMaxLineLength));
      case ResponseKind::kTimeout:
        ThrowError(fmt::format(
            "did not respond within {}{} s: it must read one line, write one line and flush",
            deadline == request_deadline ? "" : "the scenario's --timeout of ",
            ToSeconds(deadline == request_deadline ? kResponseTimeout : timeout_)));
      case ResponseKind::kExited:
        break;
    }
    const int status = subprocess_->status();
    ThrowError(WIFSIGNALED(status)
                   ? fmt::format("crashed with signal {} ({})", WTERMSIG(status),
                                 strsignal(WTERMSIG(status)))
                   : fmt::format("exited with status {} without responding", WEXITSTATUS(status)));
  }

  [[noreturn]] void ThrowError(std::string_view description) {
    const std::string last_lines = FormatLastLines(subprocess_->stderr_tail());
    subprocess_.reset();
    throw AllocatorError(fmt::format(
        "while placing pod {}, the allocator {}{}{}", scenario_.pods[last_pod_].name, description,
        last_lines.empty() ? "" : "; its standard error ends: ", last_lines));
  }

  const scenario::Scenario& scenario_;
  const std::string command_;
  const Duration timeout_;
  const Subprocess::Deadline start_time_ = steady_clock::now();
  std::optional<Subprocess> subprocess_;
  int last_pod_ = 0;
  ClusterState state_;
  std::set<std::vector<std::string>> interned_reasons_;
};

}  // namespace

std::unique_ptr<Allocator> MakeExternalAllocator(const scenario::Scenario& scenario,
                                                 std::string command, Duration timeout) {
  return std::make_unique<ExternalAllocator>(scenario, std::move(command), timeout);
}

}  // namespace quotarig::allocator
