/* These functions tell failures that come from the machine, or from a limit, from the rest. */
#pragma once

#include "core/results/outcome.h"

/* An executor gives this outcome if the buffers, which every configuration needs, do not fit. */
static inline bool outcome_lacks_room(const struct outcome *outcome)
{
    return outcome->status == STATUS_RESOURCE_LIMIT && outcome->stage == STAGE_NONE;
}

/* Returns true for a failure by one of lode's own limits on time and memory. */
bool outcome_hit_a_limit(const struct outcome *outcome);
/* Returns true if a repository's command failed with words of a missing file, program, module or
 * package. */
bool outcome_lacked_a_file(const struct outcome *outcome);
/* Returns true if the output tells of a full disk, a quota or a failing file system. For a build,
 * a lack of memory or of processes counts too; a running program may cause those itself. */
bool output_blames_machine(const char *output, bool is_build);
