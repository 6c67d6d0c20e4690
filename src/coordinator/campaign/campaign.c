#include "coordinator/campaign/campaign.h"

#include <string.h>

#include "base/log.h"
#include "coordinator/campaign/guidance.h"

const char *case_label(struct arena *arena, const struct tuning_case *tuning_case)
{
    const struct study_row *row = &tuning_case->studies.items[0]->description;
    return arena_printf(arena, "%s%s%s on %s", tuning_case->problem->name,
                        row->size.count ? " " : "", config_string(arena, row->size), row->device);
}

bool pool_has_study(const struct device_pool *pool, const struct study *study)
{
    for (size_t i = 0; i < pool->studies.count; i++)
        if (pool->studies.items[i] == study)
            return true;
    return false;
}

struct study *case_find_study(const struct tuning_case *tuning_case, const char *variant)
{
    for (size_t i = 0; i < tuning_case->studies.count; i++)
        if (strcmp(tuning_case->studies.items[i]->description.variant, variant) == 0)
            return tuning_case->studies.items[i];
    return NULL;
}

const struct trial_row *case_confirmation(const struct tuning_case *tuning_case,
                                          const struct run *run, uint32_t row, uint32_t round)
{
    const struct trial_row *searched = &run->trials.items[row];
    const struct trial_row *fault =
        round ? NULL : refutation_find_fault(tuning_case->refutations, searched);
    if (fault)
        return fault;
    for (size_t i = tuning_case->confirmations.count; i-- > 0;) {
        const struct trial_row *again = &run->trials.items[tuning_case->confirmations.items[i]];
        if (again->study == searched->study && (!round || again->round == round) &&
            config_equal(again->config, searched->config))
            return again;
    }
    return NULL;
}

void campaign_warn_once(struct campaign *campaign, const char *warning)
{
    bool added;
    map_entry(&campaign->warnings, warning, strlen(warning), &added);
    if (added)
        log_warning("%s", warning);
}

void campaign_fail(struct campaign *campaign, const struct error *error)
{
    if (!campaign->has_error)
        campaign->error = *error;
    else if (strcmp(campaign->error.message, error->message) != 0)
        log_error(error);
    campaign->has_error = true;
}

void campaign_free(struct campaign *campaign)
{
    if (!campaign)
        return;
    for (size_t i = 0; i < campaign->studies.count; i++)
        study_release(campaign->studies.items[i]);
    for (size_t i = 0; i < campaign->cases.count; i++) {
        free(campaign->cases.items[i]->studies.items);
        free(campaign->cases.items[i]->confirmations.items);
        free(campaign->cases.items[i]->profiling.queue.items);
        free(campaign->cases.items[i]->retiming.timings.items);
        free(campaign->cases.items[i]->retiming.queue.items);
        free(campaign->cases.items[i]->unfit.items);
    }
    for (size_t i = 0; i < campaign->pools.count; i++)
        free(campaign->pools.items[i].studies.items);
    for (size_t i = 0; i < campaign->worker_count; i++)
        free(campaign->worker_plans[i].slots.items);
    guidance_free(campaign->guidance);
    for (size_t i = campaign->given_problems; i < campaign->problem_count; i++)
        problem_free(campaign->problems[i]);
    editions_free(&campaign->editions);
    refutations_free(&campaign->refutations);
    map_free(&campaign->faults);
    map_free(&campaign->warnings);
    map_free(&campaign->forgotten_ids);
    map_free(&campaign->profiles);
    map_free(&campaign->peaks_requested);
    free(campaign->studies.items);
    free(campaign->cases.items);
    free(campaign->pools.items);
    arena_free(&campaign->arena);
    free(campaign);
}
