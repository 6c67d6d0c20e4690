/* A second process, the tracer, sees each attempt to open a file. It lists what a repository's
 * command reads, and refuses the hidden files at home where there are neither Landlock nor user
 * namespaces. A seccomp filter stops only these calls for it, so other code runs at full speed.
 * This needs Linux 3.5.
 *
 * The tracer looks at a path a moment before Linux does, so code that is written to change the
 * path in between can get past it. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "base/process.h"
#include "child/confine.h"
#include "core/protocol/command_protocol.h"

#if defined(__x86_64__)
typedef struct user_regs_struct registers;
#define FIRST_ARGUMENT rdi
#define SECOND_ARGUMENT rsi
#define THIRD_ARGUMENT rdx
#define RESULT rax
#define CALL_NUMBER orig_rax
#elif defined(__aarch64__)
typedef struct user_regs_struct registers;
#define FIRST_ARGUMENT regs[0]
#define SECOND_ARGUMENT regs[1]
#define THIRD_ARGUMENT regs[2]
#define RESULT regs[0]
#else
typedef struct pt_regs registers;
#define FIRST_ARGUMENT orig_gpr3
#define SECOND_ARGUMENT gpr[4]
#define THIRD_ARGUMENT gpr[5]
#define RESULT gpr[3]
#define CALL_NUMBER gpr[0]
#endif

struct tracer {
    const struct hiding *hiding;
    int trace;                          /* -1 if nothing is listed */
    const char *scratch, *real_scratch; /* the worker's folder */
    struct map listed;
};

/* ptrace takes numbers in the place of pointers, which this call spares. */
static long ask(long request, pid_t thread, unsigned long address, unsigned long data)
{
    return syscall(SYS_ptrace, request, (long)thread, address, data);
}

static long ask_for_registers(long request, pid_t thread, unsigned long set, struct iovec place)
{
    return ask(request, thread, set, (unsigned long)&place);
}

/* Reads whole aligned words, since the next page may not be mapped. */
static bool read_path(pid_t thread, unsigned long address, char path[static PATH_MAX])
{
    char word[sizeof(long)];
    for (size_t i = 0; i < PATH_MAX; i++, address++) {
        size_t place = address % sizeof word;
        if ((i == 0 || place == 0) &&
            ask(PTRACE_PEEKDATA, thread, address - place, (unsigned long)word) != 0)
            return false;
        if (!(path[i] = word[place]))
            return true;
    }
    return false;
}

