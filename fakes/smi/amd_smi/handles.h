// libamd_smi's processor handles and struct layout selection.
#pragma once

#include "abi/amdsmi.h"
#include "fakes/smi/queries.h"

namespace quotarig::fake_smi::amd_smi {

using amdsmi::Processor;
using amdsmi::Status;

#define QUOTARIG_AMDSMI_DECLARE(name, ...) extern "C" amdsmi::fn::name name;
QUOTARIG_AMDSMI_FUNCTIONS(QUOTARIG_AMDSMI_DECLARE)

const Session& GetSession();

// A GPU's handle is stable for the lifetime of the process, including across amdsmi_shut_down.
Processor GetProcessorHandle(uint32_t gpu);

// The returned context has an error if the library is not initialized or `handle` is invalid.
ApiContext BeginLibraryCall(const char* function);
ApiContext BeginProcessorCall(const char* function, Processor handle);
inline ApiContext QueryPeer(Processor handle) { return BeginProcessorCall("", handle); }

amdsmi::Bdf GetBdf(const channel::GpuDescription& gpu);

enum class Layout { k245, k246, k25, k26 };
// Warns if the release is a guess, since its structs could overflow an older caller's.
Layout SelectLayout(const ApiContext& context);

}  // namespace quotarig::fake_smi::amd_smi
