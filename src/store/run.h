/* A run is all that lode has recorded in one RUN.h5. In memory it is a set of tables, whose rows
 * refer to rows of other tables by index. Rows are only ever appended, except by run_renew_study.
 * store.h describes how a run reaches the disk, and schema.h describes its columns. */
#pragma once

#include "core/problem/problem.h"
#include "core/results/fate.h"
#include "core/results/outcome.h"

/* A job is one invocation of lode that wrote to the run. */
struct job_row {
    const char *command, *version;
    double started; /* Unix time */
    int32_t ranks;
};

struct problem_row {
    const char *name;
    struct snapshot snapshot;
};

/* A physical device, as one rank of one job held it. */
struct device_row {
    uint32_t job;
    int32_t rank;
    const char *host;
    int32_t cores;
    struct device_info info;
};

/* Where a study's results come from: lode's own measurements, another tuner's file, or a search
 * that was answered from such a file. */
enum origin { ORIGIN_MEASURED, ORIGIN_IMPORTED, ORIGIN_REPLAYED };
extern const char *const origin_names[ORIGIN_REPLAYED + 1];

/* A study is one variant at one size on one class of device, timed in one way. */
struct study_row {
    struct digest identity, workload, device_class;
    uint32_t problem; /* as it stood when the study was last opened */
    const char *variant;
    struct config size;
    const char *device;             /* the class's name, for people */
    enum cache_policy cache_policy; /* cold or warm; auto if unknown */
    const char *protocol;           /* how it was timed */
    double flops, bytes;            /* NaN if not declared */
    enum origin origin;
    enum objective objective;
    const char *metric, *unit; /* these three describe an OBJECTIVE_METRIC */
    bool maximised;
    /* These two name the input rows that its results depend on. */
    struct digest compilation; /* see variant_compilation; all zeros if it is not known */
    uint32_t edition;          /* from 0; each state of those files has its own */
    double outdated; /* when the last job began that found one of them changed; else 0 or NaN */
};

static inline struct measure study_measure(const struct study_row *study)
{
    return study->objective == OBJECTIVE_METRIC
               ? (struct measure){OBJECTIVE_METRIC, study->metric, study->unit, study->maximised}
               : measure_of(study->objective);
}

/* An opening records that a job began or resumed a study. Editing a problem gives a new study with
 * the same problem name, variant, size, device name and cache policy as an old one. Among such
 * studies, the one that was opened last is current, and the others are stale. */
struct opening_row {
    uint32_t job, study;
    const char *strategy;
    uint64_t seed, budget;
    bool has_baseline; /* the baseline of its problem, size and device is in this study */
    struct config baseline;
    bool is_baseline_arbitrary; /* some of its values are merely the first valid ones */
};

struct trial_row {
    uint64_t id; /* shown as 16 hexadecimal digits */
    uint32_t study, device;
    enum phase phase;
    /* A round is a group of confirm trials that were timed together, taking turns sample by sample.
     * It may span several variants. Rounds are numbered from 1 through the whole run, and a trial
     * of any other phase has 0. */
    uint32_t round;
    struct config config;
    double finished; /* Unix time */
    struct outcome outcome;
};

/* A search trial or a crossing trial: one quick measurement, which may earn a place in a round. */
static inline bool trial_is_single(const struct trial_row *trial)
{
    return trial->phase == PHASE_SEARCH || trial->phase == PHASE_CROSS;
}

/* An ending records why a job stopped searching a study. */
struct ending_row {
    uint32_t job, study;
    const char *reason;
    bool converged;    /* the search judged further gain unlikely */
    double space_size; /* valid configurations; NaN if unknown */
};

/* A check records that a device repeated one of the study's trials, so that a device that has
 * become slow is noticed. */
struct check_row {
    uint32_t device, study;
    double finished;         /* Unix time */
    double time_ms, best_ms; /* its own, and the best of any device in the job */
    bool slow;               /* this check found it slow for good */
};

/* An input is a file outside the snapshot that a compiler read for the studies of one compilation
 * and edition. coordinator/campaign/editions.h describes its use. */
struct input_row {
    struct digest compilation;
    uint32_t edition;
    enum language language; /* that was being compiled */
    const char *path;
    struct digest digest; /* all zeros if rank 0 could not read the file */
    /* Where the problem's file and the language's compiler were, since the input may move with
     * either. The compiler is an input too, whose path is this one. */
    const char *problem_file, *compiler_file;
};

/* A proposal is a question to a model, asking for one new variant. A lineage is identified by the
 * study of its baseline. */
