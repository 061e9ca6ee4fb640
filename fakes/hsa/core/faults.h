// Delivers injected GPU faults to the program's system event handlers.
#pragma once

namespace quotarig::fake_hsa {

// Call after reading anything that the device writes. If a GPU has a fault and no system event
// handler is registered, warns that ROCr would abort the process.
void CheckUnhandledFaults();

void ClearSystemEventHandlers();

}  // namespace quotarig::fake_hsa
