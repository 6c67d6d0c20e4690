/* What the steps of `patterns_of` share. */
#pragma once

#include "analysis/patterns/pattern.h"

struct trial_list {
    size_t count;
    const struct trial_row **items;
};

/* Where a finding had its greatest gain so far. */
struct finding_example {
    double gain;
    const char *advice;
};

/* Draws a uniform sample, the same each time. A list of at most `most` is returned whole. */
struct trial_list trial_list_sample(struct arena *arena, struct trial_list list, size_t most);
/* Diagnoses at most `most` of the trials with counters, and fills in the study
 * from `profiled` on. The `searched` trials give profile trials their times. */
void study_find_findings(struct arena *arena, struct study_patterns *study,
                         struct trial_list profiled, struct trial_list searched, size_t most,
                         struct finding_example examples[FINDING_KIND_COUNT]);
/* From profiles of different configurations, with their times ascending. */
struct suspects suspects_of(struct trial_list profiles, const double *times);
/* From the studies' tallies. */
void patterns_rank_problems(struct patterns *patterns,
                            const struct finding_example examples[FINDING_KIND_COUNT]);
