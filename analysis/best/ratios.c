#include "analysis/best/ratios.h"

#include <math.h>

#include "core/results/paired.h"

struct series series_of_times(const struct trial_row *trial)
{
    const struct outcome *outcome = &trial->outcome;
    return (struct series){
        trial, outcome->time_ms,           outcome->samples_ms, outcome->sample_count,
        false, outcome_replicates(outcome)};
}

struct series series_of_costs(const struct trial_row *trial)
{
    struct series series = {.trial = trial, .median = outcome_cost(&trial->outcome)};
    series.samples = outcome_cost_samples(&trial->outcome, &series.count);
    series.is_inverse = trial->outcome.maximised;
    series.replicates = isnan(trial->outcome.value) ? outcome_replicates(&trial->outcome) : 0;
    return series;
}

struct interval series_estimate(struct series series, bool measured, double confidence)
{
    struct interval interval = stats_replicated_median(series.samples, measured ? series.count : 0,
                                                       series.replicates, confidence);
    if (series.is_inverse)
        interval = (struct interval){.low = 1 / interval.high, .high = 1 / interval.low};
    interval.estimate = series.median;
    return interval;
}

struct interval interval_across_jobs(struct interval interval, const struct trial_row *trial,
                                     bool is_ratio)
{
    double estimate = interval.estimate, margin = 1.96 * outcome_job_spread(&trial->outcome);
    margin *= is_ratio ? fmin(fabs(log2(estimate)), 1) : 1;
    if (!(margin > 0 && interval.low > 0))
        return interval;
    return (struct interval){estimate, estimate * exp(-hypot(log(estimate / interval.low), margin)),
                             estimate * exp(hypot(log(interval.high / estimate), margin))};
}

struct interval series_ratio(struct series a, struct series b)
{
    return (struct interval){a.trial == b.trial ? 1 : a.median / b.median, NAN, NAN};
}

static const double least_gain = 0.01; /* in time; less is taken for noise */

static int compare_costs(const void *left, const void *right)
{
    const struct outcome *a = &(*(const struct trial_row *const *)left)->outcome,
                         *b = &(*(const struct trial_row *const *)right)->outcome;
    if (outcome_cost(a) != outcome_cost(b))
        return outcome_cost(a) < outcome_cost(b) ? -1 : 1;
    return (a->time_ms > b->time_ms) - (a->time_ms < b->time_ms);
}

void best_find_front(struct arena *arena, const struct trial_row **trials, size_t count,
                     struct best *best)
{
    if (count)
        qsort((void *)trials, count, sizeof(const struct trial_row *), compare_costs);
    best->front = arena_new(arena, count + 1, sizeof(const struct trial_row *));
    best->front[best->front_count++] = best->winner;
    for (size_t i = 0; i < count; i++) {
        const struct outcome *last = &best->front[best->front_count - 1]->outcome;
        /* One that seemed to beat the confirmed winner was a lucky draw of the search. */
        if (trials[i]->outcome.time_ms < (1 - least_gain) * last->time_ms &&
            outcome_cost(&trials[i]->outcome) >= outcome_cost(last))
            best->front[best->front_count++] = trials[i];
    }
}

static double vendor_ms(const struct trial_row *trial)
{
    return counters_get(trial->outcome.counters, COUNTER_VENDOR_TIME);
}

static double share_of(const struct trial_row *trial, const char *counter)
{
    return counters_get(trial->outcome.counters, counter) / 100;
}

struct vendor_comparison vendor_compare(const struct run *run, const struct trial_row *winner,
                                        const struct trial_row *const *confirmations, size_t count)
{
    const struct trial_row *beside = winner;
    while (!(vendor_ms(beside) > 0) && count > 0)
        beside = confirmations[--count];
    struct vendor_comparison vendor = {.time_ms = vendor_ms(beside)};
    if (!(vendor.time_ms > 0))
        return vendor;
    vendor.name = backends[run->devices.items[beside->device].info.backend].blas;
    for (size_t i = 0; i < beside->outcome.counters.count; i++)
        if (string_starts_with(beside->outcome.counters.items[i].name, COUNTER_VENDOR_NAMED))
            vendor.name = beside->outcome.counters.items[i].name + sizeof COUNTER_VENDOR_NAMED - 1;
    vendor.share = beside == winner
                       ? (struct interval){share_of(winner, COUNTER_VENDOR_SHARE),
                                           share_of(winner, COUNTER_VENDOR_SHARE_LOW),
                                           share_of(winner, COUNTER_VENDOR_SHARE_HIGH)}
                       : (struct interval){vendor.time_ms / winner->outcome.time_ms, NAN, NAN};
    return vendor;
}
