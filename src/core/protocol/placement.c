#include "core/protocol/placement.h"

#include <string.h>

#include "base/map.h"
#include "core/load/repository/repository.h"

struct deal {
    const struct rank_view *views;
    struct placement *placements;
    size_t ranks;
    const struct placement_needs *needs;
    bool rests_second_dies;
};

static const struct device_info *placement_gpu(const struct placement *placement);

/* Splits each node's cores among its working ranks. */

/* NULL if that is unknown. */
static const cpu_set_t *view_cores_near(const struct rank_view *view,
                                        const struct device_info *device)
{
    for (size_t i = 0; device && i < view->neighbourhood_count; i++)
        if (view->neighbourhoods[i].uuid == device->uuid)
            return &view->neighbourhoods[i].cores;
    return NULL;
}

/* Moves cores, of those in `among` if that is given, until the rank has its share. */
static void take_cores(const struct rank_view *view, struct placement *placement, int share,
                       cpu_set_t *free_cores, const cpu_set_t *among)
{
    int held = CPU_COUNT(&placement->cores);
    for (size_t turn = 0; turn < view->order_count + CPU_SETSIZE && held < share; turn++) {
        size_t core = turn < view->order_count ? view->core_order[turn] : turn - view->order_count;
        if (CPU_ISSET(core, free_cores) && (!among || CPU_ISSET(core, among))) {
            CPU_CLR(core, free_cores);
            CPU_SET(core, &placement->cores);
            held++;
        }
    }
}

/* Ranks that tune on the CPU get equal shares, so that their times compare. Those with a GPU
 * choose first, near it, and get what is left over. */
static void split_cores(const struct deal *deal, const size_t *sharers, size_t count,
                        cpu_set_t cores)
{
    int total = CPU_COUNT(&cores), sharing = (int)count,
        spare = total > sharing ? total % sharing : 0;
    int *shares = memory_new(count, sizeof *shares);
    cpu_set_t free_cores = cores;
    for (size_t i = 0; i < count; i++) {
        struct placement *placement = &deal->placements[sharers[i]];
        const struct rank_view *view = &deal->views[sharers[i]];
        const cpu_set_t *near = view_cores_near(view, placement_gpu(placement));
        shares[i] =
            (total > sharing ? total / sharing : 1) + (placement_gpu(placement) && spare-- > 0);
        if (near)
            take_cores(view, placement, shares[i], &free_cores, near);
    }
    for (size_t i = 0; i < count; i++) {
        struct placement *placement = &deal->placements[sharers[i]];
        const struct rank_view *view = &deal->views[sharers[i]];
        if (CPU_COUNT(&free_cores) == 0) /* more ranks than cores */
            free_cores = cores;
        take_cores(view, placement, shares[i], &free_cores, NULL);
        int32_t quota = (view->core_quota + sharing - 1) / sharing;
        placement->compilers = quota && quota < shares[i] ? quota : shares[i];
        if (deal->needs->compilers)
            placement->compilers = deal->needs->compilers;
    }
    free(shares);
}

static void deal_node(const struct deal *deal, const size_t *ranks, size_t count)
{
    cpu_set_t granted;
    CPU_ZERO(&granted);
    for (size_t i = 0; i < count; i++)
        CPU_OR(&granted, &granted, &deal->views[ranks[i]].granted);
    size_t *sharers = memory_new(count, sizeof *sharers);
    for (size_t i = 0; i < count; i++) {
        const struct placement *placement = &deal->placements[ranks[i]];
        if (!placement_works(placement) || placement->compilers)
            continue;
        const cpu_set_t *reachable = &deal->views[ranks[i]].reachable;
        size_t sharing = 0;
        for (size_t j = i; j < count; j++)
            if (placement_works(&deal->placements[ranks[j]]) &&
                CPU_EQUAL(reachable, &deal->views[ranks[j]].reachable))
                sharers[sharing++] = ranks[j];
        cpu_set_t cores;
        CPU_AND(&cores, &granted, reachable);
        split_cores(deal, sharers, sharing, cores);
    }
    free(sharers);
}

static void deal_cores(const struct deal *deal)
{
    const struct rank_view *views = deal->views;
    size_t ranks = deal->ranks;
    size_t *neighbours = memory_new(ranks, sizeof *neighbours);
    for (size_t leader = 0; leader < ranks; leader++) {
        size_t count = 0;
        for (size_t rank = leader; rank < ranks && (size_t)views[leader].node == leader; rank++)
            if (views[rank].node == views[leader].node)
                neighbours[count++] = rank;
        if (count)
            deal_node(deal, neighbours, count);
    }
    free(neighbours);
}

