#include "harness/cli/output/read_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>

namespace quotarig::cli {
namespace {

// A file that is only mapped raises no IN_ACCESS.
constexpr uint32_t kReadEvents = IN_ACCESS | IN_CLOSE_NOWRITE;

}  // namespace

ReadWatch::ReadWatch(const std::string& path) : inotify_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  if (inotify_add_watch(inotify_.get(), path.c_str(), kReadEvents) < 0) {
    inotify_ = os::Fd();
    return;
  }
  // Python does not open a module whose bytecode it has cached.
  const std::filesystem::path file(path);
  if (file.extension() != ".py") return;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator(file.parent_path() / "__pycache__", error)) {
    if (!entry.path().filename().string().starts_with(file.stem().string() + ".")) continue;
    inotify_add_watch(inotify_.get(), entry.path().c_str(), kReadEvents);
  }
}

bool ReadWatch::WasRead() {
  // Events for a watched file have no name field. Deleting the file generates IN_IGNORED.
  inotify_event event{};
  while (!was_read_ && read(inotify_.get(), &event, sizeof event) > 0) {
    was_read_ = (event.mask & kReadEvents) != 0;
  }
  return was_read_;
}

}  // namespace quotarig::cli
