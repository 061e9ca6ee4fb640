// Executes the steps that call the GPU runtime. Each function throws HipFailure for the first call
// that fails, and std::runtime_error for any other error. `gpu` is the step's `gpu` key.
#pragma once

#include <functional>
#include <optional>

#include "harness/scenario/model/step.h"
#include "harness/workload/program/block_table.h"
#include "harness/workload/program/process_log.h"
#include "harness/workload/program/runtime.h"
#include "harness/workload/program/system.h"
#include "harness/workload/program/workload_context.h"

namespace quotarig::workload {

// The state for one execution of a `call` step.
struct CallContext {
  const scenario::Call& call;
  std::optional<int> gpu;
  HipThread& thread;
  BlockTable& blocks;
  const WorkloadContext& context;
  StepLog& log;
};

void ExecuteCall(const CallContext& call_context);

// Helpers of ExecuteCall, which binds a returned block to the step's block name.
Block AllocateWithHip(const CallContext& call_context);
void UseBlockWithHip(const CallContext& call_context, const Block& block);
Block CallHsa(const CallContext& call_context);
void CallSmi(const CallContext& call_context);

void CopyBlock(const scenario::Copy& copy, std::optional<int> gpu, HipThread& thread,
               const BlockTable& blocks);

void LaunchKernels(const scenario::Launch& launch, std::optional<int> gpu, HipThread& thread,
                   System& system);

// Shared by `launch` and `launches` steps. LaunchTimedKernel is for simulated GPUs; `workgroups` ==
// 0 selects a grid that fills the GPU.
void LaunchTimedKernel(const HipApi& api, hip::Function function, uint32_t workgroups,
                       Duration time, hip::Stream stream);
hip::GraphExec CaptureGraph(const HipApi& api, hip::Stream stream,
                            const std::function<void()>& launch);

void ExecuteLaunchList(const scenario::LaunchList& launches, std::optional<int> gpu,
                       HipThread& thread, System& system);

}  // namespace quotarig::workload
