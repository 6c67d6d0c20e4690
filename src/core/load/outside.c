/* Makes a variant's identity cover what its compiler takes from outside the snapshot: headers on
 * the compiler's own search path, Fortran's and Python's modules, files and libraries that the
 * options name, and options that come from the environment.
 *
 * Those files stay where they are. The snapshot keeps a list of their names and digests, from which
 * a later loading gets the same identity. A variant that uses nothing outside has no list. The
 * headers of the language, the C library and the GPU's toolkit are left to the compiler's version,
 * which is in the list unless it is part of the device's class. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/process.h"
#include "base/secret/secret.h"
#include "core/load/compiler_setup.h"
#include "core/load/computed_includes.h"
#include "core/load/private.h"
#include "core/problem/c_token.h"
#include "core/problem/compiler_program.h"
#include "core/problem/python.h"

enum { DEEPEST_OPTION_FILE = 8 };

static const char *const header_variables[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};
static const char *const library_variables[] = {"LIBRARY_PATH", "LD_LIBRARY_PATH"};

static const struct {
    const char *name, *languages;
} option_variables[] = {{"NVCC_PREPEND_FLAGS", "cuda"},
                        {"NVCC_APPEND_FLAGS", "cuda"},
                        {"NVCC_CCBIN", "cuda"},
                        {"HIPCC_COMPILE_FLAGS_APPEND", "cuda hip"},
                        {"HIPRTC_COMPILE_OPTIONS_APPEND", "cuda hip"},
                        {"AMD_OCL_BUILD_OPTIONS", "opencl"},
                        {"AMD_OCL_BUILD_OPTIONS_APPEND", "opencl"},
                        {"POCL_EXTRA_BUILD_FLAGS", "opencl"},
                        {"CCC_OVERRIDE_OPTIONS", "*"}};

static const char toolchain_headers[] =
    "assert.h complex.h ctype.h errno.h fenv.h float.h inttypes.h limits.h locale.h math.h "
    "setjmp.h signal.h std*.h string.h strings.h tgmath.h threads.h time.h uchar.h wchar.h "
    "wctype.h alloca.h byteswap.h dirent.h dlfcn.h endian.h err.h execinfo.h fcntl.h features.h "
    "getopt.h glob.h libgen.h malloc.h memory.h netdb.h poll.h pthread.h sched.h semaphore.h "
    "spawn.h ucontext.h unistd.h omp.h arpa/* asm/* bits/* linux/* net*/* sys/* CL/* "
    "cuda* mma.h cooperative_groups* crt/* device_* sm_* vector_* math_* builtin_types.h "
    "driver_types.h cuComplex.h cub/* thrust/* curand* cublas* nv* hip/* roc*/*";

struct words_list {
    ARRAY(const char *) list;
};

struct outside {
    struct arena *arena;
    const struct variant *variant;
    struct words_list header_folders, library_folders, libraries;
    struct words_list unread; /* files whose includes have yet to be followed */
    struct map seen;          /* the names and paths that have been looked for */
    struct computed_includes computed;
    struct text list;
};

static bool is_new(struct outside *outside, const char *kind, const char *name)
{
    bool added;
    const char *key = arena_printf(outside->arena, "%s %s", kind, name);
    map_entry(&outside->seen, key, strlen(key), &added);
    return added && outside->seen.count <= HEADER_LOOKUP_LIMIT;
}

/* The list has no folders in it, so that an installation can move. */
static bool add_file(struct outside *outside, const char *path, bool has_includes)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return false;
    if (!is_new(outside, "file",
                arena_printf(outside->arena, "%ju %ju", (uintmax_t)facts.st_dev,
                             (uintmax_t)facts.st_ino)))
        return true;
    text_printf(&outside->list, "%s %s\n", digest_hex(snapshot_identify_file(path)).text,
                path_basename(path));
    if (has_includes)
        ARRAY_PUSH(outside->unread.list, path);
    return true;
}

