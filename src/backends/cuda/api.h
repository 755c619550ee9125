/* The part of CUDA's driver API that falx uses, as lists that driver.h turns into declarations and
 * that a test compares with the toolkit's cuda.h. */
#pragma once

/* Each under the name that the driver exports. All return a CUresult. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuInit, unsigned)                                                                            \
    X(cuDriverGetVersion, int *)                                                                   \
    X(cuGetErrorName, CUresult, const char **)                                                     \
    X(cuGetErrorString, CUresult, const char **)                                                   \
    X(cuDeviceGetCount, int *)                                                                     \
    X(cuDeviceGet, CUdevice *, int)                                                                \
    X(cuDeviceGetName, char *, int, CUdevice)                                                      \
    X(cuDeviceGetAttribute, int *, unsigned, CUdevice)                                             \
    X(cuDeviceTotalMem_v2, size_t *, CUdevice)                                                     \
    X(cuDeviceCanAccessPeer, int *, CUdevice, CUdevice)                                            \
    X(cuDeviceGetP2PAttribute, int *, unsigned, CUdevice, CUdevice)                                \
    X(cuDevicePrimaryCtxGetState, CUdevice, unsigned *, int *)                                     \
    X(cuDevicePrimaryCtxRetain, CUcontext *, CUdevice)                                             \
    X(cuDevicePrimaryCtxRelease_v2, CUdevice)                                                      \
    X(cuCtxPushCurrent_v2, CUcontext)                                                              \
    X(cuCtxPopCurrent_v2, CUcontext *)                                                             \
    X(cuCtxGetDevice, CUdevice *)                                                                  \
    X(cuCtxDestroy_v2, CUcontext)                                                                  \
    X(cuCtxEnablePeerAccess, CUcontext, unsigned)                                                  \
    X(cuCtxDisablePeerAccess, CUcontext)                                                           \
    X(cuMemGetInfo_v2, size_t *, size_t *)                                                         \
    X(cuMemAlloc_v2, CUdeviceptr *, size_t)                                                        \
    X(cuMemAllocManaged, CUdeviceptr *, size_t, unsigned)                                          \
    X(cuMemHostAlloc, void **, size_t, unsigned)                                                   \
    X(cuMemFree_v2, CUdeviceptr)                                                                   \
    X(cuMemFreeHost, void *)                                                                       \
    X(cuMemHostRegister_v2, void *, size_t, unsigned)                                              \
    X(cuMemHostUnregister, void *)                                                                 \
    X(cuMemHostGetDevicePointer_v2, CUdeviceptr *, void *, unsigned)                               \
    X(cuMemGetAddressRange_v2, CUdeviceptr *, size_t *, CUdeviceptr)                               \
    X(cuIpcGetMemHandle, CUipcMemHandle *, CUdeviceptr)                                            \
    X(cuIpcOpenMemHandle_v2, CUdeviceptr *, CUipcMemHandle, unsigned)                              \
    X(cuIpcCloseMemHandle, CUdeviceptr)                                                            \
    X(cuPointerGetAttributes, unsigned, unsigned *, void **, CUdeviceptr)                          \
    X(cuMemcpyDtoH_v2, void *, CUdeviceptr, size_t)                                                \
    X(cuMemcpyAsync, CUdeviceptr, CUdeviceptr, size_t, CUstream)                                   \
    X(cuMemcpy3DAsync_v2, const CUDA_MEMCPY3D *, CUstream)                                         \
    X(cuMemsetD8Async, CUdeviceptr, unsigned char, size_t, CUstream)                               \
    X(cuMemsetD16Async, CUdeviceptr, unsigned short, size_t, CUstream)                             \
    X(cuMemsetD32Async, CUdeviceptr, unsigned, size_t, CUstream)                                   \
    X(cuMemPrefetchAsync_v2, CUdeviceptr, size_t, CUmemLocation, unsigned, CUstream)               \
    X(cuMemAdvise_v2, CUdeviceptr, size_t, unsigned, CUmemLocation)                                \
    X(cuStreamCreate, CUstream *, unsigned)                                                        \
    X(cuStreamDestroy_v2, CUstream)                                                                \
    X(cuStreamSynchronize, CUstream)                                                               \
    X(cuStreamWaitEvent, CUstream, CUevent, unsigned)                                              \
    X(cuStreamGetCtx, CUstream, CUcontext *)                                                       \
    X(cuStreamBeginCapture_v2, CUstream, unsigned)                                                 \
    X(cuStreamEndCapture, CUstream, CUgraph *)                                                     \
    X(cuStreamIsCapturing, CUstream, unsigned *)                                                   \
    X(cuThreadExchangeStreamCaptureMode, unsigned *)                                               \
    X(cuEventCreate, CUevent *, unsigned)                                                          \
    X(cuEventDestroy_v2, CUevent)                                                                  \
    X(cuEventRecord, CUevent, CUstream)                                                            \
    X(cuEventQuery, CUevent)                                                                       \
    X(cuEventSynchronize, CUevent)                                                                 \
    X(cuEventElapsedTime, float *, CUevent, CUevent)                                               \
    X(cuLinkCreate_v2, unsigned, unsigned *, void **, CUlinkState *)                               \
    X(cuLinkAddData_v2, CUlinkState, unsigned, void *, size_t, const char *, unsigned, unsigned *, \
      void **)                                                                                     \
    X(cuLinkComplete, CUlinkState, void **, size_t *)                                              \
    X(cuLinkDestroy, CUlinkState)                                                                  \
    X(cuModuleLoadDataEx, CUmodule *, const void *, unsigned, unsigned *, void **)                 \
    X(cuModuleUnload, CUmodule)                                                                    \
    X(cuModuleGetFunction, CUfunction *, CUmodule, const char *)                                   \
    X(cuModuleGetGlobal_v2, CUdeviceptr *, size_t *, CUmodule, const char *)                       \
    X(cuFuncGetAttribute, int *, unsigned, CUfunction)                                             \
    X(cuFuncSetAttribute, CUfunction, unsigned, int)                                               \
    X(cuOccupancyMaxActiveClusters, int *, CUfunction, const CUlaunchConfig *)                     \
    X(cuGraphCreate, CUgraph *, unsigned)                                                          \
    X(cuGraphClone, CUgraph *, CUgraph)                                                            \
    X(cuGraphDestroy, CUgraph)                                                                     \
    X(cuGraphGetNodes, CUgraph, CUgraphNode *, size_t *)                                           \
    X(cuGraphDebugDotPrint, CUgraph, const char *, unsigned)                                       \
    X(cuGraphAddEmptyNode, CUgraphNode *, CUgraph, const CUgraphNode *, size_t)                    \
    X(cuGraphAddKernelNode_v2, CUgraphNode *, CUgraph, const CUgraphNode *, size_t,                \
      const CUDA_KERNEL_NODE_PARAMS *)                                                             \
    X(cuGraphAddMemcpyNode, CUgraphNode *, CUgraph, const CUgraphNode *, size_t,                   \
      const CUDA_MEMCPY3D *, CUcontext)                                                            \
    X(cuGraphAddMemsetNode, CUgraphNode *, CUgraph, const CUgraphNode *, size_t,                   \
      const CUDA_MEMSET_NODE_PARAMS *, CUcontext)                                                  \
    X(cuGraphAddHostNode, CUgraphNode *, CUgraph, const CUgraphNode *, size_t,                     \
      const CUDA_HOST_NODE_PARAMS *)                                                               \
    X(cuGraphAddChildGraphNode, CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUgraph)      \
    X(cuGraphInstantiateWithFlags, CUgraphExec *, CUgraph, unsigned long long)                     \
    X(cuGraphExecKernelNodeSetParams_v2, CUgraphExec, CUgraphNode,                                 \
      const CUDA_KERNEL_NODE_PARAMS *)                                                             \
    X(cuGraphExecMemcpyNodeSetParams, CUgraphExec, CUgraphNode, const CUDA_MEMCPY3D *, CUcontext)  \
    X(cuGraphExecMemsetNodeSetParams, CUgraphExec, CUgraphNode, const CUDA_MEMSET_NODE_PARAMS *,   \
      CUcontext)                                                                                   \
    X(cuGraphExecHostNodeSetParams, CUgraphExec, CUgraphNode, const CUDA_HOST_NODE_PARAMS *)       \
    X(cuGraphExecDestroy, CUgraphExec)                                                             \
    X(cuGraphLaunch, CUgraphExec, CUstream)                                                        \
    X(cuLaunchHostFunc, CUstream, CUhostFn, void *)                                                \
    X(cuLaunchKernel, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,      \
      unsigned, CUstream, void **, void **)

/* Null in drivers before CUDA 12.4. */
#define CUDA_OPTIONAL_FUNCTIONS(X)                                                  \
    X(cuFuncLoad, CUfunction)                                                       \
    X(cuFuncGetName, const char **, CUfunction)                                     \
    X(cuFuncGetParamInfo, CUfunction, size_t, size_t *, size_t *)                   \
    X(cuModuleGetFunctionCount, unsigned *, CUmodule)                               \
    X(cuModuleEnumerateFunctions, CUfunction *, unsigned, CUmodule)                 \
    X(cuGraphAddDependencies_v2, CUgraph, const CUgraphNode *, const CUgraphNode *, \
      const CUgraphEdgeData *, size_t)

