/* The WebGPU back end runs WGSL through wgpu-native. platform.c loads the library and opens an
 * adapter, compiler.c checks a shader, kernel.c binds and launches it, and screen.c checks what it
 * wrote. This file holds commands, memory and the stopwatch.
 *
 * Commands gather in one encoder, which is submitted when a result is needed, so a slow host leaves
 * no gap inside a lap. WebGPU moves only whole 32-bit words, so a part of one is read, changed and
 * written back. */
#include "device/webgpu/webgpu.h"

#include <inttypes.h>
#include <string.h>

enum { WORD = 4, TRANSFER_BYTES = 16 << 20, PATTERN_BYTES = 1 << 20 };

WGPUCommandEncoder webgpu_record(struct webgpu *gpu)
{
    if (!gpu->encoder && !gpu->device.fault.fatal)
        gpu->encoder = wgpu.DeviceCreateCommandEncoder(gpu->handle, NULL);
    return gpu->device.fault.fatal ? NULL : gpu->encoder;
}

/* wgpu-native aborts if it is given invalid commands, so those are dropped. Nobody knows then what
 * the buffers hold. */
static void submit(struct webgpu *gpu)
{
    if (!webgpu_record(gpu))
        return;
    size_t errors = gpu->error_count;
    WGPUCommandBuffer commands = wgpu.CommandEncoderFinish(gpu->encoder, NULL);
    if (gpu->error_count == errors)
        wgpu.QueueSubmit(gpu->queue, 1, &commands);
    gpu->device.fault.fatal |= gpu->error_count != errors;
    wgpu.CommandBufferRelease(commands);
    wgpu.CommandEncoderRelease(gpu->encoder);
    gpu->encoder = NULL;
}

void webgpu_flush(struct webgpu *gpu)
{
    if (gpu->encoder || gpu->written)
        submit(gpu);
    if (!gpu->device.fault.fatal)
        wgpu.DevicePoll(gpu->handle, true, NULL);
    gpu->written = 0;
}

/* Gives NULL after recording a fault. */
static WGPUBuffer create_buffer(struct webgpu *gpu, uint64_t usage, size_t size)
{
    size_t errors = gpu->error_count;
    WGPUBuffer buffer =
        wgpu.DeviceCreateBuffer(gpu->handle, &(WGPUBufferDescriptor){.usage = usage, .size = size});
    if (gpu->error_count == errors)
        return buffer;
    wgpu.BufferRelease(buffer);
    return NULL;
}

static struct device *webgpu_open(const struct device_info *info, struct error *error)
{
    struct webgpu *gpu = webgpu_connect(info, error);
    if (!gpu)
        return NULL;
    WGPUQuerySetDescriptor queries = {.type = WGPUQueryType_Timestamp,
                                      .count = 2 * DEVICE_MAX_LAPS};
    if (gpu->has_timestamps)
        gpu->timestamps = wgpu.DeviceCreateQuerySet(gpu->handle, &queries);
    gpu->ticks = create_buffer(gpu, WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc,
                               queries.count * sizeof(uint64_t));
    gpu->readback =
        create_buffer(gpu, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, TRANSFER_BYTES);
    webgpu_screen_load(gpu);
    if (!device_failed(&gpu->device))
        return &gpu->device;
    error_format(error, ERROR_FAILED, "cannot open %s: %s", info->name,
                 gpu->device.fault.error.message);
    return NULL;
}

static void webgpu_allocate(struct device *device, struct memory *memory)
{
    struct webgpu *gpu = DEVICE_AS(struct webgpu, device);
    size_t size = webgpu_round_up(memory->size + 2 * memory->margin + 1, 16);
    memory->web_buffer = NULL;
    if (size > gpu->limits.maxBufferSize)
        device_fail(device, STATUS_RESOURCE_LIMIT,
                    "a buffer needs %zu bytes; the device allocates at most %" PRIu64 " at once",
                    size, gpu->limits.maxBufferSize);
    else
        memory->web_buffer = create_buffer(gpu,
                                           WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst |
                                               WGPUBufferUsage_Storage | WGPUBufferUsage_Uniform,
                                           size);
    memory->allocated = memory->web_buffer != NULL;
}

