#include "core/load/computed_includes.h"

#include <string.h>

#include "core/problem/c_token.h"
#include "core/problem/edits.h"

/* Work is counted in tokens and their bytes. The first limit is for all of a variant's includes. */
enum { MOST_WORK = 1 << 24, MOST_WORK_FOR_ONE = 1 << 20, MOST_DEPTH = 200, MOST_ARGUMENTS = 128 };

static void define(struct computed_includes *includes, const char *text)
{
    bool is_new;
    text = map_entry(&includes->definitions, text, strlen(text), &is_new)->key;
    if (!is_new || !c_name_length(text))
        return;
    size_t *latest = &map_entry(&includes->macros, text, c_name_length(text), NULL)->value;
    ARRAY_PUSH(includes->defined, (struct macro_definition){text, *latest});
    *latest = includes->defined.count;
}

/* Defines what follows a -D, once for each value that a ${PARAMETER} in it may have. */
static void define_option(struct computed_includes *includes, const char *text, int depth)
{
    struct arena *arena = &includes->arena;
    const char *mark = strstr(text, "${"), *end = mark ? strchr(mark, '}') : NULL;
    const struct parameter *parameter =
        end ? variant_parameter(includes->variant, arena_substring(arena, mark + 2, end - mark - 2))
            : NULL;
    size_t length = strcspn(text, "=");
    if (!parameter)
        define(includes, arena_printf(arena, "%.*s %s", (int)length, text,
                                      text[length] ? text + length + 1 : "1"));
    for (size_t i = 0; parameter && i < parameter->count && depth < 3; i++) {
        struct text value = {0};
        source_print_value(&value, parameter->values[i]);
        if (includes->definitions.count < MOST_WORK_FOR_ONE)
            define_option(includes,
                          arena_printf(arena, "%.*s%s%s", (int)(mark - text), text,
                                       text_string(&value), end + 1),
                          depth + 1);
        text_free(&value);
    }
}

static void define_by_variant(struct computed_includes *includes)
{
    const struct variant *variant = includes->variant;
    for (size_t i = 0; i < variant->option_count; i++) {
        const char *option = variant->options[i];
        if (i && strcmp(variant->options[i - 1], "-D") == 0)
            define_option(includes, option, 0);
        else if (string_starts_with(option, "-D"))
            define_option(includes, option + 2 + strspn(option + 2, " "), 0);
    }
    for (size_t i = 0; i < variant->parameter_count; i++) {
        const char *name = variant->parameters[i].name;
        define_option(includes, arena_printf(&includes->arena, "%s=${%s}", name, name), 0);
    }
}

static const char *rest_of_line(struct arena *arena, struct c_token first)
{
    struct c_token last = first;
    for (struct c_token next; !(next = c_token_next(last)).starts_line;)
        last = next;
    return arena_substring(arena, first.text.data,
                           last.text.data + last.text.size - first.text.data);
}

void computed_includes_read(struct computed_includes *includes, const char *text, const void *from)
{
    for (struct c_token token = c_token_first(text); token.kind != C_END;
         token = c_token_next(token)) {
        if (!token.starts_line || !c_token_is(token, "#"))
            continue;
        struct c_token word = c_token_next(token), name = c_token_next(word);
        if (name.kind != C_NAME || name.starts_line)
            continue;
        if (c_token_is(word, "define"))
            define(includes, rest_of_line(&includes->arena, name));
        else if (c_token_is(word, "include") || c_token_is(word, "include_next") ||
                 c_token_is(word, "embed"))
            ARRAY_PUSH(includes->list,
                       (struct computed_include){rest_of_line(&includes->arena, name), from});
    }
}

/* The macros that a token came out of, which are not expanded in it again. */
struct lineage {
    const char *macro;
    const struct lineage *outer;
};

struct piece {
    const char *text;
    bool follows_space;
    const struct lineage *lineage;
    struct piece *next;
};

struct pieces {
    struct piece *first, *last;
};

/* Which definition a macro has in one expansion: 1 + its index, or 0 for none. */
struct choice {
    const char *macro;
    size_t definition;
};

struct expansion {
    const struct computed_includes *includes;
    struct arena arena;
    ARRAY(struct choice) choices; /* in the order that the macros were met */
    int64_t work_left;
};

