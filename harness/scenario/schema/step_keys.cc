#include "abi/hip_status.h"
#include "harness/scenario/model/calls.h"
#include "harness/scenario/schema/key_builder.h"

namespace quotarig::scenario {
namespace {

constexpr int64_t kMaxIterations = 1'000'000'000'000;

KeyBuilder MakeGpuKey(std::string_view help) {
  return KeyBuilder("gpu", kInteger, help).Range(0, kMaxInt);
}

KeyBuilder MakeExpectKey() {
  return KeyBuilder(
             "expect", kStatusList,
             "The HIP status that the step must return, or a list of allowed statuses. Default: "
             "`hipSuccess`. A step with `expect` must be reached.")
      .Choices(ListNames(hip::kStatusNames));
}

KeyBuilder MakeCountKey(std::string_view help) {
  return KeyBuilder("count", kInteger, help).Range(1, kMaxIterations).DefaultFrom(Repeat().count);
}

KeyBuilder MakeForKey() {
  return KeyBuilder("for", kDuration, "Repeats for this duration, instead of `count` times.")
      .Positive();
}

KeyBuilder MakeEnvKey() {
  return KeyBuilder("env", kStringMap, "Environment variables to set before the steps run.");
}

KeyBuilder MakeUnsetKey() {
  return KeyBuilder("unset", kStringList,
                    "Variables to remove before `env` is applied, or patterns such as `HIP_*`.");
}

}  // namespace

void AddStepSpecs(std::vector<TableSpec>& tables) {
  constexpr std::string_view kGpuHelp = "The container's GPU to use for this step, from 0.";
  tables.push_back(
      {TableId::kCall,
       "call",
       "a call step",
       "Calls one function of HIP, HSA or an SMI library. HSA and SMI enumerate GPUs in their own "
       "order, and their statuses are mapped to HIP's: `hipErrorOutOfMemory` for a lack of memory, "
       "else `hipErrorInvalidValue` or `hipErrorNotSupported`.",
       {KeyBuilder("call", kChoice, "The function.").Choices(ListNames(kCalls)).Required(),
        KeyBuilder("size", kSize, "How much to allocate."),
        KeyBuilder("as", kName, "Names the new block, for the later steps of this process."),
        KeyBuilder("of", kName, "The block to act on."),
        MakeGpuKey(
            "The container's GPU to use for this step, from 0. If the function takes its GPU from "
            "an argument, a stream or a pool, the current device is not changed."),
        MakeExpectKey(),
        KeyBuilder("returns", kTable, "The output values that the function must return.")
            .ChildTable(TableId::kReturns)}});
  tables.push_back(
      {TableId::kLaunch,
       "launch",
       "a launch step",
       "Launches a kernel repeatedly, then waits for the last launch to complete.",
       {KeyBuilder("launch", kName, "The kernel.").Required(),
        MakeCountKey("The number of launches."), MakeForKey(),
        KeyBuilder("depth", kInteger,
                   "The maximum number of launches in flight. With 1, it waits after each.")
            .Range(1, 1'000'000)
            .DefaultFrom(Launch().depth),
        MakeGpuKey(kGpuHelp),
        KeyBuilder("stream", kName,
                   "The name of a stream, created on first use. Default: the thread's own stream."),
        KeyBuilder(
            "priority", kChoice,
            "The stream's priority. A thread has a stream of its own for each priority and mask; "
            "a named stream keeps the priority and mask of its first use.")
            .Choices({"low", "normal", "high"}),
        KeyBuilder("cus", kString,
                   "The stream's own CU mask, such as `\"0-7,16\"`, in place of `priority`."),
        KeyBuilder(
            "graph", kBoolean,
            "Captures the launches into a graph and replays that. The graph holds all launches if "
            "`count` is at most `depth`, otherwise `depth` / 2 launches.")
            .DefaultFrom(Launch().graph),
        KeyBuilder("time", kDuration, "Overrides the kernel's `time`.").Positive(),
        KeyBuilder("workgroups", kInteger, "Overrides the kernel's `workgroups`.")
            .Range(1, kMaxWorkgroups),
        MakeExpectKey()}});
  tables.push_back(
      {TableId::kLaunches,
       "launches",
       "a launches step",
       "Submits a list of launches without waiting between them, then waits for them all. "
       "`quotarig import` writes these, and [its page](../guides/import.md#the-launches-step) has "
       "the "
       "details.",
       {KeyBuilder("launches", kString,
                   "One on each line: `KERNEL [TIME [WORKGROUPS]]`, `stream NUMBER`, `pause TIME`, "
                   "`sync`, or `graph` and `end` around kernels.")
            .Required(),
        KeyBuilder("kernels", kStringList,
                   "Kernels that the lines may refer to by their 0-based index in this list."),
        MakeGpuKey(kGpuHelp), MakeExpectKey()}});
  tables.push_back({TableId::kSleep,
                    "sleep",
                    "a sleep step",
                    "Sleeps.",
                    {KeyBuilder("sleep", kDuration, "The duration.").Required()}});
  tables.push_back({TableId::kBarrier,
                    "barrier",
                    "a barrier step",
                    "Waits for every process and `parallel` branch, in any pod, that has a barrier "
                    "of this name. It needs at least two parties, and is reusable.",
                    {KeyBuilder("barrier", kName, "The barrier's name.").Required()}});
  tables.push_back(
      {TableId::kFork,
       "fork",
       "a fork step",
       "Forks a child and waits for it to exit.",
       {KeyBuilder("fork", kSteps,
                   "The child's steps. The blocks that it names are not visible to the parent.")
            .Required(),
        MakeEnvKey(), MakeUnsetKey()}});
  tables.push_back(
      {TableId::kExec,
       "exec",
       "an exec step",
       "Replaces the program, and keeps the process. It can only be the last step of a process, "
       "a `fork` or an `exec`.",
       {KeyBuilder("exec", kSteps, "The new program's steps. It starts with no blocks.").Required(),
        MakeEnvKey(), MakeUnsetKey()}});
  tables.push_back({TableId::kParallel,
                    "parallel",
                    "a parallel step",
                    "Starts threads and waits for them all.",
                    {KeyBuilder("parallel", kBranches, "The steps of each thread.").Required()}});
  tables.push_back(
      {TableId::kCopy,
       "copy",
       "a copy step",
       "Copies a whole device block from or to host memory, and waits.",
       {KeyBuilder("copy", kName, "The name that an earlier step gave the block with `as`.")
            .Required(),
        KeyBuilder("to", kChoice, "The direction.")
            .Choices({"device", "host"})
            .DefaultFrom(Copy().to),
        MakeGpuKey(kGpuHelp), MakeExpectKey()}});
  tables.push_back(
      {TableId::kPlay,
       "play",
       "a play step",
       "Runs a sequence repeatedly. Each iteration is a request, whose latency is measured from "
       "its "
       "scheduled arrival.",
       {KeyBuilder("play", kName, "The sequence.").Required(),
        MakeCountKey("The number of iterations."), MakeForKey(),
        KeyBuilder("every", kDuration,
                   "The mean time between arrivals. By default, iterations run back to back.")
            .Positive(),
        KeyBuilder("arrival", kChoice, "The distribution of the time between arrivals.")
            .Choices({"fixed", "poisson"})
            .DefaultFrom(Play().arrival)}});
  tables.push_back(
      {TableId::kReturns,
       "returns",
       "returns",
       "The output values that a call must return.",
       {KeyBuilder("total", kSize, "The GPU's memory."),
        KeyBuilder("free", kSize, "Its free memory."),
        KeyBuilder("used", kSize, "Its memory in use."),
        KeyBuilder(
            "within", kSize,
            "The tolerance for `free` and `used`, because a runtime allocates small blocks itself. "
            "Other values must match exactly."),
        KeyBuilder("count", kInteger, "The number of GPUs."),
        KeyBuilder("device", kInteger, "The current GPU."),
        KeyBuilder("cus", kInteger, "The GPU's compute units.")}});
}

}  // namespace quotarig::scenario
