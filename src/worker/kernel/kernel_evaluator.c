/* The evaluator of kernels takes each task through these steps:
 *   1. The task's kernels compile, and its test data is filled, while other tasks run.
 *   2. The reference runs on the device, if the test data still lacks its expected outputs.
 *   3. The task has the device to itself: for one timed trial, the battery, or a profile.
 *   4. If a trial misses the tolerance by what might be rounding, the data's sensitivity is
 *      measured, once. The trial runs again if that explains the miss.
 *   5. The outcomes go to the result sink.
 * A task whose kernels or test data have failed is reported without a turn on the device.
 * Near the end of a search, a rehearsal makes the battery's data between and beside the trials. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "core/results/machine_fault.h"
#include "worker/data/allowance.h"
#include "worker/execute/reference.h"
#include "worker/kernel/private.h"

static struct kernel_evaluator *kernel_evaluator_of(void *evaluator)
{
    return evaluator;
}

static void enter(struct kernel_evaluator *self, struct active_task *active, struct entry_form form)
{
    if (!form.variant)
        return;
    active->compiled_configs[active->compiled_count++] =
        compiled_config_create(&active->arena, self->pool, &form);
    supervisor_prepare(self->supervisor, form.device->backend);
}

static void kernel_evaluator_submit(struct evaluator *evaluator, struct arena arena,
                                    const struct task *task)
{
    struct kernel_evaluator *self = kernel_evaluator_of(evaluator);
    if (task->kind == TASK_BUILD) {
        remote_builds_submit(&self->remote_builds, self->settings->problems, arena, task);
        return;
    }
    struct active_task *active = memory_new(1, sizeof *active);
    active->arena = arena;
    active->task = *task;
    active->patience_s = INFINITY;
    const struct problem *problem = self->settings->problems[task->problem];
    python_server_admit(&self->python, problem);
    active->data = test_data_acquire(&self->data_store, problem, task,
                                     (struct variation){.size = problem->sizes[task->size]});
    active->compiled_configs =
        arena_new(&active->arena, task->count + 1, sizeof *active->compiled_configs);
    active->outcomes = arena_new(&active->arena, task->count, sizeof *active->outcomes);
    active->results = arena_new(&active->arena, task->count + 1, sizeof *active->results);
    for (size_t i = 0; i < task->count; i++) {
        struct entry_form form = task_candidate_form(self, active, task->candidates[i]);
        form.urgent = task->kind != TASK_TRIAL;
        if (!form.urgent)
            form.remote_binary = task->remote_binary;
        enter(self, active, form);
    }
    if (active->data->state < TEST_DATA_READY || task->kind == TASK_CONFIRM)
        enter(self, active, task_reference_form(self, active));
    if (task->ends_soon)
        preparation_open(self, active);
    preparation_invite(self, active);
    ARRAY_PUSH(self->tasks, active);
}

static void remove_task(struct kernel_evaluator *self, struct active_task *active)
{
    size_t index = 0;
    while (self->tasks.items[index] != active)
        index++;
    ARRAY_REMOVE(self->tasks, index);
    battery_free(active->battery);
    profile_free(active->profile);
    reference_run_free(active->measuring);
    for (size_t i = 0; i < active->compiled_count; i++)
        compiled_config_release(&active->compiled_configs[i]);
    test_data_release(&self->data_store, active->data);
    arena_free(&active->arena);
    free(active);
}

static void finish(struct kernel_evaluator *self, struct active_task *active, enum result_kind kind,
                   const char *cause)
{
    struct input_reports *inputs = &self->input_reports;
    for (size_t i = 0; i < active->task.count; i++)
        input_reports_add(inputs, &active->compiled_configs[i], active->data->problem->reference);
    struct task_result report = {.task = active->task.id,
                                 .kind = kind,
                                 .cause = cause,
                                 .count = kind == RESULT_DONE ? active->task.count : 0,
                                 .outcomes = active->outcomes,
                                 .reading = active->reading,
                                 .input_count = inputs->due.count,
                                 .inputs = inputs->due.items};
    self->sink.deliver(self->sink.context, &report);
    inputs->due.count = 0;
    remove_task(self, active);
}

static void kernel_evaluator_cancel(struct evaluator *evaluator, uint64_t task)
{
    struct kernel_evaluator *self = kernel_evaluator_of(evaluator);
    remote_builds_cancel(&self->remote_builds, task);
    for (size_t i = self->tasks.count; i-- > 0;) {
        struct active_task *active = self->tasks.items[i];
        if (task ? active->task.id != task : active == self->running)
            continue;
        if (active == self->running) {
            supervisor_abort(self->supervisor);
            if (active->profile)
                standby_close(&self->standby);
            self->running = NULL;
        }
        finish(self, active, RESULT_CANCELLED, "");
    }
}

static void kernel_evaluator_hurry(struct evaluator *evaluator, struct hurry hurry)
{
    struct kernel_evaluator *self = kernel_evaluator_of(evaluator);
    for (size_t i = 0; i < self->tasks.count; i++)
        if (self->tasks.items[i]->task.id == hurry.task)
            self->tasks.items[i]->patience_s = hurry.patience_s;
}

static void put_off_slow_builds(struct kernel_evaluator *self, struct waiter *waiter)
{
    for (size_t i = self->tasks.count; i-- > 0;) {
        struct active_task *active = self->tasks.items[i];
        if (isinf(active->patience_s) || active == self->running ||
            compiled_config_is_settled(active->compiled_configs))
            continue;
        double left_s =
            active->patience_s - compilers_spent(self->pool, active->compiled_configs->build);
        waiter_add_deadline(waiter, clock_monotonic() + left_s);
        if (left_s <= 0)
            finish(self, active, RESULT_PUT_OFF, "");
    }
}

/* A failed reference is a fault of the problem. A failed fallback reference fails its own trial. */
static void finish_without_test_data(struct kernel_evaluator *self, struct active_task *active)
{
    struct outcome failure = active->data->failure;
    bool data_failed = failure.status == STATUS_INFRASTRUCTURE && failure.stage == STAGE_PLAN;
    if (data_failed || outcome_lacks_room(&failure)) {
        finish(self, active, RESULT_BAD_PROBLEM, failure.message);
    } else if (!active->task.has_fallback_reference && failure.status != STATUS_INFRASTRUCTURE) {
        finish(self, active, RESULT_BAD_PROBLEM,
               arena_printf(&active->arena, "the reference failed (%s): %s%s",
                            status_names[failure.status], failure.message,
                            failure.status == STATUS_CRASH
                                ? "; check each buffer's \"count\", and the order of the arguments"
                                : ""));
    } else {
        for (size_t i = 0; i < active->task.count; i++) {
            active->outcomes[i] = failure;
            if (!active->task.has_fallback_reference ||
                !candidate_equal(active->task.fallback_reference, active->task.candidates[i]))
                active->outcomes[i] = outcome_of(
                    STATUS_INFRASTRUCTURE, STAGE_CHECK,
                    arena_printf(&active->arena, "nothing to compare with: %s", failure.message));
        }
        finish(self, active, RESULT_DONE, "");
    }
}

