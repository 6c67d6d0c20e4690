#include "base/installed.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

const char *installed_in(struct arena *arena, const char *folders, const char *name, int mode)
{
    for (size_t length; *folders; folders += length + (folders[length] != 0)) {
        length = strcspn(folders, ":");
        const char *file = arena_printf(arena, "%.*s/%s", (int)length, folders, name);
        if (file_is_regular(file) && access(file, mode) == 0)
            return file;
    }
    return NULL;
}

const char *installed_on_path(struct arena *arena, const char *name)
{
    const char *path = getenv("PATH");
    return strchr(name, '/') ? name : installed_in(arena, path ? path : "", name, X_OK);
}

const char *installed_program(struct arena *arena, const char *name, const char *root_variable,
                              const char *usual_root)
{
    const char *path = getenv("PATH"), *root = getenv(root_variable);
    return installed_in(
        arena,
        arena_printf(arena, "%s:%s/bin", path ? path : "", root && *root ? root : usual_root), name,
        X_OK);
}

const char *installed_cuda_program(struct arena *arena, const char *name)
{
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"};
    size_t chosen = 0;
    while (chosen + 1 < COUNT_OF(variables) && !getenv(variables[chosen]))
        chosen++;
    return installed_program(arena, name, variables[chosen], "/usr/local/cuda");
}
