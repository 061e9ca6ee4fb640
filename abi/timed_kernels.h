// The symbols and argument layout of the built-in kernels for simulated GPUs. They have no code,
// and each launch takes the time that its argument specifies. See work_kernels.h for other devices.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace quotarig::abi {

struct TimedKernelArguments {
  uint64_t nanoseconds = 0;
};

// `kernel` is the index of one of the scenario's [kernel] tables.
std::string FormatKernelSymbol(int kernel);

// Inverse of FormatKernelSymbol; returns nullopt for any other `symbol`. Any program can use such a
// name, so check the result against the number of kernels.
std::optional<int> ParseKernelSymbol(std::string_view symbol);

}  // namespace quotarig::abi
