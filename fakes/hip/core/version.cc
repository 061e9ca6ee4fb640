#include "fakes/hip/core/version.h"

namespace quotarig::fake_hip {

int GetSonameVersion() { return QUOTARIG_HIP_VERSION; }

}  // namespace quotarig::fake_hip
