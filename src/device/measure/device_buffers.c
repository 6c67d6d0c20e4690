#include "device/measure/device_buffers.h"

#include <sys/mman.h>

#include "base/random.h"
#include "core/problem/tolerance.h"
#include "device/measure/records.h"
#include "device/relocation.h"

/* Margins keep the alignment that any allocator gives. On a CPU they differ from one buffer to
 * the next, since equal offsets within a page would alias in the cache. */
enum { GPU_MARGIN = 1 << 16, CPU_MARGIN = 4096, STAGGER = 512 };
enum { MOST_SPACERS = 8, MOST_SPACER_PAGES = 16, GPU_PAGE = 2 << 20 };

/* A GPU's driver hands out again the pages that were freed last, even to another process. Then
 * every replicate would find its buffers in the same memory channels and cache slices, and miss how
 * much the next job can differ. So later replicates put allocations of random sizes between their
 * buffers, and free them once the buffers are in place. */
struct spacers {
    struct random random;
    size_t count, most;
    struct memory items[MOST_SPACERS];
};

static struct spacers plan_spacers(const struct device_buffers *buffers,
                                   const struct execution *execution)
{
    const struct device_info *info = &buffers->device->info;
    /* Spacers must not be why buffers do not fit. A buffer may have a copy beside it. */
    size_t needed = 2 * (buffers->layout.inputs_size + buffers->layout.expected_size) +
                    (size_t)MOST_SPACERS * MOST_SPACER_PAGES * GPU_PAGE;
    bool is_due = execution->rounds && info->is_gpu && (int64_t)needed < info->memory_bytes / 4 * 3;
    return (struct spacers){.random = {execution->seed}, .most = is_due ? MOST_SPACERS : 0};
}

static void add_spacer(struct device *device, struct spacers *spacers)
{
    if (spacers->count == spacers->most)
        return;
    struct memory *spacer = &spacers->items[spacers->count++];
    spacer->size = (1 + random_below(&spacers->random, MOST_SPACER_PAGES)) * GPU_PAGE;
    device->class->allocate(device, spacer);
}

static void fill_evenly(struct device_buffers *buffers, struct region region, uint16_t poison)
{
    region.size += region.size % 2; /* every allocation has a byte to spare */
    if (region.size)
        buffers->device->class->fill(buffers->device, region, poison);
}

static void add_checksum(struct device_buffers *buffers, struct region region)
{
    ARRAY_PUSH(buffers->screenings, (struct screening){.region = region});
}

static void allocate_copy(struct device_buffers *buffers, struct memory *copy, size_t size)
{
    copy->size = size;
    buffers->device->class->allocate(buffers->device, copy);
    add_checksum(buffers, region_inside(copy));
}

static void set_up_buffer(struct device_buffers *buffers, size_t index,
                          const struct data_place *place)
{
    struct device *device = buffers->device;
    struct guarded_buffer *buffer = &buffers->items[index];
    const struct operand *operand = buffer->operand;
    struct memory *memory = &buffers->arguments[index].memory;
    memory->size = place->size;
    memory->margin = device->info.is_gpu ? GPU_MARGIN : CPU_MARGIN + STAGGER * (index % 8);
    memory->margin =
        buffers->bare ? 0 : memory->margin + STAGGER * (buffers->shift * (index + 1) % 16);
    if (buffers->misaligned && !operand->record)
        memory->margin += MALLOC_ALIGNMENT;
    device->class->allocate(device, memory);
    buffer->poison = buffer->guard = poison_of(&buffers->workload, index);
    if (operand->access != ACCESS_OUT)
        buffer->initial = buffers->files[buffers->kind == EXECUTE_CONFIRM] + place->initial;
    if (operand_is_output(operand) && !execution_is_blind(buffers->kind))
        buffer->expected = buffers->files[1] + place->expected;

    add_checksum(buffers, front_guard(memory));
    add_checksum(buffers, rear_guard(memory));
    if (operand->access == ACCESS_IN)
        add_checksum(buffers, region_inside(memory));
    if (buffers->kind == EXECUTE_REFERENCE)
        return;
    if (buffer->initial && operand->access != ACCESS_IN && device->class->copy)
        allocate_copy(buffers, &buffer->initial_copy, place->size);
    if (buffer->expected && !operand->tolerance.given)
        buffer->allowances = (const void *)(buffers->files[1] + place->allowances);
    if (buffer->expected && device->class->screen) {
        allocate_copy(buffers, &buffer->expected_copy, place->size);
        bool screens_allowances = buffer->allowances && dtype_is_floating(operand->type);
        if (screens_allowances)
            allocate_copy(buffers, &buffer->allowances_copy, operand->count * sizeof(uint16_t));
        ARRAY_PUSH(buffers->screenings,
                   (struct screening){region_inside(memory), &buffer->expected_copy, operand->type,
                                      operand->tolerance.absolute, operand->tolerance.relative,
                                      screens_allowances ? &buffer->allowances_copy : NULL});
    }
}

