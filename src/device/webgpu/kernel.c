/* Makes a pipeline for each of a kernel's launches, binds its arguments, and launches it. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "core/problem/wgsl.h"
#include "device/kept_code.h"
#include "device/webgpu/webgpu.h"

struct pipeline {
    WGPUComputePipeline handle;
    WGPUBindGroupLayout slots;
    int32_t shared_bytes; /* -1 if unknown */
    bool is_kept;
};

/* One launch. What is not made yet is NULL. */
struct pass {
    const struct launch *launch;
    struct memory scalars;
    WGPUBindGroup group;
    struct pipeline *pipeline;
};

struct kernel {
    struct arena arena;
    const char *text;
    struct wgsl_module module;
    size_t count;
    struct pass *passes;
};

struct bindings {
    size_t count;
    WGPUBindGroupLayoutEntry *slots;
    WGPUBindGroupEntry *ranges;
};

static void check_limit(struct webgpu *gpu, const struct launch *launch, uint64_t needed,
                        uint64_t most, const char *what)
{
    if (needed > most)
        device_fail(&gpu->device, STATUS_RESOURCE_LIMIT,
                    "%s needs %" PRIu64 " %s; the adapter allows %" PRIu64, launch->entry, needed,
                    what, most);
}

/* The scalars lie in order, each aligned to its size, as the members of a WGSL structure do. */
static void pack_scalars(struct webgpu *gpu, struct arena *arena, struct pass *pass,
                         const struct device_argument *arguments)
{
    const struct launch *launch = pass->launch;
    struct device *device = &gpu->device;
    char *packed = arena_new(arena, launch->argument_count + 2, sizeof(uint64_t));
    size_t size = 0;
    for (size_t i = 0; i < launch->argument_count; i++) {
        const struct device_argument *argument = &arguments[launch->arguments[i]];
        if (argument->is_buffer)
            continue;
        if (argument->packed || argument->is_local ||
            (argument->scalar_size != 2 && argument->scalar_size != 4)) {
            device_fail(device, STATUS_LAUNCH_ERROR,
                        "%s: WGSL's scalars are int32, uint32, float32 and float16, and argument "
                        "%zu is none of them",
                        launch->entry, i + 1);
            return;
        }
        size = webgpu_round_up(size, argument->scalar_size);
        memcpy(packed + size, &argument->scalar, argument->scalar_size);
        size += argument->scalar_size;
    }
    pass->scalars.size = webgpu_round_up(size, 16);
    if (size)
        device->class->allocate(device, &pass->scalars);
    if (pass->scalars.allocated)
        device->class->write(device, region_inside(&pass->scalars), packed);
}

/* WebGPU drops or clamps what strays outside the bound range. The rear guard band therefore lies
 * inside it, unless the shader would then take the band for part of the buffer. */
static size_t bound_size(const struct webgpu *gpu, const struct memory *memory, bool is_measured)
{
    size_t size = memory->size + (is_measured ? 0 : memory->margin);
    size_t most = gpu->limits.maxStorageBufferBindingSize / 4 * 4;
    size = webgpu_round_up(size ? size : 1, is_measured ? 4 : 16);
    return size < most ? size : most;
}

static void add_binding(struct webgpu *gpu, struct bindings *bindings, const struct pass *pass,
                        const struct wgsl_module *module, const struct wgsl_declaration *variable,
                        const struct device_argument *arguments)
{
    const struct launch *launch = pass->launch;
    const struct memory *memory = NULL;
    long buffers = 0;
    for (size_t i = 0; i < launch->argument_count; i++)
        buffers += arguments[launch->arguments[i]].is_buffer;
    long left = wgsl_argument_of(module, variable, buffers, pass->scalars.allocated);
    if (left == buffers)
        memory = &pass->scalars;
    for (size_t i = 0; i < launch->argument_count; i++)
        if (arguments[launch->arguments[i]].is_buffer && left-- == 0)
            memory = &arguments[launch->arguments[i]].memory;
    if (!memory) {
        device_fail(&gpu->device, STATUS_LAUNCH_ERROR,
                    "%s: '%s' has no argument; in group 0, the problem's %ld buffer%s bound from "
                    "0, and its scalars are a uniform at binding %ld",
                    launch->entry, variable->name, buffers, buffers == 1 ? " is" : "s are",
                    buffers);
        return;
    }
    uint32_t binding = (uint32_t)variable->binding;
    for (size_t i = 0; i < bindings->count; i++)
        if (bindings->slots[i].binding == binding)
            return;
    check_limit(gpu, launch, memory->size, gpu->limits.maxStorageBufferBindingSize,
                "bytes in one buffer");
    bindings->slots[bindings->count] = (WGPUBindGroupLayoutEntry){
        .binding = binding,
        .visibility = WGPUShaderStage_Compute,
        .buffer.type = variable->is_uniform    ? WGPUBufferBindingType_Uniform
                       : variable->is_writable ? WGPUBufferBindingType_Storage
                                               : WGPUBufferBindingType_ReadOnlyStorage};
    bindings->ranges[bindings->count++] = (WGPUBindGroupEntry){
        .binding = binding,
        .buffer = memory->web_buffer,
        .offset = memory->margin,
        .size = bound_size(gpu, memory, variable->is_measured || variable->is_uniform)};
}

