#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "core/problem/edits.h"
#include "draft/kernel_private.h"

#define TEMPLATE_PREFIX "T_"

enum { LARGEST_KNOB = 1 << 20 };

/* As MPI_SUM is after <mpi.h>, or CUBLAS_OP_N after <cublas_v2.h>. */
static bool is_named_after_header(const struct source *source, const char *name)
{
    size_t length = strcspn(name, "_");
    for (size_t i = 0; name[length] && i < source->directives.count; i++) {
        size_t at = source->directives.items[i].from;
        const char *header = word_text(source, at + 3);
        if (word_is(source, at + 1, "include") && word_is(source, at + 2, "<") &&
            strcspn(header, "_") == length && strncasecmp(header, name, length) == 0)
            return true;
    }
    return false;
}

/* Whether the name is written as macros are, and is none that a compiler or a library defines. */
static bool looks_like_macro(const struct source *source, const char *name)
{
    static const char theirs[] =
        "_* FLT_* DBL_* LDBL_* INT* UINT* LONG_* [UL]LONG_* ULLONG_* SHRT_* USHRT_* CHAR_* "
        "[SU]CHAR_* SIZE_* PTRDIFF_* M_* FP_* FE_* NAN* HUGE* INFINITY MAXFLOAT NULL* FILE* EOF "
        "BUFSIZ SEEK_* EXIT_* RAND_MAX CLOCK_* CLOCKS_* EDOM ERANGE EINVAL ENOMEM CLK_* CL_* "
        "CUDA* HIP*";
    if (string_starts_with(name, "block_size_") || string_starts_with(name, "tile_size"))
        return true;
    for (const char *at = name; *at; at++)
        if (islower((unsigned char)*at))
            return false;
    return !string_matches_any(name, theirs, false) && !is_named_after_header(source, name);
}

static bool is_declared(const struct source *source, const char *name)
{
    for (size_t at = 0; at < source->code_count; at++)
        if (word_is(source, at, name) &&
            (word_is(source, at + 1, "= [ ( ::") || word_is_name(source, at + 1) ||
             word_is(source, at - 1, ". -> ::") ||
             (word_is_name(source, at - 1) && !word_is(source, at - 1, "return case else"))))
            return true;
    return false;
}

static bool is_device_code(const struct source *source, const struct item *item)
{
    struct span head = {item->whole.from, item->formals.from};
    return span_has(source, head, "__device__ __global__");
}

static bool names_device_code(const struct source *source, const char *name)
{
    for (size_t i = 0; i < source->items.count; i++)
        if (source->items.items[i].name == name && is_device_code(source, &source->items.items[i]))
            return true;
    return false;
}

static void mark_uses(struct kernel *kernel, struct span span, struct span formals)
{
    struct source *source = kernel->source;
    for (size_t at = span.from; at < span.to && kernel_descend(kernel); at++, kernel->depth--) {
        if (!word_is_name(source, at))
            continue;
        const char *name = word_text(source, at);
        struct definition *definition = source_definition(source, at);
        if (definition && !definition->is_used) {
            definition->is_used = true;
            mark_uses(kernel, definition->body, definition->formals);
        } else if (!definition && !source->lacks_header && looks_like_macro(source, name) &&
                   !span_has(source, formals, name) && !is_declared(source, name)) {
            source_define(source, (struct definition){name, DEFINED_NOWHERE, .is_used = true});
        }
        if (!word_is(source, at + 1, "( <"))
            continue;
        /* A host function may share its name with the device's. */
        bool skips_host = names_device_code(source, name);
        for (size_t i = 0; i < source->items.count; i++) {
            struct item *item = &source->items.items[i];
            if (item->name == name && !item->is_used &&
                (!skips_host || is_device_code(source, item))) {
                item->is_used = true;
                mark_uses(kernel, item->whole, item->formals);
            }
        }
    }
}

/* The arguments of the first `entry<...>` in the file. */
static struct span find_instance(const struct kernel *kernel)
{
    const struct source *source = kernel->source;
    for (size_t at = 0; at < source->code_count; at++)
        if (word_is(source, at, kernel->function->name) && word_is(source, at + 1, "<"))
            return (struct span){at + 2,
                                 span_find(source, (struct span){at, source->code_count}, ">")};
    return (struct span){0};
}

