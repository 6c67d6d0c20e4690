#include <math.h>
#include <string.h>

#include "coordinator/campaign/browser_picks.h"
#include "coordinator/campaign/crossing.h"
#include "coordinator/campaign/faults.h"
#include "coordinator/campaign/guidance.h"
#include "coordinator/campaign/limit_verdict.h"
#include "coordinator/campaign/limits.h"
#include "coordinator/campaign/profile_index.h"
#include "coordinator/campaign/slow_builds.h"
#include "store/slowness.h"

enum { LEAST_STRETCHED = 64, MOST_STRETCHED = 256 };

/* A later search may repeat a crossing trial, which must not then become a finalist twice. */
static void forget_crossed(const struct run *run, struct study *study, struct config config)
{
    for (size_t i = 0; i < study->crossing.rows.count; i++) {
        uint32_t row = study->crossing.rows.items[i];
        if (!config_equal(run->trials.items[row].config, config))
            continue;
        for (size_t j = study->measured.count; j-- > 0;)
            if (study->measured.items[j] == row)
                ARRAY_REMOVE(study->measured, j);
    }
}

/* A strategy hears of a slow device's trial as a healthy one would have timed it. */
static void tell(const struct campaign *campaign, struct study *study, const uint32_t *point,
                 const struct trial_row *trial)
{
    struct outcome fair = trial->outcome;
    double factor = trial_slowdown(campaign->slowness, trial);
    fair.time_ms /= factor;
    fair.value *= fair.maximised ? factor : 1 / factor;
    strategy_tell(study->strategy, point, &fair);
}

/* Learns from a search trial or a crossing trial. */
static void learn_from_search(const struct campaign *campaign, struct study *study, uint32_t row)
{
    const struct run *run = campaign->run;
    const struct trial_row *trial = &run->trials.items[row];
    struct tuning_case *tuning_case = study->tuning_case;
    bool searched = trial->phase == PHASE_SEARCH;
    forget_crossed(run, study, trial->config);
    if (searched) {
        study->done++;
        study->crossing.last_searched = row;
    } else {
        ARRAY_PUSH(study->crossing.rows, row);
    }
    uint32_t *point = memory_new(space_dimensions(study->space), sizeof *point);
    /* A trial from before the space was narrowed counts against the budget, but cannot win. */
    bool in_space = space_locate(study->space, trial->config, point);
    if (in_space && searched) {
        tell(campaign, study, point, trial);
        ARRAY_PUSH(study->told, row);
    }
    if (in_space && searched && study->defaults &&
        memcmp(point, study->defaults, space_dimensions(study->space) * sizeof *point) == 0) {
        free(study->defaults);
        study->defaults = NULL;
    }
    if (in_space && trial->outcome.status == STATUS_OK)
        slow_builds_learn(run, study, row, point);
    free(point);
    slow_builds_recall(study);
    if (trial->outcome.status != STATUS_OK) {
        ARRAY_PUSH(study->failures, row);
        return;
    }
    if (tuning_case->needs_fallback_reference && !tuning_case->has_fallback_reference) {
        tuning_case->fallback_reference =
            (struct candidate){study->problem, study->variant, trial->config};
        tuning_case->has_fallback_reference = true;
    }
    tuning_case->searched_since_confirmed = true;
    if (in_space && !tuning_case->has_health_trial) {
        tuning_case->has_health_trial = true;
        tuning_case->health_trial = row;
    }
    if (in_space) {
        ARRAY_PUSH(study->measured, row);
        tuning_case->best_ms = fmin(tuning_case->best_ms, outcome_cost(&trial->outcome));
        tuning_case->quickest_ms = fmin(tuning_case->quickest_ms, trial->outcome.time_ms);
    }
}

static void learn(struct campaign *campaign, uint32_t row, bool is_forgotten)
{
    const struct trial_row *trial = &campaign->run->trials.items[row];
    struct study *study = campaign->study_of_row[trial->study];
    campaign->last_round =
        trial->round > campaign->last_round ? trial->round : campaign->last_round;
    refutations_add(&campaign->refutations, row);
    if (is_forgotten)
        return;
    guidance_note(campaign->guidance, row);
    if (!study || trial->outcome.status == STATUS_INFRASTRUCTURE)
        return;
    faults_learn(campaign, study, trial);
    if (trial_is_single(trial)) {
        learn_from_search(campaign, study, row);
    } else if (trial->phase == PHASE_CONFIRM) {
        ARRAY_PUSH(study->tuning_case->confirmations, row);
        study->tuning_case->searched_since_confirmed = false;
    } else {
        profiles_learn(campaign, study->tuning_case, row);
    }
}

