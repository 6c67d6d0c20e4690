#include "worker/repository/commands.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/printable.h"
#include "base/process.h"
#include "core/load/repository/metric.h"
#include "core/results/machine_fault.h"
#include "worker/node/child_memory.h"

enum { LOGGED_START = 2048, LOGGED_END = 6144, EXCERPT_LINES = 7, LONGEST_EXCERPT = 1500 };

static const double weighing_seconds = 0.5, longest_cleanup_s = 5;

void shell_command_start(struct shell_command *command, const struct child_setup *setup,
                         struct command_order order)
{
    shell_command_free(command);
    command->started = clock_monotonic();
    command->result.end = COMMAND_DISTURBED;
    struct error error;
    if (child_start(&command->child, "command", setup, &error) != 0) {
        text_add(&command->output, error.message);
        return;
    }
    command->result.end = COMMAND_LOST;
    struct text body = {0};
    struct wire out = wire_writer(&body);
    command_order_wire(&out, &order);
    channel_send(&command->child.channel, COMMAND_FRAME, text_bytes(&body), NULL);
    text_free(&body);
}

/* Killing the child outright would leave the command's processes with nobody to end them. */
static void abort_child(struct child *child)
{
    if (!child->process)
        return;
    shutdown(child->channel.socket, SHUT_WR);
    struct waiter waiter = {0};
    struct frame frame;
    for (double deadline = clock_monotonic() + longest_cleanup_s;
         channel_receive(&child->channel, false, &frame) == CHANNEL_EMPTY &&
         clock_monotonic() < deadline;) {
        waiter_reset(&waiter, weighing_seconds);
        waiter_add_file(&waiter, child->channel.socket);
        waiter_wait(&waiter);
    }
    waiter_free(&waiter);
    child_stop(child, NULL);
}

static bool has_outgrown(struct child *child)
{
    if (clock_monotonic() < child->next_weighing)
        return false;
    child->next_weighing = clock_monotonic() + weighing_seconds;
    return child_memory_resident(child->process) > child->memory_limit;
}

static void accept_result(struct shell_command *command, struct bytes body)
{
    struct arena arena = {0};
    struct command_result result = {0};
    struct wire in = wire_reader(body, &arena);
    command_result_wire(&in, &result);
    text_add_plain(&command->output, result.output);
    text_append(&command->trace, result.trace.data, result.trace.size);
    result.output = result.trace = (struct bytes){0};
    if (!in.failed)
        command->result = result;
    arena_free(&arena);
}

bool shell_command_advance(struct shell_command *command)
{
    struct child *child = &command->child;
    if (!child->process)
        return true;
    struct frame frame;
    enum channel_state state = channel_receive(&child->channel, false, &frame);
    if (state == CHANNEL_FRAME) {
        accept_result(command, frame.body);
    } else if (state == CHANNEL_EMPTY) {
        if (!has_outgrown(child))
            return false;
        command->result.end = COMMAND_OUTGROWN;
        abort_child(child);
    }
    command->seconds = clock_monotonic() - command->started - command->result.suspended_s;
    child_stop(child, NULL);
    return true;
}

void shell_command_watch(const struct shell_command *command, struct waiter *waiter)
{
    if (command->child.process)
        waiter_add_file(waiter, command->child.channel.socket);
}

void shell_command_free(struct shell_command *command)
{
    abort_child(&command->child);
    text_free(&command->output);
    text_free(&command->trace);
    *command = (struct shell_command){0};
}

bool shell_command_succeeded(const struct shell_command *command)
{
    return command->result.end == COMMAND_EXITED && command->result.status == 0;
}

static void describe_end(struct text *out, const struct shell_command *command)
{
    static const char *const ends[COMMAND_END_COUNT] = {[COMMAND_TIMED_OUT] = "ran out of time",
                                                        [COMMAND_DISTURBED] =
                                                            "was interrupted, or could not start",
                                                        [COMMAND_LOST] = "left no exit status"};
    if (command->result.end == COMMAND_EXITED)
        process_describe_end(out, command->result.status);
    else if (command->result.end == COMMAND_OUTGROWN)
        text_printf(out, "outgrew its %ld MiB of memory (LODE_MEMORY_MIB)",
                    (long)(child_memory_limits().executor >> 20));
    else
        text_add(out, ends[command->result.end]);
    text_printf(out, " after %s", duration_format(command->seconds).text);
}

/* From the line of a compiler's first error, or else the last lines. */
const char *shell_command_excerpt(struct arena *arena, const struct shell_command *command)
{
    const char *all = text_string(&command->output), *end = all + command->output.size;
    while (end > all && end[-1] == '\n')
        end--;
    const char *error = message_first_error(all);
    error = error ? error : strcasestr(all, "error:");
    const char *start = error ? error : end;
    for (int lines = error ? 1 : EXCERPT_LINES; start > all; start--)
        if (start[-1] == '\n' && --lines == 0)
            break;
    if (end - start > LONGEST_EXCERPT && error)
        end = start + LONGEST_EXCERPT;
    else if (end - start > LONGEST_EXCERPT)
        start = end - LONGEST_EXCERPT;
    return start < end ? arena_printf(arena, "\n%.*s", (int)(end - start), start) : "";
}

struct outcome shell_command_failure(struct arena *arena, const struct shell_command *command,
                                     const char *what, enum status status, enum stage stage)
{
    int end = command->result.status;
    bool was_killed =
        WIFSIGNALED(end) ? WTERMSIG(end) == SIGKILL : WEXITSTATUS(end) == 128 + SIGKILL;
    if ((stage == STAGE_COMPILE && was_killed) ||
        output_blames_machine(text_string(&command->output), stage == STAGE_COMPILE))
        status = STATUS_INFRASTRUCTURE;
    const enum status statuses[COMMAND_END_COUNT] = {[COMMAND_EXITED] = status,
                                                     [COMMAND_TIMED_OUT] = STATUS_TIMEOUT,
                                                     [COMMAND_DISTURBED] = STATUS_INFRASTRUCTURE,
                                                     [COMMAND_LOST] = STATUS_CRASH,
                                                     [COMMAND_OUTGROWN] = STATUS_RESOURCE_LIMIT};
    struct text message = {0};
    text_printf(&message, "%s ", what);
    describe_end(&message, command);
    if (command->result.end == COMMAND_TIMED_OUT)
        text_add(&message, stage == STAGE_COMPILE ? " (--compile-timeout)" : " (--timeout)");
    text_add(&message, shell_command_excerpt(arena, command));
    struct outcome failure = outcome_of(statuses[command->result.end], stage,
                                        arena_string(arena, text_string(&message)));
    text_free(&message);
    return failure;
}

void shell_command_log(const struct shell_command *command, const char *script, bool echo,
                       struct text *log)
{
    const char *output = text_string(&command->output);
    size_t size = command->output.size, start = log->size;
    text_printf(log, "$ %s\n", script);
    if (size > LOGGED_START + LOGGED_END && !echo)
        text_printf(log, "%.*s\n[...]\n%s", LOGGED_START, output, output + size - LOGGED_END);
    else
        text_add(log, output);
    text_add(log, size && output[size - 1] != '\n' ? "\n[" : "[");
    describe_end(log, command);
    text_add(log, "]\n");
    if (!echo)
        return;
    struct text shown = {0};
    text_add_printable(&shown, log->data + start);
    fputs(text_string(&shown), stderr);
    text_free(&shown);
}
