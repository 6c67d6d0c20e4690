/* A tuning case's winner comes from its latest confirmation round. If the search has gone on since
 * that round, the winner is the search's best trial instead. */
#include "analysis/best/best.h"

#include <math.h>
#include <string.h>

#include "analysis/best/merged.h"
#include "analysis/best/ratios.h"
#include "analysis/best/revision.h"
#include "analysis/best/tuning_case.h"
#include "base/map.h"
#include "core/results/paired.h"
#include "store/import/learnt.h"
#include "store/merge.h"
#include "store/refuted.h"

static const double reported_confidence = 0.95;
/* Calling a finalist slower takes more evidence than reporting a time, since several are tested. */
static const double tie_confidence = 0.99;
static const double tie_margin = 0.01;

/* Trials in order of completion, which is also the order of their addresses. */
struct trial_list {
    ARRAY(const struct trial_row *) trials;
};

struct entries {
    struct trial_list search, confirm; /* crossing trials count as search */
    const struct opening_row *opening; /* the latest that names a baseline */
    const struct refutations *refutations;
    const struct faults *faults;
    uint32_t merge_job; /* the latest to bring another run's results; else 0 */
};

static bool is_timed(const struct trial_row *trial)
{
    return trial->outcome.status == STATUS_OK && isfinite(outcome_cost(&trial->outcome));
}

static void note_rejections(const struct entries *entries, struct best *best)
{
    for (size_t i = 0; i < entries->confirm.trials.count; i++) {
        const struct trial_row *trial = entries->confirm.trials.items[i];
        if (refutation_find(entries->refutations, trial) == trial && best->rejected_count++ == 0)
            best->rejection = trial;
    }
}

/* Returns a fault of the trial's code, or a later confirmation in which it failed, or NULL. */
static const struct trial_row *find_disproof(const struct entries *entries,
                                             const struct trial_row *trial)
{
    const struct trial_row *failure = refutation_find(entries->refutations, trial);
    return failure && (outcome_is_fault(&failure->outcome) || failure > trial ||
                       failure->finished > trial->finished)
               ? failure
               : NULL;
}

static const struct trial_row *find_best(const struct entries *entries, struct trial_list list)
{
    const struct trial_row *best = NULL;
    for (size_t i = 0; i < list.trials.count; i++) {
        const struct trial_row *trial = list.trials.items[i];
        if (is_timed(trial) &&
            (!best || outcome_cost(&trial->outcome) < outcome_cost(&best->outcome)) &&
            !find_disproof(entries, trial))
            best = trial;
    }
    return best;
}

/* Returns the last trial in the list that measured the baseline's configuration. */
static const struct trial_row *find_baseline(const struct entries *entries, struct trial_list list)
{
    for (size_t i = entries->opening ? list.trials.count : 0; i-- > 0;) {
        const struct trial_row *trial = list.trials.items[i];
        if (trial->study == entries->opening->study &&
            trial->outcome.status != STATUS_INFRASTRUCTURE &&
            config_equal(trial->config, entries->opening->baseline))
            return trial;
    }
    return NULL;
}

/* The rounds choose the winner, since a ratio within a round cancels what medians do not. */
static const struct trial_row *find_winner(struct arena *arena, const struct entries *entries,
                                           struct trial_list round)
{
    const struct trial_row **trials =
        arena_new(arena, round.trials.count, sizeof(const struct trial_row *));
    const struct outcome **outcomes =
        arena_new(arena, round.trials.count, sizeof(const struct outcome *));
    const struct trial_row *baseline = find_baseline(entries, round);
    size_t count = 0;
    for (size_t i = 0; i < round.trials.count; i++) {
        if (is_timed(round.trials.items[i]) && !find_disproof(entries, round.trials.items[i])) {
            trials[count] = round.trials.items[i];
            outcomes[count++] = &round.trials.items[i]->outcome;
        }
    }
    return count ? trials[paired_winner(outcomes, count,
                                        baseline && is_timed(baseline) ? &baseline->outcome : NULL)]
                 : NULL;
}

