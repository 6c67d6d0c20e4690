/* Reads compiler commands, and finds a source's own in compile_commands.json. That file may be far
 * larger than a snapshot allows, so only the flags taken from it are kept. */
#include "core/load/compile_flags.h"

#include <fnmatch.h>
#include <string.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/json_stream.h"
#include "base/lines.h"
#include "base/secret/secret.h"
#include "core/load/private.h"
#include "core/problem/c_token.h"
#include "core/problem/openmp.h"

#define DATABASE "compile_commands.json"
#define FLAGS_ENDING ".lode-flags"

enum { LARGEST_DATABASE = 1 << 29, LARGEST_OPTIONS_FILE = 1 << 20 };

const char **command_words(struct arena *arena, const char *line)
{
    static const char spaces[] = " \t\r\n";
    const char **words = arena_new(arena, strlen(line) / 2 + 2, sizeof *words), **next = words;
    char *out = arena_new(arena, strlen(line) + 1, 1);
    while (*(line += strspn(line, spaces))) {
        *next++ = out;
        for (char quote = 0; *line && (quote || !strchr(spaces, *line)); line++) {
            if (*line == '\\' && line[1] && (!quote || (quote == '"' && strchr("\"\\$`", line[1]))))
                *out++ = *++line;
            else if (*line == quote || (!quote && strchr("'\"", *line)))
                quote = quote ? '\0' : *line;
            else
                *out++ = *line;
        }
        out++;
    }
    return words;
}

enum use { KEEP, KEEP_UNLESS_NVCC, FOLDER, HEADER, OPTIONS_FILE, DROP };

/* Options with a value, which may be the next word. `joined` is how lode writes one. */
static const struct {
    const char *name, *joined;
    enum use use;
} valued[] = {{"-D", "-D", KEEP},
              {"-U", "-U", KEEP},
              {"-std", "-std=", KEEP},
              {"-maxrregcount", "-maxrregcount=", KEEP},
              {"-Xptxas", "-Xptxas=", KEEP},
              {"-ptxas-options", "-Xptxas=", KEEP},
              {"-ccbin", "-ccbin=", KEEP},
              {"-compiler-bindir", "-ccbin=", KEEP},
              {"-ftz", "-ftz=", KEEP},
              {"-fmad", "-fmad=", KEEP},
              {"-prec-div", "-prec-div=", KEEP},
              {"-prec-sqrt", "-prec-sqrt=", KEEP},
              {"-include-path", NULL, FOLDER},
              {"-isystem", NULL, FOLDER},
              {"-iquote", NULL, FOLDER},
              {"-I", NULL, FOLDER},
              {"-include", NULL, HEADER},
              {"-pre-include", NULL, HEADER},
              {"-options-file", NULL, OPTIONS_FILE},
              {"-optf", NULL, OPTIONS_FILE},
              {"@", NULL, OPTIONS_FILE},
              {"-Xcompiler", NULL, DROP},
              {"-compiler-options", NULL, DROP},
              {"-Xlinker", NULL, DROP},
              {"-Xclang", NULL, DROP},
              {"-mllvm", NULL, DROP}};

/* Options with no separate value. The first pattern that fits decides, and the rest are dropped. */
static const struct {
    const char *pattern;
    enum use use;
} plain[] = {{"-use_fast_math", KEEP},
             {"-expt-*", KEEP},
             {"-extended-lambda", KEEP},
             {"-restrict", KEEP},
             {"-extra-device-vectorization", KEEP},
             {"-allow-unsupported-compiler", KEEP},
             {"-f[pP][iI][cCeE]", DROP},
             {"-fgpu-rdc", DROP},
             {"-flto*", DROP},
             {"-f*sanitize*", DROP},
             {"-fprofile*", DROP},
             {"-fplugin*", DROP},
             {"-fdiagnostics*", DROP},
             {"-fvisibility*", DROP},
             {"-fpreprocessed", DROP},
             {"-[fm]*", KEEP_UNLESS_NVCC},
             {"-O*", KEEP_UNLESS_NVCC},
             {"-pthread", KEEP_UNLESS_NVCC}};

