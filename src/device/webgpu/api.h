/* Declares what lode uses of wgpu-native 29, under the names in its webgpu.h and wgpu.h, and how
 * version 27 differs. pip has the one, and conda-forge the other.
 * tests/e2e/test_declarations.py holds all of this against the headers of both. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WEBGPU_MAJOR_VERSION = 29, WEBGPU_OLDER_VERSION = 27 };

/* clang-format off */
#define WEBGPU_HANDLES(X)                                                                          \
    X(Instance) X(Adapter) X(Device) X(Queue) X(Buffer) X(QuerySet) X(ShaderModule)                \
    X(BindGroupLayout) X(BindGroup) X(PipelineLayout) X(ComputePipeline) X(CommandEncoder)         \
    X(ComputePassEncoder) X(CommandBuffer)

#define WEBGPU_CONSTANTS(X)                                                                        \
    X(WGPUSType_ShaderSourceWGSL, 2)                                                               \
    X(WGPUInstanceBackend_Vulkan, 1) X(WGPUAdapterType_CPU, 3)                                     \
    X(WGPUNativeFeature_Subgroup, 0x30021) X(WGPUCallbackMode_AllowSpontaneous, 3)                 \
    X(WGPUErrorType_Validation, 2) X(WGPUErrorType_OutOfMemory, 3)                                 \
    X(WGPUBufferUsage_MapRead, 1) X(WGPUBufferUsage_CopySrc, 4) X(WGPUBufferUsage_CopyDst, 8)      \
    X(WGPUBufferUsage_Uniform, 0x40) X(WGPUBufferUsage_Storage, 0x80)                              \
    X(WGPUBufferUsage_QueryResolve, 0x200) X(WGPUMapMode_Read, 1)                                  \
    X(WGPUMapAsyncStatus_Success, 1) X(WGPUShaderStage_Compute, 4) X(WGPUQueryType_Timestamp, 2)   \
    X(WGPUBufferBindingType_Uniform, 2) X(WGPUBufferBindingType_Storage, 3)                        \
    X(WGPUBufferBindingType_ReadOnlyStorage, 4)

/* These have one value in version 29, and another in 27. */
#define WEBGPU_CHANGED_CONSTANTS(X)                                                                \
    X(WGPUSType_InstanceExtras, 0x30004, 0x30006) X(WGPUFeatureName_TimestampQuery, 9, 3)          \
    X(WGPUFeatureName_ShaderF16, 11, 10)

