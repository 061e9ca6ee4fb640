#include "harness/backend/host/deployment.h"

#include <algorithm>
#include <filesystem>
#include <string>

#include "harness/backend/container/scoped_umask.h"
#include "harness/backend/host/environment.h"
#include "harness/support/os/file.h"
#include "interposer/settings/settings.h"
#include "interposer/settings/settings_file.h"

namespace quotarig::backend {
namespace {

constexpr char kPreloadListPath[] = "/etc/ld.so.preload";

std::string FormatSettingsFile(const container::Environment& environment) {
  const std::string& audit_list = environment.at("LD_AUDIT");
  std::string text = "LD_AUDIT=" + audit_list.substr(0, audit_list.find(':')) + "\n";
  for (const auto& [name, value] : environment) {
    std::string entry = name + "=" += value;
    std::ranges::replace(entry, '\n', ' ');
    if (settings::Settings::IsKnownVariable(entry)) text += entry + "\n";
  }
  return text;
}

}  // namespace

std::vector<container::EtcFile> WriteDeploymentFiles(const Settings& settings,
                                                     const container::MountTable& mount_table,
                                                     const container::Environment& environment) {
  if (settings.interposer != settings.installation.interposer || settings.preload) return {};
  const container::ScopedUmask umask;
  std::vector<container::EtcFile> files;
  const auto write = [&](const std::filesystem::path& path, const std::string& text) {
    const std::string source = "/dev/vgpu" / path.filename();
    const std::string host_path = mount_table.ToHostPath(source).value();
    if (!os::WriteFile(host_path, text)) os::ThrowErrno("write " + host_path);
    files.push_back({path, source});
  };
  write(kPreloadListPath,
        os::ReadFile(kPreloadListPath).value_or("") + "\n" +
            GetLoaderPath(settings.installation.preload, "libquotarig-preload.so", mount_table) +
            "\n");
  write(settings::kSettingsFilePath, FormatSettingsFile(environment));
  return files;
}

}  // namespace quotarig::backend
