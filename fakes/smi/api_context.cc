#include "fakes/smi/api_context.h"

#include <bit>
#include <string>

#include "fakes/channel/telemetry_client.h"

namespace quotarig::fake_smi {

constinit Session rocm_smi_session;

void Session::AddReference(uint64_t gpu_mask_at_init) {
  if (init_count == 0) gpu_mask = gpu_mask_at_init;
  ++init_count;
}

bool Session::RemoveReference() {
  int previous_count = init_count;
  while (previous_count > 0 &&
         !init_count.compare_exchange_weak(previous_count, previous_count - 1)) {
  }
  return previous_count > 0;
}

uint32_t Session::ToChannelIndex(uint32_t index) const {
  const std::vector<uint32_t> gpu_indices = ListGpus();
  return index < gpu_indices.size() ? gpu_indices[index] : channel::kNoGpu;
}

uint32_t Session::ToLibraryIndex(uint32_t gpu) const {
  return std::popcount(gpu_mask & ((uint64_t{1} << gpu) - 1));
}

std::vector<uint32_t> Session::ListGpus() const {
  std::vector<uint32_t> gpu_indices;
  for (uint64_t remaining = init_count > 0 ? gpu_mask.load() : 0; remaining != 0;
       remaining &= remaining - 1) {
    gpu_indices.push_back(std::countr_zero(remaining));
  }
  return gpu_indices;
}

ApiContext::ApiContext(const char* function, uint32_t gpu, Result failure)
    : function_(function),
      gpu_(gpu),
      reply_(channel::QueryTelemetry(channel::QueryKind::kRead, function, gpu)) {
  Require(reply_.injected_status == 0,
          {rsmi::Status{reply_.injected_status}, amdsmi::Status{reply_.injected_status}});
  Require(failure.ok(), failure);
  if (gpu != channel::kNoGpu) Require((reply_.present_gpu_mask >> gpu & 1) != 0, kNotFound);
}

ApiContext& ApiContext::Require(bool condition, Result error) {
  if (ok() && !condition) result_ = error;
  return *this;
}

ApiContext& ApiContext::RequireModelled(bool modelled, std::string_view detail) {
  if (!ok() || modelled) return *this;
  std::string feature = function_;
  if (!detail.empty()) feature.append(" (").append(detail).append(")");
  channel::QueryTelemetry(channel::QueryKind::kReportUnsupported, feature);
  return RequireFeature(false);
}

Result ApiContext::WriteString(char* out, size_t capacity, std::string_view text) {
  if (!Require(out != nullptr && capacity > 0, kInvalidArgument).ok()) return result_;
  out[text.copy(out, capacity - 1)] = '\0';
  return Require(text.size() < capacity, kInsufficientSize).result();
}

}  // namespace quotarig::fake_smi
