#include "worker/node/child_environment.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/secret/secret.h"
#include "core/load/repository/repository.h"
#include "core/problem/c_token.h"
#include "core/protocol/child_protocol.h"
#include "worker/node/home.h"

static const struct {
    const char *name, *subfolder;
} redirected[] = {{"TMPDIR", ""},
                  {"TMP", ""},
                  {"TEMP", ""},
                  {"XDG_CACHE_HOME", ""},
                  {"__GL_SHADER_DISK_CACHE_PATH", ""},
                  {"POCL_CACHE_DIR", "/pocl"},
                  {"CUDA_CACHE_PATH", "/cuda"},
                  {"MESA_SHADER_CACHE_DIR", "/mesa"},
                  {"AMD_COMGR_CACHE_DIR", "/comgr"},
                  {"ROCPROF_TMPDIR", ""}, /* else ROCm 7 uses the current folder */
                  {"CCACHE_DIR", "/ccache"},
                  {"CCACHE_TEMPDIR", "/ccache"}};

/* Each row holds patterns of the names that one kind of program reads. */
static const char *const allowed[] = {
    /* The shell, the C library and the loader */
    "PATH USER LOGNAME SHELL TERM TZ LANG LD_* GLIBC_TUNABLES MALLOC_* *SAN_OPTIONS LODE_*",
    "XDG_DATA_DIRS XDG_CONFIG_DIRS XDG_RUNTIME_DIR SSL_CERT_* *_CA_BUNDLE *_proxy *_PROXY",
    /* Compilers and build tools */
    "CC CXX CPP FC F77 F90 AR AS LD NM RANLIB STRIP OBJCOPY HOST BUILD *FLAGS LIBS LDLIBS CPATH",
    "GCC_* GFORTRAN_* CCC_* LLVM_* CMAKE_* CTEST_* MESON_* NINJA_* PKG_CONFIG* CCACHE_* INTEL_*",
    "ONEAPI_* SOURCE_DATE_EPOCH *_LICENSE_FILE RUST* CARGO_* JULIA_* GOROOT GOMAXPROCS NIX_*",
    /* Modules and package managers */
    "MODULE* LOADEDMODULES _LMFILES_ LMOD_* __LMOD_* _ModuleTable* BASH_ENV BASH_FUNC_module*",
    "BASH_FUNC__module* BASH_FUNC_ml* CRAY* PE_* EBROOT* EBVERSION* SPACK_* CONDA_* MAMBA_*",
    /* NVIDIA's driver, compilers, libraries, CUPTI and compute-sanitizer */
    "CUDA* NV_* NVCC* NVRTC_* NVHPC* NVIDIA_* NVTX_* NVPL_* NVSHMEM_* NVCOMPILER_* NSIGHT_*",
    "CUPTI_* CUBLAS* CUDNN_* CUFFT_* CUSPARSE* CUTLASS_* NCCL_* COMPUTE_SANITIZER_* __NV_*",
    "__GL_* __EGL_*",
    /* AMD's, Intel's and the portable back ends */
    "HIP* HSA_* HCC_* ROCM* ROCR_* ROCP* ROC_* ROCBLAS_* RCCL_* MIOPEN_* AMD_* AMDGPU_* GPU_*",
    "ZE_* ZES_* SYCL_* IGC_* OCL_* OPENCL_* CL_* POCL_* RUSTICL_* VK_* MESA_* LP_* GALLIUM_*",
    "RADV_* DRI_PRIME WGPU_*",
    /* Threads, numerical libraries and MPI's own settings */
    "OMP_* GOMP_* KMP_* ACC_* TBB* MKL* OPENBLAS_* BLIS_* KOKKOS_* *_NUM_THREADS HWLOC_* HDF5_*",
    "MPICH_* I_MPI_* UCX_* FI_*",
    /* Python */
    "PYTHON* VIRTUAL_ENV PYENV_* PYTEST_* TORCH* PYTORCH_* TRITON_* CUPY_* NUMBA_* JAX_* XLA_*",
};