struct filter {
    struct arena *arena;
    struct location folder;
    bool is_nvcc;
    ARRAY(const char *) options, folders;
};

/* A toolkit's headers belong with its compiler, and would swamp the snapshot. */
static bool is_toolkit(struct arena *arena, const char *folder)
{
    static const char *const signs[] = {"crt/host_config.h", "../crt/host_config.h",
                                        "hip/hip_version.h", "features.h"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        found |= file_is_regular(arena_printf(arena, "%s/%s", folder, signs[i]));
    return found;
}

static void filter_words(struct filter *filter, const char *const *words, bool is_nested);

static void take_value(struct filter *filter, size_t row, const char *value, bool is_nested)
{
    struct arena *arena = filter->arena;
    const char *path = location_join(arena, filter->folder, value).path;
    struct text content = {0};
    struct error absent;
    if (valued[row].use == KEEP) {
        ARRAY_PUSH(filter->options, arena_printf(arena, "%s%s", valued[row].joined, value));
    } else if (valued[row].use == FOLDER && !is_toolkit(arena, path)) {
        ARRAY_PUSH(filter->folders, path);
    } else if (valued[row].use == HEADER) {
        ARRAY_PUSH(filter->options, "-include");
        ARRAY_PUSH(filter->options, file_is_regular(path) ? path : value);
    } else if (valued[row].use == OPTIONS_FILE && !is_nested &&
               file_read(path, LARGEST_OPTIONS_FILE, &content, &absent) == 0) {
        filter_words(filter, command_words(arena, text_string(&content)), true);
    }
    text_free(&content);
}

static void filter_words(struct filter *filter, const char *const *words, bool is_nested)
{
    for (; *words; words++) {
        const char *word = *words + string_starts_with(*words, "--");
        size_t row = 0;
        while (row < COUNT_OF(valued) && !string_starts_with(word, valued[row].name))
            row++;
        if (row < COUNT_OF(valued)) {
            const char *value = word + strlen(valued[row].name);
            value = *value ? value + (*value == '=') : words[1] ? *++words : "";
            take_value(filter, row, value, is_nested);
            continue;
        }
        /* lode's compiler need not be the application's, and may spell this otherwise. */
        if (!filter->is_nvcc && !string_starts_with(word, "-fopenmp") &&
            openmp_is_enabled(&word, 1)) {
            ARRAY_PUSH(filter->options, "-fopenmp");
            continue;
        }
        for (row = 0; row < COUNT_OF(plain) && fnmatch(plain[row].pattern, word, 0) != 0;)
            row++;
        if (row < COUNT_OF(plain) &&
            (plain[row].use == KEEP || (plain[row].use == KEEP_UNLESS_NVCC && !filter->is_nvcc)))
            ARRAY_PUSH(filter->options, *words);
    }
}

struct compile_flags compile_flags_of(struct arena *arena, const char *const *words,
                                      const char *folder)
{
    struct filter filter = {.arena = arena, .folder = {folder, folder}};
    /* A launcher such as ccache may come first. */
    for (size_t i = 0; words[i] && *words[i] != '-'; i++)
        filter.is_nvcc |= string_starts_with(path_basename(words[i]), "nvcc");
    filter_words(&filter, words, false);
    struct compile_flags flags = {
        filter.options.count, filter.folders.count,
        arena_copy(arena, filter.options.items, filter.options.count, sizeof(char *)),
        arena_copy(arena, filter.folders.items, filter.folders.count, sizeof(char *))};
    free(filter.options.items);
    free(filter.folders.items);
    return flags;
}

const char *compile_flag_secret_macro(struct arena *arena, const char *option)
{
    return string_starts_with(option, "-D") && secret_is_hidden(option)
               ? arena_substring(arena, option + 2, c_name_length(option + 2))
               : NULL;
}

static const char *string_member(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);
    return member && member->kind == JSON_STRING ? member->string : "";
}

