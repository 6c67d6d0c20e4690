/* Finds the options with which the application's build compiled a source: in
 * compile_commands.json, or else by asking make what it would run if that file were new. */
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
#include "capture/private.h"
#include "core/load/compile_flags.h"

enum { COMMANDS_LIMIT = 64 << 20, MAKE_OUTPUT_LIMIT = 4 << 20, MOST_LEVELS = 4 };

static const char *parent_of(struct arena *arena, const char *path)
{
    return arena_substring(arena, path, path_folder_length(path));
}

static const struct json *commands_in(struct arena *arena, const char *folder)
{
    const char *path = arena_printf(arena, "%s/compile_commands.json", folder);
    struct text content = {0};
    struct error ignored;
    const struct json *list = file_read(path, COMMANDS_LIMIT, &content, &ignored) == 0
                                  ? json_parse(arena, text_bytes(&content), path, &ignored)
                                  : NULL;
    text_free(&content);
    return list && list->kind == JSON_ARRAY ? list : NULL;
}

const struct json *flags_read_commands(struct capture *capture)
{
    struct arena *arena = &capture->arena;
    const struct json *list = NULL;
    for (size_t i = 0; i < capture->request->source_count && !list; i++)
        list = commands_in(arena, capture->request->sources[i]);
    for (size_t i = 0; i < capture->programs.count; i++) {
        const char *folder = capture->programs.items[i];
        for (int level = 0; level < MOST_LEVELS && !list; level++)
            list = commands_in(arena, folder = parent_of(arena, folder));
    }
    list = list ? list : commands_in(arena, ".");
    return list ? list : commands_in(arena, "build");
}

/* Cray's CC and AMD's clang++ compile HIP when they are told so. */
const char **flags_find_compiler(const char **words)
{
    for (const char **word = words; *word; word++) {
        const char *name = path_basename(*word);
        if (string_starts_with(name, "nvcc") || string_starts_with(name, "hipcc"))
            return word;
        if (strcmp(*word, "-xhip") == 0 || string_starts_with(*word, "--offload-arch") ||
            (strcmp(*word, "-x") == 0 && word[1] && strcmp(word[1], "hip") == 0))
            return words;
    }
    return NULL;
}

/* Gives the words from the compiler on, of a line that compiles the file; else NULL. */
static const char **find_compilation(struct arena *arena, char *lines, const char *name)
{
    for (char *at = lines; (at = strstr(at, "\\\n"));)
        at[0] = at[1] = ' ';
    for (char *line; (line = strsep(&lines, "\n"));) {
        const char **compiler = flags_find_compiler(command_words(arena, line));
        for (const char **word = compiler; word && *word; word++)
            if (strcmp(path_basename(*word), name) == 0)
                return compiler;
    }
    return NULL;
}

/* With -n make prints its commands and runs none of them; with -W it changes no file's time. */
static const char **ask_make(struct capture *capture, const char *folder, const char *unit)
{
    static const char *const makefiles[] = {"GNUmakefile", "makefile", "Makefile"};
    struct arena *arena = &capture->arena;
    bool has_makefile = false;
    for (size_t i = 0; i < COUNT_OF(makefiles); i++)
        has_makefile |= file_is_regular(arena_printf(arena, "%s/%s", folder, makefiles[i]));
    const char **words = NULL;
    for (size_t i = 0; has_makefile && !words && i <= capture->programs.count; i++) {
        const char *goal =
            i < capture->programs.count ? path_basename(capture->programs.items[i]) : NULL;
        const char *command[] = {"make", "-n", "-k", "-C", folder, "-W", unit + strlen(folder) + 1,
                                 "-W",   unit, "--", goal, NULL};
        struct text output = {0};
        struct error ignored;
        process_capture(command, MAKE_OUTPUT_LIMIT, &output, &ignored);
        words =
            find_compilation(arena, arena_string(arena, text_string(&output)), path_basename(unit));
        text_free(&output);
    }
    return words;
}

/* A build may give its keys to every file, and a problem keeps only those that the kernel needs. */
static bool is_idle_secret(struct arena *arena, const struct kernel_source *source,
                           const char *option)
{
    const char *macro = compile_flag_secret_macro(arena, option);
    for (size_t i = 0; macro && i < source->reachable.count; i++)
        if (c_uses(source->reachable.items[i]->text, macro))
            return false;
    return macro != NULL;
}

void flags_find(struct capture *capture, enum backend backend, struct kernel_source *source)
{
    if (source->options) /* they have been looked for already */
        return;
    struct arena *arena = &capture->arena;
    const char **words = source->unit->command, *folder = source->unit->command_folder;
    source->flags_origin = "compile_commands.json";
    if (!words) {
        source->flags_origin = "make";
        folder = source->unit->path;
        for (int level = 0; level < MOST_LEVELS && !words && *folder; level++)
            words = ask_make(capture, folder = parent_of(arena, folder), source->unit->path);
    }
    source->flags_origin = words ? source->flags_origin : NULL;

    /* The user's options go through the same filter, after the build's, so that they prevail. */
    const struct capture_request *request = capture->request;
    const char **given = arena_new(arena, request->option_count + 2, sizeof *given);
    given[0] = backend == BACKEND_HIP ? "hipcc" : "nvcc";
    for (size_t i = 0; i < request->option_count; i++)
        given[i + 1] = request->options[i];
    char *here = realpath(".", NULL);
    struct compile_flags parts[] = {words ? compile_flags_of(arena, words, folder)
                                          : (struct compile_flags){0},
                                    compile_flags_of(arena, given, here ? here : "/")};
    free(here);
    source->options =
        arena_new(arena, parts[0].option_count + parts[1].option_count, sizeof(const char *));
    source->folders =
        arena_new(arena, parts[0].folder_count + parts[1].folder_count, sizeof(const char *));
    for (size_t part = 0; part < COUNT_OF(parts); part++) {
        for (size_t i = 0; i < parts[part].option_count; i++)
            if (part || !is_idle_secret(arena, source, parts[part].options[i]))
                source->options[source->option_count++] = parts[part].options[i];
        for (size_t i = 0; i < parts[part].folder_count; i++)
            source->folders[source->folder_count++] = parts[part].folders[i];
    }
}
