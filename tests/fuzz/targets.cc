#include "targets.h"

namespace quotarig::fuzz {

std::span<const Target> GetTargets() {
  static constexpr Target kTargets[] = {
      {"sizes", FuzzSizes},
      {"masks", FuzzMasks},
      {"annotations", FuzzAnnotations},
      {.name = "code_object", .run = FuzzCodeObject, .is_text_input = false},
      {"scenario", FuzzScenario},
      {"manifest", FuzzManifest},
      {"profile", FuzzProfile},
      {"register", FuzzNodeAnnotation},
      {"answers", FuzzAllocatorResponses},
      {"known_failures", FuzzKnownFailures},
      {"results", FuzzResults},
      {"trace", FuzzTrace},
      {"record", FuzzRecord},
      {"baseline", FuzzBaseline},
      {.name = "elf_file", .run = FuzzElfFile, .is_text_input = false},
      {"memory_maps", FuzzMemoryMaps},
      {.name = "channel", .run = FuzzChannel, .is_text_input = false},
  };
  return kTargets;
}

}  // namespace quotarig::fuzz
