#pragma once

#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/bytes.h"

namespace quotarig::workload {

struct Block {
  void* pointer = nullptr;  // null if allocation failed; dangling after a free
  Bytes size;
  void* handle = nullptr;  // array or physical memory handle; also in `pointer` until mapped
};

// A process's memory blocks, by the name that steps give them. Thread-safe.
class BlockTable {
 public:
  using BlockMap = std::map<std::string, Block>;

  explicit BlockTable(BlockMap blocks) : blocks_(std::move(blocks)) {}

  void Bind(const std::string& name, Block block) {
    const std::lock_guard lock(mutex_);
    blocks_[name] = block;
  }

  // Throws std::runtime_error if no step has attempted to allocate `name`.
  Block Get(const std::string& name) const {
    const std::lock_guard lock(mutex_);
    const auto found = blocks_.find(name);
    if (found == blocks_.end()) {
      throw std::runtime_error("no step has allocated the block \"" + name + "\" yet");
    }
    return found->second;
  }

  BlockMap Snapshot() const {
    const std::lock_guard lock(mutex_);
    return blocks_;
  }

 private:
  mutable std::mutex mutex_;
  BlockMap blocks_;
};

}  // namespace quotarig::workload
