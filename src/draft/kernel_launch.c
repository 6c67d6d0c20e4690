#include <math.h>

#include "draft/kernel_private.h"

static bool is_definite(const struct kernel *kernel, struct sum sum)
{
    return sum.count == 1 && kernel_value(kernel, sum) >= 1 &&
           !kernel_has_kind(kernel, sum, ATOM_VARYING) &&
           !kernel_has_kind(kernel, sum, ATOM_SIZE) && !kernel_has_kind(kernel, sum, ATOM_LAUNCH);
}

/* What `entry<<<grid, block>>>` or an attribute says; 0 if nothing does. */
static struct sum find_stated_block(struct kernel *kernel, int axis, bool *is_binding)
{
    const struct source *source = kernel->source;
    struct span head = {kernel->function->whole.from, kernel->function->formals.from};
    size_t mark = span_search(source, head, "reqd_work_group_size __launch_bounds__");
    struct span stated = {0};
    *is_binding =
        mark < head.to && (kernel->axes == 1 || !word_is(source, mark, "__launch_bounds__"));
    if (*is_binding) {
        struct span rest = word_inside(source, mark + 1);
        for (; axis >= 0; axis--)
            stated = span_split(source, &rest, ",");
        axis = 0;
    }
    struct sum block = kernel_evaluate_on_host(kernel, stated.to ? stated : kernel->call.block,
                                               axis, &(struct scope){0});
    return is_definite(kernel, block) ? block : (struct sum){0};
}

/* The first extent of a shared array that a thread's index selects in; 0 if there is none. */
static struct sum find_shared_extent(struct kernel *kernel, int axis)
{
    for (const struct use *use = kernel->uses; use; use = use->next) {
        struct sum count = kernel->operands[use->buffer].count;
        if (kernel->operands[use->buffer].is_shared && use->writes && count.count &&
            sum_equal(kernel_varying_part(kernel, use->index),
                      sum_atom(kernel->arena, THREAD_INDEX + axis)) &&
            is_definite(kernel, sum_term(count, 0)))
            return sum_term(count, 0);
    }
    return (struct sum){0};
}

/* Removes the sizes from a term, since they are strides. */
static struct sum drop_sizes(struct kernel *kernel, struct sum sum)
{
    for (size_t atom = FIRST_FREE_ATOM; atom < kernel->atom_count; atom++)
        if (kernel->atoms[atom].kind == ATOM_SIZE)
            sum = sum_substitute(kernel->arena, sum, atom, sum_number(kernel->arena, 1));
    return sum;
}

static struct sum find_named_block(struct kernel *kernel, int axis)
{
    static const char *const names[AXES] = {
        "=block_x =block_size_x =block =block_size =blocksize =threads =threads_per_block",
        "=block_y =block_size_y", "=block_z =block_size_z"};
    for (size_t atom = FIRST_FREE_ATOM; atom < kernel->atom_count; atom++)
        if (kernel->atoms[atom].is_defined && name_has_part(kernel->atoms[atom].name, names[axis]))
            return sum_atom(kernel->arena, atom);
    return (struct sum){0};
}

/* In `block * TILE + thread`, a block has TILE threads, unless each takes several elements. */
static struct sum find_tile(struct kernel *kernel, int axis)
{
    struct arena *arena = kernel->arena;
    for (const struct use *use = kernel->uses; use; use = use->next) {
        struct sum tile = sum_divide(arena, sum_coefficient(arena, use->index, BLOCK_INDEX + axis),
                                     sum_coefficient(arena, use->index, THREAD_INDEX + axis));
        for (size_t atom = FIRST_FREE_ATOM; atom < kernel->atom_count; atom++)
            if (sum_has(tile, atom) && name_has_part(kernel->atoms[atom].name, "per_thread items"))
                tile = sum_substitute(arena, tile, atom, sum_number(arena, 1));
        struct sum named = find_named_block(kernel, axis);
        if (tile.count && named.count && !kernel_has_kind(kernel, tile, ATOM_VARYING) &&
            sum_has(tile, kernel_find_atom(kernel, kernel_print(kernel, named, false))))
            return named;
        if (is_definite(kernel, tile))
            return tile;
    }
    return (struct sum){0};
}

