#include "fakes/hip/graph/graph_exec.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "fakes/hip/graph/graph_memory.h"
#include "fakes/hip/memory/memory.h"
#include "fakes/hip/memory/transfers.h"
#include "fakes/hip/stream/host_work.h"
#include "fakes/hip/stream/queue.h"

namespace quotarig::fake_hip {

// As in ROCm, a graph's branches share four streams. Index 0 is the stream it is launched on.
constexpr size_t kGraphStreamCount = 4;

// The nodes of a graph and of its child graphs, in topological order.
struct LaunchPlan {
  struct Step {
    OperationPtr operation;            // null for a join point or a disabled node
    std::vector<size_t> dependencies;  // indices of earlier steps
    size_t stream_index = 0;
    bool needs_marker = false;  // a step on another stream depends on this one
  };

  std::vector<Step> steps;
  size_t stream_count = 1;
  std::vector<void*> allocations;
  std::vector<Graph::UserObjectReference> user_objects;
};

namespace {

using hip::UpdateResult;

auto& GetExecutableTable() { return fakes::GetForkInherited<fakes::HandleTable<Executable>>(); }

// Appends the nodes of `graph` to `plan`; its roots depend on the steps in `start`. Returns the
// indices of its leaf steps, or nullopt if it has a cycle.
std::optional<std::vector<size_t>> FlattenGraph(const Graph& graph,
                                                const std::vector<size_t>& start,
                                                LaunchPlan& plan) {
  const auto order = graph.SortTopologically();
  if (!order) return std::nullopt;
  plan.user_objects.insert(plan.user_objects.end(), graph.user_objects.begin(),
                           graph.user_objects.end());
  std::unordered_map<const Node*, size_t> step_index_by_node;
  std::vector<size_t> leaf_steps = order->empty() ? start : std::vector<size_t>();
  for (const Node* node : *order) {
    LaunchPlan::Step step{node->enabled ? node->operation : nullptr};
    for (const Node* dependency : node->dependencies)
      step.dependencies.push_back(step_index_by_node[dependency]);
    if (step.dependencies.empty()) step.dependencies = start;
    if (const auto* child = node->As<ChildGraph>()) {
      auto child_leaf_steps = FlattenGraph(*child->graph, step.dependencies, plan);
      if (!child_leaf_steps) return std::nullopt;
      step = {nullptr, std::move(*child_leaf_steps)};
    }
    if (const auto* allocation = node->As<MemAllocOperation>()) {
      plan.allocations.push_back(allocation->params.dptr);
    }
    step_index_by_node[node] = plan.steps.size();
    if (node->dependents.empty()) leaf_steps.push_back(plan.steps.size());
    plan.steps.push_back(std::move(step));
  }
  return leaf_steps;
}

// A step reuses a stream whose last step is one of its dependencies, or else takes the next stream
// in round-robin order.
void AssignStreams(LaunchPlan& plan) {
  std::array<size_t, kGraphStreamCount> last_step{};
  size_t branch_count = 0;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    LaunchPlan::Step& step = plan.steps[i];
    step.stream_index = kGraphStreamCount;
    for (const size_t predecessor : step.dependencies) {
      const size_t stream_index = plan.steps[predecessor].stream_index;
      if (last_step[stream_index] == predecessor)
        step.stream_index = std::min(step.stream_index, stream_index);
    }
    if (step.stream_index == kGraphStreamCount) {
      // Skip the parent's stream, so that a forked branch runs in parallel with it.
      if (!step.dependencies.empty() &&
          branch_count % kGraphStreamCount == plan.steps[step.dependencies[0]].stream_index)
        ++branch_count;
      step.stream_index = branch_count++ % kGraphStreamCount;
    }
    last_step[step.stream_index] = i;
    plan.stream_count = std::max(plan.stream_count, step.stream_index + 1);
    std::erase_if(step.dependencies, [&](size_t predecessor) {
      return plan.steps[predecessor].stream_index == step.stream_index;
    });
    for (const size_t predecessor : step.dependencies) plan.steps[predecessor].needs_marker = true;
  }
}

Status EnsureLaunchPlan(Executable& executable) {
  if (executable.plan != nullptr) return kSuccess;
  auto plan = std::make_shared<LaunchPlan>();
  if (!FlattenGraph(*executable.graph, {}, *plan)) return kErrorInvalidValue;
  AssignStreams(*plan);
  executable.plan = std::move(plan);
  return kSuccess;
}

// Returns an internal stream for graph branches. All graphs share these streams.
const StreamPtr& GetParallelStream(const Device& device, size_t stream_index) {
  struct ParallelStreams {
    ParallelStreams() {
      for (size_t i = 0; i < GetPlatform().devices.size() * kGraphStreamCount; ++i) {
        all.push_back(
            std::make_shared<Stream>(Stream{.device = &GetPlatform().devices[i / kGraphStreamCount],
                                            .flags = hip::kStreamNonBlocking}));
      }
    }
    std::vector<StreamPtr> all;
  };
  return fakes::GetPerProcess<ParallelStreams>()
      .all[device.index * kGraphStreamCount + stream_index];
}

Status EnqueueStreamWait(const StreamPtr& waiter, const StreamPtr& awaited) {
  CompletionPtr marker;
  HIP_TRY(EnqueueMarker(awaited, marker));
  return EnqueueMarkerWait(waiter, marker);
}

Status RunStep(const LaunchPlan::Step& step, const StreamPtr& stream) {
  if (step.operation == nullptr) return kSuccess;
  const Device* device = step.operation->device();
  if (device == nullptr || device == stream->device) return step.operation->Run(stream);
  const StreamPtr& peer_stream = GetParallelStream(*device, step.stream_index);
  HIP_TRY(EnqueueStreamWait(peer_stream, stream));
  HIP_TRY(step.operation->Run(peer_stream));
  return EnqueueStreamWait(stream, peer_stream);
}

Status RunPlan(const LaunchPlan& plan, const StreamPtr& stream) {
  const GraphReplayScope replay;
  std::array<StreamPtr, kGraphStreamCount> streams{stream};
  CompletionPtr start;
  if (plan.stream_count > 1) HIP_TRY(EnqueueMarker(stream, start));
  for (size_t stream_index = 1; stream_index < plan.stream_count; ++stream_index) {
    streams[stream_index] = GetParallelStream(*stream->device, stream_index);
    HIP_TRY(EnqueueMarkerWait(streams[stream_index], start));
  }
  std::vector<CompletionPtr> markers(plan.stream_count > 1 ? plan.steps.size() : 0);
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const LaunchPlan::Step& step = plan.steps[i];
    for (const size_t predecessor : step.dependencies)
      HIP_TRY(EnqueueMarkerWait(streams[step.stream_index], markers[predecessor]));
    HIP_TRY(RunStep(step, streams[step.stream_index]));
    if (step.needs_marker) HIP_TRY(EnqueueMarker(streams[step.stream_index], markers[i]));
  }
  for (size_t stream_index = 1; stream_index < plan.stream_count; ++stream_index)
    HIP_TRY(EnqueueStreamWait(stream, streams[stream_index]));
  return kSuccess;
}

