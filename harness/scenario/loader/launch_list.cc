// Parses a `launches` step. It is one multi-line string, because a trace has too many launches for
// TOML tables.
#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "harness/scenario/loader/loader.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/model/limits.h"
#include "harness/support/text/unicode.h"

namespace quotarig::scenario {
namespace {

class LaunchesReader {
  using Entry = LaunchList::Entry;

 public:
  LaunchesReader(const Table& table, const ScenarioBuilder& builder)
      : builder_(builder),
        list_(table["launches"]),
        token_{list_.origin(), DocumentNode::Kind::kString} {
    if (!table.Has("kernels")) return;
    for (const FieldValue& name : table["kernels"].AsList())
      kernel_indices_.push_back(builder.kernels.Resolve(name));
  }

  std::vector<Entry> Read() {
    std::string_view text = list_.AsString();
    for (int64_t line_number = 1; !text.empty(); ++line_number) {
      const std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      try {
        ReadLine(line.substr(0, line.find('#')));
      } catch (const InputError& error) {
        throw InputError(EscapeForDisplay(fmt::format("{} (in line {} of launches, {})",
                                                      error.what(), line_number, Quote(line))));
      }
    }
    if (open_graph_index_) list_.Reject("has a \"graph\" line without a matching \"end\"");
    if (std::ranges::count(entries_, Entry::Kind::kKernel, &Entry::kind) == 0) {
      list_.Reject("needs at least one kernel");
    }
    return std::move(entries_);
  }

 private:
  static constexpr std::string_view kSpaces = " \t\r";

  bool HasToken() const { return rest_.find_first_not_of(kSpaces) != std::string_view::npos; }

  // The result is valid until the next call.
  FieldValue ConsumeToken(std::string_view label) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpaces), rest_.size()));
    token_.text = rest_.substr(0, rest_.find_first_of(kSpaces));
    rest_.remove_prefix(token_.text.size());
    const FieldValue token(token_, label);
    if (token_.text.empty()) token.Reject("is missing");
    return token;
  }

  void ReadLine(std::string_view line) {
    rest_ = line;
    if (!HasToken()) return;
    const FieldValue first = ConsumeToken("the kernel");
    const std::string& token = token_.text;
    if (token == "end") {
      EndGraph();
    } else if (token != "stream" && token != "pause" && token != "sync" && token != "graph") {
      ReadKernelLine(first);
    } else if (open_graph_index_) {
      ThrowInputError(list_.origin(), "only kernels are allowed between graph and end");
    } else if (token == "stream") {
      const int64_t stream = ConsumeToken("the stream's number").AsInteger(0, kMaxStreams - 1);
      entries_.push_back({Entry::Kind::kStream, static_cast<int>(stream)});
    } else if (token == "pause") {
      entries_.push_back(
          {.kind = Entry::Kind::kPause, .time = ConsumeToken("the pause's time").AsDuration()});
    } else if (token == "sync") {
      entries_.push_back({Entry::Kind::kSync});
    } else {
      open_graph_index_ = entries_.size();
      entries_.push_back({Entry::Kind::kGraph});
    }
    if (HasToken())
      ThrowInputError(list_.origin(),
                      fmt::format("unexpected trailing text {}", Quote(Trim(rest_))));
  }

  void EndGraph() {
    if (!open_graph_index_) ThrowInputError(list_.origin(), "\"end\" without a matching \"graph\"");
    entries_[*open_graph_index_].index = static_cast<int>(entries_.size() - *open_graph_index_ - 1);
    if (entries_[*open_graph_index_].index == 0)
      ThrowInputError(list_.origin(), "a graph needs at least one kernel");
    open_graph_index_.reset();
  }

  int FindKernel(const FieldValue& name) const {
    const bool is_index = !kernel_indices_.empty() &&
                          token_.text.find_first_not_of("0123456789") == std::string::npos;
    return is_index ? kernel_indices_[name.AsInteger(0, std::ssize(kernel_indices_) - 1)]
                    : builder_.kernels.Resolve(name);
  }

  void ReadKernelLine(const FieldValue& name) {
    const int index = FindKernel(name);
    const Kernel& kernel = builder_.scenario.kernels[index];
    Entry line{Entry::Kind::kKernel, index, kernel.workgroups.value_or(0), kernel.time};
    if (HasToken()) {
      const FieldValue time = ConsumeToken("the time");
      line.time = time.AsDuration();
      if (line.time == Duration::zero()) time.RejectExpecting("above zero");
    }
    if (HasToken()) {
      line.workgroups = static_cast<uint32_t>(ConsumeToken("workgroups").AsInteger(1, UINT32_MAX));
    }
    entries_.push_back(line);
  }

  const ScenarioBuilder& builder_;
  const FieldValue list_;
  std::vector<int> kernel_indices_;
  std::vector<Entry> entries_;
  std::optional<size_t> open_graph_index_;  // in `entries_`, between `graph` and `end`
  std::string_view rest_;                   // the unparsed part of the current line
  DocumentNode token_;
};

}  // namespace

LaunchList ReadLaunches(const Table& table, ScenarioBuilder& builder) {
  LaunchList launches{LaunchesReader(table, builder).Read()};
  // A parsed entry can take more memory than was charged for the text of its line.
  builder.expansion_limit.Charge(
      table.origin(),
      std::ssize(launches.entries) * sizeof launches.entries[0] / kTextBytesPerValue);
  return launches;
}

}  // namespace quotarig::scenario
