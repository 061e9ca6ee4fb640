// Parses the Chrome trace events that PyTorch's profiler writes. Kernels have "cat": "kernel" and
// times in microseconds, and share a "correlation" ID with the call that launched them.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <vector>

#include "harness/support/text/strings.h"
#include "harness/tools/import/formats.h"
#include "harness/tools/import/json_scanner.h"

namespace quotarig::import {
namespace {

// Uses integer arithmetic, because microseconds since 1970 with three decimals exceed the precision
// of a double.
std::optional<Duration> ParseMicroseconds(const std::string& text) {
  const char* const end = text.data() + text.size();
  int64_t integer_part = 0;
  const auto [point, error] = std::from_chars(text.data(), end, integer_part);
  constexpr int64_t kMaxMicroseconds = Duration::max().count() / 1000 - 1;
  if (error != std::errc() || text[0] == '-' || integer_part > kMaxMicroseconds)
    return std::nullopt;
  if (point == end) return Duration(integer_part * 1000);
  if (*point == '.' && std::all_of(point + 1, end, [](char c) { return c >= '0' && c <= '9'; })) {
    int64_t tenths = 0;  // of a nanosecond
    for (int i = 1; i <= 4; ++i) tenths = tenths * 10 + (i < end - point ? point[i] - '0' : 0);
    return Duration(integer_part * 1000 + (tenths + 5) / 10);
  }
  char* stop = nullptr;
  const long double number = std::strtold(text.c_str(), &stop);
  if (stop != end || !(number <= kMaxMicroseconds)) return std::nullopt;
  return Duration(std::llround(number * 1000));
}

// Returns 0 if `text` does not start with an unsigned integer.
uint64_t ParseUnsigned(std::string_view text) {
  uint64_t count = 0;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return count;
}

class TorchReader {
 public:
  explicit TorchReader(Input& input) : input_(input), json_(input), builder_(input) {}

  Trace Read() && {
    bool has_events = json_.PeekToken() == '[';
    if (has_events) {
      ReadEvents();
    } else {
      json_.ReadObject([&](std::string_view key) {
        if (key != "traceEvents") return json_.SkipValue();
        has_events = true;
        ReadEvents();
      });
    }
    json_.ExpectEof();
    if (!has_events) {
      input_.RejectFile(
          "this JSON has no \"traceEvents\", so it is not from PyTorch's profiler; for rocprofv3, "
          "use --kernel-trace --output-format csv");
    }
    ApplyLaunchCalls();
    return std::move(builder_).Finish(
        "record with ProfilerActivity.CUDA, which is PyTorch's name on ROCm too, or give rocprof's "
        "CSV in place of its JSON");
  }

 private:
  using Shape = std::array<uint64_t, 3>;  // zeroes if not given

  // Members come in any order, so they are kept as text until the event ends.
  struct Event {
    std::string category, phase, name, start, time, pid, tid, device, stream, correlation;
    Shape grid, block;
  };

  void ReadEvents() {
    json_.ReadArray([&] {
      for (std::string* text :
           {&event_.category, &event_.phase, &event_.name, &event_.start, &event_.time, &event_.pid,
            &event_.tid, &event_.device, &event_.stream, &event_.correlation}) {
        text->clear();
      }
      event_.grid = event_.block = {};
      json_.ReadObject([&](std::string_view key) { ReadMember(key); });
      IsKernel() ? AddKernel() : RecordLaunchCall();
    });
  }

  void ReadMember(std::string_view key) {
    if (key == "cat") return json_.ReadScalar(event_.category);
    if (key == "ph") return json_.ReadScalar(event_.phase);
    if (key == "name") return json_.ReadScalar(event_.name);
    if (key == "ts") return json_.ReadScalar(event_.start);
    if (key == "dur") return json_.ReadScalar(event_.time);
    if (key == "pid") return json_.ReadScalar(event_.pid);
    if (key == "tid") return json_.ReadScalar(event_.tid);
    if (key != "args" || json_.PeekToken() != '{') return json_.SkipValue();
    json_.ReadObject([&](std::string_view argument) {
      if (argument == "device") return json_.ReadScalar(event_.device);
      if (argument == "stream") return json_.ReadScalar(event_.stream);
      if (argument == "correlation") return json_.ReadScalar(event_.correlation);
      if (argument == "grid") return ReadShape(event_.grid);
      if (argument == "block") return ReadShape(event_.block);
      json_.SkipValue();
    });
  }

