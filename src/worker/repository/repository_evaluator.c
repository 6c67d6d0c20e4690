/* This evaluator measures repositories by running their own commands. A task first waits for its
 * checkouts to be cloned and built (checkout.h), and then for the device, on which it runs the
 * tests and the benchmarks (repository_task.h). Checkouts build side by side, but only one task has
 * the device at a time. Builds would disturb a benchmark that works on the CPU, so a batch of
 * builds alternates with the tasks that it has made ready. */
#include "base/clock.h"
#include "worker/evaluator.h"
#include "worker/node/child_environment.h"
#include "worker/node/scratch.h"
#include "worker/repository/repository_inputs.h"
#include "worker/repository/repository_sentinel.h"

struct repository_evaluator {
    struct evaluator evaluator;
    const struct placement *placement;
    struct result_sink sink;
    struct scratch scratch;
    struct checkouts pool;
    ARRAY(struct repository_task *) tasks;
    struct repository_task *running;
    struct repository_sentinels sentinels;
    struct input_reports inputs;
};

static struct repository_evaluator *repository_evaluator_of(void *evaluator)
{
    return evaluator;
}

static void repository_evaluator_submit(struct evaluator *evaluator, struct arena arena,
                                        const struct task *task)
{
    struct repository_evaluator *self = repository_evaluator_of(evaluator);
    ARRAY_PUSH(self->tasks, repository_task_create(&self->pool, self->placement, arena, task));
}

static void finish(struct repository_evaluator *self, struct repository_task *work,
                   struct task_result report)
{
    size_t index = 0;
    while (self->tasks.items[index] != work)
        index++;
    ARRAY_REMOVE(self->tasks, index);
    if (self->running == work) {
        self->running = NULL;
        repository_sentinels_stop(&self->sentinels);
    }
    if (report.kind == RESULT_DONE)
        repository_inputs_add(&self->inputs, work);
    report.input_count = self->inputs.due.count;
    report.inputs = self->inputs.due.items;
    self->sink.deliver(self->sink.context, &report);
    self->inputs.due.count = 0;
    repository_task_free(work);
}

static void repository_evaluator_cancel(struct evaluator *evaluator, uint64_t task)
{
    struct repository_evaluator *self = repository_evaluator_of(evaluator);
    for (size_t i = self->tasks.count; i-- > 0;) {
        struct repository_task *work = self->tasks.items[i];
        if (task ? work->task.id == task : work != self->running)
            finish(
                self, work,
                (struct task_result){.task = work->task.id, .kind = RESULT_CANCELLED, .cause = ""});
    }
}

/* Returns the oldest task that wants the device, and reports those that will never need it. */
static struct repository_task *find_next(struct repository_evaluator *self)
{
    struct repository_task *next = self->running;
    for (size_t i = 0; i < self->tasks.count;) {
        struct repository_task *work = self->tasks.items[i];
        enum repository_task_need need =
            work == self->running ? REPOSITORY_TASK_NEEDS_DEVICE : repository_task_need(work);
        if (need == REPOSITORY_TASK_NEEDS_DEVICE && !next)
            next = work;
        if (need == REPOSITORY_TASK_NEEDS_NOTHING)
            finish(self, work, repository_task_report(work));
        else
            i++;
    }
    return next;
}

/* A benchmark may work on the CPU although it has a GPU, unless its problem says otherwise. */
static bool needs_quiet(const struct repository_evaluator *self, const struct repository_task *work)
{
    return work && (work->task.kind == TASK_CONFIRM ||
                    self->pool.settings->problems[work->task.problem]->repository->device !=
                        REPOSITORY_GPU);
}

static void repository_evaluator_advance(struct evaluator *evaluator, struct waiter *waiter)
{
    struct repository_evaluator *self = repository_evaluator_of(evaluator);
    for (;;) {
        checkouts_advance(&self->pool, false);
        size_t building = checkouts_advance(&self->pool, !needs_quiet(self, find_next(self)));
        struct repository_task *next = find_next(self);
        if (!next || (building && needs_quiet(self, next)))
            break;
        self->running = next;
        struct sentinel_reading reading = {0};
        if (!repository_task_advance(next) ||
            !repository_sentinels_advance(&self->sentinels, next, &reading))
            break;
        struct task_result report = repository_task_report(next);
        report.reading = reading;
        finish(self, next, report);
    }
    checkouts_watch(&self->pool, waiter);
    shell_command_watch(&self->sentinels.command, waiter);
    if (self->running)
        shell_command_watch(&self->running->command, waiter);
}

static void repository_evaluator_destroy(struct evaluator *evaluator)
{
    struct repository_evaluator *self = repository_evaluator_of(evaluator);
    for (size_t i = 0; i < self->tasks.count; i++)
        repository_task_free(self->tasks.items[i]);
    free(self->tasks.items);
    repository_sentinels_free(&self->sentinels);
    input_reports_free(&self->inputs);
    checkouts_free(&self->pool);
    scratch_close(&self->scratch);
    free(self);
}

static struct evaluator *repository_evaluator_create(const struct worker_settings *settings,
                                                     const struct placement *placement,
                                                     struct result_sink sink, struct error *error)
{
    static const struct evaluator_class class = {
        repository_evaluator_submit, repository_evaluator_cancel, repository_evaluator_advance,
        repository_evaluator_destroy, NULL};
    struct repository_evaluator *self = memory_new(1, sizeof *self);
    *self =
        (struct repository_evaluator){.evaluator = {&class}, .placement = placement, .sink = sink};
    if (scratch_open(&self->scratch, error) != 0) {
        repository_evaluator_destroy(&self->evaluator);
        return NULL;
    }
    self->pool = (struct checkouts){
        .settings = settings,
        .began = clock_unix(),
        .children = {.scratch = self->scratch.path, .cores = placement->cores},
        .most_building = placement->compilers > 1 ? (size_t)placement->compilers : 1};
    return &self->evaluator;
}

struct evaluator *evaluator_create(const struct worker_settings *settings,
                                   const struct placement *placement, struct result_sink sink,
                                   struct error *error)
{
    for (size_t i = 0; i < settings->problem_count; i++)
        child_allow(settings->problems[i]);
    bool has_repositories = settings->problem_count && settings->problems[0]->repository;
    return (has_repositories ? repository_evaluator_create
                             : kernel_evaluator_create)(settings, placement, sink, error);
}