/* A module tells where it has put a package by a variable of any name with one of these endings. */
static const char path_names[] = "*PATH *ROOT *HOME *DIR *DIRS *PREFIX *BASE *_INC *_INCLUDE *_LIB";

/* Among those allowed, lode sets these itself, or they lead to the user's settings and keys. */
static const char withheld[] = "HOME XDG_*_HOME GNUPGHOME LC_ALL LODE_SOURCES LODE_HOMES "
                               "LODE_READABLE LODE_LLM_* OMPI_* PMIX_* PMI_* PRTE_* HYDRA_* SLURM*";

/* The problems of a process only ever add to this. One thread at a time starts children. */
static struct {
    bool is_open;
    struct text named;     /* patterns, with spaces between them */
    struct text mentioned; /* names that a repository's commands use */
    struct home home;
    struct text linked; /* the folder of links that is up to date */
} allowance;

static bool is_redirected(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(redirected); i++)
        if (strcmp(name, redirected[i].name) == 0)
            return true;
    return false;
}

/* As in https://token@proxy. */
static bool holds_login(const char *value)
{
    const char *host = strstr(value, "://");
    return host && host[3 + strcspn(host + 3, "@/ ")] == '@';
}

static bool is_allowed(const char *name, const char *value)
{
    if (is_redirected(name) || string_matches_any(name, withheld, false))
        return false;
    const char *named = text_string(&allowance.named);
    /* A secret passes only if it is named in full. */
    if (secret_is_name(name) || holds_login(value) || secret_is_in(value))
        return c_mentions(named, name) && string_matches_any(name, named, false);
    bool found = string_matches_any(name, named, false) ||
                 c_mentions(text_string(&allowance.mentioned), name) ||
                 (*value == '/' && string_matches_any(name, path_names, false));
    for (size_t i = 0; i < COUNT_OF(allowed) && !found; i++)
        found = string_matches_any(name, allowed[i], false);
    return found;
}

/* Returns the name of an entry of the environment that a child gets, or NULL. */
static const char *allowed_name(struct arena *arena, const char *entry)
{
    const char *value = strchr(entry, '=');
    const char *name = value ? arena_substring(arena, entry, value - entry) : NULL;
    return name && is_allowed(name, value + 1) ? name : NULL;
}

static void open_allowance(void)
{
    if (allowance.is_open)
        return;
    allowance.is_open = true;
    struct home *home = &allowance.home;
    const char *named = environment_text("LODE_ENVIRONMENT"), *paths = getenv("LODE_READABLE");
    text_add(&allowance.named, named ? named : "");
    home_open(home);
    for (; paths && *(paths += strspn(paths, ":")); paths += strcspn(paths, ":"))
        home_allow(home, arena_substring(&home->arena, paths, strcspn(paths, ":")));
    for (char **entry = environ; *entry; entry++) {
        const char *name = allowed_name(&home->arena, *entry);
        if (name)
            home_allow_toolchains(home, name, *entry + strlen(name) + 1);
    }
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self))
        home_allow_toolchains(home, "PATH", self);
}

const char *script_next_variable(struct arena *arena, const char **script)
{
    const char *at = *script ? strchr(*script, '$') : NULL;
    if (!at)
        return NULL;
    *script = at + 1 + (at[1] == '{');
    return arena_substring(arena, *script, c_name_length(*script));
}

static void allow_command(const char *command)
{
    for (const char *name; (name = script_next_variable(&allowance.home.arena, &command));)
        text_printf(&allowance.mentioned, " %s", name);
}

/* A path in an option, or that of a header, is one that the problem names. */
static void allow_variant(const struct variant *variant)
{
    struct home *home = &allowance.home;
    for (size_t i = 0; variant && i < variant->option_count; i++) {
        const char *path = strchr(variant->options[i], '/');
        if (path)
            home_allow(home, arena_substring(&home->arena, path, strcspn(path, ",")));
    }
    for (size_t i = 0; variant && i < variant->header_count; i++)
        if (strstr(variant->source->content.data, variant->headers[i]->path))
            home_allow(home, variant->headers[i]->path);
}

