/* Reads the definition of a structure that a kernel takes, as a type of the problem file. */
#include <string.h>

#include "core/problem/limits.h"
#include "draft/kernel_private.h"

/* The members of `struct NAME {...}` or `typedef struct {...} NAME`; empty if there are none. */
static struct span find_members(const struct source *source, size_t name)
{
    const char *wanted = word_text(source, name);
    for (size_t i = 0; word_is_name(source, name) && i < source->items.count; i++) {
        struct span whole = source->items.items[i].whole;
        size_t brace = span_find(source, whole, "{");
        if (brace < whole.to && span_find(source, whole, "struct") < brace &&
            span_find(source, whole, "template : (") == whole.to &&
            (word_is(source, brace - 1, wanted) ||
             word_is(source, word_skip(source, brace), wanted)))
            return word_inside(source, brace);
    }
    return (struct span){0};
}

static void add_member(struct kernel *kernel, struct kernel_operand *whole, const char *key,
                       const char *type, const char *value)
{
    const char *comma = *whole->structure ? ", " : "";
    whole->structure =
        arena_printf(kernel->arena, "%s%s\"%s\": %s", whole->structure, comma, key, type);
    whole->structure_value =
        arena_printf(kernel->arena, "%s%s\"%s\": %s", whole->structure_value, comma, key, value);
}

/* `declarator` is a name and its extents. An array of structures becomes one member for each
 * element, which gives the same layout. */
static bool read_member(struct kernel *kernel, struct span words, bool is_pointer,
                        struct span declarator, struct kernel_operand *whole)
{
    struct arena *arena = kernel->arena;
    struct kernel_operand member = {.lanes = 1, .members = 1, .has_pointers = is_pointer};
    struct span extents = {declarator.from + 1, declarator.to};
    struct sum count = kernel_array_count(kernel, extents, &(struct scope){0});
    if (!count.count || !(is_pointer || kernel_read_type(kernel, words, &member) ||
                          kernel_read_structure(kernel, words, &member)))
        return false;
    const char *key = word_text(kernel->source, declarator.from);
    const char *type = is_pointer ? "\"pointer\"" : kernel_type_text(kernel, &member);
    bool is_array = extents.from < extents.to;
    double copies = member.structure ? kernel_value(kernel, count) : 1;
    if (!(copies >= 1 && (double)whole->members + copies * (double)member.members < ARGUMENT_LIMIT))
        return false;
    whole->members += (size_t)copies * member.members;
    whole->has_pointers |= member.has_pointers;
    whole->has_integers |= member.has_integers || !(is_pointer || dtype_is_floating(member.type));
    if (is_array && !member.structure)
        type = arena_printf(arena, "%.*s[%s]\"", (int)strlen(type) - 1, type,
                            kernel_print(kernel, count, true));
    for (size_t i = 0; i < (size_t)copies; i++)
        add_member(kernel, whole,
                   is_array && member.structure ? arena_printf(arena, "%s_%zu", key, i) : key, type,
                   member.structure ? member.structure_value
                   : is_pointer     ? "0"
                                    : "1");
    return true;
}

static bool read_members(struct kernel *kernel, struct span members, struct kernel_operand *operand)
{
    const struct source *source = kernel->source;
    operand->structure = operand->structure_value = "";
    operand->members = 0;
    while (members.from < members.to) {
        struct span line = span_split(source, &members, ";"), words = {0};
        bool is_plain = span_find(source, line, "( { : = < static") == line.to;
        while (line.from < line.to) {
            struct span part = span_split(source, &line, ",");
            size_t name = span_find(source, part, "[ ( : =") - 1;
            words = words.to ? words : (struct span){part.from, name};
            if (!is_plain || !read_member(kernel, words, span_find(source, part, "*") < part.to,
                                          (struct span){name, part.to}, operand)) {
                operand->unread_member = word_text(source, name);
                return false;
            }
        }
    }
    operand->structure = arena_printf(kernel->arena, "{%s}", operand->structure);
    operand->structure_value = arena_printf(kernel->arena, "{%s}", operand->structure_value);
    operand->type = DTYPE_FLOAT64;
    return true;
}

bool kernel_read_structure(struct kernel *kernel, struct span words, struct kernel_operand *operand)
{
    for (size_t at = words.from; at < words.to; at++) {
        struct span members = find_members(kernel->source, at);
        if (members.from == members.to || !kernel_descend(kernel))
            continue;
        bool is_read = read_members(kernel, members, operand);
        kernel->depth--;
        return is_read;
    }
    return false;
}

const char *kernel_type_text(struct kernel *kernel, const struct kernel_operand *operand)
{
    if (operand->structure)
        return operand->structure;
    return operand->lanes > 1 ? arena_printf(kernel->arena, "\"%sx%d\"", dtype_names[operand->type],
                                             operand->lanes)
                              : arena_printf(kernel->arena, "\"%s\"", dtype_names[operand->type]);
}