static size_t judge_candidates(struct active_task *active)
{
    size_t runnable = 0;
    for (size_t i = 0; i < active->task.count; i++) {
        if (!active->judged)
            active->outcomes[i] = compiled_config_outcome(&active->compiled_configs[i]);
        runnable += active->outcomes[i].status == STATUS_OK;
    }
    active->judged = true;
    return runnable;
}

static bool candidates_settled(const struct active_task *active)
{
    for (size_t i = 0; i < active->compiled_count; i++)
        if (!compiled_config_is_settled(&active->compiled_configs[i]))
            return false;
    return true;
}

static bool reference_is_due(const struct active_task *active)
{
    return active->data->state == TEST_DATA_AWAITS_REFERENCE &&
           compiled_config_is_settled(&active->compiled_configs[active->task.count]);
}

/* Reports the tasks that will never reach the device. */
static void finish_hopeless(struct kernel_evaluator *self)
{
    for (size_t i = 0; i < self->tasks.count;) {
        struct active_task *active = self->tasks.items[i];
        struct compiled_config *reference = &active->compiled_configs[active->task.count];
        if (reference_is_due(active) &&
            (!reference->build || reference->build->reply.status != STATUS_OK))
            test_data_break(active->data, compiled_config_outcome(reference));
        if (active != self->running && active->data->state == TEST_DATA_BROKEN)
            finish_without_test_data(self, active);
        else if (active != self->running && candidates_settled(active) &&
                 judge_candidates(active) == 0 && active->task.count)
            finish(self, active, RESULT_DONE, "");
        else
            i++;
    }
}

