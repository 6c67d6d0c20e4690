/* lode check: finds what would go wrong before an allocation is spent on it. Needs no GPU. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/preflight.h"
#include "search/space.h"
#include "worker/entrant.h"
#include "worker/survey.h"

enum { SAMPLES = 4 }; /* the baseline, then random ones until one compiles */

struct checker {
    struct arena arena;
    struct rank_view view;
    struct scratch scratch;
    struct pool *pool;
    const char *architecture;
    struct text text, json_text;
    struct json_writer json;
};

/* Without a device, the compiler alone will do. */
static bool find_target(struct checker *checker, enum language language, struct device_info *device,
                        const char **absence)
{
    *absence = "lode has no back end for it";
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        const struct device_list *list = &checker->view.lists[backend];
        if (!backend_runs(backend, language))
            continue;
        *absence = list->absence;
        if (!*list->compiler)
            continue;
        *device = (struct device_info){.backend = backend,
                                       .is_gpu = true,
                                       .name = "",
                                       .architecture = "sm_80",
                                       .driver = "",
                                       .compiler = list->compiler,
                                       .uuid = "",
                                       .limits = typical_device_limits};
        if (list->count)
            *device = list->devices[0];
        if (checker->architecture && backend == BACKEND_CUDA)
            device->architecture = checker->architecture;
        return true;
    }
    return false;
}

static struct outcome compile(struct checker *checker, const struct entry_form *form)
{
    struct entrant entrant = entrant_create(&checker->arena, checker->pool, form);
    struct waiter waiter = {0};
    for (pool_advance(checker->pool); !entrant_is_settled(&entrant); pool_advance(checker->pool)) {
        waiter_reset(&waiter, 1);
        pool_watch(checker->pool, &waiter);
        waiter_wait(&waiter);
    }
    waiter_free(&waiter);
    struct outcome verdict = entrant_verdict(&entrant);
    verdict = outcome_copy(&checker->arena, &verdict);
    pool_release(checker->pool, entrant.build);
    return verdict;
}

static int compile_samples(struct checker *checker, struct entry_form form, struct space *space,
                           struct error *error)
{
    uint32_t *point = arena_new(&checker->arena, space_dimensions(space), sizeof *point);
    space_baseline(space, point);
    form.config = space_config(&checker->arena, space, point);
    struct outcome baseline = compile(checker, &form), outcome = baseline;
    const char *setting = config_string(&checker->arena, form.config);
    struct random random = {0};
    for (int i = 1; i < SAMPLES && outcome.status != STATUS_OK && form.config.count &&
                    space_sample(space, &random, point);
         i++) {
        form.config = space_config(&checker->arena, space, point);
        outcome = compile(checker, &form);
    }
    if (baseline.status != STATUS_OK) {
        error_format(error, ERROR_INPUT, "%s: %s%s%s: %s:\n%s", form.problem->path,
                     form.variant->name, *setting ? " with " : "", setting,
                     status_names[baseline.status], baseline.message);
        if (outcome.status != STATUS_OK)
            return -1;
        log_warning("the baseline fails, though others compile: %s", error->message);
    }
    text_printf(&checker->text, "compiles in %s with %s for %s\n",
                duration_format(outcome.compile_s).text, form.device->compiler,
                form.device->architecture);
    json_put_real(&checker->json, "compile_s", outcome.compile_s);
    return 0;
}

static void describe_space(struct checker *checker, const struct space *space)
{
    uint64_t valid;
    if (space_count(space, &valid)) {
        text_printf(&checker->text, "%" PRIu64 " configuration%s; ", valid, valid == 1 ? "" : "s");
        json_put_integer(&checker->json, "valid", (int64_t)valid);
    } else {
        text_printf(&checker->text, "up to %.3g configurations; ", space_total(space));
        json_put_null(&checker->json, "valid");
    }
}

