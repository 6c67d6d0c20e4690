#include "child/command_trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bundle.h"
#include "base/environment.h"
#include "base/file.h"

static const char *own_file(struct arena *arena, const char *name)
{
    return arena_printf(arena, "%s/.%s", environment_text("TMPDIR"), name);
}

/* The room is taken now, since a full disk would kill a process that writes to its mapping. */
static struct trace_file *map_new(const char *path, struct error *error)
{
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct trace_file *trace =
        file >= 0 && (errno = posix_fallocate(file, 0, sizeof *trace)) == 0
            ? mmap(NULL, sizeof *trace, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
            : MAP_FAILED;
    if (trace == MAP_FAILED)
        error_format_errno(error, ERROR_FAILED, "%s", path);
    if (file >= 0)
        close(file);
    return trace == MAP_FAILED ? NULL : trace;
}

struct trace_file *command_trace_create(struct error *error)
{
    struct arena arena = {0};
    const char *library = bundle_find_library(&arena, TRACE_LIBRARY, error);
    const char *own = environment_text("TMPDIR");
    struct trace_file *trace = library ? map_new(own_file(&arena, "trace"), error) : NULL;
    if (trace)
        snprintf(trace->scratch[0], sizeof *trace->scratch, "%.*s", (int)path_folder_length(own),
                 own);
    /* LD_PRELOAD cannot hold a path with a space, as lode's own may be, so it names a link. */
    if (trace && (!realpath(trace->scratch[0], trace->scratch[1]) ||
                  symlink(library, own_file(&arena, TRACE_LIBRARY)) != 0)) {
        error_format_errno(error, ERROR_FAILED, "%s", own);
        trace = NULL;
    }
    arena_free(&arena);
    return trace;
}

static void extend(struct arena *arena, const char *variable, const char *item)
{
    const char *list = environment_text(variable);
    setenv(variable, list ? arena_printf(arena, "%s:%s", list, item) : item, 1);
}

void command_trace_preload(void)
{
    struct arena arena = {0};
    const char *library = own_file(&arena, TRACE_LIBRARY);
    if (!strpbrk(library, " :")) {
        setenv(TRACE_VARIABLE, own_file(&arena, "trace"), 1);
        extend(&arena, "LD_PRELOAD", library);
        /* A program may have default options of its own, in place of the library's. */
        extend(&arena, "ASAN_OPTIONS", "verify_asan_link_order=0");
    }
    arena_free(&arena);
}

struct bytes command_trace_entries(const struct trace_file *trace)
{
    size_t used = trace->used;
    return (struct bytes){trace->entries,
                          used < sizeof trace->entries ? used : sizeof trace->entries};
}
