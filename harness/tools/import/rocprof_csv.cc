// Parses rocprof CSV: one row per dispatch, with times in nanoseconds and grid sizes in work-items.
// Column names differ between rocprof, rocprofv2, rocprofv3 and rocprof-compute.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "harness/support/text/strings.h"
#include "harness/tools/import/csv_numbers.h"
#include "harness/tools/import/csv_rows.h"
#include "harness/tools/import/formats.h"

namespace quotarig::import {
namespace {

enum class Column : uint8_t {
  kName,
  kBegin,
  kEnd,
  kDuration,
  kGpu,
  kProcess,
  kQueue,
  kStream,
  kCounter,
  kGridX,
  kGridY,
  kGridZ,
  kBlockX,
  kBlockY,
  kBlockZ,
  kCount,
};

// Normalized by NormalizeHeading.
constexpr std::pair<std::string_view, Column> kHeadings[] = {
    {"kernelname", Column::kName},
    {"starttimestamp", Column::kBegin},
    {"beginns", Column::kBegin},
    {"endtimestamp", Column::kEnd},
    {"endns", Column::kEnd},
    {"durationns", Column::kDuration},
    {"agentid", Column::kGpu},
    {"gpuid", Column::kGpu},
    {"pid", Column::kProcess},
    {"processid", Column::kProcess},
    {"queueid", Column::kQueue},
    {"streamid", Column::kStream},
    {"countername", Column::kCounter},
    {"grd", Column::kGridX},
    {"gridsize", Column::kGridX},
    {"gridsizex", Column::kGridX},
    {"gridsizey", Column::kGridY},
    {"gridsizez", Column::kGridZ},
    {"wgr", Column::kBlockX},
    {"workgroupsize", Column::kBlockX},
    {"workgroupsizex", Column::kBlockX},
    {"workgroupsizey", Column::kBlockY},
    {"workgroupsizez", Column::kBlockZ},
};

// Returns the ASCII letters and digits of `heading`, in lower case.
std::string NormalizeHeading(std::string_view heading) {
  std::string letters = ToLower(heading);
  std::erase_if(letters, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
  return letters;
}

bool IsTotalLabel(std::string_view cell) {
  return cell == "Total" || cell == "TOTAL" || cell == "Grand Total";
}

class RocprofReader {
 public:
  explicit RocprofReader(Input& input) : input_(input), builder_(input) {}

  Trace Read() && {
    FindHeader();
    while (row_.Read(input_, separator_)) {
      if (!IsBlank() && !IsRepeatedHeader()) AddRow();
    }
    if (all_rounded_ && !HasColumn(Column::kDuration) && !builder_.dispatches().empty()) {
      input_.RejectFile(
          "every timestamp is zero after its 15th digit, as when a spreadsheet has rounded them; "
          "import the profiler's own file, or have the spreadsheet read those columns as text");
    }
    Trace trace = std::move(builder_).Finish("there is no row under the header");
    if (HasColumn(Column::kCounter)) RemoveDuplicates(trace.dispatches);
    return trace;
  }

 private:
  std::optional<size_t>& GetFieldIndex(Column column) {
    return field_indices_[static_cast<size_t>(column)];
  }
  bool HasColumn(Column column) { return GetFieldIndex(column).has_value(); }
  std::string_view GetCell(Column column) {
    return HasColumn(column) ? row_[*GetFieldIndex(column)] : "";
  }

  // Skips lines that a spreadsheet may add above the header, such as a title or "sep=;".
  void FindHeader() {
    constexpr int kMaxTitleLines = 50;
    std::string line;
    for (int i = 0; i < kMaxTitleLines && ReadLine(input_, line); ++i) {
      for (const char separator : {',', ';', '\t', '|'}) {
        separator_ = separator;
        if (row_.Split(line, separator) && row_.size() > 1 && TryParseHeader()) return;
      }
    }
    input_.RejectFile(
        "it is neither PyTorch's JSON nor a CSV with a column Kernel_Name or KernelName; from "
        "rocprofv3, give the kernel_trace.csv that --kernel-trace --output-format csv writes");
  }

  bool TryParseHeader() {
    field_indices_ = {};
    std::optional<size_t> repeated;
    header_.clear();
    for (size_t field = 0; field < row_.size(); ++field) {
      const std::string heading = NormalizeHeading(header_.emplace_back(row_[field]));
      for (const auto& [known, column] : kHeadings) {
        if (heading == known && std::exchange(GetFieldIndex(column), field)) repeated = field;
      }
    }
    if (!HasColumn(Column::kName)) return false;
    if (repeated) input_.RejectLine(fmt::format("duplicate column for {}", header_[*repeated]));
    if (!HasColumn(Column::kBegin) || !HasColumn(Column::kEnd)) {
      input_.RejectLine(
          "the header lacks Start_Timestamp and End_Timestamp, or BeginNs and EndNs: the file is "
          "truncated, or rocprof needs --timestamp on");
    }
    while (header_.back().empty()) header_.pop_back();
    return true;
  }

  bool IsBlank(size_t from = 0) const {
    for (size_t field = from; field < row_.size(); ++field) {
      if (!row_[field].empty()) return false;
    }
    return true;
  }

  // The header repeats in concatenated files.
  bool IsRepeatedHeader() {
    const size_t index = *GetFieldIndex(Column::kBegin);
    return index < row_.size() && row_[index] == header_[index];
  }

  void CheckRowComplete() {
    if (row_.size() < header_.size() || !IsBlank(header_.size())) {
      input_.RejectLine(fmt::format(
          "this row has {} fields and the header {}, so {}", row_.size(), header_.size(),
          row_.size() < header_.size() ? "it is truncated"
                                       : "a field with a separator lacks quotes"));
    }
    // Some programs omit the final newline, so that alone does not indicate truncation.
    const size_t last = row_.size() - 1;
    const bool is_read = std::ranges::count(field_indices_, last) > 0;
    if (row_.is_unterminated() && is_read && GetFieldIndex(Column::kDuration) != last &&
        (max_last_field_length_ == 0 || row_[last].size() < max_last_field_length_)) {
      input_.RejectLine(
          fmt::format("the file ends in {} with no end of line, so it may be truncated; if it is "
                      "complete, add a newline",
                      header_[last]));
    }
    max_last_field_length_ = std::max(max_last_field_length_, row_[last].size());
  }

  int64_t ParseNumber(Column column) {
    const CsvNumber number = ParseCsvNumber(GetCell(column), separator_);
    if (number.error.empty()) return number.value;
    input_.RejectLine(fmt::format("{} {} {}", header_[*GetFieldIndex(column)],
                                  Quote(GetCell(column)), number.error));
  }

  double ComputeWorkgroupCount() {
    using enum Column;
    if (GetCell(kGridX).empty() || GetCell(kBlockX).empty()) return 0;
    double workgroups = 1;
    for (const auto& [grid, block] :
         {std::pair(kGridX, kBlockX), std::pair(kGridY, kBlockY), std::pair(kGridZ, kBlockZ)}) {
      if (!HasColumn(grid) || !HasColumn(block)) continue;
      const auto block_size = static_cast<double>(ParseNumber(block));
      workgroups *=
          block_size > 0 ? std::ceil(static_cast<double>(ParseNumber(grid)) / block_size) : 0;
    }
    return workgroups;
  }

  // Returns the identifier in `column` with its number normalized. For a GPU, rocprofv3 may write
  // "Agent 2" or "GPU 0".
  std::string ParseLabel(Column column) {
    const std::string_view cell = GetCell(column);
    bool& is_blank = is_blank_[static_cast<size_t>(column)];
    if (builder_.dispatches().empty()) is_blank = cell.empty();
    if (is_blank && cell.empty()) return {};
    if (is_blank)
      input_.RejectLine(header_[*GetFieldIndex(column)] + " is blank in the rows above this one");
    for (const std::string_view prefix : {"Agent ", "GPU "}) {
      if (column != Column::kGpu || !cell.starts_with(prefix)) continue;
      const CsvNumber number = ParseCsvNumber(cell.substr(prefix.size()), separator_);
      if (number.error.empty()) return std::string(prefix) + std::to_string(number.value);
    }
    return std::to_string(ParseNumber(column));
  }

  void AddRow() {
    using enum Column;
    CheckRowComplete();
    if (GetCell(kName).empty() || IsTotalLabel(GetCell(kName)) || IsTotalLabel(row_[0])) {
      input_.RejectLine("this row has no kernel name; if it is a spreadsheet's total, delete it");
    }
    const int64_t begin = ParseNumber(kBegin);
    const int64_t end = ParseNumber(kEnd);
    if (end < begin)
      input_.RejectLine(fmt::format(
          "the kernel's end timestamp {} is before its start timestamp {}", end, begin));
    if (HasColumn(kDuration) && ParseNumber(kDuration) != end - begin) {
      input_.RejectLine(
          "DurationNs is not the time between the timestamps, so a spreadsheet has rounded those "
          "or the file is truncated");
    }
    all_rounded_ = all_rounded_ && MayBeRounded(begin) && MayBeRounded(end);
    builder_.Add(
        {.name = GetCell(kName),
         .gpu = ParseLabel(kGpu),
         .stream = ParseLabel(kProcess) + "/" + ParseLabel(kQueue) + "/" + ParseLabel(kStream),
         .start = Duration(begin),
         .time = Duration(end - begin),
         .workgroups = ComputeWorkgroupCount()});
  }

  // A counter collection file repeats each dispatch once per counter.
  static void RemoveDuplicates(std::deque<Dispatch>& sorted) {
    const auto identity = [](const Dispatch& d) {
      return std::tuple(d.gpu, d.start, d.time, d.stream, d.kernel);
    };
    const auto same = [&](const Dispatch& a, const Dispatch& b) {
      return identity(a) == identity(b);
    };
    sorted.erase(std::unique(sorted.begin(), sorted.end(), same), sorted.end());
  }

  Input& input_;
  TraceBuilder builder_;
  CsvRow row_;
  char separator_ = ',';
  std::vector<std::string> header_;
  std::array<std::optional<size_t>, static_cast<size_t>(Column::kCount)> field_indices_;
  std::array<bool, static_cast<size_t>(Column::kCount)> is_blank_{};  // in the first row
  size_t max_last_field_length_ = 0;
  bool all_rounded_ = true;
};

}  // namespace

Trace ReadRocprofCsv(Input& input) { return RocprofReader(input).Read(); }

}  // namespace quotarig::import
