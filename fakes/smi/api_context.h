// Library state and per-call context for both SMI libraries.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "fakes/channel/identity.h"
#include "fakes/channel/telemetry.h"
#include "fakes/smi/release.h"
#include "fakes/smi/result.h"

namespace quotarig::fake_smi {

// All global state of a library. It has no lock, so fork is safe at any time.
struct Session {
  std::atomic<int> init_count = 0;
  std::atomic<uint64_t> gpu_mask = 0;  // bit per GPU present at initialization

  void AddReference(uint64_t gpu_mask_at_init);
  // Returns false if the library is not initialized.
  bool RemoveReference();

  // Conversions between the library's contiguous device indices and the channel's GPU indices.
  uint32_t ToChannelIndex(uint32_t index) const;  // channel::kNoGpu if there is none
  uint32_t ToLibraryIndex(uint32_t gpu) const;
  std::vector<uint32_t> ListGpus() const;
};

// The session of the rsmi_ functions. libamd_smi exports those too, and amdsmi_init initializes
// both sessions.
extern constinit Session rocm_smi_session;

// One API call, with the telemetry of its GPU at that time. After the first failure, the other
// methods return that error and write nothing.
class ApiContext {
 public:
  // `failure` is an error that the caller has already detected. An injected status takes precedence
  // over it.
  explicit ApiContext(const char* function, uint32_t gpu = channel::kNoGpu, Result failure = kOk);
  // Queries `gpu` without counting as an API call for fault injection.
  static ApiContext QueryGpu(uint32_t gpu) { return ApiContext("", gpu); }

  bool ok() const { return result_.ok(); }
  Result result() const { return result_; }
  uint32_t gpu_index() const { return gpu_; }  // the channel's GPU index
  const channel::Reply& reply() const { return reply_; }
  const channel::GpuDescription& gpu() const { return reply_.gpu; }
  const channel::GpuMetrics& metrics() const { return reply_.metrics; }
  Release release() const { return SelectRelease(reply_.node.rocm); }
  bool IsAtLeast(RocmVersion version) const { return release().version >= version; }

  ApiContext& Require(bool condition, Result error);
  ApiContext& RequireOk(const ApiContext& other) { return Require(other.ok(), other.result()); }
  // For features that the real GPU also lacks: fails with kNotSupported without a report.
  ApiContext& RequireFeature(bool present) { return Require(present, kNotSupported); }
  // For features that only the model lacks: also reports the function, followed by `detail`, as
  // unsupported.
  ApiContext& RequireModelled(bool modelled, std::string_view detail = "");
  // For values that the driver reads from the hardware: fails with kBusy during a reset.
  ApiContext& RequireSensors() { return Require(metrics().fault != GpuFault::kReset, kBusy); }

  // These validate `out` last, because callers pass null to test whether a function is supported.
  template <typename Out, typename Value>
  Result WriteValue(Out* out, const Value& value) {
    if (Require(out != nullptr, kInvalidArgument).ok()) *out = static_cast<Out>(value);
    return result_;
  }
  Result WriteString(char* out, size_t capacity, std::string_view text);

 private:
  const char* function_;
  uint32_t gpu_;
  channel::Reply reply_;
  Result result_ = kOk;
};

// Copies `text` into `field`, truncating it if necessary. Always writes a terminating NUL.
template <size_t kSize>
void CopyString(char (&field)[kSize], std::string_view text) {
  field[text.copy(field, kSize - 1)] = '\0';
}

}  // namespace quotarig::fake_smi
