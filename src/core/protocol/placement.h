/* Each rank sends rank 0 a view of its node, and gets back a placement: its cores and devices. */
#pragma once

#include <sched.h>

#include "core/protocol/child_protocol.h"

struct neighbourhood {
    const char *uuid; /* interned */
    cpu_set_t cores;  /* near that GPU */
};

struct rank_view {
    bool is_missing; /* The rank died before it sent its view, so this one has no devices. */
    int32_t node;
    const char *host;     /* interned */
    cpu_set_t granted;    /* by the launcher or the scheduler */
    cpu_set_t reachable;  /* all that it could bind to */
    int32_t core_quota;   /* a container's limit; else 0 */
    int32_t thread_limit; /* that OpenMP's variables set; else 0 */
    struct device_list lists[BACKEND_COUNT];
    struct confinement confinement;
    int64_t compiler_bytes, executor_bytes; /* the memory that each may have */
    /* The node's shape; none of it is known to a rank that is alone. */
    size_t order_count, neighbourhood_count;
    uint16_t *core_order; /* so that cores which share most come together */
    struct neighbourhood *neighbourhoods;
};

enum device_use { DEVICE_UNUSED, DEVICE_FOR_REFERENCES, DEVICE_FOR_TUNING, DEVICE_USE_COUNT };

/* A rank has at most one device of each back end, and measures on one at a time. */
struct placement {
    const char *host; /* interned */
    cpu_set_t cores;
    int32_t compilers;
    /* These three are as in its view, and only rank 0 knows them. */
    int64_t compiler_bytes, executor_bytes;
    int32_t thread_limit;
    enum device_use uses[BACKEND_COUNT];
    struct device_info devices[BACKEND_COUNT];
    bool builds[BACKEND_COUNT];                /* it compiles for other ranks' devices */
    const char *compiler_names[BACKEND_COUNT]; /* with which; interned */
};

struct placement_needs {
    bool variants[BACKEND_COUNT], references[BACKEND_COUNT];
    bool has_repositories; /* and so no kernels */
    bool insists_on_cpu;   /* Some repository needs a CPU. Others take one only for want of GPUs. */
    bool measures_energy;
    size_t filter_count;
    const char *const *filters; /* of --device */
    int32_t compilers;          /* for each worker; 0 for one on each of its cores */
};

void placement_needs_add(struct placement_needs *needs, const struct problem *problem);
/* The most that a job with these needs would do with the device. */
enum device_use placement_use_of(const struct placement_needs *needs,
                                 const struct device_info *device);
/* Whether the filters could let a device of that back end through. */
bool placement_may_match(const struct placement_needs *needs, enum backend backend);
/* Gives each GPU to one rank, and splits each node's cores among those of its ranks that have
 * work. Rank 0 works only if it is alone, or a GPU would otherwise lie idle. */
struct placement *placement_decide(struct arena *arena, const struct rank_view *views, size_t ranks,
                                   const struct placement_needs *needs);
bool placement_works(const struct placement *placement);
/* Returns the back end that the rank would use for the language, or BACKEND_COUNT. */
enum backend placement_backend(const struct placement *placement, enum language language,
                               enum device_use least_use);

void rank_view_wire(struct wire *wire, struct rank_view *view);
void placement_wire(struct wire *wire, struct placement *placement);
