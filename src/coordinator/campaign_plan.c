#include <math.h>
#include <string.h>

#include "base/log.h"
#include "coordinator/campaign.h"

struct planner {
    struct campaign *campaign;
    struct map fleets, studies, contests;     /* each to an index */
    ARRAY(const struct placement *) examples; /* for each fleet, one of its workers */
    bool any_empty;
    struct error why_empty;
};

const char *contest_label(struct arena *arena, const struct contest *contest)
{
    const struct study_row *row = &contest->studies.items[0]->description;
    return arena_printf(arena, "%s%s%s on %s", contest->problem->name, row->size.count ? " " : "",
                        config_string(arena, row->size), row->device);
}

static size_t *index_of(struct map *map, struct digest key, bool *added)
{
    return &map_entry(map, &key, sizeof key, added)->value;
}

/* Workers are interchangeable if they also agree in cores, and in the references they can run. */
static uint32_t find_fleet(struct planner *planner, const struct placement *placement,
                           const struct device_info *device)
{
    struct campaign *campaign = planner->campaign;
    struct hasher hasher = hasher_begin("fleet");
    hasher_digest(&hasher, "class", device_class_identity(device));
    hasher_integer(&hasher, "cores", device->is_gpu ? 0 : CPU_COUNT(&placement->cores));
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++)
        hasher_integer(&hasher, "has", placement->uses[backend] != DEVICE_UNUSED);
    bool added;
    size_t *index = index_of(&planner->fleets, hasher_end(&hasher), &added);
    if (added) {
        *index = campaign->fleets.count;
        ARRAY_PUSH(campaign->fleets, (struct fleet){.device = *device});
        ARRAY_PUSH(planner->examples, placement);
    }
    campaign->fleets.items[*index].members++;
    return (uint32_t)*index;
}

static void seat_workers(struct planner *planner, const struct placement *placements)
{
    struct campaign *campaign = planner->campaign;
    for (size_t rank = 0; rank < campaign->member_count; rank++) {
        const struct placement *placement = &placements[rank];
        campaign->members[rank].placement = placement;
        for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
            const struct device_info *device = &placement->devices[backend];
            if (placement->uses[backend] == DEVICE_FOR_TUNING)
                ARRAY_PUSH(campaign->members[rank].seats,
                           (struct seat){.fleet = find_fleet(planner, placement, device),
                                         .device = *device});
        }
    }
}

