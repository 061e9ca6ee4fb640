// API functions that add graph nodes, and get or set their parameters in a graph or an executable.
#include "fakes/hip/graph/graph_exec.h"
#include "fakes/hip/graph/graph_memory.h"
#include "fakes/hip/memory/copies.h"
#include "fakes/hip/stream/events.h"
#include "fakes/hip/stream/host_work.h"
#include "fakes/hip/stream/launches.h"

namespace quotarig::fake_hip {
namespace {

using hip::GraphNode;
using hip::NodeType;
using OperationOrError = StatusOr<OperationPtr>;

template <typename T>
OperationOrError MakeOperation(const StatusOr<T>& operation_or) {
  HIP_TRY(operation_or.status);
  return OperationPtr(std::make_shared<T>(operation_or.value));
}

// A stream ignores an empty copy, but it is invalid in a graph node.
OperationOrError MakeCopyOperation(const StatusOr<Copy>& copy) {
  HIP_TRY(copy.status);
  HIP_TRY(CheckArgument(copy.value.extent.width != 0));
  return MakeOperation(copy);
}

template <typename Layout>
OperationOrError MakeFillOperationFromLayout(const Layout* p) {
  if (p == nullptr || p->width == 0 || p->height == 0 ||
      (p->elementSize != 1 && p->elementSize != 2 && p->elementSize != 4)) {
    return kErrorInvalidValue;
  }
  return MakeOperation(PrepareFill({static_cast<std::byte*>(p->dst), p->pitch},
                                   {p->width, p->height, 1}, p->value, p->elementSize));
}

OperationOrError MakeFillOperation(const hip::MemsetParams* p) {
  return GetSonameMajor() >= 7
             ? MakeFillOperationFromLayout(reinterpret_cast<const hip::MemsetParams7*>(p))
             : MakeFillOperationFromLayout(p);
}

template <typename Layout>
Status WriteMemsetParams(Layout* out, const Fill& fill) {
  if (out == nullptr) return kErrorInvalidValue;
  out->dst = fill.to.start;
  out->pitch = fill.to.pitch;
  out->value = static_cast<unsigned>(fill.value);
  out->elementSize = fill.element_size;
  out->width = fill.extent.width / fill.element_size;
  out->height = fill.extent.height;
  return kSuccess;
}

OperationOrError MakeChildGraphOperation(hip::Graph handle) {
  const GraphPtr graph = GetGraphTable().Find(ToAddress(handle));
  if (graph == nullptr) return kErrorInvalidValue;
  return ChildGraph::CreateClone(*graph);
}

OperationOrError MakeAllocOperation(hip::MemAllocNodeParams* parameters) {
  if (parameters == nullptr) return kErrorInvalidValue;
  const StatusOr<MemAllocOperation> operation = PrepareAllocation(*parameters);
  parameters->dptr = operation.value.params.dptr;
  return MakeOperation(operation);
}

OperationOrError MakeOperationFromParams(hip::NodeParams* p) {
  if (p == nullptr) return kErrorInvalidValue;
  // clang-format off
  switch (p->type) {
    case NodeType::kKernel: return MakeOperation(PrepareLaunch(&p->kernel));
    case NodeType::kMemcpy: return MakeCopyOperation(PrepareCopy3D(&p->memcpy.copyParams));
    case NodeType::kMemset: return MakeFillOperation(&p->memset);
    case NodeType::kHost: return MakeOperation(PrepareHostCall(&p->host));
    case NodeType::kGraph: return MakeChildGraphOperation(p->graph);
    case NodeType::kEmpty: return MakeOperation<EmptyOperation>(EmptyOperation());
    case NodeType::kWaitEvent: return MakeOperation(EventWaitOperation::Prepare(p->event));
    case NodeType::kEventRecord: return MakeOperation(EventRecordOperation::Prepare(p->event));
    case NodeType::kMemAlloc: return MakeAllocOperation(&p->alloc);
    case NodeType::kMemFree: return MakeOperation(PrepareFree(p->free));
  }
  // clang-format on
  return kErrorInvalidValue;
}

// The arguments that all hipGraphAdd*Node functions share.
struct InsertionPoint {
  GraphNode* out;
  hip::Graph graph;
  const GraphNode* predecessors;
  size_t count;
};

// Implements hipGraphAdd*Node. Calls `make` only after `insertion` has been validated.
template <typename Make>
Status RunAddNodeApi(const InsertionPoint& insertion, Make make,
                     const char* function = __builtin_FUNCTION()) {
  return RunGraphApi(
      insertion.graph,
      [&](Graph& graph) {
        std::vector<Node*> dependencies;
        HIP_TRY(CheckArgument(insertion.out != nullptr));
        HIP_TRY(FindNodes(graph, insertion.predecessors, insertion.count, dependencies));
        const OperationOrError operation = make();
        HIP_TRY(operation.status);
        return WriteHandle(insertion.out, graph.AddNode(operation.value, dependencies).get());
      },
      function);
}

Status ReplaceOperation(Node& node, const OperationOrError& operation) {
  HIP_TRY(operation.status);
  HIP_TRY(CheckArgument(operation.value->type() == node.operation->type()));
  return WriteOutput(&node.operation, operation.value);
}

template <typename Make>
Status RunSetParamsApi(GraphNode handle, Make make, const char* function = __builtin_FUNCTION()) {
  return RunNodeApi(
      handle, [&](Node& node) { return ReplaceOperation(node, make()); }, function);
}

template <typename Make>
Status RunSetParamsApi(hip::GraphExec exec, GraphNode handle, Make make,
                       const char* function = __builtin_FUNCTION()) {
  return RunExecNodeApi(
      exec, handle, [&](Node& node) { return ReplaceOperation(node, make()); }, function);
}

template <typename T, typename Body>
Status RunGetParamsApi(GraphNode handle, Body body, const char* function = __builtin_FUNCTION()) {
  return RunNodeApi(
      handle,
      [&](const Node& node) { return node.As<T>() ? body(*node.As<T>()) : kErrorInvalidValue; },
      function);
}

int* FindKernelNodeAttribute(Node& node, hip::LaunchAttributeId id) {
  if (node.As<Launch>() == nullptr) return nullptr;
  if (id == hip::LaunchAttributeId::kPriority) return &node.priority;
  return id == hip::LaunchAttributeId::kCooperative ? &node.cooperative : nullptr;
}

}  // namespace

extern "C" {

Status hipGraphAddEmptyNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                            size_t count) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeOperation<EmptyOperation>(EmptyOperation()); });
}

