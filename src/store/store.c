/* Every publication gives RUN.h5 a new stamp, and a journal counts only for the file whose stamp
 * it bears. So the rename that publishes also retires the journal, in one atomic step. */
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "store/journal.h"
#include "store/journal_format.h"

/* One name will do under the lock, so killed publications leave at most one file. */
#define TEMPORARY_SUFFIX ".publishing"

enum { MOST_READ_ATTEMPTS = 5 };

struct store {
    const char *path, *temporary;
    struct run_file file;
    struct journal *journal;
    struct journal_mark committed;
    struct text records;
    struct arena arena;
};

static uint64_t fresh_id(void)
{
    uint64_t id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) == sizeof id)
        return id;
    return random_mix((uint64_t)(clock_unix() * 1e9)) ^ (uint64_t)getpid();
}

/* A link to a run shares its target's journal and lock, and is still a link after publishing. */
static const char *follow_link(struct arena *arena, const char *path)
{
    struct stat facts;
    char *target = lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode) ? realpath(path, NULL) : NULL;
    const char *followed = arena_string(arena, target ? target : path);
    free(target);
    return followed;
}

/* The journal comes first: whatever a publication then takes out of it is in the newer file. */
static struct run *read_once(const char *path, const char *journal_path, struct error *error)
{
    struct text journal = {0};
    struct run_file file = {0};
    size_t length;
    int result = 0;
    if (file_is_regular(journal_path) && file_read(journal_path, SIZE_MAX, &journal, error) < 0 &&
        file_is_regular(journal_path))
        result = -1;
    if (result == 0)
        result = run_file_read(path, &file, error);
    if (result == 0 && journal_replay(text_bytes(&journal), &file, &length, error) < 0)
        result = error_context(error, "%s", journal_path);
    text_free(&journal);
    if (result == 0)
        return file.run;
    run_free(file.run);
    return NULL;
}

static ino_t inode_of(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 ? facts.st_ino : 0;
}

struct run *run_read(const char *path, struct error *error)
{
    struct arena arena = {0};
    const char *journal_path = arena_printf(&arena, "%s" JOURNAL_SUFFIX, follow_link(&arena, path));
    struct run *run = NULL;
    /* On NFS, a file that another node replaces goes stale under its readers. */
    for (int attempt = 0; !run && attempt < MOST_READ_ATTEMPTS; attempt++) {
        ino_t before = inode_of(path);
        run = read_once(path, journal_path, error);
        if (inode_of(path) == before)
            break;
    }
    if (run && run->jobs.count == 0 && !file_is_regular(journal_path))
        log_warning("%s is empty; a live or killed job has its trials in %s, which is missing",
                    path, journal_path);
    arena_free(&arena);
    return run;
}

bool run_owns_file(const char *path, const char *other)
{
    struct arena arena = {0};
    const char *journal_path = arena_printf(&arena, "%s" JOURNAL_SUFFIX, follow_link(&arena, path));
    bool owned = file_is_same(path, other) || file_is_same(journal_path, other) ||
                 strcmp(journal_path, other) == 0;
    arena_free(&arena);
    return owned;
}

