#include "worker/execute/replicates.h"

#include <math.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/clock.h"
#include "core/results/machine_fault.h"
#include "core/results/paired.h"

enum { FEWEST = 3, FEWEST_IF_AFFORDABLE = 5, USUAL_ON_CPUS = 8, USUAL_ELSEWHERE = 6, MOST = 16 };
enum { MOST_FINGERPRINTS = 64 };

static const double usual_seconds = 0.6, undecided_seconds = 6;
/* Finalists that are closer than this are tied for any practical purpose. */
static const double close_ratio = 1.05, close_ms = 0.002;

/* Other guests share a virtual CPU's caches and cores, unseen, and for longer than a job lasts. */
static const double virtual_spread = 6;

static bool is_virtual(void)
{
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx >> 31; /* the hypervisor's bit */
#else
    return false;
#endif
}

void replicates_begin(struct replicates *replicates)
{
    replicates_free(replicates);
    *replicates = (struct replicates){.started = clock_awake()};
}

void replicates_free(struct replicates *replicates)
{
    free(replicates->fingerprints.items);
}

void replicates_note_output(struct replicates *replicates, uint64_t fingerprint)
{
    for (size_t i = 0; i < replicates->fingerprints.count; i++)
        if (replicates->fingerprints.items[i] == fingerprint)
            return;
    if (replicates->fingerprints.count < MOST_FINGERPRINTS)
        ARRAY_PUSH(replicates->fingerprints, fingerprint);
}

static void append(struct arena *arena, const struct outcome *latest, double done,
                   struct outcome *total)
{
    double *samples = arena_new(arena, total->sample_count + latest->sample_count, sizeof *samples);
    for (size_t i = 0; i < total->sample_count; i++)
        samples[i] = total->samples_ms[i];
    for (size_t i = 0; i < latest->sample_count; i++)
        samples[total->sample_count++] = latest->samples_ms[i];
    total->samples_ms = samples;
    total->time_ms = stats_median(samples, total->sample_count);
    total->run_s += latest->run_s;
    total->kernel_s += latest->kernel_s;
    /* A later reading of a sensor replaces an earlier one, since a device takes time to throttle.
     */
    double waited = done * counters_get(total->counters, COUNTER_CPU_WAIT) +
                    counters_get(latest->counters, COUNTER_CPU_WAIT);
    struct counters counters = {0};
    const struct counters *parts[] = {&total->counters, &latest->counters};
    for (size_t part = 0; part < COUNT_OF(parts); part++)
        for (size_t i = 0; i < parts[part]->count; i++)
            counters_put(arena, &counters, parts[part]->items[i].name, parts[part]->items[i].value);
    counters_put(arena, &counters, COUNTER_CPU_WAIT, waited / (done + 1));
    counters_put(arena, &counters, COUNTER_REPLICATES, done + 1);
    if (!isnan(waited) && is_virtual()) /* Only a CPU's kernel has a share of waiting. */
        counters_put(arena, &counters, COUNTER_JOB_SPREAD, virtual_spread);
    total->counters = counters;
}

void replicates_join(struct replicates *replicates, struct arena *arena, struct outcome latest,
                     struct outcome *total)
{
    if (outcome_lacks_room(&latest))
        latest = outcome_of(STATUS_INFRASTRUCTURE, STAGE_LOAD, latest.message);
    if (replicates->done && latest.status == STATUS_INFRASTRUCTURE)
        replicates->is_cut_short = true;
    else if (replicates->done && latest.status == STATUS_OK)
        append(arena, &latest, (double)replicates->done, total);
    else
        *total = latest;
    if (replicates->done == 0 && latest.status == STATUS_OK &&
        (!replicates->rounds || latest.sample_count < replicates->rounds))
        replicates->rounds = latest.sample_count;
}

/* The order is undecided while a finalist may be either quicker than the leader or clearly slower.
 */
static bool is_undecided(const struct outcome *const *timed, size_t count)
{
    const struct outcome *leader = timed[0];
    for (size_t i = 1; i < count; i++)
        leader = paired_time_ratio(timed[i], leader, 0).estimate < 1 ? timed[i] : leader;
    for (size_t i = 0; i < count; i++) {
        struct interval ratio = paired_time_ratio(timed[i], leader, 0.95);
        if (ratio.low < 1 && ratio.high > close_ratio + close_ms / leader->time_ms)
            return true;
    }
    return false;
}

bool replicates_continue(struct replicates *replicates, const struct execution *execution,
                         enum backend backend, struct outcome *outcomes)
{
    const struct outcome **timed = memory_new(execution->count, sizeof *timed);
    size_t count = 0, done = ++replicates->done;
    for (size_t i = 0; i < execution->count; i++) {
        if (outcomes[i].status != STATUS_OK)
            continue;
        timed[count++] = &outcomes[i];
        if (done == 1) /* Candidates that ran apart may have had unequal numbers of rounds. */
            outcomes[i].sample_count = replicates->rounds;
    }
    double spent_s = clock_awake() - replicates->started;
    bool is_due = count && replicates->rounds && !replicates->is_cut_short && done < MOST;
    if (is_due && done >= FEWEST) {
        size_t usual = backend == BACKEND_CPU ? USUAL_ON_CPUS : USUAL_ELSEWHERE;
        is_due = spent_s * (double)(done + 1) / (double)done < execution->allowance_s &&
                 (done < FEWEST_IF_AFFORDABLE || (done < usual && spent_s < usual_seconds) ||
                  (execution->objective == OBJECTIVE_TIME && spent_s < undecided_seconds &&
                   is_undecided(timed, count)));
    }
    free((void *)timed);
    return is_due;
}
