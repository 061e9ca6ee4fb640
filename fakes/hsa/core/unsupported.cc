// A weak stub for every exported name. The linker keeps those that no other file defines.
#include "abi/hsa_enums.h"

namespace quotarig::fake_hsa {

// Redeclared here, because runtime.h includes declarations that conflict with the stubs'
// signatures.
hsa::Status ReportUnsupported(const char* function);

#define QUOTARIG_EXPORTED(name) \
  extern "C" [[gnu::weak]] hsa::Status name() { return ReportUnsupported(#name); }
#include "exported_names.inc"

}  // namespace quotarig::fake_hsa