/* A compiler too ends a macro's value at a line break. The rest must not become a flag. */
static void print_line(struct text *out, const char *prefix, const char *value)
{
    text_printf(out, "%s%.*s\n", prefix, (int)strcspn(value, "\n"), value);
}

/* If the entry is the source's, appends its flags, one a line, after a line for the reader. */
static void print_entry(struct text *out, const struct json *entry, struct location database,
                        const char *source, struct arena *arena)
{
    struct location folder =
        location_join(arena, location_folder(arena, database), string_member(entry, "directory"));
    const char *file = location_join(arena, folder, string_member(entry, "file")).origin;
    if (strcmp(path_basename(file), path_basename(source)) != 0 || !file_is_same(file, source))
        return;
    struct nodes given = loader_list(json_member(entry, "arguments"));
    const char **words = given.count ? arena_new(arena, given.count + 1, sizeof *words)
                                     : command_words(arena, string_member(entry, "command"));
    for (size_t i = 0; i < given.count; i++)
        words[i] = given.items[i].string ? given.items[i].string : "";
    struct compile_flags flags = compile_flags_of(arena, words, folder.path);
    print_line(out, "", database.path);
    for (size_t i = 0; i < flags.option_count; i++)
        print_line(out, "", flags.options[i]);
    for (size_t i = 0; i < flags.folder_count; i++)
        print_line(out, "-I", flags.folders[i]);
}

static int read_database(struct text *out, struct location database, const char *source,
                         struct error *error)
{
    struct text raw = {0}, text = {0};
    int result = file_read(database.origin, LARGEST_DATABASE, &raw, error);
    encoding_to_utf8(&text, text_bytes(&raw));
    text_free(&raw);
    text_add(&text, "\n");
    struct json_stream stream = json_stream_open(text.data, database.path);
    if (result == 0 && json_stream_peek(&stream) != '[')
        result = json_stream_expected(&stream, "a list of commands", error);
    char close = result == 0 ? json_stream_enter(&stream) : '\0';
    const char *key;
    while (result == 0 && !out->size &&
           (result = json_stream_next(&stream, close, &key, error)) > 0) {
        struct arena arena = {0};
        struct json entry;
        result = json_stream_read(&stream, &arena, &entry, error);
        if (result == 0)
            print_entry(out, &entry, database, source, &arena);
        arena_free(&arena);
    }
    text_free(&text);
    return result;
}

/* Looks where clangd does: in each folder above the source, and in its build/. */
static void search_databases(struct loader *loader, struct text *out, struct location source)
{
    static const char *const names[] = {DATABASE, "build/" DATABASE};
    for (struct location folder = {source.path, source.path}; *folder.path && !out->size;) {
        folder = location_folder(&loader->scratch, folder);
        for (size_t i = 0; i < COUNT_OF(names) && !out->size; i++) {
            struct location database = location_join(&loader->scratch, folder, names[i]);
            struct error error;
            if (file_is_regular(database.origin) &&
                read_database(out, database, source.origin, &error) < 0)
                loader_note(loader, "%s; its flags are not used", error.message);
        }
    }
}

/* A macro that the application's build sets gives way to a parameter of that name. */
static bool sets_parameter(struct loader *loader, const struct variant *variant, const char *flag)
{
    return string_starts_with(flag, "-D") &&
           variant_parameter(variant,
                             arena_substring(&loader->scratch, flag + 2, c_name_length(flag + 2)));
}

