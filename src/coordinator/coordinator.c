#include "coordinator/coordinator.h"

#include "base/clock.h"
#include "base/stop.h"
#include "base/waiter.h"
#include "coordinator/campaign/consent.h"
#include "coordinator/dispatch/dispatch.h"
#include "coordinator/progress.h"

static const double goodbye_seconds = 15, silent_goodbye_seconds = 2;

struct exchange {
    const struct links *links;
    const struct optimizer *optimizer; /* may be NULL */
    bool serves_cache; /* Once workers have been told to stop, they get no more answers. */
    struct text incoming, outgoing;
    struct waiter waiter;
    double last_traffic;
};

static void send_message(void *context, int rank, struct message message)
{
    struct exchange *exchange = context;
    struct transport *link = rank == 0 ? exchange->links->local : exchange->links->remote;
    link->class->send(link, rank, message_encode(&exchange->outgoing, message));
}

static void pass_to_cache(struct exchange *exchange, int rank, struct message message)
{
    struct transport *cache = exchange->links->cache;
    message.cached.rank = rank;
    if (cache)
        cache->class->send(cache, 0, message_encode(&exchange->outgoing, message));
}

static void pass_from_cache(struct exchange *exchange)
{
    struct transport *cache = exchange->links->cache;
    struct arena arena = {0};
    struct message message;
    int unused;
    for (size_t passed = 0; cache && passed < MESSAGES_PER_COMMIT &&
                            cache->class->receive(cache, &unused, &exchange->incoming);
         passed++)
        if (message_decode(&arena, text_bytes(&exchange->incoming), &message))
            send_message(exchange, message.cached.rank, message);
    arena_free(&arena);
}

static bool receive_message(struct exchange *exchange, struct arena *arena, int *rank,
                            struct message *message)
{
    struct transport *const links[] = {exchange->links->local, exchange->links->remote};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        while (links[i] && links[i]->class->receive(links[i], rank, &exchange->incoming)) {
            if (exchange->incoming.size == 0)
                *message = (struct message){.type = MESSAGE_DIED};
            else if (!message_decode(arena, text_bytes(&exchange->incoming), message))
                continue;
            if (message->type == MESSAGE_FETCH || message->type == MESSAGE_KEEP)
                pass_to_cache(exchange, *rank, *message);
            if (message->type != MESSAGE_ALIVE)
                exchange->last_traffic = clock_monotonic();
            return true;
        }
    }
    return false;
}

static void await_message(struct exchange *exchange)
{
    const struct links *links = exchange->links;
    waiter_reset(&exchange->waiter,
                 links->remote ? transport_poll_interval(clock_monotonic() - exchange->last_traffic)
                               : 0.05);
    waiter_add_file(&exchange->waiter, links->local ? links->local->wake : -1);
    if (exchange->serves_cache)
        waiter_add_file(&exchange->waiter, links->cache->wake);
    if (exchange->optimizer)
        optimizer_watch(exchange->optimizer, &exchange->waiter);
    waiter_wait(&exchange->waiter);
}

static void exchange_free(struct exchange *exchange)
{
    text_free(&exchange->incoming);
    text_free(&exchange->outgoing);
    waiter_free(&exchange->waiter);
}

static size_t take_messages(struct exchange *exchange, struct campaign *campaign,
                            struct dispatch *dispatch, double began, const char **signal_name)
{
    size_t taken = 0;
    struct arena arena = {0};
    struct message message;
    int rank;
    for (; taken < MESSAGES_PER_COMMIT && receive_message(exchange, &arena, &rank, &message);
         taken++) {
        if (message.type == MESSAGE_SIGNALLED)
            *signal_name = message.signal;
        if (message.type == MESSAGE_DIED)
            exchange->links->presence[rank] = RANK_GONE;
        if (message.type == MESSAGE_RESULT)
            editions_record(campaign, &message.result);
        dispatch_receive(dispatch, rank, &message, clock_monotonic() - began);
    }
    arena_free(&arena);
    return taken;
}

static int conclude(const struct campaign *campaign, const char *signal_name, size_t unanswered,
                    struct error *error)
{
    if (unanswered && !signal_name)
        return error_set(
            error, ERROR_STOPPED,
            "%zu prompt%s in the spool; once `lode relay` has answered, the same command resumes",
            unanswered, unanswered == 1 ? " waits" : "s wait");
    if (campaign->open_cases)
        return error_set(error, ERROR_STOPPED, "stopped by %s; the same command resumes",
                         signal_name);
    if (campaign->has_error)
        return error_set(error, campaign->error.kind, "%s", campaign->error.message);
    for (size_t i = 0; i < campaign->studies.count; i++)
        if (campaign->studies.items[i]->done == 0 && campaign->options.time_s &&
            campaign->studies.items[i]->problem < campaign->given_problems)
            return error_set(
                error, ERROR_STOPPED,
                "--time ran out before every study had a result; the same command resumes");
    return 0;
}