/* A parameter of the launch alone, under a name that the source does not use. */
static struct sum add_knob(struct kernel *kernel, const char *name, double value, double most)
{
    while (c_mentions(kernel->source->text, name) || kernel_find_atom(kernel, name))
        name = arena_printf(kernel->arena, "LAUNCH_%s", name);
    size_t atom = kernel_add_atom(kernel, ATOM_PARAMETER, name, fmin(value, INT32_MAX));
    kernel->atoms[atom].most = fmin(most, INT32_MAX);
    return sum_atom(kernel->arena, atom);
}

static struct sum decide_block(struct kernel *kernel, int axis)
{
    static const double usual[AXES][AXES] = {{256}, {16, 16}, {16, 4, 4}};
    static const char *const names[AXES] = {"BLOCK_X", "BLOCK_Y", "BLOCK_Z"};
    /* A WGSL entry fixes its own size. */
    bool is_binding,
        adapts = kernel->reads[BLOCK_EXTENT + axis] && kernel->source->language != LANGUAGE_WGSL;
    struct sum stated = find_stated_block(kernel, axis, &is_binding);
    struct sum shared = find_shared_extent(kernel, axis);
    bool is_hidden = kernel->hides_launch && axis == 0;
    if (!adapts && !kernel->reads[THREAD_INDEX + axis] && !is_hidden)
        return sum_number(kernel->arena, 1);
    if (is_binding && stated.count)
        return stated;
    if (is_hidden && kernel->call.takes_any_block && kernel->axes == 1) {
        adapts = true;
    } else if (is_hidden && !stated.count) {
        kernel->has_guessed_shape = true;
        kernel->launch_remark = draft_unsettle(
            kernel->draft, "block: helper functions or thread groups depend on it, and no launch "
                           "in this file shows it.");
    }
    struct sum clues[] = {stated, find_tile(kernel, axis), shared, find_named_block(kernel, axis)};
    double present = usual[kernel->axes - 1][axis];
    for (size_t i = COUNT_OF(clues); i-- > 0;)
        present = clues[i].count ? kernel_value(kernel, clues[i]) : present;
    for (size_t i = 0; i < COUNT_OF(clues); i++)
        if (kernel_has_kind(kernel, clues[i], ATOM_PARAMETER) &&
            kernel_value(kernel, clues[i]) == present)
            return clues[i];
    if (adapts && !(shared.count && kernel->axes > 1))
        return add_knob(kernel, kernel->axes == 1 ? "BLOCK" : names[axis], present,
                        shared.count ? kernel_value(kernel, shared) : 1024);
    for (size_t i = 0; i < COUNT_OF(clues); i++)
        if (clues[i].count)
            return clues[i];
    kernel->has_guessed_shape = true;
    if (!is_hidden)
        kernel->launch_remark = draft_unsettle(
            kernel->draft, "block: the source does not show its extent in %c.", "xyz"[axis]);
    return sum_number(kernel->arena, present);
}

static struct sum grid_from_guards(struct kernel *kernel, int axis)
{
    struct sum grid = {0};
    for (const struct fact *fact = kernel->coverage; fact; fact = fact->next) {
        struct sum span = sum_coefficient(kernel->arena, fact->left, BLOCK_INDEX + axis);
        struct sum blocks =
            sum_divide(kernel->arena, sum_positive(kernel->arena, fact->limit), span);
        for (int other = 0; other < kernel->axes; other++)
            blocks =
                sum_substitute(kernel->arena, blocks, BLOCK_EXTENT + other, kernel->block[other]);
        if (blocks.count && !kernel_has_kind(kernel, blocks, ATOM_VARYING) &&
            !kernel_has_kind(kernel, blocks, ATOM_LAUNCH) &&
            (kernel_has_kind(kernel, blocks, ATOM_SIZE) || kernel_value(kernel, blocks) > 1) &&
            (!grid.count || blocks.count <= grid.count))
            grid = blocks;
    }
    return grid;
}

static bool is_mentioned(const struct kernel *kernel, size_t atom)
{
    bool found = false;
    for (const struct use *use = kernel->uses; use; use = use->next)
        found |= sum_has(use->index, atom) || sum_has(use->scope.trips, atom);
    for (int axis = 0; axis < AXES; axis++)
        found |= sum_has(kernel->grid[axis], atom);
    return found;
}

