// The files with which a cluster deploys the built-in interposer: see docs/design/interposer.md.
#pragma once

#include <vector>

#include "harness/backend/api/settings.h"
#include "harness/backend/container/container.h"
#include "harness/backend/container/mount_table.h"

namespace quotarig::backend {

// Writes the container's /etc/ld.so.preload and settings file under its /dev/vgpu, and returns each
// file's path in /etc and under /dev/vgpu. `environment` is the container's environment. Writes
// nothing for a third-party interposer, whose deployment has neither file. Throws
// std::system_error.
std::vector<container::EtcFile> WriteDeploymentFiles(const Settings& settings,
                                                     const container::MountTable& mount_table,
                                                     const container::Environment& environment);

}  // namespace quotarig::backend
