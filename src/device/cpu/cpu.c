/* The CPU back end. cc.c compiles a kernel to a shared library, which this process loads and calls
 * through a generated function. Buffers lie between unmapped pages, so wild accesses fault. */
#include "device/cpu/cpu.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "core/results/metric.h"
#include "device/counting.h"
#include "device/cpu/cc.h"
#include "device/cpu/heap_guard.h"
#include "device/kept_code.h"
#include "device/library.h"

enum { CACHE_LINE = 64 };

struct cpu {
    struct device device;
    double laps_ms[DEVICE_MAX_LAPS];
};

static cpu_set_t given_cores;

const char *const cpu_thread_runtimes[] = {"libgomp.so.1", "libomp.so", "libomp.so.5",
                                           "libiomp5.so", NULL};

typedef void trampoline(void **arguments);

struct module {
    int file;
    char path[32];
    void *library;
    bool is_kept, has_guarded_heap;
};

struct kernel {
    struct module *module;
    size_t count;
    trampoline **launches;
    void **arguments;
    const double *reported_ms; /* NULL unless the kernel times itself */
};

static const char *model_name(struct arena *arena, const char *fallback)
{
    char line[512];
    const char *name = fallback;
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && name == fallback && fgets(line, sizeof line, file)) {
        const char *colon = strstr(line, ": ");
        if (colon && (string_starts_with(line, "model name") || string_starts_with(line, "cpu\t")))
            name = arena_substring(arena, colon + 2, strcspn(colon + 2, "\n"));
    }
    if (file)
        fclose(file);
    return string_intern(name);
}

static void cpu_list(struct arena *arena, struct device_list *list)
{
    struct utsname system;
    uname(&system);
    struct device_info info = {
        .backend = BACKEND_CPU,
        .name = model_name(arena, system.machine),
        .driver = string_intern(arena_printf(arena, "glibc %s", gnu_get_libc_version())),
        .uuid = string_intern(arena_printf(arena, "CPU-%s", system.nodename)),
        .limits = typical_device_limits,
        .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
        .cache_bytes = sysconf(_SC_LEVEL3_CACHE_SIZE)};
    info.limits.warp_size = 1;
    info.limits.units = sysconf(_SC_NPROCESSORS_ONLN);
    struct error error;
    if (cc_identify(&info, &error) != 0) {
        list->absence =
            string_intern(arena_printf(arena, "%s; set LODE_CC to a C compiler", error.message));
        list->is_faulty = true;
        return;
    }
    list->compiler = info.compiler;
    list->devices = arena_copy(arena, &info, 1, sizeof info);
    list->count = 1;
}

static struct device *cpu_open(const struct device_info *info, struct error *error)
{
    (void)info, (void)error;
    static struct cpu cpu;
    sched_getaffinity(0, sizeof given_cores, &given_cores);
    return &cpu.device;
}