static size_t file_size(const struct device_buffers *buffers, size_t file)
{
    return file == 1 && !execution_is_blind(buffers->kind) ? buffers->layout.expected_size
                                                           : buffers->layout.inputs_size;
}

/* Privately, so that no kernel can change the worker's copy; only a reference writes there. */
static void map_file(struct device_buffers *buffers, size_t file, int descriptor)
{
    bool writes = file == 1 && buffers->kind == EXECUTE_REFERENCE;
    void *data = mmap(NULL, file_size(buffers, file), writes ? PROT_READ | PROT_WRITE : PROT_READ,
                      (writes ? MAP_SHARED : MAP_PRIVATE) | MAP_POPULATE, descriptor, 0);
    if (data == MAP_FAILED)
        device_fail(buffers->device, STATUS_INFRASTRUCTURE, "cannot map the problem's data");
    else
        buffers->files[file] = data;
}

static void release(struct device_buffers *buffers, struct memory *memory)
{
    if (memory->allocated)
        buffers->device->class->release(buffers->device, memory);
}

struct device_buffers *device_buffers_create(struct device *device,
                                             const struct execution *execution, const int files[2])
{
    struct device_buffers *buffers = memory_new(1, sizeof *buffers);
    buffers->device = device;
    buffers->data_id = execution->data_id;
    buffers->kind = execution->kind;
    buffers->shift = execution->shift;
    buffers->bare = execution->bare;
    buffers->misaligned = execution->misaligned;
    size_t count = execution->workload.count;
    struct operand *operands =
        arena_copy(&buffers->arena, execution->workload.operands, count, sizeof *operands);
    buffers->workload = execution->workload;
    buffers->workload.operands = operands;
    buffers->arguments = arena_new(&buffers->arena, count, sizeof *buffers->arguments);
    buffers->items = arena_new(&buffers->arena, count, sizeof *buffers->items);

    buffers->layout = data_layout(&buffers->arena, &buffers->workload);
    for (size_t file = 0; file < 2; file++)
        map_file(buffers, file, files[file]);
    struct spacers spacers = plan_spacers(buffers, execution);
    for (size_t i = 0; i < count && !device_failed(device); i++) {
        operands[i].name = string_intern(operands[i].name);
        operands[i].record = record_copy(&buffers->arena, operands[i].record);
        buffers->items[i].operand = &operands[i];
        buffers->arguments[i] =
            (struct device_argument){.is_buffer = operands[i].is_buffer,
                                     .scalar = operands[i].scalar,
                                     .scalar_size = dtype_size(operands[i].type)};
        if (operands[i].is_buffer) {
            add_spacer(device, &spacers);
            set_up_buffer(buffers, i, &buffers->layout.places[i]);
        }
    }
    for (size_t i = 0; i < spacers.count; i++)
        release(buffers, &spacers.items[i]);
    if (execution->workload.captured.size)
        device->relocation =
            relocation_create(&buffers->arena, execution->workload.captured, buffers->arguments);
    for (size_t file = 0; file <= execution_is_blind(buffers->kind) && !device_failed(device);
         file++)
        records_relocate(buffers, buffers->files[file]);
    buffers->clean_results =
        arena_new(&buffers->arena, buffers->screenings.count, sizeof *buffers->clean_results);
    if (!device_failed(device))
        device_buffers_repair(buffers);
    return buffers;
}

