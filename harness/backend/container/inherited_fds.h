#pragma once

namespace quotarig::container {

// Sets FD_CLOEXEC on every descriptor but the standard streams. Throws std::system_error.
void CloseInheritedFdsOnExec();

}  // namespace quotarig::container