/* Takes the oldest task that is ready, but prefers one whose data is already on the device. */
static struct active_task *choose_task(struct kernel_evaluator *self, bool filling)
{
    struct active_task *chosen = NULL;
    for (size_t i = 0; i < self->tasks.count; i++) {
        struct active_task *active = self->tasks.items[i];
        bool disturbed = filling && !self->placement->devices[active->task.backend].is_gpu;
        bool ready = active->data->state == TEST_DATA_READY && active->judged && !disturbed &&
                     candidates_settled(active);
        if (ready && active->data->id == self->last_test_data)
            return active;
        if (!chosen && (ready || reference_is_due(active)))
            chosen = active;
    }
    return chosen;
}

static void start(struct kernel_evaluator *self, struct active_task *active)
{
    const struct task *task = &active->task;
    struct test_data *data = active->data;
    bool reference = reference_is_due(active);
    const struct compiled_config *compiled = &active->compiled_configs[reference ? task->count : 0];
    self->running = active;
    self->last_test_data = data->id;
    const struct device_info *device = &self->placement->devices[task->backend];
    if (device->is_gpu && !standby_fits(device, data))
        standby_close(&self->standby);
    active->suspended |= self->sink.take_data && !reference;
    if (active->suspended) {
        struct reference_setup setup = {self->settings, &self->data_store, self->supervisor, task,
                                        &active->compiled_configs[task->count]};
        if (sensitivity_is_measurable(data))
            active->measuring = reference_run_sensitivity(setup, data);
        return;
    }
    if (!reference && task->kind == TASK_CONFIRM) {
        active->battery = battery_create(task_setup(self, active));
        for (size_t i = 0; i < self->tasks.count; i++)
            preparation_invite(self, self->tasks.items[i]);
        if (self->rehearsal && rehearsal_is_for(self->rehearsal, data))
            preparation_end_rehearsal(self);
        return;
    }
    if (!reference && task->kind == TASK_PROFILE) {
        active->profile = profile_create(task_setup(self, active));
        return;
    }
    struct executable *executable = arena_new(&active->arena, 1, sizeof *executable);
    *executable = compiled_config_executable(compiled);
    executable->reports_time = self->settings->form.reports_time;
    active->execution = (struct execution){
        .kind = EXECUTE_SEARCH,
        .data_id = data->id,
        .workload = data->workload,
        .cache_policy = task->cache_policy,
        .objective = task->kind == TASK_CHECK ? OBJECTIVE_TIME : task->objective,
        .best_ms =
            task->kind == TASK_CHECK ? NAN : fmin(task->best_ms, data->best_ms[task->backend]),
        .timeout_s = self->settings->timeout_s,
        .form = self->settings->form,
        .count = 1,
        .candidates = executable};
    if (reference) {
        input_reports_keep_reference(&self->input_reports, compiled);
        active->execution =
            test_data_reference_execution(data, executable, self->settings->timeout_s);
    }
    compilers_pause(self->pool, !reference && !self->placement->devices[compiled->backend].is_gpu);
    supervisor_start(self->supervisor,
                     (struct commission){.backend = compiled->backend,
                                         .execution = &active->execution,
                                         .files = {data->files[0], data->files[1]},
                                         .take_output = self->sink.take_output,
                                         .context = self->sink.context});
}

/* Parameters that the compiler optimises away give configurations that need no second timing. */
static bool finish_from_cache(struct kernel_evaluator *self, struct active_task *active)
{
    if (active->task.kind != TASK_TRIAL || active->data->state != TEST_DATA_READY ||
        active->suspended || self->settings->form.samples)
        return false;
    active->fingerprint = result_cache_key(active->task.backend,
                                           compiled_config_executable(active->compiled_configs));
    if (!result_cache_recall(&active->data->result_cache, active->fingerprint, active->outcomes))
        return false;
    finish(self, active, RESULT_DONE, "");
    return true;
}