void device_buffers_free(struct device_buffers *buffers)
{
    if (!buffers)
        return;
    buffers->device->class->finish(buffers->device, NULL, 0);
    buffers->device->relocation = NULL;
    for (size_t i = 0; i < buffers->workload.count; i++) {
        release(buffers, &buffers->arguments[i].memory);
        release(buffers, &buffers->items[i].initial_copy);
        release(buffers, &buffers->items[i].expected_copy);
        release(buffers, &buffers->items[i].allowances_copy);
    }
    for (size_t file = 0; file < 2; file++)
        if (buffers->files[file])
            munmap(buffers->files[file], file_size(buffers, file));
    free(buffers->screenings.items);
    text_free(&buffers->spare);
    arena_free(&buffers->arena);
    free(buffers);
}

void device_buffers_repair(struct device_buffers *buffers)
{
    struct device *device = buffers->device;
    const struct device_class *class = device->class;
    for (size_t i = 0; i < buffers->workload.count; i++) {
        const struct guarded_buffer *buffer = &buffers->items[i];
        const struct memory *memory = &buffers->arguments[i].memory;
        if (!buffer->operand->is_buffer)
            continue;
        fill_evenly(buffers, (struct region){memory, 0, memory->size + 2 * memory->margin},
                    buffer->guard);
        if (buffer->initial)
            class->write(device, region_inside(memory), buffer->initial);
        if (buffer->initial_copy.allocated)
            class->copy(device, region_inside(&buffer->initial_copy), region_inside(memory));
        if (buffer->expected_copy.allocated)
            class->write(device, region_inside(&buffer->expected_copy), buffer->expected);
        if (buffer->allowances_copy.allocated)
            class->write(device, region_inside(&buffer->allowances_copy), buffer->allowances);
    }
    if (!class->screen)
        return;
    class->screen(device, buffers->screenings.items, buffers->screenings.count,
                  buffers->clean_results);
    for (size_t i = 0; i < buffers->screenings.count; i++)
        if (buffers->screenings.items[i].expected)
            buffers->clean_results[i] = 0;
}

/* Filling goes by pairs of bytes, so the last of an odd number is written apart. */
static void poison_output(struct device_buffers *buffers, const struct guarded_buffer *buffer,
                          struct region inside)
{
    size_t odd = inside.size % 2;
    inside.size -= odd;
    fill_evenly(buffers, inside, buffer->poison);
    if (odd)
        buffers->device->class->write(
            buffers->device, (struct region){inside.memory, inside.offset + inside.size, 1},
            &buffer->poison);
}

void device_buffers_reset(struct device_buffers *buffers)
{
    struct device *device = buffers->device;
    for (size_t i = 0; i < buffers->workload.count; i++) {
        const struct guarded_buffer *buffer = &buffers->items[i];
        struct region inside = region_inside(&buffers->arguments[i].memory);
        if (!buffer->operand->is_buffer || buffer->operand->access == ACCESS_IN)
            continue;
        if (!buffer->initial)
            poison_output(buffers, buffer, inside);
        else if (buffer->initial_copy.allocated)
            device->class->copy(device, inside, region_inside(&buffer->initial_copy));
        else
            device->class->write(device, inside, buffer->initial);
    }
}

void device_buffers_change_guards(struct device_buffers *buffers)
{
    for (size_t i = 0; i < buffers->workload.count; i++)
        buffers->items[i].guard = (uint16_t)(0x3f01 + i % 64);
    device_buffers_repair(buffers);
}

void device_buffers_set_inputs(struct device_buffers *buffers, bool decoy)
{
    for (size_t i = 0; i < buffers->workload.count; i++)
        if (buffers->items[i].initial)
            buffers->items[i].initial = buffers->files[decoy] + buffers->layout.places[i].initial;
    device_buffers_repair(buffers);
}
