#include "core/results/paired.h"

#include <math.h>

static const double busy_share = 10;      /* in percent */
static const double unsteady_ratio = 1.3; /* of the slowest replicate to the quickest */
static const double jitter_ms = 0.005;    /* A smaller difference says nothing about the machine. */

size_t outcome_replicates(const struct outcome *outcome)
{
    double count = counters_get(outcome->counters, COUNTER_REPLICATES);
    return count > 1 && count <= (double)outcome->sample_count ? (size_t)count : 0;
}

static double replicate_median(const struct outcome *outcome, size_t index, size_t count)
{
    size_t length = outcome->sample_count / count;
    return stats_median(outcome->samples_ms + index * length, length);
}

/* Other guests that come and go between replicates may as well stay for all of the next job. */
double outcome_job_spread(const struct outcome *outcome)
{
    double least = counters_get(outcome->counters, COUNTER_JOB_SPREAD) / 100, squares = 0;
    if (!(least > 0))
        return 0;
    size_t count = outcome_replicates(outcome);
    for (size_t i = 0; i < count; i++)
        squares += pow(log(replicate_median(outcome, i, count) / outcome->time_ms), 2);
    return count ? fmax(least, sqrt(squares / (double)(count - 1))) : least;
}

struct interval paired_time_ratio(const struct outcome *a, const struct outcome *b,
                                  double confidence)
{
    const struct outcome *shorter = a->sample_count < b->sample_count ? a : b;
    if (a == b)
        return (struct interval){1, 1, 1};
    if (shorter->sample_count == 0)
        return (struct interval){a->time_ms / b->time_ms, NAN, NAN};
    return stats_paired_ratio(a->samples_ms, b->samples_ms, shorter->sample_count,
                              outcome_replicates(shorter), confidence);
}

struct interval paired_cost_ratio(const struct outcome *a, const struct outcome *b,
                                  double confidence)
{
    if (a == b || isnan(a->value))
        return paired_time_ratio(a, b, confidence);
    size_t count = a->value_count < b->value_count ? a->value_count : b->value_count;
    if (count == 0)
        return (struct interval){outcome_cost(a) / outcome_cost(b), NAN, NAN};
    return stats_paired_ratio((a->maximised ? b : a)->values, (a->maximised ? a : b)->values, count,
                              0, confidence);
}

size_t paired_winner(const struct outcome *const *finalists, size_t count,
                     const struct outcome *baseline)
{
    size_t winner = 0;
    double least = INFINITY;
    for (size_t i = 0; i < count; i++) {
        /* A round that 0.1.0 stored keeps its winner, the least median, unless that clearly lost.
         */
        bool is_old = finalists[i]->coverage.battery <= 0;
        if (baseline && paired_cost_ratio(baseline, finalists[i], 0).estimate < (is_old ? 0.99 : 1))
            continue;
        double worst = 0;
        for (size_t j = 0; j < count; j++)
            if (j != i)
                worst = fmax(worst, paired_cost_ratio(finalists[i], finalists[j], 0).estimate);
        worst = is_old ? outcome_cost(finalists[i]) : worst;
        if (worst < least) {
            least = worst;
            winner = i;
        }
    }
    return winner;
}

const char *outcome_noise(struct arena *arena, const struct outcome *outcome)
{
    double waited = counters_get(outcome->counters, COUNTER_CPU_WAIT);
    if (waited >= busy_share)
        return arena_printf(arena,
                            "the host was busy or oversubscribed: the kernel waited for a core for "
                            "%.0f%% of the time",
                            waited);
    size_t replicates = outcome_replicates(outcome);
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < replicates; i++) {
        double median = replicate_median(outcome, i, replicates);
        least = fmin(least, median);
        most = fmax(most, median);
    }
    return most > unsteady_ratio * least + jitter_ms
               ? arena_printf(arena,
                              "the device was noisy: the time varied by %.0f%% between replicates",
                              100 * (most / least - 1))
               : NULL;
}
