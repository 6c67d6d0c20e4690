/* lode reproduce: builds and runs one trial again, from the sources that the run holds. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/secret/secret.h"
#include "cli/command.h"
#include "cli/one_task.h"
#include "cli/reproduce_binary.h"
#include "core/expr/value_json.h"
#include "core/load/load.h"
#include "core/load/repository/repository.h"
#include "store/run.h"
#include "worker/node/survey.h"

struct reproduction {
    struct arena arena;
    const struct run *run;
    const struct trial_row *trial;
    const struct study_row *study;
    struct problem *problem;
    struct candidate candidate;
    struct task task;
    const struct placement *placement;
    const char *binary; /* where to write it, in place of running it; else NULL */

    struct outcome outcome;
};

static bool find_variant(const struct problem *problem, const char *name, uint32_t *index)
{
    for (*index = 0; *index < problem->variant_count; ++*index)
        if (strcmp(problem->variants[*index].name, name) == 0)
            return true;
    return false;
}

/* The first success at this workload stood in for the missing reference. */
static struct candidate find_fallback_reference(const struct reproduction *again)
{
    for (size_t i = 0; i < again->run->trials.count; i++) {
        const struct trial_row *trial = &again->run->trials.items[i];
        const struct study_row *study = &again->run->studies.items[trial->study];
        struct candidate fallback_reference = {.config = trial->config};
        if (trial->outcome.status == STATUS_OK && study->problem == again->study->problem &&
            digest_equal(study->workload, again->study->workload) &&
            digest_equal(study->device_class, again->study->device_class) &&
            find_variant(again->problem, study->variant, &fallback_reference.variant))
            return fallback_reference;
    }
    return again->candidate;
}

/* The baseline decides where the domain ends and which faults are excused, so it runs too. */
static void add_baseline(struct reproduction *again)
{
    struct task *task = &again->task;
    for (size_t i = again->run->openings.count; i-- > 0 && task->baseline < 0;) {
        const struct opening_row *opening = &again->run->openings.items[i];
        const struct study_row *study = &again->run->studies.items[opening->study];
        struct candidate both[] = {again->candidate, {.config = opening->baseline}};
        if (!opening->has_baseline || study->problem != again->study->problem ||
            !digest_equal(study->workload, again->study->workload) ||
            !digest_equal(study->device_class, again->study->device_class) ||
            !find_variant(again->problem, study->variant, &both[1].variant))
            continue;
        task->baseline = !candidate_equal(both[0], both[1]);
        task->count = (size_t)task->baseline + 1;
        task->candidates = arena_copy(&again->arena, both, task->count, sizeof *both);
    }
}

static int make_task(struct reproduction *again, struct error *error)
{
    again->study = &again->run->studies.items[again->trial->study];
    if (again->study->origin != ORIGIN_MEASURED)
        return error_set(error, ERROR_INPUT, "this trial was %s, so the run has no source for it",
                         origin_names[again->study->origin]);
    again->problem =
        problem_from_snapshot(again->run->problems.items[again->study->problem].snapshot, error);
    if (!again->problem)
        return -1;
    uint32_t size = 0;
    while (size < again->problem->size_count &&
           !config_equal(again->problem->sizes[size], again->study->size))
        size++;
    again->candidate.config = again->trial->config;
    if (size == again->problem->size_count ||
        !find_variant(again->problem, again->study->variant, &again->candidate.variant))
        return error_set(error, ERROR_INPUT,
                         "the run's copy of the problem lacks this trial's variant or size");
    again->task = (struct task){.kind = again->trial->round ? TASK_CONFIRM : TASK_TRIAL,
                                .baseline = -1,
                                .allowance_s = 20,
                                .size = size,
                                .cache_policy = again->study->cache_policy,
                                .objective = again->study->objective,
                                .best_ms = NAN,
                                .count = 1,
                                .candidates = &again->candidate,
                                .has_fallback_reference = !problem_has_reference(again->problem),
                                .fallback_reference = find_fallback_reference(again)};
    if (again->task.kind == TASK_CONFIRM && !again->problem->repository)
        add_baseline(again);
    return 0;
}

