// A weak stub for every exported name. The linker keeps those that no other file defines.
#include "abi/rsmi_types.h"

namespace quotarig::fake_smi::rocm_smi {

// Redeclared here, because the headers' declarations conflict with the stubs' signatures.
rsmi::Status ReportUnsupported(const char* function);

#define QUOTARIG_EXPORTED(name) \
  extern "C" [[gnu::weak]] rsmi::Status name() { return ReportUnsupported(#name); }
#include "exported_names.inc"

}  // namespace quotarig::fake_smi::rocm_smi
