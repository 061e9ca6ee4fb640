// Validates the symbol and 3D copies that both streams and graph nodes accept.
#pragma once

#include "fakes/hip/memory/transfers.h"

namespace quotarig::fake_hip {

StatusOr<Copy> PrepareCopyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                                   hip::CopyKind kind);
StatusOr<Copy> PrepareCopyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                     hip::CopyKind kind);
StatusOr<Copy> PrepareCopy3D(const hip::Copy3D* copy);
StatusOr<Copy> PrepareDriverCopy3D(const hip::DriverCopy3D* copy);

}  // namespace quotarig::fake_hip
