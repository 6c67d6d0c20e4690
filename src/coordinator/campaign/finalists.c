/* The quickest of many noisy times is a lucky one, so the leaders are timed again. */
#include <math.h>

#include "coordinator/campaign/crossing.h"
#include "coordinator/campaign/faults.h"
#include "core/problem/admission.h"
#include "core/results/paired.h"
#include "store/slowness.h"

enum { LEADERS = 5, RUNNERS_UP = 2 };

static const double within_reach = 1.2; /* of the leader's cost */
static const double variant_reach = 3;  /* a variant may have had only a few, unlucky samples */

struct selection {
    const struct run *run;
    const struct trial_row *trials;
    const struct slowness *slowness; /* may be NULL */
    const struct tuning_case *tuning_case;
    const struct campaign *faults; /* if set, what it knows to be wrong elsewhere is passed over */
    const struct config *other_size; /* if set, only what is valid there is sought */
    struct finalists chosen;
};

static bool same_candidate(const struct trial_row *a, const struct trial_row *b)
{
    return a->study == b->study && config_equal(a->config, b->config);
}

static bool has_failed(const struct selection *selection, uint32_t row)
{
    const struct trial_row *again =
        case_confirmation(selection->tuning_case, selection->run, row, 0);
    return again && again->outcome.status != STATUS_OK;
}

static bool is_wrong_elsewhere(const struct selection *selection, const struct trial_row *trial)
{
    return selection->faults && faults_rule_out(selection->faults, trial);
}

static bool is_disqualified(const struct selection *selection, uint32_t row)
{
    return has_failed(selection, row) || is_wrong_elsewhere(selection, &selection->trials[row]);
}

static bool is_chosen(const struct selection *selection, uint32_t row)
{
    for (size_t i = 0; i < selection->chosen.count; i++)
        if (selection->chosen.rows[i] == row)
            return true;
    return false;
}

static void choose(struct selection *selection, uint32_t row)
{
    if (selection->chosen.count < MOST_FINALISTS && !is_chosen(selection, row))
        selection->chosen.rows[selection->chosen.count++] = row;
}

/* A slow device's trials compete as a healthy one would have timed them, but only for a place in
 * the confirmation. */
static double fair_cost(const struct selection *selection, const struct trial_row *trial)
{
    return outcome_cost(&trial->outcome) /
           (selection->slowness ? trial_slowdown(selection->slowness, trial) : 1);
}

static bool is_valid_there(const struct selection *selection, const struct study *study,
                           const struct trial_row *trial)
{
    return !selection->other_size ||
           variant_admits(space_variant(study->space), *selection->other_size,
                          &selection->run->devices.items[trial->device].info.limits, trial->config);
}

/* Lowers *cost, and sets *row, if the study has a better trial that may still be chosen. */
static bool find_better(const struct selection *selection, const struct study *study, double *cost,
                        uint32_t *row)
{
    bool found = false;
    for (size_t i = 0; i < study->measured.count; i++) {
        uint32_t other = study->measured.items[i];
        double other_cost = fair_cost(selection, &selection->trials[other]);
        if (other_cost < *cost && !is_chosen(selection, other) &&
            !is_disqualified(selection, other) &&
            is_valid_there(selection, study, &selection->trials[other])) {
            *cost = other_cost;
            *row = other;
            found = true;
        }
    }
    return found;
}

/* Nothing is chosen yet. Gives the cost that a finalist must beat. It makes one pass, since a
 * large job waits for it. */
static double choose_leaders(struct selection *selection)
{
    double costs[LEADERS + 1];
    uint32_t rows[LEADERS + 1];
    size_t count = 0;
    for (size_t i = 0; i < selection->tuning_case->studies.count; i++) {
        const struct study *study = selection->tuning_case->studies.items[i];
        for (size_t j = 0; j < study->measured.count; j++) {
            uint32_t row = study->measured.items[j];
            double cost = fair_cost(selection, &selection->trials[row]);
            if (!(cost < (count == LEADERS ? costs[LEADERS - 1] : INFINITY)) ||
                is_disqualified(selection, row))
                continue;
            size_t place = count;
            for (; place > 0 && cost < costs[place - 1]; place--) {
                costs[place] = costs[place - 1];
                rows[place] = rows[place - 1];
            }
            costs[place] = cost;
            rows[place] = row;
            count += count < LEADERS;
        }
    }
    double limit = count ? within_reach * costs[0] : INFINITY;
    for (size_t i = 0; i < count && (i == 0 || costs[i] < limit); i++)
        choose(selection, rows[i]);
    return limit;
}

