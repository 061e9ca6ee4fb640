// The data retained from a trace: kernel names, launch dimensions and times.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/time.h"

namespace quotarig::import {

struct Dispatch {
  Duration start{};         // relative to the trace's first dispatch
  Duration time{};          // positive
  uint64_t graph = 0;       // identifies one graph launch; 0 outside graphs
  uint32_t kernel = 0;      // index into Trace::names
  uint32_t workgroups = 0;  // 0 if unknown
  uint32_t gpu = 0;         // 0-based rank of the trace's GPU ID
  uint32_t stream = 0;      // on that GPU, from 0, in the order of first use

  Duration end() const { return start + time; }
};

struct Trace {
  std::string source;               // for messages
  std::vector<std::string> names;   // in order of first use; arbitrary bytes
  std::deque<Dispatch> dispatches;  // not empty; sorted by GPU, then start
  uint32_t gpu_count = 0;

  Duration ComputeKernelTime() const;
};

class Input;

// Accumulates dispatches for both parsers. Throws, with the current line of the input, if the trace
// exceeds a scenario's limits.
class TraceBuilder {
 public:
  struct Row {
    std::string_view name;
    std::string_view gpu;  // `gpu` and `stream` are the trace's own identifiers
    std::string_view stream;
    Duration start;  // any epoch; `start` and `time` are non-negative
    Duration time;
    double workgroups = 0;
    uint64_t graph = 0;
  };

  explicit TraceBuilder(const Input& input) : input_(input) {}

  void Add(const Row& row);

  // In insertion order. Finish renumbers the kernel, GPU and stream indices.
  std::deque<Dispatch>& dispatches() { return dispatches_; }

  // Throws if there is no kernel, with `hint` appended to the message.
  Trace Finish(std::string_view hint) &&;

 private:
  // Assigns consecutive IDs to distinct strings.
  struct StringInterner {
    uint32_t Intern(std::string_view text);
    std::deque<std::string> texts;
    std::unordered_map<std::string_view, uint32_t> ids;
    size_t bytes = 0;
  };

  std::vector<uint32_t> RankGpus() const;

  const Input& input_;
  StringInterner names_;
  StringInterner gpus_;
  StringInterner streams_;
  std::deque<Dispatch> dispatches_;  // a deque grows without reallocation
};

}  // namespace quotarig::import
