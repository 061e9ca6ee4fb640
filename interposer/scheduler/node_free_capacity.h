// A summary of a node's free resources that rejects a simple request many times faster than
// FitContainer. A large cluster with many Pending pods spends nearly all its time on such
// rejections.
#pragma once

#include <cstdint>
#include <vector>

#include "interposer/scheduler/fit.h"

namespace quotarig::scheduler {

class NodeFreeCapacity {
 public:
  // `node.gpus` must outlive this object, which must be rebuilt whenever `node` changes.
  explicit NodeFreeCapacity(const NodeView& node);

  // Whether GetRejectionReasons is valid for a pod with these `preferences`.
  static bool SupportsPreferences(const Preferences& preferences) {
    return !preferences.has_selector && !preferences.exclusive && !preferences.requires_same_numa &&
           !preferences.requires_links && !preferences.is_topology_aware;
  }

  // Returns the reasons that FitContainer would give, or none if `request` might fit.
  Reasons GetRejectionReasons(const ContainerRequest& request) const;

 private:
  struct FreeResources {
    int64_t memory_mib;
    int64_t cus;
  };

  const SchedulableGpu* representative_gpu_ = nullptr;  // null unless all GPUs are identical
  int gpu_count_ = 0;
  Reasons unconditional_reasons_;              // of the GPUs that reject every request
  std::vector<FreeResources> free_resources_;  // of the others
};

}  // namespace quotarig::scheduler
