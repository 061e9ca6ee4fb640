#include <algorithm>

#include "fakes/smi/queries.h"

namespace quotarig::fake_smi {
namespace {

// All of the VRAM is visible to the CPU.
ApiContext& RequireVram(ApiContext& context, rsmi::MemoryType type) {
  context.Require(type <= rsmi::MemoryType::kGtt, kInvalidArgument);
  return context.RequireModelled(type != rsmi::MemoryType::kGtt, "GTT");
}

ApiContext& RequireEcc(ApiContext& context) {
  return context.RequireFeature(context.gpu().has_ecc != 0);
}

}  // namespace

Result WriteMemoryTotal(ApiContext context, rsmi::MemoryType type, uint64_t* bytes) {
  return RequireVram(context, type).WriteValue(bytes, context.gpu().vram.count());
}

Result WriteMemoryUsed(ApiContext context, rsmi::MemoryType type, uint64_t* bytes) {
  return RequireVram(context, type).WriteValue(bytes, context.metrics().vram_used.count());
}

// Each uncorrectable error retires a page. The model has no physical addresses, so the lowest pages
// are reported.
Result WriteRetiredPages(ApiContext context, uint32_t* count, rsmi::RetiredPage* pages) {
  constexpr uint64_t kPageSize = 4096;
  const uint64_t retired = context.metrics().uncorrectable_errors;
  RequireEcc(context).Require(count != nullptr, kInvalidArgument);
  if (!context.ok() || pages == nullptr) return context.WriteValue(count, retired);
  context.WriteValue(count, std::min<uint64_t>(*count, retired));
  for (uint32_t i = 0; i < *count; ++i) pages[i] = {i * kPageSize, kPageSize, 0};
  return *count < retired ? kInsufficientSize : kOk;
}

// The model's errors are all in the VRAM, so that is the one block with ECC turned on.
Result WriteErrorCount(ApiContext context, rsmi::GpuBlock block, rsmi::ErrorCount* count) {
  RequireEcc(context).RequireFeature(block == rsmi::GpuBlock::kMemoryController);
  const channel::GpuMetrics& metrics_sample = context.metrics();
  return context.WriteValue(count, rsmi::ErrorCount{metrics_sample.correctable_errors,
                                                    metrics_sample.uncorrectable_errors});
}

Result WriteEccBlocks(ApiContext context, uint64_t* blocks) {
  return RequireEcc(context).WriteValue(blocks, rsmi::GpuBlock::kMemoryController);
}

Result WriteEccState(ApiContext context, rsmi::GpuBlock block, rsmi::ErrorState* state) {
  const bool is_enabled = block == rsmi::GpuBlock::kMemoryController;
  return RequireEcc(context).WriteValue(
      state, is_enabled ? rsmi::ErrorState::kEnabled : rsmi::ErrorState::kDisabled);
}

}  // namespace quotarig::fake_smi