static void unsettle_grid(struct kernel *kernel, int axis, const char *guess)
{
    size_t call = kernel->call.grid.from;
    kernel->launch_remark = draft_unsettle(
        kernel->draft, "grid: no bounds check shows its extent in %c. It is taken %s.%s",
        "xyz"[axis], guess,
        call && word_is_own(kernel->source, call)
            ? arena_printf(kernel->arena, " See line %zu.", word_line(kernel->source, call))
            : "");
}

/* With no guard and no launch to go by, an axis along a row spans the row's stride. Any other spans
 * a size that has no other job; failing that, the array is taken to be square. */
static struct sum guess_grid(struct kernel *kernel, int axis)
{
    struct arena *arena = kernel->arena;
    struct sum called = kernel_called_grid(kernel, axis);
    if (called.count) {
        unsettle_grid(kernel, axis, "from the launch");
        return called;
    }
    struct sum span = sum_number(arena, 1);
    size_t stride = 0, idle = 0, any = 0;
    bool is_across = false, has_step = false;
    for (const struct use *use = kernel->uses; use; use = use->next) {
        struct sum step = sum_coefficient(arena, use->index, BLOCK_INDEX + axis);
        if (step.count != 1 || kernel_has_kind(kernel, step, ATOM_VARYING))
            continue;
        has_step = true;
        if (kernel_value(kernel, drop_sizes(kernel, step)) > kernel_value(kernel, span))
            span = drop_sizes(kernel, step);
        is_across |= use->writes && kernel_has_kind(kernel, step, ATOM_SIZE);
        for (size_t atom = FIRST_FREE_ATOM; use->writes && atom < kernel->atom_count; atom++)
            if (kernel->atoms[atom].kind == ATOM_SIZE && sum_has(use->index, atom))
                stride = atom;
    }
    for (size_t atom = kernel->atom_count; atom-- > FIRST_FREE_ATOM;) {
        if (kernel->atoms[atom].kind == ATOM_SIZE) {
            any = atom;
            idle = is_mentioned(kernel, atom) ? idle : atom;
        }
    }
    size_t size = stride && !is_across ? stride : idle ? idle : stride ? stride : any;
    size = size ? size : kernel_add_atom(kernel, ATOM_SIZE, "n", PROVISIONAL_SIZE);
    unsettle_grid(kernel, axis, arena_printf(arena, "to cover %s", kernel->atoms[size].name));
    if (!has_step && kernel->reads[BLOCK_EXTENT + axis] && !kernel->strides[axis])
        span = kernel->block[axis]; /* a thread for each element */
    for (int other = 0; other < kernel->axes; other++) {
        span = sum_substitute(arena, span, GRID_EXTENT + other, sum_number(arena, 1));
        span = sum_substitute(arena, span, BLOCK_EXTENT + other, kernel->block[other]);
    }
    return sum_divide(arena, sum_atom(arena, size), span);
}

/* A loop that strides by the grid lets each thread take several elements. */
static bool may_shrink_grid(const struct kernel *kernel)
{
    for (const struct use *use = kernel->uses; use; use = use->next)
        if (sum_has(use->index, BLOCK_INDEX) && !use->scope.in_loop)
            return false;
    return kernel->axes == 1 && kernel->strides[0];
}

void kernel_decide_launch(struct kernel *kernel)
{
    kernel_find_call(kernel);
    kernel->axes = 1;
    for (int atom = THREAD_INDEX; atom < FIRST_FREE_ATOM; atom++)
        if (kernel->reads[atom] && (atom - THREAD_INDEX) % AXES >= kernel->axes)
            kernel->axes = (atom - THREAD_INDEX) % AXES + 1;
    for (int axis = 0; axis < kernel->axes; axis++)
        kernel->block[axis] = decide_block(kernel, axis);
    for (int axis = 0; axis < kernel->axes; axis++) {
        struct sum grid = grid_from_guards(kernel, axis);
        if (!kernel->reads[BLOCK_INDEX + axis] && !(kernel->hides_launch && axis == 0))
            grid = sum_number(kernel->arena, 1);
        kernel->grid[axis] = grid.count ? grid : guess_grid(kernel, axis);
    }
    for (int axis = 0; axis < kernel->axes; axis++)
        kernel->atoms[BLOCK_INDEX + axis].is_tiled = !grid_from_guards(kernel, axis).count;
    if (may_shrink_grid(kernel))
        kernel->grid[0] =
            sum_divide(kernel->arena, kernel->grid[0], add_knob(kernel, "PER_THREAD", 1, 0));
}