struct call {
    size_t count;
    const char *names[MOST_ARGUMENTS];
    struct pieces arguments[MOST_ARGUMENTS];
};

static bool is(const struct piece *piece, const char *text)
{
    return piece && strcmp(piece->text, text) == 0;
}

static void push(struct expansion *expansion, struct pieces *list, struct piece piece)
{
    expansion->work_left -= 1 + (int64_t)strlen(piece.text);
    if (expansion->work_left <= 0)
        return;
    piece.next = NULL;
    struct piece *copy = arena_copy(&expansion->arena, &piece, 1, sizeof piece);
    *(list->last ? &list->last->next : &list->first) = copy;
    list->last = copy;
}

static struct piece *split(struct expansion *expansion, const char *text)
{
    struct pieces list = {0};
    for (struct c_token token = c_token_first(text); token.kind != C_END;
         token = c_token_next(token)) {
        token.text.size += string_starts_with(token.text.data, "##");
        push(expansion, &list,
             (struct piece){
                 .text = arena_substring(&expansion->arena, token.text.data, token.text.size),
                 .follows_space = token.text.data != text});
        text = token.text.data + token.text.size;
    }
    return list.first;
}

static const char *spell(struct expansion *expansion, const struct piece *first)
{
    struct text out = {0};
    for (const struct piece *piece = first; piece; piece = piece->next)
        text_printf(&out, "%s%s", piece != first && piece->follows_space ? " " : "", piece->text);
    const char *spelling = arena_string(&expansion->arena, text_string(&out));
    text_free(&out);
    return spelling;
}

/* Returns the definition to expand the token by, or NULL. */
static const char *choose(struct expansion *expansion, const struct piece *piece)
{
    const struct map_entry *macro =
        map_find(&expansion->includes->macros, piece->text, strlen(piece->text));
    for (const struct lineage *at = piece->lineage; macro && at; at = at->outer)
        if (expansion->work_left-- <= 0 || strcmp(at->macro, piece->text) == 0)
            return NULL;
    if (!macro)
        return NULL;
    size_t i = 0;
    while (i < expansion->choices.count && expansion->choices.items[i].macro != macro->key)
        i++;
    if (i == expansion->choices.count)
        ARRAY_PUSH(expansion->choices, (struct choice){macro->key, macro->value});
    size_t chosen = expansion->choices.items[i].definition;
    return chosen ? expansion->includes->defined.items[chosen - 1].text : NULL;
}

/* Moves on to the next combination of definitions. Only a macro that takes no arguments is also
 * tried as undefined, since its name may be part of a file's. */
static bool choose_again(struct expansion *expansion)
{
    for (; expansion->choices.count; expansion->choices.count--) {
        size_t *chosen = &expansion->choices.items[expansion->choices.count - 1].definition;
        if (!*chosen)
            continue;
        const struct macro_definition *last = &expansion->includes->defined.items[*chosen - 1];
        *chosen = last->earlier;
        if (*chosen || last->text[c_name_length(last->text)] != '(')
            return true;
    }
    return false;
}

/* Both lists begin with "(", and are left after their ")". */
static void read_call(struct expansion *expansion, const struct piece **body, struct piece **rest,
                      struct call *call)
{
    bool is_variadic = false;
    const struct piece *before = *body, *at = before->next;
    for (; at && !is(at, ")"); before = at, at = at->next) {
        bool is_unnamed = is(at, ".") && !is_variadic && !c_name_length(before->text);
        is_variadic |= is(at, ".");
        if ((is_unnamed || c_name_length(at->text)) && call->count < MOST_ARGUMENTS)
            call->names[call->count++] = is_unnamed ? "__VA_ARGS__" : at->text;
    }
    *body = at ? at->next : NULL;
    struct piece *given = (*rest)->next;
    for (size_t depth = 0, i = 0; given && (depth || !is(given, ")")); given = given->next) {
        depth += is(given, "(");
        depth -= is(given, ")");
        if (!depth && is(given, ",") && !(is_variadic && i + 1 == call->count))
            i++;
        else if (i < call->count)
            push(expansion, &call->arguments[i], *given);
    }
    *rest = given ? given->next : NULL;
}

