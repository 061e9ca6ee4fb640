// AMDGPU code objects (ELF, version 3 and later) and the clang offload bundles that contain them.
// The readers accept untrusted input, never read out of bounds, and return nullopt if it is
// malformed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace quotarig::abi {

struct KernelSpec {
  std::string name;
  uint32_t kernarg_size = 0;  // declared as one by-value argument
};

// Returns a code object for `gfx`, such as "gfx942", whose kernels return immediately. If `gfx` is
// unknown, the object specifies no processor.
std::string WriteCodeObject(std::string_view gfx, const std::vector<KernelSpec>& kernels);

struct KernelArgument {
  uint32_t offset = 0;
  uint32_t size = 0;
  bool operator==(const KernelArgument&) const = default;
};

struct Kernel {
  std::string name;  // without ".kd"
  uint32_t kernarg_size = 0;
  uint32_t group_segment_size = 0;
  uint32_t private_segment_size = 0;
  std::vector<KernelArgument> arguments;  // explicit ones only; all within kernarg_size
  uint32_t vgprs = 0, sgprs = 0, max_workgroup_size = 0;  // 0 if absent from the metadata
};

struct Variable {
  std::string name;
  uint64_t size = 0;
  bool is_const = false;
  std::string initial_data;  // `size` bytes, or empty for zeros; not relocated
};

struct CodeObject {
  uint32_t processor = 0;  // EF_AMDGPU_MACH in the ELF header
  std::vector<Kernel> kernels;
  std::vector<Variable> variables;

  // True if `processor` matches `gfx`, or if either is not in kProcessors.
  bool IsCompatibleWith(std::string_view gfx) const;
};

std::optional<CodeObject> ReadCodeObject(std::string_view image);

struct BundleEntry {
  std::string_view target;  // "hipv4-amdgcn-amd-amdhsa--gfx942:xnack-"
  std::string_view image;

  std::string_view gfx() const;  // empty for the host's entry
};

// The entries point into `bundle`. Compressed bundles are not read.
std::optional<std::vector<BundleEntry>> ReadBundle(std::string_view bundle);
bool IsCompressedBundle(std::string_view bundle);

// Returns the whole code object or bundle at `start`, for HIP calls that take no size. The headers
// are not validated. For any other data, returns at most its first four bytes.
std::string_view GetImageAt(const void* start);

}  // namespace quotarig::abi