void campaign_record(struct campaign *campaign, struct study *study, struct trial_row trial)
{
    bool incidental = trial.outcome.status == STATUS_INFRASTRUCTURE;
    trial.study = study->row;
    if (trial.phase == PHASE_SEARCH && study->crossing.has_begun) {
        trial.phase = PHASE_CROSS;
        campaign->crossed += !incidental;
    }
    campaign_limit_verdict(campaign, study, &trial);
    trial.id = trial_identity(campaign->run, &trial);
    limits_distinguish(campaign, &trial);
    learn(campaign, run_add_trial(campaign->run, &trial), false);
    if (trial.phase == PHASE_SEARCH && !incidental) {
        campaign->finished++;
        campaign->failed += trial.outcome.status != STATUS_OK;
    }
}

static uint32_t problem_row(struct run *run, const struct problem *problem)
{
    return run_keep_problem(run, &(struct problem_row){problem->name, problem->snapshot});
}

static void find_study_rows(struct campaign *campaign)
{
    struct run *run = campaign->run;
    struct map rows = {0};
    for (size_t row = 0; row < run->studies.count; row++)
        map_entry(&rows, &run->studies.items[row].identity, sizeof(struct digest), NULL)->value =
            row;
    campaign->study_of_row = arena_new(
        &campaign->arena, run->studies.count + campaign->studies.count, sizeof(struct study *));
    for (size_t i = 0; i < campaign->studies.count; i++) {
        struct study *study = campaign->studies.items[i];
        const struct map_entry *known =
            map_find(&rows, &study->description.identity, sizeof(struct digest));
        study->description.problem = problem_row(run, campaign->problems[study->problem]);
        study->row = known ? (uint32_t)known->value : run_add_study(run, &study->description);
        run_renew_study(run, study->row, &study->description);
        campaign->study_of_row[study->row] = study;
    }
    map_free(&rows);
}

/* A baseline is arbitrary if a parameter has its value only because that was listed early. */
static bool is_arbitrary(const struct variant *variant, struct config baseline)
{
    for (size_t i = 0; i < variant->parameter_count; i++) {
        const char *name = variant->parameters[i].name;
        const struct value *named = config_find(variant->defaults, name),
                           *used = config_find(baseline, name);
        if (variant->parameters[i].count > 1 && !(named && used && value_identical(*named, *used)))
            return true;
    }
    return false;
}

/* Studies of one variant share a seed, so that those of other sizes reuse its binaries. */
static struct strategy_setup setup_of(const struct campaign *campaign, const struct study *study)
{
    return (struct strategy_setup){.space = study->space,
                                   .seed = campaign->options.seed,
                                   .budget =
                                       study->budget.full == UINT64_MAX ? 0 : study->budget.full};
}

/* A strategy cannot unlearn, so a new one is told all that the old one knew. */
static void correct_search(struct campaign *campaign, struct study *study)
{
    const struct trial_row *trials = campaign->run->trials.items;
    bool is_misled = false;
    for (size_t i = 0; i < study->told.count; i++)
        is_misled |= !trial_is_pooled(campaign->slowness, &trials[study->told.items[i]]);
    if (!is_misled || !study_adapts(study))
        return;
    struct strategy_setup setup = setup_of(campaign, study);
    struct strategy *misled = study->strategy;
    study->strategy = strategy_create(strategy_name(misled), &setup);
    strategy_free(misled);
    size_t dimensions = space_dimensions(study->space);
    uint32_t *point = memory_new(dimensions, sizeof *point);
    for (size_t i = 0; i < study->told.count; i++)
        if (space_locate(study->space, trials[study->told.items[i]].config, point))
            tell(campaign, study, point, &trials[study->told.items[i]]);
    free(point);
    for (size_t i = 0; i < study->issued.count; i += dimensions)
        strategy_claim(study->strategy, &study->issued.items[i]);
    guidance_forget(campaign->guidance, study);
}

void campaign_correct_searches(struct campaign *campaign)
{
    campaign->slowness = run_slowness(&campaign->arena, campaign->run);
    for (size_t i = 0; i < campaign->studies.count; i++)
        if (campaign->studies.items[i]->tuning_case->state == CASE_SEARCHING)
            correct_search(campaign, campaign->studies.items[i]);
}

static void open_study(struct campaign *campaign, struct study *study)
{
    const struct campaign_options *options = &campaign->options;
    struct strategy_setup setup = setup_of(campaign, study);
    study->tuning_case->refutations = &campaign->refutations;
    study->strategy = strategy_create(options->strategy, &setup);
    study->most_in_flight =
        options->in_flight ? options->in_flight : strategy_most_in_flight(study->strategy);
    /* More in flight makes each trial worth less, but an idle allocation is worth nothing. */
    uint64_t stretched = setup.budget / 4;
    stretched = stretched < MOST_STRETCHED ? stretched : MOST_STRETCHED;
    stretched = stretched > LEAST_STRETCHED ? stretched : LEAST_STRETCHED;
    study->most_if_idle =
        options->in_flight || stretched < study->most_in_flight ? study->most_in_flight : stretched;
    if (setup.budget == 0 && strategy_uses_history(study->strategy))
        study->budget.planned = 0; /* it decides when to stop */
    /* A table's first row means nothing, so a gain over it would mislead. */
    bool has_baseline = study == study->tuning_case->studies.items[0] &&
                        (!study->replay.run || space_variant(study->space)->defaults.count);
    struct opening_row opening = {.job = campaign->job,
                                  .study = study->row,
                                  .strategy = strategy_name(study->strategy),
                                  .seed = setup.seed,
                                  .budget = setup.budget,
                                  .has_baseline = has_baseline};
    if (has_baseline) {
        opening.baseline = study->tuning_case->baseline;
        opening.is_baseline_arbitrary = is_arbitrary(space_variant(study->space), opening.baseline);
    }
    run_add_opening(campaign->run, &opening);
}

