#include "worker/validate/cases.h"

#include <math.h>

enum { STYLE_ELEMENTS = 1 << 13, LEAST_STYLE_EXTENT = 8, STYLE_LENGTH = 300, WIDEST_TILE = 256 };

struct battery_case battery_case_of(struct battery *battery, enum case_kind kind,
                                    struct variation variation)
{
    size_t count = battery->setup.task->count;
    struct battery_case item = {.kind = kind,
                                .variation = variation,
                                .reference_s = NAN,
                                .results = arena_new(&battery->arena, count, sizeof *item.results)};
    item.variation.origin = variation.seed || variation.style ? battery->origin : 0;
    for (size_t i = 0; i < variation.size.count; i++)
        item.variation.larger |= can_vary(battery, i) &&
                                 extent_of(variation.size, i) > extent_of(tuned_size(battery), i);
    for (size_t i = 0; i < count; i++)
        item.results[i].failure = outcome_of(STATUS_OK, STAGE_NONE, "");
    return item;
}

struct battery_case *battery_append_case(struct battery *battery, enum case_kind kind,
                                         struct variation variation)
{
    struct battery_case item = battery_case_of(battery, kind, variation);
    ARRAY_PUSH(battery->cases, arena_copy(&battery->arena, &item, 1, sizeof item));
    return battery->cases.items[battery->cases.count - 1];
}

struct battery_case *battery_add_case(struct battery *battery, enum case_kind kind,
                                      struct variation variation)
{
    struct battery_case item = battery_case_of(battery, kind, variation);
    for (size_t i = 0; i < battery->cases.count; i++) {
        struct variation other = battery->cases.items[i]->variation;
        other.seed = variation.seed;
        if ((battery->cases.items[i]->kind == KIND_AUDIT) == (kind == KIND_AUDIT) &&
            variation_equal(&other, &item.variation))
            return NULL;
    }
    return battery_append_case(battery, kind, variation);
}

bool battery_has_variable(const struct battery *battery, bool buffer, bool floating)
{
    const struct problem *problem = problem_of(battery);
    for (size_t i = 0; i < problem->argument_count; i++) {
        const struct argument *argument = &problem->arguments[i];
        if (argument_can_vary(argument) && !argument->value == buffer &&
            dtype_is_floating(argument->type) == floating)
            return true;
    }
    return false;
}

bool battery_restyles_any(const struct battery *battery, const struct variation *variation)
{
    for (size_t i = 0; i < problem_of(battery)->argument_count; i++)
        if (variation_restyles(variation, &problem_of(battery)->arguments[i], i))
            return true;
    return false;
}

bool battery_exceeds_fills(const struct battery *battery, const struct variation *variation)
{
    const struct problem *problem = problem_of(battery);
    for (size_t i = 0; i < problem->argument_count; i++)
        if (variation_restyles(variation, &problem->arguments[i], i) &&
            variation_exceeds_fill(variation, &problem->arguments[i]))
            return true;
    return false;
}

struct variation battery_timed_variation(const struct battery *battery)
{
    bool varies = battery_has_variable(battery, true, true) ||
                  battery_has_variable(battery, true, false) || problem_of(battery)->capture;
    return (struct variation){.size = tuned_size(battery),
                              .seed = varies && can_compute_outputs(battery)};
}

bool battery_is_uncharted(const struct battery *battery, struct config size)
{
    /* The baseline's record is the best guide, and any finalist's has the tuned size. */
    const struct tried_sizes *known =
        &battery->records[battery_has_baseline(battery) ? battery->setup.task->baseline : 0].sizes;
    size_t count = battery_has_baseline(battery) ? known->passed.count : 1;
    for (size_t i = 0; i < count; i++) {
        bool same = true;
        for (size_t j = 0; j < size.count; j++)
            same &=
                size_is_declared(problem_of(battery), j) ||
                value_identical(size.settings[j].value, known->passed.items[i].settings[j].value);
        if (same)
            return false;
    }
    return true;
}

