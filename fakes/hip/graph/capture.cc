#include "fakes/hip/graph/capture.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "fakes/hip/graph/graph.h"

namespace quotarig::fake_hip {

using hip::CaptureMode;
using hip::CaptureStatus;

struct Capture {
  // The nodes on which a stream's next captured node will depend.
  struct StreamFrontier {
    std::vector<NodePtr> nodes;
    bool is_blocking = false;
    std::vector<hip::GraphNode> node_handles;  // storage returned by hipStreamGetCaptureInfo_v2
  };

  uint64_t id = GenerateId();
  CaptureMode mode = CaptureMode::kGlobal;
  pthread_t thread = pthread_self();
  uint64_t origin_stream_id = 0;
  GraphPtr graph;
  bool owns_graph = false;
  bool invalidated = false;
  std::map<uint64_t, StreamFrontier> frontiers;  // by stream id
  std::vector<NodePtr> nodes_to_join;  // all captured nodes, less dependencies the program replaced

  bool is_owned_by_current_thread() const { return pthread_equal(thread, pthread_self()) != 0; }
};

namespace {

using CapturePtr = std::shared_ptr<Capture>;

constinit thread_local CaptureMode thread_mode = CaptureMode::kGlobal;
// Lets launches skip the lock while no capture is active.
constinit std::atomic<size_t> capture_count = 0;

auto& GetActiveCaptures() { return fakes::GetForkInherited<std::vector<CapturePtr>>(); }

CapturePtr FindCapture(const Stream& stream) {
  for (const CapturePtr& capture : GetActiveCaptures()) {
    if (capture->frontiers.contains(stream.id)) return capture;
  }
  return nullptr;
}

template <typename Predicate>
Status InvalidateCapturesIf(Status error, Predicate conflicts) {
  if (capture_count == 0) return kSuccess;
  const GraphLock lock;
  Status status = kSuccess;
  for (const CapturePtr& capture : GetActiveCaptures()) {
    if (!conflicts(*capture)) continue;
    capture->invalidated = true;
    status = error;
  }
  return status;
}

void ExtendFrontier(Capture::StreamFrontier& frontier, const std::vector<NodePtr>& nodes) {
  for (const NodePtr& node : nodes) {
    if (std::ranges::count(frontier.nodes, node) == 0) frontier.nodes.push_back(node);
  }
}

Status FindNodePtrs(const Graph& graph, const hip::GraphNode* handles, size_t count,
                    std::vector<NodePtr>& nodes) {
  std::vector<Node*> found;
  HIP_TRY(FindNodes(graph, handles, count, found));
  for (size_t i = 0; i < count; ++i) nodes.push_back(FindNode(handles[i]));
  return kSuccess;
}

bool IsCaptureMode(CaptureMode mode) {
  return mode >= CaptureMode::kGlobal && mode <= CaptureMode::kRelaxed;
}

// If `graph` is null, captures into a new graph.
Status BeginCapture(const Stream& stream, CaptureMode mode, const GraphPtr& graph = nullptr,
                    std::vector<NodePtr> dependencies = {}) {
  if (stream.is_null) return kErrorStreamCaptureUnsupported;
  HIP_TRY(CheckArgument(IsCaptureMode(mode)));
  const GraphLock lock;
  if (FindCapture(stream) != nullptr) return kErrorIllegalState;
  const auto capture = std::make_shared<Capture>(Capture{
      .mode = mode, .origin_stream_id = stream.id, .graph = graph, .owns_graph = graph == nullptr});
  if (graph == nullptr) GetGraphTable().Add(capture->graph = std::make_shared<Graph>());
  capture->frontiers[stream.id] = {std::move(dependencies), stream.is_blocking()};
  GetActiveCaptures().push_back(capture);
  ++capture_count;
  return kSuccess;
}

void FinishCapture(const CapturePtr& capture, bool keep_graph) {
  if (!keep_graph && capture->owns_graph) GetGraphTable().Remove(ToAddress(capture->graph.get()));
  std::erase(GetActiveCaptures(), capture);
  --capture_count;
}

bool IsJoined(Capture& capture) {
  const std::vector<NodePtr>& origin_frontier = capture.frontiers[capture.origin_stream_id].nodes;
  return std::ranges::all_of(capture.nodes_to_join, [&](const NodePtr& node) {
    return node->graph == nullptr || !node->dependents.empty() ||
           std::ranges::count(origin_frontier, node) != 0;
  });
}

Status GetCaptureInfo(const Stream& stream, CaptureStatus* status, unsigned long long* id = nullptr,
                      hip::Graph* graph = nullptr, const hip::GraphNode** nodes = nullptr,
                      size_t* count = nullptr) {
  if (status == nullptr || capture_count == 0) return WriteOutput(status, CaptureStatus::kNone);
  const GraphLock lock;
  for (const CapturePtr& capture : GetActiveCaptures()) {
    for (const auto& [stream_id, frontier] : capture->frontiers) {
      if (stream.is_null && frontier.is_blocking) return kErrorStreamCaptureImplicit;
    }
  }
  const CapturePtr capture = FindCapture(stream);
  if (capture == nullptr) return WriteOutput(status, CaptureStatus::kNone);
  if (capture->invalidated) return WriteOutput(status, CaptureStatus::kInvalidated);
  Capture::StreamFrontier& frontier = capture->frontiers[stream.id];
  frontier.node_handles.resize(frontier.nodes.size());
  for (size_t i = 0; i < frontier.nodes.size(); ++i)
    WriteHandle(&frontier.node_handles[i], frontier.nodes[i].get());
  WriteOptionalOutput(id, capture->id);
  if (graph != nullptr) WriteHandle(graph, capture->graph.get());
  WriteOptionalOutput(nodes, frontier.node_handles.data());
  WriteOptionalOutput(count, frontier.node_handles.size());
  return WriteOutput(status, CaptureStatus::kActive);
}

}  // namespace

bool IsCapturing(const Stream& stream) {
  if (capture_count == 0) return false;
  const GraphLock lock;
  return FindCapture(stream) != nullptr;
}

Status AddToCapture(const Stream& stream, OperationPtr operation) {
  const GraphLock lock;
  const CapturePtr capture = FindCapture(stream);
  if (capture == nullptr || capture->invalidated) return kErrorStreamCaptureInvalidated;
  std::vector<NodePtr>& frontier = capture->frontiers[stream.id].nodes;
  std::vector<Node*> dependencies;
  for (const NodePtr& node : frontier) {
    if (node->graph != nullptr) dependencies.push_back(node.get());
  }
  frontier = {capture->graph->AddNode(std::move(operation), dependencies)};
  capture->nodes_to_join.push_back(frontier.front());
  return kSuccess;
}

Status FindCapturePoint(const Stream& stream, CapturePoint& point) {
  const GraphLock lock;
  const CapturePtr capture = FindCapture(stream);
  if (capture == nullptr || capture->invalidated) return kErrorStreamCaptureInvalidated;
  return WriteOutput(&point, {capture, capture->frontiers[stream.id].nodes});
}

Status JoinCapture(const Stream& stream, const CapturePoint& point) {
  const GraphLock lock;
  const CapturePtr capture = point.capture.lock();
  if (capture == nullptr) return kSuccess;
  if (stream.is_null) return kErrorInvalidHandle;
  if (const CapturePtr current_capture = FindCapture(stream);
      current_capture != nullptr && current_capture != capture) {
    current_capture->invalidated = capture->invalidated = true;
    return kErrorStreamCaptureMerge;
  }
  Capture::StreamFrontier& frontier = capture->frontiers[stream.id];
  frontier.is_blocking = stream.is_blocking();
  ExtendFrontier(frontier, point.nodes);
  return kSuccess;
}

void LeaveCapture(const Stream& stream) {
  if (capture_count == 0) return;
  const GraphLock lock;
  const CapturePtr capture = FindCapture(stream);
  if (capture == nullptr) return;
  capture->frontiers.erase(stream.id);
  if (capture->origin_stream_id == stream.id) FinishCapture(capture, false);
}

Status RejectUnsafeCallDuringCapture() {
  if (thread_mode == CaptureMode::kRelaxed) return kSuccess;
  return InvalidateCapturesIf(kErrorStreamCaptureUnsupported, [](const Capture& capture) {
    return capture.is_owned_by_current_thread()
               ? capture.mode != CaptureMode::kRelaxed
               : capture.mode == CaptureMode::kGlobal && thread_mode == CaptureMode::kGlobal;
  });
}

Status RejectWaitDuringCapture(const Stream& stream) {
  if (stream.is_null) return kSuccess;
  HIP_TRY(InvalidateCapturesIf(kErrorStreamCaptureUnsupported, [&](const Capture& capture) {
    return capture.frontiers.contains(stream.id);
  }));
  return RejectUnsafeCallDuringCapture();
}

Status RejectIfEventCaptured(const CapturePoint& point) {
  return InvalidateCapturesIf(kErrorCapturedEvent, [&](const Capture& capture) {
    return &capture == point.capture.lock().get();
  });
}

Status RejectDuringAnyCapture(Status error) {
  return InvalidateCapturesIf(error, [](const Capture&) { return true; });
}

extern "C" {

Status hipThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  return RunApi([&] {
    if (mode == nullptr || !IsCaptureMode(*mode)) return kErrorInvalidValue;
    std::swap(*mode, thread_mode);
    return kSuccess;
  });
}

Status hipStreamBeginCapture(hip::Stream handle, CaptureMode mode) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) { return BeginCapture(*stream, mode); });
}

