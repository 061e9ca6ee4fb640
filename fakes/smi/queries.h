// Queries that both SMI libraries implement identically, because amd_smi forwards them to its
// embedded copy of rocm_smi. The parameters after `context` are those of the rocm_smi function.
#pragma once

#include <string>
#include <vector>

#include "fakes/smi/api_context.h"

namespace quotarig::fake_smi {

// identity.cc

inline constexpr char kVendorName[] = "Advanced Micro Devices, Inc. [AMD/ATI]";

bool IsInstinct(const channel::GpuDescription& gpu);
uint64_t GetBdfId(const channel::GpuDescription& gpu);
uint32_t GetPackageIndex(const channel::GpuDescription& gpu);  // on the node
std::string FormatSerialNumber(const channel::GpuDescription& gpu);
std::string FormatVbiosVersion(const channel::GpuDescription& gpu);
uint64_t GetGraphicsVersion(const ApiContext& context);
Result WriteComputePartition(ApiContext context, char* name, size_t capacity);
Result WriteMemoryPartition(ApiContext context, char* name, size_t capacity);
// These never return null.
const char* GetStatusString(rsmi::Status status);
const char* GetStatusString(amdsmi::Status status);

// memory.cc

Result WriteMemoryTotal(ApiContext context, rsmi::MemoryType type, uint64_t* bytes);
Result WriteMemoryUsed(ApiContext context, rsmi::MemoryType type, uint64_t* bytes);
Result WriteRetiredPages(ApiContext context, uint32_t* count, rsmi::RetiredPage* pages);
Result WriteErrorCount(ApiContext context, rsmi::GpuBlock block, rsmi::ErrorCount* count);
Result WriteEccBlocks(ApiContext context, uint64_t* blocks);
Result WriteEccState(ApiContext context, rsmi::GpuBlock block, rsmi::ErrorState* state);

// sensors.cc

uint64_t GetPowerCap(const channel::GpuDescription& gpu);  // in microwatts
uint32_t GetWatts(const channel::GpuMetrics& metrics);
// Returns the clock levels in MHz in ascending order; the first is the current one. Records an
// error in `context` if the GPU or the model lacks the clock `type`.
std::vector<uint32_t> GetClockLevels(ApiContext& context, rsmi::ClockType type);
Result WriteFrequencies(ApiContext context, rsmi::ClockType type, void* frequencies);
Result WritePcieBandwidth(ApiContext context, void* bandwidth);
Result WriteEnergy(ApiContext context, uint64_t* count, float* microjoules_per_count,
                   uint64_t* time_ns);
Result WriteActivityCounters(ApiContext context, void* counters, size_t counter_size,
                             uint32_t count, uint64_t* time_ns);
rsmi::MetricsHeader GetMetricsHeader(const channel::GpuDescription& gpu);
Result WriteMetrics(ApiContext context, void* metrics);
Result RejectFanQuery(ApiContext context);
Result RejectPcieThroughputQuery(ApiContext context);

// links.cc

uint32_t GetXgmiLaneGigabits(const channel::GpuDescription& gpu);
Result WriteXgmiStatus(ApiContext context, rsmi::XgmiStatus* status);
Result WriteLinkType(ApiContext context, const ApiContext& peer, uint64_t* hops,
                     rsmi::LinkType* type);
Result WriteLinkWeight(ApiContext context, const ApiContext& peer, uint64_t* weight);
Result WriteLinkBandwidth(ApiContext context, const ApiContext& peer, uint64_t* min_value,
                          uint64_t* max_value);

// processes.cc

// Returns the processes of all containers that use `gpu`, oldest first.
std::vector<channel::ProcessMetrics> ListProcesses(uint32_t gpu);
Result WriteProcessList(ApiContext context, const Session& session, rsmi::ProcessInfo* list,
                        uint32_t* count);
// Writes the usage of process `pid`, summed over `gpus`.
Result WriteProcessInfo(ApiContext context, const std::vector<uint32_t>& gpus, uint32_t pid,
                        rsmi::ProcessInfo* info);
Result WriteProcessGpus(ApiContext context, const Session& session, uint32_t pid, uint32_t* indices,
                        uint32_t* count);

}  // namespace quotarig::fake_smi
