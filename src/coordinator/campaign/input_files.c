#include "coordinator/campaign/input_files.h"

#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/installed.h"
#include "core/problem/compiler_program.h"

/* No content has this digest. */
static struct digest digest_of_unknown(uint64_t version)
{
    struct hasher hasher = hasher_begin("unknown-file/1");
    hasher_integer(&hasher, "version", (int64_t)version);
    return hasher_end(&hasher);
}

static bool is_variable(const char *path)
{
    return *path == '$' && !strchr(path, '/');
}

/* Gives the file for which an input's path stands in this job; see struct reported_input. */
static const char *resolve(struct arena *arena, const char *path)
{
    if (*path != '$' || is_variable(path))
        return path;
    const char *rest = path + strcspn(path, ":/");
    const char *value =
        environment_text(arena_substring(arena, path + 1, (size_t)(rest - path - 1)));
    if (*rest == '/')
        return value ? arena_printf(arena, "%s%s", value, rest) : path;
    const char *found = installed_in(arena, value ? value : "", path_basename(rest), F_OK);
    return found ? found : rest + 1;
}

static struct input_file read_variable(const char *name)
{
    const char *value = environment_text(name);
    struct hasher hasher = hasher_begin("variable/1");
    hasher_string(&hasher, name, value ? value : "");
    return (struct input_file){1, hasher_end(&hasher)};
}

static struct input_file read_file(const char *path)
{
    if (is_variable(path))
        return read_variable(path + 1);
    struct input_file file = {.version = file_is_regular(path) ? file_version(path) : 0};
    file.digest = snapshot_identify_file(path);
    return file;
}

/* The result is valid until the next call. */
static const struct input_file *look_at(struct input_files *files, const char *path)
{
    bool added;
    size_t *place = &map_entry(&files->places, path, strlen(path), &added)->value;
    if (added) {
        *place = files->all.count;
        ARRAY_PUSH(files->all, read_file(path));
    }
    return &files->all.items[*place];
}

static const char *find_compiler(struct input_files *files, enum language language,
                                 enum backend backend)
{
    const char **file = &files->compilers[language][backend];
    if (!*file)
        *file = compiler_file(&files->arena, language, backend);
    return *file;
}

struct input_row input_files_describe(struct input_files *files, const struct problem *problem,
                                      enum backend backend, const struct reported_input *input,
                                      double started)
{
    const char *path = resolve(&files->arena, input->path);
    const struct input_file *file = look_at(files, path);
    /* If the versions differ, the worker has a copy of its own, or the file has been edited in this
     * job. After an edit we cannot tell what the compiler read, so no content will match. */
    bool is_unknown = file->version != input->version && file_age(path).written >= started;
    return (struct input_row){.language = input->language,
                              .path = input->path,
                              .digest =
                                  is_unknown ? digest_of_unknown(input->version) : file->digest,
                              .problem_file = problem->snapshot.files[0].path,
                              .compiler_file = find_compiler(files, input->language, backend)};
}

/* Returns where `path` is if it has moved along with a file that went `from` one place `to`
 * another; else NULL. What has moved is the folder in which those two paths last differ. */
static const char *move_along(struct arena *arena, const char *path, const char *from,
                              const char *to)
{
    size_t old = path_folder_length(from), now = path_folder_length(to);
    for (size_t i = old, j = now; i && j && from[--i] == to[--j];)
        if (from[i] == '/')
            old = i, now = j;
    return *from && *to && old + now > 0 && strncmp(path, from, old + 1) == 0
               ? arena_printf(arena, "%.*s%s", (int)now, to, path + old)
               : NULL;
}

const char *input_files_find_change(struct input_files *files, const struct problem *problem,
                                    enum backend backend, const struct input_row *input)
{
    const char *compiler = find_compiler(files, input->language, backend);
    if (strcmp(input->path, input->compiler_file) == 0)
        return digest_equal(look_at(files, compiler)->digest, input->digest) ? NULL
               : *compiler                                                   ? compiler
                                                                             : input->path;
    /* If a project has been copied, the compiler may read either copy, so both must agree. */
    bool was_missing = digest_equal(input->digest, (struct digest){0});
    const char *places[] = {
        resolve(&files->arena, input->path),
        move_along(&files->arena, input->path, input->problem_file,
                   problem->snapshot.files[0].path),
        was_missing ? NULL
                    : move_along(&files->arena, input->path, input->compiler_file, compiler)};
    bool is_found = false;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const struct input_file *file = places[i] ? look_at(files, places[i]) : NULL;
        if (file && file->version && !digest_equal(file->digest, input->digest))
            return places[i];
        is_found |= file && file->version;
    }
    return is_found || was_missing ? NULL : *places;
}

void input_files_free(struct input_files *files)
{
    map_free(&files->places);
    free(files->all.items);
    arena_free(&files->arena);
}
