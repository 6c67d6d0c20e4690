/* Finds every header that a source may include. It errs towards too many: conditionals are ignored,
 * and a name is taken from every folder that has it. What is not found is left to the compiler. */
#include <string.h>

#include "base/bundle.h"
#include "base/secret/secret.h"
#include "core/load/computed_includes.h"
#include "core/load/private.h"
#include "core/problem/c_token.h"

/* Where a snapshot has lode's own headers, wherever lode is installed. */
#define OWN_FOLDER "/lode-include"

struct scan {
    struct loader *loader;
    struct variant *variant;
    struct hasher *hasher;
    ARRAY(const struct snapshot_file *) files; /* the source, then the headers as they are found */
    struct map listed;                         /* their paths */
    size_t lookups;
    bool computed; /* some include's name comes from a macro */
};

/* A guess or an expansion may name a file that is not text, which is no error. Expansions are
 * repeated, so they count only for a file that is new. */
enum naming { NAMED, GUESSED, EXPANDED };

static void add_header(struct scan *scan, const struct snapshot_file *file)
{
    bool is_new;
    map_entry(&scan->listed, file->path, strlen(file->path), &is_new);
    if (is_new)
        ARRAY_PUSH(scan->files, file);
}

/* A variant that includes <lode/NAME> gets the folder, after its own. */
static void add_own_folder(struct arena *arena, struct variant *variant)
{
    size_t count = variant->folder_count;
    if (count && strcmp(variant->folders[count - 1], OWN_FOLDER) == 0)
        return;
    const char **folders = arena_new(arena, count + 1, sizeof *folders);
    for (size_t i = 0; i < count; i++)
        folders[i] = variant->folders[i];
    folders[variant->folder_count++] = OWN_FOLDER;
    variant->folders = folders;
}

static struct location locate_folder(struct loader *loader, const char *folder)
{
    struct error missing; /* the compiler then names the header that it lacks */
    const char *origin = !loader->frozen && strcmp(folder, OWN_FOLDER) == 0
                             ? bundle_find(&loader->scratch, "kernels/include", &missing)
                             : NULL;
    return (struct location){folder, origin ? origin : folder};
}

static struct location place_folder(struct arena *arena, const struct scan *scan,
                                    const struct snapshot_file *from, size_t place)
{
    const struct variant *variant = scan->variant;
    if (place >= 2)
        return locate_folder(scan->loader, variant->folders[place - 2]);
    return location_folder(arena, loader_location(scan->loader, place ? variant->source : from));
}

/* Returns the version of the header that this variant is compiled with. */
static const struct snapshot_file *own_version(struct scan *scan, const struct snapshot_file *file)
{
    struct loader *loader = scan->loader;
    const struct snapshot_file *edited =
        scan->variant->ancestor
            ? loader_remember(loader,
                              arena_printf(&loader->scratch, "%s" EDITED_HEADER_ENDING, file->path),
                              NULL)
            : NULL;
    if (!edited)
        return file;
    struct snapshot_file *copy = arena_copy(loader->arena, edited, 1, sizeof *edited);
    copy->path = file->path;
    return copy;
}

/* Adds each file of that name. */
static int follow(struct scan *scan, const struct snapshot_file *from, struct bytes spelling,
                  enum naming naming)
{
    struct loader *loader = scan->loader;
    struct arena arena = {0};
    const char *name = arena_substring(&arena, spelling.data, spelling.size);
    if (string_starts_with(name, "lode/"))
        add_own_folder(loader->arena, scan->variant);
    int result = 0;
    for (size_t place = 0; *name && place < 2 + scan->variant->folder_count && result == 0;
         place++) {
        if (++scan->lookups > HEADER_LOOKUP_LIMIT)
            break;
        struct location location =
            location_join(&arena, place_folder(&arena, scan, from, place), name);
        if (!loader_has_text(loader, location))
            continue;
        /* A string may name a file of secrets, which a guess must not bring into the run. */
        if (!loader->frozen && secret_is_file(name)) {
            secret_remember_file(location.origin);
            if (naming != NAMED)
                continue;
        }
        const struct snapshot_file *file = loader_take(loader, location, false);
        if (!file && naming == NAMED)
            result = error_context(loader->error, "included from %s", from->path);
        if (!file || file == &loader->problem->snapshot.files[0] ||
            (naming == EXPANDED && map_find(&scan->listed, file->path, strlen(file->path))))
            continue;
        file = own_version(scan, file);
        /* The path is not hashed, so that the project can move. */
        hasher_string(scan->hasher, "include", name);
        hasher_integer(scan->hasher, "place", (int64_t)place);
        hasher_digest(scan->hasher, "header", file->digest);
        add_header(scan, file);
    }
    arena_free(&arena);
    return result;
}

/* What lies between the "" or <> that the text starts with; data is NULL if there are none. */
static struct bytes delimited(const char *text)
{
    if (*text != '"' && *text != '<')
        return (struct bytes){0};
    /* Stopping at the next '<' keeps a line of many from being read again for each. */
    size_t length = strcspn(text + 1, *text == '"' ? "\"\n" : "<>\n");
    return (struct bytes){text + 1, length};
}