/* A device may have recovered, and its corrected trials must not then crowd out the true best. */
static void choose_uncorrected_leader(struct selection *selection)
{
    struct selection raw = *selection;
    raw.slowness = NULL;
    raw.chosen.count = 0;
    choose_leaders(&raw);
    if (raw.chosen.count)
        choose(selection, raw.chosen.rows[0]);
}

static void choose_baseline(struct selection *selection)
{
    const struct study *study = selection->tuning_case->studies.items[0];
    for (size_t i = 0; i < study->measured.count; i++) {
        uint32_t row = study->measured.items[i];
        if (config_equal(selection->trials[row].config, selection->tuning_case->baseline) &&
            !has_failed(selection, row)) {
            choose(selection, row);
            return;
        }
    }
}

struct finalists finalists_with_baseline(const struct run *run,
                                         const struct tuning_case *tuning_case,
                                         struct finalists finalists)
{
    struct selection selection = {
        .run = run, .trials = run->trials.items, .tuning_case = tuning_case, .chosen = finalists};
    choose_baseline(&selection);
    return selection.chosen;
}

/* So that one variant's near-copies cannot crowd out another variant. */
static void choose_from_each_variant(struct selection *selection, double limit)
{
    for (size_t i = 0; i < selection->tuning_case->studies.count; i++) {
        const struct study *study = selection->tuning_case->studies.items[i];
        bool present = false;
        for (size_t j = 0; j < selection->chosen.count; j++)
            present |= selection->trials[selection->chosen.rows[j]].study == study->row;
        double cost = limit;
        uint32_t row = 0;
        if (!present && find_better(selection, study, &cost, &row))
            choose(selection, row);
    }
}

/* Adds the best that is valid at `size`, if it clearly beats the finalists that are. */
static void choose_for_size(struct selection *selection, const struct campaign *campaign,
                            struct config size)
{
    double cost = INFINITY;
    selection->other_size = &size;
    for (size_t i = 0; i < selection->chosen.count; i++) {
        const struct trial_row *trial = &selection->trials[selection->chosen.rows[i]];
        if (is_valid_there(selection, campaign->study_of_row[trial->study], trial))
            cost = fmin(cost, fair_cost(selection, trial) / within_reach);
    }
    uint32_t row = 0;
    bool found = false;
    for (size_t i = 0; i < selection->tuning_case->studies.count; i++)
        found |= find_better(selection, selection->tuning_case->studies.items[i], &cost, &row);
    if (found)
        choose(selection, row);
    selection->other_size = NULL;
}

/* Only what passed the battery is shipped, so a size that the leaders' constraints rule out needs a
 * runner-up. Each failure costs another round, so the search for one gives up after a few. */
static void choose_runners_up(struct selection *selection, const struct campaign *campaign,
                              struct arena *arena)
{
    static const int64_t awkward[] = {1009, 1, 8 * 1009, 64 * 1009, 1048573};
    const struct tuning_case *tuning_case = selection->tuning_case;
    struct config tuned = tuning_case->studies.items[0]->description.size;
    size_t most = selection->chosen.count + RUNNERS_UP, failures = 0;
    for (size_t i = 0; i < tuning_case->confirmations.count; i++)
        failures +=
            selection->trials[tuning_case->confirmations.items[i]].outcome.status != STATUS_OK;
    for (size_t k = 0; k < COUNT_OF(awkward) && failures < MOST_FINALISTS; k++) {
        for (size_t changed = tuned.count + 1; changed-- > 0;) { /* all sizes, then each alone */
            struct config size = config_copy(arena, tuned);
            for (size_t i = 0; i < size.count; i++)
                if ((changed == i || changed == size.count) &&
                    size.settings[i].value.kind == VALUE_INTEGER)
                    size.settings[i].value.integer = awkward[k];
            if (selection->chosen.count < most && !config_equal(size, tuned) &&
                problem_admits(tuning_case->problem, size))
                choose_for_size(selection, campaign, size);
        }
    }
}

/* How a configuration of this class has done on the classes that crossed. */
struct portability {
    uint32_t row;
    size_t classes;
    double log_cost; /* summed over those */
    uint64_t lot;    /* breaks a tie in the same way on every class */
};

