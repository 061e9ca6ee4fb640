#include "harness/tools/import/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "harness/scenario/model/limits.h"

namespace quotarig::import {
namespace {

// If the whole GPU is idle for this long, the host is assumed to have synchronized and then done
// CPU work. A shorter gap is attributed to launch overhead, which a slower GPU would hide.
constexpr Duration kSyncGap = std::chrono::microseconds(100);
// Shorter pauses are omitted, so a kernel may start this much early. The error does not accumulate,
// because each pause is measured from the previous one.
constexpr Duration kMinPause = std::chrono::microseconds(1);

class LaunchWriter {
  using Iterator = std::deque<Dispatch>::const_iterator;

 public:
  LaunchWriter(const Iterator& begin, const Iterator& end, std::string& text)
      : begin_(begin), written_(end - begin), text_(text) {}

  void Run() {
    LinkGraphs();
    for (size_t i = 0; i < written_.size(); ++i) {
      if (written_[i]) continue;
      WriteLaunchPrologue(GetDispatch(i));
      if (GetDispatch(i).graph != 0) text_ += "graph\n";
      for (size_t next = i; next != kNone; next = next_in_graph_[next]) WriteLaunch(next);
      if (GetDispatch(i).graph != 0) text_ += "end\n";
    }
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  const Dispatch& GetDispatch(size_t i) const { return begin_[static_cast<ptrdiff_t>(i)]; }
  static uint32_t GetStream(const Dispatch& dispatch) {
    return dispatch.stream % scenario::kMaxStreams;
  }

  // Links the dispatches of each graph launch. A graph with branches becomes one graph per stream.
  void LinkGraphs() {
    next_in_graph_.assign(written_.size(), kNone);
    std::map<uint32_t, uint32_t> last_by_stream;
    for (uint32_t i = 0; i < written_.size(); ++i) {
      const auto [last, is_first] = last_by_stream.try_emplace(GetStream(GetDispatch(i)), i);
      if (!is_first && GetDispatch(i).graph != 0 &&
          GetDispatch(i).graph == GetDispatch(last->second).graph) {
        next_in_graph_[last->second] = i;
      }
      last->second = i;
    }
  }

  void WriteLaunchPrologue(const Dispatch& next) {
    if (busy_until_ > Duration::zero() && next.start - busy_until_ >= kSyncGap) {
      text_ += "sync\n";
      host_time_ = busy_until_;
      stream_end_times_.fill(host_time_);
    }
    if (next.start - std::max(host_time_, stream_end_times_[GetStream(next)]) > kMinPause) {
      text_.append("pause ").append(FormatTime(next.start - host_time_)).append("\n");
      host_time_ = next.start;
    }
    if (GetStream(next) != stream_) {
      stream_ = GetStream(next);
      text_ += fmt::format("stream {}\n", stream_);
    }
  }

  void WriteLaunch(size_t i) {
    const Dispatch& dispatch = GetDispatch(i);
    text_ += fmt::format("{} {}", dispatch.kernel, FormatTime(dispatch.time));
    if (dispatch.workgroups != 0) text_ += fmt::format(" {}", dispatch.workgroups);
    text_ += '\n';
    written_[i] = true;
    stream_end_times_[stream_] =
        SaturatingAdd(kStartTime + std::max(host_time_, stream_end_times_[stream_]),
                      dispatch.time) -
        kStartTime;
    busy_until_ = std::max(busy_until_, dispatch.end());
  }

  const Iterator begin_;
  std::vector<bool> written_;
  std::vector<uint32_t> next_in_graph_;
  std::string& text_;
  uint32_t stream_ = 0;
  Duration busy_until_{};  // in the trace
  // Replay times, assuming zero launch cost: the end of the last pause, and of each stream's work.
  Duration host_time_{};
  std::array<Duration, scenario::kMaxStreams> stream_end_times_{};
};

}  // namespace

void AppendLaunches(const Trace& trace, uint32_t gpu, std::string& text) {
  const auto find_first = [&](uint32_t min_gpu) {
    return std::partition_point(trace.dispatches.begin(), trace.dispatches.end(),
                                [&](const Dispatch& dispatch) { return dispatch.gpu < min_gpu; });
  };
  LaunchWriter(find_first(gpu), find_first(gpu + 1), text).Run();
}

std::string FormatTime(Duration time) {
  std::string text = fmt::format("{}.{:03}", time.count() / 1000, time.count() % 1000);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text + "us";
}

}  // namespace quotarig::import
