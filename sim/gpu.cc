#include "sim/gpu.h"

#include <utility>

#include "base/check.h"

namespace quotarig::sim {
namespace {

std::shared_ptr<Package> CreatePackage(Engine& engine, const DeviceProfile& profile,
                                       RateCacheRegistry* rate_caches) {
  return std::make_shared<Package>(engine, rate_caches != nullptr
                                               ? rate_caches->GetOrCreate(profile)
                                               : std::make_shared<RateCache>(profile));
}

}  // namespace

Gpu::Gpu(Engine& engine, DeviceProfile profile, int partition, const Gpu* sibling,
         RateCacheRegistry* rate_caches)
    : engine_(engine),
      profile_(std::move(profile)),
      partition_(partition),
      package_(sibling != nullptr ? sibling->package_
                                  : CreatePackage(engine, profile_, rate_caches)) {
  QR_CHECK(partition >= 0 && partition < profile_.partition_count);
}

bool Gpu::Allocate(Bytes size) {
  if (size > free_memory()) return false;
  used_ += size;
  return true;
}

void Gpu::Free(Bytes size) {
  QR_CHECK(size <= used_);
  used_ -= size;
}

}  // namespace quotarig::sim