int coordinator_run(struct campaign *campaign, struct optimizer *optimizer, struct store *store,
                    struct links *links, double began, struct error *error)
{
    struct exchange exchange = {.links = links,
                                .optimizer = optimizer,
                                .serves_cache = links->cache != NULL,
                                .last_traffic = clock_monotonic()};
    double now = clock_monotonic() - began;
    struct progress progress = progress_begin(campaign, now);
    struct dispatch *dispatch = dispatch_create(
        campaign, (struct dispatch_output){send_message, &exchange}, clock_unix() - now, now);
    const char *signal_name = NULL;
    size_t unanswered = 0, consented = campaign->given_problems;
    int result = 0;
    for (;;) {
        size_t taken = take_messages(&exchange, campaign, dispatch, began, &signal_name);
        pass_from_cache(&exchange);
        signal_name = signal_name ? signal_name : stop_requested();
        consent_record(campaign, &consented);
        result = store_commit(store, error);
        if (result != 0 || signal_name || unanswered)
            break;
        now = clock_monotonic() - began;
        bool evolved = optimizer && optimizer_advance(optimizer, clock_unix(),
                                                      dispatch_is_out_of_time(dispatch));
        unanswered = optimizer ? optimizer_stalled_questions(optimizer) : 0;
        dispatch_advance(dispatch, now);
        if (dispatch_is_over(dispatch))
            break;
        progress_update(&progress, campaign, now);
        if (taken == 0 && !evolved)
            await_message(&exchange);
    }
    consent_record(campaign, &consented);
    progress_end(campaign, clock_monotonic() - began);
    for (int rank = 0; rank < links->ranks; rank++)
        if (links->presence[rank] == RANK_PRESENT && dispatch_is_silent(dispatch, rank))
            links->presence[rank] = RANK_SILENT;
    dispatch_free(dispatch);
    exchange_free(&exchange);
    if (optimizer && !unanswered)
        unanswered = optimizer_left_in_spool(optimizer);
    return result == 0 ? conclude(campaign, signal_name, unanswered, error) : result;
}

const char *coordinator_test_devices(struct acceptance *acceptance, struct links *links)
{
    struct exchange exchange = {.links = links, .last_traffic = clock_monotonic()};
    acceptance_begin(acceptance, (struct dispatch_output){send_message, &exchange}, clock_awake());
    const char *signal_name = NULL;
    while (acceptance->busy && !signal_name && !(signal_name = stop_requested())) {
        struct arena arena = {0};
        struct message message;
        int rank;
        if (receive_message(&exchange, &arena, &rank, &message)) {
            signal_name = message.type == MESSAGE_SIGNALLED ? message.signal : NULL;
            if (message.type == MESSAGE_DIED)
                links->presence[rank] = RANK_GONE;
            acceptance_receive(acceptance, rank, &message, clock_awake());
        } else {
            while ((rank = acceptance_give_up_silent(acceptance, clock_awake())) >= 0)
                links->presence[rank] = RANK_SILENT;
            await_message(&exchange);
        }
        arena_free(&arena);
    }
    exchange_free(&exchange);
    return signal_name;
}

bool coordinator_dismiss(const struct links *links)
{
    struct exchange exchange = {.links = links, .last_traffic = clock_monotonic()};
    int counts[RANK_GONE + 1] = {0};
    for (int rank = links->local ? 0 : 1; rank < links->ranks; rank++) {
        send_message(&exchange, rank, (struct message){.type = MESSAGE_STOP});
        counts[links->presence[rank]]++;
    }
    for (double start = clock_monotonic();
         counts[RANK_PRESENT] + counts[RANK_SILENT] &&
         clock_monotonic() - start <
             (counts[RANK_PRESENT] ? goodbye_seconds : silent_goodbye_seconds);) {
        struct arena arena = {0};
        struct message message;
        int rank;
        if (!receive_message(&exchange, &arena, &rank, &message)) {
            await_message(&exchange);
        } else if (message.type == MESSAGE_GOODBYE || message.type == MESSAGE_DIED) {
            counts[links->presence[rank]]--;
            counts[links->presence[rank] = RANK_GONE]++;
        }
        arena_free(&arena);
    }
    bool all_left = counts[RANK_PRESENT] + counts[RANK_SILENT] == 0;
    for (int rank = 1; rank < links->ranks && all_left; rank++)
        send_message(&exchange, rank, (struct message){.type = MESSAGE_STOP});
    exchange_free(&exchange);
    return all_left;
}
