// The trace parsers. Each consumes all of `input`.
#pragma once

#include "harness/tools/import/input.h"
#include "harness/tools/import/trace.h"

namespace quotarig::import {

Trace ReadTorchJson(Input& input);
Trace ReadRocprofCsv(Input& input);

}  // namespace quotarig::import
