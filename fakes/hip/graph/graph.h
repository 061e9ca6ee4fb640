// HIP graphs and their nodes. All access REQUIRES a GraphLock.
#pragma once

#include <optional>
#include <span>

#include "fakes/hip/stream/operation.h"

namespace quotarig::fake_hip {

struct Graph;
using GraphPtr = std::shared_ptr<Graph>;
using GraphLock = SubsystemLock<Graph>;

struct Node {
  Graph* graph = nullptr;  // null after the node is removed
  OperationPtr operation;
  uint64_t id = GenerateId();  // a clone's nodes keep the original's
  std::vector<Node*> dependencies, dependents;
  bool enabled = true;
  int cooperative = 0, priority = 0;  // stored only for reading back

  // Returns the operation as a T, or null if it has another type.
  template <typename T>
  const T* As() const {
    return operation->type() == T::kType ? static_cast<const T*>(operation.get()) : nullptr;
  }
};

using NodePtr = std::shared_ptr<Node>;

struct Graph {
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // REQUIRES: the dependencies are distinct nodes of this graph.
  NodePtr AddNode(OperationPtr operation, std::span<Node* const> dependencies);
  void RemoveNode(Node& node);
  Node* FindNodeById(uint64_t id) const;
  bool HasMemoryNodes() const;

  // Returns the nodes in topological order, or nullopt if the graph has a cycle.
  std::optional<std::vector<Node*>> SortTopologically() const;
  GraphPtr Clone() const;

  struct UserObjectReference {
    std::shared_ptr<const void> object;
    unsigned count;
  };

  std::vector<NodePtr> nodes;  // oldest first
  std::vector<UserObjectReference> user_objects;
  bool is_clone = false;
  bool instantiated = false;
};

// A child graph node. Owns `graph`, whose handle is valid for the lifetime of this object.
struct ChildGraph final : TypedOperation<hip::NodeType::kGraph> {
  static OperationPtr CreateClone(const Graph& original);
  explicit ChildGraph(GraphPtr owned_graph);
  ChildGraph(const ChildGraph&) = delete;
  ChildGraph& operator=(const ChildGraph&) = delete;
  ~ChildGraph() override;

  // No-op: the launch plan inlines the child's nodes.
  Status Run(const StreamPtr& /*stream*/) const override { return kSuccess; }

  GraphPtr graph;
};

fakes::HandleTable<Graph>& GetGraphTable();

// Returns null if `handle` is unknown.
NodePtr FindNode(hip::GraphNode handle);

// Resolves `count` `handles` into `nodes`. Fails unless they are distinct nodes of `graph`.
Status FindNodes(const Graph& graph, const hip::GraphNode* handles, size_t count,
                 std::vector<Node*>& nodes);

void AddEdge(Node& from, Node& to);

// Like RunApi, but pass `body` the graph or node for `handle`, with the GraphLock held.
template <typename Body>
Status RunGraphApi(hip::Graph handle, Body body, const char* function = __builtin_FUNCTION()) {
  return RunApi(
      [&] {
        const GraphLock lock;
        const GraphPtr graph = GetGraphTable().Find(ToAddress(handle));
        return graph == nullptr ? kErrorInvalidValue : body(*graph);
      },
      function);
}

template <typename Body>
Status RunNodeApi(hip::GraphNode handle, Body body, const char* function = __builtin_FUNCTION()) {
  return RunApi(
      [&] {
        const GraphLock lock;
        const NodePtr node = FindNode(handle);
        return node == nullptr ? kErrorInvalidValue : body(*node);
      },
      function);
}

}  // namespace quotarig::fake_hip