struct proposal_row {
    uint32_t job, lineage;
    uint32_t generation, step;  /* from 1 in each lineage */
    uint32_t attempt;           /* 0, or which repair of the step it is */
    const char *variant;        /* the name that the result gets */
    const char *parent, *donor; /* the variants to improve on and to borrow from */
    const char *base;           /* what the reply edits: the parent, or a failed attempt */
    const char *transformation, *bottleneck; /* the parent's */
    const char *system, *prompt;
    const char *settings; /* of the model, as JSON */
    double asked;         /* Unix time */
};

#define REPLY_REFUSED "refused"
#define REPLY_FAILED "failed"

/* A proposal has one final reply. Replies with the status REPLY_REFUSED or REPLY_FAILED may come
 * before it; they leave the proposal open, so that it is asked again. */
struct reply_row {
    uint32_t proposal;
    const char *status, *message; /* see llm/provider/provider.h */
    const char *model, *text;
    int64_t input_tokens, output_tokens; /* -1 if not reported */
    double seconds, cost;                /* the cost is NaN without prices */
    double received;                     /* Unix time */
};

/* An attempt records how a proposal ended, and what was measured of its variant. */
struct attempt_row {
    uint32_t proposal;
    enum fate fate;
    const char *message;
    const char *diff; /* from the parent; empty if no variant came of it */
    /* NaN unless it was tuned. Each is a ratio of tuned times, or of the objective's values. */
    double over_parent, over_original;
    double time_ms, value; /* of its best configuration, as in an outcome */
    double finished;       /* Unix time */
};

double attempt_row_cost(const struct attempt_row *row, struct measure measure);

struct run {
    ARRAY(struct job_row) jobs;
    ARRAY(struct problem_row) problems;
    ARRAY(struct device_row) devices;
    ARRAY(struct study_row) studies;
    ARRAY(struct opening_row) openings;
    ARRAY(struct trial_row) trials; /* in order of completion */
    ARRAY(struct ending_row) endings;
    ARRAY(struct check_row) checks;
    ARRAY(struct proposal_row) proposals;
    ARRAY(struct reply_row) replies;
    ARRAY(struct attempt_row) attempts;
    ARRAY(struct input_row) inputs;
    struct arena arena;
};

/* Reads a finished, live or killed run, and writes nothing. Rows refer only to rows that exist. */
struct run *run_read(const char *path, struct error *error);
/* True if writing to `other` would damage the run at `path`: it is the file or its journal. */
bool run_owns_file(const char *path, const char *other);
struct run *run_create(void);
void run_free(struct run *run);

/* Each of these appends a deep copy of the row, and returns its index. Secrets in a trial's
 * message and log, and in a proposal's prompt, are hidden. */
uint32_t run_add_job(struct run *run, const struct job_row *row);
uint32_t run_add_problem(struct run *run, const struct problem_row *row);
uint32_t run_add_device(struct run *run, const struct device_row *row);
uint32_t run_add_study(struct run *run, const struct study_row *row);
uint32_t run_add_opening(struct run *run, const struct opening_row *row);
uint32_t run_add_trial(struct run *run, const struct trial_row *row);
uint32_t run_add_ending(struct run *run, const struct ending_row *row);
uint32_t run_add_check(struct run *run, const struct check_row *row);
uint32_t run_add_proposal(struct run *run, const struct proposal_row *row);
uint32_t run_add_reply(struct run *run, const struct reply_row *row);
uint32_t run_add_attempt(struct run *run, const struct attempt_row *row);
uint32_t run_add_input(struct run *run, const struct input_row *row);

/* Adds the row unless the run has an equal one, and returns its index. */
uint32_t run_keep_problem(struct run *run, const struct problem_row *row);
/* Gives a study the problem, the compilation and the declared work of `later`. The journal does not
 * record this, so after a kill the study has its old ones until it is opened again. */
void run_renew_study(struct run *run, uint32_t study, const struct study_row *later);

/* Tells for each study whether a job has found one of its inputs changed since it was last opened.
 */
bool *run_outdated_studies(struct arena *arena, const struct run *run);

/* Computes the identity of a measured study. All other fields of `row` must be filled in. */
struct digest study_identity(const struct problem *problem, const struct variant *variant,
                             const struct study_row *row);
/* The id for a trial that is about to be added; its study is in the run. */
uint64_t trial_identity(const struct run *run, const struct trial_row *trial);
/* Finds a trial by a unique prefix of its id. Otherwise returns NULL with ERROR_INPUT. */
const struct trial_row *run_find_trial(const struct run *run, const char *id, struct error *error);

struct trial_id_text {
    char text[17];
};

struct trial_id_text trial_id_format(uint64_t id);

/* The provider refused or failed, so the model never answered. */
bool reply_leaves_open(const struct reply_row *reply);

/* An exchange is a proposal's last reply and its attempt. Each is NULL until it exists. */
struct exchange_record {
    const struct reply_row *reply;
    const struct attempt_row *attempt;
};

const struct exchange_record *run_exchanges(struct arena *arena, const struct run *run);