Status hipGraphAddNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                       size_t count, hip::NodeParams* p) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeOperationFromParams(p); });
}
Status hipGraphNodeSetParams(GraphNode node, hip::NodeParams* p) {
  return RunSetParamsApi(node, [&] { return MakeOperationFromParams(p); });
}
Status hipGraphExecNodeSetParams(hip::GraphExec exec, GraphNode node, hip::NodeParams* p) {
  return RunSetParamsApi(exec, node, [&] { return MakeOperationFromParams(p); });
}

Status hipGraphAddKernelNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                             size_t count, const hip::KernelNodeParams* p) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeOperation(PrepareLaunch(p)); });
}
Status hipGraphKernelNodeSetParams(GraphNode node, const hip::KernelNodeParams* p) {
  return RunSetParamsApi(node, [&] { return MakeOperation(PrepareLaunch(p)); });
}
Status hipGraphExecKernelNodeSetParams(hip::GraphExec exec, GraphNode node,
                                       const hip::KernelNodeParams* p) {
  return RunSetParamsApi(exec, node, [&] { return MakeOperation(PrepareLaunch(p)); });
}
Status hipGraphKernelNodeGetParams(GraphNode node, hip::KernelNodeParams* out) {
  return RunGetParamsApi<Launch>(
      node, [&](const Launch& launch) { return WriteOutput(out, launch.GetNodeParams()); });
}

// `value` points to a union; the supported attributes are ints at its start.
Status hipGraphKernelNodeSetAttribute(GraphNode handle, hip::LaunchAttributeId id,
                                      const int* value) {
  return RunNodeApi(handle, [&](Node& node) {
    return value == nullptr ? kErrorInvalidValue
                            : WriteOutput(FindKernelNodeAttribute(node, id), *value);
  });
}
Status hipGraphKernelNodeGetAttribute(GraphNode handle, hip::LaunchAttributeId id, int* value) {
  return RunNodeApi(handle, [&](Node& node) {
    const int* attribute = FindKernelNodeAttribute(node, id);
    return attribute == nullptr ? kErrorInvalidValue : WriteOutput(value, *attribute);
  });
}

Status hipGraphAddMemcpyNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                             size_t count, const hip::Copy3D* p) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeCopyOperation(PrepareCopy3D(p)); });
}
Status hipGraphMemcpyNodeSetParams(GraphNode node, const hip::Copy3D* p) {
  return RunSetParamsApi(node, [&] { return MakeCopyOperation(PrepareCopy3D(p)); });
}
Status hipGraphExecMemcpyNodeSetParams(hip::GraphExec exec, GraphNode node, const hip::Copy3D* p) {
  return RunSetParamsApi(exec, node, [&] { return MakeCopyOperation(PrepareCopy3D(p)); });
}
Status hipGraphMemcpyNodeGetParams(GraphNode node, hip::Copy3D* out) {
  return RunGetParamsApi<Copy>(node,
                               [&](const Copy& copy) { return WriteOutput(out, copy.params); });
}

