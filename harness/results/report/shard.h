// Partitions a command's work among several machines.
#pragma once

#include <cstdint>
#include <string>

namespace quotarig::report {

// Items are assigned round-robin, so the cells of a slow sweep are spread over all shards.
struct Shard {
  int index = 1;  // from 1
  int count = 1;

  // Whether this shard runs the item with the 0-based `item_index` in the whole command.
  bool Contains(uint64_t item_index) const {
    return item_index % count == static_cast<uint64_t>(index - 1);
  }
};

// Identifies the command that a shard belongs to, so that a merge can validate its inputs.
struct ShardLabel {
  Shard shard;
  std::string split_by;  // "scenarios"; or "seeds", if each shard has a result for every scenario
  uint64_t scenario_count = 0;  // selected by the whole command
  std::string selection_hash;   // a hash of their names
  std::string flags;            // those that affect the results, such as "--seed 1"
};

}  // namespace quotarig::report
