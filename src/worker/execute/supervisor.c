#include "worker/execute/supervisor.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/random.h"
#include "worker/execute/replicates.h"

enum { MOST_FAILED_OPENINGS = 3 };

/* For opening a device and moving data to it, which are not the kernel's time. */
static const double setup_seconds = 300;
static const double suspension_seconds = 1;
static const double turn_seconds = 0.2; /* so that large outputs do not keep the worker silent */

struct executor {
    struct child child;
    bool open, used, unconfined;
    bool profiled; /* a profiler may have left hooks in it that would slow a launch */
    bool lent;     /* another process has its device */
    int failed_openings;
    struct error cause;
};

struct supervisor {
    const struct placement *placement;
    struct child_setup setup;
    struct executor executors[BACKEND_COUNT];
    struct executor spare; /* A confirmation's second process, if the device is slow to open. */
    enum backend spare_backend;
    bool is_blind;

    struct commission current; /* its execution is NULL if we are idle */
    bool sent, retried;
    bool is_isolating; /* After a crash on a CPU, each candidate gets a process of its own. */
    bool busy;         /* it has more to read already */
    bool *settled;     /* for each candidate */
    size_t *order;     /* the unsettled ones, as they were sent */
    size_t sent_count;
    int64_t running;         /* an index into `order`; -1 before any kernel has been touched */
    double deadline, asleep; /* on clock_awake, and clock_asleep when the attempt began */
    struct replicates replicates;
};

struct supervisor *supervisor_create(const struct placement *placement, struct child_setup setup)
{
    struct supervisor *supervisor = memory_new(1, sizeof *supervisor);
    supervisor->placement = placement;
    supervisor->setup = setup;
    return supervisor;
}

struct supervisor *supervisor_create_blind(const struct placement *placement,
                                           struct child_setup setup)
{
    struct supervisor *supervisor = supervisor_create(placement, setup);
    supervisor->is_blind = true;
    return supervisor;
}

static int retire(struct executor *executor, struct text *account)
{
    executor->open = executor->used = executor->profiled = false;
    return child_stop(&executor->child, account);
}

void supervisor_kill(const struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        child_signal(&supervisor->executors[backend].child, SIGKILL);
    child_signal(&supervisor->spare.child, SIGKILL);
}

void supervisor_free(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    supervisor_kill(supervisor);
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        retire(&supervisor->executors[backend], NULL);
    retire(&supervisor->spare, NULL);
    replicates_free(&supervisor->replicates);
    free(supervisor->settled);
    free(supervisor->order);
    free(supervisor);
}

static void open_executor(struct supervisor *supervisor, struct executor *executor,
                          enum backend backend)
{
    if (executor->child.process || executor->lent ||
        executor->failed_openings >= MOST_FAILED_OPENINGS)
        return;
    if (executor->failed_openings)
        retire(&supervisor->spare, NULL); /* The device may have no room for both. */
    /* A GPU's kernel can make no system call, so if its driver needs more than the confinement
     * allows, little is lost by lifting that. */
    struct child_setup setup = supervisor->setup;
    executor->unconfined |=
        executor->failed_openings > 0 && supervisor->placement->devices[backend].is_gpu;
    setup.unconfined = executor->unconfined;
    if (child_start(&executor->child, "executor", &setup, &executor->cause) != 0) {
        executor->failed_openings++;
        return;
    }
    struct device_info device = supervisor->placement->devices[backend];
    struct text body = {0};
    struct wire wire = wire_writer(&body);
    device_info_wire(&wire, &device);
    channel_send(&executor->child.channel, CHILD_OPEN, text_bytes(&body), NULL);
    text_free(&body);
}

void supervisor_prepare(struct supervisor *supervisor, enum backend backend)
{
    open_executor(supervisor, &supervisor->executors[backend], backend);
}

void supervisor_prepare_counters(struct supervisor *supervisor, enum backend backend)
{
    struct executor *executor = &supervisor->executors[backend];
    supervisor_prepare(supervisor, backend);
    executor->profiled = executor->child.process != 0;
    if (executor->profiled)
        channel_send(&executor->child.channel, CHILD_START_COUNTERS, (struct bytes){"", 0}, NULL);
}

/* Starts the process that takes turns with the executor in a confirmation, if the device is slow to
 * open and admits a second one. */
