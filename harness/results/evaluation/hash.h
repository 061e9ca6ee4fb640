#pragma once

#include <cstddef>
#include <memory>
#include <string>

struct XXH3_state_s;

namespace quotarig::results {

// An incremental XXH3-128 hash.
class Hash {
 public:
  Hash();

  void Add(const void* bytes, size_t size);
  std::string ToHex() const;

 private:
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace quotarig::results
