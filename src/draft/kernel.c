#include <string.h>

#include "draft/kernel_private.h"

enum { DEPTH_LIMIT = 200, STEP_LIMIT = 100000, BODY_LIMIT = 20000 };

size_t kernel_add_atom(struct kernel *kernel, enum atom_kind kind, const char *name, double value)
{
    /* The last few are kept for the sizes and extents that are named after the body is read. */
    if (kernel->atom_count >= ATOM_LIMIT - (kind == ATOM_VARYING ? 4 * AXES : 0))
        return ATOM_UNKNOWN;
    kernel->atoms[kernel->atom_count] =
        (struct atom){.kind = kind, .name = name, .value = value, .loaded_from = NO_BUFFER};
    return kernel->atom_count++;
}

size_t kernel_find_atom(const struct kernel *kernel, const char *name)
{
    for (size_t atom = FIRST_FREE_ATOM; atom < kernel->atom_count; atom++)
        if (strcmp(kernel->atoms[atom].name, name) == 0)
            return atom;
    return ATOM_UNKNOWN;
}

bool kernel_descend(struct kernel *kernel)
{
    if (kernel->depth == DEPTH_LIMIT || ++kernel->steps > STEP_LIMIT)
        return false;
    kernel->depth++;
    return true;
}

const char *kernel_entry(const struct kernel *kernel)
{
    return kernel->function->name;
}

const char *kernel_text(const struct kernel *kernel)
{
    return kernel->source->saved;
}

static bool is_entry(const struct source *source, const struct item *item)
{
    struct span head = {item->whole.from, item->formals.from};
    if (!item->body.to || !word_is_name(source, head.to - 2))
        return false;
    if (languages[source->language].has_grid)
        return span_has(source, head, "__global__ __kernel kernel");
    return word_is(source, head.to - 3, "void") &&
           (source->language != LANGUAGE_C || !span_has(source, head, "static")) &&
           span_has(source, item->formals, "* [");
}

static int choose_entry(struct kernel *kernel, const char *entry, struct error *error)
{
    const struct source *source = kernel->source;
    struct text names = {0};
    size_t count = 0;
    bool has_own = false;
    for (size_t i = 0; i < source->items.count; i++) {
        const struct item *item = &source->items.items[i];
        if (!is_entry(source, item))
            continue;
        /* The file's own items come first. A header's kernel counts if they have none. */
        bool is_own = word_is_own(source, item->whole.from);
        has_own |= is_own;
        if (has_own && !is_own && (!entry || strcmp(entry, item->name) != 0))
            continue;
        text_printf(&names, "%s%s", count++ ? ", " : "", item->name);
        if (!kernel->function && (!entry || strcmp(entry, item->name) == 0))
            kernel->function = item;
    }
    int result = 0;
    if (!count)
        result = error_set(error, ERROR_INPUT, "%s has no %s", source->path,
                           source->language == LANGUAGE_FORTRAN
                               ? "bind(c) subroutine that takes an array"
                           : !languages[source->language].has_grid
                               ? "void function that takes a pointer and is not static"
                           : source->language == LANGUAGE_WGSL   ? "@compute function"
                           : source->language == LANGUAGE_OPENCL ? "__kernel function"
                                                                 : "__global__ function");
    else if (!kernel->function)
        result = error_set(error, ERROR_INPUT, "%s has no kernel '%s'; it has %s", source->path,
                           entry, text_string(&names));
    else if (!entry && count > 1)
        result = error_set(error, ERROR_INPUT, "%s has %zu kernels; choose one with --entry: %s",
                           source->path, count, text_string(&names));
    text_free(&names);
    return result;
}

static bool is_named_in_draft(const struct atom *atom)
{
    return atom->kind == ATOM_SIZE || atom->kind == ATOM_PARAMETER;
}

/* Sizes and parameters become keys, and names in expressions. */
static int check_names(const struct kernel *kernel, struct error *error)
{
    for (size_t i = FIRST_FREE_ATOM; i < kernel->atom_count; i++) {
        const char *name = kernel->atoms[i].name;
        if (!is_named_in_draft(&kernel->atoms[i]))
            continue;
        if (name[c_name_length(name)])
            return error_set(error, ERROR_INPUT,
                             "%s: %s has a template parameter that is neither a type nor a named "
                             "number. Write a kernel without it that calls this one",
                             kernel->source->path, kernel->function->name);
        for (size_t k = FIRST_FREE_ATOM; k < i; k++)
            if (is_named_in_draft(&kernel->atoms[k]) && strcmp(kernel->atoms[k].name, name) == 0)
                return error_set(error, ERROR_INPUT,
                                 "%s: two of the sizes and parameters of %s would be called %s; "
                                 "rename one",
                                 kernel->source->path, kernel->function->name, name);
    }
    return 0;
}

struct kernel *kernel_read(struct draft *draft, struct source *source, const char *entry,
                           struct error *error)
{
    struct kernel *kernel = arena_new(&draft->arena, 1, sizeof *kernel);
    kernel->draft = draft;
    kernel->arena = &draft->arena;
    kernel->source = source;
    draft->may_capture = languages[source->language].is_cuda_like;
    for (size_t atom = 0; atom < FIRST_FREE_ATOM; atom++)
        kernel_add_atom(kernel, atom < BLOCK_EXTENT ? ATOM_VARYING : ATOM_LAUNCH, "?", 32);
    for (size_t axis = 0; axis < AXES; axis++) {
        kernel->atoms[THREAD_INDEX + axis].limit = sum_atom(kernel->arena, BLOCK_EXTENT + axis);
        kernel->atoms[BLOCK_INDEX + axis].limit = sum_atom(kernel->arena, GRID_EXTENT + axis);
    }
    if (choose_entry(kernel, entry, error) != 0)
        return NULL;
    if (kernel->function->body.to - kernel->function->body.from > BODY_LIMIT) {
        error_format(error, ERROR_INPUT,
                     "%s: %s has over %d tokens, which is more than lode init reads", source->path,
                     kernel->function->name, BODY_LIMIT);
        return NULL;
    }
    if (!languages[source->language].has_c_signature)
        draft_find(draft, "The entry is %s.", kernel->function->name);
    else if (word_is_own(source, kernel->function->formals.from))
        draft_find(draft, "The entry is %s, at line %zu.", kernel->function->name,
                   word_line(source, kernel->function->formals.from));
    else
        draft_find(draft, "The entry is %s, in a file that this one includes.",
                   kernel->function->name);
    if (source->missing_header)
        draft_doubt(draft,
                    "%s does not lie beside the file that includes it. If the compiler misses it "
                    "too, add its folder to an \"include\" list in the variant and the reference.",
                    source->missing_header);
    kernel_read_parameters(kernel);
    struct scope scope = {.trips = sum_number(kernel->arena, 1)};
    if (kernel_read_arguments(kernel, &scope, error) != 0)
        return NULL;
    kernel_read_variables(kernel, &scope);
    kernel_walk(kernel, kernel->function->body, &scope);
    if (languages[source->language].has_grid) {
        kernel_read_cooperation(kernel);
        kernel_decide_launch(kernel);
    }
    if (kernel_decide_counts(kernel, error) != 0)
        return NULL;
    if (kernel->steps > STEP_LIMIT) {
        kernel->has_guessed_shape = true;
        draft_unsettle(draft, "arguments: the kernel is too intricate to be read to its end, so "
                              "every count is a guess.");
    }
    kernel_decide_sizes(kernel);
    kernel_report_parameters(kernel);
    return check_names(kernel, error) == 0 ? kernel : NULL;
}
