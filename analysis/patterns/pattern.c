/* Sorts a run's trials by study, shares out the samples, and mines each study's search. */
#include "analysis/patterns/pattern.h"

#include <math.h>
#include <string.h>

#include "analysis/best/best.h"
#include "analysis/patterns/private.h"
#include "base/map.h"
#include "base/printable.h"
#include "base/random.h"
#include "base/stats.h"
#include "store/merge.h"
#include "store/slowness.h"

/* These sample sizes, in all and the least for a study, keep any run to a few seconds. */
enum { MOST_MINED = 60000, LEAST_MINED = 100, MOST_DIAGNOSED = 6000, LEAST_DIAGNOSED = 10 };
enum { LONGEST_MESSAGE = 200 };

struct trial_list trial_list_sample(struct arena *arena, struct trial_list list, size_t most)
{
    if (list.count <= most)
        return list;
    struct trial_list sample = {.items = arena_new(arena, most, sizeof(const struct trial_row *))};
    struct random random = {0};
    for (size_t i = 0; sample.count < most; i++)
        if (random_below(&random, list.count - i) < most - sample.count)
            sample.items[sample.count++] = list.items[i];
    return sample;
}

static bool is_searched(const struct run *run, const struct trial_row *trial)
{
    (void)run;
    return trial->phase == PHASE_SEARCH && trial->outcome.status != STATUS_PRUNED &&
           trial->outcome.status != STATUS_INFRASTRUCTURE;
}

/* The counters of lode's own search trials are only clocks and power. */
static bool may_be_profiled(const struct run *run, const struct trial_row *trial)
{
    bool recorded = run->studies.items[trial->study].origin != ORIGIN_MEASURED;
    return trial->outcome.status == STATUS_OK && trial->outcome.counters.count &&
           (trial->phase == PHASE_PROFILE || (trial->phase == PHASE_SEARCH && recorded));
}

static struct trial_list *list_by_study(struct arena *arena, const struct run *run,
                                        bool (*wanted)(const struct run *,
                                                       const struct trial_row *))
{
    const bool *stale = studies_stale(arena, run);
    const struct slowness *slowness = run_slowness(arena, run);
    struct trial_list *lists = arena_new(arena, run->studies.count, sizeof *lists);
    bool *kept = memory_new(run->trials.count, sizeof *kept);
    for (size_t i = 0; i < run->trials.count; i++) {
        const struct trial_row *trial = &run->trials.items[i];
        kept[i] = !stale[trial->study] && wanted(run, trial) && trial_is_pooled(slowness, trial);
        lists[trial->study].count += kept[i];
    }
    for (size_t i = 0; i < run->studies.count; i++)
        lists[i] = (struct trial_list){
            .items = arena_new(arena, lists[i].count, sizeof(const struct trial_row *))};
    for (size_t i = 0; i < run->trials.count; i++) {
        struct trial_list *list = &lists[run->trials.items[i].study];
        if (kept[i])
            list->items[list->count++] = &run->trials.items[i];
    }
    free(kept);
    return lists;
}

/* The most that each list may give, so that all give no more than `total`. */
static size_t fair_share(const struct trial_list *lists, size_t count, size_t least, size_t total)
{
    size_t low = least, high = total;
    while (low < high) {
        size_t share = (low + high + 1) / 2, sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += lists[i].count < share ? lists[i].count : share;
        if (sum <= total)
            low = share;
        else
            high = share - 1;
    }
    return low;
}

static const char *commonest_message(struct arena *arena, struct trial_list trials,
                                     enum status status)
{
    struct map counts = {0};
    const char *commonest = "";
    size_t most = 0;
    for (size_t i = 0; i < trials.count; i++) {
        const struct outcome *outcome = &trials.items[i]->outcome;
        if (outcome->status != status)
            continue;
        struct bytes line = message_headline(outcome->message);
        struct map_entry *entry = map_entry(
            &counts, line.data, line.size < LONGEST_MESSAGE ? line.size : LONGEST_MESSAGE, NULL);
        if (++entry->value > most) {
            most = entry->value;
            commonest = entry->key;
        }
    }
    commonest = arena_string(arena, commonest);
    map_free(&counts);
    return commonest;
}

