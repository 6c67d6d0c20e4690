/* A trial's measurements of one quantity, and the ratios between two trials'. The Pareto
 * front and the comparison with the vendor's library are built on those ratios. */
#pragma once

#include "analysis/best/best.h"
#include "base/stats.h"

struct series {
    const struct trial_row *trial;
    double median;
    const double *samples;
    size_t count;
    bool is_inverse; /* the samples are the reciprocals of what the median stands for */
    size_t replicates;
};

struct series series_of_times(const struct trial_row *trial);
struct series series_of_costs(const struct trial_row *trial);
/* The estimate has no bounds for a recording, whose figure need not be its samples' median. */
struct interval series_estimate(struct series series, bool measured, double confidence);
/* Widens a 95% interval of the trial's time, or of a ratio to it, by the trial's spread between
 * jobs. Two kernels share less of that spread the further their ratio is from 1. */
struct interval interval_across_jobs(struct interval interval, const struct trial_row *trial,
                                     bool is_ratio);
/* This ratio has no bounds. */
struct interval series_ratio(struct series a, struct series b);

/* Sets the front of a case that has a winner. It reorders `trials`, which all have a time. */
void best_find_front(struct arena *arena, const struct trial_row **trials, size_t count,
                     struct best *best);

/* Uses the winner's own round, or else the latest confirmation that timed the library. */
struct vendor_comparison vendor_compare(const struct run *run, const struct trial_row *winner,
                                        const struct trial_row *const *confirmations, size_t count);
