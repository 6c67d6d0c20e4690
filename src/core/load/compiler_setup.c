#include "core/load/compiler_setup.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/process.h"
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
static const char *digest_flags(struct arena *arena, const char *printed, const char *compiler)
{
    static const char gcc[] = "COLLECT_GCC_OPTIONS=", clang[] = " -cc1 ", gaps[] = " '\"";
    static const char unasked[] = "-E -v -mtune=* -march=* -mcpu=* -mabi=* -mlittle-endian "
                                  "-shared-libgcc -I -L -isystem -isysroot */*";
    const char *at = strstr(printed, gcc), *before = "";
    at = at ? at + strlen(gcc) : strstr(printed, clang);
    size_t home = path_folder_length(compiler), count = 0;
    struct hasher hasher = hasher_begin("wrapper-flags/1");
    for (size_t length; at && (length = strcspn(at += strspn(at, gaps), " '\"\n")); at += length) {
        const char *word = arena_substring(arena, at, length);
        bool is_included = string_matches_any(before, "-include -imacros", false);
        before = word;
        if (!is_included && string_matches_any(word, unasked, false))
            continue;
        hasher_string(&hasher, "flag", word + (strncmp(word, compiler, home) == 0 ? home : 0));
        count++;
    }
    struct digest digest = hasher_end(&hasher);
    return count ? arena_string(arena, digest_hex(digest).text) : "";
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
    process_capture(words, 1 << 16, &printed, &named_when_compiling);
    const char *compiler = compiler_file(&arena, language, BACKEND_CPU);
    known[language] = (struct compiler_setup){
        string_intern(list_folders(&arena, text_string(&printed))),
        string_intern(digest_flags(&arena, text_string(&printed), compiler))};
    arena_free(&arena);
    text_free(&printed);
    return known[language];
}
