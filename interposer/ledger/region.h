// The layout of the file that a container's processes share. All zero bytes are an empty region, so
// there is no initialization that a process's death could interrupt.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "interposer/ledger/account.h"
#include "interposer/support/gpus.h"

namespace quotarig::ledger {

// "QRLEDG03" in the file. Increment both constants when the layout or its meaning changes.
inline constexpr uint64_t kRegionVersion = 0x3330'4744'454c'5251;
inline constexpr char kFallbackSuffix[] = ".v3";  // see RegionFile::Open

struct ProcessSlot {
  // Increases to an odd number when the slot is acquired, and to an even one when it is reclaimed.
  std::atomic<uint32_t> generation;
  // The other fields are written before `generation` becomes odd.
  std::atomic<uint32_t> pid;                // in the process's own PID namespace
  std::atomic<uint64_t> anchor_offset;      // nonzero on overlayfs: see region_file.h
  std::atomic<uint64_t> used_account_bits;  // the GPUs on which it has created a queue
};

// An exported block, or another key for one: see shared_blocks.h.
struct SharedRecord {
  std::atomic<uint64_t> generation;         // 0 while it is unused or being written
  std::atomic<uint64_t> target_generation;  // of the block that it is an alias of; else 0
  std::atomic<uint32_t> target_index;
  std::atomic<Pages> pages;
  std::atomic<AccountId> account;
  std::atomic<uint16_t> exporter_slot;
  std::atomic<bool> has_aliases;
  std::atomic<uint64_t> holders[kSlotCount / 64];  // a bit for each slot
};

struct SharedRecords {
  std::atomic<uint64_t> keys[kMaxSharedBlocks];
  ChargeFlags charge_flags;
  SharedRecord records[kMaxSharedBlocks];
};

struct Region {
  std::atomic<uint64_t> version;
  std::atomic<uint32_t> next_probe_index;             // see RegionFile::TryLockSlot
  std::atomic<uint32_t> highest_slot;                 // that has ever been acquired
  std::atomic<uint64_t> gpu_keys[support::kMaxGpus];  // by account; 0 while unused
  std::atomic<uint64_t> shared_record_count;          // incremented for each record that is probed
  std::atomic<uint64_t> shared_generation;            // the latest generation of any record
  ProcessSlot slots[kSlotCount];
  Account accounts[support::kMaxGpus];
  SharedRecords shared;  // a hole in the file until the first export
};
static_assert(sizeof(Region) == 6320704, "a new layout needs a new kRegionVersion");

}  // namespace quotarig::ledger
