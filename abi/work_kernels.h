// The symbols, argument layouts and amounts of work of the built-in kernels for devices that
// execute code. The workload program launches them, the fake HSA emulates the probe's output, and
// the simulated driver models their duration.
//
// hipRTC compiles this header with the kernels' source, so it is C++17 and includes nothing.
#pragma once

namespace quotarig::abi {

inline constexpr char kWorkSymbol[] = "quotarig_work";    // takes WorkArguments
inline constexpr char kProbeSymbol[] = "quotarig_probe";  // takes ProbeArguments

inline constexpr unsigned kThreadsPerWorkgroup = 256;

// A round is a workgroup's unit of work: a fixed number of multiply-adds, or of bytes read.
inline constexpr unsigned kMultiplyAddsPerRound = kThreadsPerWorkgroup * 128;
inline constexpr unsigned kBytesPerRound = kThreadsPerWorkgroup * 64;

// Average per workgroup; may be fractional.
struct Rounds {
  float compute;
  float memory;
};

// Thread 0's result with zero rounds, and a value that no thread can compute.
inline constexpr float kZeroRoundsResult = 28.0F / 2048;
inline constexpr float kUnreachableResult = -100;

struct WorkArguments {
  Rounds rounds;        // first, because the simulated driver receives only the first 8 bytes
  const void* buffer;   // read as a ring, kBytesPerRound at a time
  unsigned ring_mask;   // buffer size in rounds (a power of two), minus one
  unsigned ring_start;  // the round at which the first workgroup starts
  // A thread stores its result if it equals `expected_result`. Prevents dead code elimination.
  float* result;
  float expected_result;
};

// A CU id identifies a CU, or on RDNA a workgroup processor. It has 4 bits for the XCD, 3 for the
// shader engine, 1 for the shader array and 4 for the unit within the array.
inline constexpr unsigned kCuIdCount = 1U << 12;
inline constexpr unsigned kXcdShift = 8;
inline constexpr unsigned kEngineShift = 5;
inline constexpr unsigned kArrayShift = 4;

// Each probe workgroup runs this many rounds, so that the next is dispatched to another CU.
inline constexpr unsigned kProbeRounds = 16;

struct ProbeArguments {
  unsigned* visited;  // kCuIdCount words, set to nonzero for each CU that ran a workgroup
};

}  // namespace quotarig::abi
