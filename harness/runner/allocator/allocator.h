// The interface for placing pods on nodes and GPUs. `pod` is an index into Scenario::pods.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "harness/scenario/model/scenario.h"
#include "interposer/scheduler/request.h"

namespace quotarig::allocator {

// Overrides for the environment derived from a container's slices. nullopt removes the variable.
using EnvironmentOverrides = std::map<std::string, std::optional<std::string>>;

struct Placement {
  int node = 0;
  scheduler::Slices slices;
  std::vector<EnvironmentOverrides> env;  // for each container, or empty
};

// A sorted, interned list: equal lists have the same address, valid for the allocator's lifetime.
using Reasons = const std::vector<std::string>*;

// what() describes the allocator's error and names the pod that was being placed.
class AllocatorError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Interrupted : public std::exception {};

class Allocator {
 public:
  virtual ~Allocator() = default;

  // Returns a placement for `pod`, or the reasons why it does not fit. A placement refers only to
  // existing devices and CUs, but may overcommit them. Throws AllocatorError or Interrupted, after
  // which only the destructor may be called. REQUIRES: `pod` was admitted.
  virtual std::variant<Placement, Reasons> PlacePod(int pod, Instant now) = 0;
  // Registers a pod whose placement is given by the scenario.
  virtual void AdoptPod(int pod, const Placement& placement) = 0;
  // Releases the resources of `pod`, which need not have been placed.
  virtual void RemovePod(int pod) = 0;
  // Releases the resources of the init containers. REQUIRES: `pod` is placed.
  virtual void FinishInit(int pod) = 0;
  virtual void SetHealth(scenario::GpuId gpu, bool healthy) = 0;
  // Called after the last request. Throws like PlacePod.
  virtual void Finish() {}
};

// Returns the allocator of interposer/scheduler, configured by the scenario's [cluster] table.
std::unique_ptr<Allocator> MakeBuiltInAllocator(const scenario::Scenario& scenario);

// Returns an allocator that runs the shell command `command` with the protocol of
// docs/reference/allocator-protocol.md. `timeout` is the total wall-clock time for all responses,
// measured from this call. The destructor kills every process that the command started.
std::unique_ptr<Allocator> MakeExternalAllocator(const scenario::Scenario& scenario,
                                                 std::string command, Duration timeout);

}  // namespace quotarig::allocator
