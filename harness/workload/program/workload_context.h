#pragma once

#include <string>

#include "abi/hip.h"
#include "base/bytes.h"
#include "harness/support/os/file.h"
#include "harness/workload/program/process_log.h"
#include "harness/workload/protocol/step_program.h"

namespace quotarig::workload {

struct ExportedBlock {
  hip::IpcMemHandle handle;
  Bytes size;
};

// The workload program's mapping of the shared memory: its steps, its log, and the run's barriers
// and exported blocks.
class WorkloadContext {
 public:
  // Takes the descriptors from ProcessSharedMemory::fds(), which may be closed afterwards. Throws
  // std::runtime_error if their contents are invalid.
  WorkloadContext(int process_memory_fd, int run_memory_fd);

  const StepProgram& program() const { return program_; }
  bool marks_calls() const { return marks_calls_; }
  ProcessLog log() const;

  // Blocks until all parties of `barrier` have arrived. Arrivals form groups in order, and a party
  // that is killed while waiting still counts.
  void WaitAtBarrier(int barrier) const;

  // ExportBlock replaces any earlier export of `name`. Both throw std::runtime_error beyond
  // kMaxExports names, and ImportBlock also if `name` has not been exported yet.
  void ExportBlock(const std::string& name, const ExportedBlock& block) const;
  ExportedBlock ImportBlock(const std::string& name) const;

 private:
  ExportEntry& FindOrClaimExportEntry(const std::string& name) const;

  os::Mapping process_memory_;
  os::Mapping run_memory_;
  StepProgram program_;
  bool marks_calls_ = false;
};

}  // namespace quotarig::workload
