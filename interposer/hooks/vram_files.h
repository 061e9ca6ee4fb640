// The driver's files in /sys that report the size and use of VRAM, with the container's values.
#pragma once

#include <cstdint>
#include <string_view>

#include "abi/rsmi_types.h"
#include "interposer/hooks/quota.h"
#include "interposer/support/buffer.h"

namespace quotarig::hooks {

class VramFile {
 public:
  // Returns whether `descriptor` is such a file of a GPU with a limit. Uses the path that the
  // kernel reports, not the one that was opened. For nearly every other file it costs one fstat.
  // REQUIRES: InitializeSmiView succeeded.
  bool Identify(int descriptor);

  // Appends the contents to `text`. As in sysfs, a read at offset 0 takes a new sample, and a read
  // at another `offset` continues that sample. Fails if the driver's file cannot be read.
  // REQUIRES: Identify returned true.
  bool RenderContents(int64_t offset, support::Buffer& text) const;

 private:
  enum class Kind : uint8_t { kTotal, kUsed, kMemoryBank };

  bool IdentifyMemInfo(std::string_view directory, std::string_view name);
  bool IdentifyMemoryBank(std::string_view directory);
  bool RenderMemoryBank(std::string_view lines, support::Buffer& text) const;

  int descriptor_ = -1;
  support::Buffer path_;
  Kind kind_ = Kind::kTotal;
  rsmi::MemoryType type_ = rsmi::MemoryType::kVram;
  const DeviceLimit* device_limit_ = nullptr;
};

}  // namespace quotarig::hooks
