/* Describes languages, back ends and devices, without loading any driver.
 *
 * A language is what a kernel is written in, and a back end is the interface through which lode
 * runs it. Each has one row in a table of device_info.c. Other code reads those rows, and names a
 * language or back end only where it deals with that vendor's own tools. */
#pragma once

#include <stdint.h>

#include "base/digest.h"
#include "base/wire.h"

enum language {
    LANGUAGE_C,
    LANGUAGE_CUDA,
    LANGUAGE_HIP,
    LANGUAGE_OPENCL,
    LANGUAGE_HLSL,
    LANGUAGE_TRITON,
    LANGUAGE_CPP,
    LANGUAGE_FORTRAN,
    LANGUAGE_PYTHON, /* on NumPy arrays */
    LANGUAGE_TORCH,  /* Python with "arrays": "torch" */
    LANGUAGE_WGSL,
    LANGUAGE_COUNT
};

enum backend {
    BACKEND_CPU,
    BACKEND_CUDA,
    BACKEND_HIP,
    BACKEND_OPENCL,
    BACKEND_VULKAN,
    BACKEND_WEBGPU,
    BACKEND_COUNT,                    /* of those that run kernels */
    BACKEND_RECORDED = BACKEND_COUNT, /* a device that is known only from a recording */
};

/* CUDA and HIP have two compilers each: NVRTC and hipRTC, and the offline nvcc and hipcc. */
enum toolchain { TOOLCHAIN_AUTO, TOOLCHAIN_RUN_TIME, TOOLCHAIN_OFFLINE, TOOLCHAIN_COUNT };

struct language_info {
    const char *endings;  /* of its files, each followed by a space */
    enum backend backend; /* the one that it is made for */
    bool has_grid, has_block;
    bool is_host_code;    /* its kernels are ordinary functions, which can make system calls */
    bool is_cuda_like;    /* it has symbols and constexpr, and runs on both CUDA and HIP */
    bool has_c_signature; /* an entry declares its arguments as a C function does */
    bool is_python;       /* it has imports, and neither macros nor C's comments */
    bool is_interpreted;  /* the worker's Python runs it, and nothing is compiled */
    const char *hint;     /* tells a model how kernels are written in it */
};

struct backend_info {
    const char *suffix;     /* follows a device's name, since one card may have several back ends */
    bool compiles_anywhere; /* its compiler needs no device, so any node can do that work */
    bool is_cuda_like;      /* it is CUDA or HIP, and runs the other's language too */
    bool is_stateless;      /* its kernels have no variables that outlast a launch */
    const char *blas, *profiler;  /* the vendor's library and program; NULL if there is none */
    const char *offline_compiler; /* NULL if it has only one compiler */
    const char *no_counters;      /* why it has no hardware counters; NULL if it has */
};

extern const char *const language_names[LANGUAGE_COUNT], *const backend_names[BACKEND_RECORDED + 1];
extern const struct language_info languages[LANGUAGE_COUNT];
extern const struct backend_info backends[BACKEND_RECORDED + 1];

bool backend_runs(enum backend backend, enum language language);
/* Gives the language that a file's ending implies, in any letter case; else LANGUAGE_COUNT. */
enum language language_of_path(const char *path);

/* Expressions see these as device_max_threads, device_max_shared_bytes, device_warp_size and
 * device_units. */
struct device_limits {
    int64_t max_threads;      /* in a block */
    int64_t max_shared_bytes; /* for a block, after opting in */
    int64_t warp_size;
    int64_t units; /* multiprocessors, compute units or cores */
};

/* An A100's limits stand in where there is no device, as in `lode space`. */
extern const struct device_limits typical_device_limits;

/* A device is known by its model, its software and its serial number. All strings are interned. */
struct device_info {
    enum backend backend;
    bool is_gpu;
    const char *name;         /* the model, as its vendor names it */
    const char *architecture; /* the compiler's target, as in "sm_90" */
    const char *driver;
    const char *compiler;
    const char *uuid;  /* the physical device */
    const char *pci;   /* as in "0000:3b:00.0"; NULL or empty if unknown. Not stored in runs. */
    int32_t ordinal;   /* its place among the back end's devices, as this rank sees them */
    bool is_exclusive; /* one process at a time may open it. Not stored in runs. */
    /* It is the half of an MI250 whose energy the other half counts. Not stored in runs. */
    bool is_second_die;
    struct device_limits limits;
    int64_t memory_bytes, cache_bytes;
};

/* Results are pooled within a class: one model in one software environment. */
struct digest device_class_identity(const struct device_info *device);
void device_info_wire(struct wire *wire, struct device_info *device);
