/* Splits each node's cores among its working ranks. */
#include "model/placement_private.h"

const cpu_set_t *view_cores_near(const struct rank_view *view, const struct device_info *device)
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

void deal_cores(const struct deal *deal)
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