static void accept_trial(struct active_task *active)
{
    struct outcome *outcome = active->outcomes;
    double compile_s = outcome->compile_s, *best_ms = &active->data->best_ms[active->task.backend];
    *outcome = active->results[0];
    outcome->compile_s = compile_s;
    if (outcome->status == STATUS_OK)
        outcome->evidence =
            active->task.has_fallback_reference ? EVIDENCE_BASELINE : EVIDENCE_REFERENCE;
    active->data->needs_sensitivity |= active->forgiven && outcome->status == STATUS_OK;
    *best_ms = fmin(*best_ms, outcome_cost(outcome));
    if (active->task.kind == TASK_TRIAL && !active->execution.form.samples)
        result_cache_remember(&active->data->result_cache, active->fingerprint,
                              active->task.candidates[0].config, outcome);
}

static bool start_reading(struct kernel_evaluator *self, struct active_task *active)
{
    active->is_reading = active->outcomes->status == STATUS_OK &&
                         active->task.objective == OBJECTIVE_TIME &&
                         !self->settings->form.samples &&
                         sentinels_prepare(&self->sentinels, &active->arena, &active->task,
                                           active->outcomes, &active->execution);
    if (active->is_reading) {
        self->running = active;
        supervisor_start(self->supervisor, (struct commission){.backend = active->task.backend,
                                                               .execution = &active->execution,
                                                               .files = {active->data->files[0],
                                                                         active->data->files[1]}});
    }
    return active->is_reading;
}

/* Finds the first wrong element of a trial whose outputs might be right after all. They are not if
 * most of them are wrong, and that one grossly. */
static bool find_near_miss(const struct active_task *active, size_t *operand,
                           struct mismatch *first)
{
    const struct workload *workload = &active->data->workload;
    struct printed_comparison printed;
    if (active->results[0].status != STATUS_WRONG_RESULT ||
        !comparison_parse(active->results[0].message, &printed))
        return false;
    *first = printed.first;
    for (*operand = 0; strcmp(workload->operands[*operand].name, printed.operand) != 0;)
        if (++*operand == workload->count)
            return false;
    bool is_gross = printed.wrong > 16 + printed.count / 2 &&
                    fabs(first->actual - first->expected) > fabs(first->expected) / 2;
    return operand_is_output(&workload->operands[*operand]) && isfinite(first->actual) &&
           !is_gross && allowances_can_widen(active->data, *operand);
}

static bool suspend(struct kernel_evaluator *self, struct active_task *active)
{
    size_t operand;
    struct mismatch first;
    active->suspended =
        sensitivity_is_measurable(active->data) && find_near_miss(active, &operand, &first);
    if (active->suspended && active->compiled_count == active->task.count)
        enter(self, active, task_reference_form(self, active));
    return active->suspended;
}

static bool collect_sensitivity(struct kernel_evaluator *self, struct active_task *active)
{
    enum execution_state state =
        active->measuring ? reference_run_advance(active->measuring) : EXECUTION_DONE;
    if (state == EXECUTION_PENDING)
        return false;
    self->running = NULL;
    if (state == EXECUTION_DEVICE_LOST) {
        finish(self, active, RESULT_DEVICE_LOST, reference_run_trouble(active->measuring));
        return true;
    }
    if (self->sink.take_data) {
        self->sink.take_data(self->sink.context, active->data);
        finish(self, active, RESULT_DONE, "");
        return true;
    }
    size_t operand;
    struct mismatch first;
    reference_run_free(active->measuring);
    active->measuring = NULL;
    active->suspended = false;
    active->forgiven =
        find_near_miss(active, &operand, &first) && test_data_allows(active->data, operand, first);
    if (!active->forgiven) {
        accept_trial(active);
        finish(self, active, RESULT_DONE, "");
    }
    return true;
}