/* F is a member that lode uses. U stands for that many 32-bit words, which stay zero. */
#define WEBGPU_STRUCTURES(X, F, U)                                                                 \
    X(WGPUStringView, F(const char *, data) F(size_t, length))                                     \
    X(WGPUFuture, F(uint64_t, id))                                                                 \
    X(WGPUChainedStruct, F(struct WGPUChainedStruct *, next) F(uint32_t, sType))                   \
    X(WGPUInstanceExtras, F(WGPUChainedStruct, chain) F(uint64_t, backends) U(rest, 22))           \
    X(WGPUInstanceDescriptor, F(WGPUChainedStruct *, nextInChain) U(rest, 6))                      \
    X(WGPUAdapterInfo, U(vendor, 10) F(WGPUStringView, device) F(WGPUStringView, description)      \
      F(uint32_t, backendType) F(uint32_t, adapterType) U(ids, 2) F(uint32_t, subgroupMinSize)     \
      F(uint32_t, subgroupMaxSize))                                                                \
    X(WGPULimits, U(textures, 13) F(uint32_t, maxStorageBuffersPerShaderStage) U(uniforms, 4)      \
      F(uint64_t, maxStorageBufferBindingSize) U(alignments, 4) F(uint64_t, maxBufferSize)         \
      U(vertices, 5) F(uint32_t, maxComputeWorkgroupStorageSize)                                   \
      F(uint32_t, maxComputeInvocationsPerWorkgroup) F(uint32_t, maxComputeWorkgroupSizeX)         \
      F(uint32_t, maxComputeWorkgroupSizeY) F(uint32_t, maxComputeWorkgroupSizeZ)                  \
      F(uint32_t, maxComputeWorkgroupsPerDimension) U(rest, 1))                                    \
    X(WGPUDeviceLostCallbackInfo, U(next, 2) F(uint32_t, mode)                                     \
      F(WGPUDeviceLostCallback, callback) F(void *, userdata1) U(rest, 2))                         \
    X(WGPUUncapturedErrorCallbackInfo, U(next, 2) F(WGPUUncapturedErrorCallback, callback)         \
      F(void *, userdata1) U(rest, 2))                                                             \
    X(WGPURequestDeviceCallbackInfo, U(next, 2) F(uint32_t, mode)                                  \
      F(WGPURequestDeviceCallback, callback) F(void *, userdata1) F(void *, userdata2))            \
    X(WGPUBufferMapCallbackInfo, U(next, 2) F(uint32_t, mode)                                      \
      F(WGPUBufferMapCallback, callback) F(void *, userdata1) U(rest, 2))                          \
    X(WGPUDeviceDescriptor, U(label, 6) F(size_t, requiredFeatureCount)                            \
      F(const WGPUFeatureName *, requiredFeatures) F(const WGPULimits *, requiredLimits)           \
      U(queue, 6)                                                                                  \
      F(WGPUDeviceLostCallbackInfo, deviceLostCallbackInfo)                                        \
      F(WGPUUncapturedErrorCallbackInfo, uncapturedErrorCallbackInfo))                             \
    X(WGPUBufferDescriptor, U(label, 6) F(uint64_t, usage) F(uint64_t, size) U(rest, 2))           \
    X(WGPUQuerySetDescriptor, U(next, 2) F(WGPUStringView, label) F(uint32_t, type)                \
      F(uint32_t, count))                                                                          \
    X(WGPUShaderSourceWGSL, F(WGPUChainedStruct, chain) F(WGPUStringView, code))                   \
    X(WGPUShaderModuleDescriptor, F(WGPUChainedStruct *, nextInChain) U(label, 4))                 \
    X(WGPUBufferBindingLayout, F(WGPUChainedStruct *, nextInChain) F(uint32_t, type) U(rest, 3))   \
    X(WGPUBindGroupLayoutEntry, U(next, 2) F(uint32_t, binding) F(uint64_t, visibility)            \
      U(array, 2) F(WGPUBufferBindingLayout, buffer) U(textures, 16))                              \
    X(WGPUBindGroupLayoutDescriptor, U(label, 6) F(size_t, entryCount)                             \
      F(const WGPUBindGroupLayoutEntry *, entries))                                                \
    X(WGPUBindGroupEntry, U(next, 2) F(uint32_t, binding) F(WGPUBuffer, buffer)                    \
      F(uint64_t, offset) F(uint64_t, size) U(textures, 4))                                        \
    X(WGPUBindGroupDescriptor, U(label, 6) F(WGPUBindGroupLayout, layout) F(size_t, entryCount)    \
      F(const WGPUBindGroupEntry *, entries))                                                      \
    X(WGPUPipelineLayoutDescriptor, U(label, 6) F(size_t, bindGroupLayoutCount)                    \
      F(const WGPUBindGroupLayout *, bindGroupLayouts) U(rest, 2))                                 \
    X(WGPUComputeState, U(next, 2) F(WGPUShaderModule, module) F(WGPUStringView, entryPoint)       \
      U(constants, 4))                                                                             \
    X(WGPUComputePipelineDescriptor, U(label, 6) F(WGPUPipelineLayout, layout)                     \
      F(WGPUComputeState, compute))                                                                \
    X(WGPUPassTimestampWrites, U(next, 2) F(WGPUQuerySet, querySet)                                \
      F(uint32_t, beginningOfPassWriteIndex) F(uint32_t, endOfPassWriteIndex))                     \
    X(WGPUComputePassDescriptor, U(label, 6) F(const WGPUPassTimestampWrites *, timestampWrites))

/* In version 27, members of these lie elsewhere. Some other structures end sooner there, and so an
 * adapter does not tell the size of its subgroups. */
