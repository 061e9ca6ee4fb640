#include "harness/scenario/schema/profile_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/scenario/document/file_store.h"

namespace quotarig::scenario {
namespace {

std::string FormatLiteral(const std::string& text) { return FormatTomlString(text); }
std::string FormatLiteral(Bytes size) { return std::to_string(size.count()); }
std::string FormatLiteral(Duration time) { return fmt::format("\"{}ns\"", time.count()); }
std::string FormatLiteral(const std::vector<std::string>& words) {
  std::string list;
  for (const std::string& word : words)
    list.append(list.empty() ? "" : ", ").append(FormatTomlString(word));
  return "[" + list + "]";
}
template <typename Scalar>
std::string FormatLiteral(Scalar value) {
  return fmt::format("{}", value);
}

}  // namespace

std::string FormatTomlString(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    const bool is_control = static_cast<unsigned char>(c) < ' ' || c == '\x7f';
    quoted += is_control ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return quoted + '"';
}

std::string FormatParameterLine(const sim::DeviceProfile& profile,
                                const ProfileParameter& parameter) {
  const auto literal = [&](auto member) { return FormatLiteral(profile.*member); };
  return fmt::format("{} = {}", parameter.name, std::visit(literal, parameter.member));
}

std::string FormatProfile(const sim::DeviceProfile& profile) {
  const bool is_built_in = std::ranges::count(ListBundledProfiles(), profile.name) > 0;
  std::string text =
      fmt::format("format = 1\nbase = \"{}\"\n[assumed]\n", is_built_in ? profile.name : "mi300x");
  for (const ProfileParameter& parameter : GetProfileParameters()) {
    text.append(FormatParameterLine(profile, parameter)).append("\n");
  }
  return text;
}

Profile ParseProfile(const std::string& name, const std::string& text) {
  const Bundle bundle{.files = {{{name + ".toml"}, text}}};
  FileStore files(bundle);
  return ReadProfileFlag("model", bundle.path(), files);
}

Profile ReadProfileFlag(const std::string& flag, const std::string& model, FileStore& files) {
  const DocumentNode item{Origin::FromName(flag), DocumentNode::Kind::kString, "model", model};
  return ReadProfile(FieldValue(item, item.key), files);
}

}  // namespace quotarig::scenario
