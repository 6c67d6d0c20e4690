#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"

enum { READ_CHUNK = 1 << 16, WRITER_PATIENCE_MS = 1000, NAME_ATTEMPTS = 100 };

int file_open(const char *path, struct error *error)
{
    struct stat facts;
    bool is_pipe = stat(path, &facts) == 0 && S_ISFIFO(facts.st_mode);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | (is_pipe ? O_NONBLOCK : 0));
    if (descriptor < 0)
        return error_errno(error, ERROR_INPUT, "%s", path);
    if (is_pipe) {
        poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, WRITER_PATIENCE_MS);
        fcntl(descriptor, F_SETFL, 0);
    }
    return descriptor;
}

int file_read(const char *path, size_t limit, struct text *content, struct error *error)
{
    int descriptor = file_open(path, error);
    if (descriptor < 0)
        return -1;
    struct stat facts = {0};
    bool too_large = fstat(descriptor, &facts) == 0 && (size_t)facts.st_size > limit;
    size_t start = content->size;
    int result = 0;
    while (!too_large) {
        ssize_t got = read(descriptor, text_reserve(content, READ_CHUNK), READ_CHUNK);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            result = error_errno(error, ERROR_INPUT, "%s", path);
        if (got <= 0)
            break;
        text_resize(content, content->size + (size_t)got);
        too_large = content->size - start > limit;
    }
    close(descriptor);
    if (too_large)
        return error_set(error, ERROR_INPUT, "%s: larger than the limit of %zu MiB", path,
                         limit >> 20);
    if (result == 0 && S_ISFIFO(facts.st_mode) && content->size == start)
        return error_set(error, ERROR_INPUT, "%s: nothing was written to this pipe", path);
    return result;
}

int file_write_all(int descriptor, struct bytes content)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t wrote = write(descriptor, content.data + done, content.size - done);
        if (wrote < 0 && errno != EINTR)
            return -1;
        done += wrote < 0 ? 0 : (size_t)wrote;
    }
    return 0;
}

/* The temporary file lies beside `path`. mkostemp would give it a mode that ignores the umask. */
static int create_temporary(struct arena *arena, const char *path, const char **name)
{
    struct random random = {(uint64_t)(clock_unix() * 1e6) ^ random_mix((uint64_t)getpid())};
    for (int attempt = 1;; attempt++) {
        *name = arena_printf(arena, "%s.%06x", path, (unsigned)(random_bits(&random) >> 40));
        int descriptor = open(*name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0 || errno != EEXIST || attempt == NAME_ATTEMPTS)
            return descriptor;
    }
}

int folder_create_for(const char *path, struct error *error)
{
    struct arena arena = {0};
    size_t length = path_folder_length(path);
    int result = length ? folder_create(arena_substring(&arena, path, length), error) : 0;
    arena_free(&arena);
    return result;
}

int file_replace(const char *path, struct bytes content, struct error *error)
{
    struct arena arena = {0};
    const char *temporary = NULL;
    /* The folder is usually there, and asking for it costs a shared file system several requests.
     */
    int result = 0, descriptor = create_temporary(&arena, path, &temporary);
    if (descriptor < 0 && (result = folder_create_for(path, error)) == 0)
        descriptor = create_temporary(&arena, path, &temporary);
    if (descriptor >= 0) {
        bool written = file_write_all(descriptor, content) == 0;
        if (close(descriptor) != 0 || !written || rename(temporary, path) != 0) {
            result = error_errno(error, ERROR_FAILED, "cannot write %s", path);
            unlink(temporary);
        }
    } else if (result == 0) {
        result = error_errno(error, ERROR_FAILED, "cannot write %s", path);
    }
    arena_free(&arena);
    return result;
}

bool file_is_regular(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

struct file_age file_age(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return (struct file_age){0};
    uint64_t modified = (uint64_t)facts.st_mtim.tv_sec * 1000000000 + facts.st_mtim.tv_nsec;
    return (struct file_age){random_mix(random_mix(modified) ^ (uint64_t)facts.st_size) | 1,
                             (double)facts.st_ctim.tv_sec + (double)facts.st_ctim.tv_nsec / 1e9};
}

uint64_t file_version(const char *path)
{
    return file_age(path).version;
}

int folder_create(const char *path, struct error *error)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return 0;
    char *partial = memory_string(path);
    for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(partial, 0777);
        *slash = '/';
    }
    free(partial);
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return 0;
    return error_errno(error, ERROR_FAILED, "cannot create the folder %s", path);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

size_t path_folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) : 0;
}

const char *path_below(const char *path, const char *folder)
{
    size_t length = strlen(folder) - string_ends_with(folder, "/");
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length : NULL;
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool file_is_folder(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool file_is_same(const char *a, const char *b)
{
    struct stat left, right;
    return stat(a, &left) == 0 && stat(b, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}
