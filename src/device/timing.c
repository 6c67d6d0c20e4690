#include "device/timing.h"

#include <math.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/stats.h"
#include "device/verify.h"

enum { FIRST_BATCH = 3, MOST_SEARCH_SAMPLES = 31, PROBE_LAUNCHES = 6, MEMORY_ATTEMPTS = 4 };
enum { FEWEST_ROUNDS = 3, USUAL_ROUNDS = 15, SETTLED_ROUNDS = 41, MOST_ROUNDS = 301 };

static const double loser_ratio = 1.2;       /* to the best, even in its quickest sample */
static const double search_precision = 0.01; /* half the median's 95% interval, over the median */
static const double confirm_precision = 0.002;
static const double search_seconds = 0.1; /* after which no further batch starts */
static const double confirm_seconds = 0.5, probe_seconds = 0.05;
static const double long_launch_ms = 250; /* beside which warming up is negligible */
static const double clock_tick_ms = 1e-6;
static const double search_jitter_ms =
    5e-4; /* of a launch; only the confirmation sees through it */

struct runner {
    struct rig *rig;
    const struct execution *execution;
    struct kernel *kernel;
    struct outcome *outcome;
    double first_ms;
};

static bool running(const struct runner *runner)
{
    return runner->outcome->status == STATUS_OK;
}

/* Moves the device's fault, if there is one, into the outcome. */
static bool settle(struct arena *arena, struct runner *runner, enum stage stage)
{
    struct device_fault *fault = &runner->rig->device->fault;
    if (fault->status != STATUS_OK && running(runner)) {
        runner->outcome->status = fault->status;
        runner->outcome->stage = fault->status == STATUS_WRONG_RESULT ? STAGE_CHECK : stage;
        runner->outcome->message = arena_string(arena, fault->error.message);
        runner->outcome->sample_count = 0;
    }
    fault->status = STATUS_OK;
    return running(runner);
}

/* Resetting and evicting lie between the laps, and are not timed. */
static void run_laps(struct runner *runner, double *laps_ms, size_t count, bool first_time)
{
    struct rig *rig = runner->rig;
    struct device *device = rig->device;
    if (!first_time && device->class->hold)
        device->class->hold(device);
    for (size_t lap = 0; lap < count && !device_failed(device); lap++) {
        rig_reset(rig);
        if (!first_time && runner->execution->cache_policy == CACHE_COLD)
            device->class->evict(device, rig->arguments, rig->workload.count);
        device->class->launch(device, runner->kernel, lap);
    }
    device->class->finish(device, laps_ms, count);
    for (size_t lap = 0; lap < count && !device_failed(device); lap++) {
        laps_ms[lap] = fmax(laps_ms[lap], clock_tick_ms);
        runner->outcome->kernel_s += laps_ms[lap] / 1e3;
    }
}

static void add_samples(struct runner *runner, size_t count)
{
    struct outcome *outcome = runner->outcome;
    run_laps(runner, outcome->samples_ms + outcome->sample_count, count, false);
    outcome->sample_count += count;
}

/* The first launch is checked, and warms up. */
static bool load_and_try(struct arena *arena, struct runner *runner, size_t candidate)
{
    struct device *device = runner->rig->device;
    runner->kernel = device->class->load(device, &runner->execution->candidates[candidate],
                                         runner->rig->arguments, runner->outcome);
    if (!settle(arena, runner, STAGE_LOAD))
        return false;
    run_laps(runner, &runner->first_ms, 1, true);
    if (runner->execution->kind != EXECUTE_ORACLE) {
        verify_launch(runner->rig);
    } else if (verify_and_record(runner->rig)) {
        rig_change_guards(runner->rig);
        run_laps(runner, &runner->first_ms, 1, true);
        verify_against_record(runner->rig);
    }
    return settle(arena, runner, STAGE_RUN);
}

static bool is_precise(const struct outcome *outcome, double precision, double jitter_ms)
{
    struct interval median =
        stats_median_interval(outcome->samples_ms, outcome->sample_count, 0.95);
    return median.high - median.low <= 2 * precision * median.estimate + jitter_ms;
}

