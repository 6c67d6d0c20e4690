/* coordinator_simulate PROBLEM RUN.h5 [NAME=NUMBER...]
 *
 * Drives the real campaign, dispatcher and journal with make-believe workers on a virtual clock.
 * Rank 0 is charged `message_s` for each message, and the CPU time that it really takes unless
 * `cpu_share` is 0, which makes a run repeatable. Prints JSON.
 * The problem needs one CUDA variant, and a reference given as data. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "base/log.h"
#include "coordinator/coordinator.h"
#include "coordinator/dispatch/dispatch.h"
#include "core/load/load.h"

#define SETTINGS(X)                                                                                \
    X(workers, 100)                                                                                \
    X(builders, 0)  /* ranks that only compile */                                                  \
    X(trials, 1000) /* the budget */                                                               \
    X(adaptive, 0)  /* whether the strategy is auto, or exhaustive */                              \
    X(shuffled, 0)  /* whether it is random instead, so that a leader may come last */             \
    X(run_s, 1)     /* on average */                                                               \
    X(compile_s, 0)                                                                                \
    X(delay_s, 0.001) /* of a message, on average */                                               \
    X(message_s, 5e-6)                                                                             \
    X(cpu_share, 1)                                                                                \
    X(loss, 0) /* the chance for each message */                                                   \
    X(duplication, 0)                                                                              \
    X(deaths, 0)     /* so many workers fall silent within the first ten trials */                 \
    X(kills, 0)      /* so many die amid each kind of task, and MPI reports it */                  \
    X(stragglers, 0) /* so many take 100 times as long, though their kernels do not */             \
    X(slow_cards, 0) /* so many time every kernel 50% slower */                                    \
    X(classes, 1)    /* of device, each with a run of ranks and a bowl of its own */               \
    X(bottom, 3)     /* each parameter's best value; an exhaustive search meets 9 last */          \
    X(flukes, 0)     /* in so many confirmations, the leader gives a wrong result */               \
    X(time_s, 0)                                                                                   \
    X(seed, 1)

enum event_kind { TO_WORKER, COMPILED, TO_COORDINATOR, TASK_DONE, HEARTBEAT };

struct event {
    double time;
    enum event_kind kind;
    int rank;
    uint64_t task;
    struct text message;
};

struct chore {
    uint64_t id;
    enum task_kind kind;
    double seconds, compile_s;
    size_t count;
    double times_ms[MOST_FINALISTS];
};

struct puppet {
    ARRAY(struct chore) chores; /* the first is running */
    double compiler_free, dies, last_sent, pace, slowdown, bottom;
};

static struct {
#define X(name, value) double name;
    SETTINGS(X)
#undef X
} setting = {
#define X(name, value) value,
    SETTINGS(X)
#undef X
};

static struct {
    ARRAY(struct event) events; /* a heap */
    ARRAY(struct event) inbox, outbox;
    size_t inbox_first;
    struct puppet *puppets;
    struct random random;
    double killed[TASK_KIND_COUNT], confirmations;
    double busy_s, trials_s, coordinator_s;
} world;

static void schedule(struct event event)
{
    ARRAY_PUSH(world.events, event);
    size_t at = world.events.count - 1;
    for (; at > 0 && world.events.items[(at - 1) / 2].time > event.time; at = (at - 1) / 2)
        world.events.items[at] = world.events.items[(at - 1) / 2];
    world.events.items[at] = event;
}