static const char *join(const struct outside *outside, const char *folder, const char *name)
{
    return arena_printf(outside->arena, "%s/%s", folder, name);
}

static bool is_toolchains_header(const struct outside *outside, const char *folder,
                                 const char *name)
{
    return string_matches_any(name, toolchain_headers, false) &&
           (strcmp(folder, "/usr/include") == 0 ||
            file_is_regular(join(outside, folder, "cuda_runtime.h")) ||
            file_is_regular(join(outside, folder, "hip/hip_runtime.h")));
}

/* Every folder that has the name counts, because of #include_next. */
static void find_header(struct outside *outside, const char *name)
{
    if (!is_new(outside, "header", name))
        return;
    for (size_t i = 0; i < outside->header_folders.list.count; i++) {
        const char *folder = outside->header_folders.list.items[i];
        const char *path = join(outside, folder, name);
        if (file_is_regular(path) && !is_toolchains_header(outside, folder, name))
            add_file(outside, path, !string_ends_with(name, ".mod"));
    }
}

static bool snapshot_has(const struct outside *outside, const char *name)
{
    const char *ending = join(outside, "", name);
    for (size_t i = 0; i < outside->variant->header_count; i++)
        if (string_ends_with(outside->variant->headers[i]->path, ending))
            return true;
    return false;
}

/* Returns the name of the file that the token introduces, or NULL. A macro or an assembler's
 * .incbin may hold one too. */
static const char *file_named_by(struct arena *arena, struct c_token token)
{
    static const char incbin[] = ".incbin \\\"";
    const char *start = NULL;
    if (token.kind == C_STRING) {
        start = memmem(token.text.data, token.text.size, incbin, strlen(incbin));
        start = start ? start + strlen(incbin) - 1 : NULL;
    } else if (c_token_is(token, "define")) {
        start = c_token_next(c_token_next(token)).text.data;
    } else if (c_token_is(token, "include") || c_token_is(token, "include_next") ||
               c_token_is(token, "embed")) {
        start = c_token_next(token).text.data;
    }
    if (!start || (*start != '"' && *start != '<'))
        return NULL;
    return arena_substring(arena, start + 1, strcspn(start + 1, "\"<>\\\n"));
}

struct includer {
    struct outside *outside;
    const char *folder;
};

static int follow_fortran(void *context, struct bytes spelling)
{
    const struct includer *includer = context;
    struct outside *outside = includer->outside;
    const char *name = arena_string(outside->arena, spelling.data);
    if (*name != '/')
        find_header(outside, name);
    if (includer->folder)
        add_file(outside, *name == '/' ? name : join(outside, includer->folder, name),
                 !string_ends_with(name, ".mod"));
    return 0;
}

/* Here and below, `folder` is that of the including file, or NULL for a file of the snapshot. */
static bool find_beside(struct outside *outside, const char *folder, const char *name)
{
    return folder ? !is_toolchains_header(outside, folder, name) &&
                        add_file(outside, join(outside, folder, name), true)
                  : snapshot_has(outside, name);
}

static void follow_expansion(void *context, const void *folder, const char *name)
{
    struct outside *outside = context;
    if (*name == '/' && !variant_header_at(outside->variant, name))
        add_file(outside, arena_string(outside->arena, name), true);
    else if (*name && *name != '/' && !find_beside(outside, folder, name))
        find_header(outside, name);
}

static void follow_includes(struct outside *outside, const char *text, const char *folder)
{
    computed_includes_read(&outside->computed, text, folder);
    if (outside->variant->language == LANGUAGE_FORTRAN) {
        fortran_find_includes(text, follow_fortran, &(struct includer){outside, folder});
        fortran_find_modules(text, follow_fortran, &(struct includer){outside, folder});
    }
    for (struct c_token token = c_token_first(text); token.kind != C_END;
         token = c_token_next(token)) {
        const char *name = file_named_by(outside->arena, token);
        if (!name || !*name)
            continue;
        if (*name == '/') {
            /* The snapshot has what its own files include by an absolute path. */
            if (c_token_is(token, "include") ? folder != NULL : !c_token_is(token, "define"))
                add_file(outside, name, token.kind != C_STRING);
            continue;
        }
        if (!find_beside(outside, folder, name) || c_token_is(token, "include_next"))
            find_header(outside, name);
    }
}

