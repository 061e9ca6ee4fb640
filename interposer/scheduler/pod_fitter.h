// Fits all containers of a pod on one node.
#pragma once

#include <vector>

#include "interposer/scheduler/fit.h"

namespace quotarig::scheduler {

// Each container is fitted against the node's allocations plus the pod's preceding non-init
// containers. Buffers are reused between calls, since a large cluster needs many.
class PodFitter {
 public:
  // Does not allocate. If `pod` does not fit, adds to `reasons` and returns false.
  bool TryFit(const NodeView& node, const PodRequest& pod, const Preferences& preferences,
              FitQuality min_quality, Reasons& reasons);

  // The result of the last successful TryFit.
  const Slices& slices() const { return slices_; }

 private:
  bool ChooseGpus(NodeView node, const PodRequest& pod, const Preferences& preferences,
                  FitQuality min_quality, Reasons& reasons);
  bool ChooseCus(const NodeView& node, const PodRequest& pod);

  std::vector<std::vector<int>> gpus_;  // of each container
  std::vector<ResourceUsage> usage_with_apps_;
  Slices slices_;
};

}  // namespace quotarig::scheduler
