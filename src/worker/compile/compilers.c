#include "worker/compile/compilers.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "core/problem/compiler_program.h"
#include "core/results/machine_fault.h"
#include "worker/compile/build_request.h"
#include "worker/compile/input_versions.h"
#include "worker/compile/job_cache.h"
#include "worker/node/child.h"

enum { BUILDS_PER_PROCESS = 250 }; /* bounds what a compiler's library may leak */
enum { MOST_ATTEMPTS = 2 };
enum { MOST_KEPT = 1024, MOST_KEPT_BYTES = 64 << 20 };

struct compiler {
    struct child child;
    struct build *build; /* NULL if idle */
    double started;
    int builds;
};

struct compilers {
    const struct worker_settings *settings;
    struct scratch *scratch;
    struct child_setup setup;
    struct cache *cache; /* NULL if it is off, or rank 0 serves it */
    struct input_versions input_versions;
    const char *compiler_files[LANGUAGE_COUNT][BACKEND_COUNT]; /* NULL until first needed */
    size_t compiler_count;
    struct compiler *compilers;
    ARRAY(struct build *) builds; /* in the order in which they start */
    ARRAY(struct build *) kept;   /* that nobody uses now, the oldest first */
    size_t kept_bytes;
    bool paused;
    double paused_at;
};

struct compilers *compilers_create(const struct worker_settings *settings,
                                   const struct placement *placement, struct scratch *scratch)
{
    struct compilers *pool = memory_new(1, sizeof *pool);
    pool->settings = settings;
    pool->scratch = scratch;
    pool->setup = (struct child_setup){.scratch = scratch->path, .cores = placement->cores};
    pool->cache = settings->cache_client ? NULL : cache_open(settings->cache);
    pool->compiler_count = placement->compilers > 0 ? (size_t)placement->compilers : 1;
    pool->compilers = memory_new(pool->compiler_count, sizeof *pool->compilers);
    return pool;
}

static void build_free(struct build *build)
{
    text_free(&build->request);
    arena_free(&build->arena);
    free(build);
}

void compilers_free(struct compilers *pool)
{
    if (!pool)
        return;
    /* All die at once, which is quicker than waiting for each in turn. */
    for (size_t i = 0; i < pool->compiler_count; i++)
        child_signal(&pool->compilers[i].child, SIGKILL);
    for (size_t i = 0; i < pool->compiler_count; i++)
        child_stop(&pool->compilers[i].child, NULL);
    for (size_t i = 0; i < pool->builds.count; i++)
        build_free(pool->builds.items[i]);
    for (size_t i = 0; i < pool->kept.count; i++)
        build_free(pool->kept.items[i]);
    free(pool->builds.items);
    free(pool->kept.items);
    free(pool->compilers);
    cache_close(pool->cache);
    input_versions_free(&pool->input_versions);
    free(pool);
}

static void fail(struct build *build, enum status status, const char *cause)
{
    build->reply =
        (struct compile_reply){.status = status, .log = arena_string(&build->arena, cause)};
    build->done = true;
}

static bool accept_reply(struct build *build, struct bytes encoded)
{
    struct wire wire = wire_reader(encoded, &build->arena);
    compile_reply_wire(&wire, &build->reply);
    build->done = !wire.failed;
    if (build->done && build->reply.status == STATUS_COMPILE_ERROR &&
        output_blames_machine(build->reply.log, true))
        build->reply.status = STATUS_INFRASTRUCTURE;
    return build->done;
}

static bool accept_cached(struct compilers *pool, struct build *build, struct bytes encoded)
{
    if (accept_reply(build, encoded) &&
        input_versions_allow_reuse(&pool->input_versions, &build->reply))
        return true;
    build->reply = (struct compile_reply){0};
    build->done = false;
    return false;
}

/* One study must not mix binaries of a header's old and new contents. */
static bool accept_compiled(struct compilers *pool, struct build *build, struct bytes encoded)
{
    if (!accept_reply(build, encoded))
        return false;
    const char *changed = input_versions_find_changed(&pool->input_versions, &build->reply);
    if (changed)
        fail(build, STATUS_INFRASTRUCTURE,
             arena_printf(&build->arena, "%s changed during the job; run the same command again",
                          changed));
    else if (build->reply.status == STATUS_OK && build->cache_lacks_it)
        cache_client_keep(pool->settings->cache_client, build->key, encoded);
    else if (build->reply.status == STATUS_OK)
        cache_put(pool->cache, build->key, encoded);
    return true;
}

static struct build *take_kept(struct compilers *pool, size_t index)
{
    struct build *build = pool->kept.items[index];
    ARRAY_REMOVE(pool->kept, index);
    pool->kept_bytes -= build->reply.binary.code.size;
    return build;
}

