/* liblode-trace.so, which LD_PRELOAD loads into every process of a repository's command. It stands
 * in front of the C library's functions that open files; see core/protocol/trace_protocol.h.
 *
 * ptrace would see static programs too, but it makes a build with many include folders 20 times
 * slower. Nothing here allocates or locks, since open() may be called from anywhere. */
#undef _FORTIFY_SOURCE /* These two would rename the functions that are defined here. */
#undef _FILE_OFFSET_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "core/protocol/trace_protocol.h"

#define EXPORTED __attribute__((visibility("default")))

static struct trace_file *trace;

static bool is_new(char kind, const char *path)
{
    uint64_t hash = (uint64_t)kind;
    for (const char *at = path; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3; /* FNV-1a */
    for (size_t i = 0, slot = hash >> 20; i < COUNT_OF(trace->seen); i++, slot++) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&trace->seen[slot % COUNT_OF(trace->seen)], &held, hash))
            return true;
        if (held == hash)
            break;
    }
    return false;
}

static bool is_in_scratch(const char *path)
{
    return path_below(path, trace->scratch[0]) || path_below(path, trace->scratch[1]);
}

/* Linux makes these up as they are read. */
static bool is_made_up(const char *path)
{
    return path_below(path, "/proc") || path_below(path, "/sys") ||
           (path_below(path, "/dev") && !path_below(path, "/dev/shm"));
}

static void add(char kind, const char *path, bool is_missing)
{
    _Atomic uint32_t *count = is_missing ? &trace->misses : &trace->files;
    if (*path != '/' || is_in_scratch(path) || is_made_up(path) ||
        *count >= (is_missing ? MOST_TRACED_MISSES : MOST_TRACED_FILES) || !is_new(kind, path) ||
        (!is_missing && !file_is_regular(path)))
        return;
    ++*count;
    uint32_t size = 1 + TRACE_VERSION_DIGITS + (uint32_t)strlen(path) + 1;
    uint32_t start = atomic_fetch_add(&trace->used, size);
    if (start + size <= sizeof trace->entries)
        snprintf(trace->entries + start, size, "%c%016llx%s", kind,
                 (unsigned long long)(is_missing ? 0 : file_version(path)), path);
}

static __attribute__((noinline)) void add_real(char kind, const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        add(kind, real, false);
}

/* A path is kept as it was written where that can be, since a link in it may come to lead
 * elsewhere. For the same reason the shell's $PWD counts beside the real folder. */
static __attribute__((noinline)) void add_found(char kind, const char *path)
{
    char whole[PATH_MAX];
    const char *folder = getenv("PWD");
    if (*path != '/' && folder && snprintf(whole, sizeof whole, "%s/%s", folder, path) < PATH_MAX)
        add(kind, whole, false);
    if (*path == '/' && !is_in_scratch(path))
        add(kind, path, false);
    else
        add_real(kind, path);
}

static void note(int folder, const char *path, bool is_reading, int descriptor)
{
    if (!trace || !is_reading)
        return;
    int cause = errno;
    char link[32];
    if (descriptor < 0 && cause == ENOENT) {
        add(TRACE_READ, path, true);
    } else if (descriptor >= 0 && (*path == '/' || folder == AT_FDCWD)) {
        add_found(TRACE_READ, path);
    } else if (descriptor >= 0) {
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        add_real(TRACE_READ, link);
    }
    errno = cause;
}

/* Declares `next`, the function of that name that would have been called. */
#define FIND_NEXT(name)                                                                            \
    static __typeof__(name) *next;                                                                 \
    if (!next)                                                                                     \
    *(void **)&next = dlsym(RTLD_NEXT, #name)

static bool only_reads(int flags)
{
    return (flags & O_ACCMODE) == O_RDONLY && !(flags & (O_CREAT | O_DIRECTORY | O_PATH));
}

/* `folder` is a parameter, or AT_FDCWD. The last arguments are those that come before the flags. */
#define OPENER(name, parameters, folder, ...)                                                      \
    EXPORTED int name parameters                                                                   \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode =                                                                              \
            flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;        \
        va_end(rest);                                                                              \
        int descriptor = next(__VA_ARGS__, flags, mode);                                           \
        note(folder, path, only_reads(flags), descriptor);                                         \
        return descriptor;                                                                         \
    }

/* _FORTIFY_SOURCE has programs call these, which take no mode. */
#define FORTIFIED_OPENER(name, parameters, folder, ...)                                            \
    EXPORTED int name parameters;                                                                  \
    int name parameters                                                                            \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        int descriptor = next(__VA_ARGS__, flags);                                                 \
        note(folder, path, only_reads(flags), descriptor);                                         \
        return descriptor;                                                                         \
    }

#define STREAM_OPENER(name)                                                                        \
    EXPORTED FILE *name(const char *path, const char *mode)                                        \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        FILE *stream = next(path, mode);                                                           \
        note(AT_FDCWD, path, *mode == 'r', stream ? fileno(stream) : -1);                          \
        return stream;                                                                             \
    }

/* The C library chooses these names. */
/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
OPENER(open, (const char *path, int flags, ...), AT_FDCWD, path)
OPENER(open64, (const char *path, int flags, ...), AT_FDCWD, path)
FORTIFIED_OPENER(__open_2, (const char *path, int flags), AT_FDCWD, path)
FORTIFIED_OPENER(__open64_2, (const char *path, int flags), AT_FDCWD, path)
OPENER(openat, (int folder, const char *path, int flags, ...), folder, folder, path)
OPENER(openat64, (int folder, const char *path, int flags, ...), folder, folder, path)
FORTIFIED_OPENER(__openat_2, (int folder, const char *path, int flags), folder, folder, path)
FORTIFIED_OPENER(__openat64_2, (int folder, const char *path, int flags), folder, folder, path)
STREAM_OPENER(fopen)
STREAM_OPENER(fopen64)

/* AddressSanitizer otherwise refuses to start unless it is the first library. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

static int add_library(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (strchr(library->dlpi_name, '/') && !strstr(library->dlpi_name, TRACE_LIBRARY))
        add_found(TRACE_READ, library->dlpi_name);
    return 0;
}

/* The loader opens libraries without the C library. Those that dlopen() adds show at the end. */
static __attribute__((destructor)) void add_libraries(void)
{
    if (trace)
        dl_iterate_phdr(add_library, NULL);
}

static __attribute__((constructor)) void begin(void)
{
    int cause = errno;
    const char *path = getenv(TRACE_VARIABLE);
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof *trace, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0)
        close(file);
    if (mapped != MAP_FAILED) {
        trace = mapped;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is the program or the script as named */
        add_found(TRACE_RUN, (const char *)getauxval(AT_EXECFN));
        add_real(TRACE_READ, "/proc/self/exe");
        add_libraries();
    }
    errno = cause;
}
