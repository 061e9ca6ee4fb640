#pragma once

namespace quotarig::ledger {

// Why the ledger cannot be used. Converts to false if there is no error.
struct [[nodiscard]] LedgerError {
  const char* message = nullptr;  // a static string, printed after the ledger's path
  int error_number = 0;           // an errno, or 0

  explicit operator bool() const { return message != nullptr; }
};

}  // namespace quotarig::ledger