/* Gives the slots as the library lays them out. */
static const void *slots_for_library(struct arena *arena, const struct bindings *bindings)
{
    if (!wgpu.is_older)
        return bindings->slots;
    struct older_WGPUBindGroupLayoutEntry *older = arena_new(arena, bindings->count, sizeof *older);
    for (size_t i = 0; i < bindings->count; i++)
        older[i] =
            (struct older_WGPUBindGroupLayoutEntry){.binding = bindings->slots[i].binding,
                                                    .visibility = bindings->slots[i].visibility,
                                                    .buffer = bindings->slots[i].buffer};
    return older;
}

static struct pipeline *create_pipeline(struct webgpu *gpu, struct kernel *kernel,
                                        const struct launch *launch,
                                        const struct bindings *bindings)
{
    struct pipeline *pipeline = memory_new(1, sizeof *pipeline);
    pipeline->shared_bytes = webgpu_check_workgroup(gpu, &kernel->module, launch);
    if (device_failed(&gpu->device))
        return pipeline;
    WGPUShaderModule module = webgpu_create_module(gpu, kernel->text);
    pipeline->slots = wgpu.DeviceCreateBindGroupLayout(
        gpu->handle,
        &(WGPUBindGroupLayoutDescriptor){.entryCount = bindings->count,
                                         .entries = slots_for_library(&kernel->arena, bindings)});
    WGPUPipelineLayout layout = wgpu.DeviceCreatePipelineLayout(
        gpu->handle, &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1,
                                                     .bindGroupLayouts = &pipeline->slots});
    pipeline->handle = webgpu_create_pipeline(gpu, module, launch->entry, layout);
    wgpu.PipelineLayoutRelease(layout);
    wgpu.ShaderModuleRelease(module);
    return pipeline;
}

static void free_pipeline(struct device *device, void *handle)
{
    (void)device;
    struct pipeline *pipeline = handle;
    if (pipeline->handle)
        wgpu.ComputePipelineRelease(pipeline->handle);
    if (pipeline->slots)
        wgpu.BindGroupLayoutRelease(pipeline->slots);
    free(pipeline);
}

/* The driver compiles a shader for each pipeline, which takes far longer than a small test case.
 * The text and the entry decide its slots, and the block has been checked against it. */
static struct pipeline *load_pipeline(struct webgpu *gpu, struct kernel *kernel,
                                      const struct launch *launch, const struct bindings *bindings)
{
    struct text key = {0};
    text_printf(&key, "%s %u %u %u %s", launch->entry, launch->block[0], launch->block[1],
                launch->block[2], kernel->text);
    struct pipeline *pipeline = kept_code_find(text_bytes(&key));
    if (!pipeline) {
        pipeline = create_pipeline(gpu, kernel, launch, bindings);
        pipeline->is_kept = !device_failed(&gpu->device) &&
                            kept_code_add(text_bytes(&key), pipeline, free_pipeline);
    }
    text_free(&key);
    return pipeline;
}

static void load_pass(struct webgpu *gpu, struct kernel *kernel, struct pass *pass,
                      const struct device_argument *arguments)
{
    const struct launch *launch = pass->launch;
    struct wgsl_module *module = &kernel->module;
    if (launch->shared_bytes)
        device_fail(&gpu->device, STATUS_LAUNCH_ERROR,
                    "WGSL has no dynamic shared memory; size a var<workgroup> in place of giving "
                    "shared_bytes");
    for (size_t axis = 0; axis < 3; axis++)
        check_limit(gpu, launch, launch->grid[axis], gpu->limits.maxComputeWorkgroupsPerDimension,
                    "workgroups along one axis");
    pack_scalars(gpu, &kernel->arena, pass, arguments);
    struct bindings bindings = {
        .slots = arena_new(&kernel->arena, module->count, sizeof *bindings.slots),
        .ranges = arena_new(&kernel->arena, module->count, sizeof *bindings.ranges)};
    wgsl_mark_used(module, launch->entry);
    for (size_t i = 0; i < module->count; i++)
        if (module->declarations[i].is_used && module->declarations[i].is_resource)
            add_binding(gpu, &bindings, pass, module, &module->declarations[i], arguments);
    if (device_failed(&gpu->device))
        return;
    pass->pipeline = load_pipeline(gpu, kernel, launch, &bindings);
    if (device_failed(&gpu->device))
        return;
    pass->group = wgpu.DeviceCreateBindGroup(
        gpu->handle, &(WGPUBindGroupDescriptor){.layout = pass->pipeline->slots,
                                                .entryCount = bindings.count,
                                                .entries = bindings.ranges});
}

