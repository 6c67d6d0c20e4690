#include "model/placement.h"

#include <string.h>

#include "base/map.h"

struct job {
    const struct rank_view *views;
    struct placement *placements;
    size_t ranks;
    const struct placement_needs *needs;
};

void placement_needs_add(struct placement_needs *needs, const struct problem *problem)
{
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        for (size_t i = 0; i < problem->variant_count; i++)
            needs->variants[backend] |= backend_runs(backend, problem->variants[i].language);
        if (problem->reference)
            needs->references[backend] |= backend_runs(backend, problem->reference->language);
    }
}

bool placement_works(const struct placement *placement)
{
    bool works = false;
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        works |= placement->uses[backend] == DEVICE_FOR_TUNING;
    return works;
}

enum backend placement_backend(const struct placement *placement, enum language language,
                               enum device_use least_use)
{
    enum backend backend = 0;
    while (backend < BACKEND_COUNT &&
           !(placement->uses[backend] >= least_use && backend_runs(backend, language)))
        backend++;
    return backend;
}

static bool matches(const char *filter, const struct device_info *device)
{
    if (strcasecmp(filter, "gpu") == 0 || strcasecmp(filter, "cpu") == 0)
        return device->is_gpu == (strcasecmp(filter, "gpu") == 0);
    return strcasecmp(filter, backend_names[device->backend]) == 0 ||
           strcasestr(device->name, filter);
}

static enum device_use use_of(const struct placement_needs *needs, const struct device_info *device)
{
    bool allowed = needs->filter_count == 0;
    for (size_t i = 0; i < needs->filter_count; i++)
        allowed |= matches(needs->filters[i], device);
    if (allowed && needs->variants[device->backend])
        return DEVICE_FOR_TUNING;
    return needs->references[device->backend] ? DEVICE_FOR_REFERENCES : DEVICE_UNUSED;
}

static void give(struct placement *placement, const struct device_info *device, enum device_use use)
{
    if (use > placement->uses[device->backend]) {
        placement->uses[device->backend] = use;
        placement->devices[device->backend] = *device;
    }
}

/* The first GPU that nobody holds, under every back end that sees it. */
static void claim_gpu(const struct job *job, size_t rank, struct map *claimed)
{
    const char *uuid = NULL;
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        const struct device_list *list = &job->views[rank].lists[backend];
        for (size_t i = 0; i < list->count; i++) {
            const struct device_info *device = &list->devices[i];
            enum device_use use = use_of(job->needs, device);
            bool unclaimed = false;
            if (device->is_gpu && !uuid && use != DEVICE_UNUSED)
                map_entry(claimed, device->uuid, strlen(device->uuid), &unclaimed);
            uuid = unclaimed ? device->uuid : uuid;
            if (device->uuid == uuid)
                give(&job->placements[rank], device, use);
        }
    }
}

static void give_cpu(const struct job *job, size_t rank, enum backend backend, enum device_use most)
{
    const struct device_list *list = &job->views[rank].lists[backend];
    for (size_t i = 0; i < list->count; i++) {
        enum device_use use = use_of(job->needs, &list->devices[i]);
        if (!list->devices[i].is_gpu)
            give(&job->placements[rank], &list->devices[i], use < most ? use : most);
    }
}

static bool tunes_on_gpu(const struct placement *placement, enum backend backend)
{
    return placement->uses[backend] == DEVICE_FOR_TUNING && placement->devices[backend].is_gpu;
}

static bool holds_gpu(const struct placement *placement)
{
    bool holds = false;
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        holds |= tunes_on_gpu(placement, backend);
    return holds;
}

/* GPU hours are dear, so ranks without one take the CPU's work if there are any. A language that
 * some GPU of the job runs is tuned on CPUs only if --device asks for that. */
static void assign_cpus(const struct job *job)
{
    size_t first = job->ranks > 1;
    bool any_without_gpu = false;
    for (size_t rank = first; rank < job->ranks; rank++)
        any_without_gpu |= !holds_gpu(&job->placements[rank]);
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        bool on_gpu = false;
        for (size_t rank = 0; rank < job->ranks; rank++)
            on_gpu |= tunes_on_gpu(&job->placements[rank], backend);
        for (size_t rank = 0; rank < job->ranks; rank++) {
            bool tunes = rank >= first && (!on_gpu || job->needs->filter_count) &&
                         !(any_without_gpu && holds_gpu(&job->placements[rank]));
            give_cpu(job, rank, backend, tunes ? DEVICE_FOR_TUNING : DEVICE_FOR_REFERENCES);
        }
    }
}

