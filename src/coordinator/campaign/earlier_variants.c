#include "coordinator/campaign/earlier_variants.h"

#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "coordinator/campaign/consent.h"
#include "coordinator/campaign/planner.h"
#include "core/load/load.h"
#include "core/load/rebase.h"

static bool is_still_named(const struct campaign *campaign, const char *problem,
                           const char *variant)
{
    for (size_t i = 0; i < campaign->given_problems; i++)
        if (strcmp(campaign->problems[i]->name, problem) == 0 &&
            problem_variant(campaign->problems[i], variant))
            return true;
    return false;
}

static bool has_study(const struct run *run, struct digest identity)
{
    for (size_t i = 0; i < run->studies.count; i++)
        if (digest_equal(run->studies.items[i].identity, identity))
            return true;
    return false;
}

/* Whether the problem, with this variant, would make the study again but for the variant's name. */
static bool would_recur(const struct problem *problem, struct variant variant,
                        struct study_row study)
{
    struct arena arena = {0};
    struct workload workload;
    struct error unfit;
    struct config size;
    variant.name = study.variant;
    bool recurs = config_reorder(&arena, study.size, problem->sizes[0], &size) &&
                  workload_resolve(&arena, problem, size, &workload, &unfit) == 0 &&
                  digest_equal(workload.identity, study.workload) &&
                  digest_equal(study.identity, study_identity(problem, &variant, &study));
    arena_free(&arena);
    return recurs;
}

static void rename_in_proposals(struct run *run, const char *problem, const char *from,
                                const char *to)
{
    for (size_t i = 0; i < run->proposals.count; i++) {
        struct proposal_row *row = &run->proposals.items[i];
        const char **names[] = {&row->parent, &row->donor, &row->base};
        const char *own = run->problems.items[run->studies.items[row->lineage].problem].name;
        for (size_t j = 0; j < COUNT_OF(names) && strcmp(own, problem) == 0; j++)
            *names[j] = strcmp(*names[j], from) == 0 ? to : *names[j];
    }
}

/* Returns the variant of `problem` that is the study's under a new name, or NULL. */
static const struct variant *find_renamed(const struct run *run, const struct study_row *study,
                                          const struct problem *problem)
{
    struct snapshot snapshot = run->problems.items[study->problem].snapshot;
    if (!snapshot.count || strcmp(path_basename(snapshot.files[0].path),
                                  path_basename(problem->snapshot.files[0].path)) != 0)
        return NULL;
    for (const struct variant *variant = problem->variants;
         variant < problem->variants + problem->variant_count; variant++) {
        if (would_recur(problem, *variant, *study) &&
            !has_study(run, study_identity(problem, variant, study)))
            return variant;
    }
    return NULL;
}

static bool is_proposed(const struct run *run, const char *variant)
{
    for (size_t i = 0; i < run->proposals.count; i++)
        if (strcmp(run->proposals.items[i].variant, variant) == 0)
            return true;
    return false;
}

void campaign_follow_renames(const struct campaign *campaign, struct run *run)
{
    struct map noted = {0};
    for (size_t row = 0; row < run->studies.count; row++) {
        struct study_row *study = &run->studies.items[row];
        const char *name = run->problems.items[study->problem].name, *old = study->variant;
        if (study->origin != ORIGIN_MEASURED || is_still_named(campaign, name, old) ||
            is_proposed(run, old))
            continue;
        for (size_t i = 0; i < campaign->given_problems && study->variant == old; i++) {
            const struct problem *problem = campaign->problems[i];
            const struct variant *variant =
                strcmp(problem->name, name) == 0 ? find_renamed(run, study, problem) : NULL;
            if (!variant)
                continue;
            study->variant = arena_string(&run->arena, variant->name);
            study->identity = study_identity(problem, variant, study);
            study->problem = run_keep_problem(run, &(struct problem_row){name, problem->snapshot});
            rename_in_proposals(run, name, old, study->variant);
            bool added;
            map_entry(&noted, old, strlen(old), &added);
            if (added)
                log_note("%s: the variant %s is now named %s, and keeps its results", problem->path,
                         old, variant->name);
        }
    }
    map_free(&noted);
}