static struct event next_event(void)
{
    struct event *heap = world.events.items, first = heap[0], last = heap[--world.events.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < world.events.count; at = child) {
        child += child + 1 < world.events.count && heap[child + 1].time < heap[child].time;
        if (heap[child].time >= last.time)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void transmit(struct event event, double now)
{
    int copies = random_uniform(&world.random) < setting.loss
                     ? 0
                     : 1 + (random_uniform(&world.random) < setting.duplication);
    for (int i = 0; i < copies; i++) {
        struct event copy = {now - setting.delay_s * log(1 - random_uniform(&world.random)),
                             event.kind,
                             event.rank,
                             0,
                             {0}};
        text_append(&copy.message, event.message.data, event.message.size);
        schedule(copy);
    }
    text_free(&event.message);
}

static void tell_coordinator(int rank, struct message message, double now)
{
    struct event event = {.kind = TO_COORDINATOR, .rank = rank};
    message_encode(&event.message, message);
    transmit(event, now);
    world.puppets[rank].last_sent = now;
}

/* A bowl, with its bottom of 1 ms where every parameter is `bottom`. */
static double true_time_ms(struct config config, double bottom)
{
    double time_ms = 1;
    for (size_t i = 0; i < config.count; i++)
        time_ms += 0.05 * fabs(value_number(config.settings[i].value) - bottom);
    return time_ms;
}

static void start_chore(int rank, double now)
{
    const struct puppet *puppet = &world.puppets[rank];
    if (puppet->chores.count)
        schedule((struct event){now + puppet->chores.items[0].seconds,
                                TASK_DONE,
                                rank,
                                puppet->chores.items[0].id,
                                {0}});
}

static bool needs_compiling(const struct task *task)
{
    return task->kind == TASK_BUILD ||
           (task->kind == TASK_TRIAL && task->remote_binary.reply.size == 0);
}

static void take_task(int rank, const struct task *task, double now)
{
    struct puppet *puppet = &world.puppets[rank];
    struct chore chore = {.id = task->id, .kind = task->kind, .count = task->count};
    chore.compile_s = needs_compiling(task) ? setting.compile_s : task->remote_binary.compile_s;
    chore.seconds = task->kind == TASK_BUILD ? 0 : setting.run_s;
    chore.seconds *= puppet->pace * (0.5 + random_uniform(&world.random));
    for (size_t i = 0; i < task->count; i++)
        chore.times_ms[i] =
            puppet->slowdown * true_time_ms(task->candidates[i].config, puppet->bottom);
    if (isinf(puppet->dies) && world.killed[task->kind]++ < setting.kills) {
        puppet->dies = now + chore.seconds * random_uniform(&world.random);
        tell_coordinator(rank, (struct message){.type = MESSAGE_DIED}, puppet->dies);
    }
    ARRAY_PUSH(puppet->chores, chore);
    if (puppet->chores.count == 1)
        start_chore(rank, now);
}

static void cancel_tasks(int rank, uint64_t task, double now)
{
    struct puppet *puppet = &world.puppets[rank];
    for (size_t i = puppet->chores.count; i-- > 0;) {
        uint64_t id = puppet->chores.items[i].id;
        if (task ? id != task : i == 0)
            continue;
        tell_coordinator(rank,
                         (struct message){.type = MESSAGE_RESULT,
                                          .result = {.task = id, .kind = RESULT_CANCELLED}},
                         now);
        ARRAY_REMOVE(puppet->chores, i);
        if (i == 0)
            start_chore(rank, now);
    }
}

static void finish_chore(int rank, double now)
{
    struct puppet *puppet = &world.puppets[rank];
    struct chore chore = puppet->chores.items[0];
    ARRAY_REMOVE(puppet->chores, 0);
    world.busy_s += chore.seconds;
    world.trials_s += chore.kind == TASK_TRIAL ? chore.seconds : 0;
    struct outcome outcomes[MOST_FINALISTS];
    double samples[MOST_FINALISTS][7];
    struct task_result report = {.task = chore.id,
                                 .count = chore.kind == TASK_BUILD ? 0 : chore.count,
                                 .outcomes = outcomes};
    if (chore.kind == TASK_BUILD)
        report.remote_binary = (struct remote_binary){{"binary", 6}, chore.compile_s};
    for (size_t i = 0; i < report.count; i++) {
        outcomes[i] = outcome_of(STATUS_OK, STAGE_NONE, "");
        outcomes[i].coverage.battery = chore.kind == TASK_CONFIRM ? BATTERY_VERSION : -1;
        outcomes[i].time_ms = chore.times_ms[i];
        outcomes[i].compile_s = chore.compile_s;
        outcomes[i].run_s = setting.run_s;
        outcomes[i].samples_ms = samples[i];
        while (outcomes[i].sample_count < COUNT_OF(samples[i]))
            samples[i][outcomes[i].sample_count++] = chore.times_ms[i];
    }
    if (chore.kind == TASK_CONFIRM && world.confirmations++ < setting.flukes)
        outcomes[0] = outcome_of(STATUS_WRONG_RESULT, STAGE_CHECK, "a fluke");
    tell_coordinator(rank, (struct message){.type = MESSAGE_RESULT, .result = report}, now);
    start_chore(rank, now);
}

static void happen(struct event event)
{
    struct puppet *puppet = &world.puppets[event.rank];
    struct arena arena = {0};
    struct message message;
    if (event.kind == TO_COORDINATOR) {
        ARRAY_PUSH(world.inbox, event);
        return;
    }
    bool alive = event.time < puppet->dies;
    if (alive && event.kind <= COMPILED &&
        message_decode(&arena, text_bytes(&event.message), &message)) {
        if (message.type == MESSAGE_TASK && event.kind == TO_WORKER &&
            needs_compiling(&message.task)) {
            /* Its one compiler works while its device does. */
            puppet->compiler_free = fmax(puppet->compiler_free, event.time) + setting.compile_s;
            schedule((struct event){puppet->compiler_free, COMPILED, event.rank, 0, event.message});
            event.message = (struct text){0};
        } else if (message.type == MESSAGE_TASK) {
            take_task(event.rank, &message.task, event.time);
        } else if (message.type == MESSAGE_CANCEL) {
            cancel_tasks(event.rank, message.cancelled, event.time);
        }
    } else if (alive && event.kind == TASK_DONE && puppet->chores.count &&
               puppet->chores.items[0].id == event.task) {
        finish_chore(event.rank, event.time);
    } else if (alive && event.kind == HEARTBEAT) {
        if (event.time >= puppet->last_sent + HEARTBEAT_SECONDS)
            tell_coordinator(event.rank,
                             (struct message){.type = MESSAGE_ALIVE,
                                              .idle = puppet->chores.count == 0 &&
                                                      puppet->compiler_free < event.time},
                             event.time);
        schedule(
            (struct event){puppet->last_sent + HEARTBEAT_SECONDS, HEARTBEAT, event.rank, 0, {0}});
    }
    text_free(&event.message);
    arena_free(&arena);
}

static void post(void *context, int rank, struct message message)
{
    (void)context;
    struct event event = {.kind = TO_WORKER, .rank = rank};
    message_encode(&event.message, message);
    ARRAY_PUSH(world.outbox, event);
}

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

/* One turn of coordinator_run's loop. Gives the time of the next; NaN on failure. */
static double take_turn(struct dispatch *dispatch, struct store *store, double now,
                        struct error *error)
{
    double started = cpu_seconds();
    struct arena arena = {0};
    size_t taken = 0;
    for (; taken < MESSAGES_PER_COMMIT && world.inbox_first < world.inbox.count; taken++) {
        struct event *event = &world.inbox.items[world.inbox_first++];
        struct message message;
        if (message_decode(&arena, text_bytes(&event->message), &message))
            dispatch_receive(dispatch, event->rank, &message, now);
        text_free(&event->message);
    }
    arena_free(&arena);
    if (world.inbox_first == world.inbox.count)
        world.inbox_first = world.inbox.count = 0;
    int result = store_commit(store, error);
    dispatch_advance(dispatch, now);
    double spent = setting.cpu_share * (cpu_seconds() - started) +
                   setting.message_s * (double)(taken + world.outbox.count);
    world.coordinator_s += spent;
    for (size_t i = 0; i < world.outbox.count; i++)
        transmit(world.outbox.items[i], now + spent * (double)(i + 1) / (double)world.outbox.count);
    world.outbox.count = 0;
    return result == 0 ? now + spent + (taken ? 0 : transport_poll_interval(1)) : NAN;
}

static struct placement *make_workers(struct arena *arena, size_t ranks)
{
    struct placement *placements = arena_new(arena, ranks, sizeof *placements);
    world.puppets = arena_new(arena, ranks, sizeof *world.puppets);
    placements[0].host = "head";
    for (size_t rank = 1; rank < ranks; rank++) {
        double place = (double)rank;
        int class = (int)((fmin(place, setting.workers) - 1) * setting.classes / setting.workers);
        struct placement *placement = &placements[rank];
        *placement = (struct placement){.host = "node", .compilers = 1};
        placement->builds[BACKEND_CUDA] = place > setting.workers;
        placement->compiler_names[BACKEND_CUDA] = "";
        placement->uses[BACKEND_CUDA] = place > setting.workers ? DEVICE_UNUSED : DEVICE_FOR_TUNING;
        placement->devices[BACKEND_CUDA] = (struct device_info){
            .backend = BACKEND_CUDA,
            .is_gpu = true,
            .name = class ? arena_printf(arena, "simulated %d", class + 1) : "simulated",
            .architecture = "",
            .driver = "",
            .compiler = "",
            .uuid = arena_printf(arena, "GPU-%zu", rank),
            .limits = typical_device_limits};
        bool dies = place > setting.workers - setting.deaths && place <= setting.workers;
        world.puppets[rank] = (struct puppet){
            .dies = dies ? 10 * setting.run_s * random_uniform(&world.random) : INFINITY,
            .pace = place > setting.slow_cards && place <= setting.slow_cards + setting.stragglers
                        ? 100
                        : 1,
            .slowdown = place <= setting.slow_cards ? 1.5 : 1,
            .bottom = setting.bottom + 2 * class};
        schedule((struct event){HEARTBEAT_SECONDS, HEARTBEAT, (int)rank, 0, {0}});
    }
    return placements;
}

static int simulate(struct campaign *campaign, struct store *store, struct error *error)
{
    campaign_attach(
        campaign, store_run(store),
        &(struct job_row){"simulation", LODE_VERSION, 0, (int32_t)campaign->worker_count});
    struct dispatch *dispatch =
        dispatch_create(campaign, (struct dispatch_output){post, NULL}, 1, 0);
    double now = 0;
    while (!dispatch_is_over(dispatch) && !isnan(now)) {
        while (world.events.count && world.events.items[0].time <= now)
            happen(next_event());
        now = take_turn(dispatch, store, now, error);
    }
    dispatch_free(dispatch);
    double started = cpu_seconds();
    if (isnan(now) || store_publish(store, error) != 0)
        return -1;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double offered = now * setting.workers;
    printf("{\"seconds\": %g, \"busy\": %g, \"on_trials\": %g, \"coordinator_s\": %g, "
           "\"publish_s\": %g, "
           "\"peak_mb\": %ld, \"trials\": %zu, \"built_elsewhere\": %zu}\n",
           now, world.busy_s / offered, world.trials_s / offered, world.coordinator_s,
           cpu_seconds() - started, usage.ru_maxrss / 1024, (size_t)campaign->finished,
           (size_t)campaign->built_elsewhere);
    return campaign->has_error
               ? error_set(error, campaign->error.kind, "%s", campaign->error.message)
               : 0;
}

static bool read_setting(const char *word)
{
#define X(name, value)                                                                             \
    if (string_starts_with(word, #name "="))                                                       \
        return (setting.name = strtod(strchr(word, '=') + 1, NULL)) >= 0;
    SETTINGS(X)
#undef X
    return false;
}

static void world_free(size_t ranks)
{
    for (size_t i = 0; i < world.events.count; i++)
        text_free(&world.events.items[i].message);
    for (size_t i = world.inbox_first; i < world.inbox.count; i++)
        text_free(&world.inbox.items[i].message);
    for (size_t rank = 0; rank < ranks; rank++)
        free(world.puppets[rank].chores.items);
}

int main(int argc, char **argv)
{
    struct error error;
    bool understood = argc >= 3;
    for (int i = 3; i < argc; i++)
        understood &= read_setting(argv[i]);
    if (!understood)
        return log_error(
            error_format(&error, ERROR_INPUT, "usage: PROBLEM RUN.h5 [NAME=NUMBER...]"));
    struct arena arena = {0};
    size_t ranks = 1 + (size_t)(setting.workers + setting.builders);
    world.random.state = (uint64_t)setting.seed;
    const struct placement *placements = make_workers(&arena, ranks);
    const char *order = setting.shuffled ? "random" : "exhaustive";
    struct campaign_options options = {.strategy = setting.adaptive ? "auto" : order,
                                       .seed = (uint64_t)setting.seed - 1,
                                       .budget = (uint64_t)setting.trials,
                                       .time_s = setting.time_s,
                                       .silence_s = 30};
    struct problem *problem = problem_load(argv[1], PROBLEM_WHOLE, &error);
    struct campaign *campaign =
        problem ? campaign_plan(&problem, 1, placements, ranks, &options, &error) : NULL;
    struct store *store = campaign ? store_open(argv[2], &error) : NULL;
    int status = store && simulate(campaign, store, &error) == 0 ? 0 : log_error(&error);
    campaign_free(campaign);
    if (store)
        store_close(store);
    problem_free(problem);
    world_free(ranks);
    arena_free(&arena);
    return status;
}
