/* Diagnoses one study's profiles, tallies the findings, and mines the rules that lead to them. */
#include <math.h>
#include <string.h>

#include "analysis/patterns/private.h"
#include "base/map.h"
#include "base/random.h"

/* Times are compared only if this many trials have a finding, and this many lack it. */
enum { LEAST_COMPARED = 5 };

struct profile {
    const struct trial_row *trial;
    double time_ms;
    bool has_search_trial; /* so its configuration is of parameters, and not a launch's number */
    enum bottleneck bottleneck;
    double gains[FINDING_KIND_COUNT];
};

struct profiles {
    ARRAY(struct profile) all;
};

/* Quicker than config_identity, and only for this process: names and strings are interned. */
static uint64_t config_key(struct config config)
{
    uint64_t key = 0;
    for (size_t i = 0; i < config.count; i++) {
        struct value value = config.settings[i].value;
        uint64_t bits =
            value.kind == VALUE_STRING ? (uintptr_t)value.string : (uint64_t)value.integer;
        key += random_mix(random_mix((uintptr_t)config.settings[i].name + value.kind) ^ bits);
    }
    return key;
}

/* A profiler slows a kernel and fixes its clocks, so the search trial's time is the one to use. */
static void take_search_times(struct profiles *profiles, const struct map *by_config,
                              struct trial_list searched)
{
    for (size_t i = 0; i < searched.count; i++) {
        const struct trial_row *trial = searched.items[i];
        uint64_t key = config_key(trial->config);
        const struct map_entry *entry = map_find(by_config, &key, sizeof key);
        if (!entry || entry->value >= profiles->all.count)
            continue;
        struct profile *profile = &profiles->all.items[entry->value];
        profile->has_search_trial = true;
        if (trial->outcome.time_ms > 0)
            profile->time_ms = trial->outcome.time_ms;
    }
}

static struct profile diagnose_trial(struct arena *arena, const struct trial_row *trial,
                                     struct finding_example *examples)
{
    struct arena scratch = {0};
    struct counters metrics = outcome_metrics(&scratch, &trial->outcome);
    struct diagnosis diagnosis = diagnose(&scratch, metrics);
    struct profile profile = {.trial = trial,
                              .time_ms = metric_get(metrics, METRIC_PROFILED_TIME) / 1e6,
                              .bottleneck = diagnosis.bottleneck};
    for (size_t i = 0; i < diagnosis.finding_count; i++) {
        const struct finding *finding = &diagnosis.findings[i];
        profile.gains[finding->kind] = finding->gain;
        if (finding->gain > examples[finding->kind].gain)
            examples[finding->kind] =
                (struct finding_example){finding->gain, arena_string(arena, finding->advice)};
    }
    arena_free(&scratch);
    return profile;
}

/* A configuration that was profiled twice counts once, by its later profile. */
static struct profiles diagnose_trials(struct arena *arena, struct trial_list trials,
                                       struct trial_list searched, struct finding_example *examples)
{
    struct profiles profiles = {0};
    struct map by_config = {0};
    for (size_t i = trials.count; i-- > 0;) {
        uint64_t key = config_key(trials.items[i]->config);
        if (searched.count && map_find(&by_config, &key, sizeof key))
            continue;
        struct profile profile = diagnose_trial(arena, trials.items[i], examples);
        if (profile.bottleneck == BOTTLENECK_UNKNOWN && profile.trial->phase == PHASE_SEARCH)
            continue; /* a table's row that gives only its launch */
        map_entry(&by_config, &key, sizeof key, NULL)->value = profiles.all.count;
        ARRAY_PUSH(profiles.all, profile);
    }
    if (profiles.all.count)
        take_search_times(&profiles, &by_config, searched);
    map_free(&by_config);
    return profiles;
}

/* Profiles without a time come last. */
static int by_time(const void *first, const void *second)
{
    const struct profile *a = first, *b = second;
    double x = fmin(a->time_ms, INFINITY), y = fmin(b->time_ms, INFINITY);
    return x != y ? (x > y) - (x < y) : (a->trial > b->trial) - (a->trial < b->trial);
}