static bool belongs_to(const struct run *run, const struct study_row *row,
                       const struct tuning_case *tuning_case)
{
    const struct study_row *first = &tuning_case->studies.items[0]->description;
    return strcmp(run->problems.items[row->problem].name, tuning_case->problem->name) == 0 &&
           digest_equal(row->workload, first->workload) &&
           digest_equal(row->device_class, first->device_class) &&
           row->cache_policy == first->cache_policy && row->objective == first->objective;
}

/* Returns the study's variant under today's problem file, if that makes the same study of it. */
static struct problem *carry_over(const struct campaign *campaign, const struct run *run,
                                  const struct study_row *study,
                                  const struct tuning_case *tuning_case)
{
    struct error unreadable;
    struct problem *old =
        problem_from_snapshot(run->problems.items[study->problem].snapshot, &unreadable);
    const struct variant *ancestor = old ? old->variants->ancestor : NULL;
    struct problem *carried = NULL;
    for (size_t i = 0; ancestor && !carried && i < tuning_case->studies.count; i++) {
        const struct study *root = tuning_case->studies.items[i];
        if (root->problem < campaign->given_problems &&
            problem_find_code(campaign->problems[root->problem], ancestor) ==
                space_variant(root->space))
            carried = derived_problem_rebase(old, campaign->problems[root->problem]);
    }
    problem_free(old);
    if (carried && digest_equal(study->identity,
                                study_identity(tuning_case->problem, carried->variants, study)))
        return carried;
    problem_free(carried);
    return NULL;
}

/* A round without the variant would take the win from it, although nothing had beaten it. */
static void withhold(struct campaign *campaign, struct tuning_case *tuning_case,
                     const char *variant)
{
    if (!tuning_case->keeps_winner)
        log_warning(
            "%s: the run holds %s, a model-written variant that would run on the hosts, and "
            "that you have not allowed; so the finalists are not confirmed anew. `lode "
            "history` shows it, and --allow-host-code permits it",
            case_label(&campaign->arena, tuning_case), variant);
    tuning_case->keeps_winner = true;
}

/* Revives it wherever it has a study, even if its own lineage has no part in this job. */
static bool revive(struct campaign *campaign, const struct run *run,
                   const struct proposal_row *proposal, uint64_t full_budget)
{
    const char *name = run->problems.items[run->studies.items[proposal->lineage].problem].name;
    size_t problem = SIZE_MAX;
    for (size_t row = 0; row < run->studies.count; row++) {
        const struct study_row *study = &run->studies.items[row];
        for (size_t i = 0;
             strcmp(study->variant, proposal->variant) == 0 && i < campaign->cases.count; i++) {
            struct tuning_case *tuning_case = campaign->cases.items[i];
            bool is_wanted = strcmp(tuning_case->problem->name, name) == 0 &&
                             belongs_to(run, study, tuning_case) &&
                             !editions_rule_out(&campaign->editions, study) &&
                             !case_find_study(tuning_case, study->variant);
            struct problem *carried =
                is_wanted ? carry_over(campaign, run, study, tuning_case) : NULL;
            if (!carried)
                continue;
            if (!consent_is_given(campaign, carried->variants)) {
                withhold(campaign, tuning_case, study->variant);
                problem_free(carried);
                continue;
            }
            const struct study *ancestor =
                case_find_study(tuning_case, carried->variants->ancestor->name);
            if (problem == SIZE_MAX)
                problem = campaign_add_derived_problem(campaign, carried);
            else
                problem_free(carried);
            struct error unfit;
            struct study *revived =
                ancestor ? campaign_add_derived_study(campaign, ancestor, (uint32_t)problem,
                                                      full_budget, &unfit)
                         : NULL;
            if (revived)
                study_set_budget(revived, 0);
        }
    }
    return problem != SIZE_MAX;
}

size_t campaign_revive_derived(struct campaign *campaign, const struct run *run,
                               uint64_t full_budget)
{
    size_t count = 0;
    struct arena arena = {0};
    const struct exchange_record *records = run_exchanges(&arena, run);
    for (size_t row = 0; row < run->proposals.count; row++)
        if (!records[row].attempt || records[row].attempt->fate != FATE_DISCARDED)
            count += revive(campaign, run, &run->proposals.items[row], full_budget);
    arena_free(&arena);
    return count;
}
