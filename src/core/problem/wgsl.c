#include "core/problem/wgsl.h"

#include <ctype.h>
#include <string.h>

static const char *end_of(struct c_token token)
{
    return token.text.data + token.text.size;
}

struct c_token wgsl_token_first(const char *at)
{
    for (size_t depth = 0; *at;) {
        if (string_starts_with(at, "/*") || (depth && string_starts_with(at, "*/"))) {
            depth = *at == '/' ? depth + 1 : depth - 1;
            at += 2;
        } else if (depth || isspace((unsigned char)*at)) {
            at++;
        } else if (string_starts_with(at, "//")) {
            at += strcspn(at, "\r\n");
        } else {
            break;
        }
    }
    return c_token_first(at);
}

struct c_token wgsl_token_next(struct c_token token)
{
    return wgsl_token_first(end_of(token));
}

static bool is_mark_among(struct c_token token, const char *marks)
{
    return token.kind == C_MARK && strchr(marks, *token.text.data);
}

/* Reads the attribute whose '@' is `token`, and gives the token after it. */
static struct c_token read_attribute(struct arena *arena, struct c_token token,
                                     struct wgsl_declaration *declaration)
{
    struct c_token name = wgsl_token_next(token);
    token = wgsl_token_next(name);
    if (!c_token_is(token, "("))
        return token;
    struct c_token first = wgsl_token_next(token);
    bool is_number = first.kind == C_NUMBER && is_mark_among(wgsl_token_next(first), ",)");
    long number = is_number ? strtol(first.text.data, NULL, 0) : -1;
    if (c_token_is(name, "group"))
        declaration->group = number;
    if (c_token_is(name, "binding")) {
        declaration->binding = number;
        declaration->is_resource = true;
    }
    for (size_t depth = 1, axis = 0; depth && token.kind != C_END;) {
        token = wgsl_token_next(token);
        depth += c_token_is(token, "(");
        depth -= c_token_is(token, ")");
        if (depth > 1 || (depth == 1 && !c_token_is(token, ",")))
            continue;
        if (c_token_is(name, "workgroup_size") && axis < 3 && first.text.data < token.text.data)
            declaration->workgroup_size[axis++] = arena_substring(
                arena, first.text.data, (size_t)(token.text.data - first.text.data));
        first = wgsl_token_next(token);
    }
    return token.kind == C_END ? token : wgsl_token_next(token);
}

/* Reads from the keyword at `token`, and gives the token after the declaration. */
static struct c_token read_declaration(struct arena *arena, struct c_token token,
                                       struct wgsl_declaration *declaration)
{
    declaration->start = token.text.data;
    declaration->is_constant =
        c_token_is(token, "const") || c_token_is(token, "override") || c_token_is(token, "alias");
    bool has_name = declaration->is_constant || c_token_is(token, "var") ||
                    c_token_is(token, "fn") || c_token_is(token, "struct");
    if (has_name)
        token = wgsl_token_next(token);
    if (c_token_is(token, "<")) {
        for (; token.kind != C_END && !c_token_is(token, ">"); token = wgsl_token_next(token)) {
            declaration->is_uniform |= c_token_is(token, "uniform");
            declaration->is_workgroup |= c_token_is(token, "workgroup");
            declaration->is_writable |= c_token_is(token, "read_write");
        }
        token = token.kind == C_END ? token : wgsl_token_next(token);
    }
    declaration->name = has_name ? arena_substring(arena, token.text.data, token.text.size) : "";
    declaration->name_end = declaration->end = end_of(token);
    for (int depth = 0; token.kind != C_END; token = wgsl_token_next(token)) {
        declaration->end = end_of(token);
        depth += c_token_is(token, "{") - c_token_is(token, "}");
        if (!declaration->equals && c_token_is(token, "="))
            declaration->equals = token.text.data;
        if (depth <= 0 && is_mark_among(token, ";}"))
            return wgsl_token_next(token);
    }
    return token;
}

static struct wgsl_declaration *find_token(const struct wgsl_module *module, struct c_token token)
{
    for (size_t i = 0; token.kind == C_NAME && i < module->count; i++)
        if (c_token_is(token, module->declarations[i].name))
            return &module->declarations[i];
    return NULL;
}

struct wgsl_declaration *wgsl_find(const struct wgsl_module *module, const char *name)
{
    return find_token(module, wgsl_token_first(name));
}

/* A length that is asked through a pointer of another name may be that of any buffer. */
static void mark_measured(struct wgsl_module *module, const char *text)
{
    for (struct c_token token = wgsl_token_first(text); token.kind != C_END;
         token = wgsl_token_next(token)) {
        if (!c_token_is(token, "arrayLength"))
            continue;
        struct c_token name = wgsl_token_next(token);
        while (is_mark_among(name, "(&"))
            name = wgsl_token_next(name);
        const struct wgsl_declaration *named = find_token(module, name);
        for (size_t i = 0; i < module->count; i++)
            module->declarations[i].is_measured |=
                !named || !named->is_resource || named == &module->declarations[i];
    }
}

struct wgsl_module wgsl_read(struct arena *arena, const char *text)
{
    ARRAY(struct wgsl_declaration) found = {0};
    struct wgsl_module module = {0};
    for (struct c_token token = wgsl_token_first(text); token.kind != C_END;) {
        struct wgsl_declaration declaration = {.group = -1, .binding = -1};
        while (c_token_is(token, "@"))
            token = read_attribute(arena, token, &declaration);
        token = read_declaration(arena, token, &declaration);
        ARRAY_PUSH(found, declaration);
    }
    module.count = found.count;
    module.declarations = arena_copy(arena, found.items, found.count, sizeof *found.items);
    free(found.items);
    mark_measured(&module, text);
    return module;
}

