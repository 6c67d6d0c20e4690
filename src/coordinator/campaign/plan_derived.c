/* Adds variants to a campaign that is under way. */
#include <string.h>

#include "coordinator/campaign/planner.h"

uint32_t campaign_add_derived_problem(struct campaign *campaign, struct problem *problem)
{
    struct problem **problems =
        arena_new(&campaign->arena, campaign->problem_count + 1, sizeof *problems);
    memcpy(problems, campaign->problems, campaign->problem_count * sizeof *problems);
    problems[campaign->problem_count] = problem;
    campaign->problems = problems;
    return (uint32_t)campaign->problem_count++;
}

struct device_pool *campaign_pool_of(const struct campaign *campaign, const struct study *study)
{
    struct device_pool *pool = campaign->pools.items;
    while (!pool_has_study(pool, study))
        pool++;
    return pool;
}

struct study *campaign_add_derived_study(struct campaign *campaign, const struct study *ancestor,
                                         uint32_t problem, uint64_t budget, struct error *error)
{
    const struct variant *variant = campaign->problems[problem]->variants;
    struct study draft = {.tuning_case = ancestor->tuning_case,
                          .problem = problem,
                          .data_problem = ancestor->data_problem,
                          .size = ancestor->size,
                          .description = ancestor->description};
    draft.description.variant = variant->name;
    const struct device_info *device = &campaign_pool_of(campaign, ancestor)->device;
    draft.description.compilation =
        variant_compilation(campaign->problems[problem], variant, device);
    draft.space = space_create(variant, draft.description.size, &device->limits, error);
    if (!draft.space || space_require_any(draft.space, error) != 0) {
        study_release(&draft);
        return NULL;
    }
    struct study *study = arena_copy(&campaign->arena, &draft, 1, sizeof draft);
    study_set_budget(study, budget);
    study->budget.full = budget;
    study->defaults = memory_new(space_dimensions(study->space), sizeof *study->defaults);
    space_baseline(study->space, study->defaults);
    ARRAY_PUSH(campaign->studies, study);
    editions_assign(campaign, campaign->studies.count - 1);
    ARRAY_PUSH(study->tuning_case->studies, study);
    for (size_t i = 0; i < campaign->pools.count; i++)
        if (pool_has_study(&campaign->pools.items[i], ancestor))
            ARRAY_PUSH(campaign->pools.items[i].studies, study);
    return study;
}
