#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "transport/transport.h"

struct letter {
    struct letter *next;
    size_t size;
    char data[];
};

struct local {
    struct transport transport;
    struct local *peer;
    pthread_mutex_t lock;
    struct letter *first, **end;
};

static struct local *local_of(void *transport)
{
    return transport;
}

static void local_send(struct transport *transport, int rank, struct bytes message)
{
    (void)rank;
    struct local *peer = local_of(transport)->peer;
    struct letter *letter = memory_new(1, sizeof *letter + message.size);
    letter->size = message.size;
    memcpy(letter->data, message.data, message.size);
    pthread_mutex_lock(&peer->lock);
    if (!peer->first)
        eventfd_write(peer->transport.wake, 1);
    *peer->end = letter;
    peer->end = &letter->next;
    pthread_mutex_unlock(&peer->lock);
}

static bool local_receive(struct transport *transport, int *rank, struct text *message)
{
    struct local *local = local_of(transport);
    pthread_mutex_lock(&local->lock);
    struct letter *letter = local->first;
    if (letter && !(local->first = letter->next)) {
        eventfd_t ignored;
        eventfd_read(transport->wake, &ignored);
        local->end = &local->first;
    }
    pthread_mutex_unlock(&local->lock);
    if (!letter)
        return false;
    *rank = 0;
    text_resize(message, 0);
    text_append(message, letter->data, letter->size);
    free(letter);
    return true;
}

static void local_destroy(struct transport *transport)
{
    struct local *local = local_of(transport);
    while (local->first) {
        struct letter *letter = local->first;
        local->first = letter->next;
        free(letter);
    }
    if (transport->wake >= 0)
        close(transport->wake);
    pthread_mutex_destroy(&local->lock);
    free(local);
}

static struct local *local_create(void)
{
    static const struct transport_class class = {local_send, local_receive, local_destroy};
    struct local *local = memory_new(1, sizeof *local);
    local->transport = (struct transport){&class, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    local->end = &local->first;
    pthread_mutex_init(&local->lock, NULL);
    return local;
}

int transport_create_pair(struct transport **one, struct transport **other, struct error *error)
{
    struct local *a = local_create(), *b = local_create();
    if (a->transport.wake < 0 || b->transport.wake < 0) {
        error_format_errno(error, ERROR_FAILED, "cannot create a queue for messages");
        local_destroy(&a->transport);
        local_destroy(&b->transport);
        return -1;
    }
    a->peer = b;
    b->peer = a;
    *one = &a->transport;
    *other = &b->transport;
    return 0;
}

double transport_poll_interval(double idle_s)
{
    return fmin(fmax(idle_s / 8, 50e-6), 2e-3);
}