/* A local name hides a global one from its declaration to the end of its block. */
struct local_name {
    const struct wgsl_declaration *hidden;
    int depth;
};

static void mark_references(struct wgsl_module *module, const struct wgsl_declaration *user)
{
    ARRAY(struct local_name) locals = {0};
    struct c_token before = wgsl_token_first(user->name_end);
    int depth = 0, parentheses = 0;
    for (struct c_token token = before; token.kind != C_END && token.text.data < user->end;
         before = token, token = wgsl_token_next(token)) {
        depth += c_token_is(token, "{") - c_token_is(token, "}");
        parentheses += c_token_is(token, "(") - c_token_is(token, ")");
        while (c_token_is(token, "}") && locals.count &&
               locals.items[locals.count - 1].depth > depth)
            locals.count--;
        struct wgsl_declaration *named = find_token(module, token);
        if (!named || is_mark_among(before, ".@"))
            continue;
        bool is_declared = c_token_is(before, "let") || c_token_is(before, "var") ||
                           c_token_is(before, "const") || c_token_is(wgsl_token_next(token), ":");
        /* What a loop declares in its parentheses is taken to hide nothing, which is safe. */
        if (is_declared && (!parentheses || !depth))
            ARRAY_PUSH(locals, (struct local_name){named, depth});
        bool is_hidden = is_declared;
        for (size_t i = 0; i < locals.count; i++)
            is_hidden |=
                locals.items[i].hidden == named && !c_token_is(wgsl_token_next(token), "[");
        named->is_used |= !is_hidden;
    }
    free(locals.items);
}

void wgsl_mark_used(struct wgsl_module *module, const char *entry)
{
    bool *followed = memory_new(module->count, sizeof *followed);
    for (size_t i = 0; i < module->count; i++)
        module->declarations[i].is_used = strcmp(module->declarations[i].name, entry) == 0;
    for (size_t i = 0; i < module->count;) {
        if (!module->declarations[i].is_used || followed[i]) {
            i++;
            continue;
        }
        followed[i] = true;
        mark_references(module, &module->declarations[i]);
        i = 0;
    }
    free(followed);
}

long wgsl_argument_of(const struct wgsl_module *module, const struct wgsl_declaration *resource,
                      long buffer_count, bool has_scalars)
{
    long first_uniform = buffer_count, binding = resource->binding;
    bool is_taken = false;
    for (size_t i = 0; has_scalars && i < module->count; i++) {
        const struct wgsl_declaration *other = &module->declarations[i];
        if (!other->is_used || other->group != 0 || other->binding < 0)
            continue;
        is_taken |= !other->is_uniform && other->binding == buffer_count;
        if (other->is_uniform && other->binding < first_uniform)
            first_uniform = other->binding;
    }
    long of_scalars = is_taken ? first_uniform : buffer_count;
    if (resource->group != 0 || binding > buffer_count)
        return -1;
    if (binding == of_scalars)
        return has_scalars && resource->is_uniform ? buffer_count : -1;
    return binding - (binding > of_scalars);
}

/* Gives the keyword that declares the value, whose text goes to `out`. */
static const char *spell_value(struct text *out, struct value value)
{
    if (value.kind == VALUE_BOOLEAN)
        text_add(out, value.integer ? "true" : "false");
    else
        value_print(out, value);
    static const char types[] = "[fiu]32 f16 bool vec[234] vec[234][fhiu] vec[234]<*> "
                                "mat[234]x[234][fh] mat[234]x[234]<*>";
    return string_matches_any(text_string(out), types, false) ? "alias" : "const";
}

/* An override stays one, and a constant keeps its type, even if only a suffix gave that. */
static void print_redeclared(struct text *out, const struct wgsl_declaration *old,
                             struct value value)
{
    const char *kept_end = old->equals ? old->equals : old->end - 1;
    text_append(out, old->start, (size_t)(kept_end - old->start));
    text_add(out, old->equals ? "= " : " = ");
    spell_value(out, value);
    struct c_token number = wgsl_token_first(old->equals ? old->equals + 1 : "");
    if (value.kind == VALUE_INTEGER && number.kind == C_NUMBER &&
        c_token_is(wgsl_token_next(number), ";") && strchr("ui", end_of(number)[-1]))
        text_append(out, end_of(number) - 1, 1);
    text_add(out, ";");
    for (const char *at = kept_end; at < old->end; at++)
        text_add(out, *at == '\n' ? "\n" : "");
}

void wgsl_print_program(struct text *out, const struct variant *variant, struct config config)
{
    struct arena arena = {0};
    const char *rest = variant->source->content.data;
    struct wgsl_module module = wgsl_read(&arena, rest);
    for (size_t i = 0; i < module.count; i++) {
        const struct wgsl_declaration *old = &module.declarations[i];
        const struct value *value = old->is_constant ? config_find(config, old->name) : NULL;
        if (!value || !variant_parameter(variant, old->name) || old->end[-1] != ';')
            continue;
        text_append(out, rest, (size_t)(old->start - rest));
        print_redeclared(out, old, *value);
        rest = old->end;
    }
    text_printf(out, "%s\n", rest);
    for (size_t i = 0; i < variant->parameter_count; i++) {
        const char *name = variant->parameters[i].name;
        const struct value *value = config_find(config, name);
        const struct wgsl_declaration *old = wgsl_find(&module, name);
        if (!value || (variant->launch_only && variant->launch_only[i]) ||
            (old && old->is_constant))
            continue;
        struct text spelling = {0};
        const char *keyword = spell_value(&spelling, *value);
        text_printf(out, "%s %s = %s;\n", keyword, name, text_string(&spelling));
        text_free(&spelling);
    }
    arena_free(&arena);
}
