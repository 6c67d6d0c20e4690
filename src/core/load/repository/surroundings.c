/* What a repository's commands take from outside the checkout. They report nothing, so this goes by
 * the variables that choose a toolchain, and by the files that the problem names. */
#include <string.h>

#include "base/environment.h"
#include "base/file.h"
#include "core/load/repository/private.h"

static const char *const toolchain_variables[] = {
    "LOADEDMODULES", "CC",     "CXX",      "FC",     "CUDACXX",   "HIPCXX",
    "CPPFLAGS",      "CFLAGS", "CXXFLAGS", "FFLAGS", "CUDAFLAGS", "LDFLAGS"};

/* What ends a word in the shell, or comes before a path in one, as in --data=PATH. */
static const char gaps[] = " \t\r\n\"'=:,;&|<>()`";

/* Replaces a leading ~, $NAME or ${NAME}. */
static const char *expand(struct arena *arena, const char *word)
{
    if (string_starts_with(word, "~/"))
        word = arena_printf(arena, "$HOME%s", word + 1);
    if (*word != '$')
        return word;
    const char *name = word + 1 + (word[1] == '{');
    size_t length = strcspn(name, "}/");
    const char *value = environment_text(arena_substring(arena, name, length));
    return value ? arena_printf(arena, "%s%s", value, name + length + (name[length] == '}')) : "";
}

static void add_file(const char *path, struct text *list)
{
    if (*path == '/' && !string_matches_any(path, "/proc/* /sys/* /dev/*", false) &&
        file_is_regular(path))
        text_printf(list, "%s\n", digest_hex(snapshot_identify_file(path)).text);
}

static void add_named_files(struct arena *arena, const char *command, struct text *list)
{
    for (const char *at = command; at && *at; at += strcspn(at, gaps)) {
        bool is_output = memchr(at, '>', strspn(at, gaps));
        at += strspn(at, gaps);
        if (is_output)
            continue;
        const char *word = arena_substring(arena, at, strcspn(at, gaps));
        add_file(expand(arena, word), list);
        /* Between quotes, a path may hold spaces. */
        if (at > command && strchr("\"'", at[-1]) && !strchr("\"'", at[strlen(word)]))
            add_file(expand(arena, arena_substring(arena, at, strcspn(at, "\"'"))), list);
    }
}

const char *repository_surroundings(struct loader *loader)
{
    const struct repository *repository = loader->problem->repository;
    const char *commands[] = {repository->build, repository->test, repository->benchmark};
    struct text list = {0};
    for (size_t i = 0; i < COUNT_OF(toolchain_variables); i++)
        if (environment_text(toolchain_variables[i]))
            text_printf(&list, "%s=%s\n", toolchain_variables[i], getenv(toolchain_variables[i]));
    /* Commands that are not confined may have written such a file themselves. */
    for (size_t i = 0; i < COUNT_OF(commands) && repository->confined; i++)
        add_named_files(&loader->scratch, commands[i], &list);
    const char *digest = loader_digest_list(loader->arena, text_string(&list));
    text_free(&list);
    return digest;
}
