/* Runs one of a repository's commands, and outlives it to end whatever it started. Only the command
 * is confined. Orphans fall to this process, so none escapes by leaving its group. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/waiter.h"
#include "child/command_trace.h"
#include "child/confine.h"
#include "child/roles.h"
#include "core/protocol/command_protocol.h"

enum { BUILD_NICENESS = 10, CANNOT_RUN = 126, READS_AT_ONCE = 64 };

struct vigil {
    pid_t shell;
    int output, signals;
    bool ended, job_was_signalled;
    struct text printed;
    struct command_result result;
};

static void apply_variable(struct arena *arena, const char *variable)
{
    const char *value = strchr(variable, '=');
    if (value) {
        setenv(arena_substring(arena, variable, (size_t)(value - variable)), value + 1, 1);
        return;
    }
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        if (fnmatch(variable, arena_substring(arena, *entry, strcspn(*entry, "=")), 0) != 0)
            environ[count++] = *entry;
    environ[count] = NULL;
}

static _Noreturn void become_shell(const struct command_order *order, int output)
{
    struct arena arena = {0};
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (order->is_background)
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + BUILD_NICENESS);
    if (*order->writable)
        confine_command(order->writable, order->has_network);
    for (size_t i = 0; i < order->variable_count; i++)
        apply_variable(&arena, order->variables[i]);
    if (order->is_traced)
        command_trace_preload();
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (chdir(order->folder) == 0)
        execl("/bin/sh", "sh", "-c", order->script, NULL);
    dprintf(STDERR_FILENO, "cannot run sh in %s: %s\n", order->folder, strerror(errno));
    _exit(CANNOT_RUN);
}

static bool start(struct vigil *vigil, const struct command_order *order)
{
    static const int watched[] = {SIGCHLD, SIGTERM, SIGINT, SIGUSR1, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaddset(&set, watched[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        signal(watched[i], SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int ends[2];
    vigil->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (vigil->signals < 0 || pipe2(ends, O_CLOEXEC) != 0 || (vigil->shell = fork()) < 0)
        return false;
    if (vigil->shell == 0)
        become_shell(order, ends[1]);
    close(ends[1]);
    vigil->output = ends[0];
    fcntl(vigil->output, F_SETFL, O_NONBLOCK);
    return true;
}

/* Reads what the command has printed, and keeps the start and the end of it. */
static void read_output(struct vigil *vigil)
{
    enum { KEPT = COMMAND_OUTPUT_LIMIT / 4 };
    struct text *printed = &vigil->printed;
    for (int reads = 0; reads < READS_AT_ONCE && vigil->output >= 0; reads++) {
        char chunk[16384];
        ssize_t got = read(vigil->output, chunk, sizeof chunk);
        if (got == 0) {
            close(vigil->output);
            vigil->output = -1;
        }
        if (got <= 0)
            return;
        text_append(printed, chunk, (size_t)got);
        if (printed->size > COMMAND_OUTPUT_LIMIT) {
            memmove(printed->data + KEPT, printed->data + printed->size - KEPT, KEPT);
            text_resize(printed, 2 * (size_t)KEPT);
            vigil->result.is_cut = true;
        }
    }
}

static void read_signals(struct vigil *vigil)
{
    struct signalfd_siginfo signalled;
    while (read(vigil->signals, &signalled, sizeof signalled) == sizeof signalled)
        vigil->job_was_signalled |= signalled.ssi_signo != SIGCHLD;
    int status;
    for (pid_t ended; !vigil->ended && (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        vigil->ended = ended == vigil->shell;
        vigil->result.status = status;
    }
}

static pid_t parent_of(pid_t process)
{
    char path[64];
    struct text facts = {0};
    struct error ignored;
    snprintf(path, sizeof path, "/proc/%d/stat", (int)process);
    file_read(path, 4096, &facts, &ignored);
    const char *end = strrchr(text_string(&facts), ')'); /* then " STATE PARENT" */
    pid_t parent = end && strlen(end) > 4 ? (pid_t)strtol(end + 4, NULL, 10) : 0;
    text_free(&facts);
    return parent;
}

static bool kill_children(void)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    bool any = false;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        if (process > 0 && parent_of(process) == getpid())
            any |= kill(process, SIGKILL) == 0;
    }
    closedir(processes);
    return any;
}

/* Kills all that the command started. The children of each process that dies become ours, so this
 * repeats until none is left. */
static void end_descendants(pid_t group)
{
    kill(-group, SIGKILL);
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;)
        if (ended == 0 && (!kill_children() || waitpid(-1, NULL, 0) < 0))
            return;
}

static void keep_vigil(struct vigil *vigil, struct channel *channel, double seconds)
{
    struct waiter waiter = {0};
    struct frame frame;
    double deadline = clock_awake() + seconds, asleep = clock_asleep();
    while (!vigil->ended && clock_awake() < deadline &&
           channel_receive(channel, false, &frame) == CHANNEL_EMPTY) {
        waiter_reset(&waiter, 60);
        waiter_add_limit(&waiter, deadline);
        waiter_add_file(&waiter, vigil->output);
        waiter_add_file(&waiter, vigil->signals);
        waiter_add_file(&waiter, channel->socket);
        waiter_wait(&waiter);
        read_output(vigil);
        read_signals(vigil);
    }
    vigil->result.suspended_s = clock_asleep() - asleep;
    waiter_free(&waiter);
    end_descendants(vigil->shell);
    read_output(vigil);
    read_signals(vigil);
    /* Slurm signals every process of a job, and dying of that is no fault of the command. */
    bool disturbed = vigil->job_was_signalled && vigil->result.status != 0;
    vigil->result.end = !vigil->ended ? COMMAND_TIMED_OUT
                        : disturbed   ? COMMAND_DISTURBED
                                      : COMMAND_EXITED;
}

void serve_command(struct channel *channel)
{
    struct frame frame;
    if (channel_receive(channel, true, &frame) != CHANNEL_FRAME)
        return;
    struct arena arena = {0};
    struct command_order order = {0};
    struct wire in = wire_reader(frame.body, &arena);
    command_order_wire(&in, &order);
    struct vigil vigil = {.result.end = COMMAND_DISTURBED};
    struct error error;
    const struct trace_file *trace = order.is_traced ? command_trace_create(&error) : NULL;
    if (order.is_traced && !trace)
        text_add(&vigil.printed, error.message);
    else if (!in.failed && start(&vigil, &order))
        keep_vigil(&vigil, channel, order.seconds);
    else
        text_printf(&vigil.printed, "cannot start a process: %s", strerror(errno));
    vigil.result.output = text_bytes(&vigil.printed);
    if (trace)
        vigil.result.trace = command_trace_entries(trace);
    struct text body = {0};
    struct wire out = wire_writer(&body);
    command_result_wire(&out, &vigil.result);
    channel_send(channel, COMMAND_FRAME, text_bytes(&body), NULL);
    text_free(&body);
    text_free(&vigil.printed);
    arena_free(&arena);
}