static void prepare_spare(struct supervisor *supervisor, enum backend backend)
{
    if (backend == BACKEND_CPU || supervisor->placement->devices[backend].is_exclusive)
        return;
    if ((supervisor->spare.used && !supervisor->is_blind) || supervisor->spare_backend != backend)
        retire(&supervisor->spare, NULL);
    supervisor->spare_backend = backend;
    supervisor->spare.unconfined = supervisor->executors[backend].unconfined;
    open_executor(supervisor, &supervisor->spare, backend);
}

static void begin_attempt(struct supervisor *supervisor)
{
    supervisor->sent = false;
    supervisor->running = -1;
    supervisor->deadline = clock_awake() + setup_seconds;
    supervisor->asleep = clock_asleep();
}

void supervisor_drop_buffers(struct supervisor *supervisor, enum backend backend)
{
    struct executor *executor = &supervisor->executors[backend];
    if (executor->used)
        channel_send(&executor->child.channel, CHILD_DROP_BUFFERS, (struct bytes){"", 0}, NULL);
}

void supervisor_renew(struct supervisor *supervisor, enum backend backend)
{
    if (supervisor->executors[backend].used)
        retire(&supervisor->executors[backend], NULL);
    supervisor_prepare(supervisor, backend);
}

void supervisor_hand_over(struct supervisor *from, struct supervisor *to, enum backend backend)
{
    to->executors[backend] = from->executors[backend];
    from->executors[backend] = (struct executor){.unconfined = to->executors[backend].unconfined};
}

void supervisor_lend(struct supervisor *supervisor, enum backend backend)
{
    retire(&supervisor->executors[backend], NULL);
    retire(&supervisor->spare, NULL);
    supervisor->executors[backend].lent = true;
}

void supervisor_start(struct supervisor *supervisor, struct commission commission)
{
    const struct execution *execution = commission.execution;
    struct executor *executor = &supervisor->executors[commission.backend];
    if (executor->profiled && execution->kind != EXECUTE_PROFILE)
        retire(executor, NULL);
    executor->lent = false;
    supervisor->current = commission;
    supervisor->retried = supervisor->is_isolating = false;
    replicates_begin(&supervisor->replicates);
    bool precedes_timing = execution->kind == EXECUTE_PROBE && !execution->keeps_code;
    if (precedes_timing || execution->kind == EXECUTE_CONFIRM)
        prepare_spare(supervisor, commission.backend);
    free(supervisor->settled);
    free(supervisor->order);
    supervisor->settled = memory_new(execution->count, sizeof *supervisor->settled);
    supervisor->order = memory_new(execution->count, sizeof *supervisor->order);
    begin_attempt(supervisor);
}

static void send_unsettled(struct supervisor *supervisor, struct executor *executor)
{
    struct execution rest = *supervisor->current.execution;
    rest.candidates = memory_new(rest.count, sizeof *rest.candidates);
    rest.count = 0;
    const struct replicates *replicates = &supervisor->replicates;
    if (replicates->done) {
        rest.rounds = (uint32_t)replicates->rounds;
        rest.seed = random_mix(rest.seed + replicates->done);
        rest.checked = replicates->fingerprints.items;
        rest.checked_count = replicates->fingerprints.count;
    }
    for (size_t i = 0; i < supervisor->current.execution->count; i++) {
        if (!supervisor->settled[i] && !(supervisor->is_isolating && rest.count)) {
            supervisor->order[rest.count] = i;
            rest.candidates[rest.count++] = supervisor->current.execution->candidates[i];
        }
    }
    struct text body = {0};
    struct wire wire = wire_writer(&body);
    execution_wire(&wire, &rest);
    text_resize(&executor->child.last_words, 0);
    channel_send(&executor->child.channel, CHILD_EXECUTE, text_bytes(&body),
                 supervisor->current.files);
    supervisor->sent = true;
    executor->profiled |= rest.kind == EXECUTE_PROFILE;
    supervisor->sent_count = rest.count;
    text_free(&body);
    free(rest.candidates);
}

static void settle(struct supervisor *supervisor, struct arena *arena, size_t sent_index,
                   struct outcome outcome, struct outcome *outcomes)
{
    struct outcome *total = &outcomes[supervisor->order[sent_index]];
    if (supervisor->current.execution->kind == EXECUTE_CONFIRM)
        replicates_join(&supervisor->replicates, arena, outcome, total);
    else
        *total = outcome;
    supervisor->settled[supervisor->order[sent_index]] = true;
}

