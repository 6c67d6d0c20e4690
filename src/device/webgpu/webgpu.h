/* The files of the WebGPU back end share these declarations. */
#pragma once

#include "core/problem/wgsl.h"
#include "device/device.h"
#include "device/webgpu/api.h"

enum { WEBGPU_PATTERNS = 8 };

struct webgpu {
    struct device device;
    WGPUDevice handle;
    WGPUQueue queue;
    WGPULimits limits;
    bool has_timestamps;
    size_t error_count;  /* of those that wgpu-native has reported */
    struct text message; /* the first of them since this was last emptied, in full */

    WGPUCommandEncoder encoder; /* NULL if nothing is recorded */
    size_t written;             /* bytes that wait in the queue's own staging memory */
    WGPUBuffer readback, ticks;
    WGPUQuerySet timestamps;              /* two for each lap */
    double host_laps_ms[DEVICE_MAX_LAPS]; /* for an adapter with no timestamps */
    struct {
        WGPUBuffer buffer;
        uint16_t value;
    } patterns[WEBGPU_PATTERNS]; /* the sources of the latest fills */
    size_t pattern_count;
    WGPUComputePipeline screen;
    WGPUBindGroupLayout screen_layout;
    struct memory sweep_area;
    struct survey *sweep; /* reads that area; NULL until it is needed */
};

/* platform.c */
extern struct webgpu_api wgpu;
void webgpu_list(struct arena *arena, struct device_list *list);
/* Gives the process's one device, which the first call opens; NULL on failure. */
struct webgpu *webgpu_connect(const struct device_info *info, struct error *error);

/* webgpu.c */
/* Gives the encoder for one more command, or NULL after a fatal fault. */
WGPUCommandEncoder webgpu_record(struct webgpu *gpu);
/* Runs what is recorded, and waits. */
void webgpu_flush(struct webgpu *gpu);

/* compiler.c */
/* The caller releases each of these, even after a fault. With no layout, WebGPU derives one. */
WGPUShaderModule webgpu_create_module(struct webgpu *gpu, const char *text);
WGPUComputePipeline webgpu_create_pipeline(struct webgpu *gpu, WGPUShaderModule module,
                                           const char *entry, WGPUPipelineLayout layout);

/* kernel.c */
struct kernel *webgpu_load(struct device *device, const struct executable *executable,
                           struct device_argument *arguments, struct outcome *outcome);
void webgpu_unload(struct device *device, struct kernel *kernel);
void webgpu_launch(struct device *device, struct kernel *kernel, size_t lap);

/* workgroup.c */
/* Fails the device unless the entry has the launch's block, and its workgroup memory is within the
 * limit. Gives the bytes of that memory, or -1. The entry must be the one that is marked as used,
 * and the device must not have failed yet. */
int32_t webgpu_check_workgroup(struct webgpu *gpu, const struct wgsl_module *module,
                               const struct launch *launch);

/* screen.c */
void webgpu_screen_load(struct webgpu *gpu);
void webgpu_screen(struct device *device, const struct screening *screenings, size_t count,
                   uint64_t *results);
void webgpu_evict(struct device *device, const struct device_argument *arguments, size_t count);

static inline size_t webgpu_smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t webgpu_round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}
