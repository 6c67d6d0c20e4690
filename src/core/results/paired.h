/* Finalists are timed in turn, so the samples of one index form a round and can be compared with
 * each other whatever the machine was doing. The rounds come in replicates of equal length, each
 * with fresh buffers, because a kernel's time also depends on where its code and data happen to
 * lie. Intervals allow for the differences between replicates. */
#pragma once

#include "base/stats.h"
#include "core/results/outcome.h"

/* These are among a confirm trial's counters. The second is the percentage of a typical sample for
 * which a CPU kernel was ready to run, but another process had its core. A search
 * trial has that too, if it is large. */
#define COUNTER_REPLICATES "replicates"
#define COUNTER_CPU_WAIT "cpu_wait_share"
/* The standard deviation, in percent, of what all replicates of a job share and so cannot show. */
#define COUNTER_JOB_SPREAD "job_spread"

/* Returns that deviation as a fraction, or the replicates' own if that is more; 0 if the trial has
 * no such counter. */
double outcome_job_spread(const struct outcome *outcome);
/* Returns 0 if the samples are not in replicates. */
size_t outcome_replicates(const struct outcome *outcome);
/* These compare two outcomes of one confirmation: they give the ratio of `a` to `b`. */
struct interval paired_time_ratio(const struct outcome *a, const struct outcome *b,
                                  double confidence);
struct interval paired_cost_ratio(const struct outcome *a, const struct outcome *b,
                                  double confidence);
/* Returns the index of the finalist whose worst ratio to another is least, among those that do not
 * lose to `baseline`, which may be NULL. There must be at least one, and all must be timed. */
size_t paired_winner(const struct outcome *const *finalists, size_t count,
                     const struct outcome *baseline);
/* Says how the machine disturbed a confirm trial. Returns NULL if it did not. */
const char *outcome_noise(struct arena *arena, const struct outcome *outcome);