/* Returns the latest round, or nothing if a stale study took part or the search has gone on. */
static struct trial_list standing_round(const struct run *run, const struct entries *entries,
                                        const struct map *stale_rounds)
{
    struct trial_list round = {0};
    size_t count = entries->confirm.trials.count;
    if (count == 0)
        return round;
    const struct trial_row *last = entries->confirm.trials.items[count - 1];
    bool is_merged = run->devices.items[last->device].job < entries->merge_job;
    if (is_merged)
        last = merged_standing_trial(entries->confirm.trials.items, count, stale_rounds);
    if (!last || map_find(stale_rounds, &last->round, sizeof last->round))
        return round;
    for (size_t i = is_merged ? 0 : entries->search.trials.count;
         i-- > 0 && entries->search.trials.items[i] > last;)
        if (entries->search.trials.items[i]->outcome.status == STATUS_OK)
            return round;
    for (size_t i = 0; i < count; i++)
        if (entries->confirm.trials.items[i]->round == last->round)
            ARRAY_PUSH(round.trials, entries->confirm.trials.items[i]);
    return round;
}

static bool took_part(struct trial_list round, const struct trial_row *trial)
{
    for (size_t i = 0; i < round.trials.count; i++)
        if (round.trials.items[i]->study == trial->study &&
            config_equal(round.trials.items[i]->config, trial->config))
            return true;
    return false;
}

/* A round from before a merge knew only its own run. It falls if the other run has since found a
 * quicker configuration that no round has judged. */
static bool is_overtaken(const struct run *run, const struct entries *entries,
                         struct trial_list round)
{
    if (round.trials.count == 0 ||
        run->devices.items[round.trials.items[0]->device].job >= entries->merge_job)
        return false;
    const struct trial_row *leader = find_best(entries, entries->search);
    return leader && leader->finished > round.trials.items[0]->finished &&
           !took_part(entries->confirm, leader);
}

static void find_ties(struct arena *arena, struct trial_list round, struct best *best)
{
    best->ties = arena_new(arena, round.trials.count, sizeof(const struct trial_row *));
    for (size_t i = 0; i < round.trials.count; i++) {
        const struct trial_row *trial = round.trials.items[i];
        if (trial == best->winner || !is_timed(trial))
            continue;
        struct interval ratio =
            paired_cost_ratio(&trial->outcome, &best->winner->outcome, tie_confidence);
        if ((ratio.low <= 1 && ratio.high >= 1) || fabs(ratio.estimate - 1) <= tie_margin)
            best->ties[best->tie_count++] = trial;
    }
}

static void compare_with_baseline(const struct entries *entries, struct trial_list round,
                                  struct best *best)
{
    const struct trial_row *baseline = best->confirmed ? find_baseline(entries, round) : NULL;
    bool paired = baseline != NULL;
    if (!baseline)
        baseline = find_baseline(entries, entries->search);
    if (!baseline)
        return;
    best->failed_baseline = is_timed(baseline) ? find_disproof(entries, baseline) : baseline;
    if (best->failed_baseline)
        return;
    best->baseline = baseline;
    best->is_baseline_arbitrary = entries->opening->is_baseline_arbitrary;
    const struct trial_row *winner = best->winner;
    if (winner && paired) {
        best->speedup =
            paired_time_ratio(&baseline->outcome, &winner->outcome, reported_confidence);
        best->gain = paired_cost_ratio(&baseline->outcome, &winner->outcome, reported_confidence);
    } else if (winner) {
        best->speedup = series_ratio(series_of_times(baseline), series_of_times(winner));
        best->gain = series_ratio(series_of_costs(baseline), series_of_costs(winner));
    }
}

/* A finalist is placed on the front by its confirmed figures. */
static void find_trade_off(struct arena *arena, const struct entries *entries,
                           struct trial_list round, struct best *best)
{
    struct trial_list all = {0};
    for (size_t i = 0; i < round.trials.count; i++)
        if (is_timed(round.trials.items[i]))
            ARRAY_PUSH(all.trials, round.trials.items[i]);
    for (size_t i = 0; i < entries->search.trials.count; i++) {
        const struct trial_row *trial = entries->search.trials.items[i];
        if (is_timed(trial) && !took_part(round, trial) && !find_disproof(entries, trial))
            ARRAY_PUSH(all.trials, trial);
    }
    best_find_front(arena, all.trials.items, all.trials.count, best);
    free(all.trials.items);
}

/* The commonest message of the commonest status, since messages often differ in details. */
static const struct trial_row *commonest_failure(struct trial_list list)
{
    size_t counts[STATUS_COUNT] = {0};
    enum status status = STATUS_OK;
    for (size_t i = 0; i < list.trials.count; i++) {
        enum status seen = list.trials.items[i]->outcome.status;
        if (seen != STATUS_OK && ++counts[seen] > counts[status])
            status = seen;
    }
    const struct trial_row *commonest = NULL;
    struct map messages = {0};
    for (size_t i = 0, most = 0; status != STATUS_OK && i < list.trials.count; i++) {
        const struct outcome *outcome = &list.trials.items[i]->outcome;
        if (outcome->status == status &&
            ++map_entry(&messages, outcome->message, strlen(outcome->message), NULL)->value >
                most) {
            most++;
            commonest = list.trials.items[i];
        }
    }
    map_free(&messages);
    return commonest;
}

