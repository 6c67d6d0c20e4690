/* What the battery's files share: battery.c runs the cases, cases.h says what chooses them,
 * battery_verdict.c weighs their results, gaps.c says what was not tried, sharing.c spares what
 * another size has done, and the other two run the sanitizers and the vendor's library. */
#pragma once

#include "worker/execute/output_checker.h"
#include "worker/execute/reference.h"
#include "worker/validate/battery.h"
#include "worker/validate/domain.h"

enum battery_step {
    STEP_SIZES,
    STEP_MORE_SIZES,
    STEP_STYLES,
    STEP_SANITIZERS,
    STEP_TIMING,
    STEP_HABITS, /* what an application does, and the other steps do not */
    STEP_OVER
};

enum case_kind {
    KIND_SIZE,
    KIND_STYLE,
    KIND_AUDIT, /* only the reference runs, to see whether it ignores an input */
    KIND_TIMED,
    KIND_SEQUEL,    /* the kernel stays loaded from one such case to the next */
    KIND_MISALIGNED /* the buffers are aligned only as malloc's are */
};

/* How one finalist did on one case. */
struct case_result {
    int runs;
    bool ruled_out;         /* its constraints or its launch shape exclude the size */
    struct outcome failure; /* STATUS_OK if there is none */
    bool by_values;         /* the failure is in the values of its outputs, and `check` has it */
    bool suspended; /* the failure stands only if the data's sensitivity does not explain it */
    struct check_result check;
};

struct battery_case {
    enum case_kind kind;
    struct variation variation;
    struct test_data *data; /* from shortly before its turn until it is no longer needed */
    bool awkward;           /* its size is no multiple of the tuned one's factors of two */
    bool is_retry, is_kept; /* the second: a sanitizer or the audit still needs its data */
    bool is_longest;        /* it looks only for overflow, so it needs no second run with fences */
    bool wants_sensitivity;
    double reference_s; /* NaN unless the reference could take it */
    struct case_result *results;
};

/* One execution of some of the finalists on one case. */
struct validation_run {
    struct battery_case *item;
    struct execution execution;
    size_t *finalists; /* the index in the task of each candidate of the execution */
    struct outcome *results;
    bool has_vendor; /* its last candidate is the vendor's library, and no finalist */
};

/* What one finalist has been through. */
struct record {
    size_t cases, other_sizes; /* that it passed */
    struct tried_sizes sizes;
    double run_s, kernel_s;
    size_t truncations;         /* cases in which it seemed to round toward zero */
    const char *shared_fault;   /* the first that the baseline has too; NULL if there is none */
    bool missed_baseline_fault; /* it did not pass some case that the baseline fails */
    bool mishandles_not_finite; /* as the baseline does */
    bool mishandles_extremes;   /* likewise, for values far outside a normal fill */
    bool mishandles_huge, keeps_state, needs_alignment;
    bool sanitized;
};

struct battery {
    struct battery_setup setup;
    struct arena arena;
    enum battery_step step;
    ARRAY(struct battery_case *) cases;
    size_t next, acquired; /* the case whose turn it is, and the first that has no data yet */
    struct battery_case timed, *audit_base;
    size_t acquired_bytes;
    bool is_held; /* of a rehearsal: it may only finish the reference that is running */

    uint64_t origin; /* see struct variation */
    const struct output_scale *origin_scales;

    struct supervisor *references; /* no finalist ever runs in its executor */
    bool owns_references;
    bool takes_turns; /* the device admits only one of the two executors at a time */
    struct reference_run *reference_run;
    struct battery_case *referenced; /* the case of that run */
    bool executing;
    struct validation_run validation, exposed;
    struct output_checker *checker;

    struct sanitizer *sanitizers[SANITIZER_COUNT];
    size_t tools_assigned; /* the first so many sanitizers have been given `exposed` */
    ARRAY(struct compiled_config *) guests;
    size_t guests_exposed; /* the first so many follow the candidates of `exposed` */

    struct record *records;
    size_t dropped;              /* cases that the reference could not take */
    size_t slow_failures;        /* hangs, and crashes that cost a new context */
    const char *doubts, *limits; /* that hold for every finalist */
    struct text remarks, tools_passed;
};

static inline bool finalist_is_in(const struct battery *battery, size_t finalist)
{
    return battery->setup.outcomes[finalist].status == STATUS_OK;
}

