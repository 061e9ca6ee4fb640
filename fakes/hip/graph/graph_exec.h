// Instantiated graphs (hipGraphExec_t): a private clone of the graph, and its launch plan.
#pragma once

#include "fakes/hip/graph/graph.h"

namespace quotarig::fake_hip {

struct LaunchPlan;

// Guarded by the GraphLock.
struct Executable {
  GraphPtr graph;
  uint64_t flags = 0;
  std::shared_ptr<const LaunchPlan> plan;  // null after a change, until the next launch
};

// Returns null if `handle` is unknown.
std::shared_ptr<Executable> FindExecutable(hip::GraphExec handle);

// Like RunNodeApi, but passes `body` the clone of the node in `exec` and discards the launch plan.
template <typename Body>
Status RunExecNodeApi(hip::GraphExec exec, hip::GraphNode handle, Body body,
                      const char* function = __builtin_FUNCTION()) {
  return RunNodeApi(
      handle,
      [&](const Node& original) {
        const auto executable = FindExecutable(exec);
        Node* const node = executable ? executable->graph->FindNodeById(original.id) : nullptr;
        if (node == nullptr) return kErrorInvalidValue;
        executable->plan = nullptr;
        return body(*node);
      },
      function);
}

}  // namespace quotarig::fake_hip
