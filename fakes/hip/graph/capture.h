// Stream capture, and checks for calls that are illegal during it. All functions lock internally.
#pragma once

#include "fakes/hip/stream/operation.h"

namespace quotarig::fake_hip {

struct Capture;
struct Node;

// The dependency set of a capturing stream at the time an event was recorded on it.
struct CapturePoint {
  std::weak_ptr<Capture> capture;
  std::vector<std::shared_ptr<Node>> nodes;
};

// Returns true if `stream` belongs to a capture, even an invalidated one.
bool IsCapturing(const Stream& stream);

Status AddToCapture(const Stream& stream, OperationPtr operation);

// Runs the operation on `stream`, or adds it as a graph node if `stream` is capturing.
template <typename T>
Status SubmitOperation(const StreamPtr& stream, const StatusOr<T>& operation_or) {
  HIP_TRY(operation_or.status);
  return IsCapturing(*stream) ? AddToCapture(*stream, std::make_shared<T>(operation_or.value))
                              : operation_or.value.Run(stream);
}

Status FindCapturePoint(const Stream& stream, CapturePoint& point);
// Adds `stream` to the capture of `point`, with a dependency on the nodes of `point`.
Status JoinCapture(const Stream& stream, const CapturePoint& point);
// Removes `stream`, which is being destroyed, from its capture.
void LeaveCapture(const Stream& stream);

// Each function below fails if an active capture forbids the call, and invalidates that capture.

// For allocations and frees. The result depends on the calling thread's capture mode.
Status RejectUnsafeCallDuringCapture();
// For querying or synchronizing `stream`.
Status RejectWaitDuringCapture(const Stream& stream);
// For querying or synchronizing the event that was recorded at `point`.
Status RejectIfEventCaptured(const CapturePoint& point);
// For calls that wait for the null stream or the whole device. Fails with `error`.
Status RejectDuringAnyCapture(Status error);

}  // namespace quotarig::fake_hip
