/* All candidates share one run. Only if that finds something does each get its own, to say whose
 * it was. */
#include "worker/sanitizer.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum { LARGEST_LOG = 1 << 24, LINES_QUOTED = 3 };

static const double start_up_seconds = 30;
static const char prefix[] = "========= ";

struct sanitizer {
    struct arena arena;
    struct device_info device;
    struct child_setup setup;
    const struct execution *execution;
    const struct sample *sample;
    const char *tool, *log, *failure, **findings;
    struct child child;
    bool alone, executed; /* one candidate, `next - 1`, is in this run */
    size_t next;
    double deadline;
};

static const char *find_program(struct arena *arena)
{
    const char *chosen = getenv("LODE_SANITIZER"), *path = getenv("PATH"),
               *toolkit = getenv("CUDA_HOME");
    if (chosen && *chosen)
        return strcmp(chosen, "off") == 0 ? NULL : chosen;
    const char *folders =
        arena_printf(arena, "%s:%s/bin", path ? path : "", toolkit ? toolkit : "/usr/local/cuda");
    for (size_t length; *folders; folders += length + (folders[length] != 0)) {
        length = strcspn(folders, ":");
        const char *program = arena_printf(arena, "%.*s/compute-sanitizer", (int)length, folders);
        if (access(program, X_OK) == 0)
            return program;
    }
    return NULL;
}

static void launch(struct sanitizer *sanitizer)
{
    struct error error;
    unlink(sanitizer->log);
    if (child_start(&sanitizer->child, "executor", &sanitizer->setup, &error) != 0) {
        sanitizer->failure = arena_string(&sanitizer->arena, error.message);
        return;
    }
    struct text body = {0};
    struct wire wire = wire_writer(&body);
    device_info_wire(&wire, &sanitizer->device);
    channel_send(&sanitizer->child.channel, CHILD_OPEN, text_bytes(&body), NULL);
    text_free(&body);
    sanitizer->executed = false;
    sanitizer->deadline = clock_monotonic() + start_up_seconds + sanitizer->execution->timeout_s;
}

struct sanitizer *sanitizer_start(const char *tool, const struct device_info *device,
                                  struct child_setup setup, const struct execution *execution,
                                  const struct sample *sample)
{
    struct arena arena = {0};
    const char *program = device->backend == BACKEND_CUDA ? find_program(&arena) : NULL;
    if (!program) {
        arena_free(&arena);
        return NULL;
    }
    const char *log = arena_printf(&arena, "%s/%s.log", setup.scratch, tool);
    /* lode asks the driver for parameters until it refuses, which is no error of the kernel's. */
    const char *wrapper[] = {program,     "--tool",
                             tool,        "--log-file",
                             log,         "--print-limit",
                             "8",         "--show-backtrace",
                             "no",        "--report-api-errors",
                             "no",        "--kernel-name-exclude",
                             "kns=lode_", NULL};
    setup.unconfined = true; /* the tool must reach its own files */
    setup.wrapper = arena_copy(&arena, wrapper, COUNT_OF(wrapper), sizeof *wrapper);
    const char **findings = arena_new(&arena, execution->count, sizeof *findings);
    struct sanitizer *sanitizer = memory_new(1, sizeof *sanitizer);
    *sanitizer = (struct sanitizer){.arena = arena,
                                    .device = *device,
                                    .setup = setup,
                                    .execution = execution,
                                    .sample = sample,
                                    .tool = tool,
                                    .log = log,
                                    .findings = findings};
    launch(sanitizer);
    return sanitizer;
}

void sanitizer_free(struct sanitizer *sanitizer)
{
    if (!sanitizer)
        return;
    child_stop(&sanitizer->child, NULL);
    arena_free(&sanitizer->arena);
    free(sanitizer);
}

