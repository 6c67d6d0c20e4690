#include "device/compile_inputs.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lines.h"

enum { LARGEST_RULES = 1 << 24 };

static bool lies_in(const char *path, const char *variable)
{
    const char *folder = getenv(variable);
    return folder && path_below(path, folder);
}

void compile_inputs_add(struct arena *arena, const char *path, struct compile_reply *reply)
{
    if (*path != '/' || lies_in(path, "LODE_SOURCES") || lies_in(path, "TMPDIR"))
        return;
    size_t count = reply->input_count++;
    if ((count & (count - 1)) == 0) { /* the array is full at each power of two */
        struct compile_input *grown = arena_new(arena, count ? 2 * count : 1, sizeof *grown);
        for (size_t i = 0; i < count; i++)
            grown[i] = reply->inputs[i];
        reply->inputs = grown;
    }
    reply->inputs[count] = (struct compile_input){arena_string(arena, path), file_version(path)};
}

void compile_inputs_read(struct arena *arena, const char *rules_path, struct compile_reply *reply)
{
    struct text rules = {0}, word = {0};
    struct error ignored;
    file_read(rules_path, LARGEST_RULES, &rules, &ignored);
    unlink(rules_path);
    text_add(&rules, "\n");
    for (const char *at = rules.data; *at; at++) {
        if ((*at == '\\' && (at[1] == ' ' || at[1] == '#')) || (*at == '$' && at[1] == '$')) {
            text_append(&word, ++at, 1);
        } else if (!strchr(" \t\r\n", *at) && !(*at == '\\' && at[1] == '\n')) {
            text_append(&word, at, 1);
        } else if (word.size) {
            if (!string_ends_with(word.data, ":"))
                compile_inputs_add(arena, word.data, reply);
            text_resize(&word, 0);
        }
    }
    text_free(&rules);
    text_free(&word);
}

/* Each file also has a rule of its own, "PATH:". That can be read although GNU ld escapes nothing.
 */
void compile_inputs_read_linked(struct arena *arena, const char *rules_path,
                                struct compile_reply *reply)
{
    struct text rules = {0}, path = {0};
    struct error ignored;
    file_read(rules_path, LARGEST_RULES, &rules, &ignored);
    unlink(rules_path);
    for (const char *line = text_string(&rules); *line; line = line_after(line)) {
        const char *end = line + strcspn(line, "\n");
        if (*line != '/' || end[-1] != ':')
            continue;
        text_resize(&path, 0);
        for (const char *at = line; at < end - 1; at++)
            if (*at != '\\' || (at[1] != ' ' && at[1] != '#'))
                text_append(&path, at, 1);
        compile_inputs_add(arena, path.data, reply);
    }
    text_free(&rules);
    text_free(&path);
}