Status hipStreamBeginCaptureToGraph(hip::Stream handle, hip::Graph graph_handle,
                                    const hip::GraphNode* dependencies, const void* edge_data,
                                    size_t count, CaptureMode mode) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    if (edge_data != nullptr) return kErrorNotSupported;
    const GraphLock lock;
    const GraphPtr graph = GetGraphTable().Find(ToAddress(graph_handle));
    if (graph == nullptr || (dependencies != nullptr && count == 0)) return kErrorInvalidValue;
    std::vector<NodePtr> nodes;
    HIP_TRY(FindNodePtrs(*graph, dependencies, count, nodes));
    return BeginCapture(*stream, mode, graph, std::move(nodes));
  });
}

Status hipStreamEndCapture(hip::Stream handle, hip::Graph* graph) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    if (graph == nullptr) return kErrorInvalidValue;
    const GraphLock lock;
    const CapturePtr capture = FindCapture(*stream);
    if (capture == nullptr) return kErrorIllegalState;
    if (capture->origin_stream_id != stream->id) return kErrorStreamCaptureUnmatched;
    if (capture->mode != CaptureMode::kRelaxed && !capture->is_owned_by_current_thread()) {
      return kErrorStreamCaptureWrongThread;
    }
    const Status status = capture->invalidated ? kErrorStreamCaptureInvalidated
                          : IsJoined(*capture) ? kSuccess
                                               : kErrorStreamCaptureUnjoined;
    FinishCapture(capture, status == kSuccess);
    WriteHandle(graph, status == kSuccess ? capture->graph.get() : nullptr);
    return status;
  });
}

