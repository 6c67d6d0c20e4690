/* Runs lode's own shader, from screen.wgsl. It checks buffers on the device, and its reading also
 * serves to empty the caches. */
#include <float.h>
#include <math.h>

#include "device/webgpu/webgpu.h"

/* Every adapter can bind a piece, at a multiple of ALIGNMENT. */
enum { PIECE_BYTES = 64 << 20, ALIGNMENT = 256, THREADS = 256, TURNS = 32 };
/* WebGPU does not tell the size of a cache. */
enum { GPU_SWEEP = 256 << 20, CPU_SWEEP = 64 << 20 };
enum kind { CHECKSUM, EXACT, FLOAT16, BFLOAT16, FLOAT32 };

/* What the shader is told of a piece, and what it gives back. */
struct slot {
    uint64_t result;
    uint32_t kind, start, end, place;
    float absolute, relative;
    uint32_t has_allowances;
    char padding[ALIGNMENT - 36];
};

struct piece {
    size_t screening, done; /* which one it is part of, and the bytes of that before it */
    WGPUBindGroup group;
};

/* Screenings that are ready to run, with a slot and a dispatch for each piece. */
struct survey {
    ARRAY(struct piece) pieces;
    ARRAY(struct slot) slots;
    struct memory memory; /* holds the slots */
};

static const char source[] = {
#include "screen.wgsl.inc"
};

void webgpu_screen_load(struct webgpu *gpu)
{
    struct text text = {0};
    text_append(&text, source, sizeof source);
#define DECLARE(name) text_printf(&text, "const " #name " = %du;\n", name)
    DECLARE(THREADS), DECLARE(TURNS);
    DECLARE(CHECKSUM), DECLARE(EXACT), DECLARE(BFLOAT16), DECLARE(FLOAT32);
#undef DECLARE
    WGPUShaderModule module = webgpu_create_module(gpu, text_string(&text));
    gpu->screen = webgpu_create_pipeline(gpu, module, "screen", NULL);
    if (!device_failed(&gpu->device))
        gpu->screen_layout = wgpu.ComputePipelineGetBindGroupLayout(gpu->screen, 0);
    wgpu.ShaderModuleRelease(module);
    text_free(&text);
}

static enum kind kind_of(const struct screening *screening)
{
    return !screening->expected                ? CHECKSUM
           : screening->type == DTYPE_FLOAT16  ? FLOAT16
           : screening->type == DTYPE_BFLOAT16 ? BFLOAT16
           : screening->type == DTYPE_FLOAT32  ? FLOAT32
                                               : EXACT;
}

/* A smaller bound is safe, and these keep the shader's sums in range. */
static float narrow_bound(double bound, double most)
{
    return bound < FLT_MIN ? 0 : (float)fmin(bound, most);
}

static struct slot slot_of(const struct screening *screening, size_t done)
{
    size_t start = screening->region.offset % ALIGNMENT;
    enum kind kind = kind_of(screening);
    return (struct slot){
        .kind = kind,
        .start = (uint32_t)start,
        .end = (uint32_t)(start + webgpu_smaller(screening->region.size - done, PIECE_BYTES)),
        .place = (uint32_t)(done / 4),
        .absolute = narrow_bound(screening->absolute, 0x1p125),
        .relative = narrow_bound(screening->relative, 1),
        .has_allowances = screening->allowances && kind != EXACT};
}

static WGPUBindGroupEntry range_of(const struct memory *memory, size_t offset, size_t size)
{
    return (WGPUBindGroupEntry){
        .buffer = memory->web_buffer, .offset = offset, .size = webgpu_round_up(size, 4)};
}

/* An output starts at a multiple of ALIGNMENT, and its copies have no margin. A binding that the
 * piece does not use gets its own data again. */
static WGPUBindGroup bind_piece(struct webgpu *gpu, const struct survey *survey, size_t index,
                                const struct screening *screening)
{
    const struct slot *slot = &survey->slots.items[index];
    size_t done = survey->pieces.items[index].done, width = dtype_size(screening->type);
    WGPUBindGroupEntry actual = range_of(screening->region.memory,
                                         screening->region.offset + done - slot->start, slot->end);
    WGPUBindGroupEntry ranges[] = {
        range_of(&survey->memory, index * sizeof *slot, sizeof *slot), actual,
        screening->expected ? range_of(screening->expected, done, slot->end) : actual,
        slot->has_allowances
            ? range_of(screening->allowances, done / width * 2, slot->end / width * 2)
            : actual};
    for (uint32_t i = 0; i < COUNT_OF(ranges); i++)
        ranges[i].binding = i;
    return wgpu.DeviceCreateBindGroup(gpu->handle,
                                      &(WGPUBindGroupDescriptor){.layout = gpu->screen_layout,
                                                                 .entryCount = COUNT_OF(ranges),
                                                                 .entries = ranges});
}

