#include "harness/results/record/programs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <set>

#include "harness/results/evaluation/hash.h"
#include "harness/support/os/file.h"

namespace quotarig::record {
namespace {

std::string HashFile(const std::string& path) {
  // Opening a FIFO can block, and a device may never end.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const os::Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  results::Hash hash;
  char buffer[65536];
  for (off_t remaining = status.st_size; remaining > 0;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), buffer, sizeof buffer));
    if (count <= 0) return "";
    hash.Add(buffer, count);
    remaining -= count;
  }
  return hash.ToHex();
}

}  // namespace

FileFingerprint ComputeFingerprint(const std::string& path) {
  static std::map<std::string, std::string> hashes;
  const auto [entry, is_new] = hashes.try_emplace(path);
  if (is_new) entry->second = HashFile(path);
  return {path.substr(path.rfind('/') + 1), entry->second};
}

std::vector<Command> ListCommands(const scenario::Scenario& scenario) {
  std::vector<Command> commands;
  std::set<std::string> seen;
  const auto add = [&](const std::vector<scenario::Process>& processes) {
    for (const scenario::Process& process : processes) {
      if (process.command.empty() || !process.command[0].starts_with('/')) continue;
      if (seen.insert(process.command[0]).second) {
        commands.push_back({process.command[0], process.location});
      }
    }
  };
  for (const scenario::Node& node : scenario.nodes) add(node.daemons);
  for (const scenario::Pod& pod : scenario.pods) {
    for (const scenario::Container& container : pod.containers) add(container.processes);
  }
  return commands;
}

}  // namespace quotarig::record