struct size_filter battery_size_filter(const struct battery *battery, bool cheap)
{
    return (struct size_filter){problem_of(battery), tuned_size(battery), battery->setup.reference,
                                NULL, cheap};
}

size_t battery_first_finalist(const struct battery *battery)
{
    size_t finalist = battery_has_baseline(battery) ? (size_t)battery->setup.task->baseline : 0;
    while (finalist + 1 < battery->setup.task->count && !finalist_is_in(battery, finalist))
        finalist++;
    return finalist;
}

double battery_most_elements(const struct battery *battery, size_t shape)
{
    bool is_gpu = battery_device(battery)->is_gpu;
    if (shape == SHAPE_ALIGNED)
        return is_gpu ? WIDEST_TILE * WIDEST_TILE : 1 << 15;
    return is_gpu ? 1 << 19 : 1 << 16;
}

double battery_lost_alignment(const struct battery *battery, const struct config *size)
{
    struct config tuned = tuned_size(battery);
    double lost = 0;
    for (size_t i = 0; i < tuned.count; i++)
        if (can_vary(battery, i))
            lost += fmax(log2(fmin((double)alignment_of(extent_of(tuned, i)), WIDEST_TILE) /
                              (size ? (double)alignment_of(extent_of(*size, i)) : 1)),
                         0);
    return lost;
}

/* Less is better. Styles want some thousands of elements, in rows that are neither few nor short,
 * and one dimension that spans several tiles. In the usual shape that is the last, along which most
 * kernels reduce; in the other shape it is the longest of the rest. */
static double unfitness(struct battery *battery, struct config size, size_t shape)
{
    struct config tuned = tuned_size(battery);
    if (shape >= SHAPE_ALIGNED) {
        double excess = log2(elements_at(battery, size) / battery_most_elements(battery, shape));
        double cost =
            2 * battery_lost_alignment(battery, &size) + (excess > 0 ? 20 * excess : -excess / 10);
        size_t kept = shape - SHAPE_LONG;
        if (shape == SHAPE_ALIGNED || extent_of(size, kept) == extent_of(tuned, kept))
            return cost;
        return cost + 4 +
               8 * fmax(log2((double)extent_of(tuned, kept) / (double)extent_of(size, kept)), 0);
    }
    double cost = fabs(log2(elements_at(battery, size) / STYLE_ELEMENTS));
    size_t first = size.count, last = size.count, other = size.count;
    for (size_t i = 0; i < size.count; i++) {
        if (!can_vary(battery, i))
            continue;
        first = first < i ? first : i;
        if (other == size.count || extent_of(tuned, last) > extent_of(tuned, other))
            other = last < size.count ? last : i;
        last = i;
        cost += 3 * (shape <= SHAPE_OTHER && extent_of(size, i) < LEAST_STYLE_EXTENT &&
                     extent_of(size, i) < extent_of(tuned, i));
    }
    if (first == size.count)
        return cost;
    if (shape > SHAPE_OTHER)
        return cost / 4 +
               4 * log2((double)extent_of(size, shape == SHAPE_SHORT_ROWS ? last : first));
    size_t lengthwise = shape == SHAPE_USUAL ? last : other;
    double wanted = fmin((double)extent_of(tuned, lengthwise), STYLE_LENGTH);
    return cost + 3 * fmax(log2(wanted / (double)extent_of(size, lengthwise)), 0);
}

struct config battery_choose_size(struct battery *battery, size_t finalist, size_t shape)
{
    const struct tried_sizes *own = &battery->records[finalist].sizes;
    struct config chosen = own->passed.items[0];
    double least = INFINITY;
    for (size_t i = 0; i < own->passed.count; i++) {
        double cost = unfitness(battery, own->passed.items[i], shape);
        for (size_t j = 0; j < battery->setup.task->count; j++)
            if (finalist_is_in(battery, j) &&
                !tried_sizes_passed(&battery->records[j].sizes, own->passed.items[i]))
                cost += (int64_t)j == battery->setup.task->baseline ? 100 : 2;
        if (cost < least) {
            least = cost;
            chosen = own->passed.items[i];
        }
    }
    return chosen;
}
