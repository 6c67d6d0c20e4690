/* Loads a user's kernel on a GPU, checks that it can launch, and launches it. */
#include <inttypes.h>
#include <math.h>

#include "core/results/metric.h"
#include "device/gpu/gpu.h"
#include "device/gpu/parts.h"
#include "device/gpu/routine.h"
#include "device/kept_code.h"
#include "device/relocation.h"

struct bound_launch {
    struct loaded_part part;
    gpu_function function;
    void **parameters;
    double registers, local_bytes, shared_bytes, occupancy, waves;
};

struct kernel {
    struct arena arena;
    gpu_module module;
    bool is_kept;
    const struct launch_plan *plan;
    const struct binary *binary;
    const struct device_argument *arguments;
    struct bound_launch *launches;
    struct routine routine; /* if the plan has one */
};

static void raise_to(int32_t *most, int64_t value)
{
    if (value > *most)
        *most = value > INT32_MAX ? INT32_MAX : (int32_t)value;
}

static void claim_resources(struct gpu *gpu, const struct launch *launch, gpu_function function,
                            const struct kernel_needs *needs, struct outcome *outcome)
{
    int64_t shared = (int64_t)needs->shared_bytes + launch->shared_bytes;
    raise_to(&outcome->registers, needs->registers);
    raise_to(&outcome->local_bytes, needs->local_bytes);
    raise_to(&outcome->shared_bytes, shared);

    double threads = device_volume(launch->block);
    int64_t most_shared = gpu->device.info.limits.max_shared_bytes;
    if (threads > needs->max_threads)
        device_fail(&gpu->device, STATUS_RESOURCE_LIMIT,
                    "a block has %.0f threads, but with %d registers each this kernel allows %d",
                    threads, needs->registers, needs->max_threads);
    else if (shared > most_shared)
        device_fail(&gpu->device, STATUS_RESOURCE_LIMIT,
                    "a block needs %" PRId64 " bytes of shared memory; the device has %" PRId64,
                    shared, most_shared);
    else if (launch->shared_bytes && gpu->vendor->allow_shared)
        gpu_check(gpu, gpu->vendor->allow_shared(function, (int)launch->shared_bytes),
                  "asking for shared memory");
}

/* A driver would call these an invalid argument, and not say which. */
static void check_extents(struct gpu *gpu, const struct launch *launch)
{
    for (size_t axis = 0; axis < 3; axis++) {
        uint32_t threads = launch->block[axis], blocks = launch->grid[axis];
        uint32_t most_threads = gpu->vendor->most_threads[axis];
        uint32_t most_blocks = gpu->vendor->most_blocks(axis, threads ? threads : 1);
        if (threads > most_threads)
            device_fail(&gpu->device, STATUS_RESOURCE_LIMIT,
                        "a block has %u threads along %c; the device allows %u", threads,
                        "xyz"[axis], most_threads);
        else if (blocks > most_blocks)
            device_fail(&gpu->device, STATUS_RESOURCE_LIMIT,
                        "the grid has %u blocks along %c; the device allows %u", blocks,
                        "xyz"[axis], most_blocks);
    }
}

static void note_figures(const struct gpu *gpu, const struct launch *launch,
                         const struct kernel_needs *needs, struct bound_launch *bound)
{
    bound->registers = needs->registers;
    bound->local_bytes = needs->local_bytes;
    bound->shared_bytes = (double)needs->shared_bytes + launch->shared_bytes;
    bound->occupancy = bound->waves = NAN;
    double threads = device_volume(launch->block);
    int blocks = 0;
    if (device_failed(&gpu->device) || gpu->unit_threads <= 0 ||
        gpu->call.resident_blocks(&blocks, bound->function, (int)threads, launch->shared_bytes) !=
            0 ||
        blocks <= 0)
        return;
    const struct device_limits *limits = &gpu->device.info.limits;
    double warp = (double)limits->warp_size;
    bound->occupancy = 100 * blocks * ceil(threads / warp) * warp / gpu->unit_threads;
    bound->waves = device_volume(launch->grid) / (blocks * (double)limits->units);
}

/* All blocks of a cooperative launch must be resident at once. */
static void check_cooperative(struct gpu *gpu, const struct launch *launch,
                              const struct bound_launch *bound)
{
    if (!gpu->launch_cooperative)
        device_fail(&gpu->device, STATUS_LAUNCH_ERROR, "this %s has no cooperative launches",
                    gpu->vendor->driver);
    else if (bound->waves > 1)
        device_fail(
            &gpu->device, STATUS_RESOURCE_LIMIT,
            "a cooperative launch has %.0f blocks, but only %.0f of them fit on the device at once",
            device_volume(launch->grid), device_volume(launch->grid) / bound->waves);
}

