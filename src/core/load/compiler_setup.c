#include "core/load/compiler_setup.h"

#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/process.h"
#include "core/load/private.h"
#include "core/problem/compiler_program.h"

static const char *list_folders(struct arena *arena, const char *printed)
{
    static const char own[] = "/usr/include /usr/include/*-linux-* /usr/local/include */lib*/gcc* "
                              "*/lib*/clang/* */include/c++/* */sysroot/*";
    const char *folders = "";
    for (const char *at = printed; *at; at = line_after(at)) {
        if (!string_starts_with(at, " /"))
            continue;
        const char *folder = arena_substring(arena, at + 1, strcspn(at + 1, "\n"));
        if (!string_matches_any(folder, own, false) && access(folder, X_OK) == 0)
            folders = arena_printf(arena, "%s%s\n", folders, folder);
    }
    return folders;
}

/* GCC prints the flags that it got, and a few of its own. Clang prints all that it passes on.
 * Paths are left out, so that folders can move, but for which file is included unasked. */
static void add_flags(struct arena *arena, const char *printed, const char *compiler,
                      struct text *added)
{
    static const char gcc[] = "COLLECT_GCC_OPTIONS=", clang[] = " -cc1 ", gaps[] = " '\"";
    static const char unasked[] = "-E -v -mtune=* -march=* -mcpu=* -mabi=* -mlittle-endian "
                                  "-shared-libgcc -I -L -isystem -isysroot */*";
    const char *at = strstr(printed, gcc), *before = "";
    at = at ? at + strlen(gcc) : strstr(printed, clang);
    size_t home = path_folder_length(compiler);
    /* Other compilers do not say, but a site's wrapper takes its flags from the loaded modules. */
    if (!at && environment_text("LOADEDMODULES"))
        text_printf(added, "%s\n", environment_text("LOADEDMODULES"));
    for (size_t length; at && (length = strcspn(at += strspn(at, gaps), " '\"\n")); at += length) {
        const char *word = arena_substring(arena, at, length);
        bool is_included = string_matches_any(before, "-include -imacros", false);
        before = word;
        if (is_included || !string_matches_any(word, unasked, false))
            text_printf(added, "%s\n", word + (strncmp(word, compiler, home) == 0 ? home : 0));
    }
}

/* Every preprocessor marks where its lines come from, as in `# 1 "a.h"` or `#line 1 "a.h"`. With
 * an empty source, those are the headers and sources that the wrapper adds, as they are found now.
 */
static void add_files(struct arena *arena, const char *printed, struct text *added)
{
    struct map seen = {0};
    for (const char *at = printed; *at; at = line_after(at)) {
        const char *quote = at + strcspn(at, "\"\n");
        if (*quote != '"' || !(string_starts_with(at, "# ") || string_starts_with(at, "#line ")))
            continue;
        const char *path = arena_substring(arena, quote + 1, strcspn(quote + 1, "\"\n"));
        bool is_new;
        map_entry(&seen, path, strlen(path), &is_new);
        if (is_new && file_is_regular(path) && !string_ends_with(path, "/stdc-predef.h"))
            text_printf(added, "%s\n", digest_hex(snapshot_identify_file(path)).text);
    }
    map_free(&seen);
}

static const char *digest_additions(struct arena *arena, const char *printed, const char *compiler)
{
    struct text added = {0};
    add_flags(arena, printed, compiler, &added);
    add_files(arena, printed, &added);
    const char *digest = loader_digest_list(arena, text_string(&added));
    text_free(&added);
    return digest;
}

/* With -###, GCC and Clang print the commands that they would run, and the last is the linker's. */
static const char *ask_linked(struct arena *arena, const char *program)
{
    static const char own[] = "-lgcc* -lc -lm -lstdc++ -lc++ -lgfortran -lquadmath -L/lib* "
                              "-L/usr/lib* */lib*/gcc* */lib*/clang/* */sysroot/* */crt*.o";
    struct text printed = {0};
    struct error of_another_compiler;
    const char *words[] = {program, "-###", "-shared", "-o", "/dev/null", "-xc", "/dev/null", NULL};
    process_capture(words, TEXT_FILE_LIMIT, &printed, &of_another_compiler);
    const char *at = "", *linked = "";
    for (const char *line = text_string(&printed); *line; line = line_after(line))
        at = *line == ' ' ? line : at;
    bool is_rpath = false;
    while (*at == ' ') {
        bool is_quoted = *++at == '"';
        const char *word = arena_substring(arena, at + is_quoted,
                                           strcspn(at + is_quoted, is_quoted ? "\"\n" : " \n"));
        at += is_quoted + strlen(word);
        at += *at == '"';
        if ((is_rpath ||
             string_matches_any(word, "-[lL]* -rpath=* /*.[ao] /*.so /*.so.*", false)) &&
            !string_matches_any(word, own, false))
            linked = arena_printf(arena, "%s%s\n", linked, word);
        is_rpath = string_matches_any(word, "-rpath -L", false);
    }
    text_free(&printed);
    return linked;
}

struct compiler_setup compiler_setup_of(enum language language)
{
    static struct compiler_setup known[LANGUAGE_COUNT];
    if (known[language].folders)
        return known[language];
    struct arena arena = {0};
    struct text printed = {0};
    struct error named_when_compiling;
    const char *words[] = {host_compiler_program(language), "-E", "-v", "-xc", "/dev/null", NULL};
    process_capture(words, TEXT_FILE_LIMIT, &printed, &named_when_compiling);
    const char *compiler = compiler_file(&arena, language, BACKEND_CPU);
    known[language] = (struct compiler_setup){
        string_intern(list_folders(&arena, text_string(&printed))),
        string_intern(digest_additions(&arena, text_string(&printed), compiler)),
        string_intern(ask_linked(&arena, words[0]))};
    arena_free(&arena);
    text_free(&printed);
    return known[language];
}
