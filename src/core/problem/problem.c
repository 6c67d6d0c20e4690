#include "core/problem/problem.h"

#include <math.h>
#include <string.h>

#include "base/secret/secret.h"
#include "core/problem/captured.h"
#include "core/problem/workload.h"

const char *const access_names[ACCESS_COUNT] = {"in", "out", "inout", "scratch"};
const char *const cache_policy_names[CACHE_POLICY_COUNT] = {"auto", "cold", "warm"};

const char *const limit_names[LIMIT_NAME_COUNT] = {"device_max_threads", "device_max_shared_bytes",
                                                   "device_warp_size", "device_units"};

size_t captured_launch_index(const struct captured_kernel *kernel, struct config size)
{
    const struct value *index = config_find(size, CAPTURED_LAUNCH_SIZE);
    bool is_valid =
        index && index->kind == VALUE_INTEGER && (uint64_t)index->integer < kernel->launch_count;
    return is_valid ? (size_t)index->integer : SIZE_MAX;
}

bool argument_is_output(const struct argument *argument)
{
    return argument->count && (argument->access == ACCESS_OUT || argument->access == ACCESS_INOUT);
}

bool variant_values_use(const struct variant *variant, size_t slot)
{
    bool used = false;
    for (size_t i = 0; i < variant->value_count; i++)
        used |= expr_uses_slot(variant->values[i].expr, slot);
    return used;
}

size_t problem_listed_count(const struct problem *problem)
{
    size_t count = problem->argument_count;
    while (count && problem->arguments[count - 1].is_member)
        count--;
    return count;
}

int argument_index(const struct problem *problem, const char *name)
{
    for (size_t i = 0; i < problem->argument_count; i++)
        if (strcmp(problem->arguments[i].name, name) == 0)
            return (int)i;
    return -1;
}

static bool kernel_runs_on(const struct variant *variant, enum backend backend)
{
    return backend_runs(backend, variant->language);
}

#define KERNEL_TRAITS                                                                              \
    .runs_on = kernel_runs_on, .protocol = TIMING_PROTOCOL, .profiles_cpus = true,                 \
    .profiles_unasked = true, .most_believable_gain = INFINITY

const struct problem_class kernel_class = {KERNEL_TRAITS};
/* A task's own code would run on the CPU too, for far too long. */
const struct problem_class task_class = {KERNEL_TRAITS, .prefers_gpus = true};

const struct argument *variant_argument(const struct problem *problem,
                                        const struct variant *variant, uint32_t index)
{
    return index < problem->argument_count ? &problem->arguments[index]
                                           : &variant->scratch[index - problem->argument_count];
}

bool variant_is_host_code(const struct variant *variant)
{
    return variant->repository || languages[variant->language].is_host_code;
}

bool variant_is_threaded(const struct variant *variant)
{
    bool threaded = variant->repository || !languages[variant->language].is_host_code;
    for (size_t i = 0; i < variant->option_count; i++)
        threaded |= strstr(variant->options[i], "openmp") || strstr(variant->options[i], "pthread");
    return threaded;
}

bool variant_has_secret_option(const struct variant *variant)
{
    bool found = false;
    for (size_t i = 0; i < variant->option_count; i++)
        found |= secret_is_hidden(variant->options[i]);
    return found;
}

bool problem_has_reference(const struct problem *problem)
{
    for (size_t i = 0; i < problem->argument_count; i++)
        if (problem->arguments[i].expected)
            return true;
    return problem->reference || problem->repository;
}

void problem_free(struct problem *problem)
{
    if (!problem)
        return;
    arena_free(&problem->arena);
    free(problem);
}

const struct variant *problem_variant(const struct problem *problem, const char *name)
{
    for (size_t i = 0; i < problem->variant_count; i++)
        if (strcmp(problem->variants[i].name, name) == 0)
            return &problem->variants[i];
    return NULL;
}

