/* Hides the hidden files at home where there are neither Landlock nor user namespaces. A second
 * process, the tracer, sees each attempt to open a file, and refuses those. A seccomp filter stops
 * only these calls for it, so other code runs at full speed. This needs Linux 3.5.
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

#include "base/memory.h"
#include "base/process.h"
#include "child/confine.h"

#if defined(__x86_64__)
typedef struct user_regs_struct registers;
#define FIRST_ARGUMENT rdi
#define SECOND_ARGUMENT rsi
#define RESULT rax
#define CALL_NUMBER orig_rax
#elif defined(__aarch64__)
typedef struct user_regs_struct registers;
#define FIRST_ARGUMENT regs[0]
#define SECOND_ARGUMENT regs[1]
#define RESULT regs[0]
#else
typedef struct pt_regs registers;
#define FIRST_ARGUMENT orig_gpr3
#define SECOND_ARGUMENT gpr[4]
#define RESULT gpr[3]
#define CALL_NUMBER gpr[0]
#endif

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
static bool leads_to_hidden(const struct hiding *hiding, pid_t thread, int folder, const char *path)
{
    struct arena arena = {0};
    if (*path != '/')
        path = folder == AT_FDCWD ? arena_printf(&arena, "/proc/%d/cwd/%s", thread, path)
                                  : arena_printf(&arena, "/proc/%d/fd/%d/%s", thread, folder, path);
    char real[PATH_MAX] = "";
    struct stat facts;
    int file = open(path, O_PATH);
    bool is_file = file >= 0 && fstat(file, &facts) == 0 && !S_ISDIR(facts.st_mode) &&
                   readlink(arena_printf(&arena, "/proc/self/fd/%d", file), real, PATH_MAX - 1) > 0;
    if (file >= 0)
        close(file);
    arena_free(&arena);
    return is_file && hiding_covers(hiding, real);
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

static void judge_call(const struct hiding *hiding, pid_t thread)
{
    registers held = {0};
    unsigned long form = 0;
    char path[PATH_MAX];
    ask(PTRACE_GETEVENTMSG, thread, 0, (unsigned long)&form);
    ask_for_registers(PTRACE_GETREGSET, thread, NT_PRSTATUS, (struct iovec){&held, sizeof held});
    bool has_folder = form == OPENS_IN_FOLDER;
    if (read_path(thread, has_folder ? held.SECOND_ARGUMENT : held.FIRST_ARGUMENT, path) &&
        leads_to_hidden(hiding, thread, has_folder ? (int)held.FIRST_ARGUMENT : AT_FDCWD, path))
        refuse_call(thread, &held);
}

/* Signals are passed on, and a process that has been stopped stays so until it is continued. */
static _Noreturn void trace(const struct hiding *hiding)
{
    int status;
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        if (thread < 0 || !WIFSTOPPED(status))
            continue;
        int event = status >> 16, signal_number = WSTOPSIG(status);
        if (event == PTRACE_EVENT_SECCOMP)
            judge_call(hiding, thread);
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
static _Noreturn void become_tracer(const struct hiding *hiding, pid_t traced, int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(socket, STDIN_FILENO);
    close_files_from(STDIN_FILENO + 1);
    pid_t allowed;
    if (!exchange(STDIN_FILENO, getpid(), &allowed) ||
        ask(PTRACE_SEIZE, traced, 0,
            PTRACE_O_TRACESECCOMP | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                PTRACE_O_TRACEVFORK) != 0)
        _exit(1);
    send(STDIN_FILENO, &allowed, sizeof allowed, MSG_NOSIGNAL);
    trace(hiding);
}

bool confine_by_tracer(const struct hiding *hiding)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    /* The tracer is orphaned at once, so that no program here finds a child that it did not start.
     */
    pid_t traced = getpid(), tracer = 0, between = fork();
    if (between == 0 && fork() == 0)
        become_tracer(hiding, traced, ends[1]);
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