static void add_folders(struct outside *outside, struct words_list *folders, struct words variables)
{
    for (size_t i = 0; i < variables.count; i++)
        for (const char *at = getenv(variables.items[i]); at && *(at += strspn(at, ":"));
             at += strcspn(at, ":"))
            if (*at == '/')
                ARRAY_PUSH(folders->list, arena_substring(outside->arena, at, strcspn(at, ":")));
}

/* Any absolute path in an option counts, whichever flag it follows. A folder may be searched for
 * headers or for libraries. */
static void read_option(struct outside *outside, const char *option, int depth)
{
    const char *whole = strchr(option, '/');
    for (const char *at = option; *(at += strspn(at, " \t\r\n,=\"'"));) {
        const char *word = arena_substring(outside->arena, at, strcspn(at, " \t\r\n,=\"'"));
        const char *path = strchr(word, '/');
        struct stat facts;
        if (path && whole == at + (path - word) && stat(whole, &facts) == 0)
            path = whole; /* it may hold spaces */
        at += strlen(word);
        if (string_starts_with(word, "-l") && !path)
            ARRAY_PUSH(outside->libraries.list, word + 2);
        if (!path && secret_free_kind(word))
            find_header(outside, word); /* as in -include NAME */
        if (!path || (path != word && !strchr("-@", *word) && path != whole) ||
            stat(path, &facts) != 0 || string_starts_with(path, "/dev/") ||
            string_matches_any(option, "*-Map* *-o/* -MF* *prefix-map*", false))
            continue;
        if (S_ISDIR(facts.st_mode)) {
            ARRAY_PUSH(outside->header_folders.list, path);
            ARRAY_PUSH(outside->header_folders.list, join(outside, path, "usr/include"));
            ARRAY_PUSH(outside->library_folders.list, path);
            continue;
        }
        add_file(outside, path, secret_free_kind(path_basename(path)));
        struct text options = {0};
        struct error unreadable;
        if ((*word == '@' || strstr(option, "options-file")) && depth < DEEPEST_OPTION_FILE &&
            file_read(path, TEXT_FILE_LIMIT, &options, &unreadable) == 0)
            read_option(outside, arena_string(outside->arena, text_string(&options)), depth + 1);
        text_free(&options);
    }
}

static void find_library(struct outside *outside, const char *name)
{
    for (size_t i = 0; i < outside->library_folders.list.count; i++) {
        const char *folder = outside->library_folders.list.items[i];
        if (*name == ':') {
            add_file(outside, join(outside, folder, name + 1), false);
        } else if (!string_matches_any(name, "c m dl rt pthread gomp stdc++", false)) {
            add_file(outside, arena_printf(outside->arena, "%s/lib%s.so", folder, name), false);
            add_file(outside, arena_printf(outside->arena, "%s/lib%s.a", folder, name), false);
        }
    }
}

static void read_variables(struct outside *outside, const struct variant *variant)
{
    for (size_t i = 0; i < COUNT_OF(option_variables); i++) {
        const char *value = environment_text(option_variables[i].name);
        if (!value || !string_matches_any(language_names[variant->language],
                                          option_variables[i].languages, false))
            continue;
        text_printf(&outside->list, "%s=%s\n", option_variables[i].name, value);
        read_option(outside, value, 0);
    }
}

/* Triton's first file holds its version. Finding it imports nothing. */
static void find_triton(struct outside *outside)
{
    static const char *origin;
    const char *arguments[] = {python_program(), "-c",
                               "import importlib.util as u, sys; del sys.path[0]\n"
                               "print(end=u.find_spec('triton').origin)",
                               NULL};
    struct text printed = {0};
    struct error named_when_compiling;
    if (!origin && process_capture(arguments, PATH_MAX, &printed, &named_when_compiling) == 0)
        origin = string_intern(text_string(&printed));
    text_free(&printed);
    if (origin)
        add_file(outside, origin, false);
}