const cpu_set_t *cpu_cores(void)
{
    return &given_cores;
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t usable_size(const struct memory *memory)
{
    return (memory->size + 2 * memory->margin + page_size()) / page_size() * page_size();
}

/* Beyond the margins lies as much unmapped space again, so that a wild access faults. */
static size_t fence_size(const struct memory *memory)
{
    return usable_size(memory) + (1 << 20);
}

/* With no margins, a buffer ends as near its fence as a cache line's alignment allows. */
static size_t lead_size(const struct memory *memory)
{
    return fence_size(memory) +
           (memory->margin ? 0 : (usable_size(memory) - memory->size) / CACHE_LINE * CACHE_LINE);
}

static void cpu_allocate(struct device *device, struct memory *memory)
{
    size_t fence = fence_size(memory), usable = usable_size(memory);
    char *start = mmap(NULL, usable + 2 * fence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start != MAP_FAILED && mprotect(start + fence, usable, PROT_READ | PROT_WRITE) == 0) {
        memory->host = start + lead_size(memory);
        memory->allocated = true;
        return;
    }
    if (start != MAP_FAILED)
        munmap(start, usable + 2 * fence);
    device_fail(device, STATUS_RESOURCE_LIMIT, "no memory for a buffer of %zu bytes", memory->size);
}

static void cpu_release(struct device *device, struct memory *memory)
{
    (void)device;
    munmap(memory->host - lead_size(memory), usable_size(memory) + 2 * fence_size(memory));
}

static void cpu_write(struct device *device, struct region to, const void *data)
{
    (void)device;
    memcpy(to.memory->host + to.offset, data, to.size);
}

static const void *cpu_read(struct device *device, struct region from, struct text *spare)
{
    (void)device, (void)spare;
    return from.memory->host + from.offset;
}

static void cpu_fill(struct device *device, struct region region, uint16_t pattern)
{
    (void)device;
    uint16_t block[256];
    for (size_t i = 0; i < COUNT_OF(block); i++)
        block[i] = pattern;
    char *start = region.memory->host + region.offset;
    for (size_t at = 0; at < region.size; at += sizeof block)
        memcpy(start + at, block,
               region.size - at < sizeof block ? region.size - at : sizeof block);
}

static void flush_line(const char *line)
{
#if defined(__x86_64__)
    __asm__ volatile("clflush %0" : : "m"(*line) : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
#elif defined(__powerpc64__)
    __asm__ volatile("dcbf 0, %0" : : "r"(line) : "memory");
#else
#error "no way to flush a cache line is known for this processor"
#endif
}

void cpu_flush(const char *start, size_t size)
{
    for (size_t at = 0; at < size; at += CACHE_LINE)
        flush_line(start + at);
#if defined(__aarch64__)
    /* An ordinary barrier would let the stopwatch start while the lines are still being written. */
    __asm__ volatile("dsb sy" : : : "memory");
#else
    __sync_synchronize();
#endif
}

static void cpu_evict(struct device *device, const struct device_argument *arguments, size_t count)
{
    (void)device;
    for (size_t i = 0; i < count; i++)
        if (arguments[i].is_buffer)
            cpu_flush(arguments[i].memory.host + arguments[i].memory.margin,
                      arguments[i].memory.size);
}

/* Unloading an OpenMP runtime would pull the code from under its idle threads. */
static void keep_thread_runtimes(void)
{
    static void *kept[COUNT_OF(cpu_thread_runtimes)];
    for (size_t i = 0; cpu_thread_runtimes[i]; i++)
        if (!kept[i])
            kept[i] = dlopen(cpu_thread_runtimes[i], RTLD_NOW | RTLD_NOLOAD);
}

static void unload_module(struct device *device, void *handle)
{
    struct module *module = handle;
    if (module->library) {
        keep_thread_runtimes();
        dlclose(module->library);
        /* A library that stays loaded would be found again under its reused path. */
        if (dlopen(module->path, RTLD_NOW | RTLD_NOLOAD)) {
            module->file = -1;
            device->fault.fatal = true;
        }
    }
    if (module->has_guarded_heap)
        heap_guard_detach();
    if (module->file >= 0)
        close(module->file);
    free(module);
}

static struct module *load_module(struct device *device, struct bytes code)
{
    struct module *module = kept_code_find(code);
    if (module)
        return module;
    module = memory_new(1, sizeof *module);
    /* A file in memory works where the temporary folder is mounted noexec. */
    module->file = memfd_create("lode-kernel", MFD_CLOEXEC);
    if (module->file < 0 || file_write_all(module->file, code) != 0) {
        device_fail(device, STATUS_INFRASTRUCTURE, "cannot hold the kernel in memory");
        return module;
    }
    snprintf(module->path, sizeof module->path, "/proc/self/fd/%d", module->file);
    module->library = dlopen(module->path, RTLD_NOW | RTLD_LOCAL);
    if (module->library)
        module->is_kept = kept_code_add(code, module, unload_module);
    else
        device_fail(device, STATUS_LAUNCH_ERROR, "cannot load the kernel: %s", dlerror());
    return module;
}

static struct kernel *cpu_load(struct device *device, const struct executable *executable,
                               struct device_argument *arguments, struct outcome *outcome)
{
    (void)outcome;
    const struct launch_plan *plan = &executable->plan;
    struct kernel *kernel = memory_new(1, sizeof *kernel);
    kernel->module = load_module(device, executable->binary.code);
    void *library = kernel->module->library;
    if (!library)
        return kernel;

    if (executable->reports_time)
        kernel->reported_ms = dlsym(library, C_REPORTED_TIME);
    size_t total = 0;
    for (size_t i = 0; i < plan->launch_count; i++)
        total += plan->launches[i].argument_count;
    kernel->arguments = memory_new(total, sizeof *kernel->arguments);
    kernel->launches = memory_new(plan->launch_count, sizeof *kernel->launches);
    kernel->count = plan->launch_count;
    void **next = kernel->arguments;
    for (size_t i = 0; i < plan->launch_count; i++) {
        for (size_t j = 0; j < plan->launches[i].argument_count; j++) {
            struct device_argument *argument = &arguments[plan->launches[i].arguments[j]];
            if (argument->is_buffer)
                *next++ = argument->memory.host + argument->memory.margin;
            else
                *next++ = device_argument_value(argument);
        }
        char name[64];
        snprintf(name, sizeof name, C_TRAMPOLINE "%zu", i);
        struct library_symbol symbol = {name, &kernel->launches[i], false};
        struct error error;
        if (library_bind(library, &symbol, 1, &error) != 0)
            device_fail(device, STATUS_LAUNCH_ERROR, "the compiled kernel lacks %s", name);
    }
    return kernel;
}

static void cpu_guard_heap(struct kernel *kernel)
{
    struct module *module = kernel->module;
    if (!module->has_guarded_heap)
        module->has_guarded_heap = heap_guard_attach(module->library);
}

static void cpu_unload(struct device *device, struct kernel *kernel)
{
    if (!kernel->module->is_kept)
        unload_module(device, kernel->module);
    free(kernel->arguments);
    free(kernel->launches);
    free(kernel);
}

static void cpu_launch(struct device *device, struct kernel *kernel, size_t lap)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (size_t i = 0; i < kernel->count; i++)
        kernel->launches[i](kernel->arguments);
    clock_gettime(CLOCK_MONOTONIC, &end);
    DEVICE_AS(struct cpu, device)->laps_ms[lap] =
        1e3 * (double)(end.tv_sec - start.tv_sec) + 1e-6 * (double)(end.tv_nsec - start.tv_nsec);
    if (kernel->reported_ms && *kernel->reported_ms >= 0)
        DEVICE_AS(struct cpu, device)->laps_ms[lap] = *kernel->reported_ms;
    if (kernel->module->has_guarded_heap)
        heap_guard_check(device);
}

static void cpu_finish(struct device *device, double *laps_ms, size_t count)
{
    for (size_t i = 0; i < count; i++)
        laps_ms[i] = DEVICE_AS(struct cpu, device)->laps_ms[i];
}

static void cpu_describe(struct arena *arena, const struct kernel *kernel, size_t launch,
                         struct counters *counters)
{
    (void)kernel, (void)launch;
    metric_put(arena, counters, METRIC_UNITS, CPU_COUNT(&given_cores));
}

const struct device_class cpu_device = {
    .list = cpu_list,
    .open = cpu_open,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .write = cpu_write,
    .read = cpu_read,
    .fill = cpu_fill,
    .evict = cpu_evict,
    .load = cpu_load,
    .unload = cpu_unload,
    .guard_heap = cpu_guard_heap,
    .launch = cpu_launch,
    .finish = cpu_finish,
    .describe = cpu_describe,
    .measure_peaks = cpu_measure_peaks,
    .counters = &cpu_counters,
};