/* The trial's own model of device if it is here, else any that can run it. */
static int find_device(struct reproduction *again, struct error *error)
{
    const struct device_info *then = &again->run->devices.items[again->trial->device].info;
    enum language language = again->problem->variants[again->candidate.variant].language;
    struct placement_needs needs = {.filters = &then->name,
                                    .measures_energy = again->study->objective == OBJECTIVE_ENERGY};
    placement_needs_add(&needs, again->problem);
    bool wanted[BACKEND_COUNT];
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        if (!needs.has_repositories)
            needs.variants[backend] = backend_runs(backend, language);
        wanted[backend] = needs.variants[backend] || needs.references[backend];
    }
    struct rank_view view = survey_rank(&again->arena, 0, wanted);
    again->task.backend = BACKEND_COUNT;
    for (size_t filters = 2; filters-- > 0 && again->task.backend == BACKEND_COUNT;) {
        needs.filter_count = filters;
        again->placement = placement_decide(&again->arena, &view, 1, &needs);
        again->task.backend = placement_backend(again->placement, language, DEVICE_FOR_TUNING);
        for (enum backend backend = 0; needs.has_repositories && backend < BACKEND_COUNT; backend++)
            if (again->placement->uses[backend] == DEVICE_FOR_TUNING)
                again->task.backend = backend;
    }
    const struct variant *reference = again->problem->reference;
    if (again->task.backend == BACKEND_COUNT ||
        (reference && placement_backend(again->placement, reference->language,
                                        DEVICE_FOR_REFERENCES) == BACKEND_COUNT))
        return error_set(error, ERROR_FAILED,
                         "no device here can run this trial; `lode devices` says what is missing");
    return 0;
}

static void print_repository_plan(struct reproduction *again)
{
    const struct repository_tree *tree = &again->problem->repository->tree;
    printf("problem   %s\nvariant   %s, from %s at %.12s%s\nconfig    %s\ndevice    %s\n",
           again->problem->name, again->study->variant, tree->root, tree->commit,
           tree->uncommitted.size ? ", with the changes that the run holds" : "",
           config_string(&again->arena, again->trial->config),
           again->placement->devices[again->task.backend].name);
    fflush(stdout);
}

static void print_plan(struct reproduction *again)
{
    struct arena *arena = &again->arena;
    const struct variant *variant = &again->problem->variants[again->candidate.variant];
    const struct device_info *device = &again->placement->devices[again->task.backend];
    printf("problem   %s %s\nvariant   %s, from the run's copy of %s\nconfig    %s\n",
           again->problem->name, config_string(arena, again->study->size), variant->name,
           variant->source->path, config_string(arena, again->trial->config));
    printf("device    %s, %s cache\ncompiler  %s for %s", device->name,
           cache_policy_names[again->task.cache_policy], device->compiler, device->architecture);
    for (size_t i = 0; i < variant->option_count; i++)
        printf(" %s", secret_redact(arena, variant->options[i]));
    putchar('\n');
    struct launch_plan plan = {0};
    struct error shown_later;
    if (launch_plan_resolve(arena, variant, again->study->size, &device->limits,
                            again->trial->config, &plan, &shown_later) != 0)
        plan.launch_count = 0;
    for (size_t i = 0; i < plan.launch_count && languages[variant->language].has_grid; i++) {
        const struct launch *launch = &plan.launches[i];
        printf("launch    %s, grid %ux%ux%u", launch->entry, launch->grid[0], launch->grid[1],
               launch->grid[2]);
        if (languages[variant->language].has_block)
            printf(", block %ux%ux%u, %u bytes of dynamic shared memory", launch->block[0],
                   launch->block[1], launch->block[2], launch->shared_bytes);
        putchar('\n');
    }
    fflush(stdout);
}

static void print_outcome(const char *label, struct measure measure, const struct outcome *outcome)
{
    printf("%-9s %s", label, status_names[outcome->status]);
    if (outcome->status == STATUS_OK && measure.objective != OBJECTIVE_METRIC)
        printf(", %s", duration_format(outcome->time_ms / 1e3).text);
    else if (outcome->status != STATUS_OK)
        printf(" at the %s stage: %s", stage_names[outcome->stage], outcome->message);
    if (!isnan(outcome->value))
        printf(", %s", cost_format(measure, outcome_cost(outcome)).text);
    putchar('\n');
}