static void webgpu_release(struct device *device, struct memory *memory)
{
    webgpu_flush(DEVICE_AS(struct webgpu, device));
    wgpu.BufferRelease(memory->web_buffer);
}

static void copy_words(struct webgpu *gpu, WGPUBuffer to, size_t to_offset, WGPUBuffer from,
                       size_t from_offset, size_t size)
{
    if (size && webgpu_record(gpu))
        wgpu.CommandEncoderCopyBufferToBuffer(gpu->encoder, from, from_offset, to, to_offset, size);
}

static void take_mapping(uint32_t status, WGPUStringView message, void *is_mapped, void *unused)
{
    (void)message, (void)unused;
    *(bool *)is_mapped = status == WGPUMapAsyncStatus_Success;
}

static void read_bytes(struct webgpu *gpu, WGPUBuffer from, size_t offset, size_t size, void *data)
{
    for (size_t done = 0; done < size;) {
        size_t skipped = (offset + done) % WORD;
        size_t part = webgpu_smaller(size - done, TRANSFER_BYTES - skipped);
        size_t span = webgpu_round_up(skipped + part, WORD);
        copy_words(gpu, gpu->readback, 0, from, offset + done - skipped, span);
        submit(gpu);
        if (gpu->device.fault.fatal)
            return;
        bool is_mapped = false;
        wgpu.BufferMapAsync(gpu->readback, WGPUMapMode_Read, 0, span,
                            (WGPUBufferMapCallbackInfo){.mode = WGPUCallbackMode_AllowSpontaneous,
                                                        .callback = take_mapping,
                                                        .userdata1 = &is_mapped});
        wgpu.DevicePoll(gpu->handle, true, NULL);
        gpu->written = 0;
        if (!is_mapped) {
            device_fail(&gpu->device, STATUS_CRASH, "the device did not give its results back");
            gpu->device.fault.fatal = true;
            return;
        }
        const char *mapped = wgpu.BufferGetConstMappedRange(gpu->readback, 0, span);
        memcpy((char *)data + done, mapped + skipped, part);
        wgpu.BufferUnmap(gpu->readback);
        done += part;
    }
}

static const void *webgpu_read(struct device *device, struct region from, struct text *spare)
{
    char *data = text_reserve(spare, from.size);
    read_bytes(DEVICE_AS(struct webgpu, device), from.memory->web_buffer, from.offset, from.size,
               data);
    return data;
}

/* The queue does a write ahead of the next submission, so what is recorded must go first. */
static void write_words(struct webgpu *gpu, WGPUBuffer to, size_t offset, const void *data,
                        size_t size)
{
    if (gpu->written >= TRANSFER_BYTES)
        webgpu_flush(gpu);
    else if (gpu->encoder)
        submit(gpu);
    if (!gpu->device.fault.fatal)
        wgpu.QueueWriteBuffer(gpu->queue, to, offset, data, size);
    gpu->written += size;
}

static void webgpu_write(struct device *device, struct region to, const void *data)
{
    struct webgpu *gpu = DEVICE_AS(struct webgpu, device);
    WGPUBuffer buffer = to.memory->web_buffer;
    for (size_t done = 0, part; done < to.size; done += part) {
        size_t at = to.offset + done, skipped = at % WORD, left = to.size - done;
        if (!skipped && left >= WORD) {
            part = webgpu_smaller(left - left % WORD, TRANSFER_BYTES);
            write_words(gpu, buffer, at, (const char *)data + done, part);
            continue;
        }
        char word[WORD] = {0};
        part = webgpu_smaller(WORD - skipped, left);
        read_bytes(gpu, buffer, at - skipped, WORD, word);
        memcpy(word + skipped, (const char *)data + done, part);
        write_words(gpu, buffer, at - skipped, word, WORD);
    }
}

