#include "capture/application.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bundle.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"

#define DRIVER_VARIABLE "CUDA_INJECTION64_PATH"
#define PRELOAD_VARIABLE "LD_PRELOAD"
#define FORWARDING_VARIABLE "OMPI_MCA_mca_base_env_list"

enum { REPORT_LIMIT = 1 << 30 };

static int find_libraries(struct arena *arena, struct application *application,
                          const bool watched[BACKEND_COUNT], struct error *error)
{
    if (watched[BACKEND_CUDA] &&
        !(application->cuda_library = bundle_find_library(arena, "liblode-inject.so", error)))
        return -1;
    if (watched[BACKEND_HIP] &&
        !(application->hip_library = bundle_find_library(arena, "liblode-inject-hip.so", error)))
        return -1;
    if (watched[BACKEND_HIP] && strpbrk(application->hip_library, " :"))
        return error_set(error, ERROR_FAILED,
                         PRELOAD_VARIABLE " cannot name %s, whose path has a space or a colon",
                         application->hip_library);
    return 0;
}

int application_open(struct arena *arena, struct application *application, char **command,
                     const bool watched[BACKEND_COUNT], const char *prefix, struct error *error)
{
    *application =
        (struct application){.command = command, .input_start = lseek(STDIN_FILENO, 0, SEEK_CUR)};
    if (find_libraries(arena, application, watched, error) != 0)
        return -1;
    char *name = arena_printf(arena, "%s-XXXXXX", prefix);
    char *folder = mkdtemp(name) ? realpath(name, NULL) : NULL;
    if (!folder)
        return error_errno(error, ERROR_FAILED, "cannot make the folder %s", name);
    application->folder = arena_string(arena, folder);
    free(folder);
    return 0;
}

void application_close(struct application *application)
{
    if (application->folder)
        folder_remove(application->folder);
    application->folder = NULL;
}

/* Open MPI passes only the variables that it is told of to other nodes. It refuses a list of them
 * together with its -x option, so a command that has one is left to name them itself. */
static bool needs_forwarding(char **command)
{
    bool has_launcher = false;
    for (char **word = command; *word; word++) {
        if (strcmp(*word, "-x") == 0)
            return false;
        has_launcher |= string_starts_with(path_basename(*word), "mpirun") ||
                        string_starts_with(path_basename(*word), "mpiexec");
    }
    return has_launcher;
}

/* Gives "NAME=ITEM", with the item after any that the variable lists already. */
static const char *with_item(struct arena *arena, const char *name, const char *separator,
                             const char *item)
{
    const char *given = getenv(name);
    bool has_any = given && *given;
    return arena_printf(arena, "%s=%s%s%s", name, has_any ? given : "", has_any ? separator : "",
                        item);
}

static char **injecting_environment(struct arena *arena, const struct application *application)
{
    const char *ours[4] = {arena_printf(arena, INJECT_VARIABLE "=%s", application->folder)};
    const char *names = INJECT_VARIABLE;
    size_t our_count = 1, count = 0, used = 0;
    if (application->cuda_library) {
        ours[our_count++] = arena_printf(arena, DRIVER_VARIABLE "=%s", application->cuda_library);
        names = arena_printf(arena, "%s;" DRIVER_VARIABLE, names);
    }
    if (application->hip_library) {
        ours[our_count++] = with_item(arena, PRELOAD_VARIABLE, ":", application->hip_library);
        names = arena_printf(arena, "%s;" PRELOAD_VARIABLE, names);
    }
    if (needs_forwarding(application->command))
        ours[our_count++] = with_item(arena, FORWARDING_VARIABLE, ";", names);
    while (environ[count])
        count++;
    char **environment = arena_new(arena, count + our_count + 1, sizeof *environment);
    for (size_t i = 0; i < count; i++) {
        bool is_replaced = false;
        for (size_t k = 0; k < our_count; k++)
            is_replaced |= strncmp(environ[i], ours[k], strcspn(ours[k], "=") + 1) == 0;
        if (!is_replaced)
            environment[used++] = environ[i];
    }
    for (size_t k = 0; k < our_count; k++)
        environment[used++] = arena_string(arena, ours[k]);
    return environment;
}

static volatile sig_atomic_t running_process;

/* A terminal sends its signals to the application itself. */
static void pass_signal_on(int number, siginfo_t *origin, void *context)
{
    (void)context;
    if (running_process && origin->si_code != SI_KERNEL)
        kill(running_process, number);
}

static int wait_for(pid_t process)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    struct sigaction before[COUNT_OF(signals)];
    struct sigaction action = {.sa_sigaction = pass_signal_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    running_process = process;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &action, &before[i]);
    int status = process_wait(process);
    running_process = 0;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &before[i], NULL);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Each report is removed once it is read, so that the next run starts with none. */
static void collect_reports(struct arena *arena, const char *folder, struct application_run *run)
{
    struct text pattern = {0};
    for (const char *at = folder; *at; at++)
        text_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    text_add(&pattern, "/*" INJECT_REPORT_ENDING);
    glob_t found = {0};
    glob(pattern.data, 0, NULL, &found);
    run->reports.items = arena_new(arena, found.gl_pathc, sizeof *run->reports.items);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct text content = {0};
        struct error ignored;
        file_read(found.gl_pathv[i], REPORT_LIMIT, &content, &ignored);
        struct wire wire = wire_reader(text_bytes(&content), arena);
        struct inject_report report = {0};
        inject_report_wire(&wire, &report);
        if (!wire.failed) {
            run->reports.items[run->reports.count++] = report;
            run->fault = report.fault ? report.fault : run->fault;
        }
        unlink(found.gl_pathv[i]);
        text_free(&content);
    }
    globfree(&found);
    text_free(&pattern);
}

static int write_plan(struct arena *arena, const char *folder, struct inject_plan *plan,
                      struct error *error)
{
    struct text out = {0};
    struct wire wire = wire_writer(&out);
    inject_plan_wire(&wire, plan);
    int result =
        file_replace(arena_printf(arena, "%s/" INJECT_PLAN, folder), text_bytes(&out), error);
    text_free(&out);
    return result;
}

int application_run(struct arena *arena, const struct application *application,
                    struct inject_plan *plan, int output, int errors, struct application_run *run,
                    struct error *error)
{
    *run = (struct application_run){0};
    if (plan && write_plan(arena, application->folder, plan, error) != 0)
        return -1;
    if (application->input_start >= 0)
        lseek(STDIN_FILENO, application->input_start, SEEK_SET);
    char **environment = plan ? injecting_environment(arena, application) : environ;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (output != STDOUT_FILENO)
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (errors != STDERR_FILENO)
        posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    double started = clock_monotonic();
    pid_t process;
    errno = posix_spawnp(&process, application->command[0], &actions, NULL, application->command,
                         environment);
    int result =
        errno ? error_errno(error, ERROR_INPUT, "cannot run %s", *application->command) : 0;
    posix_spawn_file_actions_destroy(&actions);
    if (result != 0)
        return -1;
    run->status = wait_for(process);
    run->seconds = clock_monotonic() - started;
    if (plan)
        collect_reports(arena, application->folder, run);
    return 0;
}