#define CUDA_CONSTANTS(X)                                        \
    X(CUDA_SUCCESS, 0)                                           \
    X(CUDA_ERROR_INVALID_VALUE, 1)                               \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                               \
    X(CUDA_ERROR_NO_DEVICE, 100)                                 \
    X(CUDA_ERROR_INVALID_IMAGE, 200)                             \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                         \
    X(CUDA_ERROR_INVALID_PTX, 218)                               \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                   \
    X(CUDA_ERROR_INVALID_SOURCE, 300)                            \
    X(CUDA_ERROR_NOT_FOUND, 500)                                 \
    X(CUDA_ERROR_NOT_READY, 600)                                 \
    X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)               \
    X(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, 705)                   \
    X(CUDA_ERROR_NOT_PERMITTED, 800)                             \
    X(CUDA_ERROR_NOT_SUPPORTED, 801)                             \
    X(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 903)                  \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)              \
    X(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                    \
    X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                     \
    X(CU_DEVICE_ATTRIBUTE_MAX_PITCH, 11)                         \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                        \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)              \
    X(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18)                        \
    X(CU_DEVICE_ATTRIBUTE_ECC_ENABLED, 32)                       \
    X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                     \
    X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)    \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)          \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)          \
    X(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED, 86)      \
    X(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 88)            \
    X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89)         \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
    X(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED, 125)              \
    X(CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, 3)        \
    X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                    \
    X(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                     \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)        \
    X(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 11)              \
    X(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 14)   \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                       \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                        \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                    \
    X(CU_MEMORYTYPE_HOST, 1)                                     \
    X(CU_MEMORYTYPE_DEVICE, 2)                                   \
    X(CU_MEMORYTYPE_UNIFIED, 4)                                  \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                               \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                              \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1)                            \
    X(CU_MEMHOSTREGISTER_DEVICEMAP, 2)                           \
    X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)                     \
    X(CU_MEM_ATTACH_GLOBAL, 1)                                   \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                            \
    X(CU_MEM_LOCATION_TYPE_HOST, 2)                              \
    X(CU_MEM_ADVISE_SET_READ_MOSTLY, 1)                          \
    X(CU_MEM_ADVISE_UNSET_READ_MOSTLY, 2)                        \
    X(CU_MEM_ADVISE_SET_PREFERRED_LOCATION, 3)                   \
    X(CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, 4)                 \
    X(CU_STREAM_NON_BLOCKING, 1)                                 \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                         \
    X(CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE, 1)                       \
    X(CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1)                  \
    X(CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 1)                 \
    X(CU_EVENT_DISABLE_TIMING, 2)                                \
    X(CU_JIT_ERROR_LOG_BUFFER, 5)                                \
    X(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                     \
    X(CU_JIT_INPUT_CUBIN, 0)                                     \
    X(CU_JIT_INPUT_PTX, 1)                                       \
    X(CU_JIT_INPUT_FATBINARY, 2)                                 \
    X(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                  \
    X(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

#define CUDA_SCALARS(X)                       \
    X(int, CUdevice)                          \
    X(unsigned, CUresult)                     \
    X(unsigned long long, CUdeviceptr)        \
    X(struct CUctx_st *, CUcontext)           \
    X(struct CUstream_st *, CUstream)         \
    X(struct CUevent_st *, CUevent)           \
    X(struct CUmod_st *, CUmodule)            \
    X(struct CUfunc_st *, CUfunction)         \
    X(struct CUgraph_st *, CUgraph)           \
    X(struct CUgraphNode_st *, CUgraphNode)   \
    X(struct CUgraphExec_st *, CUgraphExec)   \
    X(__typeof__(void (*)(void *)), CUhostFn) \
    X(struct CUlinkState_st *, CUlinkState)

#define CUDA_STRUCTS(X)        \
    X(CUmemLocation)           \
    X(CUgraphEdgeData)         \
    X(CUlaunchConfig)          \
    X(CUipcMemHandle)          \
    X(CUDA_KERNEL_NODE_PARAMS) \
    X(CUDA_MEMSET_NODE_PARAMS) \
    X(CUDA_HOST_NODE_PARAMS)   \
    X(CUDA_MEMCPY3D)

#define CUmemLocation_FIELDS(X, S) \
    X(S, unsigned, type)           \
    X(S, int, id)

#define CUgraphEdgeData_FIELDS(X, S) \
    X(S, unsigned char, from_port)   \
    X(S, unsigned char, to_port)     \
    X(S, unsigned char, type)        \
    X(S, __typeof__(unsigned char[5]), reserved)

#define CUlaunchConfig_FIELDS(X, S)            \
    X(S, unsigned, gridDimX)                   \
    X(S, unsigned, gridDimY)                   \
    X(S, unsigned, gridDimZ)                   \
    X(S, unsigned, blockDimX)                  \
    X(S, unsigned, blockDimY)                  \
    X(S, unsigned, blockDimZ)                  \
    X(S, unsigned, sharedMemBytes)             \
    X(S, CUstream, hStream)                    \
    X(S, struct CUlaunchAttribute_st *, attrs) \
    X(S, unsigned, numAttrs)

#define CUipcMemHandle_FIELDS(X, S) X(S, __typeof__(char[64]), reserved)

#define CUDA_KERNEL_NODE_PARAMS_FIELDS(X, S) \
    X(S, CUfunction, func)                   \
    X(S, unsigned, gridDimX)                 \
    X(S, unsigned, gridDimY)                 \
    X(S, unsigned, gridDimZ)                 \
    X(S, unsigned, blockDimX)                \
    X(S, unsigned, blockDimY)                \
    X(S, unsigned, blockDimZ)                \
    X(S, unsigned, sharedMemBytes)           \
    X(S, void **, kernelParams)              \
    X(S, void **, extra)                     \
    X(S, struct CUkern_st *, kern)           \
    X(S, CUcontext, ctx)

#define CUDA_MEMSET_NODE_PARAMS_FIELDS(X, S) \
    X(S, CUdeviceptr, dst)                   \
    X(S, size_t, pitch)                      \
    X(S, unsigned, value)                    \
    X(S, unsigned, elementSize)              \
    X(S, size_t, width)                      \
    X(S, size_t, height)

#define CUDA_HOST_NODE_PARAMS_FIELDS(X, S) \
    X(S, CUhostFn, fn)                     \
    X(S, void *, userData)

#define CUDA_MEMCPY3D_FIELDS(X, S)      \
    X(S, size_t, srcXInBytes)           \
    X(S, size_t, srcY)                  \
    X(S, size_t, srcZ)                  \
    X(S, size_t, srcLOD)                \
    X(S, unsigned, srcMemoryType)       \
    X(S, const void *, srcHost)         \
    X(S, CUdeviceptr, srcDevice)        \
    X(S, struct CUarray_st *, srcArray) \
    X(S, void *, reserved0)             \
    X(S, size_t, srcPitch)              \
    X(S, size_t, srcHeight)             \
    X(S, size_t, dstXInBytes)           \
    X(S, size_t, dstY)                  \
    X(S, size_t, dstZ)                  \
    X(S, size_t, dstLOD)                \
    X(S, unsigned, dstMemoryType)       \
    X(S, void *, dstHost)               \
    X(S, CUdeviceptr, dstDevice)        \
    X(S, struct CUarray_st *, dstArray) \
    X(S, void *, reserved1)             \
    X(S, size_t, dstPitch)              \
    X(S, size_t, dstHeight)             \
    X(S, size_t, WidthInBytes)          \
    X(S, size_t, Height)                \
    X(S, size_t, Depth)

/* Declares all but the functions. */
#define CUDA_DECLARE_SCALAR(type, name) typedef type name;
#define CUDA_DECLARE_CONSTANT(name, value) name = (value),
#define CUDA_DECLARE_FIELD(owner, type, name) type name;
/* NOLINTBEGIN(bugprone-macro-parentheses): a name being declared. */
#define CUDA_DECLARE_STRUCT(name)               \
    typedef struct name {                       \
        name##_FIELDS(CUDA_DECLARE_FIELD, name) \
    } name;
/* NOLINTEND(bugprone-macro-parentheses) */