/* The driver would read whatever the kernel declares, past the end of our list if need be. */
static void check_parameters(struct gpu *gpu, const struct launch *launch,
                             const struct kernel_needs *needs,
                             const struct device_argument *arguments)
{
    size_t count = needs->parameters.count;
    for (size_t i = 0; i < count && i < launch->argument_count; i++) {
        const struct device_argument *argument = &arguments[launch->arguments[i]];
        size_t size = needs->parameters.items[i];
        size_t given = argument->is_buffer ? sizeof(gpu_address) : argument->scalar_size;
        if (launch_tensor_map(launch, i))
            given = TENSOR_MAP_BYTES;
        if (size != given)
            device_fail(&gpu->device, STATUS_LAUNCH_ERROR,
                        "parameter %zu of %s has %zu bytes, but the problem gives it %zu", i + 1,
                        launch->entry, size, given);
    }
    /* Arguments beyond the kernel's are harmless: T1 files pass constant memory so. */
    if (count > launch->argument_count)
        device_fail(&gpu->device, STATUS_LAUNCH_ERROR,
                    "%s takes %zu arguments, but the problem gives it %zu", launch->entry, count,
                    launch->argument_count);
}

/* A captured launch passes the application's own bytes, so the kernel must take just those. */
static void **bind_captured(struct gpu *gpu, const struct launch *launch,
                            const struct kernel_needs *needs)
{
    const struct captured_launch *captured = &gpu->device.relocation->launch;
    bool fits = needs->parameters.count == captured->parameter_count;
    for (size_t i = 0; i < captured->parameter_count && fits; i++)
        fits = needs->parameters.items[i] == captured->parameters[i].size;
    if (!fits)
        device_fail(&gpu->device, STATUS_LAUNCH_ERROR,
                    "%s must keep the parameters of the application's kernel", launch->entry);
    return gpu->device.relocation->parameters;
}

/* The compiler drops the variables that the kernel does not use. */
static void fill_captured_variables(struct gpu *gpu, gpu_module module)
{
    const struct captured_launch *captured = &gpu->device.relocation->launch;
    for (size_t i = 0; i < captured->variable_count; i++) {
        const struct captured_variable *variable = &captured->variables[i];
        gpu_address address;
        size_t room;
        if (!variable->content.size ||
            gpu->call.module_global(&address, &room, module, variable->name) != 0)
            continue;
        size_t size = room < variable->content.size ? room : variable->content.size;
        gpu_check(gpu, gpu->call.write(address, variable->content.data, size), variable->name);
    }
}

static void **bind_parameters(struct gpu *gpu, struct arena *arena, const struct launch *launch,
                              struct device_argument *arguments)
{
    void **parameters = arena_new(arena, launch->argument_count, sizeof *parameters);
    gpu_address *addresses = arena_new(arena, launch->argument_count, sizeof *addresses);
    for (size_t i = 0; i < launch->argument_count; i++) {
        struct device_argument *argument = &arguments[launch->arguments[i]];
        parameters[i] = device_argument_value(argument);
        if (argument->is_buffer) {
            addresses[i] = gpu_address_of(region_inside(&argument->memory));
            parameters[i] = &addresses[i];
        }
        const struct tensor_map *map = launch_tensor_map(launch, i);
        if (map && gpu->vendor->encode_map)
            parameters[i] = gpu->vendor->encode_map(gpu, arena, map, addresses[i]);
        else if (map)
            device_fail(&gpu->device, STATUS_LAUNCH_ERROR, "only NVIDIA's GPUs have tensor maps");
    }
    return parameters;
}

static void fill_symbol(struct gpu *gpu, gpu_module module, const struct symbol *symbol,
                        const char *linked_name, const struct device_argument *argument)
{
    gpu_address address;
    size_t room;
    if (!gpu_check(gpu, gpu->call.module_global(&address, &room, module, linked_name),
                   symbol->name))
        return;
    size_t size = argument->is_buffer ? argument->memory.size : argument->scalar_size;
    if (size > room)
        device_fail(&gpu->device, STATUS_LAUNCH_ERROR,
                    "the symbol %s has %zu bytes, but its argument has %zu", symbol->name, room,
                    size);
    else if (argument->is_buffer)
        gpu_check(
            gpu,
            gpu->call.copy(address, gpu_address_of(region_inside(&argument->memory)), size, NULL),
            symbol->name);
    else
        gpu_check(gpu, gpu->call.write(address, &argument->scalar, size), symbol->name);
}

void gpu_refresh(struct device *device, struct kernel *kernel)
{
    const struct launch_plan *plan = kernel->plan;
    if (device->relocation && kernel->module && !device_failed(device))
        fill_captured_variables(DEVICE_AS(struct gpu, device), kernel->module);
    for (size_t i = 0; i < plan->symbol_count && !device_failed(device); i++)
        fill_symbol(DEVICE_AS(struct gpu, device), kernel->module, &plan->symbols[i],
                    kernel->binary->names[plan->launch_count + i],
                    &kernel->arguments[plan->symbols[i].argument]);
}

static void unload_module(struct device *device, void *module)
{
    DEVICE_AS(struct gpu, device)->call.module_unload(module);
}

static void load_module(struct gpu *gpu, struct kernel *kernel)
{
    struct bytes code = kernel->binary->code;
    kernel->module = kept_code_find(code);
    kernel->is_kept = kernel->module != NULL;
    if (!kernel->is_kept &&
        gpu_check(gpu, gpu->call.module_load(&kernel->module, code.data), "loading the kernel"))
        kernel->is_kept = kept_code_add(code, kernel->module, unload_module);
}

