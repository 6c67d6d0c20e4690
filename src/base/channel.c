#include "base/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FRAME_MAGIC = 0x65646f6c, LARGEST_FRAME = 1 << 30, READ_CHUNK = 1 << 18 };

struct frame_header {
    uint32_t magic, type, size;
};

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(2 * sizeof(int))];
};

struct channel channel_over(int socket)
{
    return (struct channel){.socket = socket, .files = {-1, -1}};
}

void channel_close_files(struct channel *channel)
{
    for (size_t i = 0; i < 2; i++) {
        if (channel->files[i] >= 0)
            close(channel->files[i]);
        channel->files[i] = -1;
    }
}

void channel_close(struct channel *channel)
{
    if (channel->socket >= 0)
        close(channel->socket);
    channel_close_files(channel);
    text_free(&channel->input);
    *channel = channel_over(-1);
}

bool channel_send(struct channel *channel, uint32_t type, struct bytes body, const int *files)
{
    struct frame_header header = {FRAME_MAGIC, type, (uint32_t)body.size};
    struct text whole = {0};
    text_append(&whole, &header, sizeof header);
    text_append(&whole, body.data, body.size);
    size_t done = 0;
    while (done < whole.size) {
        struct iovec rest = {whole.data + done, whole.size - done};
        struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
        union descriptor_space space = {.bytes = {0}};
        if (files && done == 0) {
            space.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof channel->files),
                                            .cmsg_level = SOL_SOCKET,
                                            .cmsg_type = SCM_RIGHTS};
            memcpy(space.bytes + CMSG_LEN(0), files, sizeof channel->files);
            message.msg_control = &space;
            message.msg_controllen = sizeof space;
        }
        ssize_t sent = sendmsg(channel->socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            break;
        done += sent < 0 ? 0 : (size_t)sent;
    }
    bool complete = done == whole.size;
    text_free(&whole);
    return complete;
}

static ssize_t read_more(struct channel *channel, bool wait)
{
    struct text *input = &channel->input;
    if (channel->consumed) {
        memmove(input->data, input->data + channel->consumed, input->size - channel->consumed);
        text_resize(input, input->size - channel->consumed);
        channel->consumed = 0;
    }
    struct iovec room = {text_reserve(input, READ_CHUNK), READ_CHUNK};
    union descriptor_space space = {.bytes = {0}};
    struct msghdr message = {
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
    ssize_t got = recvmsg(channel->socket, &message, MSG_CMSG_CLOEXEC | (wait ? 0 : MSG_DONTWAIT));
    if (got <= 0)
        return got;
    text_resize(input, input->size + (size_t)got);
    if (message.msg_controllen && space.header.cmsg_len == CMSG_LEN(sizeof channel->files) &&
        space.header.cmsg_type == SCM_RIGHTS) {
        channel_close_files(channel);
        memcpy(channel->files, space.bytes + CMSG_LEN(0), sizeof channel->files);
    }
    return got;
}

enum channel_state channel_receive(struct channel *channel, bool wait, struct frame *frame)
{
    for (;;) {
        struct frame_header header;
        size_t held = channel->input.size - channel->consumed;
        if (held >= sizeof header) {
            const char *start = channel->input.data + channel->consumed;
            memcpy(&header, start, sizeof header);
            if (header.magic != FRAME_MAGIC || header.size > LARGEST_FRAME)
                return CHANNEL_CLOSED;
            if (held - sizeof header >= header.size) {
                *frame = (struct frame){header.type, {start + sizeof header, header.size}};
                channel->consumed += sizeof header + header.size;
                return CHANNEL_FRAME;
            }
        }
        ssize_t got = read_more(channel, wait);
        if (got < 0 && errno == EAGAIN)
            return CHANNEL_EMPTY;
        if (got == 0 || (got < 0 && errno != EINTR))
            return CHANNEL_CLOSED;
    }
}
