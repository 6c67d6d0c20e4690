/* Chooses the battery's other sizes. */
#include <math.h>

#include "worker/data/captured_data.h"
#include "worker/validate/cases.h"

static const struct size_recipe plain = {0};

/* Where the domain may end, inputs stay plain, so that a failure can only be the size's. */
static void add_size(struct battery *battery, struct config size, const struct size_recipe *recipe,
                     uint64_t seed, bool awkward)
{
    struct variation variation = {.size = size,
                                  .seed = seed,
                                  .style = recipe->style,
                                  .scale = recipe->scale,
                                  .integers = !battery_has_variable(battery, true, true),
                                  .other_scalars = recipe->other_scalars};
    if (!battery_restyles_any(battery, &variation) || battery_exceeds_fills(battery, &variation))
        variation = (struct variation){size, seed, .other_scalars = recipe->other_scalars};
    if (battery_is_uncharted(battery, size) || battery->setup.task->has_fallback_reference)
        variation = (struct variation){.size = size, .seed = seed};
    struct battery_case *item = battery_add_case(battery, KIND_SIZE, variation);
    if (!item)
        return;
    item->awkward = awkward;
    for (size_t i = 0; i < size.count && battery->step == STEP_MORE_SIZES; i++)
        item->is_longest |= can_vary(battery, i) && extent_of(size, i) > UINT16_MAX;
}

/* A recipe, one long extent, or an aligned size. */
struct size_wish {
    const struct size_recipe *recipe;
    size_t index;
    int64_t least;
    bool cheap;
    uint64_t seed;
    bool thin;
    double most_elements; /* 0 unless it is aligned, in which case `least` is exact */
};

static bool draw(struct battery *battery, const struct size_filter *filter, struct size_wish wish,
                 struct config *size)
{
    if (wish.most_elements)
        return size_draw_aligned(&battery->arena, filter, wish.most_elements,
                                 (struct kept_extent){wish.index, wish.least}, size);
    return wish.least
               ? size_draw_long(&battery->arena, filter, wish.index, wish.least, wish.thin, size)
               : size_draw(&battery->arena, filter, wish.recipe, size);
}

/* Draws once for the problem, and again for each finalist whose constraints rule out all that has
 * been drawn. Returns false if the problem itself allows no such size. */
static bool grant(struct battery *battery, struct size_wish wish)
{
    size_t count = battery->setup.task->count;
    bool *served = arena_new(&battery->arena, count, sizeof *served);
    struct size_filter filter = battery_size_filter(battery, wish.cheap);
    for (size_t turn = 0; turn <= count; turn++) {
        if (turn && (served[turn - 1] || !finalist_is_in(battery, turn - 1)))
            continue;
        filter.finalist = turn ? &battery->setup.finalists[turn - 1] : NULL;
        struct config size;
        bool drawn = draw(battery, &filter, wish, &size);
        if (!drawn && turn == 0)
            return false;
        if (!drawn)
            continue;
        add_size(battery, size, wish.recipe, wish.seed,
                 turn == 0 && !wish.recipe->halved && !wish.most_elements);
        for (size_t i = 0; i < count; i++)
            served[i] |=
                finalist_is_in(battery, i) && size_fits(&battery->setup.finalists[i], size);
    }
    return true;
}

/* One extent goes past a 16-bit index, or as far as the constraints allow, and past the tuned one.
 * Returns whether it could be made larger than that. */
static bool add_long_sizes(struct battery *battery, size_t index)
{
    int64_t tuned = extent_of(tuned_size(battery), index);
    struct size_wish wish = {&plain, index, LONG_EXTENT, true, .seed = 40 + index};
    bool granted = grant(battery, wish);
    for (int64_t least = 32768; !granted && least > 2 * tuned; least /= 2) {
        wish.least = least;
        granted = grant(battery, wish);
    }
    bool is_larger = granted && wish.least > tuned;
    /* If memory grows with the extent's square, it gets further once the other extents are 1. It
     * then goes just past a power of two, which is the usual length of a fixed array. */
    struct size_wish thin = wish;
    thin.thin = true;
    for (int64_t power = 32768; power >= (granted ? wish.least : tuned); power /= 2) {
        thin.least = power + 1;
        if (grant(battery, thin))
            break;
    }
    wish.least = tuned + tuned / 16 + 1;
    wish.seed++;
    return (battery->setup.data->reference_s < bearable_reference_s && grant(battery, wish)) ||
           is_larger;
}

/* A captured launch has one size. Its other launches and changed values count as styles, in which
 * a failure is never the end of a domain. */
static void add_captured(struct battery *battery)
{
    struct variation cases[MOST_CAPTURED_CASES];
    size_t count = captured_cases(&battery->arena, problem_of(battery), tuned_size(battery), cases);
    for (size_t i = 0; i < count; i++)
        battery_append_case(battery, KIND_STYLE, cases[i]);
}

static void add_aligned(struct battery *battery, struct kept_extent kept, double most_elements)
{
    grant(battery, (struct size_wish){&plain, kept.index, kept.value, .cheap = true, .seed = 30,
                                      .most_elements = most_elements});
}

