// Copies and fills that run on the copy engines instead of a program's queue.
#pragma once

#include "fakes/hsa/memory/transfers.h"

namespace quotarig::fake_hsa {

// Executes `transfer` and blocks until it completes. Returns kInvalidArgument if it is out of
// bounds, or kError if the GPU has a fault.
Status TransferAndWait(const TransferDescriptor& transfer);

}  // namespace quotarig::fake_hsa
