/* Chooses the battery's kinds of input, the audit's cases, and an application's habits. */
#include <math.h>

#include "worker/validate/cases.h"

static const double styles_seconds = 10;
/* What the main kinds of input may cost the reference, along each long extent. */
static const double long_styles_seconds = 0.5;
enum { FEWEST_STYLES = 5, LONG_STYLES = 10 };

/* Those that find most come first. Scales that are powers of two keep every bit: 128 overflows a
 * careless exp, and 1/1024 brings a variance down to a usual epsilon. */
static const struct style_recipe {
    enum input_style style;
    enum shape shape;
    double scale;
    bool integers, other_scalars;
    size_t input; /* 1 for the largest input alone, 2 for the next largest, 0 for all */
} style_recipes[] = {
    {STYLE_SCALED, SHAPE_USUAL, .scale = 128},
    {STYLE_ZEROS, SHAPE_USUAL, .other_scalars = true},
    {STYLE_TIES, SHAPE_USUAL, .scale = 0},
    {STYLE_WIDE, SHAPE_USUAL, .integers = true},
    {STYLE_NEGATIVE, SHAPE_USUAL, .other_scalars = true},
    {STYLE_OFFSET, SHAPE_USUAL, .scale = 0},
    {STYLE_SCALED, SHAPE_OTHER, .scale = 10},
    {STYLE_POSITIVE, SHAPE_OTHER, .scale = 0},
    {STYLE_SCALED, SHAPE_USUAL, .scale = 0x1p-10},
    {STYLE_ROUND, SHAPE_USUAL, .scale = 8},
    {STYLE_FAR, SHAPE_USUAL, .input = 1},
    {STYLE_SPIKES, SHAPE_USUAL, .scale = 0},
    {STYLE_ROUND, SHAPE_OTHER, .scale = 1},
    {STYLE_SCALED, SHAPE_OTHER, .scale = 0x1p-5, .other_scalars = true},
    {STYLE_SCALED, SHAPE_USUAL, .scale = 128, .integers = true},
    {STYLE_OFFSET, SHAPE_OTHER, .integers = true},
    {STYLE_NEGATIVE, SHAPE_OTHER, .integers = true},
    {STYLE_POSITIVE, SHAPE_USUAL, .integers = true},
    {STYLE_SCALED, SHAPE_OTHER, .scale = 0x1p-5, .integers = true},
    {STYLE_TOP, SHAPE_OTHER, .integers = true},
    {STYLE_FAR, SHAPE_USUAL, .integers = true},
    {STYLE_NAN, SHAPE_USUAL, .input = 1},
    {STYLE_MASKED, SHAPE_USUAL, .input = 1},
    {STYLE_INFINITE, SHAPE_USUAL, .input = 1},
    {STYLE_SCALED, SHAPE_USUAL, .scale = 0x1p-10, .input = 1},
    {STYLE_SCALED, SHAPE_USUAL, .scale = 0x1p-10, .input = 2},
    {STYLE_ZEROS, SHAPE_OTHER, .other_scalars = true},
    {STYLE_TIES, SHAPE_OTHER, .scale = 0},
    {STYLE_OFFSET, SHAPE_OTHER, .scale = 0},
    {STYLE_SCALED, SHAPE_SHORT_ROWS, .scale = 128},
    {STYLE_NEGATIVE, SHAPE_FEW_ROWS, .other_scalars = true},
    {STYLE_CLOSE, SHAPE_USUAL, .input = 1},
    {STYLE_SPIKES, SHAPE_OTHER, .scale = 0},
};

/* The longest dimension, or the size's count if it has none. */
static size_t longest_of(const struct battery *battery, struct config size)
{
    size_t longest = size.count;
    for (size_t i = 0; i < size.count; i++)
        if (can_vary(battery, i) &&
            (longest == size.count || extent_of(size, i) > extent_of(size, longest)))
            longest = i;
    return longest;
}