static void read_template(struct kernel *kernel)
{
    struct source *source = kernel->source;
    struct span whole = kernel->function->whole;
    if (!word_is(source, whole.from, "template"))
        return;
    kernel->template_formals = (struct span){whole.from + 2, span_find(source, whole, ">")};
    struct span given = find_instance(kernel);
    for (struct span rest = kernel->template_formals; rest.from < rest.to;) {
        struct span formal = span_split(source, &rest, ","),
                    value = span_split(source, &given, ",");
        struct span declared = span_split(source, &formal, "=");
        size_t name = declared.to - 1;
        bool is_type = word_is(source, name - 1, "typename class");
        if (value.from == value.to || word_is(source, value.from, word_text(source, name)))
            value = formal;
        if (is_type && value.from == value.to)
            draft_unsettle(kernel->draft,
                           "%s: nothing in the file gives this type, and float is a guess.",
                           word_text(source, name));
        source_define(source,
                      (struct definition){word_text(source, name),
                                          is_type ? DEFINED_OTHERWISE : DEFINED_TEMPLATE,
                                          .whole = declared, .body = value, .is_used = true});
    }
}

static double guess_value(const struct kernel *kernel, const char *name)
{
    const struct source *source = kernel->source;
    bool is_flat = !span_has(source, kernel->function->body, "y get_local_id") ||
                   !name_has_part(name, "_x _y _z _m _n");
    if (name_has_part(name, "per_ unroll vec coarse items thread_"))
        return name_has_part(name, "threads_per") ? 256 : 1;
    for (size_t at = 1; at < source->words.count; at++)
        if (word_is(source, at, name) &&
            (word_is(source, at - 1, "if elif") || word_is(source, at + 1, "?") ||
             (word_is(source, at - 2, "if constexpr") && word_is(source, at + 1, ")"))))
            return 0;
    if (name_has_part(name, "tile") && name_has_part(name, "_x _y _z") &&
        name_has_part(source->text, "block_x block_size_x"))
        return 1; /* then it counts a thread's elements */
    if (name_has_part(name, "tile =ts"))
        return 16;
    if (name_has_part(name, "block threads group =tpb =wg wg_"))
        return name_has_part(name, "_z") ? 1 : is_flat && !name_has_part(name, "_y") ? 256 : 16;
    return name_has_part(name, "use_ enable pad") ? 0 : 4;
}

static void add_parameter(struct kernel *kernel, const struct definition *definition)
{
    const struct source *source = kernel->source;
    struct span body = definition->body;
    const struct definition *named = source_definition(source, body.from);
    if (definition->kind == DEFINED_TEMPLATE && named && body.to == body.from + 1)
        body = named->body;
    int64_t present = word_is(source, body.from, "true");
    bool is_known = span_integer(source, body, &present) ||
                    (body.to == body.from + 1 && word_is(source, body.from, "true false"));
    bool is_free = definition->kind == DEFINED_NOWHERE || definition->kind == DEFINED_TEMPLATE;
    if (!is_known && !is_free)
        return;
    bool can_free = definition->kind != DEFINED_OTHERWISE && name_suggests_tuning(definition->name);
    bool is_tuned =
        (is_free || definition->kind == DEFINED_GUARDED || can_free) && present <= LARGEST_KNOB &&
        !name_has_part(definition->name, "radius bins iter steps debug verbose =warp_size");
    bool is_switch =
        definition->kind == DEFINED_TEMPLATE && span_has(source, definition->whole, "bool");
    double value = is_known    ? (double)present
                   : is_switch ? 0
                               : guess_value(kernel, definition->name);
    if (is_switch && !can_free && !name_has_part(definition->name, "shared smem cache async")) {
        is_tuned = false;
        draft_doubt(kernel->draft,
                    "%s stays %s, as it may change the result. If it does not, put a parameter in "
                    "its place in `entry`.",
                    definition->name, value ? "true" : "false");
    }
    size_t atom =
        kernel_add_atom(kernel, is_tuned ? ATOM_PARAMETER : ATOM_FIXED, definition->name, value);
    if (atom == ATOM_UNKNOWN)
        return;
    kernel->atoms[atom].origin = definition->kind;
    kernel->atoms[atom].is_defined = true;
    kernel->atoms[atom].most = is_switch || word_is(source, body.from, "true false") ? 1 : 0;
    kernel->has_guessed_value |= !is_known;
    if (!is_known)
        draft_unsettle(kernel->draft,
                       "%s: the source gives it no value, and %.0f is a guess from its name.",
                       definition->name, value);
}

/* The file's other kernels are compiled too, so what they leave undefined needs some value. */
static void fix_other_macros(struct kernel *kernel)
{
    struct source *source = kernel->source;
    size_t known = source->definitions.count;
    const struct item *items =
        arena_copy(kernel->arena, source->items.items, source->items.count, sizeof *items);
    const struct definition *definitions =
        arena_copy(kernel->arena, source->definitions.items, known, sizeof *definitions);
    for (size_t i = 0; i < source->items.count; i++) {
        const struct item *item = &source->items.items[i];
        if (!item->is_used && span_has(source, item->whole, "__global__ __kernel"))
            mark_uses(kernel, item->whole, item->formals);
    }
    for (size_t i = known; i < source->definitions.count; i++) {
        const char *name = source->definitions.items[i].name;
        size_t atom = kernel_add_atom(kernel, ATOM_FIXED, name, guess_value(kernel, name));
        kernel->atoms[atom].origin = atom ? DEFINED_NOWHERE : DEFINED_GUARDED;
    }
    /* What only the other kernels use is not the entry's. */
    for (size_t i = 0; i < source->items.count; i++)
        source->items.items[i].is_used = items[i].is_used;
    for (size_t i = 0; i < known; i++)
        source->definitions.items[i].is_used = definitions[i].is_used;
    kernel->steps = 0;
}

