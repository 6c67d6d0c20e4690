#include "core/problem/wgsl_type.h"

#include <string.h>

/* Structures that each hold the next twice would otherwise make a tree of any size. */
enum { DEEPEST = 16, MOST_PARTS = 1024 };

struct reader {
    struct arena *arena;
    const struct wgsl_module *module;
    size_t parts;
};

static struct wgsl_type *read_type(struct reader *reader, struct c_token *token, int depth);

static struct bytes span(const char *start, struct c_token last)
{
    const char *end = last.text.data + last.text.size;
    return (struct bytes){start, end > start ? (size_t)(end - start) : 0};
}

static void read_members(struct reader *reader, struct wgsl_type *type,
                         const struct wgsl_declaration *structure, int depth)
{
    type->kind = WGSL_STRUCTURE;
    struct wgsl_type **link = &type->inner;
    bool has_attributes = false;
    for (struct c_token at = wgsl_token_first(structure->name_end);
         at.kind != C_END && at.text.data < structure->end;) {
        struct c_token name = at;
        has_attributes |= c_token_is(at, "@");
        at = wgsl_token_next(at);
        if (!c_token_is(at, ":"))
            continue;
        if (reader->parts >= MOST_PARTS) {
            type->kind = WGSL_UNKNOWN;
            return;
        }
        at = wgsl_token_next(at);
        struct wgsl_type *member = *link = read_type(reader, &at, depth + 1);
        member->name = name.text;
        member->has_attributes = has_attributes;
        if (member->alignment > type->alignment)
            type->alignment = member->alignment;
        has_attributes = false;
        link = &member->next;
    }
}

/* Reads what lies between '<' and '>', and leaves `token` on the latter. */
static void read_template(struct reader *reader, struct wgsl_type *type, struct c_token *token,
                          int depth)
{
    *token = wgsl_token_next(*token);
    type->inner = read_type(reader, token, depth + 1);
    if (c_token_is(*token, ","))
        *token = wgsl_token_next(*token);
    const char *count = token->text.data;
    for (int open = 0; token->kind != C_END && (open || !c_token_is(*token, ">"));
         *token = wgsl_token_next(*token)) {
        open += c_token_is(*token, "(") - c_token_is(*token, ")");
        if (!c_token_is(*token, ","))
            type->count = span(count, *token);
    }
}

static void classify(struct wgsl_type *type, const char *name)
{
    const struct wgsl_type *inner = type->inner;
    bool is_vector = string_matches_any(name, inner ? "vec[234]" : "vec[234][fhiu]", false);
    bool is_matrix =
        string_matches_any(name, inner ? "mat[234]x[234]" : "mat[234]x[234][fh]", false);
    if (inner && strcmp(name, "array") == 0) {
        type->kind = WGSL_ARRAY;
        type->alignment = inner->alignment;
        return;
    }
    if (inner && inner->kind == WGSL_PLAIN && strcmp(name, "atomic") == 0)
        type->kind = WGSL_ATOMIC;
    else if (inner ? inner->kind == WGSL_PLAIN && (is_vector || is_matrix)
                   : is_vector || is_matrix || string_matches_any(name, "[fiu]32 f16 bool", false))
        type->kind = WGSL_PLAIN;
    else
        return;
    int letter = is_vector || is_matrix ? name[strlen(name) - 1] : *name;
    type->number = inner                                       ? inner->number
                   : letter == 'h' || strcmp(name, "f16") == 0 ? DTYPE_FLOAT16
                   : letter == 'f'                             ? DTYPE_FLOAT32
                   : letter == 'i'                             ? DTYPE_INT32
                                                               : DTYPE_UINT32;
    type->rows = is_vector ? (unsigned)(name[3] - '0') : is_matrix ? (unsigned)(name[5] - '0') : 1;
    type->columns = is_matrix ? (unsigned)(name[3] - '0') : 1;
    type->alignment = (unsigned)dtype_size(type->number) * (type->rows == 3 ? 4 : type->rows);
}

/* Leaves `token` after the type. */
static struct wgsl_type *read_type(struct reader *reader, struct c_token *token, int depth)
{
    struct c_token first = *token, last = first;
    struct wgsl_type *type = arena_new(reader->arena, 1, sizeof *type);
    *type = (struct wgsl_type){.text = first.text, .alignment = 1};
    reader->parts++;
    if (first.kind != C_NAME || depth >= DEEPEST)
        return type;
    *token = wgsl_token_next(first);
    const char *name = arena_substring(reader->arena, first.text.data, first.text.size);
    const struct wgsl_declaration *named = wgsl_find(reader->module, name);
    if (named && named->equals) {
        struct c_token meaning = wgsl_token_first(named->equals + 1);
        return read_type(reader, &meaning, depth + 1);
    }
    if (named) {
        read_members(reader, type, named, depth);
        return type;
    }
    if (c_token_is(*token, "<")) {
        read_template(reader, type, token, depth);
        last = *token;
        *token = last.kind == C_END ? last : wgsl_token_next(last);
    }
    type->text = span(first.text.data, last);
    classify(type, name);
    return type;
}

struct wgsl_type *wgsl_type_of(struct arena *arena, const struct wgsl_module *module,
                               const struct wgsl_declaration *variable)
{
    struct c_token token = wgsl_token_first(variable->name_end);
    if (c_token_is(token, ":"))
        token = wgsl_token_next(token);
    return read_type(&(struct reader){arena, module, 0}, &token, 0);
}

/* Rounds up what lies since an open parenthesis, and closes that. */
static void print_rounding(struct text *out, unsigned step)
{
    text_printf(out, " + %uu) / %uu * %uu", step - 1, step, step);
}

void wgsl_print_size(struct text *out, const struct wgsl_type *type)
{
    if (type->kind == WGSL_PLAIN || type->kind == WGSL_ATOMIC) {
        text_printf(out, "%zuu",
                    type->columns > 1 ? (size_t)type->columns * type->alignment
                                      : type->rows * dtype_size(type->number));
    } else if (type->kind == WGSL_ARRAY && type->count.size) {
        text_add(out, "(");
        wgsl_print_size(out, type->inner);
        print_rounding(out, type->alignment);
        text_printf(out, " * u32(%.*s)", (int)type->count.size, type->count.data);
    } else if (type->kind == WGSL_STRUCTURE) {
        /* Each member is followed by the padding that the next one needs, or else the whole. */
        for (const struct wgsl_type *member = type->inner; member; member = member->next)
            text_add(out, "(");
        text_add(out, "0u");
        for (const struct wgsl_type *member = type->inner; member; member = member->next) {
            text_add(out, " + ");
            wgsl_print_size(out, member);
            print_rounding(out, member->next ? member->next->alignment : type->alignment);
        }
    } else {
        text_add(out, "0u");
    }
}
