/* The loader reads every file through here. Whatever it finds on disk enters the snapshot, so
 * loading from the snapshot alone gives the same problem. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "core/load/private.h"

enum { DATA_CHUNK = 1 << 20 };

void snapshot_wire(struct wire *wire, struct snapshot *snapshot)
{
    WIRE_ARRAY(wire, snapshot->files, snapshot->count);
    for (size_t i = 0; i < snapshot->count; i++) {
        struct snapshot_file *file = &snapshot->files[i];
        wire_string(wire, &file->path);
        wire_bool(wire, &file->is_data);
        wire_bytes(wire, &file->content);
        WIRE(wire, file->digest);
    }
}

int snapshot_digest_data(const char *path, struct digest *digest, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_errno(error, ERROR_INPUT, "%s", path);
    char *chunk = memory_new(DATA_CHUNK, 1);
    struct hasher hasher = hasher_begin("data/1");
    for (size_t got = DATA_CHUNK; got == DATA_CHUNK;) {
        got = fread(chunk, 1, DATA_CHUNK, file);
        hasher_bytes(&hasher, "chunk", chunk, got);
    }
    int result = ferror(file) ? error_errno(error, ERROR_INPUT, "%s", path) : 0;
    *digest = hasher_end(&hasher);
    free(chunk);
    fclose(file);
    return result;
}

struct digest snapshot_identify_file(const char *path)
{
    enum { LARGEST_HASHED = 32 << 20 };
    struct stat facts;
    struct digest digest;
    struct error unreadable;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return (struct digest){0};
    if (facts.st_size <= LARGEST_HASHED)
        return snapshot_digest_data(path, &digest, &unreadable) == 0 ? digest : (struct digest){0};
    struct hasher hasher = hasher_begin("large-file/1");
    hasher_integer(&hasher, "version", (int64_t)file_version(path));
    return hasher_end(&hasher);
}

/* Drops ".", ".." and repeated slashes from an absolute path. */
static const char *normal_path(struct arena *arena, const char *path)
{
    char *normal = arena_new(arena, strlen(path) + 2, 1);
    size_t size = 0;
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length == 2 && path[0] == '.' && path[1] == '.') {
            size = path_folder_length(normal);
        } else if (length != 1 || path[0] != '.') {
            normal[size++] = '/';
            memcpy(normal + size, path, length);
            size += length;
        }
        normal[size] = '\0';
        path += length;
    }
    return size ? normal : "/";
}

struct location location_folder(struct arena *arena, struct location file)
{
    return (struct location){arena_substring(arena, file.path, path_folder_length(file.path)),
                             arena_substring(arena, file.origin, path_folder_length(file.origin))};
}

struct location location_join(struct arena *arena, struct location folder, const char *name)
{
    if (*name == '/')
        return (struct location){normal_path(arena, name), name};
    return (struct location){normal_path(arena, arena_printf(arena, "%s/%s", folder.path, name)),
                             arena_printf(arena, "%s/%s", folder.origin, name)};
}

struct location loader_location(struct loader *loader, const struct snapshot_file *file)
{
    const char *origin =
        loader->frozen ? file->path : loader->origins[file - loader->problem->snapshot.files];
    return (struct location){file->path, origin};
}

struct location loader_resolve(struct loader *loader, const char *name)
{
    struct location problem = loader_location(loader, &loader->problem->snapshot.files[0]);
    return location_join(&loader->scratch, location_folder(&loader->scratch, problem), name);
}

static const struct snapshot_file *add_file(struct loader *loader, struct snapshot_file file,
                                            const char *origin)
{
    struct snapshot *snapshot = &loader->problem->snapshot;
    file.path = arena_string(loader->arena, file.path);
    file.content.data = arena_substring(loader->arena, file.content.data, file.content.size);
    map_entry(&loader->files[file.is_data], file.path, strlen(file.path), NULL)->value =
        snapshot->count;
    loader->origins[snapshot->count] = arena_string(&loader->scratch, origin);
    snapshot->files[snapshot->count] = file;
    return &snapshot->files[snapshot->count++];
}

/* Variants point into the array, so it never moves. */
static void make_room(struct loader *loader, size_t count)
{
    loader->problem->snapshot.files = arena_new(loader->arena, count, sizeof(struct snapshot_file));
    loader->origins = arena_new(&loader->scratch, count, sizeof *loader->origins);
}

void loader_open_snapshot(struct loader *loader, struct snapshot snapshot)
{
    loader->frozen = true;
    make_room(loader, snapshot.count);
    for (size_t i = 0; i < snapshot.count; i++)
        add_file(loader, snapshot.files[i], snapshot.files[i].path);
}

