/* A repository task leads from checkouts to outcomes. It tests each candidate, and then runs their
 * benchmarks in turn. A profile task runs no test, and runs the profiler's passes in place of the
 * benchmarks. */
#pragma once

#include "core/protocol/message.h"
#include "worker/repository/agreement.h"
#include "worker/repository/hotspot.h"

struct contender {
    struct checkout *checkout;
    struct text log, trace;
    double build_s, run_s;
    struct benchmark_record record; /* in a confirmation */
    struct hotspot hotspot;         /* in a profile */
};

struct repository_task {
    struct arena arena;
    struct task task;
    struct checkouts *pool;
    struct contender *contenders; /* this and `outcomes` have one item per candidate */
    struct outcome *outcomes;
    bool judged; /* failed builds are among the outcomes */
    size_t turn; /* the first `task.count` are the tests */
    bool is_running;
    struct shell_command command;
    double began;
    int suspensions;
};

/* Takes over the arena, which holds the task. A TASK_BUILD ends with its build. */
struct repository_task *repository_task_create(struct checkouts *pool,
                                               const struct placement *placement,
                                               struct arena arena, const struct task *task);
void repository_task_free(struct repository_task *work);

enum repository_task_need {
    REPOSITORY_TASK_NEEDS_BUILDS,
    REPOSITORY_TASK_NEEDS_DEVICE,
    REPOSITORY_TASK_NEEDS_NOTHING
};
enum repository_task_need repository_task_need(struct repository_task *work);
/* To be called only while it has the device. Never waits; true once it needs nothing more. */
bool repository_task_advance(struct repository_task *work);
/* Valid until the repository task is freed. */
struct task_result repository_task_report(struct repository_task *work);