/* Replaces *best with any trial of the study whose costs have a lesser product. */
static void find_portable(const struct selection *selection, const struct study *own,
                          struct portability *best)
{
    const struct crossing *crossing = selection->tuning_case->crossing;
    struct portability *all = memory_new(own->measured.count, sizeof *all);
    struct map places = {0};
    for (size_t i = 0; i < own->measured.count; i++) {
        all[i].row = own->measured.items[i];
        struct digest key = config_identity(selection->trials[all[i].row].config);
        all[i].lot = digest_prefix(key);
        map_entry(&places, &key, sizeof key, NULL)->value = i;
    }
    for (size_t i = 0; i < crossing->count; i++) {
        const struct study *study = case_find_study(crossing->cases[i], own->description.variant);
        for (size_t j = 0; study && j < study->measured.count; j++) {
            const struct trial_row *trial = &selection->trials[study->measured.items[j]];
            struct digest key = config_identity(trial->config);
            const struct map_entry *place = map_find(&places, &key, sizeof key);
            if (place && all[place->value].classes == i) {
                all[place->value].classes++;
                all[place->value].log_cost += log(fair_cost(selection, trial));
            }
        }
    }
    for (const struct portability *at = all; at < all + own->measured.count; at++) {
        bool is_better = at->log_cost < best->log_cost ||
                         (at->log_cost == best->log_cost && at->lot < best->lot);
        if (at->classes == crossing->count && is_better && !is_disqualified(selection, at->row))
            *best = *at;
    }
    map_free(&places);
    free(all);
}

/* A device that was not tuned gets what did best across the classes, so that must pass too. */
static void choose_portable(struct selection *selection)
{
    const struct tuning_case *tuning_case = selection->tuning_case;
    struct portability best = {.log_cost = INFINITY};
    for (size_t i = 0; tuning_case->crossing && i < tuning_case->studies.count; i++)
        find_portable(selection, tuning_case->studies.items[i], &best);
    if (isfinite(best.log_cost))
        choose(selection, best.row);
}

/* Those that find no room meet the battery in a later round. */
static void choose_browser_picks(struct selection *selection)
{
    const struct tuning_case *tuning_case = selection->tuning_case;
    for (size_t i = 0; i < tuning_case->studies.count; i++) {
        const struct study *study = tuning_case->studies.items[i];
        for (size_t j = 0; j < study->browser_picks.count; j++)
            for (size_t k = 0; k < study->measured.count; k++) {
                uint32_t row = study->measured.items[k];
                if (config_equal(selection->trials[row].config, study->browser_picks.items[j]) &&
                    !case_confirmation(tuning_case, selection->run, row, 0))
                    choose(selection, row);
            }
    }
}

/* The far end of the trade-off between time and another objective. */
static void choose_quickest(struct selection *selection)
{
    double least_ms = INFINITY;
    uint32_t quickest = 0;
    for (size_t i = 0; i < selection->tuning_case->studies.count; i++) {
        const struct study *study = selection->tuning_case->studies.items[i];
        for (size_t j = 0; j < study->measured.count; j++) {
            uint32_t row = study->measured.items[j];
            if (selection->trials[row].outcome.time_ms < least_ms &&
                !is_disqualified(selection, row)) {
                least_ms = selection->trials[row].outcome.time_ms;
                quickest = row;
            }
        }
    }
    if (isfinite(least_ms))
        choose(selection, quickest);
}

struct finalists case_last_round(const struct tuning_case *tuning_case, const struct run *run)
{
    const struct trial_row *trials = run->trials.items;
    const struct outcome *timed[MOST_FINALISTS + MOST_RETIMED_FINALISTS], *baseline = NULL;
    size_t places[COUNT_OF(timed)], count = 0;
    struct finalists last = {0};
    for (size_t i = tuning_case->confirmations.count; i-- > 0 && last.count < COUNT_OF(timed);) {
        const struct trial_row *trial = &trials[tuning_case->confirmations.items[i]];
        if (last.count && trial->round != trials[last.rows[0]].round)
            break;
        if (trial->outcome.status == STATUS_OK) {
            places[count] = last.count;
            timed[count++] = &trial->outcome;
            if (trial->study == tuning_case->studies.items[0]->row &&
                config_equal(trial->config, tuning_case->baseline))
                baseline = &trial->outcome;
        }
        last.rows[last.count++] = tuning_case->confirmations.items[i];
    }
    size_t best = count ? places[paired_winner(timed, count, baseline)] : 0;
    uint32_t first = last.rows[0];
    last.rows[0] = last.rows[best];
    last.rows[best] = first;
    return last;
}

