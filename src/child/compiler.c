#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "child/roles.h"
#include "device/device.h"

enum { LONGEST_LOG = 8192, KEPT_INCLUDERS = 2 };

static bool names_includer(const char *line)
{
    return string_starts_with(line, "In file included from ") ||
           (*line == ' ' && string_starts_with(line + strspn(line, " "), "from "));
}

/* Keeps the ends of each chain of includes, and the first errors, which are those that matter. */
static const char *shorten(struct arena *arena, const char *log)
{
    struct text kept = {0};
    size_t chain = 0;
    for (const char *line = log, *next; *line; line = next) {
        next = line + strcspn(line, "\n");
        next += *next == '\n';
        chain = names_includer(line) ? chain + 1 : 0;
        if (chain <= KEPT_INCLUDERS || !names_includer(next))
            text_append(&kept, line, (size_t)(next - line));
        else if (chain == KEPT_INCLUDERS + 1)
            text_add(&kept, "[...]\n");
    }
    log = arena_printf(arena, "%.*s%s", LONGEST_LOG, text_string(&kept),
                       kept.size > LONGEST_LOG ? "\n[cut]" : "");
    text_free(&kept);
    return log;
}

static void compile(struct arena *arena, const struct compile_request *request,
                    struct compile_reply *reply)
{
    if (chdir(request->folder) != 0) {
        reply->status = STATUS_INFRASTRUCTURE;
        reply->log = arena_printf(arena, "%s: %s", request->folder, strerror(errno));
        return;
    }
    const struct compiler_class *compiler = request->language == LANGUAGE_TRITON
                                                ? &triton_compiler
                                                : backend_classes(request->device.backend).compiler;
    double began = clock_unix();
    compiler->compile(arena, request, reply);
    reply->began = began;
    reply->log = shorten(arena, reply->log);
}

void serve_compiler(struct channel *channel)
{
    struct frame frame;
    struct text body = {0};
    while (channel_receive(channel, true, &frame) == CHANNEL_FRAME) {
        struct arena arena = {0};
        struct compile_request request = {0};
        struct wire in = wire_reader(frame.body, &arena);
        compile_request_wire(&in, &request);
        struct compile_reply reply = {.status = STATUS_OK, .log = ""};
        compile(&arena, &request, &reply);

        text_resize(&body, 0);
        struct wire out = wire_writer(&body);
        compile_reply_wire(&out, &reply);
        channel_send(channel, CHILD_COMPILED, text_bytes(&body), NULL);
        arena_free(&arena);
    }
    text_free(&body);
}
