/* A search runs on a simulated clock, under load that comes and goes. One configuration is 20%
 * quicker than the others, and must reach the finalists. */
#include "base/log.h"
#include "base/random.h"
#include "base/stats.h"
#include "coordinator/campaign/retiming.h"
#include "core/results/paired.h"
#include "unit.h"

enum { MOST_CONFIGS = 40, JOBS = 1000, MOST_SAMPLES = 15 };

struct host {
    struct random random;
    bool shows_waits; /* Other processes do; a hypervisor or a GPU's clock does not. */
    bool is_loaded;
    double now, changes, sentinel_s;
};

struct job {
    struct host host;
    size_t count, best;
    struct trial_row trials[MOST_CONFIGS];
    struct tuning_case tuning_case;
};

static double launch(struct host *host, double true_ms)
{
    for (; host->now >= host->changes; host->is_loaded = !host->is_loaded)
        host->changes += 0.4 + 0.8 * random_uniform(&host->random);
    double luck = random_uniform(&host->random);
    double time_ms = true_ms * (host->is_loaded ? 1.6 + luck : 1 + 0.03 * luck);
    host->now += time_ms / 1e3;
    return time_ms;
}

/* Samples as device/measure/timing.c does. */
static struct outcome measure(struct arena *arena, struct host *host, double true_ms,
                              double best_ms)
{
    struct outcome outcome = outcome_of(STATUS_OK, STAGE_NONE, "");
    outcome.samples_ms = arena_new(arena, MOST_SAMPLES, sizeof(double));
    double began = host->now, quickest = INFINITY;
    launch(host, true_ms);
    for (size_t goal = 3; goal <= MOST_SAMPLES; goal += goal + 1) {
        while (outcome.sample_count < goal) {
            outcome.samples_ms[outcome.sample_count] = launch(host, true_ms);
            quickest = fmin(quickest, outcome.samples_ms[outcome.sample_count++]);
        }
        if (quickest > 1.2 * best_ms || host->now - began > 0.1)
            break;
    }
    outcome.time_ms = stats_median(outcome.samples_ms, outcome.sample_count);
    outcome.run_s = host->now - began;
    if (host->shows_waits && outcome.time_ms > 1.1 * true_ms)
        counters_put(arena, &outcome.counters, COUNTER_CPU_WAIT,
                     100 * (1 - true_ms / outcome.time_ms));
    return outcome;
}

static struct outcome time_trial(struct arena *arena, struct job *job, uint32_t row, double best_ms)
{
    struct host *host = &job->host;
    double true_ms = row == job->best ? 8 : 10 + 0.1 * row;
    struct outcome outcome = measure(arena, host, true_ms, best_ms);
    struct sentinel_reading reading = {0};
    if (host->sentinel_s + 0.04 <= 0.4 + 0.1 * host->now) {
        struct outcome sentinel = measure(arena, host, 10, 0);
        host->sentinel_s += sentinel.run_s;
        reading = (struct sentinel_reading){1, sentinel.time_ms, outcome_least_cost(&sentinel)};
    }
    retiming_note(&job->tuning_case, row, 0, &outcome, reading);
    return outcome;
}

static bool has(const struct finalists *finalists, size_t row)
{
    for (size_t i = 0; i < finalists->count; i++)
        if (finalists->rows[i] == row)
            return true;
    return false;
}

static struct finalists choose_leaders(const struct job *job)
{
    struct finalists leaders = {0};
    for (uint32_t row = 0; row < job->count; row++) {
        size_t quicker = 0;
        double time_ms = job->trials[row].outcome.time_ms;
        for (size_t i = 0; i < job->count; i++)
            quicker += job->trials[i].outcome.time_ms < time_ms;
        if (row == 0 || (quicker < 5 && time_ms < 1.2 * job->tuning_case.best_ms))
            leaders.rows[leaders.count++] = row;
    }
    return leaders;
}

static bool best_is_a_finalist(uint64_t seed, size_t count, bool shows_waits, double *retimed_s)
{
    static const struct problem problem = {.name = "simulated", .class = &kernel_class};
    struct job job = {.host = {.random = {seed}, .shows_waits = shows_waits},
                      .count = count,
                      .best = 1 + seed % (count - 1),
                      .tuning_case = {.problem = &problem, .best_ms = NAN}};
    job.host.changes = -5 * random_uniform(&job.host.random);
    struct study study = {.description.device = ""}, *studies[] = {&study};
    struct run run = {.trials = {.items = job.trials, .count = count}, .devices.count = 1};
    struct campaign campaign = {.run = &run, .study_of_row = studies};
    struct tuning_case *tuning_case = &job.tuning_case;
    struct retiming *retiming = &tuning_case->retiming;
    tuning_case->refutations = &campaign.refutations;
    tuning_case->studies.items = studies;
    tuning_case->studies.count = 1;
    for (uint32_t row = 0; row < count; row++) {
        job.trials[row].outcome = time_trial(&campaign.arena, &job, row, tuning_case->best_ms);
        tuning_case->best_ms = fmin(tuning_case->best_ms, job.trials[row].outcome.time_ms);
        study.timing.worker_s += job.trials[row].outcome.run_s;
        ARRAY_PUSH(study.measured, row);
    }
    struct finalists finalists = choose_leaders(&job);
    double searched_s = job.host.now;
    while (retiming_plan(&campaign, tuning_case, &finalists)) {
        job.host.now += retiming->passes > 1 ? 0.2 : 0;
        while (retiming->queue.count)
            time_trial(&campaign.arena, &job, retiming->queue.items[--retiming->queue.count], NAN);
    }
    *retimed_s += job.host.now - searched_s;
    retiming_add_finalists(&campaign, tuning_case, &finalists);
    free(study.measured.items);
    free(retiming->timings.items);
    free(retiming->queue.items);
    arena_free(&campaign.arena);
    return has(&finalists, job.best);
}

static size_t losses(size_t count, bool shows_waits)
{
    size_t lost = 0;
    double retimed_s = 0;
    for (uint64_t seed = 0; seed < JOBS; seed++)
        lost += !best_is_a_finalist(seed, count, shows_waits, &retimed_s);
    print_message("%zu configurations, waits %s: lost in %zu of %d jobs, with %.1f s of retiming\n",
                  count, shows_waits ? "seen" : "unseen", lost, JOBS, retimed_s / JOBS);
    return lost;
}

TEST(other_processes_do_not_bury_the_best)
{
    assert_in_range(losses(12, true) + losses(MOST_CONFIGS, true), 0, 2 * JOBS / 500);
}

TEST(load_that_only_the_sentinel_sees_seldom_does)
{
    assert_in_range(losses(12, false) + losses(MOST_CONFIGS, false), 0, 2 * JOBS / 100);
}

int main(void)
{
    log_set_quiet(true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_processes_do_not_bury_the_best),
        cmocka_unit_test(load_that_only_the_sentinel_sees_seldom_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
