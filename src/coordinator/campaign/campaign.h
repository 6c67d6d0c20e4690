/* A campaign is what a job sets out to tune, and how far it has come. It does no I/O: it adds its
 * facts to a `struct run`, and learns from an earlier job's facts as it does from its own.
 *
 * A device pool is the workers' devices of one class. A tuning case is one problem at one size on
 * one class, and has one winner. It holds a study, which is a search, for each variant that can run
 * there. case_state.h gives the states that a tuning case passes through. */
#pragma once

#include "base/map.h"
#include "coordinator/campaign/editions.h"
#include "core/protocol/message.h"
#include "search/strategy.h"
#include "store/refuted.h"

enum profiling { PROFILING_AUTO, PROFILING_ALL, PROFILING_OFF };

struct campaign_options {
    const char *strategy;
    uint64_t budget, seed, in_flight; /* 0 where not given */
    enum cache_policy cache_policy;
    enum objective objective;
    enum profiling profiling;
    bool no_crossing, allows_host_code;
    double time_s; /* 0 for no limit */
    double timeout_s, compile_timeout_s;
    double silence_s; /* after which a worker is given up */
    size_t warm_start_count;
    struct archive *warm_starts;
};

/* A run or another tuner's table, as read from a file. */
struct archive {
    const char *path;
    struct run *run;
    const bool *stale; /* for each of its studies */
};

enum { MOST_RETRIES = 3 };

struct retry {
    uint32_t *point;
    int failures;
    bool may_be_put_off; /* see slow_builds.h */
};

enum { BUILD_LEADERS = 5 };

struct put_off {
    uint32_t *point;
    double spent_s, expected_s; /* on its build so far, and the least that it should take */
};

/* See slow_builds.h. */
struct slow_builds {
    ARRAY(struct put_off) put_off;
    uint32_t *best_point; /* NULL until a trial has succeeded */
    double best_cost;
    size_t builds;                   /* of successful trials, whose times are known */
    uint32_t leaders[BUILD_LEADERS]; /* the rows of the best of those */
    double leaders_s;                /* the longest of their builds */
};

/* See following.h. */
struct following {
    const struct study *guide; /* while its leaders are being timed; else NULL */
    bool is_over;
};

struct study {
    struct tuning_case *tuning_case;
    uint32_t problem, variant;
    uint32_t data_problem, size; /* A derived problem uses the data of the file's problem. */
    const struct study *mentor;  /* The mentor's results guide this search. It may be NULL. */
    struct study_row description;
    uint32_t row;
    struct space *space;
    struct strategy *strategy;
    uint64_t in_flight, most_in_flight;
    uint64_t most_if_idle;       /* This many may be in flight if compilers would idle otherwise. */
    uint64_t done;               /* search trials, those of earlier jobs included */
    uint32_t *defaults;          /* the point to try first; NULL once it has gone out */
    ARRAY(struct retry) retries; /* points that go out before any new one, the last first */
    ARRAY(uint32_t) measured, failures; /* rows of its search and crossing trials, by result */
    ARRAY(uint32_t) told;               /* rows of the trials that its strategy knows */
    ARRAY(struct config) browser_picks; /* see browser_picks.h */
    ARRAY(uint32_t) issued; /* the points that an adaptive strategy has given out, end to end */
    bool in_endgame;        /* see endgame.h */
    bool closed, ended;     /* Its strategy has no point left; this job has recorded its ending. */
    const char *converged;  /* why an earlier job, or a guide, ended the search; else NULL */
    struct slow_builds slow_builds;
    struct following following;
    struct {
        uint64_t limit, full; /* in trials: now (UINT64_MAX for none), and the most it may become */
        uint64_t planned;     /* the trials that it should end with; 0 if that is unknown */
    } budget;
    struct {
        ARRAY(uint32_t) rows;   /* of its crossing trials; see crossing.h */
        uint32_t last_searched; /* the row of its latest search trial */
        bool stops_search, has_begun;
    } crossing;
    struct {
        const struct run *run; /* where the results come from; NULL unless this is a replay */
        struct map rows;       /* from a point to its trial in that run */
    } replay;
    struct {
        uint64_t trials;            /* that this job has finished */
        double worker_s, latency_s; /* what they cost the workers, and their summed durations */
    } timing;
};

enum case_state { CASE_SEARCHING, CASE_CONFIRMING, CASE_PROFILING, CASE_DECIDED, CASE_ABANDONED };

enum { MOST_FINALISTS = 10, MOST_RETIMED_FINALISTS = 4 };

struct finalists {
    size_t count;
    uint32_t rows[MOST_FINALISTS + MOST_RETIMED_FINALISTS]; /* of their search trials */
};

