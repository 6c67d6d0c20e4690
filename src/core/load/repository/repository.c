/* The repository form of the problem file. */
#include <fnmatch.h>
#include <string.h>

#include "core/load/repository/private.h"

enum { USUAL_SAMPLES = 3, USUAL_ROUNDS = 7, MOST_SAMPLES = 1000 };

/* They steer the shell or the loader, or lode sets them itself. */
static const char *const reserved_names[] = {
    "PATH",      "IFS",       "ENV",        "BASH_*",           "BASHOPTS", "SHELL",
    "SHELLOPTS", "PS[0-4]",   "CDPATH",     "OPTIND",           "PWD",      "HOME",
    "TMPDIR",    "LD_*",      "GCONV_PATH", "GLIBC_TUNABLES",   "LOCPATH",  "GIT_*",
    "LODE_*",    "MAKEFILES", "PYTHONHOME", "*_VISIBLE_DEVICES"};

static bool runs_on(const struct variant *variant, enum backend backend)
{
    if (backend == BACKEND_CPU)
        return variant->repository->device != REPOSITORY_GPU;
    return variant->repository->device != REPOSITORY_CPU && backends[backend].is_cuda_like;
}

/* The workload is whatever the commands make it, so a change to them starts a new tuning case. */
static const struct measure *own_metric(const struct variant *variant, struct digest *workload)
{
    *workload = variant->build_identity;
    return &variant->repository->metric.measure;
}

/* A whole benchmark is slow, so it is not profiled except for a model. */
static const struct problem_class repository_class = {.runs_on = runs_on,
                                                      .no_device =
                                                          "no device in use suits its \"device\"",
                                                      .prefers_gpus = true,
                                                      .protocol = "commands/1",
                                                      .rebuilds = true,
                                                      .own_metric = own_metric,
                                                      .confirms_in_each_job = true,
                                                      .sets_own_rounds = true,
                                                      .trials_to_confirm = 8,
                                                      .most_believable_gain = 1000};

static int read_command(struct loader *loader, const struct json *root, const char *key,
                        const char **command)
{
    const struct json *node = loader_optional(root, key);
    if (!node)
        return 0;
    if (!(*command = loader_string(loader, node)))
        return -1;
    /* It would succeed, and pass for a test. */
    if ((*command)[strspn(*command, " \t\r\n")] == '\0')
        return loader_fail(loader, node, "the command is blank");
    return 0;
}

static int read_flag(struct loader *loader, const struct json *root, const char *key, bool *flag)
{
    const struct json *node = loader_optional(root, key);
    if (node && loader_kind(loader, node, JSON_BOOLEAN) < 0)
        return -1;
    *flag = node ? node->boolean : *flag;
    return 0;
}

static int read_count(struct loader *loader, const struct json *root, const char *key,
                      uint32_t *count)
{
    const struct json *node = loader_optional(root, key);
    struct value number = value_integer(*count);
    if (node && loader_number(loader, node, &number) < 0)
        return -1;
    if (number.kind != VALUE_INTEGER || number.integer < 1 || number.integer > MOST_SAMPLES)
        return loader_fail(loader, node, "expected a whole number from 1 to %d", MOST_SAMPLES);
    *count = (uint32_t)number.integer;
    return 0;
}

static int read_metric(struct loader *loader, const struct json *node,
                       struct repository_metric *metric)
{
    static const char *const keys[] = {"pattern", "unit", "goal", "name", "match"};
    static const char *const goals[] = {"min", "max"};
    if (loader_keys(loader, node, WORDS(keys)) < 0 ||
        !(metric->pattern = loader_string(loader, loader_required(loader, node, "pattern"))))
        return -1;
    if (metric_pattern_check(metric->pattern, loader->error) < 0)
        return loader_context(loader, json_member(node, "pattern"));
    const struct json *name = loader_optional(node, "name"), *unit = loader_optional(node, "unit"),
                      *match = loader_optional(node, "match");
    int goal = loader_choice(loader, loader_required(loader, node, "goal"), WORDS(goals));
    int choice = goal >= 0 && match ? loader_choice(loader, match, WORDS(metric_match_names)) : 0;
    struct measure *measure = &metric->measure;
    *measure = (struct measure){OBJECTIVE_METRIC, "metric", "", goal == 1};
    if (goal < 0 || choice < 0 || (name && !(measure->name = loader_string(loader, name))) ||
        (unit && !(measure->unit = loader_string(loader, unit))))
        return -1;
    if (strlen(measure->name) > LONGEST_MEASURE_WORD ||
        strlen(measure->unit) > LONGEST_MEASURE_WORD)
        return loader_fail(loader, node, "its name and unit have at most %d bytes each",
                           LONGEST_MEASURE_WORD);
    metric->match = choice;
    return 0;
}

static int read_result_keys(struct loader *loader, const struct json *node,
                            struct repository_result *result)
{
    static const char *const keys[] = {"pattern", "file", "type", "tolerance"};
    static const char *const types[] = {"float32", "float64"};
    if (loader_keys(loader, node, WORDS(keys)) < 0)
        return -1;
    const struct json *pattern = loader_optional(node, "pattern"),
                      *file = loader_optional(node, "file"), *type = loader_optional(node, "type");
    if (!pattern == !file || (type && !file))
        return loader_fail(loader, node,
                           "give either a 'pattern', or a 'file' and perhaps a 'type'");
    int choice = type ? loader_choice(loader, type, WORDS(types)) : 0;
    if (choice < 0 || !(*(file ? &result->file : &result->pattern) =
                            loader_string(loader, file ? file : pattern)))
        return -1;
    result->element_bytes = type ? sizeof(float) << choice : 0;
    return native_read_tolerance(loader, node, &result->tolerance);
}

