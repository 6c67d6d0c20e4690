/* A worker's private checkouts of repositories, each built for one set of parameters. */
#pragma once

#include "core/load/repository/repository.h"
#include "worker/repository/commands.h"
#include "worker/settings.h"

enum checkout_state {
    CHECKOUT_WAITING,
    CHECKOUT_CLONING,
    CHECKOUT_BUILDING,
    CHECKOUT_READY,
    CHECKOUT_FAILED
};

struct checkout {
    const struct variant *variant;
    struct config config; /* that it was first wanted for */
    const struct device_info *device;
    struct digest identity;
    enum checkout_state state;
    const char *folder; /* holds tree/ and cache/; NULL until it is cloned */
    bool is_private;    /* it serves one candidate, and is then removed */
    size_t users;
    struct shell_command command;
    struct outcome failure;
    struct text log;   /* of its build */
    struct text trace; /* likewise, until a task has reported it */
    double build_s;    /* which the first trial to use it takes */
    struct arena arena;
};

struct checkouts {
    const struct worker_settings *settings;
    struct child_setup children;
    size_t most_building;
    double began;                 /* Unix time */
    ARRAY(struct checkout *) all; /* by when they were last wanted */
};

/* Returns a checkout that is or will be built for the configuration. `fresh` asks for a new clone,
 * of which the caller is the only user. `device` may be NULL, to hide no GPU. */
struct checkout *checkouts_acquire(struct checkouts *pool, const struct variant *variant,
                                   struct config config, const struct device_info *device,
                                   bool fresh);
void checkouts_release(struct checkouts *pool, struct checkout *checkout);
/* Never waits. Gives how many are being cloned or built. */
size_t checkouts_advance(struct checkouts *pool, bool may_start);
void checkouts_watch(const struct checkouts *pool, struct waiter *waiter);
void checkouts_free(struct checkouts *pool);

/* An order to run one of the repository's commands there, under its confinement. */
struct command_order checkout_order(struct arena *arena, const struct checkout *checkout,
                                    const char *script, double seconds);
