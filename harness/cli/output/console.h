#pragma once

#include <string>

namespace quotarig::cli {

// Writes to standard output. On a terminal, also maintains a status line below the printed lines.
class Console {
 public:
  Console();
  ~Console() { SetStatusLine(""); }

  bool use_color() const { return use_color_; }

  void Print(const std::string& lines);
  void SetStatusLine(const std::string& status);

  // Throws std::system_error if any Print in this process has failed.
  static void CheckWrites();

 private:
  const bool is_terminal_;
  const bool use_color_;
  std::string status_line_;
};

}  // namespace quotarig::cli
