/* No real preprocessor runs here, so the rule is to stay silent in doubt: a false alarm would stop
 * a correct kernel, while a miss only moves the failure to the first trial. */
#include "core/load/signature.h"

#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "core/load/aliases.h"
#include "core/load/fortran_outline.h"
#include "core/load/private.h"
#include "core/load/structures.h"
#include "core/problem/c_function.h"

enum { FORMAL_LIMIT = 256, OUTLINE_LIMIT = 1 << 20 };

struct reading {
    const struct problem *problem;
    const struct variant *variant;
    struct aliases aliases;
    struct structure_sources sources; /* the variant's files; for Fortran, their outlines in C */
    size_t count;
    struct formal formals[FORMAL_LIMIT];
};

bool signature_is_qualifier(struct c_token token)
{
    static const char *const words[] = {
        "const",    "volatile", "restrict",   "__restrict", "__restrict__",     "register",
        "__global", "global",   "__constant", "constant",   "__private",        "private",
        "struct",   "enum",     "union",      "typename",   "__grid_constant__"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        found = found || c_token_is(token, words[i]);
    return found;
}

int signature_plain_type(struct c_token token)
{
    static const char *const words[DTYPE_COUNT] = {
        [DTYPE_INT8] = "char uchar int8_t uint8_t",
        [DTYPE_INT16] = "short ushort int16_t uint16_t",
        [DTYPE_INT32] = "int uint signed unsigned int32_t uint32_t",
        [DTYPE_INT64] = "long ulong int64_t uint64_t size_t ptrdiff_t",
        [DTYPE_FLOAT16] = "half __half _Float16",
        [DTYPE_BFLOAT16] = "__nv_bfloat16 nv_bfloat16 __hip_bfloat16",
        [DTYPE_FLOAT32] = "float",
        [DTYPE_FLOAT64] = "double"};
    for (int type = 0; type < DTYPE_COUNT; type++) {
        for (const char *at = words[type]; at && *at; at += *at == ' ') {
            size_t length = strcspn(at, " ");
            if (length == token.text.size && memcmp(at, token.text.data, length) == 0)
                return type;
            at += length;
        }
    }
    return -1;
}

bool signature_read_formal(struct c_token *token, struct formal *formal)
{
    *formal = (struct formal){.text = token->text};
    size_t names = 0;
    bool in_brackets = false;
    for (; !c_token_is(*token, ",") && !c_token_is(*token, ")"); *token = c_token_next(*token)) {
        formal->text.size = (size_t)(token->text.data - formal->text.data) + token->text.size;
        if (token->kind == C_END || c_token_is(*token, "#") || c_token_is(*token, "("))
            return false;
        if (in_brackets || c_token_is(*token, "[") || c_token_is(*token, "*")) {
            formal->is_pointer = true;
            formal->stars += !in_brackets && c_token_is(*token, "*");
            in_brackets = (in_brackets || c_token_is(*token, "[")) && !c_token_is(*token, "]");
            continue;
        }
        if (token->kind != C_NAME)
            return false;
        int type = signature_plain_type(*token);
        if (c_token_is(*token, "__local") || c_token_is(*token, "local")) {
            formal->is_local = true;
        } else if (type >= 0) {
            /* In "unsigned long int", the word that is not an int's decides. */
            if (!formal->is_plain || type != DTYPE_INT32)
                formal->type = type;
            formal->is_plain = true;
        } else if (!signature_is_qualifier(*token)) {
            formal->type_name = names++ ? formal->type_name : token->text;
        }
    }
    size_t words = names + formal->is_plain;
    formal->is_plain = formal->is_plain && names <= 1;
    return words == 2 || (words == 1 && formal->is_plain);
}

/* `token` is the opening parenthesis. */
static bool read_formals(struct reading *reading, struct c_token token, const struct step *step)
{
    reading->count = 0;
    struct c_token first = c_token_next(token);
    if (c_token_is(first, ")") ||
        (c_token_is(first, "void") && c_token_is(c_token_next(first), ")")))
        return true;
    while (!c_token_is(token, ")")) {
        token = c_token_next(token);
        struct formal *formal = &reading->formals[reading->count];
        if (reading->count == FORMAL_LIMIT || !signature_read_formal(&token, formal))
            return false;
        /* OpenCL receives dynamic shared memory as a parameter that is no argument. */
        reading->count += !(formal->is_local && step->shared_bytes && c_token_is(token, ")"));
    }
    return true;
}

static bool types_agree(const struct formal *formal, enum dtype type)
{
    if (!formal->is_plain || formal->type == type)
        return true;
    if (dtype_is_floating(formal->type))
        return false;
    if (formal->is_pointer && formal->type == DTYPE_INT8)
        return true; /* a view of the bytes */
    /* Where a language has no narrow floats, their bits travel as integers. */
    return dtype_size(formal->type) == dtype_size(type) &&
           (!dtype_is_floating(type) || dtype_size(type) <= 2);
}

static struct record_type structure_of(const struct reading *reading, const struct formal *formal)
{
    return formal->is_plain || !formal->type_name.size
               ? (struct record_type){0}
               : structure_read(&reading->sources, formal->type_name);
}

static size_t end_of(const struct record_member *member)
{
    return member->offset + member_size(member);
}

/* An array of bytes may stand for anything. */
static bool members_agree(const struct record_member *own, const struct record_member *given)
{
    return end_of(own) <= given->offset || end_of(given) <= own->offset ||
           (own->type == DTYPE_INT8 && own->lanes > 1) ||
           (given->type == DTYPE_UINT8 &&
            (given->lanes > 1 || string_ends_with(given->path, "]"))) ||
           types_agree(&(struct formal){.is_plain = true, .type = own->type}, given->type);
}

/* Names need not be the same, but one that both have must not be in two places. */
static const char *find_difference(const struct reading *reading, const struct formal *formal,
                                   const struct record_type *record)
{
    struct arena *arena = reading->sources.arena;
    struct record_type structure =
        formal->stars > 1 ? (struct record_type){0} : structure_of(reading, formal);
    for (size_t i = 0; i < structure.count; i++) {
        const struct record_member *own = &structure.members[i];
        for (size_t k = 0; k < record->count; k++) {
            const struct record_member *given = &record->members[k];
            bool is_namesake = reading->variant->language == LANGUAGE_FORTRAN
                                   ? strcasecmp(own->path, given->path) == 0
                                   : strcmp(own->path, given->path) == 0;
            if (!members_agree(own, given) || (is_namesake && own->offset != given->offset))
                return arena_printf(
                    arena,
                    "has %s, of type %s, at byte %u; the problem has %s, of type %s, at byte %u",
                    own->path + 1, dtype_names[own->type], own->offset,
                    given->path + (*given->path == '.'), dtype_names[given->type], given->offset);
        }
    }
    return structure.size && structure.size != record->size
               ? arena_printf(arena, "has %u bytes; the problem's has %u", structure.size,
                              record->size)
               : NULL;
}

/* Numbers cannot stand for a table of addresses, nor one number for a larger structure. */
static bool is_too_plain(const struct reading *reading, const struct formal *formal,
                         const struct argument *argument)
{
    if (argument->record)
        return false;
    if (formal->is_pointer)
        return formal->stars > 1 &&
               (dtype_is_floating(argument->type) || dtype_size(argument->type) != sizeof(void *));
    struct record_type structure = structure_of(reading, formal);
    return structure.count && end_of(&structure.members[structure.count - 1]) >
                                  (argument->count ? sizeof(void *) : dtype_size(argument->type));
}

static int compare_structures(const struct reading *reading, const struct step *step,
                              struct error *error)
{
    for (size_t i = 0; i < reading->count && reading->count == step->argument_count; i++) {
        const struct formal *formal = &reading->formals[i];
        const struct argument *argument =
            variant_argument(reading->problem, reading->variant, step->arguments[i]);
        const struct record_type *record = argument->record;
        const char *difference =
            record && *record->members->path == '.' && !step_tensor_map(step, i)
                ? find_difference(reading, formal, record)
                : NULL;
        if (difference)
            return error_set(
                error, ERROR_INPUT,
                "argument %zu of '%s' is laid out otherwise than '%s' in %s: `%.*s` %s", i + 1,
                step->entry, argument->name, reading->problem->path, (int)formal->type_name.size,
                formal->type_name.data, difference);
    }
    return 0;
}

static int compare(const struct reading *reading, const struct step *step, struct error *error)
{
    /* An outline takes no notice of conditionals, so its plain arguments may be another branch's.
     */
    if (reading->variant->language == LANGUAGE_FORTRAN)
        return compare_structures(reading, step, error);
    const char *caller = reading->variant->ancestor ? "its launch" : reading->problem->path;
    if (reading->count != step->argument_count)
        return error_set(error, ERROR_INPUT, "'%s' takes %zu argument%s, but %s passes %zu",
                         step->entry, reading->count, reading->count == 1 ? "" : "s", caller,
                         step->argument_count);
    for (size_t i = 0; i < reading->count; i++) {
        const struct formal *formal = &reading->formals[i];
        const struct argument *argument =
            variant_argument(reading->problem, reading->variant, step->arguments[i]);
        if (step_tensor_map(step, i) && (formal->is_pointer || formal->is_plain))
            return error_set(error, ERROR_INPUT,
                             "argument %zu of '%s' is `%.*s`, but %s passes a tensor map of '%s', "
                             "which is a `const __grid_constant__` structure of 128 bytes",
                             i + 1, step->entry, (int)formal->text.size, formal->text.data, caller,
                             argument->name);
        bool is_buffer = argument->count || argument->is_local;
        /* A typedef may hide a pointer. */
        bool kinds_agree = formal->is_pointer ? is_buffer : !is_buffer || !formal->is_plain;
        if (argument->record && !is_buffer)
            kinds_agree = record_has_pointers(argument->record) && argument->record->count == 1
                              ? !formal->is_plain || formal->is_pointer
                              : !formal->is_pointer && !formal->is_plain;
        kinds_agree &= step_tensor_map(step, i) || !is_too_plain(reading, formal, argument);
        if (!kinds_agree || (!argument->record && !types_agree(formal, argument->type)))
            return error_set(error, ERROR_INPUT,
                             "argument %zu of '%s' is `%.*s`, but %s passes '%s', a %s of type %s",
                             i + 1, step->entry, (int)formal->text.size, formal->text.data, caller,
                             argument->name, is_buffer ? "buffer" : "scalar",
                             argument_type_text(argument));
    }
    return compare_structures(reading, step, error);
}

/* Gives the file's name and the token's line, which an outline has lost. */
static const char *place_of(const struct reading *reading, size_t file, struct c_token token)
{
    const char *name = path_basename(variant_file(reading->variant, file)->path);
    size_t line = 1;
    for (const char *at = reading->sources.texts[file]; at < token.text.data; at++)
        line += *at == '\n';
    return reading->variant->language == LANGUAGE_FORTRAN
               ? name
               : arena_printf(reading->sources.arena, "%s:%zu", name, line);
}

/* Fails only if no reading of the list, with its macros and typedefs expanded, can fit. */
static int check_list(struct reading *reading, struct c_token opening, const struct step *step,
                      struct error *error)
{
    struct text list = {0};
    int result = -1;
    for (size_t choice = 0, count = 1; choice < count && result < 0; choice++) {
        text_resize(&list, 0);
        size_t readings = aliases_expand(&reading->aliases, opening, choice, &list);
        /* A body may name further aliases, and so change the count. Such a list passes. */
        count = choice ? count : readings;
        struct error later;
        bool readable = readings && readings == count &&
                        read_formals(reading, c_token_first(text_string(&list)), step);
        result = readable ? compare(reading, step, choice ? &later : error) : 0;
    }
    text_free(&list);
    return result;
}

/* Overloads and conditionals can declare the entry several times; one that may fit is enough. */
static int check_step(struct reading *reading, const struct step *step, struct error *error)
{
    struct bytes name = c_entry_name(step->entry).text;
    int result = 0;
    if (aliases_has_macro(&reading->aliases, name))
        return 0;
    for (size_t i = 0; i < reading->sources.count; i++) {
        bool declaring = false;
        for (struct c_token token = c_token_first(reading->sources.texts[i]); token.kind != C_END;
             token = c_token_next(token)) {
            if (c_token_is(token, "void") ||
                (token.kind == C_MARK && strchr(";{}", *token.text.data)))
                declaring = token.kind == C_NAME;
            if (!declaring || token.text.size != name.size ||
                memcmp(token.text.data, name.data, name.size) != 0 ||
                !c_token_is(c_token_next(token), "("))
                continue;
            struct error mismatch;
            if (check_list(reading, c_token_next(token), step, &mismatch) == 0)
                return 0;
            if (result == 0)
                result = error_set(error, ERROR_INPUT, "%s: %s", place_of(reading, i, token),
                                   mismatch.message);
        }
    }
    return result;
}

static const char *text_in_c(struct arena *arena, const struct variant *variant, size_t file,
                             const char *entry)
{
    const char *text = variant_file(variant, file)->content.data;
    if (variant->language != LANGUAGE_FORTRAN)
        return text;
    struct text outline = {0};
    fortran_outline(arena, text, entry, "", OUTLINE_LIMIT, &outline);
    text = arena_string(arena, text_string(&outline));
    text_free(&outline);
    return text;
}

/* Some of a compiler's options change the sizes of Fortran's types. */
static bool is_readable(const struct variant *variant)
{
    bool has_usual_types = variant->language == LANGUAGE_FORTRAN;
    for (size_t i = 0; i < variant->option_count; i++)
        has_usual_types &=
            !string_matches_any(variant->options[i], "*real* *integer* -[ri]8 *$*", false);
    return has_usual_types || languages[variant->language].has_c_signature;
}

int signature_check(const struct problem *problem, const struct variant *variant,
                    struct error *error)
{
    if (variant->language == LANGUAGE_WGSL)
        return signature_check_wgsl(problem, variant, error);
    if (!is_readable(variant))
        return 0;
    struct arena arena = {0};
    size_t files = variant->header_count + 1;
    struct reading reading = {
        .problem = problem,
        .variant = variant,
        .aliases = aliases_of(variant),
        .sources = {&arena, &reading.aliases, files, arena_new(&arena, files, sizeof(char *))}};
    int result = 0;
    for (size_t i = 0; i < variant->step_count && result == 0; i++) {
        for (size_t file = 0; file < files; file++)
            reading.sources.texts[file] = text_in_c(&arena, variant, file, variant->steps[i].entry);
        result = check_step(&reading, &variant->steps[i], error);
    }
    aliases_free(&reading.aliases);
    arena_free(&arena);
    return result;
}