#define WEBGPU_OLDER_STRUCTURES(X, F, U)                                                           \
    X(WGPUBindGroupLayoutEntry, U(next, 2) F(uint32_t, binding) F(uint64_t, visibility)            \
      F(WGPUBufferBindingLayout, buffer) U(textures, 16))                                          \
    X(WGPUPassTimestampWrites, F(WGPUQuerySet, querySet) F(uint32_t, beginningOfPassWriteIndex)    \
      F(uint32_t, endOfPassWriteIndex))

#define WEBGPU_FUNCTIONS(X)                                                                        \
    X(CreateInstance, WGPUInstance, (const WGPUInstanceDescriptor *))                              \
    X(InstanceEnumerateAdapters, size_t,                                                           \
      (WGPUInstance, const struct WGPUInstanceEnumerateAdapterOptions *, WGPUAdapter *))           \
    X(AdapterGetInfo, uint32_t, (WGPUAdapter, WGPUAdapterInfo *))                                  \
    X(AdapterInfoFreeMembers, void, (WGPUAdapterInfo))                                             \
    X(AdapterGetLimits, uint32_t, (WGPUAdapter, WGPULimits *))                                     \
    X(AdapterHasFeature, uint32_t, (WGPUAdapter, uint32_t))                                        \
    X(AdapterRequestDevice, WGPUFuture,                                                            \
      (WGPUAdapter, const WGPUDeviceDescriptor *, WGPURequestDeviceCallbackInfo))                  \
    X(DeviceGetQueue, WGPUQueue, (WGPUDevice))                                                     \
    X(DevicePoll, uint32_t, (WGPUDevice, uint32_t, const uint64_t *))                              \
    X(DeviceCreateBuffer, WGPUBuffer, (WGPUDevice, const WGPUBufferDescriptor *))                  \
    X(DeviceCreateQuerySet, WGPUQuerySet, (WGPUDevice, const WGPUQuerySetDescriptor *))            \
    X(DeviceCreateShaderModule, WGPUShaderModule, (WGPUDevice, const WGPUShaderModuleDescriptor *))\
    X(DeviceCreateBindGroupLayout, WGPUBindGroupLayout,                                            \
      (WGPUDevice, const WGPUBindGroupLayoutDescriptor *))                                         \
    X(DeviceCreateBindGroup, WGPUBindGroup, (WGPUDevice, const WGPUBindGroupDescriptor *))         \
    X(DeviceCreatePipelineLayout, WGPUPipelineLayout,                                              \
      (WGPUDevice, const WGPUPipelineLayoutDescriptor *))                                          \
    X(DeviceCreateComputePipeline, WGPUComputePipeline,                                            \
      (WGPUDevice, const WGPUComputePipelineDescriptor *))                                         \
    X(ComputePipelineGetBindGroupLayout, WGPUBindGroupLayout, (WGPUComputePipeline, uint32_t))     \
    X(DeviceCreateCommandEncoder, WGPUCommandEncoder,                                              \
      (WGPUDevice, const struct WGPUCommandEncoderDescriptor *))                                   \
    X(CommandEncoderCopyBufferToBuffer, void,                                                      \
      (WGPUCommandEncoder, WGPUBuffer, uint64_t, WGPUBuffer, uint64_t, uint64_t))                  \
    X(CommandEncoderResolveQuerySet, void,                                                         \
      (WGPUCommandEncoder, WGPUQuerySet, uint32_t, uint32_t, WGPUBuffer, uint64_t))                \
    X(CommandEncoderBeginComputePass, WGPUComputePassEncoder,                                      \
      (WGPUCommandEncoder, const WGPUComputePassDescriptor *))                                     \
    X(CommandEncoderFinish, WGPUCommandBuffer,                                                     \
      (WGPUCommandEncoder, const struct WGPUCommandBufferDescriptor *))                            \
    X(ComputePassEncoderSetPipeline, void, (WGPUComputePassEncoder, WGPUComputePipeline))          \
    X(ComputePassEncoderSetBindGroup, void,                                                        \
      (WGPUComputePassEncoder, uint32_t, WGPUBindGroup, size_t, const uint32_t *))                 \
    X(ComputePassEncoderDispatchWorkgroups, void,                                                  \
      (WGPUComputePassEncoder, uint32_t, uint32_t, uint32_t))                                      \
    X(ComputePassEncoderEnd, void, (WGPUComputePassEncoder))                                       \
    X(QueueSubmit, void, (WGPUQueue, size_t, const WGPUCommandBuffer *))                           \
    X(QueueWriteBuffer, void, (WGPUQueue, WGPUBuffer, uint64_t, const void *, size_t))             \
    X(QueueGetTimestampPeriod, float, (WGPUQueue))                                                 \
    X(BufferMapAsync, WGPUFuture,                                                                  \
      (WGPUBuffer, uint64_t, size_t, size_t, WGPUBufferMapCallbackInfo))                           \
    X(BufferGetConstMappedRange, const void *, (WGPUBuffer, size_t, size_t))                       \
    X(BufferUnmap, void, (WGPUBuffer))                                                             \
    X(BufferRelease, void, (WGPUBuffer))                                                           \
    X(ShaderModuleRelease, void, (WGPUShaderModule))                                               \
    X(BindGroupLayoutRelease, void, (WGPUBindGroupLayout))                                         \
    X(BindGroupRelease, void, (WGPUBindGroup))                                                     \
    X(PipelineLayoutRelease, void, (WGPUPipelineLayout))                                           \
    X(ComputePipelineRelease, void, (WGPUComputePipeline))                                         \
    X(CommandEncoderRelease, void, (WGPUCommandEncoder))                                           \
    X(ComputePassEncoderRelease, void, (WGPUComputePassEncoder))                                   \
    X(CommandBufferRelease, void, (WGPUCommandBuffer))
