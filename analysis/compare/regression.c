#include "analysis/compare/regression.h"

#include <math.h>
#include <string.h>

#include "analysis/best/ratios.h"
#include "core/results/paired.h"

const char *const change_names[CHANGE_KIND_COUNT] = {
    "lost_winner", "lost_verification", "slower",    "faster",  "gained_winner",
    "uncertain",   "unchanged",         "no_winner", "removed", "added"};

static const double confidence = 0.95;
/* Jobs differ by more than the replicates of one. This many of their deviations are allowed for. */
static const double deviations_between_jobs = 2;
static const double gross_ratio = 1.75; /* No such allowance excuses a change of this size. */

enum { FEWEST_SAMPLES = 2, MOST_SAMPLES = 512 };

/* These are a winner's independent measurements, as logarithms of their ratio to its cost. */
struct scatter {
    double logs[MOST_SAMPLES];
    size_t count;
    double deviation; /* between its replicates, if it has any */
    double inflation; /* The logarithm of its cost may be this much too high, on a busy host. */
};

/* A table's figure need not be its samples' median, so only their relative spread is used. */
static struct scatter scatter_of(const struct best *best)
{
    struct series series = series_of_costs(best->winner);
    size_t length =
        series.replicates ? series.count / series.replicates : 1 + series.count / MOST_SAMPLES;
    double median = stats_median(series.samples, series.count), distances[MOST_SAMPLES];
    double waited = counters_get(best->winner->outcome.counters, COUNTER_CPU_WAIT) / 100;
    struct scatter scatter = {.inflation = waited > 0 && waited < 1 ? -log1p(-waited) : 0};
    for (; (scatter.count + 1) * length <= series.count && scatter.count < MOST_SAMPLES;
         scatter.count++) {
        double next = log(stats_median(series.samples + scatter.count * length, length) / median);
        scatter.logs[scatter.count] = series.is_inverse ? -next : next;
        distances[scatter.count] = fabs(next);
    }
    if (series.replicates)
        scatter.deviation =
            1.4826 * stats_median(distances, scatter.count); /* as for a normal law */
    scatter.deviation = fmax(scatter.deviation, outcome_job_spread(&best->winner->outcome));
    return scatter;
}

/* Sums up the files that only the winner's compiler knew of, wherever they lay. */
static uint64_t inputs_of(const struct run *run, const struct study_row *study)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < run->inputs.count; i++) {
        const struct input_row *input = &run->inputs.items[i];
        if (input->edition == study->edition &&
            digest_equal(input->compilation, study->compilation))
            sum += digest_prefix(input->digest);
    }
    return sum;
}

/* Tells whether `best` has the other's winner as its own, or as a tie, built from the same code. */
static bool has_winner_of(const struct run *run, const struct best *best,
                          const struct run *other_run, const struct best *other)
{
    const struct study_row *wanted = &other_run->studies.items[other->winner->study];
    for (size_t i = 0; i <= best->tie_count; i++) {
        const struct trial_row *trial = i < best->tie_count ? best->ties[i] : best->winner;
        const struct study_row *study = &run->studies.items[trial->study];
        if (digest_equal(study->identity, wanted->identity) &&
            config_equal(trial->config, other->winner->config))
            return inputs_of(run, study) == inputs_of(other_run, wanted);
    }
    return false;
}

/* Other guests can slow a virtual CPU by any factor. So when the very same code has changed its
 * speed there, they may be the whole cause, unless the change is gross and both jobs were calm. */
static bool guests_may_explain(const struct run *old_run, const struct run *new_run,
                               const struct case_change *change)
{
    const struct best *before = change->before, *after = change->after;
    double ratio = change->ratio.estimate;
    return (outcome_job_spread(&before->winner->outcome) > 0 ||
            outcome_job_spread(&after->winner->outcome) > 0) &&
           (before->noise || after->noise || fmax(ratio, 1 / ratio) < gross_ratio) &&
           (has_winner_of(old_run, before, new_run, after) ||
            has_winner_of(new_run, after, old_run, before));
}

static struct interval ratio_between(const struct best *before, const struct best *after)
{
    double ratio = after->cost.estimate / before->cost.estimate;
    struct scatter old = scatter_of(before), new = scatter_of(after);
    if (old.count < FEWEST_SAMPLES || new.count < FEWEST_SAMPLES)
        return (struct interval){ratio, NAN, NAN};
    struct interval shift =
        stats_shift_interval(new.logs, new.count, old.logs, old.count, confidence);
    double margin = deviations_between_jobs * hypot(old.deviation, new.deviation);
    double below = ratio < gross_ratio ? margin + new.inflation : 0,
           above = 1 / ratio < gross_ratio ? margin + old.inflation : 0;
    return (struct interval){ratio, ratio * exp(fmin(shift.low, 0) - below),
                             ratio * exp(fmax(shift.high, 0) + above)};
}

