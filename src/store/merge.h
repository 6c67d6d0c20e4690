/* Adds one run's facts to another. */
#pragma once

#include "store/run.h"

/* The strategy of the opening that marks where a study met results from another run. */
#define MERGE_STRATEGY "merge"

struct merge_summary {
    size_t studies, trials; /* added */
    size_t lone_devices;    /* added from a run that has no study */
    size_t exchange_rows;   /* added proposals, replies and attempts */
    size_t renewed;         /* studies that took a later revision of their problem */
    size_t known_trials;    /* left out, since the run had them */
};

/* Adds what `run` lacks, so merging anything twice changes nothing. Studies with one identity
 * become one, in which a configuration keeps the search trial that it had first, and any that
 * found it wrong. A recorded study
 * that would supersede another gets `label`, such as its file's name, after its device's name. */
struct merge_summary run_merge(struct run *run, const struct run *source, const char *label);