static struct finding_tally tally_of(const struct study_patterns *study,
                                     const struct profile *profiles, enum finding_kind kind)
{
    struct finding_tally tally = {0};
    double logs[2] = {0}, timed[2] = {0}; /* without it, with it */
    for (size_t i = 0; i < study->diagnosed; i++) {
        double gain = profiles[i].gains[kind], time_ms = profiles[i].time_ms;
        tally.count += gain > 0;
        tally.fastest_count += gain > 0 && i < study->fastest;
        tally.share += gain / (double)study->diagnosed;
        if (time_ms > 0) {
            tally.lost_ms += gain * time_ms * (double)study->profiled / (double)study->diagnosed;
            logs[gain > 0] += log(time_ms);
            timed[gain > 0]++;
        }
    }
    tally.slowdown = fmin(timed[0], timed[1]) >= LEAST_COMPARED
                         ? exp(logs[1] / timed[1] - logs[0] / timed[0])
                         : NAN;
    return tally;
}

static void mine_findings(struct arena *arena, struct study_patterns *study,
                          const struct profile *profiles)
{
    struct arena scratch = {0};
    const struct trial_row **rows =
        arena_new(arena, study->diagnosed, sizeof(const struct trial_row *));
    double *times = arena_new(&scratch, study->diagnosed, sizeof *times);
    bool *hits = arena_new(&scratch, FINDING_KIND_COUNT * study->diagnosed, sizeof *hits);
    size_t count = 0;
    for (size_t i = 0; i < study->diagnosed; i++) {
        if (!profiles[i].has_search_trial)
            continue;
        for (size_t kind = 0; kind < FINDING_KIND_COUNT; kind++)
            hits[kind * study->diagnosed + count] = profiles[i].gains[kind] > 0;
        times[count] = profiles[i].time_ms;
        rows[count++] = profiles[i].trial;
    }
    enum finding_kind kinds[FINDING_KIND_COUNT];
    struct rule_target targets[FINDING_KIND_COUNT];
    size_t kind_count = study_findings_by_share(study, kinds);
    for (size_t i = 0; i < kind_count; i++)
        targets[i] =
            (struct rule_target){finding_names[kinds[i]], &hits[kinds[i] * study->diagnosed]};
    size_t timed = 0;
    while (timed < count && times[timed] > 0)
        timed++;
    study->suspects = suspects_of((struct trial_list){timed, rows}, times);
    struct pattern_table table = pattern_table_of(arena, rows, count);
    study->finding_rules = rules_mine(arena, &table, times, targets, kind_count);
    arena_free(&scratch);
}

size_t study_findings_by_share(const struct study_patterns *study,
                               enum finding_kind kinds[FINDING_KIND_COUNT])
{
    size_t count = 0;
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        if (!study->findings[kind].count)
            continue;
        size_t place = count++;
        for (; place > 0 && study->findings[kinds[place - 1]].share < study->findings[kind].share;
             place--)
            kinds[place] = kinds[place - 1];
        kinds[place] = kind;
    }
    return count;
}

void study_find_findings(struct arena *arena, struct study_patterns *study,
                         struct trial_list profiled, struct trial_list searched, size_t most,
                         struct finding_example examples[FINDING_KIND_COUNT])
{
    struct trial_list sample = trial_list_sample(arena, profiled, most);
    struct profiles profiles = diagnose_trials(arena, sample, searched, examples);
    if (!profiles.all.count)
        return;
    qsort(profiles.all.items, profiles.all.count, sizeof *profiles.all.items, by_time);
    study->diagnosed = profiles.all.count;
    study->profiled = profiled.count * study->diagnosed / sample.count;
    study->fastest = (study->diagnosed + 9) / 10;
    for (size_t i = 0; i < study->diagnosed; i++)
        study->bottlenecks[profiles.all.items[i].bottleneck]++;
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        study->findings[kind] = tally_of(study, profiles.all.items, kind);
    mine_findings(arena, study, profiles.all.items);
    free(profiles.all.items);
}