static bool met_in_last_round(const struct selection *selection, uint32_t job)
{
    struct finalists last = case_last_round(selection->tuning_case, selection->run);
    if (last.count == 0 || selection->tuning_case->searched_since_confirmed)
        return false;
    size_t met = 0, passed = 0, row = last.rows[0];
    for (size_t i = 0; i < last.count; i++)
        for (size_t j = 0; j < selection->chosen.count; j++)
            met += same_candidate(&selection->trials[last.rows[i]],
                                  &selection->trials[selection->chosen.rows[j]]);
    /* The round may also have had a variant that has since been deleted. Its rows lie together. */
    uint32_t round = selection->trials[row].round;
    while (row > 0 && selection->trials[row - 1].round == round)
        row--;
    for (; row < selection->run->trials.count && selection->trials[row].round == round; row++) {
        const struct outcome *outcome = &selection->trials[row].outcome;
        /* Only an earlier release passed a finalist without the present battery. */
        bool lapses = selection->tuning_case->problem->class->confirms_in_each_job ||
                      (outcome->status == STATUS_OK && !outcome_met_battery(outcome));
        if (lapses && selection->run->devices.items[selection->trials[row].device].job != job)
            return false;
        passed += outcome->status == STATUS_OK;
    }
    /* It may have had more finalists, from retiming.c, so long as they can still win. */
    for (size_t i = 0; i < last.count; i++) {
        const struct trial_row *trial = &selection->trials[last.rows[i]];
        const struct study *study = case_find_study(
            selection->tuning_case, selection->run->studies.items[trial->study].variant);
        bool is_wanted = !is_wrong_elsewhere(selection, trial);
        for (size_t j = 0; j < selection->chosen.count; j++)
            is_wanted |= same_candidate(trial, &selection->trials[selection->chosen.rows[j]]);
        passed -= trial->outcome.status == STATUS_OK && study && is_wanted &&
                  study_may_win_with(study, selection->run, trial->config);
    }
    return met == selection->chosen.count && passed == 0;
}

/* Whether an earlier job held the last round without the vendor's library. A round of this job
 * settles it either way, since the library may be missing. */
static bool lacks_vendor(const struct campaign *campaign, const struct tuning_case *tuning_case)
{
    struct finalists last = case_last_round(tuning_case, campaign->run);
    bool lacks = vendor_name(tuning_case->problem->vendor, tuning_case->backend) && last.count;
    for (size_t i = 0; i < last.count && lacks; i++) {
        const struct trial_row *trial = &campaign->run->trials.items[last.rows[i]];
        lacks = campaign->run->devices.items[trial->device].job != campaign->job &&
                !(counters_get(trial->outcome.counters, COUNTER_VENDOR_TIME) > 0);
    }
    return lacks;
}

struct finalists finalists_choose(const struct campaign *campaign,
                                  const struct tuning_case *tuning_case)
{
    if (tuning_case->keeps_winner)
        return (struct finalists){0};
    struct arena arena = {0};
    struct selection selection = {.trials = campaign->run->trials.items,
                                  .slowness = run_slowness(&arena, campaign->run),
                                  .run = campaign->run,
                                  .tuning_case = tuning_case,
                                  .faults = campaign};
    double limit = choose_leaders(&selection);
    if (selection.chosen.count == 0) { /* A faulty winner is still better than none. */
        selection.faults = NULL;
        limit = choose_leaders(&selection);
    }
    choose_baseline(&selection);
    choose_uncorrected_leader(&selection);
    if (campaign->options.objective == OBJECTIVE_ENERGY)
        choose_quickest(&selection);
    choose_from_each_variant(&selection, limit / within_reach * variant_reach);
    choose_portable(&selection);
    choose_runners_up(&selection, campaign, &arena);
    choose_browser_picks(&selection);
    arena_free(&arena);
    return met_in_last_round(&selection, campaign->job) && !lacks_vendor(campaign, tuning_case)
               ? (struct finalists){0}
               : selection.chosen;
}

double finalists_cost_to_beat(const struct run *run, const struct finalists *finalists)
{
    if (finalists->count == 0)
        return INFINITY;
    double limit = within_reach * outcome_cost(&run->trials.items[finalists->rows[0]].outcome);
    return finalists->count < LEADERS
               ? limit
               : fmin(limit,
                      outcome_cost(&run->trials.items[finalists->rows[LEADERS - 1]].outcome));
}

bool case_has_winner(const struct campaign *campaign, const struct tuning_case *tuning_case)
{
    struct selection selection = {
        .run = campaign->run, .trials = campaign->run->trials.items, .tuning_case = tuning_case};
    choose_leaders(&selection);
    return selection.chosen.count > 0;
}