struct snapshot_file snapshot_text_file(const char *path, struct bytes content)
{
    struct hasher hasher = hasher_begin("text/1");
    hasher_bytes(&hasher, "content", content.data, content.size);
    return (struct snapshot_file){path, false, content, hasher_end(&hasher)};
}

static const struct snapshot_file *take_text(struct loader *loader, struct location location)
{
    struct text raw = {0}, text = {0};
    const struct snapshot_file *taken = NULL;
    if (file_read(location.origin, TEXT_FILE_LIMIT, &raw, loader->error) < 0)
        goto done;
    encoding_to_utf8(&text, text_bytes(&raw));
    if (strlen(text_string(&text)) < text.size) {
        error_format(loader->error, ERROR_INPUT, "%s: not a text file", location.origin);
        goto done;
    }
    if (loader->text_bytes + text.size > SNAPSHOT_TEXT_LIMIT) {
        error_format(loader->error, ERROR_INPUT,
                     "%s: the problem's sources together pass the limit of %d MiB", location.origin,
                     SNAPSHOT_TEXT_LIMIT >> 20);
        goto done;
    }
    loader->text_bytes += text.size;
    taken = add_file(loader, snapshot_text_file(location.path, text_bytes(&text)), location.origin);
done:
    text_free(&raw);
    text_free(&text);
    return taken;
}

int loader_read_problem(struct loader *loader, const char *path)
{
    make_room(loader, SNAPSHOT_FILE_LIMIT);
    const char *name = path_basename(path);
    const char *given = name == path ? "." : arena_substring(&loader->scratch, path, name - path);
    char *folder = realpath(given, NULL);
    if (!folder)
        return error_errno(loader->error, ERROR_INPUT, "%s", path);
    struct location location =
        location_join(&loader->scratch, (struct location){folder, folder}, name);
    free(folder);
    if (!take_text(loader, (struct location){location.path, path}))
        return -1;
    loader->origins[0] = location.origin;
    return 0;
}

static const struct map_entry *find_file(struct loader *loader, const char *path, bool is_data)
{
    return map_find(&loader->files[is_data], path, strlen(path));
}

bool loader_has_text(struct loader *loader, struct location location)
{
    return find_file(loader, location.path, false) ||
           (!loader->frozen && file_is_regular(location.origin));
}

const struct snapshot_file *loader_take(struct loader *loader, struct location location,
                                        bool is_data)
{
    const struct map_entry *found = find_file(loader, location.path, is_data);
    if (found)
        return &loader->problem->snapshot.files[found->value];
    const char *cause = NULL;
    if (loader->frozen)
        cause = "not in the snapshot";
    else if (!file_is_regular(location.origin))
        cause = access(location.origin, F_OK) == 0 ? "not a regular file" : "no such file";
    else if (loader->problem->snapshot.count == SNAPSHOT_FILE_LIMIT)
        cause = arena_printf(&loader->scratch, "a problem can use at most %d files",
                             SNAPSHOT_FILE_LIMIT);
    if (cause) {
        error_format(loader->error, ERROR_INPUT, "%s: %s", location.path, cause);
        return NULL;
    }
    if (!is_data)
        return take_text(loader, location);
    struct snapshot_file file = {.path = location.path, .is_data = true};
    /* Workers open data by this path, and so it is the one to hash. */
    if (snapshot_digest_data(file.path, &file.digest, loader->error) < 0)
        return NULL;
    return add_file(loader, file, location.origin);
}

int loader_add_text(struct loader *loader, const char *path, struct bytes content)
{
    if (find_file(loader, path, false))
        return 0;
    if (loader->problem->snapshot.count == SNAPSHOT_FILE_LIMIT)
        return error_set(loader->error, ERROR_INPUT, "a problem can use at most %d files",
                         SNAPSHOT_FILE_LIMIT);
    add_file(loader, snapshot_text_file(path, content), path);
    return 0;
}

const struct snapshot_file *loader_remember(struct loader *loader, const char *path,
                                            const char *text)
{
    if (text && !loader->frozen)
        loader_add_text(loader, path, (struct bytes){text, strlen(text)});
    const struct map_entry *found = find_file(loader, path, false);
    return found ? &loader->problem->snapshot.files[found->value] : NULL;
}

const struct snapshot_file *loader_file(struct loader *loader, const struct json *node,
                                        bool is_data)
{
    const char *name = loader_string(loader, node);
    if (!name)
        return NULL;
    const struct snapshot_file *file = loader_take(loader, loader_resolve(loader, name), is_data);
    if (!file)
        loader_locate(loader, node);
    return file;
}