Status InstantiateGraph(hip::GraphExec* handle, Graph& graph, uint64_t flags) {
  if (handle == nullptr) return kErrorInvalidValue;
  if (graph.instantiated && graph.HasMemoryNodes()) return kErrorNotSupported;
  const auto executable = std::make_shared<Executable>(Executable{graph.Clone(), flags});
  HIP_TRY(EnsureLaunchPlan(*executable));
  graph.instantiated = true;
  return WriteHandle(handle, GetExecutableTable().Add(executable));
}

UpdateResult CompareForUpdate(const Node& old, const Node& updated) {
  if (old.operation->type() != updated.operation->type()) return UpdateResult::kNodeTypeChanged;
  if (old.operation->device() != updated.operation->device()) {
    return UpdateResult::kUnsupportedFunctionChange;
  }
  if (old.As<Copy>() && old.As<Copy>()->params.kind != updated.As<Copy>()->params.kind) {
    return UpdateResult::kParametersChanged;
  }
  return old.dependencies.size() == updated.dependencies.size() ? UpdateResult::kSuccess
                                                                : UpdateResult::kTopologyChanged;
}

UpdateResult UpdateExecutable(Executable& executable, const Graph& graph,
                              hip::GraphNode& error_node) {
  const auto old = executable.graph->SortTopologically();
  const auto updated = graph.SortTopologically();
  error_node = nullptr;
  if (!old || !updated || old->size() != updated->size()) return UpdateResult::kTopologyChanged;
  for (size_t i = 0; i < old->size(); ++i) {
    const UpdateResult result = CompareForUpdate(*(*old)[i], *(*updated)[i]);
    if (result == UpdateResult::kSuccess) continue;
    WriteHandle(&error_node, (*updated)[i]);
    return result;
  }
  for (size_t i = 0; i < old->size(); ++i) {
    const auto* child = (*updated)[i]->As<ChildGraph>();
    (*old)[i]->operation =
        child ? ChildGraph::CreateClone(*child->graph) : (*updated)[i]->operation;
  }
  executable.plan = nullptr;
  return UpdateResult::kSuccess;
}

