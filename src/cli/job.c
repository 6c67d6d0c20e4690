#include "cli/job.h"

#include <pthread.h>
#include <stdio.h>

#include "analysis/best/best.h"
#include "analysis/history/lineage_print.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "coordinator/campaign/earlier_variants.h"
#include "coordinator/campaign/guidance.h"
#include "coordinator/coordinator.h"
#include "worker/compile/job_cache.h"
#include "worker/replay.h"
#include "worker/worker.h"

/* Rank 0's own worker, where it has one. */
struct local_worker {
    pthread_t thread;
    struct transport *transport;
    const struct worker_settings *settings;
};

static void *run_local_worker(void *argument)
{
    struct local_worker *local_worker = argument;
    worker_serve(local_worker->transport, local_worker->settings);
    return NULL;
}

static int start_local_worker(struct local_worker *local_worker, struct links *links,
                              struct error *error)
{
    if (transport_create_pair(&links->local, &local_worker->transport, error) != 0)
        return -1;
    if (pthread_create(&local_worker->thread, NULL, run_local_worker, local_worker) == 0)
        return 0;
    links->local = NULL;
    return error_set(error, ERROR_FAILED, "cannot start a thread");
}

static void destroy(struct transport *transport)
{
    if (transport)
        transport->class->destroy(transport);
}

static void join_local_worker(struct local_worker *local_worker, struct links *links)
{
    if (links->local && local_worker->transport)
        pthread_join(local_worker->thread, NULL);
    destroy(links->local);
    destroy(local_worker->transport);
}

static void explain_absences(const struct rank_view *view, const struct placement *placements,
                             size_t ranks, const struct placement_needs *needs)
{
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        bool used = false;
        for (size_t rank = 0; rank < ranks; rank++)
            for (enum language language = 0; language < LANGUAGE_COUNT; language++)
                used |= backend_runs(backend, language) &&
                        placement_backend(&placements[rank], language, DEVICE_FOR_REFERENCES) !=
                            BACKEND_COUNT;
        if (!used && (needs->variants[backend] || needs->references[backend]) &&
            *view->lists[backend].absence)
            log_warning("no %s device on %s: %s", backend_names[backend], view->host,
                        view->lists[backend].absence);
    }
}

static void print_result(const struct run *run, bool json)
{
    struct arena arena = {0};
    struct text out = {0};
    if (!json)
        lineages_print(&out, run);
    (json ? best_list_print_json : best_list_print)(&out, run, best_list_of(&arena, run));
    fputs(text_string(&out), stdout);
    fflush(stdout);
    text_free(&out);
    arena_free(&arena);
}

static int require_winners(struct campaign *campaign, struct error *error)
{
    for (size_t i = 0; i < campaign->cases.count; i++)
        if (!case_has_winner(campaign, campaign->cases.items[i]))
            return error_set(
                error, ERROR_NO_CONFIGURATION, "%s: no configuration ran correctly%s",
                case_label(&campaign->arena, campaign->cases.items[i]),
                campaign->recovered
                    ? "; a resume does not try most failures again, and counts all earlier "
                      "trials against --budget, so raise that or use a new output file"
                    : "");
    return 0;
}

/* A rank that died before it listed its devices may have had the only one of a class. */
static int require_all_views(const struct rank_view *views, size_t ranks, int result,
                             struct error *error)
{
    for (size_t rank = 0; rank < ranks; rank++)
        if (views[rank].is_missing)
            return error_set(error, ERROR_STOPPED,
                             "rank %zu died before it listed its devices; the same command tunes "
                             "any class that only it had",
                             rank);
    return result;
}

/* An earlier failure is the one to exit with, but a failure to publish is never hidden. */
static int publish(struct campaign *campaign, struct store *store,
                   const struct job_request *request, int result, struct error *error)
{
    struct error failure;
    if (store_publish(store, &failure) != 0) {
        if (result != 0)
            log_error(error);
        *error = failure;
        return -1;
    }
    if (result == 0 || campaign->recovered + campaign->finished)
        print_result(store_run(store), request->json);
    return result == 0 ? require_winners(campaign, error) : result;
}

static struct campaign *plan(struct arena *arena, const struct job_request *request,
                             const struct placement *placements, size_t ranks, struct error *error)
{
    struct campaign_options *options = arena_copy(arena, &request->options, 1, sizeof *options);
    options->timeout_s = request->settings.settings.timeout_s;
    options->compile_timeout_s = request->settings.settings.compile_timeout_s;
    options->allows_host_code |= request->optimizer && request->optimizer->allows_host_code;
    struct campaign *campaign =
        request->table_count
            ? campaign_plan_replay(request->problems, request->problem_count, request->tables,
                                   request->table_count, placements, ranks, options, error)
            : campaign_plan(request->problems, request->problem_count, placements, ranks, options,
                            error);
    for (size_t i = 0; campaign && i < options->warm_start_count; i++) {
        bool fits = false;
        for (size_t j = 0; j < campaign->studies.count && !fits; j++)
            fits = guidance_fits(options->warm_starts[i].run, campaign->studies.items[j]);
        if (!fits && !(request->optimizer && options->warm_starts[i].run->attempts.count))
            log_warning("%s has no results with these parameters, so it cannot guide the search",
                        options->warm_starts[i].path);
    }
    return campaign;
}