/* Returns the number, from 1, of the largest floating input that takes the style, apart from the
 * one numbered `except`. Returns 0 if there is none. */
static size_t largest_input(const struct battery *battery, const struct variation *style,
                            size_t except)
{
    const struct operand *operands = battery->setup.data->workload.operands;
    size_t chosen = 0;
    for (size_t i = 0; i < problem_of(battery)->argument_count; i++)
        if (i + 1 != except && variation_restyles(style, &problem_of(battery)->arguments[i], i) &&
            operands[i].access != ACCESS_SCRATCH &&
            (!chosen || operands[i].count > operands[chosen - 1].count))
            chosen = i + 1;
    return chosen;
}

/* Returns false if the style was left out for some finalist, to save runs at the tuned size. */
static bool add_style(struct battery *battery, struct variation variation, size_t shape,
                      size_t *left_at_tuned)
{
    size_t count = battery->setup.task->count;
    bool *served = arena_new(&battery->arena, count, sizeof *served), complete = true;
    for (size_t i = 0; i < count; i++) {
        if (served[i] || !finalist_is_in(battery, i))
            continue;
        variation.size = battery_choose_size(battery, i, shape);
        for (size_t j = 0; j < count; j++)
            served[j] |= tried_sizes_passed(&battery->records[j].sizes, variation.size);
        bool is_tuned = config_equal(variation.size, tuned_size(battery));
        if (is_tuned && *left_at_tuned == 0)
            complete = false;
        else if (battery_add_case(battery, KIND_STYLE, variation) && is_tuned)
            --*left_at_tuned;
    }
    return complete;
}

/* The longest sizes had plain inputs if they might have ended the domain. They now get inputs of
 * one sign, whose sums grow. */
static void add_growing_sums(struct battery *battery)
{
    const struct tried_sizes *known = &battery->records[battery_first_finalist(battery)].sizes;
    for (size_t i = 1; i < known->passed.count; i++) {
        bool integers = !battery_has_variable(battery, true, true);
        struct variation variation = {known->passed.items[i], 70,
                                      integers ? STYLE_TOP : STYLE_POSITIVE, .integers = integers};
        size_t longest = longest_of(battery, variation.size);
        if (extent_of(variation.size, longest) >= LONGEST_EXTENT &&
            elements_at(battery, variation.size) < 64 * LONGEST_EXTENT &&
            battery_restyles_any(battery, &variation))
            battery_add_case(battery, KIND_STYLE, variation);
    }
}

/* The reference's time at a size that the battery has been through. */
static double reference_s_at(const struct battery *battery, struct config size)
{
    for (size_t i = 0; i < battery->cases.count; i++)
        if (config_equal(battery->cases.items[i]->variation.size, size) &&
            battery->cases.items[i]->kind == KIND_SIZE)
            return battery->cases.items[i]->reference_s;
    return battery->setup.data->reference_s;
}

/* Repeats the first of `styles` with the extent at `index` as long as the tuned one, unless the
 * smaller shapes have that already. */
static void add_long_styles(struct battery *battery, size_t index, const struct variation *styles,
                            size_t count, size_t *left_at_tuned)
{
    size_t first = battery_first_finalist(battery), shape = SHAPE_LONG + index;
    struct config size = battery_choose_size(battery, first, shape);
    if (extent_of(size, index) <=
        extent_of(battery_choose_size(battery, first, SHAPE_ALIGNED), index))
        return;
    double affordable = fmax(long_styles_seconds / reference_s_at(battery, size), 1);
    for (size_t i = 0; i < count && (double)i < fmin(affordable, LONG_STYLES); i++)
        add_style(battery, styles[i], shape, left_at_tuned);
}

/* In many short rows, the largest value often lies past the last whole vector. These values are so
 * far apart that one which is overlooked overflows an exp. */
