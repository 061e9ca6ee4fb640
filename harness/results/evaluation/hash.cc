#include "harness/results/evaluation/hash.h"

#include <fmt/core.h>
#include <xxhash.h>

#include "base/check.h"

namespace quotarig::results {

Hash::Hash() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  QR_CHECK(state_ != nullptr && XXH3_128bits_reset(state_.get()) == XXH_OK);
}

void Hash::Add(const void* bytes, size_t size) { XXH3_128bits_update(state_.get(), bytes, size); }

std::string Hash::ToHex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace quotarig::results
