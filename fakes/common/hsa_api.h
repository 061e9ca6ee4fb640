// The functions that the fake HSA exports.
#pragma once

#include "abi/hsa.h"
#include "base/gpu_types.h"

extern "C" {

#define QUOTARIG_DECLARE(name, ...) quotarig::hsa::fn::name name;
QUOTARIG_HSA_FUNCTIONS(QUOTARIG_DECLARE)
QUOTARIG_HSA_LATER_FUNCTIONS(QUOTARIG_DECLARE)
#undef QUOTARIG_DECLARE

// A process has one channel to the device, owned by the fake HSA. These add a line to the run's
// report, once per distinct text. They do nothing if there is no device.
void quotarig_report_unsupported(const char* feature);
void quotarig_report_warning(const char* text);

// The functions below also work before hsa_init, and take no simulated time.

// Returns the node's `rocm` version, or 0.0 if it is unset or there is no device.
void quotarig_rocm_version(uint32_t* major, uint32_t* minor);

// Returns the value for fakes::is_serialized. False until this process has attached to the device.
bool quotarig_threads_take_turns();

// Call on entry to an API function. Returns the error status that the scenario injects into this
// call of `function`, or 0. Costs one or two loads unless an event names some function.
int quotarig_injected_status(const char* function);

// Returns the fault latched for `gpu` in this process, or for any of its GPUs if `gpu` is the null
// agent. Poll a signal or a queue first to observe a fault that is due by the current time.
quotarig::GpuFault quotarig_gpu_fault(quotarig::hsa::Agent gpu);
}