/* Folders stay open, as they do under Landlock, so that one can be listed or passed through. */
static bool find_file(pid_t thread, int folder, const char *path, char real[static PATH_MAX])
{
    struct arena arena = {0};
    if (*path != '/')
        path = folder == AT_FDCWD ? arena_printf(&arena, "/proc/%d/cwd/%s", thread, path)
                                  : arena_printf(&arena, "/proc/%d/fd/%d/%s", thread, folder, path);
    struct stat facts;
    int file = open(path, O_PATH);
    ssize_t length =
        file >= 0 && fstat(file, &facts) == 0 && !S_ISDIR(facts.st_mode)
            ? readlink(arena_printf(&arena, "/proc/self/fd/%d", file), real, PATH_MAX - 1)
            : 0;
    real[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
    arena_free(&arena);
    return length > 0;
}

/* The path is kept as it was written where that can be, since a link in it may come to lead
 * elsewhere. `real` is empty if there is no such file. */
static void list_file(struct tracer *tracer, const char *path, const char *real, bool is_program)
{
    static const char not_files[] = "/proc/* /sys/* /dev/*";
    if (*path != '/' || path_below(path, tracer->scratch) || path_below(path, tracer->real_scratch))
        path = real;
    if (!*path || path_below(real, tracer->real_scratch) ||
        string_matches_any(path, not_files, false) || string_matches_any(real, not_files, false) ||
        tracer->listed.count == MOST_TRACED_FILES)
        return;
    bool added;
    map_entry(&tracer->listed, path, strlen(path), &added);
    if (!added)
        return;
    struct opened_file file = {file_version(path), is_program};
    if (file.version && !file_is_regular(path))
        return;
    struct iovec parts[] = {{&file, sizeof file}, {(char *)path, strlen(path) + 1}};
    if (writev(tracer->trace, parts, COUNT_OF(parts)) < 0)
        tracer->trace = -1;
}

/* Linux skips a call whose number is -1, and leaves the result as it has been set. */
static void refuse_call(pid_t thread, registers *held)
{
    held->RESULT = (unsigned long)-EACCES;
#ifdef CALL_NUMBER
    held->CALL_NUMBER = -1UL;
#else
    ask_for_registers(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL,
                      (struct iovec){&(int){-1}, sizeof(int)});
#endif
    ask_for_registers(PTRACE_SETREGSET, thread, NT_PRSTATUS, (struct iovec){held, sizeof *held});
}

static void judge_call(struct tracer *tracer, pid_t thread)
{
    registers held = {0};
    unsigned long form = 0;
    char path[PATH_MAX], real[PATH_MAX];
    ask(PTRACE_GETEVENTMSG, thread, 0, (unsigned long)&form);
    ask_for_registers(PTRACE_GETREGSET, thread, NT_PRSTATUS, (struct iovec){&held, sizeof held});
    bool has_folder = form == OPENS_IN_FOLDER || form == OPENS_BY_STRUCT;
    if (!read_path(thread, has_folder ? held.SECOND_ARGUMENT : held.FIRST_ARGUMENT, path))
        return;
    bool is_found = find_file(thread, has_folder ? (int)held.FIRST_ARGUMENT : AT_FDCWD, path, real);
    unsigned long flags = form == OPENS_PATH        ? held.SECOND_ARGUMENT
                          : form == OPENS_IN_FOLDER ? held.THIRD_ARGUMENT
                                                    : O_RDONLY;
    if (is_found && form != RUNS_PATH && hiding_covers(tracer->hiding, real))
        refuse_call(thread, &held);
    else if (tracer->trace >= 0 && (flags & O_ACCMODE) == O_RDONLY)
        list_file(tracer, path, real, form == RUNS_PATH);
}

/* Signals are passed on, and a process that has been stopped stays so until it is continued. */
static _Noreturn void follow(struct tracer *tracer)
{
    int status;
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        if (thread < 0 || !WIFSTOPPED(status))
            continue;
        int event = status >> 16, signal_number = WSTOPSIG(status);
        if (event == PTRACE_EVENT_SECCOMP)
            judge_call(tracer, thread);
        bool stays_stopped = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
        ask(stays_stopped ? PTRACE_LISTEN : PTRACE_CONT, thread, 0,
            event ? 0 : (unsigned long)signal_number);
    }
    _exit(0);
}

static bool exchange(int socket, pid_t said, pid_t *heard)
{
    return send(socket, &said, sizeof said, MSG_NOSIGNAL) == sizeof said &&
           recv(socket, heard, sizeof *heard, 0) == sizeof *heard;
}

/* The tracer says who it is, is allowed to attach, and then says that it has. It must not hold on
 * to the traced process's channel or output, nor die of a signal that is meant for the job. */
static _Noreturn void become_tracer(const struct hiding *hiding, int trace, pid_t traced,
                                    int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(socket, STDIN_FILENO);
    trace = dup2(trace, STDOUT_FILENO);
    close_files_from(trace < 0 ? STDOUT_FILENO : STDERR_FILENO);
    pid_t allowed;
    if (!exchange(STDIN_FILENO, getpid(), &allowed) ||
        ask(PTRACE_SEIZE, traced, 0,
            PTRACE_O_TRACESECCOMP | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                PTRACE_O_TRACEVFORK) != 0)
        _exit(1);
    send(STDIN_FILENO, &allowed, sizeof allowed, MSG_NOSIGNAL);
    struct arena arena = {0};
    const char *own = getenv("TMPDIR");
    char *scratch = arena_substring(&arena, own ? own : "", own ? path_folder_length(own) : 0),
         real[PATH_MAX];
    follow(&(struct tracer){.hiding = hiding,
                            .trace = trace,
                            .scratch = scratch,
                            .real_scratch = realpath(scratch, real) ? real : scratch});
}

bool confine_by_tracer(const struct hiding *hiding, int trace)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    /* The tracer is orphaned at once, so that no program here finds a child that it did not start.
     */
    pid_t traced = getpid(), tracer = 0, between = fork();
    if (between == 0 && fork() == 0)
        become_tracer(hiding, trace, traced, ends[1]);
    if (between == 0)
        _exit(0);
    close(ends[1]);
    if (between > 0)
        process_wait(between);
    bool has_tracer = recv(ends[0], &tracer, sizeof tracer, 0) == sizeof tracer;
    if (has_tracer)
        prctl(PR_SET_PTRACER, (unsigned long)tracer); /* for systems that have Yama */
    bool is_traced = has_tracer && exchange(ends[0], tracer, &tracer);
    close(ends[0]);
    return is_traced && confine_stop_at_opening();
}
