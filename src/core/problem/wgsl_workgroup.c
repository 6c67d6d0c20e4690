#include "core/problem/wgsl_workgroup.h"

#include <string.h>

#include "core/problem/wgsl_type.h"

void wgsl_print_workgroup_bytes(struct text *out, const struct wgsl_module *module)
{
    struct arena arena = {0};
    text_add(out, "0u");
    for (size_t i = 0; i < module->count; i++) {
        const struct wgsl_declaration *variable = &module->declarations[i];
        if (!variable->is_workgroup || !variable->is_used)
            continue;
        text_add(out, " + (");
        wgsl_print_size(out, wgsl_type_of(&arena, module, variable));
        text_printf(out, " + %du) / %du * %du", WGSL_WORKGROUP_STEP - 1, WGSL_WORKGROUP_STEP,
                    WGSL_WORKGROUP_STEP);
    }
    arena_free(&arena);
}

/* One of the arrays around a part of a variable. Its index is called lode_DEPTH. */
struct dimension {
    struct bytes count;
    int depth;
    const struct dimension *outer;
};

/* The threads share out the copies of a part that the arrays around it hold. */
static void print_loop(struct text *out, const struct wgsl_type *type, const char *place,
                       const struct dimension *innermost)
{
    text_add(out, "for (var lode_at = lode_thread; lode_at < 1u");
    for (const struct dimension *at = innermost; at; at = at->outer)
        text_printf(out, " * u32(%.*s)", (int)at->count.size, at->count.data);
    text_add(out, "; lode_at += lode_threads) {\nvar lode_rest = lode_at;\n");
    for (const struct dimension *at = innermost; at; at = at->outer)
        text_printf(out, "let lode_%d = lode_rest %% u32(%.*s); lode_rest /= u32(%.*s);\n",
                    at->depth, (int)at->count.size, at->count.data, (int)at->count.size,
                    at->count.data);
    if (type->kind == WGSL_ATOMIC)
        text_printf(out, "atomicStore(&%s, 0);\n}\n", place);
    else
        text_printf(out, "%s = %.*s();\n}\n", place, (int)type->text.size, type->text.data);
}

static void print_stores(struct text *out, struct arena *arena, const struct wgsl_type *type,
                         const char *place, const struct dimension *outer)
{
    if (type->kind == WGSL_ARRAY) {
        struct dimension own = {type->count, outer ? outer->depth + 1 : 0, outer};
        print_stores(out, arena, type->inner, arena_printf(arena, "%s[lode_%d]", place, own.depth),
                     &own);
    } else if (type->kind == WGSL_STRUCTURE) {
        for (const struct wgsl_type *member = type->inner; member; member = member->next)
            print_stores(
                out, arena, member,
                arena_printf(arena, "%s.%.*s", place, (int)member->name.size, member->name.data),
                outer);
    } else if (type->kind != WGSL_UNKNOWN) {
        print_loop(out, type, place, outer);
    }
}

/* Gives false, and prints nothing, if the entry has no workgroup variable. */
static bool print_function(struct text *out, struct arena *arena, struct wgsl_module *module,
                           const struct wgsl_declaration *entry)
{
    wgsl_mark_used(module, entry->name);
    size_t start = out->size;
    text_printf(out, "\nfn lode_zero_%s(lode_thread: u32) {\nlet lode_threads = 1u", entry->name);
    for (size_t axis = 0; axis < 3 && entry->workgroup_size[axis]; axis++)
        text_printf(out, " * u32(%s)", entry->workgroup_size[axis]);
    text_add(out, ";\n");
    size_t empty = out->size;
    for (size_t i = 0; i < module->count; i++) {
        const struct wgsl_declaration *variable = &module->declarations[i];
        if (variable->is_workgroup && variable->is_used)
            print_stores(out, arena, wgsl_type_of(arena, module, variable), variable->name, NULL);
    }
    if (out->size == empty) {
        text_resize(out, start);
        return false;
    }
    text_add(out, "workgroupBarrier();\n}\n");
    return true;
}

/* An entry may take a built-in value only once. Gives the name under which this entry, or this
 * structure of an entry's inputs, has the thread's index; NULL if it has none. */
static const char *find_index(struct arena *arena, const struct wgsl_module *module,
                              const struct wgsl_declaration *owner)
{
    enum { LONGEST_CHAIN = 16 };
    bool is_entry = owner->workgroup_size[0], is_index = false;
    struct c_token before = wgsl_token_first(owner->name_end);
    for (struct c_token at = before;
         at.kind != C_END && at.text.data < owner->end && !(is_entry && c_token_is(at, "{"));
         before = at, at = wgsl_token_next(at)) {
        is_index |= c_token_is(before, "(") && c_token_is(at, "local_invocation_index");
        if (!c_token_is(at, ":"))
            continue;
        const char *name = arena_substring(arena, before.text.data, before.text.size);
        if (is_index)
            return name;
        const struct wgsl_declaration *type = is_entry ? wgsl_find(module, at.text.data + 1) : NULL;
        for (int i = 0; i < LONGEST_CHAIN && type && type->is_constant && type->equals; i++)
            type = wgsl_find(module, type->equals + 1);
        const char *member =
            type && !type->workgroup_size[0] ? find_index(arena, module, type) : NULL;
        if (member)
            return arena_printf(arena, "%s.%s", name, member);
    }
    return NULL;
}

/* Copies from `*rest` up to and with the next such mark. */
static void copy_through(struct text *out, const char **rest, const char *from, const char *mark)
{
    struct c_token token = wgsl_token_first(from > *rest ? from : *rest);
    while (token.kind != C_END && !c_token_is(token, mark))
        token = wgsl_token_next(token);
    const char *end = token.text.data + token.text.size;
    text_append(out, *rest, (size_t)(end - *rest));
    *rest = end;
}

void wgsl_print_zeroing(struct text *out, const char *text)
{
    struct arena arena = {0};
    struct text functions = {0};
    struct wgsl_module module = wgsl_read(&arena, text);
    for (size_t i = 0; i < module.count; i++) {
        const struct wgsl_declaration *entry = &module.declarations[i];
        if (!entry->workgroup_size[0] || !print_function(&functions, &arena, &module, entry))
            continue;
        const char *index = find_index(&arena, &module, entry);
        copy_through(out, &text, entry->name_end, "(");
        text_add(out, index ? "" : "@builtin(local_invocation_index) lode_thread: u32, ");
        copy_through(out, &text, text, "{");
        text_printf(out, " lode_zero_%s(%s);", entry->name, index ? index : "lode_thread");
    }
    text_printf(out, "%s%s", text, text_string(&functions));
    text_free(&functions);
    arena_free(&arena);
}
