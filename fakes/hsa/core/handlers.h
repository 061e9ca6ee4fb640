// The thread that runs the program's asynchronous handlers. It starts on first use. A forked child
// inherits neither the thread nor the handlers.
#pragma once

#include <functional>

#include "fakes/hsa/core/runtime.h"

namespace quotarig::fake_hsa {

struct Handler {
  // Evaluated on the handler thread whenever `signal` may have changed or a GPU may have a new
  // fault.
  std::function<bool()> is_ready;
  // Called on that thread if `is_ready` returned true. Returns whether to keep the handler.
  std::function<bool()> run;
  channel::SignalId signal = channel::kNoSignal;
  // If true, `is_ready` is also evaluated periodically, for state that changes without
  // notification.
  bool needs_polling = false;
};

// Handlers that become ready together run in registration order. Returns kOutOfResources if the
// thread cannot start.
Status AddHandler(Handler handler);

void RemoveAllHandlers();

}  // namespace quotarig::fake_hsa
