/* Keeps results apart that were built from different contents of files outside the snapshot.
 *
 * The loader cannot foresee all that a compiler reads: a wrapper may add headers of its own. So the
 * run records the files that compilers report, under the study's compilation and edition. A job
 * gives each study the first edition whose files are all as recorded, and the edition is part of
 * the study's identity. An edit thus begins a new study, and undoing it resumes the old one. */
#pragma once

#include "coordinator/campaign/input_files.h"

struct campaign;

/* All zeros is an empty one. */
struct editions {
    struct input_files files;
    struct map changed;  /* the edition_key of each edition that has a changed file */
    struct map studies;  /* from a compilation to the index of one of its studies */
    struct map recorded; /* the run's inputs */
};

/* Compares the run's inputs with today's files, and gives the planned studies their editions. Call
 * it before anything else fits the campaign to the run. It marks the run's outdated studies, which
 * the journal does not record, so the run must be published. `started` is the job's Unix time. */
void editions_choose(struct campaign *campaign, struct run *run, double started);
/* Sets the edition, and then the identity, of the campaign's study of that index. */
void editions_assign(struct campaign *campaign, size_t study);
/* Whether a file has changed that the stored study was built from. */
bool editions_rule_out(const struct editions *editions, const struct study_row *study);
/* Adds the files that a result reports to the run. Call it before the result is recorded. */
void editions_record(struct campaign *campaign, const struct task_result *result);
void editions_free(struct editions *editions);