static void add_tail_style(struct battery *battery, size_t index)
{
    const struct tried_sizes *known = &battery->records[battery_first_finalist(battery)].sizes;
    struct variation variation = {.seed = 90, .style = STYLE_FAR};
    variation.only = largest_input(battery, &variation, 0);
    for (size_t i = 0; i < known->passed.count; i++)
        if (extent_of(known->passed.items[i], index) == TAIL_EXTENT)
            variation.size = known->passed.items[i]; /* the last is the aligned one */
    if (variation.only && variation.size.count)
        battery_add_case(battery, KIND_STYLE, variation);
}

/* Some inputs count only against a finalist that does worse on them than the baseline. */
static bool baseline_has_rivals(const struct battery *battery)
{
    size_t finalists = 0;
    for (size_t i = 0; i < battery->setup.task->count; i++)
        finalists += finalist_is_in(battery, i);
    return battery_has_baseline(battery) && finalists > 1;
}

void battery_add_styles(struct battery *battery)
{
    if (!can_compute_outputs(battery)) {
        coverage_add_line(&battery->arena, &battery->limits,
                          "only the inputs that go with the \"expected\" data were tried");
        return;
    }
    double reference_s = battery->setup.data->reference_s;
    size_t left = (size_t)fmin(fmax(styles_seconds / reference_s, FEWEST_STYLES), 1000),
           omitted = 0;
    bool has_scalars = battery_has_variable(battery, false, true), has_any = false;
    struct variation repeated[COUNT_OF(style_recipes)];
    size_t repeats = 0;
    for (size_t i = 0; i < COUNT_OF(style_recipes); i++) {
        const struct style_recipe *recipe = &style_recipes[i];
        struct variation variation = {.seed = 100 + i,
                                      .style = recipe->style,
                                      .scale = recipe->scale,
                                      .integers = recipe->integers,
                                      .other_scalars = recipe->other_scalars && has_scalars};
        size_t chosen = 0;
        for (size_t rank = 0; rank < recipe->input; rank++)
            chosen = largest_input(battery, &variation, chosen);
        if (recipe->input && !chosen)
            continue;
        variation.only = chosen;
        /* PyTorch passes NaN on, but no suite asks that of an answer. */
        bool can_count = !style_is_not_finite(recipe->style) ||
                         (baseline_has_rivals(battery) && !battery->setup.data->problem->task);
        if (!can_count || !battery_restyles_any(battery, &variation))
            continue;
        has_any = true;
        omitted += !add_style(battery, variation, recipe->shape, &left);
        if (recipe->shape == SHAPE_USUAL)
            repeated[repeats++] = variation;
    }
    /* An awkward size may take a kernel's general path, and leave the tuned size's untried. */
    struct config usual =
        battery_choose_size(battery, battery_first_finalist(battery), SHAPE_USUAL);
    for (size_t i = 0; i < repeats && battery_lost_alignment(battery, &usual) > 0; i++)
        add_style(battery, repeated[i], SHAPE_ALIGNED, &left);
    for (size_t i = 0; i < usual.count; i++) {
        if (!can_vary(battery, i))
            continue;
        add_long_styles(battery, i, repeated, repeats, &left);
        add_tail_style(battery, i);
    }
    if (!has_any && has_scalars)
        add_style(battery, (struct variation){.seed = 99, .other_scalars = true}, SHAPE_USUAL,
                  &left);
    add_growing_sums(battery);
    if (omitted)
        coverage_add_line(&battery->arena, &battery->limits,
                          arena_printf(&battery->arena,
                                       "%zu kinds of input were left out, since the reference is "
                                       "slow and no smaller size could be used",
                                       omitted));
}

void battery_add_retry(struct battery *battery, const struct battery_case *item)
{
    struct variation milder = item->variation;
    milder.scale /= 4;
    struct battery_case *retry = NULL;
    if (item->kind == KIND_STYLE && !item->is_retry && milder.style == STYLE_SCALED &&
        !milder.integers && milder.scale > 1)
        retry = battery_add_case(battery, KIND_STYLE, milder);
    if (retry)
        retry->is_retry = true;
}