/* See dispatch/rounds.h. A case that is ADVANCE_CLOSED holds no more rounds in advance. */
enum advance_state { ADVANCE_NONE, ADVANCE_OUT, ADVANCE_REPORTED, ADVANCE_CLOSED };

struct advance_round {
    enum advance_state state;
    int begun; /* how many such rounds there have been */
    struct finalists finalists;
    double cost_to_beat; /* A trial that costs less is likely to displace a finalist. */
    struct device_slot *slot;
    struct outcome *outcomes; /* once it is reported */
};

/* See profiles.h. */
struct profile_queue {
    ARRAY(uint32_t) queue;   /* rows of search trials */
    size_t drawn, in_flight; /* of those rows, and batches of them */
    size_t recorded;         /* profiles, those of earlier jobs included */
    bool has_counters;
    bool has_whole_sample;
};

/* See retiming.h. */
struct timing {
    uint32_t row, device;
    struct sentinel_reading reading;
    double cost, quickest, run_s; /* the first two as outcome_cost gives them */
};

struct retiming {
    ARRAY(struct timing) timings; /* of this job, in order of completion */
    ARRAY(uint32_t) queue;        /* rows that have yet to go out in this pass */
    int passes;
    double not_before; /* when the pass may begin, in seconds into the job */
};

struct tuning_case {
    const struct problem *problem;
    enum backend backend;
    /* Only case_state.c assigns these four. */
    enum case_state state;
    bool is_held, early_confirmation_is_out;
    struct finalists early_confirmation;
    ARRAY(struct study *) studies; /* the baseline is in the first */
    struct config baseline;
    double best_ms; /* the least cost so far; see outcome_cost */
    double quickest_ms;
    /* A problem with no reference is checked against its first configuration that succeeds. */
    bool needs_fallback_reference, has_fallback_reference;
    struct candidate fallback_reference;
    uint64_t in_flight;
    ARRAY(uint32_t) confirmations;         /* rows of its confirm trials */
    const struct refutations *refutations; /* the campaign's */
    bool searched_since_confirmed;
    bool keeps_winner; /* It has a variant that this job may not run; see consent.h. */
    int failed_rounds;
    struct advance_round advance;
    struct device_slot *confirmer; /* see dispatch/ending.c; it may be NULL */
    double confirm_at;             /* likewise; 0 until its confirmation has had to wait */
    struct retiming retiming;
    ARRAY(const struct device_slot *)
    unfit; /* These have too little memory for it, or fail at its data. */
    struct profile_queue profiling;
    struct crossing *crossing; /* NULL if no other class has any of its variants */
    bool has_health_trial;
    uint32_t health_trial;  /* the row of a successful trial, which health checks repeat */
    double health_trial_ms; /* its best time on any device in this job; else NaN */
};

/* How a physical device is doing; see health.h. */
struct health {
    double next_check;                     /* in seconds into the job */
    const struct tuning_case *tuning_case; /* of the last check */
    double time_ms;
    int strikes;
    bool checking, slow;
};

struct device_pool {
    struct device_info device;
    const struct placement *example; /* of one of its workers; NULL in a replay */
    ARRAY(struct study *) studies;   /* those whose tuning case is still open */
    size_t measurers, stragglers;    /* its living device slots that measure, and those that lag */
    size_t compilers;                /* that its workers had at the start */
    double least_claim;              /* see schedule_prefer */
};

/* A worker's place in a device pool: a device that it tunes on, or compilers that it lends. */
struct device_slot {
    int rank;
    uint32_t pool, row;
    struct device_info device;
    bool only_builds, lost;
    bool queued;
    bool lagging; /* One of its trials was late and got a copy, and it has finished none since. */
    struct study *last_study;
    const struct tuning_case *ending; /* the latest whose confirmer it has become */
    struct health health;
};

struct worker_plan {
    const struct placement *placement;
    size_t credits; /* 0 to suit its compilers */
    ARRAY(struct device_slot) slots;
};

struct campaign {
    struct campaign_options options;
    size_t problem_count, worker_count;
    size_t
        given_problems; /* Every rank has these. The campaign owns the derived ones that follow. */
    struct problem *const *problems;
    struct worker_plan *worker_plans; /* by rank */
    ARRAY(struct device_pool) pools;
    ARRAY(struct tuning_case *) cases;
    ARRAY(struct study *) studies;
    size_t open_cases, crossings;

