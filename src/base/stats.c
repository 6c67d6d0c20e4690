#include "base/stats.h"

#include <math.h>

#include "base/memory.h"

static int compare_doubles(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

void stats_sort(double *values, size_t count)
{
    if (count)
        qsort(values, count, sizeof *values, compare_doubles);
}

/* How many samples each end of the interval may leave out: the sign test, inverted. */
static size_t excluded_per_side(size_t count, double confidence)
{
    double log_chance = -(double)count * M_LN2, tail = exp(log_chance);
    size_t excluded = 0;
    while (2 * (excluded + 1) < count) {
        log_chance += log((double)(count - excluded) / (double)(excluded + 1));
        tail += exp(log_chance);
        if (2 * tail > 1 - confidence)
            break;
        excluded++;
    }
    return excluded;
}

struct interval stats_median_interval(const double *samples, size_t count, double confidence)
{
    if (count == 0)
        return (struct interval){NAN, NAN, NAN};
    double *sorted = memory_copy(samples, count, sizeof *sorted);
    stats_sort(sorted, count);
    size_t excluded = excluded_per_side(count, confidence);
    struct interval interval = {.estimate = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
                                .low = sorted[excluded],
                                .high = sorted[count - 1 - excluded]};
    free(sorted);
    return interval;
}

double stats_median(const double *samples, size_t count)
{
    return stats_median_interval(samples, count, 1).estimate;
}

struct interval stats_paired_ratio(const double *a, const double *b, size_t count,
                                   double confidence)
{
    double *ratios = memory_new(count, sizeof *ratios);
    for (size_t i = 0; i < count; i++)
        ratios[i] = a[i] / b[i];
    struct interval interval = stats_median_interval(ratios, count, confidence);
    free(ratios);
    return interval;
}