static void keep(struct compilers *pool, struct build *build)
{
    text_free(&build->request);
    build->request = (struct text){0};
    ARRAY_PUSH(pool->kept, build);
    pool->kept_bytes += build->reply.binary.code.size;
    while (pool->kept.count > MOST_KEPT || pool->kept_bytes > MOST_KEPT_BYTES)
        build_free(take_kept(pool, 0));
}

/* Another PATH may give another compiler of the same name and version, such as a wrapper. */
static struct cache_key key_of(struct compilers *pool, const struct build_order *order)
{
    const char **file = &pool->compiler_files[order->variant->language][order->device->backend];
    if (!*file) {
        struct arena arena = {0};
        *file =
            string_intern(compiler_file(&arena, order->variant->language, order->device->backend));
        arena_free(&arena);
    }
    struct hasher hasher = hasher_begin("build-by/1");
    hasher_string(&hasher, "compiler", *file);
    hasher_digest(&hasher, "build", build_key(order));
    return (struct cache_key){.source = digest_prefix(order->variant->source->digest) ^
                                        digest_prefix(order->variant->build_identity),
                              .digest = hasher_end(&hasher)};
}

/* Returns true if that has made the build done. */
static bool look_up(struct compilers *pool, struct build *build)
{
    struct cache_client *client = pool->settings->cache_client;
    if (client && cache_client_fetch(client, build->key))
        build->awaits_cache_until = clock_monotonic() + FETCH_PATIENCE_SECONDS;
    struct text cached = {0};
    bool hit = cache_get(pool->cache, build->key, &cached) &&
               accept_cached(pool, build, text_bytes(&cached));
    text_free(&cached);
    return hit;
}

struct build *compilers_order(struct compilers *pool, const struct build_order *order)
{
    struct cache_key key = key_of(pool, order);
    for (size_t i = 0; i < pool->kept.count; i++)
        if (digest_equal(pool->kept.items[i]->key.digest, key.digest)) {
            struct build *build = take_kept(pool, i);
            ARRAY_PUSH(pool->builds, build);
        }
    for (size_t i = 0; i < pool->builds.count; i++) {
        struct build *build = pool->builds.items[i];
        if (digest_equal(build->key.digest, key.digest) &&
            build->reply.status != STATUS_INFRASTRUCTURE) {
            build->users++;
            return build;
        }
    }
    struct build *build = memory_new(1, sizeof *build);
    build->key = key;
    build->users = 1;
    ARRAY_PUSH(pool->builds, build);
    for (size_t i = pool->builds.count - 1; order->urgent && i > 0; i--) {
        pool->builds.items[i] = pool->builds.items[i - 1];
        pool->builds.items[i - 1] = build;
    }
    struct error error;
    build->seconds = order->remote_binary.compile_s;
    bool is_built = order->remote_binary.reply.size
                        ? accept_reply(build, order->remote_binary.reply)
                        : look_up(pool, build);
    if (!is_built && build_request_encode(order, pool->scratch, &build->request, &error) != 0)
        fail(build, STATUS_INFRASTRUCTURE, error.message);
    return build;
}

static void stop_compiler_of(struct compilers *pool, const struct build *build)
{
    for (size_t i = 0; i < pool->compiler_count; i++) {
        struct compiler *compiler = &pool->compilers[i];
        if (compiler->build == build) {
            child_stop(&compiler->child, NULL);
            *compiler = (struct compiler){0};
        }
    }
}

void compilers_release(struct compilers *pool, struct build *build)
{
    if (!build || --build->users > 0)
        return;
    stop_compiler_of(pool, build);
    size_t index = 0;
    while (pool->builds.items[index] != build)
        index++;
    ARRAY_REMOVE(pool->builds, index);
    if (build->done && build->reply.status == STATUS_OK)
        keep(pool, build);
    else
        build_free(build);
}

double compilers_spent(const struct compilers *pool, const struct build *build)
{
    double now = pool->paused ? pool->paused_at : clock_awake();
    for (size_t i = 0; i < pool->compiler_count; i++)
        if (pool->compilers[i].build == build)
            return build->seconds + now - pool->compilers[i].started;
    return build->seconds;
}

/* It may have been killed for memory, or have aged badly, so a new one tries again. */
static void handle_death(struct compiler *compiler)
{
    struct text account = {0};
    text_add(&account, "the compiler ");
    bool outgrown = compiler->child.outgrown;
    int status = child_stop(&compiler->child, &account);
    bool was_killed = (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) ||
                      output_blames_machine(text_string(&account), true);
    if (outgrown)
        fail(compiler->build, STATUS_RESOURCE_LIMIT, text_string(&account));
    else if (compiler->build->attempts < MOST_ATTEMPTS)
        compiler->build->started = false;
    else
        fail(compiler->build, was_killed ? STATUS_INFRASTRUCTURE : STATUS_COMPILE_ERROR,
             text_string(&account));
    text_free(&account);
}

