#include "worker/repository/commands_environment.h"

#include <string.h>

/* With none of Slurm's, an mpirun among the commands stays on this node. */
static const char *const removed[] = {
    "SLURM_*",        "SLURMD_*",     "ORTE_*",     "PALS_*",       "MPI_LOCAL*", "MAKEFLAGS",
    "MFLAGS",         "GIT_DIR",      "MAKELEVEL",  "OLDPWD",       "GIT_*_DIR*", "GIT_WORK_TREE",
    "GIT_INDEX_FILE", "LODE_SOURCES", "LODE_HOMES", "LODE_READABLE"};

/* The user's own choices, among the variables that no other child gets. */
static const char *const restored[] = {"OMPI_CC",
                                       "OMPI_CXX",
                                       "OMPI_FC",
                                       "OMPI_ALLOW_RUN_AS_ROOT",
                                       "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
                                       "OMPI_MCA_pml",
                                       "OMPI_MCA_btl",
                                       "OMPI_MCA_btl_tcp_if_include",
                                       "OMPI_MCA_oob_tcp_if_include",
                                       "PRTE_MCA_prte_if_include"};

/* A command that is not confined reads the user's settings, as the git that clones must. */
static const char *const of_settings[] = {"HOME",
                                          "XDG_CONFIG_HOME",
                                          "XDG_DATA_HOME",
                                          "GIT_CONFIG_GLOBAL",
                                          "GIT_CONFIG_SYSTEM",
                                          "GIT_CONFIG_NOSYSTEM"};

static const char *const caches[] = {"XDG_CACHE_HOME",
                                     "CUDA_CACHE_PATH",
                                     "AMD_COMGR_CACHE_DIR",
                                     "POCL_CACHE_DIR",
                                     "CCACHE_DIR",
                                     "TRITON_HOME",
                                     "TRITON_CACHE_DIR",
                                     "TORCHINDUCTOR_CACHE_DIR",
                                     "TORCH_EXTENSIONS_DIR",
                                     "CUPY_CACHE_DIR",
                                     "NUMBA_CACHE_DIR",
                                     "MIOPEN_USER_DB_PATH",
                                     "MIOPEN_CUSTOM_CACHE_DIR"};

static void add(struct arena *arena, struct command_order *order, const char *variable)
{
    const char **variables = arena_new(arena, order->variable_count + 1, sizeof *variables);
    for (size_t i = 0; i < order->variable_count; i++)
        variables[i] = order->variables[i];
    variables[order->variable_count++] = variable;
    order->variables = variables;
}

void order_set(struct arena *arena, struct command_order *order, const char *name,
               const char *value)
{
    add(arena, order, arena_printf(arena, "%s=%s", name, value));
}

static void restore(struct arena *arena, struct command_order *order, const char *name)
{
    const char *value = getenv(name);
    if (value)
        order_set(arena, order, name, value);
}

void order_detach(struct arena *arena, struct command_order *order)
{
    for (size_t i = 0; i < COUNT_OF(removed); i++)
        add(arena, order, removed[i]);
    for (size_t i = 0; i < COUNT_OF(restored); i++)
        restore(arena, order, restored[i]);
    for (size_t i = 0; i < COUNT_OF(of_settings) && !*order->writable; i++)
        restore(arena, order, of_settings[i]);
    order_set(arena, order, "PWD", order->folder);
}

void order_set_caches(struct arena *arena, struct command_order *order, const char *folder)
{
    for (size_t i = 0; i < COUNT_OF(caches); i++)
        order_set(arena, order, caches[i], folder);
}

/* The entry that stands for the device in our own list of that name; NULL if there is none. */
static const char *own_entry(struct arena *arena, const char *name, int32_t ordinal)
{
    const char *list = getenv(name);
    for (; list && ordinal > 0; ordinal--)
        if ((list = strchr(list, ',')))
            list++;
    return list && *list ? arena_substring(arena, list, strcspn(list, ",")) : NULL;
}

/* HIP's list, for which CUDA's may stand in, picks among those that ROCr's leaves. */
static void set_amd_device(struct arena *arena, struct command_order *order, int32_t ordinal)
{
    const char *entry = own_entry(arena, "HIP_VISIBLE_DEVICES", ordinal);
    entry = entry ? entry : own_entry(arena, "CUDA_VISIBLE_DEVICES", ordinal);
    int32_t place = entry ? (int32_t)strtol(entry, NULL, 10) : ordinal;
    if (!entry || !string_starts_with(entry, "GPU-"))
        entry = own_entry(arena, "ROCR_VISIBLE_DEVICES", place);
    order_set(arena, order, "ROCR_VISIBLE_DEVICES",
              entry ? entry : arena_printf(arena, "%d", place));
    order_set(arena, order, "HIP_VISIBLE_DEVICES", "0");
    add(arena, order, "CUDA_VISIBLE_DEVICES");
    add(arena, order, "GPU_DEVICE_ORDINAL");
}

void order_set_device(struct arena *arena, struct command_order *order,
                      const struct device_info *device)
{
    if (device->backend == BACKEND_HIP) {
        set_amd_device(arena, order, device->ordinal);
        return;
    }
    const char *name = "";
    if (device->backend == BACKEND_CUDA) {
        const char *entry = own_entry(arena, "CUDA_VISIBLE_DEVICES", device->ordinal);
        name = entry && string_starts_with(entry, "MIG-") ? entry : device->uuid;
        /* An instance that no variable names, as in a container, has the other prefix too. */
        if (name != entry && strstr(device->name, " MIG "))
            name = arena_printf(arena, "MIG-%s", device->uuid + strlen("GPU-"));
    }
    order_set(arena, order, "CUDA_VISIBLE_DEVICES", name);
    if (!device->is_gpu)
        order_set(arena, order, "ROCR_VISIBLE_DEVICES", "");
}

void order_set_parameters(struct arena *arena, struct command_order *order,
                          const struct repository *repository, struct config config, bool for_build)
{
    for (size_t i = 0; i < config.count; i++) {
        struct setting setting = config.settings[i];
        if (for_build && !repository_builds_with(repository, setting.name)) {
            add(arena, order, setting.name);
            continue;
        }
        struct text value = {0};
        value_print(&value, setting.value.kind == VALUE_BOOLEAN
                                ? value_integer(setting.value.integer)
                                : setting.value);
        order_set(arena, order, setting.name, text_string(&value));
        text_free(&value);
    }
}
