#include "analysis/best/verdict.h"

#include <string.h>

#include "analysis/best/revision.h"
#include "base/lines.h"
#include "core/results/doubts.h"
#include "store/import/browser.h"
#include "store/refuted.h"

static void find_overruled(struct arena *arena, struct faults *faults)
{
    const struct run *run = faults->run;
    struct refutations refutations = refutations_of(run);
    ARRAY(struct overruled) found = {0};
    for (size_t i = 0; i < run->trials.count; i++) {
        const struct trial_row *pass = &run->trials.items[i];
        const struct trial_row *fault = pass->round && pass->outcome.status == STATUS_OK
                                            ? refutation_find_fault(&refutations, pass)
                                            : NULL;
        if (fault)
            ARRAY_PUSH(found, (struct overruled){pass, fault});
    }
    faults->overruled_count = found.count;
    faults->overruled = arena_copy(arena, found.items, found.count, sizeof *found.items);
    free(found.items);
    refutations_free(&refutations);
}

struct faults faults_of(struct arena *arena, const struct run *run, const bool *stale)
{
    size_t count = 0;
    for (size_t i = 0; i < run->trials.count; i++)
        count += outcome_is_fault(&run->trials.items[i].outcome);
    struct faults faults = {.run = run,
                            .trials = arena_new(arena, count, sizeof(struct trial_row *))};
    if (count)
        find_overruled(arena, &faults);
    const bool *ruled_out = count ? revision_ruled_out(arena, run) : NULL;
    for (size_t i = 0; ruled_out && i < run->trials.count; i++) {
        const struct trial_row *trial = &run->trials.items[i];
        if (outcome_is_fault(&trial->outcome) && !stale[trial->study] && !ruled_out[i] &&
            trial->phase != PHASE_PROFILE &&
            run->studies.items[trial->study].origin == ORIGIN_MEASURED)
            faults.trials[faults.count++] = trial;
    }
    return faults;
}

static const struct trial_row *find_overruling(const struct faults *faults,
                                               const struct trial_row *trial)
{
    for (size_t i = 0; i < faults->overruled_count; i++)
        if (faults->overruled[i].pass->id == trial->id)
            return faults->overruled[i].fault;
    return NULL;
}

/* Finds a fault of the same code at another size on the same device, or else on another device. */
static const struct trial_row *find_fault(const struct faults *faults,
                                          const struct trial_row *trial, bool on_same_device)
{
    const struct run *run = faults->run;
    const struct study_row *own = &run->studies.items[trial->study];
    for (size_t i = 0; i < faults->count; i++) {
        const struct study_row *other = &run->studies.items[faults->trials[i]->study];
        if (other != own && config_equal(faults->trials[i]->config, trial->config) &&
            strcmp(other->variant, own->variant) == 0 &&
            strcmp(run->problems.items[other->problem].name,
                   run->problems.items[own->problem].name) == 0 &&
            (strcmp(other->device, own->device) == 0) == on_same_device &&
            !(on_same_device && config_equal(other->size, own->size)))
            return faults->trials[i];
    }
    return NULL;
}

/* Returns why the trial itself is not verified, or NULL. Sets the trust that it has earned. */
static const char *judge_trial(struct arena *arena, const struct study_row *study,
                               const struct trial_row *trial, struct verdict *verdict)
{
    const struct outcome *outcome = &trial->outcome;
    bool of_repository = study->objective == OBJECTIVE_METRIC;
    if (browser_source(study))
        return "only a browser's quick check has seen its output";
    if (study->origin != ORIGIN_MEASURED)
        return "a recorded result has no output to check";
    if (outcome->status != STATUS_OK)
        return arena_printf(arena, "it failed with %s (trial %s)", status_names[outcome->status],
                            trial_id_format(trial->id).text);
    verdict->stops_export = !trial->round;
    if (outcome->evidence == EVIDENCE_NONE)
        return of_repository ? "the problem has no \"test\""
                             : "its output was compared with nothing";
    if (!trial->round)
        return outcome->evidence == EVIDENCE_BASELINE
                   ? "it agrees with the baseline, but there is no reference, and it has had only "
                     "the quick check"
               : of_repository ? "it has passed the test once; resuming the run confirms it"
                               : "it has had only the quick check; resuming the run confirms it";
    if (!outcome_met_battery(outcome)) {
        verdict->was_verified = outcome->evidence == EVIDENCE_BATTERY;
        return "only an earlier release's battery has checked it; resuming the run confirms it "
               "anew";
    }
    if (*outcome->coverage.doubts) {
        verdict->trust =
            doubts_allow_shipping(outcome->coverage.doubts) ? TRUST_PASSED : TRUST_NONE;
        return outcome->coverage.doubts;
    }
    verdict->trust = outcome->evidence == EVIDENCE_BATTERY ? TRUST_VERIFIED : TRUST_PASSED;
    return outcome->evidence == EVIDENCE_BATTERY ? NULL
           : of_repository ? "its result agrees with the baseline's, but there is no \"test\""
                           : "it agrees with the baseline, but there is no reference";
}