/* Returns false while the running task still needs the device. */
static bool collect(struct kernel_evaluator *self)
{
    struct active_task *active = self->running;
    if (active->suspended)
        return collect_sensitivity(self, active);
    enum execution_state state =
        active->battery   ? battery_advance(active->battery)
        : active->profile ? profile_advance(active->profile)
                          : supervisor_advance(self->supervisor, &active->arena, active->results);
    if (state == EXECUTION_PENDING)
        return false;
    self->running = NULL;
    enum result_kind kind = state == EXECUTION_DONE ? RESULT_DONE : RESULT_DEVICE_LOST;
    if (active->battery) {
        finish(self, active, kind, battery_remarks(active->battery));
    } else if (active->profile) {
        finish(self, active, kind, kind == RESULT_DONE ? "" : active->outcomes[0].message);
    } else if (active->is_reading) {
        active->reading = sentinels_accept(&self->sentinels, &active->task, active->results);
        finish(self, active, RESULT_DONE, "");
    } else if (kind != RESULT_DONE) {
        finish(self, active, kind, active->results[0].message);
    } else if (active->execution.kind == EXECUTE_REFERENCE) {
        test_data_accept_reference(active->data, active->results);
    } else if (outcome_lacks_room(active->results)) {
        finish(self, active, RESULT_BAD_PROBLEM, active->results[0].message);
    } else if (!suspend(self, active)) {
        accept_trial(active);
        if (!start_reading(self, active))
            finish(self, active, kind, "");
    }
    return true;
}

static void kernel_evaluator_advance(struct evaluator *evaluator, struct waiter *waiter)
{
    struct kernel_evaluator *self = kernel_evaluator_of(evaluator);
    do {
        if (!self->running)
            compilers_pause(self->pool, false);
        bool filling = test_data_advance(&self->data_store);
        compilers_advance(self->pool);
        remote_builds_advance(&self->remote_builds);
        finish_hopeless(self);
        preparation_rehearse(self, choose_task(self, filling));
        for (struct active_task *next; !self->running && (next = choose_task(self, filling)) &&
                                       !preparation_delays(self, next);)
            if (!finish_from_cache(self, next))
                start(self, next);
    } while (self->running && collect(self));
    put_off_slow_builds(self, waiter);
    compilers_watch(self->pool, waiter);
    python_server_advance(&self->python, waiter);
    supervisor_watch(self->supervisor, waiter);
    if (self->running && self->running->battery)
        battery_watch(self->running->battery, waiter);
    if (self->running && self->running->profile)
        profile_watch(self->running->profile, waiter);
    if (self->rehearsal)
        rehearsal_watch(self->rehearsal, waiter);
    waiter_add_file(waiter, self->data_store.wake);
}

static void kernel_evaluator_destroy(struct evaluator *evaluator)
{
    struct kernel_evaluator *self = kernel_evaluator_of(evaluator);
    preparation_end_rehearsal(self);
    supervisor_kill(self->supervisor);
    while (self->tasks.count)
        remove_task(self, self->tasks.items[self->tasks.count - 1]);
    standby_close(&self->standby);
    supervisor_free(self->supervisor);
    python_server_stop(&self->python);
    free(self->tasks.items);
    remote_builds_free(&self->remote_builds);
    input_reports_free(&self->input_reports);
    sentinels_free(&self->sentinels);
    compilers_free(self->pool);
    test_data_store_free(&self->data_store);
    scratch_close(&self->scratch);
    free(self);
}

struct evaluator *kernel_evaluator_create(const struct worker_settings *settings,
                                          const struct placement *placement,
                                          struct result_sink sink, struct error *error)
{
    static const struct evaluator_class class = {kernel_evaluator_submit, kernel_evaluator_cancel,
                                                 kernel_evaluator_advance, kernel_evaluator_destroy,
                                                 kernel_evaluator_hurry};
    struct kernel_evaluator *self = memory_new(1, sizeof *self);
    *self = (struct kernel_evaluator){.evaluator = {&class},
                                      .settings = settings,
                                      .placement = placement,
                                      .sink = sink,
                                      .data_store = test_data_store_create()};
    if (scratch_open(&self->scratch, error) != 0) {
        kernel_evaluator_destroy(&self->evaluator);
        return NULL;
    }
    self->pool = compilers_create(settings, placement, &self->scratch);
    self->remote_builds = (struct remote_builds){.pool = self->pool, .sink = sink};
    self->children = (struct child_setup){
        .scratch = self->scratch.path, .cores = placement->cores, .echo = settings->echo};
    self->python = (struct python_server){.scratch = &self->scratch, .setup = self->children};
    self->supervisor = supervisor_create(placement, self->children);
    return &self->evaluator;
}
