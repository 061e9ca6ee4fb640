// The part of the HIP ABI that this project uses. It can be included beside AMD's headers, since it
// declares no function: hip::fn::NAME is the type of the exported function NAME.
#pragma once

#include "abi/hip_device.h"
#include "abi/hip_graph.h"
#include "abi/hip_launch.h"

namespace quotarig::hip {

// X(name, result, parameters...), for the functions that ROCm 5.2's headers declare.
// clang-format off
#define QUOTARIG_HIP_FUNCTIONS(X) \
  X(hipInit, Status, unsigned) \
  X(hipDriverGetVersion, Status, int*) \
  X(hipRuntimeGetVersion, Status, int*) \
  X(hipGetDeviceCount, Status, int*) \
  X(hipGetDevice, Status, int*) \
  X(hipSetDevice, Status, int) \
  X(hipDeviceGet, Status, int*, int) \
  X(hipChooseDevice, Status, int*, const DevicePropertiesR0000*) \
  X(hipGetDeviceFlags, Status, unsigned*) \
  X(hipSetDeviceFlags, Status, unsigned) \
  X(hipDeviceGetLimit, Status, size_t*, Limit) \
  X(hipDeviceGetCacheConfig, Status, int*) \
  X(hipDeviceSetCacheConfig, Status, int) \
  X(hipDeviceGetSharedMemConfig, Status, int*) \
  X(hipDeviceSetSharedMemConfig, Status, int) \
  X(hipCtxGetSharedMemConfig, Status, int*) \
  X(hipDeviceSynchronize, Status, void) \
  X(hipDeviceReset, Status, void) \
  X(hipCtxCreate, Status, Context*, unsigned, int) \
  X(hipCtxDestroy, Status, Context) \
  X(hipCtxPushCurrent, Status, Context) \
  X(hipCtxPopCurrent, Status, Context*) \
  X(hipCtxSetCurrent, Status, Context) \
  X(hipCtxGetCurrent, Status, Context*) \
  X(hipCtxGetDevice, Status, int*) \
  X(hipDevicePrimaryCtxRetain, Status, Context*, int) \
  X(hipDevicePrimaryCtxRelease, Status, int) \
  X(hipDevicePrimaryCtxReset, Status, int) \
  X(hipDevicePrimaryCtxSetFlags, Status, int, unsigned) \
  X(hipDevicePrimaryCtxGetState, Status, int, unsigned*, int*) \
  X(hipGetDeviceProperties, Status, DevicePropertiesR0000*, int) \
  X(hipDeviceGetAttribute, Status, int*, DeviceAttribute, int) \
  X(hipDeviceGetName, Status, char*, int, int) \
  X(hipDeviceGetUuid, Status, Uuid*, int) \
  X(hipDeviceGetPCIBusId, Status, char*, int, int) \
  X(hipDeviceGetByPCIBusId, Status, int*, const char*) \
  X(hipDeviceComputeCapability, Status, int*, int*, int) \
  X(hipDeviceTotalMem, Status, size_t*, int) \
  X(hipDeviceCanAccessPeer, Status, int*, int, int) \
  X(hipDeviceEnablePeerAccess, Status, int, unsigned) \
  X(hipDeviceDisablePeerAccess, Status, int) \
  X(hipCtxEnablePeerAccess, Status, Context, unsigned) \
  X(hipCtxDisablePeerAccess, Status, Context) \
  X(hipDeviceGetP2PAttribute, Status, int*, PeerAttribute, int, int) \
  X(hipExtGetLinkTypeAndHopCount, Status, int, int, uint32_t*, uint32_t*) \
  X(hipGetLastError, Status, void) \
  X(hipPeekAtLastError, Status, void) \
  X(hipGetErrorName, const char*, Status) \
  X(hipGetErrorString, const char*, Status) \
  X(hipMalloc, Status, void**, size_t) \
  X(hipExtMallocWithFlags, Status, void**, size_t, unsigned) \
  X(hipMallocPitch, Status, void**, size_t*, size_t, size_t) \
  X(hipMemAllocPitch, Status, void**, size_t*, size_t, size_t, unsigned) \
  X(hipMalloc3D, Status, PitchedPointer*, Extent) \
  X(hipMallocManaged, Status, void**, size_t, unsigned) \
  X(hipHostMalloc, Status, void**, size_t, unsigned) \
  X(hipHostAlloc, Status, void**, size_t, unsigned) \
  X(hipMallocHost, Status, void**, size_t) \
  X(hipMemAllocHost, Status, void**, size_t) \
  X(hipFree, Status, void*) \
  X(hipHostFree, Status, void*) \
  X(hipFreeHost, Status, void*) \
  X(hipHostRegister, Status, void*, size_t, unsigned) \
  X(hipHostUnregister, Status, void*) \
  X(hipMemGetInfo, Status, size_t*, size_t*) \
  X(hipHostGetDevicePointer, Status, void**, void*, unsigned) \
  X(hipHostGetFlags, Status, unsigned*, void*) \
  X(hipMemGetAddressRange, Status, void**, size_t*, void*) \
  X(hipMemPtrGetInfo, Status, void*, size_t*) \
  X(hipPointerGetAttributes, Status, PointerAttributes*, const void*) \
  X(hipPointerGetAttribute, Status, void*, PointerAttribute, void*) \
  X(hipDrvPointerGetAttributes, Status, unsigned, PointerAttribute*, void**, void*) \
  X(hipMemAdvise, Status, const void*, size_t, MemoryAdvice, int) \
  X(hipMemPrefetchAsync, Status, const void*, size_t, int, Stream) \
  X(hipMemRangeGetAttribute, Status, void*, size_t, RangeAttribute, const void*, size_t) \
  X(hipMemRangeGetAttributes, Status, void**, size_t*, RangeAttribute*, size_t, const void*, \
    size_t) \
  X(hipStreamAttachMemAsync, Status, Stream, void*, size_t, unsigned) \
  X(hipMallocArray, Status, Array**, const ChannelFormat*, size_t, size_t, unsigned) \
  X(hipMalloc3DArray, Status, Array**, const ChannelFormat*, Extent, unsigned) \
  X(hipArrayCreate, Status, Array**, const ArrayDescriptor*) \
  X(hipArray3DCreate, Status, Array**, const Array3DDescriptor*) \
  X(hipFreeArray, Status, Array*) \
  X(hipArrayDestroy, Status, Array*) \
  X(hipGetChannelDesc, Status, ChannelFormat*, const Array*) \
  X(hipFreeAsync, Status, void*, Stream) \
  X(hipDeviceGetDefaultMemPool, Status, MemPool*, int) \
  X(hipDeviceGetMemPool, Status, MemPool*, int) \
  X(hipDeviceSetMemPool, Status, int, MemPool) \
  X(hipMemPoolCreate, Status, MemPool*, const MemPoolProps*) \
  X(hipMemPoolDestroy, Status, MemPool) \
  X(hipMemPoolTrimTo, Status, MemPool, size_t) \
  X(hipMemPoolGetAttribute, Status, MemPool, PoolAttribute, void*) \
  X(hipMemPoolSetAttribute, Status, MemPool, PoolAttribute, void*) \
  X(hipMemPoolSetAccess, Status, MemPool, const MemAccessDesc*, size_t) \
  X(hipMemPoolGetAccess, Status, int*, MemPool, MemLocation*) \
  X(hipMemPoolExportToShareableHandle, Status, void*, MemPool, int, unsigned) \
  X(hipMemPoolImportFromShareableHandle, Status, MemPool*, void*, int, unsigned) \
  X(hipMemPoolExportPointer, Status, IpcMemHandle*, void*) \
  X(hipMemPoolImportPointer, Status, void**, MemPool, IpcMemHandle*) \
  X(hipMemAddressReserve, Status, void**, size_t, size_t, void*, unsigned long long) \
  X(hipMemAddressFree, Status, void*, size_t) \
  X(hipMemRelease, Status, MemHandle) \
  X(hipMemRetainAllocationHandle, Status, MemHandle*, void*) \
  X(hipMemMap, Status, void*, size_t, size_t, MemHandle, unsigned long long) \
  X(hipMemUnmap, Status, void*, size_t) \
  X(hipMemSetAccess, Status, void*, size_t, const MemAccessDesc*, size_t) \
  X(hipMemGetAccess, Status, unsigned long long*, const MemLocation*, void*) \
  X(hipMemExportToShareableHandle, Status, void*, MemHandle, int, unsigned long long) \
  X(hipMemImportFromShareableHandle, Status, MemHandle*, void*, int) \
  X(hipIpcGetMemHandle, Status, IpcMemHandle*, void*) \
  X(hipIpcOpenMemHandle, Status, void**, IpcMemHandle, unsigned) \
  X(hipIpcCloseMemHandle, Status, void*) \
  X(hipMemcpy, Status, void*, const void*, size_t, CopyKind) \
  X(hipMemcpyAsync, Status, void*, const void*, size_t, CopyKind, Stream) \
  X(hipMemcpyWithStream, Status, void*, const void*, size_t, CopyKind, Stream) \
  X(hipMemcpyHtoD, Status, void*, void*, size_t) \
  X(hipMemcpyHtoDAsync, Status, void*, void*, size_t, Stream) \
  X(hipMemcpyDtoH, Status, void*, void*, size_t) \
  X(hipMemcpyDtoHAsync, Status, void*, void*, size_t, Stream) \
  X(hipMemcpyDtoD, Status, void*, void*, size_t) \
  X(hipMemcpyDtoDAsync, Status, void*, void*, size_t, Stream) \
  X(hipMemcpyPeer, Status, void*, int, const void*, int, size_t) \
  X(hipMemcpyPeerAsync, Status, void*, int, const void*, int, size_t, Stream) \
  X(hipMemset, Status, void*, int, size_t) \
  X(hipMemsetAsync, Status, void*, int, size_t, Stream) \
  X(hipMemsetD8, Status, void*, unsigned char, size_t) \
  X(hipMemsetD8Async, Status, void*, unsigned char, size_t, Stream) \
  X(hipMemsetD16, Status, void*, unsigned short, size_t) \
  X(hipMemsetD16Async, Status, void*, unsigned short, size_t, Stream) \
  X(hipMemsetD32, Status, void*, int, size_t) \
  X(hipMemsetD32Async, Status, void*, int, size_t, Stream) \
  X(hipMemset2D, Status, void*, size_t, int, size_t, size_t) \
  X(hipMemset2DAsync, Status, void*, size_t, int, size_t, size_t, Stream) \
  X(hipMemset3D, Status, PitchedPointer, int, Extent) \
  X(hipMemset3DAsync, Status, PitchedPointer, int, Extent, Stream) \
  X(hipMemcpy2D, Status, void*, size_t, const void*, size_t, size_t, size_t, CopyKind) \
  X(hipMemcpy2DAsync, Status, void*, size_t, const void*, size_t, size_t, size_t, CopyKind, \
    Stream) \
  X(hipMemcpy2DToArray, Status, Array*, size_t, size_t, const void*, size_t, size_t, size_t, \
    CopyKind) \
  X(hipMemcpy2DToArrayAsync, Status, Array*, size_t, size_t, const void*, size_t, size_t, size_t, \
    CopyKind, Stream) \
  X(hipMemcpy2DFromArray, Status, void*, size_t, const Array*, size_t, size_t, size_t, size_t, \
    CopyKind) \
  X(hipMemcpy2DFromArrayAsync, Status, void*, size_t, const Array*, size_t, size_t, size_t, \
    size_t, CopyKind, Stream) \
  X(hipMemcpyParam2D, Status, const DriverCopy2D*) \
  X(hipMemcpyParam2DAsync, Status, const DriverCopy2D*, Stream) \
  X(hipDrvMemcpy2DUnaligned, Status, const DriverCopy2D*) \
  X(hipMemcpy3D, Status, const Copy3D*) \
  X(hipMemcpy3DAsync, Status, const Copy3D*, Stream) \
  X(hipMemcpyToArray, Status, Array*, size_t, size_t, const void*, size_t, CopyKind) \
  X(hipMemcpyFromArray, Status, void*, const Array*, size_t, size_t, size_t, CopyKind) \
  X(hipMemcpyHtoA, Status, Array*, size_t, const void*, size_t) \
  X(hipMemcpyAtoH, Status, void*, Array*, size_t, size_t) \
  X(hipStreamCreate, Status, Stream*) \
  X(hipStreamCreateWithFlags, Status, Stream*, unsigned) \
  X(hipStreamCreateWithPriority, Status, Stream*, unsigned, int) \
  X(hipExtStreamCreateWithCUMask, Status, Stream*, uint32_t, const uint32_t*) \
  X(hipExtStreamGetCUMask, Status, Stream, uint32_t, uint32_t*) \
  X(hipDeviceGetStreamPriorityRange, Status, int*, int*) \
  X(hipStreamGetFlags, Status, Stream, unsigned*) \
  X(hipStreamGetPriority, Status, Stream, int*) \
  X(hipGetStreamDeviceId, int, Stream) \
  X(hipStreamDestroy, Status, Stream) \
  X(hipStreamQuery, Status, Stream) \
  X(hipStreamSynchronize, Status, Stream) \
  X(hipLaunchHostFunc, Status, Stream, HostFunction, void*) \
  X(hipStreamAddCallback, Status, Stream, StreamCallback, void*, unsigned) \
  X(hipStreamWaitValue32, Status, Stream, void*, uint32_t, ValueWait, uint32_t) \
  X(hipStreamWaitValue64, Status, Stream, void*, uint64_t, ValueWait, uint64_t) \
  X(hipStreamWriteValue32, Status, Stream, void*, uint32_t, unsigned) \
  X(hipStreamWriteValue64, Status, Stream, void*, uint64_t, unsigned) \
  X(hipEventCreate, Status, Event*) \
  X(hipEventCreateWithFlags, Status, Event*, unsigned) \
  X(hipEventDestroy, Status, Event) \
  X(hipEventRecord, Status, Event, Stream) \
  X(hipEventQuery, Status, Event) \
  X(hipEventSynchronize, Status, Event) \
  X(hipEventElapsedTime, Status, float*, Event, Event) \
  X(hipStreamWaitEvent, Status, Stream, Event, unsigned) \
  X(hipModuleLoad, Status, Module*, const char*) \
  X(hipModuleLoadData, Status, Module*, const void*) \
  X(hipModuleLoadDataEx, Status, Module*, const void*, unsigned, int*, void**) \
  X(hipModuleUnload, Status, Module) \
  X(hipModuleGetFunction, Status, Function*, Module, const char*) \
  X(hipModuleGetGlobal, Status, void**, size_t*, Module, const char*) \
  X(hipFuncGetAttributes, Status, FunctionAttributes*, const void*) \
  X(hipFuncGetAttribute, Status, int*, FunctionAttribute, Function) \
  X(hipFuncSetAttribute, Status, const void*, FunctionAttribute, int) \
  X(hipFuncSetCacheConfig, Status, const void*, int) \
  X(hipFuncSetSharedMemConfig, Status, const void*, int) \
  X(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, Status, int*, Function, int, size_t) \
  X(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, Status, int*, Function, int, \
    size_t, unsigned) \
  X(hipModuleOccupancyMaxPotentialBlockSize, Status, int*, int*, Function, size_t, int) \
  X(hipModuleOccupancyMaxPotentialBlockSizeWithFlags, Status, int*, int*, Function, size_t, int, \
    unsigned) \
  X(hipKernelNameRef, const char*, Function) \
  X(hipKernelNameRefByPtr, const char*, const void*, Stream) \
  X(hipLaunchKernel, Status, const void*, Dim3, Dim3, void**, size_t, Stream) \
  X(hipExtLaunchKernel, Status, const void*, Dim3, Dim3, void**, size_t, Stream, Event, Event, \
    int) \
  X(hipModuleLaunchKernel, Status, Function, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, Stream, void**, void**) \
  X(__hipPushCallConfiguration, Status, Dim3, Dim3, size_t, Stream) \
  X(__hipPopCallConfiguration, Status, Dim3*, Dim3*, size_t*, Stream*) \
  X(hipThreadExchangeStreamCaptureMode, Status, CaptureMode*) \
  X(hipStreamBeginCapture, Status, Stream, CaptureMode) \
  X(hipStreamEndCapture, Status, Stream, Graph*) \
  X(hipStreamIsCapturing, Status, Stream, CaptureStatus*) \
  X(hipStreamGetCaptureInfo, Status, Stream, CaptureStatus*, unsigned long long*) \
  X(hipStreamGetCaptureInfo_v2, Status, Stream, CaptureStatus*, unsigned long long*, Graph*, \
    const GraphNode**, size_t*) \
  X(hipStreamUpdateCaptureDependencies, Status, Stream, GraphNode*, size_t, unsigned) \
  X(hipGraphCreate, Status, Graph*, unsigned) \
  X(hipGraphDestroy, Status, Graph) \
  X(hipGraphClone, Status, Graph*, Graph) \
  X(hipGraphNodeFindInClone, Status, GraphNode*, GraphNode, Graph) \
  X(hipGraphDestroyNode, Status, GraphNode) \
  X(hipGraphAddDependencies, Status, Graph, const GraphNode*, const GraphNode*, size_t) \
  X(hipGraphRemoveDependencies, Status, Graph, const GraphNode*, const GraphNode*, size_t) \
  X(hipGraphGetNodes, Status, Graph, GraphNode*, size_t*) \
  X(hipGraphGetRootNodes, Status, Graph, GraphNode*, size_t*) \
  X(hipGraphGetEdges, Status, Graph, GraphNode*, GraphNode*, size_t*) \
  X(hipGraphNodeGetDependencies, Status, GraphNode, GraphNode*, size_t*) \
  X(hipGraphNodeGetDependentNodes, Status, GraphNode, GraphNode*, size_t*) \
  X(hipGraphNodeGetType, Status, GraphNode, int*) \
  X(hipGraphAddEmptyNode, Status, GraphNode*, Graph, const GraphNode*, size_t) \
  X(hipGraphAddKernelNode, Status, GraphNode*, Graph, const GraphNode*, size_t, \
    const KernelNodeParams*) \
  X(hipGraphKernelNodeSetParams, Status, GraphNode, const KernelNodeParams*) \
  X(hipGraphExecKernelNodeSetParams, Status, GraphExec, GraphNode, const KernelNodeParams*) \
  X(hipGraphKernelNodeGetParams, Status, GraphNode, KernelNodeParams*) \
  X(hipGraphAddMemcpyNode, Status, GraphNode*, Graph, const GraphNode*, size_t, const Copy3D*) \
  X(hipGraphMemcpyNodeSetParams, Status, GraphNode, const Copy3D*) \
  X(hipGraphExecMemcpyNodeSetParams, Status, GraphExec, GraphNode, const Copy3D*) \
  X(hipGraphMemcpyNodeGetParams, Status, GraphNode, Copy3D*) \
  X(hipGraphAddMemcpyNode1D, Status, GraphNode*, Graph, const GraphNode*, size_t, void*, \
    const void*, size_t, CopyKind) \
  X(hipGraphMemcpyNodeSetParams1D, Status, GraphNode, void*, const void*, size_t, CopyKind) \
  X(hipGraphExecMemcpyNodeSetParams1D, Status, GraphExec, GraphNode, void*, const void*, size_t, \
    CopyKind) \
  X(hipGraphAddMemcpyNodeToSymbol, Status, GraphNode*, Graph, const GraphNode*, size_t, \
    const void*, const void*, size_t, size_t, CopyKind) \
  X(hipGraphMemcpyNodeSetParamsToSymbol, Status, GraphNode, const void*, const void*, size_t, \
    size_t, CopyKind) \
  X(hipGraphExecMemcpyNodeSetParamsToSymbol, Status, GraphExec, GraphNode, const void*, \
    const void*, size_t, size_t, CopyKind) \
  X(hipGraphAddMemcpyNodeFromSymbol, Status, GraphNode*, Graph, const GraphNode*, size_t, void*, \
    const void*, size_t, size_t, CopyKind) \
  X(hipGraphMemcpyNodeSetParamsFromSymbol, Status, GraphNode, void*, const void*, size_t, size_t, \
    CopyKind) \
  X(hipGraphExecMemcpyNodeSetParamsFromSymbol, Status, GraphExec, GraphNode, void*, const void*, \
    size_t, size_t, CopyKind) \
  X(hipGraphAddMemsetNode, Status, GraphNode*, Graph, const GraphNode*, size_t, \
    const MemsetParams*) \
  X(hipGraphMemsetNodeSetParams, Status, GraphNode, const MemsetParams*) \
  X(hipGraphExecMemsetNodeSetParams, Status, GraphExec, GraphNode, const MemsetParams*) \
  X(hipGraphMemsetNodeGetParams, Status, GraphNode, MemsetParams*) \
  X(hipGraphAddHostNode, Status, GraphNode*, Graph, const GraphNode*, size_t, \
    const HostNodeParams*) \
  X(hipGraphHostNodeSetParams, Status, GraphNode, const HostNodeParams*) \
  X(hipGraphExecHostNodeSetParams, Status, GraphExec, GraphNode, const HostNodeParams*) \
  X(hipGraphHostNodeGetParams, Status, GraphNode, HostNodeParams*) \
  X(hipGraphAddChildGraphNode, Status, GraphNode*, Graph, const GraphNode*, size_t, Graph) \
  X(hipGraphExecChildGraphNodeSetParams, Status, GraphExec, GraphNode, Graph) \
  X(hipGraphChildGraphNodeGetGraph, Status, GraphNode, Graph*) \
  X(hipGraphAddEventRecordNode, Status, GraphNode*, Graph, const GraphNode*, size_t, Event) \
  X(hipGraphEventRecordNodeSetEvent, Status, GraphNode, Event) \
  X(hipGraphExecEventRecordNodeSetEvent, Status, GraphExec, GraphNode, Event) \
  X(hipGraphEventRecordNodeGetEvent, Status, GraphNode, Event*) \
  X(hipGraphAddEventWaitNode, Status, GraphNode*, Graph, const GraphNode*, size_t, Event) \
  X(hipGraphEventWaitNodeSetEvent, Status, GraphNode, Event) \
  X(hipGraphExecEventWaitNodeSetEvent, Status, GraphExec, GraphNode, Event) \
  X(hipGraphEventWaitNodeGetEvent, Status, GraphNode, Event*) \
  X(hipGraphInstantiate, Status, GraphExec*, Graph, GraphNode*, char*, size_t) \
  X(hipGraphInstantiateWithFlags, Status, GraphExec*, Graph, unsigned long long) \
  X(hipGraphExecDestroy, Status, GraphExec) \
  X(hipGraphLaunch, Status, GraphExec, Stream) \
  X(hipGraphExecUpdate, Status, GraphExec, Graph, GraphNode*, UpdateResult*)

// The same for functions that were added after ROCm 5.2, that its headers overload or declare with older types, or that only compiler-generated code calls.
#define QUOTARIG_HIP_UNCHECKED_FUNCTIONS(X) \
  X(hipChooseDeviceR0000, Status, int*, const DevicePropertiesR0000*) \
  X(hipChooseDeviceR0600, Status, int*, const DevicePropertiesR0600*) \
  X(hipDeviceSetLimit, Status, Limit, size_t) \
  X(hipGetDevicePropertiesR0000, Status, DevicePropertiesR0000*, int) \
  X(hipGetDevicePropertiesR0600, Status, DevicePropertiesR0600*, int) \
  X(hipExtGetLastError, Status, void) \
  X(hipDrvGetErrorName, Status, Status, const char**) \
  X(hipDrvGetErrorString, Status, Status, const char**) \
  X(hipGetProcAddress, Status, const char*, void**, int, uint64_t, int*) \
  X(hipGetProcAddress_spt, Status, const char*, void**, int, uint64_t, int*) \
  X(hipGetDriverEntryPoint, Status, const char*, void**, unsigned long long, int*) \
  X(hipGetDriverEntryPoint_spt, Status, const char*, void**, unsigned long long, int*) \
  X(hipPointerSetAttribute, Status, const void*, PointerAttribute, void*) \
  X(hipMemAdvise_v2, Status, const void*, size_t, MemoryAdvice, MemLocation) \
  X(hipMemPrefetchAsync_v2, Status, const void*, size_t, MemLocation, unsigned, Stream) \
  X(hipCreateChannelDesc, ChannelFormat, int, int, int, int, int) \
  X(hipArrayGetInfo, Status, ChannelFormat*, Extent*, unsigned*, Array*) \
  X(hipArrayGetDescriptor, Status, ArrayDescriptor*, Array*) \
  X(hipArray3DGetDescriptor, Status, Array3DDescriptor*, Array*) \
  X(hipMallocMipmappedArray, Status, void**, const ChannelFormat*, Extent, unsigned, unsigned) \
  X(hipMipmappedArrayCreate, Status, void**, Array3DDescriptor*, unsigned) \
  X(hipFreeMipmappedArray, Status, void*) \
  X(hipMipmappedArrayDestroy, Status, void*) \
  X(hipMallocAsync, Status, void**, size_t, Stream) \
  X(hipMallocFromPoolAsync, Status, void**, size_t, MemPool, Stream) \
  X(hipMemGetAllocationGranularity, Status, size_t*, const MemAllocationProp*, int) \
  X(hipMemCreate, Status, MemHandle*, size_t, const MemAllocationProp*, unsigned long long) \
  X(hipMemGetAllocationPropertiesFromHandle, Status, MemAllocationProp*, MemHandle) \
  X(hipMemcpyBatchAsync, Status, void**, void**, size_t*, size_t, void*, size_t*, size_t, size_t*, \
    Stream) \
  X(hipMemcpyToSymbol, Status, const void*, const void*, size_t, size_t, CopyKind) \
  X(hipMemcpyToSymbolAsync, Status, const void*, const void*, size_t, size_t, CopyKind, Stream) \
  X(hipMemcpyFromSymbol, Status, void*, const void*, size_t, size_t, CopyKind) \
  X(hipMemcpyFromSymbolAsync, Status, void*, const void*, size_t, size_t, CopyKind, Stream) \
  X(hipMemsetD2D8, Status, void*, size_t, unsigned char, size_t, size_t) \
  X(hipMemsetD2D8Async, Status, void*, size_t, unsigned char, size_t, size_t, Stream) \
  X(hipMemsetD2D16, Status, void*, size_t, unsigned short, size_t, size_t) \
  X(hipMemsetD2D16Async, Status, void*, size_t, unsigned short, size_t, size_t, Stream) \
  X(hipMemsetD2D32, Status, void*, size_t, unsigned, size_t, size_t) \
  X(hipMemsetD2D32Async, Status, void*, size_t, unsigned, size_t, size_t, Stream) \
  X(hipMemcpy2DArrayToArray, Status, Array*, size_t, size_t, const Array*, size_t, size_t, size_t, \
    size_t, CopyKind) \
  X(hipDrvMemcpy3D, Status, const DriverCopy3D*) \
  X(hipDrvMemcpy3DAsync, Status, const DriverCopy3D*, Stream) \
  X(hipMemcpyHtoAAsync, Status, Array*, size_t, const void*, size_t, Stream) \
  X(hipMemcpyAtoHAsync, Status, void*, Array*, size_t, size_t, Stream) \
  X(hipMemcpyDtoA, Status, Array*, size_t, void*, size_t) \
  X(hipMemcpyAtoD, Status, void*, Array*, size_t, size_t) \
  X(hipMemcpyAtoA, Status, Array*, size_t, Array*, size_t, size_t) \
  X(hipStreamGetId, Status, Stream, unsigned long long*) \
  X(hipStreamGetDevice, Status, Stream, int*) \
  X(hipEventRecordWithFlags, Status, Event, Stream, unsigned) \
  X(hipModuleLoadFatBinary, Status, Module*, const void*) \
  X(hipModuleGetFunctionCount, Status, unsigned*, Module) \
  X(hipLibraryLoadData, Status, Module*, const void*, int*, void**, unsigned, int*, void**, \
    unsigned) \
  X(hipLibraryLoadFromFile, Status, Module*, const char*, int*, void**, unsigned, int*, void**, \
    unsigned) \
  X(hipLibraryUnload, Status, Module) \
  X(hipLibraryGetKernel, Status, Function*, Module, const char*) \
  X(hipLibraryGetKernelCount, Status, unsigned*, Module) \
  X(hipLibraryGetGlobal, Status, void**, size_t*, Module, const char*) \
  X(__hipRegisterFatBinary, void*, const FatBinaryWrapper*) \
  X(__hipRegisterFunction, void, void*, const void*, char*, const char*, unsigned, void*, void*, \
    Dim3*, Dim3*, int*) \
  X(__hipRegisterVar, void, void*, void*, char*, char*, int, size_t, int, int) \
  X(__hipRegisterManagedVar, void, void*, void**, void*, const char*, size_t, unsigned) \
  X(__hipUnregisterFatBinary, void, void*) \
  X(hipGetFuncBySymbol, Status, Function*, const void*) \
  X(hipGetSymbolAddress, Status, void**, const void*) \
  X(hipGetSymbolSize, Status, size_t*, const void*) \
  X(hipOccupancyMaxActiveBlocksPerMultiprocessor, Status, int*, const void*, int, size_t) \
  X(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, Status, int*, const void*, int, size_t, \
    unsigned) \
  X(hipOccupancyMaxPotentialBlockSize, Status, int*, int*, const void*, size_t, int) \
  X(hipKernelGetFunction, Status, Function*, Function) \
  X(hipKernelGetName, Status, const char**, Function) \
  X(hipLaunchCooperativeKernel, Status, const void*, Dim3, Dim3, void**, unsigned, Stream) \
  X(hipLaunchKernelExC, Status, const LaunchConfig*, const void*, void**) \
  X(hipModuleLaunchCooperativeKernel, Status, Function, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, unsigned, Stream, void**) \
  X(hipDrvLaunchKernelEx, Status, const DriverLaunchConfig*, Function, void**, void**) \
  X(hipExtModuleLaunchKernel, Status, Function, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, \
    uint32_t, size_t, Stream, void**, void**, Event, Event, uint32_t) \
  X(hipHccModuleLaunchKernel, Status, Function, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, \
    uint32_t, size_t, Stream, void**, void**, Event, Event) \
  X(hipExtLaunchMultiKernelMultiDevice, Status, LaunchParameters*, int, unsigned) \
  X(hipLaunchCooperativeKernelMultiDevice, Status, LaunchParameters*, int, unsigned) \
  X(hipModuleLaunchCooperativeKernelMultiDevice, Status, FunctionLaunchParameters*, unsigned, \
    unsigned) \
  X(hipStreamBeginCaptureToGraph, Status, Stream, Graph, const GraphNode*, const void*, size_t, \
    CaptureMode) \
  X(hipGraphAddNode, Status, GraphNode*, Graph, const GraphNode*, size_t, NodeParams*) \
  X(hipGraphNodeSetParams, Status, GraphNode, NodeParams*) \
  X(hipGraphExecNodeSetParams, Status, GraphExec, GraphNode, NodeParams*) \
  X(hipGraphKernelNodeSetAttribute, Status, GraphNode, LaunchAttributeId, const int*) \
  X(hipGraphKernelNodeGetAttribute, Status, GraphNode, LaunchAttributeId, int*) \
  X(hipDrvGraphAddMemcpyNode, Status, GraphNode*, Graph, const GraphNode*, size_t, \
    const DriverCopy3D*, Context) \
  X(hipDrvGraphExecMemcpyNodeSetParams, Status, GraphExec, GraphNode, const DriverCopy3D*, \
    Context) \
  X(hipDrvGraphAddMemsetNode, Status, GraphNode*, Graph, const GraphNode*, size_t, \
    const MemsetParams7*, Context) \
  X(hipDrvGraphExecMemsetNodeSetParams, Status, GraphExec, GraphNode, const MemsetParams7*, \
    Context) \
  X(hipGraphAddMemAllocNode, Status, GraphNode*, Graph, const GraphNode*, size_t, \
    MemAllocNodeParams*) \
  X(hipGraphMemAllocNodeGetParams, Status, GraphNode, MemAllocNodeParams*) \
  X(hipGraphAddMemFreeNode, Status, GraphNode*, Graph, const GraphNode*, size_t, void*) \
  X(hipDrvGraphAddMemFreeNode, Status, GraphNode*, Graph, const GraphNode*, size_t, void*) \
  X(hipGraphMemFreeNodeGetParams, Status, GraphNode, void*) \
  X(hipGraphInstantiateWithParams, Status, GraphExec*, Graph, InstantiateParams*) \
  X(hipGraphExecGetFlags, Status, GraphExec, unsigned long long*) \
  X(hipGraphUpload, Status, GraphExec, Stream) \
  X(hipGraphNodeSetEnabled, Status, GraphExec, GraphNode, unsigned) \
  X(hipGraphNodeGetEnabled, Status, GraphExec, GraphNode, unsigned*) \
  X(hipDeviceGetGraphMemAttribute, Status, int, GraphMemAttribute, void*) \
  X(hipDeviceSetGraphMemAttribute, Status, int, GraphMemAttribute, void*) \
  X(hipDeviceGraphMemTrim, Status, int) \
  X(hipUserObjectCreate, Status, UserObject*, void*, HostFunction, unsigned, unsigned) \
  X(hipUserObjectRetain, Status, UserObject, unsigned) \
  X(hipUserObjectRelease, Status, UserObject, unsigned) \
  X(hipGraphRetainUserObject, Status, Graph, UserObject, unsigned, unsigned) \
  X(hipGraphReleaseUserObject, Status, Graph, UserObject, unsigned)
// clang-format on

namespace fn {
#define QUOTARIG_TYPE(name, result, ...) using name = result(__VA_ARGS__);
QUOTARIG_HIP_FUNCTIONS(QUOTARIG_TYPE)
QUOTARIG_HIP_UNCHECKED_FUNCTIONS(QUOTARIG_TYPE)
#undef QUOTARIG_TYPE
}  // namespace fn

}  // namespace quotarig::hip