static void handle_opened(struct executor *executor, const struct execution_reply *reply)
{
    executor->open = reply->outcomes[0].status == STATUS_OK;
    if (!executor->open) {
        executor->failed_openings++;
        error_format(&executor->cause, ERROR_FAILED, "%s", reply->outcomes[0].message);
        retire(executor, NULL);
    }
}

/* Finalists that were cut short by another's failure stay unsettled, and run again. */
static void handle_executed(struct supervisor *supervisor, struct executor *executor,
                            const struct execution_reply *reply, struct arena *arena,
                            struct outcome *outcomes)
{
    /* A suspension may have fallen within a trial's only sample. */
    bool is_spoilt = supervisor->current.execution->kind == EXECUTE_SEARCH &&
                     !supervisor->retried &&
                     clock_asleep() - supervisor->asleep > suspension_seconds;
    supervisor->retried |= is_spoilt;
    bool has_culprit = false;
    for (size_t i = 0; i < reply->count; i++)
        has_culprit |= reply->outcomes[i].status != STATUS_INFRASTRUCTURE;
    for (size_t i = 0; i < reply->count && !is_spoilt; i++)
        if (!(reply->tainted && has_culprit && reply->outcomes[i].status == STATUS_INFRASTRUCTURE))
            settle(supervisor, arena, i, reply->outcomes[i], outcomes);
    executor->used = true;
    if (reply->tainted || supervisor->is_isolating)
        retire(executor, NULL);
    begin_attempt(supervisor);
}

static bool handle_frame(struct supervisor *supervisor, struct executor *executor,
                         const struct frame *frame, struct arena *arena, struct outcome *outcomes)
{
    struct wire wire = wire_reader(frame->body, arena);
    if (frame->type == CHILD_RUNNING) {
        uint32_t index = 0;
        WIRE(&wire, index);
        if (!supervisor->sent || index >= supervisor->sent_count)
            return false;
        supervisor->running = index;
        supervisor->deadline = clock_awake() + supervisor->current.execution->timeout_s;
        return true;
    }
    if (frame->type == CHILD_OUTPUT) {
        struct output_piece piece = {0};
        output_piece_wire(&wire, &piece);
        supervisor->deadline = clock_awake() + supervisor->current.execution->timeout_s;
        if (piece.data.size == 0)
            replicates_note_output(&supervisor->replicates, piece.fingerprint);
        return !wire.failed && supervisor->running >= 0 && supervisor->current.take_output &&
               supervisor->current.take_output(supervisor->current.context,
                                               supervisor->order[supervisor->running], piece);
    }
    struct execution_reply reply = {0};
    execution_reply_wire(&wire, &reply);
    if (wire.failed || reply.count != (supervisor->sent ? supervisor->sent_count : 1))
        return false;
    if (supervisor->sent)
        handle_executed(supervisor, executor, &reply, arena, outcomes);
    else
        handle_opened(executor, &reply);
    return true;
}

/* Returns true if something other than lode sent the executor SIGKILL, as the system does when it
 * is short of memory. A process closes its channel a moment before its status is known. */
static bool was_killed(const struct executor *executor)
{
    enum { LOOKS = 50 };
    siginfo_t end = {0};
    for (int look = 0;
         look < LOOKS &&
         waitid(P_PID, (id_t)executor->child.process, &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         !end.si_pid;
         look++)
        clock_sleep(1e-3);
    return end.si_pid && end.si_code == CLD_KILLED && end.si_status == SIGKILL;
}

static void handle_loss(struct supervisor *supervisor, struct executor *executor, bool timed_out,
                        struct arena *arena, struct outcome *outcomes)
{
    /* On a CPU an earlier kernel may have damaged the process, and SIGKILL comes from outside. But
     * a new process would acquit a kernel whose crash comes from the state that it has kept. */
    bool has_state = supervisor->current.execution->keeps_code && executor->used;
    bool may_be_innocent = executor->used && !has_state &&
                           !supervisor->placement->devices[supervisor->current.backend].is_gpu;
    struct text account = {0};
    bool outgrown = executor->child.outgrown,
         killed = !timed_out && !outgrown && was_killed(executor);
    int status = retire(executor, &account);
    may_be_innocent |= WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    if (supervisor->running < 0) {
        error_format(&executor->cause, ERROR_FAILED, "the executor %s before it ran a kernel",
                     timed_out ? "hung" : text_string(&account));
        executor->failed_openings++;
    } else if (timed_out) {
        const char *message =
            arena_printf(arena, "still running after %s (--timeout)",
                         duration_format(supervisor->current.execution->timeout_s).text);
        settle(supervisor, arena, (size_t)supervisor->running,
               outcome_of(STATUS_TIMEOUT, STAGE_RUN, message), outcomes);
    } else if (supervisor->current.backend == BACKEND_CPU && supervisor->sent_count > 1 &&
               !killed && !has_state) {
        /* The cause may be another candidate's thread, timer or child. */
        supervisor->is_isolating = true;
    } else if (may_be_innocent && !supervisor->retried) {
        supervisor->retried = true;
    } else {
        const char *message = arena_printf(arena, "its process %s", text_string(&account));
        settle(supervisor, arena, (size_t)supervisor->running,
               outcome_of(outgrown ? STATUS_RESOURCE_LIMIT
                          : killed ? STATUS_INFRASTRUCTURE
                                   : STATUS_CRASH,
                          STAGE_RUN, message),
               outcomes);
    }
    text_free(&account);
    begin_attempt(supervisor);
}

static bool all_settled(const struct supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->current.execution->count; i++)
        if (!supervisor->settled[i])
            return false;
    return true;
}