void placement_needs_add(struct placement_needs *needs, const struct problem *problem)
{
    needs->has_repositories |= problem->repository != NULL;
    needs->insists_on_cpu |= problem->repository && problem->repository->device == REPOSITORY_CPU;
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        for (size_t i = 0; i < problem->variant_count; i++)
            needs->variants[backend] |= problem->class->runs_on(&problem->variants[i], backend);
        /* PyTorch takes a GPU only if the kernels use that too. */
        bool is_aside = problem->reference && problem->reference->language == LANGUAGE_TORCH &&
                        backend != BACKEND_CPU && !needs->variants[backend];
        if (problem->reference && !is_aside)
            needs->references[backend] |= backend_runs(backend, problem->reference->language);
    }
}

bool placement_works(const struct placement *placement)
{
    bool works = false;
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        works |= placement->uses[backend] == DEVICE_FOR_TUNING || placement->builds[backend];
    return works;
}

enum backend placement_backend(const struct placement *placement, enum language language,
                               enum device_use least_use)
{
    enum backend backend = 0;
    for (; language == LANGUAGE_TORCH && backend < BACKEND_COUNT; backend++)
        if (backends[backend].is_cuda_like && placement->uses[backend] >= least_use)
            return backend;
    backend = 0;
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

enum device_use placement_use_of(const struct placement_needs *needs,
                                 const struct device_info *device)
{
    bool allowed = needs->filter_count == 0;
    for (size_t i = 0; i < needs->filter_count; i++)
        allowed |= matches(needs->filters[i], device);
    if (allowed && needs->variants[device->backend])
        return DEVICE_FOR_TUNING;
    return needs->references[device->backend] ? DEVICE_FOR_REFERENCES : DEVICE_UNUSED;
}

bool placement_may_match(const struct placement_needs *needs, enum backend backend)
{
    bool may = needs->filter_count == 0;
    for (size_t i = 0; i < needs->filter_count; i++) {
        enum backend named = 0;
        while (named < BACKEND_COUNT && strcasecmp(needs->filters[i], backend_names[named]) != 0)
            named++;
        /* "cpu" is also a kind of device, which other back ends offer too. */
        may |= named == backend || named == BACKEND_COUNT ||
               (named == BACKEND_CPU && !backends[backend].is_cuda_like);
    }
    return may;
}

static void give(struct placement *placement, const struct device_info *device, enum device_use use)
{
    if (use > placement->uses[device->backend]) {
        placement->uses[device->backend] = use;
        placement->devices[device->backend] = *device;
    }
}

static bool can_run_near(const struct rank_view *view, const struct device_info *device)
{
    const cpu_set_t *near = view_cores_near(view, device);
    cpu_set_t both = view->reachable;
    if (near)
        CPU_AND(&both, &both, near);
    return CPU_COUNT(&both) > 0;
}

/* The first that nobody holds; but a rank that is confined to some cores prefers one near them. */
static const char *find_free_gpu(const struct deal *deal, const struct rank_view *view,
                                 const struct map *claimed)
{
    const char *far = NULL;
    for (enum backend backend = 0; backend < BACKEND_COUNT && !far; backend++) {
        for (size_t i = 0; i < view->lists[backend].count; i++) {
            const struct device_info *device = &view->lists[backend].devices[i];
            if (!device->is_gpu || placement_use_of(deal->needs, device) == DEVICE_UNUSED ||
                (device->is_second_die && deal->rests_second_dies) ||
                map_find(claimed, device->uuid, strlen(device->uuid)))
                continue;
            if (can_run_near(view, device))
                return device->uuid;
            far = far ? far : device->uuid;
        }
    }
    return far;
}

/* The rank gets it under every back end that sees it. */
static void claim_gpu(const struct deal *deal, size_t rank, struct map *claimed)
{
    const struct rank_view *view = &deal->views[rank];
    const char *uuid = find_free_gpu(deal, view, claimed);
    if (uuid)
        map_entry(claimed, uuid, strlen(uuid), NULL);
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        for (size_t i = 0; i < view->lists[backend].count; i++)
            if (view->lists[backend].devices[i].uuid == uuid)
                give(&deal->placements[rank], &view->lists[backend].devices[i],
                     placement_use_of(deal->needs, &view->lists[backend].devices[i]));
}

static void give_cpu(const struct deal *deal, size_t rank, enum backend backend,
                     enum device_use most)
{
    const struct device_list *list = &deal->views[rank].lists[backend];
    for (size_t i = 0; i < list->count; i++) {
        enum device_use use = placement_use_of(deal->needs, &list->devices[i]);
        if (!list->devices[i].is_gpu)
            give(&deal->placements[rank], &list->devices[i], use < most ? use : most);
    }
}

static bool tunes_on_gpu(const struct placement *placement, enum backend backend)
{
    return placement->uses[backend] == DEVICE_FOR_TUNING && placement->devices[backend].is_gpu;
}

/* NULL if it tunes on none. */
static const struct device_info *placement_gpu(const struct placement *placement)
{
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        if (tunes_on_gpu(placement, backend))
            return &placement->devices[backend];
    return NULL;
}

/* GPU hours are dear, so ranks without one take the CPU's work if there are any. A language that
 * some GPU of the job runs is tuned on CPUs only if --device asks for that. */
static void assign_cpus(const struct deal *deal)
{
    size_t first = deal->ranks > 1;
    bool any_without_gpu = false;
    for (size_t rank = first; rank < deal->ranks; rank++)
        any_without_gpu |= !placement_gpu(&deal->placements[rank]);
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        bool on_gpu = false;
        for (size_t rank = 0; rank < deal->ranks; rank++)
            on_gpu |= tunes_on_gpu(&deal->placements[rank], backend);
        for (size_t rank = 0; rank < deal->ranks; rank++) {
            bool tunes = rank >= first && (!on_gpu || deal->needs->filter_count) &&
                         !(any_without_gpu && placement_gpu(&deal->placements[rank]));
            give_cpu(deal, rank, backend, tunes ? DEVICE_FOR_TUNING : DEVICE_FOR_REFERENCES);
        }
    }
}