static void add_known(double *total, double seconds)
{
    if (isfinite(seconds))
        *total = isnan(*total) ? seconds : *total + seconds;
}

static void add_up_search(struct trial_list search, struct best *best)
{
    best->compile_s = best->run_s = NAN;
    for (size_t i = 0; i < search.trials.count; i++) {
        const struct outcome *outcome = &search.trials.items[i]->outcome;
        if (search.trials.items[i]->phase != PHASE_SEARCH && !learnt_source(best->study))
            continue;
        best->trial_counts[outcome->status]++;
        add_known(&best->compile_s, outcome->compile_s);
        add_known(&best->run_s, outcome->run_s);
    }
}

static void note_endings(const struct run *run, struct tuning_cases cases,
                         struct best_list best_list)
{
    for (size_t i = 0; i < run->endings.count; i++) {
        const struct ending_row *ending = &run->endings.items[i];
        size_t tuning_case = cases.of_study[ending->study];
        if (tuning_case != CASE_NONE &&
            best_list.items[tuning_case].study == &run->studies.items[ending->study])
            best_list.items[tuning_case].convergence = ending->converged ? ending->reason : NULL;
    }
}

static void note_slow_devices(struct arena *arena, const struct run *run,
                              struct best_list best_list)
{
    ARRAY(const struct check_row *) slow = {0};
    for (size_t i = 0; i < run->checks.count; i++)
        if (run->checks.items[i].slow)
            ARRAY_PUSH(slow, &run->checks.items[i]);
    for (size_t i = 0; i < best_list.count && slow.count; i++) {
        struct best *best = &best_list.items[i];
        best->slow = arena_new(arena, slow.count, sizeof(struct check_row *));
        for (size_t j = 0; j < slow.count; j++)
            if (digest_equal(run->studies.items[slow.items[j]->study].device_class,
                             best->study->device_class))
                best->slow[best->slow_count++] = slow.items[j];
    }
    free(slow.items);
}

static void judge(struct arena *arena, const struct run *run, struct entries *entries,
                  const struct map *stale_rounds, struct best *best)
{
    best->time_ms = best->speedup = best->cost = best->gain = (struct interval){NAN, NAN, NAN};
    add_up_search(entries->search, best);
    note_rejections(entries, best);
    bool measured = best->study->origin == ORIGIN_MEASURED;
    struct trial_list round =
        measured ? standing_round(run, entries, stale_rounds) : (struct trial_list){0};
    if (is_overtaken(run, entries, round))
        round.trials.count = 0;
    best->winner = find_winner(arena, entries, round);
    best->confirmed = best->winner != NULL;
    if (best->confirmed) {
        find_ties(arena, round, best);
        best->noise = outcome_noise(arena, &best->winner->outcome);
    } else {
        best->winner = find_best(entries, entries->search);
    }
    compare_with_baseline(entries, round, best);
    if (best->study->objective == OBJECTIVE_METRIC)
        best->speedup = best->gain;
    if (best->winner && best->study->objective == OBJECTIVE_ENERGY)
        find_trade_off(arena, entries, round, best);
    free(round.trials.items);

    if (!best->winner) {
        best->failure = commonest_failure(entries->search);
        if (!best->failure)
            best->failure = commonest_failure(entries->confirm);
        if (!best->failure && entries->search.trials.count)
            best->failure = find_disproof(entries, entries->search.trials.items[0]);
        return;
    }
    best->study = &run->studies.items[best->winner->study];
    best->vendor = vendor_compare(run, best->winner, entries->confirm.trials.items,
                                  entries->confirm.trials.count);
    best->verdict = verdict_of(arena, entries->faults, best->winner);
    best->verified = best->verdict.trust == TRUST_VERIFIED;
    best->time_ms = series_estimate(series_of_times(best->winner), measured, reported_confidence);
    best->cost = series_estimate(series_of_costs(best->winner), measured, reported_confidence);
    best->time_ms = interval_across_jobs(best->time_ms, best->winner, false);
    best->cost = interval_across_jobs(best->cost, best->winner, false);
    best->speedup = interval_across_jobs(best->speedup, best->winner, true);
    best->gain = interval_across_jobs(best->gain, best->winner, true);
}