/* In "gfx942:xnack-", what follows the colon is a feature, and patterns need not name it. */
bool variant_suits(const struct variant *variant, const char *architecture)
{
    bool suits = variant->architecture_count == 0;
    for (size_t i = 0; i < variant->architecture_count && !suits; i++) {
        const char *pattern = variant->architectures[i];
        size_t length = strcspn(pattern, "*");
        if (strncmp(pattern, architecture, length) != 0)
            continue;
        /* sm_90a is a target for the chip sm_90, while gfx90a is a chip of its own. */
        const char *rest = architecture + length;
        bool is_target = string_starts_with(pattern, "sm_") && strcmp(rest, "a") == 0;
        suits = pattern[length] == '*' || *rest == '\0' || *rest == ':' || is_target;
    }
    return suits;
}

const char *variant_architectures_text(struct arena *arena, const struct variant *variant)
{
    const char *text = "";
    for (size_t i = 0; i < variant->architecture_count; i++)
        text = arena_printf(arena, "%s%s%s", text, i ? ", " : "", variant->architectures[i]);
    return text;
}

struct digest variant_compilation(const struct problem *problem, const struct variant *variant,
                                  const struct device_info *device)
{
    struct hasher hasher = hasher_begin("compilation/1");
    hasher_string(&hasher, "problem", problem->name);
    hasher_digest(&hasher, "variant", variant->identity);
    if (problem->reference)
        hasher_digest(&hasher, "reference", problem->reference->identity);
    hasher_digest(&hasher, "device class", device_class_identity(device));
    return hasher_end(&hasher);
}

const char *variant_source_digest(struct arena *arena, const struct variant *variant)
{
    return arena_substring(arena, digest_hex(variant->identity).text, SOURCE_DIGEST_LENGTH);
}

bool variant_options_use(const struct variant *variant, const char *name)
{
    for (size_t i = 0; i < variant->option_count; i++)
        for (const char *at = variant->options[i]; (at = strstr(at, "${")); at++)
            if (string_starts_with(at + 2, name) && at[2 + strlen(name)] == '}')
                return true;
    return false;
}

const struct parameter *variant_parameter(const struct variant *variant, const char *name)
{
    for (size_t i = 0; i < variant->parameter_count; i++)
        if (strcmp(variant->parameters[i].name, name) == 0)
            return &variant->parameters[i];
    return NULL;
}

struct value *size_slots(struct arena *arena, struct config size)
{
    struct value *slots = arena_new(arena, size.count, sizeof *slots);
    for (size_t i = 0; i < size.count; i++)
        slots[i] = size.settings[i].value;
    return slots;
}

struct variant_slots variant_slots(struct arena *arena, const struct variant *variant,
                                   struct config size, const struct device_limits *limits,
                                   struct config config)
{
    const int64_t limit_values[COUNT_OF(limit_names)] = {
        limits->max_threads, limits->max_shared_bytes, limits->warp_size, limits->units};
    struct variant_slots slots = {.first_parameter = size.count + COUNT_OF(limit_names)};
    slots.count = slots.first_parameter + variant->parameter_count;
    slots.values = arena_new(arena, slots.count, sizeof *slots.values);
    for (size_t i = 0; i < size.count; i++)
        slots.values[i] = size.settings[i].value;
    for (size_t i = 0; i < COUNT_OF(limit_names); i++)
        slots.values[size.count + i] = value_integer(limit_values[i]);
    for (size_t i = 0; i < variant->parameter_count; i++) {
        const struct value *value = config_find(config, variant->parameters[i].name);
        if (value)
            slots.values[slots.first_parameter + i] = *value;
    }
    return slots;
}

const struct snapshot_file *variant_header_at(const struct variant *variant, const char *path)
{
    for (size_t i = 0; i < variant->header_count; i++)
        if (strcmp(variant->headers[i]->path, path) == 0)
            return variant->headers[i];
    return NULL;
}
