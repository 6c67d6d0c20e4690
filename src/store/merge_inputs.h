/* Merges the files that compilers read. Two runs number their editions apart, so the same number
 * may stand for other contents in each, and the results of those must not be pooled. */
#pragma once

#include "base/map.h"
#include "store/run.h"

/* Copies the source's inputs to the run. Returns a map from each edition_key of the source to the
 * edition that it has in the run; the caller frees it. */
struct map merge_inputs(struct run *run, const struct run *source);
/* Gives a study of the source its edition in the run, and the identity that goes with that. */
void merge_renumber_edition(const struct map *editions, const struct run *source,
                            struct study_row *study);