/* The variant's own options come last, and so win; its own folders come first, and so win. */
static void add_flags(struct loader *loader, struct variant *variant, const char *lines)
{
    const char **options =
        arena_new(loader->arena, strlen(lines) + variant->option_count, sizeof *options);
    const char **folders =
        arena_new(loader->arena, strlen(lines) + variant->folder_count, sizeof *folders);
    for (size_t i = 0; i < variant->folder_count; i++)
        folders[i] = variant->folders[i];
    size_t count = 0, length = strcspn(lines, "\n");
    while (lines[length] && *(lines += length + 1)) {
        length = strcspn(lines, "\n");
        const char *flag = arena_substring(loader->arena, lines, length);
        if (string_starts_with(flag, "-I"))
            folders[variant->folder_count++] = flag + 2;
        else if (!sets_parameter(loader, variant, flag))
            options[count++] = flag;
    }
    for (size_t i = 0; i < variant->option_count; i++)
        options[count++] = variant->options[i];
    variant->options = options;
    variant->option_count = count;
    variant->folders = folders;
    variant->has_own_command = true;
}

static bool uses_macro(const struct variant *variant, const char *name)
{
    bool found = false;
    for (size_t i = 0; i <= variant->header_count && !found; i++)
        found = c_uses(variant_file(variant, i)->content.data, name);
    for (size_t i = 0; i < variant->option_count && !found; i++)
        found = c_uses(variant->options[i], name);
    return found;
}

/* Leaves out each line that defines a secret, unless `user` uses its macro. `user` may be NULL. */
static const char *without_secrets(struct arena *arena, const char *lines,
                                   const struct variant *user)
{
    struct text kept = {0};
    for (; *lines; lines = line_after(lines)) {
        const char *flag = arena_substring(arena, lines, strcspn(lines, "\n"));
        const char *macro = compile_flag_secret_macro(arena, flag);
        if (!macro || (user && uses_macro(user, macro)))
            text_printf(&kept, "%s\n", flag);
    }
    const char *result = arena_string(arena, text_string(&kept));
    text_free(&kept);
    return result;
}

/* A build may give its keys to every file, and a run keeps only those that the kernel needs. */
static const char *needed_flags(struct loader *loader, struct variant variant,
                                struct location source, const char *lines)
{
    const char *plain_flags = without_secrets(&loader->scratch, lines, NULL);
    if (strcmp(plain_flags, lines) == 0 || !(variant.source = loader_take(loader, source, false)))
        return plain_flags;
    add_flags(loader, &variant, plain_flags);
    struct hasher unused = hasher_begin("headers");
    loader_find_headers(loader, &variant, &unused); /* a failure recurs when the variant is read */
    hasher_end(&unused);
    return without_secrets(&loader->scratch, lines, &variant);
}

int loader_compile_commands(struct loader *loader, struct variant *variant, const struct json *node)
{
    const struct json *given = loader_optional(node, "compile_commands");
    const char *name = loader_string(loader, loader_required(loader, node, "source"));
    if (!name)
        return -1;
    if (given ? given->kind == JSON_BOOLEAN && !given->boolean
              : loader_optional(node, "options") || loader_optional(node, "include"))
        return 0;
    struct location source = loader_resolve(loader, name);
    struct text found = {0};
    int result = 0;
    if (given && given->kind != JSON_BOOLEAN && !loader_string(loader, given))
        return -1;
    if (!loader->frozen && given && given->string)
        result = read_database(&found, loader_resolve(loader, given->string), source.origin,
                               loader->error);
    else if (!loader->frozen)
        search_databases(loader, &found, source);
    const char *path =
        arena_printf(&loader->scratch, "%s.%s" FLAGS_ENDING, source.path, variant->name);
    const struct snapshot_file *flags = loader_remember(
        loader, path, found.size ? needed_flags(loader, *variant, source, found.data) : NULL);
    text_free(&found);
    if (flags) {
        const char *lines = flags->content.data;
        loader_note(loader, "the flags of %s come from %.*s", variant->name,
                    (int)strcspn(lines, "\n"), lines);
        add_flags(loader, variant, lines);
    } else if (given && result == 0) {
        return loader_fail(loader, given, "no command was found that compiles %s", source.path);
    }
    return given && result < 0 ? loader_context(loader, given) : 0;
}