Status hipStreamIsCapturing(hip::Stream handle, CaptureStatus* status) {
  return RunStreamApi(handle,
                      [&](const StreamPtr& stream) { return GetCaptureInfo(*stream, status); });
}

Status hipStreamGetCaptureInfo(hip::Stream handle, CaptureStatus* status, unsigned long long* id) {
  return RunStreamApi(handle,
                      [&](const StreamPtr& stream) { return GetCaptureInfo(*stream, status, id); });
}

Status hipStreamGetCaptureInfo_v2(hip::Stream handle, CaptureStatus* status, unsigned long long* id,
                                  hip::Graph* graph, const hip::GraphNode** nodes, size_t* count) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    return GetCaptureInfo(*stream, status, id, graph, nodes, count);
  });
}

Status hipStreamUpdateCaptureDependencies(hip::Stream handle, hip::GraphNode* handles, size_t count,
                                          unsigned flags) {
  return RunStreamApi(handle, [&](const StreamPtr& stream) {
    const GraphLock lock;
    const CapturePtr capture = FindCapture(*stream);
    if (capture == nullptr) return kErrorIllegalState;
    HIP_TRY(CheckArgument(flags <= hip::kSetCaptureDependencies));
    std::vector<NodePtr> nodes;
    HIP_TRY(FindNodePtrs(*capture->graph, handles, count, nodes));
    Capture::StreamFrontier& frontier = capture->frontiers[stream->id];
    if (flags == hip::kSetCaptureDependencies) {
      for (const NodePtr& removed : std::exchange(frontier.nodes, {}))
        std::erase(capture->nodes_to_join, removed);
    }
    ExtendFrontier(frontier, nodes);
    return kSuccess;
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
