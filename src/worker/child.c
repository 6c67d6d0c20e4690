#include "worker/child.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"

enum { LAST_WORDS = 600, READS_AT_ONCE = 16 };

/* Beside the program, in a build folder and once installed alike. */
static const char *child_program(struct arena *arena)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return "lode-child";
    return arena_printf(arena, "%.*s/lode-child", (int)path_folder_length(self), self);
}

/* A child is no rank, and has no use for keys. */
static bool is_withheld(const char *variable)
{
    static const char *const prefixes[] = {
        "OMPI_", "PMIX_", "PMI_", "PRTE_", "HYDRA_", "TMPDIR=", "POCL_CACHE_DIR=", "LODE_LLM_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (string_starts_with(variable, prefixes[i]))
            return true;
    const char *key = strstr(variable, "_API_KEY=");
    return key && key < strchr(variable, '=');
}

static const char **child_environment(struct arena *arena, const struct child_setup *setup)
{
    size_t count = 0;
    while (environ[count])
        count++;
    const char **variables = arena_new(arena, count + 4, sizeof *variables);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_withheld(environ[i]))
            variables[kept++] = environ[i];
    variables[kept++] = arena_printf(arena, "TMPDIR=%s", setup->scratch);
    variables[kept++] = arena_printf(arena, "POCL_CACHE_DIR=%s/pocl", setup->scratch);
    /* PoCL counts the node's cores, whatever it is bound to. */
    if (CPU_COUNT(&setup->cores) && !getenv("POCL_MAX_PTHREAD_COUNT"))
        variables[kept] =
            arena_printf(arena, "POCL_MAX_PTHREAD_COUNT=%d", CPU_COUNT(&setup->cores));
    return variables;
}

static const char **child_arguments(struct arena *arena, const char *role, const cpu_set_t *cores)
{
    const char **arguments = arena_new(arena, (size_t)CPU_COUNT(cores) + 4, sizeof *arguments);
    size_t count = 0;
    arguments[count++] = child_program(arena);
    arguments[count++] = role;
    arguments[count++] = arena_printf(arena, "%d", (int)getpid());
    for (size_t core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, cores))
            arguments[count++] = arena_printf(arena, "%zu", core);
    return arguments;
}

int child_start(struct child *child, const char *role, const struct child_setup *setup,
                struct error *error)
{
    int sockets[2], output[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return error_errno(error, ERROR_FAILED, "cannot start the %s", role);
    if (pipe2(output, O_CLOEXEC) != 0) {
        error_format_errno(error, ERROR_FAILED, "cannot start the %s", role);
        close(sockets[0]);
        close(sockets[1]);
        return -1;
    }
    fcntl(output[0], F_SETFL, O_NONBLOCK);
    struct arena arena = {0};
    struct process_setup process = {.arguments = child_arguments(&arena, role, &setup->cores),
                                    .environment = child_environment(&arena, setup),
                                    .output = output[1],
                                    .channel = sockets[1],
                                    .own_group = true};
    pid_t started = process_start(&process, error);
    arena_free(&arena);
    close(sockets[1]);
    close(output[1]);
    if (started < 0) {
        close(sockets[0]);
        close(output[0]);
        return -1;
    }
    *child = (struct child){.process = started,
                            .channel = channel_over(sockets[0]),
                            .output = output[0],
                            .echo = setup->echo};
    return 0;
}

/* A bounded amount at a time, so that a kernel that prints for ever still times out. */
static void drain_output(struct child *child)
{
    struct text *words = &child->last_words;
    for (int reads = 0; reads < READS_AT_ONCE && child->output >= 0; reads++) {
        char chunk[16384];
        ssize_t got = read(child->output, chunk, sizeof chunk);
        if (got == 0) {
            close(child->output);
            child->output = -1;
        }
        if (got <= 0)
            return;
        if (child->echo)
            file_write_all(STDERR_FILENO, (struct bytes){chunk, (size_t)got});
        text_append(words, chunk, (size_t)got);
        if (words->size > LAST_WORDS) {
            memmove(words->data, words->data + words->size - LAST_WORDS, LAST_WORDS);
            text_resize(words, LAST_WORDS);
        }
    }
}

int child_stop(struct child *child, struct text *account)
{
    if (!child->process)
        return 0;
    /* A process that has closed its channel on the way out keeps the status that it died with. */
    child_signal(child, SIGKILL);
    int status = process_wait(child->process);
    if (account) {
        drain_output(child);
        process_describe_end(account, status);
        const char *words = text_string(&child->last_words);
        int length = (int)strlen(words);
        while (length && words[length - 1] == '\n')
            length--;
        if (length)
            text_printf(account, ", after printing: %.*s", length, words);
    }
    channel_close(&child->channel);
    if (child->output >= 0)
        close(child->output);
    text_free(&child->last_words);
    *child = (struct child){0};
    return status;
}

void child_signal(const struct child *child, int signal_number)
{
    if (child->process)
        kill(-child->process, signal_number);
}

void child_watch(const struct child *child, struct waiter *waiter)
{
    if (!child->process)
        return;
    waiter_add_file(waiter, child->channel.socket);
    waiter_add_file(waiter, child->output);
}

enum channel_state child_receive(struct child *child, struct frame *frame)
{
    enum channel_state state = channel_receive(&child->channel, false, frame);
    drain_output(child);
    return state;
}
