/* The interfaces that every back end implements: a device, and a compiler.
 *
 * A device offers memory, kernels and a stopwatch, whose timed launches are called laps. measure/
 * builds checking and timing on that, once for all back ends. Only lode-child links this folder,
 * and vendors' libraries are loaded at run time.
 *
 * Operations run in order, perhaps after they return. None returns an error: the first failure is
 * kept in `fault`, and the caller looks there when it needs a result. */
#pragma once

#include "core/protocol/child_protocol.h"

enum { DEVICE_MAX_LAPS = 32 };

struct device_fault {
    enum status status; /* STATUS_OK if there is none */
    bool fatal;         /* the context is finished */
    struct error error;
};

/* Each back end's own state begins with this. */
struct device {
    const struct device_class *class;
    struct device_info info;
    struct device_fault fault;
    const struct relocation *relocation; /* while it holds a captured launch's buffers; else NULL */
};

#define DEVICE_AS(type, pointer) ((type *)(void *)(pointer))

/* `size` bytes for the kernel, with `margin` more on each side. */
struct memory {
    size_t size, margin;
    bool allocated;
    union {
        char *host;
        uint64_t address;
        struct _cl_mem *whole;
        struct vulkan_buffer *buffer;
        struct WGPUBufferImpl *web_buffer;
    };
    struct _cl_mem *inner;
};

/* The offset counts from the start of the first margin. */
struct region {
    const struct memory *memory;
    size_t offset, size;
};

/* One of the workload's operands as a kernel takes it. */
struct device_argument {
    struct memory memory; /* a buffer's */
    bool is_buffer;
    uint64_t scalar;
    size_t scalar_size;
    void *packed;  /* a record's bytes, in place of `scalar`; else NULL */
    bool is_local; /* then `scalar` is a number of bytes of OpenCL's local memory */
};

/* The bytes of an argument that is no buffer. */
static inline void *device_argument_value(struct device_argument *argument)
{
    return argument->packed ? argument->packed : &argument->scalar;
}

/* Either a checksum of `region`, or a count of its elements that differ from `expected`. */
struct screening {
    struct region region;
    const struct memory *expected; /* NULL for a checksum */
    enum dtype type;
    double absolute, relative;
    const struct memory *allowances; /* as core/problem/tolerance.h codes them; may be NULL */
};

struct counter_class;
struct kernel; /* a loaded executable, bound to its arguments */

struct device_class {
    void (*list)(struct arena *arena, struct device_list *list);
    /* NULL on failure. A device lives until the process ends. */
    struct device *(*open)(const struct device_info *info, struct error *error);

    void (*allocate)(struct device *device, struct memory *memory);
    void (*release)(struct device *device, struct memory *memory);
    /* `data` must stay as it is until the next finish or read. */
    void (*write)(struct device *device, struct region to, const void *data);
    /* Waits, and gives the content, valid until the next read; `spare` may be used to hold it. */
    const void *(*read)(struct device *device, struct region from, struct text *spare);
    /* Optional: restores a buffer from a copy on the device, which is quicker than `write`. */
    void (*copy)(struct device *device, struct region to, struct region from);
    /* Repeats a little-endian pattern, over an even offset and size. */
    void (*fill)(struct device *device, struct region region, uint16_t pattern);
    /* Drives the arguments out of the caches. */
    void (*evict)(struct device *device, const struct device_argument *arguments, size_t count);
    /* Optional: checks data where it lies, which spares reading it back. */
    void (*screen)(struct device *device, const struct screening *screenings, size_t count,
                   uint64_t *results);

    /* Notes registers and the like in `outcome`. The kernel is to be unloaded even after a fault.
     * The executable and the arguments outlive it. */
    struct kernel *(*load)(struct device *device, const struct executable *executable,
                           struct device_argument *arguments, struct outcome *outcome);
    void (*unload)(struct device *device, struct kernel *kernel);
    /* Optional: makes its launches fail if they overrun memory that the kernel allocates itself.
     * That slows them. */
    void (*guard_heap)(struct kernel *kernel);
    /* Optional: takes up new content of the arguments, if loading made copies of any. */
    void (*refresh)(struct device *device, struct kernel *kernel);
    /* Optional: holds back what follows until `finish`, so that a slow host leaves no gap inside a
     * lap. Only for kernels that have run before, since a first launch may wait for the device. */
    void (*hold)(struct device *device);
    /* Runs the kernel's launches, timed as lap number `lap`. */
    void (*launch)(struct device *device, struct kernel *kernel, size_t lap);
    /* Waits for everything, and gives the first `count` laps. */
    void (*finish)(struct device *device, double *laps_ms, size_t count);

    /* Optional: adds what it knows of one of the kernel's launches, as metrics. */
    void (*describe)(struct arena *arena, const struct kernel *kernel, size_t launch,
                     struct counters *counters);
    /* Optional: adds the ceilings that it can measure. */
    void (*measure_peaks)(struct arena *arena, struct device *device, struct counters *counters);
    const struct counter_class *counters; /* NULL if the executor cannot collect any */
};

/* A compiler needs no device, except OpenCL's and WebGPU's, which are part of the driver. */
struct compiler_class {
    void (*compile)(struct arena *arena, const struct compile_request *request,
                    struct compile_reply *reply);
};

struct backend_classes {
    const struct device_class *device;
    const struct compiler_class *compiler;
};

/* Both are NULL for a back end that was left out of the build. */
struct backend_classes backend_classes(enum backend backend);

extern const struct device_class cpu_device, gpu_device, hip_device, opencl_device;
extern const struct compiler_class cc_compiler, rtc_compiler, opencl_compiler;
extern const struct compiler_class triton_compiler;
extern const struct device_class vulkan_device, webgpu_device;
extern const struct compiler_class glslang_compiler, webgpu_compiler;

/* Lists Vulkan's devices whether or not HLSL has a compiler. It exists only with LODE_HAS_VULKAN.
 */
void vulkan_list_cards(struct arena *arena, struct device_list *list);

static inline bool device_failed(const struct device *device)
{
    return device->fault.status != STATUS_OK;
}

static inline struct region region_inside(const struct memory *memory)
{
    return (struct region){memory, memory->margin, memory->size};
}

/* The threads of a block, or the blocks of a grid. */
static inline double device_volume(const uint32_t extents[3])
{
    return (double)extents[0] * extents[1] * extents[2];
}

/* The first launch with the most threads in all. */
size_t device_widest_launch(const struct launch_plan *plan);
/* Makes an empty folder in TMPDIR for one build, which the caller removes. NULL on failure. */
const char *compile_folder(struct arena *arena, struct error *error);
/* Starts the name of each file that lode gives a compiler, so that none hides one of the user's. */
#define COMPILE_UNIT "lode-unit"
/* Keeps the first fault only, since the later ones follow from it. */
void device_fail(struct device *device, enum status status, const char *format, ...) PRINTF_LIKE(3);
/* As nvidia-smi prints it; interned. */
const char *device_uuid_text(const unsigned char bytes[16]);
