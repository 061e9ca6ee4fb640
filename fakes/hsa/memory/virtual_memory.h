// Address ranges and the memory mapped into them: the hsa_amd_vmem_* functions.
#pragma once

namespace quotarig::fake_hsa {

// True if `pointer` is in a reserved address range, whether or not memory is mapped there.
bool IsReserved(const void* pointer);

void FreeAllVirtualMemory();

}  // namespace quotarig::fake_hsa