struct kernel *gpu_load(struct device *device, const struct executable *executable,
                        struct device_argument *arguments, struct outcome *outcome)
{
    struct gpu *gpu = DEVICE_AS(struct gpu, device);
    const struct launch_plan *plan = &executable->plan;
    const struct binary *binary = &executable->binary;
    struct kernel *kernel = memory_new(1, sizeof *kernel);
    kernel->plan = plan;
    kernel->binary = binary;
    kernel->arguments = arguments;
    if (plan->vendor.routine != VENDOR_NONE) {
        routine_open(gpu, &plan->vendor, arguments, &kernel->routine);
        return kernel;
    }
    kernel->launches = arena_new(&kernel->arena, plan->launch_count, sizeof *kernel->launches);
    if (!binary->part_count)
        load_module(gpu, kernel);
    size_t widest = device_widest_launch(plan);
    for (size_t i = 0; i < plan->launch_count && !device_failed(device); i++) {
        const struct launch *launch = &plan->launches[i];
        struct bound_launch *bound = &kernel->launches[i];
        bool is_part = binary->part_count > 0;
        gpu_module module =
            is_part ? gpu_part_load(gpu, &bound->part, binary, i, launch) : kernel->module;
        if (device_failed(device) ||
            !gpu_check(gpu, gpu->call.module_function(&bound->function, module, binary->names[i]),
                       launch->entry))
            break;
        struct kernel_needs needs = {0};
        gpu->vendor->read_needs(gpu, bound->function, is_part ? bound->part.code : binary->code,
                                binary->names[i], &needs);
        if (is_part && needs.parameters.count >= PART_HIDDEN_PARAMETERS)
            needs.parameters.count -= PART_HIDDEN_PARAMETERS;
        claim_resources(gpu, launch, bound->function, &needs, outcome);
        check_extents(gpu, launch);
        if (device->relocation)
            bound->parameters = bind_captured(gpu, launch, &needs);
        else
            check_parameters(gpu, launch, &needs, arguments);
        note_figures(gpu, launch, &needs, bound);
        if (launch->cooperative)
            check_cooperative(gpu, launch, bound);
        if (i == widest) {
            outcome->occupancy = bound->occupancy;
            outcome->waves = bound->waves;
        }
        free(needs.parameters.items);
        if (!device->relocation)
            bound->parameters = bind_parameters(gpu, &kernel->arena, launch, arguments);
        if (is_part)
            bound->parameters = gpu_part_bind(&kernel->arena, &bound->part, bound->parameters,
                                              launch->argument_count);
    }
    gpu_refresh(device, kernel);
    return kernel;
}

void gpu_describe(struct arena *arena, const struct kernel *kernel, size_t launch,
                  struct counters *counters)
{
    const struct bound_launch *bound = &kernel->launches[launch];
    metric_put(arena, counters, METRIC_REGISTERS, bound->registers);
    metric_put(arena, counters, METRIC_LOCAL_BYTES, bound->local_bytes);
    metric_put(arena, counters, METRIC_SHARED_BYTES, bound->shared_bytes);
    metric_put(arena, counters, METRIC_THEORETICAL_OCCUPANCY, bound->occupancy);
    metric_put(arena, counters, METRIC_WAVES, bound->waves);
}

void gpu_unload(struct device *device, struct kernel *kernel)
{
    if (kernel->routine.library)
        routine_close(&kernel->routine);
    if (kernel->module && !kernel->is_kept)
        unload_module(device, kernel->module);
    for (size_t i = 0; kernel->launches && i < kernel->plan->launch_count; i++)
        gpu_part_unload(DEVICE_AS(struct gpu, device), &kernel->launches[i].part);
    arena_free(&kernel->arena);
    free(kernel);
}

void gpu_launch(struct device *device, struct kernel *kernel, size_t lap)
{
    struct gpu *gpu = DEVICE_AS(struct gpu, device);
    gpu_check(gpu, gpu->call.event_record(gpu->starts[lap], NULL), "starting the timer");
    if (kernel->plan->vendor.routine != VENDOR_NONE && !device_failed(device))
        routine_run(&kernel->routine);
    for (size_t i = 0; i < kernel->plan->launch_count && !device_failed(device); i++) {
        const struct launch *launch = &kernel->plan->launches[i];
        const struct bound_launch *bound = &kernel->launches[i];
        const uint32_t *grid = launch->grid, *block = launch->block;
        gpu_result result =
            launch->cooperative
                ? gpu->launch_cooperative(bound->function, grid[0], grid[1], grid[2], block[0],
                                          block[1], block[2], launch->shared_bytes, NULL,
                                          bound->parameters)
                : gpu->call.launch(bound->function, grid[0], grid[1], grid[2], block[0], block[1],
                                   block[2], launch->shared_bytes, NULL, bound->parameters, NULL);
        gpu_check(gpu, result, "launching the kernel");
    }
    gpu_check(gpu, gpu->call.event_record(gpu->ends[lap], NULL), "stopping the timer");
}