static bool is_clear_loser(const struct outcome *outcome, double best_ms)
{
    double quickest = INFINITY;
    for (size_t i = 0; i < outcome->sample_count; i++)
        quickest = fmin(quickest, outcome->samples_ms[i]);
    return quickest > loser_ratio * best_ms;
}

static void time_alone(struct arena *arena, struct runner *runner, double started)
{
    const struct execution *execution = runner->execution;
    struct outcome *outcome = runner->outcome;
    double launch_s = runner->first_ms / 1e3, spent_s = clock_monotonic() - started;
    /* Repeats must never be what makes a trial time out. */
    double affordable = (0.8 * execution->timeout_s - 2 * spent_s + launch_s) / launch_s;
    bool is_long = runner->first_ms > long_launch_ms;
    if (affordable < 1 || (is_long && runner->first_ms > 2 * execution->best_ms)) {
        outcome->samples_ms[outcome->sample_count++] = runner->first_ms;
        return;
    }
    add_samples(runner, affordable < FIRST_BATCH ? 1 : FIRST_BATCH);
    while (!device_failed(runner->rig->device) && outcome->sample_count < MOST_SEARCH_SAMPLES &&
           outcome->kernel_s < fmin(search_seconds, execution->timeout_s / 8) &&
           clock_monotonic() - started < execution->timeout_s / 4 &&
           !is_clear_loser(outcome, execution->best_ms) &&
           (outcome->sample_count <= FIRST_BATCH ||
            !is_precise(outcome, search_precision, search_jitter_ms)))
        add_samples(runner, outcome->sample_count + 1);
    verify_launch(runner->rig);
    settle(arena, runner, STAGE_RUN);
}

static bool is_last_round(const struct runner *runners, size_t count, size_t round, double spent_s)
{
    if (round == MOST_ROUNDS || (round >= USUAL_ROUNDS && spent_s > confirm_seconds) ||
        (round >= FEWEST_ROUNDS &&
         spent_s * (double)(round + 1) / (double)(round - 1) > runners[0].execution->allowance_s))
        return true;
    bool settled = round >= SETTLED_ROUNDS && round % 10 == 1;
    for (size_t i = 0; i < count && settled; i++)
        settled = !running(&runners[i]) || is_precise(runners[i].outcome, confirm_precision, 0);
    return settled;
}

/* A race may take several launches to show. */
static void probe(struct arena *arena, struct runner *runner, struct witness *witness,
                  double started)
{
    witness_launch(witness, true);
    for (size_t launches = 1; launches < PROBE_LAUNCHES && !device_failed(runner->rig->device) &&
                              (launches < 2 || clock_monotonic() - started < probe_seconds);
         launches++) {
        run_laps(runner, &runner->first_ms, 1, true);
        witness_launch(witness, true);
    }
    verify_launch(runner->rig);
    settle(arena, runner, STAGE_RUN);
}

/* A kernel that remembers its answer has just given that of the decoy. */
static void start_on_true_inputs(struct arena *arena, struct runner *runners, size_t count,
                                 struct witness *witness)
{
    struct device *device = witness->rig->device;
    if (!device->fault.fatal)
        rig_set_inputs(witness->rig, false);
    for (size_t i = 0; i < count && !device->fault.fatal; i++) {
        if (!running(&runners[i]))
            continue;
        witness->observer.running(witness->observer.context, (uint32_t)i);
        if (device->class->refresh)
            device->class->refresh(device, runners[i].kernel);
        run_laps(&runners[i], &runners[i].first_ms, 1, true);
        witness_launch(witness, true);
        verify_launch(witness->rig);
        settle(arena, &runners[i], STAGE_RUN);
    }
}

