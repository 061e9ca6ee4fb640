// Implements the queries of protocol.h. All throw std::runtime_error.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/backend/native/gpu_query/protocol.h"
#include "harness/workload/program/library.h"

namespace quotarig::gpu_query {

void ListAmdSmiGpus(SmiResponse& response);
void ListRocmSmiGpus(SmiResponse& response);
void ListHipGpus(HipResponse& response);

workload::Library LoadCompiler();
std::string CompileKernels(const std::string& gfx);

GpuMeasurements MeasureGpu(const MeasurementRequest& request, std::string_view code);
std::vector<workload::KernelCalibration> CalibrateKernels(
    const MeasurementRequest& request, std::span<const workload::LaunchShape> shapes,
    std::string_view code);

// Returns the path of the shared object that defines `function`.
std::string GetLibraryPath(const workload::Library& library, const char* function);

// Restarts the watchdog alarm, which kills the program if a GPU hangs.
void ResetWatchdog();

// REQUIRES: `field` is all zeroes.
template <size_t kSize>
void SetText(char (&field)[kSize], std::string_view text) {
  text.copy(field, kSize - 1);
}

}  // namespace quotarig::gpu_query