/* Each replicate on a CPU has a process of its own. Other devices are slow to open, so two
 * processes take turns; or one follows the other, if the device admits only one. */
static void change_process(struct supervisor *supervisor, struct executor *executor)
{
    enum backend backend = supervisor->current.backend;
    if (supervisor->spare.child.process && supervisor->spare_backend == backend) {
        struct executor other = supervisor->spare;
        supervisor->spare = *executor;
        *executor = other;
    } else if (backend == BACKEND_CPU || supervisor->replicates.done == 1) {
        retire(executor, NULL);
    }
}

static bool begin_replicate(struct supervisor *supervisor, struct executor *executor,
                            struct outcome *outcomes)
{
    const struct execution *execution = supervisor->current.execution;
    if (execution->kind != EXECUTE_CONFIRM)
        return false;
    if (!replicates_continue(&supervisor->replicates, execution, supervisor->current.backend,
                             outcomes)) {
        if (!supervisor->is_blind) /* It is reaped later, to spare the wait. */
            child_signal(&supervisor->spare.child, SIGKILL);
        supervisor->spare.used = true;
        return false;
    }
    change_process(supervisor, executor);
    for (size_t i = 0; i < execution->count; i++)
        supervisor->settled[i] = outcomes[i].status != STATUS_OK;
    supervisor->retried = supervisor->is_isolating = false;
    return true;
}

enum execution_state supervisor_advance(struct supervisor *supervisor, struct arena *arena,
                                        struct outcome *outcomes)
{
    struct executor *executor = &supervisor->executors[supervisor->current.backend];
    supervisor->busy = false;
    for (double yields = clock_monotonic() + turn_seconds;
         !all_settled(supervisor) || begin_replicate(supervisor, executor, outcomes);) {
        supervisor->busy = clock_monotonic() > yields;
        if (supervisor->busy)
            return EXECUTION_PENDING;
        if (executor->failed_openings >= MOST_FAILED_OPENINGS) {
            outcomes[0] = outcome_of(STATUS_INFRASTRUCTURE, STAGE_LOAD,
                                     arena_string(arena, executor->cause.message));
            supervisor->current.execution = NULL;
            return EXECUTION_DEVICE_LOST;
        }
        supervisor_prepare(supervisor, supervisor->current.backend);
        if (!executor->child.process)
            continue;
        if (executor->open && !supervisor->sent)
            send_unsettled(supervisor, executor);
        struct frame frame;
        enum channel_state state = child_receive(&executor->child, &frame);
        if (state == CHANNEL_EMPTY && clock_awake() < supervisor->deadline)
            return EXECUTION_PENDING;
        if (state != CHANNEL_FRAME || !handle_frame(supervisor, executor, &frame, arena, outcomes))
            handle_loss(supervisor, executor, state == CHANNEL_EMPTY, arena, outcomes);
    }
    executor->failed_openings = 0;
    supervisor->current.execution = NULL;
    return EXECUTION_DONE;
}

void supervisor_abort(struct supervisor *supervisor)
{
    retire(&supervisor->executors[supervisor->current.backend], NULL);
    supervisor->current.execution = NULL;
}

void supervisor_watch(const struct supervisor *supervisor, struct waiter *waiter)
{
    if (!supervisor->current.execution)
        return;
    child_watch(&supervisor->executors[supervisor->current.backend].child, waiter);
    waiter_add_limit(waiter, supervisor->busy ? -INFINITY : supervisor->deadline);
}
