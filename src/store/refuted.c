#include "store/refuted.h"

#include <string.h>

#include "core/load/load.h"
#include "core/results/machine_fault.h"

static struct digest key_of(uint32_t study, struct config config)
{
    struct hasher hasher = hasher_begin("candidate/1");
    hasher_integer(&hasher, "study", study);
    hasher_digest(&hasher, "config", config_identity(config));
    return hasher_end(&hasher);
}

/* Whether the other study has the same code, checks and class of device. */
static bool is_alike(struct refutations *refutations, uint32_t study, uint32_t other)
{
    const struct run *run = refutations->run;
    const struct study_row *a = &run->studies.items[study], *b = &run->studies.items[other];
    if (a->origin != ORIGIN_MEASURED || b->origin != ORIGIN_MEASURED || a->edition != b->edition ||
        !digest_equal(a->workload, b->workload) ||
        !digest_equal(a->device_class, b->device_class) || strcmp(a->variant, b->variant) != 0)
        return false;
    bool added;
    struct map_entry *known =
        map_entry(&refutations->alike, (uint32_t[]){study, other}, 2 * sizeof study, &added);
    if (added) {
        struct error unreadable;
        struct problem *problem =
            problem_from_snapshot(run->problems.items[a->problem].snapshot, &unreadable);
        const struct variant *variant = problem ? problem_variant(problem, a->variant) : NULL;
        known->value = variant && digest_equal(study_identity(problem, variant, b), b->identity);
        problem_free(problem);
    }
    return known->value;
}

static void add_fault(struct refutations *refutations, size_t row)
{
    const struct trial_row *trial = &refutations->run->trials.items[row];
    for (uint32_t study = 0; study < refutations->run->studies.count; study++) {
        if (study != trial->study && !is_alike(refutations, trial->study, study))
            continue;
        struct digest key = key_of(study, trial->config);
        map_entry(&refutations->rows, &key, sizeof key, NULL)->value = row;
    }
}

bool trial_lacked_a_file(const struct trial_row *trial)
{
    return trial->phase == PHASE_SEARCH && outcome_lacked_a_file(&trial->outcome);
}

void refutations_add(struct refutations *refutations, size_t row)
{
    const struct run *run = refutations->run;
    const struct trial_row *trial = &run->trials.items[row];
    if (outcome_is_fault(&trial->outcome) && trial->phase != PHASE_PROFILE &&
        !trial_lacked_a_file(trial) && run->studies.items[trial->study].origin == ORIGIN_MEASURED) {
        add_fault(refutations, row);
        return;
    }
    bool passed = trial->phase == PHASE_CONFIRM && trial->outcome.status == STATUS_OK;
    if (!trial_is_refutation(trial) && !passed)
        return;
    const struct trial_row *failure = refutation_find(refutations, trial);
    /* Passing under a higher limit makes up for having hit a lower one, but for nothing else. */
    if (passed ? failure && outcome_hit_a_limit(&failure->outcome)
               : !failure || !outcome_is_fault(&failure->outcome)) {
        struct digest key = key_of(trial->study, trial->config);
        map_entry(&refutations->rows, &key, sizeof key, NULL)->value = row;
    }
}

struct refutations refutations_of(const struct run *run)
{
    struct refutations refutations = {.run = run};
    for (size_t i = 0; i < run->trials.count; i++)
        refutations_add(&refutations, i);
    return refutations;
}

void refutations_free(struct refutations *refutations)
{
    map_free(&refutations->rows);
    map_free(&refutations->alike);
}

const struct trial_row *refutation_find(const struct refutations *refutations,
                                        const struct trial_row *trial)
{
    if (refutations->rows.count == 0)
        return NULL;
    struct digest key = key_of(trial->study, trial->config);
    const struct map_entry *entry = map_find(&refutations->rows, &key, sizeof key);
    const struct trial_row *last = entry ? &refutations->run->trials.items[entry->value] : NULL;
    return last && last->outcome.status != STATUS_OK ? last : NULL;
}

const struct trial_row *refutation_find_fault(const struct refutations *refutations,
                                              const struct trial_row *trial)
{
    const struct trial_row *failure = refutation_find(refutations, trial);
    return failure && outcome_is_fault(&failure->outcome) ? failure : NULL;
}

struct outcome refuted_outcome(const struct refutations *refutations, const struct trial_row *trial)
{
    const struct trial_row *failure =
        trial->outcome.status == STATUS_OK ? refutation_find(refutations, trial) : NULL;
    if (!failure)
        return trial->outcome;
    struct outcome outcome =
        outcome_of(failure->outcome.status, failure->outcome.stage, failure->outcome.message);
    outcome.compile_s = trial->outcome.compile_s;
    outcome.run_s = trial->outcome.run_s;
    return outcome;
}