/* A string is a pattern. One that could be a file's name is that too. */
static int read_result(struct loader *loader, const struct json *node,
                       struct repository_result *result)
{
    if (node->kind != JSON_OBJECT) {
        if (!(result->pattern = loader_string(loader, node)))
            return -1;
        if (!strpbrk(result->pattern, "\\^$|?*()[]{}:= "))
            result->file = result->pattern;
    } else if (read_result_keys(loader, node, result) < 0) {
        return -1;
    }
    if (result->file && (*result->file == '/' || strstr(result->file, "../")))
        return loader_fail(loader, node, "the file must lie in the folder where the commands run");
    struct text ignored = {0};
    size_t count;
    int status =
        result->pattern ? pattern_collect(result->pattern, "", &ignored, &count, loader->error) : 0;
    text_free(&ignored);
    return status < 0 ? loader_context(loader, node) : 0;
}

static int read_run_time(struct loader *loader, const struct json *node,
                         const struct variant *variant, struct repository *repository)
{
    if (loader_strings(loader, node, &repository->run_time, &repository->run_time_count) < 0)
        return -1;
    struct expr_scope scope = loader_variant_scope(loader, variant);
    struct words names = {scope.names + scope.count - variant->parameter_count,
                          variant->parameter_count};
    for (size_t i = 0; i < repository->run_time_count; i++) {
        const char *name = repository->run_time[i] = string_intern(repository->run_time[i]);
        if (!variant_parameter(variant, name))
            return loader_unknown(loader, node, "parameter", name, names);
    }
    return 0;
}

static int check_names(struct loader *loader, const struct json *parameters)
{
    for (size_t i = 0; parameters && i < parameters->count; i++)
        for (size_t k = 0; k < COUNT_OF(reserved_names); k++)
            if (fnmatch(reserved_names[k], parameters->items[i].key, 0) == 0)
                return loader_fail(loader, &parameters->items[i],
                                   "parameters become environment variables, and '%s' would "
                                   "change how commands run; choose another name",
                                   parameters->items[i].key);
    return 0;
}

/* Its ranks find each other over TCP, even on one node. */
static bool starts_mpi(const char *command)
{
    return command && (strstr(command, "mpirun") || strstr(command, "mpiexec"));
}

static int read_protocol(struct loader *loader, const struct json *root,
                         struct repository *repository)
{
    static const char *const devices[] = {"auto", "gpu", "cpu"};
    const struct json *device = loader_optional(root, "device");
    int choice = device ? loader_choice(loader, device, WORDS(devices)) : REPOSITORY_AUTO;
    if (choice < 0 || !loader_required(loader, root, "benchmark") ||
        read_command(loader, root, "build", &repository->build) < 0 ||
        read_command(loader, root, "test", &repository->test) < 0 ||
        read_command(loader, root, "benchmark", &repository->benchmark) < 0 ||
        read_metric(loader, loader_required(loader, root, "metric"), &repository->metric) < 0)
        return -1;
    repository->device = choice;
    const struct json *result = loader_optional(root, "result");
    if (result && read_result(loader, result, &repository->result) < 0)
        return -1;
    if (!loader_optional(root, "network") &&
        (starts_mpi(repository->test) || starts_mpi(repository->benchmark))) {
        repository->has_network = true;
        loader_note(loader, "a command starts MPI, so the commands may use the network");
    }
    if (!repository->test)
        loader_note(loader, "no \"test\", so no result can be verified");
    if (read_flag(loader, root, "network", &repository->has_network) < 0 ||
        read_flag(loader, root, "confine", &repository->confined) < 0 ||
        read_flag(loader, root, "incremental", &repository->incremental) < 0 ||
        read_count(loader, root, "samples", &repository->samples) < 0 ||
        read_count(loader, root, "rounds", &repository->rounds) < 0)
        return -1;
    return loader_strings(loader, loader_optional(root, "editable"), &repository->editable,
                          &repository->editable_count);
}

int repository_read(struct loader *loader, const struct json *root)
{
    static const char *const keys[] = {
        "lode",        "name",        "repository", "parameters", "constraints", "defaults",
        "build",       "test",        "benchmark",  "metric",     "result",      "editable",
        "device",      "run_time",    "samples",    "rounds",     "confine",     "network",
        "incremental", "environment", "readable",   "unsettled",  "description", "$schema"};
    struct problem *problem = loader->problem;
    const struct json *name = loader_optional(root, "name");
    if (loader_keys(loader, root, WORDS(keys)) < 0)
        return -1;
    if (json_loose_number(json_member(root, "lode")) != 1)
        return loader_fail(loader, root, "\"lode\": 1 is missing; this version reads no other");
    struct repository *repository = arena_new(loader->arena, 1, sizeof *repository);
    *repository =
        (struct repository){.samples = USUAL_SAMPLES, .rounds = USUAL_ROUNDS, .confined = true};
    struct variant *variant = arena_new(loader->arena, 1, sizeof *variant);
    *variant = (struct variant){
        .name = "original", .repository = repository, .source = &problem->snapshot.files[0]};
    problem->class = &repository_class;
    problem->repository = repository;
    problem->variants = variant;
    problem->variant_count = 1;
    if ((name && !(problem->name = loader_string(loader, name))) ||
        native_read_space(loader, root, variant) < 0 ||
        check_names(loader, loader_optional(root, "parameters")) < 0 ||
        read_run_time(loader, loader_optional(root, "run_time"), variant, repository) < 0)
        return -1;
    if (loader->depth == PROBLEM_SPACES)
        return 0;
    if (read_protocol(loader, root, repository) < 0 ||
        repository_read_tree(loader, loader_required(loader, root, "repository"),
                             &repository->tree) < 0)
        return -1;
    return repository_finish_variant(loader);
}
