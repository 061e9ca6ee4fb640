// HIP IPC: shares a memory block with another process.
#pragma once

#include "fakes/hip/core/api.h"

namespace quotarig::fake_hip {

bool ExportBlock(const void* pointer, hip::IpcMemHandle& handle);

// Registers the whole block as memory of `device` and sets `pointer` to its base, regardless of the
// exported offset. Returns false on failure.
bool ImportBlock(const hip::IpcMemHandle& handle, const Device& device, void*& pointer);

}  // namespace quotarig::fake_hip