static void encode(WGPUCommandEncoder encoder, const struct kernel *kernel, bool is_empty,
                   const void *timestamps)
{
    WGPUComputePassEncoder compute = wgpu.CommandEncoderBeginComputePass(
        encoder, &(WGPUComputePassDescriptor){.timestampWrites = timestamps});
    for (size_t i = 0; i < kernel->count; i++) {
        const struct pass *pass = &kernel->passes[i];
        const uint32_t *grid = pass->launch->grid;
        wgpu.ComputePassEncoderSetPipeline(compute, pass->pipeline->handle);
        wgpu.ComputePassEncoderSetBindGroup(compute, 0, pass->group, 0, NULL);
        wgpu.ComputePassEncoderDispatchWorkgroups(compute, is_empty ? 0 : grid[0], grid[1],
                                                  grid[2]);
    }
    wgpu.ComputePassEncoderEnd(compute);
    wgpu.ComputePassEncoderRelease(compute);
}

/* WebGPU finds some faults only in a dispatch, such as a binding that is too short. Empty
 * dispatches find them now, when they cannot spoil other commands. Valid ones are submitted, since
 * those that are merely released leak memory. */
static void rehearse(struct webgpu *gpu, const struct kernel *kernel)
{
    WGPUCommandEncoder encoder = wgpu.DeviceCreateCommandEncoder(gpu->handle, NULL);
    encode(encoder, kernel, true, NULL);
    WGPUCommandBuffer commands = wgpu.CommandEncoderFinish(encoder, NULL);
    if (!device_failed(&gpu->device))
        wgpu.QueueSubmit(gpu->queue, 1, &commands);
    wgpu.CommandBufferRelease(commands);
    wgpu.CommandEncoderRelease(encoder);
}

struct kernel *webgpu_load(struct device *device, const struct executable *executable,
                           struct device_argument *arguments, struct outcome *outcome)
{
    struct webgpu *gpu = DEVICE_AS(struct webgpu, device);
    struct kernel *kernel = memory_new(1, sizeof *kernel);
    struct bytes code = executable->binary.code;
    kernel->text = arena_substring(&kernel->arena, code.data, code.size);
    kernel->module = wgsl_read(&kernel->arena, kernel->text);
    kernel->count = executable->plan.launch_count;
    kernel->passes = arena_new(&kernel->arena, kernel->count, sizeof *kernel->passes);
    text_resize(&gpu->message, 0);
    for (size_t i = 0; i < kernel->count && !device_failed(device); i++) {
        struct pass *pass = &kernel->passes[i];
        pass->launch = &executable->plan.launches[i];
        load_pass(gpu, kernel, pass, arguments);
        if (!device_failed(device) && pass->pipeline->shared_bytes > outcome->shared_bytes)
            outcome->shared_bytes = pass->pipeline->shared_bytes;
    }
    if (!device_failed(device))
        rehearse(gpu, kernel);
    return kernel;
}

void webgpu_unload(struct device *device, struct kernel *kernel)
{
    webgpu_flush(DEVICE_AS(struct webgpu, device));
    for (size_t i = 0; i < kernel->count; i++) {
        struct pass *pass = &kernel->passes[i];
        if (pass->pipeline && !pass->pipeline->is_kept)
            free_pipeline(device, pass->pipeline);
        if (pass->group)
            wgpu.BindGroupRelease(pass->group);
        if (pass->scalars.allocated)
            device->class->release(device, &pass->scalars);
    }
    arena_free(&kernel->arena);
    free(kernel);
}

void webgpu_launch(struct device *device, struct kernel *kernel, size_t lap)
{
    struct webgpu *gpu = DEVICE_AS(struct webgpu, device);
    if (!gpu->has_timestamps)
        webgpu_flush(gpu);
    if (device_failed(device) || !webgpu_record(gpu))
        return;
    WGPUPassTimestampWrites timestamps = {.querySet = gpu->timestamps,
                                          .beginningOfPassWriteIndex = 2 * (uint32_t)lap,
                                          .endOfPassWriteIndex = 2 * (uint32_t)lap + 1};
    struct older_WGPUPassTimestampWrites older = {
        timestamps.querySet, timestamps.beginningOfPassWriteIndex, timestamps.endOfPassWriteIndex};
    const void *writes = wgpu.is_older ? (const void *)&older : &timestamps;
    encode(gpu->encoder, kernel, false, gpu->has_timestamps ? writes : NULL);
    if (gpu->has_timestamps)
        return;
    double start = clock_awake();
    webgpu_flush(gpu);
    gpu->host_laps_ms[lap] = 1e3 * (clock_awake() - start);
}
