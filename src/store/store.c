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
    uint64_t version; /* of the file, as we last read or wrote it */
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

/* A revision's lower half is the upper half of the one before, so that the journal of a job that
 * was killed just after publishing can be told from one whose results the file lacks. */
static uint64_t next_revision(uint64_t revision)
{
    return fresh_id() << 32 | revision >> 32;
}

static bool belongs_with(struct run_stamp journal, struct run_stamp file)
{
    return journal.run == file.run &&
           (journal.revision == file.revision || journal.revision >> 32 == (uint32_t)file.revision);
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

static void report_damage(const char *journal_path, const struct journal_reading *reading)
{
    if (reading->damaged_bytes)
        log_warning(
            "the journal %s is damaged: %zu bytes from byte %zu on cannot be read. %zu later "
            "commits are recovered%s; a resume measures again what is lost",
            journal_path, reading->damaged_bytes, reading->first_damage, reading->later_commits,
            reading->orphans ? ", but for rows that belong to lost ones" : "");
}

static void report_missing_journal(const char *path, const char *journal_path)
{
    log_warning(
        "%s is unfinished: a live or killed job has its results in the journal %s, which is "
        "missing or empty. Copy the two files together",
        path, journal_path);
}

/* The journal comes first: whatever a publication then takes out of it is in the newer file. */
static int read_once(const char *path, const char *journal_path, struct run_file *file,
                     struct journal_reading *reading, struct error *error)
{
    struct text journal = {0};
    int result = 0;
    if (file_is_regular(journal_path) && file_read(journal_path, SIZE_MAX, &journal, error) < 0 &&
        file_is_regular(journal_path))
        result = -1;
    if (result == 0)
        result = run_file_read(path, file, error);
    if (result == 0 && journal_replay(text_bytes(&journal), file, reading, error) < 0)
        result = error_context(error, "%s", journal_path);
    text_free(&journal);
    if (result < 0) {
        run_free(file->run);
        file->run = NULL;
    }
    return result;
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
    struct run_file file = {0};
    struct journal_reading reading = {0};
    bool is_steady = false;
    /* On NFS, a file that another node replaces goes stale under its readers. */
    for (int attempt = 0; !file.run && !is_steady && attempt < MOST_READ_ATTEMPTS; attempt++) {
        ino_t before = inode_of(path);
        read_once(path, journal_path, &file, &reading, error);
        is_steady = inode_of(path) == before;
    }
    if (file.run && is_steady) {
        report_damage(journal_path, &reading);
        bool is_missing = !file_is_regular(journal_path);
        if ((file.unfinished || file.run->jobs.count == 0) && is_missing)
            report_missing_journal(path, journal_path);
        else if (reading.has_stamp && !belongs_with(reading.stamp, file.stamp))
            log_warning("the journal %s continues another run, or another state of this one, so "
                        "its results are left out",
                        journal_path);
    }
    arena_free(&arena);
    return file.run;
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

/* Returns the first of "STEM.ENDING", "STEM-2.ENDING" and so on that does not exist. */
static const char *unused_path(struct arena *arena, const char *stem, const char *ending)
{
    const char *path = arena_printf(arena, "%s%s", stem, ending);
    for (int number = 2; access(path, F_OK) == 0; number++)
        path = arena_printf(arena, "%s-%d%s", stem, number, ending);
    return path;
}

/* The lock does not stop a user who deletes the run and starts another, or copies one over it, or
 * edits it. */
static bool is_still_ours(struct store *store)
{
    uint64_t version = file_version(store->path);
    if (version == 0 || version == store->version)
        return true;
    struct run_file found = {0};
    struct error unreadable;
    bool is_ours = run_file_read(store->path, &found, &unreadable) == 0 &&
                   found.stamp.run == store->file.stamp.run &&
                   found.stamp.revision == store->file.stamp.revision;
    store->file.was_edited = is_ours && found.was_edited;
    run_free(found.run);
    return is_ours;
}

/* lode writes only its own tables, so it first copies a file that may hold more. */
static int keep_edited_file(struct store *store, struct error *error)
{
    const char *copy =
        unused_path(&store->arena, arena_printf(&store->arena, "%s.edited", store->path), ".h5");
    struct text content = {0};
    bool is_kept = file_read(store->path, SIZE_MAX, &content, error) == 0 &&
                   write_temporary(store, text_bytes(&content), error) == 0 &&
                   (rename(store->temporary, copy) == 0 ||
                    error_errno(error, ERROR_FAILED, "cannot write %s", copy) == 0);
    text_free(&content);
    if (!is_kept) {
        unlink(store->temporary);
        return -1;
    }
    log_warning("another program has written to %s. lode rewrites it without any additions, so "
                "the edited file is kept as %s",
                store->path, copy);
    store->file.was_edited = false;
    return 0;
}

static int replace_file(struct store *store, bool unfinished, struct error *error)
{
    const char *old_path = store->path;
    bool taken = !is_still_ours(store);
    if (taken) {
        store->path =
            unused_path(&store->arena, arena_printf(&store->arena, "%s.rescued", old_path), ".h5");
        store->temporary = arena_printf(&store->arena, "%s" TEMPORARY_SUFFIX, store->path);
    }
    if (store->file.was_edited && file_is_regular(store->path) &&
        keep_edited_file(store, error) < 0)
        return -1;
    struct run_file next = store->file;
    next.stamp.revision = next_revision(next.stamp.revision);
    next.unfinished = unfinished && !taken;
    struct text image = {0};
    int result = run_file_encode(&next, store->temporary, &image, error);
    if (result == 0)
        result = write_temporary(store, text_bytes(&image), error);
    text_free(&image);
    if (result == 0 && rename(store->temporary, store->path) < 0)
        result = error_errno(error, ERROR_FAILED, "cannot replace %s", store->path);
    if (result < 0) {
        unlink(store->temporary);
        return -1;
    }
    store->file = next;
    store->version = file_version(store->path);
    store->committed = journal_mark_of(store->file.run);
    if (sync_folder_of(store->path) < 0)
        log_warning("cannot sync the folder of %s: %s", store->path, strerror(errno));
    /* A journal that was moved away with its file still belongs to that. */
    if (journal_is_in_place(store->journal))
        journal_cut(store->journal, JOURNAL_BANNER_SIZE);
    return taken ? error_set(error, ERROR_FAILED,
                             "%s was replaced while this job ran, and is left as it is. This job's "
                             "results are in %s, which `lode import` can merge",
                             old_path, store->path)
                 : 0;
}

/* Copies a journal that is about to be emptied although the run lacks some of it. */
static int keep_journal(struct store *store, struct bytes journal, const char *ending,
                        const char *reason, struct error *error)
{
    const char *copy =
        unused_path(&store->arena,
                    arena_printf(&store->arena, "%s" JOURNAL_SUFFIX "%s", store->path, ending), "");
    if (file_replace(copy, journal, error) < 0)
        return -1;
    log_warning("%s; it is kept as %s", reason, copy);
    return 0;
}

static int recover(struct store *store, struct bytes journal, struct error *error)
{
    const char *journal_path = arena_printf(&store->arena, "%s" JOURNAL_SUFFIX, store->path);
    struct journal_reading reading;
    if (journal_replay(journal, &store->file, &reading, error) < 0)
        return error_context(error, "%s", journal_path);
    report_damage(journal_path, &reading);
    if (reading.damaged_bytes)
        return keep_journal(store, journal, ".damaged", "the damaged journal is replaced", error) <
                       0
                   ? -1
                   : replace_file(store, false, error);
    if (reading.has_stamp && !belongs_with(reading.stamp, store->file.stamp)) {
        if (keep_journal(store, journal, ".old",
                         "the journal was left by a deleted or replaced run", error) < 0)
            return -1;
    } else if (store->file.unfinished && !reading.has_stamp) {
        report_missing_journal(store->path, journal_path);
    }
    store->committed = journal_mark_of(store->file.run);
    journal_cut(store->journal, reading.length);
    /* A new run has no file yet, and our rows cannot follow those of another version. */
    journal_encode_stamp(&store->records, store->file.stamp);
    size_t kept = reading.length - JOURNAL_BANNER_SIZE;
    if (!store->version || (kept && (kept < store->records.size ||
                                     memcmp(journal.data + JOURNAL_BANNER_SIZE, store->records.data,
                                            store->records.size) != 0)))
        return replace_file(store, false, error);
    return 0;
}

static int read_file(struct store *store, struct error *error)
{
    if (access(store->path, F_OK) < 0 && errno == ENOENT) {
        store->file = (struct run_file){.run = run_create(), .stamp = {fresh_id(), fresh_id()}};
        return 0;
    }
    store->version = file_version(store->path);
    if (run_file_read(store->path, &store->file, error) < 0)
        return -1;
    if (store->file.format_version > RUN_FORMAT_VERSION)
        return error_set(error, ERROR_INPUT,
                         "%s: written by a newer lode; this one can read it, but would lose part "
                         "of it by writing",
                         store->path);
    return access(store->path, W_OK) < 0
               ? error_errno(error, ERROR_INPUT, "cannot write %s", store->path)
               : 0;
}

static int load(struct store *store, struct error *error)
{
    struct text journal = {0};
    unlink(store->temporary);
    bool loaded = journal_read(store->journal, &journal, error) == 0 &&
                  read_file(store, error) == 0 && recover(store, text_bytes(&journal), error) == 0;
    text_free(&journal);
    return loaded ? 0 : -1;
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

int store_begin_job(struct store *store, struct error *error)
{
    if (replace_file(store, true, error) < 0)
        return -1;
    text_resize(&store->records, 0);
    journal_encode_stamp(&store->records, store->file.stamp);
    return journal_append(store->journal, text_bytes(&store->records), error);
}

int store_commit(struct store *store, struct error *error)
{
    struct journal_mark now = journal_mark_of(store->file.run);
    if (memcmp(&now, &store->committed, sizeof now) == 0)
        return 0;
    text_resize(&store->records, 0);
    if (journal_is_empty(store->journal))
        journal_encode_stamp(&store->records, store->file.stamp);
    journal_encode_commit(&store->records, store->file.run, store->committed,
                          store->file.stamp.revision);
    if (journal_append(store->journal, text_bytes(&store->records), error) < 0)
        return -1;
    store->committed = now;
    return 0;
}

int store_publish(struct store *store, struct error *error)
{
    /* If the journal has no room, the file, which is more compact, may yet fit. */
    (void)store_commit(store, error);
    const char *path = store->path;
    uint64_t revision = store->file.stamp.revision;
    if (replace_file(store, false, error) == 0)
        return 0;
    if (store->file.stamp.revision != revision)
        return -1;
    struct error cause = *error;
    return error_set(error, ERROR_FAILED, "%s; every committed trial is safe in %s" JOURNAL_SUFFIX,
                     cause.message, path);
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