/* Ranks that tune on the CPU get equal shares, so that their times compare. */
static void split_cores(const struct job *job, const size_t *sharers, size_t count, cpu_set_t cores)
{
    size_t total = (size_t)CPU_COUNT(&cores), spare = total > count ? total % count : 0;
    size_t core = 0;
    for (size_t i = 0; i < count && total; i++) {
        struct placement *placement = &job->placements[sharers[i]];
        size_t share = total > count ? total / count : 1;
        if (spare && holds_gpu(placement)) {
            share++;
            spare--;
        }
        for (; share; core = (core + 1) % CPU_SETSIZE) {
            if (CPU_ISSET(core, &cores)) {
                CPU_SET(core, &placement->cores);
                share--;
            }
        }
        int32_t compilers = CPU_COUNT(&placement->cores);
        int32_t quota = (job->views[sharers[i]].core_quota + (int32_t)count - 1) / (int32_t)count;
        compilers = quota && quota < compilers ? quota : compilers;
        placement->compilers = job->needs->compilers ? job->needs->compilers : compilers;
    }
}

static void assign_cores(const struct job *job, const size_t *ranks, size_t count)
{
    cpu_set_t granted;
    CPU_ZERO(&granted);
    for (size_t i = 0; i < count; i++)
        CPU_OR(&granted, &granted, &job->views[ranks[i]].granted);
    size_t *sharers = memory_new(count, sizeof *sharers);
    for (size_t i = 0; i < count; i++) {
        const struct placement *placement = &job->placements[ranks[i]];
        if (!placement_works(placement) || placement->compilers)
            continue;
        const cpu_set_t *reachable = &job->views[ranks[i]].reachable;
        size_t sharing = 0;
        for (size_t j = i; j < count; j++)
            if (placement_works(&job->placements[ranks[j]]) &&
                CPU_EQUAL(reachable, &job->views[ranks[j]].reachable))
                sharers[sharing++] = ranks[j];
        cpu_set_t cores;
        CPU_AND(&cores, &granted, reachable);
        split_cores(job, sharers, sharing, cores);
    }
    free(sharers);
}

struct placement *placement_decide(struct arena *arena, const struct rank_view *views, size_t ranks,
                                   const struct placement_needs *needs)
{
    struct job job = {views, arena_new(arena, ranks, sizeof *job.placements), ranks, needs};
    struct map claimed = {0};
    for (size_t turn = 1; turn <= ranks; turn++) {
        job.placements[turn % ranks].host = views[turn % ranks].host;
        claim_gpu(&job, turn % ranks, &claimed);
    }
    map_free(&claimed);
    assign_cpus(&job);

    size_t *neighbours = memory_new(ranks, sizeof *neighbours);
    for (size_t leader = 0; leader < ranks; leader++) {
        size_t count = 0;
        for (size_t rank = leader; rank < ranks && (size_t)views[leader].node == leader; rank++)
            if (views[rank].node == views[leader].node)
                neighbours[count++] = rank;
        if (count)
            assign_cores(&job, neighbours, count);
    }
    free(neighbours);
    return job.placements;
}

void rank_view_wire(struct wire *wire, struct rank_view *view)
{
    WIRE(wire, view->node);
    wire_name(wire, &view->host);
    WIRE(wire, view->granted);
    WIRE(wire, view->reachable);
    WIRE(wire, view->core_quota);
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        device_list_wire(wire, &view->lists[backend]);
}

void placement_wire(struct wire *wire, struct placement *placement)
{
    wire_name(wire, &placement->host);
    WIRE(wire, placement->cores);
    WIRE(wire, placement->compilers);
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        WIRE_ENUM(wire, placement->uses[backend], DEVICE_USE_COUNT);
        if (placement->uses[backend] != DEVICE_UNUSED)
            device_info_wire(wire, &placement->devices[backend]);
    }
}