static enum change_kind classify(const struct case_change *change, double threshold)
{
    const struct best *before = change->before, *after = change->after;
    if (!before->winner || !after->winner)
        return before->winner  ? CHANGE_LOST_WINNER
               : after->winner ? CHANGE_GAINED_WINNER
                               : CHANGE_NO_WINNER;
    if ((before->verified || before->verdict.was_verified) &&
        !(after->verified || after->verdict.was_verified))
        return CHANGE_LOST_VERIFICATION;
    struct interval ratio = change->ratio;
    double limit = 1 + threshold;
    if (fmin(ratio.low, ratio.estimate) > limit)
        return CHANGE_SLOWER;
    if (fmax(ratio.high, ratio.estimate) < 1 / limit)
        return CHANGE_FASTER;
    return ratio.estimate > limit || ratio.estimate < 1 / limit ? CHANGE_UNCERTAIN : CHANGE_NONE;
}

static void judge(const struct run *before, const struct run *after, double threshold,
                  struct case_change *change)
{
    if (change->before->winner && change->after->winner) {
        change->ratio = ratio_between(change->before, change->after);
        if (guests_may_explain(before, after, change)) {
            change->ratio.low = fmin(change->ratio.low, 1);
            change->ratio.high = fmax(change->ratio.high, 1);
        }
    }
    change->kind = classify(change, threshold);
}

static const char *problem_of(const struct run *run, const struct best *best)
{
    return run->problems.items[best->study->problem].name;
}

/* A profile imported by itself is no tuning case. */
static bool was_searched(const struct best *best)
{
    size_t trials = 0;
    for (size_t i = 0; i < STATUS_COUNT; i++)
        trials += best->trial_counts[i];
    return trials > 0 || best->study->origin != ORIGIN_IMPORTED;
}

/* 0 for different tuning cases; more for a closer match. Cold and warm times cannot be compared. */
static int closeness(const struct study_row *a, const struct study_row *b)
{
    if (!measures_agree(study_measure(a), study_measure(b)) || strcmp(a->device, b->device) != 0 ||
        !config_equal(a->size, b->size) ||
        (a->cache_policy != b->cache_policy && a->cache_policy != CACHE_AUTO &&
         b->cache_policy != CACHE_AUTO))
        return 0;
    return 1 + 2 * (a->origin == b->origin) + digest_equal(a->device_class, b->device_class);
}

struct case_changes regressions_find(struct arena *arena, const struct run *before,
                                     const struct run *after, double threshold)
{
    enum { CLOSEST = 4 };
    struct best_list old = best_list_of(arena, before), new = best_list_of(arena, after);
    struct case_change *found = memory_new(old.count + new.count, sizeof *found);
    bool *paired = arena_new(arena, old.count, sizeof *paired);
    const struct interval unknown = {NAN, NAN, NAN};
    size_t count = 0;
    for (const struct best *best = new.items; best < new.items + new.count; best++)
        if (was_searched(best))
            found[count++] = (struct case_change){
                CHANGE_ADDED, problem_of(after, best), best->study, NULL, best, unknown};
    for (int wanted = CLOSEST; wanted > 0; wanted--) {
        for (struct case_change *change = found; change < found + count; change++) {
            for (size_t i = 0; i < old.count && !change->before; i++) {
                if (paired[i] || strcmp(problem_of(before, &old.items[i]), change->problem) != 0 ||
                    closeness(old.items[i].study, change->study) != wanted ||
                    !was_searched(&old.items[i]))
                    continue;
                paired[i] = true;
                change->before = &old.items[i];
                judge(before, after, threshold, change);
            }
        }
    }
    for (size_t i = 0; i < old.count; i++)
        if (!paired[i] && was_searched(&old.items[i]))
            found[count++] = (struct case_change){CHANGE_REMOVED,
                                                  problem_of(before, &old.items[i]),
                                                  old.items[i].study,
                                                  &old.items[i],
                                                  NULL,
                                                  unknown};

    struct case_changes changes = {.items = arena_new(arena, count, sizeof *found),
                                   .threshold = threshold};
    for (enum change_kind kind = 0; kind < CHANGE_KIND_COUNT; kind++) {
        for (size_t i = 0; i < count; i++) {
            if (found[i].kind != kind)
                continue;
            changes.items[changes.count++] = found[i];
            changes.shared += found[i].before && found[i].after;
            changes.compared += !isnan(found[i].ratio.estimate);
            changes.removed += kind == CHANGE_REMOVED;
            changes.regressions += change_is_regression(kind);
        }
    }
    free(found);
    return changes;
}