/* Adds a limit for each line. `lines` may be NULL. */
static void add_limits(struct arena *arena, struct verdict *verdict, const char *lines)
{
    for (; lines && *lines && verdict->limit_count < MOST_LIMITS; lines = line_after(lines))
        verdict->limits[verdict->limit_count++] =
            arena_substring(arena, lines, strcspn(lines, "\n"));
}

static const char *describe_fault(struct arena *arena, const struct run *run,
                                  const struct trial_row *fault)
{
    const struct study_row *study = &run->studies.items[fault->study];
    /* The battery's message begins with its own case, whose size is seldom the tuned one. */
    const char *message = fault->outcome.message, *place = config_string(arena, study->size);
    if (fault->round && string_starts_with(message, "with "))
        place = arena_printf(arena, " %.*s,", (int)strcspn(message, ":"), message);
    else if (*place)
        place = arena_printf(arena, " at %s", place);
    return arena_printf(arena, "the same code gave %s%s on %s (trial %s)",
                        status_names[fault->outcome.status], place, study->device,
                        trial_id_format(fault->id).text);
}

static const char *describe_fixed_sizes(struct arena *arena, struct config size,
                                        const struct outcome *outcome)
{
    struct config fixed = {0, arena_new(arena, size.count, sizeof *fixed.settings)};
    for (size_t i = 0; i < size.count; i++)
        if (!coverage_varies(&outcome->coverage, size.settings[i].name))
            fixed.settings[fixed.count++] = size.settings[i];
    return fixed.count
               ? arena_printf(arena, "it was checked only at %s", config_string(arena, fixed))
               : NULL;
}

struct verdict verdict_of(struct arena *arena, const struct faults *faults,
                          const struct trial_row *trial)
{
    const struct study_row *study = &faults->run->studies.items[trial->study];
    struct verdict verdict = {0};
    add_limits(arena, &verdict, judge_trial(arena, study, trial, &verdict));
    if (study->origin != ORIGIN_MEASURED)
        return verdict;
    const struct trial_row *fault = find_overruling(faults, trial);
    fault = fault ? fault : find_fault(faults, trial, true);
    if (fault) {
        verdict.trust = TRUST_NONE;
        verdict.was_verified = false;
        verdict.stops_export = true;
    }
    if (fault || (fault = find_fault(faults, trial, false)))
        add_limits(arena, &verdict, describe_fault(arena, faults->run, fault));
    if (!outcome_met_battery(&trial->outcome))
        return verdict;
    const struct coverage *coverage = &trial->outcome.coverage;
    add_limits(arena, &verdict, describe_fixed_sizes(arena, study->size, &trial->outcome));
    if (*coverage->domain)
        add_limits(arena, &verdict,
                   arena_printf(arena, "it was checked only where %s", coverage->domain));
    add_limits(arena, &verdict, coverage->limits);
    return verdict;
}

const char *verdict_limits(struct arena *arena, const struct verdict *verdict)
{
    const char *words = "";
    for (size_t i = 0; i < verdict->limit_count; i++)
        words = arena_printf(arena, "%s%s%s", words, i ? "; " : "", verdict->limits[i]);
    return words;
}

const char *verdict_words(struct arena *arena, const struct verdict *verdict)
{
    bool is_verified = verdict->trust == TRUST_VERIFIED;
    const char *joint = is_verified ? ", but " : ": ";
    return arena_printf(arena, "%s%s%s", is_verified ? "verified" : "NOT VERIFIED",
                        verdict->limit_count ? joint : "", verdict_limits(arena, verdict));
}

void json_put_verdict(struct json_writer *json, const struct verdict *verdict)
{
    json_put_boolean(json, "verified", verdict->trust == TRUST_VERIFIED || verdict->was_verified);
    json_put_boolean(json, "shippable", verdict->trust != TRUST_NONE);
    json_begin_array(json, "limits");
    for (size_t i = 0; i < verdict->limit_count; i++)
        json_put_string(json, NULL, verdict->limits[i]);
    json_end_array(json);
}
