/* The functions that lode takes from CUDA's driver, declared here so that it builds with no
 * toolkit. tests/e2e/test_declarations.py holds them against the vendor's header. */
#pragma once

#include <stddef.h>

#ifndef GPU_VENDOR_TYPES
typedef unsigned gpu_result, gpu_device_attribute, gpu_function_attribute;
typedef unsigned long long gpu_address;
typedef struct gpu_opaque_context *gpu_context;
typedef struct gpu_opaque_module *gpu_module;
typedef struct gpu_opaque_function *gpu_function;
typedef struct gpu_opaque_stream *gpu_stream;
typedef struct gpu_opaque_event *gpu_event;
typedef struct {
    unsigned char bytes[16];
} gpu_uuid;
#endif

/* X(our name, CUDA's name, CUDA's value) */
#define GPU_CONSTANTS(X)                                                                           \
    X(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                                  \
    X(out_of_resources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                                   \
    X(uncorrectable_memory, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                     \
    X(max_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                   \
    X(max_shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                       \
    X(warp_size, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                                                \
    X(units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                         \
    X(cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                          \
    X(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                     \
    X(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                     \
    X(function_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                \
    X(function_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                     \
    X(function_local, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                       \
    X(function_registers, CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                           \
    X(function_dynamic_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                 \
    X(host_mapped, CU_MEMHOSTALLOC_DEVICEMAP, 2)

/* X(our name, CUDA's symbol, whether it may be missing, parameters); all give a gpu_result. */
#define GPU_FUNCTIONS(X)                                                                           \
    X(init, cuInit, false, (unsigned))                                                             \
    X(error_string, cuGetErrorString, false, (gpu_result, const char **))                          \
    X(driver_version, cuDriverGetVersion, false, (int *))                                          \
    X(device_count, cuDeviceGetCount, false, (int *))                                              \
    X(device_get, cuDeviceGet, false, (int *, int))                                                \
    X(device_name, cuDeviceGetName, false, (char *, int, int))                                     \
    X(device_uuid, cuDeviceGetUuid_v2, false, (gpu_uuid *, int))                                   \
    X(device_memory, cuDeviceTotalMem_v2, false, (size_t *, int))                                  \
    X(device_attribute, cuDeviceGetAttribute, false, (int *, gpu_device_attribute, int))           \
    X(context_retain, cuDevicePrimaryCtxRetain, false, (gpu_context *, int))                       \
    X(context_set, cuCtxSetCurrent, false, (gpu_context))                                          \
    X(synchronize, cuStreamSynchronize, false, (gpu_stream))                                       \
    X(allocate, cuMemAlloc_v2, false, (gpu_address *, size_t))                                     \
    X(release, cuMemFree_v2, false, (gpu_address))                                                 \
    X(host_allocate, cuMemHostAlloc, false, (void **, size_t, unsigned))                           \
    X(host_address, cuMemHostGetDevicePointer_v2, false, (gpu_address *, void *, unsigned))        \
    X(write, cuMemcpyHtoD_v2, false, (gpu_address, const void *, size_t))                          \
    X(read, cuMemcpyDtoH_v2, false, (void *, gpu_address, size_t))                                 \
    X(copy, cuMemcpyDtoDAsync_v2, false, (gpu_address, gpu_address, size_t, gpu_stream))           \
    X(fill, cuMemsetD16Async, false, (gpu_address, unsigned short, size_t, gpu_stream))            \
    X(module_load, cuModuleLoadData, false, (gpu_module *, const void *))                          \
    X(module_unload, cuModuleUnload, false, (gpu_module))                                          \
    X(module_function, cuModuleGetFunction, false, (gpu_function *, gpu_module, const char *))     \
    X(module_global, cuModuleGetGlobal_v2, false,                                                  \
      (gpu_address *, size_t *, gpu_module, const char *))                                         \
    X(function_get, cuFuncGetAttribute, false, (int *, gpu_function_attribute, gpu_function))      \
    X(function_set, cuFuncSetAttribute, false, (gpu_function, gpu_function_attribute, int))        \
    X(function_parameter, cuFuncGetParamInfo, true, (gpu_function, size_t, size_t *, size_t *))    \
    X(launch, cuLaunchKernel, false,                                                               \
      (gpu_function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,         \
       gpu_stream, void **, void **))                                                              \
    X(event_create, cuEventCreate, false, (gpu_event *, unsigned))                                 \
    X(event_record, cuEventRecord, false, (gpu_event, gpu_stream))                                 \
    X(event_elapsed, cuEventElapsedTime, false, (float *, gpu_event, gpu_event))