/* These are the values of the audit's base case, scaled, so that the two can be compared. Only
 * float32 and bfloat16 have the range for them, and are at risk from them. */
static void add_huge_inputs(struct battery *battery, struct config size)
{
    struct variation huge = {.size = size, .style = STYLE_HUGE, .scale = 0x1p40};
    bool suits = baseline_has_rivals(battery) && battery_restyles_any(battery, &huge);
    for (size_t i = 0; i < problem_of(battery)->argument_count; i++) {
        const struct argument *argument = &problem_of(battery)->arguments[i];
        suits &= !variation_restyles(&huge, argument, i) || argument->type == DTYPE_FLOAT32 ||
                 argument->type == DTYPE_BFLOAT16;
    }
    if (suits)
        battery_add_case(battery, KIND_STYLE, huge);
}

/* The audit asks whether the reference ignores an input. It needs one base case, then one case for
 * each argument, in which only that argument differs. */
void battery_add_audit(struct battery *battery)
{
    const struct problem *problem = problem_of(battery);
    struct variation base = {.size = tuned_size(battery)};
    bool is_slow = battery->setup.data->reference_s > audit_reference_s;
    struct size_filter filter = battery_size_filter(battery, true);
    struct config small;
    if (battery->setup.task->count)
        base.size = battery_choose_size(battery, battery_first_finalist(battery), SHAPE_USUAL);
    else if (is_slow && problem->size_constraint_count &&
             size_draw(&battery->arena, &filter, &(struct size_recipe){.even = 0.7, .odd = 0.72},
                       &small))
        base.size = small;
    if (!problem->reference ||
        (is_slow && battery->setup.task->count && config_equal(base.size, tuned_size(battery))))
        return;
    battery->audit_base = battery_add_case(battery, KIND_AUDIT, base);
    battery->audit_base->is_kept = true;
    add_huge_inputs(battery, base.size);
    for (base.altered = 1; base.altered <= problem->argument_count; base.altered++) {
        const struct argument *argument = &problem->arguments[base.altered - 1];
        if (argument_can_vary(argument) && argument->access == ACCESS_IN)
            battery_add_case(battery, KIND_AUDIT, base);
    }
}

static struct config smallest_size(struct battery *battery, size_t finalist)
{
    const struct tried_sizes *known = &battery->records[finalist].sizes;
    struct config smallest = known->passed.items[0];
    for (size_t i = 1; i < known->passed.count; i++)
        if (elements_at(battery, known->passed.items[i]) < elements_at(battery, smallest))
            smallest = known->passed.items[i];
    return smallest;
}

void battery_add_sequels(struct battery *battery)
{
    size_t first = battery_first_finalist(battery);
    struct config smallest = smallest_size(battery, first);
    struct config sequels[] = {smallest, battery_choose_size(battery, first, SHAPE_USUAL),
                               battery_choose_size(battery, first, SHAPE_ALIGNED), smallest};
    for (size_t i = 0; i < COUNT_OF(sequels) && battery->records[first].sizes.passed.count > 1; i++)
        battery_append_case(battery, KIND_SEQUEL, (struct variation){sequels[i], .seed = 80 + i});
}

/* An application calls one loaded kernel at size after size, and takes its buffers from malloc. */
void battery_add_habits(struct battery *battery)
{
    enum backend backend = battery->setup.task->backend;
    if (!can_compute_outputs(battery) || problem_of(battery)->capture)
        return;
    if (backend == BACKEND_CPU || backend == BACKEND_CUDA || backend == BACKEND_HIP)
        battery_add_sequels(battery);
    if (backend != BACKEND_CPU)
        return;
    struct config aligned =
        battery_choose_size(battery, battery_first_finalist(battery), SHAPE_ALIGNED);
    battery_append_case(battery, KIND_MISALIGNED, (struct variation){aligned, .seed = 82});
}
