#include "harness/backend/api/installation.h"

#include <filesystem>
#include <stdexcept>

#include "harness/workload/protocol/shared_memory.h"

namespace quotarig::backend {

namespace fs = std::filesystem;

Installation Installation::Locate() {
  const fs::path prefix = fs::canonical("/proc/self/exe").parent_path().parent_path();
  const auto require_file = [](const fs::path& path) {
    if (!fs::exists(path)) throw std::runtime_error("this installation lacks " + path.string());
    return fs::canonical(path).string();
  };
  require_file(prefix / FAKES_DIR / "libamdhip64.so");
  return {
      .init = require_file(prefix / PRIVATE_DIR / "quotarig-init"),
      .workload = require_file(prefix / PRIVATE_DIR / workload::kProgramName),
      .survey = require_file(prefix / PRIVATE_DIR / "quotarig-survey"),
      .interposer = require_file(prefix / PRIVATE_DIR / "libquotarig-interposer.so"),
      .preload = require_file(prefix / PRIVATE_DIR / "libquotarig-preload.so"),
      .fakes_dir = require_file(prefix / FAKES_DIR),
  };
}

}  // namespace quotarig::backend