/* A launcher hides rank 0's status when another rank has to be killed, so job scripts ask here. */
static void leave_status(int status)
{
    const char *path = getenv("LODE_STATUS_FILE");
    char line[16];
    struct error ignored;
    if (path && *path)
        file_replace(path,
                     (struct bytes){line, (size_t)snprintf(line, sizeof line, "%d\n", status)},
                     &ignored);
}

/* If rank 0 cannot serve the cache, the workers do without one. */
static void serve_cache(struct cache_server *server, struct worker_settings *settings, size_t ranks)
{
    struct error error;
    struct cache *cache = cache_open(settings->cache);
    if (!cache)
        settings->cache = "off";
    else if (cache_server_start(server, cache, &error) == 0)
        settings->fetches_per_s = JOB_FETCHES_PER_SECOND / (double)ranks;
    else {
        log_warning("compiled kernels are not being cached: %s", error.message);
        settings->cache = "off";
    }
}

int job_lead(struct world *world, struct arena *arena, struct job_request *request)
{
    struct error error;
    struct job_settings *settings = &request->settings;
    size_t ranks = (size_t)world->size;
    struct cache_server cache_server = {0};
    if (ranks > 1)
        serve_cache(&cache_server, &settings->settings, ranks);
    job_settings_share(world, arena, settings, &error);
    const struct rank_view *views = gather_nodes(world, arena, settings->wanted);
    const struct placement *placements = placement_decide(arena, views, ranks, &request->needs);
    if (!request->needs.has_repositories || !request->needs.variants[BACKEND_CPU])
        explain_absences(&views[ranks - 1], placements, ranks, &request->needs);

    struct links links = {.remote = ranks > 1 ? world->transport : NULL,
                          .cache = cache_server.link,
                          .ranks = world->size,
                          .presence = arena_new(arena, ranks, sizeof *links.presence)};
    struct local_worker local_worker = {.settings = &settings->settings};
    struct campaign *campaign = plan(arena, request, placements, ranks, &error);
    struct store *store = campaign ? store_open(request->output, &error) : NULL;
    int result = store ? 0 : -1;
    double started = clock_unix() - (clock_monotonic() - request->began);
    if (store && !request->table_count) {
        editions_choose(campaign, store_run(store), started);
        campaign_follow_renames(campaign, store_run(store));
    }
    struct optimizer *optimizer =
        store && request->optimizer
            ? optimizer_create(campaign, store_run(store), request->optimizer)
            : NULL;
    bool has_revived = store && !optimizer && !request->table_count &&
                       campaign_revive_derived(campaign, store_run(store), 1);
    if (store) {
        struct job_row job = {.command = request->command_line,
                              .version = LODE_VERSION,
                              .started = started,
                              .ranks = world->size};
        if (has_revived)
            log_note("%s has model-written variants, which compete with the results that they "
                     "have; `lode optimize` tunes them further",
                     request->output);
        campaign_attach(campaign, store_run(store), &job);
        if (request->table_count && ranks == 1)
            links.local = replay_link_create();
        result =
            placement_works(&placements[0]) ? start_local_worker(&local_worker, &links, &error) : 0;
    }
    if (result == 0)
        result = store_begin_job(store, &error);
    if (result == 0)
        result = coordinator_run(campaign, optimizer, store, &links, request->began, &error);
    bool all_left = coordinator_dismiss(&links);
    if (all_left)
        join_local_worker(&local_worker, &links);
    if (store) {
        result = publish(campaign, store, request, result, &error);
        store_close(store);
    }
    if (result == 0 || (!campaign && error.kind != ERROR_INPUT))
        result = require_all_views(views, ranks, result, &error);
    optimizer_free(optimizer);
    campaign_free(campaign);
    int status = result == 0 ? 0 : log_error(&error);
    leave_status(status);
    if (!cache_server_stop(&cache_server) || !all_left)
        world_abandon(world, status);
    world_leave(world, status);
    return status;
}

bool job_test_devices(struct world *world, const struct worker_settings *settings,
                      struct acceptance *acceptance, const char **stopped_by)
{
    struct links links = {
        .remote = world->size > 1 ? world->transport : NULL,
        .ranks = world->size,
        .presence = arena_new(acceptance->arena, (size_t)world->size, sizeof *links.presence)};
    struct local_worker local_worker = {.settings = settings};
    struct error error;
    if (start_local_worker(&local_worker, &links, &error) != 0)
        world_abandon(world, log_error(&error));
    *stopped_by = coordinator_test_devices(acceptance, &links);
    bool all_left = coordinator_dismiss(&links);
    if (all_left)
        join_local_worker(&local_worker, &links);
    return all_left;
}

int job_follow(struct world *world)
{
    struct arena arena = {0};
    struct job_settings settings = {0};
    struct error error;
    if (job_settings_share(world, &arena, &settings, &error) != 0)
        world_abandon(world, log_error(&error));
    if (settings.proceed) {
        gather_nodes(world, &arena, settings.wanted);
        worker_serve(world->transport, &settings.settings);
    }
    job_settings_free(&settings);
    arena_free(&arena);
    world_leave(world, 0);
    return 0; /* so that the launcher passes on rank 0's status */
}