struct importer {
    struct scan *scan;
    const struct snapshot_file *file;
};

static int follow_import(void *context, struct bytes path)
{
    const struct importer *importer = context;
    bool is_lodes = string_starts_with(path.data, "lode/");
    return is_lodes ? 0 : follow(importer->scan, importer->file, path, NAMED);
}

static int scan_includes(struct scan *scan, const struct snapshot_file *file)
{
    if (languages[scan->variant->language].is_python)
        return python_find_imports(file->content.data, follow_import,
                                   &(struct importer){scan, file});
    if (scan->variant->language == LANGUAGE_FORTRAN &&
        fortran_find_includes(file->content.data, follow_import, &(struct importer){scan, file}) <
            0)
        return -1;
    for (struct c_token token = c_token_first(file->content.data); token.kind != C_END;
         token = c_token_next(token)) {
        if (!c_token_is(token, "__has_include") && !(token.starts_line && c_token_is(token, "#")))
            continue;
        struct c_token word = c_token_next(token);
        if (!c_token_is(word, "include") && !c_token_is(word, "include_next") &&
            !c_token_is(word, "("))
            continue;
        struct bytes name = delimited(c_token_next(word).text.data);
        if (!name.data)
            scan->computed = true;
        else if (follow(scan, file, name, NAMED) < 0)
            return -1;
    }
    return 0;
}

static void guess_from_text(struct scan *scan, const struct snapshot_file *file, const char *text)
{
    struct bytes name = delimited(text);
    follow(scan, file, name.data ? name : (struct bytes){text, strlen(text)}, GUESSED);
}

/* The value of an option such as -DHEADER="x.h" or --pre-include=x.h. */
static const char *option_value(const char *option)
{
    const char *end = strpbrk(option, "= ");
    return end ? end + 1 : option;
}

/* For "#include MACRO", tries all that a macro could hold: literals, parameters and options. */
static void guess_includes(struct scan *scan, const struct snapshot_file *file)
{
    const struct variant *variant = scan->variant;
    bool in_directive = false;
    for (struct c_token token = c_token_first(file->content.data); token.kind != C_END;
         token = c_token_next(token)) {
        if (token.starts_line)
            in_directive = c_token_is(token, "#");
        if (*token.text.data == '"' || (in_directive && *token.text.data == '<'))
            guess_from_text(scan, file, token.text.data);
    }
    for (size_t i = 0; i < variant->option_count; i++)
        guess_from_text(scan, file, option_value(variant->options[i]));
    for (size_t i = 0; i < variant->parameter_count; i++)
        for (size_t v = 0; v < variant->parameters[i].count; v++)
            if (variant->parameters[i].values[v].kind == VALUE_STRING)
                guess_from_text(scan, file, variant->parameters[i].values[v].string);
}

static void follow_expansion(void *scan, const void *from, const char *name)
{
    follow(scan, from, (struct bytes){name, strlen(name)}, EXPANDED);
}

/* Tells whether the macros of the files found so far name any others. */
static bool expand_includes(struct scan *scan)
{
    size_t count = scan->files.count;
    struct computed_includes includes = {.variant = scan->variant};
    for (size_t i = 0; i < count; i++)
        computed_includes_read(&includes, scan->files.items[i]->content.data, scan->files.items[i]);
    computed_includes_visit(&includes, follow_expansion, scan);
    computed_includes_free(&includes);
    return scan->files.count > count;
}

static void follow_forced_includes(struct scan *scan)
{
    const struct variant *variant = scan->variant;
    for (size_t i = 0; i < variant->option_count; i++) {
        const char *option = variant->options[i];
        if (!string_starts_with(option, "-include") && !string_starts_with(option, "--pre-include"))
            continue;
        bool apart = option_value(option) == option && i + 1 < variant->option_count;
        guess_from_text(scan, variant->source,
                        apart ? variant->options[i + 1] : option_value(option));
    }
}

int loader_find_headers(struct loader *loader, struct variant *variant, struct hasher *hasher)
{
    struct scan scan = {.loader = loader, .variant = variant, .hasher = hasher};
    add_header(&scan, variant->source);
    follow_forced_includes(&scan);
    int result = 0;
    for (size_t scanned = 0, guessed = 0; result == 0;) {
        if (scan.lookups > HEADER_LOOKUP_LIMIT)
            result =
                error_set(loader->error, ERROR_INPUT,
                          "finding the headers takes more than %d look-ups", HEADER_LOOKUP_LIMIT);
        else if (scanned < scan.files.count)
            result = scan_includes(&scan, scan.files.items[scanned++]);
        else if (scan.computed && guessed < scan.files.count)
            guess_includes(&scan, scan.files.items[guessed++]);
        else if (!scan.computed || !expand_includes(&scan))
            break;
    }
    variant->header_count = scan.files.count - 1;
    variant->headers = arena_copy(loader->arena, scan.files.items + 1, variant->header_count,
                                  sizeof *variant->headers);
    free(scan.files.items);
    map_free(&scan.listed);
    return result;
}
