#include "draft/source.h"

#include <string.h>

#include "base/encoding.h"
#include "base/file.h"
#include "core/problem/c_function.h"

int source_read_text(const char *path, struct text *out, struct error *error)
{
    struct text saved = {0}, decoded = {0};
    int result = file_read(path, SOURCE_BYTE_LIMIT, &saved, error);
    if (result == 0)
        encoding_to_utf8(&decoded, text_bytes(&saved));
    for (const char *at = text_string(&decoded); *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            text_append(out, *at == '\r' ? "\n" : at, 1);
    text_free(&saved);
    text_free(&decoded);
    return result;
}

static bool is_among(struct bytes word, const char *choices)
{
    for (const char *at = choices; *at; at += *at == ' ') {
        size_t length = strcspn(at, " ");
        if (length == word.size && memcmp(at, word.data, length) == 0)
            return true;
        at += length;
    }
    return false;
}

static struct c_token join_operator(struct c_token token)
{
    static const char operators[] = "<< >> <<< >>> <<= >>= <= >= == != += -= *= /= %= &= |= ^= "
                                    "&& || ++ -- -> ::";
    while (token.kind == C_MARK &&
           is_among((struct bytes){token.text.data, token.text.size + 1}, operators))
        token.text.size++;
    return token;
}

static void add_word(struct source *source, struct c_token token)
{
    size_t at = source->words.count;
    ARRAY_PUSH(source->words, (struct word){token, at});
}

/* False if they do not nest, or nest too deeply. */
static bool pair_brackets(struct source *source, struct span span, size_t *culprit)
{
    size_t open[SOURCE_DEPTH_LIMIT], depth = 0;
    for (size_t at = span.from; at < span.to; at++) {
        *culprit = at;
        if (word_is(source, at, "( [ {")) {
            if (depth == SOURCE_DEPTH_LIMIT)
                return false;
            open[depth++] = at;
        } else if (word_is(source, at, ") ] }")) {
            if (!depth)
                return false;
            source->words.items[open[--depth]].partner = at;
        }
    }
    *culprit = depth ? open[depth - 1] : 0;
    return depth == 0;
}

static void add_end(struct source *source)
{
    add_word(source, (struct c_token){C_END, {source->text + source->text_size, 0}, true});
}

static void add_code(struct source *source)
{
    struct c_branches branches = {0};
    long depth = 0;
    for (struct c_token token = c_token_first(source->text);
         (token = join_operator(c_follow_branches(&branches, token, depth))).kind != C_END;
         token = c_token_next(token)) {
        depth += is_among(token.text, "( [ {") - is_among(token.text, ") ] }");
        add_word(source, token);
    }
    source->code_count = source->words.count;
    add_end(source);
}

static void add_directives(struct source *source)
{
    size_t ignored;
    for (struct c_token token = c_token_first(source->text); token.kind != C_END;) {
        bool is_directive = c_token_is(token, "#");
        struct span line = {source->words.count, 0};
        do {
            token = join_operator(token);
            if (is_directive)
                add_word(source, token);
            token = c_token_next(token);
        } while (!token.starts_line);
        if (!is_directive)
            continue;
        line.to = source->words.count;
        ARRAY_PUSH(source->directives, line);
        pair_brackets(source, line, &ignored);
        add_end(source);
    }
    add_end(source);
}

/* Appends the headers that `own`, the text of the file at `path`, includes, each of them once. */
static void append_headers(struct source *source, const char *path, const char *own, int depth,
                           struct map *seen, struct text *text)
{
    size_t folder = (size_t)(path_basename(path) - path);
    for (struct c_token token = c_token_first(own); token.kind != C_END && depth;
         token = c_token_next(token)) {
        struct c_token name = c_token_next(token);
        if (!c_token_is(token, "include") || name.kind != C_STRING || name.text.size < 3 ||
            text->size > SOURCE_BYTE_LIMIT)
            continue;
        const char *header = arena_printf(source->arena, "%.*s%.*s", (int)folder, path,
                                          (int)name.text.size - 2, name.text.data + 1);
        bool is_new;
        map_entry(seen, header, strlen(header), &is_new);
        struct error ignored; /* the compiler may find it elsewhere */
        size_t start = text->size;
        text_add(text, "\n");
        if (is_new && file_is_regular(header) && source_read_text(header, text, &ignored) == 0)
            append_headers(source, header, arena_string(source->arena, text_string(text) + start),
                           depth - 1, seen, text);
        else if (is_new && !source->missing_header)
            source->missing_header = header + folder;
    }
}

/* A header's ending does not tell its language, but its kernels do. */
static enum language language_of(const char *path, const char *text)
{
    if (!string_matches_any(path, "*.h *.hh *.hpp *.hxx *.inl", true))
        return language_of_path(path);
    return c_mentions(text, "__global__") ? (strstr(text, "<hip/") ? LANGUAGE_HIP : LANGUAGE_CUDA)
           : c_mentions(text, "__kernel") ? LANGUAGE_OPENCL
                                          : LANGUAGE_CPP;
}

/* False if the brackets do not nest. */
static bool read_words(struct source *source, const char *own, int depth, size_t *culprit)
{
    struct text text = {0};
    struct map seen = {0};
    text_add(&text, own);
    source->own_size = text.size;
    append_headers(source, source->path, own, depth, &seen, &text);
    source->text = arena_string(source->arena, text_string(&text));
    source->text_size = strlen(source->text);
    text_free(&text);
    map_free(&seen);
    source->words.count = source->directives.count = 0;
    add_code(source);
    add_directives(source);
    return pair_brackets(source, (struct span){0, source->code_count}, culprit);
}

int source_open(struct source *source, struct arena *arena, const char *path, struct error *error)
{
    enum { HEADER_DEPTH = 8 };
    *source = (struct source){.arena = arena, .path = path, .language = language_of(path, "")};
    bool is_fortran = source->language == LANGUAGE_FORTRAN;
    bool is_wgsl = source->language == LANGUAGE_WGSL;
    if (source->language == LANGUAGE_COUNT ||
        !(is_fortran || is_wgsl || languages[source->language].has_c_signature))
        return error_set(error, ERROR_INPUT,
                         "%s: give a folder, or a source or header in CUDA, HIP, OpenCL, WGSL, C, "
                         "C++ or Fortran",
                         path);
    struct text text = {0};
    int result = source_read_text(path, &text, error);
    const char *own = arena_string(arena, text_string(&text));
    text_free(&text);
    if (result != 0)
        return -1;
    source->language = language_of(path, own);
    source->saved = own;
    own = is_fortran ? source_outline_fortran(arena, own) : own;
    if (is_wgsl && !(own = source_outline_wgsl(arena, own, error)))
        return error_context(error, "%s", path);
    size_t culprit = 0;
    /* A header's macros may hide brackets, which the compiler can read. */
    bool is_whole = read_words(source, own, HEADER_DEPTH, &culprit);
    if (!is_whole && !read_words(source, own, 1, &culprit) && !read_words(source, own, 0, &culprit))
        return error_set(
            error, ERROR_INPUT, "%s:%zu: this '%s' has no partner, or lies over %d brackets deep",
            path, word_line(source, culprit), word_text(source, culprit), SOURCE_DEPTH_LIMIT);
    source->lacks_header = !is_whole || source->missing_header;
    source_outline(source);
    return 0;
}

void source_close(struct source *source)
{
    free(source->words.items);
    free(source->items.items);
    free(source->directives.items);
    free(source->definitions.items);
    map_free(&source->definition_places);
}

bool word_is(const struct source *source, size_t at, const char *choices)
{
    return at < source->words.count && is_among(source->words.items[at].token.text, choices);
}

bool word_is_name(const struct source *source, size_t at)
{
    return at < source->words.count && source->words.items[at].token.kind == C_NAME;
}

const char *word_text(const struct source *source, size_t at)
{
    return at < source->words.count ? string_intern_bytes(source->words.items[at].token.text) : "";
}

bool word_is_own(const struct source *source, size_t at)
{
    return source->words.items[at].token.text.data < source->text + source->own_size;
}

size_t word_line(const struct source *source, size_t at)
{
    size_t line = 1;
    for (const char *c = source->text; c < source->words.items[at].token.text.data; c++)
        line += *c == '\n';
    return line;
}

size_t word_skip(const struct source *source, size_t at)
{
    return (at < source->words.count ? source->words.items[at].partner : at) + 1;
}

struct span word_inside(const struct source *source, size_t bracket)
{
    size_t close = word_skip(source, bracket) - 1;
    return (struct span){close > bracket ? bracket + 1 : close, close};
}

size_t span_find(const struct source *source, struct span span, const char *choices)
{
    for (size_t at = span.from; at < span.to; at = word_skip(source, at))
        if (word_is(source, at, choices))
            return at;
    return span.to;
}

size_t span_find_last(const struct source *source, struct span span, const char *choices)
{
    size_t found = span.to;
    for (size_t at = span.from; at < span.to; at = word_skip(source, at))
        found = word_is(source, at, choices) ? at : found;
    return found;
}

size_t span_search(const struct source *source, struct span span, const char *choices)
{
    for (size_t at = span.from; at < span.to; at++)
        if (word_is(source, at, choices))
            return at;
    return span.to;
}

bool span_has(const struct source *source, struct span span, const char *choices)
{
    return span_search(source, span, choices) < span.to;
}

struct span span_split(const struct source *source, struct span *rest, const char *separator)
{
    struct span part = {rest->from, span_find(source, *rest, separator)};
    rest->from = part.to < rest->to ? part.to + 1 : rest->to;
    return part;
}

bool span_integer(const struct source *source, struct span span, int64_t *integer)
{
    if (word_is(source, span.from, "(") && span.to == span.from + 3)
        span = word_inside(source, span.from);
    if (span.to != span.from + 1 || source->words.items[span.from].token.kind != C_NUMBER)
        return false;
    char *end;
    *integer = strtoll(word_text(source, span.from), &end, 0);
    return end[strspn(end, "uUlL")] == '\0';
}