static int write_temporary(const struct store *store, struct bytes image, struct error *error)
{
    int descriptor = open(store->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return error_errno(error, ERROR_FAILED, "cannot write %s", store->temporary);
    struct stat old;
    if (stat(store->path, &old) == 0)
        fchmod(descriptor, old.st_mode & 0777);
    int result = 0;
    if (file_write_all(descriptor, image) < 0 || fsync(descriptor) < 0)
        result = error_errno(error, ERROR_FAILED, "cannot write %s", store->path);
    if (close(descriptor) < 0 && result == 0)
        result = error_errno(error, ERROR_FAILED, "cannot write %s", store->path);
    return result;
}

static int replace_file(struct store *store, struct error *error)
{
    struct run_stamp stamp = {store->file.stamp.run, fresh_id()};
    struct text image = {0};
    int result = run_file_encode(store->file.run, stamp, store->temporary, &image, error);
    if (result == 0)
        result = write_temporary(store, text_bytes(&image), error);
    text_free(&image);
    if (result == 0 && rename(store->temporary, store->path) < 0)
        result = error_errno(error, ERROR_FAILED, "cannot replace %s", store->path);
    if (result < 0) {
        unlink(store->temporary);
        return -1;
    }
    store->file.stamp = stamp;
    store->committed = journal_mark_of(store->file.run);
    if (sync_folder_of(store->path) < 0)
        log_warning("cannot sync the folder of %s: %s", store->path, strerror(errno));
    journal_cut(store->journal, JOURNAL_BANNER_SIZE);
    return 0;
}

static int recover(struct store *store, struct bytes journal, struct error *error)
{
    size_t length;
    if (run_file_read(store->path, &store->file, error) < 0)
        return -1;
    if (store->file.format_version > RUN_FORMAT_VERSION)
        return error_set(error, ERROR_INPUT,
                         "%s: written by a newer lode; this one can read it, but would lose part "
                         "of it by writing",
                         store->path);
    if (access(store->path, W_OK) < 0)
        return error_errno(error, ERROR_INPUT, "cannot write %s", store->path);
    if (journal_replay(journal, &store->file, &length, error) < 0)
        return error_context(error, "%s" JOURNAL_SUFFIX, store->path);
    store->committed = journal_mark_of(store->file.run);
    journal_cut(store->journal, length);
    /* Our rows cannot follow those of another version. */
    journal_encode_stamp(&store->records, store->file.stamp);
    if (length > JOURNAL_BANNER_SIZE &&
        (length - JOURNAL_BANNER_SIZE < store->records.size ||
         memcmp(journal.data + JOURNAL_BANNER_SIZE, store->records.data, store->records.size) != 0))
        return replace_file(store, error);
    return 0;
}

static int begin(struct store *store, struct error *error)
{
    store->file = (struct run_file){.run = run_create(), .stamp.run = fresh_id()};
    return replace_file(store, error);
}

static int load(struct store *store, struct error *error)
{
    struct text journal = {0};
    unlink(store->temporary);
    int result = journal_read(store->journal, &journal, error);
    if (result == 0 && access(store->path, F_OK) < 0 && errno == ENOENT)
        result = begin(store, error);
    else if (result == 0)
        result = recover(store, text_bytes(&journal), error);
    if (result == 0 && journal_is_foreign(text_bytes(&journal), store->file.stamp.run))
        log_warning("discarded %s" JOURNAL_SUFFIX ", which was left by a deleted or replaced run",
                    store->path);
    text_free(&journal);
    return result;
}

static int prepare_place(struct store *store, struct error *error)
{
    struct stat facts;
    if (!*path_basename(store->path) || (stat(store->path, &facts) == 0 && !S_ISREG(facts.st_mode)))
        return error_set(error, ERROR_INPUT, "%s: not a lode run: it is not a regular file",
                         store->path);
    if (folder_create_for(store->path, error) < 0) {
        error->kind = ERROR_INPUT;
        return -1;
    }
    return 0;
}

struct store *store_open(const char *path, struct error *error)
{
    struct store *store = memory_new(1, sizeof *store);
    store->path = follow_link(&store->arena, path);
    store->temporary = arena_printf(&store->arena, "%s" TEMPORARY_SUFFIX, store->path);
    if (prepare_place(store, error) == 0)
        store->journal = journal_open(store->path, error);
    if (store->journal && load(store, error) == 0)
        return store;
    store_close(store);
    return NULL;
}

struct run *store_run(struct store *store)
{
    return store->file.run;
}

int store_commit(struct store *store, struct error *error)
{
    struct journal_mark now = journal_mark_of(store->file.run);
    if (memcmp(&now, &store->committed, sizeof now) == 0)
        return 0;
    text_resize(&store->records, 0);
    if (journal_is_empty(store->journal))
        journal_encode_stamp(&store->records, store->file.stamp);
    journal_encode_commit(&store->records, store->file.run, store->committed);
    if (journal_append(store->journal, text_bytes(&store->records), error) < 0)
        return -1;
    store->committed = now;
    return 0;
}

int store_publish(struct store *store, struct error *error)
{
    /* If the journal has no room, the file, which is more compact, may yet fit. */
    (void)store_commit(store, error);
    return replace_file(store, error);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    journal_close(store->journal);
    run_free(store->file.run);
    text_free(&store->records);
    arena_free(&store->arena);
    free(store);
}