Status hipGraphAddMemcpyNode1D(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                               size_t count, void* to, const void* from, size_t size,
                               hip::CopyKind kind) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeCopyOperation(PrepareCopy(to, from, size, kind)); });
}
Status hipGraphMemcpyNodeSetParams1D(GraphNode node, void* to, const void* from, size_t size,
                                     hip::CopyKind kind) {
  return RunSetParamsApi(node,
                         [&] { return MakeCopyOperation(PrepareCopy(to, from, size, kind)); });
}
Status hipGraphExecMemcpyNodeSetParams1D(hip::GraphExec exec, GraphNode node, void* to,
                                         const void* from, size_t size, hip::CopyKind kind) {
  return RunSetParamsApi(exec, node,
                         [&] { return MakeCopyOperation(PrepareCopy(to, from, size, kind)); });
}

Status hipGraphAddMemcpyNodeToSymbol(GraphNode* out, hip::Graph graph,
                                     const GraphNode* predecessors, size_t count,
                                     const void* symbol, const void* from, size_t size,
                                     size_t offset, hip::CopyKind kind) {
  return RunAddNodeApi({out, graph, predecessors, count}, [&] {
    return MakeCopyOperation(PrepareCopyToSymbol(symbol, from, size, offset, kind));
  });
}
Status hipGraphMemcpyNodeSetParamsToSymbol(GraphNode node, const void* symbol, const void* from,
                                           size_t size, size_t offset, hip::CopyKind kind) {
  return RunSetParamsApi(node, [&] {
    return MakeCopyOperation(PrepareCopyToSymbol(symbol, from, size, offset, kind));
  });
}
Status hipGraphExecMemcpyNodeSetParamsToSymbol(hip::GraphExec exec, GraphNode node,
                                               const void* symbol, const void* from, size_t size,
                                               size_t offset, hip::CopyKind kind) {
  return RunSetParamsApi(exec, node, [&] {
    return MakeCopyOperation(PrepareCopyToSymbol(symbol, from, size, offset, kind));
  });
}

Status hipGraphAddMemcpyNodeFromSymbol(GraphNode* out, hip::Graph graph,
                                       const GraphNode* predecessors, size_t count, void* to,
                                       const void* symbol, size_t size, size_t offset,
                                       hip::CopyKind kind) {
  return RunAddNodeApi({out, graph, predecessors, count}, [&] {
    return MakeCopyOperation(PrepareCopyFromSymbol(to, symbol, size, offset, kind));
  });
}
Status hipGraphMemcpyNodeSetParamsFromSymbol(GraphNode node, void* to, const void* symbol,
                                             size_t size, size_t offset, hip::CopyKind kind) {
  return RunSetParamsApi(node, [&] {
    return MakeCopyOperation(PrepareCopyFromSymbol(to, symbol, size, offset, kind));
  });
}
Status hipGraphExecMemcpyNodeSetParamsFromSymbol(hip::GraphExec exec, GraphNode node, void* to,
                                                 const void* symbol, size_t size, size_t offset,
                                                 hip::CopyKind kind) {
  return RunSetParamsApi(exec, node, [&] {
    return MakeCopyOperation(PrepareCopyFromSymbol(to, symbol, size, offset, kind));
  });
}

Status hipDrvGraphAddMemcpyNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                                size_t count, const hip::DriverCopy3D* p,
                                hip::Context /*context*/) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeCopyOperation(PrepareDriverCopy3D(p)); });
}
Status hipDrvGraphExecMemcpyNodeSetParams(hip::GraphExec exec, GraphNode node,
                                          const hip::DriverCopy3D* p, hip::Context /*context*/) {
  return RunSetParamsApi(exec, node, [&] { return MakeCopyOperation(PrepareDriverCopy3D(p)); });
}

Status hipGraphAddMemsetNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                             size_t count, const hip::MemsetParams* p) {
  return RunAddNodeApi({out, graph, predecessors, count}, [&] { return MakeFillOperation(p); });
}
Status hipGraphMemsetNodeSetParams(GraphNode node, const hip::MemsetParams* p) {
  return RunSetParamsApi(node, [&] { return MakeFillOperation(p); });
}
Status hipGraphExecMemsetNodeSetParams(hip::GraphExec exec, GraphNode node,
                                       const hip::MemsetParams* p) {
  return RunSetParamsApi(exec, node, [&] { return MakeFillOperation(p); });
}
Status hipGraphMemsetNodeGetParams(GraphNode node, hip::MemsetParams* out) {
  return RunGetParamsApi<Fill>(node, [&](const Fill& fill) {
    return GetSonameMajor() >= 7
               ? WriteMemsetParams(reinterpret_cast<hip::MemsetParams7*>(out), fill)
               : WriteMemsetParams(out, fill);
  });
}

Status hipDrvGraphAddMemsetNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                                size_t count, const hip::MemsetParams7* p,
                                hip::Context /*context*/) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeFillOperationFromLayout(p); });
}
Status hipDrvGraphExecMemsetNodeSetParams(hip::GraphExec exec, GraphNode node,
                                          const hip::MemsetParams7* p, hip::Context /*context*/) {
  return RunSetParamsApi(exec, node, [&] { return MakeFillOperationFromLayout(p); });
}

Status hipGraphAddHostNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                           size_t count, const hip::HostNodeParams* p) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeOperation(PrepareHostCall(p)); });
}
Status hipGraphHostNodeSetParams(GraphNode node, const hip::HostNodeParams* p) {
  return RunSetParamsApi(node, [&] { return MakeOperation(PrepareHostCall(p)); });
}
Status hipGraphExecHostNodeSetParams(hip::GraphExec exec, GraphNode node,
                                     const hip::HostNodeParams* p) {
  return RunSetParamsApi(exec, node, [&] { return MakeOperation(PrepareHostCall(p)); });
}
Status hipGraphHostNodeGetParams(GraphNode node, hip::HostNodeParams* out) {
  return RunGetParamsApi<HostCall>(
      node, [&](const HostCall& call) { return WriteOutput(out, call.params); });
}

Status hipGraphAddChildGraphNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                                 size_t count, hip::Graph child) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeChildGraphOperation(child); });
}
Status hipGraphExecChildGraphNodeSetParams(hip::GraphExec exec, GraphNode node, hip::Graph child) {
  return RunSetParamsApi(exec, node, [&] { return MakeChildGraphOperation(child); });
}
Status hipGraphChildGraphNodeGetGraph(GraphNode node, hip::Graph* out) {
  return RunGetParamsApi<ChildGraph>(
      node, [&](const ChildGraph& child) { return WriteHandle(out, child.graph.get()); });
}

Status hipGraphAddEventRecordNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                                  size_t count, hip::Event event) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeOperation(EventRecordOperation::Prepare(event)); });
}
Status hipGraphEventRecordNodeSetEvent(GraphNode node, hip::Event event) {
  return RunSetParamsApi(node, [&] { return MakeOperation(EventRecordOperation::Prepare(event)); });
}
Status hipGraphExecEventRecordNodeSetEvent(hip::GraphExec exec, GraphNode node, hip::Event event) {
  return RunSetParamsApi(exec, node,
                         [&] { return MakeOperation(EventRecordOperation::Prepare(event)); });
}
Status hipGraphEventRecordNodeGetEvent(GraphNode node, hip::Event* out) {
  return RunGetParamsApi<EventRecordOperation>(node, [&](const EventRecordOperation& operation) {
    return WriteHandle(out, operation.event.get());
  });
}

Status hipGraphAddEventWaitNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                                size_t count, hip::Event event) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeOperation(EventWaitOperation::Prepare(event)); });
}
Status hipGraphEventWaitNodeSetEvent(GraphNode node, hip::Event event) {
  return RunSetParamsApi(node, [&] { return MakeOperation(EventWaitOperation::Prepare(event)); });
}
Status hipGraphExecEventWaitNodeSetEvent(hip::GraphExec exec, GraphNode node, hip::Event event) {
  return RunSetParamsApi(exec, node,
                         [&] { return MakeOperation(EventWaitOperation::Prepare(event)); });
}
Status hipGraphEventWaitNodeGetEvent(GraphNode node, hip::Event* out) {
  return RunGetParamsApi<EventWaitOperation>(node, [&](const EventWaitOperation& operation) {
    return WriteHandle(out, operation.event.get());
  });
}

Status hipGraphAddMemAllocNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                               size_t count, hip::MemAllocNodeParams* p) {
  return RunAddNodeApi({out, graph, predecessors, count}, [&] { return MakeAllocOperation(p); });
}
Status hipGraphMemAllocNodeGetParams(GraphNode node, hip::MemAllocNodeParams* out) {
  return RunGetParamsApi<MemAllocOperation>(
      node, [&](const MemAllocOperation& operation) { return WriteOutput(out, operation.params); });
}

Status hipGraphAddMemFreeNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                              size_t count, void* pointer) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeOperation(PrepareFree(pointer)); });
}
Status hipDrvGraphAddMemFreeNode(GraphNode* out, hip::Graph graph, const GraphNode* predecessors,
                                 size_t count, void* pointer) {
  return RunAddNodeApi({out, graph, predecessors, count},
                       [&] { return MakeOperation(PrepareFree(pointer)); });
}
Status hipGraphMemFreeNodeGetParams(GraphNode node, void* out) {
  return RunGetParamsApi<MemFreeOperation>(node, [&](const MemFreeOperation& operation) {
    return WriteOutput(static_cast<void**>(out), operation.pointer);
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
