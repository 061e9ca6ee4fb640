#include "harness/scenario/schema/key_builder.h"

namespace quotarig::scenario {

void AddKernelSpecs(std::vector<TableSpec>& tables) {
  tables.push_back(
      {TableId::kKernel,
       "kernel",
       "[kernel.NAME]",
       "A simulated kernel occupies the GPU for a modelled time and computes nothing.",
       {KeyBuilder("time", kDuration, "How long it takes alone on the whole, unmasked GPU.")
            .Positive()
            .Required(),
        KeyBuilder(
            "bound", kFraction,
            "Whether it is compute-bound or memory-bound, or the fraction of its time that is "
            "memory-bound.")
            .Choices({"compute", "memory"})
            .Default("compute"),
        KeyBuilder("workgroups", kInteger,
                   "The number of workgroups in its grid. By default it fills the GPU.")
            .Range(1, kMaxWorkgroups),
        KeyBuilder(
            "power", kNumber,
            "The GPU's power draw in watts with this kernel alone at the maximum clock. If that "
            "exceeds the "
            "power cap, `time` refers to the throttled clock, which can rise under a CU mask. By "
            "default "
            "it is derived from `bound` and the device profile.")
            .Range(0, 10'000),
        KeyBuilder(
            "match", kString,
            "A pattern for the names of other programs' kernels that use this timing. `NAME` "
            "itself always matches.")}});
  tables.push_back(
      {TableId::kSequence,
       "sequence",
       "[sequence.NAME]",
       "Steps that `play` runs. A sequence may `play` other sequences, but not recursively.",
       {KeyBuilder("steps", kSteps, "The steps of one iteration.").Required()}});
}

}  // namespace quotarig::scenario
