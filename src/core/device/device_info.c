#include "core/device/device_info.h"

#include <string.h>

#define DEVICE_CODE_ALONE                                                                          \
    "Only device code is compiled and run. It compiles much sooner with no host code and no "      \
    "standard C++ headers."
#define CUDA_HINT                                                                                  \
    DEVICE_CODE_ALONE                                                                              \
    " Static shared memory ends at 48 KiB; lode opts in to more if it is dynamic. "                \
    "From sm_90 on, inline PTX may use the chip's own instructions, such as wgmma."
#define ON_THE_HOST                                                                                \
    " It gets -O3 for this very processor, without -ffast-math. A source with OpenMP's "           \
    "directives "                                                                                  \
    "gets -fopenmp, and may use all the units."
#define TRITON_HINT                                                                                \
    "The source is Triton, and has no macros, block or shared_bytes. Each entry is a @triton.jit " \
    "function. A parameter goes to its tl.constexpr of that name, and num_warps and num_stages "   \
    "go "                                                                                          \
    "to the compiler; ENTRY_num_warps holds for one entry. The launch's arguments fill the "       \
    "function's other parameters in order. Write only imports of triton and math, constants, "     \
    "@triton.jit functions and @triton.heuristics; no launcher and no @triton.autotune. tl.dot "   \
    "on float32 needs input_precision=\"ieee\" or \"tf32x3\"."
#define REPLACEMENT_HINT                                                                           \
    "The source is Python that computes the right result, and it cannot be edited. Replace it "    \
    "with kernels: a whole new source, and a json block with \"language\" (\"triton\", \"cuda\" "  \
    "or \"hip\"; on a CPU, \"c\") and the launch or launches. Kernels take the arguments above "   \
    "as flat buffers.\nIn CUDA: " CUDA_HINT "\nIn Triton: " TRITON_HINT
#define INTERPRETED                                                                                \
    .is_host_code = true, .is_python = true, .is_interpreted = true, .hint = REPLACEMENT_HINT
#define ON_A_GRID .has_grid = true, .has_block = true

const char *const language_names[LANGUAGE_COUNT] = {
    "c", "cuda", "hip", "opencl", "hlsl", "triton", "cpp", "fortran", "python", "torch", "wgsl"};
const struct language_info languages[LANGUAGE_COUNT] = {
    [LANGUAGE_C] = {".c ", BACKEND_CPU, .is_host_code = true, .has_c_signature = true,
                    .hint = "The entry is a plain C function, with no block or grid." ON_THE_HOST},
    [LANGUAGE_CUDA] = {".cu .cuh ", BACKEND_CUDA, ON_A_GRID, .is_cuda_like = true,
                       .has_c_signature = true, .hint = CUDA_HINT},
    [LANGUAGE_HIP] = {".hip ", BACKEND_HIP, ON_A_GRID, .is_cuda_like = true,
                      .has_c_signature = true, .hint = DEVICE_CODE_ALONE},
    [LANGUAGE_OPENCL] =
        {".cl .opencl ", BACKEND_OPENCL, ON_A_GRID, .has_c_signature = true,
         .hint = "The grid counts work-groups, and the block is the work-group's size."},
    [LANGUAGE_HLSL] = {".hlsl ", BACKEND_VULKAN, ON_A_GRID,
                       .hint = "The source is a compute shader; keep its bindings as they are."},
    [LANGUAGE_TRITON] = {".py ", BACKEND_CUDA, .has_grid = true, .is_python = true,
                         .hint = TRITON_HINT},
    [LANGUAGE_CPP] = {".cpp .cc .cxx ", BACKEND_CPU, .is_host_code = true, .has_c_signature = true,
                      .hint = "The entry is a C++ function, with no block or grid." ON_THE_HOST},
    [LANGUAGE_FORTRAN] =
        {".f90 .f95 .f03 .f08 ", BACKEND_CPU, .is_host_code = true,
         .hint = "The entry is a bind(c) subroutine in free form, with scalars by "
                 "value. The source is preprocessed, and parameters are macros." ON_THE_HOST},
    [LANGUAGE_PYTHON] = {"", BACKEND_CPU, INTERPRETED},
    [LANGUAGE_TORCH] = {"", BACKEND_CUDA, INTERPRETED},
    [LANGUAGE_WGSL] = {".wgsl ", BACKEND_WEBGPU, ON_A_GRID,
                       .hint =
                           "The source is a WGSL compute shader; keep its bindings as they are. "
                           "There are no macros: lode declares each parameter as a const. "
                           "@workgroup_size must equal the block."},
};

