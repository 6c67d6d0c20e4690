/* Order statistics of timing samples, which are skewed and have outliers. */
#pragma once

#include <stddef.h>

struct interval {
    double estimate, low, high;
};

void stats_sort(double *values, size_t count);
/* NaN for no samples. */
double stats_median(const double *samples, size_t count);
/* The median with its distribution-free interval at `confidence`, such as 0.95. With too few
 * samples for that confidence, the interval is their whole range. */
struct interval stats_median_interval(const double *samples, size_t count, double confidence);
/* The same for the ratios a[i] / b[i]. Samples of one index were taken close together, so slow
 * drift cancels. */
struct interval stats_paired_ratio(const double *a, const double *b, size_t count,
                                   double confidence);
