/* Finds the counters that rise most steadily with a kernel's time. */
#include <math.h>
#include <string.h>

#include "analysis/patterns/effect_ranks.h"
#include "analysis/patterns/private.h"
#include "base/stats.h"

static const double LEAST_CORRELATION = 0.5;

/* These measure the time itself. */
static bool is_clock(const char *name)
{
    static const char *const words[] = {"time",       "Time",       "duration", "Duration",
                                        "cycles",     "Cycles",     "CYCLES",   "clock",
                                        "GUI_ACTIVE", "GRBM_COUNT", "energy"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

/* False if a profile lacks it. Profiles mostly have it at the same `place`. */
static bool gather(struct trial_list profiles, const char *name, size_t place, double *values)
{
    for (size_t i = 0; i < profiles.count; i++) {
        struct counters counters = profiles.items[i]->outcome.counters;
        values[i] = place < counters.count && counters.items[place].name == name
                        ? counters.items[place].value
                        : counters_get(counters, name);
        if (isnan(values[i]))
            return false;
    }
    return true;
}

static double correlation_of(const double *a, const double *b, size_t count)
{
    double ab = 0, aa = 0, bb = 0;
    for (size_t i = 0; i < count; i++) {
        ab += a[i] * b[i];
        aa += a[i] * a[i];
        bb += b[i] * b[i];
    }
    return ab / sqrt(aa * bb);
}

/* A neutral metric follows the vendor's counter that it restates, and takes its place. */
static void keep(struct suspects *suspects, struct suspect suspect)
{
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->items[i].correlation == suspect.correlation) {
            suspects->items[i] = suspect;
            return;
        }
    size_t place = suspects->count;
    suspects->count += suspects->count < MOST_SUSPECTS;
    for (; place > 0 && suspects->items[place - 1].correlation < suspect.correlation; place--)
        if (place < MOST_SUSPECTS)
            suspects->items[place] = suspects->items[place - 1];
    if (place < MOST_SUSPECTS)
        suspects->items[place] = suspect;
}

struct suspects suspects_of(struct trial_list profiles, const double *times)
{
    struct suspects suspects = {0};
    size_t count = profiles.count, tenth = (count + 9) / 10;
    if (count < 2)
        return suspects;
    double *values = memory_new(3 * count, sizeof *values);
    double *ranks = values + count, *time_ranks = ranks + count;
    ranks_centred(times, count, time_ranks);
    struct counters first = profiles.items[0]->outcome.counters;
    for (size_t i = 0; i < first.count; i++) {
        const char *name = first.items[i].name;
        if (is_clock(name) || !gather(profiles, name, i, values))
            continue;
        ranks_centred(values, count, ranks);
        double correlation = correlation_of(ranks, time_ranks, count);
        double chance = erfc(correlation * sqrt((double)(count - 1) / 2)) / 2;
        if (correlation >= LEAST_CORRELATION && chance < PATTERN_ALPHA / (double)first.count)
            keep(&suspects, (struct suspect){name, correlation, stats_median(values, tenth),
                                             stats_median(values + count - tenth, tenth)});
    }
    free(values);
    return suspects;
}
