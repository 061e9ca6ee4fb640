// Declarative description of a command and its flags. The parser, the help text and shell
// completion are generated from it.
#pragma once

#include <charconv>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace quotarig::cli {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitInternalError = 3;
inline constexpr int kExitNoBackend = 77;

// Invalid command-line input. Results in kExitBadInput.
class UsageError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Option {
  std::string name;        // "--seed" or "-j,--jobs"; without a dash, a positional argument
  std::string value_name;  // "FILE"; empty for switches, choices and positional arguments
  std::string help;
  std::function<void(const std::string&)> store;  // throws UsageError on an invalid value
  std::vector<std::string> choices;
  bool is_switch = false;
  bool is_repeatable = false;
  bool is_required = false;
};

// Each `target` must outlive this object.
class Options {
 public:
  Option& AddSwitch(const std::string& name, bool& target, const std::string& help);
  Option& AddString(const std::string& name, std::optional<std::string>& target,
                    const char* value_name, const std::string& help);
  Option& AddList(const std::string& name, std::vector<std::string>& target, const char* value_name,
                  const std::string& help);
  Option& AddChoice(const std::string& name, std::string& target, std::vector<std::string> choices,
                    const std::string& help);
  Option& AddCustom(const std::string& name, const char* value_name, const std::string& help,
                    std::function<void(const std::string&)> store) {
    return all_.emplace_back(Option{name, value_name, help, std::move(store)});
  }
  Option& Add(Option option) { return all_.emplace_back(std::move(option)); }
  // For a command that adapts a shared set of options. REQUIRES: `name` has been added.
  Option& Get(const std::string& name);
  void Remove(const std::string& name);

  // Accepts a decimal number in [`min`, `max`]. CLI11's conversions are avoided because they wrap
  // negative numbers and parse 010 as octal.
  template <typename Value, typename Target>
  Option& AddNumber(const std::string& name, Target& target, Value min, Value max,
                    const char* value_name, const std::string& help) {
    const auto store = [min, max, &target](const std::string& text) {
      Value value{};
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      if (error != std::errc() || end != text.data() + text.size() ||
          !(value >= min && value <= max)) {
        throw UsageError('"' + text + "\" is not a number from " + FormatNumber(min) + " to " +
                         FormatNumber(max));
      }
      target = value;
    };
    return all_.emplace_back(Option{name, value_name, help, store});
  }

  const std::vector<Option>& all() const { return all_; }

 private:
  template <typename Value>
  static std::string FormatNumber(Value value) {
    char text[32];
    return {text, std::to_chars(text, text + sizeof text, value).ptr};
  }

  std::vector<Option> all_;
};

struct Command {
  std::string name;
  std::string summary;
  std::string footer;
  Options options;
  // Returns the exit status. Owns the options' targets. An exception is printed and mapped by type
  // to kExitBadInput, kExitNoBackend or kExitInternalError.
  std::function<int()> run;

  // If set, receives the arguments after `--`, which bypass the parser.
  std::function<void(std::vector<std::string>)> set_program_arguments;
  std::optional<int> failure_status;  // if set, replaces those three exit statuses
};

// Writes each line of `message` to standard error, prefixed with "quotarig: ".
void PrintError(const std::string& message);

}  // namespace quotarig::cli
