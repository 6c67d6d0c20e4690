/* This folder is `lode patterns`, whose methods docs/reference/analysis.md gives. ranking.c ranks
 * recurring findings, rule.c mines regions that lead to them, and effect.c weighs the parameters.
 */
#pragma once

#include "analysis/patterns/effect.h"
#include "analysis/patterns/rule.h"
#include "core/results/diagnosis.h"

/* One kind of finding among one study's diagnosed trials. */
struct finding_tally {
    size_t count, fastest_count; /* trials that have it; those among the fastest tenth */
    double share;                /* the mean of its estimated gain, with 0 where it is absent */
    double lost_ms;              /* the sum of gain times time, scaled up from a sample */
    double slowdown; /* geometric mean time with it over without; NaN if either is rare */
};

/* A counter that rises with the time, whether or not a rule of the diagnosis knows it. */
struct suspect {
    const char *name;
    double correlation;      /* Spearman's */
    double fastest, slowest; /* its medians in those tenths of the trials */
};

enum { MOST_SUSPECTS = 3 };

struct suspects {
    size_t count;
    struct suspect items[MOST_SUSPECTS]; /* the strongest first */
};

struct failure_tally {
    enum status status;
    size_t count;
    const char *message; /* the commonest, in one line */
};

struct study_patterns {
    const struct study_row *study;
    const char *problem;
    const char *title;          /* "gemm/tiled n=4096 on A100" */
    bool is_adaptive;           /* a search chose its trials by their results */
    size_t searched, failed;    /* search trials that ran or failed; not pruned or lost ones */
    struct pattern_table table; /* of those, or of a uniform sample of them */
    double median_over_best;    /* of their costs; NaN if none ran */
    struct effects effects;
    size_t failure_count;
    struct failure_tally failures[STATUS_COUNT]; /* the commonest first */
    struct mined_rules failure_rules;
    size_t profiled, diagnosed; /* the second is smaller if they were sampled */
    size_t fastest;             /* a tenth of the diagnosed, rounded up */
    size_t bottlenecks[BOTTLENECK_COUNT];
    struct finding_tally findings[FINDING_KIND_COUNT];
    struct mined_rules finding_rules; /* those of the most costly finding first */
    struct suspects suspects;
};

/* One kind of finding across studies. In the three means, each pair of a problem and a device
 * counts the same, however slow it is and however many trials it has. */
struct recurring_problem {
    enum finding_kind kind;
    double share;                          /* of the time, that a cure is estimated to save */
    double prevalence, fastest_prevalence; /* in all trials, and in each study's fastest tenth */
    double slowdown;                       /* as in a tally; NaN if no study knows it */
    size_t trials, kernels, devices;       /* that show it */
    double lost_ms;                        /* summed plainly, so one study may dominate it */
    const struct study_patterns *heaviest; /* the study with most of lost_ms */
    const char *advice;                    /* from the trial in which it had the greatest gain */
};

struct patterns {
    size_t study_count;
    struct study_patterns *studies; /* current ones that have trials, in the run's order */
    size_t profiled, diagnosed, kernels, devices; /* of studies that have a diagnosis */
    size_t problem_count;
    struct recurring_problem problems[FINDING_KIND_COUNT]; /* the greatest share first */
};

/* The result points into the run and the arena. Large runs are sampled, the same way each time. */
struct patterns patterns_of(struct arena *arena, const struct run *run);
/* The kinds that the study shows, the greatest share first; gives their number. */
size_t study_findings_by_share(const struct study_patterns *study,
                               enum finding_kind kinds[FINDING_KIND_COUNT]);
/* After `most_studies`, the rest are counted. */
void patterns_print(struct text *out, const struct patterns *patterns, size_t most_studies);
/* The members of an object that is open. */
void json_put_patterns(struct json_writer *json, const struct patterns *patterns);
