/* This folder defines what lode's processes say to each other. This file has the messages between
 * the coordinator and a worker; child_protocol.h and command_protocol.h have a worker's children's.
 *
 * The coordinator sends PLACE, then any number of TASK, CANCEL, HURRY and DERIVED_PROBLEM, then
 * STOP, and STOP again once every worker has said goodbye. A worker sends one RESULT for each TASK,
 * ALIVE when it has been quiet, SIGNALLED if it gets a signal to stop, and at last GOODBYE.
 * An acceptance run sends PLACE again, to a worker that holds no task, for each further device.
 * DIED is never sent: it stands for the transport's news that a worker's rank is gone.
 *
 * A problem is named by its index in the job's list, to which DERIVED_PROBLEM adds. */
#pragma once

#include "core/protocol/placement.h"

struct candidate {
    uint32_t problem, variant;
    struct config config;
};

enum task_kind {
    TASK_TRIAL,
    TASK_CHECK, /* time a known configuration again, to see how the device is doing */
    TASK_BUILD, /* only compile, for another rank's device */
    TASK_CONFIRM,
    TASK_PROFILE, /* collect the counters of configurations that have been timed */
    TASK_KIND_COUNT
};

/* A binary that travels from the rank that compiled it to the one that runs it. */
struct remote_binary {
    struct bytes reply; /* an encoded compile_reply; empty if there is none */
    double compile_s;
};

struct task {
    uint64_t id;
    enum task_kind kind;
    uint32_t problem, size; /* whose data to use */
    enum backend backend;
    enum cache_policy cache_policy;
    enum objective objective;
    bool measure_peaks; /* of a profile: measure the device's ceilings too */
    bool ends_soon;     /* this is a confirmation, or the worker is likely to get one shortly */
    bool will_confirm;  /* of a trial: the worker is likely to confirm this very tuning case */
    bool will_profile;  /* profiles follow the confirmation */
    double best_ms;     /* so far; NaN if there is none */
    double allowance_s; /* for a confirmation */
    int32_t baseline;   /* among a confirmation's candidates; else -1 */
    size_t count;       /* 1 for a trial; a confirmation of none only audits the problem */
    struct candidate *candidates;
    bool has_fallback_reference; /* With no reference, this candidate gives the expected output. */
    struct candidate fallback_reference;
    struct outcome recorded;            /* for BACKEND_RECORDED, what to report */
    struct device_info target;          /* of a build */
    struct remote_binary remote_binary; /* a trial's, if it was built elsewhere */
};

enum result_kind {
    RESULT_DONE,
    RESULT_CANCELLED,
    RESULT_PUT_OFF,     /* its build outlasted the patience that HURRY gave */
    RESULT_BAD_PROBLEM, /* its data or its reference failed, or its buffers do not fit, on this
                           worker */
    RESULT_DEVICE_LOST,
    RESULT_KIND_COUNT
};

/* A worker may time its sentinel straight after a trial; see worker/kernel/sentinel.h. */
struct sentinel_reading {
    uint64_t sentinel;           /* tells one from another in the job; 0 if there is no reading */
    double time_ms, quickest_ms; /* as outcome_cost and outcome_least_cost give them */
};

/* A file outside the snapshot that a compiler has read; see worker/compile/input_reports.h. */
struct reported_input {
    struct digest compilation; /* as variant_compilation gives it */
    enum language language;    /* of the variant or the reference that needed the file */
    /* For a repository it may also be "$NAME", a variable's value; "$NAME/file", in the variable's
     * folder; or "$NAME:/path", a file of the same name on that search path, or else that one. */
    const char *path;
    uint64_t version; /* its file_version on the worker */
};

struct task_result {
    uint64_t task;
    enum result_kind kind;
    const char *cause; /* of the last two kinds; if done, warnings about the problem, a line each */
    size_t count;      /* if done, an outcome for each candidate */
    struct outcome *outcomes;
    struct remote_binary remote_binary; /* of a build */
    struct sentinel_reading reading;
    size_t input_count; /* those that this worker has not reported before */
    struct reported_input *inputs;
};

/* The task is to be given up if its build is not done after running for so long. */
struct hurry {
    uint64_t task;
    double patience_s; /* replaces the earlier one, and may be infinite */
};

struct cache_key {
    uint64_t source; /* Binaries of one source are stored together. */
    struct digest digest;
};

/* A worker asks for a binary with FETCH, gets FETCHED, and sends what it then builds with KEEP. */
struct cached_binary {
    int32_t rank; /* that asks; the coordinator fills this in */
    struct cache_key key;
    struct bytes reply; /* an encoded compile_reply; empty if there is none */
};

enum message_type {
    MESSAGE_PLACE,
    MESSAGE_TASK,
    MESSAGE_CANCEL,
    MESSAGE_HURRY,
    MESSAGE_DERIVED_PROBLEM,
    MESSAGE_STOP,
    MESSAGE_RESULT,
    MESSAGE_ALIVE,
    MESSAGE_SIGNALLED,
    MESSAGE_GOODBYE,
    MESSAGE_DIED,
    MESSAGE_FETCH,
    MESSAGE_FETCHED,
    MESSAGE_KEEP,
    MESSAGE_TYPE_COUNT
};

struct message {
    enum message_type type;
    struct placement *placement;
    struct task task;
    struct task_result result;
    const char *signal;
    struct snapshot derived;
    uint64_t cancelled; /* a task's id, even if it is running; 0 for all that are waiting */
    struct hurry hurry;
    struct cached_binary cached;
    bool idle; /* when alive: it holds no task */
};

/* Seconds between a quiet worker's signs of life. */
#define HEARTBEAT_SECONDS 1.0

/* Replaces the content of `out`. */
struct bytes message_encode(struct text *out, struct message message);
bool message_decode(struct arena *arena, struct bytes in, struct message *message);
struct candidate candidate_copy(struct arena *arena, struct candidate candidate);
bool candidate_equal(struct candidate a, struct candidate b);
