#include "worker/repository/repository_task.h"

#include <math.h>

#include "base/clock.h"
#include "base/stats.h"
#include "worker/repository/commands_environment.h"

enum { LEAST_ROUNDS = 3 }; /* when the job's time is running out */

enum { MOST_SUSPENSIONS = 3 };

static const double hopeless = 1.25; /* over the best cost, in every sample */
static const double suspension_seconds = 1;

static const struct repository *repository_of(const struct repository_task *work)
{
    return work->pool->settings->problems[work->task.problem]->repository;
}

static size_t most_samples(const struct repository_task *work)
{
    const struct repository *repository = repository_of(work);
    if (work->task.kind == TASK_PROFILE)
        return HOTSPOT_PASSES;
    return work->task.kind == TASK_CONFIRM ? repository->rounds : repository->samples;
}

struct repository_task *repository_task_create(struct checkouts *pool,
                                               const struct placement *placement,
                                               struct arena arena, const struct task *task)
{
    struct repository_task *work = memory_new(1, sizeof *work);
    *work = (struct repository_task){.arena = arena, .task = *task, .pool = pool};
    work->contenders = arena_new(&work->arena, task->count, sizeof *work->contenders);
    work->outcomes = arena_new(&work->arena, task->count, sizeof *work->outcomes);
    const struct device_info *device =
        task->kind == TASK_BUILD ? NULL : &placement->devices[task->backend];
    for (size_t i = 0; i < task->count; i++) {
        struct candidate candidate = task->candidates[i];
        const struct problem *problem = pool->settings->problems[candidate.problem];
        work->contenders[i].checkout =
            checkouts_acquire(pool, &problem->variants[candidate.variant], candidate.config, device,
                              task->kind == TASK_CONFIRM);
    }
    return work;
}

void repository_task_free(struct repository_task *work)
{
    shell_command_free(&work->command);
    for (size_t i = 0; i < work->task.count; i++) {
        checkouts_release(work->pool, work->contenders[i].checkout);
        text_free(&work->contenders[i].log);
        text_free(&work->contenders[i].trace);
        text_free(&work->contenders[i].record.result);
    }
    arena_free(&work->arena);
    free(work);
}

static void judge_build(struct repository_task *work, size_t index)
{
    struct contender *contender = &work->contenders[index];
    struct checkout *checkout = contender->checkout;
    struct outcome *outcome = &work->outcomes[index];
    *outcome = checkout->state == CHECKOUT_READY ? outcome_of(STATUS_OK, STAGE_NONE, "")
                                                 : checkout->failure;
    outcome->values = arena_new(&work->arena, most_samples(work), sizeof *outcome->values);
    if (work->task.kind == TASK_PROFILE && outcome->status == STATUS_OK)
        contender->hotspot = hotspot_begin(&work->arena, work->task.backend, checkout->folder);
    contender->build_s = checkout->build_s;
    checkout->build_s = 0;
    if (contender->build_s > 0)
        text_add(&contender->log, text_string(&checkout->log));
    else if (checkout->log.size)
        text_add(&contender->log, "[an earlier trial's build was reused]\n");
}

enum repository_task_need repository_task_need(struct repository_task *work)
{
    for (size_t i = 0; i < work->task.count; i++)
        if (work->contenders[i].checkout->state < CHECKOUT_READY)
            return REPOSITORY_TASK_NEEDS_BUILDS;
    bool any = false;
    for (size_t i = 0; i < work->task.count; i++) {
        if (!work->judged)
            judge_build(work, i);
        any |= work->outcomes[i].status == STATUS_OK;
    }
    work->judged = true;
    return any && work->task.kind != TASK_BUILD ? REPOSITORY_TASK_NEEDS_DEVICE
                                                : REPOSITORY_TASK_NEEDS_NOTHING;
}

/* Round 0 is the tests. Each round starts with another contender, so that none is always first. */
static size_t round_of(const struct repository_task *work)
{
    return work->turn / work->task.count;
}

static size_t whose_turn(const struct repository_task *work)
{
    return (work->turn + round_of(work)) % work->task.count;
}

