#include "harness/cli/options/backend_settings.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "harness/backend/factory.h"
#include "harness/support/os/file.h"

namespace quotarig::cli {
namespace {

namespace fs = std::filesystem;

backend::RequestedContainment ParseContainmentMode(const std::string& name) {
  if (name == "namespaces") return backend::RequestedContainment::kNamespaces;
  return name == "paths" ? backend::RequestedContainment::kPaths
                         : backend::RequestedContainment::kAuto;
}

}  // namespace

std::string FindLibrary(const char* flag, const std::string& path) {
  const auto make_error = [&](const std::string& cause) {
    return UsageError(fmt::format("{} {}: {}", flag, path, cause));
  };
  const os::Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) throw make_error(std::strerror(errno));
  Elf64_Ehdr header{};
  if (read(file.get(), &header, sizeof header) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_DYN ||
      header.e_machine != EM_X86_64) {
    throw make_error("not a shared library for x86-64");
  }
  return fs::canonical(path);
}

backend::Settings MakeHostSettings(const RunOptions& options) {
  const backend::Kind kind = run_log::GetBackendKind(options.backend);
  backend::Settings settings{
      .kind = kind,
      .installation = backend::Installation::Locate(),
      .seed = options.seed,
      .preload = options.load == "preload",
      .allow_busy_gpus = options.allow_busy_gpus,
      .real_time = options.real_time || !GetCapabilities(kind).has_virtual_time,
      .cpu_budget = FromSeconds(options.cpu_budget_s),
      .timeout = FromSeconds(options.timeout_s),
  };
  if (!options.interposer) {
    if (settings.preload) {
      throw UsageError(
          "--load preload needs --interposer LIB: the built-in one is an audit library");
    }
    settings.interposer = settings.installation.interposer;
  } else if (*options.interposer != "none") {
    settings.interposer = FindLibrary("--interposer", *options.interposer);
  }
  if (options.hip)
    settings.hip = backend::ExternalHip::FromLibrary(FindLibrary("--hip", *options.hip));
  backend::PrepareHost(ParseContainmentMode(options.containment), settings);
  return settings;
}

backend::Settings MakeSettings(const RunOptions& options) {
  backend::Settings settings = MakeHostSettings(options);
  backend::PrepareBackend(settings);
  return settings;
}

Duration FromSeconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

}  // namespace quotarig::cli