/* A binary must not depend on who built it, so the compilers have to be the same. */
static void assign_builders(const struct deal *deal, enum backend backend)
{
    struct map wanted = {0};
    for (size_t rank = 0; rank < deal->ranks; rank++) {
        const struct placement *placement = &deal->placements[rank];
        const char *compiler = placement->devices[backend].compiler;
        if (placement->uses[backend] == DEVICE_FOR_TUNING)
            map_entry(&wanted, compiler, strlen(compiler), NULL);
    }
    for (size_t rank = 1; rank < deal->ranks && wanted.count; rank++) {
        struct placement *placement = &deal->placements[rank];
        const char *compiler = placement->compiler_names[backend] =
            deal->views[rank].lists[backend].compiler;
        placement->builds[backend] = !placement_gpu(placement) &&
                                     placement->uses[backend] != DEVICE_FOR_TUNING &&
                                     map_find(&wanted, compiler, strlen(compiler));
    }
    map_free(&wanted);
}

/* A card's one energy counter includes its second die, which must therefore stay idle. A job that
 * has only second dies takes them, so that its first trial can tell the user why it fails. */
static bool must_rest_second_dies(const struct deal *deal)
{
    for (size_t rank = 0; rank < deal->ranks && deal->needs->measures_energy; rank++) {
        const struct device_list *list = &deal->views[rank].lists[BACKEND_HIP];
        for (size_t i = 0; i < list->count; i++)
            if (!list->devices[i].is_second_die)
                return true;
    }
    return false;
}

struct placement *placement_decide(struct arena *arena, const struct rank_view *views, size_t ranks,
                                   const struct placement_needs *needs)
{
    struct deal deal = {views, arena_new(arena, ranks, sizeof *deal.placements), ranks, needs,
                        false};
    deal.rests_second_dies = must_rest_second_dies(&deal);
    struct map claimed = {0};
    for (size_t turn = 1; turn <= ranks; turn++) {
        const struct rank_view *view = &views[turn % ranks];
        deal.placements[turn % ranks] = (struct placement){.host = view->host,
                                                           .compiler_bytes = view->compiler_bytes,
                                                           .executor_bytes = view->executor_bytes,
                                                           .thread_limit = view->thread_limit};
        claim_gpu(&deal, turn % ranks, &claimed);
    }
    map_free(&claimed);
    bool spares_cpus = false;
    for (size_t rank = 0; rank < ranks && needs->has_repositories && !needs->insists_on_cpu; rank++)
        spares_cpus |= placement_gpu(&deal.placements[rank]) != NULL;
    if (!spares_cpus)
        assign_cpus(&deal);
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        if (backends[backend].compiles_anywhere && !needs->has_repositories)
            assign_builders(&deal, backend);
    deal_cores(&deal);

    return deal.placements;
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
    confinement_wire(wire, &view->confinement);
    WIRE(wire, view->compiler_bytes);
    WIRE(wire, view->executor_bytes);
    WIRE(wire, view->thread_limit);
    WIRE_ARRAY(wire, view->core_order, view->order_count);
    wire_raw(wire, view->core_order, view->order_count * sizeof *view->core_order);
    WIRE_ARRAY(wire, view->neighbourhoods, view->neighbourhood_count);
    for (size_t i = 0; i < view->neighbourhood_count; i++) {
        wire_name(wire, &view->neighbourhoods[i].uuid);
        WIRE(wire, view->neighbourhoods[i].cores);
    }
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