static const char *script_of(const struct repository_task *work)
{
    if (work->task.kind == TASK_PROFILE &&
        (round_of(work) == 0 ||
         !hotspot_wants_pass(&work->contenders[whose_turn(work)].hotspot, round_of(work) - 1)))
        return NULL;
    return round_of(work) ? repository_of(work)->benchmark : repository_of(work)->test;
}

static bool has_enough(const struct repository_task *work)
{
    if (work->turn % work->task.count != 0 || round_of(work) == 0)
        return false;
    size_t samples = round_of(work) - 1;
    if (samples >= most_samples(work))
        return true;
    if (work->task.kind == TASK_CONFIRM)
        return samples >= LEAST_ROUNDS && clock_monotonic() - work->began > work->task.allowance_s;
    /* The first run may have set something up, so it is never the only one. */
    bool is_hopeless = work->task.kind != TASK_PROFILE && samples > 1;
    struct outcome sample = *work->outcomes;
    for (size_t i = 0; i < sample.value_count; i++) {
        sample.value = sample.values[i];
        is_hopeless &= outcome_cost(&sample) > hopeless * work->task.best_ms;
    }
    return is_hopeless;
}

static void start_turn(struct repository_task *work)
{
    size_t index = whose_turn(work);
    struct arena arena = {0};
    const char *script = round_of(work) && work->task.kind == TASK_CONFIRM
                             ? agreement_script(&arena, repository_of(work))
                             : script_of(work);
    struct command_order order = checkout_order(&arena, work->contenders[index].checkout, script,
                                                work->pool->settings->timeout_s);
    order_set_parameters(&arena, &order, repository_of(work), work->task.candidates[index].config,
                         false);
    /* A trial's first run stands for all that the configuration's benchmark reads. */
    order.is_traced =
        repository_of(work)->confined && work->task.kind == TASK_TRIAL && round_of(work) <= 1;
    if (work->task.kind == TASK_PROFILE)
        hotspot_wrap(&arena, &work->contenders[index].hotspot, &order);
    shell_command_start(&work->command, &work->pool->children, order);
    work->is_running = true;
    arena_free(&arena);
}

static void take_sample(struct repository_task *work, struct outcome *outcome)
{
    const struct shell_command *command = &work->command;
    const struct repository_metric *metric = &repository_of(work)->metric;
    struct error error;
    double value = NAN;
    int result =
        command->result.is_cut
            ? error_set(&error, ERROR_INPUT, "it printed over %d MiB", COMMAND_OUTPUT_LIMIT >> 20)
            : metric_find(metric, text_string(&command->output), &value, &error);
    if (result != 0) {
        *outcome =
            outcome_of(STATUS_WRONG_RESULT, STAGE_RUN,
                       arena_printf(&work->arena, "the benchmark gave no metric: %s%s",
                                    error.message, shell_command_excerpt(&work->arena, command)));
        return;
    }
    struct contender *contender = &work->contenders[whose_turn(work)];
    if (work->task.kind == TASK_CONFIRM &&
        agreement_note_run(&work->arena, contender->checkout, text_string(&command->output),
                           &contender->record, &error) != 0) {
        *outcome = outcome_of(
            STATUS_WRONG_RESULT, STAGE_CHECK,
            arena_printf(&work->arena, "the benchmark gave no result: %s", error.message));
        return;
    }
    outcome->values[outcome->value_count++] = value;
    outcome->value = stats_median(outcome->values, outcome->value_count);
    outcome->maximised = metric->measure.maximised;
}