static void print_result(const struct reproduction *again)
{
    const struct outcome *outcome = &again->outcome;
    if (outcome->compile_s > 0)
        printf("compiled  in %s\n", duration_format(outcome->compile_s).text);
    if (outcome->registers >= 0)
        printf("uses      %d registers, %d bytes of local and %d of shared memory\n",
               outcome->registers, outcome->local_bytes, outcome->shared_bytes);
    for (size_t i = 0; i < outcome->sample_count; i++)
        printf("%s%.4g%s", i == 0 ? "samples   " : "", outcome->samples_ms[i],
               i + 1 < outcome->sample_count ? " " : " ms\n");
    print_outcome("recorded", study_measure(again->study), &again->trial->outcome);
    print_outcome("now", study_measure(again->study), outcome);
}

static void print_json(const struct reproduction *again)
{
    struct text out = {0};
    struct json_writer json = {.out = &out};
    json_begin_object(&json, NULL);
    json_put_string(&json, "trial", trial_id_format(again->trial->id).text);
    json_put_config(&json, "config", again->trial->config);
    json_put_string(&json, "device", again->placement->devices[again->task.backend].name);
    json_put_string(&json, "status", status_names[again->outcome.status]);
    json_put_real(&json, "time_ms", again->outcome.time_ms);
    json_put_string(&json, "message", again->outcome.message);
    json_put_string(&json, "recorded_status", status_names[again->trial->outcome.status]);
    json_put_real(&json, "recorded_time_ms", again->trial->outcome.time_ms);
    if (again->study->objective != OBJECTIVE_TIME) {
        json_put_real(&json, "value", again->outcome.value);
        json_put_real(&json, "recorded_value", again->trial->outcome.value);
        json_put_string(&json, "unit", study_measure(again->study).unit);
    }
    json_end_object(&json);
    puts(text_string(&out));
    text_free(&out);
}

static int reproduce(struct reproduction *again, const char *id, struct worker_settings settings,
                     bool as_json, struct error *error)
{
    again->trial = run_find_trial(again->run, id, error);
    if (!again->trial || make_task(again, error) != 0 || find_device(again, error) != 0)
        return -1;
    if (again->binary) {
        struct entry_form form = {.problem = again->problem,
                                  .variant = &again->problem->variants[again->candidate.variant],
                                  .size = again->study->size,
                                  .config = again->candidate.config,
                                  .device = &again->placement->devices[again->task.backend]};
        return binary_export(default_worker_settings(), again->placement, &form, again->binary,
                             error);
    }
    if (!as_json)
        (again->problem->repository ? print_repository_plan : print_plan)(again);
    struct task_result report;
    if (one_task_evaluate(&again->arena, again->problem, settings, again->placement, &again->task,
                          &report, error) != 0)
        return -1;
    again->outcome = report.outcomes[0];
    (as_json ? print_json : print_result)(again);
    return 0;
}

static int run_reproduce(const struct command *command, int argc, char **argv)
{
    struct worker_settings settings = default_worker_settings();
    settings.cache = "off";
    settings.echo = true;
    bool as_json = false;
    const char *binary = NULL;
    const struct option options[] = {
        {.name = "--binary",
         .value = "FILE",
         .string = &binary,
         .help = "Only compile: write the machine code, and print how to launch it, as JSON"},
        {.name = "--timeout",
         .value = "DURATION",
         .seconds = &settings.timeout_s,
         .help = "Limit on the trial's run (default 30s)"},
        {.name = "--compile-timeout",
         .value = "DURATION",
         .seconds = &settings.compile_timeout_s,
         .help = "Limit on its compilation (default 2m)"},
        {.name = "--json", .help = "Print JSON", .flag = &as_json},
    };
    size_t count;
    int status = command_parse(command, options, COUNT_OF(options), argc, argv, &count);
    if (status != COMMAND_CONTINUE)
        return status;
    struct error error;
    struct run *run = run_read(argv[1], &error);
    struct reproduction again = {.run = run, .binary = binary};
    if (run && binary && run_owns_file(argv[1], binary))
        status = log_error(&(struct error){ERROR_INPUT, "--binary must not name the run"});
    else if (!run || reproduce(&again, argv[2], settings, as_json, &error) != 0)
        status = log_error(&error);
    else /* a failure that comes again has been reproduced */
        status =
            again.outcome.status == STATUS_OK || again.outcome.status == again.trial->outcome.status
                ? 0
                : ERROR_FAILED;
    problem_free(again.problem);
    arena_free(&again.arena);
    run_free(run);
    return status;
}

const struct command reproduce_command = {
    .name = "reproduce",
    .operands = "RUN.h5 TRIAL",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Build and run one trial again, verbosely",
    .example = "lode reproduce run.h5 3f9c2a",
    .run = run_reproduce,
};
