// The _spt entry points, which programs built with per-thread default streams call. Each calls the
// unsuffixed function through a direct binding, so an interposer sees only the outer call.
#include <tuple>

#include "fakes/hip/stream/streams.h"

namespace quotarig::fake_hip {
namespace {

template <size_t index, typename... Parameters>
std::tuple_element_t<index, std::tuple<Parameters...>> GetParameterType(Status (*)(Parameters...));

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): these make lists of declarations
#define SPT_PARAMETER(name, i) decltype(GetParameterType<i>(name)) argument##i
#define SPT_ARGUMENT(name, i) argument##i
#define SPT_LIST1(item, name) item(name, 0)
#define SPT_LIST2(item, name) SPT_LIST1(item, name), item(name, 1)
#define SPT_LIST3(item, name) SPT_LIST2(item, name), item(name, 2)
#define SPT_LIST4(item, name) SPT_LIST3(item, name), item(name, 3)
#define SPT_LIST5(item, name) SPT_LIST4(item, name), item(name, 4)
#define SPT_LIST6(item, name) SPT_LIST5(item, name), item(name, 5)
#define SPT_LIST7(item, name) SPT_LIST6(item, name), item(name, 6)
#define SPT_LIST8(item, name) SPT_LIST7(item, name), item(name, 7)
#define SPT_LIST9(item, name) SPT_LIST8(item, name), item(name, 8)
#define PER_THREAD(name, count)                                                                    \
  extern "C" Status name##_spt(SPT_LIST##count(SPT_PARAMETER, name)) {                             \
    const PerThreadStreamScope scope;                                                              \
    return RunApi<Precondition::kNone>([&] { return name(SPT_LIST##count(SPT_ARGUMENT, name)); }); \
  }
// NOLINTEND(bugprone-macro-parentheses)

PER_THREAD(hipEventRecord, 2)
PER_THREAD(hipGraphLaunch, 2)
PER_THREAD(hipLaunchCooperativeKernel, 6)
PER_THREAD(hipLaunchHostFunc, 3)
PER_THREAD(hipLaunchKernel, 6)
PER_THREAD(hipMemcpy, 4)
PER_THREAD(hipMemcpy2D, 7)
PER_THREAD(hipMemcpy2DAsync, 8)
PER_THREAD(hipMemcpy2DFromArray, 8)
PER_THREAD(hipMemcpy2DFromArrayAsync, 9)
PER_THREAD(hipMemcpy2DToArray, 8)
PER_THREAD(hipMemcpy2DToArrayAsync, 9)
PER_THREAD(hipMemcpy3D, 1)
PER_THREAD(hipMemcpy3DAsync, 2)
PER_THREAD(hipMemcpyAsync, 5)
PER_THREAD(hipMemcpyFromArray, 6)
PER_THREAD(hipMemcpyFromSymbol, 5)
PER_THREAD(hipMemcpyFromSymbolAsync, 6)
PER_THREAD(hipMemcpyToSymbol, 5)
PER_THREAD(hipMemcpyToSymbolAsync, 6)
PER_THREAD(hipMemset, 3)
PER_THREAD(hipMemset2D, 5)
PER_THREAD(hipMemset2DAsync, 6)
PER_THREAD(hipMemset3D, 3)
PER_THREAD(hipMemset3DAsync, 4)
PER_THREAD(hipMemsetAsync, 4)
PER_THREAD(hipStreamAddCallback, 4)
PER_THREAD(hipStreamBeginCapture, 2)
PER_THREAD(hipStreamEndCapture, 2)
PER_THREAD(hipStreamGetCaptureInfo, 3)
PER_THREAD(hipStreamGetCaptureInfo_v2, 6)
PER_THREAD(hipStreamGetFlags, 2)
PER_THREAD(hipStreamGetPriority, 2)
PER_THREAD(hipStreamIsCapturing, 2)
PER_THREAD(hipStreamQuery, 1)
PER_THREAD(hipStreamSynchronize, 1)
PER_THREAD(hipStreamWaitEvent, 3)

}  // namespace quotarig::fake_hip
