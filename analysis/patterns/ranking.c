/* Ranks the findings of all studies, giving each kernel on each device one vote. */
#include <math.h>
#include <string.h>

#include "analysis/patterns/private.h"
#include "base/map.h"

static struct map_entry *enter(struct map *map, const char *name)
{
    return map_entry(map, name, strlen(name), NULL);
}

static struct map_entry *enter_pair(struct map *map, const struct study_patterns *study)
{
    const char *key[] = {string_intern(study->problem), string_intern(study->study->device)};
    return map_entry(map, key, sizeof key, NULL);
}

/* Profiles with too few counters to show anything are no evidence of health. */
static bool has_diagnosis(const struct study_patterns *study)
{
    enum finding_kind kinds[FINDING_KIND_COUNT];
    return study->bottlenecks[BOTTLENECK_UNKNOWN] < study->diagnosed ||
           study_findings_by_share(study, kinds) > 0;
}

/* By study; they add up to 1 over those with a diagnosis. */
static double *weigh_studies(struct patterns *patterns)
{
    struct map pairs = {0}, kernels = {0}, devices = {0};
    for (size_t i = 0; i < patterns->study_count; i++) {
        const struct study_patterns *study = &patterns->studies[i];
        if (!has_diagnosis(study))
            continue;
        enter_pair(&pairs, study)->value++;
        enter(&kernels, study->problem);
        enter(&devices, study->study->device);
        patterns->profiled += study->profiled;
        patterns->diagnosed += study->diagnosed;
    }
    double *weights = memory_new(patterns->study_count, sizeof *weights);
    for (size_t i = 0; i < patterns->study_count; i++)
        if (has_diagnosis(&patterns->studies[i])) {
            size_t siblings = enter_pair(&pairs, &patterns->studies[i])->value;
            weights[i] = 1 / (double)(siblings * pairs.count);
        }
    patterns->kernels = kernels.count;
    patterns->devices = devices.count;
    map_free(&pairs);
    map_free(&kernels);
    map_free(&devices);
    return weights;
}

static struct recurring_problem problem_of(const struct patterns *patterns, const double *weights,
                                           enum finding_kind kind)
{
    struct recurring_problem problem = {.kind = kind};
    struct map kernels = {0}, devices = {0};
    double log_slowdown = 0, slowdown_weight = 0;
    for (size_t i = 0; i < patterns->study_count; i++) {
        const struct study_patterns *study = &patterns->studies[i];
        const struct finding_tally *tally = &study->findings[kind];
        if (!tally->count)
            continue;
        problem.share += weights[i] * tally->share;
        problem.prevalence += weights[i] * (double)tally->count / (double)study->diagnosed;
        problem.fastest_prevalence +=
            weights[i] * (double)tally->fastest_count / (double)study->fastest;
        problem.trials += tally->count;
        problem.lost_ms += tally->lost_ms;
        if (!problem.heaviest || tally->lost_ms > problem.heaviest->findings[kind].lost_ms)
            problem.heaviest = study;
        if (!isnan(tally->slowdown)) {
            log_slowdown += weights[i] * log(tally->slowdown);
            slowdown_weight += weights[i];
        }
        enter(&kernels, study->problem);
        enter(&devices, study->study->device);
    }
    problem.slowdown = slowdown_weight > 0 ? exp(log_slowdown / slowdown_weight) : NAN;
    problem.kernels = kernels.count;
    problem.devices = devices.count;
    map_free(&kernels);
    map_free(&devices);
    return problem;
}

void patterns_rank_problems(struct patterns *patterns,
                            const struct finding_example examples[FINDING_KIND_COUNT])
{
    double *weights = weigh_studies(patterns);
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        struct recurring_problem problem = problem_of(patterns, weights, kind);
        if (!problem.trials)
            continue;
        problem.advice = examples[kind].advice;
        size_t place = patterns->problem_count++;
        for (; place > 0 && patterns->problems[place - 1].share < problem.share; place--)
            patterns->problems[place] = patterns->problems[place - 1];
        patterns->problems[place] = problem;
    }
    free(weights);
}