static bool is_threaded(const struct variant *variant)
{
    bool threaded = variant->language != LANGUAGE_C;
    for (size_t i = 0; i < variant->option_count; i++)
        threaded |= strstr(variant->options[i], "openmp") || strstr(variant->options[i], "pthread");
    return threaded;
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

static int describe_study(struct planner *planner, size_t fleet, struct study *study,
                          struct error *error)
{
    struct campaign *campaign = planner->campaign;
    struct arena *arena = &campaign->arena;
    const struct device_info *device = &campaign->fleets.items[fleet].device;
    const struct problem *problem = campaign->problems[study->problem];
    const struct variant *variant = &problem->variants[study->variant];
    struct workload workload;
    if (workload_resolve(arena, problem, problem->sizes[study->size], &workload, error) != 0)
        return -1;
    struct study_row *row = &study->description;
    *row = (struct study_row){
        .workload = workload.identity,
        .device_class = device_class_identity(device),
        .variant = variant->name,
        .size = problem->sizes[study->size],
        .device = device->backend == BACKEND_OPENCL
                      ? arena_printf(arena, "%s (OpenCL)", device->name)
                      : device->name,
        .cache_policy = choose_cache_policy(campaign, problem, device),
        .protocol = !device->is_gpu && is_threaded(variant)
                        ? arena_printf(arena, TIMING_PROTOCOL ", %d cores",
                                       CPU_COUNT(&planner->examples.items[fleet]->cores))
                        : TIMING_PROTOCOL,
        .flops = workload.flops,
        .bytes = workload.bytes};
    struct hasher hasher = hasher_begin("study/1");
    hasher_string(&hasher, "problem", problem->name);
    hasher_string(&hasher, "variant name", variant->name);
    hasher_digest(&hasher, "variant", variant->identity);
    hasher_digest(&hasher, "workload", row->workload);
    hasher_digest(&hasher, "device class", row->device_class);
    hasher_string(&hasher, "cache policy", cache_policy_names[row->cache_policy]);
    hasher_string(&hasher, "protocol", row->protocol);
    row->identity = hasher_end(&hasher);
    return 0;
}

static int join_contest(struct planner *planner, struct study *study, enum backend backend,
                        struct error *error)
{
    struct campaign *campaign = planner->campaign;
    const struct problem *problem = campaign->problems[study->problem];
    const struct study_row *row = &study->description;
    struct hasher hasher = hasher_begin("contest");
    hasher_string(&hasher, "problem", problem->name);
    hasher_digest(&hasher, "size", config_identity(row->size));
    hasher_digest(&hasher, "device class", row->device_class);
    hasher_integer(&hasher, "cache policy", row->cache_policy);
    bool added;
    size_t *index = index_of(&planner->contests, hasher_end(&hasher), &added);
    if (added) {
        struct contest *contest = arena_new(&campaign->arena, 1, sizeof *contest);
        *contest = (struct contest){.problem = problem,
                                    .backend = backend,
                                    .best_ms = NAN,
                                    .needs_anchor = !problem_has_reference(problem)};
        *index = campaign->contests.count;
        ARRAY_PUSH(campaign->contests, contest);
    }
    study->contest = campaign->contests.items[*index];
    for (size_t i = 0; i < study->contest->studies.count; i++) {
        const struct study *rival = study->contest->studies.items[i];
        if (rival->problem != study->problem &&
            (!digest_equal(rival->description.workload, row->workload) ||
             strcmp(rival->description.variant, row->variant) == 0))
            return error_set(error, ERROR_INPUT,
                             "%s and %s are both named '%s', and their results could not be told "
                             "apart; change one \"name\"",
                             campaign->problems[rival->problem]->path, problem->path,
                             problem->name);
    }
    ARRAY_PUSH(study->contest->studies, study);
    return 0;
}

static void set_goals(struct campaign *campaign, struct study *study)
{
    const struct campaign_options *options = &campaign->options;
    uint64_t budget =
        options->budget ? options->budget : campaign->problems[study->problem]->budget;
    uint64_t valid = 0;
    bool counted = space_count(study->space, &valid);
    study->budget = budget ? budget : UINT64_MAX;
    study->planned = counted && valid < study->budget ? valid : budget;
    study->most_in_flight = options->in_flight ? options->in_flight : UINT64_MAX;

    bool is_first = study->contest->studies.count == 1;
    const struct variant *variant = space_variant(study->space);
    if (!is_first && variant->defaults.count == 0)
        return;
    study->defaults = memory_new(space_dimensions(study->space), sizeof *study->defaults);
    bool usable = space_baseline(study->space, study->defaults);
    struct config first = space_config(&campaign->arena, study->space, study->defaults);
    if (is_first)
        study->contest->baseline = first;
    if (!usable && variant->defaults.count && is_first)
        log_warning("%s: the defaults of %s break a constraint, so the baseline is %s",
                    contest_label(&campaign->arena, study->contest), variant->name,
                    config_string(&campaign->arena, first));
}

static int plan_study(struct planner *planner, size_t fleet, struct study draft,
                      struct error *error)
{
    struct campaign *campaign = planner->campaign;
    const struct problem *problem = campaign->problems[draft.problem];
    const struct device_info *device = &campaign->fleets.items[fleet].device;
    if (describe_study(planner, fleet, &draft, error) != 0)
        return -1;
    const struct map_entry *known =
        map_find(&planner->studies, &draft.description.identity, sizeof(struct digest));
    if (known) {
        ARRAY_PUSH(campaign->fleets.items[fleet].studies, campaign->studies.items[known->value]);
        return 0;
    }
    draft.space = space_create(&problem->variants[draft.variant], draft.description.size,
                               &device->limits, error);
    if (!draft.space)
        return error_context(error, "%s", problem->path);
    struct error empty;
    if (space_require_any(draft.space, &empty) != 0) {
        if (planner->any_empty)
            log_warning("%s", planner->why_empty.message);
        planner->why_empty = *error_format_context(&empty, "%s", problem->path);
        planner->any_empty = true;
        space_free(draft.space);
        return 0;
    }
    struct study *study = arena_copy(&campaign->arena, &draft, 1, sizeof draft);
    *index_of(&planner->studies, draft.description.identity, NULL) = campaign->studies.count;
    ARRAY_PUSH(campaign->studies, study);
    ARRAY_PUSH(campaign->fleets.items[fleet].studies, study);
    if (join_contest(planner, study, device->backend, error) != 0)
        return -1;
    set_goals(campaign, study);
    return 0;
}

static int plan_variant(struct planner *planner, uint32_t problem_index, uint32_t variant_index,
                        struct error *error)
{
    struct campaign *campaign = planner->campaign;
    const struct problem *problem = campaign->problems[problem_index];
    const struct variant *variant = &problem->variants[variant_index],
                         *reference = problem->reference;
    const struct variant *homeless = variant;
    for (size_t fleet = 0; fleet < campaign->fleets.count; fleet++) {
        if (!backend_runs(campaign->fleets.items[fleet].device.backend, variant->language))
            continue;
        if (reference && placement_backend(planner->examples.items[fleet], reference->language,
                                           DEVICE_FOR_REFERENCES) == BACKEND_COUNT) {
            homeless = homeless ? reference : NULL;
            continue;
        }
        homeless = NULL;
        for (uint32_t size = 0; size < problem->size_count; size++) {
            struct study draft = {.problem = problem_index, .variant = variant_index, .size = size};
            if (plan_study(planner, fleet, draft, error) != 0)
                return -1;
        }
    }
    if (homeless)
        log_warning("%s: skipping the variant %s: no device in use runs %s%s", problem->path,
                    variant->name, language_names[homeless->language],
                    homeless == variant ? "" : ", as its reference needs");
    return 0;
}

static int plan_all(struct planner *planner, struct error *error)
{
    struct campaign *campaign = planner->campaign;
    for (uint32_t problem = 0; problem < campaign->problem_count; problem++)
        for (uint32_t variant = 0; variant < campaign->problems[problem]->variant_count; variant++)
            if (plan_variant(planner, problem, variant, error) != 0)
                return -1;
    campaign->open_contests = campaign->contests.count;
    if (campaign->studies.count && planner->any_empty)
        log_warning("%s", planner->why_empty.message);
    if (campaign->studies.count)
        return 0;
    if (planner->any_empty)
        return error_set(error, ERROR_NO_CONFIGURATION, "%s", planner->why_empty.message);
    return error_set(error, ERROR_FAILED,
                     "no device can run any variant; `lode devices` says what is missing");
}

struct campaign *campaign_plan(struct problem *const *problems, size_t problem_count,
                               const struct placement *placements, size_t ranks,
                               const struct campaign_options *options, struct error *error)
{
    struct campaign *campaign = memory_new(1, sizeof *campaign);
    campaign->options = *options;
    campaign->problems = problems;
    campaign->problem_count = problem_count;
    campaign->member_count = ranks;
    campaign->members = arena_new(&campaign->arena, ranks, sizeof *campaign->members);
    struct planner planner = {.campaign = campaign};
    seat_workers(&planner, placements);
    int result = plan_all(&planner, error);
    map_free(&planner.fleets);
    map_free(&planner.studies);
    map_free(&planner.contests);
    free(planner.examples.items);
    if (result == 0)
        return campaign;
    campaign_free(campaign);
    return NULL;
}

void campaign_free(struct campaign *campaign)
{
    if (!campaign)
        return;
    for (size_t i = 0; i < campaign->studies.count; i++)
        study_release(campaign->studies.items[i]);
    for (size_t i = 0; i < campaign->contests.count; i++) {
        free(campaign->contests.items[i]->studies.items);
        free(campaign->contests.items[i]->confirmations.items);
    }
    for (size_t i = 0; i < campaign->fleets.count; i++)
        free(campaign->fleets.items[i].studies.items);
    for (size_t i = 0; i < campaign->member_count; i++)
        free(campaign->members[i].seats.items);
    free(campaign->studies.items);
    free(campaign->contests.items);
    free(campaign->fleets.items);
    arena_free(&campaign->arena);
    free(campaign);
}
