/* Configurations that passed a check, but failed another.
 *
 * A wrong result or a crash stands for good, since a race may pass any number of times before and
 * after. It also holds in the studies that differ only in how they are timed. */
#pragma once

#include "base/map.h"
#include "store/run.h"

struct refutations {
    const struct run *run;
    struct map rows;  /* a study and a configuration, to the trial that speaks against it */
    struct map alike; /* a pair of studies, to whether they differ only in how they are timed */
};

static inline bool trial_is_refutation(const struct trial_row *trial)
{
    return trial->phase == PHASE_CONFIRM && trial->outcome.status != STATUS_OK &&
           trial->outcome.status != STATUS_INFRASTRUCTURE;
}

/* Such a trial says nothing of its code, and a resume tries it again. */
bool trial_lacked_a_file(const struct trial_row *trial);

struct refutations refutations_of(const struct run *run);
/* Takes in a trial that the run has gained since. */
void refutations_add(struct refutations *refutations, size_t row);
void refutations_free(struct refutations *refutations);
/* The last wrong result or crash of the trial's code; else NULL. */
const struct trial_row *refutation_find_fault(const struct refutations *refutations,
                                              const struct trial_row *trial);
/* That, or else the last failed confirmation of the trial's configuration in its study. */
const struct trial_row *refutation_find(const struct refutations *refutations,
                                        const struct trial_row *trial);
/* Returns the trial's outcome, or the failure that refutes it if there is one. Formats
 * that have no notion of a confirmation use this. */
struct outcome refuted_outcome(const struct refutations *refutations,
                               const struct trial_row *trial);
