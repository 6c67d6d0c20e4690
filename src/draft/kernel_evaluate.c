#include <math.h>

#include "draft/kernel_private.h"

void scope_bind(struct kernel *kernel, struct scope *scope, const char *name, struct sum value,
                int buffer)
{
    struct binding binding = {name, value, buffer, scope->bindings};
    scope->bindings = arena_copy(kernel->arena, &binding, 1, sizeof binding);
}

const struct binding *scope_find(const struct kernel *kernel, const struct scope *scope,
                                 size_t word)
{
    if (!word_is_name(kernel->source, word) || word_is(kernel->source, word - 1, ". ->"))
        return NULL;
    const char *name = word_text(kernel->source, word);
    const struct binding *binding = scope->bindings;
    while (binding && binding->name != name)
        binding = binding->next;
    return binding;
}

static struct sum some_value(struct kernel *kernel, struct sum limit, int loaded_from)
{
    size_t atom = kernel_add_atom(kernel, ATOM_VARYING, "?", 1);
    if (atom != ATOM_UNKNOWN) {
        if (!kernel_has_kind(kernel, limit, ATOM_VARYING))
            kernel->atoms[atom].limit = limit;
        kernel->atoms[atom].loaded_from = loaded_from;
    }
    return sum_atom(kernel->arena, atom);
}

static struct sum unknown(struct kernel *kernel)
{
    return sum_atom(kernel->arena, ATOM_UNKNOWN);
}

static struct sum divide(struct kernel *kernel, struct sum a, struct sum b,
                         const struct scope *scope)
{
    struct arena *arena = kernel->arena;
    if (kernel_has_kind(kernel, b, ATOM_VARYING))
        return unknown(kernel);
    if (kernel_has_kind(kernel, a, ATOM_VARYING)) {
        struct sum end = sum_shift(arena, kernel_bound(kernel, a, scope->facts), 1);
        struct sum quotient = some_value(kernel, sum_divide(arena, end, b), NO_BUFFER);
        if (!sum_has(quotient, ATOM_UNKNOWN)) {
            kernel->atoms[kernel->atom_count - 1].dividend = a;
            kernel->atoms[kernel->atom_count - 1].divisor = b;
        }
        return quotient;
    }
    struct sum unrounded = sum_shift(arena, sum_add(arena, a, -1, b), 1); /* (n + b - 1) / b */
    return sum_divide(arena, unrounded.count < a.count ? unrounded : a, b);
}

static struct sum operate(struct kernel *kernel, size_t operation, struct sum a, struct sum b,
                          const struct scope *scope)
{
    const struct source *source = kernel->source;
    struct arena *arena = kernel->arena;
    if (word_is(source, operation, "<< >>")) {
        if (b.count > 1 || kernel_has_kind(kernel, b, ATOM_VARYING) ||
            kernel_has_kind(kernel, b, ATOM_SIZE) || kernel_has_kind(kernel, b, ATOM_PARAMETER))
            return unknown(kernel);
        b = sum_number(arena, exp2(kernel_value(kernel, b)));
    }
    if (word_is(source, operation, "+ -"))
        return sum_add(arena, a, word_is(source, operation, "+") ? 1 : -1, b);
    if (word_is(source, operation, "* <<"))
        return sum_multiply(arena, a, b);
    if (word_is(source, operation, "/ >>"))
        return divide(kernel, a, b, scope);
    return some_value(kernel, sum_shift(arena, b, word_is(source, operation, "&")), NO_BUFFER);
}

static struct sum read_launch(struct kernel *kernel, size_t first, int axis)
{
    kernel->reads[first + (size_t)axis] = true;
    return sum_atom(kernel->arena, first + (size_t)axis);
}

/* False if the span is none of CUDA's or OpenCL's questions about the launch. */
static bool evaluate_builtin(struct kernel *kernel, struct span span, struct sum *value)
{
    const struct source *source = kernel->source;
    static const char *const names[] = {"threadIdx get_local_id", "blockIdx get_group_id",
                                        "blockDim get_local_size", "gridDim get_num_groups"};
    static const char *const axes[AXES] = {"x 0", "y 1", "z 2"};
    int axis = 0;
    while (axis < AXES && !word_is(source, span.from + 2, axes[axis]))
        axis++;
    if (axis == AXES)
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (word_is(source, span.from, names[i])) {
            *value = read_launch(kernel, THREAD_INDEX + AXES * i, axis);
            return true;
        }
    }
    bool is_index = word_is(source, span.from, "get_global_id");
    if (!is_index && !word_is(source, span.from, "get_global_size"))
        return false;
    *value = sum_multiply(kernel->arena, read_launch(kernel, BLOCK_EXTENT, axis),
                          read_launch(kernel, is_index ? BLOCK_INDEX : GRID_EXTENT, axis));
    if (is_index)
        *value = sum_add(kernel->arena, *value, 1, read_launch(kernel, THREAD_INDEX, axis));
    return true;
}