static void webgpu_copy(struct device *device, struct region to, struct region from)
{
    size_t whole = to.offset % WORD || from.offset % WORD ? 0 : to.size - to.size % WORD;
    copy_words(DEVICE_AS(struct webgpu, device), to.memory->web_buffer, to.offset,
               from.memory->web_buffer, from.offset, whole);
    struct region rest = {from.memory, from.offset + whole, to.size - whole};
    struct text spare = {0};
    if (rest.size)
        webgpu_write(device, (struct region){to.memory, to.offset + whole, rest.size},
                     webgpu_read(device, rest, &spare));
    text_free(&spare);
}

/* WebGPU fills only with zeros, so a fill copies from a buffer that holds its pattern. */
static WGPUBuffer pattern_source(struct webgpu *gpu, uint16_t pattern)
{
    for (size_t i = 0; i < webgpu_smaller(gpu->pattern_count, WEBGPU_PATTERNS); i++)
        if (gpu->patterns[i].value == pattern)
            return gpu->patterns[i].buffer;
    size_t slot = gpu->pattern_count % WEBGPU_PATTERNS;
    WGPUBuffer *buffer = &gpu->patterns[slot].buffer;
    if (!*buffer)
        *buffer =
            create_buffer(gpu, WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst, PATTERN_BYTES);
    if (!*buffer)
        return NULL;
    uint16_t *content = memory_new(PATTERN_BYTES / sizeof *content, sizeof *content);
    for (size_t i = 0; i < PATTERN_BYTES / sizeof *content; i++)
        content[i] = pattern;
    write_words(gpu, *buffer, 0, content, PATTERN_BYTES);
    free(content);
    gpu->patterns[slot].value = pattern;
    gpu->pattern_count++;
    return *buffer;
}

static void webgpu_fill(struct device *device, struct region region, uint16_t pattern)
{
    struct webgpu *gpu = DEVICE_AS(struct webgpu, device);
    size_t head = webgpu_smaller(region.offset % WORD, region.size),
           tail = (region.size - head) % WORD;
    size_t start = region.offset + head, size = region.size - head - tail;
    webgpu_write(device, (struct region){region.memory, region.offset, head}, &pattern);
    webgpu_write(device, (struct region){region.memory, start + size, tail}, &pattern);
    WGPUBuffer source = pattern_source(gpu, pattern);
    device->fault.fatal |= !source;
    for (size_t done = 0; done < size; done += PATTERN_BYTES)
        copy_words(gpu, region.memory->web_buffer, start + done, source, 0,
                   webgpu_smaller(size - done, PATTERN_BYTES));
}

static void webgpu_finish(struct device *device, double *laps_ms, size_t count)
{
    struct webgpu *gpu = DEVICE_AS(struct webgpu, device);
    webgpu_flush(gpu);
    /* After a fault some laps have not run, and waiting for their timestamps would never end. */
    if (!count || device_failed(device) || device->fault.fatal)
        return;
    if (!gpu->has_timestamps) {
        memcpy(laps_ms, gpu->host_laps_ms, count * sizeof *laps_ms);
        return;
    }
    uint64_t ticks[2 * DEVICE_MAX_LAPS] = {0};
    wgpu.CommandEncoderResolveQuerySet(webgpu_record(gpu), gpu->timestamps, 0, 2 * (uint32_t)count,
                                       gpu->ticks, 0);
    read_bytes(gpu, gpu->ticks, 0, 2 * count * sizeof *ticks, ticks);
    double tick_ms = 1e-6 * wgpu.QueueGetTimestampPeriod(gpu->queue);
    for (size_t i = 0; i < count; i++)
        laps_ms[i] = tick_ms * (double)(ticks[2 * i + 1] - ticks[2 * i]);
}

const struct device_class webgpu_device = {
    .list = webgpu_list,
    .open = webgpu_open,
    .allocate = webgpu_allocate,
    .release = webgpu_release,
    .write = webgpu_write,
    .read = webgpu_read,
    .copy = webgpu_copy,
    .fill = webgpu_fill,
    .evict = webgpu_evict,
    .screen = webgpu_screen,
    .load = webgpu_load,
    .unload = webgpu_unload,
    .launch = webgpu_launch,
    .finish = webgpu_finish,
};
