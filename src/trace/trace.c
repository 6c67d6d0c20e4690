/* liblode-trace.so, which LD_PRELOAD loads into every process of a repository's command. It stands
 * in front of the C library's functions that open files or resolve links; see
 * core/protocol/trace_protocol.h.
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

enum { MOST_LINKS = 40 }; /* in one path, as in Linux */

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

/* Gives the rest of the path, or NULL. */
static const char *in_scratch(const char *path)
{
    const char *rest = path_below(path, trace->scratch[0]);
    return rest ? rest : path_below(path, trace->scratch[1]);
}

/* Linux makes these up as they are read. */
static bool is_made_up(const char *path)
{
    return path_below(path, "/proc") || path_below(path, "/sys") ||
           (path_below(path, "/dev") && !path_below(path, "/dev/shm"));
}

static void add(char kind, const char *path, bool is_missing)
{
    bool is_file = !is_missing && kind != TRACE_NAME;
    _Atomic uint32_t *count = is_file ? &trace->files : is_missing ? &trace->misses : &trace->names;
    if (*path != '/' || in_scratch(path) || is_made_up(path) ||
        *count >= (is_file ? MOST_TRACED_FILES : MOST_TRACED_OTHERS) || !is_new(kind, path) ||
        (is_file && !file_is_regular(path)))
        return;
    ++*count;
    uint32_t size = 1 + TRACE_VERSION_DIGITS + (uint32_t)strlen(path) + 1;
    uint32_t start = atomic_fetch_add(&trace->used, size);
    if (start + size <= sizeof trace->entries)
        snprintf(trace->entries + start, size, "%c%016llx%s", kind,
                 (unsigned long long)(is_file ? file_version(path) : 0), path);
}

/* This stands in for realpath(), of which dlsym() may find an obsolete version. */
static char *find_real(const char *path, char *real, size_t room)
{
    static char *(*next)(const char *, char *, size_t);
    if (!next)
        *(void **)&next = dlsym(RTLD_NEXT, "__realpath_chk");
    return next(path, real, room);
}

/* Puts its target in place of the first link after `start`. The buffers hold PATH_MAX bytes. */
static bool follow_link(char *path, char *start, char *target)
{
    for (char *end; *start == '/'; start = end) {
        end = strchrnul(start + 1, '/');
        char after = *end;
        *end = '\0';
        ssize_t size = readlinkat(AT_FDCWD, path, target, PATH_MAX);
        *end = after;
        if (size <= 0)
            continue;
        char *place = *target == '/' ? path : start + 1;
        if (place - path + size + (ssize_t)strlen(end) >= PATH_MAX)
            return false;
        memmove(place + size, end, strlen(end) + 1);
        memcpy(place, target, (size_t)size);
        return true;
    }
    return false;
}

/* Adds the path as it reads once it has left the scratch folder, if it does so by a link. */
static __attribute__((noinline)) void add_from_outside(char kind, const char *path, char *spare)
{
    char whole[PATH_MAX];
    const char *folder = *path == '/' ? "" : getcwd(spare, PATH_MAX), *rest;
    if (!folder ||
        snprintf(whole, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", path) >= PATH_MAX)
        return;
    for (int links = 0; links < MOST_LINKS && (rest = in_scratch(whole)); links++)
        if (!follow_link(whole, whole + (rest - whole), spare))
            return;
    add(kind, whole, false);
}

static __attribute__((noinline)) void add_real(char kind, const char *path)
{
    char real[PATH_MAX];
    if (!find_real(path, real, sizeof real) || in_scratch(real))
        return;
    add(kind, real, false);
    add_from_outside(kind, path, real);
}

/* A path is kept as it was written where that can be, since a link in it may come to lead
 * elsewhere. */
static void add_found(char kind, const char *path)
{
    if (*path == '/' && !in_scratch(path))
        add(kind, path, false);
    else
        add_real(kind, path);
}

static void note_name(const char *path, bool is_found)
{
    int cause = errno;
    if (trace && is_found)
        add_found(TRACE_NAME, path);
    errno = cause;
}

static void note(int folder, const char *path, int flags, int descriptor)
{
    if (!trace || (flags & O_ACCMODE) != O_RDONLY || flags & O_CREAT)
        return;
    int cause = errno;
    char link[32];
    if (flags & (O_DIRECTORY | O_PATH)) {
        note_name(path, descriptor >= 0 && (*path == '/' || folder == AT_FDCWD));
    } else if (descriptor < 0 && cause == ENOENT) {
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
        note(folder, path, flags, descriptor);                                                     \
        return descriptor;                                                                         \
    }

/* _FORTIFY_SOURCE has programs call these, which take no mode. */
#define FORTIFIED_OPENER(name, parameters, folder, ...)                                            \
    EXPORTED int name parameters;                                                                  \
    int name parameters                                                                            \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        int descriptor = next(__VA_ARGS__, flags);                                                 \
        note(folder, path, flags, descriptor);                                                     \
        return descriptor;                                                                         \
    }

#define STREAM_OPENER(name)                                                                        \
    EXPORTED FILE *name(const char *path, const char *mode)                                        \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        FILE *stream = next(path, mode);                                                           \
        note(AT_FDCWD, path, *mode == 'r' ? O_RDONLY : O_WRONLY, stream ? fileno(stream) : -1);    \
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

EXPORTED int chdir(const char *path)
{
    FIND_NEXT(chdir);
    note_name(path, true); /* first, since the path may be relative */
    return next(path);
}

/* An allocator may call this as it starts, when dlsym() cannot be used. */
EXPORTED ssize_t readlink(const char *path, char *target, size_t room)
{
    ssize_t size = readlinkat(AT_FDCWD, path, target, room);
    note_name(path, size > 0);
    return size;
}

EXPORTED char *__realpath_chk(const char *path, char *real, size_t room);
char *__realpath_chk(const char *path, char *real, size_t room)
{
    real = find_real(path, real, room);
    note_name(path, real && strcmp(real, path) != 0);
    return real;
}

EXPORTED char *realpath(const char *path, char *real)
{
    return __realpath_chk(path, real, PATH_MAX);
}

EXPORTED char *canonicalize_file_name(const char *path)
{
    return realpath(path, NULL);
}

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
