/* Reads the host's `entry<<<grid, block>>>(arguments)`. */
#include "draft/kernel_private.h"

static bool is_name(const struct source *source, struct span span)
{
    return span.to == span.from + 1 && word_is_name(source, span.from);
}

/* Whether it is an argument of the function that it stands in. */
static bool is_given(const struct kernel *kernel, struct span span)
{
    const struct source *source = kernel->source;
    for (size_t i = 0; is_name(source, span) && i < source->items.count; i++) {
        const struct item *item = &source->items.items[i];
        if (item->body.from <= span.from && span.from < item->body.to)
            return span_has(source, item->formals, word_text(source, span.from));
    }
    return false;
}

void kernel_find_call(struct kernel *kernel)
{
    const struct source *source = kernel->source;
    struct kernel_call *call = &kernel->call;
    for (size_t at = 0; at < source->code_count; at++) {
        if (!word_is(source, at, kernel->function->name) || !word_is(source, at + 1, "< <<<"))
            continue;
        struct span rest = {at, span_find(source, (struct span){at, source->code_count}, ";")};
        span_split(source, &rest, "<<<");
        struct span shape = span_split(source, &rest, ">>>");
        if (shape.from == shape.to)
            continue;
        call->grid = span_split(source, &shape, ",");
        call->block = span_split(source, &shape, ",");
        call->arguments = word_inside(source, rest.from);
        call->takes_any_block = is_given(kernel, call->block);
        return;
    }
}

/* Follows a host variable back to `name = ...`, `name.x = ...` or `name(...)`, for one axis. */
static struct sum evaluate_on_host(struct kernel *kernel, struct span span, int axis,
                                   const struct scope *scope, int hops)
{
    const struct source *source = kernel->source;
    static const char *const members[AXES] = {"x", "y", "z"};
    size_t bracket = span.from + word_is_name(source, span.from);
    if (word_is(source, span.from, "dim3 {") && word_is(source, bracket, "( {")) {
        struct span rest = word_inside(source, bracket);
        for (int i = 0; i < axis; i++)
            span_split(source, &rest, ",");
        return evaluate_on_host(kernel, span_split(source, &rest, ","), 0, scope, hops);
    }
    bool is_variable = is_name(source, span) && !source_definition(source, span.from) &&
                       !scope_find(kernel, scope, span.from) && !is_given(kernel, span);
    for (size_t at = span.from; is_variable && hops && at-- > 0;) {
        if (!word_is(source, at, word_text(source, span.from)))
            continue;
        if (word_is(source, at + 1, ".") && word_is(source, at + 2, members[axis]) &&
            word_is(source, at + 3, "=")) {
            struct span rest = {at + 4, span.from};
            return evaluate_on_host(kernel, span_split(source, &rest, "; ,"), 0, scope, hops - 1);
        }
        if (!word_is(source, at + 1, "= ( {"))
            continue;
        struct span value = {at + 2, span_find(source, (struct span){at, span.from}, "; ,")};
        if (!word_is(source, at + 1, "=")) {
            value = word_inside(source, at + 1);
            for (; axis; axis--)
                span_split(source, &value, ",");
            value = span_split(source, &value, ",");
        }
        return evaluate_on_host(kernel, value, axis, scope, hops - 1);
    }
    return axis ? (struct sum){0} : kernel_evaluate(kernel, span, scope);
}

struct sum kernel_evaluate_on_host(struct kernel *kernel, struct span span, int axis,
                                   const struct scope *scope)
{
    return evaluate_on_host(kernel, span, axis, scope, 4);
}

struct sum kernel_called_grid(struct kernel *kernel, int axis)
{
    const struct source *source = kernel->source;
    struct span rest = kernel->call.arguments, block = kernel->call.block;
    struct scope scope = {0};
    for (size_t i = 0; i < kernel->operand_count && rest.from < rest.to; i++) {
        struct span given = span_split(source, &rest, ",");
        if (is_name(source, given) && kernel->operands[i].atom)
            scope_bind(kernel, &scope, word_text(source, given.from),
                       sum_atom(kernel->arena, kernel->operands[i].atom), NO_BUFFER);
    }
    if (kernel->axes == 1 && is_name(source, block))
        scope_bind(kernel, &scope, word_text(source, block.from), kernel->block[0], NO_BUFFER);
    else if (kernel_has_kind(kernel, kernel->block[axis], ATOM_PARAMETER))
        return (struct sum){0}; /* it would not follow the block */
    struct sum grid = kernel_evaluate_on_host(kernel, kernel->call.grid, axis, &scope);
    return grid.count == 1 && kernel_has_kind(kernel, grid, ATOM_SIZE) &&
                   !kernel_has_kind(kernel, grid, ATOM_VARYING)
               ? grid
               : (struct sum){0};
}
