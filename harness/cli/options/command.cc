#include "harness/cli/options/command.h"

#include <unistd.h>

#include <algorithm>

#include "harness/support/os/file.h"
#include "harness/support/text/unicode.h"

namespace quotarig::cli {

Option& Options::AddSwitch(const std::string& name, bool& target, const std::string& help) {
  const auto store = [&target](const std::string&) { target = true; };
  return all_.emplace_back(Option{.name = name, .help = help, .store = store, .is_switch = true});
}

Option& Options::AddString(const std::string& name, std::optional<std::string>& target,
                           const char* value_name, const std::string& help) {
  const auto store = [&target](const std::string& text) { target = text; };
  return all_.emplace_back(Option{name, value_name, help, store});
}

Option& Options::AddList(const std::string& name, std::vector<std::string>& target,
                         const char* value_name, const std::string& help) {
  const auto store = [&target](const std::string& text) { target.push_back(text); };
  return all_.emplace_back(Option{
      .name = name, .value_name = value_name, .help = help, .store = store, .is_repeatable = true});
}

Option& Options::AddChoice(const std::string& name, std::string& target,
                           std::vector<std::string> choices, const std::string& help) {
  const auto store = [&target](const std::string& text) { target = text; };
  return all_.emplace_back(
      Option{.name = name, .help = help, .store = store, .choices = std::move(choices)});
}

Option& Options::Get(const std::string& name) {
  return *std::ranges::find(all_, name, &Option::name);
}

void Options::Remove(const std::string& name) {
  all_.erase(std::ranges::find(all_, name, &Option::name));
}

void PrintError(const std::string& message) {
  for (size_t from = 0; from < message.size();) {
    const size_t end = std::min(message.find('\n', from), message.size());
    os::WriteAll(STDERR_FILENO,
                 "quotarig: " + EscapeForDisplay(message.substr(from, end - from)) + "\n");
    from = end + 1;
  }
}

}  // namespace quotarig::cli
