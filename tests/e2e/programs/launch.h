#pragma once

#include <hip/hip_runtime_api.h>

#include "require.h"

static inline hipFunction_t LoadKernel(const char* code_object, const char* name) {
  hipModule_t module = NULL;
  hipFunction_t function = NULL;
  REQUIRE(hipModuleLoad(&module, code_object) == hipSuccess);
  REQUIRE(hipModuleGetFunction(&function, module, name) == hipSuccess);
  return function;
}

static inline void Launch(hipFunction_t function, hipStream_t stream) {
  void* argument = NULL;
  void* arguments[] = {&argument};
  REQUIRE(hipModuleLaunchKernel(function, 4096, 1, 1, 256, 1, 1, 0, stream, arguments, NULL) ==
          hipSuccess);
}