/* All extents shrink; then each in turn stays as it was tuned, and is the only awkward one. */
static void add_aligned_sizes(struct battery *battery)
{
    double few = battery_most_elements(battery, SHAPE_ALIGNED);
    if (battery_lost_alignment(battery, NULL) > 0)
        add_aligned(battery, (struct kept_extent){.index = SIZE_MAX}, few);
    for (size_t i = 0; i < tuned_size(battery).count; i++) {
        if (!can_vary(battery, i))
            continue;
        add_aligned(battery, (struct kept_extent){.index = i},
                    battery_most_elements(battery, SHAPE_LONG));
        if (extent_of(tuned_size(battery), i) > TAIL_EXTENT)
            add_aligned(battery, (struct kept_extent){i, TAIL_EXTENT}, few);
    }
}

void battery_add_sizes(struct battery *battery)
{
    static const struct size_recipe above = {1, 1, .style = STYLE_POSITIVE};
    bool varies = false, all_larger = true;
    for (size_t i = 0; i < tuned_size(battery).count; i++)
        varies |= can_vary(battery, i);
    if (problem_of(battery)->capture)
        add_captured(battery);
    if (!varies || !can_compute_outputs(battery))
        return;
    for (size_t i = 0; i < size_recipe_count; i++)
        grant(battery, (struct size_wish){&size_recipes[i], .cheap = size_recipes[i].only_if_cheap,
                                          .seed = 2 + i});
    add_aligned_sizes(battery);
    for (size_t i = 0; i < tuned_size(battery).count; i++)
        all_larger &= !can_vary(battery, i) || add_long_sizes(battery, i);
    if (battery->setup.data->reference_s < (all_larger ? quick_reference_s : bearable_reference_s))
        grant(battery, (struct size_wish){&above, .seed = 18});
}

/* Lengthens one extent of the passed size that leaves most room for it, as far as is affordable.
 * The extent is a multiple of the tuned one, which keeps it in most domains. */
static void add_long_change(struct battery *battery, size_t index)
{
    const struct tried_sizes *known = &battery->records[battery_first_finalist(battery)].sizes;
    int64_t tuned = extent_of(tuned_size(battery), index);
    struct size_filter filter =
        battery_size_filter(battery, battery->setup.data->reference_s > audit_reference_s);
    for (int64_t least = LONG_EXTENT; least == LONG_EXTENT || least > 2 * tuned; least /= 2) {
        struct config chosen = {0};
        double fewest = INFINITY;
        for (size_t i = 0; i < known->passed.count; i++) {
            struct config size = config_copy(&battery->arena, known->passed.items[i]);
            size.settings[index].value.integer = (least / tuned + 1) * tuned;
            double elements = elements_at(battery, size);
            if (elements < fewest && size_passes(&battery->arena, &filter, size)) {
                fewest = elements;
                chosen = size;
            }
        }
        if (chosen.count) {
            add_size(battery, chosen, &plain, 54, false);
            return;
        }
    }
}

/* Sizes that are awkward in every dimension at once may all lie outside the domain. Changing one
 * dimension at a time then shows which are free, and tests the finalists along those. */
static void add_single_changes(struct battery *battery)
{
    struct config base = battery_choose_size(battery, battery_first_finalist(battery), SHAPE_OTHER);
    struct size_filter filter =
        battery_size_filter(battery, battery->setup.data->reference_s > audit_reference_s);
    for (size_t i = 0; i < base.count; i++) {
        int64_t extent = extent_of(base, i), tuned = extent_of(tuned_size(battery), i);
        if (!can_vary(battery, i))
            continue;
        int64_t others[] = {next_prime(extent - extent / 3 + 1), extent % 2 ? 1 : extent / 2,
                            3 * extent, 2 * tuned};
        for (size_t j = 0; j < COUNT_OF(others); j++) {
            struct config size = config_copy(&battery->arena, base);
            size.settings[i].value.integer = others[j];
            if (size_passes(&battery->arena, &filter, size))
                add_size(battery, size, &plain, 50 + j, false);
        }
        add_long_change(battery, i);
    }
}

/* Sums and counts overflow 16 bits, and products of indices 32, only at a greater length still. The
 * reference's time at the last length says whether that is affordable. */
static void add_longest_size(struct battery *battery, size_t index)
{
    static const struct size_recipe reals = {.style = STYLE_POSITIVE},
                                    integers = {.style = STYLE_TOP};
    const struct tried_sizes *known = &battery->records[battery_first_finalist(battery)].sizes;
    const struct size_recipe *recipe =
        battery_has_variable(battery, true, true) ? &reals : &integers;
    for (size_t i = 0; i < battery->cases.count; i++) {
        const struct battery_case *item = battery->cases.items[i];
        if (extent_of(item->variation.size, index) >= LONG_EXTENT &&
            item->reference_s < quick_reference_s &&
            tried_sizes_passed(known, item->variation.size)) {
            grant(battery,
                  (struct size_wish){recipe, index, LONGEST_EXTENT, true, .seed = 60 + index});
            /* Those are odd, so they miss a path for aligned sizes. */
            int64_t tuned = extent_of(tuned_size(battery), index);
            if (tuned <= UINT16_MAX && battery_lost_alignment(battery, NULL) > 0)
                add_aligned(battery, (struct kept_extent){index, 0x10000 + alignment_of(tuned)},
                            9 * battery_most_elements(battery, SHAPE_LONG));
            return;
        }
    }
}

void battery_add_more_sizes(struct battery *battery)
{
    bool has_end = false;
    for (size_t i = 0; i < battery->setup.task->count; i++)
        has_end |= finalist_is_in(battery, i) && battery->records[i].sizes.outside.count;
    for (size_t i = 0; i < tuned_size(battery).count; i++)
        if (can_vary(battery, i))
            add_longest_size(battery, i);
    if (has_end)
        add_single_changes(battery);
}
