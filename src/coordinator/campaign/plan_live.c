/* Finds the studies that the job's devices can run. */
#include <string.h>

#include "base/log.h"
#include "coordinator/campaign/planner.h"
#include "core/problem/openmp.h"

struct site {
    struct planner planner;
    struct map pools;
};

/* Workers are interchangeable if they also agree in cores, and in the references they can run. */
static uint32_t find_pool(struct site *site, const struct placement *placement,
                          const struct device_info *device)
{
    struct campaign *campaign = site->planner.campaign;
    struct hasher hasher = hasher_begin("fleet");
    hasher_digest(&hasher, "class", device_class_identity(device));
    hasher_integer(&hasher, "cores", device->is_gpu ? 0 : CPU_COUNT(&placement->cores));
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        hasher_integer(&hasher, "has", placement->uses[backend] != DEVICE_UNUSED);
    struct digest key = hasher_end(&hasher);
    bool added;
    struct map_entry *entry = map_entry(&site->pools, &key, sizeof key, &added);
    if (added) {
        entry->value = campaign->pools.count;
        ARRAY_PUSH(campaign->pools, (struct device_pool){.device = *device, .example = placement});
    }
    return (uint32_t)entry->value;
}

static void add_measuring_slots(struct site *site, const struct placement *placements)
{
    struct campaign *campaign = site->planner.campaign;
    for (size_t rank = 0; rank < campaign->worker_count; rank++) {
        const struct placement *placement = &placements[rank];
        campaign->worker_plans[rank].placement = placement;
        for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
            const struct device_info *device = &placement->devices[backend];
            if (placement->uses[backend] == DEVICE_FOR_TUNING)
                planner_add_slot(&site->planner, rank, find_pool(site, placement, device), device);
        }
    }
}

static void add_building_slots(struct campaign *campaign)
{
    for (size_t rank = 0; rank < campaign->worker_count; rank++) {
        struct worker_plan *worker_plan = &campaign->worker_plans[rank];
        for (uint32_t pool = 0; pool < campaign->pools.count; pool++) {
            const struct device_info *device = &campaign->pools.items[pool].device;
            if (worker_plan->placement->builds[device->backend] &&
                strcmp(worker_plan->placement->compiler_names[device->backend], device->compiler) ==
                    0)
                ARRAY_PUSH(worker_plan->slots, (struct device_slot){.rank = (int)rank,
                                                                    .pool = pool,
                                                                    .device = *device,
                                                                    .only_builds = true});
        }
    }
}

static enum cache_policy choose_cache_policy(const struct campaign *campaign,
                                             const struct problem *problem,
                                             const struct device_info *device)
{
    if (campaign->options.cache_policy != CACHE_AUTO)
        return campaign->options.cache_policy;
    if (problem->cache_policy != CACHE_AUTO)
        return problem->cache_policy;
    return device->is_gpu ? CACHE_COLD : CACHE_WARM;
}

/* Classes that share a model's name are told apart by what differs. */
static void name_class(const struct site *site, size_t pool, bool threaded, struct study_row *row)
{
    struct campaign *campaign = site->planner.campaign;
    const struct device_info *device = &campaign->pools.items[pool].device;
    int cores = CPU_COUNT(&campaign->pools.items[pool].example->cores);
    bool other_software = false, other_cores = false;
    row->device_class = device_class_identity(device);
    for (size_t i = 0; i < campaign->pools.count; i++) {
        const struct device_info *other = &campaign->pools.items[i].device;
        if (i == pool || other->backend != device->backend ||
            strcmp(other->name, device->name) != 0)
            continue;
        bool same_class = digest_equal(device_class_identity(other), row->device_class);
        other_software |= !same_class;
        other_cores |=
            same_class && threaded && CPU_COUNT(&campaign->pools.items[i].example->cores) != cores;
    }
    const char *ending = backends[device->backend].suffix;
    row->device = arena_printf(&campaign->arena, "%s%s", device->name, ending ? ending : "");
    if (other_software)
        row->device =
            arena_printf(&campaign->arena, "%s [%s, %s, %.4s]", row->device, device->driver,
                         device->compiler, digest_hex(row->device_class).text);
    if (other_cores) {
        row->device = arena_printf(&campaign->arena, "%s [%d cores]", row->device, cores);
        struct hasher hasher = hasher_begin("device-share/1");
        hasher_digest(&hasher, "device class", row->device_class);
        hasher_integer(&hasher, "cores", cores);
        row->device_class = hasher_end(&hasher);
    }
}

/* Fewer threads than cores give other times, and may hide a race. */
static const char *describe_threads(struct arena *arena, const struct variant *variant,
                                    const struct placement *placement)
{
    int cores = CPU_COUNT(&placement->cores), threads = placement->thread_limit;
    return threads && threads < cores && openmp_is_enabled(variant->options, variant->option_count)
               ? arena_printf(arena, "%d cores, %d threads", cores, threads)
               : arena_printf(arena, "%d cores", cores);
}