void child_allow(const struct problem *problem)
{
    open_allowance();
    struct home *home = &allowance.home;
    text_resize(&allowance.linked, 0);
    for (size_t i = 0; i < problem->variable_count; i++)
        text_printf(&allowance.named, " %s", problem->variables[i]);
    for (size_t i = 0; i < problem->readable_count; i++)
        home_allow(home, problem->readable[i]);
    for (size_t i = 0; i < problem->variant_count; i++)
        allow_variant(&problem->variants[i]);
    allow_variant(problem->reference);
    const struct repository *repository = problem->repository;
    if (!repository)
        return;
    allow_command(repository->build);
    allow_command(repository->test);
    allow_command(repository->benchmark);
    /* A checkout borrows these, and a build may ask git for its version. */
    home_allow(home, arena_printf(&home->arena, "%s/objects", repository->tree.git_folder));
}

static const char *path_list(struct arena *arena, const char *name, const char **paths,
                             size_t count)
{
    struct text list = {0};
    text_printf(&list, "%s=", name);
    for (size_t i = 0; i < count; i++)
        text_printf(&list, "%s\n", paths[i]);
    const char *variable = arena_string(arena, list.data);
    text_free(&list);
    return variable;
}

/* Adds three variables at most, and returns the new count. */
static size_t add_home(struct arena *arena, const char *scratch, const char **variables,
                       size_t count)
{
    struct home *home = &allowance.home;
    if (!confinement_is_wanted()) {
        if (getenv("HOME"))
            variables[count++] = arena_printf(arena, "HOME=%s", getenv("HOME"));
        return count;
    }
    const char *links = arena_printf(arena, "%s/home", scratch);
    if (strcmp(text_string(&allowance.linked), links) != 0) {
        home_link(home, links);
        text_resize(&allowance.linked, 0);
        text_add(&allowance.linked, links);
    }
    variables[count++] = arena_printf(arena, "HOME=%s", links);
    variables[count++] = path_list(arena, "LODE_HOMES", home->folders.items, home->folders.count);
    variables[count++] =
        path_list(arena, "LODE_READABLE", home->readable.items, home->readable.count);
    return count;
}

const char **child_environment(struct arena *arena, const char *scratch, const char *folder,
                               const char *sources, int cores)
{
    open_allowance();
    size_t count = 0;
    while (environ[count])
        count++;
    const char **variables = arena_new(arena, count + COUNT_OF(redirected) + 9, sizeof *variables);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (allowed_name(arena, environ[i]))
            variables[kept++] = environ[i];
    kept = add_home(arena, scratch, variables, kept);
    for (size_t i = 0; i < COUNT_OF(redirected); i++)
        variables[kept++] =
            arena_printf(arena, "%s=%s%s", redirected[i].name, folder, redirected[i].subfolder);
    /* Messages and numbers that tools print are read by lode and by models, and kept in runs. */
    variables[kept++] = "LC_ALL=C";
    /* AMD's SMI libraries would make a lock in /dev/shm, and open it to the node's other users with
     * fchmod, which does nothing under confinement. This keeps their lock within the process. */
    variables[kept++] = "RSMI_MUTEX_THREAD_ONLY=1";
    if (sources)
        variables[kept++] = arena_printf(arena, "LODE_SOURCES=%s", sources);
    /* A compiler's heap in huge pages saves it about 3%. glibc 2.35 and later heed this. */
    if (sources && !getenv("GLIBC_TUNABLES"))
        variables[kept++] = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1";
    /* PoCL counts the node's cores, whatever it is bound to. */
    if (cores && !getenv("POCL_MAX_PTHREAD_COUNT"))
        variables[kept] = arena_printf(arena, "POCL_MAX_PTHREAD_COUNT=%d", cores);
    return variables;
}