static int check_variant(struct checker *checker, const struct problem *problem,
                         const struct variant *variant, struct error *error)
{
    struct device_info device = {.limits = typical_device_limits};
    const char *absence;
    bool can_compile = find_target(checker, variant->language, &device, &absence);
    json_begin_object(&checker->json, NULL);
    json_put_string(&checker->json, "problem", problem->name);
    json_put_string(&checker->json, "variant", variant->name);
    json_put_boolean(&checker->json, "compiled", can_compile);
    text_printf(&checker->text, "  %s (%s): ", variant->name, language_names[variant->language]);
    int result = 0;
    for (size_t size = problem->size_count; size-- > 0 && result == 0;) {
        struct space *space = space_create(variant, problem->sizes[size], &device.limits, error);
        if (!space || space_require_any(space, error) != 0) {
            result = error_context(error, "%s", problem->path);
        } else if (size == 0) {
            struct entry_form form = {.problem = problem,
                                      .variant = variant,
                                      .size = problem->sizes[0],
                                      .device = &device};
            if (variant != problem->reference)
                describe_space(checker, space);
            if (can_compile)
                result = compile_samples(checker, form, space, error);
            else
                text_printf(&checker->text, "not compiled: %s\n", absence);
        }
        space_free(space);
    }
    json_end_object(&checker->json);
    return result;
}

static int check_problem(struct checker *checker, const char *path, struct error *error)
{
    struct problem *problem = preflight_load(path, error);
    if (!problem)
        return -1;
    text_printf(&checker->text, "%s: %s, %zu argument%s, %zu size%s\n", path, problem->name,
                problem->argument_count, problem->argument_count == 1 ? "" : "s",
                problem->size_count, problem->size_count == 1 ? "" : "s");
    int result =
        problem->reference ? check_variant(checker, problem, problem->reference, error) : 0;
    for (size_t i = 0; i < problem->variant_count && result == 0; i++)
        result = check_variant(checker, problem, &problem->variants[i], error);
    problem_free(problem);
    return result;
}

/* Goes on after a bad file, and gives the status of the first. */
static int check_all(struct checker *checker, char **paths, size_t count, bool as_json)
{
    int status = 0;
    checker->json.out = &checker->json_text;
    json_begin_object(&checker->json, NULL);
    json_begin_array(&checker->json, "checks");
    for (size_t i = 0; i < count; i++) {
        struct error error;
        text_resize(&checker->text, 0);
        if (check_problem(checker, paths[i], &error) != 0) {
            int failure = log_error(&error);
            status = status ? status : failure;
        } else if (!as_json) {
            fputs(text_string(&checker->text), stdout);
            fflush(stdout);
        }
    }
    json_end_array(&checker->json);
    json_put_boolean(&checker->json, "ok", status == 0);
    json_end_object(&checker->json);
    if (as_json)
        puts(text_string(&checker->json_text));
    return status;
}

static int run_check(const struct command *command, int argc, char **argv)
{
    struct checker checker = {0};
    struct worker_settings settings = default_worker_settings();
    bool as_json = false;
    const struct option options[] = {
        {.name = "--arch",
         .value = "NAME",
         .string = &checker.architecture,
         .help = "Compile CUDA for this, as in sm_90 (default: this node's GPU, else sm_80)"},
        {.name = "--compile-timeout",
         .value = "DURATION",
         .seconds = &settings.compile_timeout_s,
         .help = "Limit on one compilation (default 2m)"},
        {.name = "--json", .help = "Print JSON", .flag = &as_json},
    };
    size_t count;
    int status = command_parse(command, options, COUNT_OF(options), argc, argv, &count);
    if (status != COMMAND_CONTINUE)
        return status;
    bool wanted[BACKEND_COUNT];
    memset(wanted, true, sizeof wanted);
    checker.view = survey_rank(&checker.arena, 0, wanted);
    settings.cache = "off";
    struct error error;
    if (scratch_open(&checker.scratch, &error) == 0) {
        checker.pool =
            pool_create(&settings, &(struct placement){.compilers = 1}, &checker.scratch);
        status = check_all(&checker, argv + 1, count, as_json);
    } else {
        status = log_error(&error);
    }
    pool_free(checker.pool);
    scratch_close(&checker.scratch);
    text_free(&checker.text);
    text_free(&checker.json_text);
    arena_free(&checker.arena);
    return status;
}

const struct command check_command = {
    .name = "check",
    .operands = "PROBLEM...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Check problem files and compile a sample, with no need of a GPU",
    .example = "lode check kernels/sgemm/cuda.json --arch sm_90",
    .run = run_check,
};