/* The entry's own constants, such as `constexpr int TILE = 16;`, can be tuned as the file's can. */
static void read_local_constants(struct kernel *kernel)
{
    struct source *source = kernel->source;
    struct source_definitions found =
        source_definitions(kernel->arena, source->text, source->language);
    struct span body = kernel->function->body;
    size_t at = body.from;
    for (size_t i = 0; i < found.count; i++) {
        while (at < body.to && source->words.items[at].token.text.data < found.items[i].name.data)
            at++;
        struct span value = {at + 2, at + 3};
        int64_t number;
        if (at < body.to && source->words.items[at].token.text.data == found.items[i].name.data &&
            word_is(source, value.to, ";") && span_integer(source, value, &number) &&
            name_suggests_tuning(word_text(source, at)))
            source_define(source, (struct definition){word_text(source, at), DEFINED_CONSTANT,
                                                      .body = value});
    }
}

void kernel_read_parameters(struct kernel *kernel)
{
    struct source *source = kernel->source;
    read_template(kernel);
    read_local_constants(kernel);
    mark_uses(kernel, kernel->function->whole, kernel->function->formals);
    for (size_t i = 0; i < source->directives.count; i++) {
        struct span directive = source->directives.items[i];
        if (word_is(source, directive.from + 1, "if elif pragma") &&
            !span_has(source, directive, "defined OPENCL GCC STDC") &&
            word_is_own(source, directive.from))
            mark_uses(kernel, directive, (struct span){0});
    }
    for (size_t i = 0; i < source->definitions.count; i++)
        if (source->definitions.items[i].is_used)
            add_parameter(kernel, &source->definitions.items[i]);
    fix_other_macros(kernel);
}

bool atom_is_redefined(const struct atom *atom)
{
    return atom->kind == ATOM_PARAMETER && atom->is_defined &&
           (atom->origin == DEFINED_PLAINLY || atom->origin == DEFINED_CONSTANT);
}

void kernel_report_parameters(struct kernel *kernel)
{
    struct text tuned = {0};
    for (size_t i = FIRST_FREE_ATOM; i < kernel->atom_count; i++) {
        struct atom *atom = &kernel->atoms[i];
        /* Parameters become macros, which would replace a template's own name for one. */
        if (atom->origin == DEFINED_TEMPLATE)
            atom->name = arena_printf(kernel->arena, TEMPLATE_PREFIX "%s", atom->name);
        if (atom->kind == ATOM_PARAMETER)
            text_printf(&tuned, "%s%s (now %.0f)", tuned.size ? ", " : "", atom->name, atom->value);
    }
    if (tuned.size)
        draft_find(kernel->draft, "To be tuned: %s.", text_string(&tuned));
    else
        draft_doubt(kernel->draft, "Nothing is tuned yet, so lode will only measure the kernel. "
                                   "`lode optimize` can rewrite it.");
    text_free(&tuned);
}

const char *kernel_instance(struct kernel *kernel, bool at_present)
{
    const struct source *source = kernel->source;
    const char *instance = kernel->function->name, *separator = "<";
    size_t place = kernel->function->whole.from;
    for (size_t at = place; at-- > 0;)
        if (word_is(source, at, "namespace") && word_is(source, at + 2, "{") &&
            word_skip(source, at + 2) > place)
            instance = arena_printf(kernel->arena, "%s::%s", word_text(source, at + 1), instance);
    for (struct span rest = kernel->template_formals; rest.from < rest.to; separator = ", ") {
        struct span formal = span_split(source, &rest, ",");
        size_t name = span_find(source, formal, "=") - 1;
        size_t atom = kernel_find_atom(
            kernel, arena_printf(kernel->arena, TEMPLATE_PREFIX "%s", word_text(source, name)));
        const struct definition *type = source_definition(source, name);
        const char *argument = type && type->body.from < type->body.to ? "" : " float";
        for (size_t at = type ? type->body.from : 0; type && at < type->body.to; at++)
            argument = arena_printf(kernel->arena, "%s %s", argument, word_text(source, at));
        instance = arena_printf(
            kernel->arena, "%s%s%s%s", instance, separator,
            atom ? kernel_print(kernel, sum_atom(kernel->arena, atom), at_present) : argument + 1,
            rest.from < rest.to ? "" : ">");
    }
    return instance;
}
