#include "base/bundle.h"

#include <limits.h>
#include <unistd.h>

#include "base/file.h"

static const char *parent_of(struct arena *arena, const char *path)
{
    return arena_substring(arena, path, path_folder_length(path));
}

/* NULL unless `folder` is the top of a build. */
static const char *source_of_build(struct arena *arena, const char *folder)
{
    struct text content = {0};
    struct error ignored;
    const char *source = NULL;
    if (file_read(arena_printf(arena, "%s/lode-source-folder", folder), PATH_MAX, &content,
                  &ignored) == 0)
        source = arena_printf(arena, "%s", text_string(&content));
    text_free(&content);
    return source;
}

const char *bundle_find(struct arena *arena, const char *name, struct error *error)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) {
        error_format_errno(error, ERROR_FAILED, "cannot read /proc/self/exe");
        return NULL;
    }
    const char *folder = parent_of(arena, program), *prefix = parent_of(arena, folder);
    const char *source = source_of_build(arena, folder);
    if (!source) /* the test programs lie one folder down */
        source = source_of_build(arena, prefix);
    const char *place = source ? arena_printf(arena, "%s/%s", source, name)
                               : arena_printf(arena, "%s/share/lode/%s", prefix, name);
    if (file_is_folder(place))
        return place;
    error_format(error, ERROR_INPUT,
                 "lode's own %s should be in %s; `cmake --install` puts them beside the program",
                 name, place);
    return NULL;
}

const char *bundle_find_library(struct arena *arena, const char *name, struct error *error)
{
    static const char *const places[] = {"", "/../lib/lode"};
    char *self = realpath("/proc/self/exe", NULL);
    const char *folder = self ? arena_substring(arena, self, path_folder_length(self)) : ".";
    free(self);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *path = arena_printf(arena, "%s%s/%s", folder, places[i], name);
        if (file_is_regular(path))
            return path;
    }
    error_format(error, ERROR_FAILED, "%s is neither in %s nor in ../lib/lode from it", name,
                 folder);
    return NULL;
}
