/* cJSON knows neither lines nor exact numbers. So a first pass notes every token that starts a key
 * or a value, and blanks what cJSON would refuse; a walk of cJSON's tree then meets those tokens in
 * the same order. */
#include "base/json.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/encoding.h"
#include "base/map.h"
#include "base/utf8.h"

const char *const json_kind_names[JSON_KIND_COUNT] = {
    "null", "a boolean", "a number", "a number", "a string", "a list", "an object"};

/* Up to this many keys are compared pairwise; more go through a map. */
enum { FEW_KEYS = 16 };

struct token {
    uint32_t line;
    const char *number; /* NULL for other tokens */
};

struct reader {
    struct arena *arena;
    const char *name;
    struct error *error;
    char *at;
    uint32_t line;
    ARRAY(struct token) tokens;
    size_t next_token, value_count;
};

static int refuse(const struct reader *reader, uint32_t line, const char *cause)
{
    return reader->name
               ? error_set(reader->error, ERROR_INPUT, "%s:%u: %s", reader->name, line, cause)
               : error_set(reader->error, ERROR_INPUT, "%s", cause);
}

static int expected(const struct reader *reader, const char *what)
{
    if (!*reader->at)
        return refuse(reader, reader->line,
                      arena_printf(reader->arena, "the text ends where %s should be", what));
    size_t length = 0;
    while (reader->at[length] && !strchr("\r\n", reader->at[length]) &&
           (length < 24 || utf8_continues(reader->at[length])))
        length++;
    return refuse(reader, reader->line,
                  arena_printf(reader->arena, "expected %s, not `%s`", what,
                               arena_substring(reader->arena, reader->at, length)));
}

/* Passes white space and comments, which become spaces. */
static int skip_space(struct reader *reader)
{
    for (;;) {
        char *end = reader->at + strspn(reader->at, " \t\r\n");
        if (end == reader->at && end[0] == '/' && end[1] == '/') {
            end += strcspn(end, "\r\n");
        } else if (end == reader->at && end[0] == '/' && end[1] == '*') {
            for (end += 2; end[0] && (end[0] != '*' || end[1] != '/');)
                end++;
            if (!*end)
                return refuse(reader, reader->line, "this comment is never closed");
            end += 2;
        }
        if (end == reader->at)
            return 0;
        for (; reader->at < end; reader->at++) {
            if (*reader->at == '\n')
                reader->line++;
            else
                *reader->at = ' ';
        }
    }
}

static int scan_string(struct reader *reader)
{
    ARRAY_PUSH(reader->tokens, (struct token){reader->line, NULL});
    for (reader->at++; *reader->at != '"'; reader->at++) {
        if (!*reader->at || *reader->at == '\n')
            return refuse(reader, reader->line, "this string is not closed on its line");
        if (*reader->at != '\\')
            continue;
        const char *escape = ++reader->at;
        bool known = *escape && strchr("\"\\/bfnrtu", *escape);
        for (int i = 1; known && *escape == 'u' && i <= 4; i++)
            known = isxdigit((unsigned char)escape[i]);
        if (!known)
            return refuse(reader, reader->line, "unknown escape; a backslash is written \\\\");
        if (strncmp(escape, "u0000", 5) == 0)
            return refuse(reader, reader->line, "a string cannot hold a NUL");
    }
    reader->at++;
    return 0;
}

static bool is_number(const char *word)
{
    static const char digits[] = "0123456789";
    if (strcmp(word, "NaN") == 0)
        return true;
    word += *word == '-';
    if (strcmp(word, "Infinity") == 0)
        return true;
    size_t run = strspn(word, digits);
    if (run > 1 && *word == '0')
        return false;
    word += run;
    if (run && *word == '.') {
        run = strspn(++word, digits);
        word += run;
    }
    if (run && (*word == 'e' || *word == 'E')) {
        word += word[1] == '+' || word[1] == '-' ? 2 : 1;
        run = strspn(word, digits);
        word += run;
    }
    return run && !*word;
}

static int scan_word(struct reader *reader)
{
    char *start = reader->at;
    size_t length = 0;
    while (isalnum((unsigned char)start[length]) || (start[length] && strchr("+-.", start[length])))
        length++;
    const char *word = arena_substring(reader->arena, start, length);
    bool number = is_number(word);
    if (!number && strcmp(word, "true") != 0 && strcmp(word, "false") != 0 &&
        strcmp(word, "null") != 0)
        return expected(reader, "a JSON value");
    ARRAY_PUSH(reader->tokens, (struct token){reader->line, number ? word : NULL});
    if (number) {
        memset(start, ' ', length);
        *start = '0';
    }
    reader->at += length;
    return 0;
}

static int scan_key(struct reader *reader)
{
    if (*reader->at != '"')
        return expected(reader, "a key in double quotes");
    if (scan_string(reader) < 0 || skip_space(reader) < 0)
        return -1;
    if (*reader->at != ':')
        return expected(reader, "':'");
    reader->at++;
    return skip_space(reader);
}

