// Code objects that HIP has loaded through HSA. They remain valid in a forked child.
#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "abi/code_object.h"
#include "fakes/hip/core/api.h"

namespace quotarig::fake_hip {

struct Function {
  const Device* device;
  abi::Kernel kernel;
  uint64_t kernel_object;

  // Returns a dispatch packet for a grid of one work-item.
  hsa::DispatchPacket MakeDispatchPacket() const;
};

using FunctionPtr = std::shared_ptr<const Function>;

class Module;

// A code object or bundle that is loaded on each device when first needed there. Thread-safe.
class LazyModule {
 public:
  // `image` must outlive this object.
  explicit LazyModule(const void* image) : image_(image) {}

  Status GetFunction(const Device& device, const std::string& name, FunctionPtr& function);
  Status GetVariable(const Device& device, const std::string& name, fakes::Range& variable);

 private:
  Status GetOrLoadModule(const Device& device, std::shared_ptr<const Module>& module);

  const void* image_;
  std::map<int, std::shared_ptr<const Module>> by_device_;  // guarded by the table mutex
};

// Returns null unless `handle` is a function of a module that is still loaded.
FunctionPtr FindFunction(hip::Function handle);
// Like FindFunction, but takes no reference: the result is valid only while the module is loaded.
const Function* FindFunctionUnowned(hip::Function handle);

// Resolve a host-side kernel `stub` or variable `shadow` that compiler-generated code registered.
Status FindRegisteredFunction(const void* stub, const Device& device, FunctionPtr& function);
Status FindRegisteredVariable(const void* shadow, const Device& device, fakes::Range& variable);

}  // namespace quotarig::fake_hip
