// The steps that the workload program executes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "base/time.h"
#include "harness/scenario/model/calls.h"
#include "harness/scenario/model/location.h"

namespace quotarig::scenario {

struct Step;
using Steps = std::vector<Step>;

// Repeats for `duration` if it is set, otherwise `count` times.
struct Repeat {
  uint64_t count = 1;
  std::optional<Duration> duration;
};

struct ExpectedReturn {
  ReturnKey key;
  uint64_t value;
  uint64_t tolerance = 0;  // maximum absolute difference from `value`
};

struct Call {
  RuntimeFunction function;
  Bytes size;
  std::string block;  // `as` or `of`; block names are local to the process
  std::vector<ExpectedReturn> returns;
};

enum class Priority : uint8_t { kLow, kNormal, kHigh };

// Stream creation options. At most one is set, because no HIP function accepts both.
struct StreamOptions {
  std::optional<Priority> priority;
  std::vector<uint32_t> cu_mask;  // in HIP's format; empty for no mask

  bool operator==(const StreamOptions&) const = default;
};

// Launches a kernel repeatedly with up to `depth` launches in flight, then waits for completion.
struct Launch {
  int kernel;     // in Scenario::kernels
  Duration time;  // defaults to the kernel's, as does `workgroups`
  std::optional<uint32_t> workgroups;
  Repeat repeat;
  uint32_t depth = 16;
  std::string stream;  // created per GPU on first use; empty for the thread's own stream
  StreamOptions stream_options;
  bool graph = false;  // each batch of launches is captured once, and then replayed
};

// Submits a list of launches without waiting between them, then waits for all of them.
struct LaunchList {
  struct Entry {
    enum class Kind : uint8_t {
      kKernel,
      kStream,  // later kernels use stream `index`; the initial stream is 0, the thread's own
      kGraph,   // the next `index` entries, all kernels, form one graph launch
      kPause,   // sleeps until `time` after the previous pause's deadline, kSync or the start
      kSync,    // waits for all earlier launches
    };
    Kind kind;
    int index = 0;            // of a kernel, in Scenario::kernels
    uint32_t workgroups = 0;  // 0 fills the GPU
    Duration time{};
  };
  std::vector<Entry> entries;
};

struct Sleep {
  Duration time;
};

// Waits for the other parties of Scenario::barriers[barrier]. The barrier is reusable.
struct Barrier {
  int barrier;
};

// Removes the variables that match a pattern in `unset`, then assigns those in `set`.
struct EnvironmentChange {
  std::vector<std::string> unset;
  std::map<std::string, std::string> set;
};

// Runs the steps in a forked child, which then exits normally. The parent waits for it.
struct Fork {
  Steps steps;
  EnvironmentChange environment;  // the child's
};

// Replaces the process's program with a new workload program, which runs the steps and exits.
struct Exec {
  Steps steps;
  EnvironmentChange environment;
};

// Runs each branch on a thread of its own and waits for all.
struct Parallel {
  std::vector<Steps> branches;
};

// Copies a whole device block from or to host memory, and waits for completion.
struct Copy {
  enum class Destination : uint8_t { kDevice, kHost };
  std::string block;
  Destination to = Destination::kDevice;
};

// Executes a sequence repeatedly. Each iteration counts as one request.
struct Play {
  enum class Arrival : uint8_t { kFixed, kPoisson };
  int sequence;  // in Scenario::sequences
  Repeat repeat;
  std::optional<Duration> every;  // mean inter-arrival time; unset for a closed loop
  Arrival arrival = Arrival::kFixed;
};

struct Step {
  int id = 0;  // less than Scenario::step_count; shared by replicas and by callers of a sequence
  Location location;
  std::variant<Call, Launch, Sleep, Barrier, Fork, Parallel, Copy, Play, Exec, LaunchList> action;
  // For calls, launches and copies. `gpu` is the container's device ordinal for this step only (for
  // hipSetDevice, the argument). `expect` lists the allowed hipError_t values; if it is empty, only
  // hipSuccess is allowed.
  std::optional<int> gpu;
  std::vector<int> expect;
};

}  // namespace quotarig::scenario