bool CanBeDisabled(const Node& node) { return node.operation->type() <= hip::NodeType::kMemset; }

}  // namespace

std::shared_ptr<Executable> FindExecutable(hip::GraphExec handle) {
  return GetExecutableTable().Find(ToAddress(handle));
}

extern "C" {

Status hipGraphInstantiate(hip::GraphExec* exec, hip::Graph handle, hip::GraphNode* /*culprit*/,
                           char* /*log*/, size_t /*log_size*/) {
  return RunGraphApi(handle, [&](Graph& graph) { return InstantiateGraph(exec, graph, 0); });
}

Status hipGraphInstantiateWithFlags(hip::GraphExec* exec, hip::Graph handle,
                                    unsigned long long flags) {
  return RunGraphApi(handle, [&](Graph& graph) {
    HIP_TRY(CheckArgument(flags == 0 || flags == hip::kInstantiateAutoFreeOnLaunch ||
                          flags == hip::kInstantiateUseNodePriority));
    return InstantiateGraph(exec, graph, flags);
  });
}

Status hipGraphInstantiateWithParams(hip::GraphExec* exec, hip::Graph handle,
                                     hip::InstantiateParams* parameters) {
  return RunGraphApi(handle, [&](Graph& graph) {
    constexpr uint64_t kValidFlags = hip::kInstantiateAutoFreeOnLaunch | hip::kInstantiateUpload |
                                     hip::kInstantiateDeviceLaunch |
                                     hip::kInstantiateUseNodePriority;
    if (parameters == nullptr || (parameters->flags & ~kValidFlags) != 0) return kErrorInvalidValue;
    const Status status = InstantiateGraph(exec, graph, parameters->flags);
    parameters->errNode_out = nullptr;
    parameters->result_out = status == kSuccess ? 0 : 1;
    return status;
  });
}

Status hipGraphExecDestroy(hip::GraphExec exec) {
  return RunApi([&] {
    const GraphLock lock;
    return CheckArgument(GetExecutableTable().Remove(ToAddress(exec)) != nullptr);
  });
}

Status hipGraphExecGetFlags(hip::GraphExec exec, unsigned long long* flags) {
  return RunApi([&] {
    const auto executable = FindExecutable(exec);
    return executable == nullptr ? kErrorInvalidValue : WriteOutput(flags, executable->flags);
  });
}

Status hipGraphUpload(hip::GraphExec exec, hip::Stream handle) {
  return RunStreamApi(
      handle, [&](const StreamPtr&) { return CheckArgument(FindExecutable(exec) != nullptr); });
}

Status hipGraphLaunch(hip::GraphExec exec, hip::Stream handle) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    std::shared_ptr<const LaunchPlan> plan;
    bool auto_free = false;
    {
      const GraphLock lock;
      const auto executable = FindExecutable(exec);
      if (executable == nullptr) return kErrorInvalidValue;
      HIP_TRY(EnsureLaunchPlan(*executable));
      plan = executable->plan;
      auto_free = (executable->flags & hip::kInstantiateAutoFreeOnLaunch) != 0;
    }
    for (void* allocation : plan->allocations) {
      if (!FindBlock(allocation)) continue;
      HIP_TRY(auto_free ? FreeGraphMemory(allocation, stream) : kErrorInvalidValue);
    }
    HIP_TRY(RunPlan(*plan, stream));
    return plan->user_objects.empty() ? kSuccess : RetainUntilComplete(stream, plan);
  });
}

Status hipGraphExecUpdate(hip::GraphExec exec, hip::Graph handle, hip::GraphNode* error_node,
                          UpdateResult* result) {
  return RunGraphApi(handle, [&](const Graph& graph) {
    const auto executable = FindExecutable(exec);
    if (!executable || !error_node || !result) return kErrorInvalidValue;
    *result = UpdateExecutable(*executable, graph, *error_node);
    return *result == UpdateResult::kSuccess ? kSuccess : kErrorGraphExecUpdateFailure;
  });
}

Status hipGraphNodeSetEnabled(hip::GraphExec exec, hip::GraphNode handle, unsigned enabled) {
  return RunExecNodeApi(exec, handle, [&](Node& node) {
    return CanBeDisabled(node) ? WriteOutput(&node.enabled, enabled != 0) : kErrorInvalidValue;
  });
}

Status hipGraphNodeGetEnabled(hip::GraphExec exec, hip::GraphNode handle, unsigned* enabled) {
  return RunExecNodeApi(exec, handle, [&](const Node& node) {
    return CanBeDisabled(node) ? WriteOutput(enabled, node.enabled) : kErrorInvalidValue;
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