/* A failure is fatal, since nothing could be checked after it. */
static struct survey *survey_create(struct webgpu *gpu, const struct screening *screenings,
                                    size_t count)
{
    struct device *device = &gpu->device;
    struct survey *survey = memory_new(1, sizeof *survey);
    for (size_t i = 0; i < count; i++)
        for (size_t done = 0; done < screenings[i].region.size; done += PIECE_BYTES) {
            ARRAY_PUSH(survey->pieces, (struct piece){i, done, NULL});
            ARRAY_PUSH(survey->slots, slot_of(&screenings[i], done));
        }
    survey->memory.size = survey->slots.count * sizeof(struct slot);
    device->class->allocate(device, &survey->memory);
    device->fault.fatal |= !survey->memory.allocated;
    if (device->fault.fatal)
        return survey;
    device->class->write(device, region_inside(&survey->memory), survey->slots.items);
    for (size_t i = 0; i < survey->pieces.count; i++) {
        struct piece *piece = &survey->pieces.items[i];
        piece->group = bind_piece(gpu, survey, i, &screenings[piece->screening]);
    }
    return survey;
}

static void survey_record(struct webgpu *gpu, const struct survey *survey)
{
    if (!webgpu_record(gpu))
        return;
    WGPUComputePassEncoder compute =
        wgpu.CommandEncoderBeginComputePass(gpu->encoder, &(WGPUComputePassDescriptor){0});
    wgpu.ComputePassEncoderSetPipeline(compute, gpu->screen);
    for (size_t i = 0; i < survey->pieces.count; i++) {
        uint32_t groups = survey->slots.items[i].end / (4 * THREADS * TURNS) + 1;
        wgpu.ComputePassEncoderSetBindGroup(compute, 0, survey->pieces.items[i].group, 0, NULL);
        wgpu.ComputePassEncoderDispatchWorkgroups(compute, groups, 1, 1);
    }
    wgpu.ComputePassEncoderEnd(compute);
    wgpu.ComputePassEncoderRelease(compute);
}

static void survey_free(struct device *device, struct survey *survey)
{
    for (size_t i = 0; i < survey->pieces.count; i++)
        if (survey->pieces.items[i].group)
            wgpu.BindGroupRelease(survey->pieces.items[i].group);
    if (survey->memory.allocated)
        device->class->release(device, &survey->memory);
    free(survey->pieces.items);
    free(survey->slots.items);
    free(survey);
}

void webgpu_screen(struct device *device, const struct screening *screenings, size_t count,
                   uint64_t *results)
{
    struct webgpu *gpu = DEVICE_AS(struct webgpu, device);
    struct survey *survey = survey_create(gpu, screenings, count);
    survey_record(gpu, survey);
    struct text spare = {0};
    const struct slot *slots = device->class->read(device, region_inside(&survey->memory), &spare);
    for (size_t i = 0; i < count; i++)
        results[i] = 0;
    for (size_t i = 0; i < survey->pieces.count && !device->fault.fatal; i++)
        results[survey->pieces.items[i].screening] += slots[i].result;
    text_free(&spare);
    survey_free(device, survey);
}

/* The area is only read, so that the kernel does not pay for writing dirty lines back. */
void webgpu_evict(struct device *device, const struct device_argument *arguments, size_t count)
{
    (void)arguments, (void)count;
    struct webgpu *gpu = DEVICE_AS(struct webgpu, device);
    if (!gpu->sweep) {
        struct memory *area = &gpu->sweep_area;
        area->size = webgpu_smaller(device->info.is_gpu ? GPU_SWEEP : CPU_SWEEP,
                                    gpu->limits.maxBufferSize - ALIGNMENT);
        device->class->allocate(device, area);
        if (!area->allocated)
            return;
        struct screening whole = {.region = region_inside(area)};
        device->class->fill(device, whole.region, 0x5a3c); /* zeros might be stored compressed */
        gpu->sweep = survey_create(gpu, &whole, 1);
    }
    survey_record(gpu, gpu->sweep);
}