static const struct pieces *argument_named(const struct call *call, const struct piece *name)
{
    for (size_t i = 0; i < call->count; i++)
        if (is(name, call->names[i]))
            return &call->arguments[i];
    return NULL;
}

static struct piece *expand(struct expansion *expansion, struct piece *rest, int depth);

static struct pieces substitute(struct expansion *expansion, const struct piece *body,
                                const struct call *call, int depth)
{
    struct pieces out = {0};
    for (bool pastes = false, was_empty = true; body && expansion->work_left > 0;
         body = body->next) {
        if (is(body, "##")) {
            pastes = true;
            continue;
        }
        struct piece own = {.text = body->text}, *part = &own;
        bool follows_space = body->follows_space;
        const struct pieces *argument = argument_named(call, is(body, "#") ? body->next : body);
        if (argument && is(body, "#")) {
            own.text = arena_printf(&expansion->arena, "\"%s\"", spell(expansion, argument->first));
            body = body->next;
        } else if (argument) {
            part = pastes || is(body->next, "##") ? argument->first
                                                  : expand(expansion, argument->first, depth + 1);
        }
        for (const struct piece *at = part; at; at = at->next) {
            struct piece piece = *at;
            piece.follows_space = at == part ? follows_space : at->follows_space;
            if (at == part && pastes && !was_empty && out.last) {
                out.last->text = arena_printf(&expansion->arena, "%s%s", out.last->text, at->text);
                expansion->work_left -= (int64_t)strlen(out.last->text);
            } else {
                push(expansion, &out, piece);
            }
        }
        was_empty = !part && (was_empty || !pastes);
        pastes = false;
    }
    return out;
}

static struct piece *expand(struct expansion *expansion, struct piece *rest, int depth)
{
    struct pieces out = {0};
    struct call *call = memory_new(1, sizeof *call);
    while (rest && expansion->work_left > 0 && depth < MOST_DEPTH) {
        const struct piece *name = rest;
        const char *definition = choose(expansion, name);
        const char *text = definition ? definition + c_name_length(definition) : NULL;
        rest = rest->next;
        if (!text || (*text == '(' && !is(rest, "("))) {
            push(expansion, &out, *name);
            continue;
        }
        const struct piece *body = split(expansion, text);
        *call = (struct call){0};
        if (body && *text == '(')
            read_call(expansion, &body, &rest, call);
        struct pieces result = substitute(expansion, body, call, depth);
        if (!result.first)
            continue;
        struct lineage *lineage = arena_new(&expansion->arena, 1, sizeof *lineage);
        *lineage = (struct lineage){name->text, name->lineage};
        for (struct piece *piece = result.first; piece; piece = piece->next)
            piece->lineage = lineage;
        result.first->follows_space = name->follows_space;
        result.last->next = rest;
        rest = result.first;
    }
    free(call);
    return out.first;
}

void computed_includes_visit(struct computed_includes *includes, computed_visitor *visit,
                             void *context)
{
    if (includes->list.count)
        define_by_variant(includes);
    int64_t work_left = MOST_WORK;
    for (size_t i = 0; i < includes->list.count && work_left > 0; i++) {
        struct computed_include include = includes->list.items[i];
        struct expansion expansion = {.includes = includes, .work_left = MOST_WORK_FOR_ONE};
        struct map seen = {0};
        do {
            const char *text =
                spell(&expansion, expand(&expansion, split(&expansion, include.operand), 0));
            bool is_new;
            map_entry(&seen, text, strlen(text), &is_new);
            if (is_new && (*text == '"' || *text == '<'))
                visit(context, include.from,
                      arena_substring(&expansion.arena, text + 1, strcspn(text + 1, "\">")));
            arena_free(&expansion.arena);
        } while (expansion.work_left > 0 && choose_again(&expansion));
        work_left -= MOST_WORK_FOR_ONE - expansion.work_left;
        free(expansion.choices.items);
        map_free(&seen);
    }
}

void computed_includes_free(struct computed_includes *includes)
{
    map_free(&includes->macros);
    map_free(&includes->definitions);
    free(includes->defined.items);
    free(includes->list.items);
    arena_free(&includes->arena);
}
