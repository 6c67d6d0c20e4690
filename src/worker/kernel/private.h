/* What the evaluator's files share: kernel_evaluator.c runs the tasks, preparation.c makes the
 * ending ready meanwhile, and task_forms.c describes a task to the modules that they call. */
#pragma once

#include "worker/compile/input_reports.h"
#include "worker/compile/remote_builds.h"
#include "worker/execute/reference.h"
#include "worker/kernel/profile.h"
#include "worker/kernel/sentinel.h"
#include "worker/node/python_server.h"
#include "worker/validate/rehearsal.h"

struct active_task {
    struct arena arena;
    struct task task;
    struct test_data *data;
    struct compiled_config
        *compiled_configs; /* the candidates, then the reference if there was need of one */
    size_t compiled_count;
    double patience_s; /* for a trial's build; see struct hurry */
    struct outcome *outcomes;
    bool judged; /* `outcomes` says which candidates compiled and can launch */
    struct execution execution;
    bool is_reading; /* The trial is done, and `execution` is the sentinel's. */
    struct sentinel_reading reading;
    struct battery *battery;         /* of a confirmation, once it has its turn */
    struct profile *profile;         /* of a profile task, once it has its turn */
    bool suspended;                  /* its trial's failure awaits the data's sensitivity */
    bool forgiven;                   /* that explained the failure, so the trial runs again */
    struct reference_run *measuring; /* the sensitivity, once it has its turn */
    struct digest fingerprint;       /* of a search trial's binary and launch */
    struct outcome *results; /* of the execution, which has only the candidates that can run */
};

struct kernel_evaluator {
    struct evaluator evaluator;
    const struct worker_settings *settings;
    const struct placement *placement;
    struct result_sink sink;
    struct scratch scratch;
    struct child_setup children;
    struct python_server python;
    struct compilers *pool;
    struct supervisor *supervisor;
    struct test_data_store data_store;
    struct remote_builds remote_builds;
    struct input_reports input_reports;
    struct sentinels sentinels;
    struct standby standby;
    struct rehearsal *rehearsal;
    ARRAY(struct active_task *) tasks;
    struct active_task *running;
    uint64_t last_test_data;
};

/* task_forms.c */
struct battery_setup task_setup(struct kernel_evaluator *self, struct active_task *active);
struct entry_form task_candidate_form(const struct kernel_evaluator *self,
                                      const struct active_task *active, struct candidate candidate);
/* Its variant is NULL if the problem gives its outputs as data. */
struct entry_form task_reference_form(const struct kernel_evaluator *self,
                                      const struct active_task *active);

/* preparation.c. Opens the standby for a task that has just come, if this is a good moment. */
void preparation_open(struct kernel_evaluator *self, struct active_task *active);
/* Offers a waiting confirmation's finalists to the battery that is running, if any. */
void preparation_invite(struct kernel_evaluator *self, const struct active_task *waiting);
/* Begins or advances a rehearsal. `next` is the task that is ready to start, or NULL. */
void preparation_rehearse(struct kernel_evaluator *self, const struct active_task *next);
/* Whether the task must wait for the rehearsal's reference to end. */
bool preparation_delays(const struct kernel_evaluator *self, const struct active_task *active);
void preparation_end_rehearsal(struct kernel_evaluator *self);
