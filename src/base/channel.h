/* Typed frames over a Unix socket, each of which may carry two file descriptors. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

struct channel {
    int socket;
    int files[2]; /* the last ones received; else -1 */
    struct text input;
    size_t consumed;
};

struct frame {
    uint32_t type;
    struct bytes body; /* valid until the next receive */
};

enum channel_state { CHANNEL_FRAME, CHANNEL_EMPTY, CHANNEL_CLOSED };

struct channel channel_over(int socket);
void channel_close(struct channel *channel);
/* Blocks until sent; false if the other end is gone. `files` is two descriptors, or NULL. */
bool channel_send(struct channel *channel, uint32_t type, struct bytes body, const int *files);
void channel_close_files(struct channel *channel);
/* CHANNEL_EMPTY only without `wait`. Bytes that are no frame close the channel. */
enum channel_state channel_receive(struct channel *channel, bool wait, struct frame *frame);
