/* Long-lived compiler processes, behind the cache. Equal requests share one build. */
#pragma once

#include "base/waiter.h"
#include "worker/scratch.h"
#include "worker/settings.h"

struct pool;

struct build {
    bool done;
    struct compile_reply reply; /* once done */
    double seconds;             /* that a compiler spent on it */

    /* The pool's own. */
    struct digest key;
    struct text request;
    int users, attempts;
    bool started;
    struct arena arena;
};

struct build_order {
    const struct problem *problem;
    const struct variant *variant;
    const struct program *program;
    const struct device_info *device;
    bool urgent; /* it goes before those that wait */
};

struct pool *pool_create(const struct worker_settings *settings, const struct placement *placement,
                         struct scratch *scratch);
void pool_free(struct pool *pool);
struct build *pool_order(struct pool *pool, const struct build_order *order);
/* Null-safe. A build that nobody wants is not started. */
void pool_release(struct pool *pool, struct build *build);
/* Collects what has finished and starts what waits, without blocking. */
void pool_advance(struct pool *pool);
void pool_watch(const struct pool *pool, struct waiter *waiter);
/* Freezes the compilers while their cores time a kernel. That time counts against no limit. */
void pool_pause(struct pool *pool, bool paused);