  void ReadShape(Shape& shape) {
    if (json_.PeekToken() != '[') return json_.SkipValue();
    shape = {1, 1, 1};
    size_t axis = 0;
    json_.ReadArray([&] {
      json_.ReadScalar(dimension_text_);
      if (axis < shape.size()) shape[axis++] = ParseUnsigned(dimension_text_);
    });
    if (axis == 0) shape = {};
  }

  // Older PyTorch versions capitalize the category. Flow events may have the same category.
  bool IsKernel() const {
    if (event_.category != "kernel" && event_.category != "Kernel") return false;
    if (event_.phase == "B")
      input_.RejectLine("this kernel has a begin and an end event, not a \"dur\"");
    return event_.phase == "X" || event_.phase.empty();
  }

  Duration ParseTime(const std::string& text, std::string_view key) const {
    if (text.empty()) input_.RejectLine(fmt::format("this kernel has no \"{}\"", key));
    const std::optional<Duration> time = ParseMicroseconds(text);
    if (time) return *time;
    input_.RejectLine(
        fmt::format("this kernel's \"{}\" must be a non-negative number of microseconds, not {}",
                    key, Quote(text)));
  }

  void AddKernel() {
    double workgroups = 1;
    double block_size = 1;
    for (size_t axis = 0; axis < event_.grid.size(); ++axis) {
      const uint64_t block = event_.block[axis];
      workgroups *= static_cast<double>(event_.grid[axis]);
      block_size *= block != 0 && event_.grid[axis] % block == 0 ? static_cast<double>(block) : 0;
    }
    builder_.Add({.name = event_.name,
                  .gpu = event_.device.empty() ? event_.pid : event_.device,
                  .stream = event_.stream.empty() ? event_.tid : event_.stream,
                  .start = ParseTime(event_.start, "ts"),
                  .time = ParseTime(event_.time, "dur"),
                  .workgroups = workgroups,
                  .graph = ParseUnsigned(event_.correlation)});
    block_sizes_.push_back(block_size <= UINT16_MAX ? static_cast<uint16_t>(block_size) : 0);
  }

  void RecordLaunchCall() {
    if (event_.correlation.empty()) return;
    const std::string_view name = event_.name;
    if (name.starts_with("hipGraphLaunch") || name.starts_with("cudaGraphLaunch")) {
      graph_calls_.push_back(ParseUnsigned(event_.correlation));
    } else if (name == "hipExtModuleLaunchKernel" || name == "hipHccModuleLaunchKernel") {
      work_item_calls_.push_back(ParseUnsigned(event_.correlation));
    }
  }

  // Resolves the kernels' correlation IDs. Two HIP launch functions take their grid in work-items,
  // which the profiler reports unchanged, so those grids are divided by the block size. If any of
  // them is not a multiple of its block, the profiler has already divided them.
  void ApplyLaunchCalls() {
    std::ranges::sort(graph_calls_);
    std::ranges::sort(work_item_calls_);
    std::deque<Dispatch>& dispatches = builder_.dispatches();
    const auto counts_work_items = [&](size_t i) {
      return dispatches[i].workgroups != 0 &&
             std::ranges::binary_search(work_item_calls_, dispatches[i].graph);
    };
    bool should_divide = true;
    for (size_t i = 0; i < dispatches.size(); ++i) {
      if (block_sizes_[i] == 0 && counts_work_items(i)) should_divide = false;
    }
    for (size_t i = 0; i < dispatches.size(); ++i) {
      if (should_divide && counts_work_items(i)) dispatches[i].workgroups /= block_sizes_[i];
      if (!std::ranges::binary_search(graph_calls_, dispatches[i].graph)) dispatches[i].graph = 0;
    }
  }

  Input& input_;
  JsonScanner json_;
  TraceBuilder builder_;  // until ApplyLaunchCalls, `graph` holds the correlation ID
  Event event_;
  std::string dimension_text_;
  std::vector<uint16_t> block_sizes_;  // per kernel; 0 unless the block divides the grid
  std::vector<uint64_t> graph_calls_;
  std::vector<uint64_t> work_item_calls_;
};

}  // namespace

Trace ReadTorchJson(Input& input) { return TorchReader(input).Read(); }

}  // namespace quotarig::import