static void collect(struct compilers *pool, struct compiler *compiler)
{
    struct build *build = compiler->build;
    struct frame frame;
    enum channel_state state = child_receive(&compiler->child, &frame);
    double seconds = clock_awake() - compiler->started, limit = pool->settings->compile_timeout_s;
    if (state == CHANNEL_EMPTY && seconds < limit)
        return;
    if (state == CHANNEL_EMPTY) {
        child_stop(&compiler->child, NULL);
        fail(build, STATUS_TIMEOUT,
             arena_printf(&build->arena, "still compiling after %s (--compile-timeout)",
                          duration_format(limit).text));
    } else if (state == CHANNEL_CLOSED || !accept_compiled(pool, build, frame.body)) {
        handle_death(compiler);
    } else if (++compiler->builds >= BUILDS_PER_PROCESS) {
        child_stop(&compiler->child, NULL);
    }
    build->seconds += seconds;
    compiler->build = NULL;
}

static void assign(struct compilers *pool, struct compiler *compiler, struct build *build)
{
    if (!compiler->child.process) {
        struct error error;
        compiler->builds = 0;
        if (child_start(&compiler->child, "compiler", &pool->setup, &error) != 0) {
            fail(build, STATUS_INFRASTRUCTURE, error.message);
            return;
        }
    }
    build->started = true;
    build->attempts++;
    compiler->build = build;
    compiler->started = clock_awake();
    text_resize(&compiler->child.last_words, 0);
    channel_send(&compiler->child.channel, CHILD_COMPILE, text_bytes(&build->request), NULL);
}

static void take_answer(struct compilers *pool, const struct cache_answer *answer)
{
    for (size_t i = 0; i < pool->builds.count; i++) {
        struct build *build = pool->builds.items[i];
        if (build->done || !digest_equal(build->key.digest, answer->digest))
            continue;
        build->awaits_cache_until = 0;
        if (answer->reply.size && accept_cached(pool, build, text_bytes(&answer->reply)))
            stop_compiler_of(pool, build); /* The answer may have come late. */
        else
            build->cache_lacks_it = true;
    }
}

static void take_answers(struct compilers *pool, struct cache_client *client)
{
    for (size_t i = 0; i < client->answers.count; i++)
        take_answer(pool, &client->answers.items[i]);
    cache_client_clear(client);
    double now = clock_monotonic();
    for (size_t i = 0; i < pool->builds.count; i++) {
        struct build *build = pool->builds.items[i];
        if (build->awaits_cache_until && now >= build->awaits_cache_until) {
            build->awaits_cache_until = 0;
            cache_client_rest(client);
        }
    }
}

void compilers_advance(struct compilers *pool)
{
    if (pool->settings->cache_client)
        take_answers(pool, pool->settings->cache_client);
    if (pool->paused)
        return;
    for (size_t i = 0; i < pool->compiler_count; i++)
        if (pool->compilers[i].build)
            collect(pool, &pool->compilers[i]);
    size_t idle = 0;
    for (size_t i = 0; i < pool->builds.count; i++) {
        struct build *build = pool->builds.items[i];
        if (build->done || build->started || build->awaits_cache_until)
            continue;
        while (idle < pool->compiler_count && pool->compilers[idle].build)
            idle++;
        if (idle == pool->compiler_count)
            return;
        assign(pool, &pool->compilers[idle], build);
    }
}

void compilers_watch(const struct compilers *pool, struct waiter *waiter)
{
    for (size_t i = 0; i < pool->builds.count; i++)
        if (pool->builds.items[i]->awaits_cache_until)
            waiter_add_deadline(waiter, pool->builds.items[i]->awaits_cache_until);
    for (size_t i = 0; i < pool->compiler_count && !pool->paused; i++) {
        const struct compiler *compiler = &pool->compilers[i];
        if (compiler->build) {
            child_watch(&compiler->child, waiter);
            waiter_add_limit(waiter, compiler->started + pool->settings->compile_timeout_s);
        }
    }
}

void compilers_pause(struct compilers *pool, bool paused)
{
    if (paused == pool->paused)
        return;
    double now = clock_awake();
    for (size_t i = 0; i < pool->compiler_count; i++) {
        struct compiler *compiler = &pool->compilers[i];
        if (compiler->build)
            child_signal(&compiler->child, paused ? SIGSTOP : SIGCONT);
        if (!paused)
            compiler->started += now - pool->paused_at;
    }
    pool->paused = paused;
    pool->paused_at = now;
}
