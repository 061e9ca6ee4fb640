#include "fakes/hip/graph/graph.h"

#include <algorithm>
#include <unordered_map>

namespace quotarig::fake_hip {
namespace {

auto& GetNodeTable() { return fakes::GetForkInherited<fakes::HandleTable<Node>>(); }

void RemoveEdge(Node& from, Node& to) {
  std::erase(from.dependents, &to);
  std::erase(to.dependencies, &from);
}

// Follows HIP's convention for lists: if `out` is null, writes only the length to `count`.
Status WriteNodeList(const std::vector<Node*>& nodes, hip::GraphNode* out, size_t* count) {
  if (out == nullptr || count == nullptr) return WriteOutput(count, nodes.size());
  for (size_t i = 0; i < *count; ++i) WriteHandle(&out[i], i < nodes.size() ? nodes[i] : nullptr);
  return WriteOutput(count, std::min(*count, nodes.size()));
}

template <typename Action>
Status ForEachEdge(const Graph& graph, const hip::GraphNode* from, const hip::GraphNode* to,
                   size_t count, Action action) {
  if (count > 0 && (from == nullptr || to == nullptr)) return kErrorInvalidValue;
  std::vector<Node*> endpoints;
  for (size_t i = 0; i < count; ++i) {
    const hip::GraphNode edge[] = {from[i], to[i]};
    HIP_TRY(FindNodes(graph, edge, 2, endpoints));
    HIP_TRY(action(*endpoints[0], *endpoints[1],
                   std::ranges::count(endpoints[0]->dependents, endpoints[1]) != 0));
  }
  return kSuccess;
}

}  // namespace

fakes::HandleTable<Graph>& GetGraphTable() {
  return fakes::GetForkInherited<fakes::HandleTable<Graph>>();
}

NodePtr FindNode(hip::GraphNode handle) { return GetNodeTable().Find(ToAddress(handle)); }

Status FindNodes(const Graph& graph, const hip::GraphNode* handles, size_t count,
                 std::vector<Node*>& nodes) {
  nodes.clear();
  if (count > 0 && handles == nullptr) return kErrorInvalidValue;
  for (size_t i = 0; i < count; ++i) {
    const NodePtr node = FindNode(handles[i]);
    if (node == nullptr || node->graph != &graph || std::ranges::count(nodes, node.get()) != 0) {
      return kErrorInvalidValue;
    }
    nodes.push_back(node.get());
  }
  return kSuccess;
}

void AddEdge(Node& from, Node& to) {
  from.dependents.push_back(&to);
  to.dependencies.push_back(&from);
}

Graph::~Graph() {
  for (const NodePtr& node : nodes) {
    node->graph = nullptr;
    GetNodeTable().Remove(ToAddress(node.get()));
  }
}

NodePtr Graph::AddNode(OperationPtr operation, std::span<Node* const> dependencies) {
  auto node = std::make_shared<Node>(Node{this, std::move(operation)});
  for (Node* dependency : dependencies) AddEdge(*dependency, *node);
  nodes.push_back(node);
  GetNodeTable().Add(node);
  return node;
}

void Graph::RemoveNode(Node& node) {
  while (!node.dependencies.empty()) RemoveEdge(*node.dependencies.back(), node);
  while (!node.dependents.empty()) RemoveEdge(node, *node.dependents.back());
  node.graph = nullptr;
  const NodePtr removed = GetNodeTable().Remove(ToAddress(&node));
  std::erase(nodes, removed);
}

Node* Graph::FindNodeById(uint64_t id) const {
  const auto found = std::ranges::lower_bound(nodes, id, {}, &Node::id);
  return found != nodes.end() && (*found)->id == id ? found->get() : nullptr;
}

bool Graph::HasMemoryNodes() const {
  return std::ranges::any_of(nodes, [](const NodePtr& node) {
    const hip::NodeType type = node->operation->type();
    return type == hip::NodeType::kMemAlloc || type == hip::NodeType::kMemFree;
  });
}

std::optional<std::vector<Node*>> Graph::SortTopologically() const {
  std::vector<Node*> order;
  for (const NodePtr& node : nodes) {
    if (node->dependencies.empty()) order.push_back(node.get());
  }
  std::unordered_map<const Node*, size_t> visited_dependency_counts;
  for (size_t i = 0; i < order.size(); ++i) {
    for (Node* next : order[i]->dependents) {
      if (++visited_dependency_counts[next] == next->dependencies.size()) order.push_back(next);
    }
  }
  return order.size() == nodes.size() ? std::optional(order) : std::nullopt;
}

GraphPtr Graph::Clone() const {
  auto clone = std::make_shared<Graph>();
  clone->is_clone = true;
  clone->user_objects = user_objects;
  for (const NodePtr& node : nodes) {
    const auto* child = node->As<ChildGraph>();
    Node& copy =
        *clone->AddNode(child ? ChildGraph::CreateClone(*child->graph) : node->operation, {});
    copy.id = node->id;
    copy.enabled = node->enabled;
    copy.cooperative = node->cooperative;
    copy.priority = node->priority;
  }
  for (const NodePtr& node : nodes) {
    for (const Node* next : node->dependents) {
      AddEdge(*clone->FindNodeById(node->id), *clone->FindNodeById(next->id));
    }
  }
  return clone;
}

OperationPtr ChildGraph::CreateClone(const Graph& original) {
  return std::make_shared<ChildGraph>(original.Clone());
}

ChildGraph::ChildGraph(GraphPtr owned_graph) : graph(std::move(owned_graph)) {
  GetGraphTable().Add(graph);
}
ChildGraph::~ChildGraph() { GetGraphTable().Remove(ToAddress(graph.get())); }

extern "C" {

Status hipGraphCreate(hip::Graph* handle, unsigned flags) {
  return RunApi([&] {
    if (handle == nullptr || flags != 0) return kErrorInvalidValue;
    return WriteHandle(handle, GetGraphTable().Add(std::make_shared<Graph>()));
  });
}

Status hipGraphDestroy(hip::Graph handle) {
  return RunApi([&] {
    if (handle == nullptr) return kErrorInvalidValue;
    const GraphLock lock;
    return GetGraphTable().Remove(ToAddress(handle)) ? kSuccess : kErrorIllegalState;
  });
}

Status hipGraphClone(hip::Graph* clone, hip::Graph handle) {
  return RunGraphApi(handle, [&](const Graph& graph) {
    if (clone == nullptr) return kErrorInvalidValue;
    return graph.HasMemoryNodes() ? kErrorNotSupported
                                  : WriteHandle(clone, GetGraphTable().Add(graph.Clone()));
  });
}

Status hipGraphNodeFindInClone(hip::GraphNode* out, hip::GraphNode original, hip::Graph handle) {
  return RunGraphApi(handle, [&](const Graph& clone) {
    const NodePtr node = FindNode(original);
    const Node* copy = node != nullptr && clone.is_clone ? clone.FindNodeById(node->id) : nullptr;
    return copy == nullptr ? kErrorInvalidValue : WriteHandle(out, copy);
  });
}

Status hipGraphDestroyNode(hip::GraphNode handle) {
  return RunNodeApi(handle, [](Node& node) {
    const hip::NodeType type = node.operation->type();
    if (type == hip::NodeType::kMemAlloc || type == hip::NodeType::kMemFree) {
      return kErrorNotSupported;
    }
    node.graph->RemoveNode(node);
    return kSuccess;
  });
}

Status hipGraphAddDependencies(hip::Graph handle, const hip::GraphNode* from,
                               const hip::GraphNode* to, size_t count) {
  return RunGraphApi(handle, [&](const Graph& graph) {
    return ForEachEdge(graph, from, to, count, [](Node& first, Node& second, bool connected) {
      if (!connected) AddEdge(first, second);
      return CheckArgument(!connected);
    });
  });
}

Status hipGraphRemoveDependencies(hip::Graph handle, const hip::GraphNode* from,
                                  const hip::GraphNode* to, size_t count) {
  return RunGraphApi(handle, [&](const Graph& graph) {
    return ForEachEdge(graph, from, to, count, [](Node& first, Node& second, bool connected) {
      RemoveEdge(first, second);
      return CheckArgument(connected);
    });
  });
}

Status hipGraphGetNodes(hip::Graph handle, hip::GraphNode* out, size_t* count) {
  return RunGraphApi(handle, [&](const Graph& graph) {
    const auto order = graph.SortTopologically();
    return order ? WriteNodeList(*order, out, count) : kErrorInvalidValue;
  });
}

Status hipGraphGetRootNodes(hip::Graph handle, hip::GraphNode* out, size_t* count) {
  return RunGraphApi(handle, [&](const Graph& graph) {
    std::vector<Node*> roots;
    for (const NodePtr& node : graph.nodes) {
      if (node->dependencies.empty()) roots.push_back(node.get());
    }
    return WriteNodeList(roots, out, count);
  });
}

Status hipGraphGetEdges(hip::Graph handle, hip::GraphNode* from, hip::GraphNode* to,
                        size_t* count) {
  return RunGraphApi(handle, [&](const Graph& graph) {
    if (count == nullptr || (from == nullptr) != (to == nullptr)) return kErrorInvalidValue;
    std::vector<Node*> sources;
    std::vector<Node*> targets;
    for (const NodePtr& node : graph.nodes) {
      sources.insert(sources.end(), node->dependents.size(), node.get());
      targets.insert(targets.end(), node->dependents.begin(), node->dependents.end());
    }
    size_t capacity = *count;
    HIP_TRY(WriteNodeList(sources, from, &capacity));
    return WriteNodeList(targets, to, count);
  });
}

Status hipGraphNodeGetDependencies(hip::GraphNode handle, hip::GraphNode* out, size_t* count) {
  return RunNodeApi(handle,
                    [&](const Node& node) { return WriteNodeList(node.dependencies, out, count); });
}

Status hipGraphNodeGetDependentNodes(hip::GraphNode handle, hip::GraphNode* out, size_t* count) {
  return RunNodeApi(handle,
                    [&](const Node& node) { return WriteNodeList(node.dependents, out, count); });
}

Status hipGraphNodeGetType(hip::GraphNode handle, int* type) {
  return RunNodeApi(handle, [&](const Node& node) {
    const int number = static_cast<int>(node.operation->type());
    const bool in_rocm5 = node.operation->type() <= hip::NodeType::kEventRecord;
    return WriteOutput(type, number + (GetSonameMajor() < 6 && in_rocm5 ? 1 : 0));
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