static int add_module(void *outside, struct bytes path)
{
    add_file(outside, path.data, false);
    return 0;
}

/* Only a compiler can settle "auto", so this looks for what a run-time compiler refuses. Such a
 * source is then tried again once the offline compiler has been installed. */
static bool may_compile_offline(const struct variant *variant)
{
    static const char *const signs[] = {"<<<",         "LaunchKernel",  " main(",     "<vector>",
                                        "<string>",    "<string.h>",    "<cstring>",  "<iostream>",
                                        "<algorithm>", "<type_traits>", "cudaMalloc", "hipMalloc"};
    bool found = false;
    for (size_t i = 0; i <= variant->header_count && variant->toolchain == TOOLCHAIN_AUTO; i++)
        for (size_t j = 0; j < COUNT_OF(signs) && !found; j++)
            found = strstr((i ? variant->headers[i - 1] : variant->source)->content.data, signs[j]);
    return found || variant->toolchain == TOOLCHAIN_OFFLINE;
}

/* Keeps the lines that have a version and no path, since the others change with the locale. */
static const char *version_of(const char *program)
{
    struct text printed = {0}, kept = {0};
    struct error named_when_compiling;
    if (program)
        process_capture((const char *[]){program, "--version", NULL}, PATH_MAX, &printed,
                        &named_when_compiling);
    struct arena arena = {0};
    for (const char *at = text_string(&printed); *at; at = line_after(at)) {
        const char *line = arena_substring(&arena, at, strcspn(at, "\n"));
        if (string_matches_any(line, "*[0-9].[0-9]*", false) && (!kept.size || !strchr(line, '/')))
            text_printf(&kept, OUTSIDE_COMPILER "%s\n", line);
    }
    const char *version = string_intern(text_string(&kept));
    arena_free(&arena);
    text_free(&printed);
    text_free(&kept);
    return version;
}

/* The class of a device names only its compiler of C, or the release of a GPU's toolkit. */
static void add_compiler(struct outside *outside, const struct variant *variant)
{
    static const char *versions[LANGUAGE_COUNT];
    enum language language = variant->language;
    bool is_offline = languages[language].is_cuda_like && may_compile_offline(variant);
    if (!is_offline && (language == LANGUAGE_C || !host_compiler_program(language)))
        return;
    if (!versions[language])
        versions[language] =
            version_of(is_offline ? offline_program(outside->arena, languages[language].backend)
                                  : host_compiler_program(language));
    text_add(&outside->list, versions[language]);
}

static void add_wrapper(struct outside *outside, enum language language)
{
    const char *added =
        host_compiler_program(language) ? compiler_setup_of(language).additions : "";
    if (*added)
        text_printf(&outside->list, OUTSIDE_COMPILER "flags %s\n", added);
}

static void add_compilers_folders(struct outside *outside, enum language language)
{
    if (language != LANGUAGE_C && language != LANGUAGE_CPP)
        return;
    for (const char *at = compiler_setup_of(language).folders; *at; at = line_after(at))
        ARRAY_PUSH(outside->header_folders.list,
                   arena_substring(outside->arena, at, strcspn(at, "\n")));
}

static void add_wrappers_libraries(struct outside *outside, enum language language)
{
    if (!host_compiler_program(language))
        return;
    for (const char *at = compiler_setup_of(language).linked; *at; at = line_after(at))
        read_option(outside, arena_substring(outside->arena, at, strcspn(at, "\n")), 0);
}

static void read_unread(struct outside *outside)
{
    for (size_t i = 0; i < outside->unread.list.count; i++) {
        const char *path = outside->unread.list.items[i];
        struct text text = {0};
        struct error unreadable;
        if (file_read(path, TEXT_FILE_LIMIT, &text, &unreadable) == 0)
            follow_includes(outside, text_string(&text),
                            arena_substring(outside->arena, path, path_folder_length(path)));
        text_free(&text);
    }
    outside->unread.list.count = 0;
}

