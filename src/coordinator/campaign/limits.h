/* A trial that ran into --timeout, --compile-timeout or its share of memory says as much about the
 * limit as about the configuration. Its message gives the limit, so a later job with a higher one
 * can try the configuration again. Any later job tries a repository's configuration that lacked a
 * file, which may have been installed since. */
#pragma once

#include "coordinator/campaign/campaign.h"
#include "core/results/machine_fault.h"

/* Returns true if the outcome is a failure for memory, of which that worker has clearly more. */
bool limits_give_more_memory(const struct placement *placement, const struct outcome *outcome);
/* Tells for each trial of the run whether it is to be forgotten, because it is about to be tried
 * again or has been already. It queues those that are due. The caller frees the result. */
bool *limits_reopen(struct campaign *campaign);
/* Gives a trial an id of its own, if a forgotten one has the usual id. */
void limits_distinguish(const struct campaign *campaign, struct trial_row *trial);