static struct sum evaluate_call(struct kernel *kernel, struct span span, const struct scope *scope)
{
    const struct source *source = kernel->source;
    struct span arguments = word_inside(source, span_find(source, span, "("));
    if (word_is(source, span.from, "static_cast int size_t unsigned long"))
        return kernel_evaluate(kernel, arguments, scope);
    if (word_is(source, span.from, "min MIN")) {
        struct sum a = kernel_evaluate(kernel, span_split(source, &arguments, ","), scope);
        struct sum b = kernel_evaluate(kernel, arguments, scope);
        bool takes_a = !kernel_has_kind(kernel, a, ATOM_VARYING);
        return some_value(kernel, sum_shift(kernel->arena, takes_a ? a : b, 1), NO_BUFFER);
    }
    const struct definition *macro = source_definition(source, span.from);
    if (!macro && string_matches_any(word_text(source, span.from),
                                     "*ceil*div* *div*ceil* *div*up cdiv", true)) {
        struct sum a = kernel_evaluate(kernel, span_split(source, &arguments, ","), scope);
        struct sum b = kernel_evaluate(kernel, arguments, scope);
        if (!kernel_has_kind(kernel, a, ATOM_VARYING))
            return divide(kernel, a, b, scope);
    }
    if (!macro)
        return unknown(kernel);
    struct scope inner = *scope;
    for (size_t formal = macro->formals.from; formal < macro->formals.to; formal += 2)
        scope_bind(kernel, &inner, word_text(source, formal),
                   kernel_evaluate(kernel, span_split(source, &arguments, ","), scope), NO_BUFFER);
    return kernel_evaluate(kernel, macro->body, &inner);
}

static struct sum evaluate_primary(struct kernel *kernel, struct span span,
                                   const struct scope *scope)
{
    const struct source *source = kernel->source;
    int64_t integer;
    struct sum value;
    if (span_integer(source, span, &integer))
        return sum_number(kernel->arena, (double)integer);
    if (word_is(source, span.from, "(")) {
        size_t after = word_skip(source, span.from); /* more follows a cast */
        return kernel_evaluate(kernel,
                               after < span.to ? (struct span){after, span.to}
                                               : word_inside(source, span.from),
                               scope);
    }
    if (word_is(source, span.from, "-"))
        return sum_add(kernel->arena, (struct sum){0}, -1,
                       kernel_evaluate(kernel, (struct span){span.from + 1, span.to}, scope));
    if (evaluate_builtin(kernel, span, &value))
        return value;
    const struct binding *binding = scope_find(kernel, scope, span.from);
    if (binding && binding->buffer != NO_BUFFER && word_is(source, span.from + 1, "[") &&
        !dtype_is_floating(kernel->operands[binding->buffer].type))
        return some_value(kernel, (struct sum){0}, binding->buffer);
    if (span_find(source, span, "(") < span.to)
        return evaluate_call(kernel, span, scope);
    if (span.to != span.from + 1)
        return unknown(kernel);
    if (binding)
        return binding->value;
    size_t atom = kernel_find_atom(kernel, word_text(source, span.from));
    const struct definition *definition = source_definition(source, span.from);
    if (atom == ATOM_UNKNOWN && definition)
        return kernel_evaluate(kernel, definition->body, scope);
    return word_is(source, span.from, "warpSize") ? sum_number(kernel->arena, 32)
                                                  : sum_atom(kernel->arena, atom);
}

static struct sum evaluate(struct kernel *kernel, struct span span, const struct scope *scope)
{
    static const char *const levels[] = {"&", "<< >>", "+ -", "* / %"};
    const struct source *source = kernel->source;
    if (span_find(source, span, "? && || == != | ^") < span.to)
        return unknown(kernel);
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        size_t at = span_find_last(source, span, levels[i]);
        if (at == span.to || at == span.from)
            continue;
        struct sum a = kernel_evaluate(kernel, (struct span){span.from, at}, scope);
        struct sum b = kernel_evaluate(kernel, (struct span){at + 1, span.to}, scope);
        return operate(kernel, at, a, b, scope);
    }
    return evaluate_primary(kernel, span, scope);
}

struct sum kernel_evaluate(struct kernel *kernel, struct span expression, const struct scope *scope)
{
    if (expression.from >= expression.to || !kernel_descend(kernel))
        return unknown(kernel);
    struct sum value = evaluate(kernel, expression, scope);
    kernel->depth--;
    return value;
}