static void send_execution(struct sanitizer *sanitizer)
{
    struct execution execution = *sanitizer->execution;
    if (sanitizer->alone) {
        execution.candidates += sanitizer->next - 1;
        execution.count = 1;
    }
    struct text body = {0};
    struct wire wire = wire_writer(&body);
    execution_wire(&wire, &execution);
    const int inputs[] = {sanitizer->sample->files[0], sanitizer->sample->files[0]};
    channel_send(&sanitizer->child.channel, CHILD_EXECUTE, text_bytes(&body), inputs);
    text_free(&body);
}

/* The first lines of the first report, on one line. Warnings, which racecheck gives for code that
 * relies on a warp's lockstep, do not count. */
static const char *quote_finding(struct sanitizer *sanitizer, const char *log)
{
    static const char *const openings[] = {"Invalid __", "Error: Race", "Error: Potential",
                                           "Misaligned", "Out-of-range"};
    const char *at = NULL;
    for (size_t i = 0; i < COUNT_OF(openings) && !at; i++)
        at = strstr(log, arena_printf(&sanitizer->arena, "%s%s", prefix, openings[i]));
    const char *quote = at ? arena_printf(&sanitizer->arena, "%s:", sanitizer->tool) : NULL;
    for (int lines = 0; at && lines < LINES_QUOTED && string_starts_with(at, prefix); lines++) {
        at += strspn(at, "= ");
        size_t length = strcspn(at, "\n");
        quote =
            arena_printf(&sanitizer->arena, "%s%s%.*s", quote, length ? " " : "", (int)length, at);
        at += length + (at[length] != 0);
    }
    return quote;
}

static void conclude_run(struct sanitizer *sanitizer, bool timed_out)
{
    struct text log = {0}, account = {0};
    struct error ignored;
    child_stop(&sanitizer->child, &account);
    file_read(sanitizer->log, LARGEST_LOG, &log, &ignored);
    const char *finding = quote_finding(sanitizer, text_string(&log));
    bool sound = sanitizer->executed && (strstr(text_string(&log), "SUMMARY: 0") ||
                                         strstr(text_string(&log), "(0 errors"));
    if (finding && (sanitizer->alone || sanitizer->execution->count == 1))
        sanitizer->findings[sanitizer->alone ? sanitizer->next - 1 : 0] = finding;
    else if (finding)
        sanitizer->alone = true;
    else if (!sound)
        sanitizer->failure = timed_out ? "it took too long"
                                       : arena_printf(&sanitizer->arena, "it %s %.300s",
                                                      text_string(&account), text_string(&log));
    text_free(&log);
    text_free(&account);
    if (sanitizer->alone && sanitizer->next++ < sanitizer->execution->count)
        launch(sanitizer);
}

bool sanitizer_advance(struct sanitizer *sanitizer)
{
    struct child *child = &sanitizer->child;
    while (child->process) {
        struct frame frame;
        enum channel_state state = child_receive(child, &frame);
        if (state == CHANNEL_FRAME && frame.type == CHILD_OPENED) {
            send_execution(sanitizer);
        } else if (state == CHANNEL_FRAME && frame.type == CHILD_EXECUTED) {
            sanitizer->executed = true;
            shutdown(child->channel.socket, SHUT_WR); /* the executor ends, and the tool sums up */
        } else if (state != CHANNEL_FRAME) {
            bool ended = child->output < 0;
            if (!ended && clock_monotonic() < sanitizer->deadline)
                return false;
            conclude_run(sanitizer, !ended);
        }
    }
    return true;
}

void sanitizer_watch(const struct sanitizer *sanitizer, struct waiter *waiter)
{
    /* Its channel may close long before it ends, and would then wake us without pause. */
    if (sanitizer->child.process)
        waiter_add_deadline(waiter, clock_monotonic() + 0.005);
}

const char *sanitizer_finding(const struct sanitizer *sanitizer, size_t candidate)
{
    return sanitizer->findings[candidate];
}

const char *sanitizer_failure(const struct sanitizer *sanitizer)
{
    return sanitizer->failure;
}
