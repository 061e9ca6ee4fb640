// An LD_AUDIT library that queries rocm_smi from its own linker namespace, as a GPU time limiter
// would.
#include <link.h>
#include <rocm_smi/rocm_smi.h>
#include <stdio.h>
#include <string.h>

#pragma GCC visibility push(default)

unsigned la_version(unsigned version) { return version; }

unsigned la_objopen(struct link_map* map, Lmid_t lmid, uintptr_t* cookie) {
  (void)map, (void)lmid, (void)cookie;
  return LA_FLG_BINDFROM | LA_FLG_BINDTO;
}

// The client first calls fork after it has allocated memory.
uintptr_t la_symbind64(Elf64_Sym* sym, unsigned ndx, uintptr_t* refcook, uintptr_t* defcook,
                       unsigned* flags, const char* symname) {
  (void)ndx, (void)refcook, (void)defcook, (void)flags;
  uint32_t processes = 0;
  if (strcmp(symname, "fork") == 0 && rsmi_init(0) == RSMI_STATUS_SUCCESS &&
      rsmi_compute_process_info_get(NULL, &processes) == RSMI_STATUS_SUCCESS) {
    dprintf(1, "the auditor finds %u\n", processes);
  }
  return sym->st_value;
}