static void add_devices(struct campaign *campaign)
{
    for (size_t rank = 0; rank < campaign->worker_count; rank++) {
        struct worker_plan *worker_plan = &campaign->worker_plans[rank];
        for (size_t i = 0; i < worker_plan->slots.count; i++) {
            struct device_row row = {.job = campaign->job,
                                     .rank = (int32_t)rank,
                                     .host = worker_plan->placement->host,
                                     .cores = CPU_COUNT(&worker_plan->placement->cores),
                                     .info = worker_plan->slots.items[i].device};
            if (!worker_plan->slots.items[i].only_builds)
                worker_plan->slots.items[i].row = run_add_device(campaign->run, &row);
        }
    }
}

static double space_size(const struct study *study)
{
    uint64_t valid;
    return space_count(study->space, &valid) ? (double)valid : space_total(study->space);
}

/* The same command again must not reopen a search that has ended; a wider space does. */
static void recall_endings(struct campaign *campaign)
{
    for (size_t i = 0; i < campaign->run->endings.count; i++) {
        const struct ending_row *ending = &campaign->run->endings.items[i];
        struct study *study = campaign->study_of_row[ending->study];
        if (study && strategy_uses_history(study->strategy))
            study->converged = ending->converged && ending->space_size == space_size(study)
                                   ? ending->reason
                                   : NULL;
    }
}

void campaign_record_endings(struct campaign *campaign, const struct tuning_case *tuning_case)
{
    for (size_t i = 0; i < tuning_case->studies.count; i++) {
        struct study *study = tuning_case->studies.items[i];
        if (study->ended)
            continue;
        study->ended = true;
        bool exhausted = study->closed || (double)study->measured.count >= space_size(study);
        const char *convergence = exhausted ? NULL : study_convergence(study);
        struct ending_row ending = {.job = campaign->job,
                                    .study = study->row,
                                    .reason = "the time ran out",
                                    .converged = convergence != NULL,
                                    .space_size = space_size(study)};
        if (convergence || exhausted)
            ending.reason = convergence ? convergence : "every configuration was tried";
        else if (study->done >= study->budget.limit)
            ending.reason = "the budget was spent";
        run_add_ending(campaign->run, &ending);
    }
}

void campaign_attach(struct campaign *campaign, struct run *run, const struct job_row *job)
{
    campaign->run = run;
    campaign->refutations.run = run;
    campaign->job = run_add_job(run, job);
    add_devices(campaign);
    campaign->slowness = run_slowness(&campaign->arena, run);
    find_study_rows(campaign);
    for (size_t i = 0; i < campaign->studies.count; i++)
        open_study(campaign, campaign->studies.items[i]);
    campaign->guidance = guidance_create(campaign);
    crossings_form(campaign);
    recall_endings(campaign);
    bool *forgotten = limits_reopen(campaign);
    for (uint32_t row = 0; row < run->trials.count; row++)
        learn(campaign, row, forgotten[row]);
    free(forgotten);
    for (size_t i = 0; i < campaign->studies.count; i++) {
        campaign->recovered += campaign->studies.items[i]->done;
        browser_picks_queue(run, campaign->studies.items[i]);
    }
}

void campaign_attach_study(struct campaign *campaign, struct study *study)
{
    struct run *run = campaign->run;
    size_t known = run->studies.count;
    for (study->row = 0;
         study->row < known &&
         !digest_equal(run->studies.items[study->row].identity, study->description.identity);)
        study->row++;
    study->description.problem = problem_row(run, campaign->problems[study->problem]);
    if (study->row == known) {
        run_add_study(run, &study->description);
        struct study **studies = arena_new(&campaign->arena, known + 1, sizeof *studies);
        memcpy(studies, campaign->study_of_row, known * sizeof *studies);
        campaign->study_of_row = studies;
        guidance_add_study(campaign->guidance);
    }
    run_renew_study(run, study->row, &study->description);
    campaign->study_of_row[study->row] = study;
    open_study(campaign, study);
    for (uint32_t row = 0; study->row < known && row < run->trials.count; row++) {
        const struct trial_row *trial = &run->trials.items[row];
        if (trial->study == study->row && trial_is_single(trial) &&
            trial->outcome.status != STATUS_INFRASTRUCTURE)
            learn_from_search(campaign, study, row);
    }
}
