// Device memory shared between processes or mapped at several addresses.
//
// The data is moved to a System V segment that is immediately marked for removal. Linux allows
// attaching such a segment until its last detach, which matches the lifetime of the block in the
// device. It needs no file descriptor and no common directory or PID namespace.
#pragma once

#include "fakes/hsa/memory/memory.h"

namespace quotarig::fake_hsa {

// Replaces the private `pages` with shared pages that have the same contents. Returns the segment
// ID, or nullopt on failure.
std::optional<int32_t> SharePages(const fakes::Range& pages);

// Sets `backing.ipc_handle` unless it is already set. `segment` is the result of SharePages.
Status ExportBacking(Backing& backing, int32_t segment);

Allocation ImportBacking(const IpcHandle& ipc_handle);

// A dma-buf is emulated by a memfd that contains `ipc_handle`. Unlike a real dma-buf, it does not
// keep the memory alive.
Status CreateDmaBuf(const IpcHandle& ipc_handle, int& descriptor);
Allocation ImportDmaBuf(int descriptor);

}  // namespace quotarig::fake_hsa