static int describe_study(struct site *site, size_t pool, struct study *study, struct error *error)
{
    struct campaign *campaign = site->planner.campaign;
    struct arena *arena = &campaign->arena;
    const struct device_info *device = &campaign->pools.items[pool].device;
    const struct problem *problem = campaign->problems[study->problem];
    const struct variant *variant = &problem->variants[study->variant];
    struct workload workload;
    if (workload_resolve(arena, problem, problem->sizes[study->size], &workload, error) != 0)
        return -1;
    bool threaded = !device->is_gpu && variant_is_threaded(variant);
    const struct placement *placement = campaign->pools.items[pool].example;
    struct study_row *row = &study->description;
    *row = (struct study_row){
        .workload = workload.identity,
        .compilation = variant_compilation(problem, variant, device),
        .variant = variant->name,
        .size = problem->sizes[study->size],
        .cache_policy = choose_cache_policy(campaign, problem, device),
        .protocol = threaded ? arena_printf(arena, "%s, %s", problem->class->protocol,
                                            describe_threads(arena, variant, placement))
                             : problem->class->protocol,
        .flops = workload.flops,
        .bytes = workload.bytes,
        .objective = campaign->options.objective};
    if (problem->class->own_metric) {
        const struct measure *metric = problem->class->own_metric(variant, &row->workload);
        row->cache_policy = CACHE_AUTO;
        row->objective = OBJECTIVE_METRIC;
        row->metric = metric->name;
        row->unit = metric->unit;
        row->maximised = metric->maximised;
    }
    name_class(site, pool, threaded, row);
    row->identity = study_identity(problem, variant, row);
    return 0;
}

static int plan_study(struct site *site, size_t pool, struct study draft, struct error *error)
{
    const struct campaign *campaign = site->planner.campaign;
    const struct problem *problem = campaign->problems[draft.problem];
    if (describe_study(site, pool, &draft, error) != 0)
        return -1;
    if (planner_share_study(&site->planner, pool, draft.description.identity))
        return 0;
    draft.space = space_create(&problem->variants[draft.variant], draft.description.size,
                               &campaign->pools.items[pool].device.limits, error);
    if (!draft.space)
        return error_context(error, "%s", problem->path);
    return planner_add_study(&site->planner, pool, draft, error);
}

static bool has_gpu_for(const struct campaign *campaign, const struct problem *problem)
{
    for (size_t i = 0; i < campaign->pools.count; i++) {
        const struct device_info *device = &campaign->pools.items[i].device;
        if (device->is_gpu && problem->class->runs_on(problem->variants, device->backend))
            return true;
    }
    return false;
}

static int plan_variant(struct site *site, uint32_t problem_index, uint32_t variant_index,
                        struct error *error)
{
    struct campaign *campaign = site->planner.campaign;
    const struct problem *problem = campaign->problems[problem_index];
    const struct variant *variant = &problem->variants[variant_index],
                         *reference = problem->reference;
    const struct variant *homeless = variant;
    const char *unsuited = NULL;
    bool skips_cpus = problem->class->prefers_gpus && has_gpu_for(campaign, problem);
    for (size_t pool = 0; pool < campaign->pools.count; pool++) {
        const struct device_info *device = &campaign->pools.items[pool].device;
        if (!problem->class->runs_on(variant, device->backend) || (skips_cpus && !device->is_gpu))
            continue;
        if (!variant_suits(variant, device->architecture)) {
            unsuited = device->architecture;
            continue;
        }
        if (reference && placement_backend(campaign->pools.items[pool].example, reference->language,
                                           DEVICE_FOR_REFERENCES) == BACKEND_COUNT) {
            homeless = homeless ? reference : NULL;
            continue;
        }
        homeless = NULL;
        for (uint32_t size = 0; size < problem->size_count; size++) {
            struct study draft = {.problem = problem_index, .variant = variant_index, .size = size};
            if (plan_study(site, pool, draft, error) != 0)
                return -1;
        }
    }
    if (unsuited)
        log_note("%s: skipping the variant %s on %s: it is for %s", problem->path, variant->name,
                 unsuited, variant_architectures_text(&campaign->arena, variant));
    if (homeless && problem->class->no_device)
        log_warning("%s: skipping it: %s", problem->path, problem->class->no_device);
    else if (homeless && !(unsuited && homeless == variant))
        log_warning("%s: skipping the variant %s: no device in use runs %s%s", problem->path,
                    variant->name, language_names[homeless->language],
                    homeless == variant ? "" : ", as its reference needs");
    return 0;
}

struct campaign *campaign_plan(struct problem *const *problems, size_t problem_count,
                               const struct placement *placements, size_t ranks,
                               const struct campaign_options *options, struct error *error)
{
    struct site site = {.planner = planner_begin(problems, problem_count, ranks, options)};
    add_measuring_slots(&site, placements);
    add_building_slots(site.planner.campaign);
    int result = 0;
    for (uint32_t problem = 0; problem < problem_count; problem++)
        for (uint32_t variant = 0; variant < problems[problem]->variant_count && result == 0;
             variant++)
            result = plan_variant(&site, problem, variant, error);
    map_free(&site.pools);
    return planner_end(&site.planner, result, error);
}