/* Null-safe. */
static inline bool case_is_passed(const struct case_result *result)
{
    return result && result->runs > 0 && result->failure.status == STATUS_OK;
}

static inline bool battery_any_finalist(const struct battery *battery)
{
    for (size_t i = 0; i < battery->setup.task->count; i++)
        if (finalist_is_in(battery, i))
            return true;
    return false;
}

static inline bool battery_has_baseline(const struct battery *battery)
{
    int32_t baseline = battery->setup.task->baseline;
    return baseline >= 0 && finalist_is_in(battery, (size_t)baseline);
}

static inline const struct device_info *battery_device(const struct battery *battery)
{
    return &battery->setup.placement->devices[battery->setup.task->backend];
}

/* The files of cases.h. Each step's cases are chosen when it begins, from the results of those
 * before. */
/* Whether some input gets values that its normal fill would hardly ever draw. */
bool battery_exceeds_fills(const struct battery *battery, const struct variation *variation);
struct battery_case battery_case_of(struct battery *battery, enum case_kind kind,
                                    struct variation variation);
struct variation battery_timed_variation(const struct battery *battery);
void battery_add_sizes(struct battery *battery);
void battery_add_more_sizes(struct battery *battery);
void battery_add_styles(struct battery *battery);
void battery_add_audit(struct battery *battery);
void battery_add_habits(struct battery *battery);
void battery_add_sequels(struct battery *battery);
/* Adds a milder form of a case that the reference could not take, if there is one. */
void battery_add_retry(struct battery *battery, const struct battery_case *item);
/* Whether a failure of the baseline at this size would only mean that the domain ends there. */
bool battery_is_uncharted(const struct battery *battery, struct config size);

/* battery.c. Makes a run of the finalists that `wanted` marks. False while one is being built. */
bool battery_make_run(struct battery *battery, struct battery_case *item, enum execution_kind kind,
                      const bool *wanted, struct validation_run *validation);

/* sharing.c. Whether the problem has other tuned sizes to share with. */
bool battery_shares(const struct battery *battery);
void battery_set_origin(struct battery *battery);
/* Fills in the results of the finalists that have passed the case for another tuned size. */
void battery_recall_passes(struct battery *battery, struct battery_case *item);
void battery_keep_passes(struct battery *battery, const struct battery_case *item);
/* The key of the pass that a kernel gets once all the sanitizers have cleared it. */
struct digest sanitized_key(const struct compiled_config *kernel);

/* battery_sanitizers.c */
/* Gives the sanitizers this case, unless they have one or some finalist did not pass it. */
void battery_offer_to_sanitizers(struct battery *battery, struct battery_case *item);
/* Never waits. Returns true if no sanitizer is at work. */
bool battery_advance_sanitizers(struct battery *battery);
/* Needs idle executors. Returns true once all have run and their findings are applied. */
bool battery_finish_sanitizers(struct battery *battery);
void battery_close_sanitizers(struct battery *battery);

/* battery_vendor.c. Adds the problem's vendor routine, if any, to the run, which has room for it.
 */
void battery_enter_vendor(struct battery *battery);
/* Takes the routine out again, and notes in the finalists' results how they compare. */
void battery_weigh_vendor(struct battery *battery);

/* battery_verdict.c. Moves the results of the run that has just ended into its case. */
void battery_weigh_run(struct battery *battery);
/* Lets each suspended failure stand, or has its finalist run again. */
void battery_weigh_sensitivity(struct battery *battery, struct battery_case *item);
/* Returns false, and takes note, if the reference failed or overflowed on the case. */
bool battery_weigh_reference(struct battery *battery, struct battery_case *item);
void battery_note_slow_failure(struct battery *battery, const struct battery_case *item,
                               const struct outcome *failure, enum backend backend);
/* Decides what follows from each finalist's result, once all have run. */
void battery_weigh_case(struct battery *battery, const struct battery_case *item);
/* Takes faults, one for each finalist or NULL, that the baseline's own would excuse. */
void battery_weigh_faults(struct battery *battery, const struct variation *variation,
                          const char *const *faults);
/* Applies the checks that span all cases, and records what each survivor has passed. */
void battery_conclude(struct battery *battery);

/* gaps.c. Needs the coverage that battery_conclude records. */
void battery_note_gaps(struct battery *battery);
