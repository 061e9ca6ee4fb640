#include "interposer/settings/settings_file.h"

#include <string_view>

#include "interposer/support/buffer.h"
#include "interposer/support/text.h"

namespace quotarig::settings {

bool ReadSettingsFile(support::Buffer& entries) {
  support::Buffer file;
  if (!file.ReadFile(kSettingsFilePath)) return false;
  for (std::string_view lines = file.text(); !lines.empty();) {
    const std::string_view line = support::Trim(support::ConsumeItem(lines, '\n'));
    if (!entries.Append(line) || !entries.AppendNull()) return false;
  }
  return true;
}

}  // namespace quotarig::settings