#define GIVES_NONE " gives lode none; a variant in CUDA, HIP or C can have them"

const char *const backend_names[BACKEND_RECORDED + 1] = {"cpu",    "cuda",   "hip",     "opencl",
                                                         "vulkan", "webgpu", "recorded"};
const struct backend_info backends[BACKEND_RECORDED + 1] = {
    [BACKEND_CUDA] = {.compiles_anywhere = true,
                      .is_cuda_like = true,
                      .blas = "cuBLAS",
                      .profiler = "ncu",
                      .offline_compiler = "nvcc"},
    [BACKEND_HIP] = {.compiles_anywhere = true,
                     .is_cuda_like = true,
                     .blas = "hipBLAS",
                     .profiler = "rocprofv3",
                     .offline_compiler = "hipcc"},
    [BACKEND_OPENCL] = {" (OpenCL)", .no_counters = "OpenCL" GIVES_NONE},
    [BACKEND_VULKAN] = {" (Vulkan)", .compiles_anywhere = true, .is_stateless = true,
                        .no_counters = "Vulkan" GIVES_NONE},
    [BACKEND_WEBGPU] = {" (WebGPU)", .is_stateless = true, .no_counters = "WebGPU" GIVES_NONE},
};

const struct device_limits typical_device_limits = {
    .max_threads = 1024, .max_shared_bytes = 166912, .warp_size = 32, .units = 108};

bool backend_runs(enum backend backend, enum language language)
{
    if (language == LANGUAGE_TORCH)
        return backend == BACKEND_CPU || backends[backend].is_cuda_like;
    return backend == languages[language].backend ||
           (backends[backend].is_cuda_like &&
            (languages[language].is_cuda_like || language == LANGUAGE_TRITON));
}

enum language language_of_path(const char *path)
{
    const char *ending = strrchr(path, '.');
    for (enum language language = 0; ending && language < LANGUAGE_COUNT; language++)
        for (const char *at = languages[language].endings; *at; at = strchr(at, ' ') + 1)
            if (strncasecmp(at, ending, strlen(ending)) == 0 && at[strlen(ending)] == ' ')
                return language;
    return LANGUAGE_COUNT;
}

struct digest device_class_identity(const struct device_info *device)
{
    struct hasher hasher = hasher_begin("device-class/1");
    hasher_string(&hasher, "backend", backend_names[device->backend]);
    hasher_string(&hasher, "name", device->name);
    hasher_string(&hasher, "architecture", device->architecture);
    hasher_string(&hasher, "driver", device->driver);
    hasher_string(&hasher, "compiler", device->compiler);
    /* A slice of a GPU has the whole card's name, so its units tell it apart. A CPU's share of
     * cores varies by job, and is recorded with the threaded kernels that depend on it. */
    hasher_integer(&hasher, "units", device->is_gpu ? device->limits.units : 0);
    return hasher_end(&hasher);
}

void device_info_wire(struct wire *wire, struct device_info *device)
{
    WIRE_ENUM(wire, device->backend, BACKEND_RECORDED + 1);
    wire_bool(wire, &device->is_gpu);
    wire_name(wire, &device->name);
    wire_name(wire, &device->architecture);
    wire_name(wire, &device->driver);
    wire_name(wire, &device->compiler);
    wire_name(wire, &device->uuid);
    wire_name(wire, &device->pci);
    WIRE(wire, device->ordinal);
    wire_bool(wire, &device->is_exclusive);
    wire_bool(wire, &device->is_second_die);
    WIRE(wire, device->limits);
    WIRE(wire, device->memory_bytes);
    WIRE(wire, device->cache_bytes);
}