/* Each round times every candidate once, in a new order, so drift falls on all alike. */
static void time_together(struct arena *arena, struct runner *runners, size_t count,
                          struct witness *witness)
{
    struct rig *rig = witness->rig;
    size_t *order = arena_new(arena, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    double started = clock_monotonic();
    bool last = false;
    for (size_t round = 1; !last && !rig->device->fault.fatal; round++) {
        last = is_last_round(runners, count, round, clock_monotonic() - started);
        random_shuffle(&witness->random, order, count);
        for (size_t i = 0; i < count && !rig->device->fault.fatal; i++) {
            struct runner *runner = &runners[order[i]];
            if (!running(runner))
                continue;
            witness->observer.running(witness->observer.context, (uint32_t)order[i]);
            add_samples(runner, 1);
            witness_launch(witness, last);
            if (last || rig->device->class->screen)
                verify_launch(rig);
            settle(arena, runner, STAGE_RUN);
        }
    }
}

static double time_on(struct runner *runner, bool decoy)
{
    struct device *device = runner->rig->device;
    double lap_ms = 0;
    rig_set_inputs(runner->rig, decoy);
    if (device->class->refresh)
        device->class->refresh(device, runner->kernel);
    run_laps(runner, &lap_ms, 1, true);
    return lap_ms;
}

static bool is_far_slower(double new_ms, double repeated_ms)
{
    return new_ms > 5 * repeated_ms + 0.02;
}

/* A kernel that knows its last input by content is right, and quick only on repeats. Both launches
 * that are compared follow a rewrite of all buffers, so the caches are alike. */
static void expose_memory(struct arena *arena, struct runner *runner)
{
    const struct outcome *outcome = runner->outcome;
    bool suspect =
        is_far_slower(runner->first_ms, stats_median(outcome->samples_ms, outcome->sample_count));
    double new_ms = 0, repeated_ms = 0;
    for (int attempt = 0;
         attempt < MEMORY_ATTEMPTS && suspect && !device_failed(runner->rig->device); attempt++) {
        time_on(runner, true);
        new_ms = time_on(runner, false);
        repeated_ms = time_on(runner, false);
        suspect = is_far_slower(new_ms, repeated_ms);
    }
    if (suspect)
        device_fail(runner->rig->device, STATUS_WRONG_RESULT,
                    "it remembers its answer: %s on new inputs, but %s on the same again",
                    duration_format(new_ms / 1e3).text, duration_format(repeated_ms / 1e3).text);
    settle(arena, runner, STAGE_RUN);
}

void timing_execute(struct arena *arena, struct rig *rig, const struct execution *execution,
                    struct observer observer, struct outcome *outcomes)
{
    struct device *device = rig->device;
    size_t count = execution->count;
    size_t room = execution->kind == EXECUTE_CONFIRM ? MOST_ROUNDS : MOST_SEARCH_SAMPLES;
    struct runner *runners = arena_new(arena, count, sizeof *runners);
    struct witness witness = {.rig = rig, .observer = observer, .random = {execution->seed}};
    double started = clock_monotonic();
    for (size_t i = 0; i < count; i++) {
        outcomes[i] = outcome_of(STATUS_OK, STAGE_NONE, "");
        outcomes[i].samples_ms = arena_new(arena, room, sizeof *outcomes[i].samples_ms);
        outcomes[i].kernel_s = 0;
        runners[i] = (struct runner){.rig = rig, .execution = execution, .outcome = &outcomes[i]};
        if (device->fault.fatal)
            continue;
        observer.running(observer.context, (uint32_t)i);
        double begun = clock_monotonic();
        if (load_and_try(arena, &runners[i], i) && execution->kind == EXECUTE_SEARCH)
            time_alone(arena, &runners[i], begun);
        else if (running(&runners[i]) && execution->kind == EXECUTE_PROBE)
            probe(arena, &runners[i], &witness, begun);
    }
    if (execution->kind == EXECUTE_CONFIRM) {
        start_on_true_inputs(arena, runners, count, &witness);
        time_together(arena, runners, count, &witness);
        for (size_t i = 0; i < count && !device->fault.fatal; i++) {
            observer.running(observer.context, (uint32_t)i);
            if (running(&runners[i]))
                expose_memory(arena, &runners[i]);
        }
    }
    witness_free(&witness);

    bool cut_short = device->fault.fatal;
    for (size_t i = 0; i < count; i++) {
        if (runners[i].kernel)
            device->class->unload(device, runners[i].kernel);
        if (cut_short && running(&runners[i]))
            outcomes[i] = outcome_of(STATUS_INFRASTRUCTURE, STAGE_RUN, "another finalist failed");
        outcomes[i].time_ms = stats_median(outcomes[i].samples_ms, outcomes[i].sample_count);
    }
    for (size_t i = 0; i < count; i++)
        outcomes[i].run_s = (clock_monotonic() - started) / (double)count;
}