    struct run *run;
    struct study **study_of_row; /* NULL for a study that this job does not take up */
    struct guidance *guidance;
    struct editions editions;
    struct refutations refutations;
    const struct slowness *slowness; /* for each of the run's devices */
    uint32_t job, last_round;
    uint64_t recovered, finished, failed; /* search trials: of earlier jobs, and of this one */
    uint64_t crossed;                     /* crossing trials of this job */
    uint64_t built_elsewhere;
    struct map forgotten_ids; /* see limits.h */
    struct map faults;        /* see faults.h; each gives the row of the study that has it */
    struct map warnings;      /* that have been given */
    struct map profiles;      /* from a profile trial's id to 1 + its row; 0 if it is only wanted */
    struct map peaks_requested; /* the classes of device whose ceilings have been asked for */
    bool has_error;
    struct error error; /* the first thing that kept a tuning case from being decided */
    struct arena arena;
};

/* Finds the studies. Fails if nothing can run, or every space is empty. */
struct campaign *campaign_plan(struct problem *const *problems, size_t problem_count,
                               const struct placement *placements, size_t ranks,
                               const struct campaign_options *options, struct error *error);
/* Each study in the tables becomes a class of device that every worker has. `problems` may be
 * none; the tables then describe their own. */
struct campaign *campaign_plan_replay(struct problem *const *problems, size_t problem_count,
                                      const struct archive *tables, size_t table_count,
                                      const struct placement *placements, size_t ranks,
                                      const struct campaign_options *options, struct error *error);
void campaign_free(struct campaign *campaign);
/* Returns the study of the variant with that name, or NULL. */
struct study *case_find_study(const struct tuning_case *tuning_case, const char *variant);
/* Returns the latest confirmation of a trial's configuration, in `round` unless that is 0. With 0,
 * a wrong result or a crash of that code takes its place. */
const struct trial_row *case_confirmation(const struct tuning_case *tuning_case,
                                          const struct run *run, uint32_t row, uint32_t round);
bool pool_has_study(const struct device_pool *pool, const struct study *study);
/* Returns a label such as "saxpy n=4099 on NVIDIA H100". */
const char *case_label(struct arena *arena, const struct tuning_case *tuning_case);

/* campaign_record.c: takes up what the run already holds, and adds this job to it. */
void campaign_attach(struct campaign *campaign, struct run *run, const struct job_row *job);
/* Attaches a study that was added after campaign_attach. */
void campaign_attach_study(struct campaign *campaign, struct study *study);
/* Adds a trial to the run, and learns from it just as from one that an earlier job recorded. */
void campaign_record(struct campaign *campaign, struct study *study, struct trial_row trial);
/* Follows a check that found a device slow, and corrects what adaptive searches learnt from it. */
void campaign_correct_searches(struct campaign *campaign);
/* Records, once, why each of the tuning case's studies has stopped searching. */
void campaign_record_endings(struct campaign *campaign, const struct tuning_case *tuning_case);
void campaign_warn_once(struct campaign *campaign, const char *warning);
/* Keeps the first error for the end of the job, and prints any later one at once. */
void campaign_fail(struct campaign *campaign, const struct error *error);

/* study.c */
/* Returns why further trials are unlikely to pay; NULL if they may, or a budget is to be spent. */
const char *study_convergence(const struct study *study);
/* `for_idle` says that the worker who would get the trial has nothing else to do. */
bool study_can_ask(const struct study *study, bool for_idle);
/* Gives the next point to try, with its count of infrastructure failures. */
bool study_next(struct study *study, struct retry *next);
/* Whether its strategy learns from results. */
bool study_adapts(const struct study *study);
/* Marks a point as in flight; false if the strategy knew it already. */
bool study_claim(struct study *study, const uint32_t *point);
/* Takes the point over, and tries it again unless it has failed too often. */
void study_retry(struct study *study, struct retry retry);
/* Returns true if the configuration has succeeded, and is still in the space. */
bool study_may_win_with(const struct study *study, const struct run *run, struct config config);
bool study_is_finished(const struct study *study);
/* Returns how many trials have yet to go out, but at most `most`, as it does if that is unknown. */
uint64_t study_trials_left(const struct study *study, uint64_t most);
/* Trials that are in flight finish even if the new budget is lower. */
void study_set_budget(struct study *study, uint64_t budget);
void study_release(struct study *study);

/* finalists.c */
/* Returns the configurations to confirm; none if the last round has settled the tuning case. */
struct finalists finalists_choose(const struct campaign *campaign,
                                  const struct tuning_case *tuning_case);
/* Returns the cost below which a further trial would be among the leaders. */
double finalists_cost_to_beat(const struct run *run, const struct finalists *finalists);
/* Returns the rows of the confirm trials of the tuning case's last round, the best one first. */
struct finalists case_last_round(const struct tuning_case *tuning_case, const struct run *run);
/* Adds the baseline, unless it has failed or there is no room. */
struct finalists finalists_with_baseline(const struct run *run,
                                         const struct tuning_case *tuning_case,
                                         struct finalists finalists);
bool case_has_winner(const struct campaign *campaign, const struct tuning_case *tuning_case);