/* clang-format on */

/* C lets a typedef be repeated only with the same type, so the real headers check these. */
#define X(name) typedef struct WGPU##name##Impl *WGPU##name;
WEBGPU_HANDLES(X)
#undef X
struct WGPUStringView;
struct WGPUInstanceEnumerateAdapterOptions;
struct WGPUCommandEncoderDescriptor;
struct WGPUCommandBufferDescriptor;

#define WEBGPU_CALLBACKS(X)                                                                        \
    X(WGPUDeviceLostCallback,                                                                      \
      (const WGPUDevice *, uint32_t, struct WGPUStringView, void *, void *))                       \
    X(WGPUUncapturedErrorCallback,                                                                 \
      (const WGPUDevice *, uint32_t, struct WGPUStringView, void *, void *))                       \
    X(WGPURequestDeviceCallback, (uint32_t, WGPUDevice, struct WGPUStringView, void *, void *))    \
    X(WGPUBufferMapCallback, (uint32_t, struct WGPUStringView, void *, void *))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WEBGPU_MEMBER(type, name) type name;
#define WEBGPU_UNUSED(name, words) uint32_t unused_##name[words];

#ifndef WEBGPU_VENDOR_TYPES
typedef uint32_t WGPUFeatureName;
#define X(name, parameters) typedef void(*name) parameters;
WEBGPU_CALLBACKS(X)
#undef X
#define X(name, value) name = (value),
enum { WEBGPU_CONSTANTS(X) };
#undef X
#define X(name, members)                                                                           \
    typedef struct name {                                                                          \
        members                                                                                    \
    } name;
WEBGPU_STRUCTURES(X, WEBGPU_MEMBER, WEBGPU_UNUSED)
#undef X
#endif

#define X(name, members)                                                                           \
    struct older_##name {                                                                          \
        members                                                                                    \
    };
WEBGPU_OLDER_STRUCTURES(X, WEBGPU_MEMBER, WEBGPU_UNUSED)
#undef X

struct webgpu_api {
    bool is_older;
#define X(name, value, older_value) uint32_t name;
    WEBGPU_CHANGED_CONSTANTS(X)
#undef X
#define X(name, result, parameters) result(*name) parameters;
    WEBGPU_FUNCTIONS(X)
#undef X
};
/* NOLINTEND(bugprone-macro-parentheses) */