static void find_failures(struct arena *arena, struct study_patterns *study, struct trial_list all,
                          struct trial_list sample)
{
    size_t counts[STATUS_COUNT] = {0};
    for (size_t i = 0; i < all.count; i++)
        counts[all.items[i]->outcome.status]++;
    study->failed = all.count - counts[STATUS_OK];
    for (enum status status = STATUS_OK + 1; status < STATUS_COUNT; status++) {
        if (!counts[status])
            continue;
        size_t place = study->failure_count++;
        for (; place > 0 && study->failures[place - 1].count < counts[status]; place--)
            study->failures[place] = study->failures[place - 1];
        study->failures[place] = (struct failure_tally){status, counts[status],
                                                        commonest_message(arena, sample, status)};
    }
    struct arena scratch = {0};
    struct rule_target targets[STATUS_COUNT] = {0};
    for (size_t t = 0; t < study->failure_count; t++) {
        bool *hits = arena_new(&scratch, sample.count, sizeof *hits);
        for (size_t i = 0; i < sample.count; i++)
            hits[i] = sample.items[i]->outcome.status == study->failures[t].status;
        targets[t] = (struct rule_target){status_names[study->failures[t].status], hits};
    }
    double *costs = arena_new(&scratch, sample.count, sizeof *costs);
    for (size_t i = 0; i < sample.count; i++) {
        const struct outcome *outcome = &sample.items[i]->outcome;
        costs[i] = outcome->status == STATUS_OK ? outcome_cost(outcome) : NAN;
    }
    study->failure_rules = rules_mine(arena, &study->table, costs, targets, study->failure_count);
    arena_free(&scratch);
}

static double median_over_best(struct trial_list all, struct trial_list sample)
{
    double best = NAN, *costs = memory_new(sample.count, sizeof *costs);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->outcome.status == STATUS_OK)
            best = fmin(best, outcome_cost(&all.items[i]->outcome));
    size_t count = 0;
    for (size_t i = 0; i < sample.count; i++)
        if (sample.items[i]->outcome.status == STATUS_OK)
            costs[count++] = outcome_cost(&sample.items[i]->outcome);
    double median = stats_median(costs, count);
    free(costs);
    return median / best;
}

static const bool *studies_adaptive(struct arena *arena, const struct run *run)
{
    static const char *const blind[] = {"exhaustive", "random", "import", MERGE_STRATEGY};
    bool *adaptive = arena_new(arena, run->studies.count, sizeof *adaptive);
    for (size_t i = 0; i < run->openings.count; i++) {
        bool is_blind = false;
        for (size_t b = 0; b < COUNT_OF(blind); b++)
            is_blind = is_blind || strcmp(run->openings.items[i].strategy, blind[b]) == 0;
        adaptive[run->openings.items[i].study] |= !is_blind;
    }
    return adaptive;
}

static const char *title_of(struct arena *arena, const char *problem, const struct study_row *study)
{
    bool named = strcmp(problem, study->variant) != 0 &&
                 (study->origin == ORIGIN_MEASURED || strcmp(study->variant, "recorded") != 0);
    return arena_printf(arena, "%s%s%s%s%s on %s", problem, named ? "/" : "",
                        named ? study->variant : "", study->size.count ? " " : "",
                        config_string(arena, study->size), study->device);
}

struct patterns patterns_of(struct arena *arena, const struct run *run)
{
    size_t count = run->studies.count;
    struct patterns patterns = {.studies = arena_new(arena, count, sizeof *patterns.studies)};
    const struct trial_list *searched = list_by_study(arena, run, is_searched);
    const struct trial_list *profiled = list_by_study(arena, run, may_be_profiled);
    size_t most_mined = fair_share(searched, count, LEAST_MINED, MOST_MINED);
    size_t most_diagnosed = fair_share(profiled, count, LEAST_DIAGNOSED, MOST_DIAGNOSED);
    const bool *adaptive = studies_adaptive(arena, run);
    struct finding_example examples[FINDING_KIND_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        if (!searched[i].count && !profiled[i].count)
            continue;
        const struct study_row *row = &run->studies.items[i];
        const char *problem = run->problems.items[row->problem].name;
        struct trial_list sample = trial_list_sample(arena, searched[i], most_mined);
        struct study_patterns *study = &patterns.studies[patterns.study_count++];
        *study =
            (struct study_patterns){.study = row,
                                    .problem = problem,
                                    .title = title_of(arena, problem, row),
                                    .is_adaptive = adaptive[i],
                                    .searched = searched[i].count,
                                    .median_over_best = median_over_best(searched[i], sample),
                                    .table = pattern_table_of(arena, sample.items, sample.count)};
        study->effects = effects_of(arena, &study->table, searched[i].items, searched[i].count);
        find_failures(arena, study, searched[i], sample);
        study_find_findings(arena, study, profiled[i], searched[i], most_diagnosed, examples);
    }
    patterns_rank_problems(&patterns, examples);
    return patterns;
}