static void sort_trials(const struct run *run, struct tuning_cases cases, struct entries *entries,
                        const struct map *failures, const struct refutations *refutations,
                        struct map *stale_rounds)
{
    struct arena arena = {0};
    const bool *ruled_out = revision_ruled_out(&arena, run);
    for (size_t i = 0; i < run->trials.count; i++) {
        const struct trial_row *trial = &run->trials.items[i];
        size_t tuning_case = ruled_out[i] ? CASE_NONE : cases.of_study[trial->study];
        if (failures->count && is_timed(trial) &&
            learnt_source(&run->studies.items[trial->study]) &&
            learnt_has_failed(failures, run, trial))
            continue;
        if (tuning_case != CASE_NONE && trial->round && is_timed(trial) &&
            refutation_find_fault(refutations, trial))
            continue;
        if (tuning_case != CASE_NONE && trial_is_single(trial))
            ARRAY_PUSH(entries[tuning_case].search.trials, trial);
        else if (tuning_case != CASE_NONE && trial->phase == PHASE_CONFIRM)
            ARRAY_PUSH(entries[tuning_case].confirm.trials, trial);
        else if (trial->round)
            map_entry(stale_rounds, &trial->round, sizeof trial->round, NULL);
    }
    arena_free(&arena);
}

static bool share_place(const struct run *run, const struct study_row *a, const struct study_row *b)
{
    return strcmp(a->device, b->device) == 0 && config_equal(a->size, b->size) &&
           strcmp(run->problems.items[a->problem].name, run->problems.items[b->problem].name) == 0;
}

static bool has_lost_place(const struct run *run, struct tuning_cases cases,
                           struct best_list best_list)
{
    for (size_t i = 0; i < run->studies.count; i++) {
        bool lost =
            cases.of_study[i] == CASE_NONE && run->studies.items[i].origin == ORIGIN_MEASURED;
        for (size_t j = 0; j < best_list.count && lost; j++)
            lost = !share_place(run, &run->studies.items[i], best_list.items[j].study);
        if (lost)
            return true;
    }
    return false;
}

struct best_list best_list_of(struct arena *arena, const struct run *run)
{
    struct tuning_cases cases = cases_of(arena, run);
    struct best_list best_list = {.count = cases.count,
                                  .items = arena_new(arena, cases.count, sizeof *best_list.items)};
    struct entries *entries = memory_new(cases.count, sizeof *entries);
    for (size_t i = 0; i < run->studies.count; i++)
        if (cases.of_study[i] != CASE_NONE)
            best_list.items[cases.of_study[i]].study = &run->studies.items[i];
    for (size_t i = 0; i < run->openings.count; i++) {
        const struct opening_row *opening = &run->openings.items[i];
        size_t tuning_case = cases.of_study[opening->study];
        const struct opening_row *held =
            tuning_case != CASE_NONE ? entries[tuning_case].opening : NULL;
        if (tuning_case != CASE_NONE && opening->has_baseline &&
            (!held || opening_is_later(run, i, (size_t)(held - run->openings.items))))
            entries[tuning_case].opening = opening;
        if (tuning_case != CASE_NONE && strcmp(opening->strategy, MERGE_STRATEGY) == 0)
            entries[tuning_case].merge_job = opening->job;
    }
    struct map stale_rounds = {0};
    const bool *stale = cases_stale(arena, run, cases);
    struct map failures = learnt_failures(run, stale);
    struct faults faults = faults_of(arena, run, stale);
    struct refutations refutations = refutations_of(run);
    sort_trials(run, cases, entries, &failures, &refutations, &stale_rounds);
    const struct ceilings *ceilings = roofline_ceilings(arena, run);
    for (size_t i = 0; i < cases.count; i++) {
        entries[i].refutations = &refutations;
        entries[i].faults = &faults;
        judge(arena, run, &entries[i], &stale_rounds, &best_list.items[i]);
        const struct trial_row *winner = best_list.items[i].winner;
        best_list.items[i].failed_in_use = winner && learnt_has_failed(&failures, run, winner);
        best_list.items[i].ceilings = ceilings[best_list.items[i].study - run->studies.items];
        free(entries[i].search.trials.items);
        free(entries[i].confirm.trials.items);
    }
    refutations_free(&refutations);
    note_endings(run, cases, best_list);
    note_slow_devices(arena, run, best_list);
    best_list.has_lost_place = has_lost_place(run, cases, best_list);
    map_free(&stale_rounds);
    map_free(&failures);
    free(entries);
    return best_list;
}