static void survey(struct outside *outside, const struct variant *variant)
{
    if (variant->language == LANGUAGE_TRITON)
        find_triton(outside);
    if (languages[variant->language].is_python) {
        python_find_outside(variant, add_module, outside);
        return;
    }
    add_folders(outside, &outside->header_folders, WORDS(header_variables));
    add_folders(outside, &outside->library_folders, WORDS(library_variables));
    ARRAY_PUSH(outside->header_folders.list, "/usr/local/include");
    ARRAY_PUSH(outside->header_folders.list, "/usr/include");
    add_compilers_folders(outside, variant->language);
    ARRAY_PUSH(outside->library_folders.list, "/usr/local/lib");
    read_variables(outside, variant);
    for (size_t i = 0; i < variant->option_count; i++)
        read_option(outside, variant->options[i], 0);
    add_wrappers_libraries(outside, variant->language);
    for (size_t i = 0; i < outside->libraries.list.count; i++)
        find_library(outside, outside->libraries.list.items[i]);
    follow_includes(outside, variant->source->content.data, NULL);
    for (size_t i = 0; i < variant->header_count; i++)
        follow_includes(outside, variant->headers[i]->content.data, NULL);
    do {
        read_unread(outside);
        computed_includes_visit(&outside->computed, follow_expansion, outside);
    } while (outside->unread.list.count);
}

int loader_cover_outside(struct loader *loader, struct variant *variant)
{
    struct arena arena = {0};
    struct outside outside = {.arena = &arena, .variant = variant, .computed.variant = variant};
    const char *path = arena_printf(&arena, "%s.%.16s.lode-outside", variant->source->path,
                                    digest_hex(variant->build_identity).text);
    struct location location = {path, path};
    int result = 0;
    if (!loader->frozen) {
        survey(&outside, variant);
        text_add(&outside.list, loader_named_variables(loader));
        add_compiler(&outside, variant);
        add_wrapper(&outside, variant->language);
    }
    if (outside.list.size)
        result = loader_add_text(loader, path, text_bytes(&outside.list));
    /* A model's variant is made without the file system, so it takes its ancestor's list. */
    if (variant->ancestor)
        variant->outside = variant->ancestor->outside;
    else if (result == 0 && (loader->frozen || outside.list.size) &&
             loader_has_text(loader, location))
        variant->outside = loader_take(loader, location, false);
    if (variant->outside) {
        struct hasher hasher = hasher_begin("build-outside/1");
        hasher_digest(&hasher, "build", variant->build_identity);
        hasher_digest(&hasher, "outside", variant->outside->digest);
        variant->build_identity = hasher_end(&hasher);
    }
    free(outside.header_folders.list.items);
    free(outside.library_folders.list.items);
    free(outside.libraries.list.items);
    free(outside.unread.list.items);
    map_free(&outside.seen);
    computed_includes_free(&outside.computed);
    text_free(&outside.list);
    arena_free(&arena);
    return result;
}

const char *loader_named_variables(struct loader *loader)
{
    const struct problem *problem = loader->problem;
    struct hasher hasher = hasher_begin("variables/1");
    bool any = false;
    for (size_t i = 0; i < problem->variable_count; i++) {
        const char *name = problem->variables[i], *value = getenv(name);
        if (value && !secret_is_name(name)) {
            hasher_string(&hasher, name, value);
            any = true;
        }
    }
    struct digest digest = hasher_end(&hasher);
    return any ? arena_string(loader->arena, digest_hex(digest).text) : "";
}

const char *loader_digest_list(struct arena *arena, const char *list)
{
    if (!*list)
        return "";
    struct hasher hasher = hasher_begin("list/1");
    hasher_string(&hasher, "list", list);
    return arena_string(arena, digest_hex(hasher_end(&hasher)).text);
}