static void end_turn(struct repository_task *work)
{
    const struct shell_command *command = &work->command;
    struct contender *contender = &work->contenders[whose_turn(work)];
    struct outcome *outcome = &work->outcomes[whose_turn(work)];
    bool is_test = round_of(work) == 0, echo = work->pool->settings->echo;
    work->is_running = false;
    contender->run_s += command->seconds;
    text_append(&contender->trace, command->trace.data, command->trace.size);
    if (work->task.kind == TASK_PROFILE)
        hotspot_read_pass(&work->arena, &contender->hotspot);
    else if (!shell_command_succeeded(command) && is_test)
        *outcome = shell_command_failure(&work->arena, command, "the test", STATUS_WRONG_RESULT,
                                         STAGE_CHECK);
    else if (!shell_command_succeeded(command))
        *outcome =
            shell_command_failure(&work->arena, command, "the benchmark", STATUS_CRASH, STAGE_RUN);
    else if (is_test)
        outcome->evidence = work->task.kind == TASK_CONFIRM ? EVIDENCE_BATTERY : EVIDENCE_REFERENCE;
    else
        take_sample(work, outcome);
    if (round_of(work) <= 1 || outcome->status != STATUS_OK || echo)
        shell_command_log(command, script_of(work), echo, &contender->log);
}

bool repository_task_advance(struct repository_task *work)
{
    if (work->began == 0)
        work->began = clock_monotonic();
    for (;; work->turn++) {
        if (!work->is_running) {
            if (has_enough(work))
                return true;
            if (work->outcomes[whose_turn(work)].status != STATUS_OK || !script_of(work))
                continue;
            start_turn(work);
        }
        if (!shell_command_advance(&work->command))
            return false;
        /* A benchmark's own clock runs on while the job is suspended, so it takes its turn again.
         */
        if (round_of(work) && work->task.kind != TASK_PROFILE &&
            work->command.result.suspended_s > suspension_seconds &&
            work->suspensions++ < MOST_SUSPENSIONS) {
            work->is_running = false;
            work->turn--;
            continue;
        }
        end_turn(work);
    }
}

static void report_hotspot(struct arena *arena, const struct hotspot *hotspot,
                           struct outcome *outcome)
{
    outcome->counters = hotspot->counters;
    if (hotspot->kernel)
        outcome->log = hotspot->ranking;
    else
        outcome->message = hotspot_trouble(arena, hotspot, outcome->log);
}

/* The baseline sets the result. If it has failed, only a patch can be compared, with unpatched
 * code; another configuration would be judged by one that nobody has vouched for. */
static void compare_finalists(struct repository_task *work)
{
    const struct benchmark_record *baseline = NULL, *unpatched = NULL;
    for (size_t i = work->task.count; i-- > 0;) {
        if (work->outcomes[i].status != STATUS_OK ||
            work->contenders[i].checkout->variant->ancestor)
            continue;
        unpatched = &work->contenders[i].record;
        baseline = (int64_t)i == work->task.baseline ? unpatched : baseline;
    }
    for (size_t i = 0; i < work->task.count; i++) {
        const struct variant *variant = work->contenders[i].checkout->variant;
        if (work->outcomes[i].status == STATUS_OK)
            agreement_judge(&work->arena, variant, &work->contenders[i].record,
                            !baseline && variant->ancestor ? unpatched : baseline,
                            &work->outcomes[i]);
    }
}

struct task_result repository_task_report(struct repository_task *work)
{
    if (work->task.kind == TASK_CONFIRM)
        compare_finalists(work);
    double unit_ms = metric_unit_ms(&repository_of(work)->metric);
    for (size_t i = 0; i < work->task.count; i++) {
        struct outcome *outcome = &work->outcomes[i];
        outcome->compile_s = work->contenders[i].build_s;
        outcome->run_s = work->contenders[i].run_s;
        outcome->log = text_string(&work->contenders[i].log);
        if (work->task.kind == TASK_PROFILE && outcome->status == STATUS_OK)
            report_hotspot(&work->arena, &work->contenders[i].hotspot, outcome);
        outcome->time_ms = outcome->value * unit_ms;
        outcome->sample_count = isnan(unit_ms) ? 0 : outcome->value_count;
        outcome->samples_ms = arena_new(&work->arena, outcome->sample_count, sizeof(double));
        for (size_t k = 0; k < outcome->sample_count; k++)
            outcome->samples_ms[k] = outcome->values[k] * unit_ms;
    }
    return (struct task_result){.task = work->task.id,
                                .kind = RESULT_DONE,
                                .cause = "",
                                .count = work->task.count,
                                .outcomes = work->outcomes};
}
