// Keeps the presence of an audit library, and of the preload library, from changing how a program
// starts. The dynamic linker calls these in this order, on the only thread.
#pragma once

#include "interposer/hooks/symbol_table.h"

namespace quotarig::hooks {

// For the program and each library that is mapped with it. With an audit library, glibc sizes
// static TLS before it maps the program's libraries, so one with large initial-exec TLS, such as
// jemalloc, does not fit. This then restarts the process with enough.
void RecordStartupObject(const link_map& object, const SymbolTable& symbols);

// The name to load in place of `name`. The preload library has nothing to do in this process, and
// ASan's runtime stops a program in which it is not the first library. So its name is replaced by
// that of the library that is first without it.
const char* ReplacePreloadName(const char* name);

// Once those objects are relocated, and before their constructors run.
void FinishStartup();

}  // namespace quotarig::hooks