static int scan_value(struct reader *reader, int depth)
{
    if (++reader->value_count > JSON_VALUE_LIMIT)
        return refuse(reader, reader->line,
                      arena_printf(reader->arena, "more than %d values", JSON_VALUE_LIMIT));
    if (*reader->at == '"')
        return scan_string(reader);
    if (*reader->at != '[' && *reader->at != '{')
        return scan_word(reader);
    if (depth == JSON_DEPTH_LIMIT)
        return refuse(reader, reader->line,
                      arena_printf(reader->arena, "nested more than %d deep", depth));
    char close = *reader->at++ == '[' ? ']' : '}';
    ARRAY_PUSH(reader->tokens, (struct token){reader->line, NULL});
    if (skip_space(reader) < 0)
        return -1;
    while (*reader->at != close) {
        if ((close == '}' && scan_key(reader) < 0) || scan_value(reader, depth + 1) < 0 ||
            skip_space(reader) < 0)
            return -1;
        if (*reader->at == close)
            break;
        if (*reader->at != ',')
            return expected(reader, close == '}' ? "',' or '}'" : "',' or ']'");
        char *comma = reader->at++;
        if (skip_space(reader) < 0)
            return -1;
        if (*reader->at == close)
            *comma = ' ';
    }
    reader->at++;
    return 0;
}

static int check_keys(const struct reader *reader, const struct json *object)
{
    struct map seen = {0};
    const struct json *repeated = NULL;
    for (size_t i = 0; i < object->count && !repeated; i++) {
        const struct json *member = &object->items[i];
        bool first = true;
        if (object->count > FEW_KEYS)
            map_entry(&seen, member->key, strlen(member->key), &first);
        else
            first = json_member(object, member->key) == member;
        repeated = first ? NULL : member;
    }
    map_free(&seen);
    if (repeated)
        return refuse(reader, repeated->line,
                      arena_printf(reader->arena, "the key '%s' is given twice", repeated->key));
    return 0;
}

static void convert_number(const char *literal, struct json *node)
{
    char *end;
    errno = 0;
    node->string = literal;
    node->kind = JSON_INTEGER;
    node->integer = strtoll(literal, &end, 10);
    if (*end || errno) {
        node->kind = JSON_REAL;
        node->real = strtod(literal, NULL);
    }
}

static int convert(struct reader *reader, const cJSON *source, struct json *node)
{
    node->line = reader->tokens.items[reader->next_token].line;
    if (source->string) {
        node->key = arena_string(reader->arena, source->string);
        reader->next_token++;
    }
    const char *number = reader->tokens.items[reader->next_token++].number;
    if (number) {
        convert_number(number, node);
    } else if (cJSON_IsString(source)) {
        node->kind = JSON_STRING;
        node->string = arena_string(reader->arena, source->valuestring);
    } else if (cJSON_IsBool(source)) {
        node->kind = JSON_BOOLEAN;
        node->boolean = cJSON_IsTrue(source);
    } else if (!cJSON_IsNull(source)) {
        node->kind = cJSON_IsArray(source) ? JSON_ARRAY : JSON_OBJECT;
        for (const cJSON *child = source->child; child; child = child->next)
            node->count++;
        struct json *item = arena_new(reader->arena, node->count, sizeof *item);
        node->items = item;
        for (const cJSON *child = source->child; child; child = child->next, item++) {
            item->parent = node;
            if (convert(reader, child, item) < 0)
                return -1;
        }
    }
    return node->kind == JSON_OBJECT ? check_keys(reader, node) : 0;
}

static uint32_t line_of(struct bytes text, size_t offset)
{
    uint32_t line = 1;
    for (size_t i = 0; i < offset && i < text.size; i++)
        line += text.data[i] == '\n';
    return line;
}

static int scan_document(struct reader *reader, const struct text *text)
{
    size_t length = strlen(reader->at);
    if (length < text->size)
        return refuse(reader, line_of(text_bytes(text), length), "a NUL byte: this is not JSON");
    if (skip_space(reader) < 0 || scan_value(reader, 0) < 0 || skip_space(reader) < 0)
        return -1;
    return *reader->at ? expected(reader, "the end of the text") : 0;
}

const struct json *json_parse(struct arena *arena, struct bytes text, const char *name,
                              struct error *error)
{
    struct text clean = {0};
    encoding_to_utf8(&clean, text);
    struct reader reader = {
        .arena = arena, .name = name, .error = error, .at = clean.data, .line = 1};
    struct json *root = arena_new(arena, 1, sizeof *root);
    cJSON *tree = NULL;
    int result = scan_document(&reader, &clean);
    if (result == 0) {
        const char *end = clean.data;
        tree = cJSON_ParseWithOpts(clean.data, &end, true);
        result = tree ? convert(&reader, tree, root)
                      : refuse(&reader, line_of(text_bytes(&clean), (size_t)(end - clean.data)),
                               "a \\u escape is half of a surrogate pair, or memory ran out");
    }
    cJSON_Delete(tree);
    free(reader.tokens.items);
    text_free(&clean);
    return result == 0 ? root : NULL;
}

const struct json *json_member(const struct json *object, const char *key)
{
    for (size_t i = 0; object && object->kind == JSON_OBJECT && i < object->count; i++)
        if (strcmp(object->items[i].key, key) == 0)
            return &object->items[i];
    return NULL;
}

double json_number(const struct json *node)
{
    if (node && node->kind == JSON_INTEGER)
        return (double)node->integer;
    return node && node->kind == JSON_REAL ? node->real : NAN;
}

double json_loose_number(const struct json *node)
{
    struct json plain = node ? *node : (struct json){0};
    if (plain.kind == JSON_STRING && !strpbrk(plain.string, "NI") && is_number(plain.string))
        convert_number(plain.string, &plain);
    return json_number(&plain);
}

void json_path(struct text *out, const struct json *node)
{
    if (!node->parent)
        return;
    json_path(out, node->parent);
    if (node->key)
        text_printf(out, "%s%s", node->parent->parent ? "." : "", node->key);
    else
        text_printf(out, "[%td]", node - node->parent->items);
}
